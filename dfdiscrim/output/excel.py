"""A summary as an Excel workbook of one sheet, with real numbers and labels that stay text."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dfdiscrim.errors import DiscriminantError, import_extra
from dfdiscrim.output.csv import pair_cells, sheet_blocks
from dfdiscrim.output.document import Number
from dfdiscrim.output.layout import (
    Block,
    Cell,
    Grid,
    Heading,
    Pairs,
    Paragraph,
    Title,
    panels,
    text_of,
)
from dfdiscrim.output.text import typeset_width

# The size of a sheet in Excel.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384

# Widths are in digits, and heights in points.
_NARROWEST_COLUMN = 10
_WIDEST_COLUMN = 40
_COLUMN_GAP = 2
_PROSE_COLUMNS = 7
_PROSE_WIDTH = _PROSE_COLUMNS * _NARROWEST_COLUMN
_LINE_HEIGHT = 15

_FIGURE = re.compile(r"-?(?P<whole>[\d,]+)(?P<fraction>\.\d+)?(?P<suffix>e[-+]\d+|%)?")
# Excel reads _x0041_ as "A", unless its first underscore is itself written in that way.
_LOOKS_ENCODED = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def write(blocks: Sequence[Block]) -> bytes:
    openpyxl = import_extra("openpyxl", "office")
    workbook = openpyxl.Workbook()
    workbook.properties.creator = None
    sheet = _Sheet(workbook.active, openpyxl.styles)
    for block in sheet_blocks(blocks):
        match block:
            case Title(text):
                sheet.add_prose(text, bold=True)
            case Heading(text):
                sheet.skip_row()
                if text:
                    sheet.add_prose(text, bold=True)
            case Paragraph(text):
                sheet.add_prose(text)
            case Pairs():
                sheet.skip_row()
                sheet.add_pairs(block)
            case Grid():
                for panel in panels(block, _MOST_COLUMNS, lambda column: 1):
                    sheet.add_grid(panel)
    sheet.finish()
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


class _Sheet:
    """Fills a worksheet from the top down."""

    def __init__(self, worksheet: Any, styles: Any) -> None:
        self._worksheet = worksheet
        self._styles = styles
        self._row = 1
        self._widths: dict[str, float] = defaultdict(lambda: _NARROWEST_COLUMN)

    def skip_row(self) -> None:
        self._row += 1

    def add_prose(self, text: str, bold: bool = False) -> None:
        cell = self._put_across(1, text)
        if bold:
            cell.font = self._styles.Font(name=cell.font.name, size=cell.font.size, bold=True)
        self._row += 1

    def add_pairs(self, pairs: Pairs) -> None:
        for name, value in pairs.items:
            cells = pair_cells(name, value)
            for column, content in enumerate(cells, 1):
                if isinstance(content, str) and column == len(cells):
                    self._put_across(column, content)
                else:
                    self._put_in_column(column, content, "left")
            self._row += 1

    def add_grid(self, grid: Grid) -> None:
        rows = [grid.headings, *grid.rows]
        if self._row + len(rows) > _MOST_ROWS:
            raise DiscriminantError(
                f"This summary has more than the {_MOST_ROWS:,} rows of an Excel sheet. "
                "Save it as .csv."
            )
        line = self._styles.Side(style="thin")
        rules = {
            len(rows) - 1: self._styles.Border(bottom=line),
            grid.first_total: self._styles.Border(bottom=line),
            0: self._styles.Border(top=line, bottom=line),
        }
        for position, row in enumerate(rows):
            for number, (content, column) in enumerate(zip(row, grid.columns), 1):
                cell = self._put_in_column(number, content, column.side)
                if position in rules:
                    cell.border = rules[position]
            self._row += 1

    def finish(self) -> None:
        worksheet = self._worksheet
        worksheet.title = "Summary"
        for letter, width in self._widths.items():
            worksheet.column_dimensions[letter].width = width
        worksheet.sheet_view.showGridLines = False
        # Print as many pages down as it takes, but only one across.
        worksheet.sheet_properties.pageSetUpPr.fitToPage = True
        worksheet.page_setup.fitToHeight = 0

    def _put_in_column(self, column: int, content: Cell, side: str) -> Any:
        cell = self._put(column, content)
        width = typeset_width(text_of(content)) + _COLUMN_GAP
        # Numbers stand on the right by themselves, and styling every one is slow.
        if isinstance(content, str) or side == "left":
            wrap = width > _WIDEST_COLUMN
            cell.alignment = self._styles.Alignment(horizontal=side, wrap_text=wrap)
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
            cell.alignment = self._styles.Alignment(wrap_text=True, vertical="top")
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
