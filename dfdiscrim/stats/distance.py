"""Confidence intervals for the distance between two populations, from the noncentral F.

With h = n1 n2 / (n1 + n2) and m = df - p + 1, the statistic h D2 m / df is p times a noncentral
F(p, m) with noncentrality h delta^2. With a known covariance, h D2 is a noncentral chi-square.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from dfdiscrim.arrays import Array, spans

_FIRST_DEGREE = 4
FEW_POINTS = 100  # a grid would save nothing

_LARGEST_FOR_SERIES = 1e6  # SciPy's series is slow at larger noncentralities
_TOLERANCE = 1e-11
_MOST_SOLUTIONS = 300


def at_many_points(
    function: Callable[..., float], points: Array, tolerance: float, most_calls: int
) -> Array:
    """The function at each row of `points`, which is points x arguments.

    The degree in the least settled argument doubles until the series' last terms are under
    `tolerance`, or the grid would pass `most_calls` nodes. Few points are evaluated directly.
    """
    if len(points) > FEW_POINTS:
        cached = functools.cache(function)  # a doubled grid contains the earlier one
        low = points.min(axis=0)
        widths = points.max(axis=0) - low
        degrees = np.where(widths > 0, _FIRST_DEGREE, 0)
        while math.prod(degrees + 1) < len(points):
            series = _series(cached, low, widths, degrees)
            errors = [_last_terms(series, axis) for axis in range(series.ndim)]
            degrees[np.argmax(errors)] *= 2
            if max(errors) <= tolerance or math.prod(degrees + 1) > most_calls:
                return _evaluate(series, 2 * (points - low) / np.where(widths > 0, widths, 1) - 1)
    return np.array([function(*point) for point in points.tolist()])


def _series(function: Callable[..., float], low: Array, widths: Array, degrees: Array) -> Array:
    """Chebyshev coefficients over the box, with one axis for each argument."""
    nodes = [np.cos(np.pi * np.arange(degree + 1) / max(degree, 1)) for degree in degrees]
    grid = [start + width * (unit + 1) / 2 for start, width, unit in zip(low, widths, nodes)]
    series = np.reshape([function(*node) for node in itertools.product(*grid)], degrees + 1)
    for unit in nodes:
        # Each product moves the first axis to the end, so all finish where they began.
        series = np.tensordot(
            series, np.linalg.inv(chebyshev.chebvander(unit, len(unit) - 1)), axes=(0, 1)
        )
    return series


def _last_terms(series: Array, axis: int) -> float:
    """Two terms are judged, since symmetry can make every other one vanish."""
    if series.shape[axis] == 1:
        return 0.0
    return float(np.abs(series.take([-2, -1], axis)).max())


def _evaluate(series: Array, points: Array) -> Array:
    """The series at points x arguments, each from -1 to 1."""
    values = np.empty(len(points))
    for span in spans(len(points), series.size):
        first, *others = (
            chebyshev.chebvander(column, length - 1)
            for column, length in zip(points[span].T, series.shape)
        )
        partial = np.tensordot(first, series, axes=1)
        for polynomials in others:
            partial = np.einsum("nd,nd...->n...", polynomials, partial)
        values[span] = partial
    return values


def distance_limit(d2: float, h: float, p: int, df: float, below: float) -> float:
    """The distance at which a sample D2 falls under `d2` with chance `below`, or 0 if none.

    `df` is that of the covariance, and infinite if it is known.
    """
    return math.sqrt(_noncentrality(_statistic(d2, h, p, df), p, df - p + 1, below) / h)


def many_distance_limits(d2: Array, h: Array, p: int, df: float, below: float) -> Array:
    """`distance_limit` for vectors `d2` and `h`.

    The noncentrality depends on a pair only through its statistic, so all pairs share one curve.
    """
    if len(d2) <= FEW_POINTS:
        pairs = zip(d2.tolist(), h.tolist())
        return np.array([distance_limit(*pair, p, df, below) for pair in pairs])
    spare = df - p + 1
    statistics = _statistic(d2, h, p, df)

    def relative_noncentrality(log_statistic: float) -> float:
        statistic = math.exp(log_statistic)
        return _noncentrality(statistic, p, spare, below) / (statistic + p)

    # The curve leaves 0 with a kink, and has a small step where the series gives way.
    positive = statistics > _patnaik_quantile(below, p, spare, 0)
    large = statistics > _patnaik_quantile(below, p, spare, _LARGEST_FOR_SERIES)
    noncentralities = np.zeros(len(statistics))
    for piece in (positive & ~large, large):
        if piece.any():
            logs = np.log(statistics[piece, None])
            relative = at_many_points(relative_noncentrality, logs, _TOLERANCE, _MOST_SOLUTIONS)
            noncentralities[piece] = np.maximum(relative, 0) * (statistics[piece] + p)
    return np.sqrt(noncentralities / h)


def _statistic(d2: Any, h: Any, p: int, df: float) -> Any:
    return h * d2 * (1 - (p - 1) / df)


def _noncentrality(statistic: float, p: int, spare: float, below: float) -> float:
    def excess(root: float) -> float:
        return _chance_below(statistic, p, spare, root * root) - below

    if excess(0) <= 0:
        return 0.0
    low = 0.0
    high = math.sqrt(statistic) + 2
    while excess(high) > 0:
        low = high
        high *= 1.5
    return float(scipy.optimize.brentq(excess, low, high, xtol=_TOLERANCE, rtol=1e-12)) ** 2


def _chance_below(statistic: float, p: int, spare: float, noncentrality: float) -> float:
    if 0 < noncentrality < _LARGEST_FOR_SERIES:
        if math.isinf(spare):
            exact = scipy.special.chndtr(statistic, p, noncentrality)
        else:
            exact = scipy.special.ncfdtr(p, spare, noncentrality, statistic / p)
        if not math.isnan(exact):  # as SciPy's series can be in a far tail
            return float(exact)
    mean, shape = _patnaik(p, noncentrality)
    if math.isinf(spare):
        return float(scipy.special.chdtr(shape, shape * (statistic / mean)))
    return float(scipy.special.fdtr(shape, spare, statistic / mean))


def _patnaik_quantile(below: float, p: int, spare: float, noncentrality: float) -> float:
    mean, shape = _patnaik(p, noncentrality)
    if math.isinf(spare):
        return float(mean * scipy.special.chdtri(shape, 1 - below) / shape)
    return float(mean * scipy.special.fdtri(shape, spare, below))


def _patnaik(p: int, noncentrality: float) -> tuple[float, float]:
    """The mean and degrees of freedom of a scaled chi-square with the same mean and variance.

    This approximation (Patnaik 1949, Biometrika 36) is exact at 0 and improves again far from it.
    """
    mean = p + noncentrality
    return mean, mean * (mean / (p + 2 * noncentrality))
