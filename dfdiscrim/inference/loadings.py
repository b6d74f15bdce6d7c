"""Bootstrap limits for the canonical axes' loadings, and the axes' rotation."""

from collections.abc import Iterable

import numpy as np
import scipy
lazy from statsmodels.multivariate.factor_rotation import rotate_factors

from dfdiscrim.arrays import Array
from dfdiscrim.families.covariance import Covariance
from dfdiscrim.inference.canonical import CanonicalAxes

# The draws turn by about 15 degrees. tests/benchmarks/loadings.py measures what this covers.
_OVERLAP_OF_TIED_AXES = 0.07


def loadings_of(axes: CanonicalAxes) -> Array:
    """The standardized coefficients and the structure, 2 x columns x axes."""
    return np.array([axes.standardized, axes.structure])


def loading_limits(
    fitted: CanonicalAxes,
    covariance: Covariance,
    draws: Iterable[CanonicalAxes],
    df: float,
    units: float,
) -> Array:
    """The lower and upper 95% limits of `loadings_of`, 2 x 2 x columns x axes.

    Each drawn axis is signed to correlate positively with the fitted one, under the fit's pooled
    `covariance`. The margin is

        t(df) sqrt(units / df) rms / c,

    where rms is the draws' root mean square about the estimate. Drawing `units` rows or subjects
    within groups understates a variance by df / units. c is the mean of those correlations: it is
    near 1 for a clear axis, and widens the limits of a faint one, which noise makes look firmer
    than it is. Noise also pulls loadings toward 0 by about that factor, so the margin is laid on
    both the estimate and the estimate over c. Percentiles could never reach a correlation of 1,
    which one variable that carries a whole axis has.
    """
    estimates = loadings_of(fitted)
    count = len(fitted.eigenvalues)
    squares = np.zeros_like(estimates)
    overlaps = np.zeros((count, count))
    agreements = []
    for drawn in draws:
        within = covariance.times(drawn.coefficients)
        deviations = np.sqrt(np.einsum("pa,pa->a", drawn.coefficients, within))
        correlations = fitted.coefficients.T @ within / deviations  # fitted x drawn
        signs = np.where(correlations.diagonal() < 0, -1, 1)
        squares += np.square(signs * loadings_of(drawn) - estimates)
        overlaps += np.square(correlations)
        agreements.append(np.abs(correlations.diagonal()))
    spreads = np.sqrt(squares / len(agreements) * units / df)
    agreement = np.mean(agreements, axis=0)
    margins = scipy.special.stdtrit(df, 0.975) * spreads / agreement
    restored = estimates / agreement
    limits = np.sort([estimates, restored], axis=0) + np.array([-margins, margins])
    limits = _with_turns(limits, restored, overlaps / len(agreements))
    limits[:, 1] = np.clip(limits[:, 1], -1, 1)
    return limits


def _with_turns(limits: Array, estimates: Array, overlaps: Array) -> Array:
    """Widen the limits of axes whose roots are too close to say which is which.

    `overlaps` are the mean squared correlations of the fitted axes with the drawn ones. A tied axis
    may lie anywhere within a right angle of its estimate. With its own loading a > 0, and b the
    length of those on the axes tied with it, a cos(turn) + b sin(turn) runs from -b to hypot(a, b).
    """
    are_tied = (overlaps + overlaps.T) / 2 > _OVERLAP_OF_TIED_AXES
    np.fill_diagonal(are_tied, False)
    others = np.sqrt(np.square(estimates) @ are_tied)
    farthest = np.hypot(estimates, others)
    low = np.minimum(limits[0], -np.where(estimates > 0, others, farthest))
    high = np.maximum(limits[1], np.where(estimates > 0, farthest, others))
    return np.where(are_tied.any(axis=0), [low, high], limits)


def varimax(axes: CanonicalAxes, count: int) -> Array:
    """The rotation (count x count) of the first axes that makes their structure simplest.

    The new axes come in order of their spread between groups, each signed so that its largest
    correlation is positive.
    """
    structure = axes.structure[:, :count]
    with np.errstate(divide="ignore"):  # it logs the gradient, which is 0 for a single axis
        rotation = rotate_factors(structure, "varimax")[1]
    spreads = axes.eigenvalues[:count] @ np.square(rotation)
    rotation = rotation[:, np.argsort(-spreads, kind="stable")]
    rotated = structure @ rotation
    largest = rotated[np.abs(rotated).argmax(axis=0), np.arange(count)]
    return rotation * np.sign(largest)
