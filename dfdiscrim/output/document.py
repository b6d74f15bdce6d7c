"""What a summary holds: its sections, and how much of each the screen shows.

A result describes itself as a list of sections, which hold unrounded values and know no format.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dfdiscrim.arrays import Array

DECIMALS = 4
"""The decimals of a summary, unless it is asked for others."""


# The sections


@dataclass(frozen=True, eq=False)
class Table:
    """A whole frame, and how to show it.

    Attributes
    ----------
    title, footer : str
        The lines above and below the table, if any.
    frame : DataFrame
        The unrounded values.
    digits : int, optional
        Significant digits, in place of the summary's decimals.
    rates : bool
        The values are shares, so even tiny ones are not written with an exponent.
    limit : Limit, optional
        Where the screen cuts the table. Exports are never cut.
    totals : int
        The number of final rows that sum up the others. They survive a cut.
    labels_from : int, optional
        The position of the first column that the user named. Columns before it are ours: they get
        a reader's heading, and their names choose their format. By default all are ours.
    own_rows : bool
        The innermost row labels are ours, such as "ppv", and get a reader's names too.
    """

    title: str
    frame: pd.DataFrame
    footer: str = ""
    digits: int | None = None
    rates: bool = False
    limit: Limit | None = None
    totals: int = 0
    labels_from: int | None = None
    own_rows: bool = False


@dataclass(frozen=True)
class Limit:
    """How much of a table the screen shows, and the call that gives all of it."""

    call: str
    rows: int
    columns: int


@dataclass(frozen=True)
class Facts:
    """Pairs of a name and its value."""

    items: Sequence[tuple[str, str | Number]]


@dataclass(frozen=True)
class Number:
    """A figure that is printed as `text`, and goes to spreadsheets as `value`."""

    value: float
    text: str


@dataclass(frozen=True)
class Text:
    """Paragraphs, or if `code`, lines to be typed back in."""

    title: str
    lines: Sequence[str]
    code: bool = False


@dataclass(frozen=True, eq=False)
class Equations:
    """Equations to `digits` significant digits. The screen cuts long ones, and names `call`."""

    title: str
    items: Sequence[Equation]
    digits: int
    call: str


@dataclass(frozen=True, eq=False)
class Equation:
    """A linear score and the decisions made from it. A variable of None marks a constant."""

    name: str
    coefficients: Sequence[float] | Array
    variables: Sequence[Hashable]
    rules: Sequence[Condition] = ()


@dataclass(frozen=True)
class Condition:
    """The decision `text` for scores from `lower` to `upper`, and `otherwise` for the rest."""

    text: str
    lower: float | None = None
    upper: float | None = None
    otherwise: str | None = None


@dataclass(frozen=True, eq=False)
class Brief:
    """The sections `shown` on the screen, in place of those that `whole()` builds for exports."""

    shown: Sequence[Section]
    whole: Callable[[], Sequence[Section]]


Section = Table | Facts | Text | Equations | Brief

Part = Table | Facts | Text | Equations
"""A section that is ready to be written."""


@dataclass(frozen=True)
class Note:
    """A remark that `with_notes_last` moves to the end of the summary."""

    text: str


Content = list[Section | Note]


def with_notes_last(content: Iterable[Section | Note]) -> list[Section]:
    """The sections in their order, and then the notes, numbered and without repeats."""
    sections: list[Section] = []
    notes: list[str] = []
    for item in content:
        if not isinstance(item, Note):
            sections.append(item)
        elif item.text not in notes:
            notes.append(item.text)
    if notes:
        numbered = [f"[{number}] {note}" for number, note in enumerate(notes, 1)]
        sections.append(Text("Notes", numbered))
    return sections


# Whole for an export, or shortened for the screen


def for_export(sections: Sequence[Section]) -> list[Part]:
    """Every section, whole."""
    parts: list[Part] = []
    for section in sections:
        if isinstance(section, Brief):
            parts += for_export(section.whole())
        else:
            parts.append(section)
    return parts


def for_screen(sections: Sequence[Section]) -> list[Part]:
    """The sections for a terminal or notebook. The work does not grow with what is cut."""
    parts: list[Part] = []
    for section in sections:
        if isinstance(section, Brief):
            parts += for_screen(section.shown)
        elif isinstance(section, Table):
            parts.append(_cut_table(section, section.limit or _SCREENFUL))
        elif isinstance(section, Equations):
            parts += _cut_equations(section)
        else:
            parts.append(section)
    return parts


# For a table that sets no limit of its own.
_SCREENFUL = Limit("summary().tables", rows=30, columns=30)
# Cutting this many rows would save no room, since the cut needs a footer.
_SPARE_ROWS = 2


def _cut_table(table: Table, limit: Limit) -> Table:
    frame = table.frame
    height, width = frame.shape
    body = height - table.totals
    cuts = []
    if width > limit.columns:
        cuts.append(f"{limit.columns} of {width:,} columns")
        frame = frame.iloc[:, : limit.columns]
    if body > limit.rows + _SPARE_ROWS:
        cuts.insert(0, f"{limit.rows} of {body:,} rows")
        frame = frame.iloc[[*range(limit.rows), *range(body, height)]]
    if not cuts:
        return table
    footer = f"{table.footer} Showing {' and '.join(cuts)}; see {limit.call}."
    return replace(table, frame=frame, footer=footer.lstrip())


# Equations are shown whole while they leave room on a screen for the rest of the summary. At three
# or four terms to a line, these limits are about ten lines for one equation and twenty for all.
_MOST_TERMS_EACH = 30
_MOST_TERMS_IN_ALL = 60
# Longer ones are too long to apply by hand, and keep only enough terms to show their form: a few
# each, and some more that they share.
_TERMS_KEPT_EACH = 2
_TERMS_SHARED = 8


def _cut_equations(equations: Equations) -> list[Part]:
    count = len(equations.items)
    longest = max((len(item.variables) for item in equations.items), default=0)
    fits_the_screen = longest <= _MOST_TERMS_EACH and longest * count <= _MOST_TERMS_IN_ALL
    if fits_the_screen:
        return [equations]
    kept = _TERMS_KEPT_EACH + _TERMS_SHARED // count
    if longest <= kept:
        return [equations]
    items = [_first_terms(item, kept) for item in equations.items]
    note = f"Showing {kept} of {longest:,} terms; see {equations.call}."
    return [replace(equations, items=items), Text("", [note])]


def _first_terms(equation: Equation, kept: int) -> Equation:
    """An Ellipsis among the variables stands for the terms left out."""
    if len(equation.variables) <= kept:
        return equation
    coefficients = [*equation.coefficients[:kept], 0.0]
    variables = [*equation.variables[:kept], ...]
    return replace(equation, coefficients=coefficients, variables=variables)


# Labels and p-values, as they stand in a sentence or a cell

_NOT_TEXT = re.compile(
    "["
    r"\x00-\x1f\x7f-\x9f"  # control characters
    r"\u2028\u2029"  # line and paragraph separators
    r"\u202a-\u202e\u2066-\u2069"  # changes of direction, which would reverse the figures beside
    r"\ud800-\udfff"  # lone surrogates, which UTF-8 cannot hold
    r"\ufffe\uffff"  # forbidden in XML
    "]"
)


def plain(value: object) -> str:
    """Any label as typed, on one line. Only what would break a document is spelt as an escape."""
    text = str(value)
    if text.isprintable():
        return text
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


# Not far below this, floats lose digits and then underflow to 0.
_SMALLEST_P = 1e-300
_USUAL_ALPHAS = (0.1, 0.05, 0.01, 0.001)


def p_value(value: float, decimals: int = DECIMALS) -> str:
    """A p-value that never prints as 0, nor as a usual alpha such as 0.05 that it is not."""
    if value < _SMALLEST_P:
        return f"<{_SMALLEST_P:g}"
    if value < 10.0**-decimals:
        return f"{value:.2e}"
    # Two more decimals settle nearly every close case, and keep the column narrow.
    for places in range(decimals, decimals + 3):
        if round(value, places) not in _USUAL_ALPHAS:
            return f"{value:.{places}f}"
    return f"{value:.{decimals}f}"
