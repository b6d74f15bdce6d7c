"""Known populations, given as distributions such as SciPy's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family
from dfdiscrim.families.estimation import CovarianceOptions


@dataclass(frozen=True, eq=False)
class Populations(Family):
    """One distribution for each label. Nothing is fitted, and draws are made under `seed`."""

    labels: tuple[Any, ...]
    distributions: tuple[Any, ...]
    seed: int

    def __post_init__(self) -> None:
        names = [_density_name(distribution) for distribution in self.distributions]
        are_of_one_kind = len(set(names)) <= 1
        if not (are_of_one_kind and all(map(hasattr, self.distributions, names))):
            raise DiscriminantError(
                "The populations must all have a logpdf, or all a logpmf. Use distributions such "
                "as stats.norm(0, 1)."
            )

    @property
    def is_multivariate(self) -> bool:
        """SciPy has no one attribute for this, so each of its spellings is tried."""
        first = self.distributions[0]
        dimensions = [getattr(first, name, 1) for name in ("dim", "d")]
        lengths = [np.size(getattr(first, name, 0)) for name in ("alpha", "p")]
        return max(dimensions + lengths) > 1

    @property
    def has_quantiles(self) -> bool:
        """Whether every population is of one variable, with a cdf and its inverse."""
        return not self.is_multivariate and all(
            hasattr(distribution, "cdf") and hasattr(distribution, _quantile_name(distribution))
            for distribution in self.distributions
        )

    def quantiles(self, group: int, shares: Array) -> Array:
        distribution = self.distributions[group]
        return np.asarray(getattr(distribution, _quantile_name(distribution))(shares), dtype=float)

    def shares_up_to(self, group: int, values: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.distributions[group].cdf(values)

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        return Densities(self.log_densities, draw=self.draw)

    def log_densities(self, values: Array) -> Array:
        count = values.shape[1]
        found = np.empty((len(self.labels), count))
        if not count:
            return found
        for label, distribution, own in zip(self.labels, self.distributions, found):
            try:
                with np.errstate(all="ignore"):
                    own[:] = np.reshape(_log_density(distribution, values), count)
            except (TypeError, ValueError) as error:
                raise DiscriminantError(
                    f"The population {label!r} does not give one density per row ({error}). "
                    "Pass one column for each of its variables."
                ) from None
        return found

    def draw(self, size: int) -> Iterator[Array]:
        """So many members of each population in turn, as variables x rows."""
        random = np.random.default_rng(self.seed)
        for label, distribution in zip(self.labels, self.distributions):
            if hasattr(distribution, "rvs"):
                yield np.reshape(distribution.rvs(size=size, random_state=random), (size, -1)).T
            elif hasattr(distribution, "sample"):
                yield np.reshape(distribution.sample(size, rng=random), (size, -1)).T
            elif hasattr(distribution, "resample"):
                yield distribution.resample(size, seed=random)
            else:
                raise DiscriminantError(
                    f"Minimax priors, doubt levels and error rates need draws, and the population "
                    f"{label!r} has no rvs(). State the priors, and use "
                    "DoubtfulBounds(lower=, upper=)."
                )


def _log_density(distribution: Any, values: Array) -> Array:
    """`values` is variables x rows. Distributions differ in which way round they take them."""
    density = getattr(distribution, _density_name(distribution))
    if len(values) == 1:
        return density(values[0])
    take_variables_first = scipy.stats.gaussian_kde | type(scipy.stats.dirichlet([1, 1]))
    if isinstance(distribution, take_variables_first):
        return density(values)
    if len(values) != values.shape[1]:
        return density(values.T)
    # A repeated row makes the array oblong, so that the wrong way round cannot pass unnoticed.
    return np.reshape(density(np.vstack([values.T, values.T[:1]])), len(values) + 1)[:-1]


def _quantile_name(distribution: Any) -> str:
    return "ppf" if hasattr(distribution, "ppf") else "icdf"


def _density_name(distribution: Any) -> str:
    # SciPy's newer distributions have both methods.
    discrete = any("Discrete" in kind.__name__ for kind in type(distribution).__mro__)
    if hasattr(distribution, "logpmf") and (discrete or not hasattr(distribution, "logpdf")):
        return "logpmf"
    return "logpdf"
