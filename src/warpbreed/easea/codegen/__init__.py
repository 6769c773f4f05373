"""Turns a `.ez` file into an executable, and its evaluator into a CUDA kernel.

Start with `build.py`. `host_source` writes the C++, with `layout` placing the genome's classes.
`declarations` and `dependencies` find what the evaluator needs in the preprocessed code.
`gpu_source` writes that part as CUDA, and `ptx_check` proves it free of side effects.
"""
