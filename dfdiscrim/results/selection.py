"""Refitting on some of the terms."""

from dataclasses import replace
from typing import Any

import pandas as pd

from dfdiscrim.arguments import number, one_of, whole
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.options import position_of
from dfdiscrim.training.screening import Screening
from dfdiscrim.training.selection import CRITERIA, DIRECTIONS, LARGEST_THRESHOLD, Step, Stepwise

_USUAL_THRESHOLDS = {"pvalue": (0.15, 0.15), "F": (3.84, 2.71)}  # SAS's and SPSS's


def stepwise(
    fit: Fit, direction: str, enter: Any, stay: Any, keep: Any, max_terms: Any, by: str
) -> Fit:
    _check_can_select(fit, "stepwise()")
    usual_enter, usual_stay = _USUAL_THRESHOLDS[one_of("by", by, CRITERIA)]
    terms = Levels(None, fit.design.term_names)
    named = keep if pd.api.types.is_list_like(keep) else [keep]
    kept = tuple(position_of("keep", term, terms, "term") for term in named)
    if max_terms is not None and whole("max_terms", max_terms, 1) < len(set(kept)):
        raise DiscriminantError(
            f"keep= names {len(set(kept))} terms, and max_terms is {max_terms}. Raise max_terms."
        )
    selection = Stepwise(
        one_of("direction", direction, DIRECTIONS),
        number("enter", usual_enter if enter is None else enter, 0, LARGEST_THRESHOLD[by]),
        number("stay", usual_stay if stay is None else stay, 0, LARGEST_THRESHOLD[by]),
        kept,
        None if max_terms is None else int(max_terms),
        by,
    )
    return fit.retrained(replace(fit.specification, stepwise=selection))


def screen(fit: Fit, top: Any) -> Fit:
    _check_can_select(fit, "screen()")
    if isinstance(top, str):
        one_of("top", top, ("auto",))
        fit.data.rows('screen(top="auto")', "Give a number, such as top=50.")
    else:
        top = whole("top", top, 1)
    return fit.retrained(replace(fit.specification, screening=Screening(top)))


def steps(fit: Fit) -> pd.DataFrame:
    """Those of stepwise selection or, without that, of screening."""
    is_stepwise = fit.specification.stepwise is not None
    shown = [step for step in fit.classifier.steps if (step.action != "screen") == is_stepwise]
    rows = [(fit.design.term_names[step.term], *step[1:]) for step in shown]
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="step"), Step._fields)
    if fit.origin.has_subjects:  # they would count a subject's rows as independent
        table["pvalue"] = float("nan")
    return table


def _check_can_select(fit: Fit, what: str) -> None:
    fit.need_counts(what)
    if fit.classifier.covariance.known is not None:
        raise DiscriminantError(
            f'{what} is for an estimated covariance. Fit with covariance="pooled".'
        )
    if fit.specification.needs_rows:
        fit.data.rows(f"For this rule, {what}", "Refit on the data.")
    if fit.data.has_gaps:
        fit.data.rows(f"On data with gaps, {what}", "Refit on the data.")
