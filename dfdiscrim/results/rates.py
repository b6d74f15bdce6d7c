"""The record of a rule's error rates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.axes import Axes
lazy from statsmodels.stats.inter_rater import cohens_kappa

from dfdiscrim.arrays import Array
from dfdiscrim.decision.rule import ATYPICAL, Rule
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.frames.labels import Levels
from dfdiscrim.inference.counting import errors_of, weighted_mean
from dfdiscrim.inference.estimate import NO_LIMITS, Estimate
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.reports.rate_figures import plot_rates
from dfdiscrim.reports.rates import rates_summary
from dfdiscrim.training.refits import Scored


@dataclass(frozen=True, eq=False, repr=False)
class ErrorRates(Record):
    """How often a rule errs, with 95% limits. `error_rates` returns one.

    A withheld item, doubtful or atypical, is neither an error nor correct. After repeated folds,
    figures are means over the runs, but `confusion`, `posteriors` and `roc` come from the run whose
    total is nearest the mean.

    Attributes
    ----------
    method : str
        The method's name in `error_rates`, or "test" or "exact".
    description : str
        The method in words, such as "10-fold cross-validation, 20 repeats".
    matrix, confusion, by_group, intervals : DataFrame
        The chance of each outcome, the counts, each group's error, and the headline figures.
    total, withheld, atypical, expected_cost, log_loss, brier : float
        Means over items, with the groups weighted by the priors.
    accuracy, decided_accuracy, chance, kappa : float
        Figures over the rows as they come, whatever the priors.
    positive, sensitivity, specificity, ppv, npv, auc, roc
        The rule as a test for one of two groups.
    posteriors : DataFrame
        Each row's held-out posteriors.
    nobs, repeats : int
        The rows scored in a run, and the runs.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> rates = discriminant("race ~ trait1 + trait2", datasets.load_flies()).error_rates()
    >>> rates.confusion.to_numpy().tolist()
    [[9, 2], [1, 10]]
    >>> round(rates.accuracy, 3), round(rates.chance, 3), round(rates.kappa, 3)
    (0.864, 0.5, 0.727)
    """

    method: str
    description: str
    _estimate: Estimate
    _groups: Levels
    _outcomes: Sequence[str]
    _named_positive: int | None = None
    _notes: Sequence[str] = ()
    _index: pd.Index | None = None

    @property
    def matrix(self) -> pd.DataFrame:
        """P(assigned | true), with true groups as rows and a column for each outcome.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.matrix.round(2).to_numpy().tolist()
        [[0.82, 0.18], [0.09, 0.91]]
        """
        return self._by_outcome(self._estimate.matrix)

    @property
    def confusion(self) -> pd.DataFrame | None:
        """The counts of one run, laid out as `matrix`. None for theory and the bootstrap.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.confusion.loc["one"].to_dict()
        {'one': 9, 'two': 2}
        """
        evidence = self._estimate.evidence
        if evidence is None or self.method == "bootstrap":
            return None
        return self._by_outcome(evidence.run.confusion)

    @property
    def by_group(self) -> pd.DataFrame:
        """Each group's `error`, share `doubtful`, and 95% limits `ci_low` and `ci_high`.

        The limits are for the error, and are NaN for theory. With `min_typicality` there is also
        the share `atypical`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.by_group.round(2)
              error  doubtful  ci_low  ci_high
        race
        one    0.18       0.0    0.05     0.48
        two    0.09       0.0    0.02     0.38
        """
        matrix = self._estimate.matrix
        withheld = matrix[:, len(matrix) :]
        is_atypical = np.array([outcome == ATYPICAL for outcome in self._outcomes], dtype=bool)
        columns = {"error": errors_of(matrix), "doubtful": withheld[:, ~is_atypical].sum(axis=1)}
        if is_atypical.any():
            columns[ATYPICAL] = withheld[:, is_atypical].sum(axis=1)
        columns["ci_low"], columns["ci_high"] = self._estimate.error_limits
        return pd.DataFrame(columns, self._groups.index.copy())

    @property
    def intervals(self) -> pd.DataFrame:
        """The headline figures' `estimate`, with 95% limits `ci_low` and `ci_high`.

        The rows are `total` and `accuracy`, and for two groups also `auc`, `sensitivity`,
        `specificity`, `ppv` and `npv`. Theory has NaN for limits.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.intervals.index.tolist()
        ['total', 'accuracy', 'auc', 'sensitivity', 'specificity', 'ppv', 'npv']
        """
        estimate = self._estimate
        figures: dict[str, tuple[float | None, ...]] = {
            "total": (self.total, *estimate.total_limits()),
            "accuracy": (self.accuracy, *estimate.accuracy_limits()),
        }
        if len(self._groups) == 2:
            positive, negative = self._sides
            figures["auc"] = (self.auc, *estimate.area_limits())
            figures["sensitivity"] = (self.sensitivity, *estimate.correct_limits[:, positive])
            figures["specificity"] = (self.specificity, *estimate.correct_limits[:, negative])
            for name, group in (("ppv", positive), ("npv", negative)):
                value = self._predictive_value(group)
                limits = NO_LIMITS if value is None else estimate.predictive_limits(group)
                figures[name] = (value, *limits)
        values = np.array(list(figures.values()), dtype=float)
        return pd.DataFrame(values, list(figures), ["estimate", "ci_low", "ci_high"])

    @property
    def nobs(self) -> int | None:
        """The rows scored in one run, counting weights. None for theory.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.nobs
        22
        """
        evidence = self._estimate.evidence
        return None if evidence is None else int(evidence.run.confusion.sum())

    @property
    def repeats(self) -> int:
        """The number of runs of folds that were averaged, which is 1 for other methods.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates("kfold", repeats=4)
        >>> rates.repeats
        4
        """
        evidence = self._estimate.evidence
        return 1 if evidence is None else len(evidence.runs)

    @property
    def total(self) -> float:
        """The error rate, weighted by the priors.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.total, 3)
        0.136
        """
        return self._at_priors(errors_of(self._estimate.matrix))

    @property
    def withheld(self) -> float:
        """The share that is doubtful or atypical, weighted by the priors.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(min_posterior=0.9)
        >>> round(rates.withheld, 2)
        0.36
        """
        matrix = self._estimate.matrix
        return self._at_priors(matrix[:, len(matrix) :].sum(axis=1))

    @property
    def atypical(self) -> float:
        """The part of `withheld` that is atypical.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(min_typicality=0.1)
        >>> round(rates.atypical, 2)
        0.14
        """
        if ATYPICAL not in self._outcomes:
            return 0.0
        column = len(self._groups) + self._outcomes.index(ATYPICAL)
        return self._at_priors(self._estimate.matrix[:, column])

    @property
    def expected_cost(self) -> float:
        """The mean cost of an item. Withholding is free.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(costs=[3, 1])
        >>> round(rates.expected_cost, 2)
        0.09
        """
        matrix = self._estimate.matrix
        return self._at_priors((matrix[:, : len(matrix)] * self._estimate.rule.costs).sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The share of all rows that go to their own group. Theory weights by the priors.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.accuracy, 3)
        0.864
        """
        return float(self._estimate.joint.trace())

    @property
    def decided_accuracy(self) -> float | None:
        """The `accuracy` among the rows that are not withheld, or None if all are.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(min_posterior=0.9)
        >>> round(rates.decided_accuracy, 2)
        1.0
        """
        decided = self._estimate.joint[:, : len(self._groups)].sum()
        return float(self.accuracy / decided) if decided > 0 else None

    @property
    def chance(self) -> float:
        """The `accuracy` that the same outcomes would have if they were dealt out at random.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.chance, 3)
        0.5
        """
        joint = self._estimate.joint
        return float(joint.sum(axis=1) @ joint.sum(axis=0)[: len(joint)])

    @property
    def kappa(self) -> float | None:
        """Cohen's (`accuracy` - `chance`) / (1 - `chance`), or None if chance is certain.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.kappa, 3)
        0.727
        """
        if self.chance >= 1:
            return None
        # No row is truly doubtful or atypical, so those outcomes get rows of zeros.
        square = np.pad(self._estimate.joint, [(0, len(self._outcomes)), (0, 0)])
        return float(cohens_kappa(square, return_results=False))

    @property
    def log_loss(self) -> float | None:
        """The mean of -log(posterior of the true group), weighted by the priors.

        Withheld rows count too. None for theory.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.log_loss, 3)
        0.199
        """
        losses = self._estimate.losses
        return None if losses is None else self._at_priors(losses.log)

    @property
    def brier(self) -> float | None:
        """The posteriors' mean squared error, weighted by the priors. None for theory.

        It is that of one group's posterior if there are two, and otherwise the sum over groups.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.brier, 3)
        0.065
        """
        losses = self._estimate.losses
        return None if losses is None else self._at_priors(losses.brier)

    @property
    def posteriors(self) -> pd.DataFrame | None:
        """Each row's posteriors as it was scored, or NaN if it was not. None for theory.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.posteriors.head(2).round(2)
        race   one   two
        0     0.93  0.07
        1     0.36  0.64
        """
        if self._estimate.evidence is None:
            return None
        scan = self._estimate.scan
        if scan is None or self._index is None:
            raise DiscriminantError(
                "The posteriors of every row are not kept for Dask or for a very large test set. "
                "Use predict_proba(data), or log_loss and brier."
            )

        def of_block(scored: Scored, rule: Rule) -> tuple[Array, Array]:
            return scored.rows.positions, rule.posteriors(scored.scores.log_densities)

        values = np.full((len(self._groups), len(self._index)), np.nan)
        # A weighted row whose copies lie in several folds keeps the posteriors of the first.
        for positions, posteriors in reversed(scan(of_block)):
            values[:, positions] = posteriors
        return pd.DataFrame(values.T, self._index.copy(), self._groups.index.copy(), copy=False)

    @property
    def doubt_method(self) -> str | None:
        """What set the doubtful bounds, if there are any.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(doubt=0.2)
        >>> rates.doubt_method
        'loo'
        """
        bounds = self._estimate.rule.bounds
        return bounds.method if bounds else None

    @property
    def positive(self) -> Hashable:
        """Of two groups, the one that counts as positive: the second, unless one was named.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.positive
        'two'
        """
        return self._groups.values[self._sides[0]]

    @property
    def sensitivity(self) -> float:
        """The share of the positive group that is assigned to it.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(positive="one")
        >>> round(rates.sensitivity, 3)
        0.818
        """
        return float(self._estimate.matrix.diagonal()[self._sides[0]])

    @property
    def specificity(self) -> float:
        """The share of the negative group that is assigned to it.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(positive="one")
        >>> round(rates.specificity, 3)
        0.909
        """
        return float(self._estimate.matrix.diagonal()[self._sides[1]])

    @property
    def ppv(self) -> float | None:
        """The positive predictive value at the priors, or None if nothing is called positive.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(positive="one")
        >>> round(rates.ppv, 3)
        0.9
        """
        return self._predictive_value(self._sides[0])

    @property
    def npv(self) -> float | None:
        """The negative predictive value at the priors, or None if nothing is called negative.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates(positive="one")
        >>> round(rates.npv, 3)
        0.833
        """
        return self._predictive_value(self._sides[1])

    @property
    def auc(self) -> float | None:
        """The area under two groups' ROC curve, or None where the method gives none.

        With resampling it compares only rows that were held out together, so it may exceed the
        area under `roc`, which pools the scores of different refits.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> round(rates.auc, 2)
        0.98
        """
        return self._estimate.area

    @property
    def roc(self) -> pd.DataFrame | None:
        """Two groups' ROC curve, or None where the method gives none.

        Each row has the `sensitivity` and `specificity` of calling an item positive from a
        posterior of `threshold` upward. The first calls none positive.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("race ~ .", datasets.load_flies()).error_rates()
        >>> rates.roc.columns.tolist()
        ['threshold', 'sensitivity', 'specificity']
        """
        curve = self._estimate.curve
        if curve is None:
            return None
        positive, negative = self._sides
        cutoffs, shares = curve
        if positive == 1:  # whose items are those that the next cut-off would add to the first
            cutoffs = -np.append(cutoffs[1:], -np.inf)[::-1]
            shares = 1 - shares[:, ::-1]
        log_priors = self._estimate.rule.log_priors
        log_odds = cutoffs[1:] + np.nan_to_num(log_priors[positive] - log_priors[negative])
        columns = {
            "threshold": np.append(np.inf, scipy.special.expit(log_odds)),
            "sensitivity": shares[positive],
            "specificity": 1 - shares[negative],
        }
        return pd.DataFrame(columns)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        kind: Literal["roc", "confusion", "calibration"] | None = None,
    ) -> Axes:
        """Draw the ROC curve, the table of decisions, or the calibration of the posteriors.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.
        kind : {"roc", "confusion", "calibration"}, optional
            By default "roc" where there is a curve, and otherwise "confusion". "calibration" sets
            the positive group's posterior, or with more groups each row's largest, against how
            often it came true.

        Returns
        -------
        matplotlib Axes
            The Axes drawn on.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rates = discriminant("species ~ .", datasets.load_iris()).error_rates()
        >>> rates.plot(kind="calibration").get_xlabel()
        'Largest posterior'
        """
        return plot_rates(self, self._estimate, ax, kind)

    def summary(self) -> Summary:
        """Report the decisions, the errors and the headline figures, with their limits.

        Returns
        -------
        Summary
            With two groups, each is shown as the positive one unless `positive=` named one.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("species ~ .", datasets.load_iris()).error_rates().summary().title
        'Error Rates'
        """
        roles = [self]
        if len(self._groups) == 2 and self._named_positive is None:
            roles = [replace(self, _named_positive=group) for group in (1, 0)]
        return rates_summary(self, roles, self._estimate.rule, self._notes)

    @property
    def _sides(self) -> tuple[int, int]:
        """The positions of the positive and the negative group."""
        if len(self._groups) > 2:
            raise DiscriminantError(
                "Sensitivity and its kin are for two groups. Use by_group or matrix."
            )
        positive = 1 if self._named_positive is None else self._named_positive
        return positive, 1 - positive

    def _predictive_value(self, group: int) -> float | None:
        called = self._estimate.rule.priors * self._estimate.matrix[:, group]
        return float(called[group] / called.sum()) if called.sum() > 0 else None

    def _at_priors(self, by_group: Array) -> float:
        absent = np.isnan(self._estimate.matrix[:, 0])
        return weighted_mean(np.where(absent, np.nan, by_group), self._estimate.rule.priors)

    def _by_outcome(self, values: Array) -> pd.DataFrame:
        columns = pd.Index([*self._groups.values, *self._outcomes], tupleize_cols=False)
        return pd.DataFrame(values, self._groups.index.copy(), columns, copy=True)
