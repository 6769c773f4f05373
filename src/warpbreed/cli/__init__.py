"""The `warpbreed` command, built with Typer.

Start at `main`, which lists the subcommands; `fit`, `models`, `routing`, `filter`, `motif`, `run`
and `info` define them. `flag_groups` makes flags of the library's declared options, and `options`
and `table_options` hold the flags that subcommands share. A subcommand imports the library inside
its function, so that `--help` loads no NumPy.
"""
