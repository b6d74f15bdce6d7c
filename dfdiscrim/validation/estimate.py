"""A rule's error rates with the scored rows behind them, and their confidence intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.rule import Rule
from dfdiscrim.stats.design_effect import BySubject
from dfdiscrim.validation import roc
from dfdiscrim.validation.counting import Losses, Run, Scan, errors_of, mean_losses, row_shares
from dfdiscrim.validation.cross_validation import has_bounds_from_margins, total_error
from dfdiscrim.validation.intervals import (
    Rates,
    inflation_of_one_group,
    interval_of_share,
    scan_by_subject,
    shared_training_inflation,
)
from dfdiscrim.validation.roc import held_out_area

Interval = tuple[float, float]

NO_INTERVAL = (np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Estimate:
    """`matrix` is P(outcome | true group). Theory has no `runs`, but may have a curve.

    `columns` is the width of the design where the rows also trained the rule, and None for a test
    set. So many `copies` in each group count as one row. `unbiased_area` gives the area under the
    ROC curve where pooling the scores would bias it.
    Where the rows' subjects are unknown, there are no confidence intervals.
    """

    matrix: Array
    rule: Rule
    runs: Sequence[Run] = ()
    lazy: bool = False
    has_subjects: bool = False
    unknown_subjects: bool = False
    columns: int | None = None
    copies: Array | float = 1.0
    unbiased_area: Callable[[], float | None] | None = None
    theoretical_curve: Callable[[], roc.Curve] | None = None

    @property
    def groups(self) -> int:
        return len(self.matrix)

    @cached_property
    def run(self) -> Run | None:
        """The run whose total is nearest the mean of all."""
        if not self.runs:
            return None
        totals = np.array([total_error(run, self.rule.priors) for run in self.runs])
        # Rounding sends ties to the earlier run on every machine.
        return self.runs[int(np.abs(totals - totals.mean()).round(12).argmin())]

    @property
    def scan(self) -> Scan | None:
        return None if self.run is None else self.run.scan

    @cached_property
    def sizes(self) -> Array | None:
        """Each group's rows in one run."""
        if self.run is None:
            return None
        return np.mean([run.confusion.sum(axis=1) for run in self.runs], axis=0)

    @cached_property
    def joint(self) -> Array:
        """The share of all rows in each cell. Theory has no rows, and takes the priors."""
        weights = self.rule.priors if self.sizes is None else self.sizes / self.sizes.sum()
        return weights[:, None] * np.nan_to_num(self.matrix)

    @cached_property
    def losses(self) -> Losses | None:
        if self.scan is None:
            return None
        return mean_losses([run.scan for run in self.runs if run.scan], self.groups)

    @property
    def has_curve(self) -> bool:
        if self.groups > 2 or np.isnan(self.matrix).any():
            return False
        if self.run is None:
            return self.theoretical_curve is not None
        return self.scan is not None and bool(self.run.confusion.any(axis=1).all())

    @cached_property
    def curve(self) -> roc.Curve | None:
        if not self.has_curve:
            return None
        if self.theoretical_curve is not None:
            return self.theoretical_curve()
        ratios = self._ratios
        return roc.empirical_curve(ratios.values, ratios.rows.codes, ratios.rows.frequencies)

    @cached_property
    def area(self) -> float | None:
        if not self.has_curve:
            return None
        if self.run is None:
            return self.curve and self.curve.area
        area = self.unbiased_area and self.unbiased_area()
        if area is None:
            return roc.area_of(self._pooled_placements, self._ratios)
        return None if np.isnan(area) else area

    @cached_property
    def error_intervals(self) -> Array:
        """2 x groups."""
        return self._group_intervals(self._errors)

    @cached_property
    def correct_intervals(self) -> Array:
        """2 x groups."""
        return self._group_intervals(self._correct)

    def total_interval(self) -> Interval:
        if self._errors is None:
            return NO_INTERVAL
        return self._errors.interval_of_mean(self.rule.priors, self.inflation)

    def accuracy_interval(self) -> Interval:
        if self._correct is None:
            return NO_INTERVAL
        return self._correct.interval_of_mean(self._correct.sizes * self.copies, self.inflation)

    def area_interval(self) -> Interval:
        if self._errors is None or self.area is None:
            return NO_INTERVAL
        return roc.area_interval(
            self.area, self._ratios, self._pooled_placements, self.inflation, self.copies
        )

    def predictive_interval(self, group: int) -> Interval:
        """For the share of the items assigned to one of two groups that belong to it."""
        if self._errors is None or self._correct is None or np.isnan(self.matrix).any():
            return NO_INTERVAL
        right = np.array([self._correct.values, *self._correct.intervals(self.inflation)])
        wrong = np.array([self._errors.values, *self._errors.intervals(self.inflation)])
        priors = self.rule.priors
        return interval_of_share((right * priors)[:, group], (wrong * priors)[:, 1 - group])

    def _group_intervals(self, rates: Rates | None) -> Array:
        if rates is None:
            return np.full((2, self.groups), np.nan)
        return np.array(rates.intervals(inflation_of_one_group(self.inflation)))

    @cached_property
    def _errors(self) -> Rates | None:
        groups = self.groups

        def is_wrong(true: Array, decided: Array) -> Array:
            return (decided != true) & (decided < groups)

        errors = self._rates(errors_of(self.matrix), is_wrong)
        is_resampled = self.columns is not None
        if errors and is_resampled and has_bounds_from_margins(self.rule):
            # The row that set its group's bound lies beyond the bound that is set without it.
            return replace(errors, forced=1)
        return errors

    @cached_property
    def _correct(self) -> Rates | None:
        return self._rates(self.matrix.diagonal(), np.equal)

    def _rates(self, values: Array, counts_as: Callable[[Array, Array], Array]) -> Rates | None:
        if self.sizes is None or self.unknown_subjects:
            return None
        by_subject: BySubject | None = None
        if self.has_subjects:
            if self.scan is None:
                return None
            by_subject = scan_by_subject(self.scan, counts_as, self.groups)
        return Rates(np.clip(values, 0, 1), self.sizes / self.copies, by_subject)

    @cached_property
    def inflation(self) -> float:
        """The factor on a variance, for rows that also trained the rules that scored the rest."""
        correct = self._correct
        if self.columns is None or correct is None:
            return 1.0
        units = correct.sizes if correct.by_subject is None else correct.by_subject.per_group
        # A withheld item says nothing either way, so it counts as a guess.
        withheld = self.matrix[:, self.groups :].sum(axis=1)
        rates = correct.values + withheld / self.groups
        return shared_training_inflation(rates, units, self.columns)

    @cached_property
    def _ratios(self) -> roc.Ratios:
        assert self.scan is not None
        return roc.gather_ratios(self.scan, self.lazy)

    @cached_property
    def _pooled_placements(self) -> roc.Placements:
        return roc.placements(self._ratios)


def resampled_estimate(
    classifier: Classifier,
    data: Dataset,
    rule: Rule,
    runs: Sequence[Run],
    *,
    in_folds: bool,
    seed: int,
) -> Estimate:
    """The mean of runs over the training rows, which were held out `in_folds` or one by one."""
    assert data.sample is not None
    scans = [run.scan for run in runs if in_folds and run.scan]
    return Estimate(
        row_shares(np.sum([run.confusion for run in runs], axis=0)),
        rule,
        runs,
        data.sample.lazy,
        data.sample.has_subjects,
        columns=data.moments.width,
        copies=data.copies_per_row,
        unbiased_area=partial(held_out_area, classifier, data, scans, seed),
    )
