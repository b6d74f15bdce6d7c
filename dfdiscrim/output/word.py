"""A summary as a Word document, with tables ruled as in a journal."""

import io
from collections.abc import Sequence
from typing import Any

from dfdiscrim.errors import import_extra
from dfdiscrim.output.document import TYPED, Equations, conditions, terms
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
    panels,
    text_of,
)
from dfdiscrim.output.text import TypesetColumns, widest_cell

# Lengths are in points.
_TYPEFACE = "Times New Roman"
_TYPE_SIZE = 10
_TABLE_TYPE_SIZE = 9
# A digit of Times is half an em. A figure must not wrap in a broader substitute either.
_DIGIT = 0.64 * _TABLE_TYPE_SIZE
_MARGIN = 66
_INDENT = 18
_SPACE = 6
# Widths are in digits. The line fits A4 and Letter paper, and the gap holds Word's cell margins.
_LINE = 80
_COLUMN_GAP = 2.3
_WIDEST_VALUE = 54
# Word measures rules in eighths of a point.
_THICK_RULE = 8
_THIN_RULE = 4
# A table of up to this many rows is kept on one page.
_MOST_ROWS_TOGETHER = 25

_NO_BREAK = "\N{NO-BREAK SPACE}"
_PRINTED = TYPED._replace(
    number=lambda figure: figure.replace("e-", "e\N{MINUS SIGN}"),  # Word breaks at a hyphen
    product=f"{{}}{_NO_BREAK}×{_NO_BREAK}{{}}",
    grouped="({})",
    at_least="≥",
    at_most="≤",
)


def write(blocks: Sequence[Block]) -> bytes:
    report = _Report(import_extra("docx", "office"))
    for block in blocks:
        report.add(block)
    file = io.BytesIO()
    report.document.save(file)
    return file.getvalue()


class _Report:
    """Builds a document from the top down."""

    def __init__(self, docx: Any) -> None:
        self._docx = docx
        self._points = docx.shared.Pt
        self.document = docx.Document()
        self.document.core_properties.author = ""
        self.document.core_properties.comments = ""
        page = self.document.sections[0]
        page.left_margin = self._points(_MARGIN)
        page.right_margin = self._points(_MARGIN)
        self._define_styles()

    def add(self, block: Block) -> None:
        document = self.document
        match block:
            case Title(text):
                document.core_properties.title = text
                document.add_paragraph(text, "Heading 1")
            case Heading(text) if text:
                document.add_paragraph(text, "Heading 2")
            case Paragraph(text):
                document.add_paragraph(text, "Body Text")
            case Code(lines):
                for line in lines:
                    document.add_paragraph(line, "Equation")
            case Equations():
                self._add_equations(block)
            case Pairs(items):
                names = Column("", [name for name, _ in items], "left")
                values = Column("", [value for _, value in items], "left")
                widths = TypesetColumns(_WIDEST_VALUE, _COLUMN_GAP)
                self._add_table(Grid([names, values], labels=1), widths, headed=False)
            case Grid():
                widths = TypesetColumns(widest_cell(block), _COLUMN_GAP)
                for panel in panels(block, _LINE, widths.outer):
                    self._add_table(panel, widths, headed=True)

    def _define_styles(self) -> None:
        styles = self.document.styles
        for name in ("Equation", "Cell"):
            styles.add_style(name, styles["Normal"].type).base_style = styles["Normal"]
        # Each style's type size, and the space above and below its paragraphs.
        measures = {
            "Normal": (_TYPE_SIZE, 0, 0),
            "Cell": (_TABLE_TYPE_SIZE, 1, 1),
            "Body Text": (_TYPE_SIZE, _SPACE, 0),
            "Equation": (_TYPE_SIZE, _SPACE / 2, 0),
            "Heading 1": (_TYPE_SIZE + 4, 0, _SPACE),
            "Heading 2": (_TYPE_SIZE + 1, 2 * _SPACE, _SPACE / 2),
        }
        for name, (size, above, below) in measures.items():
            style = styles[name]
            style.font.name = _TYPEFACE
            style.font.size = self._points(size)
            style.font.color.rgb = None
            # The template's theme fonts would override the typeface.
            for attribute in ("w:asciiTheme", "w:hAnsiTheme"):
                style.element.rPr.rFonts.attrib.pop(self._docx.oxml.ns.qn(attribute), None)
            style.paragraph_format.space_before = self._points(above)
            style.paragraph_format.space_after = self._points(below)
            style.paragraph_format.line_spacing = 1
        hanging = styles["Equation"].paragraph_format
        hanging.left_indent = self._points(2 * _INDENT)
        hanging.first_line_indent = self._points(-2 * _INDENT)

    def _add_equations(self, equations: Equations) -> None:
        for equation in equations.items:
            first, *rest = terms(equation, equations.digits, _PRINTED)
            # A sign stays on the line of its term.
            signed = [term.replace(" ", _NO_BREAK, 1) for term in rest]
            self.document.add_paragraph(" ".join([first, *signed]), "Equation")
            for line in conditions(equation, equations.digits, _PRINTED):
                paragraph = self.document.add_paragraph(line, "Equation")
                paragraph.paragraph_format.first_line_indent = self._points(-_INDENT)

    def _add_table(self, grid: Grid, widths: TypesetColumns, headed: bool) -> None:
        rows: list[Sequence[Cell]] = [grid.headings, *grid.rows] if headed else [*grid.rows]
        table = self.document.add_table(0, len(grid.columns))
        if table._tbl.getprevious().tag == table._tbl.tag:
            table._tbl.addprevious(self._element("p"))  # or Word would join the two tables
        table.autofit = False
        for target, column in zip(table.columns, grid.columns):
            target.width = self._points(widths.outer(column) * _DIGIT)
        last = len(rows) - 1
        for position, contents in enumerate(rows):
            rules = {}
            if position == 0:
                rules["top"] = _THICK_RULE
            if position == last:
                rules["bottom"] = _THICK_RULE
            elif headed and position in (0, grid.first_total):
                rules["bottom"] = _THIN_RULE
            row = table.add_row()
            self._mark_row(row, is_heading=headed and position == 0)
            keep_with_next = position < last and (position == 0 or last <= _MOST_ROWS_TOGETHER)
            for cell, content, column in zip(row.cells, contents, grid.columns):
                self._fill(cell, text_of(content), column.side, keep_with_next)
                if rules:
                    self._rule(cell, rules)

    def _fill(self, cell: Any, text: str, side: str, keep_with_next: bool) -> None:
        paragraph = cell.paragraphs[0]
        paragraph._p.style = "Cell"  # paragraph.style would search all the styles for every cell
        paragraph.add_run(text)
        if side == "right":
            paragraph.alignment = self._docx.enum.text.WD_ALIGN_PARAGRAPH.RIGHT
        if keep_with_next:
            paragraph.paragraph_format.keep_with_next = True

    # python-docx has no calls for what follows, so it is written as the document's own XML.

    def _mark_row(self, row: Any, is_heading: bool) -> None:
        """No row splits across pages, and the headings are repeated on each."""
        properties = row._tr.get_or_add_trPr()
        properties.append(self._element("cantSplit"))
        if is_heading:
            properties.append(self._element("tblHeader"))

    def _rule(self, cell: Any, rules: dict[str, int]) -> None:
        borders = self._element("tcBorders")
        for edge, thickness in rules.items():
            borders.append(self._element(edge, val="single", sz=str(thickness)))
        cell._tc.get_or_add_tcPr().append(borders)

    def _element(self, tag: str, **attributes: str) -> Any:
        oxml = self._docx.oxml
        qualified = {oxml.ns.qn(f"w:{name}"): value for name, value in attributes.items()}
        return oxml.OxmlElement(f"w:{tag}", qualified)
