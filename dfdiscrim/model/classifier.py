"""Fitted densities on some of the design's columns, and the scores that they give to rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family, marginal_densities, marginal_scores
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.model.scores import Detail, Scores
from dfdiscrim.model.selection import Step
from dfdiscrim.model.tuning import Tuning
from dfdiscrim.model.typicality import Judge, Measure, judge_of
from dfdiscrim.moments.gaussian import Distances, Gaussian, are_lone, lone_distances
from dfdiscrim.moments.missing import marginal_distances
from dfdiscrim.moments.moments import Moments

if TYPE_CHECKING:
    from dfdiscrim.model.specification import Specification


@dataclass(frozen=True, eq=False)
class Classifier:
    """What a Specification gives on one training set. It holds no rows, unless its family does.

    `family` and `covariance` are those in use. `columns` and `redundant` are positions in the
    design, and `layout`, `moments` and the values that the methods take cover `columns` only.
    Calibration multiplies the family's log densities by `factor`.
    """

    specification: Specification
    family: Family
    covariance: CovarianceOptions
    densities: Densities
    data: Dataset
    columns: Array
    redundant: Array
    steps: tuple[Step, ...] = ()
    tuning: Tuning | None = None
    factor: float = 1.0

    @property
    def has_closed_leave_one_out(self) -> bool:
        return self.densities.has_closed_leave_one_out and self._is_one_fit_to_independent_rows

    @property
    def has_sampling_theory(self) -> bool:
        return self.densities.has_sampling_theory and self._is_one_fit_to_independent_rows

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
    def judge(self) -> Judge:
        gaussian = self.gaussian_for("Typicality")
        return judge_of(gaussian, self.data, self.covariance)

    def own(self, values: Array) -> Array:
        """This classifier's columns of a block of the whole design."""
        return values if len(values) == len(self.columns) else values[self.columns]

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
        """A row with a gap gets NaN, unless the specification uses gaps."""
        if not self.specification.uses_missing:
            return self._score_complete(values, detail)
        gaps = np.isnan(values)
        if not gaps.any():
            return self._score_complete(values, detail)._replace(gaps=gaps)
        log_densities, distances = marginal_scores(self.densities, values)
        scores = self._in_detail(log_densities, distances, values, detail, marginal_distances)
        return scores._replace(gaps=gaps)

    def marginal(self, columns: Array) -> Classifier:
        """The classifier of rows that have only these design columns."""
        kept = np.flatnonzero(np.isin(self.columns, columns))
        return replace(
            self,
            specification=replace(self.specification, only=columns),
            densities=marginal_densities(self.densities, kept),
            data=self.data.of_columns(kept),
            columns=self.columns[kept],
        )

    def _score_complete(self, values: Array, detail: Detail) -> Scores:
        if detail is Detail.DENSITIES:
            return Scores(self.calibrated(self.densities.log_densities(values)))
        distances = self.gaussian_for("A distance").distances(values)
        if self.linear is None and self.densities.from_distances is not None:
            log_densities = self.densities.from_distances(distances)
        else:  # a linear form stays accurate however far out the row is
            log_densities = self.densities.log_densities(values)
        return self._in_detail(log_densities, distances, values, detail, Gaussian.distances)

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
        specification = self.specification
        learns_from_scores = specification.adapts or specification.calibration == "auto"
        return not (learns_from_scores or self.data.has_subjects)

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
        return self.judge.with_remoteness(scores, distances, values, measure)
