"""Evolution strategies, which search with Gaussian steps.

`es` is the self-adaptive strategy. For CMA-ES start with `cmaes`, which handles restarts. It
samples on the device with `cma_sampling`, and adapts on the host with `cma_update`. `step_sizes`
has the limits on steps that both strategies share.
"""
