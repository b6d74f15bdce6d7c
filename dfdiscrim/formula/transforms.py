"""Transforms that learn from the data, each turned into a fixed function of one row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import patsy

from dfdiscrim.arguments import numbers, whole
from dfdiscrim.arrays import Array
from dfdiscrim.formula import splines
from dfdiscrim.formula.expressions import MAX_DEGREE
from dfdiscrim.formula.splines import Chunks, Learned, mean_and_count

_ROUNDING = 1e-14  # a spread below this share of the mean is that of a constant
_COLLAPSE = 1e-9  # a polynomial this much smaller than the earlier ones is 0 on the data


def _rescale(x: Any, origin: Any, unit: Any) -> Array:
    return (np.asarray(x, dtype=float) - origin) / unit


def _powers(x: Any, degree: int) -> Array:
    columns = whole("degree", degree, 1, MAX_DEGREE) + 1
    return np.vander(np.asarray(x, dtype=float), columns, increasing=True)[:, 1:]


def _orthogonal(x: Any, centres: Any, norms: Any) -> Array:
    """Rows x degree: the orthonormal polynomials of degree 1 and up, as R's poly gives them.

    They follow the three-term recurrence (Forsythe 1957), from p[-1] = 0 and p[0] = 1 / norms[0]:
    norms[k + 1] p[k + 1] = (x - centres[k]) p[k] - norms[k] p[k - 1].
    """
    x = np.asarray(x, dtype=float)
    basis = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for centre, last, norm in zip(centres, norms, norms[1:]):
        basis.append(((x - centre) * basis[-1] - last * basis[-2]) / norm)
    return np.array(basis[2:]).T


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _mean(chunks: Chunks) -> Any:
    return mean_and_count(chunks, lambda x: x)[0]


def _root_mean_square(chunks: Chunks, about: Any, ddof: int) -> Any:
    """sqrt(sum((x - about)^2) / (n - ddof)), or 1 for a constant column."""
    square, count = mean_and_count(chunks, lambda x: (x - about) ** 2)
    spread = np.sqrt(square * count / max(count - ddof, 1))
    return np.where(spread > _ROUNDING * np.abs(about), spread, 1.0)


def _rescaling(origin: Any, unit: Any) -> Learned:
    return "rescale", {"origin": np.asarray(origin).tolist(), "unit": np.asarray(unit).tolist()}


def _center(chunks: Chunks) -> Learned:
    return _rescaling(_mean(chunks), 1.0)


def _standardize(
    chunks: Chunks, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Learned:
    """As patsy's: the divisor is the standard deviation, whether or not the mean is taken off."""
    if center not in (True, False) or rescale not in (True, False):
        raise ValueError("center and rescale are True or False; for numbers, use scale()")
    mean = _mean(chunks)
    unit = _root_mean_square(chunks, mean, ddof) if rescale else 1.0
    return _rescaling(mean if center else 0.0, unit)


def _scale(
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


def _poly(chunks: Chunks, degree: int = 1, raw: bool = False) -> Learned:
    degree = whole("The degree of poly()", degree, 1, MAX_DEGREE)
    if raw:
        return "powers", {"degree": degree}
    mean, count = mean_and_count(chunks, lambda x: x)
    centres = [float(mean)]
    norms = [count**0.5]

    def next_square(x: Array) -> Array:
        """Rows x 2: the square of the next polynomial before it is scaled, and that times x."""
        square = _orthogonal(x, centres, [*norms, 1.0])[:, -1] ** 2
        return np.array([square, x * square]).T

    for _ in range(degree):
        square, moment = mean_and_count(chunks, next_square)[0]
        norm = float(np.sqrt(square * count))
        if not norm > _COLLAPSE * max(norms[1:], default=0):
            raise ValueError("the degree must be less than the number of distinct values")
        centres.append(float(moment / square))
        norms.append(norm)
    return "orthogonal", {"centres": centres[:-1], "norms": norms}


LEARNERS: dict[str, Callable[..., Learned]] = {
    "center": _center,
    "standardize": _standardize,
    "scale": _scale,
    "poly": _poly,
    "bs": splines.learn_bs,
    "ns": splines.learn_ns,
    "cr": partial(splines.learn_cubic, patsy.cr),
    "cc": partial(splines.learn_cubic, patsy.cc),
    "te": splines.learn_te,
}
"""Each takes the chunks and the formula's constants, and names a function in FIXED."""

FIXED: dict[str, Callable[..., Any]] = {
    "rescale": _rescale,
    "powers": _powers,
    "orthogonal": _orthogonal,
    "b_spline": splines.b_spline,
    "natural_spline": splines.natural_spline,
    "cubic_spline": splines.cubic_spline,
    "tensor": patsy.te,
}
