"""What the operators and the elementwise functions compute, where R and NumPy differ.

They meet only values that are present: `missing` sets the others aside. The table in `functions`
gives them their names.
"""

import datetime
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array

Operation = Callable[..., Any]

# Operators and NumPy's functions


def arithmetic(function: Operation) -> Operation:
    """Work in floats: truth values add up, integers never overflow, text is never repeated."""

    def operand(value: Any) -> Any:
        kind = _dtype(value).kind
        if kind in "biuf":
            return _as_floats(value)
        is_duration = isinstance(value, datetime.timedelta)
        if kind in "mM" or is_duration or function in (operator.add, operator.sub):
            return value
        raise TypeError("arithmetic needs numbers")

    return lambda left, right: function(operand(left), operand(right))


def comparison(function: Operation) -> Operation:
    """The operator, refusing to compare numbers with text or times."""

    def compare(left: Any, right: Any) -> Any:
        if _dtype(left).kind in "biuf" and _dtype(right).kind in "biuf":
            return function(left, right)
        _check_comparable(left, right)
        return function(_as_time_if_needed(left, right), _as_time_if_needed(right, left))

    return compare


def is_in(x: Any, values: Any) -> Any:
    """Series.isin, with dates taken as times in the zone of x, and truth values as 0 and 1."""
    members = combine(values)
    present = [member for member in members if pd.isna(member) is not True]
    x = pd.Series(x)
    if present:
        _check_comparable(pd.Series(present), x)
    if x.dtype.kind == "M":
        zone = x.dt.tz
        times = map(pd.Timestamp, present)
        present = [time if time.tz or not zone else time.tz_localize(zone) for time in times]
    elif x.dtype.kind == "b":
        x = x.astype(float)
    return x.isin(present)


_TAKE_TEXT = {
    *(np.add, np.maximum, np.minimum, np.equal, np.not_equal),
    *(np.less, np.less_equal, np.greater, np.greater_equal),
}


def elementwise(ufunc: np.ufunc) -> Operation:
    """The ufunc in double precision, refusing text unless it has a meaning for text."""
    # NumPy answers truth values and small integers in half precision, if it can.
    floats_only = ufunc.types[0].startswith("e") and ufunc is not np.ldexp

    def operand(value: Any) -> Any:
        kind = _dtype(value).kind
        if kind in "OSUT" and ufunc not in _TAKE_TEXT:
            if _sort_of(value) == "text" or np.ndim(value) > 1:
                raise TypeError(f"{ufunc.__name__} needs numbers")
            return value if _sort_of(value) == "times" else _as_floats(value)
        return _as_floats(value) if floats_only and kind in "biu" else value

    return lambda *args, **options: ufunc(*map(operand, args), **options)


# R's functions


def combine(*items: Any) -> list[Any]:
    """R's c(), which flattens its arguments."""
    lists = [item if pd.api.types.is_list_like(item) else [item] for item in items]
    return [item for some in lists for item in some]


_LONGEST_SEQUENCE = 100_000  # a range is built whole, as a list


def sequence(first: float, last: float) -> list[float]:
    """R's first:last, which includes both ends and may count down."""
    steps = int(abs(last - first))
    if steps >= _LONGEST_SEQUENCE:
        raise ValueError(f"a range is longer than the limit of {_LONGEST_SEQUENCE:,} numbers")
    direction = 1 if last >= first else -1
    return [first + direction * step for step in range(steps + 1)]


_natural_log = elementwise(np.log)


def log(x: Any, base: Any = None) -> Any:
    return _natural_log(x) if base is None else _natural_log(x) / _natural_log(base)


def sign(x: Any) -> Any:
    return np.sign(as_numeric(x) if _dtype(x).kind == "b" else x)


def rounded(x: Any, digits: int = 0, *, decimals: int = 0) -> Any:
    return np.round(_as_floats(x) if _dtype(x).kind == "b" else x, digits or decimals)


def as_numeric(x: Any) -> Array:
    """As in R, a Categorical gives the number of its level, from 1."""
    if isinstance(_dtype(x), pd.CategoricalDtype):
        return x.cat.codes.to_numpy(dtype=float) + 1
    if _sort_of(x) == "times":
        raise TypeError('for a number of days, write (day - pd.Timestamp("2020-01-01")).dt.days')
    return np.asarray(x, dtype=float)


def as_integer(x: Any) -> Array:
    return np.trunc(as_numeric(x))


def cbind(*columns: Any) -> Array:
    """R's cbind, in which a number fills its column."""
    rows = max(len(column) for column in columns if np.ndim(column))
    return np.column_stack([x if np.ndim(x) else np.full(rows, x) for x in columns])


def parallel_extreme(ufunc: np.ufunc) -> Operation:
    """R's pmax or pmin. For na.rm, the missing values have been filled before the call."""

    def extreme(*args: Any, na_rm: bool = False) -> Any:
        if np.ndim(na_rm):
            raise TypeError("na.rm is one TRUE or FALSE")
        return functools.reduce(ufunc, args)

    return extreme


# The types of operands


def _dtype(value: Any) -> Any:
    return value.dtype if isinstance(value, pd.Series) else np.asarray(value).dtype


def _as_floats(value: Any) -> Any:
    if isinstance(value, pd.Series):
        return value if value.dtype == float else value.astype(float)
    return np.asarray(value, dtype=float)


def _sort_of(value: Any) -> str | None:
    """One of "numbers", "text" and "times", or None for anything else or a mixture."""
    if isinstance(value, str):
        return "text"
    if isinstance(_dtype(value), pd.CategoricalDtype):
        value = value.cat.categories.to_series()
    if _dtype(value).kind in "biuf":
        return "numbers"
    values = value if isinstance(value, pd.Series) else np.ravel(value)
    inferred = pd.api.types.infer_dtype(values)
    if inferred.startswith(("date", "timedelta")):
        return "times"
    return {"string": "text", "integer": "numbers", "floating": "numbers"}.get(inferred)


def _check_comparable(left: Any, right: Any) -> None:
    """pandas would call every row unequal."""
    sorts = {_sort_of(left), _sort_of(right)}
    if sorts in ({"numbers", "text"}, {"numbers", "times"}):
        raise TypeError(f"it compares {' with '.join(sorted(map(str, sorts)))}")


def _as_time_if_needed(value: Any, other: Any) -> Any:
    """To pandas, no time equals a date."""
    is_date = isinstance(value, datetime.date)
    return pd.Timestamp(value) if is_date and _dtype(other).kind == "M" else value
