"""Stepwise selection of terms by Wilks' lambda, from the moments alone."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, complete_rows
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.steps import usable_columns
from dfdiscrim.stats.partial_wilks import Moves, WilksModel

DIRECTIONS = ("both", "forward", "backward")
CRITERIA = ("pvalue", "F")
LARGEST_THRESHOLD = {"pvalue": 1.0, "F": 1e300}

_LEAST_TOLERANCE_BY_F = 0.001  # SPSS's


class Step(NamedTuple):
    """`action` is "enter", "remove" or "screen". A `tolerance` that is not known is NaN."""

    term: int
    action: str
    wilks: float
    F: float
    pvalue: float
    tolerance: float = math.nan


@dataclass(frozen=True)
class Stepwise:
    """`enter` and `stay` are thresholds for a term's partial p-value or, as `by` says, its F."""

    direction: str
    enter: float
    stay: float
    keep: tuple[int, ...]
    max_terms: int | None = None
    by: str = "pvalue"

    def choose(self, data: Dataset) -> tuple[Array, tuple[Step, ...]]:
        """The chosen columns and the steps taken. Only a resampled set may end with none."""
        data, columns = observed_part(data, "stepwise()")
        if not len(columns):
            return columns, ()
        model = WilksModel(data.moments, data.variables.terms)
        for term in self._first_terms(data):
            model.enter(term)
        steps = []
        visited = {frozenset(model.inside)}
        while step := self._removal(model) or self._entry(model):
            terms = frozenset(model.inside) ^ {step.term}
            if terms in visited:  # thresholds that let a term in and out again would cycle
                break
            visited.add(terms)
            steps.append(_take(step, model))
        if not (model.inside or data.resampled):
            loosen = "Lower" if self.by == "F" else "Raise"
            raise DiscriminantError(
                "Stepwise selection kept no term: none separates the groups at these thresholds. "
                f"{loosen} enter= and stay=, or name a term in keep=."
            )
        return columns[model.columns], tuple(steps)

    def _first_terms(self, data: Dataset) -> list[int]:
        terms = data.variables.terms
        is_first = np.isin(terms, self.keep) | (self.direction == "backward")
        if is_first.sum() > data.moments.df:
            raise DiscriminantError(
                "Selection cannot start from more columns than rows less groups. Use "
                'direction="forward", with fewer terms in keep=.'
            )
        return np.unique(terms[is_first]).tolist()

    def _removal(self, model: WilksModel) -> Step | None:
        """The least significant term that may not stay."""
        if self.direction == "forward" or not model.inside:
            return None
        moves = model.removals()
        if self.keep:
            moves = moves.where(~np.isin(moves.terms, self.keep))
        steps = _leading_steps(model, moves, "remove")
        if self.max_terms is None or len(model.inside) <= self.max_terms:
            steps = [step for step in steps if not self._passes(step, self.stay)]
        return max(steps, key=_weakness, default=None)

    def _entry(self, model: WilksModel) -> Step | None:
        """The most significant term that may enter."""
        if self.direction == "backward" or len(model.inside) == self.max_terms:
            return None
        moves = model.entries(_LEAST_TOLERANCE_BY_F if self.by == "F" else 0)
        steps = _leading_steps(model, moves, "enter")
        passing = [step for step in steps if self._passes(step, self.enter)]
        return min(passing, key=_weakness, default=None)

    def _passes(self, step: Step, threshold: float) -> bool:
        return threshold <= step.F if self.by == "F" else step.pvalue <= threshold


def observed_part(data: Dataset, what: str) -> tuple[Dataset, Array]:
    """The complete rows on the columns that vary among them, and those columns."""
    complete = complete_rows(data, what)
    if complete is data:
        return data, np.arange(data.moments.width)
    columns = usable_columns(replace(complete, resampled=True), full_rank=False)
    return complete.of_columns(columns), columns


def _leading_steps(model: WilksModel, moves: Moves, action: str) -> list[Step]:
    """For each width, the best term to move. Among terms of one width, lambda alone decides."""
    removing = action == "remove"
    pick = np.argmax if removing else np.argmin
    steps = []
    for width in np.bincount(moves.widths).nonzero()[0]:
        (places,) = (moves.widths == width).nonzero()
        leader = moves.where(places[pick(moves.log_wilks[places])])
        change = -leader.log_wilks if removing else leader.log_wilks
        wilks = math.exp(min(model.log_wilks + float(change), 0))
        f, pvalue = model.tests(leader, removing=removing)
        steps.append(Step(int(leader.terms), action, wilks, float(f), float(pvalue)))
    return steps


def _weakness(step: Step) -> tuple[float, float]:
    return step.pvalue, -step.F  # F decides where p-values underflow


def _take(step: Step, model: WilksModel) -> Step:
    """Move the term, and note its tolerance while it is in the model."""
    if step.action == "enter":
        model.enter(step.term)
    tolerance = model.tolerance(step.term)
    if step.action == "remove":
        model.remove(step.term)
    return step._replace(tolerance=tolerance)
