"""A summary as Markdown with pipe tables."""

import html
import re
from collections.abc import Sequence

lazy from tabulate import tabulate

from dfdiscrim.output.document import Equations
from dfdiscrim.output.layout import (
    Block,
    Cell,
    Code,
    Grid,
    Heading,
    Pairs,
    Paragraph,
    Title,
    text_of,
)
from dfdiscrim.output.widths import equation_lines


def write(blocks: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(_element, blocks))) + "\n"


def _element(block: Block) -> str:
    match block:
        case Title(text):
            return f"## {_escape(text)}"
        case Heading(text):
            return f"### {_escape(text)}" if text else ""
        case Paragraph(text):
            return _escape(text)
        case Code(lines):
            return _code(lines)
        case Equations():
            return _code(equation_lines(block))
        case Pairs(items):
            return _table(["", ""], items, ["left", "left"])
        case Grid():
            return _table(block.headings, block.rows, [column.side for column in block.columns])


_MARKUP = re.compile(r"[\\`*_\[\]|$~#]")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?= )")


def _escape(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", html.escape(text, quote=False))
    return _LIST_MARKER.sub(r"\1\\\2", text)


_SHORTEST_FENCE = 3


def _code(lines: list[str]) -> str:
    """The fence must be longer than any run of backticks within it."""
    text = "\n".join(lines)
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(_SHORTEST_FENCE, longest_run + 1)
    return f"{fence}\n{text}\n{fence}"


def _table(headings: list[str], rows: Sequence[Sequence[Cell]], sides: list[str]) -> str:
    return tabulate(
        [[_escape(text_of(cell)) for cell in row] for row in rows],
        [_escape(heading) for heading in headings],
        "pipe",
        disable_numparse=True,
        colalign=sides if rows else None,
    )
