"""Plots the laws recovered against seconds, from result files of the recovery suite.

There is a panel for each set of laws, and a line for each label. A law counts from the moment at
which its fit returned. With several seeds, a line is their mean.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_FIRST_SECOND = 0.1  # where the logarithmic axis starts
_LINE_STYLES = "-", "--", "-.", ":"


def read_run(path):
    """The title of a run's panel, its number of seeds, and its records of single laws."""
    result = json.loads(Path(path).read_text("utf-8"))
    parameters = result["parameters"]
    if result["suite"] != "recovery" or not (result["is_complete"] and parameters["check"]):
        raise ValueError(f"{path} is not a complete, checked run of the recovery suite.")
    records = [each for each in result["records"] if "law" in each]
    title = f"{parameters['laws']}, {len({each['law'] for each in records})} laws"
    title += f", {parameters['noise']:.0%} noise" if parameters["noise"] else ""
    return title, len(parameters["seeds"]), records


def recovery_figure(runs):
    """`runs` has a label and its result files for each line."""
    panels = {}
    for number, (label, *paths) in enumerate(runs):
        for title, seeds, records in map(read_run, paths):
            panels.setdefault(title, []).append((number, label, seeds, records))
    figure = Figure((4.2 * len(panels), 3.4), layout="constrained")
    (row,) = figure.subplots(1, len(panels), squeeze=False)
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        end = 1.2 * max(_FIRST_SECOND, *(r["seconds"] for *_, each in lines for r in each))
        for number, label, seeds, records in lines:
            seconds = sorted(each["seconds"] for each in records if each["is_recovered"])
            counts = np.r_[0 : len(seconds) + 1, len(seconds)] / seeds
            times = np.clip([0, *seconds, end], _FIRST_SECOND, None)
            style = f"C{number}{_LINE_STYLES[number % len(_LINE_STYLES)]}"
            axes.step(times, counts, style, where="post", label=f"{label}: {counts[-1]:.4g}")
        laws = len(records) / seeds
        axes.set(title=title, xscale="log", xlim=(_FIRST_SECOND, end), xlabel="Seconds for a law")
        axes.set_ylim(-0.02 * laws, 1.02 * laws)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    row[0].set_ylabel("Laws recovered")
    return figure


def main(words=None):
    parser = argparse.ArgumentParser("python -m benchmarks.recovery_plot", description=__doc__)
    parser.add_argument("out", type=Path, metavar="IMAGE", help="a .png or .svg file")
    parser.add_argument("--run", nargs="+", action="append", required=True,
                        metavar=("LABEL", "FILE"), help="a line; may be repeated")  # fmt: skip
    arguments = parser.parse_args(words)
    if any(len(run) < 2 for run in arguments.run):
        parser.error("Give each --run a label, and then its result files.")
    try:
        recovery_figure(arguments.run).savefig(arguments.out, dpi=150)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
