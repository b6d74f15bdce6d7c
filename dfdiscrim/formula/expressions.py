"""A factor's expression as a tree of plain data, and the limits on its size.

The limits keep a typing error, or a model file from a stranger, from asking for unbounded time
or memory. They are round numbers well above ordinary use, and none alters a result: past one, the
formula is refused. The table in `functions` says which checks apply to which function.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.errors import DiscriminantError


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
    """`kind` is "known" (one of ours), "own" (the user's `function`), "method" or "attribute".

    The first argument of a method or an attribute is the object that it belongs to.
    """

    kind: str
    name: str
    args: tuple[Node, ...]
    keywords: dict[str, Node] = field(default_factory=dict)
    function: Callable[..., Any] | None = None

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.args, *self.keywords.values())

    @property
    def constants(self) -> list[Any]:
        """The values of the arguments that use no column."""
        return [child.value for child in self.children if isinstance(child, Value)]

    def argument(self, position: int, *keywords: str) -> Node | None:
        """The argument at this position, or else under one of these keywords."""
        if position < len(self.args):
            return self.args[position]
        return next((self.keywords[key] for key in keywords if key in self.keywords), None)

    def constant(self, position: int, *keywords: str) -> Any:
        """The value of an argument that has to be a constant, or None if it is left out."""
        node = self.argument(position, *keywords)
        if node is None:
            return None
        if not isinstance(node, Value):
            raise ValueError(f"{keywords[0]} is not a constant. Give a fixed one")
        return node.value

    def option(self, keyword: str) -> Any:
        """The value under this keyword if it is a constant, or else None."""
        node = self.keywords.get(keyword)
        return node.value if isinstance(node, Value) else None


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


def term_name(names: Sequence[Hashable]) -> Hashable:
    """The name of a product of factors, as in "x:f". A lone name stays as it is, text or not."""
    return names[0] if len(names) == 1 else ":".join(map(str, names))


# Limits on a whole formula

MAX_COLUMNS = 200_000
MAX_TERM_COLUMNS = 10_000  # the contrasts of so many levels take 800 MB
MAX_DEPTH = 100  # trees are walked by recursion, and Python allows 1,000 frames by default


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


# Limits on the arguments of one call. Each check raises a ValueError that ends a sentence.

MAX_KNOTS = 1_000
MAX_DEGREE = 50
MAX_DIGITS = 400  # no float has a digit further from its point
MAX_TEXT = 1_000


def check_text(constant: Any) -> None:
    """A text constant can be copied into every row."""
    if isinstance(constant, dict):
        constant = list(constant.values())
    if isinstance(constant, np.ndarray) and constant.dtype.kind in "OSU":
        constant = constant.tolist()
    if isinstance(constant, list | tuple):
        for item in constant:
            check_text(item)
    elif isinstance(constant, str | bytes) and len(constant) > MAX_TEXT:
        raise ValueError(f"a text is past the limit of {MAX_TEXT:,} characters. Shorten it")


def check_no_table(call: Call) -> None:
    if any(map(_is_table, call.constants)):
        raise ValueError("a table of constants would be repeated for each row. Give a number")


def _is_table(constant: Any) -> bool:
    if isinstance(constant, list | tuple):
        return any(map(pd.api.types.is_list_like, constant))
    return np.ndim(constant) > 1


def check_numpy_options(call: Call) -> None:
    _check_dtype(call.constant(len(call.args), "dtype"))
    if not call.keywords.keys().isdisjoint(["signature", "sig", "kind"]):
        raise ValueError("it sets how NumPy stores the work. Leave that option out")


def check_astype(call: Call) -> None:
    _check_dtype(call.constant(1, "dtype"))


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


def check_rounding(call: Call) -> None:
    _check_digits(call.constant(1, "digits", "decimals"))


def check_bins(call: Call) -> None:
    bins = call.constant(1, "bins")
    count = len(bins) if pd.api.types.is_list_like(bins) else bins or 0
    if count > MAX_TERM_COLUMNS:
        raise ValueError(f"it has more than the limit of {MAX_TERM_COLUMNS:,} bins. Use fewer")
    _check_digits(call.constant(5, "precision"))


def _check_digits(digits: Any) -> None:
    if digits is not None and abs(digits) > MAX_DIGITS:
        raise ValueError(f"it rounds to more than the limit of {MAX_DIGITS} digits. Use fewer")
