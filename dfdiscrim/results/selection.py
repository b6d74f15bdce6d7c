"""Variable selection and tuning: their options, and what a summary says of their choices.

`model/selection.py` and `model/tuning.py` make the choices.
"""

from dataclasses import asdict
from typing import Any

import pandas as pd

from dfdiscrim.arguments import number, one_of, whole
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.normal import Normal
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.model.selection import (
    CRITERIA,
    DIRECTIONS,
    LARGEST_THRESHOLD,
    Screening,
    Stepwise,
    with_selection,
)
from dfdiscrim.model.steps import Move
from dfdiscrim.model.tuning import Score, Tuning
from dfdiscrim.output.document import Content, Note, Text
from dfdiscrim.output.summary import shortened
from dfdiscrim.results.options import position_of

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
    return fit.retrained(with_selection(fit.specification, selection))


def screen(fit: Fit, top: Any) -> Fit:
    _check_can_select(fit, "screen()")
    if isinstance(top, str):
        one_of("top", top, ("auto",))
        fit.data.rows('screen(top="auto")', "Give a number, such as top=50.")
    else:
        top = whole("top", top, 1)
    return fit.retrained(with_selection(fit.specification, Screening(top)))


def _check_can_select(fit: Fit, what: str) -> None:
    fit.data.need_counts(what)
    if fit.classifier.covariance.known is not None:
        raise DiscriminantError(
            f'{what} is for an estimated covariance. Fit with covariance="pooled".'
        )
    if fit.specification.needs_rows:
        fit.data.rows(f"For this rule, {what}")
    if fit.data.has_missing:
        fit.data.rows(f"On data with missing values, {what}")


def steps(fit: Fit) -> pd.DataFrame:
    """Those of stepwise selection or, without that, of screening."""
    is_stepwise = fit.specification.step(Stepwise) is not None
    actions = ("enter", "remove") if is_stepwise else ("screen",)
    shown = [step for step in fit.classifier.column_map.moves if step.action in actions]
    rows = [(fit.design.term_names[step.term], *step[1:]) for step in shown]
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="step"), Move._fields)
    if fit.data.has_subjects:  # they would count a subject's rows as independent
        table["pvalue"] = float("nan")
    return table


# What a summary says


def selection_sections(fit: Fit) -> Content:
    screening = fit.specification.step(Screening)
    stepwise = fit.specification.step(Stepwise)
    if screening is None and stepwise is None:
        return []
    # A step's p-value is the least of many, so it is a threshold and not a test.
    moves = steps(fit).drop(columns="pvalue").dropna(axis=1, how="all")
    content: Content = []

    # Screening has a table of its own only if no stepwise selection follows it.
    if screening is not None:
        kept = sum(step.action == "screen" for step in fit.classifier.column_map.moves)
        title = f"Screening kept {kept:,} of {len(fit.design.term_names):,} terms by one-way F"
        if screening.top == "auto":
            title += ", a number chosen by held-out score"
        if stepwise is None:
            table = moves.drop(columns="action")
            content.append(shortened(title, table, "fit.steps", own_rows=True))
        else:
            content.append(Text("", [f"{title}."]))

    if stepwise is not None and len(moves):
        footer = _thresholds(stepwise)
        title = "Stepwise selection"
        content.append(shortened(title, moves, "fit.steps", own_rows=True, footer=footer))
    if fit.data.has_missing:
        content.append(Note("Terms were selected on the complete rows, and then fitted on all."))
    return content


def _thresholds(stepwise: Stepwise) -> str:
    name = "p" if stepwise.by == "pvalue" else "F"
    thresholds = []
    if stepwise.direction != "backward":
        thresholds.append(f"{name} = {stepwise.enter:g} to enter")
    if stepwise.direction != "forward":
        thresholds.append(f"{name} = {stepwise.stay:g} to stay")
    return (
        f"Selected at {' and '.join(thresholds)}. Each step takes the most extreme of several "
        "terms, so its F is no test of significance."
    )


def tuning_notes(fit: Fit) -> list[str]:
    """What was chosen, and what the ordinary linear rule scored, if there was a choice."""
    tuning = fit.classifier.tuning
    if tuning is None:
        return []
    return [
        f"Cross-validation chose {_choice(fit)} from {tuning.tried} settings, with a Brier score "
        f"(summed over the groups) of {_in_words(tuning.chosen)} at equal priors. "
        f"{_beside_linear(tuning)} The best of many scores is optimistic, so quote the held-out "
        "error rates, which repeat the choice in every fold."
    ]


def _choice(fit: Fit) -> str:
    """As the options that would ask for it."""
    family = fit.classifier.family
    covariance = fit.classifier.covariance
    asked = fit.specification
    if not asked.family.chooses_covariance:
        tuned = [name for name, value in asdict(asked.family).items() if value == "auto"]
        options = [f"{name}={getattr(family, name):g}" for name in tuned]
        if asked.tunes_pooling:
            options.append(f"pooling={covariance.pooling:g}")
        return " and ".join(options)
    options = ['family="normal"' if family == Normal() else f"family={family!r}"]
    if covariance.separate:
        options.append(f'covariance="separate", pooling={covariance.pooling:g}')
    if covariance.shrinks:
        options.append(f"shrinkage={covariance.shrinkage}")
    return ", ".join(options)


def _beside_linear(tuning: Tuning) -> str:
    if tuning.linear is None:
        return "The ordinary linear rule cannot be fitted to the same folds."
    if tuning.linear == tuning.chosen:
        return "That is the ordinary linear rule, and no other setting was clearly better."
    return f"The ordinary linear rule scored {_in_words(tuning.linear)}."


def _in_words(score: Score) -> str:
    return f"{score.brier:.3f} and an error rate of {score.error:.1%}"
