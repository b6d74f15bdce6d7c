"""How training frames are read: the caller's arguments, and what the formula has learned.

pandas keeps a name through most operations, so `data.status == 0` is called "status" too.
"""

import itertools
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.data.labelled import Labelled
from dfdiscrim.errors import DiscriminantError, warn
from dfdiscrim.formula.design import Design, code
from dfdiscrim.formula.expressions import Column, columns_of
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
from dfdiscrim.formula.terms import Formula, parse
from dfdiscrim.formula.tokens import typed_names
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import Levels, read_labels
from dfdiscrim.frames.tables import (
    ColumnFinder,
    as_column,
    get_column,
    in_formula,
    is_column_name,
)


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
    With `pooled_suffices`, training will not use the groups' own scatters.
    """

    formula: str
    group: Any
    weights: Any
    missing: str
    admit: Callable[[Size], bool]
    subject: Any = None
    whole_weights: bool = True
    pooled_suffices: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise DiscriminantError(
                'The formula comes first, as text such as "group ~ x + y", '
                f"not as {type(self.formula).__name__}."
            )

    @property
    def keeps_missing(self) -> bool:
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
        if self.keeps_missing:  # each term then has rows of its own, so none is put into a run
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


def namesake(values: Any, frame: pd.DataFrame) -> Hashable | None:
    """The label of the column that one value per row is named after, if any."""
    name = getattr(values, "name", None)
    if name is None or not isinstance(name, Hashable):
        return None
    return ColumnFinder(frame.columns).find(name)


def column_given(argument: str, values: Any, frame: pd.DataFrame) -> Hashable | None:
    """The column that the argument stands for: by its name, or as a Series of its values."""
    if is_column_name(values):
        return values
    label = namesake(values, frame)
    if label is None:
        return None
    given = as_column(argument, values, frame)
    return label if _same_values(given, get_column(frame, label)) else None


def _same_values(given: pd.Series, column: pd.Series) -> bool:
    if given.array is column.array:
        return True
    if given.dtype == column.dtype:
        return bool(given.array.equals(column.array))
    if not isinstance(given.dtype, pd.CategoricalDtype):
        return False
    # .astype("category") changes no value. True equals 1, so the types are compared too.
    labels = read_labels(given, given.name)
    own_labels = read_labels(column, column.name)
    if set(map(type, labels.present().values)) != set(map(type, own_labels.present().values)):
        return False
    return np.array_equal(labels.coded_as(own_labels.levels), own_labels.codes)


def follows_from(given: pd.Series, column: pd.Series) -> bool:
    """Whether `given` was evidently computed from the column, as a recoding or as bands."""
    try:
        given_codes = pd.factorize(given)[0]
        column_codes = pd.factorize(column, sort=True)[0]
    except TypeError, UnicodeError:
        return False  # such values are refused, with the reason, where they are used
    in_both = (given_codes >= 0) & (column_codes >= 0)
    column_codes = column_codes[in_both]
    given_codes = given_codes[in_both]

    # For each of the column's values in order, what `given` makes of it.
    image = np.full(column_codes.max(initial=-1) + 1, -1)
    image[column_codes] = given_codes
    if (image[column_codes] != given_codes).any():
        return False
    image = image[image >= 0]
    if len(image) <= len(column_codes) / 2:
        return True
    # Anything is a function of values that hardly repeat. Ask for two bands to a label at most.
    bands = 1 + np.count_nonzero(np.diff(image))
    return bool(bands <= 2 * len(np.unique(image)))


@dataclass(frozen=True, eq=False)
class Reader:
    """A formula's factors as learned so far, and what C() declares of each.

    Data that come `in_chunks` cannot show all their levels or their size at once.
    """

    request: Request
    terms: tuple[tuple[int, ...], ...]
    response: Factor | None
    groups_declared: bool
    factors: tuple[Factor, ...]
    declared: tuple[Declared | None, ...]
    in_chunks: bool

    @classmethod
    def drafted(
        cls, request: Request, formula: Formula, columns: Columns, *, in_chunks: bool
    ) -> Reader:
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
            in_chunks=in_chunks,
        )

    @property
    def defers_group_scatter(self) -> bool:
        """Whether the groups' own scatters can wait, as the fit will hold the same rows in memory.

        It holds none with fractional weights, and under missing="use" the incomplete ones too.
        """
        request = self.request
        holds_same_rows = request.whole_weights and not (self.in_chunks or request.keeps_missing)
        return request.pooled_suffices and holds_same_rows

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
            columns.side_by_side(self._bare)  # before each is searched alone for NaN
        request = self.request
        group = self.response or request.group
        return Labelled(columns, group, request.weights, request.subject, request.whole_weights)

    def usable(self, labelled: Labelled) -> Array:
        """The counted rows that have every term, or under missing="use" at least one."""
        if self.request.keeps_missing:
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
        if not self.request.keeps_missing:
            return usable_rows
        return usable_rows[labelled.complete([factor])[usable_rows]]

    def with_factors(self, learned: dict[int, Factor], labelled: Labelled) -> Reader:
        """The reader with every factor learned, or an error that describes `labelled`."""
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

    def missing_in_words(self, labelled: Labelled, used: Array) -> str:
        rows = labelled.total(np.ones(labelled.columns.rows, dtype=bool))
        lacking = labelled.losses(self.factors, used).in_words()
        return f"Of {rows:,} rows, {lacking}." if lacking else f"The frame has {rows:,} rows."

    def no_rows(self, labelled: Labelled) -> DiscriminantError:
        if labelled.columns.rows and labelled.weights is not None and not labelled.weights.any():
            return DiscriminantError("Every weight is 0. Give some rows a weight of 1 or more.")
        lacking = self.missing_in_words(labelled, np.zeros(labelled.columns.rows, dtype=bool))
        if self.request.keeps_missing:
            return DiscriminantError(
                f"No row has both a group and a predictor. {lacking} Fill in the missing values."
            )
        return DiscriminantError(
            f"No row is complete. {lacking} Fill in the missing values, or leave those columns out."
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


@dataclass(frozen=True, eq=False)
class Origin:
    """How a frame became a Dataset, which is also how any other frame has to be read.

    `response` computes the groups, and `weights` and `subject` name columns. Where the fit had
    groups or weights that no other frame can supply, it `needs_group` or `needs_weights` from the
    caller.

    `dropped` counts the rows left out for missing values, and `missing` pairs each column to blame
    with its count, the largest first. `source` is the fitted frame, if it is held: its Columns, or
    a Dask frame.
    """

    design: Design
    groups: Levels
    response: Factor | None = None
    weights: Hashable | None = None
    subject: Hashable | None = None
    needs_group: bool = False
    needs_weights: bool = False
    dropped: int = 0
    missing: tuple[tuple[Hashable, int], ...] = ()
    source: Any = None
    from_table: bool = False
