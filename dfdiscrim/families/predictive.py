"""Geisser's (1964) predictive densities, which allow for means and covariances being estimates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.moments.gaussian import Distances, Gaussian


@dataclass(frozen=True)
class Predictive(Family):
    """Multivariate t densities, whose posteriors are less extreme on small samples.

    A group of n rows, with a covariance S on df degrees of freedom and p columns, has a t density
    on m = df - p + 1 degrees of freedom with the scale matrix S (1 + 1/n) df / m. With `pooling`,
    df is blended as the covariances are.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> fit = discriminant("race ~ .", datasets.load_flies(), family="predictive")
    >>> fit.predict_proba({"trait1": 6.12, "trait2": 5.05}).round(2).to_numpy()
    array([[0.67, 0.33]])
    """

    name: ClassVar[str] = "predictive"
    uses_covariance: ClassVar[bool] = True
    has_marginals: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = False
    tests_means: ClassVar[bool] = True

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        saved_shrinkage = None if state is None else state["shrinkage"]
        gaussian = estimate_gaussian(data, covariance, saved_shrinkage)
        student = _Student(gaussian, covariance.pooling)
        if small := data.name_groups(student.df(gaussian.df) < gaussian.width):
            where = f" in {small}" if covariance.separate else ""
            raise DiscriminantError(
                f"The predictive rule needs more rows than columns{where}, even with shrinkage. "
                'Use family="normal", more pooling, or fewer terms.'
            )
        return Densities(
            student.log_densities,
            estimates=gaussian,
            state={"shrinkage": gaussian.shrinkage},
            gaussian=gaussian,
            from_distances=student.from_distances,
            has_closed_leave_one_out=gaussian.classical,
        )


@dataclass(frozen=True, eq=False)
class _Student:
    """The groups' multivariate t densities."""

    gaussian: Gaussian
    pooling: float

    def df(self, own: Array) -> Array:
        """The degrees of freedom of the blended covariances, from the groups' `own`."""
        if not self.pooling:
            return own
        pooled = self.gaussian.df.sum()
        return np.where(own > 0, own + self.pooling * (pooled - own), pooled)

    def log_densities(self, values: Array) -> Array:
        return self.from_distances(self.gaussian.distances(values))

    def from_distances(self, distances: Distances) -> Array:
        """The density of w of the columns, at the squared distance d, with c = 1 + 1/n:

        gamma((m + w) / 2) / gamma(m / 2) / sqrt((c df)^w |S| (1 + d / (c df))^(m + w)).
        """
        inflation = 1 + 1 / distances.counts
        width = distances.width
        log_volumes = distances.log_determinants + width * np.log(inflation)
        if np.isinf(self.gaussian.df[0]):  # a known covariance leaves a normal density
            return -(log_volumes + distances.squared / inflation) / 2

        df = self.df(distances.df)
        m = df - (self.gaussian.width - distances.columns_lost) + 1
        log_densities = np.log1p(distances.squared / (inflation * df))
        log_densities *= -(m + width) / 2
        log_densities -= log_volumes / 2
        if not self.gaussian.is_pooled:  # otherwise these terms are the same for every group
            log_densities += scipy.special.gammaln((m + width) / 2) - scipy.special.gammaln(m / 2)
            log_densities -= width * np.log(df) / 2
        return log_densities
