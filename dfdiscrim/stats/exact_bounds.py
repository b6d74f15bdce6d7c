"""The bounds of the doubtful region under the linear rule, from normal theory.

Entry (i, j) of a result is the value that log f_i - log f_j falls under, for a new member of group
i, with chance alphas[i] / (k - 1). It has the form D2 / 2 + q D, where q is a quantile of
(x - mean_i)' inv(S) (mean_i - mean_j) / D. `separations` holds the D2, k x k, and `df` is that of
the covariance, infinite if it is known.
"""

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.stats.estimated_covariance import Mixture, given_first, sobol_variates
from dfdiscrim.stats.interpolation import at_many_points
from dfdiscrim.stats.known_covariance import BELOW, Product, on_axis, quantiles
from dfdiscrim.stats.pairs import distance_bounds


def rao_limits(separations: Array, p: int, df: float, alphas: Array) -> Array:
    """Rao's bounds, which take the sample means as true: q = t(m) sqrt(df / m), m = df - p + 1."""
    chances = alphas / (len(alphas) - 1)
    if np.isinf(df):
        points = scipy.special.ndtri(chances)
    else:
        spare = df - p + 1
        points = scipy.special.stdtrit(spare, chances) * np.sqrt(df / spare)
    return separations / 2 + points[:, None] * np.sqrt(separations)


def exact_limits(
    separations: Array, counts: Array, p: int, df: float, alphas: Array, rows: Array | None = None
) -> Array:
    """Bounds whose chance is over both the new item and the training sample.

    `rows` is a boolean mask of the groups whose bounds are wanted. The other rows are infinite.
    """
    groups = len(alphas)
    wanted = np.ones(groups, bool) if rows is None else rows
    if np.isinf(counts[0]):  # known means
        bounds = rao_limits(separations, p, df, alphas)
    else:
        own, other = np.nonzero(wanted[:, None] & ~np.eye(groups, dtype=bool))
        h = 1 / (1 / counts[own] + 1 / counts[other])
        noncentral_roots = np.sqrt(h) * _lowest_distances(separations, own, other, h, p, df)

        # Given the difference of the means, x - mean_i has this spread and a mean that moves with
        # that difference.
        spreads = np.sqrt(1 + 1 / (counts[own] + counts[other]))
        couplings = np.sqrt(h) / (counts[own] * spreads)

        chances = alphas[own] / (groups - 1)
        points = np.zeros((groups, groups))
        points[own, other] = spreads * _quantiles(noncentral_roots, couplings, chances, p, df)
        bounds = separations / 2 + points * np.sqrt(separations)
    bounds[~wanted] = np.inf
    return bounds


# q depends on the true distance, which the sample distance overstates. A lower confidence bound
# stands in for it, since a smaller distance gives a lower q, and so errs toward more doubt. A
# point estimate misses the level for a small group beside a large one.
_DISTANCE_CONFIDENCE = 0.9


def _lowest_distances(
    separations: Array, own: Array, other: Array, h: Array, p: int, df: float
) -> Array:
    """The lower confidence bound of each ordered pair's distance, solved once for both orders."""
    codes = np.minimum(own, other) * len(separations) + np.maximum(own, other)
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    d2 = separations[own[firsts], other[firsts]]
    return distance_bounds(d2, h[firsts], p, df, _DISTANCE_CONFIDENCE)[places]


_LOG2_POINTS = 12  # an eighth of a `Distribution`'s, since every node of a grid needs a quantile
_TOLERANCE = 1e-6  # far below the error of that many Sobol points
_MOST_QUANTILES = 900  # the nodes of that grid, which caps the time for many groups


def _quantiles(lengths: Array, couplings: Array, chances: Array, p: int, df: float) -> Array:
    """Quantiles of u' inv(S) v / sqrt(u' inv(S) u), one for each entry of the three vectors.

    u has unit variance about a mean of the given length. v has mean 0, slope -coupling on u and
    unit variance given u. Every pair of groups scales to this form, so all share one function.
    """
    variates = sobol_variates(p, df, _LOG2_POINTS)
    inflation = np.sqrt(variates.inflation)
    # The distribution changes while the mean of u is about as long as its noise, and then settles.
    noise = np.sqrt(p) + 2

    def quantile(closeness: float, coupling: float, normal_score: float) -> float:
        length = noise / closeness - noise
        product = Product(p, on_axis(length), on_axis(0), 1.0, 1 + coupling**2, -coupling)
        _, means, spreads = given_first(product, variates)
        distribution = Mixture(inflation * means, inflation * spreads)
        chance = scipy.special.ndtr([normal_score])
        return float(np.arcsinh(quantiles(distribution, chance, np.array([BELOW]))[0]))

    # On these scales, and that of arcsinh, the function is close to a polynomial of low degree.
    points = np.column_stack([noise / (noise + lengths), couplings, scipy.special.ndtri(chances)])
    return np.sinh(at_many_points(quantile, points, _TOLERANCE, _MOST_QUANTILES))
