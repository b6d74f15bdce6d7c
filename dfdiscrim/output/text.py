"""A summary as text, 80 columns wide."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from wcwidth import wcswidth

from dfdiscrim.output.document import Equations, conditions, terms
from dfdiscrim.output.layout import (
    Block,
    Code,
    Column,
    Grid,
    Heading,
    Pairs,
    Paragraph,
    Title,
    panels,
    text_of,
)

_WIDEST_CELL = 32
_WIDEST_ROW_LABELS = 44

# Rough widths in a roman typeface, in digits. Other characters count as in a terminal.
_CAPITAL = 1.5
_TYPESET = {
    **dict.fromkeys(" .,:;'il", 0.6),
    **dict.fromkeys("fjrst()I", 0.8),
    **dict.fromkeys("mw<>=+-&#~^", 1.6),
    **dict.fromkeys("MW@%", 2.0),
}

WIDTH = 80

_DOUBLE_RULE = "=" * WIDTH
_GAP = "  "
_INDENT = "  "
_HANGING = "    "
_DOTS = "..."
_BEFORE_A_SIGN = re.compile(r" (?=[-+] )")
_ON_ITS_OWN_LINE = "Formula"

_Clipped = dict[tuple[str, int], str]
"""The short form of a label, by the label and the width that it must fit."""


def terminal_width(text: str) -> int:
    """Ideographs take two columns, and combining marks none."""
    return len(text) if text.isascii() else wcswidth(text)


def typeset_width(text: str) -> float:
    """A guess at the width in a roman typeface, in digits."""
    width = float(terminal_width(text))
    for character in text:
        width += _TYPESET.get(character, _CAPITAL if character.isupper() else 1) - 1
    return width


def widest_cell(grid: Grid) -> int:
    """Longer labels are folded or clipped, so that the row labels leave room for one column."""
    return min(_WIDEST_CELL, _WIDEST_ROW_LABELS // grid.labels)


@dataclass(frozen=True)
class TypesetColumns:
    """The widths of a table's columns on a page, in digits."""

    widest: int
    gap: float

    def inner(self, column: Column) -> float:
        return min(self.widest, max(map(typeset_width, column.texts)))

    def outer(self, column: Column) -> float:
        return self.inner(column) + self.gap


def equation_lines(equations: Equations) -> list[str]:
    """Each equation, with its conditions indented below it.

    A long one is folded between terms, since a browser would part a minus sign from its number.
    """
    lines: list[str] = []
    for equation in equations.items:
        lines += fill(terms(equation, equations.digits), "", "    ", cuts=False)
        lines += [f"  {line}" for line in conditions(equation, equations.digits)]
    return lines


def fill(
    pieces: Iterable[str], first: str, rest: str, width: int = WIDTH, *, cuts: bool = True
) -> Iterator[str]:
    """Join pieces into indented lines. Without `cuts`, a piece too long for a line stays whole."""
    line = None
    for piece in pieces:
        if line is None:
            line = first + piece
        elif terminal_width(f"{line} {piece}") <= width:
            line = f"{line} {piece}"
        else:
            yield line
            line = rest + piece
        while cuts and terminal_width(line) > width:
            start = head(line, width)
            yield start
            line = rest + line[len(start) :]
    if line is not None:
        yield line


def head(text: str, width: int) -> str:
    """As much of the text's start as fits."""
    text = text[:width]
    while terminal_width(text) > width:
        text = text[:-1]
    return text


def write(blocks: Sequence[Block], clip: bool) -> str:
    """Long labels fold onto more lines, or with `clip` lose their middle if they stay distinct."""
    grids = [block for block in blocks if isinstance(block, Grid)]
    clipped = _distinct_clips(grids) if clip else {}
    lines = [line.rstrip(" ") for block in blocks for line in _lines(block, clipped)]
    if lines[-1] != _DOUBLE_RULE:
        lines.append(_DOUBLE_RULE)
    return "\n".join(lines)


def _lines(block: Block, clipped: _Clipped) -> Iterator[str]:
    match block:
        case Title(text):
            yield from (line.center(WIDTH) for line in _wrap(text))
            yield _DOUBLE_RULE
        case Heading(text):
            yield ""
            yield from _wrap(text)
        case Paragraph(text, listed):
            yield from _wrap(text, rest=_HANGING if listed else "")
        case Code(lines):
            for line in lines:
                pieces = _BEFORE_A_SIGN.split(line) if " = " in line else line.split(" ")
                yield from fill(pieces, _INDENT, _HANGING)
        case Equations():
            for equation in block.items:
                yield from fill(terms(equation, block.digits), _INDENT, _HANGING)
                for line in conditions(equation, block.digits):
                    yield from _wrap(line, _HANGING, _HANGING)
        case Pairs():
            yield from _pairs(block)
            yield _DOUBLE_RULE
        case Grid():
            yield from _table(block, clipped)


def _wrap(text: str, first: str = "", rest: str = "") -> Iterator[str]:
    return fill(text.split(" ") if text else [], first, rest)


def _padded(text: str, width: int, side: str) -> str:
    padding = " " * (width - terminal_width(text))
    return text + padding if side == "left" else padding + text


def _pairs(pairs: Pairs) -> Iterator[str]:
    """Short pairs stand two to a line."""
    half = WIDTH // 2
    longest_name = max((terminal_width(name) for name, _ in pairs.items), default=0)
    indent = min(longest_name + len(": "), half)
    left = ""
    for name, value in pairs.items:
        label = _padded(f"{name}: ", indent, "left")
        pair = label + text_of(value)
        if terminal_width(pair + _GAP) > half or name == _ON_ITS_OWN_LINE:
            if left:
                yield left
            left = ""
            yield from _wrap(text_of(value), label, " " * indent)
        elif left:
            yield _padded(left, half, "left") + pair
            left = ""
        else:
            left = pair
    if left:
        yield left


def _clip(text: str, width: int) -> str:
    """Cut from the middle, since labels often differ only at the end."""
    room = width - len(_DOTS)
    start = head(text, (room + 1) // 2)
    end = head(text[::-1], room // 2)[::-1]
    return start + _DOTS + end


def _distinct_clips(grids: list[Grid]) -> _Clipped:
    """The short forms that stand for only one label in the whole summary."""
    clipped: _Clipped = {}
    labels_of = defaultdict(set)
    for grid in grids:
        width = widest_cell(grid)
        for text in {text for column in grid.columns for text in column.texts}:
            if terminal_width(text) > width:
                clipped[text, width] = _clip(text, width)
                labels_of[clipped[text, width]].add(text)
    return {key: short for key, short in clipped.items() if len(labels_of[short]) == 1}


def _table(grid: Grid, clipped: _Clipped) -> Iterator[str]:
    widest = widest_cell(grid)

    def folded(text: str) -> list[str]:
        if terminal_width(text) <= widest:
            return [text]
        if (text, widest) in clipped:
            return [clipped[text, widest]]
        return list(fill(text.split(" "), "", _INDENT, widest))

    def width_of(column: Column) -> int:
        return min(widest, max(map(terminal_width, column.texts)))

    for panel in panels(grid, WIDTH + len(_GAP), lambda column: width_of(column) + len(_GAP)):
        widths = [width_of(column) for column in panel.columns]
        sides = [column.side for column in panel.columns]
        rule = "-" * (sum(widths) + len(_GAP) * (len(widths) - 1))
        yield rule
        for position, row in enumerate(zip(*(column.texts for column in panel.columns))):
            for line in zip_longest(*map(folded, row), fillvalue=""):
                yield _GAP.join(map(_padded, line, widths, sides))
            if position == 0:
                yield rule
