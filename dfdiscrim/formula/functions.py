"""The functions that an expression can name. Here they meet only values that are present."""

import datetime
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.formula.expressions import MAX_SEQUENCE
from dfdiscrim.formula.transforms import FIXED

Function = Callable[..., Any]

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_TAKE_TEXT = {
    *(np.add, np.maximum, np.minimum, np.equal, np.not_equal),
    *(np.less, np.less_equal, np.greater, np.greater_equal),
}


_NUMPY_UFUNCS = {
    f"np.{name}": function
    for name, function in vars(np).items()
    if isinstance(function, np.ufunc) and not function.signature
}
_NAMED_AS_IN_NUMPY = (
    *("sqrt", "exp", "expm1", "log2", "log10", "log1p", "abs", "floor", "trunc"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"),
)
_OTHER_NUMPY = (
    *("where", "select", "nan_to_num", "clip", "round", "isin", "digitize", "column_stack"),
)

LIBRARY_FUNCTIONS: dict[str, Function] = {
    **_NUMPY_UFUNCS,
    **{f"np.{name}": getattr(np, name) for name in _OTHER_NUMPY},
    "pd.cut": pd.cut,
    "pd.isna": pd.isna,
    "pd.notna": pd.notna,
}
"""The libraries' own objects, which are recognised under whatever name the caller gave them."""


def combine(*items: Any) -> list[Any]:
    """R's c(), which flattens its arguments."""
    lists = [item if pd.api.types.is_list_like(item) else [item] for item in items]
    return [item for some in lists for item in some]


def sequence(first: float, last: float) -> list[float]:
    """R's first:last, which includes both ends and may count down."""
    steps = int(abs(last - first))
    if steps >= MAX_SEQUENCE:
        raise ValueError(f"a range is longer than the limit of {MAX_SEQUENCE:,} numbers")
    direction = 1 if last >= first else -1
    return [first + direction * step for step in range(steps + 1)]


def _dtype(value: Any) -> Any:
    return value.dtype if isinstance(value, pd.Series) else np.asarray(value).dtype


def _as_floats(value: Any) -> Any:
    if isinstance(value, pd.Series):
        return value if value.dtype == float else value.astype(float)
    return np.asarray(value, dtype=float)


def _arithmetic(function: Function) -> Function:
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


def _elementwise(ufunc: np.ufunc) -> Function:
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


def _comparison(function: Function) -> Function:
    def compare(left: Any, right: Any) -> Any:
        if _dtype(left).kind in "biuf" and _dtype(right).kind in "biuf":
            return function(left, right)
        _check_comparable(left, right)
        return function(_as_time_if_needed(left, right), _as_time_if_needed(right, left))

    return compare


def is_in(x: Any, values: Any) -> Any:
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


def _log(x: Any, base: Any = None) -> Any:
    natural = _UFUNCS["np.log"]
    return natural(x) if base is None else natural(x) / natural(base)


def _round(x: Any, digits: int = 0, *, decimals: int = 0) -> Any:
    return np.round(_as_floats(x) if _dtype(x).kind == "b" else x, digits or decimals)


def _as_numeric(x: Any) -> Array:
    """As in R, a Categorical gives the number of its level, from 1."""
    if isinstance(_dtype(x), pd.CategoricalDtype):
        return x.cat.codes.to_numpy(dtype=float) + 1
    if _sort_of(x) == "times":
        raise TypeError('for a number of days, write (day - pd.Timestamp("2020-01-01")).dt.days')
    return np.asarray(x, dtype=float)


def _side_by_side(*columns: Any) -> Array:
    """R's cbind, in which a number fills its column."""
    rows = max(len(column) for column in columns if np.ndim(column))
    return np.column_stack([x if np.ndim(x) else np.full(rows, x) for x in columns])


def _pairwise(ufunc: np.ufunc) -> Function:
    """R's pmax or pmin. For na.rm, the gaps have been filled before the call."""

    def extreme(*args: Any, na_rm: bool = False) -> Any:
        if np.ndim(na_rm):
            raise TypeError("na.rm is one TRUE or FALSE")
        return functools.reduce(ufunc, args)

    return extreme


_UFUNCS = {name: _elementwise(ufunc) for name, ufunc in _NUMPY_UFUNCS.items()}

R_FUNCTIONS: dict[str, Function] = {
    **{name: _UFUNCS[f"np.{name}"] for name in _NAMED_AS_IN_NUMPY},
    "I": lambda x: x,
    "log": _log,
    "sign": lambda x: np.sign(_as_numeric(x) if _dtype(x).kind == "b" else x),
    "ceiling": _UFUNCS["np.ceil"],
    "round": _round,
    "pmin": _pairwise(np.minimum),
    "pmax": _pairwise(np.maximum),
    "xor": np.logical_xor,
    "ifelse": np.where,
    "is_na": pd.isna,
    "as_numeric": _as_numeric,
    "as_integer": lambda x: np.trunc(_as_numeric(x)),
    "cbind": _side_by_side,
}
"""By the name that a formula uses, with _ for R's dots."""

FUNCTIONS: dict[str, Function] = {
    **R_FUNCTIONS,
    **LIBRARY_FUNCTIONS,
    **_UFUNCS,
    **FIXED,
    **{name: _arithmetic(getattr(operator, name)) for name in ARITHMETIC},
    **{name: _comparison(getattr(operator, name)) for name in COMPARISONS},
    "getitem": operator.getitem,
    # Only model files of format 1 name these. They keep Python's meaning on numbers.
    **{name: getattr(operator, name) for name in ("neg", "pos", "invert", "and_", "or_")},
}
"""What a call of the kind "known" runs, unless `evaluation` has a rule of its own for it."""
