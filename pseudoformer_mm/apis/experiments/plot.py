"""A table whose rows are numbers, as a plot."""

import numpy as np
from matplotlib.figure import Figure

from ...formats.files import PathLike, atomic
from .tables import Table


def plot(table: Table, path: PathLike) -> None:
    """One line for each column, with bars from the lowest seed to the highest. Values are percentages."""
    figure = Figure(figsize=(6, 3.6), layout='constrained')
    axes = figure.add_subplot(xlabel=table.corner, ylabel='%', ylim=(0, 100))
    rows = sorted(table.values, key=float)
    for column in table.values[rows[0]]:
        low, mean, high = (np.array([f(table.values[row][column]) for row in rows]) for f in (np.min, np.mean, np.max))
        axes.errorbar(list(map(float, rows)), mean, abs(np.stack([low, high]) - mean), marker='o', label=column)
    axes.grid(alpha=0.3)
    axes.legend()
    with atomic(path) as temporary:
        figure.savefig(temporary, format='png', dpi=110)
