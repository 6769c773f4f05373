"""A pixel shader evolves to paint a scene: a formula in x and y for each of red, green and blue."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import warpbreed as wb

OPERATORS = ["+", "-", "*", "square", "sin", "tanh"]
CHANNELS = ["red", "green", "blue"]
SIDE = 200  # of the picture, in pixels


def pixels():
    """The centres of the pixels, row by row, from -1 to 1."""
    steps = (np.arange(SIDE) + 0.5) * 2 / SIDE - 1
    return pd.DataFrame({"x": np.tile(steps, SIDE), "y": np.repeat(-steps, SIDE)})


def sunset(points):
    def mix(under, over, fraction):
        fraction = np.clip(fraction, 0, 1)[..., None]
        return (1 - fraction) * np.array(under) + fraction * np.array(over)

    x, y = points.x.to_numpy(), points.y.to_numpy()
    sky = mix([1.0, 0.5, 0.25], [0.25, 0.15, 0.5], (y + 0.3) / 1.3)
    sky = mix(sky, [1.0, 0.95, 0.6], (0.4 - np.hypot(x - 0.25, y - 0.15)) / 0.12)
    return mix(sky, [0.05, 0.15, 0.25], (0.12 * np.sin(4 * x) - 0.3 - y) / 0.08)


def draw(shader, picture):
    points, panels = pixels(), {}
    for limit in 10, 25:
        rows = [front.index[front["size"] <= limit][-1] for front in shader.front_]
        panels[f"Formulas up to size {limit}"] = shader.predict(points, index=rows)
    panels["The evolved shader"] = shader.predict(points)
    panels["The target"] = sunset(points)
    figure, axes = plt.subplots(1, len(panels), figsize=(10, 2.8), layout="constrained")
    for panel, (title, colours) in zip(axes, panels.items(), strict=True):
        panel.imshow(colours.clip(0, 1).reshape(SIDE, SIDE, 3))
        panel.set_title(title)
        panel.set_axis_off()
    figure.savefig(picture, dpi=85)


def main(picture, samples=1500, max_size=90, generations=500, seed=0, device="auto"):
    rng = np.random.default_rng(seed)
    # Scattered, because on an even grid a fast sine can pass for a slow one.
    points = pd.DataFrame(rng.uniform(-1, 1, (samples, 2)), columns=["x", "y"])
    shader = wb.SymbolicRegressor(
        OPERATORS, max_size=max_size, max_generations=generations, random_state=seed, device=device
    )
    shader.fit(points, sunset(points))
    for channel, formula in zip(CHANNELS, shader.formula_, strict=True):
        print(f"{channel} = {formula}")
    explained = shader.score(pixels(), sunset(pixels()))
    print(f"Evolved on {samples:,} points, it has an R² of {explained:.3f} on {SIDE**2:,} pixels.")
    draw(shader, picture)
    return explained


if __name__ == "__main__":
    main("shader.png")
