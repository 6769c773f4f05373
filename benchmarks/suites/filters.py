"""Image filters, learnt from 16 images and tested on 12 others.

An error is the mean absolute one, in levels of 255. A GPop is one active operator on one pixel.
`seeded=false` leaves out the first guesses, so that evolution works alone.
"""

from unittest import mock

from scipy import ndimage

import warpbreed as wb
from benchmarks.problems.images import (
    TASKS,
    TEST_IMAGES,
    TRAINING_IMAGES,
    examples,
    load_images,
    mean_error,
)
from benchmarks.suite import benchmark
from warpbreed.fitness.tapes import CaseFitness


@benchmark()
def quality(data, device, seed=0, time=None, tasks=TASKS, seeded=True):
    """Without --time, noise gets 30 s and each other task 20 s."""
    training, test = (load_images(data, names) for names in (TRAINING_IMAGES, TEST_IMAGES))
    options = {"seed": seed, "device": device} | ({} if seeded else {"x0": None})
    for task in tasks:
        limit = time or (30 if task == "noise" else 20)
        found = wb.learn_filter(
            *examples(task, training, 0), validation=0, max_time=limit, **options
        )
        inputs, targets = examples(task, test, 1)
        record = {
            "task": task,
            "neighbourhood": f"{found.neighbourhood}\N{MULTIPLICATION SIGN}{found.neighbourhood}",
            "operations": found.program.operations,
            "training_error": found.error,
            "test_error": mean_error(list(map(found, inputs)), targets),
        }
        if task == "noise":
            medians = [ndimage.median_filter(image, 3) for image in inputs]
            yield record | {"median_filter_error": mean_error(medians, targets)}
        else:
            yield record | {"unfiltered_error": mean_error(inputs, targets)}


@benchmark()
def speed(data, device, seed=0, time=10, seeded=True):
    """Whole generations on every pixel, over the later three quarters of a run."""

    def counting(fitness, rows, in_time):
        evaluated = evaluate(fitness, rows, in_time)
        assert len(rows) <= fitness._batch
        counts = fitness._device.download(fitness._subsets[0][0].counts[: len(rows)])
        operations.append(int(counts.clip(0).sum()))
        return evaluated

    images = load_images(data, TRAINING_IMAGES)
    operations, evaluate, pixels = [], CaseFitness.evaluate, len(images) * 254**2
    settings = {"neighbourhood": 3, "validation": 0, "pixels": pixels, "max_time": time}
    settings |= {"seed": seed, "device": device} | ({} if seeded else {"x0": None})
    with mock.patch.object(CaseFitness, "evaluate", counting):
        result = wb.learn_filter(*examples("noise", images, 0), **settings).result
    first, last = result.nit // 4, result.nit - 2  # the time limit may cut the last one short
    seconds = result.history.seconds.iloc[last] - result.history.seconds.iloc[first]
    rate = sum(operations[-result.nit :][first + 1 : last + 1]) * pixels / seconds
    yield {"g_gpops": rate / 1e9, "generations": result.nit}
