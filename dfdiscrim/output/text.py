"""A summary as text, 80 columns wide."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from dfdiscrim.output.document import Equations
from dfdiscrim.output.layout import (
    Block,
    Code,
    Column,
    Grid,
    Heading,
    Pairs,
    Paragraph,
    Title,
    conditions,
    terms,
    text_of,
)
from dfdiscrim.output.widths import WIDTH, fill, head, panels, terminal_width, widest_cell

_DOUBLE_RULE = "=" * WIDTH
_GAP = "  "
_INDENT = "  "
_HANGING = "    "
_BEFORE_A_SIGN = re.compile(r" (?=[-+] )")

_Clipped = dict[tuple[str, int], str]
"""The short form of a label, by the label and the width that it must fit."""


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


# Facts and tables

_ON_ITS_OWN_LINE = "Formula"


def _pairs(pairs: Pairs) -> Iterator[str]:
    """Short pairs stand two to a line."""
    half = WIDTH // 2
    longest_name = max((terminal_width(name) for name, _ in pairs.items), default=0)
    indent = min(longest_name + len(": "), half)
    left = ""
    for name, value in pairs.items:
        label = _padded(f"{name}: ", indent, "left")
        pair = label + text_of(value)
        needs_whole_line = terminal_width(pair + _GAP) > half or name == _ON_ITS_OWN_LINE
        if needs_whole_line:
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

    room = WIDTH + len(_GAP)  # the last column needs no gap after it
    for panel in panels(grid, room, lambda column: width_of(column) + len(_GAP)):
        widths = [width_of(column) for column in panel.columns]
        sides = [column.side for column in panel.columns]
        rule = "-" * (sum(widths) + len(_GAP) * (len(widths) - 1))
        yield rule
        for position, row in enumerate(zip(*(column.texts for column in panel.columns))):
            for line in zip_longest(*map(folded, row), fillvalue=""):
                yield _GAP.join(map(_padded, line, widths, sides))
            if position == 0:
                yield rule


# Labels that are too long for their column

_DOTS = "..."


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


def _clip(text: str, width: int) -> str:
    """Cut from the middle, since labels often differ only at the end."""
    room = width - len(_DOTS)
    start = head(text, (room + 1) // 2)
    end = head(text[::-1], room // 2)[::-1]
    return start + _DOTS + end
