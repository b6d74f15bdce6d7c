"""A summary as HTML that takes its colours from the page."""

import html
import re
from collections.abc import Sequence
from functools import partial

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
from dfdiscrim.output.widths import column_width, equation_lines, panels, widest_cell
from dfdiscrim.progress import progress


def write(blocks: Sequence[Block]) -> str:
    """A fragment for a notebook or another page."""
    elements = map(_element, progress(blocks, len(blocks), "export"))
    body = "\n\n".join(filter(None, elements))
    return f'<div class="dfdiscrim tex2jax_ignore mathjax_ignore">\n{body}\n</div>\n'


_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<title>{title}</title>
<style>@media print {{ body, table {{ font-size:10pt }} h4 {{ break-after:avoid }} }}</style>
</head>
<body style="font-family:serif;max-width:60em;margin:2em auto;padding:0 1em">
{body}</body>
</html>
"""
# Widths are in digits. The line fits A4 and Letter paper at the printed size of type.
_PAGE_LINE = 104
_COLUMN_GAP = 2.4


def write_page(blocks: Sequence[Block]) -> str:
    """A whole page. Paper cannot scroll, so a wide table continues in panels."""
    title = next(block.text for block in blocks if isinstance(block, Title))
    fitted: list[Block] = []
    for block in blocks:
        if isinstance(block, Grid):
            width_of = partial(column_width, widest=widest_cell(block), gap=_COLUMN_GAP)
            fitted += panels(block, _PAGE_LINE, width_of)
        else:
            fitted.append(block)
    return _PAGE.format(title=html.escape(title), body=write(fitted))


def _element(block: Block) -> str:
    match block:
        case Title(text):
            return f"<h3>{_escape(text)}</h3>"
        case Heading(text):
            return f'<h4 style="margin:1em 0 0.3em">{_escape(text)}</h4>' if text else ""
        case Paragraph(text):
            return f"<p>{_escape(text)}</p>"
        case Code(lines):
            return _code(lines)
        case Equations():
            return _code(equation_lines(block))
        case Pairs(items):
            return _table("", [_fact(name, value) for name, value in items])
        case Grid():
            return _grid(block)


def _escape(text: str) -> str:
    # MathJax does not look across elements, so a span keeps $x$ and \(x\) from being typeset.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _code(lines: list[str]) -> str:
    text = "\n".join(map(_escape, lines))
    return f'<pre style="white-space:pre-wrap">{text}</pre>'


# Tables

# Styles are inline, since a fragment cannot bring a style sheet.
_NUMBER = "padding:0.2em 0.6em;white-space:nowrap"
_LABEL = "padding:0.2em 0.6em;white-space:pre-wrap;font-weight:normal"
_TABLE = "margin:0 0 0.6em;border-collapse:collapse;border-top:2px solid;border-bottom:2px solid"
_RULE_BELOW = ' style="border-bottom:1px solid"'


def _grid(grid: Grid) -> str:
    sides = [column.side for column in grid.columns]
    head = _row(grid.headings, sides, headers=len(sides), ruled=True)
    last_before_totals = grid.first_total - 1 if grid.totals else None
    cells = grid.rows
    rows = [
        _row(row, sides, headers=grid.labels, ruled=position == last_before_totals)
        for position, row in enumerate(progress(cells, len(cells), "table rows"))
    ]
    return _table(f"<thead>{head}</thead>", rows)


def _fact(name: str, value: Cell) -> str:
    """A value may break anywhere, as a formula that was typed without spaces has to."""
    heading = f'<th style="text-align:left;{_NUMBER};font-weight:normal">{_escape(name)}</th>'
    style = f"text-align:left;{_LABEL};overflow-wrap:anywhere"
    return f'<tr>{heading}<td style="{style}">{_escape(text_of(value))}</td></tr>'


def _table(head: str, rows: list[str]) -> str:
    body = "\n".join(rows)
    table = f'<table class="dataframe" style="{_TABLE}">{head}<tbody>\n{body}\n</tbody></table>'
    return f'<div style="overflow-x:auto">{table}</div>'


def _row(cells: Sequence[Cell], sides: list[str], headers: int, ruled: bool = False) -> str:
    elements = []
    for position, (cell, side) in enumerate(zip(cells, sides)):
        tag = "th" if position < headers else "td"
        style = f"text-align:{side};{_LABEL if isinstance(cell, str) else _NUMBER}"
        elements.append(f'<{tag} style="{style}">{_escape(text_of(cell))}</{tag}>')
    return f"<tr{_RULE_BELOW if ruled else ''}>{''.join(elements)}</tr>"
