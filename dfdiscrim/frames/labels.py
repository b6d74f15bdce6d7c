"""Group labels and factor levels: coding them, and refusing those that are probably mistakes.

Making the column a Categorical says that its labels are meant, and turns most of the checks off.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.frames.tables import check_unicode, in_formula, nearest, not_unicode

MISSING = -1
"""The code of a row without a label."""
UNKNOWN = -2
"""The code of a label that the fit has not seen."""

TRUTH_OF_TEXT = {"True": True, "False": False}
"""Dask stores a column of booleans with missing values as this text."""


@dataclass(frozen=True)
class Levels:
    """Distinct labels in order. `dtype` is the column's own if it was categorical."""

    name: Hashable
    values: tuple[Any, ...]
    dtype: pd.CategoricalDtype | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(list(self.values), name=self.name, tupleize_cols=False)

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def categorical_dtype(self) -> pd.CategoricalDtype:
        """The dtype of a column of these labels."""
        return self.dtype or pd.CategoricalDtype(self.index.rename(None))

    @cached_property
    def category_codes(self) -> list[int] | None:
        """Each label's code in that dtype, or None if that is its position here.

        The column's own dtype may have categories that are not among the labels.
        """
        if self.dtype is None:
            return None
        codes = self.dtype.categories.get_indexer(self.index).tolist()
        return None if codes == list(range(len(self.dtype.categories))) else codes

    def where(self, kept: Iterable[bool]) -> Levels:
        return replace(self, values=tuple(value for value, keep in zip(self.values, kept) if keep))

    def union(self, other: Levels) -> Levels:
        """The labels of both, in the order that one column of them all would have."""
        if not other.values and self.values:
            return self
        if not self.values:
            return other
        values = self.index.append(other.index).unique().tolist()
        if self.dtype is None or other.dtype is None:
            return Levels(self.name, _in_order(values))
        dtype = self.dtype
        if not dtype.categories.equals(other.dtype.categories):
            categories = dtype.categories.union(other.dtype.categories)
            dtype = pd.CategoricalDtype(categories, dtype.ordered)
        return Levels(self.name, tuple(sorted(values, key=dtype.categories.get_loc)), dtype)


@dataclass(frozen=True)
class Labels:
    """One code per row: a position in `levels`, or MISSING."""

    codes: Array
    levels: Levels

    def counts(self, rows: Array | None = None) -> Array:
        """How many of the rows hold each level."""
        codes = self.codes if rows is None else self.codes[rows]
        return np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:]

    def present(self, rows: Array | None = None) -> Levels:
        """The levels that some row holds."""
        return self.levels.where(self.counts(rows) > 0)

    def coded_as(self, known: Levels) -> Array:
        """For each row its position in `known`, or MISSING, or UNKNOWN."""
        if known.values == self.levels.values:
            return self.codes
        positions = known.positions
        if all(isinstance(value, bool) for value in known.values):
            positions = positions | {str(value): positions[value] for value in known.values}
        return recode(self.codes, [positions.get(value, UNKNOWN) for value in self.levels.values])

    def unknown(self, rows: Array, known: Levels, kind: str) -> DiscriminantError:
        """The error for these rows, whose "groups" or "levels" are not among the `known`."""
        unseen = self.present(rows).values
        return DiscriminantError(
            f"{known.name!r} has {kind} that the fit has not seen: {listing(unseen)}."
            f"{nearest(unseen[0], known.values)} It knows {listing(known.values)}. "
            "Recode or drop those rows, or refit with them."
        )


def read_labels(column: pd.Series, name: Hashable) -> Labels:
    """Code a column by its labels, in category order or else sorted. Blank text is missing."""
    dtype = column.dtype if isinstance(column.dtype, pd.CategoricalDtype) else None
    if dtype is None:
        codes, found = _factorize(column, name)
    else:
        codes = column.array.codes
        found = dtype.categories.tolist()
    check_unicode(repr(name), [value for value in found if isinstance(value, str)])
    present = [value for value in found if not _is_blank(value)]
    levels = Levels(name, _in_order(present) if dtype is None else tuple(present), dtype)
    positions = [levels.positions.get(value, MISSING) for value in found]
    return Labels(recode(codes, positions), levels)


def recode(codes: Array, new: Sequence[int] | Array) -> Array:
    """Replace each code by its entry in `new`. A missing label stays missing."""
    # NumPy sorts codes of 16 bits by radix, in linear time.
    fits_16_bits = max(new, default=0) < np.iinfo(np.int16).max
    table = np.array([*new, MISSING], dtype=np.int16 if fits_16_bits else np.int32)
    is_unchanged = list(new) == list(range(len(new)))
    return codes.astype(table.dtype) if is_unchanged else table.take(codes)


def _factorize(column: pd.Series, name: Hashable) -> tuple[Array, list[Any]]:
    """Each row's code, and the distinct labels as Python objects."""
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype) and len(column) <= _MOST_ROWS_IN_PYTHON:
        return _factorize_texts(column.array.tolist())
    is_numpy = isinstance(dtype, np.dtype) and dtype.kind not in "mM"
    values = column.to_numpy() if is_numpy else column.array
    has_integers = is_numpy and dtype.kind in "iu" and len(values) > 0
    if has_integers and (coded := _factorize_consecutive(values)):
        return coded
    try:
        # Without the hint, pandas sizes its hash table for a different label in every row.
        codes, distinct = pd.factorize(values, size_hint=64)
    except UnicodeError as error:
        raise not_unicode(repr(name), error) from None
    except TypeError, NotImplementedError:
        raise DiscriminantError(
            f"{name!r} holds lists or other compound values. Give each row one number or label."
        ) from None
    found = distinct.tolist()
    return codes, [value.item() if isinstance(value, np.generic) else value for value in found]


_MOST_ROWS_IN_PYTHON = 400  # a dict codes so many in the time that pandas takes to set out


def _factorize_texts(texts: list[Any]) -> tuple[Array, list[Any]]:
    """Whatever is not text marks a missing value."""
    found = [text for text in dict.fromkeys(texts) if isinstance(text, str)]
    positions = {text: position for position, text in enumerate(found)}
    return np.array([positions.get(text, MISSING) for text in texts], dtype=np.intp), found


_MOST_CONSECUTIVE_LABELS = 16  # each takes a pass over the codes, and many would outlast hashing


def _factorize_consecutive(values: Array) -> tuple[Array, list[Any]] | None:
    """Labels such as 1, 2 and 3 are their own codes, less the first. None for other integers."""
    labels = range(int(values.min()), int(values.max()) + 1)
    if labels.stop - labels.start > _MOST_CONSECUTIVE_LABELS:
        return None
    codes = np.empty(len(values), dtype=np.int8)
    np.subtract(values, labels.start, out=codes, casting="unsafe")
    # The least and the greatest are known to occur.
    if all((codes == code).any() for code in range(1, len(labels) - 1)):
        return codes, list(labels)
    return None


def _in_order(values: list[Any]) -> tuple[Any, ...]:
    try:
        return tuple(sorted(values))
    except TypeError:
        return tuple(sorted(values, key=lambda value: (isinstance(value, str), str(value))))


# Blank labels, and labels that look alike

# Characters that print as nothing, though Unicode does not class them as control or format.
_FILLERS = {"\u034f", "\u115f", "\u1160", "\u2800", "\u3164", *map(chr, range(0xFE00, 0xFE10))}
# What copying from a web page or a terminal leaves around a label.
_MARKUP = re.compile(r"</?(?:b|i|u|em|strong|span|font|br|p|div)\b[^<>]*>|\x1b\[[\d;]*m")


def check_spelling(levels: Levels) -> None:
    """Refuse labels that look alike, unless a Categorical says that they are meant."""
    if levels.dtype is not None:
        return
    by_spelling = defaultdict(list)
    for value in levels.values:
        by_spelling[_simplest_spelling(str(value))].append(value)
    clashes = [value for alike in by_spelling.values() if len(alike) > 1 for value in alike]
    if clashes:
        raise DiscriminantError(
            f"{levels.name!r} has labels that differ only in case, spaces, a final dot, invisible "
            f"characters, markup or Unicode form: {listing(clashes, 12)}. Make them alike, as with "
            '.str.strip().str.lower() or .replace(), or use .astype("category") '
            "if they are meant to differ."
        )
    _check_not_read_twice(levels)


def _check_not_read_twice(levels: Levels) -> None:
    """pd.read_csv types a long file piece by piece, so "01" can come out as both 1 and "01"."""
    texts = [value for value in levels.values if isinstance(value, str)]
    if len(texts) in (0, len(levels)):
        return
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").tolist()
    for text, number in zip(texts, numbers):
        if number in levels.positions:
            raise DiscriminantError(
                f"{levels.name!r} holds both the text {text!r} and the number {number:g}. "
                f"Read the column as text, with dtype={{{levels.name!r}: str}} in pd.read_csv."
            )


def _simplest_spelling(text: str) -> str:
    text = html.unescape(_MARKUP.sub("", text))
    words = unicodedata.normalize("NFKC", _visible(text)).casefold().split()
    return " ".join(words).rstrip(".")


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not _visible(value).strip()
    return value != value


def _visible(text: str) -> str:
    """The text without the characters that print as nothing."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(character for character in text if not _is_invisible(character))


def _is_invisible(character: str) -> bool:
    if character.isspace():
        return False
    return character in _FILLERS or unicodedata.category(character) in ("Cc", "Cf")


# Labels that mark a missing value

# What people and spreadsheets write for a missing value, in lower case.
_MARKERS = {"?", "??", "???", ".", "..", "...", "n/a", "n.a.", "n.a", "<na>", "#n/a", "#na"}
_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# These can also be real labels, so they are matched by case: "Na" is sodium.
_POSSIBLE_MARKERS = {"NA", "na", "nan", "NaN", "NaT", "NULL", "null", "-", "--", "–", "—"}


def check_no_markers(levels: Levels) -> None:
    """Refuse labels such as "?" and "n/a", unless a Categorical says that they are meant."""
    if levels.dtype is not None:
        return
    texts = {value: _visible(value).strip() for value in levels.values if isinstance(value, str)}
    # One of only two labels is meant, and so is "-" on a scale with "+".
    possible_are_meant = len(levels) <= 2 or any(text.startswith("+") for text in texts.values())
    markers = []
    for value, text in texts.items():
        is_certain = text.casefold() in _MARKERS or text.casefold() in _SPREADSHEET_ERRORS
        if is_certain or (text in _POSSIBLE_MARKERS and not possible_are_meant):
            markers.append(value)
    if markers:
        raise DiscriminantError(
            f"{levels.name!r} has labels that usually mark a missing value: {listing(markers)}. "
            "List them in na_values= in pd.read_csv, or replace them with None. "
            'If they are meant as labels, use .astype("category").'
        )


# Columns that hold no groups or categories

MAX_GROUPS = 2_000  # the tables of costs, confusions and distances have groups x groups entries

# Rules of thumb for numeric labels. They err towards refusing, since the remedy is one call and a
# fit to a continuous response would look sound.
_FEW_GROUPS = 3  # so few are believed even with one row each, as in a small worked example
_MOST_FRACTIONAL_GROUPS = 10  # doses or grades such as 0.5 come in a handful of values
_MOST_WHOLE_GROUPS = 20  # beyond this, whole numbers are suspect if a tenth of them occur once


def check_groups(groups: Levels, counts: Array, declared: bool) -> None:
    """`counts` has the rows of each group, and `declared` says that factor() stands around them."""
    if len(groups) < 2:
        raise DiscriminantError(
            f"The usable rows hold only one group of {groups.name!r}: {listing(groups.values)}. "
            "At least two groups are needed. "
            "If there are others, look for a predictor that is missing in them."
        )
    check_no_markers(groups)
    check_spelling(groups)
    if not declared and _looks_continuous(groups, counts):
        raise DiscriminantError(
            f"{groups.name!r} looks continuous, with {len(groups):,} different values in "
            f"{counts.sum():,.0f} rows. Name the column that holds the groups, bin it with "
            'pd.cut, or use .astype("category") if each value is a group.'
        )


def _looks_continuous(groups: Levels, counts: Array) -> bool:
    if groups.dtype is not None or any(isinstance(value, str | bool) for value in groups.values):
        return False
    distinct = len(groups)
    held_once = int(np.count_nonzero(counts == 1))
    has_fractions = any(isinstance(value, float) and value % 1 for value in groups.values)
    rarely_repeated = distinct > max(counts.sum() / 2, _FEW_GROUPS)
    like_measurements = has_fractions and (distinct > _MOST_FRACTIONAL_GROUPS or held_once > 0)
    like_counts = distinct > _MOST_WHOLE_GROUPS and held_once >= distinct / 10
    return bool(rarely_repeated or like_measurements or like_counts)


def check_group_limit(groups: Levels) -> None:
    if len(groups) > MAX_GROUPS:
        raise DiscriminantError(
            f"{groups.name!r} has more different values than the limit of {MAX_GROUPS:,} groups. "
            "Is it a continuous column or an ID? "
            "Name the column that holds the groups, or bin it with pd.cut."
        )


def check_not_identifier(levels: Levels, rows: int, least: int = 5) -> None:
    """Refuse a predictor with more than `least` levels and under two rows to a level.

    Some of its levels then name a single row, which their indicators would fit exactly.
    """
    if len(levels) > max(rows / 2, least):
        raise DiscriminantError(
            f"{levels.name!r} has {len(levels):,} different values in {rows:,} rows, so it looks "
            "like an ID, not a predictor. "
            f"Leave it out: after a dot, write - {in_formula(levels.name)}"
        )
