"""What runs on a Dask worker. A settlement is a task's result, so Dask frees it with its client."""

import pickle

from warpbreed.engine.islands.hosts import Joined
from warpbreed.engine.islands.worker import Settlement
from warpbreed.errors import InputError
from warpbreed.fitness.workers.failures import pack, summary
from warpbreed.fitness.workers.pickling import unpickled_with_sources

Settled = Settlement | tuple[bytes, str, str]  # or the exception that prevented it


def settle(parcel: bytes, threads: int) -> Settled:
    try:
        try:
            charter = unpickled_with_sources(parcel)
        except Exception as error:
            raise InputError(
                f"The function cannot be loaded ({summary(error)}). Install its module on every "
                "worker, or send it with client.upload_file."
            ) from error
        return Settlement(charter, charter.device, charter.n_jobs or threads)
    except Exception as error:
        return pack(error)


def greet(settled: Settled) -> bytes:
    if not isinstance(settled, Settlement):
        return pickle.dumps(settled)
    return pickle.dumps(Joined.of(settled))


def work(settlement: Settlement, errand: bytes) -> bytes:
    reply = settlement.work(pickle.loads(errand))
    return pickle.dumps(reply._replace(failure=reply.failure and pack(reply.failure)))
