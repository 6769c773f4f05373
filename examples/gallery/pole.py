"""A neural network learns to catch a falling pole and balance it, by pushing the cart under it."""

import matplotlib.pyplot as plt
import numpy as np

import warpbreed as wb

CART, POLE, HALF_LENGTH, GRAVITY = 1.0, 0.1, 0.5, 9.8  # kg, kg, m, m/s²
MAX_PUSH, TRACK_END, TIME_STEP = 20.0, 2.4, 0.02  # N, m, s
NEURONS = 5


def advance(state, hidden, output):
    """One time step of the network and the cart. The angle is 0 when the pole is upright."""
    x, speed, angle, spin = state
    senses = np.array([x / 4, speed / 4, angle, spin / 4])
    push = MAX_PUSH * np.tanh(output @ np.tanh(hidden.reshape(NEURONS, 4) @ senses))

    sin, cos, mass = np.sin(angle), np.cos(angle), CART + POLE
    thrust = (push + POLE * HALF_LENGTH * spin**2 * sin) / mass
    turn = (GRAVITY * sin - cos * thrust) / (HALF_LENGTH * (4 / 3 - POLE * cos**2 / mass))
    speed += TIME_STEP * (thrust - POLE * HALF_LENGTH * turn * cos / mass)
    spin += TIME_STEP * turn
    return x + TIME_STEP * speed, speed, angle + TIME_STEP * spin, spin


def reward(hidden, output, starts, steps=250):
    """A point for each step until the pole falls or the cart leaves, less for being off centre."""
    total = 0.0
    for x, speed, angle, spin in starts:
        for _ in range(steps):
            x, speed, angle, spin = advance((x, speed, angle, spin), hidden, output)
            if abs(angle) > np.pi / 2 or abs(x) > TRACK_END:
                break
            total += 1 - 0.1 * abs(x) - 0.2 * abs(angle)
    return total / (len(starts) * steps)


def random_starts(count, rng):
    return rng.uniform(-1, 1, (count, 4)) * [0.8, 0.5, np.radians(35), 0.5]


def simulate(network, start, seconds=20):
    states = [tuple(start)]
    for _ in range(round(seconds / TIME_STEP)):
        states.append(advance(states[-1], **network))
    return np.array(states)


def is_balanced(states):
    """On the track throughout, and within 1° of upright for the second half of the time."""
    positions, late_angles = states[:, 0], states[len(states) // 2 :, 2]
    return np.all(abs(positions) < TRACK_END) and np.all(abs(late_angles) < np.radians(1))


def draw(runs, picture):
    figure, axes = plt.subplot_mosaic("aa;bc", figsize=(9, 5.4), layout="constrained")
    scene, angles, positions = axes.values()
    widest = max(runs, key=lambda states: is_balanced(states) * np.ptp(states[:, 0]))
    for step in [*range(0, 90, 3), 250]:
        x, _, angle, _ = widest[step]
        colour, is_end = plt.cm.plasma(0.85 * min(step / 90, 1)), step in (0, 250)
        tip = x + np.sin(angle), np.cos(angle)
        style = {"lw": 5, "zorder": 3} if is_end else {"lw": 1.5, "alpha": 0.6}
        scene.plot([x, tip[0]], [0, tip[1]], color=colour, solid_capstyle="round", **style)
        if is_end:
            scene.add_patch(plt.Rectangle((x - 0.15, -0.12), 0.3, 0.12, color=colour))
            scene.text(tip[0], tip[1] + 0.07, f"{step * TIME_STEP:.0f} s", ha="center")
    scene.set(title="The widest catch", xlim=(-TRACK_END, TRACK_END), ylim=(-0.12, 1.2), yticks=[])
    scene.set(xlabel="track (m)", aspect="equal")
    scene.spines["left"].set_visible(False)
    times = np.arange(251) * TIME_STEP
    for states in runs[:25]:
        angles.plot(times, np.degrees(states[:251, 2]), color="teal", alpha=0.6, lw=1)
        positions.plot(times, states[:251, 0], color="teal", alpha=0.6, lw=1)
    angles.set(title="The pole, from unseen starts", xlabel="seconds", ylabel="angle (°)")
    positions.set(title="The cart", xlabel="seconds", ylabel="place (m)")
    for panel in axes.values():
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=85)


def main(picture, starts=32, trials=200, generations=200, seed=0, device="auto"):
    rng = np.random.default_rng(seed)
    result = wb.maximize(
        reward,
        {"hidden": wb.Reals(-4, 4, 4 * NEURONS), "output": wb.Reals(-4, 4, NEURONS)},
        args=(random_starts(starts, rng),),
        algorithm=wb.ES(100),
        evaluation="compiled",
        max_generations=generations,
        seed=seed,
        device=device,
    )
    runs = [simulate(result.x, start) for start in random_starts(trials, rng)]
    balanced = sum(map(is_balanced, runs))
    print(f"It balances the pole for 20 s from {balanced} of {trials} unseen starts.")
    draw(runs, picture)
    return balanced / trials


if __name__ == "__main__":
    main("pole.png")
