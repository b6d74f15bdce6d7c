"""Sections as the blocks that every writer sets: headings, paragraphs, grids and equations.

What must read the same in every format is settled here: the rounding, the names of the columns,
and the terms of an equation.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdiscrim.output.document import (
    DECIMALS,
    Condition,
    Equation,
    Equations,
    Facts,
    Number,
    Part,
    Table,
    p_value,
    plain,
)


def lay_out(title: str, parts: Sequence[Part], decimals: int, for_readers: bool) -> list[Block]:
    """The blocks of a summary, in order.

    `for_readers` replaces our names, such as "ci_low", with those that a reader knows.
    """
    blocks: list[Block] = [Title(plain(title))]
    for part in parts:
        if isinstance(part, Facts):
            blocks.append(_pairs(part))
            continue
        blocks.append(Heading(plain(part.title)))
        if isinstance(part, Table):
            blocks.append(_grid(part, decimals, for_readers))
            if part.footer:
                blocks.append(Paragraph(plain(part.footer)))
        elif isinstance(part, Equations):
            blocks.append(part)
        elif part.code:
            blocks.append(Code([plain(line) for line in part.lines]))
        else:
            blocks += [Paragraph(plain(line), listed=bool(part.title)) for line in part.lines]
    return blocks


# The blocks

Cell = str | Number


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


@dataclass(frozen=True)
class Title:
    text: str


@dataclass(frozen=True)
class Heading:
    """The start of a section. The text may be empty."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    """`listed` paragraphs are the items under a heading, such as numbered notes."""

    text: str
    listed: bool = False


@dataclass(frozen=True)
class Code:
    lines: list[str]


@dataclass(frozen=True)
class Pairs:
    """Names with their values."""

    items: list[tuple[str, Cell]]


@dataclass(frozen=True)
class Column:
    """`side` is "left" or "right"."""

    heading: str
    cells: Sequence[Cell]
    side: str

    @property
    def texts(self) -> list[str]:
        """The heading, then each cell as it is printed."""
        return [self.heading, *map(text_of, self.cells)]


@dataclass(frozen=True)
class Grid:
    """A table. The first `labels` columns name its rows, and the last `totals` rows sum it up."""

    columns: list[Column]
    labels: int
    totals: int = 0

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns)))

    @property
    def first_total(self) -> int:
        """The position of the first row of totals, which is past the end if there is none."""
        return len(self.columns[0].cells) - self.totals


Block = Title | Heading | Paragraph | Code | Pairs | Grid | Equations

# Facts and tables


def _pairs(facts: Facts) -> Pairs:
    items: list[tuple[str, Cell]] = []
    for name, value in facts.items:
        cell = Number(value.value, plain(value.text)) if isinstance(value, Number) else plain(value)
        items.append((plain(name), cell))
    return Pairs(items)


def _grid(table: Table, decimals: int, for_readers: bool) -> Grid:
    columns = _label_columns(table, for_readers)
    labels = len(columns)
    for position, (name, series) in enumerate(table.frame.items()):
        heading = plain(name)
        is_ours = table.labels_from is None or position < table.labels_from
        cells = _column_cells(series.tolist(), heading if is_ours else None, table, decimals)
        side = "right"
        if for_readers:
            if is_ours:
                heading = _READERS_NAMES.get(heading, heading)
            holds_only_words = any(cells) and all(isinstance(cell, str) for cell in cells)
            if holds_only_words:
                side = "left"
        columns.append(Column(heading, cells, side))
    return Grid(columns, labels, table.totals)


def _label_columns(table: Table, for_readers: bool) -> list[Column]:
    index = table.frame.index
    names = ["" if name is None else plain(name) for name in index.names]
    labels = [
        [plain(label) for label in index.get_level_values(depth).tolist()]
        for depth in range(index.nlevels)
    ]
    if for_readers:
        if len(names) > 1:
            names[:2] = _READERS_PAIRS.get((names[0], names[1]), names[:2])
        if table.own_rows:
            names[-1] = _READERS_NAMES.get(names[-1], names[-1])
            labels[-1] = [_READERS_NAMES.get(label, label) for label in labels[-1]]
    return [Column(name, cells, "left") for name, cells in zip(names, labels)]


_READERS_NAMES = {
    # Groups and variables
    "n": "n",
    "count": "n",
    "nobs": "n",
    "rows": "Rows",
    "subjects": "Subjects",
    "prior": "Prior",
    "cost": "Cost",
    "mean": "Mean",
    "std": "SD",
    "share": "Share",
    "group": "Group",
    "variable": "Variable",
    # Estimates
    "estimate": "Estimate",
    "coefficient": "Coefficient",
    "standard_error": "SE",
    "ci_low": "Lower 95%",
    "ci_high": "Upper 95%",
    "difference": "Difference",
    # Tests
    "statistic": "Statistic",
    "source": "Source",
    "sum_sq": "Sum of squares",
    "mean_sq": "Mean square",
    "df": "df",
    "df_num": "df1",
    "df_denom": "df2",
    "chi2": "Chi-square",
    "R2": "R²",
    "D2": "D²",
    "T2": "T²",
    "D2_corrected": "Corrected D²",
    "distance_low": "D, lower 95%",
    "distance_high": "D, upper 95%",
    "pvalue": "p",
    "PR(>F)": "p",
    "pvalue_holm": "p (Holm)",
    "pvalue_F": "p (F)",
    "pvalue_chi2": "p (chi-square)",
    "wilks": "Wilks' lambda",
    "Wilks": "Wilks' lambda",
    "Pillai": "Pillai's trace",
    "Hotelling-Lawley": "Hotelling-Lawley trace",
    "Roy": "Roy's largest root",
    "Between": "Between groups",
    "Within": "Within groups",
    "log_determinant": "Log determinant",
    "skewness": "Skewness",
    "kurtosis": "Kurtosis",
    # Selection
    "step": "Step",
    "term": "Term",
    "action": "Action",
    "tolerance": "Tolerance",
    "F_remove": "F to remove",
    "pvalue_remove": "p to remove",
    # Canonical axes
    "eigenvalue": "Eigenvalue",
    "proportion": "Proportion",
    "correlation": "Canonical r",
    # Rules
    "lower": "Lower bound",
    "cutoff": "Cut-off",
    "upper": "Upper bound",
    "guaranteed": "Guaranteed level",
    # Error rates
    "error": "Error rate",
    "total": "Total error",
    "normal theory": "Normal theory",
    "doubtful": "Doubtful",
    "atypical": "Atypical",
    "withheld": "Withheld",
    "expected_cost": "Expected cost",
    "accuracy": "Accuracy",
    "decided_accuracy": "Accuracy when decided",
    "chance": "Chance",
    "kappa": "Kappa",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "positive": "Positive group",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "auc": "AUC",
    # Cases
    "actual": "Actual",
    "predicted": "Predicted",
    "wrong": "Wrong",
    "posterior": "Posterior",
    "runner_up": "Runner-up",
    "runner_up_posterior": "Runner-up's posterior",
    "distance": "Distance",
    "typicality": "Typicality",
    "outlier": "Outlier",
    "value": "Value",
    "expected": "Expected",
}

# A lone index may bear the name of the user's group column. These pairs of names are always ours.
_READERS_PAIRS = {
    ("first", "second"): ("First group", "Second group"),
    ("true", "assigned"): ("True group", "Assigned to"),
}

# Rounding

# Our own columns are recognised by name. Counts and degrees of freedom are usually whole.
_P_VALUE_PREFIXES = ("pvalue", "PR(>F)", "typicality")
_COUNTS = {"n", "count", "nobs", "rows", "subjects", "df", "df_num", "df_denom"}
# A p-value must be comparable with 0.001, however few decimals are asked for.
_FEWEST_P_DECIMALS = 3
# A column that reaches _LARGE has six digits with _FEW_DECIMALS, and more would only widen it.
# Fractional degrees of freedom are approximations, and need no more either.
_LARGE = 1000
_FEW_DECIMALS = 2
# Values too small for the decimals get this many significant digits. So do those from _HUGE up,
# where four decimals would run past the 15 digits that a float holds.
_SIGNIFICANT = 3
_HUGE = 1e11
# Relative differences below this are rounding errors of the arithmetic.
_NOISE = 1e-12


def _column_cells(
    values: list[Any], own_name: str | None, table: Table, decimals: int
) -> list[Cell]:
    """`own_name` is None for a column that the user named, whose name means nothing to us."""
    finite = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    write = _format_for(finite, own_name, table, decimals)
    return [_cell(value, write) for value in values]


def _cell(value: Any, write: Callable[[float], str]) -> Cell:
    if isinstance(value, float | np.floating):
        if math.isfinite(value):
            return Number(float(value), write(float(value)))
        return "" if math.isnan(value) else Number(float(value), str(value))
    if isinstance(value, Integral) and not isinstance(value, bool):
        return Number(int(value), str(value))
    return "" if value is None or value is pd.NA else plain(value)


def _format_for(
    finite: list[float], own_name: str | None, table: Table, decimals: int
) -> Callable[[float], str]:
    if table.digits:
        return partial(significant, digits=table.digits)
    if own_name is not None and own_name.startswith(_P_VALUE_PREFIXES):
        return partial(p_value, decimals=max(decimals, _FEWEST_P_DECIMALS))
    if own_name in _COUNTS:
        places = _FEW_DECIMALS if any(value % 1 for value in finite) else 0
        return lambda value: f"{value:.{places}f}"
    if table.rates:
        return partial(_rate, decimals=decimals)
    return _format_for_measures(finite, decimals, is_users=own_name is None)


def _rate(value: float, decimals: int) -> str:
    """Only a rate that is 0 or 1 prints as 0 or 1."""
    if abs(value) < _NOISE:
        return f"{0:.{decimals}f}"
    unit = 10.0**-decimals
    rounded = round(value, decimals)
    if rounded == 0:
        return f"<{unit:.{decimals}f}" if value > 0 else significant(value, _SIGNIFICANT)
    if rounded == 1 and value < 1 - _NOISE:
        return f">{1 - unit:.{decimals}f}"
    return f"{value:.{decimals}f}"


def _format_for_measures(
    finite: list[float], decimals: int, is_users: bool
) -> Callable[[float], str]:
    """One number of decimals for a column, and significant digits for values that it ill suits."""
    largest = max(map(abs, finite), default=0.0)
    places = decimals
    if largest >= _LARGE and decimals <= DECIMALS:
        places = min(decimals, _FEW_DECIMALS)

    # The smallest value that is written with decimals.
    if decimals >= DECIMALS:
        smallest = 10.0 ** (1 - places)  # two digits must show
    else:
        smallest = math.nextafter(10.0**-places / 2, 1)  # so as not to print as 0

    # Group means far from the origin differ only in late digits. Show two of their spread.
    digits = _SIGNIFICANT
    spread = max(finite, default=0.0) - min(finite, default=0.0)
    values_differ = _NOISE * largest < spread < math.inf
    if is_users and decimals >= DECIMALS and values_differ:
        needed = 1 - math.floor(math.log10(spread))
        digits = max(digits, needed + math.floor(math.log10(largest)) + 1)
        if largest >= smallest:
            places = max(places, needed)

    def write(value: float) -> str:
        if value == 0 or smallest <= abs(value) < _HUGE:
            return f"{value + 0.0:.{places}f}"
        return significant(value, digits)

    return write


def significant(value: float, digits: int) -> str:
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0.0 into 0.0


# Equations


class Notation(NamedTuple):
    """How a language writes each part. The templates are for `str.format`."""

    words: Callable[[str], str]
    symbol: Callable[[str], str]
    number: Callable[[str], str]
    product: str
    grouped: str
    at_least: str
    at_most: str
    ellipsis: str
    mathematics: str


TYPED = Notation(
    words=str,
    symbol=str,
    number=str,
    product="{}*{}",
    grouped="`{}`",
    at_least=">=",
    at_most="<=",
    ellipsis="...",
    mathematics="{}",
)


def terms(equation: Equation, digits: int, notation: Notation = TYPED) -> list[str]:
    """The pieces between which a line may break, such as "score = 2*x" and "- 3*y"."""
    pieces = []
    for coefficient, variable in zip(equation.coefficients, equation.variables):
        term = notation.number(significant(abs(coefficient), digits))
        if variable is ...:
            term = notation.ellipsis
        elif variable is not None:
            term = notation.product.format(term, _operand(plain(variable), notation))
        sign = "-" if coefficient < 0 else "+"
        pieces.append(f"{sign} {term}")
    first = pieces[0].replace(" ", "", 1).removeprefix("+") if pieces else "0"
    return [f"{notation.symbol(plain(equation.name))} = {first}", *pieces[1:]]


def conditions(equation: Equation, digits: int, notation: Notation = TYPED) -> list[str]:
    """A line for each rule, such as "one if score >= 48.2, otherwise two"."""
    score = notation.symbol(plain(equation.name))
    lines = []
    for rule in equation.rules:
        line = notation.words(plain(rule.text))
        if inequality := _inequality(rule, score, digits, notation):
            line += f" if {notation.mathematics.format(inequality)}"
        if rule.otherwise is not None:
            line += f", otherwise {notation.words(plain(rule.otherwise))}"
        lines.append(line)
    return lines


def _inequality(rule: Condition, score: str, digits: int, notation: Notation) -> str:
    ends = [
        notation.number(significant(end, digits))
        for end in (rule.lower, rule.upper)
        if end is not None
    ]
    if not ends:
        return ""
    if len(ends) == 2:
        return f"{ends[0]} {notation.at_most} {score} {notation.at_most} {ends[1]}"
    relation = notation.at_least if rule.upper is None else notation.at_most
    return f"{score} {relation} {ends[0]}"


_BRACKETED = re.compile(r"\(.*\)|\[.*\]|`.*`")
_OPERATOR = re.compile(r"[-+*/^<>=]")


def _operand(name: str, notation: Notation) -> str:
    """A column called "a-b" must not read as a subtraction."""
    if _OPERATOR.search(_BRACKETED.sub("", name)):
        name = notation.grouped.format(name)
    return notation.symbol(name)
