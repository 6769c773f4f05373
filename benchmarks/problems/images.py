"""The images of the filter benchmarks, and the filters that are to be learnt, from SciPy."""

import numpy as np
from PIL import Image
from scipy import ndimage

TRAINING_IMAGES = "chelsea", "rocket", "coins", "brick"
TEST_IMAGES = ("grass", "cell", "hubble_deep_field")


def load_images(folder, names):
    """Each image in four orientations."""
    plain = [np.asarray(Image.open(folder / "images" / f"{name}.png")) for name in names]
    return [view for p in plain for view in (p, p[:, ::-1], np.rot90(p), np.rot90(p)[:, ::-1])]


def _blur(image, order=0):
    return ndimage.gaussian_filter(image, 1.0, order, radius=2)


_FILTERS = {
    "dilate": lambda p: ndimage.maximum_filter(p, 3),
    "erode": lambda p: ndimage.minimum_filter(p, 3),
    "emboss": lambda p: ndimage.correlate(p, [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]]),
    "sobel": lambda p: np.hypot(ndimage.sobel(p, 0), ndimage.sobel(p, 1)),
    "motion": lambda p: ndimage.correlate(p, np.eye(5) / 5),
    "unsharp": lambda p: p + 1.5 * (p - _blur(p)),
    "neon": lambda p: 6 * np.hypot(_blur(p, (1, 0)), _blur(p, (0, 1))),
}
TASKS = ("noise", *_FILTERS)


def with_salt_and_pepper(image, rng):
    chance = rng.random(image.shape)
    return np.where(chance < 0.025, 0, np.where(chance > 0.975, 255, image)).astype(np.uint8)


def examples(task, images, seed):
    """Return the inputs and the targets."""
    if task == "noise":
        rng = np.random.default_rng(seed)
        return [with_salt_and_pepper(image, rng) for image in images], images
    results = (_FILTERS[task](image.astype(float)) for image in images)
    return images, [np.rint(result).clip(0, 255).astype(np.uint8) for result in results]


def mean_error(results, targets):
    """The mean absolute error, without the two-pixel border, where the padding would matter."""
    return np.abs(np.array(results, float) - np.array(targets))[:, 2:-2, 2:-2].mean()
