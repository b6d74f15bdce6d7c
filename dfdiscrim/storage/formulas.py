"""A learned formula as JSON, and back: its terms, factors, expressions, labels and constants.

A file holds no code. An expression is a tree of calls by name, each looked up in a fixed list or
among the functions handed to `load`, and a constant is built only by the table of tags.
"""

import datetime
import decimal
import math
import re
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.design import Design, Piece
from dfdiscrim.formula.expressions import (
    MAX_DIGITS,
    MAX_KNOTS,
    MAX_TERM_COLUMNS,
    MAX_TEXT,
    Call,
    Column,
    ColumnRun,
    Node,
    Value,
    calls_in,
    check_depth,
    check_width,
    columns_of,
)
from dfdiscrim.formula.factors import KINDS, Factor, InputType
from dfdiscrim.formula.functions import can_be_saved, checked_width
from dfdiscrim.formula.user_functions import freeze
from dfdiscrim.frames.labels import Levels
from dfdiscrim.storage import schema
from dfdiscrim.storage.schema import listed, read_array, require, to_json

Functions = Mapping[str, Callable[..., Any]]


def write_design(design: Design) -> schema.SavedDesign:
    return schema.SavedDesign(
        formula=design.formula,
        factors=list(map(write_factor, design.factors)),
        terms=list(map(list, design.terms)),
        pieces=list(map(_write_piece, design.pieces)),
    )


def read_design(saved: schema.SavedDesign, functions: Functions) -> Design:
    factors = tuple(read_factor(factor, functions) for factor in saved.factors)
    terms = tuple(map(tuple, saved.terms))
    for term in terms:
        require(term and max(term) < len(factors), "a term")
        has_run = any(isinstance(factors[position].tree, ColumnRun) for position in term)
        require(len(term) == 1 or not has_run, "a term")
    pieces = tuple(_read_piece(piece, factors, terms) for piece in saved.pieces)
    design = Design(saved.formula, factors, terms, pieces)
    check_width(len(design.names))
    return design


def _write_piece(piece: Piece) -> schema.SavedPiece:
    codings = [(factor, listed(coding)) for factor, coding in piece.codings.items()]
    return schema.SavedPiece(piece.term, codings, write_value(list(piece.names)))


def _read_piece(
    saved: schema.SavedPiece, factors: tuple[Factor, ...], terms: tuple[tuple[int, ...], ...]
) -> Piece:
    require(saved.term < len(terms), "a term")
    codings: dict[int, Any] = {}
    widths = {}
    for position, coding in saved.codings:
        require(position in terms[saved.term], "a term")
        levels = factors[position].levels
        if levels is None:
            codings[position] = None
            widths[position] = factors[position].width
        else:
            widths[position] = len(coding[0]) if coding else 0
            codings[position] = read_array(coding, (len(levels), widths[position]), "the contrasts")
    names = _read_column_labels(saved.names)
    require(codings and len(names) == math.prod(widths.values()), "a term's columns")
    return Piece(saved.term, codings, names)


def _read_column_labels(saved: list[schema.Tagged]) -> tuple[Hashable, ...]:
    labels = tuple(read_value(saved))
    hash(labels)  # a TypeError unless each can label a column
    objects = np.fromiter(labels, dtype=object, count=len(labels))
    require(labels and not pd.isna(objects).any(), "a term's columns")
    return labels


# Factors and their levels.


def write_factor(factor: Factor) -> dict[str, Any]:
    if isinstance(factor.tree, ColumnRun):
        return to_json(schema.SavedRun(write_value(list(factor.tree.labels))))
    saved = schema.SavedFactor(
        name=write_value(factor.name),
        expression=_write_tree(factor.tree),
        inputs=[(write_value(label), bool(numeric)) for label, numeric in factor.inputs.items()],
        width=factor.width,
        levels=None if factor.levels is None else write_levels(factor.levels),
        types=[_write_input_type(label, held) for label, held in factor.types.items()],
    )
    return to_json(saved)


def read_factor(content: dict[str, Any], functions: Functions) -> Factor:
    if "columns" in content:
        run = msgspec.convert(content, schema.SavedRun)
        return Factor.of_run(ColumnRun(_read_column_labels(run.columns)))
    saved = msgspec.convert(content, schema.SavedFactor)
    name = read_label(saved.name)
    tree = _read_tree(saved.expression, functions)
    inputs = {read_label(label): numeric for label, numeric in saved.inputs}
    require(inputs and inputs.keys() == set(columns_of(tree)), "a factor's inputs")

    # A small file must not ask for unbounded work. Only a user's own function can make a few
    # columns from many, so without one no inner call may be much wider than the factor.
    has_own = any(call.kind == "own" for call in calls_in(tree))
    checked_width(tree, name, MAX_TERM_COLUMNS if has_own else max(2 * saved.width, MAX_KNOTS))

    levels = None if saved.levels is None else read_levels(saved.levels)
    types = {read_label(held.column): _read_input_type(held) for held in saved.types}
    if levels is None:
        tree = _with_inverted_objects(tree)
    return Factor(name, tree, inputs, saved.width, levels, types)


def _with_inverted_objects(tree: Node) -> Node:
    """Format 1 fitted I(~b), for truth values held as objects, on Python's -1 and -2."""
    inner = tree.args[0] if isinstance(tree, Call) and tree.name == "I" else tree
    if isinstance(inner, Call) and (inner.kind, inner.name) == ("known", "invert"):
        return Call("known", "sub", (Value(-1), *inner.args))
    return tree


def write_levels(levels: Levels) -> schema.SavedLevels:
    return schema.SavedLevels(
        write_value(levels.name),
        write_value(list(levels.values)),
        **_write_categories(levels.dtype),
    )


def read_levels(saved: schema.SavedLevels) -> Levels:
    dtype = _read_categories(saved)
    levels = Levels(read_value(saved.name), tuple(read_value(saved.values)), dtype)
    are_distinct = len(levels) == len(levels.positions)
    require(len(levels) and are_distinct and not levels.index.hasnans, "the labels")
    require(dtype is None or levels.index.isin(dtype.categories).all(), "the categories")
    return levels


def _write_input_type(label: Hashable, held: InputType) -> schema.SavedInputType:
    return schema.SavedInputType(
        column=write_value(label),
        kind=held.kind,
        **_write_categories(held.categories),
        unit=held.unit,
        zone=None if held.zone is None else write_value(pd.Timestamp(0, tz=held.zone)),
    )


def _read_input_type(saved: schema.SavedInputType) -> InputType:
    require(saved.kind in KINDS, "an input's type")
    zone = None if saved.zone is None else read_value(saved.zone).tzinfo
    return InputType(saved.kind, _read_categories(saved), saved.unit, zone)


def _write_categories(dtype: pd.CategoricalDtype | None) -> dict[str, Any]:
    if dtype is None:
        return {}
    return {"categories": write_value(dtype.categories.tolist()), "ordered": bool(dtype.ordered)}


def _read_categories(
    saved: schema.SavedLevels | schema.SavedInputType,
) -> pd.CategoricalDtype | None:
    if saved.categories is None:
        return None
    require(saved.ordered is not None, "the categories")
    categories = pd.Index(read_value(saved.categories), tupleize_cols=False)
    return pd.CategoricalDtype(categories, saved.ordered)


# Expressions.


def _write_tree(node: Node) -> dict[str, Any]:
    if isinstance(node, Column):
        return to_json(schema.SavedColumn(write_value(node.label)))
    if isinstance(node, Value):
        return to_json(schema.SavedValue(write_value(node.value)))
    assert isinstance(node, Call)  # a run of columns is written as a factor
    if not can_be_saved(node):
        raise DiscriminantError(
            f"The formula uses {node.name!r} in a way that a model file cannot hold. Move that "
            "step into a plain named function of your own, and hand it to "
            "load(path, functions=...)."
        )
    args = list(map(_write_tree, node.args))
    keywords = {key: _write_tree(child) for key, child in node.keywords.items()}
    return to_json(schema.SavedCall(node.kind, node.name, args, keywords))


def _read_tree(content: dict[str, Any], functions: Functions, depth: int = 0) -> Node:
    check_depth(depth)
    if "column" in content:
        return Column(read_value(msgspec.convert(content, schema.SavedColumn).column))
    if "value" in content:
        return Value(read_value(msgspec.convert(content, schema.SavedValue).value))
    saved = msgspec.convert(content, schema.SavedCall)
    name = saved.name
    function = _own_function(name, functions) if saved.kind == "own" else None
    args = tuple(_read_tree(child, functions, depth + 1) for child in saved.args)
    keywords = {
        key: _read_tree(child, functions, depth + 1) for key, child in saved.keywords.items()
    }
    call = Call(saved.kind, name, args, keywords, function)
    if not can_be_saved(call):
        raise ValueError(f"it calls {name!r}, which is not a known function with such arguments")
    # Constants are worked out at the fit, so a call on constants alone could only dodge a limit.
    require(not all(isinstance(child, Value) for child in call.children), "an expression")
    return call


def _own_function(name: str, functions: Functions) -> Callable[..., Any]:
    if name not in functions:
        raise schema.CannotOpen(
            f"This model's formula calls your function {name!r}, which a file cannot hold. "
            f"Hand it over: load(path, functions={{{name!r}: {name}}})."
        )
    return freeze(functions[name])


# Labels and constants.


def write_value(value: Any) -> schema.Tagged:
    """A value that would not come back exactly is refused."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list | range):
        return list(map(write_value, value))
    for name, tag in _TAGS.items():
        if isinstance(value, tag.kind):
            try:
                written = {name: write_value(tag.parts(value))}
                if _is_restored(value, read_value(written)):
                    return written
            except ValueError, TypeError, LookupError, ArithmeticError:
                pass  # refused below
            break
    raise DiscriminantError(
        f"A label or constant of type {type(value).__name__} cannot be saved exactly: "
        f"{value!r:.80}. Use text, numbers, or dates with a named time zone, and move anything "
        "else in the formula into a named function of your own."
    )


def _is_restored(value: Any, restored: Any) -> bool:
    """The items of a container were each checked as they were written."""
    if isinstance(value, dict):
        return type(value) in (dict, OrderedDict)  # others answer for keys that they lack
    if isinstance(value, tuple | set | frozenset):
        return True
    if isinstance(value, np.ndarray):
        same_kind = value.dtype.kind == restored.dtype.kind
        return type(value) is np.ndarray and same_kind and value.shape == restored.shape
    if pd.isna(value) is True:
        return pd.isna(restored) is True
    if isinstance(value, datetime.datetime):
        # Python holds a time in the repeated hour of autumn unequal to any in another zone object.
        return value.isoformat() == restored.isoformat()
    return bool(value == restored)


def read_value(saved: schema.Tagged, depth: int = 0) -> Any:
    """Builds only what is in _TAGS, and runs nothing."""
    check_depth(depth)
    if isinstance(saved, list):
        return [read_value(item, depth + 1) for item in saved]
    if isinstance(saved, dict):
        ((name, parts),) = saved.items()
        return _TAGS[name].build(*read_value(list(parts), depth + 1))
    return saved


def read_label(saved: schema.Tagged) -> Hashable:
    label = read_value(saved)
    hash(label)  # a TypeError unless it can label a column
    return label


# The types that JSON lacks, each taken apart and built again. _TAGS, at the end, lists them.

# How dateutil prints a zone. Files of format 1 hold this text.
_DATEUTIL_ZONE = re.compile(r"tzfile\('(?:.*zoneinfo[^/]*/)?([\w+/-]+)'\)")
_DATEUTIL_OFFSET = re.compile(r"tzutc\(\)|tzoffset\(.*\)")


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    if zone is None:
        return None
    if named := _DATEUTIL_ZONE.fullmatch(str(zone)):
        return f"dateutil/{named[1]}"
    offset = zone.utcoffset(None)
    if offset is not None and not hasattr(zone, "key"):
        return str(datetime.timezone(offset))
    return str(zone)


def _timestamp_parts(at: datetime.datetime) -> list[Any]:
    if at is pd.NaT:
        return ["NaT", None]
    return [at.isoformat(), _zone_name(at.tzinfo), pd.Timestamp(at).unit]


def _timestamp(text: str, zone: str | None, unit: str | None = None) -> pd.Timestamp:
    at = pd.Timestamp(text)
    if zone is not None and not _DATEUTIL_OFFSET.fullmatch(zone):
        named = _DATEUTIL_ZONE.fullmatch(zone)
        zone = f"dateutil/{named[1]}" if named else zone
        require(re.fullmatch(r"[\w+:-]+(/[\w+-]+)*", zone), "a time zone")  # a name, not a path
        at = at.tz_convert(zone)
        require(at.tzinfo, "a time zone")
    return at if unit is None else at.as_unit(unit)


def _timedelta_parts(span: datetime.timedelta) -> list[Any]:
    exact = pd.Timedelta(span)
    return [int(exact.to_timedelta64().astype(np.int64)), exact.unit]


def _timedelta(amount: int | str, unit: Any = None) -> pd.Timedelta:
    """Format 1 has ISO 8601 text, and no unit."""
    return pd.Timedelta(amount if unit is None else np.timedelta64(amount, unit))


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.kind in "mM":
        return [array.astype(np.int64).tolist(), array.dtype.name]
    return [array.tolist()] if array.dtype.kind in "SU" else [array.tolist(), array.dtype.name]


def _array(items: Any, dtype: str | None = None) -> Any:
    if dtype is None:
        # Every entry of an array of text takes the room of the longest.
        entries = np.array(items, dtype=object).flat
        require(all(len(str(entry)) <= MAX_TEXT for entry in entries), "an array of text")
        return np.array(items)
    kind = np.dtype(dtype).kind
    require(kind in "biufmMO", "an array's type")
    return np.array(items, dtype=np.int64).view(dtype) if kind in "mM" else np.array(items, dtype)


def _decimal(text: str) -> decimal.Decimal:
    value = decimal.Decimal(text)
    require(abs(value.adjusted()) <= MAX_DIGITS, "a decimal number")
    return value


class _Tag(NamedTuple):
    """A value of this `kind` is written as {tag: parts(value)}, and read as build(*parts)."""

    kind: Any
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


_TYPES = {kind.__name__: kind for kind in (float, int, str, bool)}

# The first that matches is used, so a datetime, which is also a date, comes before it.
_TAGS = {
    "float": _Tag(float, lambda value: [repr(value)], float),
    "tuple": _Tag(tuple, list, lambda *items: items),
    "set": _Tag(set | frozenset, list, lambda *items: frozenset(items)),
    "dict": _Tag(dict, lambda value: list(map(list, value.items())), lambda *pairs: dict(pairs)),
    "array": _Tag(np.ndarray, _array_parts, _array),
    "numpy_time": _Tag(
        np.datetime64 | np.timedelta64, _array_parts, lambda *parts: _array(*parts)[()]
    ),
    "bytes": _Tag(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _Tag(decimal.Decimal, lambda value: [str(value)], _decimal),
    "timestamp": _Tag(datetime.datetime, _timestamp_parts, _timestamp),
    "date": _Tag(datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat),
    "time": _Tag(datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat),
    "timedelta": _Tag(datetime.timedelta, _timedelta_parts, _timedelta),
    "period": _Tag(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": _Tag(
        pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval
    ),
    "type": _Tag(type, lambda value: [value.__name__], _TYPES.__getitem__),
}
