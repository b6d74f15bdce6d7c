"""A summary as the cells of a sheet, and those as CSV with numbers at full precision."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence

from dfdiscrim.output.document import Equation, Equations, Number, plain, significant
from dfdiscrim.output.layout import (
    Block,
    Cell,
    Code,
    Column,
    Grid,
    Heading,
    Pairs,
    Paragraph,
    Title,
)

SheetBlock = Title | Heading | Paragraph | Pairs | Grid

_ONLY_A_FIGURE = re.compile(r"[<>]?-?([\d,.]+(e[-+]\d+)?%?|inf)")

_STARTS_A_FORMULA = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def sheet_blocks(blocks: Sequence[Block]) -> Iterator[SheetBlock]:
    """Equations become tables of their coefficients and conditions."""
    for block in blocks:
        if isinstance(block, Code):
            yield from map(Paragraph, block.lines)
        elif isinstance(block, Equations):
            for position, equation in enumerate(block.items):
                if position > 0:
                    yield Heading("")
                yield _coefficients(equation, block.digits)
                if equation.rules:
                    yield _conditions(equation, block.digits)
        else:
            yield block


def pair_cells(name: str, value: Cell) -> list[Cell]:
    """If a number's text says more than the number, as in "0.3 (auto)", it is added beside it."""
    if isinstance(value, Number) and not _ONLY_A_FIGURE.fullmatch(value.text):
        return [name, value, value.text]
    return [name, value]


def _number(value: float | None, digits: int) -> Cell:
    return "" if value is None else Number(float(value) + 0.0, significant(value, digits))


def _coefficients(equation: Equation, digits: int) -> Grid:
    names = ["Constant" if name is None else plain(name) for name in equation.variables]
    values = [_number(value, digits) for value in equation.coefficients]
    columns = [Column("Variable", names, "left"), Column(plain(equation.name), values, "right")]
    return Grid(columns, labels=1)


def _conditions(equation: Equation, digits: int) -> Grid:
    score = plain(equation.name)
    rules = equation.rules
    others = ["" if rule.otherwise is None else plain(rule.otherwise) for rule in rules]
    optional = [
        Column(f"If {score} >=", [_number(rule.lower, digits) for rule in rules], "right"),
        Column(f"If {score} <=", [_number(rule.upper, digits) for rule in rules], "right"),
        Column("Otherwise", others, "right"),
    ]
    decisions = Column("Decision", [plain(rule.text) for rule in rules], "left")
    return Grid([decisions, *(column for column in optional if any(column.cells))], labels=1)


def write(blocks: Sequence[Block]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for block in sheet_blocks(blocks):
        writer.writerows(map(_field, row) for row in _rows(block))
    return text.getvalue()


def _rows(block: SheetBlock) -> Iterator[Sequence[Cell]]:
    match block:
        case Title(text) | Paragraph(text):
            yield [text]
        case Heading(text):
            yield []
            if text:
                yield [text]
        case Pairs(items):
            yield []
            yield from (pair_cells(name, value) for name, value in items)
        case Grid():
            yield block.headings
            yield from block.rows


def _field(cell: Cell) -> str:
    if isinstance(cell, Number):
        return "" if math.isnan(cell.value) else str(cell.value)
    if cell.lstrip().startswith(_STARTS_A_FORMULA) and not _NEGATIVE_NUMBER.fullmatch(cell):
        return f"'{cell}"  # or a spreadsheet would run it
    return cell
