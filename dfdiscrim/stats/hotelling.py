"""Hotelling's T2 test that two groups have equal means, with equal covariances or without.

Many pairs of groups are tested at once. For a pair, d is the first mean less the second,
D2 = d' inv(S) d and h = n1 n2 / (n1 + n2). S has df degrees of freedom, which are infinite if it is
known, and m = df - p + 1.
"""

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.moments.gaussian import Gaussian

Pairs = tuple[Array, Array]
"""The positions of each pair's first group, and of its second."""


def hotelling(gaussian: Gaussian, pairs: Pairs) -> dict[str, Array]:
    """T2 = h D2, and F = T2 m / (df p) on p and m degrees of freedom.

    With a known covariance T2 is chi-square, which is p times F on infinite degrees of freedom.
    """
    p = gaussian.width
    df = gaussian.df[0]
    d2 = gaussian.separations[pairs]
    t2 = 1 / inverse_h(gaussian, pairs) * d2
    f = t2 / p * (1 - (p - 1) / df)
    if np.isinf(df):
        df_denom = df
        pvalues = scipy.special.chdtrc(p, t2)
    else:
        df_denom = int(df - p + 1)
        pvalues = scipy.special.fdtrc(p, df_denom, f)
    return _table(d2, t2, f, p, np.full(len(f), df_denom), pvalues)


def inverse_h(gaussian: Gaussian, pairs: Pairs) -> Array:
    """1 / n1 + 1 / n2, which is 0 for known means."""
    first, second = pairs
    return 1 / gaussian.counts[first] + 1 / gaussian.counts[second]


_BATCH_ENTRIES = 2**18  # of one stack of p x p matrices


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
    spans = [slice(start, start + size) for start in range(0, len(first), size)]
    batches = [
        _unequal_statistics(means, covariances, counts, first[span], second[span]) for span in spans
    ]
    d2, t2, df = np.concatenate(batches, axis=1)
    df_denom = df - p + 1
    f = t2 * df_denom / (df * p)
    return _table(d2, t2, f, p, df_denom, scipy.special.fdtrc(p, df_denom, f))


def _unequal_statistics(
    means: Array, covariances: Array, counts: Array, first: Array, second: Array
) -> Array:
    """D2, T2 and the degrees of freedom, 3 x pairs."""
    p = means.shape[1]
    # Standardized columns keep their units out of the pivoting.
    variances = covariances.diagonal(axis1=1, axis2=2)
    spreads = np.sqrt(variances[first] + variances[second])
    scales = spreads[:, :, None] * spreads[:, None, :]
    differences = ((means[first] - means[second]) / spreads)[:, :, None]
    first_covariances = covariances[first] / scales
    second_covariances = covariances[second] / scales

    # D2, on the mean of the two covariances.
    averaged = (first_covariances + second_covariances) / 2
    d2 = (differences * np.linalg.solve(averaged, differences)).sum(axis=(1, 2))

    # T2, on the covariance V of the difference of the means.
    first_errors = first_covariances / counts[first, None, None]
    precisions = np.linalg.inv(first_errors + second_covariances / counts[second, None, None])
    t2 = (differences * (precisions @ differences)).sum(axis=(1, 2))

    # The degrees of freedom, from each group's share V_i inv(V).
    first_shares = first_errors @ precisions
    divisor = np.zeros(len(first))
    for shares, groups in ((first_shares, first), (np.eye(p) - first_shares, second)):
        traces = np.einsum("nij,nji->n", shares, shares) + np.einsum("nii->n", shares) ** 2
        divisor += traces / (counts[groups] - 1)
    return np.array([d2, t2, p * (p + 1) / divisor])


def _table(
    d2: Array, t2: Array, f: Array, p: int, df_denom: Array, pvalues: Array
) -> dict[str, Array]:
    return {
        "D2": d2,
        "T2": t2,
        "F": f,
        "df_num": np.full(len(f), p),
        "df_denom": df_denom,
        "pvalue": pvalues,
        "pvalue_holm": _holm(pvalues),
    }


def _holm(pvalues: Array) -> Array:
    """Holm's (1979) adjusted p-values."""
    # statsmodels' version runs the garbage collector, which takes longer than a whole summary.
    order = pvalues.argsort()
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
