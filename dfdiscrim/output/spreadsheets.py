"""A summary as one sheet, in CSV or Excel, with numbers at full precision and labels as text."""

import errno
import io
import math
import os
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

lazy from openpyxl import Workbook
lazy from openpyxl.styles import Alignment, Border, Font, Side

from dfdiscrim.errors import DiscriminantError, import_extra
from dfdiscrim.output.document import Equation, Equations, Number, plain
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
    significant,
    text_of,
)
from dfdiscrim.output.widths import panels, typeset_width
from dfdiscrim.progress import progress

_SheetBlock = Title | Heading | Paragraph | Pairs | Grid


def write_csv(blocks: Sequence[Block]) -> str:
    rows = (row for block in _sheet_blocks(blocks) for row in _csv_rows(block))
    return "".join(",".join(map(_csv_field, row)) + "\n" for row in rows)


def write_excel(blocks: Sequence[Block]) -> bytes:
    import_extra("openpyxl", "office")
    workbook = Workbook()
    workbook.properties.creator = None
    sheet = _Worksheet(workbook.active)
    sheet_blocks = list(_sheet_blocks(blocks))
    for block in progress(sheet_blocks, len(sheet_blocks), "export"):
        sheet.add(block)
    sheet.finish()
    return _saved(workbook)


# The cells, which are the same in both formats


def _sheet_blocks(blocks: Sequence[Block]) -> Iterator[_SheetBlock]:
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


def _number(value: float | None, digits: int) -> Cell:
    return "" if value is None else Number(float(value) + 0.0, significant(value, digits))


_ONLY_A_FIGURE = re.compile(r"[<>]?-?([\d,.]+(e[-+]\d+)?%?|inf)")


def _pair_cells(name: str, value: Cell) -> list[Cell]:
    """If a number's text says more than the number, as in "0.3 (auto)", it is added beside it."""
    if isinstance(value, Number) and not _ONLY_A_FIGURE.fullmatch(value.text):
        return [name, value, value.text]
    return [name, value]


# CSV


def _csv_rows(block: _SheetBlock) -> Iterator[Sequence[Cell]]:
    match block:
        case Title(text) | Paragraph(text):
            yield [text]
        case Heading(text):
            yield []
            if text:
                yield [text]
        case Pairs(items):
            yield []
            yield from (_pair_cells(name, value) for name, value in items)
        case Grid():
            yield block.headings
            yield from block.rows


_STARTS_A_FORMULA = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
# A spreadsheet may split at semicolons too, and would then run the end of "a;=1+1". The csv module
# cannot be told to quote those.
_NEEDS_QUOTES = re.compile(r'[,;"\r\n]')


def _csv_field(cell: Cell) -> str:
    if isinstance(cell, Number):
        return "" if math.isnan(cell.value) else str(cell.value)
    if cell.lstrip().startswith(_STARTS_A_FORMULA) and not _NEGATIVE_NUMBER.fullmatch(cell):
        cell = f"'{cell}"  # or a spreadsheet would run it
    if _NEEDS_QUOTES.search(cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell


# Excel

# The size of a sheet in Excel.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384

# Widths are in digits, and heights in points. A column is kept narrow enough to leave its
# neighbours in view, and prose about as wide as a printed line. Longer text wraps.
_NARROWEST_COLUMN = 10
_WIDEST_COLUMN = 40
_COLUMN_GAP = 2
_PROSE_COLUMNS = 7
_PROSE_WIDTH = _PROSE_COLUMNS * _NARROWEST_COLUMN
_LINE_HEIGHT = 15

# Excel reads _x0041_ as "A", unless its first underscore is itself written in that way.
_LOOKS_ENCODED = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


class _Worksheet:
    """Fills a worksheet from the top down."""

    def __init__(self, worksheet: Any) -> None:
        self._worksheet = worksheet
        self._row = 1
        self._widths: dict[str, float] = defaultdict(lambda: _NARROWEST_COLUMN)

    def add(self, block: _SheetBlock) -> None:
        match block:
            case Title(text):
                self._add_prose(text, bold=True)
            case Heading(text):
                self._row += 1
                if text:
                    self._add_prose(text, bold=True)
            case Paragraph(text):
                self._add_prose(text)
            case Pairs():
                self._row += 1
                self._add_pairs(block)
            case Grid():
                for panel in panels(block, _MOST_COLUMNS, lambda column: 1):
                    self._add_grid(panel)

    def finish(self) -> None:
        worksheet = self._worksheet
        worksheet.title = "Summary"
        for letter, width in self._widths.items():
            worksheet.column_dimensions[letter].width = width
        worksheet.sheet_view.showGridLines = False
        # Print as many pages down as it takes, but only one across.
        worksheet.sheet_properties.pageSetUpPr.fitToPage = True
        worksheet.page_setup.fitToHeight = 0

    def _add_prose(self, text: str, bold: bool = False) -> None:
        cell = self._put_across(1, text)
        if bold:
            cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
        self._row += 1

    def _add_pairs(self, pairs: Pairs) -> None:
        for name, value in pairs.items:
            cells = _pair_cells(name, value)
            for column, content in enumerate(cells, 1):
                is_last = column == len(cells)
                if is_last and isinstance(content, str):
                    self._put_across(column, content)
                else:
                    self._put_in_column(column, content, "left")
            self._row += 1

    def _add_grid(self, grid: Grid) -> None:
        rows = [grid.headings, *grid.rows]
        if self._row + len(rows) > _MOST_ROWS:
            raise DiscriminantError(
                f"This summary has more than the {_MOST_ROWS:,} rows of an Excel sheet. "
                "Save it as .csv."
            )

        # The rules, by the position of the row that bears them. The headings are row 0.
        line = Side(style="thin")
        rules = {
            len(rows) - 1: Border(bottom=line),
            grid.first_total: Border(bottom=line),
            0: Border(top=line, bottom=line),
        }
        for position, row in enumerate(progress(rows, len(rows), "table rows")):
            for number, (content, column) in enumerate(zip(row, grid.columns), 1):
                cell = self._put_in_column(number, content, column.side)
                if position in rules:
                    cell.border = rules[position]
            self._row += 1

    def _put_in_column(self, column: int, content: Cell, side: str) -> Any:
        cell = self._put(column, content)
        width = typeset_width(text_of(content)) + _COLUMN_GAP
        # Numbers stand on the right by themselves, and styling every one is slow.
        if isinstance(content, str) or side == "left":
            wrap = width > _WIDEST_COLUMN
            cell.alignment = Alignment(horizontal=side, wrap_text=wrap)
        letter = cell.column_letter
        self._widths[letter] = max(self._widths[letter], min(width, _WIDEST_COLUMN))
        return cell

    def _put_across(self, column: int, text: str) -> Any:
        """Text that runs over the empty cells to its right, and wraps if it is long."""
        cell = self._put(column, text)
        lines = math.ceil(typeset_width(text) / _PROSE_WIDTH)
        if lines > 1:
            self._worksheet.merge_cells(
                start_row=self._row,
                end_row=self._row,
                start_column=column,
                end_column=column + _PROSE_COLUMNS - 1,
            )
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            self._worksheet.row_dimensions[self._row].height = lines * _LINE_HEIGHT
        return cell

    def _put(self, column: int, content: Cell) -> Any:
        cell = self._worksheet.cell(self._row, column)
        if isinstance(content, Number) and math.isfinite(content.value):
            cell.value = content.value
            cell.number_format = _number_format(content)
        elif text := text_of(content):
            cell.value = _LOOKS_ENCODED.sub("_x005F_", text)
            cell.data_type = "s"  # openpyxl takes "=1+1" for a formula, and "#N/A" for an error
            cell.quotePrefix = True  # so that it stays text when the cell is edited
        return cell


_FIGURE = re.compile(r"-?(?P<whole>[\d,]+)(?P<fraction>\.\d+)?(?P<suffix>e[-+]\d+|%)?")


def _number_format(number: Number) -> str:
    """Excel's format for showing the value as the summary prints it."""
    if number.text.startswith("<"):
        return "0.00E+00"
    found = _FIGURE.fullmatch(number.text)
    if found is None:
        return "General"
    pattern = "#,##0" if "," in found["whole"] else "0"
    if found["fraction"]:
        pattern += re.sub(r"\d", "0", found["fraction"])
    if found["suffix"] == "%":
        # Excel's own percent sign multiplies by 100, which is right only for a share.
        printed = float(number.text.rstrip("%").replace(",", ""))
        is_share = abs(100 * number.value - printed) <= abs(number.value - printed)
        return pattern + ("%" if is_share else '"%"')
    return f"{pattern}E+00" if found["suffix"] else pattern


def _saved(workbook: Workbook) -> bytes:
    """The workbook's file. Even in memory, openpyxl passes the sheet through a temporary file."""
    file = io.BytesIO()
    try:
        workbook.save(file)
    except Exception as error:
        # Where openpyxl finds lxml, a failed write is lxml's own error, such as "IO_ENOSPC".
        if not str(error).startswith("IO_"):
            raise
        number = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
        raise OSError(number, os.strerror(number), tempfile.gettempdir()) from error

    # If only its last write fails, lxml says nothing, and the sheet is cut short.
    with zipfile.ZipFile(file) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    if not sheet.endswith(b"</worksheet>"):
        message = "A temporary file was cut short, so the disk may be full"
        raise OSError(errno.EIO, message, tempfile.gettempdir())
    return file.getvalue()
