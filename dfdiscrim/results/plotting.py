"""The options of a plot of scores, checked, and the reading of its new specimens."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import one_of
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.tables import is_dask
from dfdiscrim.output.plot_style import check_axes
from dfdiscrim.reports.figures import PlotOptions
from dfdiscrim.results.rowwise import as_frame_of, from_values


def plot_options(fit: Fit, ax: Axes | None, data: Any, axes: Any, spread: Any) -> PlotOptions:
    check_axes(ax)
    if spread is not None:
        one_of("spread", spread, ("ellipse", "hull", None))

    def read(count: int, score: Callable[[Array], Array]) -> pd.DataFrame:
        def compute(values: Array, _: slice) -> Array:
            scores = score(values)
            return np.where(np.isfinite(scores), scores, np.nan)

        scores = from_values(fit, data, count, compute, as_frame_of(pd.RangeIndex(count)))
        return scores.compute() if is_dask(scores) else scores

    return PlotOptions(_shown_axes(fit, axes), spread, None if data is None else read)


def _shown_axes(fit: Fit, axes: Any) -> list[int]:
    """From the user's two axes, which count from 1, to those shown, which count from 0."""
    count = min(len(fit.groups) - 1, len(fit.variables))
    given = list(axes) if isinstance(axes, tuple | list | range | np.ndarray) else []
    whole = all(isinstance(axis, int | np.integer) for axis in given)
    if count == 1:
        if whole and given == [1, 2]:
            return [0]
        raise DiscriminantError(
            "With two groups or one column there is only one canonical axis. Leave axes out."
        )
    if whole and len(given) == len(set(given)) == 2 and all(1 <= axis <= count for axis in given):
        return [int(axis) - 1 for axis in given]
    raise DiscriminantError(
        f"axes must be two different whole numbers from 1 to {count}, as in axes=(1, 2), not "
        f"{reprlib.repr(axes)}."
    )
