"""Drawing the rows' distances against the quantiles that normal groups would give."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arrays import Array
from dfdiscrim.display.style import GREY, annotate, colour, legend, marker, new_axes

_MOST_POINTS = 2000  # evenly spaced in rank, and as many again of the furthest rows
_LOG_SCALE_FROM = 10  # times the largest quantile, where one row would flatten all the others


def quantile_plot(
    ax: Axes | None,
    quantiles_at: Callable[[Array], Array],
    distances: Array,
    codes: Array,
    groups: pd.Index,
    labels: Sequence[object],
    x_label: str,
) -> Axes:
    """`distances` are in increasing order, and `labels` name the last of them."""
    ax = new_axes(ax, x_label, "Squared distance from own group")
    ranks = np.arange(len(distances))
    ranks = np.union1d(ranks[:: 1 + len(ranks) // _MOST_POINTS], ranks[-_MOST_POINTS:])
    quantiles = quantiles_at(ranks)
    distances = distances[ranks]
    ax.plot(quantiles, quantiles, color=GREY, lw=0.8)
    handles = []
    for group in range(len(groups)):
        members = codes[ranks] == group
        x = quantiles[members]
        y = distances[members]
        handles.append(ax.scatter(x, y, s=16, color=colour(group), marker=marker(group), lw=0))
    for label, x, y in zip(labels[::-1], quantiles[::-1], distances[::-1]):
        annotate(ax, label, (x, y), (-4, 2), ha="right")
    if distances[-1] > _LOG_SCALE_FROM * quantiles[-1]:
        ax.set(xscale="log", yscale="log")
    return legend(ax, handles, list(groups), groups.name)
