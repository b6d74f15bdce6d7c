"""The canonical axes: their tests, their loadings with confidence intervals, and their rotation.

Last comes the alignment of each fold's axes, by which held-out rows share one plot.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
lazy from statsmodels.multivariate.factor_rotation import rotate_factors

from dfdiscrim.arrays import Array
from dfdiscrim.families.normal import canonical_directions
from dfdiscrim.moments.covariance import Covariance
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.sample import Block, join
from dfdiscrim.stats.manova import rao_f, wilks_pvalue


@dataclass(frozen=True, eq=False)
class CanonicalAxes:
    """Arrays are columns x axes, except `eigenvalues`, `origin`, `centroids` (groups x axes)."""

    eigenvalues: Array
    origin: Array
    coefficients: Array
    standardized: Array
    structure: Array
    total_structure: Array
    centroids: Array

    @property
    def proportion(self) -> Array:
        """Each axis's share of the spread between groups."""
        return self.eigenvalues / (self.eigenvalues.sum() or 1)


def canonical_axes(pooled: Gaussian) -> CanonicalAxes:
    """The axes, each signed so that its largest standardized coefficient is positive."""
    covariance = pooled.covariances[0]
    eigenvalues, coefficients, origin, between = canonical_directions(pooled)
    spread = np.sqrt(covariance.variances)[:, None]
    largest = np.abs(coefficients * spread).argmax(axis=0)
    coefficients *= np.sign(coefficients[largest, np.arange(len(eigenvalues))])

    # The structure is the columns' correlations with the scores, within groups and in total.
    within = covariance.times(coefficients)
    total_spread = np.sqrt(spread**2 + np.square(between).sum(axis=1, keepdims=True))
    return CanonicalAxes(
        eigenvalues=eigenvalues,
        origin=origin,
        coefficients=coefficients,
        standardized=coefficients * spread,
        structure=within / spread,
        total_structure=within * np.sqrt(1 + eigenvalues) / total_spread,
        centroids=(pooled.means - origin) @ coefficients,
    )


def dimension_tests(eigenvalues: Array, p: int, groups: int, df: float) -> dict[str, Array]:
    """For each axis, whether it and the later ones are all null: Rao's F and Bartlett's chi2."""
    log_wilks = -np.log1p(eigenvalues)[::-1].cumsum()[::-1]
    earlier = np.arange(len(eigenvalues))
    widths = p - earlier
    between_dfs = groups - 1 - earlier
    f, df_num, df_denom, _ = rao_f(log_wilks, widths, between_dfs, df)
    tests = zip(log_wilks, widths.tolist(), between_dfs.tolist())
    pvalues = np.array([wilks_pvalue(log, width, between, df) for log, width, between in tests])
    chi2 = -(df - (p - groups + 2) / 2) * log_wilks
    return {
        "wilks": np.exp(log_wilks),
        "F": f,
        "df_num": df_num,
        "df_denom": df_denom,
        "pvalue": pvalues,
        "chi2": chi2,
        "df": df_num,
        "pvalue_chi2": scipy.special.chdtrc(df_num, chi2),
    }


def loadings_of(axes: CanonicalAxes) -> Array:
    """The standardized coefficients and the structure, 2 x columns x axes."""
    return np.array([axes.standardized, axes.structure])


def bootstrap_intervals(
    fitted: CanonicalAxes,
    covariance: Covariance,
    draws: Iterable[CanonicalAxes],
    df: float,
    units: float,
) -> Array:
    """The 95% confidence intervals of `loadings_of`, as (lower, upper) x 2 x columns x axes.

    Each drawn axis is signed to correlate positively with the fitted one, under the fit's pooled
    `covariance`. The margin is

        t(df) sqrt(units / df) rms / c,

    where rms is the draws' root mean square about the estimate. Drawing `units` rows or subjects
    within groups understates a variance by df / units. c is the mean of those correlations: it is
    near 1 for a clear axis, and widens the intervals of a faint one, which noise makes look firmer
    than it is. Noise also pulls loadings toward 0 by about that factor, so the margin is laid on
    both the estimate and the estimate over c. Percentiles could never reach a correlation of 1,
    which one variable that carries a whole axis has.
    """
    estimates = loadings_of(fitted)
    count = len(fitted.eigenvalues)

    # Compare each draw with the fit.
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

    # Lay the margin on both the estimate and the estimate over c.
    spreads = np.sqrt(squares / len(agreements) * units / df)
    agreement = np.mean(agreements, axis=0)
    margins = scipy.special.stdtrit(df, 0.975) * spreads / agreement
    restored = estimates / agreement
    intervals = np.sort([estimates, restored], axis=0) + np.array([-margins, margins])

    intervals = _with_turns(intervals, restored, overlaps / len(agreements))
    intervals[:, 1] = np.clip(intervals[:, 1], -1, 1)  # the structure holds correlations
    return intervals


# The draws turn by about 15 degrees. tests/benchmarks/loadings.py measures what this covers.
_OVERLAP_OF_TIED_AXES = 0.07


def _with_turns(intervals: Array, estimates: Array, overlaps: Array) -> Array:
    """Widen the intervals of axes whose roots are too close to say which is which.

    `overlaps` are the mean squared correlations of the fitted axes with the drawn ones. A tied axis
    may lie anywhere within a right angle of its estimate. With its own loading a > 0, and b the
    length of those on the axes tied with it, a cos(turn) + b sin(turn) runs from -b to hypot(a, b).
    """
    are_tied = (overlaps + overlaps.T) / 2 > _OVERLAP_OF_TIED_AXES
    np.fill_diagonal(are_tied, False)
    others = np.sqrt(np.square(estimates) @ are_tied)
    farthest = np.hypot(estimates, others)
    low = np.minimum(intervals[0], -np.where(estimates > 0, others, farthest))
    high = np.maximum(intervals[1], np.where(estimates > 0, farthest, others))
    return np.where(are_tied.any(axis=0), [low, high], intervals)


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


class FoldScores(NamedTuple):
    """Held-out `rows` as scores (axes x rows), and the training `centroids` (groups x axes)."""

    rows: Block
    centroids: Array


def on_common_axes(
    folds: Sequence[FoldScores], centroids: Array, shares: Array, shown: Sequence[int]
) -> Block:
    """Every fold's rows on the `shown` axes of the full fit, which has these `centroids`.

    `shares` are the groups' weights. After selection, fits differ in their number of axes.

    A fold's axes have arbitrary signs, and those of similar strength mix. The full fit's
    coefficients cannot set that right, for they were fitted to the held-out rows too. So each fold
    is only turned or mirrored, by the orthogonal map that takes its training centroids nearest to
    the full fit's (Schönemann, Psychometrika 31, 1966). Its scores keep their distances and origin.

    The turn is confined to the axes shown, and any others that clearly separate held-out rows. Were
    it free among axes of mere noise, it would pick the plane in which these very rows fall apart.
    """
    count = max(centroids.shape[1], *(fold.centroids.shape[1] for fold in folds))
    folds = [_with_axes(fold, count) for fold in folds]
    target = shares[:, None] * _padded(centroids, count)
    turned = np.union1d(shown, _clearly_separating(folds))
    wanted = turned.searchsorted(shown)
    blocks = []
    for rows, own in folds:
        left, _, right = np.linalg.svd(target[:, turned].T @ own[:, turned])
        turn = left @ right
        blocks.append(rows._replace(values=turn[wanted] @ rows.values[turned]))
    return join(blocks)


# On noise the correlation is 0 with a standard error near sqrt(2 / rows). A weaker axis that is
# real mixes in too little to blur the plot.
_CLEAR_CORRELATION = 0.6


def _clearly_separating(folds: Sequence[FoldScores]) -> Array:
    """The axes on which held-out rows follow their groups' training centroids."""
    scores = np.hstack([fold.rows.values for fold in folds])
    expected = np.hstack([fold.centroids[fold.rows.codes].T for fold in folds])
    weights = np.concatenate([fold.rows.frequencies for fold in folds])
    sizes = np.sqrt((scores**2 @ weights) * (expected**2 @ weights))
    return np.flatnonzero((scores * expected) @ weights > _CLEAR_CORRELATION * sizes)


def _with_axes(fold: FoldScores, count: int) -> FoldScores:
    rows = fold.rows._replace(values=_padded(fold.rows.values.T, count).T)
    return FoldScores(rows, _padded(fold.centroids, count))


def _padded(values: Array, columns: int) -> Array:
    return np.pad(values, [(0, 0), (0, columns - values.shape[1])])
