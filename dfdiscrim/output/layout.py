"""Sections as the blocks that every format sets: headings, paragraphs, code and grids of cells."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.output.document import (
    DECIMALS,
    Equations,
    Facts,
    Number,
    Part,
    Table,
    p_value,
    plain,
    significant,
)

READERS_NAMES = {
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
READERS_PAIRS = {
    ("first", "second"): ("First group", "Second group"),
    ("true", "assigned"): ("True group", "Assigned to"),
}

_COUNTS = {"n", "count", "nobs", "rows", "subjects", "df", "df_num", "df_denom"}

Cell = str | Number

_FEWEST_P_DECIMALS = 3
# Columns that reach _LARGE, and fractional degrees of freedom, need only _FEW_DECIMALS.
_FEW_DECIMALS = 2
_LARGE = 1000
# Values too small for the decimals, or from _HUGE up, get this many significant digits.
_SIGNIFICANT = 3
_HUGE = 1e11
# Relative differences below this are rounding errors of the arithmetic.
_NOISE = 1e-12


def is_p_value(own_name: str) -> bool:
    return own_name.startswith(("pvalue", "PR(>F)", "typicality"))


def is_count(own_name: str) -> bool:
    """Counts and degrees of freedom, which are usually whole."""
    return own_name in _COUNTS


def column_cells(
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
    if own_name is not None and is_p_value(own_name):
        return partial(p_value, decimals=max(decimals, _FEWEST_P_DECIMALS))
    if own_name is not None and is_count(own_name):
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
    largest = max(map(abs, finite), default=0.0)
    places = decimals
    if largest >= _LARGE and decimals <= DECIMALS:
        places = min(decimals, _FEW_DECIMALS)

    if decimals >= DECIMALS:
        smallest = 10.0 ** (1 - places)  # two digits must show
    else:
        smallest = math.nextafter(10.0**-places / 2, 1)  # so as not to print as 0

    digits = _SIGNIFICANT
    spread = max(finite, default=0.0) - min(finite, default=0.0)
    if is_users and decimals >= DECIMALS and _NOISE * largest < spread < math.inf:
        # Group means far from the origin differ only in late digits. Show two of their spread.
        needed = 1 - math.floor(math.log10(spread))
        digits = max(digits, needed + math.floor(math.log10(largest)) + 1)
        if largest >= smallest:
            places = max(places, needed)

    def write(value: float) -> str:
        if value == 0 or smallest <= abs(value) < _HUGE:
            return f"{value + 0.0:.{places}f}"
        return significant(value, digits)

    return write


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


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def lay_out(title: str, parts: Sequence[Part], decimals: int, for_readers: bool) -> list[Block]:
    """`for_readers` replaces our names, such as "ci_low", with those that a reader knows."""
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


def panels(grid: Grid, room: float, width_of: Callable[[Column], float]) -> Iterator[Grid]:
    """A table that is wider than `room` continues below, with its row labels again."""
    labels = grid.columns[: grid.labels]
    room -= sum(map(width_of, labels))
    panel: list[Column] = []
    used = 0.0
    for column in grid.columns[grid.labels :]:
        width = width_of(column)
        if panel and used + width > room:
            yield replace(grid, columns=labels + panel)
            panel = []
            used = 0.0
        panel.append(column)
        used += width
    yield replace(grid, columns=labels + panel)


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
        cells = column_cells(series.tolist(), heading if is_ours else None, table, decimals)
        side = "right"
        if for_readers:
            if is_ours:
                heading = READERS_NAMES.get(heading, heading)
            if any(cells) and all(isinstance(cell, str) for cell in cells):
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
            names[:2] = READERS_PAIRS.get((names[0], names[1]), names[:2])
        if table.own_rows:
            names[-1] = READERS_NAMES.get(names[-1], names[-1])
            labels[-1] = [READERS_NAMES.get(label, label) for label in labels[-1]]
    return [Column(name, cells, "left") for name, cells in zip(names, labels)]
