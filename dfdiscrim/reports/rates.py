"""The tables of error rates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dfdiscrim.decision.rule import ATYPICAL, DOUBTFUL, Rule
from dfdiscrim.output.document import DECIMALS, Brief, Facts, Number, Section, Table, Text
from dfdiscrim.output.summary import Summary, shortened
from dfdiscrim.reports.doubt import describe_bounds

if TYPE_CHECKING:
    from dfdiscrim.results.rates import ErrorRates

_MOST_GROUPS_IN_TABLE = 8
_MOST_GROUPS_IN_ORDER = 14
_MISTAKES_SHOWN = 6
_LIMITS = ["ci_low", "ci_high"]


def rates_summary(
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
        footer = f"As a test for {_negative(rates)}, sensitivity and specificity change places."
        footer = " ".join([*_on_withheld(rates, digits), footer])
        sections.append(Table(title, figures, footer, rates=True, own_rows=True))
    return sections


def _has_costs(rule: Rule) -> bool:
    return bool((rule.costs != 1 - np.eye(len(rule.priors))).any())


def _printable(rates: ErrorRates) -> pd.DataFrame:
    """The intervals, without limits that are missing or that surround an optimistic figure."""
    intervals = rates.intervals
    if rates.method == "apparent" or intervals["ci_low"].isna().all():
        return intervals.drop(columns=_LIMITS)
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


def _decisions(rates: ErrorRates, owner: str) -> Section:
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
    totals = intervals.loc["total"].rename({"estimate": "error"}).to_dict()
    if "ci_low" in totals:
        title += ", with 95% limits"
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
        low, high = map(percent, intervals.loc["accuracy", _LIMITS])
        text += f" (95% limits {low} to {high})"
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
    positive = rates.matrix.index.tolist().index(rates.positive)
    figures = [
        f"{name} is {matrix[group, group] / decided[group]:.{digits}f}"
        for name, group in (("sensitivity", positive), ("specificity", 1 - positive))
        if decided[group] > 0
    ]
    if figures:
        sentences.append(f"Among the {items} that were decided, {' and '.join(figures)}.")
    return sentences


def _negative(rates: ErrorRates) -> object:
    first, second = rates.matrix.index
    return second if first == rates.positive else first


def _figure(value: float) -> Number:
    return Number(value, f"{value:.{DECIMALS}f}")
