"""The caller's own functions in a formula: freezing them at the fit, and tracing their steps.

Freezing copies the variables that a function reads, so that a later change to them does not change
the model.

Tracing finds out whether a function fills a missing value or loses it. Its result cannot show that:
on NaN, v.fillna(0) gives 0 and v > 3 gives False. So it is called on stand-ins that record each
step, and R's rules for missing values then apply to the record.
"""

import contextlib
import copy
import dis
import functools
import itertools
import sysconfig
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from dfdiscrim.formula.expressions import Call, Node, Value
from dfdiscrim.formula.functions import ATTRIBUTES, METHODS, entry_of, library_name
from dfdiscrim.formula.missing import Tracked

# Freezing

_FIXED_ALREADY = (np.ufunc, types.BuiltinFunctionType, type)
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")
_MUTATORS = {"append", "extend", "add", "update", "setdefault", "pop", "clear", "put", "write"}


def freeze(function: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(function, _FIXED_ALREADY) or is_stateful_transform(function):
        return function
    return FrozenFunction(function)


def is_stateful_transform(function: Any) -> bool:
    """Whether it follows patsy's protocol for transforms that learn from the training rows."""
    return hasattr(function, "__patsy_stateful_transform__")


class FrozenFunction:
    """A function that runs on its own copy of the globals, closure and defaults that it reads.

    What it writes to, such as a log or a counter, stays the caller's. That can still change, as
    can a module's attribute or a file. A factor notices it from its `witness`.
    """

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original
        self._copy = _snapshot(original, {})

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._copy(*args, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle knows a function by its name, which belongs to the original."""
        return FrozenFunction, (self.original,)


def _snapshot(value: Any, done: dict[int, Any]) -> Any:
    """`done` holds the copy of each function so far, by its id, since functions can recurse."""
    if isinstance(value, types.FunctionType):
        if value.__code__.co_filename.startswith(_INSTALLED):
            return value
        return done.get(id(value)) or _copy_function(value, done)
    if isinstance(value, types.MethodType):
        return types.MethodType(_snapshot(value.__func__, done), _snapshot(value.__self__, done))
    if isinstance(value, functools.partial):
        keywords = {name: _snapshot(item, done) for name, item in value.keywords.items()}
        args = [_snapshot(item, done) for item in value.args]
        return functools.partial(_snapshot(value.func, done), *args, **keywords)
    if type(value) is object:
        return value  # a sentinel, which has only its identity
    try:
        return copy.deepcopy(value)
    except Exception:  # a module, a lock, an open file
        return value


def _copy_function(function: types.FunctionType, done: dict[int, Any]) -> types.FunctionType:
    code = function.__code__
    steps = list(_instructions(code))
    if any(step.opname == "STORE_GLOBAL" for step in steps):
        return function  # its assignments have to reach the caller's own globals

    # The same code, with a namespace and cells of its own
    written = _written_names(steps)
    read = {step.argval for step in steps if step.opname in _GLOBAL_READS}
    namespace = dict(function.__globals__)
    originals = dict(zip(code.co_freevars, function.__closure__ or ()))
    cells = {
        name: cell if name in written else types.CellType() for name, cell in originals.items()
    }
    twin = types.FunctionType(code, namespace, function.__name__, None, tuple(cells.values()))
    done[id(function)] = twin

    # Fill them with copies of what it only reads.
    for name in read.intersection(namespace) - written:
        namespace[name] = _snapshot(namespace[name], done)
    if not read & {"eval", "globals"}:
        # The fit must not keep the rest of the caller's variables alive.
        for name in [name for name in namespace if not (name in read or name.startswith("__"))]:
            del namespace[name]
    for name in cells.keys() - written:
        with contextlib.suppress(ValueError):  # the variable has no value yet
            cells[name].cell_contents = _snapshot(originals[name].cell_contents, done)
    twin.__defaults__ = _snapshot(function.__defaults__, done)
    twin.__kwdefaults__ = _snapshot(function.__kwdefaults__, done)
    vars(twin).update(_snapshot(vars(function), done))
    return twin


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _written_names(steps: list[dis.Instruction]) -> set[str]:
    """The outer names that the code assigns to, or changes as in seen.append(x)."""
    written = {step.argval for step in steps if step.opname == "STORE_DEREF"}
    for step, following in itertools.pairwise(steps):
        is_outer = step.opname in (*_GLOBAL_READS, "LOAD_DEREF")
        is_member = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
        if is_outer and is_member and following.argval in _MUTATORS:
            written.add(step.argval)
    return written


# Tracing

_MOST_STEPS = 200  # a step that is used twice is evaluated twice, so a loop can double the tree
# NumPy's base class turns &, | and ~ into these. In a formula they are logical.
_LOGICAL = {np.bitwise_and: "and", np.bitwise_or: "or", np.invert: "not"}


def trace(function: Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> Node | None:
    """The expression that the call computes, with its `Tracked` arguments as the leaves.

    None if the function does anything that cannot be recorded.
    """
    try:
        result = function(
            *map(_stand_in_for, args),
            **{name: _stand_in_for(arg) for name, arg in keywords.items()},
        )
    except Exception:
        return None
    return result.tree if isinstance(result, _StandIn) else None


@dataclass(frozen=True, eq=False)
class _StandIn(NDArrayOperatorsMixin):
    """NumPy's base class sends every operator to `__array_ufunc__`. `steps` is the tree's size."""

    tree: Node
    steps: int = 0

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__":
            return NotImplemented
        options.pop("out", None)  # from v += 1, which then names the result v
        return _record_numpy(ufunc, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _record_numpy(function, args, options)

    def __getattr__(self, name: str) -> Any:
        if name in ATTRIBUTES and ATTRIBUTES[name].traced:
            return _record("attribute", name, [self], {})
        if name in METHODS and METHODS[name].traced:
            return lambda *args, **options: _record("method", name, [self, *args], options)
        raise AttributeError(name)  # anything else, such as v.mean(), ends the recording

    def __bool__(self) -> bool:
        raise TypeError("a branch on the values cannot be recorded")

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("the steps on an array cannot be recorded")


def _stand_in_for(argument: Any) -> Any:
    if type(argument) is list:
        return list(map(_stand_in_for, argument))
    return _StandIn(Value(argument)) if isinstance(argument, Tracked) else argument


def _record_numpy(function: Any, args: Any, options: dict[str, Any]) -> _StandIn:
    name = _LOGICAL.get(function) or library_name(function)
    if name is None:
        raise TypeError("a function that is not in the table cannot be recorded")
    return _record("known", name, args, options)


def _record(kind: str, name: str, args: Any, options: dict[str, Any]) -> _StandIn:
    operands = [*args, *options.values()]
    steps = 1 + sum(map(_steps_in, operands))
    if steps > _MOST_STEPS:
        raise TypeError("the function is too long to record")
    keywords = {key: _tree_of(option) for key, option in options.items()}
    call = Call(kind, name, tuple(map(_tree_of, args)), keywords)
    if entry_of(call).looks_up and any(isinstance(table, _StandIn) for table in operands[1:]):
        raise TypeError("a table made of the rows cannot be recorded")
    return _StandIn(call, steps)


def _steps_in(operand: Any) -> int:
    if type(operand) in (list, tuple):
        return sum(map(_steps_in, operand))
    return operand.steps if isinstance(operand, _StandIn) else 0


def _tree_of(operand: Any) -> Node:
    if type(operand) in (list, tuple) and any(isinstance(item, _StandIn) for item in operand):
        return Call("known", "list", tuple(map(_tree_of, operand)))
    return operand.tree if isinstance(operand, _StandIn) else Value(operand)
