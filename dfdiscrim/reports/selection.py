"""The part of a summary that says which terms screening and stepwise selection kept."""

from typing import TYPE_CHECKING

from dfdiscrim.fit import Fit
from dfdiscrim.output.document import Text
from dfdiscrim.output.summary import shortened
from dfdiscrim.reports.notes import Content, Note
from dfdiscrim.training.selection import Stepwise

if TYPE_CHECKING:
    from dfdiscrim.results.result import DiscriminantResult


def selection_sections(result: DiscriminantResult, fit: Fit) -> Content:
    specification = fit.specification
    if not specification.selects:
        return []
    # A step's p-value is the least of many, so it is a threshold and not a test.
    steps = result.steps.drop(columns="pvalue").dropna(axis=1, how="all")
    content: Content = []
    if specification.screening is not None:
        kept = sum(step.action == "screen" for step in fit.classifier.steps)
        title = f"Screening kept {kept:,} of {len(fit.design.term_names):,} terms by one-way F"
        if specification.screening.top == "auto":
            title += ", a number chosen by held-out score"
        if specification.stepwise is None:
            table = steps.drop(columns="action")
            content.append(shortened(title, table, "fit.steps", own_rows=True))
        else:
            content.append(Text("", [f"{title}."]))
    if specification.stepwise is not None and len(steps):
        footer = _thresholds(specification.stepwise)
        title = "Stepwise selection"
        content.append(shortened(title, steps, "fit.steps", own_rows=True, footer=footer))
    if fit.data.has_gaps:
        content.append(Note("Terms were selected on the complete rows, and then fitted on all."))
    return content


def _thresholds(stepwise: Stepwise) -> str:
    name = "p" if stepwise.by == "pvalue" else "F"
    limits = []
    if stepwise.direction != "backward":
        limits.append(f"{name} = {stepwise.enter:g} to enter")
    if stepwise.direction != "forward":
        limits.append(f"{name} = {stepwise.stay:g} to stay")
    return (
        f"Selected at {' and '.join(limits)}. Each step takes the most extreme of several terms, "
        "so its F is no test of significance."
    )
