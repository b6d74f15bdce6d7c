"""Spline bases: placing their knots on the training rows, and computing them from the knots.

Each `learn_` function returns the name of a fixed function and the constants to call it with.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import patsy
import scipy

from dfdiscrim.arguments import numbers, whole
from dfdiscrim.arrays import Array, spans
from dfdiscrim.formula.expressions import MAX_DEGREE, MAX_KNOTS, MAX_REPEATED_ROWS

_REPEATS_AT_ONCE = 2**20

Learned = tuple[str, dict[str, Any]]

_CUBIC = 3


class Chunk(NamedTuple):
    """A transform's data arguments, each (rows,) or (rows, columns), and the rows' weights."""

    data: list[Array]
    weights: Array | None

    @property
    def total_weight(self) -> float:
        return len(self.data[0]) if self.weights is None else float(self.weights.sum())

    def total(self, values: Array) -> Any:
        """The weighted sum over the rows."""
        return values.sum(axis=0) if self.weights is None else self.weights @ values


Chunks = Callable[[], Iterator[Chunk]]
"""Starts a pass over the training rows."""


def mean_and_count(chunks: Chunks, of: Callable[..., Array]) -> tuple[Any, float]:
    """The mean of a function of the data arguments, and the sum of the weights."""
    total = 0.0
    count = 0.0
    for chunk in chunks():
        total = total + chunk.total(of(*chunk.data))
        count += chunk.total_weight
    return total / count, count


def one_column(chunks: Chunks) -> tuple[Array, Array | None]:
    """All values of the only data argument, and their weights."""
    found = list(chunks())
    if any(len(chunk.data) != 1 or chunk.data[0].ndim != 1 for chunk in found):
        raise ValueError("a spline takes one column; for two, use te(cr(x, df=3), cr(y, df=3))")
    x = np.concatenate([chunk.data[0] for chunk in found])
    weights = [chunk.weights for chunk in found if chunk.weights is not None]
    return x, np.concatenate(weights) if weights else None


def quantiles(x: Array, weights: Array | None, probabilities: Array) -> Array:
    """R's default quantiles: linear between the order statistics around 1 + (n - 1) p.

    This is type 7 of Hyndman and Fan (1996), with n the sum of the weights.
    """
    if weights is None:
        return np.quantile(x, probabilities)
    order = np.argsort(x)
    ends = np.cumsum(weights[order])
    position = (ends[-1] - 1) * probabilities
    below = x[order[np.searchsorted(ends, np.floor(position), side="right")]]
    above = x[order[np.searchsorted(ends, np.ceil(position), side="right")]]
    return below + (position - np.floor(position)) * (above - below)


def repeated(chunks: Chunks) -> Iterator[list[Array]]:
    """The data with each row repeated, in blocks, for a caller's transform that has no weights."""
    for chunk in chunks():
        if chunk.weights is None:
            yield chunk.data
            continue
        if chunk.total_weight > MAX_REPEATED_ROWS:
            raise ValueError(
                f"a stateful transform of your own sees each row as often as its weight, so the "
                f"weights must sum to at most the limit of {MAX_REPEATED_ROWS:,}"
            )
        ends = np.cumsum(chunk.weights)
        for start in range(0, int(chunk.total_weight), _REPEATS_AT_ONCE):
            repeats = np.arange(start, min(start + _REPEATS_AT_ONCE, chunk.total_weight))
            rows = np.searchsorted(ends, repeats, side="right")
            yield [values[rows] for values in chunk.data]


def _basis(knots: Any, degree: int, trim_upper: bool = True) -> Any:
    """SciPy's spline for all the B-splines at once. Beyond the ends it continues the end pieces.

    An inner knot that falls on an end makes an empty piece there, which would be continued as 0.
    Such knots are taken out, and the B-spline that each one adds is 0 everywhere.
    """
    knots = np.asarray(knots, dtype=float)
    size = len(knots) - degree - 1
    first = np.count_nonzero(knots == knots[0]) - degree - 1
    last = np.count_nonzero(knots == knots[-1]) - degree - 1 if trim_upper else 0
    coefficients = np.eye(int(size - first - last), size, int(first))
    return scipy.interpolate.BSpline(knots[first : len(knots) - last], coefficients, degree)


def b_spline(
    x: Any, knots: Any, degree: int, include_intercept: bool, trim_upper: bool = False
) -> Array:
    """Rows x columns. Models of format 1 were fitted without `trim_upper`, and so keep it off."""
    basis = _basis(knots, degree, trim_upper)(np.asarray(x, dtype=float))
    return basis if include_intercept else basis[:, 1:]


def natural_spline(x: Any, knots: Any, include_intercept: bool) -> Array:
    """Rows x columns: the cubic splines that are straight beyond the ends, in the basis of R's ns.

    With C the B-splines' second derivatives at the two ends and C' = QR, all but the first two
    columns of Q span the combinations that have no curvature there.
    """
    x = np.asarray(x, dtype=float)
    spline = _basis(knots, _CUBIC)
    first = 0 if include_intercept else 1
    ends = [knots[0], knots[-1]]
    nearest = np.clip(x, *ends)
    basis = spline(nearest)
    beyond = x != nearest
    basis[beyond] += (x - nearest)[beyond, None] * spline(nearest[beyond], nu=1)
    rotation = np.linalg.qr(spline(ends, nu=2)[:, first:].T, mode="complete").Q
    return basis[:, first:] @ rotation[:, 2:]


def cubic_spline(x: Any, knots: Any, cyclic: bool, constraints: Any) -> Array:
    spline = patsy.cc if cyclic else patsy.cr
    ends = {"lower_bound": knots[0], "upper_bound": knots[-1]}
    return spline(np.array(x, dtype=float), knots=knots[1:-1], constraints=constraints, **ends)


def learn_bs(
    chunks: Chunks,
    df: Any = None,
    knots: Any = None,
    degree: int = _CUBIC,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
    *,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Learned:
    """Takes patsy's names for the arguments, and R's."""
    degree = whole("The degree of bs()", degree, 0, MAX_DEGREE)
    intercept = bool(intercept or include_intercept)
    ends = (lower_bound, upper_bound) if Boundary_knots is None else sorted(Boundary_knots)
    without_knots = degree + 1 if intercept else degree
    return "b_spline", {
        "knots": _place_knots(chunks, df, knots, ends, degree, without_knots),
        "degree": degree,
        "include_intercept": intercept,
        "trim_upper": True,
    }


def learn_ns(
    chunks: Chunks,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Learned:
    ends = (None, None) if Boundary_knots is None else sorted(Boundary_knots)
    without_knots = 2 if intercept else 1
    return "natural_spline", {
        "knots": _place_knots(chunks, df, knots, ends, _CUBIC, without_knots),
        "include_intercept": bool(intercept),
    }


def _place_knots(
    chunks: Chunks, df: Any, knots: Any, ends: Any, degree: int, without_knots: int
) -> list[float]:
    """All knots, the ends repeated. `without_knots` is the number of columns with no inner knot."""
    inner = _given_knots(knots)
    wanted = 0 if df is None else whole("df", df, max(without_knots, 1), MAX_KNOTS) - without_knots
    if inner is not None and df is not None and len(inner) != wanted:
        raise ValueError(f"df={df} implies {wanted} knots, but {len(inner)} are given")
    if inner is None and not wanted:
        inner = np.empty(0)
    lower, upper = ends
    if inner is None or lower is None or upper is None:
        x, weights = one_column(chunks)
        lower = x.min() if lower is None else lower
        upper = x.max() if upper is None else upper
        inside = (lower <= x) & (x <= upper)
        if inner is None:
            if not inside.any():
                raise ValueError("no value lies between its bounds")
            weights = None if weights is None else weights[inside]
            inner = quantiles(x[inside], weights, np.linspace(0, 1, wanted + 2)[1:-1])
    if not lower < upper:
        raise ValueError("a spline needs a lower bound below its upper one, and so distinct values")
    if ((inner < lower) | (inner > upper)).any():
        raise ValueError(f"its knots must lie between its bounds, {lower:g} and {upper:g}")
    return np.sort([*inner, *numbers("The bounds", [lower, upper]).repeat(degree + 1)]).tolist()


def _given_knots(knots: Any) -> Array | None:
    if knots is None:
        return None
    if np.size(knots) > MAX_KNOTS:
        raise ValueError(f"it has more than the limit of {MAX_KNOTS:,} knots")
    return numbers("knots", knots).ravel()


def learn_cubic(
    transform: Any,
    chunks: Chunks,
    df: Any = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    constraints: Any = None,
) -> Learned:
    """`transform` is patsy's cr or cc. It puts knots among the distinct values, without weights."""
    if df is not None:
        whole("df", df, 1, MAX_KNOTS)
    knots = _given_knots(knots)
    centred = isinstance(constraints, str)
    if centred or knots is None or lower_bound is None or upper_bound is None:
        x, weights = one_column(chunks)
    else:
        x = np.zeros(1)  # nothing to learn, so a stream will do
        weights = None
    state = transform.__patsy_stateful_transform__()
    state.memorize_chunk(x, df, knots, lower_bound, upper_bound, constraints)
    state.memorize_finish()
    learned = {"knots": state._all_knots.tolist(), "cyclic": state._cyclic}
    constraints = state._constraints
    if centred and weights is not None:
        free = cubic_spline(x, **learned, constraints=None)
        constraints = np.average(free, axis=0, weights=weights)[None]
    return "cubic_spline", {**learned, "constraints": constraints}


def learn_te(chunks: Chunks, constraints: Any = None) -> Learned:
    def in_blocks() -> Any:
        for data, weights in chunks():
            width = math.prod(np.size(values[0]) for values in data)
            for rows in spans(len(data[0]), width):
                yield Chunk([x[rows] for x in data], None if weights is None else weights[rows])

    if isinstance(constraints, str):
        if constraints != "center":
            raise ValueError('constraints must be "center" or a matrix')
        constraints = mean_and_count(in_blocks, patsy.te)[0][None]
    return "tensor", {"constraints": constraints}
