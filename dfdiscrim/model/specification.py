"""What is to be trained: steps, a family and its covariance. Every fold repeats all of it."""

import math
from dataclasses import dataclass, field, replace

from dfdiscrim.data.dataset import Dataset
from dfdiscrim.families.base import TUNING_COST, Family
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.normal import Normal
from dfdiscrim.model.steps import Step


@dataclass(frozen=True, eq=False)
class Specification:
    """With `uses_missing`, incomplete rows are trained on and answered for."""

    family: Family = field(default_factory=Normal)
    covariance: CovarianceOptions = field(default_factory=CovarianceOptions)
    steps: tuple[Step, ...] = ()
    is_calibrated: bool = False
    uses_missing: bool = False
    tunes_pooling: bool = False

    def step[Kind: Step](self, kind: type[Kind]) -> Kind | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    def with_step(self, step: Step) -> Specification:
        """It takes the place of any earlier step of its kind."""
        steps = [other for other in self.steps if other.name != step.name] + [step]
        return replace(self, steps=tuple(sorted(steps, key=lambda step: step.stage)))

    @property
    def is_tuned(self) -> bool:
        """Whether the family's setting, or the pooling, is chosen by held-out score."""
        return self.family.is_tuned or self.tunes_pooling

    def cost(self, data: Dataset) -> float:
        """Roughly how many milliseconds one training takes."""
        cost = self.family.cost(data) * math.prod(step.cost(data) for step in self.steps)
        return TUNING_COST * cost if self.tunes_pooling else cost

    @property
    def adapts(self) -> bool:
        """Whether training chooses something on the very rows that it then fits."""
        return bool(self.steps) or self.is_tuned

    @property
    def takes_wide_data(self) -> bool:
        """Whether there may be more columns than rows."""
        family = self.family
        return self.covariance.shrinks or family.chooses_covariance or not family.uses_covariance

    @property
    def needs_rows(self) -> bool:
        """Whether the family and its covariance need more than the moments."""
        estimates_shrinkage = self.covariance.shrinkage == "auto"
        return self.family.needs_rows or self.is_tuned or estimates_shrinkage

    @property
    def needs_group_scatter(self) -> bool:
        return self.covariance.separate or self.family.chooses_covariance
