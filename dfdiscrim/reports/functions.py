"""The discriminant functions as equations or tables."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.fit import Fit
from dfdiscrim.moments.sample import Block
from dfdiscrim.output.document import Brief, Condition, Equation, Equations, Section, Text
from dfdiscrim.output.summary import shortened
from dfdiscrim.reports.doubt import doubt_notes, doubt_sections
from dfdiscrim.stats.pairs import all_pairs

if TYPE_CHECKING:
    from dfdiscrim.results.pairwise import Pairwise
    from dfdiscrim.results.result import DiscriminantResult

_MOST_EQUATIONS = 6
_LEAST_DIGITS = 6
_MOST_DIGITS = 17  # which tell any two floats apart
_SCORE_ERROR = 0.01  # the most that rounding may move a classification function's score
_NOISE_DECIMALS = 14
_TINY = 1e-300  # keeps a division by zero finite


def function_sections(result: DiscriminantResult, fit: Fit) -> list[Section]:
    """The rule in a form that can be applied by hand, if it has one."""
    winner = "" if fit.rule.group_costs is None else " The largest score wins."
    if fit.classifier.linear is None:
        if fit.classifier.normal is None:
            return [Text("", ["This rule has no short equation. Apply it with fit.predict()."])]
        return _quadratic_sections(fit, winner)
    if _prints_pairs(fit):
        return pairwise_sections(result.pairwise(), fit, "fit.pairwise()")
    title = f"Classification functions.{winner}"
    call = "fit.params and fit.pairwise()"
    functions = result.params.T
    sizes = np.abs(functions.to_numpy()) @ np.append(1, np.abs(fit.estimates.means).max(axis=0))
    digits = _digits_for(_SCORE_ERROR / (sizes.max() + _TINY))
    return [shortened(title, functions, call, 6, 5, digits=digits, labels_from=1)]


def zone_sections(result: DiscriminantResult, fit: Fit) -> list[Section]:
    """The doubtful region on the scale of `function_sections`, unless those show it already."""
    bounds = fit.rule.bounds
    if bounds is None:
        return []
    record = result.doubtful_bounds()
    rows = fit.data.moments.counts.sum()
    if fit.classifier.linear is None and fit.classifier.normal is None:
        return doubt_sections(record, bounds, rows, "log_ratio")
    notes = doubt_notes(record, bounds, rows)
    if _prints_pairs(fit):
        return [Text("Doubtful region", notes)]
    # A group's score is its log density plus its offset.
    first, second = all_pairs(len(fit.groups))
    zones = record.table("log_ratio").add(
        fit.rule.offsets[first] - fit.rule.offsets[second], axis=0
    )
    title = "Doubtful region, on the first group's score less the second's"
    table = shortened(title, zones.round(_NOISE_DECIMALS), "summary().tables")
    return [table, Text("", notes)]


def pairwise_sections(pairwise: Pairwise, fit: Fit, owner: str) -> list[Section]:
    """`owner` is the call that gives `pairwise`."""
    coefficients = pairwise.coefficients
    if len(coefficients) > _MOST_EQUATIONS:
        table = pd.concat([pairwise.cutoffs, coefficients], axis=1)
        call = ".cutoffs and .coefficients"
        title = "Cut-offs and coefficients"
        return [shortened(title, table, call, columns=5, digits=_LEAST_DIGITS, labels_from=1)]
    slopes = coefficients.to_numpy()
    zones = fit.score_zones(pairwise.scale, "").T
    digits = _digits_needed(fit, slopes, zones)
    zones = zones.round(_NOISE_DECIMALS) + 0.0  # a cut-off of 0 must not print as rounding noise
    equations = []
    for name, pair, line, zone in zip(_score_names(fit), coefficients.index, slopes, zones):
        first, second = pair
        lower, cutoff, upper = zone
        rules = [Condition(str(first), lower=cutoff, otherwise=str(second))]
        if f"{lower:.{digits}g}" != f"{upper:.{digits}g}":
            rules.append(Condition("but doubtful", lower, upper))
        equations.append(Equation(name, line, fit.variables, rules))
    title = "Discriminant function" if len(slopes) == 1 else "Discriminant functions, by pair"
    sections: list[Section] = [Equations(title, equations, digits, f"{owner}.coefficients")]
    if fit.rule.group_costs is None:
        note = (
            "These cut-offs are for each pair alone: with a full cost matrix, predict() weighs "
            "all groups."
        )
        sections.append(Text("", [note]))
    elif len(slopes) > 1:
        unless = ", unless one of those is doubtful" if fit.rule.has_doubt else ""
        sections.append(
            Text("", [f"An item goes to the group that wins each of its pairs{unless}."])
        )
    return sections


def _prints_pairs(fit: Fit) -> bool:
    """Whether the summary gives the rule as one equation for each pair."""
    groups = len(fit.groups)
    return fit.classifier.linear is not None and groups * (groups - 1) // 2 <= _MOST_EQUATIONS


def _score_names(fit: Fit) -> list[str]:
    """One for each pair, and none that a variable has."""
    pairs = len(all_pairs(len(fit.groups))[0])
    names = ["score"] if pairs == 1 else [f"score{pair + 1}" for pair in range(pairs)]
    while not set(names).isdisjoint(fit.variables):
        names = [f"discriminant_{name}" for name in names]
    return names


def _quadratic_sections(fit: Fit, winner: str) -> list[Section]:
    constants = fit.rule.offsets - fit.estimates.log_determinants / 2
    lines = [
        f"score[{group}] = {constant:.8g} - distance[{group}]/2"
        for group, constant in zip(fit.groups.values, constants)
    ]
    title = "Discriminant functions"
    how = f"The distances are squared Mahalanobis distances, from fit.distances().{winner}"
    whole: list[Section] = [Text(title, lines, code=True), Text("", [how])]
    if len(lines) <= _MOST_EQUATIONS:
        return whole
    rest = f" Showing {_MOST_EQUATIONS} of {len(lines):,} groups; see fit.predict_log_proba()."
    shown = [Text(title, lines[:_MOST_EQUATIONS], code=True), Text("", [how + rest])]
    return [Brief(shown, lambda: whole)]


def _digits_needed(fit: Fit, slopes: Array, zones: Array) -> int:
    """Enough for the printed equations to decide every training row as predict() does.

    Without the rows at hand, enough to keep each score within a thousandth of its spread.
    """
    sample = fit.data.sample
    if sample is None or sample.lazy:
        sizes = np.abs(slopes) @ np.abs(fit.estimates.means).max(axis=0)
        variances = np.einsum("fp,pf->f", slopes, fit.pooled.covariances[0].times(slopes.T))
        tolerance = 1e-3 * np.sqrt(variances.min()) / (sizes.max() + _TINY)
    else:
        own = sample.of_columns(fit.classifier.columns)
        tolerance = min(own.scan(partial(_tolerance, slopes=slopes, zones=zones)))
    return _digits_for(tolerance)


def _digits_for(tolerance: float) -> int:
    """Rounding to d significant digits changes a number by at most 5 / 10^d of itself."""
    digits = np.ceil(np.log10(5 / np.clip(tolerance, _TINY, 1)))
    return int(np.clip(digits, _LEAST_DIGITS, _MOST_DIGITS))


def _tolerance(block: Block, slopes: Array, zones: Array) -> float:
    """The largest relative error in the functions that leaves each row on its side of each edge."""
    scores = slopes @ block.values
    sizes = np.abs(slopes) @ np.abs(block.values)
    least = np.inf
    for score, size, edges in zip(scores, sizes, zones):
        for edge in np.unique(edges[np.isfinite(edges)]):
            least = min(least, np.fmin.reduce(np.abs(score - edge) / (size + abs(edge) + _TINY)))
    return float(least)
