"""The fitted frame as it was at the fit: safe from later edits, and bare in a pickle."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array, for_each
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.factors import Factor
from dfdiscrim.frames.columns import MOST_CELLS_COPIED, Columns
from dfdiscrim.frames.side_by_side import viewed, wide_copy
from dfdiscrim.frames.tables import get_column

_ROWS_WATCHED = 512


class Snapshot(Columns):
    """A small or wide frame is copied. Any other shares its NumPy columns until pandas writes.

    Writing straight to a shared array goes round pandas. So after `watch`, some evenly spaced rows
    of each shared column are compared whenever it is read again.
    """

    def __init__(self, frame: pd.DataFrame, columns_used: int) -> None:
        is_wide = columns_used > max(len(frame), len(frame.columns) / 2)
        self._shares_memory = frame.size > MOST_CELLS_COPIED and not is_wide
        if is_wide and frame.size > MOST_CELLS_COPIED:
            own = wide_copy(frame)
        else:
            own = frame.copy(deep=not self._shares_memory)
        own.attrs = {}
        super().__init__(own)
        self._watched: dict[Hashable, tuple[Array, bytes]] = {}  # a view, and what it held
        self._in_expressions: set[Hashable] = set()

    def watch(self, factors: Iterable[Factor]) -> None:
        """Call this once the fit has read the columns of its `factors`."""
        for factor in factors:
            if not factor.is_bare:
                self._in_expressions.update(factor.inputs)
        if not self._shares_memory:
            return
        step = max(1, self.rows // _ROWS_WATCHED)
        shared: dict[Hashable, Array] = {}
        for label, column in self._series.items():
            if isinstance(column.dtype, np.dtype):
                shared[label] = column.to_numpy()[::step]
        for labels, table in self._tables.items():
            if table is not None:
                shared.update(zip(labels, table[:, ::step]))
        self._watched = {label: (rows, rows.tobytes()) for label, rows in shared.items()}

    def side_by_side(self, labels: tuple[Hashable, ...], rows: slice = slice(None)) -> Array | None:
        is_new = labels not in self._tables
        table = super().side_by_side(labels, rows)
        if table is None and is_new:
            self._read_on_threads(labels)
        if table is not None and self._watched and not rows.start:
            for label in labels:
                self._check_unchanged(label)
        return table

    def series(self, label: Hashable) -> pd.Series:
        self._check_unchanged(label)
        if label not in self._series:
            self._series[label] = self._protected(get_column(self.frame, label, self.finder))
        return self._series[label]

    def numbers(self, label: Hashable, rows: slice | Array = slice(None)) -> Array:
        # Once in each pass is enough, and every pass reads the first block.
        if self._watched and not (isinstance(rows, slice) and rows.start):
            self._check_unchanged(label)
        return super().numbers(label, rows)

    def _read_on_threads(self, labels: Sequence[Hashable]) -> None:
        new = [label for label in labels if label not in self._series]
        columns = [get_column(self.frame, label, self.finder) for label in new]
        if any(map(self._needs_copy, columns)):
            columns = for_each(self._protected, columns)
        self._series.update(zip(new, columns))

    def _needs_copy(self, column: pd.Series) -> bool:
        """pandas hands out writable views of nullable and categorical columns."""
        return self._shares_memory and not isinstance(column.dtype, np.dtype)

    def _protected(self, column: pd.Series) -> pd.Series:
        return column.copy() if self._needs_copy(column) else column

    def _as_one_array(self, positions: Sequence[int]) -> Array | None:
        if self._shares_memory:  # watching a copy would not show an edit of the frame
            return viewed(self.frame, positions)
        return super()._as_one_array(positions)

    def _check_unchanged(self, label: Hashable) -> None:
        if label in self._watched:
            rows, expected = self._watched[label]
            if rows.tobytes() != expected:
                raise DiscriminantError(
                    f"The column {label!r} has changed since the fit, through an array that shares "
                    "the frame's memory. Fit again, on data.copy() if the array is to be reused."
                )

    def columns_read(self) -> pd.DataFrame:
        """Also without what slicing leaves behind: unused categories and index labels."""
        arrays: dict[Hashable, Any] = {}
        for label in self._series:
            array = self.series(label).array
            # An expression may name a category that no row holds, as f.fillna("none") does.
            arrays[label] = array if label in self._in_expressions else _without_unused(array)
        return self._frame_with_tables(arrays, _bare_index(self.frame.index))


def _without_unused(values: Any) -> Any:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.remove_unused_categories()
    arrow_type = getattr(values.dtype, "pyarrow_dtype", None)
    if hasattr(arrow_type, "index_type"):  # Arrow's own kind of categories
        return values.astype(pd.ArrowDtype(arrow_type.value_type))  # type: ignore[union-attr]
    return values


def _bare_index(index: pd.Index) -> pd.Index:
    if not isinstance(index, pd.MultiIndex):
        return _without_unused(index)
    index = index.remove_unused_levels()
    return index.set_levels([_without_unused(level) for level in index.levels])
