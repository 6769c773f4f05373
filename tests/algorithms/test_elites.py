import numpy as np

from warpbreed.algorithms.elites import ScoredPopulation, elite_updater, empty_elites


def test_each_niche_keeps_the_first_of_its_best(device):
    rng, shape, niches = np.random.default_rng(0), (3, 3000), 7
    elites = empty_elites(device, 2, np.int32, shape[0], niches)
    seen = []
    for generation in range(4):
        losses = rng.choice([*range(-300, 300), np.inf], shape)  # few values, so that they tie
        where = rng.integers(niches - 1, size=shape, dtype=np.int32)
        labels = np.stack(np.broadcast_arrays(generation, np.zeros((3, 1)) + range(3000)), -1)
        seen.append((labels.astype(np.int32), losses, where))
        rows = (device.upload(array.reshape(-1, *array.shape[2:])) for array in seen[-1])
        elite_updater(device, elites, ScoredPopulation(*rows))(losses.size)

    labels, losses, where = (np.concatenate(arrays, axis=1) for arrays in zip(*seen, strict=True))
    kept, kept_losses = device.download(elites.genomes), device.download(elites.losses)
    for run, niche in np.ndindex(shape[0], niches - 1):
        best = np.where(where[run] == niche, losses[run], np.inf).argmin()
        assert kept_losses[run, niche] == losses[run, best]
        assert kept[run, niche].tolist() == labels[run, best].tolist()
    assert np.all(kept_losses[:, -1] == np.inf)
