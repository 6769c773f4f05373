"""A Pittsburgh classifier system: each candidate is a whole list of if-then rules."""

import matplotlib.pyplot as plt
import numpy as np

import warpbreed as wb

FEATURES = ["rain", "warmth", "acidity", "slope", "stones", "wind"]  # each from 0 to 100
CROPS = ["grass", "rice", "olives", "barley"]  # the first is for fields that no rule matches
COLOURS = np.array(["#8cb369", "#3d7ea6", "#bc4b51", "#f4b942"])
RULES = 8
SHAPE = RULES, len(FEATURES)


def true_crops(fields):
    rain, warmth = fields[:, 0], fields[:, 1]
    rice = (rain > 60) & (warmth > 55)
    olives = (rain < 40) & (warmth > 65)
    barley = (rain > 15) & (rain < 70) & (warmth > 10) & (warmth < 40)
    return np.select([rice, olives, barley], [1, 2, 3])


def classify(field, low, high, tested, crop):
    """The first rule that matches decides. One that tests nothing is switched off."""
    for rule in range(RULES):
        is_inside = (low[rule] <= field) & (field <= high[rule])
        if tested[rule].any() and np.all(is_inside | ~tested[rule]):
            return crop[rule]
    return 0


def unpack(centre, reach, tested, crop):
    low, high = (centre - reach).reshape(SHAPE), (centre + reach).reshape(SHAPE)
    return low, high, tested.reshape(SHAPE) == 1, crop


def cost(centre, reach, tested, crop, fields, labels):
    """The error rate, and a penalty for each condition, so that noise is not learnt."""
    rules = unpack(centre, reach, tested, crop)
    wrong = sum(classify(f, *rules) != label for f, label in zip(fields, labels, strict=True))
    return wrong / len(fields) + 0.002 * tested.sum()


def describe(low, high, tested, crop):
    lines = []
    for rule in np.flatnonzero(tested.any(axis=1)):
        conditions = [
            f"{FEATURES[k]} is {max(low[rule, k], 0):.0f} to {min(high[rule, k], 100):.0f}"
            for k in np.flatnonzero(tested[rule])
        ]
        lines.append(f"if {' and '.join(conditions)}: {CROPS[crop[rule]]}")
    return "\n".join([*lines, f"otherwise: {CROPS[0]}"])


def draw(rules, fields, labels, picture):
    figure, (given, learnt) = plt.subplots(1, 2, figsize=(9, 4.6), layout="constrained")
    for crop, name in enumerate(CROPS):
        given.scatter(*fields[labels == crop, :2].T, color=COLOURS[crop], s=12, lw=0, label=name)
    learnt.set_facecolor(COLOURS[0])
    for low, high, tested, crop in reversed(list(zip(*rules, strict=True))):
        if tested.any():
            low, high = np.where(tested, low, 0).clip(0)[:2], np.where(tested, high, 100)[:2]
            size = high.clip(max=100) - low
            learnt.add_patch(plt.Rectangle(low, *size, color=COLOURS[crop]))
    for axes, title in (given, "The fields and their labels"), (learnt, "The evolved rules"):
        axes.set(title=title, xlabel=FEATURES[0], ylabel=FEATURES[1], xlim=(0, 100), ylim=(0, 100))
    figure.legend(loc="outside lower center", ncols=4, frameon=False, markerscale=2.5)
    figure.savefig(picture, dpi=85)


def main(picture, rows=1000, trials=2000, side=32, generations=800, seed=0, device="auto"):
    rng = np.random.default_rng(seed)
    fields = rng.uniform(0, 100, (rows, len(FEATURES)))
    is_mislabelled = rng.random(rows) < 0.1
    labels = (true_crops(fields) + is_mislabelled * rng.integers(1, len(CROPS), rows)) % len(CROPS)
    conditions = RULES * len(FEATURES)
    space = {
        "centre": wb.Reals(0, 100, conditions),
        "reach": wb.Reals(0, 50, conditions),
        "tested": wb.Bits(conditions),
        "crop": wb.Choice(range(len(CROPS)), RULES),
    }
    result = wb.minimize(
        cost,
        space,
        args=(fields, labels),
        algorithm=wb.GA(grid=(side, side)),  # on a grid, a first good rule takes over slowly
        evaluation="compiled",
        max_generations=generations,
        seed=seed,
        device=device,
    )
    rules = unpack(**result.x)
    unseen = rng.uniform(0, 100, (trials, len(FEATURES)))
    accuracy = np.mean([classify(field, *rules) for field in unseen] == true_crops(unseen))
    print(describe(*rules))
    print(f"The rules give the true crop for {accuracy:.1%} of {trials:,} unseen fields.")
    draw(rules, fields, labels, picture)
    return accuracy


if __name__ == "__main__":
    main("rules.png")
