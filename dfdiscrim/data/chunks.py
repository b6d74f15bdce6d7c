"""Keeping the columns of a stream or of Dask to one type from chunk to chunk.

pandas types each chunk alone, so the label "01" is the number 1 until its chunk holds an "X".
"""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns, kind_of
from dfdiscrim.frames.labels import TRUTH_OF_TEXT
from dfdiscrim.frames.side_by_side import has_number_dtype
from dfdiscrim.frames.tables import (
    is_column_name,
)

Kinds = dict[Hashable, str]
"""What each column holds, in words. A column that has been empty so far has no entry."""

_IN_WORDS = {"number": "numbers", "label": "text", "date": "dates", "complex": "complex numbers"}


def check_column_names(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if not is_column_name(value):
            raise DiscriminantError(
                f"With chunks or Dask, {name}= must be a column name. Add it as a column."
            )


def of_steady_kinds(
    frames: Iterable[pd.DataFrame], labels: list[Hashable], kinds: Kinds
) -> Iterator[Columns]:
    """Each chunk, once these columns are seen to hold the `kinds` known and met so far."""
    for frame in frames:
        columns = Columns(frame)
        kinds = with_kinds_of(columns, labels, kinds)
        yield columns


def with_booleans_restored(data: Any) -> tuple[Any, pd.DataFrame]:
    """Undo Dask's turning of incomplete booleans into text. Also gives the first partition."""
    first = data.partitions[0].compute()
    suspects = [
        label
        for label, dtype in first.dtypes.items()
        if isinstance(dtype, pd.StringDtype) and _only_truth_values(first[label]).all()
    ]
    if suspects:
        is_boolean = _only_truth_values(data[suspects]).all().compute()
        restore = partial(_as_booleans, labels=is_boolean.index[is_boolean].tolist())
        data = data.map_partitions(restore, meta=restore(first.head(0)))
        first = restore(first)
    return data, first


def _only_truth_values(text: Any) -> Any:
    return text.isin(list(TRUTH_OF_TEXT)) | text.isna()


def _as_booleans(frame: pd.DataFrame, labels: list[Hashable]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for label in labels:
        frame[label] = frame[label].map(TRUTH_OF_TEXT).astype("boolean")
    return frame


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


def partition_checksum(partition: pd.DataFrame) -> int:
    """The same for the same rows in any order, since a merge or a shuffle does not keep one."""
    return int(pd.util.hash_pandas_object(partition, index=False).to_numpy().sum())
