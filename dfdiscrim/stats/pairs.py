"""Each pair of groups: its linear function, Fisher's analysis of variance and Hotelling's test.

For a pair, d is the first mean less the second, D2 = d' inv(S) d and h = n1 n2 / (n1 + n2). S has
df degrees of freedom, which are infinite if it is known, and m = df - p + 1.
"""

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.stats.distance import many_distance_limits

Pairs = tuple[Array, Array]
"""The positions of each pair's first group, and of its second."""

_BATCH_ENTRIES = 2**18  # of one stack of p x p matrices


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
    from_means = np.outer(_inverse_h(gaussian, pairs), precisions) / (1 - (p - 1) / df)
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


def hotelling(gaussian: Gaussian, pairs: Pairs) -> dict[str, Array]:
    """T2 = h D2, and F = T2 m / (df p) on p and m degrees of freedom.

    With a known covariance T2 is chi-square, which is p times F on infinite degrees of freedom.
    """
    p = gaussian.width
    df = gaussian.df[0]
    d2 = gaussian.separations[pairs]
    t2 = _h(gaussian, pairs) * d2
    f = t2 / p * (1 - (p - 1) / df)
    if np.isinf(df):
        df_denom = df
        pvalues = scipy.special.chdtrc(p, t2)
    else:
        df_denom = int(df - p + 1)
        pvalues = scipy.special.fdtrc(p, df_denom, f)
    return {
        "D2": d2,
        "T2": t2,
        "F": f,
        "df_num": np.full(len(f), p),
        "df_denom": np.full(len(f), df_denom),
        "pvalue": pvalues,
        "pvalue_holm": holm(pvalues),
    }


def unbiased_d2(gaussian: Gaussian, pairs: Pairs) -> Array:
    """D2 (df - p - 1) / df - p / h, which is unbiased until it is raised to 0."""
    p = gaussian.width
    deflated = gaussian.separations[pairs] * (1 - (p + 1) / gaussian.df[0])
    return np.maximum(0, deflated - p * _inverse_h(gaussian, pairs))


def distance_limits(gaussian: Gaussian, pairs: Pairs, confidence: float) -> Array:
    """Lower and upper limits of each pair's distance, 2 x pairs."""
    d2 = gaussian.separations[pairs]
    h = _h(gaussian, pairs)
    df = float(gaussian.df[0])
    chances = [(1 + confidence) / 2, (1 - confidence) / 2]
    return np.array([many_distance_limits(d2, h, gaussian.width, df, below) for below in chances])


def fisher_anova(gaussian: Gaussian, pairs: Pairs) -> dict[str, Array]:
    """Fisher's table: with B = D2 / df, the sums of squares are h B^2 between and B within.

    Each column holds the between, within and total rows of one pair after another.
    """
    test = hotelling(gaussian, pairs)
    within = test["D2"] / gaussian.df[0]
    between = _h(gaussian, pairs) * within**2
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


def holm(pvalues: Array) -> Array:
    """Holm's (1979) adjusted p-values."""
    # statsmodels' version runs the garbage collector, which takes longer than a whole summary.
    order = pvalues.argsort()
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _h(gaussian: Gaussian, pairs: Pairs) -> Array:
    return 1 / _inverse_h(gaussian, pairs)


def _inverse_h(gaussian: Gaussian, pairs: Pairs) -> Array:
    """1 / n1 + 1 / n2, which is 0 for known means."""
    first, second = pairs
    return 1 / gaussian.counts[first] + 1 / gaussian.counts[second]


def hotelling_unequal(
    means: Array, covariances: Array, counts: Array, pairs: Pairs
) -> dict[str, Array]:
    """Krishnamoorthy and Yu's (2004, Statist. Probab. Lett. 66) test of equal means.

    `means` is k x p and `covariances` k x p x p. Each group has more rows than columns. With
    V_i = S_i / n_i and V = V_1 + V_2, T2 = d' inv(V) d is taken as Hotelling's on

        df = p (p + 1) / sum((tr((V_i inv(V))^2) + tr(V_i inv(V))^2) / (n_i - 1))

    degrees of freedom. For one column this is Welch's test. D2 is on the mean of S_1 and S_2.
    """
    p = means.shape[1]
    first, second = pairs
    size = max(_BATCH_ENTRIES // p**2, 1)
    batches = [
        _statistics(means, covariances, counts, first[at : at + size], second[at : at + size])
        for at in range(0, len(first), size)
    ]
    d2, t2, df = np.concatenate(batches, axis=1)
    df_denom = df - p + 1
    f = t2 * df_denom / (df * p)
    pvalues = scipy.special.fdtrc(p, df_denom, f)
    return {
        "D2": d2,
        "T2": t2,
        "F": f,
        "df_num": np.full(len(f), p),
        "df_denom": df_denom,
        "pvalue": pvalues,
        "pvalue_holm": holm(pvalues),
    }


def _statistics(
    means: Array, covariances: Array, counts: Array, first: Array, second: Array
) -> Array:
    """D2, T2 and the degrees of freedom, 3 x pairs."""
    p = means.shape[1]
    # Standardized columns keep their units out of the pivoting.
    variances = covariances.diagonal(axis1=1, axis2=2)
    spreads = np.sqrt(variances[first] + variances[second])
    scales = spreads[:, :, None] * spreads[:, None, :]
    gaps = ((means[first] - means[second]) / spreads)[:, :, None]
    first_covariances = covariances[first] / scales
    second_covariances = covariances[second] / scales
    averaged = (first_covariances + second_covariances) / 2
    d2 = (gaps * np.linalg.solve(averaged, gaps)).sum(axis=(1, 2))

    first_errors = first_covariances / counts[first, None, None]
    precisions = np.linalg.inv(first_errors + second_covariances / counts[second, None, None])
    t2 = (gaps * (precisions @ gaps)).sum(axis=(1, 2))

    first_shares = first_errors @ precisions
    divisor = np.zeros(len(first))
    for shares, groups in ((first_shares, first), (np.eye(p) - first_shares, second)):
        traces = np.einsum("nij,nji->n", shares, shares) + np.einsum("nii->n", shares) ** 2
        divisor += traces / (counts[groups] - 1)
    return np.array([d2, t2, p * (p + 1) / divisor])
