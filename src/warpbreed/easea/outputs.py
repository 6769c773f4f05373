"""The files of statistics that a program asks for. As in EASEA, they go to the current folder."""

import io
import re
from pathlib import Path

import numpy as np

from warpbreed.easea.settings import EaseaSettings, ParameterReader
from warpbreed.easea.statistics import Row, StatisticsTable
from warpbreed.errors import InputError, warn
from warpbreed.file_kinds import IMAGE, FileKind
from warpbreed.files import require_writable, write_bytes, write_text
from warpbreed.optimize.plots import spans_decades

_CSV_START = "Run configuration:"
_SCRIPT_START = "# Draws the statistics of a warpbreed run."
_STATISTICS = FileKind("the statistics of a run", re.escape(_CSV_START).encode())
_SCRIPT = FileKind("a script that warpbreed wrote", re.escape(_SCRIPT_START).encode())
_COLUMNS = "GEN,TIME,EVAL,BEST,AVG,STDDEV,WORST"
_GNUPLOT = """\
set terminal png
set output '{name}.png'
set datafile separator ','
set xlabel 'evaluations'
set ylabel 'fitness'
plot '{name}.csv' skip 4 using 3:4 with lines title 'best', \\
  '' skip 4 using 3:5 with lines title 'mean', '' skip 4 using 3:7 with lines title 'worst'
"""
_R = """\
stats <- read.csv('{name}.csv', skip = 3)
png('{name}.png')
matplot(stats$EVAL, stats[c('BEST', 'AVG', 'WORST')], type = 'l', lty = 1,
        xlab = 'evaluations', ylab = 'fitness')
legend('right', c('best', 'mean', 'worst'), col = 1:3, lty = 1)
dev.off()
"""


class StatisticsFiles:
    """Writes a run's CSV file, its plot, and its scripts for gnuplot and R."""

    def __init__(self, name: str, read: ParameterReader, settings: EaseaSettings) -> None:
        scripts = {".plot": ("generatePlotScript", _GNUPLOT), ".r": ("generateRScript", _R)}
        self._scripts = {
            Path(name + suffix): f"{_SCRIPT_START}\n{text.format(name=f'./{name}')}"
            for suffix, (flag, text) in scripts.items()
            if read(flag)
        }
        if self._scripts and re.search(r"['\\%\x00-\x1f]", name):
            raise InputError(
                f"A script cannot name {name!r} safely. Rename it without quotes, % or backslashes."
            )
        self._csv = Path(f"{name}.csv") if read("generateCSVFile") or self._scripts else None
        self._plot = Path(f"{name}.png") if read("plotStats") else None
        self._title, self._has_header = name, False
        self._preamble = (
            f"{_CSV_START}\nNB_GEN = {settings.generations} POP_SIZE = {settings.population} "
            f"OFFSPRING_SIZE = {settings.offspring} ELITE = {settings.survival.elite}\n\n"
        )
        for path in self.paths:
            require_writable(path, {self._csv: _STATISTICS, self._plot: IMAGE}.get(path, _SCRIPT))

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, (self._csv, self._plot)), *self._scripts]

    def update(self, statistics: StatisticsTable) -> None:
        """Append the latest row to the CSV file, so that it can be followed during the run."""
        if self._csv is None:
            return
        try:
            with self._csv.open("a" if self._has_header else "w", encoding="ascii") as file:
                if self._has_header:
                    file.write(_csv_line(statistics.rows[-1]))
                else:  # a resumed run has rows already
                    file.write(f"{self._preamble}{_COLUMNS}\n")
                    file.writelines(map(_csv_line, statistics.rows))
        except OSError as error:
            warn(f"Cannot write {self._csv} ({error.strerror}). The run goes on without it.")
            self._csv = None
        self._has_header = True

    def finish(self, statistics: StatisticsTable) -> None:
        if not self._has_header:
            self.update(statistics)
        for path, text in self._scripts.items():
            write_text(path, text, _SCRIPT)
        if self._plot:
            write_bytes(self._plot, _plot_png(statistics, self._title), IMAGE)


def _csv_line(row: Row) -> str:
    generation, seconds, _, evaluated, *values = row
    fitness = ",".join(f"{value:.9g}" for value in values)
    return f"{generation:.0f},{seconds:.6f},{evaluated:.0f},{fitness}\n"


def _plot_png(statistics: StatisticsTable, title: str) -> bytes:
    from matplotlib.figure import Figure

    table = statistics.table
    generation, _, _, _, best, mean, _, worst = np.where(np.isfinite(table), table, np.nan).T
    figure, picture = Figure(layout="constrained"), io.BytesIO()
    ax = figure.subplots()
    for label, values in (("best", best), ("mean", mean), ("worst", worst)):
        ax.plot(generation, values, label=label, marker="o" if len(values) == 1 else None)
    drawn = np.concatenate([best, worst])
    if spans_decades(drawn[~np.isnan(drawn)]):
        ax.set_yscale("log")
    ax.set(xlabel="generation", ylabel="fitness")
    ax.set_title(title, parse_math=False)
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
