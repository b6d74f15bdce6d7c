"""Box's M test that the groups share one covariance, and its null distribution."""

from collections.abc import Callable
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
from dfdiscrim.moments.sample import Block, of_group
from dfdiscrim.stats.mardia import fourth_power_cumulants, relative_kurtosis
from dfdiscrim.stats.wilks import GammaRatio

_ROUNDING = 1e-15  # the least that a difference which rounds to 0 is taken to be, relatively

# With this many degrees of freedom for each squared column the law has reached its limit. More
# would only lose digits in differences of log Gamma.
_AMPLE_DF = 1000


def box_test(
    log_determinants: Array, pooled_log_determinant: float, dfs: Array, p: int
) -> dict[str, Any]:
    """M with Box's (1949, Biometrika 36) chi-square and F approximations, as SAS and SPSS print.

    `log_determinants` and `dfs` belong to the groups' own covariances.
    """
    q = len(dfs) - 1
    df = dfs.sum()
    m = _box_m(log_determinants, pooled_log_determinant, dfs)
    c1 = ((1 / dfs).sum() - 1 / df) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * q)
    c2 = ((1 / dfs**2).sum() - 1 / df**2) * (p - 1) * (p + 2) / (6 * q)
    df_num = q * p * (p + 1) // 2
    df_denom = (df_num + 2) / max(abs(c2 - c1**2), _ROUNDING)
    if c2 > c1**2:
        f = m * (1 - c1 - df_num / df_denom) / df_num
    else:
        b = df_denom / (1 - c1 + 2 / df_denom)
        f = df_denom * m / (df_num * max(b - m, _ROUNDING * b))
    chi2 = float((1 - c1) * m)
    return {
        "statistic": m,
        "chi2": chi2,
        "df": df_num,
        "pvalue": float(scipy.special.chdtrc(df_num, chi2)),
        "F": float(f),
        "df_denom": float(df_denom),
        "pvalue_F": float(scipy.special.fdtrc(df_num, df_denom, f)),
    }


def box_verdict_pvalue(
    log_determinants: Array, pooled_log_determinant: float, dfs: Array, p: int, kurtosis: float = 1
) -> float | None:
    """The p-value of M from its exact moments, allowing for tails heavier than the normal's.

    None if a group has no more rows than columns, since M is then undefined.

    `kurtosis` is Mardia's over its mean in normal samples, as `normality.relative_kurtosis` gives
    it for residuals whitened by the pooled covariance. Values under 1 count as 1.

    In large elliptical samples (Yanagihara, Tonda and Matsumoto 2005, J. Multivariate Anal. 96),
    M is the sum of two scaled chi-squares: one on k - 1 degrees of freedom for the covariances'
    sizes, and one on the rest for their shapes. One scaled chi-square with the same mean and
    variance stands in for it.
    """
    if dfs.min() < p:
        return None
    kurtosis = max(kurtosis, 1)
    scales = np.array([kurtosis + p * (kurtosis - 1) / 2, kurtosis])
    parts = (len(dfs) - 1) * np.array([1, p * (p + 1) / 2 - 1])
    mean_scale = parts @ scales / parts.sum()
    m = _box_m(log_determinants, pooled_log_determinant, dfs)
    pvalue = box_law(dfs, p).sf(m / mean_scale)
    chi2 = scipy.special.chdtri(parts.sum(), pvalue)
    effective_df = (parts @ scales) ** 2 / (parts @ scales**2)
    return float(scipy.special.chdtrc(effective_df, chi2 * effective_df / parts.sum()))


def _box_m(log_determinants: Array, pooled_log_determinant: float, dfs: Array) -> float:
    return max(float(dfs @ (pooled_log_determinant - log_determinants)), 0.0)


def box_law(dfs: Array, p: int) -> GammaRatio:
    """The law of M for groups whose covariances have `dfs` degrees of freedom, each at least p.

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


class OwnCovariances(NamedTuple):
    """Each group's sample covariance (k x p x p), and the log of its determinant."""

    matrices: Array
    log_determinants: Array


class BoxVerdict(NamedTuple):
    """Box's M, and a p-value that holds its level in small samples."""

    statistic: float
    pvalue: float


@dataclass(frozen=True, eq=False)
class Assumptions:
    """Checks on the columns of `data`, whose pooled sample estimates are `pooled`."""

    data: Dataset
    pooled: Gaussian

    @cached_property
    def kurtosis(self) -> float:
        """Mardia's kurtosis over its mean in normal samples. Without rows it is taken to be 1."""
        covariance = self.pooled.covariances[0]
        return self._relative_kurtosis(covariance.whiten, self.pooled.width)

    def score_kurtosis(self, axis: Array) -> float:
        """The same for one score, whose coefficients `axis` (p x 1) give it a variance of 1."""
        return self._relative_kurtosis(lambda residuals: axis.T @ residuals, 1)

    def kurtosis_by_own_covariances(self) -> float:
        """`kurtosis`, measured so that unequal covariances do not raise it."""
        gaussian = estimate_gaussian(self.data, CovarianceOptions(separate=True))
        sample = self.data.sample
        if sample is None:
            return 1.0

        def fourth_powers(block: Block) -> float:
            own = of_group(gaussian.distances(block.values).squared, block.codes)
            return float(block.frequencies @ np.square(own))

        width = gaussian.width
        expected = [fourth_power_cumulants(count, width)[0] for count in gaussian.counts[:, None]]
        return sum(sample.scan(fourth_powers)) / sum(expected)

    def box_verdict(self) -> BoxVerdict:
        """Refuses where M is undefined."""
        own = own_covariances(self.data, "Box's test").log_determinants
        pooled = float(self.pooled.log_determinants[0])
        arguments = (own, pooled, self.pooled.counts - 1, self.pooled.width)
        pvalue = box_verdict_pvalue(*arguments, self.kurtosis)
        assert pvalue is not None  # every group has more rows than columns
        return BoxVerdict(box_test(*arguments)["statistic"], pvalue)

    def _relative_kurtosis(self, whiten: Callable[[Array], Array], width: int) -> float:
        sample = self.data.sample
        if sample is None:
            return 1.0
        means = np.ascontiguousarray(self.pooled.means.T)  # p x k

        def scan(work: Callable[[Array, Array | None], Any]) -> list[Any]:
            def of_block(block: Block) -> Any:
                residuals = block.values - means.take(block.codes, axis=1)
                return work(whiten(residuals), block.weights)

            return sample.scan(of_block)

        return relative_kurtosis(scan, width, self.pooled.counts)


def group_scatters(data: Dataset, what: str) -> Array:
    """k x p x p, read from the rows again if the fit did not keep them."""
    moments = data.moments
    if not moments.by_group:
        instead = 'Fit with covariance="separate", or give from_statistics() a cov for each group.'
        sample = data.rows(what, instead)
        check_matrices_fit(sample.groups, moments.width)
        moments = sample.moments(by_group=True)
    return moments.scatter.matrices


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


def _log_determinant(matrix: Array, data: Dataset, group: int, what: str) -> float:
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
