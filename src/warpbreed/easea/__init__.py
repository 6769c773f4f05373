"""Runs EASEA's `.ez` programs: Python drives the generations, and a child process runs the C++.

Start with `run.py`, which follows a run from its Before section to its After section, and
`search.py`, which is one generation. `parsing/` reads the `.ez` and `.prm` files, and `settings`
interprets their parameters. `codegen/` writes and compiles C++ and CUDA. `process` talks to the
child process, whose side is `cpp/runtime.cpp`.
"""
