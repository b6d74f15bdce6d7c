"""Missing and undefined values in an expression: R's rules for them, and the calls that fill them.

An operand is a `Tracked`, or a constant that stands for every row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.formula.expressions import Call, Value
from dfdiscrim.formula.functions import combine

# Where two states meet, the larger wins: a row that lacks an input is dropped, not refused.
PRESENT = np.int8(0)
UNDEFINED = np.int8(1)
MISSING = np.int8(2)

_TEXT_TESTS = {"contains", "startswith", "endswith", "match", "fullmatch"}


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


def missing_where(gaps: Array) -> Array:
    state = np.zeros(len(gaps), dtype=np.int8)
    state[gaps] = MISSING
    return state


def take(data: Any, positions: Array) -> Any:
    if isinstance(data, pd.Series | pd.DataFrame):
        return renumbered(data.iloc[positions])
    return data[positions]


def renumbered(data: Any) -> Any:
    """A new Series or frame, its index overwritten: pandas would align operands by it."""
    data.index = pd.RangeIndex(len(data))
    return data


def is_missing_constant(operand: Any) -> bool:
    return pd.api.types.is_scalar(operand) and bool(pd.isna(operand))


def state_of(operand: Any, rows: int) -> Array:
    if isinstance(operand, Tracked) and operand.state is not None:
        return operand.state
    return np.full(rows, MISSING if is_missing_constant(operand) else PRESENT)


def is_truth(operand: Any) -> bool:
    """Whether it holds nothing but True and False, where it is present."""
    data = operand.data if isinstance(operand, Tracked) else operand
    if getattr(data, "dtype", None) == np.bool_ or is_missing_constant(data) or np.size(data) == 0:
        return True
    if isinstance(getattr(data, "dtype", None), pd.CategoricalDtype):
        data = data.cat.categories
    return np.asarray(data).dtype == bool


def truth(operand: Any, rows: int) -> tuple[Array, Array]:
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


def connect(left: Any, right: Any, rows: int, *, decisive: bool) -> Tracked:
    """Three-valued logic: False decides an `and`, and True an `or`, whatever the other side is."""
    left_true, left_state = truth(left, rows)
    right_true, right_state = truth(right, rows)
    true = left_true | right_true if decisive else left_true & right_true
    state = np.maximum(left_state, right_state)
    if not state.any():
        return Tracked(true)
    state[(left_state == PRESENT) & (left_true == decisive)] = PRESENT
    state[(right_state == PRESENT) & (right_true == decisive)] = PRESENT
    return tracked(true[state == PRESENT], state)


def choose(condition: Any, yes: Any, no: Any, rows: int, *, keep_type: bool = False) -> Tracked:
    """A row has the state of its condition, or else of the branch that it takes.

    With `keep_type` the result has the pandas type of `yes`, such as its categories or time zone.
    """
    true, state = truth(condition, rows)
    yes_state = state_of(yes, rows)
    no_state = state_of(no, rows)
    if yes_state.any() or no_state.any():
        state = np.where(state == PRESENT, np.where(true, yes_state, no_state), state)
    present = state == PRESENT
    if not present.any():
        return Tracked(None, state)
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


def value_for_gaps(call: Call) -> Any:
    """The constant that the call gives where its first argument has no value, or None."""
    if (call.kind, call.name) == ("known", "np.isfinite"):
        return False
    if call.kind != "method":
        return None
    if call.name in _TEXT_TESTS:
        return _constant(call, "na")
    if call.name not in ("replace", "map"):
        return None
    found = (new for old, new in _replacements(call) if is_missing_constant(old))
    return next(found, None)


def fills_arguments(call: Call) -> bool:
    """Whether the call can answer from one argument where another has no value."""
    if call.kind == "method":
        return len(call.args) == 2 and _constant(call, "fill_value") is not None
    if call.kind == "known" and call.name in ("pmax", "pmin"):
        return bool(_constant(call, "na_rm"))
    return call.kind == "known" and call.name in ("np.fmax", "np.fmin")


def filled_arguments(call: Call, args: list[Any], rows: int) -> list[Any]:
    """The arguments of such a call, filled in the rows where at least one of them has a value."""
    if any(isinstance(arg, Tracked) and np.ndim(arg.data) > 1 for arg in args):
        return args
    filler = args[0]  # a value that is there already changes no maximum or minimum
    for arg in args[1:]:
        filler = fill(rows, filler, arg)
    if call.kind == "method":
        filler = choose(is_present(rows, filler), _constant(call, "fill_value"), filler, rows)
    return [fill(rows, arg, filler) if state_of(arg, rows).any() else arg for arg in args]


def is_present(rows: int, x: Any) -> Tracked:
    return Tracked(state_of(x, rows) == PRESENT)


def fill(rows: int, x: Any, value: Any) -> Tracked:
    if isinstance(x, Tracked) and x.state is None:
        return x
    if isinstance(value, int | float) and not np.isnan(value) and _holds_floats(x):
        filled = np.full(rows, float(value))
        filled[x.state == PRESENT] = np.asarray(x.data)
        return Tracked(filled)
    return choose(is_present(rows, x), x, value, rows, keep_type=True)


def with_gaps_as_nan(operand: Tracked, rows: int) -> Tracked:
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


def _holds_floats(x: Any) -> bool:
    return isinstance(x, Tracked) and np.ndim(x.data) == 1 and x.data.dtype == float


def _constant(call: Call, keyword: str) -> Any:
    node = call.keywords.get(keyword)
    return node.value if isinstance(node, Value) else None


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
