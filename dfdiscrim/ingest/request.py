"""The caller's arguments about the data, and the reading of the formula against a frame."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.errors import DiscriminantError, warn
from dfdiscrim.formula.expressions import Column, columns_of
from dfdiscrim.formula.terms import Formula, parse
from dfdiscrim.formula.tokens import typed_names
from dfdiscrim.frames.tables import ColumnFinder, as_column, get_column, in_formula, is_column_name
from dfdiscrim.ingest.namesakes import column_given, follows_from, namesake


class Size(NamedTuple):
    """The size of a fit: its `groups`, its design `columns`, and the `rows` in use so far.

    `total` takes each row as often as its weight, and is infinite while more chunks may follow.
    """

    groups: int
    columns: int
    rows: float
    total: float


@dataclass(frozen=True)
class Request:
    """`group`, `weights` and `subject` are each None, a column name or one value per row.

    `missing` is "drop", "raise" or "use". `admit` refuses a Size, or says whether to gather each
    group's own scatter. Without `whole_weights`, the weights are an array that has been checked.
    """

    formula: str
    group: Any
    weights: Any
    missing: str
    admit: Callable[[Size], bool]
    subject: Any = None
    whole_weights: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise DiscriminantError(
                'The formula comes first, as text such as "group ~ x + y", '
                f"not as {type(self.formula).__name__}."
            )

    @property
    def keeps_gaps(self) -> bool:
        return self.missing == "use"

    @property
    def per_row_arguments(self) -> dict[str, Any]:
        """Those of group=, weights= and subject= that were given."""
        arguments = {"group": self.group, "weights": self.weights, "subject": self.subject}
        return {name: value for name, value in arguments.items() if value is not None}

    def columns_given(self, frame: Any) -> dict[str, Hashable | None]:
        """For each of those arguments the column that it stands for, or None."""
        return {
            argument: column_given(argument, value, frame)
            for argument, value in self.per_row_arguments.items()
        }

    def parse(
        self,
        frame: Any,
        given: Mapping[str, Hashable | None],
        scope: Mapping[str, Any],
        is_number: Sequence[bool],
    ) -> Formula:
        """Read the formula against a pandas or Dask frame, whose `columns_given` are `given`.

        `is_number` marks the columns that are sure to be numeric.
        """
        labels = frame.columns.tolist()
        if self.keeps_gaps:  # each term then has rows of its own, so none is put into a run
            is_number = ()

        def is_empty(label: Hashable) -> bool:
            return not np.asarray(frame[label].notnull()).any()

        reserved, unrelated = self._columns_named(frame, given)
        formula = parse(self.formula, labels, reserved, scope, is_empty, is_number)
        for argument, label in unrelated.items():
            without = parse(self.formula, labels, [*reserved, label], scope, is_empty, is_number)
            if without.size < formula.size:
                _warn_of_namesake(argument, label)
        return self._with_response(formula, frame, given.get("group"))

    def _columns_named(
        self, frame: Any, given: Mapping[str, Hashable | None]
    ) -> tuple[list[Hashable], dict[str, Hashable]]:
        """The columns that the dot leaves out, and by argument those that only share its name."""
        reserved = []
        unrelated = {}
        for argument, value in self.per_row_arguments.items():
            if given[argument] is not None:
                reserved.append(ColumnFinder(frame.columns).require(given[argument]))
                continue
            label = namesake(value, frame)
            if label is None:
                continue
            if follows_from(as_column(argument, value, frame), get_column(frame, label)):
                reserved.append(label)
            else:
                unrelated[argument] = label
        return reserved, unrelated

    def _with_response(self, formula: Formula, frame: Any, group_column: Hashable) -> Formula:
        """Check that the groups are given once, and make a column of groups the response."""
        if (formula.response is None) == (self.group is None):
            fault = "given twice, left of ~ and as group=" if formula.response else "not given"
            raise DiscriminantError(
                f'The groups are {fault}. Write either "g ~ x + y", or "x + y" with group="g".'
            )
        if formula.response is not None:
            tree = formula.response[1]
            label = tree.label if isinstance(tree, Column) else None
        else:
            label = None if group_column is None else _as_the_formula_knows(group_column, frame)
            if is_column_name(self.group):
                formula = replace(formula, response=(label, Column(label)))
        if label is not None and any(label in columns_of(tree) for _, tree in formula.factors):
            raise DiscriminantError(
                f"{label!r} holds the groups, so it cannot be a predictor. Remove it."
            )
        return formula


def _as_the_formula_knows(label: Hashable, frame: Any) -> Hashable:
    """A column's label without its outer spaces, where the formula drops them."""
    spelling = ColumnFinder(frame.columns).require(label)
    if isinstance(spelling, str) and spelling != spelling.strip():
        return typed_names(frame.columns.tolist())[spelling]
    return spelling


def _warn_of_namesake(argument: str, label: Hashable) -> None:
    warn(
        f"{argument}= is named like the column {label!r} but does not follow from it, so the dot "
        f"keeps that column as a predictor. If it gives the {argument} away, write "
        f"- {in_formula(label)}. If not, rename the Series."
    )
