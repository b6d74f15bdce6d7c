"""How to get from a training set to a classifier. Every fold and draw repeats all of it."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.auto import POOLINGS
from dfdiscrim.families.base import Family, Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.normal import Normal
from dfdiscrim.model.calibration import calibrate, without_wild_rows
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.resampling import HeldOut
from dfdiscrim.model.screening import Ranking, Screening
from dfdiscrim.model.selection import Step, Stepwise
from dfdiscrim.model.steps import usable_columns
from dfdiscrim.model.tuning import Tuning, choose

_MOST_SPREADS_APART = 1e50


@dataclass(frozen=True, eq=False)
class Specification:
    """A family, the shape of its covariance, and the steps that are wrapped around it."""

    family: Family = field(default_factory=Normal)
    covariance: CovarianceOptions = field(default_factory=CovarianceOptions)
    stepwise: Stepwise | None = None
    calibration: float | Literal["auto"] = 1.0
    uses_missing: bool = False
    only: Array | None = None
    """The design columns that the fitted classifier is narrowed to, as for a row with gaps."""
    tunes_pooling: bool = False
    screening: Screening | None = None

    @property
    def selects(self) -> bool:
        return self.screening is not None or self.stepwise is not None

    @property
    def is_tuned(self) -> bool:
        return self.family.is_tuned or self.tunes_pooling

    @property
    def may_shrink(self) -> bool:
        return self.covariance.shrinks or self.family.chooses_covariance

    @property
    def adapts(self) -> bool:
        """Whether training chooses something by how well it tells these very rows apart."""
        return self.selects or self.is_tuned

    @property
    def needs_rows(self) -> bool:
        """Whether training needs more than the moments."""
        estimates_shrinkage = self.covariance.shrinkage == "auto"
        return self.family.needs_rows or self.is_tuned or estimates_shrinkage

    @property
    def needs_group_scatter(self) -> bool:
        return self.covariance.separate or self.family.chooses_covariance

    def fit(self, data: Dataset) -> Classifier:
        if self.only is not None:
            return replace(self, only=None).fit(data).marginal(self.only)
        if self.calibration == 1:
            return self._fit_densities(data)
        if self.calibration == "auto":
            data.rows("Calibration")
        classifier = replace(self, calibration=1.0).fit(data)
        factor = self.calibration
        if factor == "auto":
            factor = calibrate(without_wild_rows(HeldOut(classifier, data)).gathered()).factor
        return replace(classifier, specification=self, factor=factor)

    def _fit_densities(self, data: Dataset) -> Classifier:
        if empty := data.name_groups(data.moments.counts == 0):
            raise DiscriminantError(
                f"A fold leaves no rows of {empty} to train on. Use other folds, or drop the group."
            )
        trusted = self.family.without_wild_rows(data, self.covariance)
        columns = self._usable_columns(trusted)
        redundant = np.delete(np.arange(data.moments.width), columns)
        steps: tuple[Step, ...] = ()
        if self.screening is not None and len(columns):
            count = self.screening.count(data, self._trusted_part, self._for_screening().fit)
            chosen, steps = self._screened(trusted.of_columns(columns), count)
            columns = columns[chosen]
        if self.stepwise is not None:
            chosen, moves = self.stepwise.choose(trusted.of_columns(columns))
            columns = columns[chosen]
            steps += moves
        own = data.of_columns(columns)
        (family, covariance), tuning = self._setting(own)
        densities = family.fit(own, covariance)
        if data.resampled and self.family.chooses_covariance and densities.gaussian is None:
            # The whole fit may have chosen a rule with distances, and ask them of its folds.
            densities = replace(densities, gaussian=densities.estimates)
        return Classifier(
            self,
            family,
            covariance,
            densities,
            own.of_moments((densities.estimates and densities.estimates.completed) or own.moments),
            columns,
            redundant,
            steps,
            tuning,
        )

    def _setting(self, data: Dataset) -> tuple[Setting, Tuning | None]:
        if not (data.moments.width or data.moments.known):
            # Without a column, any family comes down to the priors and costs.
            return Setting(Normal(), self.covariance), None
        if not self.is_tuned:
            return Setting(self.family, self.covariance), None
        shapes = [self.covariance]
        if self.tunes_pooling:
            shapes = [replace(self.covariance, pooling=pooling) for pooling in POOLINGS]
        settings = [setting for shape in shapes for setting in self.family.settings(data, shape)]
        if self.uses_missing:
            settings = [setting for setting in settings if setting.family.has_marginals]

        def columns_of(part: Dataset) -> Array:
            return self._trusted_part(part)[1]

        return choose(settings, data, columns_of, prefer_linear=self.family.chooses_covariance)

    def _screened(self, data: Dataset, count: int) -> tuple[Array, tuple[Step, ...]]:
        ranking = Ranking(data)
        if self.stepwise is not None:
            return ranking.columns(count, also=self.stepwise.keep), ranking.steps(count)
        columns = ranking.columns(count)
        # Terms that rank well on their own may still follow from each other.
        usable = replace(self, screening=None)._usable_columns(data.of_columns(columns))
        return columns[usable], ranking.steps(count)

    def _for_screening(self) -> Specification:
        """What each number of terms is tried with. A normal rule stands in for one that tunes."""
        covariance = self.covariance
        if self.family.chooses_covariance:
            covariance = CovarianceOptions(shrinkage="auto")
        elif self.tunes_pooling:
            covariance = replace(covariance, pooling=1.0)
        family = Normal() if self.family.is_tuned else self.family
        return Specification(family, covariance, uses_missing=self.uses_missing)

    def _trusted_part(self, data: Dataset) -> tuple[Dataset, Array]:
        trusted = self.family.without_wild_rows(data, self.covariance)
        return trusted, self._usable_columns(trusted)

    def _usable_columns(self, data: Dataset) -> Array:
        known = self.covariance.known
        if known is not None:
            spreads = np.sqrt(np.einsum("gii->gi", known))
            if (np.ptp(data.moments.means, axis=0) > _MOST_SPREADS_APART * spreads).any():
                raise DiscriminantError(
                    "The covariance is far too small for these means. Give both in the same units."
                )
        if known is not None or data.moments.known:
            return np.arange(data.moments.width)
        shrinks = self.covariance.shrinks
        if self.family.chooses_covariance:
            shrinks = data.moments.width > data.moments.df
        return usable_columns(data, full_rank=not (shrinks or self.selects))
