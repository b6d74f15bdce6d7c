"""A factor whose expression is fixed, and its values on any frame.

As in R's model formulas, a factor here is any one variable of a term, numeric or categorical.
"""

import datetime
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array, spans
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.formula.evaluation import evaluate, makes_missing, required_columns
from dfdiscrim.formula.expressions import Column, ColumnRun, Node, calls_in, columns_of
from dfdiscrim.formula.functions import entry_of
from dfdiscrim.formula.missing import (
    MISSING,
    PRESENT,
    UNDEFINED,
    Tracked,
    missing_where,
    renumbered,
    state_of,
    with_categories,
)
from dfdiscrim.formula.reading import in_terms_of
from dfdiscrim.frames.columns import Columns, as_numbers, check_not_misread
from dfdiscrim.frames.labels import TRUTH_OF_TEXT, Labels, Levels, read_labels
from dfdiscrim.frames.side_by_side import as_array
from dfdiscrim.frames.tables import row_name

Rows = slice | Array
"""A slice with its start and stop, or positions."""


@dataclass(frozen=True, eq=False)
class Factor:
    """One variable of a formula: a column, an expression in columns, or a run of columns.

    `inputs` says of each column used whether it is numeric, and `types` what the others held in
    training. A model file of format 1 has no `types`. A categorical factor has `levels`.
    """

    name: Hashable
    tree: Node
    inputs: dict[Hashable, bool]
    width: int = 1
    levels: Levels | None = None
    types: dict[Hashable, InputType] = field(default_factory=dict)
    witness: Witness | None = None

    @classmethod
    def of_run(cls, run: ColumnRun) -> Factor:
        return cls(run.labels[0], run, dict.fromkeys(run.labels, True), len(run.labels))

    @property
    def is_bare(self) -> bool:
        """Whether it is one or more columns as they stand, with nothing to compute."""
        return isinstance(self.tree, Column | ColumnRun)

    @property
    def required(self) -> dict[Hashable, bool]:
        """The inputs without which a row is sure to be incomplete."""
        return self.inputs if self.is_bare else self._required

    @cached_property
    def _required(self) -> dict[Hashable, bool]:
        return {label: self.inputs[label] for label in required_columns(self.tree)}

    @cached_property
    def _on_series(self) -> bool:
        """pandas' methods and the caller's functions take Series. Arrays are faster."""
        return any(call.kind != "known" for call in calls_in(self.tree))

    @cached_property
    def _uses_codes(self) -> bool:
        return any(entry_of(call).uses_codes for call in calls_in(self.tree))

    def part(self, node: Node) -> Factor:
        """One node of the expression, under the whole factor's name."""
        inputs = {label: self.inputs[label] for label in columns_of(node)}
        return replace(self, tree=node, inputs=inputs)

    def evaluate(self, columns: Columns, rows: Rows, *, as_labels: bool = False) -> Any:
        """The expression's value on these rows, whether or not it has one for each."""
        lacking = np.zeros(_count(rows), dtype=bool)
        for label in self.required:
            lacking |= columns.is_missing(label, self.inputs[label], rows)
        count = np.count_nonzero(lacking)
        if count == len(lacking):
            return Tracked(None, missing_where(lacking))
        if count == 0:
            return self._evaluate_with_required(columns, rows, as_labels)
        # One selection here saves one in every call of the tree.
        value = self._evaluate_with_required(columns, _without(rows, lacking), as_labels)
        if not isinstance(value, Tracked):
            return value
        state = missing_where(lacking)
        if value.state is not None:
            state[~lacking] = value.state
        return Tracked(value.data, state)

    def compute(self, columns: Columns, rows: Rows, *, as_labels: bool = False) -> Tracked:
        """The expression's value in each of these rows."""
        value = self.evaluate(columns, rows, as_labels=as_labels)
        if not isinstance(value, Tracked):
            raise depends_on_other_rows(self.name)
        if value.data is not None and getattr(value.data, "ndim", 0) not in (1, 2):
            raise cannot_compute(self.name, "it gives no number or label for each row")
        return value

    def _evaluate_with_required(self, columns: Columns, rows: Rows, as_labels: bool) -> Any:
        def column(label: Hashable) -> Tracked:
            return self._input(columns, label, rows)

        try:
            with np.errstate(all="ignore"):
                return evaluate(self.tree, column, _count(rows), as_labels=as_labels)
        except DiscriminantError:
            raise
        except Exception as error:
            # The likeliest cause, with the better message, is numbers or dates stored as text.
            for label in self.inputs:
                if label in self.types and self.types[label].kind == "text":
                    check_not_misread(columns.labels(label))
            raise cannot_compute(self.name, error) from error

    def _input(self, columns: Columns, label: Hashable, rows: Rows) -> Tracked:
        state = None
        if label not in self.required:  # the rows that lack a required one are already left out
            lacking = columns.is_missing(label, self.inputs[label], rows)
            if lacking.any():
                state = missing_where(lacking)
                rows = _without(rows, lacking)
        if self.inputs[label]:
            # A caller's function gets a copy, since it may write to its argument.
            numbers = columns.numbers(label, rows).astype(float, copy=self._on_series)
            if self._on_series:
                return Tracked(pd.Series(numbers, name=label, copy=False), state)
            numbers = numbers.view()
            numbers.flags.writeable = False  # np.log(x, y) would write into the frame's y
            return Tracked(numbers, state)
        values = renumbered(columns.series(label).iloc[rows])
        input_type = self.types.get(label) or InputType.of(values)
        return Tracked(input_type.read(values, label, uses_codes=self._uses_codes), state)

    def numbers(self, columns: Columns, rows: Rows) -> Array:
        """Width x rows: NaN where the value is missing, and infinity where it is undefined."""
        if isinstance(self.tree, Column):
            return columns.numbers(self.tree.label, rows)[None]
        if isinstance(self.tree, ColumnRun):
            return np.array([columns.numbers(label, rows) for label in self.inputs], dtype=float)
        value = self.compute(columns, rows)
        values = self.as_floats(value, self.width)
        if len(values) != self.width:
            raise depends_on_other_rows(self.name)
        return values

    def as_floats(self, value: Tracked, width: int = 1) -> Array:
        """As `numbers` gives it. `width` applies if no row is present to show it."""
        if value.state is not None and value.state.all():
            present = np.empty((width, 0))
        else:
            present = self._floats(value.data)
        if value.state is None:
            return present
        values = np.full((len(present), len(value.state)), np.nan)
        is_undefined = value.state == UNDEFINED
        is_present = value.state == PRESENT
        for column, found in zip(values, present):
            column[is_undefined] = np.inf
            column[is_present] = found
        return values

    def _floats(self, data: Any) -> Array:
        if data.ndim == 1 and data.dtype == float:
            return np.asarray(data)[None]
        if data.ndim == 1:
            data = as_array(as_numbers(pd.Series(data), self.name))
        try:
            return np.atleast_2d(np.asarray(data, dtype=float).T)
        except (TypeError, ValueError) as error:
            raise cannot_compute(self.name, error) from error

    def missing_by_value(self, columns: Columns) -> Array:
        """The rows in which it is missing although no required input is."""
        if makes_missing(self.tree):
            suspects = np.ones(columns.rows, dtype=bool)
        else:
            optional = self.inputs.keys() - self.required.keys()
            suspects = columns.missing({label: self.inputs[label] for label in optional})
        missing = np.zeros(columns.rows, dtype=bool)
        positions = np.flatnonzero(suspects)
        for span in spans(len(positions), self.width):
            rows = positions[span]
            missing[rows] = state_of(self.evaluate(columns, rows), len(rows)) == MISSING
        return missing

    def groups(self, columns: Columns) -> Labels:
        """The labels of a response, in the order of the levels that the formula states, if any."""
        found = self.labels(columns)
        if self.levels is None:
            return found
        check_levels_cover(self.name, self.levels, found.present())
        return Labels(found.coded_as(self.levels), self.levels)

    def labels(self, columns: Columns, used: Array | None = None) -> Labels:
        """Each row's label. An undefined one is an error, in any row or in the `used` ones.

        In another row it reads as the first level, since it must not pass for a missing one.
        """
        labels, undefined = self.labels_and_undefined(columns)
        if not len(undefined):
            return labels
        refused = undefined if used is None or not labels.levels else undefined[used[undefined]]
        if len(refused):
            raise not_defined(self.name, columns, refused[0])
        labels.codes[undefined] = 0
        return labels

    def labels_and_undefined(self, columns: Columns) -> tuple[Labels, Array]:
        """Each row's label, and the positions of the rows in which it is undefined."""
        nowhere = np.empty(0, dtype=int)
        if isinstance(self.tree, Column):
            return columns.labels(self.tree.label), nowhere
        value = self.compute(columns, slice(0, columns.rows), as_labels=True)
        if np.ndim(value.data) > 1:
            raise DiscriminantError(
                f"The term {self.name!r} has several columns, so it cannot be categorical."
            )
        found = read_labels(pd.Series(value.data), self.name)
        if value.state is None:
            return found, nowhere
        codes = np.full(columns.rows, -1, dtype=found.codes.dtype)
        codes[value.state == PRESENT] = found.codes
        return Labels(codes, found.levels), np.flatnonzero(value.state == UNDEFINED)

    def check_unchanged(self) -> None:
        """Refuse to go on if a caller's function no longer gives what it gave at the fit."""
        if self.witness is None:
            return
        columns = self.witness.columns
        if not agree(self.evaluate(columns, slice(0, columns.rows)), self.witness.value):
            raise DiscriminantError(
                f"The term {self.name!r} no longer gives the values that it gave at the fit, so "
                "something that its function reads has changed. Restore that, or fit again."
            )


@dataclass(frozen=True, eq=False)
class Witness:
    """A few training rows, and what a caller's function made of them at the fit."""

    columns: Columns
    value: Tracked


def missing_rows(factors: Iterable[Factor], columns: Columns) -> Array:
    """The rows in which any of these factors is missing."""
    required: dict[Hashable, bool] = {}
    expressions = []
    for factor in factors:
        required.update(factor.required)
        if not factor.is_bare:
            expressions.append(factor)
    missing = columns.missing(required)
    for factor in expressions:
        has_optional_inputs = len(factor.required) < len(factor.inputs)
        if has_optional_inputs or makes_missing(factor.tree):
            missing = missing | factor.missing_by_value(columns)
    return missing


# Vectorised code may round a row differently alone and among others. This allows for that, with
# room for a long calculation, and is far below any difference that would matter to a fit.
_SAME_VALUE = 1e-9


def agree(first: Any, second: Any) -> bool:
    """Whether two computed values are the same in every row, apart from rounding."""
    if not (isinstance(first, Tracked) and isinstance(second, Tracked)):
        return False
    if _absent_rows(first) != _absent_rows(second):
        return False
    if first.state is not None and first.state.all():
        return True
    one = np.asarray(first.data)
    other = np.asarray(second.data)
    if one.shape != other.shape:
        return False
    if one.dtype.kind == other.dtype.kind == "f":
        return np.allclose(one, other, rtol=_SAME_VALUE, atol=0)
    return np.array_equal(one, other)


def _absent_rows(value: Tracked) -> list[int]:
    return [] if value.state is None else np.flatnonzero(value.state).tolist()


def _count(rows: Rows) -> int:
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)


def _without(rows: Rows, lacking: Array) -> Array:
    return np.flatnonzero(~lacking) + rows.start if isinstance(rows, slice) else rows[~lacking]


# Reading an input as the type that it had in training

KINDS = {
    "boolean": "True and False",
    "text": "text",
    "category": "categories",
    "datetime": "dates and times",
    "date": "dates",
    "duration": "durations",
    "other": "other objects",
}
_INFERRED = {
    "boolean": "boolean",
    "string": "text",
    "categorical": "category",
    "datetime64": "datetime",
    "datetime": "datetime",
    "date": "date",
    "timedelta64": "duration",
    "timedelta": "duration",
}


@dataclass(frozen=True, eq=False)
class InputType:
    """What a column that is not numeric held in training. `kind` is one of KINDS.

    A Categorical has `categories`. Times and durations have a `unit`, and times may have a `zone`.
    """

    kind: str
    categories: pd.CategoricalDtype | None = None
    unit: str | None = None
    zone: datetime.tzinfo | None = None

    @classmethod
    def of(cls, column: pd.Series) -> InputType:
        kind = _kind(column)
        if kind == "category":
            return cls(kind, column.astype("category").dtype)
        if kind in ("datetime", "duration"):
            times = _as_times(column)
            if times.dtype.kind not in "mM":  # several zones, or years beyond pandas' range
                return cls("other")
            return cls(kind, unit=times.dt.unit, zone=getattr(times.dtype, "tz", None))
        return cls(kind)

    def read(self, values: pd.Series, label: Hashable, *, uses_codes: bool) -> pd.Series:
        """Values that are all present, as this type. `uses_codes` forbids new categories."""
        if self.categories is not None:
            return self._as_categories(values, label, uses_codes)
        if self.kind == "other":
            return values
        if values.empty:  # a column of nothing but missing values comes as floats
            return pd.Series([], name=values.name, dtype=self._dtype())
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)

        # The conversions that lose nothing
        found = _kind(values)
        if self.kind == "boolean" and (found == "boolean" or values.isin([0, 1]).all()):
            return values.astype(bool)
        if self.kind == "boolean" and values.isin(list(TRUTH_OF_TEXT)).all():
            return values.map(TRUTH_OF_TEXT).astype(bool)  # from Dask
        if self.kind == found and found in ("text", "date"):
            return values
        if self.kind == "date" and found == "datetime":
            return _as_times(values).dt.date
        if self.kind == found == "duration":
            return _as_times(values).dt.as_unit(self.unit)
        if self.kind == "datetime" and found in ("datetime", "date"):
            return self._as_datetimes(values, label)
        raise self._refusal(values, label)

    def _dtype(self) -> Any:
        if self.kind == "duration":
            return f"timedelta64[{self.unit}]"
        if self.kind == "datetime":
            return pd.Series([], dtype=f"datetime64[{self.unit}]").dt.tz_localize(self.zone).dtype
        return bool if self.kind == "boolean" else object

    def _as_categories(self, values: pd.Series, label: Hashable, uses_codes: bool) -> pd.Series:
        known: Any = self.categories
        if values.dtype == known and values.cat.categories.equals(known.categories):
            return values
        is_text = known.categories.inferred_type == "string"
        new = [value for value in values.unique() if value not in known.categories]
        if any(isinstance(value, str) != is_text for value in new):
            raise self._refusal(values, label)
        try:
            return with_categories(values, known, may_add=not (known.ordered or uses_codes))
        except ValueError as error:
            raise DiscriminantError(
                f"In {label!r}, {error}: {listing(known.categories)}. "
                "Recode or drop those rows, or refit with them."
            ) from None

    def _as_datetimes(self, values: pd.Series, label: Hashable) -> pd.Series:
        has_zone = getattr(values.iloc[0], "tzinfo", None) is not None
        if has_zone != (self.zone is not None):
            raise DiscriminantError(
                f"{label!r} had {'no' if has_zone else 'a'} time zone in training, and now has "
                f"{'one' if has_zone else 'none'}. Make them alike with .dt.tz_localize()."
            )
        times = _as_times(values)
        if times.dtype.kind != "M":
            times = pd.to_datetime(times, utc=has_zone)
        return (times.dt.tz_convert(self.zone) if has_zone else times).dt.as_unit(self.unit)

    def _refusal(self, values: pd.Series, label: Hashable) -> DiscriminantError:
        return DiscriminantError(
            f"{label!r} held {KINDS[self.kind]} in training, but now holds "
            f"{listing(values.drop_duplicates().tolist(), 3)}. "
            "Convert it to the type that it had then."
        )


def _kind(column: pd.Series) -> str:
    return _INFERRED.get(pd.api.types.infer_dtype(column, skipna=True), "other")


def _as_times(column: pd.Series) -> pd.Series:
    """Times or durations in pandas' own dtype, whether they were objects or Arrow's."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return column.array.__arrow_array__().to_pandas()
    return column.infer_objects()


# Refusals


def check_levels_cover(name: Hashable, stated: Levels, seen: Levels) -> None:
    if left_out := [value for value in seen.values if value not in stated.positions]:
        raise DiscriminantError(
            f"The levels given in {name!r} leave out {listing(left_out)}. Add them."
        )


def cannot_compute(name: Hashable, cause: Exception | str) -> DiscriminantError:
    return DiscriminantError(
        f"Cannot compute the term {name!r}: {in_terms_of(str(name), cause)}. "
        "Check its arguments and the types of its columns."
    )


def not_defined(name: Hashable, columns: Columns, row: int) -> DiscriminantError:
    return DiscriminantError(
        f"The term {name!r} in row {row_name(columns.frame, row)} is infinite or undefined, as "
        "log(0) is. Mend the value, set it to NaN, or change the term."
    )


def depends_on_other_rows(name: Hashable) -> DiscriminantError:
    return DiscriminantError(
        f"The term {name!r} is not a function of one row at a time, so it would mean something "
        "else on new data. Use center(), scale() or poly(), which remember the training data, or "
        "a fixed number, or add it as a column."
    )
