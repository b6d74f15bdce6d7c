"""The part of a summary that names the rows that are wild for their own group."""

import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.output.document import Table
from dfdiscrim.reports.notes import Content
from dfdiscrim.training.wild import culprits, wild_rows

_MOST_NAMED = 8
_MOST_SHARE_OF_SLIPS = 0.05  # more wild rows than this speak of the groups' shape


def wild_row_sections(fit: Fit) -> Content:
    """Nothing if there are none, or if this fit cannot look for them."""
    if fit.classifier.densities.gaussian is None:
        return []
    try:
        wild = wild_rows(fit.held_out)
    except DiscriminantError:
        return []
    count = len(wild.positions)
    if not count:
        return []
    blamed = culprits(fit.held_out, _MOST_NAMED)
    columns = {
        "group": fit.group_index()[wild.codes[:_MOST_NAMED]],
        "variable": [fit.variables[culprit.column] for culprit in blamed],
        "value": [culprit.value for culprit in blamed],
        "expected": [culprit.expected for culprit in blamed],
    }
    labels = fit.source.frame.index[wild.positions[:_MOST_NAMED]]
    title = "Wild rows, each with the variable most to blame"
    if count > _MOST_NAMED:
        title = f"Wild rows: the worst {_MOST_NAMED} of {count:,}, with the variable most to blame"
    return [Table(title, pd.DataFrame(columns, labels), _advice(fit, count), digits=5)]


def _advice(fit: Fit, count: int) -> str:
    remedy = "a transformation such as log()"
    if fit.classifier.family.tests_means:  # so it rests on the ordinary means and scatter
        remedy = f'family="robust" or {remedy}'
    if count > max(_MOST_NAMED, _MOST_SHARE_OF_SLIPS * fit.data.moments.counts.sum()):
        return f"So many suggest that the groups are not normal; see normality(). Try {remedy}."
    return (
        "Check them for a slip or a wrong label; casewise() marks them all. "
        f"If they are right, try {remedy}."
    )
