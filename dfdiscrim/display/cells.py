"""The sections that a summary is made of, and the text of a label or a p-value."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import pandas as pd

from dfdiscrim.arrays import Array

DECIMALS = 4
"""The decimals of a summary, unless it is asked for others."""

_SMALLEST_P = 1e-300
_USUAL_ALPHAS = (0.1, 0.05, 0.01, 0.001)
_NOT_TEXT = re.compile(
    "["
    r"\x00-\x1f\x7f-\x9f"  # control characters
    r"\u2028\u2029"  # line and paragraph separators
    r"\u202a-\u202e\u2066-\u2069"  # changes of direction, which would reverse the figures beside
    r"\ud800-\udfff"  # lone surrogates, which UTF-8 cannot hold
    r"\ufffe\uffff"  # forbidden in XML
    "]"
)


@dataclass(frozen=True)
class Limit:
    """How much of a table the screen shows, and the call that gives all of it."""

    call: str
    rows: int
    columns: int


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
class Number:
    """A figure that is printed as `text`, and goes to spreadsheets as `value`."""

    value: float
    text: str


@dataclass(frozen=True)
class Facts:
    """Pairs of a name and its value."""

    items: Sequence[tuple[str, str | Number]]


@dataclass(frozen=True)
class Text:
    """Paragraphs, or if `code`, lines to be typed back in."""

    title: str
    lines: Sequence[str]
    code: bool = False


@dataclass(frozen=True)
class Condition:
    """The decision `text` for scores from `lower` to `upper`, and `otherwise` for the rest."""

    text: str
    lower: float | None = None
    upper: float | None = None
    otherwise: str | None = None


@dataclass(frozen=True, eq=False)
class Equation:
    """A linear score and the decisions made from it. A variable of None marks a constant."""

    name: str
    coefficients: Sequence[float] | Array
    variables: Sequence[Hashable]
    rules: Sequence[Condition] = ()


@dataclass(frozen=True, eq=False)
class Equations:
    """Equations to `digits` significant digits. The screen cuts long ones, and names `call`."""

    title: str
    items: Sequence[Equation]
    digits: int
    call: str


@dataclass(frozen=True, eq=False)
class Brief:
    """The sections `shown` on the screen, in place of those that `whole()` builds for exports."""

    shown: Sequence[Section]
    whole: Callable[[], Sequence[Section]]


Section = Table | Facts | Text | Equations | Brief


def plain(value: object) -> str:
    """Any label as typed, on one line. Only what would break a document is spelt as an escape."""
    text = str(value)
    if text.isprintable():
        return text
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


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
