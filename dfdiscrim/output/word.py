"""A summary as a Word document, with tables ruled as in a journal."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

lazy from docx import Document
lazy from docx.enum.text import WD_ALIGN_PARAGRAPH
lazy from docx.oxml import OxmlElement
lazy from docx.oxml.ns import qn
lazy from docx.shared import Pt

from dfdiscrim.errors import import_extra
from dfdiscrim.output.document import Equations
from dfdiscrim.output.layout import (
    TYPED,
    Block,
    Cell,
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
from dfdiscrim.output.widths import column_width, panels, widest_cell
from dfdiscrim.progress import progress


def write(blocks: Sequence[Block]) -> bytes:
    import_extra("docx", "office")
    document = Document()

    # python-docx's template has its own author, comment and dates.
    properties = document.core_properties
    properties.author = ""
    properties.comments = ""
    properties.created = datetime.now(UTC)
    properties.modified = properties.created

    _set_page_and_styles(document)
    for block in progress(blocks, len(blocks), "export"):
        _add(document, block)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _add(document: Any, block: Block) -> None:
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
            _add_equations(document, block)
        case Pairs(items):
            names = Column("", [name for name, _ in items], "left")
            values = Column("", [value for _, value in items], "left")
            _add_table(document, Grid([names, values], labels=1), _WIDEST_VALUE, headed=False)
        case Grid():
            widest = widest_cell(block)
            width_of = partial(column_width, widest=widest, gap=_COLUMN_GAP)
            pieces = list(panels(block, _LINE, width_of))
            for panel in progress(pieces, len(pieces), "panels"):
                _add_table(document, panel, widest, headed=True)


# The page and its styles. Lengths are in points.

_TYPEFACE = "Times New Roman"
_TYPE_SIZE = 10
_TABLE_TYPE_SIZE = 9
_MARGIN = 66
_INDENT = 18
_SPACE = 6


def _set_page_and_styles(document: Any) -> None:
    page = document.sections[0]
    page.left_margin = Pt(_MARGIN)
    page.right_margin = Pt(_MARGIN)

    styles = document.styles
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
        style.font.size = Pt(size)
        style.font.color.rgb = None
        # The template's theme fonts would override the typeface.
        for attribute in ("w:asciiTheme", "w:hAnsiTheme"):
            style.element.rPr.rFonts.attrib.pop(qn(attribute), None)
        style.paragraph_format.space_before = Pt(above)
        style.paragraph_format.space_after = Pt(below)
        style.paragraph_format.line_spacing = 1

    # A long equation hangs below its first line.
    hanging = styles["Equation"].paragraph_format
    hanging.left_indent = Pt(2 * _INDENT)
    hanging.first_line_indent = Pt(-2 * _INDENT)


# Equations

_NO_BREAK = "\N{NO-BREAK SPACE}"
_PRINTED = TYPED._replace(
    number=lambda figure: figure.replace("e-", "e\N{MINUS SIGN}"),  # Word breaks at a hyphen
    product=f"{{}}{_NO_BREAK}×{_NO_BREAK}{{}}",
    grouped="({})",
    at_least="≥",
    at_most="≤",
)


def _add_equations(document: Any, equations: Equations) -> None:
    for equation in equations.items:
        first, *rest = terms(equation, equations.digits, _PRINTED)
        # A sign stays on the line of its term.
        signed = [term.replace(" ", _NO_BREAK, 1) for term in rest]
        document.add_paragraph(" ".join([first, *signed]), "Equation")
        for line in conditions(equation, equations.digits, _PRINTED):
            paragraph = document.add_paragraph(line, "Equation")
            paragraph.paragraph_format.first_line_indent = Pt(-_INDENT)


# Tables

# Widths are in digits. The line fits A4 and Letter paper, and the gap holds Word's cell margins.
_LINE = 80
_COLUMN_GAP = 2.3
# A fact's value is folded here, so that its name fits on the line beside it.
_WIDEST_VALUE = 54
# In points. A digit of Times is half an em. A figure must not wrap in a broader substitute either.
_DIGIT = 0.64 * _TABLE_TYPE_SIZE
# Word measures rules in eighths of a point.
_THICK_RULE = 8
_THIN_RULE = 4
# A table of up to about half a page is kept on one. A longer one would leave too much blank.
_MOST_ROWS_TOGETHER = 25


def _add_table(document: Any, grid: Grid, widest: int, headed: bool) -> None:
    # An empty table, with columns of fixed widths.
    table = document.add_table(0, len(grid.columns))
    if table._tbl.getprevious().tag == table._tbl.tag:
        table._tbl.addprevious(_element("p"))  # or Word would join the two tables
    table.autofit = False
    for target, column in zip(table.columns, grid.columns):
        target.width = Pt(column_width(column, widest, _COLUMN_GAP) * _DIGIT)

    rows: list[Sequence[Cell]] = [grid.headings, *grid.rows] if headed else [*grid.rows]
    last = len(rows) - 1
    is_short = last <= _MOST_ROWS_TOGETHER
    for position, contents in enumerate(progress(rows, len(rows), "table rows")):
        # Thick rules enclose the table, and thin ones set off the headings and the totals.
        rules = {}
        if position == 0:
            rules["top"] = _THICK_RULE
        if position == last:
            rules["bottom"] = _THICK_RULE
        elif headed and position in (0, grid.first_total):
            rules["bottom"] = _THIN_RULE

        row = table.add_row()
        _mark_row(row, is_heading=headed and position == 0)
        keep_with_next = position < last and (position == 0 or is_short)
        for cell, content, column in zip(row.cells, contents, grid.columns):
            _fill(cell, text_of(content), column.side, keep_with_next)
            if rules:
                _rule(cell, rules)


def _fill(cell: Any, text: str, side: str, keep_with_next: bool) -> None:
    paragraph = cell.paragraphs[0]
    paragraph._p.style = "Cell"  # paragraph.style would search all the styles for every cell
    paragraph.add_run(text)
    if side == "right":
        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    if keep_with_next:
        paragraph.paragraph_format.keep_with_next = True


# python-docx has no calls for what follows, so it is written as the document's own XML.


def _mark_row(row: Any, is_heading: bool) -> None:
    """No row splits across pages, and the headings are repeated on each."""
    properties = row._tr.get_or_add_trPr()
    properties.append(_element("cantSplit"))
    if is_heading:
        properties.append(_element("tblHeader"))


def _rule(cell: Any, rules: dict[str, int]) -> None:
    borders = _element("tcBorders")
    for edge, thickness in rules.items():
        borders.append(_element(edge, val="single", sz=str(thickness)))
    cell._tc.get_or_add_tcPr().append(borders)


def _element(tag: str, **attributes: str) -> Any:
    qualified = {qn(f"w:{name}"): value for name, value in attributes.items()}
    return OxmlElement(f"w:{tag}", qualified)
