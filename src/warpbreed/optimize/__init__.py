"""`minimize`, `maximize` and the ask/tell `Optimizer`: an algorithm applied to a user's function.

Start with `minimize`, which checks the arguments, and follow the call through `run` to `search`,
which does the generations for the engine. `state` joins an algorithm to a space, and is all that
`ask_tell` needs. `result` holds what comes back, once `verification` has checked its score.
"""
