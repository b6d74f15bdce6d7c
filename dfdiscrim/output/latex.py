"""A summary as a LaTeX fragment that needs only the booktabs package."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from dfdiscrim.output.document import Equations, Number
from dfdiscrim.output.layout import (
    Block,
    Cell,
    Code,
    Column,
    Grid,
    Heading,
    Notation,
    Pairs,
    Paragraph,
    Title,
    conditions,
    terms,
    text_of,
)
from dfdiscrim.output.widths import column_width, panels, typeset_width, widest_cell
from dfdiscrim.progress import progress

_OPENING = r"\begingroup\small\parindent=0pt \tabcolsep=0.5em \binoppenalty=10000\relax"
_HANGING = r"\hangindent=3em "
# In characters. TeX will not break a word, and a much longer one could overrun the line.
_LONGEST_WORD = 40


def write(blocks: Sequence[Block]) -> str:
    by_block = map(_paragraphs, progress(blocks, len(blocks), "export"))
    body = "\n\n".join(itertools.chain.from_iterable(by_block))
    return f"{_OPENING}\n{body}\n\\par\\endgroup\n"


def _paragraphs(block: Block) -> Iterator[str]:
    match block:
        case Title(text):
            yield rf"\begin{{center}}\large\bfseries {_words(text)}\end{{center}}"
        case Heading(text) if text:
            yield rf"\bigskip{{\raggedright\textbf{{{_words(text)}}}\par}}\nopagebreak"
        case Paragraph(text):
            yield rf"\smallskip{{\raggedright {_words(text)}\par}}"
        case Code(lines):
            yield _ragged([rf"\texttt{{{_words(line)}}}" for line in lines])
        case Equations():
            yield _ragged(list(_equations(block)))
        case Pairs(items):
            rows = [_row(item, _WIDEST_VALUE) for item in items]
            yield _tabular("ll", rows)
        case Grid():
            yield from _table(block)


def _words(text: str) -> str:
    return _escape(text, _LONGEST_WORD)


def _ragged(paragraphs: list[str]) -> str:
    body = "".join(f"{_HANGING}{paragraph}\\par\n" for paragraph in paragraphs)
    return f"\\smallskip{{\\raggedright\n{body}}}"


# Equations

# TeX holds a whole paragraph in its memory.
_TERMS_PER_PARAGRAPH = 300


def _equations(equations: Equations) -> Iterator[str]:
    for equation in equations.items:
        first, *rest = terms(equation, equations.digits, _MATHEMATICS)
        # Each term is a formula of its own, so that lines break only before a sign.
        formulas = [f"${first}$", *(f"${{}}{term}$" for term in rest)]
        for start in range(0, len(formulas), _TERMS_PER_PARAGRAPH):
            yield "\\allowbreak\n".join(formulas[start : start + _TERMS_PER_PARAGRAPH])
        for line in conditions(equation, equations.digits, _MATHEMATICS):
            yield rf"\hspace*{{1.5em}}{line}"


_FIGURE = re.compile(r"([<>]?-?[\d.]+)(?:e([-+]\d+))?")


def _figure(text: str) -> str:
    """A printed number in math mode, with a power of ten in place of its "e"."""
    found = _FIGURE.fullmatch(text)
    if found is None:
        return text.replace("inf", r"\infty")
    mantissa, exponent = found.groups()
    return mantissa if exponent is None else rf"{mantissa}{{\times}}10^{{{int(exponent)}}}"


def _symbol(name: str) -> str:
    """A name as text within mathematics. A long one steps outside, where it can break."""
    if len(name) > _LONGEST_WORD:
        return f"{{}}${_words(name)}${{}}"
    return rf"\textrm{{{_words(name)}}}"


_MATHEMATICS = Notation(
    words=_words,
    symbol=_symbol,
    number=_figure,
    product=r"{} \cdot {}",
    grouped="({})",
    at_least=r"\geq",
    at_most=r"\leq",
    ellipsis=r"\cdots",
    mathematics="${}$",
)

# Tables

# Widths are in digits of \small type. The lines are the article class's, at any size.
_LINE = 71
_LINE_IN_SMALLER_TYPE = 78
_EMS_PER_DIGIT = 0.5
_COLUMN_GAP = 2
# A fact's value is folded here, so that its name fits on the line beside it.
_WIDEST_VALUE = 48
# A power of ten is this much wider than the "e" that it replaces.
_POWER_OF_TEN = 1.5
# A tabular cannot break across pages, so one that would nearly fill a page is set as several of
# about half a page.
_LONGEST_SINGLE_TABULAR = 36
_LINES_PER_TABULAR = 22


def _table(grid: Grid) -> Iterator[str]:
    """A table that is a little too wide is set in smaller type, and a wider one in panels."""
    widest = widest_cell(grid)

    def width_of(column: Column) -> float:
        has_powers = any(isinstance(cell, Number) and "e" in cell.text for cell in column.cells)
        return column_width(column, widest, _COLUMN_GAP) + (_POWER_OF_TEN if has_powers else 0)

    if _LINE < sum(map(width_of, grid.columns)) <= _LINE_IN_SMALLER_TYPE:
        for tabular in _tabulars(grid, widest):
            yield rf"{{\footnotesize{tabular}\par}}"
    else:
        pieces = list(panels(grid, _LINE, width_of))
        for panel in progress(pieces, len(pieces), "panels"):
            yield from _tabulars(panel, widest)


def _tabulars(grid: Grid, widest: int) -> Iterator[str]:
    """The table as one tabular, or if it is long as several, each under the headings."""
    alignment = "".join(column.side[0] for column in grid.columns)
    head = [_row(grid.headings, widest), r"\midrule"]
    rows = grid.rows
    heights = [_height(row, widest) for row in rows]
    most = _LINES_PER_TABULAR if sum(heights) > _LONGEST_SINGLE_TABULAR else math.inf
    body: list[str] = []
    used = 0
    for position, (row, height) in enumerate(progress(zip(rows, heights), len(rows), "table rows")):
        is_full = bool(body) and used + height > most
        if is_full and position < grid.first_total:  # totals never start a tabular
            yield _tabular(alignment, head + body)
            body = []
            used = 0
        if position == grid.first_total:
            body.append(r"\midrule")
        body.append(_row(row, widest))
        used += height
    yield _tabular(alignment, head + body)


def _height(row: Sequence[Cell], widest: int) -> int:
    """About how many lines a row takes."""
    longest = max(typeset_width(text_of(cell)) for cell in row)
    return max(1, math.ceil(longest / widest))


def _tabular(alignment: str, lines: list[str]) -> str:
    opening = rf"\smallskip\begin{{tabular}}[t]{{{alignment}}}"
    return "\n".join([opening, r"\toprule", *lines, r"\bottomrule", r"\end{tabular}"])


def _row(cells: Sequence[Cell], widest: int) -> str:
    return " & ".join(_cell(cell, widest) for cell in cells) + r" \\"


def _cell(cell: Cell, widest: int) -> str:
    text = text_of(cell)
    if isinstance(cell, Number) and (_FIGURE.fullmatch(text) or text in ("inf", "-inf")):
        is_bare = text.replace(".", "").isdigit()
        return text if is_bare else f"${_figure(text)}$"
    if typeset_width(text) <= widest:
        return _escape(text, widest)
    # Even a word of capitals must fit the box.
    folded = _escape(text, widest // 2)
    return rf"\parbox[t]{{{widest * _EMS_PER_DIGIT:g}em}}{{\raggedright {folded}\strut}}"


# Escaping


def _escape(text: str, longest_word: int) -> str:
    """Words of over `longest_word` characters are allowed to break across lines."""
    commands = _SPECIAL
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        if _is_latin(text):
            commands = _SPECIAL | _FOR_PDFLATEX
    words = []
    for word in text.split(" "):
        pieces = _pieces(word, longest_word) if len(word) > longest_word else [word]
        escaped = ["".join(commands.get(letter, letter) for letter in piece) for piece in pieces]
        words.append(r"\allowbreak{}".join(escaped))
    return _LIGATURE.sub(r"\1{}", " ".join(words))


def _is_latin(text: str) -> bool:
    """Other scripts need XeLaTeX or LuaLaTeX anyway, and their spaces and joiners as typed."""
    scripts = {unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha()}
    latin = {"LATIN", "GREEK", "MICRO", "MODIFIER", "MASCULINE", "FEMININE"}
    return scripts <= latin and not _GREEK_WORD.search(text)


def _pieces(word: str, longest: int) -> list[str]:
    """Break after punctuation, and elsewhere often enough for a line of capitals to fit."""
    pieces = [""]
    for letter in word:
        if pieces[-1].endswith(tuple(_BREAK_AFTER)) or len(pieces[-1]) >= longest // 2:
            pieces.append("")
        pieces[-1] += letter
    return pieces


_LIGATURE = re.compile(r"([-'])(?=\1)")
_GREEK_WORD = re.compile(r"[\u0370-\u03ff]{3}")
_BREAK_AFTER = "_.,+-/:"

_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # At the start of a row these would be read as options of \\.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\ensuremath{\sim}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}

# pdflatex stops at these, which are common among Latin letters.
_SYMBOLS = {
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "−": "-",
    "∞": r"\infty",
    "′": "'",
    "″": "''",
    "∆": r"\Delta",
    "⁺": "^+",
    "⁻": "^-",
    **{character: f"^{digit}" for character, digit in zip("⁰⁴⁵⁶⁷⁸⁹", "0456789")},
    **{character: f"_{digit}" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
# A Greek letter among Latin ones is a symbol, as in δ13C.
_GREEK = {
    character: "\\" + unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
    for character in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {character.upper(): _GREEK[character].title() for character in "γδθλξπσυφψω"}
# LaTeX's default font encoding lacks these.
_T1_SYMBOLS = {
    "ð": "dh",
    "Ð": "DH",
    "þ": "th",
    "Þ": "TH",
    "đ": "dj",
    "Đ": "DJ",
    "ŋ": "ng",
    "Ŋ": "NG",
    "«": "guillemotleft",
    "»": "guillemotright",
    "‹": "guilsinglleft",
    "›": "guilsinglright",
    "„": "quotedblbase",
    "‚": "quotesinglbase",
}
_OGONEKS = dict(zip("ąĄęĘįĮųŲ", "aAeEiIuU"))
_FOR_PDFLATEX = {
    **{character: f"\\ensuremath{{{code}}}" for character, code in (_SYMBOLS | _GREEK).items()},
    **{character: f"\\UseTextSymbol{{T1}}{{\\{name}}}" for character, name in _T1_SYMBOLS.items()},
    **{
        character: f"\\UseTextAccent{{T1}}{{\\k}}{{{base}}}" for character, base in _OGONEKS.items()
    },
    **dict.fromkeys("\u2001\u2003\u3000", r"\quad{}"),
    **dict.fromkeys("\u1680\u2000\u2002\u2007", r"\enspace{}"),
    **dict.fromkeys("\u2004\u2005\u2006\u2008\u2009\u200a\u202f\u205f", r"\,"),
    "\N{MODIFIER LETTER TURNED COMMA}": r"\textquoteleft{}",
    "\N{MODIFIER LETTER APOSTROPHE}": r"\textquoteright{}",
    # Joiners and marks of direction have no width. pdflatex knows ZWNJ and the no-break space.
    **dict.fromkeys("\u061c\u200b\u200d\u200e\u200f\u2060\u2061\u2062\u2063\u2064\ufeff", "{}"),
}
