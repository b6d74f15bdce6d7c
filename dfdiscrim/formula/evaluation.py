"""Computing an expression on some rows, with missing and undefined values tracked as in R.

Most functions are strict: they see only the rows in which all their arguments are present, and
the others stay missing or undefined. The few in `_RULES` and in `filling` can answer for those rows
too, and so can a caller's function that is made of them.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.formula.expressions import Call, Column, Node, Value, calls_in
from dfdiscrim.formula.functions import ARITHMETIC, COMPARISONS, FUNCTIONS, Function, combine, is_in
from dfdiscrim.formula.missing import (
    MISSING,
    PRESENT,
    UNDEFINED,
    Tracked,
    choose,
    connect,
    fill,
    filled_arguments,
    fills_arguments,
    is_missing_constant,
    is_present,
    is_truth,
    state_of,
    take,
    tracked,
    truth,
    value_for_gaps,
    with_gaps_as_nan,
)
from dfdiscrim.formula.transforms import FIXED
from dfdiscrim.formula.user_functions import trace

# From these, NaN means that there is no value. From any other function it means undefined.
_MARK_AS_MISSING = {"replace", "pd.cut", "pd.to_numeric"}
_GIVE_ARRAYS = {"ifelse", "np.where", "np.select", "np.nan_to_num"}


_OPERATORS = {*ARITHMETIC, *COMPARISONS}


def evaluate(
    node: Node, column: Callable[[Hashable], Tracked], rows: int, *, as_labels: bool = False
) -> Any:
    """A `Tracked`, or a constant if the expression reduces the rows to one, as x.mean() does.

    With `as_labels`, NaN from a caller's function is a missing label, not an undefined number.
    """
    if isinstance(node, Column):
        return column(node.label)
    if isinstance(node, Value):
        return node.value
    assert isinstance(node, Call)  # a run of columns is copied, not evaluated
    args = [evaluate(arg, column, rows) for arg in node.args]
    keywords = {name: evaluate(arg, column, rows) for name, arg in node.keywords.items()}
    if node.kind == "known" and node.name == "list":
        return args
    if rule := _RULES.get((node.kind, node.name)):
        value = rule(rows, *args, **keywords)
        return value if node.name in _GIVE_ARRAYS else _in_form_of(args, value)
    if node.kind == "known" and node.name in _OPERATORS and any(map(is_missing_constant, args)):
        return Tracked(None, np.full(rows, MISSING))
    meaning_of_nan = MISSING if as_labels and node.kind != "known" else _meaning_of_nan(node)
    if node.kind == "own":
        return _call_own(_function_of(node), rows, args, keywords, meaning_of_nan)
    operands = filled_arguments(node, args, rows) if fills_arguments(node) else args
    value = _strictly(_function_of(node), rows, operands, keywords, meaning_of_nan)
    filler = value_for_gaps(node)
    if filler is not None and args and state_of(args[0], rows).any():
        value = choose(is_present(rows, args[0]), value, filler, rows, keep_type=True)
    return _in_form_of(args, value) if _may_fill(node) else value


def is_known(name: str) -> bool:
    return name in FUNCTIONS or name == "list" or ("known", name) in _RULES


def required_columns(node: Node) -> Iterator[Hashable]:
    """The columns whose gaps are sure to be gaps of the expression."""
    if isinstance(node, Column):
        yield node.label
    elif isinstance(node, Call) and not _may_fill(node):
        for child in node.children:
            yield from required_columns(child)


def makes_gaps(tree: Node) -> bool:
    """Whether a number can be missing in a row that has all its inputs, as in ifelse(t, x, NA)."""
    for call in calls_in(tree):
        if call is tree and call.name == "pd.cut" and len(call.children) == 2:
            continue  # it gives labels, which show their own gaps
        if call.kind == "method" and call.name in ("where", "mask"):
            return True
        if call.name in FIXED:
            continue
        constants = combine(*(child.value for child in call.children if isinstance(child, Value)))
        if _meaning_of_nan(call) == MISSING or any(map(is_missing_constant, constants)):
            return True
    return False


def _may_fill(call: Call) -> bool:
    if call.kind == "own" or (call.kind, call.name) in _RULES:
        return True
    return fills_arguments(call) or value_for_gaps(call) is not None


def _call_own(
    function: Function,
    rows: int,
    args: list[Any],
    keywords: dict[str, Any],
    meaning_of_nan: np.int8,
) -> Any:
    """A caller's function sees a gap only in the rows where its own steps are known to fill it."""
    lacking = _joint_state(args, keywords)
    state = None if lacking is None else _traced_state(function, rows, args, keywords)
    if lacking is None or state is None or state[lacking != PRESENT].all():
        return _strictly(function, rows, args, keywords, meaning_of_nan)
    state = np.where(lacking == PRESENT, PRESENT, state)

    def prepared(operand: Any) -> Any:
        if type(operand) is list:
            return list(map(prepared, operand))
        if not isinstance(operand, Tracked):
            return operand
        return tracked(with_gaps_as_nan(operand, rows).at(state == PRESENT), state)

    options = {name: prepared(operand) for name, operand in keywords.items()}
    return _strictly(function, rows, prepared(args), options, meaning_of_nan)


def _traced_state(
    function: Function, rows: int, args: list[Any], keywords: dict[str, Any]
) -> Array | None:
    """Each row's state if the function's steps were written in the formula, where they can be."""
    tree = trace(function, args, keywords)
    if tree is None:
        return None
    no_columns: dict[Hashable, Tracked] = {}  # the leaves hold their own values
    try:
        return state_of(evaluate(tree, no_columns.__getitem__, rows), rows)
    except TypeError, ValueError, AttributeError, LookupError:
        return None  # a formula is stricter than Python, as about & on numbers


def _in_form_of(args: list[Any], value: Any) -> Any:
    """Series go in and a Series comes out, as in pandas: a caller's function may rely on it."""
    is_array = isinstance(value, Tracked) and type(value.data) is np.ndarray
    if (
        is_array
        and value.data.ndim == 1
        and any(isinstance(arg.data, pd.Series) for arg in _tracked_in(args))
    ):
        return Tracked(pd.Series(value.data, copy=False), value.state)
    return value


def _function_of(call: Call) -> Function:
    if call.function is not None:
        return call.function
    if call.kind == "known":
        # Until a transform is learned, its first argument stands in: it has the same gaps.
        return FUNCTIONS.get(call.name, lambda x, *args, **options: x)
    if call.kind == "method" and call.name == "isin":
        return is_in

    def member(owner: Any, *args: Any, **options: Any) -> Any:
        if isinstance(owner, np.ndarray) and owner.ndim == 1 and hasattr(pd.Series, call.name):
            owner = pd.Series(owner).infer_objects()
        found = getattr(owner, call.name)
        return found(*args, **options) if call.kind == "method" else found

    return member


def _meaning_of_nan(call: Call) -> np.int8:
    if call.name in _MARK_AS_MISSING:
        return MISSING
    table = call.argument(1, "arg", "func") if call.name == "map" else None
    if not (isinstance(table, Value) and isinstance(table.value, dict)):
        return UNDEFINED
    # pandas gives floats if no row is found in a table of labels.
    gives_labels = any(isinstance(label, str | bool) for label in table.value.values())
    return MISSING if gives_labels else UNDEFINED


def _strictly(
    function: Function,
    rows: int,
    args: list[Any],
    keywords: dict[str, Any],
    meaning_of_nan: np.int8 = UNDEFINED,
) -> Any:
    if not any(_tracked_in([*args, *keywords.values()])):
        return function(*args, **keywords)
    state = _joint_state(args, keywords)
    present = None if state is None else state == PRESENT
    count = rows if present is None else int(present.sum())
    if count == 0:
        return Tracked(None, state)
    result = function(
        *(_data_of(arg, present) for arg in args),
        **{name: _data_of(arg, present) for name, arg in keywords.items()},
    )
    return _track(result, count, state, meaning_of_nan)


def _joint_state(args: list[Any], keywords: dict[str, Any]) -> Array | None:
    operands = _tracked_in([*args, *keywords.values()])
    states = [operand.state for operand in operands if operand.state is not None]
    return np.maximum.reduce(states) if states else None


def _tracked_in(operands: list[Any]) -> Iterator[Tracked]:
    for operand in operands:
        if isinstance(operand, Tracked):
            yield operand
        elif type(operand) is list:
            yield from _tracked_in(operand)


def _data_of(operand: Any, present: Array | None) -> Any:
    if isinstance(operand, Tracked):
        return operand.data if present is None else operand.at(present)
    if type(operand) is list:
        return [_data_of(item, present) for item in operand]
    return operand


def _track(result: Any, count: int, state: Array | None, meaning_of_nan: np.int8) -> Any:
    """A function's result for the `count` present rows, with any new gaps taken out of it."""
    if type(result) is np.ndarray and result.shape[:1] == (count,) and _is_whole(result):
        return Tracked(result, state)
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
    gaps: Any = np.asarray(pd.isna(result))
    if gaps.any():
        gaps = gaps.reshape(count, -1).any(axis=1)
        is_numeric = result.ndim > 1 or result.dtype.kind in "fiuc"
        state = np.full(count, PRESENT) if state is None else state.copy()
        state[np.flatnonzero(state == PRESENT)[gaps]] = meaning_of_nan if is_numeric else MISSING
        result = take(result, np.flatnonzero(~gaps))
    may_be_truth = result.ndim == 1 and result.dtype.kind in "bO"
    if may_be_truth and pd.api.types.infer_dtype(result) == "boolean":
        result = result.astype(bool)
    return Tracked(result, state)


def _is_whole(values: Array) -> bool:
    """A quick test that settles the usual case. The least of the floats is NaN if any is."""
    return values.dtype.kind in "biu" or (values.dtype.kind == "f" and values.min() >= -np.inf)


def _need_truth(symbol: str, *operands: Any) -> None:
    if not all(map(is_truth, operands)):
        raise TypeError(
            f"{symbol} takes True and False, not numbers or text, so write each comparison in "
            "full, as in x == 1 | x == 2"
        )


def _and(rows: int, left: Any, right: Any) -> Tracked:
    _need_truth("&", left, right)
    return connect(left, right, rows, decisive=False)


def _or(rows: int, left: Any, right: Any) -> Tracked:
    _need_truth("|", left, right)
    return connect(left, right, rows, decisive=True)


def _not(rows: int, operand: Any) -> Tracked:
    _need_truth("negation", operand)
    true, state = truth(operand, rows)
    return tracked(~true[state == PRESENT], state)


def _logical_if_possible(name: str, rule: Function) -> Function:
    """For NumPy's and format 1's operators, which have a meaning on numbers too."""

    def apply(rows: int, *operands: Any) -> Any:
        if all(map(is_truth, operands)):
            return rule(rows, *operands)
        return _strictly(FUNCTIONS[name], rows, list(operands), {})

    return apply


def _is_missing(rows: int, x: Any) -> Tracked:
    """True for an undefined value too, as R's is.na(NaN) is."""
    return Tracked(state_of(x, rows) != PRESENT)


def _in(rows: int, x: Any, values: Any) -> Tracked:
    """As in R, a missing value is in a list only if the list holds NA."""
    found = _strictly(is_in, rows, [x, values], {})
    lists_na = bool(pd.isna(np.asarray(values, dtype=object)).any())
    state = state_of(found, rows)
    return choose(Tracked(state != MISSING), found, lists_na, rows)


def _ifelse(rows: int, test: Any, yes: Any, no: Any) -> Tracked:
    return choose(test, yes, no, rows)


def _select(rows: int, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = choose(condition, choice, result, rows)
    return result


def _where(rows: int, x: Any, cond: Any, other: Any = np.nan) -> Tracked:
    return choose(cond, x, other, rows, keep_type=True)


def _mask(rows: int, x: Any, cond: Any, other: Any = np.nan) -> Tracked:
    return _where(rows, x, _not(rows, cond), other)


def _nan_to_num(rows: int, x: Any, copy: bool = True, nan: float = 0.0, **limits: Any) -> Any:
    return _strictly(np.nan_to_num, rows, [fill(rows, x, nan)], limits)


_RULES: dict[tuple[str, str], Function] = {
    ("known", "and"): _and,
    ("known", "or"): _or,
    ("known", "not"): _not,
    ("known", "in"): _in,
    **{("known", name): _logical_if_possible(name, _and) for name in ("and_", "np.logical_and")},
    **{("known", name): _logical_if_possible(name, _or) for name in ("or_", "np.logical_or")},
    **{("known", name): _is_missing for name in ("is_na", "pd.isna", "np.isnan")},
    ("known", "pd.notna"): is_present,
    ("known", "ifelse"): _ifelse,
    ("known", "np.where"): _ifelse,
    ("known", "np.select"): _select,
    ("known", "np.nan_to_num"): _nan_to_num,
    **{("method", name): _is_missing for name in ("isna", "isnull")},
    **{("method", name): is_present for name in ("notna", "notnull")},
    **{("method", name): fill for name in ("fillna", "combine_first")},
    ("method", "where"): _where,
    ("method", "mask"): _mask,
}
