"""A learned formula and its labels as JSON, and back."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arguments import whole
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.design import Design, Piece
from dfdiscrim.formula.expressions import (
    MAX_KNOTS,
    MAX_TERM_COLUMNS,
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
from dfdiscrim.storage.values import (
    CannotOpen,
    check_known_keys,
    listed,
    read_array,
    read_positions,
    read_value,
    require,
    write_value,
)

_LARGEST_CONTRAST = 1e50  # products of a few must stay finite

Functions = Mapping[str, Callable[..., Any]]


def write_design(design: Design) -> dict[str, Any]:
    pieces = [
        {
            "term": piece.term,
            "codings": [[factor, listed(coding)] for factor, coding in piece.codings.items()],
            "names": write_value(list(piece.names)),
        }
        for piece in design.pieces
    ]
    return {
        "formula": design.formula,
        "factors": list(map(write_factor, design.factors)),
        "terms": list(map(list, design.terms)),
        "pieces": pieces,
    }


def read_design(data: dict[str, Any], functions: Functions) -> Design:
    check_known_keys(data, "formula", "factors", "terms", "pieces")
    factors = tuple(read_factor(factor, functions) for factor in data["factors"])
    terms = tuple(tuple(read_positions(term, len(factors)).tolist()) for term in data["terms"])
    pieces = tuple(_read_piece(piece, factors, terms) for piece in data["pieces"])
    for term in terms:
        in_run = any(isinstance(factors[position].tree, ColumnRun) for position in term)
        require(len(term) == 1 if in_run else term, "a term")
    design = Design(str(data["formula"]), factors, terms, pieces)
    check_width(len(design.names))
    return design


def _read_piece(
    data: dict[str, Any], factors: tuple[Factor, ...], terms: tuple[tuple[int, ...], ...]
) -> Piece:
    check_known_keys(data, "term", "codings", "names")
    term = whole("a term", data["term"], 0, len(terms) - 1)
    codings: dict[int, Any] = {}
    widths = {}
    for position, coding in data["codings"]:
        require(type(position) is int and position in terms[term], "a term")
        levels = factors[position].levels
        if levels is None:
            codings[position] = None
            widths[position] = factors[position].width
        else:
            widths[position] = len(coding[0])
            shape = (len(levels), widths[position])
            codings[position] = read_array(coding, shape, -_LARGEST_CONTRAST, _LARGEST_CONTRAST)
    names = tuple(read_value(data["names"]))
    require(codings and len(names) == math.prod(widths.values()), "a term's columns")
    _check_column_labels(names)
    return Piece(term, codings, names)


def _check_column_labels(labels: tuple[Any, ...]) -> None:
    hash(labels)  # a TypeError unless each can label a column
    objects = np.fromiter(labels, dtype=object, count=len(labels))
    require(labels and not pd.isna(objects).any(), "a term's columns")


def write_levels(levels: Levels) -> dict[str, Any]:
    data = {"name": write_value(levels.name), "values": write_value(list(levels.values))}
    return data | _write_categories(levels.dtype)


def read_levels(data: dict[str, Any]) -> Levels:
    check_known_keys(data, "name", "values", "categories", "ordered")
    dtype = _read_categories(data)
    levels = Levels(read_value(data["name"]), tuple(read_value(data["values"])), dtype)
    require(0 < len(levels) == len(levels.positions) and not levels.index.hasnans, "the labels")
    require(dtype is None or levels.index.isin(dtype.categories).all(), "the categories")
    return levels


def _write_categories(dtype: pd.CategoricalDtype | None) -> dict[str, Any]:
    if dtype is None:
        return {}
    return {"categories": write_value(dtype.categories.tolist()), "ordered": bool(dtype.ordered)}


def _read_categories(data: dict[str, Any]) -> pd.CategoricalDtype | None:
    if "categories" not in data:
        return None
    categories = pd.Index(read_value(data["categories"]), tupleize_cols=False)
    return pd.CategoricalDtype(categories, bool(data["ordered"]))


def write_factor(factor: Factor) -> dict[str, Any]:
    if isinstance(factor.tree, ColumnRun):
        return {"columns": write_value(list(factor.tree.labels))}
    data = {
        "name": write_value(factor.name),
        "expression": write_tree(factor.tree),
        "inputs": write_value(list(map(list, factor.inputs.items()))),
        "width": factor.width,
        "levels": factor.levels and write_levels(factor.levels),
    }
    if factor.types:
        data["types"] = [_write_type(label, held) for label, held in factor.types.items()]
    return data


def read_factor(data: dict[str, Any], functions: Functions) -> Factor:
    if "columns" in data:
        check_known_keys(data, "columns")
        require(isinstance(data["columns"], list), "a run of columns")
        labels = tuple(read_value(data["columns"]))
        _check_column_labels(labels)
        return Factor.of_run(ColumnRun(labels))
    check_known_keys(data, "name", "expression", "inputs", "width", "levels", "types")
    name = read_value(data["name"])
    hash(name)  # a TypeError unless it can label a column
    tree = read_tree(data["expression"], functions)
    inputs = dict(read_value(data["inputs"]))
    require(inputs and inputs.keys() == set(columns_of(tree)), "a factor's inputs")
    width = whole("width", data["width"], 1, MAX_TERM_COLUMNS)
    # Only a caller's function can make a few columns from many.
    has_own = any(call.kind == "own" for call in calls_in(tree))
    checked_width(tree, name, MAX_TERM_COLUMNS if has_own else max(2 * width, MAX_KNOTS))
    levels = None if data["levels"] is None else read_levels(data["levels"])
    types = dict(map(_read_type, data.get("types", [])))
    if levels is None:
        tree = _with_inverted_objects(tree)
    return Factor(name, tree, inputs, width, levels, types)


def _with_inverted_objects(tree: Node) -> Node:
    """Format 1 fitted I(~b), for truth values held as objects, on Python's -1 and -2."""
    inner = tree.args[0] if isinstance(tree, Call) and tree.name == "I" else tree
    if isinstance(inner, Call) and (inner.kind, inner.name) == ("known", "invert"):
        return Call("known", "sub", (Value(-1), *inner.args))
    return tree


def _write_type(label: Any, held: InputType) -> dict[str, Any]:
    data = {"column": write_value(label), "kind": held.kind} | _write_categories(held.categories)
    if held.unit is not None:
        data["unit"] = held.unit
    if held.zone is not None:
        data["zone"] = write_value(pd.Timestamp(0, tz=held.zone))
    return data


def _read_type(data: dict[str, Any]) -> tuple[Any, InputType]:
    check_known_keys(data, "column", "kind", "categories", "ordered", "unit", "zone")
    require(data["kind"] in KINDS, "an input's type")
    require(data.get("unit") in (None, "s", "ms", "us", "ns"), "an input's unit")
    zone = read_value(data["zone"]).tzinfo if "zone" in data else None
    held = InputType(data["kind"], _read_categories(data), data.get("unit"), zone)
    return read_value(data["column"]), held


def write_tree(node: Node) -> dict[str, Any]:
    if isinstance(node, Column):
        return {"column": write_value(node.label)}
    if isinstance(node, Value):
        return {"value": write_value(node.value)}
    assert isinstance(node, Call)  # a run of columns is written as a factor
    if not can_be_saved(node):
        raise DiscriminantError(
            f"The formula uses {node.name!r} in a way that a model file cannot hold. Move that "
            "step into a plain named function of your own, and hand it to "
            "load(path, functions=...)."
        )
    return {
        "kind": node.kind,
        "name": node.name,
        "args": list(map(write_tree, node.args)),
        "keywords": {name: write_tree(child) for name, child in node.keywords.items()},
    }


def read_tree(data: dict[str, Any], functions: Functions, depth: int = 0) -> Node:
    check_depth(depth)
    if "column" in data:
        check_known_keys(data, "column")
        return Column(read_value(data["column"]))
    if "value" in data:
        check_known_keys(data, "value")
        return Value(read_value(data["value"]))
    check_known_keys(data, "kind", "name", "args", "keywords")
    kind = data["kind"]
    name = data["name"]
    function = _own_function(name, functions) if kind == "own" else None
    args = tuple(read_tree(child, functions, depth + 1) for child in data["args"])
    keywords = {
        key: read_tree(child, functions, depth + 1) for key, child in data["keywords"].items()
    }
    call = Call(kind, name, args, keywords, function)
    if not can_be_saved(call):
        raise ValueError(f"it calls {name!r}, which is not a known function with such arguments")
    # Constants are worked out at the fit, so a call on constants alone could only dodge a limit.
    require(not all(isinstance(child, Value) for child in call.children), "an expression")
    return call


def _own_function(name: str, functions: Functions) -> Callable[..., Any]:
    if name not in functions:
        raise CannotOpen(
            f"This model's formula calls your function {name!r}, which a file cannot hold. "
            f"Hand it over: load(path, functions={{{name!r}: {name}}})."
        )
    return freeze(functions[name])
