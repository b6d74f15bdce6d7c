"""Kernel densities, which follow a group of any shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from dfdiscrim.arguments import number, one_of
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.families.base import TUNING_COST, Densities, Family, Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.members import Closeness, Members, cost_of_pairs

# In standard deviations, each about two thirds of the last. A tie goes to the smoother rule.
_BANDWIDTHS = (2.0, 1.3, 0.9, 0.6, 0.4, 0.25)

# Beyond these a rule hardly changes: only the nearest row counts, or all count alike.
_NARROWEST = 1e-6
_WIDEST = 1e6


@dataclass(frozen=True)
class Kernel(Family):
    """Each group's density is the mean of normal densities, one centred on each of its rows.

    It follows curved, skewed and clustered groups. The rule is made of the training rows, so they
    must be in memory, and saving it needs ``rows=True``.

    Parameters
    ----------
    bandwidth : float or "auto", default "auto"
        The h in each normal density's covariance, h**2 S, where S is the covariance that
        `covariance`, `shrinkage` and `pooling` describe. This is SAS's ``R=`` with
        ``KERNEL=NORMAL``. "auto" takes the best of 0.25, 0.4, 0.6, 0.9, 1.3 and 2 by held-out
        Brier score.

    References
    ----------
    B. W. Silverman, Density Estimation for Statistics and Data Analysis (1986).

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant, families
    >>> fit = discriminant("species ~ .", datasets.load_iris(), family=families.Kernel(0.5))
    >>> fit.predict().iloc[[0, 50, 100]].tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    bandwidth: float | Literal["auto"] = "auto"

    name: ClassVar[str] = "kernel"
    uses_covariance: ClassVar[bool] = True
    needs_memory: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            one_of("bandwidth", self.bandwidth, ("auto",))
        else:
            bandwidth = number("bandwidth", self.bandwidth, _NARROWEST, _WIDEST)
            object.__setattr__(self, "bandwidth", bandwidth)

    @property
    def is_tuned(self) -> bool:
        return self.bandwidth == "auto"

    def cost(self, data: Dataset) -> float:
        one_setting = super().cost(data) + cost_of_pairs(data)
        return TUNING_COST * one_setting if self.is_tuned else one_setting

    def settings(self, data: Dataset, covariance: CovarianceOptions) -> list[Setting]:
        bandwidths = _BANDWIDTHS if self.is_tuned else [self.bandwidth]
        return [Setting(Kernel(bandwidth), covariance) for bandwidth in bandwidths]

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        members = Members.of(data, covariance, state)
        return members.densities(partial(_log_densities, Closeness(members), float(self.bandwidth)))

    @classmethod
    def score_each(
        cls,
        families: Sequence[Kernel],
        data: Dataset,
        covariance: CovarianceOptions,
        values: Array,
    ) -> Array:
        bandwidths = [float(family.bandwidth) for family in families]
        return _at_each_bandwidth(Closeness(Members.of(data, covariance)), bandwidths, values)


def _log_densities(closeness: Closeness, bandwidth: float, values: Array) -> Array:
    return _at_each_bandwidth(closeness, [bandwidth], values)[0]


def _at_each_bandwidth(closeness: Closeness, bandwidths: Sequence[float], values: Array) -> Array:
    """Bandwidths x groups x rows: log(sum of exp(-d^2 / (2 h^2)) / (n sqrt|S|))."""
    members = closeness.members

    def of_block(block: Array) -> Array:
        return log_kernel_sums(members, block[:, 0], bandwidths)  # there is one round

    return closeness.in_blocks(of_block, values) - members.log_divisors[:, None]


def log_kernel_sums(members: Members, closeness: Array, bandwidths: Sequence[float]) -> Array:
    """Bandwidths x groups x rows: log(sum of exp(closeness / h^2)), from rows x members.

    The term of each group's nearest member is taken out of its sum, which so cannot underflow.
    """
    nearest = np.maximum.reduceat(closeness, members.edges[:-1], axis=1).T
    sums = np.empty((len(bandwidths), *nearest.shape))
    for group, own in enumerate(members.groups):
        # Not named, so that one group's exponents are freed before the next group's are made.
        sums[:, group] = _sums(
            closeness[:, own] - nearest[group, :, None], members.frequencies[own], bandwidths
        )
    return np.log(sums) + nearest / np.square(bandwidths)[:, None, None]


_LEAST_EXPONENT = -100.0  # a smaller term is lost beside 1, and exp is slow where it underflows


def _sums(exponents: Array, frequencies: Array, bandwidths: Sequence[float]) -> list[Array]:
    """For each bandwidth h, each row's sum of exp(exponent / h^2). It may overwrite `exponents`."""
    terms = exponents if len(bandwidths) == 1 else np.empty_like(exponents)
    sums = []
    for bandwidth in bandwidths:
        np.multiply(exponents, bandwidth**-2, out=terms)
        np.maximum(terms, _LEAST_EXPONENT, out=terms)
        sums.append(np.exp(terms, out=terms) @ frequencies)
    return sums
