"""The functions that run on a Dask worker.

An `IslandWorker` is the result of a task, so Dask frees it when its client goes.
"""

import pickle

from warpbreed.engine.islands.hosts import HostInfo
from warpbreed.engine.islands.worker import IslandWorker
from warpbreed.errors import InputError
from warpbreed.fitness.workers.failures import error_summary, pack_error
from warpbreed.fitness.workers.pickling import unpickle_with_sources

WorkerOrError = IslandWorker | tuple[bytes, str, str]  # or the exception that prevented it


def start_worker(payload: bytes, threads: int) -> WorkerOrError:
    try:
        try:
            config = unpickle_with_sources(payload)
        except Exception as error:
            raise InputError(
                f"The function cannot be loaded ({error_summary(error)}). Install its module on "
                "every worker, or send it with client.upload_file."
            ) from error
        return IslandWorker(config, config.device, config.n_jobs or threads)
    except Exception as error:
        return pack_error(error)


def worker_info(worker: WorkerOrError) -> bytes:
    if not isinstance(worker, IslandWorker):
        return pickle.dumps(worker)
    return pickle.dumps(HostInfo.of(worker))


def work(worker: IslandWorker, request: bytes) -> bytes:
    response = worker.work(pickle.loads(request))
    failure = response.failure and pack_error(response.failure)
    return pickle.dumps(response._replace(failure=failure))
