"""Many numeric columns of a frame as one array, without a Series for each.

pandas takes about 10 microseconds to hand over a column, which is most of the work on a small or
a wide frame. And where it stores the columns in one array, that array can be used as it lies.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array

_FEW_COLUMNS = 100  # taking so many one by one costs less than asking about them all
_OBJECTS = np.dtype(object)
_MACHINE_NUMBERS = {"floating", "integer", "mixed-integer-float"}  # as infer_dtype calls them


def has_number_dtype(frame: Any) -> list[bool]:
    """For each column of a pandas or Dask frame, whether its dtype is a float or an integer."""
    count = len(frame.columns)
    stored = _stored(frame, range(count)) if count <= _FEW_COLUMNS else []
    dtypes = [column.dtype for column in stored] or frame.dtypes.tolist()
    return [dtype.kind in "fiu" for dtype in dtypes]


def converted(frame: pd.DataFrame, positions: Sequence[int]) -> Array | None:
    """Columns x rows, copied if need be. None if the columns have to be read one by one."""
    if len(positions) > _FEW_COLUMNS and (view := viewed(frame, positions)) is not None:
        return view
    stored = _stored(frame, positions)
    dtypes = {column.dtype for column in stored}
    if not stored or not all(dtype.kind in "fiu" or dtype == _OBJECTS for dtype in dtypes):
        return None
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        stored = list(map(as_array, stored))
    table = np.array(stored)
    return from_objects(table) if table.dtype == _OBJECTS else table


def viewed(frame: pd.DataFrame, positions: Sequence[int]) -> Array | None:
    """Columns x rows in the frame's own memory, or None if it does not hold them as one array."""
    ends = _stored(frame, [positions[0], positions[-1]])
    if not (ends and _are_of_one_array(*ends)):
        return None
    dtypes = frame.dtypes.tolist()
    if len(set(map(dtypes.__getitem__, positions))) > 1:
        return None
    # pandas copies without saying so. What it does to two rows, it would do to all.
    if not np.may_share_memory(_selected(frame[:2], positions), ends[0]):
        return None
    return _selected(frame, positions).T


def wide_copy(frame: pd.DataFrame) -> pd.DataFrame:
    """A deep copy. pandas' own is slow for thousands of columns that are stored one by one."""
    dtypes = frame.dtypes.tolist()
    ((commonest, _),) = Counter(dtypes).most_common(1)
    alike = [position for position, dtype in enumerate(dtypes) if dtype == commonest]
    is_numeric = isinstance(commonest, np.dtype) and commonest.kind in "fiu"
    stored = _stored(frame, alike) if is_numeric and viewed(frame, alike) is None else []
    if not stored:
        return frame.copy()
    others = np.delete(np.arange(len(dtypes)), alike)
    bulk = pd.DataFrame(np.array(stored).T, frame.index, copy=False)
    joined = pd.concat([bulk, frame.take(others, axis=1).copy()], axis=1, ignore_index=True)
    copy = joined.take(np.argsort(np.concatenate([alike, others])), axis=1)
    copy.columns = frame.columns
    return copy


def as_array(values: Any) -> Array:
    """A numeric column's own storage as a NumPy array, with NaN for a missing value."""
    if isinstance(values, np.ndarray):
        return values
    return values.to_numpy(dtype=float, na_value=np.nan)


def from_objects(values: Array) -> Array | None:
    """An array of objects as floats, if all are Python's or NumPy's own numbers."""
    if pd.api.types.infer_dtype(values.ravel("K"), skipna=False) not in _MACHINE_NUMBERS:
        return None
    try:
        return values.astype(float)
    except OverflowError, TypeError:
        return None


def _stored(frame: pd.DataFrame, positions: Sequence[int]) -> list[Any]:
    """The arrays in which pandas stores these columns, which must not be written to.

    The method is private, and twenty times as fast as any public way. Should pandas drop it, the
    list is empty and every column is read as a Series.
    """
    read = getattr(frame, "_get_column_array", None)
    return [] if read is None else list(map(read, positions))


def _are_of_one_array(first: Any, last: Any) -> bool:
    dtype = first.dtype
    if not (isinstance(dtype, np.dtype) and dtype.kind in "fiu" and dtype.isnative):
        return False
    return first.base is not None and first.base is getattr(last, "base", None)


def _selected(frame: pd.DataFrame, positions: Sequence[int]) -> Array:
    if isinstance(positions, range):
        return frame.iloc(axis=1)[positions.start : positions.stop].to_numpy()
    return frame.take(positions, axis=1).to_numpy()
