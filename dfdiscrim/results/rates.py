"""A rule's error rates: the record, its summary and its plots.

`rate_methods.py` chooses a method and makes the estimate. Nearly every figure here is a function of
its matrix of P(assigned | true).
"""

# So that inspect.signature does not import matplotlib, which is optional, to resolve Axes.
from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.axes import Axes
lazy from statsmodels.stats.inter_rater import cohens_kappa

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.frames.labels import Levels
from dfdiscrim.model.rule import ATYPICAL, DOUBTFUL, Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.output import rate_plots
from dfdiscrim.output.document import DECIMALS, Brief, Facts, Number, Section, Table, Text
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.results.doubt import describe_bounds
from dfdiscrim.validation.counting import calibration, errors_of, weighted_mean
from dfdiscrim.validation.estimate import NO_INTERVAL, Estimate


@dataclass(frozen=True, eq=False, repr=False)
class ErrorRates(Record):
    """How often a rule errs, with 95% confidence intervals. `error_rates` returns one.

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

    # Tables

    @property
    def matrix(self) -> pd.DataFrame:
        """P(assigned | true), with true groups as rows and a column for each outcome."""
        return self._by_outcome(self._estimate.matrix)

    @property
    def confusion(self) -> pd.DataFrame | None:
        """The counts of one run, laid out as `matrix`. None for theory and the bootstrap."""
        run = self._estimate.run
        if run is None or self.method == "bootstrap":
            return None
        return self._by_outcome(run.confusion)

    @property
    def by_group(self) -> pd.DataFrame:
        """Each group's `error`, share `doubtful`, and the error's 95% confidence interval.

        The interval is `ci_low` to `ci_high`, and is NaN for theory. With `min_typicality` there is
        also the share `atypical`.
        """
        matrix = self._estimate.matrix
        withheld = matrix[:, len(matrix) :]
        is_atypical = np.array([outcome == ATYPICAL for outcome in self._outcomes], dtype=bool)
        columns = {"error": errors_of(matrix), "doubtful": withheld[:, ~is_atypical].sum(axis=1)}
        if is_atypical.any():
            columns[ATYPICAL] = withheld[:, is_atypical].sum(axis=1)
        columns["ci_low"], columns["ci_high"] = self._estimate.error_intervals
        return pd.DataFrame(columns, self._groups.index.copy())

    @property
    def intervals(self) -> pd.DataFrame:
        """The headline figures' `estimate`, with a 95% confidence interval, `ci_low` to `ci_high`.

        The rows are `total` and `accuracy`, and for two groups also `auc`, `sensitivity`,
        `specificity`, `ppv` and `npv`. Theory has NaN for intervals.
        """
        estimate = self._estimate
        figures: dict[str, tuple[float | None, ...]] = {
            "total": (self.total, *estimate.total_interval()),
            "accuracy": (self.accuracy, *estimate.accuracy_interval()),
        }
        if len(self._groups) == 2:
            positive, negative = self._sides
            figures["auc"] = (self.auc, *estimate.area_interval())
            figures["sensitivity"] = (self.sensitivity, *estimate.correct_intervals[:, positive])
            figures["specificity"] = (self.specificity, *estimate.correct_intervals[:, negative])
            for name, group in (("ppv", positive), ("npv", negative)):
                value = self._predictive_value(group)
                interval = NO_INTERVAL if value is None else estimate.predictive_interval(group)
                figures[name] = (value, *interval)
        values = np.array(list(figures.values()), dtype=float)
        return pd.DataFrame(values, list(figures), ["estimate", "ci_low", "ci_high"])

    @property
    def nobs(self) -> int | None:
        """The rows scored in one run, counting weights. None for theory."""
        run = self._estimate.run
        return None if run is None else int(run.confusion.sum())

    @property
    def repeats(self) -> int:
        """The number of runs of folds that were averaged, which is 1 for other methods."""
        return max(len(self._estimate.runs), 1)

    # Overall figures

    @property
    def total(self) -> float:
        """The error rate, weighted by the priors."""
        return self._at_priors(errors_of(self._estimate.matrix))

    @property
    def withheld(self) -> float:
        """The share that is doubtful or atypical, weighted by the priors."""
        matrix = self._estimate.matrix
        return self._at_priors(matrix[:, len(matrix) :].sum(axis=1))

    @property
    def atypical(self) -> float:
        """The part of `withheld` that is atypical."""
        if ATYPICAL not in self._outcomes:
            return 0.0
        column = len(self._groups) + self._outcomes.index(ATYPICAL)
        return self._at_priors(self._estimate.matrix[:, column])

    @property
    def expected_cost(self) -> float:
        """The mean cost of an item. Withholding is free."""
        matrix = self._estimate.matrix
        return self._at_priors((matrix[:, : len(matrix)] * self._estimate.rule.costs).sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The share of all rows that go to their own group. Theory weights by the priors."""
        return float(self._estimate.joint.trace())

    @property
    def decided_accuracy(self) -> float | None:
        """The `accuracy` among the rows that are not withheld, or None if all are."""
        decided = self._estimate.joint[:, : len(self._groups)].sum()
        return float(self.accuracy / decided) if decided > 0 else None

    @property
    def chance(self) -> float:
        """The `accuracy` that the same outcomes would have if they were dealt out at random."""
        joint = self._estimate.joint
        return float(joint.sum(axis=1) @ joint.sum(axis=0)[: len(joint)])

    @property
    def kappa(self) -> float | None:
        """Cohen's (`accuracy` - `chance`) / (1 - `chance`), or None if chance is certain."""
        if self.chance >= 1:
            return None
        # No row is truly doubtful or atypical, so those outcomes get rows of zeros.
        square = np.pad(self._estimate.joint, [(0, len(self._outcomes)), (0, 0)])
        return float(cohens_kappa(square, return_results=False))

    @property
    def log_loss(self) -> float | None:
        """The mean of -log(posterior of the true group), weighted by the priors.

        Withheld rows count too. None for theory.
        """
        losses = self._estimate.losses
        return None if losses is None else self._at_priors(losses.log)

    @property
    def brier(self) -> float | None:
        """The posteriors' mean squared error, weighted by the priors. None for theory.

        It is that of one group's posterior if there are two, and otherwise the sum over groups.
        """
        losses = self._estimate.losses
        return None if losses is None else self._at_priors(losses.brier)

    @property
    def posteriors(self) -> pd.DataFrame | None:
        """Each row's posteriors as it was scored, or NaN if it was not. None for theory."""
        if self._estimate.run is None:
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
        """What set the doubtful bounds, if there are any."""
        bounds = self._estimate.rule.bounds
        return bounds.method if bounds else None

    # The rule as a diagnostic test, for two groups

    @property
    def positive(self) -> Hashable:
        """Of two groups, the one that counts as positive: the second, unless one was named."""
        return self._groups.values[self._sides[0]]

    @property
    def sensitivity(self) -> float:
        """The share of the positive group that is assigned to it."""
        return float(self._estimate.matrix.diagonal()[self._sides[0]])

    @property
    def specificity(self) -> float:
        """The share of the negative group that is assigned to it."""
        return float(self._estimate.matrix.diagonal()[self._sides[1]])

    @property
    def ppv(self) -> float | None:
        """The positive predictive value at the priors, or None if nothing is called positive."""
        return self._predictive_value(self._sides[0])

    @property
    def npv(self) -> float | None:
        """The negative predictive value at the priors, or None if nothing is called negative."""
        return self._predictive_value(self._sides[1])

    @property
    def auc(self) -> float | None:
        """The area under two groups' ROC curve, or None where the method gives none.

        With resampling it compares only rows that were held out together, so it may exceed the
        area under `roc`, which pools the scores of different refits.
        """
        return self._estimate.area

    @property
    def roc(self) -> pd.DataFrame | None:
        """Two groups' ROC curve, or None where the method gives none.

        Each row has the `sensitivity` and `specificity` of calling an item positive from a
        posterior of `threshold` upward. The first calls none positive.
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

    # Reports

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
        return _plot(self, self._estimate, ax, kind)

    def summary(self) -> Summary:
        """Report the decisions, the errors and the headline figures, with their intervals.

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
        return _own_summary(self, roles, self._estimate.rule, self._notes)

    @property
    def _sides(self) -> tuple[int, int]:
        """The positions of the positive and the negative group."""
        if len(self._groups) > 2:
            raise DiscriminantError(
                "Sensitivity and the like are for two groups. Use by_group or matrix."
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


# What a summary says

_MOST_GROUPS_IN_TABLE = 8  # of more, only the commonest mistakes are printed
_MISTAKES_SHOWN = 6
_MOST_GROUPS_IN_ORDER = 14  # of more, the worst come first
_INTERVAL_ENDS = ["ci_low", "ci_high"]


def _own_summary(
    rates: ErrorRates, roles: Sequence[ErrorRates], rule: Rule, notes: Sequence[str]
) -> Summary:
    """The record's own report. `roles` are the same rates, one for each positive group."""
    intervals = _printable(rates)
    sections: list[Section] = [
        Facts(_facts(rates, rule)),
        _decisions(rates, ""),
        _errors(rates, intervals, None, ""),
        Text("", [_correct(rates, intervals, DECIMALS)]),
    ]
    if len(rule.priors) == 2:
        sections += [_as_a_test(role, rule) for role in roles]
    if len(roles) > 1 and rates.method != "exact":  # whose calls take no priors
        notes = [
            *notes,
            "Name the group to detect with positive=, and its prevalence with priors=.",
        ]
    if notes:
        sections.append(Text("", notes))
    return Summary("Error Rates", sections)


def rates_sections(
    rates: ErrorRates, beside: ErrorRates | None, rule: Rule, owner: str, digits: int = DECIMALS
) -> list[Section]:
    """The error rates in a fit's summary, with normal theory's errors `beside` them.

    `owner` is the call that gives `rates`, and `digits` the decimals of a share in prose.
    """
    intervals = _printable(rates)
    overall = _correct(rates, intervals, digits)
    if _has_costs(rule):
        overall += f" The expected cost of an item is {rates.expected_cost:.4g}."
    sections = [
        _decisions(rates, owner),
        _errors(rates, intervals, beside, owner),
        Text("", [overall]),
    ]
    groups = rates.matrix.index
    if len(groups) == 2:
        figures = intervals.loc[["sensitivity", "specificity", "auc"]].dropna(how="all")
        title = f"As a test for {rates.positive}"
        _, negative = rates._sides
        footer = f"As a test for {groups[negative]}, sensitivity and specificity change places."
        footer = " ".join([*_on_withheld(rates, digits), footer])
        sections.append(Table(title, figures, footer, rates=True, own_rows=True))
    return sections


def _printable(rates: ErrorRates) -> pd.DataFrame:
    """The figures, without intervals that are missing or that surround an optimistic estimate."""
    intervals = rates.intervals
    if rates.method == "apparent" or intervals["ci_low"].isna().all():
        return intervals.drop(columns=_INTERVAL_ENDS)
    return intervals


def _facts(rates: ErrorRates, rule: Rule) -> list[tuple[str, str | Number]]:
    groups = len(rule.priors)
    facts: list[tuple[str, str | Number]] = [("Method", rates.description)]
    if rule.nearest:
        facts.append(("Rule", "centour"))
    facts.append(("Total error", _figure(rates.total)))
    if rates.matrix.shape[1] > groups:
        facts.append(("Withheld", _figure(rates.withheld)))
    if _has_costs(rule):
        facts.append(("Expected cost", _figure(rates.expected_cost)))
    for name, loss in (("Log loss", rates.log_loss), ("Brier score", rates.brier)):
        if loss is not None:
            facts.append((name, _figure(loss)))
    if rule.bounds:
        facts.append(("Doubt", describe_bounds(rule.bounds)))
    return facts


def _has_costs(rule: Rule) -> bool:
    return bool((rule.costs != 1 - np.eye(len(rule.priors))).any())


def _figure(value: float) -> Number:
    return Number(value, f"{value:.{DECIMALS}f}")


def _decisions(rates: ErrorRates, owner: str) -> Section:
    """The confusion matrix, or the chances of each outcome where there are no counts."""
    confusion = rates.confusion
    table = rates.matrix if confusion is None else confusion
    source = rates.description
    which_run = ""
    if rates.repeats > 1:
        source = "one typical run"
        which_run = f"Of the {rates.repeats} runs, this one has the total error nearest the mean."
    title = f"Decisions, {source} (rows: true group; columns: assigned)"
    whole = Table(title, table, which_run, rates=True, labels_from=0)
    groups = len(table)
    if groups <= _MOST_GROUPS_IN_TABLE:
        return whole

    # A large table prints as its commonest mistakes, and is exported whole.
    mistakes = np.nan_to_num(table.to_numpy()[:, :groups])
    np.fill_diagonal(mistakes, 0)
    worst = np.argsort(-mistakes, axis=None, kind="stable")
    worst = worst[: min(_MISTAKES_SHOWN, np.count_nonzero(mistakes))]
    cells = np.unravel_index(worst, mistakes.shape)
    index = pd.MultiIndex([table.index] * 2, cells, names=["true", "assigned"])
    frame = pd.DataFrame({"share" if confusion is None else "rows": mistakes[cells]}, index)
    footer = f"For the whole table see {owner}.{'matrix' if confusion is None else 'confusion'}."
    commonest = Table(
        f"Commonest mistakes, {source}", frame, f"{which_run} {footer}".lstrip(), rates=True
    )
    return Brief([commonest], lambda: [whole])


def _errors(
    rates: ErrorRates, intervals: pd.DataFrame, beside: ErrorRates | None, owner: str
) -> Table:
    title = f"Error rates, {rates.description}"
    footer = "Total is weighted by the priors."

    # The totals decide the columns: the error, its interval, and each kind of withholding.
    totals = intervals.loc["total"].rename({"estimate": "error"}).to_dict()
    if "ci_low" in totals:
        title += ", with 95% confidence intervals"
    by_group = rates.by_group
    outcomes = rates.matrix.columns[len(by_group) :].tolist()
    atypical = rates.atypical if ATYPICAL in outcomes else 0
    if set(outcomes) - {ATYPICAL}:
        totals[DOUBTFUL] = rates.withheld - atypical
    if ATYPICAL in outcomes:
        totals[ATYPICAL] = atypical
    table = by_group[list(totals)]
    if beside:
        table = table.assign(**{beside.description: beside.by_group["error"]})
        totals[beside.description] = beside.total
        footer += " Normal theory is optimistic."

    # A row for each group, and the totals last.
    if len(table) > _MOST_GROUPS_IN_ORDER:
        table = table.sort_values("error", ascending=False, kind="stable")
        title += ", worst first"
    index = pd.Index([*table.index, "Total"], name=table.index.name, tupleize_cols=False)
    frame = pd.DataFrame(np.vstack([table.to_numpy(), list(totals.values())]), index, table.columns)
    return shortened(title, frame, f"{owner}.by_group", rates=True, totals=1, footer=footer)


def _correct(rates: ErrorRates, intervals: pd.DataFrame, digits: int) -> str:
    """Percent correct against chance, as a sentence."""

    def percent(share: float) -> str:
        return f"{share:.{max(digits - 2, 0)}%}"

    items = "items" if rates.nobs is None else f"{rates.nobs:,} rows"
    text = f"Correct: {percent(rates.accuracy)} of {items}"
    if "ci_low" in intervals:
        low, high = map(percent, intervals.loc["accuracy", _INTERVAL_ENDS])
        text += f" (95% CI {low} to {high})"
    text += f", against {percent(rates.chance)} by chance"
    kappa = rates.kappa
    text += "." if kappa is None else f"; kappa {kappa:z.{digits}f}."
    if rates.withheld > 0 and rates.decided_accuracy is not None:
        text += f" Of those not withheld, {percent(rates.decided_accuracy)} are correct."
    return text


def _as_a_test(rates: ErrorRates, rule: Rule) -> Table:
    figures = _printable(rates).loc[["sensitivity", "specificity", "ppv", "npv", "auc"]]
    by_group = zip(rates.matrix.index, rule.priors)
    priors = " and ".join(f"{prior:.4g} for {group}" for group, prior in by_group)
    title = f"With {rates.positive} as the positive group"
    footer = f"Predictive values are at the priors: {priors}."
    footer = " ".join([*_on_withheld(rates, DECIMALS), footer])
    return Table(title, figures.dropna(how="all"), footer, rates=True, own_rows=True)


def _on_withheld(rates: ErrorRates, digits: int) -> list[str]:
    """Sentences for a table of sensitivity and specificity, if anything was withheld."""
    matrix = rates.matrix.to_numpy()
    if not (matrix[:, 2:] > 0).any():
        return []
    items = "items" if rates.nobs is None else "rows"
    sentences = [f"Withheld {items} count against sensitivity and specificity."]
    decided = matrix[:, :2].sum(axis=1)
    positive, negative = rates._sides
    figures = [
        f"{name} is {matrix[group, group] / decided[group]:.{digits}f}"
        for name, group in (("sensitivity", positive), ("specificity", negative))
        if decided[group] > 0
    ]
    if figures:
        sentences.append(f"Among the {items} that were decided, {' and '.join(figures)}.")
    return sentences


# Plots


def _plot(rates: ErrorRates, estimate: Estimate, ax: Axes | None, kind: Any) -> Axes:
    kinds = ["roc"] if estimate.has_curve else []
    kinds.append("confusion")
    if estimate.scan is not None:
        kinds.append("calibration")
    if kind is None:
        kind = kinds[0]
    if not (isinstance(kind, str) and kind in kinds):
        raise DiscriminantError(
            f"kind={kind!r} cannot be drawn for these rates. Use {' or '.join(map(repr, kinds))}."
        )
    if kind == "roc":
        return _roc(rates, estimate, ax)
    if kind == "calibration":
        return _calibration(rates, estimate, ax)
    return _confusion(rates, ax)


def _confusion(rates: ErrorRates, ax: Axes | None) -> Axes:
    matrix = rates.matrix
    # The counts of one run would not match the colours, which are the mean of all.
    counts = rates.confusion if rates.repeats == 1 else None
    return rate_plots.confusion(
        ax,
        list(matrix.index),
        list(matrix.columns),
        matrix.to_numpy(),
        None if counts is None else counts.to_numpy(),
        ["Decisions", rates.description],
    )


def _roc(rates: ErrorRates, estimate: Estimate, ax: Axes | None) -> Axes:
    """A rule that withholds is two points: one for each way to count the withheld items."""
    curve = rates.roc
    assert curve is not None
    positive, negative = rates._sides
    matrix = estimate.matrix
    sensitivity = f"sensitivity {rates.sensitivity:.2f}"
    specificity = f"specificity {rates.specificity:.2f}"
    strict = (matrix[negative, positive], rates.sensitivity)
    points = {f"this rule: {sensitivity},\n{specificity}": strict}
    if matrix[:, 2:].any():
        lenient = (1 - rates.specificity, 1 - matrix[positive, negative])
        points = {
            f"withheld as negative:\n{sensitivity}": strict,
            f"withheld as positive:\n{specificity}": lenient,
        }
    return rate_plots.roc(
        ax,
        1 - curve["specificity"].to_numpy(),
        curve["sensitivity"].to_numpy(),
        "ROC curve" if rates.auc is None else f"AUC {rates.auc:.3f}",
        points,
        [f"Detecting {rates.positive}", rates.description],
    )


_RARE_PRIOR = 0.1  # below it, posteriors crowd into a corner of linear axes


def _calibration(rates: ErrorRates, estimate: Estimate, ax: Axes | None) -> Axes:
    assert estimate.scan is not None and estimate.sizes is not None
    positive = None
    labels = ("Largest posterior", "Share that is in that group")
    if estimate.groups == 2:
        positive, _ = rates._sides
        labels = (f"Posterior of {rates.positive}", f"Share that is {rates.positive}")
    row_weights = estimate.rule.priors / np.maximum(estimate.sizes, 1)
    is_rare = estimate.groups == 2 and 0 < estimate.rule.priors.min() < _RARE_PRIOR
    bins = calibration(estimate.scan, row_weights, positive, for_log_odds=is_rare)
    title = ["Calibration, with the groups at their priors", rates.description]
    ax = rate_plots.calibration(ax, bins.stated, bins.observed, bins.shares, labels, title)
    return rate_plots.on_log_odds(ax, [*bins.stated, *bins.observed]) if is_rare else ax
