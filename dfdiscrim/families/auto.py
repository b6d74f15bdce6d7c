"""The family that stands for a choice among regularised normal rules and kernels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family, Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.kernel import Kernel
from dfdiscrim.families.members import cost_of_pairs
from dfdiscrim.families.normal import Normal

_TRAININGS = 60  # what trying every setting in five folds costs
POOLINGS = (1.0, 0.6, 0.3, 0.1, 0.0)
_SHRINKAGES = (0.0, 0.01, 0.05, 0.2, 0.5, 0.9)
_KERNEL_SHRINKAGES = (0.01, 0.5, 1.0)
_MOST_KERNEL_ROWS = 50_000  # scoring a kernel rule's own rows takes time in their square


@dataclass(frozen=True)
class Auto(Family):
    """What ``family="auto"`` asks for. The fit's own family is the one that gets chosen.

    It takes the least held-out Brier score among 30 normal rules, from linear to quadratic and
    with six amounts of shrinkage, and 18 kernel rules. The ordinary linear rule is preferred if it
    is within one standard error of the best.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> discriminant("species ~ .", datasets.load_iris(), family="auto").family
    Normal(axes=None)
    """

    name: ClassVar[str] = "auto"
    uses_covariance: ClassVar[bool] = True
    has_marginals: ClassVar[bool] = True
    needs_memory: ClassVar[bool] = True
    chooses_covariance: ClassVar[bool] = True

    @property
    def is_tuned(self) -> bool:
        return True

    def cost(self, data: Dataset) -> float:
        return _TRAININGS * (super().cost(data) + cost_of_pairs(data))

    def settings(self, data: Dataset, covariance: CovarianceOptions) -> list[Setting]:
        settings = [
            Setting(Normal(), _blended(pooling, shrinkage))
            for pooling in POOLINGS
            for shrinkage in _SHRINKAGES
        ]
        if data.moments.counts.sum() <= _MOST_KERNEL_ROWS:
            for shrinkage in _KERNEL_SHRINKAGES:
                settings += Kernel().settings(data, CovarianceOptions(shrinkage=shrinkage))
        return settings

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        raise DiscriminantError(
            'family="auto" has no densities of its own. Fit one of its settings.'
        )


def _blended(pooling: float, shrinkage: float) -> CovarianceOptions:
    """Full pooling is given as the pooled covariance, so that the rule has its equations."""
    if pooling == 1:
        return CovarianceOptions(shrinkage=shrinkage)
    return CovarianceOptions(separate=True, shrinkage=shrinkage, pooling=pooling)
