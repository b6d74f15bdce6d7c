"""Box's M test that the groups share one covariance, and its null distribution.

`box_test` gives the textbook approximations. They reject too often in small samples and under heavy
tails, so a summary goes by `box_verdict_pvalue`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.moments.covariance import DenseCovariance, correlation_of, independent, is_constant
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.moments import check_matrices_fit
from dfdiscrim.stats.mardia import residual_kurtosis
from dfdiscrim.stats.saddlepoint import GammaRatio

_ROUNDING = 1e-15  # the least that a difference which rounds to 0 is taken to be, relatively


def box_test(
    log_determinants: Array, pooled_log_determinant: float, dfs: Array, p: int
) -> dict[str, Any]:
    """M with Box's (1949, Biometrika 36) chi-square and F approximations, as SAS and SPSS print.

    `log_determinants` and `dfs` belong to the groups' own covariances.
    """
    m = _box_m(log_determinants, pooled_log_determinant, dfs)

    # The chi-square approximation.
    q = len(dfs) - 1
    df = dfs.sum()
    c1 = ((1 / dfs).sum() - 1 / df) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * q)
    df_num = q * p * (p + 1) // 2
    chi2 = float((1 - c1) * m)

    # The F approximation, which has a form for each sign of c2 - c1^2.
    c2 = ((1 / dfs**2).sum() - 1 / df**2) * (p - 1) * (p + 2) / (6 * q)
    df_denom = (df_num + 2) / max(abs(c2 - c1**2), _ROUNDING)
    if c2 > c1**2:
        f = m * (1 - c1 - df_num / df_denom) / df_num
    else:
        b = df_denom / (1 - c1 + 2 / df_denom)
        f = df_denom * m / (df_num * max(b - m, _ROUNDING * b))

    return {
        "statistic": m,
        "chi2": chi2,
        "df": df_num,
        "pvalue": float(scipy.special.chdtrc(df_num, chi2)),
        "F": float(f),
        "df_denom": float(df_denom),
        "pvalue_F": float(scipy.special.fdtrc(df_num, df_denom, f)),
    }


def _box_m(log_determinants: Array, pooled_log_determinant: float, dfs: Array) -> float:
    """M = sum(df_g (log|S| - log|S_g|)), which only rounding can make negative."""
    return max(float(dfs @ (pooled_log_determinant - log_determinants)), 0.0)


def box_verdict_pvalue(
    log_determinants: Array, pooled_log_determinant: float, dfs: Array, p: int, kurtosis: float = 1
) -> float | None:
    """The p-value of M from its exact moments, allowing for tails heavier than the normal's.

    None if a group has no more rows than columns, since M is then undefined.

    `kurtosis` is Mardia's over its mean in normal samples, as `mardia.relative_kurtosis` gives
    it for residuals whitened by the pooled covariance. Values under 1 count as 1.

    In large elliptical samples (Yanagihara, Tonda and Matsumoto 2005, J. Multivariate Anal. 96),
    M is the sum of two scaled chi-squares: one on k - 1 degrees of freedom for the covariances'
    sizes, and one on the rest for their shapes. One scaled chi-square with the same mean and
    variance stands in for it.
    """
    if dfs.min() < p:
        return None

    # The two chi-squares' scales, and their degrees of freedom.
    kurtosis = max(kurtosis, 1)
    scales = np.array([kurtosis + p * (kurtosis - 1) / 2, kurtosis])
    parts = (len(dfs) - 1) * np.array([1, p * (p + 1) / 2 - 1])

    # Take out their mean scale, and refer M to its distribution in normal samples.
    mean_scale = parts @ scales / parts.sum()
    m = _box_m(log_determinants, pooled_log_determinant, dfs)
    pvalue = _null_distribution(dfs, p).sf(m / mean_scale)

    # Unequal scales also widen the distribution, as fewer degrees of freedom would.
    chi2 = scipy.special.chdtri(parts.sum(), pvalue)
    effective_df = (parts @ scales) ** 2 / (parts @ scales**2)
    return float(scipy.special.chdtrc(effective_df, chi2 * effective_df / parts.sum()))


# With this many degrees of freedom for each squared column, the distribution has reached its limit.
# More would only lose digits in differences of log Gamma.
_AMPLE_DF = 1000


def _null_distribution(dfs: Array, p: int) -> GammaRatio:
    """Of M, for normal groups whose covariances have `dfs` degrees of freedom, each at least p.

    With v = sum(dfs) and the multivariate gamma function G (Anderson 2003),

        E exp(t M) = (prod(dfs^dfs) / v^v)^(p t) G(v / 2) / G(v / 2 - v t)
                     prod(G(dfs / 2 - dfs t) / G(dfs / 2)).
    """
    dfs = np.minimum(dfs, _AMPLE_DF * p**2).astype(float)
    distinct, repeats = np.unique(dfs, return_counts=True)
    rates = np.append(distinct, dfs.sum())
    powers = np.append(repeats, -1.0)
    shapes = (rates[:, None] - np.arange(p)) / 2
    drift = p * dfs @ np.log(dfs / dfs.sum())
    return GammaRatio(float(drift), np.repeat(powers, p), shapes.ravel(), np.repeat(rates, p))


class BoxVerdict(NamedTuple):
    """Box's M, and a p-value that holds its level in small samples."""

    statistic: float
    pvalue: float


@dataclass(frozen=True, eq=False)
class Assumptions:
    """The evidence on whether `data` has equal covariances. `pooled` has its pooled estimates.

    Heavy tails raise M as unequal covariances do, so the kurtosis is part of that evidence.
    """

    data: Dataset
    pooled: Gaussian

    def box_verdict(self) -> BoxVerdict:
        """Refuses where M is undefined."""
        own = own_covariances(self.data, "Box's test").log_determinants
        pooled = float(self.pooled.log_determinants[0])
        dfs = self.pooled.counts - 1
        pvalue = box_verdict_pvalue(own, pooled, dfs, self.pooled.width, self.kurtosis)
        assert pvalue is not None  # every group has more rows than columns
        return BoxVerdict(_box_m(own, pooled, dfs), pvalue)

    @cached_property
    def kurtosis(self) -> float:
        """Mardia's kurtosis over its mean in normal samples."""
        return residual_kurtosis(self.data.sample, self.pooled)

    def score_kurtosis(self, axis: Array) -> float:
        """The same for one score, whose coefficients `axis` (p x 1) give it a variance of 1."""
        return residual_kurtosis(self.data.sample, self.pooled, axis)

    def kurtosis_by_own_covariances(self) -> float:
        """`kurtosis`, measured so that unequal covariances do not raise it."""
        separate = estimate_gaussian(self.data, CovarianceOptions(separate=True))
        return residual_kurtosis(self.data.sample, separate)


class OwnCovariances(NamedTuple):
    """Each group's sample covariance (k x p x p), and the log of its determinant."""

    matrices: Array
    log_determinants: Array


def own_covariances(data: Dataset, what: str) -> OwnCovariances:
    """Refuses, in the name of `what`, if a group's covariance is singular."""
    dfs = data.moments.counts - 1
    if small := data.name_groups(dfs < data.moments.width):
        raise DiscriminantError(
            f"{what} needs more rows than variables in each group, and there are too few in "
            f"{small}. Use fewer variables, or leave those groups out."
        )
    matrices = group_scatters(data, what) / dfs[:, None, None]
    logs = [_log_determinant(matrix, data, group, what) for group, matrix in enumerate(matrices)]
    return OwnCovariances(matrices, np.array(logs))


def group_scatters(data: Dataset, what: str) -> Array:
    """k x p x p, read from the rows again if the fit did not keep them."""
    moments = data.moments
    if not moments.by_group:
        instead = 'Fit with covariance="separate", or give from_statistics() a cov for each group.'
        sample = data.rows(what, instead)
        check_matrices_fit(sample.groups, moments.width)
        moments = sample.moments(by_group=True)
    return moments.scatter.matrices


def _log_determinant(matrix: Array, data: Dataset, group: int, what: str) -> float:
    """Or a refusal that names the columns which make the matrix singular."""
    culprits = is_constant(matrix.diagonal(), data.moments.means[[group]])
    fault = "is constant"
    if not culprits.any():
        if factored := DenseCovariance.of(matrix):
            return factored.log_determinant
        culprits = ~independent(correlation_of(matrix))
        fault = "depends on the other columns"
    names = data.name_columns(np.flatnonzero(culprits))
    raise DiscriminantError(
        f"{what} is undefined: {names} {fault} in group {data.groups[group]!r}. Leave it out."
    )
