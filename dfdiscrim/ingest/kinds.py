"""Refusing a column that changes kind between chunks.

pandas types each chunk alone, so the label "01" is the number 1 until its chunk holds an "X".
"""

import itertools
from collections.abc import Hashable, Iterable

import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns, kind_of
from dfdiscrim.frames.side_by_side import has_number_dtype

Kinds = dict[Hashable, str]
"""What each column holds, in words. A column that has been empty so far has no entry."""

_IN_WORDS = {"number": "numbers", "label": "text", "date": "dates", "complex": "complex numbers"}


def kinds_in_runs(formula: Formula) -> Kinds:
    """What is known before any chunk is read."""
    return dict.fromkeys(formula.in_runs, _IN_WORDS["number"])


def with_kinds_of(columns: Columns, labels: Iterable[Hashable], earlier: Kinds) -> Kinds:
    """The `earlier` kinds and those of this chunk's columns, which must agree with them."""
    kinds = dict(earlier)
    numbers = set(
        itertools.compress(columns.frame.columns.tolist(), has_number_dtype(columns.frame))
    )
    for label in labels:
        if label in numbers and kinds.get(label) == _IN_WORDS["number"]:
            continue
        column = columns.series(label)
        kind = _kind_in_words(column)
        if kind == kinds.get(label) or column.isna().all():
            continue
        if label in kinds:
            raise DiscriminantError(
                f"{label!r} holds {kinds[label]} in one chunk and {kind} in another, so a value "
                f"may have been read in two ways. If it holds labels, read it with "
                f"dtype={{{label!r}: str}}. If it holds numbers, list the marks of its missing "
                "values in na_values=."
            )
        kinds[label] = kind
    return kinds


def _kind_in_words(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories.to_series()
    kind = kind_of(column)
    if column.dtype.kind not in "fiu" and pd.api.types.infer_dtype(column) == "boolean":
        return "True and False"
    return _IN_WORDS[kind]
