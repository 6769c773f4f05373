"""A pool of processes for plain Python functions, which survives their crashes and hangs.

Start at `pool`, the parent's side; `worker` is what each process runs. Unlike multiprocessing or
joblib, the pool can kill a single evaluation, and never runs the user's script again.
"""
