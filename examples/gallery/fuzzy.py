"""A fuzzy controller learns to steer a truck to a loading dock."""

import matplotlib.pyplot as plt
import numpy as np

import warpbreed as wb

# Each input has triangular fuzzy sets, which peak at these values and overlap their neighbours.
POSITIONS = {"far left": -30, "left": -8, "centre": 0, "right": 8, "far right": 30}  # m off centre
HEADINGS = np.array([-180, -90, -30, 0, 30, 90, 180])  # degrees clockwise from facing the dock
POSITION_PEAKS = np.array(list(POSITIONS.values()))
STEERING = [-35, -15, -5, 0, 5, 15, 35]  # degrees: what a rule can conclude
WHEELBASE, STRIDE, MAX_STRIDES = 4.0, 1.0, 120  # m, m


def memberships(value, peaks):
    """The first of the two sets that hold the value, and its degree in each."""
    first = min(max(np.searchsorted(peaks, value) - 1, 0), len(peaks) - 2)
    degree = np.clip((value - peaks[first]) / (peaks[first + 1] - peaks[first]), 0, 1)
    return first, np.array([1 - degree, degree])


def advance(x, y, heading, rules):
    """Four rules fire, each as far as both its conditions hold. Their weighted mean steers."""
    row, of_positions = memberships(x, POSITION_PEAKS)
    column, of_headings = memberships(heading, HEADINGS)
    conclusions = rules.reshape(len(POSITIONS), len(HEADINGS))[row : row + 2, column : column + 2]
    steering = np.sum(np.outer(of_positions, of_headings) * conclusions)

    heading += np.degrees(STRIDE / WHEELBASE * np.tan(np.radians(steering)))
    heading = (heading + 180) % 360 - 180
    angle = np.radians(heading)
    return x + STRIDE * np.sin(angle), y + STRIDE * np.cos(angle), heading


def cost(rules, starts):
    """How far from the dock, and how askew, the trucks meet the wall at y = 0, and how late."""
    total = 0.0
    for x, y, heading in starts:
        strides = 0
        while y < 0 and strides < MAX_STRIDES:
            x, y, heading = advance(x, y, heading, rules)
            strides += 1
        total += np.hypot(x, min(y, 0)) + abs(heading) / 10 + strides / 50
    return total / len(starts)


def random_starts(count, rng):
    return rng.uniform([-30, -55, -180], [30, -35, 180], (count, 3))


def drive(rules, start):
    path = [tuple(start)]
    while path[-1][1] < 0 and len(path) <= MAX_STRIDES:
        path.append(advance(*path[-1], rules))
    return np.array(path)


def is_docked(path):
    x, y, heading = path[-1]
    return y >= 0 and abs(x) < 0.5 and abs(heading) < 5


def draw(rules, paths, picture):
    figure, (table, yard) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
    rules = rules.reshape(len(POSITIONS), len(HEADINGS))
    table.imshow(rules, cmap="coolwarm", vmin=-60, vmax=60)
    for (row, column), steering in np.ndenumerate(rules):
        table.text(column, row, f"{steering}°", ha="center", va="center")
    table.set_xticks(range(len(HEADINGS)), [f"{heading}°" for heading in HEADINGS])
    table.set_yticks(range(len(POSITIONS)), POSITIONS)
    table.set(title="The rules: how to steer", xlabel="heading, clockwise from facing the dock")
    for path in paths[:25]:
        colour = "teal" if is_docked(path) else "crimson"
        yard.plot(*path.T[:2], "-o", color=colour, markevery=[0], ms=4, lw=1, alpha=0.8)
    yard.axhline(0, color="0.3")
    yard.text(0, 1.5, "dock", ha="center", color="white", backgroundcolor="0.3")
    yard.set(title=f"{len(paths[:25])} unseen starts", xlabel="m", ylabel="m", aspect="equal")
    yard.set_ylim(top=5)
    yard.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=90)


def main(picture, starts=64, trials=500, population=300, generations=150, seed=0, device="auto"):
    rng = np.random.default_rng(seed)
    result = wb.minimize(
        cost,
        wb.Choice(STEERING, size=len(POSITIONS) * len(HEADINGS)),
        args=(random_starts(starts, rng),),
        algorithm=wb.GA(population),
        evaluation="compiled",
        max_generations=generations,
        seed=seed,
        device=device,
    )
    paths = [drive(result.x, start) for start in random_starts(trials, rng)]
    docked = sum(map(is_docked, paths))
    print(f"It docks within 0.5 m and 5° from {docked} of {trials} unseen starts.")
    draw(result.x, paths, picture)
    return docked / trials


if __name__ == "__main__":
    main("fuzzy.png")
