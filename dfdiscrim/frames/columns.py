"""Reading a frame's columns as numbers or labels, whatever their dtype.

Text that holds numbers or dates is refused, with advice on how to read the file again.
"""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.frames.labels import Labels, read_labels
from dfdiscrim.frames.side_by_side import as_array, converted, from_objects, viewed
from dfdiscrim.frames.tables import ColumnFinder, get_column, in_formula

MOST_CELLS_COPIED = 2**18  # 2 MiB, whose copy costs next to nothing


class Columns:
    """A frame whose columns are each looked up and converted once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.rows = len(frame)
        self.finder = ColumnFinder(frame.columns)
        self._series: dict[Hashable, pd.Series] = {}
        self._numbers: dict[Hashable, Any] = {}
        self._labels: dict[Hashable, Labels] = {}
        self._complete: set[Hashable] = set()
        self._tables: dict[tuple[Hashable, ...], Array | None] = {}
        self._unsplit: list[tuple[tuple[Hashable, ...], Array]] = []  # not yet in _numbers

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds only the columns that were used."""
        return _Unpickled, (self.columns_read(),)

    def columns_read(self) -> pd.DataFrame:
        """A frame of the columns that have been looked up, without the original's `attrs`."""
        arrays = {label: column.array for label, column in self._series.items()}
        return self._frame_with_tables(arrays, self.frame.index)

    def side_by_side(self, labels: tuple[Hashable, ...], rows: slice = slice(None)) -> Array | None:
        """Some rows of numeric columns as one columns x rows array, which must not be written to.

        None if that would take a large copy, or if one of them needs the care of `numbers`.
        """
        if labels not in self._tables:
            positions = self.finder.positions(labels)
            found = None if positions is None else self._as_one_array(positions)
            self._tables[labels] = found
            if found is not None:
                self._unsplit.append((labels, found))
        table = self._tables[labels]
        return None if table is None else table[:, rows]

    def series(self, label: Hashable) -> pd.Series:
        """The column with this label, or the only one that differs from it in outer spaces."""
        if label not in self._series:
            self._series[label] = get_column(self.frame, label, self.finder)
        return self._series[label]

    def labels(self, label: Hashable) -> Labels:
        if label not in self._labels:
            self._labels[label] = read_labels(self.series(label), label)
        return self._labels[label]

    def numbers(self, label: Hashable, rows: slice | Array = slice(None)) -> Array:
        """Some rows of a numeric column, uncopied where its dtype allows."""
        if label not in self._numbers and self._unsplit:
            for labels, table in self._unsplit:
                self._numbers.update(zip(labels, table))
            self._unsplit = []
        if label not in self._numbers:
            self._numbers[label] = as_numbers(self.series(label), label)
        return as_array(self._numbers[label][rows])

    def is_missing(
        self, label: Hashable, is_numeric: bool, rows: slice | Array = slice(None)
    ) -> Array:
        """Which of these rows lack a value in one column."""
        if is_numeric:
            return np.isnan(self.numbers(label, rows))
        return self.labels(label).codes[rows] < 0

    def is_known_complete(self, label: Hashable) -> bool:
        """Whether `missing` has already found that this column has no missing value."""
        return label in self._complete

    def missing(self, numeric: dict[Hashable, bool]) -> Array:
        """Which rows lack any of these columns, each marked as numeric or not."""
        missing = np.zeros(self.rows, dtype=bool)
        for label, is_numeric in numeric.items():
            if label in self._complete:
                continue
            lacking = self.is_missing(label, is_numeric)
            if lacking.any():
                missing |= lacking
            else:
                self._complete.add(label)
        return missing

    def _as_one_array(self, positions: Sequence[int]) -> Array | None:
        # A copy is worth it if it is small, or if there are too many columns to read one by one.
        is_short = self.rows <= max(len(positions), MOST_CELLS_COPIED // len(positions))
        return (converted if is_short else viewed)(self.frame, positions)

    def _frame_with_tables(self, arrays: dict[Hashable, Any], index: pd.Index) -> pd.DataFrame:
        """These arrays, and the other columns that were read side by side."""
        names = dict.fromkeys(arrays)
        frames = [pd.DataFrame(dict(enumerate(arrays.values())), index, copy=False)]
        for labels in self._tables:
            table = self.side_by_side(labels)
            is_new = [label not in names for label in labels]
            if table is not None and any(is_new):
                new = table if all(is_new) else table[is_new]
                frames.append(pd.DataFrame(new.T, index, copy=False))
                names.update(dict.fromkeys(labels))
        frame = pd.concat(frames, axis=1)
        frame.columns = pd.Index(list(names), dtype=object, tupleize_cols=False)
        return frame


class _Unpickled(Columns):
    def columns_read(self) -> pd.DataFrame:
        """Every column was in use before the first pickle, so the next one holds it too."""
        return self.frame


# The kind of a column

# What pandas' infer_dtype calls each kind of column.
_INFERRED_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_INFERRED_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


def kind_of(column: pd.Series) -> str:
    """One of "number", "label", "date" and "complex"."""
    if column.dtype.kind in "fiu":
        return "number"
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred in _INFERRED_NUMBERS:
        return "number"
    if inferred in _INFERRED_DATES:
        return "date"
    if inferred == "complex":
        return "complex"
    if inferred.startswith("mixed") and pd.api.types.is_object_dtype(column.dtype):
        types = set(map(type, column.dropna()))
        if all(map(_is_number_type, types)):
            return "number"
    return "label"


def _is_number_type(kind: type) -> bool:
    return hasattr(kind, "__float__") and not issubclass(kind, str | np.ndarray)


def as_numbers(column: pd.Series, name: Hashable) -> Any:
    """The column's own storage if it is numeric, or else its values as floats."""
    dtype = column.dtype
    if isinstance(dtype, pd.Float64Dtype) and not column.hasnans:
        return column.to_numpy(float)  # a view, which spares converting each block
    if dtype.kind in "fiub":
        return column.to_numpy() if isinstance(dtype, np.dtype) else column.array
    if isinstance(dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object and (floats := from_objects(column.to_numpy())) is not None:
        return floats
    if kind_of(column) == "number" or column.isna().all():
        try:
            return column.astype(object).where(column.notna(), np.nan).to_numpy(dtype=float)
        except (OverflowError, ValueError, TypeError) as error:
            raise DiscriminantError(
                f"{name!r} cannot be read as numbers ({error}). Mend those values."
            ) from None
    labels = read_labels(column, name)
    check_not_misread(labels)
    raise DiscriminantError(
        f"{name!r} has to be numeric, but holds {listing(labels.levels.values, 3)}. "
        "Convert it with pd.to_numeric."
    )


def not_a_predictor(name: Hashable, kind: str) -> DiscriminantError:
    what = "dates or times" if kind == "date" else "complex numbers"
    return DiscriminantError(
        f"{name!r} holds {what}, which cannot be a predictor as they are. Turn them into "
        f"ordinary numbers, or leave them out: after a dot, write - {in_formula(name)}"
    )


# Numbers and dates stored as text

_MOST_LABELS_MATCHED = 2_000  # an even sample shows what most are, and matching is slow
_FEW_LABELS = 5  # so few labels with units, such as "5 mg" and "10 mg", are taken for categories
_BARE_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_FORMATTED_NUMBER = re.compile(r"[\s'(<>=~≤≥$€£¥+−-]*[.,]?\d[\d\s.,'’]*([eE][-+]?\d+)?[\s%$€£)-]*")
_NUMBER_WITH_UNIT = re.compile(r"\s*-?\d+([.,]\d+)? ?[^\W\d]{1,3}\s*")
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?"
)
_NA_IN_NUMBERS = {"", "n/a", "na", "nan", "null", "none", "missing", "?", ".", "-", "--", "#n/a"}
_SKIP_SPACES = "If spaces follow the separators, use skipinitialspace=True in pd.read_csv."


def check_not_misread(labels: Labels, may_be_categories: bool = False) -> None:
    """Refuse text that is mostly numbers or dates: as categories it would give nonsense."""
    levels = labels.levels
    if levels.dtype is not None:
        return

    # What each label looks like
    step = max(1, len(levels) // _MOST_LABELS_MATCHED)
    texts = [str(value) for value in levels.values[::step]]
    is_date = _matching(_DATE, texts)
    is_number = _matching(_FORMATTED_NUMBER, texts)
    if len(levels) > _FEW_LABELS:
        is_number |= _matching(_NUMBER_WITH_UNIT, texts)
    if not (is_date | is_number).any():
        return

    # The majority of the rows decides, leaving out those that are marked as missing.
    is_marker = [text.strip().casefold() in _NA_IN_NUMBERS for text in texts]
    counts = np.where(is_marker, 0, labels.counts()[::step])
    if counts[is_date].sum() > counts.sum() / 2:
        raise not_a_predictor(levels.name, "date")
    if counts[is_number].sum() > counts.sum() / 2:
        raise _numbers_stored_as_text(levels.name, levels.values, may_be_categories)


def _matching(pattern: re.Pattern[str], texts: list[str]) -> Array:
    return np.array([pattern.fullmatch(text) is not None for text in texts], dtype=bool)


def _numbers_stored_as_text(
    name: Hashable, values: tuple[Any, ...], may_be_categories: bool
) -> DiscriminantError:
    odd = [value for value in values if not _BARE_NUMBER.fullmatch(str(value))]
    message = f"{_what_it_holds(name, values, odd)} {_remedy(odd)}"
    if not odd and all(str(value).startswith(" ") for value in values):
        message += f" {_SKIP_SPACES}"
    if may_be_categories:
        term = in_formula(name)
        message += f" If they are categories, write C({term}); to leave them out, write - {term}"
    return DiscriminantError(message)


def _what_it_holds(name: Hashable, values: tuple[Any, ...], odd: list[Any]) -> str:
    texts = list(map(str, odd))
    is_number = _matching(_FORMATTED_NUMBER, texts) | _matching(_NUMBER_WITH_UNIT, texts)
    numbers = [value for value, found in zip(odd, is_number) if found]
    words = [value for value, found in zip(odd, is_number) if not found]
    if not words:
        return f"{name!r} holds numbers stored as text, such as {listing(odd or values, 4)}."
    examples = f", such as {listing(numbers, 4)}" if numbers else ""
    verdict = "is not a number" if len(words) == 1 else "are not numbers"
    return (
        f"Most values of {name!r} are numbers stored as text{examples}, but "
        f"{listing(words, 4)} {verdict}."
    )


def _remedy(odd: list[Any]) -> str:
    """How to read a column of numbers, given the values in it that are not bare numbers."""
    if not odd:
        return "Convert the column with pd.to_numeric."
    # The digit in a spreadsheet's #DIV/0! is no sign of a number.
    text = "\n".join(map(str, odd[:_MOST_LABELS_MATCHED])).replace("#DIV/0!", "#DIV!")
    if re.search(r"\d,\d", text):
        return (
            'Read decimal commas with decimal="," in pd.read_csv, '
            'or thousands separators with thousands=",".'
        )
    if re.search(r"\d[^\S\n]\d|\d['’]\d", text):
        return "Name the thousands separator with thousands= in pd.read_csv."
    if re.search(r"\d", text):
        return (
            "Remove percent signs, units and other symbols, "
            "then convert the column with pd.to_numeric."
        )
    if text.startswith(" ") and text.strip():
        return _SKIP_SPACES
    return (
        "If these mark missing values, list them in na_values= in pd.read_csv; "
        "otherwise drop their rows."
    )
