"""Checks on single arguments. Each takes the argument's name, for its message."""

import math
import reprlib
from collections.abc import Collection
from fractions import Fraction
from typing import Any

import numpy as np

from dfdiscrim.errors import DiscriminantError, listing

_LARGEST_NUMBER = 1e300
_LARGEST_VARIANCE = 1e280  # the square of the largest magnitude that data may have
_SMALLEST_VARIANCE = 1e-280
# Both apply to the correlation matrix, so that units do not matter.
_SYMMETRY_TOLERANCE = 1e-8
_SMALLEST_EIGENVALUE = 1e-10


def one_of(name: str, value: Any, valid: Collection[Any]) -> Any:
    if not (np.isscalar(value) and value in valid):
        raise DiscriminantError(
            f"{name}={reprlib.repr(value)} is not known. Use one of {listing(valid, 12)}."
        )
    return value


def number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, ends: bool = True
) -> float:
    """A finite number from low to high; strictly between them unless `ends`."""
    if isinstance(value, np.generic):
        value = value.item()
    is_number = isinstance(value, int | float | Fraction) and not isinstance(value, bool)
    if is_number and abs(value) < _LARGEST_NUMBER:
        in_range = low <= value <= high if ends else low < value < high
        if in_range:
            return float(value)
    raise DiscriminantError(
        f"{name} must be a finite number {_range_in_words(low, high, ends)}, "
        f"not {reprlib.repr(value)}."
    )


def _range_in_words(low: float, high: float, ends: bool) -> str:
    if high == math.inf:
        return f"of at least {low:g}" if ends else f"above {low:g}"
    return f"from {low:g} to {high:g}" if ends else f"strictly between {low:g} and {high:g}"


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """A whole number from low to high."""
    if not number(name, value, low, high).is_integer():
        raise DiscriminantError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def numbers(name: str, value: Any, *, finite: bool = True) -> np.ndarray:
    """A float array of the caller's values that shares nothing with them."""
    try:
        array = np.array(value, dtype=float)
    except TypeError, ValueError, OverflowError:
        raise DiscriminantError(
            f"{name} must hold numbers only, not {reprlib.repr(value)}."
        ) from None
    if np.isnan(array).any() or (finite and np.isinf(array).any()):
        raise DiscriminantError(
            f"{name} has a missing or infinite value. Give a number for every entry."
        )
    return array


def covariance_matrix(name: str, value: Any, size: int) -> np.ndarray:
    """A symmetric, positive definite matrix of size x size."""
    matrix = np.atleast_2d(numbers(name, value))
    if matrix.shape != (size, size):
        raise DiscriminantError(
            f"{name} must be {size} x {size}, one row and column per variable, "
            f"but its shape is {matrix.shape}."
        )
    if (matrix.diagonal() <= _SMALLEST_VARIANCE).any() or np.abs(matrix).max() >= _LARGEST_VARIANCE:
        raise _not_positive_definite(name)
    spread = np.sqrt(matrix.diagonal())
    correlation = matrix / np.outer(spread, spread)
    if np.abs(correlation - correlation.T).max() > _SYMMETRY_TOLERANCE:
        raise DiscriminantError(
            f"{name} is not symmetric. Fill in both triangles with the same values."
        )
    if not np.linalg.eigvalsh(correlation)[0] > _SMALLEST_EIGENVALUE:
        raise _not_positive_definite(name)
    return matrix / 2 + matrix.T / 2


def _not_positive_definite(name: str) -> DiscriminantError:
    return DiscriminantError(
        f"{name} is not positive definite. "
        "Check it for misprints, or leave out a redundant variable."
    )
