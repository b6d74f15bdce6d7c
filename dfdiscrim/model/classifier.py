"""Fitted densities behind a map of the design's columns, and the scores that they give to rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family, marginal_densities, marginal_scores
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.model.scores import Detail, Scores
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.steps import ColumnMap
from dfdiscrim.model.tuning import Tuning
from dfdiscrim.model.typicality import Measure, TypicalityStatistic, typicality_statistic
from dfdiscrim.moments.gaussian import Distances, Gaussian, are_lone, lone_distances
from dfdiscrim.moments.missing import marginal_distances
from dfdiscrim.moments.moments import Moments


@dataclass(frozen=True, eq=False)
class Classifier:
    """What a Specification gives on one training set. It holds no rows, unless its family does.

    `family` and `covariance` are those in use. `column_map` leads from the design to the
    variables, which `data` (without rows) describes and the methods take. `redundant` are the
    design's columns that the rank check left out. Temperature scaling multiplies the family's log
    densities by `factor`. `temperature` is the factor that would suit the inner folds of tuning.
    """

    specification: Specification
    family: Family
    covariance: CovarianceOptions
    densities: Densities
    data: Dataset
    column_map: ColumnMap
    redundant: Array
    tuning: Tuning | None = None
    temperature: float = 1.0
    factor: float = 1.0

    @property
    def has_closed_leave_one_out(self) -> bool:
        return self.densities.has_closed_leave_one_out and self._is_one_fit_to_independent_rows

    @property
    def has_sampling_theory(self) -> bool:
        return self.densities.has_sampling_theory and self._is_one_fit_to_independent_rows

    @property
    def is_textbook(self) -> bool:
        """Whether it has sampling theory, and has not even been calibrated."""
        return self.has_sampling_theory and not self.specification.is_calibrated

    @property
    def normal(self) -> Gaussian | None:
        """The model whose members and log densities these are, if that is a normal one."""
        return self.densities.gaussian if self.densities.is_normal and self.factor == 1 else None

    @cached_property
    def linear(self) -> Gaussian | None:
        """The pooled model that gives these log densities, if they are linear."""
        gaussian = self.densities.gaussian
        if gaussian is None or not (self.densities.is_normal and gaussian.is_pooled):
            return None
        if self.factor == 1:
            return gaussian
        return replace(gaussian, covariances=(gaussian.covariances[0].scaled(1 / self.factor),))

    @property
    def moments(self) -> Moments:
        return self.data.moments

    @cached_property
    def statistic(self) -> TypicalityStatistic:
        gaussian = self.gaussian_for("Typicality")
        return typicality_statistic(gaussian, self.data, self.covariance)

    @property
    def columns(self) -> Array:
        """The positions of the design's columns that it reads."""
        return self.column_map.columns

    def own(self, values: Array) -> Array:
        """Its variables x rows, from a block of the whole design or of its `columns`."""
        return self.column_map.of_values(values)

    def gaussian_for(self, what: str) -> Gaussian:
        if self.densities.gaussian is None:
            raise DiscriminantError(
                f"{what} needs a centre and a spread for each group, and the "
                f"{self.family.title(self.covariance)} rule has none. Use predict_proba() and "
                'error_rates(), or fit with family="normal" or "robust".'
            )
        return self.densities.gaussian

    def calibrated(self, log_densities: Array) -> Array:
        """From the family's log densities, or ratios of them, to this classifier's."""
        return log_densities if self.factor == 1 else self.factor * log_densities

    def score(self, values: Array, detail: Detail = Detail.DENSITIES) -> Scores:
        """An incomplete row gets NaN, unless the specification uses missing values."""
        if not self.specification.uses_missing:
            return self._score_complete(values, detail)
        missing = np.isnan(values)
        if not missing.any():
            return self._score_complete(values, detail)._replace(missing=missing)
        log_densities, distances = marginal_scores(self.densities, values)
        scores = self._in_detail(log_densities, distances, values, detail, marginal_distances)
        return scores._replace(missing=missing)

    def marginal(self, columns: Array) -> Classifier:
        """The classifier of rows that have only these design columns."""
        kept = np.flatnonzero(np.isin(self.columns, columns))
        return replace(
            self,
            densities=marginal_densities(self.densities, kept),
            data=self.data.of_columns(kept),
            column_map=self.column_map.then(ColumnMap(kept)),
        )

    def _score_complete(self, values: Array, detail: Detail) -> Scores:
        if detail is Detail.DENSITIES:
            return Scores(self.calibrated(self._log_densities(values)))
        distances = self.gaussian_for("A distance").distances(values)
        if self.linear is None and self.densities.from_distances is not None:
            log_densities = self.densities.from_distances(distances)
        else:  # a linear form stays accurate however far out the row is
            log_densities = self.densities.log_densities(values)
        return self._in_detail(log_densities, distances, values, detail, Gaussian.distances)

    def _log_densities(self, values: Array) -> Array:
        """A covariance carries NaN through to the answer. Any other family never meets one."""
        if self.family.uses_covariance or np.isfinite(values).all():
            return self.densities.log_densities(values)
        is_finite = np.isfinite(values).all(axis=0)
        log_densities = np.full((len(self.data.groups), len(is_finite)), np.nan)
        if is_finite.any():
            log_densities[:, is_finite] = self.densities.log_densities(values[:, is_finite])
        return log_densities

    def score_left_out(self, values: Array, codes: Array, detail: Detail) -> tuple[Scores, Array]:
        """Training rows by the closed form of leave-one-out, and the rows that it cannot serve."""
        assert self.densities.from_distances is not None

        def measure(gaussian: Gaussian, values: Array) -> Distances:
            return gaussian.left_out_distances(values, codes)[0]

        distances, unserved = self.gaussian_for("Leave-one-out").left_out_distances(values, codes)
        log_densities = self.densities.from_distances(distances)
        scores = self._in_detail(log_densities, distances, values, detail, measure)
        is_indicator = self.data.kinds == ColumnKind.INDICATOR
        if unserved.any() and distances.gaussian.is_pooled and is_indicator.any():
            rows = np.flatnonzero(unserved)
            lone = rows[are_lone(distances.gaussian, values[:, rows], codes[rows], is_indicator)]
            scores = scores.copy()
            scores.overwrite(lone, self._score_lone(values[:, lone], codes[lone], detail))
            unserved[lone] = False
        return scores, unserved

    def _score_lone(self, values: Array, codes: Array, detail: Detail) -> Scores:
        """Training rows that are the only ones of a level, each left out."""
        assert self.densities.from_distances is not None

        def measure(gaussian: Gaussian, values: Array) -> Distances:
            return lone_distances(gaussian, values, codes)

        distances = measure(self.gaussian_for("Leave-one-out"), values)
        log_densities = self.densities.from_distances(distances)
        return self._in_detail(log_densities, distances, values, detail, measure)

    @property
    def _is_one_fit_to_independent_rows(self) -> bool:
        return not (self.specification.adapts or self.data.has_subjects)

    def _in_detail(
        self,
        log_densities: Array,
        distances: Distances,
        values: Array,
        detail: Detail,
        measure: Measure,
    ) -> Scores:
        log_densities = self.calibrated(log_densities)
        if detail is Detail.DENSITIES:
            return Scores(log_densities)
        scores = Scores(log_densities, distances.squared)
        if detail is Detail.DISTANCES:
            return scores
        return self.statistic.with_scaled_distances(scores, distances, values, measure)
