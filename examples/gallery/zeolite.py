"""Islands find a zeolite's framework, from its unit cell and the number of silicon atoms in it."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
from mpl_toolkits.mplot3d.art3d import Line3DCollection
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree

import warpbreed as wb

CELL, ATOMS = 8.83, 12  # the edge of the cubic cell in Å, and its silicon atoms
BRIDGE, CLEARANCE = 3.1, 4.3  # Å: two silicons that share an oxygen, and the closest that do not
TETRAHEDRON = np.where(np.eye(4), 1, -1 / 3)  # the cosines between its corners
SODALITE = [4, 10, 20, 34, 52]  # the atoms that are 1, 2, 3... bridges away from any one


def fill_cell(x):
    """A cubic crystal looks the same after a third of a turn about its diagonal."""
    sites = x.reshape(-1, 3)
    return np.vstack([np.roll(sites, turn, axis=1) for turn in range(3)])


def strain(x):
    """Each silicon should have four others around it in a tetrahedron, and the rest further off."""
    sites = fill_cell(x)
    total = 0.0
    for site in sites[: ATOMS // 3]:
        gaps = CELL * (sites - site - np.rint(sites - site))  # to the nearest copy of each
        distances = np.linalg.norm(gaps, axis=1)
        order = np.argsort(distances, kind="stable")
        bridged, others = order[1:5], order[5:]
        total += np.sum((distances[bridged] - BRIDGE) ** 2)
        total += np.sum(np.maximum(CLEARANCE - distances[others], 0) ** 2)
        directions = gaps[bridged] / distances[bridged, None]
        total += 0.5 * np.sum((directions @ directions.T - TETRAHEDRON) ** 2)
    return total


def crystal(x):
    """The atoms of 5 x 5 x 5 cells in Å, with the middle cell's first, and who is bridged."""
    cells = np.array(list(itertools.product([0, 1, -1, 2, -2], repeat=3)))
    atoms = CELL * (cells[:, None] + fill_cell(x) % 1).reshape(-1, 3)
    tree = KDTree(atoms)
    return atoms, tree.sparse_distance_matrix(tree, 1.15 * BRIDGE).tocsr()


def coordination_sequences(bridges):
    """A framework's fingerprint, for each atom of a cell. The fitness knows nothing of it."""
    hops = shortest_path(bridges, unweighted=True, indices=range(ATOMS))
    return [[int(np.sum(row == k + 1)) for k in range(len(SODALITE))] for row in hops]


def draw(atoms, bridges, history, picture):
    figure = plt.figure(figsize=(9, 4.6), layout="constrained")
    progress = figure.add_subplot(1, 5, (1, 2))
    progress.plot(list(history), list(history.values()), lw=1.5)
    progress.set(title="The best of each island", xlabel="generation", ylabel="strain")
    progress.spines[["top", "right"]].set_visible(False)

    grid = CELL * (np.indices((20, 20, 20)).reshape(3, -1).T / 20)
    pore = grid[KDTree(atoms).query(grid)[0].argmax()]
    atoms = atoms - pore
    depths = np.linalg.norm(atoms, axis=1)
    ends = np.column_stack(bridges.nonzero())
    cage, around = (ends[depths[ends].max(axis=1) < reach] for reach in (6, 10.5))
    model = figure.add_subplot(1, 5, (3, 5), projection="3d", computed_zorder=False)
    model.add_collection(Line3DCollection(atoms[around], color="0.82", lw=1, clip_on=False))
    model.add_collection(Line3DCollection(atoms[cage], color="0.35", lw=2.5))
    model.scatter(*atoms[np.unique(cage)].T, s=130, color="#00798c", zorder=4, label="silicon")
    oxygens = atoms[cage].mean(axis=1)  # drawn halfway, though real bridges are bent
    model.scatter(*oxygens.T, s=35, color="#d1495b", zorder=3, label="oxygen bridge")
    model.set_title("The framework around its widest pore")
    model.set(xlim=(-8, 8), ylim=(-8, 8), zlim=(-8, 8))
    model.set_box_aspect((1, 1, 1), zoom=1.35)
    model.view_init(12, 18)
    model.set_axis_off()
    figure.legend(loc="lower right", frameon=False)
    figure.savefig(picture, dpi=85)


def main(picture, islands=8, population=1000, generations=200, seed=0, device="auto"):
    history = {}
    result = wb.minimize(
        strain,
        wb.Reals(0, 1, size=ATOMS),  # three coordinates for a third of the atoms
        algorithm=wb.GA(population),
        islands=wb.Islands(islands, topology="random", interval=5, probability=0.1, migrants=1),
        callback=lambda state: history.update({state.generation: state.scores}),
        evaluation="compiled",
        max_generations=generations,
        seed=seed,
        device=device,
    )
    atoms, bridges = crystal(result.x)
    sequences = coordination_sequences(bridges)
    matches = sequences.count(SODALITE)
    print(f"{matches} of {ATOMS} atoms have sodalite's coordination sequence, {SODALITE}.")
    draw(atoms, bridges, history, picture)
    return sequences


if __name__ == "__main__":
    main("zeolite.png")
