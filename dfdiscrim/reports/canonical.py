"""The tables of a canonical analysis."""

from typing import TYPE_CHECKING

import pandas as pd

from dfdiscrim.fit import Fit
from dfdiscrim.output.document import Section, Table, Text
from dfdiscrim.output.summary import Summary, shortened
from dfdiscrim.reports.theory import may_print_tests, without_tests_note

if TYPE_CHECKING:
    from dfdiscrim.results.canonical import Canonical
    from dfdiscrim.results.rotated import RotatedAxes

_AXES_AS_ROWS = 6
_AXES_AS_COLUMNS = 4
_LOADINGS = {
    "standardized": "Standardized coefficients",
    "structure": "Structure: correlations within groups",
    "centroids": "Centroids",
}


def axes_overview(canonical: Canonical) -> pd.DataFrame:
    parts = (canonical.eigenvalues, canonical.proportion, canonical.correlations)
    return pd.DataFrame({part.name: part for part in parts})


def separation_in_words(fit: Fit, digits: int) -> str:
    """For two groups, whose one eigenvalue gives both figures."""
    wilks = 1 / (1 + fit.axes.eigenvalues[0])
    correlation = (1 - wilks) ** 0.5
    return f"Wilks' lambda {wilks:.{digits}f}, canonical correlation {correlation:.{digits}f}."


def loading_tables(axes: Canonical | RotatedAxes, owner: str) -> list[Table]:
    """What the axes are made of, and where the groups lie. `owner` is the call that gives them."""
    return [
        shortened(title, getattr(axes, name), f"{owner}.{name}", columns=_AXES_AS_COLUMNS)
        for name, title in _LOADINGS.items()
    ]


def canonical_summary(canonical: Canonical, fit: Fit) -> Summary:
    overview = axes_overview(canonical)
    sections: list[Section] = [shortened("Axes", overview, ".eigenvalues", _AXES_AS_ROWS)]
    if not may_print_tests(fit):
        sections.append(Text("", [without_tests_note(fit)]))
    elif fit.classifier.covariance.known is None:
        title = "Tests that an axis and all later ones are null"
        sections.append(shortened(title, canonical.tests, ".tests", _AXES_AS_ROWS))
    raw = pd.concat([canonical.constants.to_frame("Constant").T, canonical.coefficients])
    sections.append(
        shortened("Raw coefficients", raw, ".coefficients", columns=_AXES_AS_COLUMNS, digits=6)
    )
    return Summary("Canonical Discriminant Analysis", [*sections, *loading_tables(canonical, "")])


def rotated_summary(rotated: RotatedAxes) -> Summary:
    sections = [
        shortened("Axes", rotated.proportion.to_frame(), ".proportion", _AXES_AS_ROWS),
        shortened("Rotation", rotated.rotation, ".rotation", columns=_AXES_AS_COLUMNS),
        *loading_tables(rotated, ""),
    ]
    return Summary("Canonical Axes, Rotated by Varimax", sections)
