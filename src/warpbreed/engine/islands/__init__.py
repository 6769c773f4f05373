"""The island model: populations that evolve apart and exchange migrants, here or on Dask workers.

`settings` holds the user's `Islands`, and `migration` the topologies and selection rules. Start
with `protocol`, which says what a search must offer. In the calling process, `run` starts and ends
a run, `archipelago` presents all islands as one search, and `scheduler` keeps each on a host
(`hosts`, `dask_hosts`). On a host, a `worker` advances the islands of one device.
"""
