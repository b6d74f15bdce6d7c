"""Chebyshev interpolation of a smooth function that is costly to evaluate.

With many groups, it lets thousands of pairs share a few solutions of one equation.
"""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from dfdiscrim.arrays import Array, spans

FEW_POINTS = 100  # a grid would save nothing

_FIRST_DEGREE = 4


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
                scaled = 2 * (points - low) / np.where(widths > 0, widths, 1) - 1
                return _evaluate(series, scaled)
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
