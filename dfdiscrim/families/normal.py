"""Normal groups: the linear rule if they share a covariance, and the quadratic rule if not.

The linear rule of reduced rank needs the canonical directions, so they are found here.
`stats.canonical` scales, tests and rotates them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from dfdiscrim.arguments import whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.moments.gaussian import Distances, Gaussian


@dataclass(frozen=True)
class Normal(Family):
    """Normal densities at the estimated means and covariances. This is the default family.

    Parameters
    ----------
    axes : int, optional
        Classify on so many of the first canonical axes, as `dimen` does in MASS. With many groups
        and few rows the later axes are mostly noise. By default all are used.

    References
    ----------
    T. Hastie and R. Tibshirani, Discriminant analysis by Gaussian mixtures, Journal of the Royal
    Statistical Society B 58 (1996), for the rule of reduced rank as a normal model.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant, families
    >>> fit = discriminant("species ~ .", datasets.load_iris(), family=families.Normal(axes=1))
    >>> fit.predict_proba().loc[[70, 133], "versicolor"].round(3).tolist()
    [0.586, 0.489]
    """

    axes: int | None = None

    name: ClassVar[str] = "normal"
    uses_covariance: ClassVar[bool] = True
    has_marginals: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = False
    tests_means: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.axes is not None:
            object.__setattr__(self, "axes", whole("axes", self.axes, 1))

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        self._check_axes(len(data.groups), covariance)
        saved_shrinkage = None if state is None else state["shrinkage"]
        estimates = estimate_gaussian(data, covariance, saved_shrinkage)
        gaussian = estimates if self.axes is None else _on_first_axes(estimates, self.axes)
        return Densities(
            gaussian.log_densities,
            estimates=estimates,
            state={"shrinkage": gaussian.shrinkage},
            gaussian=gaussian,
            from_distances=Distances.normal_log_densities,
            is_normal=True,
            has_closed_leave_one_out=gaussian.classical,
            has_sampling_theory=gaussian.classical and gaussian.is_pooled,
        )

    def title(self, covariance: CovarianceOptions) -> str:
        if self.axes is not None:
            return f"rank-{self.axes} linear"
        return "quadratic" if covariance.separate else "linear"

    def _check_axes(self, groups: int, covariance: CovarianceOptions) -> None:
        if self.axes is None:
            return
        if covariance.separate:
            raise DiscriminantError(
                'Canonical axes belong to the linear rule. Use covariance="pooled", or leave '
                "axes= out."
            )
        if self.axes >= groups:
            raise DiscriminantError(
                f"axes={self.axes} is too many: {groups} groups have at most {groups - 1}. Ask "
                "for fewer, or leave axes= out to use all."
            )


def _on_first_axes(pooled: Gaussian, count: int) -> Gaussian:
    """The model whose means differ along the first axes only.

    With those axes' coefficients A, a mean m becomes origin + S A A' (m - origin) (Hastie and
    Tibshirani, Journal of the Royal Statistical Society B 58, 1996).
    """
    if count >= _count_axes(pooled):
        return pooled
    directions = canonical_directions(pooled)
    coefficients = directions.coefficients[:, :count]
    centroids = (pooled.means - directions.origin) @ coefficients
    means = directions.origin + centroids @ pooled.covariances[0].times(coefficients).T
    return replace(pooled, means=means, classical=False)


class Directions(NamedTuple):
    """`coefficients` is columns x axes, with unit variance within groups and arbitrary signs.

    `origin` is the mean of all rows, and `between` (columns x groups) times its own transpose is
    the scatter between groups, over the degrees of freedom within them.
    """

    eigenvalues: Array
    coefficients: Array
    origin: Array
    between: Array


def canonical_directions(pooled: Gaussian) -> Directions:
    """The eigenvectors of inv(W) B, from the singular vectors of the whitened, weighted means."""
    covariance = pooled.covariances[0]
    groups = len(pooled.means)
    count = _count_axes(pooled)
    if np.isinf(pooled.counts[0]):  # known populations weigh alike
        weights = np.full(groups, 1 / groups)
    else:
        weights = pooled.counts / max(pooled.counts.sum() - groups, 1)
    origin = pooled.means[0] + weights @ (pooled.means - pooled.means[0]) / weights.sum()
    between = np.sqrt(weights) * (pooled.means - origin).T
    vectors, singular, _ = np.linalg.svd(covariance.whiten(between), full_matrices=False)
    coefficients = covariance.whiten_transposed(vectors[:, :count])
    return Directions(singular[:count] ** 2, coefficients, origin, between)


def _count_axes(pooled: Gaussian) -> int:
    return min(pooled.width, len(pooled.means) - 1)
