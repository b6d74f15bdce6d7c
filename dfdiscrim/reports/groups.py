"""The groups in a summary: their sizes, means and spreads, and the rows that they lost."""

from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dfdiscrim.data.dataset import Subjects
from dfdiscrim.fit import Fit
from dfdiscrim.inference.description import describe_groups
from dfdiscrim.ingest.losses import Losses
from dfdiscrim.output.summary import shortened
from dfdiscrim.reports.notes import Content

if TYPE_CHECKING:
    from dfdiscrim.results.result import DiscriminantResult

# A wide table continues in panels, so a tall one shows fewer of its columns.
_FEW_GROUPS = 6
_VARIABLES_FOR_FEW_GROUPS = 10
_VARIABLES_FOR_MANY_GROUPS = 4


def group_sizes(fit: Fit) -> pd.DataFrame:
    moments = fit.data.moments
    columns = {} if moments.known else {"n": moments.counts.astype(np.int64)}
    columns["prior"] = fit.rule.priors
    costs = fit.rule.group_costs
    if costs is not None and np.ptp(costs):
        columns["cost"] = costs
    return pd.DataFrame(columns, fit.group_index())


def subjects_of(fit: Fit) -> Subjects | None:
    """The subjects, if there are any and the rows are there to count them."""
    if not fit.origin.has_subjects or fit.data.sample is None:
        return None
    return fit.data.subjects


def group_sections(result: DiscriminantResult, fit: Fit) -> Content:
    sizes = group_sizes(fit)
    if (subjects := subjects_of(fit)) is not None:
        sizes.insert(1, "subjects", subjects.per_group)
    ours = sizes.shape[1]
    table = pd.concat([sizes, result.means], axis=1)
    columns = ours + _variables_shown(fit)
    title = "Group sizes and means"
    footer = ""
    if fit.classifier.densities.moments is not None:
        footer = "These are the rule's own estimates; fit.describe() has the ordinary means."
    content: Content = [
        shortened(title, table, "fit.means", columns=columns, footer=footer, labels_from=ours)
    ]
    if fit.rule.group_costs is None:
        title = "Costs (rows: true group; columns: assigned)"
        content.append(shortened(title, result.costs, "fit.costs", 6, 8, digits=6, labels_from=0))
    return content


def spread_sections(fit: Fit) -> Content:
    if fit.data.moments.known:
        return []
    spreads = describe_groups(fit.data.of_columns(fit.classifier.columns))["std"]
    table = pd.DataFrame(spreads, fit.group_index(), fit.variable_index())
    columns = _variables_shown(fit)
    title = "Standard deviations"
    return [shortened(title, table, "fit.describe()", columns=columns, labels_from=0)]


def dropped_notes(fit: Fit) -> list[str]:
    """The columns whose gaps cost rows, and how to keep those rows if that can be done."""
    gaps = Counter(dict(fit.origin.gaps))
    if not gaps:
        return []
    dropped = "1 row was" if fit.origin.dropped == 1 else f"{fit.origin.dropped:,} rows were"
    note = f"{dropped} dropped for missing values: {Losses(gaps=gaps).in_words()}."
    if not fit.specification.uses_gaps and _some_rows_lack_only_some_predictors(fit, gaps):
        note += ' To keep the rows that lack only some predictors, fit with missing="use".'
    return [note]


def _some_rows_lack_only_some_predictors(fit: Fit, gaps: Counter[Hashable]) -> bool:
    lacking = [gaps[column] for column in fit.design.inputs()]
    unlabelled = gaps.total() - sum(lacking)  # for want of a group or a weight
    if unlabelled >= fit.origin.dropped:
        return False
    if min(lacking) < max(lacking):
        return True
    # Equal counts are of different rows if counting those once leaves some drops unexplained.
    return lacking[0] + unlabelled < fit.origin.dropped


def _variables_shown(fit: Fit) -> int:
    few = len(fit.groups) <= _FEW_GROUPS
    return _VARIABLES_FOR_FEW_GROUPS if few else _VARIABLES_FOR_MANY_GROUPS
