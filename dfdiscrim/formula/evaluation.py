"""Computing an expression on some rows, and telling beforehand where it can be missing.

Each call is run as its entry in `functions` says, with the rules of `missing`. A caller's function
follows the same rules if its steps can be traced.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.formula.expressions import Call, Column, Node, Value, calls_in
from dfdiscrim.formula.functions import entry_of
from dfdiscrim.formula.missing import (
    MISSING,
    PRESENT,
    UNDEFINED,
    Tracked,
    choose,
    filled_arguments,
    is_missing_constant,
    is_present,
    joint_state,
    state_of,
    strictly,
    tracked,
    tracked_in,
    with_missing_as_nan,
)
from dfdiscrim.formula.operations import Operation, combine
from dfdiscrim.formula.user_functions import trace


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

    # Calls that settle the missing rows themselves
    entry = entry_of(node)
    if entry.rule is not None:
        value = entry.rule(rows, *args, **keywords)
        return value if entry.gives_array else _in_form_of(args, value)
    if entry.is_operator and any(map(is_missing_constant, args)):
        return Tracked(None, np.full(rows, MISSING))
    gives_labels = as_labels and node.kind != "known"
    meaning_of_nan = MISSING if gives_labels or entry.nan_is_missing(node) else UNDEFINED
    if node.function is not None:
        return _call_own(node.function, rows, args, keywords, meaning_of_nan)

    # The others are strict, but may fill their arguments first or their result afterwards.
    fills_arguments = entry.fills_arguments(node)
    operands = filled_arguments(node, args, rows) if fills_arguments else args
    value = strictly(entry.compute or _member(node), rows, operands, keywords, meaning_of_nan)
    filler = entry.value_if_missing(node)
    if filler is not None and args and state_of(args[0], rows).any():
        value = choose(is_present(rows, args[0]), value, filler, rows, keep_type=True)
    return _in_form_of(args, value) if fills_arguments or filler is not None else value


def required_columns(node: Node) -> Iterator[Hashable]:
    """The columns without whose value the expression is sure to be missing."""
    if isinstance(node, Column):
        yield node.label
    elif isinstance(node, Call) and not _may_fill(node):
        for child in node.children:
            yield from required_columns(child)


def makes_missing(tree: Node) -> bool:
    """Whether a number can be missing in a row that has all its inputs, as in ifelse(t, x, NA)."""
    for call in calls_in(tree):
        entry = entry_of(call)
        # pd.cut(x, edges) gives labels, whose codes show which are missing.
        is_plain_cut = call is tree and call.name == "pd.cut" and len(call.children) == 2
        if is_plain_cut or entry.is_learned:
            continue
        if entry.masks or entry.nan_is_missing(call):
            return True
        if any(map(is_missing_constant, combine(*call.constants))):
            return True
    return False


def _may_fill(call: Call) -> bool:
    entry = entry_of(call)
    if call.kind == "own" or entry.rule is not None:
        return True
    return entry.fills_arguments(call) or entry.value_if_missing(call) is not None


def _member(call: Call) -> Operation:
    """A method or attribute, as a function of its owner."""

    def member(owner: Any, *args: Any, **options: Any) -> Any:
        if isinstance(owner, np.ndarray) and owner.ndim == 1 and hasattr(pd.Series, call.name):
            owner = pd.Series(owner).infer_objects()
        found = getattr(owner, call.name)
        return found(*args, **options) if call.kind == "method" else found

    return member


def _in_form_of(args: list[Any], value: Any) -> Any:
    """Series go in and a Series comes out, as in pandas: a caller's function may rely on it."""
    is_array = isinstance(value, Tracked) and type(value.data) is np.ndarray
    is_vector = is_array and value.data.ndim == 1
    if is_vector and any(isinstance(arg.data, pd.Series) for arg in tracked_in(args)):
        return Tracked(pd.Series(value.data, copy=False), value.state)
    return value


def _call_own(
    function: Operation,
    rows: int,
    args: list[Any],
    keywords: dict[str, Any],
    meaning_of_nan: np.int8,
) -> Any:
    """A caller's function sees a missing value only where its own steps are known to fill it."""
    lacking = joint_state(args, keywords)
    state = None if lacking is None else _traced_state(function, rows, args, keywords)
    if lacking is None or state is None or state[lacking != PRESENT].all():
        return strictly(function, rows, args, keywords, meaning_of_nan)

    # It fills some rows, so it gets those, with NaN in them, beside the complete ones.
    state = np.where(lacking == PRESENT, PRESENT, state)

    def prepared(operand: Any) -> Any:
        if type(operand) is list:
            return list(map(prepared, operand))
        if not isinstance(operand, Tracked):
            return operand
        return tracked(with_missing_as_nan(operand, rows).at(state == PRESENT), state)

    options = {name: prepared(operand) for name, operand in keywords.items()}
    return strictly(function, rows, prepared(args), options, meaning_of_nan)


def _traced_state(
    function: Operation, rows: int, args: list[Any], keywords: dict[str, Any]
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
