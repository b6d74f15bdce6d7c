"""The one training function, and the one place where a rule's learned parts are settled."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from dfdiscrim.data.dataset import Dataset
from dfdiscrim.model.bounds import bounds_for, with_gap_bounds
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.minimax import minimax_priors
from dfdiscrim.model.resampling import HeldOut
from dfdiscrim.model.rule import Bounds, Doubt, Rule
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.tails import tails_of


class Trained(NamedTuple):
    classifier: Classifier
    rule: Rule
    held_out: HeldOut


def train(
    specification: Specification, data: Dataset, rule: Rule, doubt: Doubt | Bounds | None
) -> Trained:
    """The fit, its folds, its bootstrap draws and its permutations all come through here."""
    classifier = specification.fit(data)
    held_out = HeldOut(classifier, data)
    return Trained(classifier, settle(rule, doubt, held_out), held_out)


def train_again(specification: Specification, rule: Rule, data: Dataset) -> Trained:
    """Train on other rows, or in another way, for what was asked of a settled rule."""
    return train(specification, data, rule, doubt_of(rule))


def doubt_of(rule: Rule) -> Doubt | Bounds | None:
    """What was asked for: a request, the user's own bounds, or nothing."""
    return rule.bounds and (rule.bounds.request or rule.bounds)


def settle(rule: Rule, doubt: Doubt | Bounds | None, held_out: HeldOut) -> Rule:
    """Give the rule its minimax priors, its bounds and its law of typicality."""
    if rule.source == "minimax" and _has_evidence(held_out):
        costs = rule.costs
        key = ("minimax", costs.tobytes())
        rule = replace(rule, priors=held_out.remember(key, lambda: minimax_priors(held_out, costs)))
    bounds = bounds_for(held_out, doubt, rule) if isinstance(doubt, Doubt) else doubt
    if bounds and isinstance(doubt, Doubt) and held_out.classifier.specification.uses_missing:
        bounds = with_gap_bounds(bounds, held_out, doubt, rule)
    tails = None if rule.min_typicality is None else tails_of(held_out)
    return replace(rule, bounds=bounds, tails=tails)


def remembered(rule: Rule) -> dict[Hashable, Any]:
    """The memo that gives a settled rule back, for a model that has no rows to settle it by."""
    memo: dict[Hashable, Any] = {}
    if rule.source == "minimax":
        memo["minimax", rule.costs.tobytes()] = rule.priors
    bounds = rule.bounds
    if bounds and bounds.request:
        for method in {"auto", bounds.method, bounds.request.method}:
            doubt = replace(bounds.request, method=method)
            memo[doubt] = bounds.for_any_rule()
            memo[doubt, rule.choice] = replace(bounds, for_gaps=None)
    return memo


def _has_evidence(held_out: HeldOut) -> bool:
    """False for a fold in which selection kept no column."""
    return bool(len(held_out.classifier.columns)) or not held_out.data.resampled
