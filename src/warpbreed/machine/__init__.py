"""The tape machine, which evaluates many programs on many rows of a table.

A program is lowered to a tape: instructions for an accumulator machine. An interpreter for such
tapes is generated for each choice of operators, precision and epilogue (what is summed over the
rows). Start with operators.py, the table that defines each operator once, then instructions.py and
evaluator.py. llvm.py and ptx.py generate the interpreters for CPUs and GPUs, and reference.py is
the NumPy version that they are tested against.

One instruction works on a *tile* of rows, which it holds in a *bank* of registers. A *span* is as
many tiles as fit in a cache.
"""
