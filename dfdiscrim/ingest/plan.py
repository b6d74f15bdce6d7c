"""A formula's factors, from their draft to what they learn of the training rows."""

import itertools
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.design import Design, code
from dfdiscrim.formula.expressions import Column
from dfdiscrim.formula.factors import Factor
from dfdiscrim.formula.learning import (
    Declared,
    Passes,
    TrainingRows,
    draft,
    draft_response,
    learn,
    with_levels,
)
from dfdiscrim.formula.matrix import rows_without_terms
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import Levels
from dfdiscrim.ingest.labelled import Labelled
from dfdiscrim.ingest.request import Request


@dataclass(frozen=True, eq=False)
class Plan:
    """A formula's factors as learned so far, and what C() declares of each."""

    request: Request
    terms: tuple[tuple[int, ...], ...]
    response: Factor | None
    groups_declared: bool
    factors: tuple[Factor, ...]
    declared: tuple[Declared | None, ...]

    @classmethod
    def drafted(cls, request: Request, formula: Formula, columns: Columns) -> Plan:
        response = None
        response_declared = None
        if formula.response:
            response, response_declared = draft_response(*formula.response, columns)
        drafts = [draft(name, tree, columns) for name, tree in formula.factors]
        return cls(
            request,
            formula.terms,
            response,
            groups_declared=response_declared is not None,
            factors=tuple(factor for factor, _ in drafts),
            declared=tuple(declared for _, declared in drafts),
        )

    @property
    def only_numeric_columns(self) -> bool:
        """Whether every factor is a numeric column as it stands, which leaves nothing to learn."""
        return all(map(_is_bare_number, self.factors, self.declared))

    @cached_property
    def _bare(self) -> tuple[Hashable, ...]:
        """The labels of the numeric columns that are terms as they stand."""
        alone = [term[0] for term in self.terms if len(term) == 1]
        inputs = (
            self.factors[position].inputs
            for position in alone
            if _is_bare_number(self.factors[position], self.declared[position])
        )
        return tuple(itertools.chain.from_iterable(inputs))

    def labelled(self, columns: Columns) -> Labelled:
        if self._bare:
            columns.side_by_side(self._bare)  # before the search for gaps asks for each alone
        request = self.request
        group = self.response or request.group
        return Labelled(columns, group, request.weights, request.subject, request.whole_weights)

    def usable(self, labelled: Labelled) -> Array:
        """The counted rows that have every term, or under missing="use" at least one."""
        if self.request.keeps_gaps:
            lacking = rows_without_terms(self.factors, self.terms, labelled.columns)
            return labelled.counted & ~lacking
        return labelled.complete(self.factors)

    def training_rows(self, labelled: Labelled, usable: Array, name: Hashable) -> TrainingRows:
        """The `usable` rows that the factor of this name learns from."""
        factor = next(factor for factor in self.factors if factor.name == name)
        rows = self._having(factor, labelled, np.flatnonzero(usable))
        weights = None if labelled.weights is None else labelled.weights[rows]
        return TrainingRows(labelled.columns, rows, weights)

    def learn_factors(
        self, labelled: Labelled, usable: Array, passes: Passes, known: Container[int] = ()
    ) -> dict[int, Factor]:
        """By position, each factor that is not yet `known` and has a value in a `usable` row."""
        usable_rows = np.flatnonzero(usable)
        learned = {}
        for position, factor in enumerate(self.factors):
            if position in known:
                continue
            rows = self._having(factor, labelled, usable_rows)
            if len(rows):
                declared = self.declared[position]
                learned[position] = learn(factor, declared, labelled.columns, rows, passes)
        return learned

    def _having(self, factor: Factor, labelled: Labelled, usable_rows: Array) -> Array:
        if not self.request.keeps_gaps:
            return usable_rows
        return usable_rows[labelled.complete([factor])[usable_rows]]

    def with_factors(self, learned: dict[int, Factor], labelled: Labelled) -> Plan:
        """The plan with every factor learned, or an error that describes `labelled`."""
        if not learned:
            raise self.no_rows(labelled)
        for position, factor in enumerate(self.factors):
            if position not in learned:
                raise never_present(factor)
        return replace(self, factors=tuple(learned[position] for position in sorted(learned)))

    def design(self, levels: dict[int, Levels], *, indicators: bool = False) -> Design:
        """The design, given the levels seen of each categorical factor.

        With `indicators`, every level gets a column in place of the formula's contrasts.
        """
        factors = list(self.factors)
        for position, seen in levels.items():
            if indicators:
                factors[position] = replace(factors[position], levels=seen)
            else:
                factors[position] = with_levels(factors[position], seen, self.declared[position])
        contrasts = {
            position: declared.contrast
            for position, declared in enumerate(self.declared)
            if declared
        }
        return code(self.request.formula, factors, self.terms, None if indicators else contrasts)

    def gaps_in_words(self, labelled: Labelled, used: Array) -> str:
        rows = labelled.total(np.ones(labelled.columns.rows, dtype=bool))
        gaps = labelled.losses(self.factors, used).in_words()
        return f"Of {rows:,} rows, {gaps}." if gaps else f"The frame has {rows:,} rows."

    def no_rows(self, labelled: Labelled) -> DiscriminantError:
        if labelled.columns.rows and labelled.weights is not None and not labelled.weights.any():
            return DiscriminantError("Every weight is 0. Give some rows a weight of 1 or more.")
        gaps = self.gaps_in_words(labelled, np.zeros(labelled.columns.rows, dtype=bool))
        if self.request.keeps_gaps:
            return DiscriminantError(
                f"No row has both a group and a predictor. {gaps} Fill in the gaps."
            )
        return DiscriminantError(
            f"No row is complete. {gaps} Fill in the gaps, or leave those columns out."
        )


def _is_bare_number(factor: Factor, declared: Declared | None) -> bool:
    return factor.is_bare and declared is None and all(factor.inputs.values())


def never_present(factor: Factor) -> DiscriminantError:
    return DiscriminantError(
        f"{factor.name!r} is missing in every row that has a group. Leave it out of the formula."
    )


def reads_one_row_at_a_time(response: Factor, labelled: Labelled) -> bool:
    """Whether the response would mean the same on other rows, as x > x.median() would not."""
    if isinstance(response.tree, Column) or not labelled.counted.any():
        return True
    rows = np.flatnonzero(labelled.counted)

    def passes(_: Hashable) -> Iterator[TrainingRows]:
        yield TrainingRows(labelled.columns, rows, None)

    try:
        learn(response, Declared(), labelled.columns, rows, passes)
    except DiscriminantError:
        return False
    return True
