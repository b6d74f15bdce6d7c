"""Setting the doubtful region, a reject option, so that each group errs at most its alpha.

A row's margin is its own group's log density less the best of the others. A group's bound is a
low quantile of its rows' held-out margins (`margins.py`), and `Rule` withholds a row unless the
bounds rule out every rival of its group. The method is "loo" for those margins alone, "exact" or
"rao" for normal theory (`stats/exact_bounds.py`), and "loo+exact" where theory guards a group
that is too small for its margins.

Bounds hold only for the columns that they were set on. So each pattern of missing values gets its
own, from the held-out training rows with the same columns hidden.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.margins import (
    Cut,
    HeldOutMargins,
    below_ties,
    cut_margins,
    fewest_for,
    held_out_margins,
    missing_allowed,
    tighten,
)
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Bounds, Doubt, Rule
from dfdiscrim.stats.exact_bounds import exact_limits, rao_limits

_FEWEST_SUBJECTS = 3  # in a group: one to hold out, and two to show how subjects differ
_WITHOUT_BOUNDS = "predict(min_posterior=0.9), which promises no error rate"


def bounds_for(
    held_out: Predictions, doubt: Doubt, rule: Rule, wide: Bounds | None = None
) -> Bounds:
    """The wide bounds, unless those are given, and tight ones for this rule where they can be set.

    With two groups there is no third to rule out, so the two kinds are the same.
    """
    held_out = held_out.aligned
    if wide is None:
        wide = held_out.remember(doubt, lambda: _wide_bounds(held_out, doubt, rule))
    if len(doubt.alphas) == 2 or not (wide.from_margins and _has_margins(held_out)):
        return wide
    key = (doubt, wide.method, rule.choice)
    tight = held_out.remember(key, partial(_tight_limits, held_out, wide.method, doubt, rule))
    return replace(wide, tight=tight)


def _wide_bounds(held_out: Predictions, doubt: Doubt, rule: Rule) -> Bounds:
    method = _method(held_out, doubt)
    if not method.startswith("loo"):
        return Bounds(_by_theory(held_out, method, doubt), method, doubt)
    try:
        cuts = _cuts(held_out, method, doubt, rule)
    except DiscriminantError:
        if method == "loo":
            raise
        # So few rows that the rule cannot be fitted without one of them.
        return Bounds(_by_theory(held_out, "exact", doubt), "exact", doubt)
    limits, _, guaranteed, _ = map(np.array, zip(*cuts))
    wide = np.minimum(below_ties(limits)[:, None], _guards(held_out, method, doubt))
    return Bounds(wide, method, doubt, guaranteed)


def _tight_limits(held_out: Predictions, method: str, doubt: Doubt, rule: Rule) -> Array:
    mistakes = _margins(held_out, doubt, rule).mistakes
    assert mistakes is not None
    guards = _guards(held_out, method, doubt)
    cuts = _cuts(held_out, method, doubt, rule)
    tight = tighten(mistakes, cuts, _largest_cutoffs(held_out, rule), guards)
    return np.minimum(tight[:, None], guards)


def _margins(held_out: Predictions, doubt: Doubt, rule: Rule) -> HeldOutMargins:
    most_missing = missing_allowed(held_out, _fewest(doubt) * held_out.data.copies_per_row)
    key = (rule.choice, None if most_missing is None else most_missing.tobytes())
    return held_out.remember_latest(
        "evidence", key, lambda: held_out_margins(held_out, rule, most_missing)
    )


def _cuts(held_out: Predictions, method: str, doubt: Doubt, rule: Rule) -> list[Cut]:
    """Where each group's margins are cut.

    Under a pattern of missing values a group may have too few margins for its alpha. It is then
    never ruled out, unless exact limits guard it, or counting rows is not the test: a fold is
    smaller than the sample that passed, subjects have a limit of their own, and draws abound.
    """
    data = held_out.data
    is_guarded = method == "loo+exact"
    takes_any_number = data.resampled or data.has_subjects or data.moments.known
    cuts = []
    by_group = _margins(held_out, doubt, rule).margins
    for margins, alpha, fewest, copies in zip(
        by_group, doubt.alphas, _fewest(doubt), data.copies_per_row
    ):
        count = np.round(margins.weights.sum() / copies)
        has_enough = count >= (1 if takes_any_number else fewest)
        if has_enough or is_guarded:
            cuts.append(cut_margins(margins, alpha, doubt.confidence, copies))
        else:
            cuts.append(Cut(-np.inf, 0, 0))
    return cuts


def _fewest(doubt: Doubt) -> Array:
    return np.array([fewest_for(alpha, doubt.confidence) for alpha in doubt.alphas])


def _guards(held_out: Predictions, method: str, doubt: Doubt) -> Array:
    """The exact limits of the groups that are too small for their margins, or infinity."""
    if method == "loo":
        return np.full((len(doubt.alphas),) * 2, np.inf)
    key = ("guards", doubt)
    return held_out.remember(key, lambda: _by_theory(held_out, "exact", doubt, only_small=True))


def _by_theory(held_out: Predictions, method: str, doubt: Doubt, only_small: bool = False) -> Array:
    gaussian = held_out.classifier.gaussian_for("Exact bounds")
    alphas = np.array(doubt.alphas)
    counts = held_out.data.distinct_counts
    copies = gaussian.counts.sum() - counts.sum() if held_out.data.is_mostly_copies else 0
    df = max(float(gaussian.df[0] - copies), gaussian.width)
    if method == "rao":
        limits = rao_limits(gaussian.separations, gaussian.width, df, alphas)
    else:
        groups = _too_small(held_out, doubt) if only_small else None
        limits = exact_limits(gaussian.separations, counts, gaussian.width, df, alphas, groups)
    return held_out.classifier.calibrated(limits)


def _largest_cutoffs(held_out: Predictions, rule: Rule) -> Array:
    """For each group, the ratio that none of its members can exceed and yet go to another."""
    groups = len(rule.priors)
    cutoffs = rule.cutoffs(*np.indices((groups, groups)))
    if rule.nearest:
        volumes = held_out.classifier.gaussian_for('rule="centour"').log_determinants / 2
        cutoffs += held_out.classifier.calibrated(volumes - volumes[:, None])
    counted = np.isfinite(cutoffs) & ~np.eye(groups, dtype=bool)
    return np.where(counted, cutoffs, -np.inf).max(axis=1)


def _has_margins(held_out: Predictions) -> bool:
    return held_out.data.sample is not None or held_out.data.moments.known


def _too_small(held_out: Predictions, doubt: Doubt) -> Array:
    """The groups whose least margin does not keep to their alpha."""
    data = held_out.data
    counts = data.distinct_counts
    if data.has_subjects and doubt.confidence is not None:
        counts = data.subjects.per_group
    return counts < _fewest(doubt)


def _method(held_out: Predictions, doubt: Doubt) -> str:
    """The method that serves the request. A resampled set makes do with the margins that it has."""
    data = held_out.data
    has_exact = held_out.classifier.has_sampling_theory and doubt.confidence is None
    method = doubt.method
    if method == "auto":
        method = "loo"
        if has_exact and data.sample is None:
            method = "exact"
        elif has_exact and _too_small(held_out, doubt).any():
            method = "loo+exact"
    if data.resampled:
        return method if has_exact else "loo"
    if method == "loo":
        _check_margins_serve(held_out, doubt)
    elif not has_exact:
        raise _no_theory(held_out, doubt)
    return method


def _no_theory(held_out: Predictions, doubt: Doubt) -> DiscriminantError:
    start = f'Bounds by "{doubt.method}"'
    if doubt.confidence is not None:
        return DiscriminantError(
            f'{start} hold on average over training samples. For a confidence, use method="loo".'
        )
    if held_out.data.has_subjects:
        return DiscriminantError(
            f'{start} assume independent rows, and those of a subject are not. Use method="loo", '
            "which keeps subjects whole, as permutation_test() and error_rates() do."
        )
    remedy = 'method="loo"' if _has_margins(held_out) else "predict(min_posterior=)"
    return DiscriminantError(
        f"{start} hold only for the textbook linear rule, without selection or shrinkage. "
        f"Use {remedy}."
    )


def _check_margins_serve(held_out: Predictions, doubt: Doubt) -> None:
    data = held_out.data
    has_theory = held_out.classifier.has_sampling_theory
    if not _has_margins(held_out):
        remedy = 'Use method="exact"' if has_theory else "Refit on the data"
        raise DiscriminantError(
            "Bounds from held-out margins need the training rows, and this model cannot go back "
            f"to them. {remedy}, or use {_WITHOUT_BOUNDS}."
        )
    if data.has_subjects:
        if few := data.name_groups(data.subjects.per_group < _FEWEST_SUBJECTS):
            raise DiscriminantError(
                f"Bounds need {_FEWEST_SUBJECTS} subjects in a group, and there are fewer in "
                f"{few}. Drop the group, or use {_WITHOUT_BOUNDS}."
            )
        if doubt.confidence is None:
            return
    small = _too_small(held_out, doubt)
    if not small.any():
        return
    alpha = min(np.compress(small, doubt.alphas))
    unit = "subjects" if data.has_subjects else "rows"
    if data.is_mostly_copies:
        unit = "distinct rows"
    shortage = (
        f"need {fewest_for(alpha, doubt.confidence):,} {unit} in a group, and there are fewer in "
        f"{data.name_groups(small)}"
    )
    if doubt.confidence is not None:
        raise DiscriminantError(
            f"Bounds at level {alpha:g} with confidence {doubt.confidence:g} {shortage}. Raise the "
            "level, lower the confidence, or leave the confidence out."
        )
    least = np.ceil(1e4 / (data.distinct_counts.min() + 1)) / 1e4
    remedy = f"Or, since this rule has no exact bounds, use {_WITHOUT_BOUNDS}"
    if has_theory:
        remedy = 'Or use doubtful_bounds(method="auto")'
    raise DiscriminantError(
        f"Bounds at level {alpha:g} {shortage}. The smallest level that the data can support is "
        f"{least:g}: give that as doubt=, or as alpha= to candidates() or doubtful_bounds(). "
        f"{remedy}."
    )


@dataclass(frozen=True, eq=False)
class PatternBounds:
    """Gives the bounds for a pattern of missing values: a mask of the classifier's columns."""

    held_out: Predictions
    doubt: Doubt
    rule: Rule

    def __call__(self, missing: Array) -> Bounds:
        held_out = self.held_out
        observed = held_out.classifier.columns[~missing]
        key = (self.doubt, self.rule.choice, missing.tobytes())
        return held_out.remember(
            key, lambda: bounds_for(held_out.with_only(observed), self.doubt, self.rule)
        )


def with_pattern_bounds(bounds: Bounds, held_out: Predictions, doubt: Doubt, rule: Rule) -> Bounds:
    if bounds.from_margins and not held_out.data.moments.known:
        held_out.data.rows_in_memory(
            'With missing="use", setting bounds for each pattern of missing values',
            "Use predict(min_posterior=), or fit a sample of the rows in memory.",
        )
    elif doubt.method == "auto":
        doubt = replace(doubt, method=bounds.method)
    chooser = Rule(rule.priors, rule.costs, nearest=rule.nearest)
    return replace(bounds, for_pattern=PatternBounds(held_out.aligned, doubt, chooser))
