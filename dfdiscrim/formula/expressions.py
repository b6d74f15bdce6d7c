"""A factor's expression as a tree of plain data, and the limits on its size."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.errors import DiscriminantError

MAX_COLUMNS = 200_000
MAX_TERM_COLUMNS = 10_000
MAX_DEPTH = 100
MAX_KNOTS = 1_000
MAX_DEGREE = 50
MAX_DIGITS = 400  # no float has a digit further from its point
MAX_TEXT = 1_000
MAX_SEQUENCE = 100_000
MAX_REPEATED_ROWS = 10**8

_OF_ONE_COLUMN = ("powers", "orthogonal", "b_spline", "natural_spline", "cubic_spline")
_SIDE_BY_SIDE = ("list", "cbind")
_TAKE_TABLES = (*_OF_ONE_COLUMN, "te", "tensor", "in", "isin", "np.isin", "pd.cut")


def check_width(columns: int, cause: str = "The formula", most: int = MAX_COLUMNS) -> None:
    if columns > most:
        raise DiscriminantError(
            f"{cause} expands to more than the limit of {most:,} design columns. "
            "Use fewer terms, fewer levels or interactions of a lower order."
        )


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise DiscriminantError(
            f"The formula is nested deeper than the limit of {MAX_DEPTH} levels. "
            "Work out the inner part beforehand, as a column of the frame."
        )


@dataclass(frozen=True)
class Column:
    label: Hashable


@dataclass(frozen=True, eq=False)
class ColumnRun:
    """Numeric columns as they stand, which follow each other in a formula as terms of their own.

    They make one factor, so that 200,000 of them need no objects each. A run is always the whole
    of its tree.
    """

    labels: tuple[Hashable, ...]


@dataclass(frozen=True, eq=False)
class Value:
    value: Any


@dataclass(frozen=True, eq=False)
class Call:
    """`kind` is "known" (one of ours), "own" (the user's `function`), "method" or "attribute"."""

    kind: str
    name: str
    args: tuple[Node, ...]
    keywords: dict[str, Node] = field(default_factory=dict)
    function: Callable[..., Any] | None = None

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.args, *self.keywords.values())

    def argument(self, position: int, *keywords: str) -> Node | None:
        """The argument at this position, or else under one of these keywords."""
        if position < len(self.args):
            return self.args[position]
        return next((self.keywords[key] for key in keywords if key in self.keywords), None)


Node = Column | ColumnRun | Value | Call


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for child in node.children:
            yield from walk(child)


def calls_in(node: Node) -> list[Call]:
    return [part for part in walk(node) if isinstance(part, Call)]


def columns_of(node: Node) -> list[Hashable]:
    if isinstance(node, Column):
        return [node.label]
    if isinstance(node, ColumnRun):
        return list(node.labels)
    return list(dict.fromkeys(part.label for part in walk(node) if isinstance(part, Column)))


def checked_width(node: Node, name: object, most: int = MAX_TERM_COLUMNS) -> int:
    """About how many columns the node gives, counting a caller's function as one.

    It is an error if any part gives more than `most`, or has an argument that is past its limit.
    """
    try:
        return _width(node, most)
    except (ValueError, TypeError) as error:
        raise DiscriminantError(f"The term {name!r} is too large: {error}.") from None


def _width(node: Node, most: int) -> int:
    if isinstance(node, Column):
        return 1
    if isinstance(node, ColumnRun):
        return len(node.labels)
    if isinstance(node, Value):
        _check_text(node.value)
        return 1
    widths = [_width(child, most) for child in node.children]
    if node.kind == "own":
        return 1
    _check_arguments(node)
    if node.name in _OF_ONE_COLUMN:
        if max(widths) > 1:
            raise ValueError("a spline or polynomial takes one column, so give it one")
        width = _basis_width(node)
    elif node.name in ("te", "tensor"):
        width = math.prod(widths)
    elif node.name in _SIDE_BY_SIDE:
        width = sum(widths)
    else:
        width = max(widths, default=1)
    if width > most:
        raise ValueError(
            f"it has about {width:,} columns, past the limit of {most:,} design columns. "
            "Use fewer knots or a lower df"
        )
    return width


def _basis_width(call: Call) -> int:
    if call.name == "powers":
        return _constant(call, 1, "degree") or 1
    if call.name == "orthogonal":
        return len(_constant(call, 1, "centres"))
    knots = len(_constant(call, 1, "knots"))
    if call.name == "cubic_spline":
        return knots - 1 if _constant(call, 2, "cyclic") else knots
    if call.name == "natural_spline":
        return knots - 2
    degree = _constant(call, 2, "degree")
    if not 0 <= degree <= MAX_DEGREE:
        raise ValueError(f"its degree is past the limit of {MAX_DEGREE}. Use a lower one")
    return knots - degree - (1 if _constant(call, 3, "include_intercept") else 2)


def _constant(call: Call, position: int, *keywords: str) -> Any:
    node = call.argument(position, *keywords)
    if not (node is None or isinstance(node, Value)):
        raise ValueError(f"{keywords[0]} is not a constant. Give a fixed one")
    return node and node.value


def _check_arguments(call: Call) -> None:
    if call.name == "astype":
        _check_dtype(_constant(call, 1, "dtype"))
    elif call.name.startswith("np."):
        _check_dtype(_constant(call, len(call.args), "dtype"))
        if not call.keywords.keys().isdisjoint(["signature", "sig", "kind"]):
            raise ValueError("it sets how NumPy stores the work. Leave that option out")
    if call.name in ("round", "np.round"):
        _check_digits(_constant(call, 1, "digits", "decimals"))
    if call.name == "pd.cut":
        bins = _constant(call, 1, "bins")
        if (len(bins) if pd.api.types.is_list_like(bins) else bins or 0) > MAX_TERM_COLUMNS:
            raise ValueError(f"it has more than the limit of {MAX_TERM_COLUMNS:,} bins. Use fewer")
        _check_digits(_constant(call, 5, "precision"))
    if call.name not in _TAKE_TABLES and call.name not in ("C", "factor"):
        constants = [child.value for child in call.children if isinstance(child, Value)]
        if call.kind == "known" and any(map(_is_table, constants)):
            raise ValueError("a table of constants would be repeated for each row. Give a number")


def _is_table(constant: Any) -> bool:
    if isinstance(constant, list | tuple):
        return any(map(pd.api.types.is_list_like, constant))
    return np.ndim(constant) > 1


def _check_digits(digits: Any) -> None:
    if digits is not None and abs(digits) > MAX_DIGITS:
        raise ValueError(f"it rounds to more than the limit of {MAX_DIGITS} digits. Use fewer")


def _check_dtype(dtype: Any) -> None:
    if isinstance(dtype, dict):
        raise ValueError("astype takes one type here. Name it alone")
    try:
        size = np.dtype(dtype).itemsize
    except TypeError:
        return  # one of pandas' own, which have no width to set, or no type at all
    if size > MAX_TEXT:
        raise ValueError(
            f"its type takes more than the limit of {MAX_TEXT:,} bytes a value. Use str"
        )


def _check_text(constant: Any) -> None:
    """A text constant can be copied into every row."""
    if isinstance(constant, dict):
        constant = list(constant.values())
    if isinstance(constant, np.ndarray) and constant.dtype.kind in "OSU":
        constant = constant.tolist()
    if isinstance(constant, list | tuple):
        for item in constant:
            _check_text(item)
    elif isinstance(constant, str | bytes) and len(constant) > MAX_TEXT:
        raise ValueError(f"a text is past the limit of {MAX_TEXT:,} characters. Shorten it")
