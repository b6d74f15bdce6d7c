"""Each pair of groups: its linear discriminant function, and its Mahalanobis distance.

For a pair, d is the first mean less the second, D2 = d' inv(S) d and h = n1 n2 / (n1 + n2). S has
df degrees of freedom, which are infinite if it is known, and m = df - p + 1.
"""

import math
from typing import Any

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.stats.hotelling import Pairs, hotelling, inverse_h
from dfdiscrim.stats.interpolation import FEW_POINTS, at_many_points


def all_pairs(groups: int) -> Pairs:
    first, second = np.triu_indices(groups, 1)
    return first, second


def coefficients(gaussian: Gaussian, pairs: Pairs) -> Array:
    """b = inv(S) d, pairs x columns."""
    first, second = pairs
    return gaussian.slopes[first] - gaussian.slopes[second]


def coefficient_variances(gaussian: Gaussian, precisions: Array, pairs: Pairs) -> Array:
    """The variances of `coefficients`, pairs x columns, for use with t on m degrees of freedom.

    `precisions` is the diagonal of inv(S). Column j has ((df / h + D2) inv(S)_jj + b_j^2) / m,
    which becomes inv(S)_jj / h for a known covariance.
    """
    p = gaussian.width
    df = gaussian.df[0]
    from_means = np.outer(inverse_h(gaussian, pairs), precisions) / (1 - (p - 1) / df)
    from_covariance = np.outer(gaussian.separations[pairs], precisions)
    from_covariance += np.square(coefficients(gaussian, pairs))
    return from_means + from_covariance / (df - p + 1)


def midpoints(gaussian: Gaussian, pairs: Pairs) -> Array:
    """Each function's score where the two densities are equal: b' (mean1 + mean2) / 2."""
    first, second = pairs
    scores = gaussian.slopes @ gaussian.means.T
    at_first = scores[first, first] - scores[second, first]
    at_second = scores[first, second] - scores[second, second]
    return (at_first + at_second) / 2


def fisher_anova(gaussian: Gaussian, pairs: Pairs) -> dict[str, Array]:
    """Fisher's table: with B = D2 / df, the sums of squares are h B^2 between and B within.

    Each column holds the between, within and total rows of one pair after another.
    """
    test = hotelling(gaussian, pairs)
    within = test["D2"] / gaussian.df[0]
    between = 1 / inverse_h(gaussian, pairs) * within**2
    blank = np.full(len(within), np.nan)
    df_between = test["df_num"]
    df_within = test["df_denom"]
    rows = {
        "df": (df_between, df_within, df_between + df_within),
        "sum_sq": (between, within, between + within),
        "mean_sq": (between / df_between, within / df_within, blank),
        "F": (test["F"], blank, blank),
        "PR(>F)": (test["pvalue"], blank, blank),
    }
    return {name: np.column_stack(values).ravel() for name, values in rows.items()}


# The distance, and its confidence interval


def unbiased_d2(gaussian: Gaussian, pairs: Pairs) -> Array:
    """D2 (df - p - 1) / df - p / h, which is unbiased until it is raised to 0."""
    p = gaussian.width
    deflated = gaussian.separations[pairs] * (1 - (p + 1) / gaussian.df[0])
    return np.maximum(0, deflated - p * inverse_h(gaussian, pairs))


def distance_limits(gaussian: Gaussian, pairs: Pairs, confidence: float) -> Array:
    """The confidence interval of each pair's Mahalanobis distance, 2 x pairs."""
    d2 = gaussian.separations[pairs]
    h = 1 / inverse_h(gaussian, pairs)
    df = float(gaussian.df[0])
    chances = [(1 + confidence) / 2, (1 - confidence) / 2]
    return np.array([distance_bounds(d2, h, gaussian.width, df, below) for below in chances])


_LARGEST_FOR_SERIES = 1e6  # SciPy's series is slow at larger noncentralities
_TOLERANCE = 1e-11  # so that no printed digit depends on how many pairs are solved together
_MOST_SOLUTIONS = 300  # on the shared curve, which caps the time for many groups


def distance_bounds(d2: Array, h: Array, p: int, df: float, below: float) -> Array:
    """One-sided confidence bounds: `_distance_bound` for vectors `d2` and `h`.

    The statistic h D2 m / df is p times a noncentral F(p, m) with the noncentrality h delta^2. With
    a known covariance, h D2 is a noncentral chi-square.

    The noncentrality depends on a pair only through its statistic, so all pairs share one curve.
    """
    if len(d2) <= FEW_POINTS:
        pairs = zip(d2.tolist(), h.tolist())
        return np.array([_distance_bound(*pair, p, df, below) for pair in pairs])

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


def _distance_bound(d2: float, h: float, p: int, df: float, below: float) -> float:
    """The distance at which a sample D2 falls under `d2` with chance `below`, or 0 if none.

    `df` is that of the covariance, and infinite if it is known.
    """
    return math.sqrt(_noncentrality(_statistic(d2, h, p, df), p, df - p + 1, below) / h)


def _statistic(d2: Any, h: Any, p: int, df: float) -> Any:
    return h * d2 * (1 - (p - 1) / df)


def _noncentrality(statistic: float, p: int, spare: float, below: float) -> float:
    """The noncentrality under which the statistic has the chance `below` of being smaller."""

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
    """The noncentral F's cdf, on p and `spare` degrees of freedom, at statistic / p."""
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
