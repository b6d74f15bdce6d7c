"""The canonical axes: the directions that spread the group means most."""

from dataclasses import dataclass

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.families.axes import canonical_directions
from dfdiscrim.families.gaussian import Gaussian
from dfdiscrim.laws.wilks import rao_f, wilks_pvalue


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
        return self.eigenvalues / (self.eigenvalues.sum() or 1)


def canonical_axes(pooled: Gaussian) -> CanonicalAxes:
    """The axes, each signed so that its largest standardized coefficient is positive."""
    covariance = pooled.covariances[0]
    eigenvalues, coefficients, origin, between = canonical_directions(pooled)
    spread = np.sqrt(covariance.variances)[:, None]
    largest = np.abs(coefficients * spread).argmax(axis=0)
    coefficients *= np.sign(coefficients[largest, np.arange(len(eigenvalues))])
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
