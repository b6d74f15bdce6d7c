"""Transforms that learn from the training rows: centring, scaling, polynomials and splines.

Each comes in two halves. A `learn_` function takes passes over the rows and the formula's
constants. It returns the name of a fixed function of one row, and the constants to call that with.
The fixed call takes the transform's place in the expression, and is what a model file holds.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import patsy
import scipy

from dfdiscrim.arguments import numbers, whole
from dfdiscrim.arrays import Array, spans
from dfdiscrim.formula.expressions import MAX_DEGREE, MAX_KNOTS, Call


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

Learned = tuple[str, dict[str, Any]]
"""The name of a fixed function in the table of `functions`, and its keyword arguments."""

# Centring and scaling

_ROUNDING = 1e-14  # about 50 machine epsilons: a spread below this share of the mean is rounding


def learn_center(chunks: Chunks) -> Learned:
    return _rescaling(_mean(chunks), 1.0)


def learn_standardize(
    chunks: Chunks, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Learned:
    """As patsy's: the divisor is the standard deviation, whether or not the mean is taken off."""
    if center not in (True, False) or rescale not in (True, False):
        raise ValueError("center and rescale are True or False; for numbers, use scale()")
    mean = _mean(chunks)
    unit = _root_mean_square(chunks, mean, ddof) if rescale else 1.0
    return _rescaling(mean if center else 0.0, unit)


def learn_scale(
    chunks: Chunks, center: Any = True, scale: Any = True, *, rescale: Any = None, ddof: int = 1
) -> Learned:
    """As R's: each option is a flag or the number to use. `rescale` is patsy's name for `scale`."""
    scale = scale if rescale is None else rescale
    origin = _mean(chunks) if _is_flag(center) and center else numbers("center", center)
    if _is_flag(scale):
        return _rescaling(origin, _root_mean_square(chunks, origin, ddof) if scale else 1.0)
    if not numbers("scale", scale).all():
        raise ValueError("it would divide by 0; to leave the scale alone, write scale=FALSE")
    return _rescaling(origin, numbers("scale", scale))


def rescaled(x: Any, origin: Any, unit: Any) -> Array:
    return (np.asarray(x, dtype=float) - origin) / unit


def _rescaling(origin: Any, unit: Any) -> Learned:
    return "rescale", {"origin": np.asarray(origin).tolist(), "unit": np.asarray(unit).tolist()}


def _root_mean_square(chunks: Chunks, about: Any, ddof: int) -> Any:
    """sqrt(sum((x - about)^2) / (n - ddof)), or 1 for a constant column."""
    square, count = _mean_and_count(chunks, lambda x: (x - about) ** 2)
    spread = np.sqrt(square * count / max(count - ddof, 1))
    return np.where(spread > _ROUNDING * np.abs(about), spread, 1.0)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


# Polynomials

# With too few distinct values the next polynomial is 0 on the data, apart from rounding. So one
# that is this much smaller than the earlier ones counts as 0.
_COLLAPSE = 1e-9


def learn_poly(chunks: Chunks, degree: int = 1, raw: bool = False) -> Learned:
    degree = whole("The degree of poly()", degree, 1, MAX_DEGREE)
    if raw:
        return "powers", {"degree": degree}
    mean, count = _mean_and_count(chunks, lambda x: x)
    centres = [float(mean)]
    norms = [count**0.5]

    def next_square(x: Array) -> Array:
        """Rows x 2: the square of the next polynomial before it is scaled, and that times x."""
        square = orthogonal(x, centres, [*norms, 1.0])[:, -1] ** 2
        return np.array([square, x * square]).T

    for _ in range(degree):
        square, moment = _mean_and_count(chunks, next_square)[0]
        norm = float(np.sqrt(square * count))
        if not norm > _COLLAPSE * max(norms[1:], default=0):
            raise ValueError("the degree must be less than the number of distinct values")
        centres.append(float(moment / square))
        norms.append(norm)
    return "orthogonal", {"centres": centres[:-1], "norms": norms}


def powers(x: Any, degree: int) -> Array:
    columns = whole("degree", degree, 1, MAX_DEGREE) + 1
    return np.vander(np.asarray(x, dtype=float), columns, increasing=True)[:, 1:]


def powers_width(call: Call) -> int:
    return call.constant(1, "degree") or 1


def orthogonal(x: Any, centres: Any, norms: Any) -> Array:
    """Rows x degree: the orthonormal polynomials of degree 1 and up, as R's poly gives them.

    They follow the three-term recurrence (Forsythe 1957), from p[-1] = 0 and p[0] = 1 / norms[0]:
    norms[k + 1] p[k + 1] = (x - centres[k]) p[k] - norms[k] p[k - 1].
    """
    x = np.asarray(x, dtype=float)
    basis = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for centre, last, norm in zip(centres, norms, norms[1:]):
        basis.append(((x - centre) * basis[-1] - last * basis[-2]) / norm)
    return np.array(basis[2:]).T


def orthogonal_width(call: Call) -> int:
    return len(call.constant(1, "centres"))


# B-splines and natural splines, as in R

_CUBIC = 3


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


def b_spline(
    x: Any, knots: Any, degree: int, include_intercept: bool, trim_upper: bool = False
) -> Array:
    """Rows x columns. Models of format 1 were fitted without `trim_upper`, and so keep it off."""
    basis = _basis(knots, degree, trim_upper)(np.asarray(x, dtype=float))
    return basis if include_intercept else basis[:, 1:]


def b_spline_width(call: Call) -> int:
    knots = len(call.constant(1, "knots"))
    degree = call.constant(2, "degree")
    if not 0 <= degree <= MAX_DEGREE:
        raise ValueError(f"its degree is past the limit of {MAX_DEGREE}. Use a lower one")
    return knots - degree - (1 if call.constant(3, "include_intercept") else 2)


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


def natural_spline_width(call: Call) -> int:
    """A few too many, since the end knots are repeated. It only has to bound the work."""
    return len(call.constant(1, "knots")) - 2


def _place_knots(
    chunks: Chunks, df: Any, knots: Any, ends: Any, degree: int, without_knots: int
) -> list[float]:
    """All knots, the ends repeated. `without_knots` is the number of columns with no inner knot."""
    # What the formula gives
    inner = _given_knots(knots)
    wanted = 0 if df is None else whole("df", df, max(without_knots, 1), MAX_KNOTS) - without_knots
    if inner is not None and df is not None and len(inner) != wanted:
        raise ValueError(f"df={df} implies {wanted} knots, but {len(inner)} are given")
    if inner is None and not wanted:
        inner = np.empty(0)

    # The rest comes from the data: the bounds from their range, and the knots from quantiles.
    lower, upper = ends
    if inner is None or lower is None or upper is None:
        x, weights = _one_column(chunks)
        lower = x.min() if lower is None else lower
        upper = x.max() if upper is None else upper
        inside = (lower <= x) & (x <= upper)
        if inner is None:
            if not inside.any():
                raise ValueError("no value lies between its bounds")
            weights = None if weights is None else weights[inside]
            inner = _quantiles(x[inside], weights, np.linspace(0, 1, wanted + 2)[1:-1])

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


def _quantiles(x: Array, weights: Array | None, probabilities: Array) -> Array:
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


# patsy's cubic, cyclic and tensor-product splines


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
        x, weights = _one_column(chunks)
    else:
        x = np.zeros(1)  # nothing to learn, so a stream will do
        weights = None

    # patsy places the knots, and keeps them in private attributes.
    state = transform.__patsy_stateful_transform__()
    state.memorize_chunk(x, df, knots, lower_bound, upper_bound, constraints)
    state.memorize_finish()
    learned = {"knots": state._all_knots.tolist(), "cyclic": state._cyclic}
    constraints = state._constraints

    # It centres without weights, so a weighted constraint is worked out here.
    if centred and weights is not None:
        free = cubic_spline(x, **learned, constraints=None)
        constraints = np.average(free, axis=0, weights=weights)[None]
    return "cubic_spline", {**learned, "constraints": constraints}


def cubic_spline(x: Any, knots: Any, cyclic: bool, constraints: Any) -> Array:
    spline = patsy.cc if cyclic else patsy.cr
    ends = {"lower_bound": knots[0], "upper_bound": knots[-1]}
    return spline(np.array(x, dtype=float), knots=knots[1:-1], constraints=constraints, **ends)


def cubic_spline_width(call: Call) -> int:
    knots = len(call.constant(1, "knots"))
    return knots - 1 if call.constant(2, "cyclic") else knots


def learn_te(chunks: Chunks, constraints: Any = None) -> Learned:
    def in_blocks() -> Any:
        for data, weights in chunks():
            width = math.prod(np.size(values[0]) for values in data)
            for rows in spans(len(data[0]), width):
                yield Chunk([x[rows] for x in data], None if weights is None else weights[rows])

    if isinstance(constraints, str):
        if constraints != "center":
            raise ValueError('constraints must be "center" or a matrix')
        constraints = _mean_and_count(in_blocks, patsy.te)[0][None]
    return "tensor", {"constraints": constraints}


# Passes over the training rows


def _mean(chunks: Chunks) -> Any:
    return _mean_and_count(chunks, lambda x: x)[0]


def _mean_and_count(chunks: Chunks, of: Callable[..., Array]) -> tuple[Any, float]:
    """The mean of a function of the data arguments, and the sum of the weights."""
    total = 0.0
    count = 0.0
    for chunk in chunks():
        total = total + chunk.total(of(*chunk.data))
        count += chunk.total_weight
    return total / count, count


def _one_column(chunks: Chunks) -> tuple[Array, Array | None]:
    """All values of the only data argument, and their weights."""
    found = list(chunks())
    if any(len(chunk.data) != 1 or chunk.data[0].ndim != 1 for chunk in found):
        raise ValueError("a spline takes one column; for two, use te(cr(x, df=3), cr(y, df=3))")
    x = np.concatenate([chunk.data[0] for chunk in found])
    weights = [chunk.weights for chunk in found if chunk.weights is not None]
    return x, np.concatenate(weights) if weights else None


_MOST_REPEATED_ROWS = 10**8  # the work grows with the sum of the weights, not with the rows
_REPEATS_AT_ONCE = 2**20


def repeated(chunks: Chunks) -> Iterator[list[Array]]:
    """The data with each row repeated, in blocks, for a caller's transform that has no weights."""
    for chunk in chunks():
        if chunk.weights is None:
            yield chunk.data
            continue
        if chunk.total_weight > _MOST_REPEATED_ROWS:
            raise ValueError(
                f"a stateful transform of your own sees each row as often as its weight, so the "
                f"weights must sum to at most the limit of {_MOST_REPEATED_ROWS:,}"
            )
        ends = np.cumsum(chunk.weights)
        for start in range(0, int(chunk.total_weight), _REPEATS_AT_ONCE):
            repeats = np.arange(start, min(start + _REPEATS_AT_ONCE, chunk.total_weight))
            rows = np.searchsorted(ends, repeats, side="right")
            yield [values[rows] for values in chunk.data]
