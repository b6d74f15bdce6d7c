"""Missing and undefined values in an expression, and R's rules for them.

An operand is a `Tracked`, or a constant that stands for every row. Most functions are strict: they
see only the rows in which all their arguments are present, and the other rows stay missing or
undefined. A rule, such as that of & or of ifelse, can answer for those rows too. It takes the
number of rows and then the operands.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.formula.expressions import Call, Value
from dfdiscrim.formula.operations import Operation, combine, is_in

# Where two states meet, the larger wins: a row that lacks an input is dropped, not refused.
PRESENT = np.int8(0)
UNDEFINED = np.int8(1)
MISSING = np.int8(2)


@dataclass(frozen=True, eq=False)
class Tracked:
    """`state` has one entry per row, or is None if all are present.

    `data` holds the present rows only, so it keeps its type: truth values stay boolean. It may be
    None if no row is present.
    """

    data: Any
    state: Array | None = None

    def at(self, wanted: Array) -> Any:
        """The data for the rows in this mask. A row that is not present gets another's value."""
        if self.state is None:
            return self.data if wanted.all() else take(self.data, np.flatnonzero(wanted))
        present = self.state == PRESENT
        if np.array_equal(present, wanted):
            return self.data
        return take(self.data, np.maximum(present.cumsum()[wanted] - 1, 0))


def tracked(data: Any, state: Array) -> Tracked:
    return Tracked(data, state if state.any() else None)


def missing_where(is_absent: Array) -> Array:
    state = np.zeros(len(is_absent), dtype=np.int8)
    state[is_absent] = MISSING
    return state


def state_of(operand: Any, rows: int) -> Array:
    if isinstance(operand, Tracked) and operand.state is not None:
        return operand.state
    return np.full(rows, MISSING if is_missing_constant(operand) else PRESENT)


def is_missing_constant(operand: Any) -> bool:
    return pd.api.types.is_scalar(operand) and bool(pd.isna(operand))


def with_missing_as_nan(operand: Tracked, rows: int) -> Tracked:
    """The operand with a value in every row, as pandas would hold it."""
    if operand.state is None:
        return operand
    if operand.data is None:
        return Tracked(pd.Series(np.full(rows, np.nan)))
    values = pd.Series(operand.data) if operand.data.ndim == 1 else pd.DataFrame(operand.data)
    if values.ndim == 1 and values.dtype == bool:
        values = values.astype("boolean")  # as objects, ~ would give -1 and -2
    values = values.set_axis(np.flatnonzero(operand.state == PRESENT))
    return Tracked(values.reindex(pd.RangeIndex(rows)))


def take(data: Any, positions: Array) -> Any:
    if isinstance(data, pd.Series | pd.DataFrame):
        return renumbered(data.iloc[positions])
    return data[positions]


def renumbered(data: Any) -> Any:
    """A new Series or frame, its index overwritten: pandas would align operands by it."""
    data.index = pd.RangeIndex(len(data))
    return data


# Strict functions


def strictly(
    function: Operation,
    rows: int,
    args: list[Any],
    keywords: dict[str, Any],
    meaning_of_nan: np.int8 = UNDEFINED,
) -> Any:
    """Call the function on the rows in which every operand is present."""
    if not any(tracked_in([*args, *keywords.values()])):
        return function(*args, **keywords)
    state = joint_state(args, keywords)
    present = None if state is None else state == PRESENT
    count = rows if present is None else int(present.sum())
    if count == 0:
        return Tracked(None, state)
    result = function(
        *(_data_of(arg, present) for arg in args),
        **{name: _data_of(arg, present) for name, arg in keywords.items()},
    )
    return _track(result, count, state, meaning_of_nan)


def joint_state(args: list[Any], keywords: dict[str, Any]) -> Array | None:
    operands = tracked_in([*args, *keywords.values()])
    states = [operand.state for operand in operands if operand.state is not None]
    return np.maximum.reduce(states) if states else None


def tracked_in(operands: list[Any]) -> Iterator[Tracked]:
    for operand in operands:
        if isinstance(operand, Tracked):
            yield operand
        elif type(operand) is list:
            yield from tracked_in(operand)


def _data_of(operand: Any, present: Array | None) -> Any:
    if isinstance(operand, Tracked):
        return operand.data if present is None else operand.at(present)
    if type(operand) is list:
        return [_data_of(item, present) for item in operand]
    return operand


def _track(result: Any, count: int, state: Array | None, meaning_of_nan: np.int8) -> Any:
    """A function's result for the `count` present rows, with any new NaN moved into the state."""
    if type(result) is np.ndarray and result.shape[:1] == (count,) and _has_no_nan(result):
        return Tracked(result, state)

    # Bring it to an array, a Series or a frame with one entry for each row, if it can be.
    if isinstance(result, list):
        result = np.asarray(result) if np.ndim(result[:1]) > 1 else pd.Series(result)
    elif isinstance(result, pd.Index | pd.api.extensions.ExtensionArray):
        result = pd.Series(result)
    if not isinstance(result, np.ndarray | pd.Series | pd.DataFrame):
        # Such things as x.dt are on their way to a value for each row.
        return result if pd.api.types.is_scalar(result) else Tracked(result, state)
    if result.shape[:1] != (count,):
        return result
    if result.ndim == 1 and result.dtype == bool:
        return Tracked(result, state)

    # Take out the rows that it has no value for.
    is_nan: Any = np.asarray(pd.isna(result))
    if is_nan.any():
        is_nan = is_nan.reshape(count, -1).any(axis=1)
        is_numeric = result.ndim > 1 or result.dtype.kind in "fiuc"
        state = np.full(count, PRESENT) if state is None else state.copy()
        state[np.flatnonzero(state == PRESENT)[is_nan]] = meaning_of_nan if is_numeric else MISSING
        result = take(result, np.flatnonzero(~is_nan))

    # Truth values that were held as objects, beside NaN, become boolean again.
    may_be_truth = result.ndim == 1 and result.dtype.kind in "bO"
    if may_be_truth and pd.api.types.infer_dtype(result) == "boolean":
        result = result.astype(bool)
    return Tracked(result, state)


def _has_no_nan(values: Array) -> bool:
    """A quick test that settles the usual case. The least of the floats is NaN if any is."""
    return values.dtype.kind in "biu" or (values.dtype.kind == "f" and values.min() >= -np.inf)


# Three-valued logic


def logical_and(rows: int, left: Any, right: Any) -> Tracked:
    _need_truth("&", left, right)
    return _connect(left, right, rows, decisive=False)


def logical_or(rows: int, left: Any, right: Any) -> Tracked:
    _need_truth("|", left, right)
    return _connect(left, right, rows, decisive=True)


def logical_not(rows: int, operand: Any) -> Tracked:
    _need_truth("negation", operand)
    true, state = _truth(operand, rows)
    return tracked(~true[state == PRESENT], state)


def logical_if_possible(rule: Operation, on_numbers: Operation) -> Operation:
    """For NumPy's and format 1's operators, which have a meaning on numbers too."""

    def apply(rows: int, *operands: Any) -> Any:
        if all(map(_is_truth, operands)):
            return rule(rows, *operands)
        return strictly(on_numbers, rows, list(operands), {})

    return apply


def _connect(left: Any, right: Any, rows: int, *, decisive: bool) -> Tracked:
    """Three-valued logic: False decides an `and`, and True an `or`, whatever the other side is."""
    left_true, left_state = _truth(left, rows)
    right_true, right_state = _truth(right, rows)
    true = left_true | right_true if decisive else left_true & right_true
    state = np.maximum(left_state, right_state)
    if not state.any():
        return Tracked(true)
    state[(left_state == PRESENT) & (left_true == decisive)] = PRESENT
    state[(right_state == PRESENT) & (right_true == decisive)] = PRESENT
    return tracked(true[state == PRESENT], state)


def _truth(operand: Any, rows: int) -> tuple[Array, Array]:
    """Which rows are present and true, and each row's state. A number is true unless it is 0."""
    state = state_of(operand, rows)
    data = operand.data if isinstance(operand, Tracked) else operand
    present = state == PRESENT
    true = np.zeros(rows, dtype=bool)
    if present.any():
        values = np.asarray(data)
        if values.dtype.kind not in "biuf":
            raise TypeError("a condition must be True or False, as f == 'yes' is")
        true[slice(None) if present.all() else present] = values
    return true, state


def _is_truth(operand: Any) -> bool:
    """Whether it holds nothing but True and False, where it is present."""
    data = operand.data if isinstance(operand, Tracked) else operand
    if getattr(data, "dtype", None) == np.bool_ or is_missing_constant(data) or np.size(data) == 0:
        return True
    if isinstance(getattr(data, "dtype", None), pd.CategoricalDtype):
        data = data.cat.categories
    return np.asarray(data).dtype == bool


def _need_truth(symbol: str, *operands: Any) -> None:
    if not all(map(_is_truth, operands)):
        raise TypeError(
            f"{symbol} takes True and False, not numbers or text, so write each comparison in "
            "full, as in x == 1 | x == 2"
        )


# Tests for a missing value


def is_missing(rows: int, x: Any) -> Tracked:
    """True for an undefined value too, as R's is.na(NaN) is."""
    return Tracked(state_of(x, rows) != PRESENT)


def is_present(rows: int, x: Any) -> Tracked:
    return Tracked(state_of(x, rows) == PRESENT)


def is_member(rows: int, x: Any, values: Any) -> Tracked:
    """As in R, a missing value is in a list only if the list holds NA."""
    found = strictly(is_in, rows, [x, values], {})
    lists_na = bool(pd.isna(np.asarray(values, dtype=object)).any())
    state = state_of(found, rows)
    return choose(Tracked(state != MISSING), found, lists_na, rows)


# Choosing between branches


def ifelse(rows: int, test: Any, yes: Any, no: Any) -> Tracked:
    return choose(test, yes, no, rows)


def select(rows: int, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = choose(condition, choice, result, rows)
    return result


def where(rows: int, x: Any, cond: Any, other: Any = np.nan) -> Tracked:
    return choose(cond, x, other, rows, keep_type=True)


def mask(rows: int, x: Any, cond: Any, other: Any = np.nan) -> Tracked:
    return where(rows, x, logical_not(rows, cond), other)


def choose(condition: Any, yes: Any, no: Any, rows: int, *, keep_type: bool = False) -> Tracked:
    """A row has the state of its condition, or else of the branch that it takes.

    With `keep_type` the result has the pandas type of `yes`, such as its categories or time zone.
    """
    # The state of each row
    true, state = _truth(condition, rows)
    yes_state = state_of(yes, rows)
    no_state = state_of(no, rows)
    if yes_state.any() or no_state.any():
        state = np.where(state == PRESENT, np.where(true, yes_state, no_state), state)
    present = state == PRESENT
    if not present.any():
        return Tracked(None, state)

    # The values. A branch that is nowhere present has no data, so the other stands in for it.
    typed = yes.data if keep_type and isinstance(yes, Tracked) else None
    if yes_state.all():
        yes = no
    if no_state.all():
        no = yes
    first, second = (side.at(present) if isinstance(side, Tracked) else side for side in (yes, no))
    true = true if present.all() else true[present]
    if isinstance(typed, pd.Series) and typed.dtype.kind != "f":
        return tracked(_merge_as(typed.dtype, true, first, second), state)
    return tracked(np.where(true, first, second), state)


def _merge_as(dtype: Any, true: Array, first: Any, second: Any) -> pd.Series:
    if dtype.kind == "b" and np.asarray(second).dtype.kind in "biuf":
        stays_truth = np.ndim(second) == 0 and second in (0, 1)
        return pd.Series(np.where(true, first, second), dtype=bool if stays_truth else None)
    index = pd.RangeIndex(len(true))
    if not isinstance(dtype, pd.CategoricalDtype):
        return pd.Series(first, index).where(true, second).infer_objects()
    merged = pd.Series(first, index, dtype=object).where(
        true, pd.Series(second, index, dtype=object)
    )
    return with_categories(merged, dtype, may_add=not dtype.ordered)


def with_categories(values: pd.Series, dtype: pd.CategoricalDtype, *, may_add: bool) -> pd.Series:
    """The values as a Categorical whose categories start with those of `dtype`, in that order."""
    values = values.astype("category").cat.remove_unused_categories()
    new = [value for value in values.cat.categories if value not in dtype.categories]
    if new and not may_add:
        raise ValueError(f"{new[0]!r} is not one of the categories of the training data")
    categories = dtype.categories.append(pd.Index(new)) if new else dtype.categories
    return values.cat.set_categories(categories, ordered=dtype.ordered)


# Filling missing values


def fill(rows: int, x: Any, value: Any) -> Tracked:
    if isinstance(x, Tracked) and x.state is None:
        return x
    if isinstance(value, int | float) and not np.isnan(value) and _holds_floats(x):
        filled = np.full(rows, float(value))
        filled[x.state == PRESENT] = np.asarray(x.data)
        return Tracked(filled)
    return choose(is_present(rows, x), x, value, rows, keep_type=True)


def _holds_floats(x: Any) -> bool:
    return isinstance(x, Tracked) and np.ndim(x.data) == 1 and x.data.dtype == float


def nan_to_num(rows: int, x: Any, copy: bool = True, nan: float = 0.0, **limits: Any) -> Any:
    return strictly(np.nan_to_num, rows, [fill(rows, x, nan)], limits)


def filled_arguments(call: Call, args: list[Any], rows: int) -> list[Any]:
    """For pmax(na.rm=TRUE) and its kin: each argument, filled where another one has a value."""
    if any(isinstance(arg, Tracked) and np.ndim(arg.data) > 1 for arg in args):
        return args
    filler = args[0]  # a value that is there already changes no maximum or minimum
    for arg in args[1:]:
        filler = fill(rows, filler, arg)
    if call.kind == "method":
        filler = choose(is_present(rows, filler), call.option("fill_value"), filler, rows)
    return [fill(rows, arg, filler) if state_of(arg, rows).any() else arg for arg in args]


def replacement_for_missing(call: Call) -> Any:
    """What a call of `replace` or `map` puts in place of NA, or None."""
    found = (new for old, new in _replacements(call) if is_missing_constant(old))
    return next(found, None)


def _replacements(call: Call) -> list[tuple[Any, Any]]:
    """The pairs of old and new values in a call of `replace` or `map`."""
    table = call.argument(1, "to_replace", "arg", "func")
    if not isinstance(table, Value):
        return []
    if isinstance(table.value, dict):
        return list(table.value.items()) if call.argument(2, "na_action") is None else []
    new = call.argument(2, "value")
    if call.name == "map" or not isinstance(new, Value):
        return []
    old = combine(table.value)
    if pd.api.types.is_list_like(new.value):
        return list(zip(old, new.value))
    return [(value, new.value) for value in old]
