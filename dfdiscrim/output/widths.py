"""Fitting a summary to the line: measuring text, folding it, and splitting tables into panels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from wcwidth import wcswidth

from dfdiscrim.output.document import Equations
from dfdiscrim.output.layout import Column, Grid, conditions, terms

WIDTH = 80
"""The columns in a line of text or code, as in a standard terminal."""

# Measuring


def terminal_width(text: str) -> int:
    """Ideographs take two columns, and combining marks none."""
    return len(text) if text.isascii() else wcswidth(text)


# Rough widths in a roman typeface, in digits. Other characters count as in a terminal.
_CAPITAL = 1.5
_TYPESET = {
    **dict.fromkeys(" .,:;'il", 0.6),
    **dict.fromkeys("fjrst()I", 0.8),
    **dict.fromkeys("mw<>=+-&#~^", 1.6),
    **dict.fromkeys("MW@%", 2.0),
}


def typeset_width(text: str) -> float:
    """A guess at the width in a roman typeface, in digits."""
    width = float(terminal_width(text))
    for character in text:
        width += _TYPESET.get(character, _CAPITAL if character.isupper() else 1) - 1
    return width


# Tables


def panels(grid: Grid, room: float, width_of: Callable[[Column], float]) -> Iterator[Grid]:
    """A table that is wider than `room` continues below, with its row labels again."""
    labels = grid.columns[: grid.labels]
    room -= sum(map(width_of, labels))
    panel: list[Column] = []
    used = 0.0
    for column in grid.columns[grid.labels :]:
        width = width_of(column)
        if panel and used + width > room:
            yield replace(grid, columns=labels + panel)
            panel = []
            used = 0.0
        panel.append(column)
        used += width
    yield replace(grid, columns=labels + panel)


def column_width(column: Column, widest: int, gap: float) -> float:
    """A column's width on a page, in digits, with its `gap`. Cells over `widest` are folded."""
    return min(widest, max(map(typeset_width, column.texts))) + gap


# The row labels, one column and the gaps between them must fit in WIDTH.
_WIDEST_CELL = 32
_WIDEST_ROW_LABELS = 44


def widest_cell(grid: Grid) -> int:
    """Longer labels are folded or clipped, so that the row labels leave room for one column."""
    return min(_WIDEST_CELL, _WIDEST_ROW_LABELS // grid.labels)


# Lines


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
