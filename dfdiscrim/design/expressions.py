"""A factor's expression, as a tree of data that a model file can hold."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any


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
