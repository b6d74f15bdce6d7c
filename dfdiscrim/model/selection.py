"""Selecting terms: stepwise by Wilks' lambda, or screening each term on its own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, complete_rows
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.rank_check import usable_columns
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.steps import ColumnMap, Move, Step
from dfdiscrim.stats.partial_wilks import Moves, WilksModel

DIRECTIONS = ("both", "forward", "backward")
CRITERIA = ("pvalue", "F")
LARGEST_THRESHOLD = {"pvalue": 1.0, "F": 1e300}

_COST_PER_CANDIDATE = 0.12  # in trainings
_LEAST_TOLERANCE_BY_F = 0.001  # SPSS's


@dataclass(frozen=True)
class Stepwise(Step):
    """`enter` and `stay` are thresholds for a term's partial p-value or, as `by` says, its F."""

    direction: str
    enter: float
    stay: float
    keep: tuple[int, ...]
    max_terms: int | None = None
    by: str = "pvalue"

    name: ClassVar[str] = "stepwise"
    stage: ClassVar[int] = 2

    def learn(self, data: Dataset) -> ColumnMap:
        """Only a resampled set may end without a term."""
        data, columns = _complete_part(data, "stepwise()")
        if not len(columns):
            return ColumnMap(columns)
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
        return ColumnMap(columns[model.columns], moves=tuple(steps))

    def cost(self, data: Dataset) -> float:
        candidates = min(float(data.moments.counts.sum()), data.moments.width)
        return 1 + _COST_PER_CANDIDATE * candidates

    def _first_terms(self, data: Dataset) -> list[int]:
        terms = data.variables.terms
        is_first = np.isin(terms, self.keep) | (self.direction == "backward")
        if is_first.sum() > data.moments.df:
            raise DiscriminantError(
                "Selection cannot start from more columns than rows less groups. Use "
                'direction="forward", with fewer terms in keep=.'
            )
        return np.unique(terms[is_first]).tolist()

    def _removal(self, model: WilksModel) -> Move | None:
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

    def _entry(self, model: WilksModel) -> Move | None:
        """The most significant term that may enter."""
        if self.direction == "backward" or len(model.inside) == self.max_terms:
            return None
        moves = model.entries(_LEAST_TOLERANCE_BY_F if self.by == "F" else 0)
        steps = _leading_steps(model, moves, "enter")
        passing = [step for step in steps if self._passes(step, self.enter)]
        return min(passing, key=_weakness, default=None)

    def _passes(self, step: Move, threshold: float) -> bool:
        return threshold <= step.F if self.by == "F" else step.pvalue <= threshold


def _complete_part(data: Dataset, what: str) -> tuple[Dataset, Array]:
    """The complete rows on the columns that vary among them, and those columns."""
    complete = complete_rows(data, what)
    if complete is data:
        return data, np.arange(data.moments.width)
    columns = usable_columns(replace(complete, resampled=True), full_rank=False)
    return complete.of_columns(columns), columns


def _leading_steps(model: WilksModel, moves: Moves, action: str) -> list[Move]:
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
        steps.append(Move(int(leader.terms), action, wilks, float(f), float(pvalue)))
    return steps


def _weakness(step: Move) -> tuple[float, float]:
    return step.pvalue, -step.F  # F decides where p-values underflow


def _take(step: Move, model: WilksModel) -> Move:
    """Move the term, and note its tolerance while it is in the model."""
    if step.action == "enter":
        model.enter(step.term)
    tolerance = model.tolerance(step.term)
    if step.action == "remove":
        model.remove(step.term)
    return step._replace(tolerance=tolerance)


@dataclass(frozen=True)
class Screening(Step):
    """Keeps the `top` terms by their one-way tests, and also those that stepwise is to `keep`."""

    top: int | Literal["auto"]
    keep: tuple[int, ...] = ()

    name: ClassVar[str] = "screening"
    stage: ClassVar[int] = 1

    @property
    def is_tuned(self) -> bool:
        return self.top == "auto"

    def settings(self, data: Dataset) -> list[Screening]:
        """1, 2, 5, 10, 20, 50 and so on, and then all."""
        terms = len(np.unique(data.variables.terms))
        series = (digit * 10**power for power in range(len(str(terms))) for digit in (1, 2, 5))
        counts = [*(count for count in series if count < terms), terms]
        return [replace(self, top=count) for count in counts]

    def learn(self, data: Dataset) -> ColumnMap:
        ranking = _Ranking(data)
        top = int(self.top)
        return ColumnMap(ranking.columns(top, also=self.keep), moves=ranking.moves(top))

    @classmethod
    def learn_each(cls, steps: Sequence[Screening], data: Dataset) -> Iterator[ColumnMap]:
        """One ranking serves them all, and it alone is on trial."""
        ranking = _Ranking(data)
        return (ColumnMap(ranking.columns(int(step.top))) for step in steps)


def with_selection(specification: Specification, step: Stepwise | Screening) -> Specification:
    """Add the step. Screening must let through the terms that stepwise has to keep."""
    specification = specification.with_step(step)
    screening = specification.step(Screening)
    stepwise = specification.step(Stepwise)
    if screening is None or stepwise is None:
        return specification
    return specification.with_step(replace(screening, keep=stepwise.keep))


class _Ranking:
    """The terms in order of their one-way tests.

    A term of several columns takes Rao's F for its Wilks' lambda, and p-values compare it with
    the others. One with more columns than the degrees of freedom has no test, and is never kept.
    """

    def __init__(self, data: Dataset) -> None:
        self._terms = data.variables.terms
        observed, _ = _complete_part(data, "screen()")
        self._model = WilksModel(observed.moments, observed.variables.terms)
        moves = self._model.entries()
        if (moves.widths == 1).all():
            order = moves.log_wilks.argsort(kind="stable")
        else:
            f, pvalues = self._model.tests(moves)
            order = np.lexsort((-f, pvalues))  # F decides where p-values underflow
        self._moves = moves.where(order)

    def columns(self, count: int, also: tuple[int, ...] = ()) -> Array:
        """Those of the first terms, and `also` of these."""
        return np.flatnonzero(
            np.isin(self._terms, np.append(self._moves.terms[:count], also).astype(int))
        )

    def moves(self, count: int) -> tuple[Move, ...]:
        moves = self._moves.where(np.arange(min(count, len(self._moves.terms))))
        columns = (moves.terms, np.exp(np.minimum(moves.log_wilks, 0)), *self._model.tests(moves))
        rows = zip(*(column.tolist() for column in columns))
        return tuple(Move(term, "screen", *figures) for term, *figures in rows)
