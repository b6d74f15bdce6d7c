"""Expression trees as JSON. Reading looks each name up in a fixed list, and parses no code."""

from collections.abc import Callable, Mapping
from typing import Any

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.evaluation import is_known
from dfdiscrim.formula.expressions import Call, Column, Node, Value, check_depth
from dfdiscrim.formula.user_functions import freeze
from dfdiscrim.storage.fields import check_known_keys, require
from dfdiscrim.storage.values import CannotOpen, read_value, write_value

Functions = Mapping[str, Callable[..., Any]]

_MEMBERS = {
    "method": {
        *("abs", "astype", "between", "clip", "isin", "map", "mask", "round", "where"),
        *("fillna", "isna", "isnull", "notna", "notnull"),
        *("endswith", "len", "lower", "startswith", "strip", "upper", "total_seconds"),
    },
    "attribute": {
        *("str", "dt", "day", "dayofweek", "dayofyear", "days", "hour", "month", "quarter", "year"),
    },
}


def write_tree(node: Node) -> dict[str, Any]:
    if isinstance(node, Column):
        return {"column": write_value(node.label)}
    if isinstance(node, Value):
        return {"value": write_value(node.value)}
    assert isinstance(node, Call)  # a run of columns is written as a factor
    is_unnamed = node.name.startswith("<")
    if is_unnamed or (node.kind in _MEMBERS and node.name not in _MEMBERS[node.kind]):
        raise DiscriminantError(
            f"The formula uses {node.name!r}, which a model file cannot hold. Move that step into "
            "a plain named function of your own, and hand it to load(path, functions=...)."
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
    function = None
    if kind == "own":
        function = _own_function(name, functions)
    elif not (is_known(name) if kind == "known" else name in _MEMBERS[kind]):
        raise ValueError(f"it calls {name!r}, which is not a known function")
    args = tuple(read_tree(child, functions, depth + 1) for child in data["args"])
    keywords = {
        key: read_tree(child, functions, depth + 1) for key, child in data["keywords"].items()
    }
    call = Call(kind, name, args, keywords, function)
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
