"""The seconds of a whole generation on Rastrigin in EvoX and evosax, with the step compiled."""

import gc
import os

from benchmarks.problems.functions import rastrigin_tensors
from benchmarks.timing import async_step_seconds

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

BOUND, WEIGHT, CROSSOVER = 5.12, 0.5, 0.9


def evox_seconds(algorithm, population, variables, device="cuda"):
    import torch
    from evox.algorithms import DE, PSO
    from evox.core import Problem
    from evox.workflows import StdWorkflow

    class Rastrigin(Problem):
        def evaluate(self, x):
            return rastrigin_tensors(torch, x)

    def measure():
        high = torch.full((variables,), BOUND, dtype=torch.float32, device=device)
        if algorithm == "DE":
            method = DE(population, -high, high, "rand", 1, WEIGHT, CROSSOVER, device=device)
        else:
            method = {"PSO": PSO}[algorithm](population, -high, high, device=device)
        workflow = StdWorkflow(method, Rastrigin(), device=device)
        workflow.init_step()
        step = torch.compile(workflow.step, dynamic=False)
        return async_step_seconds(step, torch.get_device_module(device).synchronize)

    try:
        with torch.no_grad():
            return measure()
    finally:
        # Or the next call would find this one's code, and the other peer no memory.
        torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()


def evosax_seconds(algorithm, population, variables, device="cuda"):
    import jax
    import jax.numpy as jnp
    from evosax.algorithms import PSO, DifferentialEvolution

    with jax.default_device(jax.devices(device)[0]):  # which raises if JAX lacks that device
        kind = {"DE": DifferentialEvolution, "PSO": PSO}[algorithm]
        method = kind(population, jnp.zeros(variables, jnp.float32))
        settings = method.default_params
        if algorithm == "DE":
            settings = settings.replace(
                elitism=False, differential_weight=WEIGHT, crossover_rate=CROSSOVER
            )
        key, placing, starting = jax.random.split(jax.random.key(0), 3)
        first = jax.random.uniform(placing, (population, variables), jnp.float32, -BOUND, BOUND)
        carried = key, method.init(starting, first, rastrigin_tensors(jnp, first), settings)
        del first

        def generation(key, state):
            key, asking, telling = jax.random.split(key, 3)
            x, state = method.ask(asking, state, settings)
            return key, method.tell(telling, x, rastrigin_tensors(jnp, x), state, settings)[0]

        # Donating lets XLA update the state in place, but no two of its parts may share memory.
        compiled = jax.jit(generation, donate_argnums=1)
        carried = jax.tree.map(jnp.copy, carried)

        def step():
            nonlocal carried
            carried = compiled(*carried)

        return async_step_seconds(step, lambda: jax.block_until_ready(carried))
