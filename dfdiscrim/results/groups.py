"""The groups' descriptive statistics: sizes, means, spreads, and the rows that they lost."""

from collections import Counter
from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Subjects
from dfdiscrim.data.labelled import Losses
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.moments.sample import Block
from dfdiscrim.output.document import Content
from dfdiscrim.output.summary import shortened
from dfdiscrim.results.options import position_of
from dfdiscrim.stats.box_m import group_scatters


def group_sizes(fit: Fit) -> pd.DataFrame:
    moments = fit.data.moments
    columns = {} if moments.known else {"n": moments.counts.astype(np.int64)}
    columns["prior"] = fit.rule.priors
    costs = fit.rule.group_costs
    if costs is not None and np.ptp(costs):
        columns["cost"] = costs
    return pd.DataFrame(columns, fit.group_index())


def group_means(fit: Fit) -> pd.DataFrame:
    """The rule's own estimates, if it has any, and otherwise the ordinary means."""
    classifier = fit.classifier
    means = (classifier.densities.estimates or classifier.moments).means
    return pd.DataFrame(means, fit.group_index(), fit.variable_index(), copy=True)


def cost_table(fit: Fit) -> pd.DataFrame:
    return pd.DataFrame(fit.rule.costs, fit.group_index(), fit.group_index(), copy=True)


def subjects_of(fit: Fit) -> Subjects | None:
    """The subjects, if there are any and the rows are there to count them."""
    if not fit.data.has_subjects or fit.data.sample is None:
        return None
    return fit.data.subjects


def covariance(fit: Fit, group: Hashable) -> pd.DataFrame:
    """The matrix that the rule uses, except that a pooled rule gives a group's sample one."""
    estimates = fit.model.estimates
    if group is None:
        matrix = fit.model.pooled.covariances[0].matrix
    else:
        place = position_of("group", group, fit.groups)
        if not estimates.is_pooled or fit.data.moments.known:
            matrix = estimates.covariance_of(place).matrix
        elif estimates.counts[place] > 1:
            data = fit.model.own_data
            scatter = group_scatters(data, "A group's own covariance")[place]
            matrix = scatter / (estimates.counts[place] - 1)
        else:
            raise DiscriminantError(
                f"Group {group!r} has one row, so it has no covariance of its own. Use cov()."
            )
    return pd.DataFrame(matrix, fit.variable_index(), fit.variable_index(), copy=True)


def describe(fit: Fit) -> pd.DataFrame:
    fit.data.need_counts("describe()")
    if fit.origin.from_table and not fit.data.moments.by_group:
        raise DiscriminantError(
            "describe() needs each group's own standard deviations, and a pooled covariance does "
            "not give them. Use means and cov(), or give from_statistics() a covariance per group."
        )
    columns = _describe_groups(fit.model.own_data)
    labels = [fit.group_index(), fit.variable_index()]
    index = pd.MultiIndex.from_product(labels, names=[fit.groups.name or "group", "variable"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def _describe_groups(data: Dataset) -> dict[str, Array]:
    """`count`, `mean` and `std`, each k x p, of the values that were observed."""
    moments = data.moments
    if moments.by_group and not data.has_missing:
        counts = np.broadcast_to(moments.counts[:, None], moments.means.shape)
        means = moments.means
        squares = moments.scatter.diagonals
    else:
        sample = data.rows("Describing each group")
        # Sums about the fitted means stay accurate far from the origin.
        counts, sums, squares = np.sum(sample.scan(partial(_sums, centres=moments.means)), axis=0)
        shifts = sums / np.where(counts > 0, counts, np.nan)
        means = moments.means + shifts
        squares = np.maximum(squares - sums * shifts, 0)
    variances = squares / np.where(counts > 1, counts - 1, np.nan)
    return {"count": counts.astype(np.int64), "mean": means, "std": np.sqrt(variances)}


def _sums(block: Block, centres: Array) -> Array:
    """The observed values' counts, and their sums and squares about `centres`: 3 x k x p."""
    sums = np.zeros((3, *centres.shape))
    for group in np.unique(block.codes):
        members = block.where(block.codes == group)
        observed = ~np.isnan(members.values)
        residuals = np.where(observed, members.values - centres[group, :, None], 0)
        sums[:, group] = [
            part @ members.frequencies for part in (observed, residuals, residuals**2)
        ]
    return sums


# What a summary says


def group_sections(fit: Fit) -> Content:
    """The sizes, priors and means in one table, and any full matrix of costs in another."""
    sizes = group_sizes(fit)
    if (subjects := subjects_of(fit)) is not None:
        sizes.insert(1, "subjects", subjects.per_group)
    leading = sizes.shape[1]  # the columns before the variables
    table = pd.concat([sizes, group_means(fit)], axis=1)
    columns = leading + _variables_shown(fit)
    title = "Group sizes and means"
    footer = ""
    if fit.classifier.densities.moments is not None:
        footer = "These are the rule's own estimates; fit.describe() has the ordinary means."
    content: Content = [
        shortened(title, table, "fit.means", columns=columns, footer=footer, labels_from=leading)
    ]
    if fit.rule.group_costs is None:
        title = "Costs (rows: true group; columns: assigned)"
        content.append(
            shortened(title, cost_table(fit), "fit.costs", 6, 8, digits=6, labels_from=0)
        )
    return content


def spread_sections(fit: Fit) -> Content:
    if fit.data.moments.known:
        return []
    spreads = _describe_groups(fit.model.own_data)["std"]
    table = pd.DataFrame(spreads, fit.group_index(), fit.variable_index())
    columns = _variables_shown(fit)
    title = "Standard deviations"
    return [shortened(title, table, "fit.describe()", columns=columns, labels_from=0)]


# A wide table continues in panels, so a tall one shows fewer of its columns.
_FEW_GROUPS = 6
_VARIABLES_FOR_FEW_GROUPS = 10
_VARIABLES_FOR_MANY_GROUPS = 4


def _variables_shown(fit: Fit) -> int:
    few = len(fit.groups) <= _FEW_GROUPS
    return _VARIABLES_FOR_FEW_GROUPS if few else _VARIABLES_FOR_MANY_GROUPS


def dropped_notes(fit: Fit) -> list[str]:
    """The columns whose missing values cost rows, and any way to keep those rows."""
    missing = Counter(dict(fit.origin.missing))
    if not missing:
        return []
    dropped = "1 row was" if fit.origin.dropped == 1 else f"{fit.origin.dropped:,} rows were"
    note = f"{dropped} dropped for missing values: {Losses(missing=missing).in_words()}."
    if not fit.specification.uses_missing and _some_rows_lack_only_some_predictors(fit, missing):
        note += ' To keep the rows that lack only some predictors, fit with missing="use".'
    return [note]


def _some_rows_lack_only_some_predictors(fit: Fit, missing: Counter[Hashable]) -> bool:
    """As far as the count of missing values in each column can tell."""
    lacking = [missing[column] for column in fit.design.inputs()]
    unlabelled = missing.total() - sum(lacking)  # for want of a group or a weight
    if unlabelled >= fit.origin.dropped:
        return False
    if min(lacking) < max(lacking):
        return True
    # Equal counts are of different rows if counting those once leaves some drops unexplained.
    return lacking[0] + unlabelled < fit.origin.dropped


def missing_value_notes(fit: Fit) -> list[str]:
    if not fit.specification.uses_missing:
        return []
    how = "predict() answers for an incomplete row from the measurements that it has."
    if fit.classifier.linear is not None or fit.classifier.normal is not None:
        printed = "functions and bounds" if fit.rule.bounds else "functions"
        how = f"The {printed} are for complete rows; {how}"
    if not fit.data.has_missing:
        return [how]
    sample = fit.data.sample
    if sample is None:
        return [f"Means and covariances are estimated by EM, incomplete rows included. {how}"]
    incomplete = sum(sample.scan(_incomplete_rows))
    return [
        f"{incomplete:,.0f} of the {fit.data.moments.counts.sum():,.0f} rows are incomplete, so "
        f"means and covariances are estimated by EM. {how}"
    ]


def _incomplete_rows(block: Block) -> float:
    return float(block.frequencies[np.isnan(block.values).any(axis=0)].sum())
