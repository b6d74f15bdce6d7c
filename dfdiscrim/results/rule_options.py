"""A rule from the options of a call, over the fit's own."""

from dataclasses import replace
from typing import Any

from dfdiscrim.arguments import number, one_of
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.model.model import Model, train
from dfdiscrim.model.rule import Doubt, Rule
from dfdiscrim.model.specification import Specification
from dfdiscrim.results.doubt import DoubtfulBounds, stated_bounds
from dfdiscrim.results.options import OWN, check_free, read_alphas, read_costs, read_priors

_USUAL_ALPHA = 0.05


def train_as_asked(
    specification: Specification, data: Dataset, groups: Levels, priors: Any, costs: Any, doubt: Any
) -> Model:
    """Train for the options of an entry point."""
    rule = _first_rule(groups, data.moments.counts, priors, costs)
    if isinstance(doubt, DoubtfulBounds):  # whose worth depends on the classifier
        model = _with_record(train(specification, data, rule, None), rule, doubt, groups)
    else:
        model = train(specification, data, rule, _read_request(doubt, groups))
    check_free(model.rule.outcomes, groups)
    return model


def with_options(
    fit: Fit,
    priors: Any = OWN,
    costs: Any = OWN,
    doubt: Any = OWN,
    min_posterior: Any = None,
    min_typicality: Any = None,
    rule: Any = "bayes",
) -> Fit:
    changes: dict[str, Any] = {}
    if priors is not OWN:
        values, source = read_priors(priors, fit.groups, fit.data.moments.counts)
        changes.update(priors=values, source=source)
    if costs is not OWN:
        changes["costs"] = read_costs(costs, fit.groups)
    if min_posterior is not None:
        changes["min_posterior"] = number("min_posterior", min_posterior, 0, 1)
    if min_typicality is not None:
        changes["min_typicality"] = number("min_typicality", min_typicality, 0, 1)
    if one_of("rule", rule, ("bayes", "centour")) == "centour":
        fit.classifier.gaussian_for('rule="centour"')
        changes["nearest"] = True
    if not changes and doubt is OWN:
        return fit
    changed = _checked(replace(fit.rule, **changes))
    if isinstance(doubt, DoubtfulBounds):
        model = _with_record(fit.model, changed, doubt, fit.groups)
    elif doubt is OWN:
        model = fit.model.with_rule(changed, fit.rule.doubt)
    else:
        request = _read_request(doubt, fit.groups)
        if request is not None:
            _check_can_choose_method(fit, request)
        model = fit.model.with_rule(changed, request)
    check_free(model.rule.outcomes, fit.groups)
    return fit.with_model(model)


def with_bounds(fit: Fit, alpha: Any, method: Any, confidence: Any) -> Fit:
    """The fit with the bounds that `doubtful_bounds` is asked for."""
    one_of("method", method, ("auto", "loo", "loo+exact", "exact", "rao"))
    own = fit.rule.bounds
    if own and alpha is None and confidence is None and method in ("auto", own.method):
        return fit
    if alpha is None:
        alpha = own.request.alphas if own and own.request else _USUAL_ALPHA
    if confidence is not None:
        confidence = number("confidence", confidence, 0, 1, ends=False)
    method = "auto" if method == "loo+exact" else method
    doubt = Doubt(read_alphas("alpha", alpha, fit.groups), method, confidence)
    _check_can_choose_method(fit, doubt)
    return fit.with_model(fit.model.with_rule(fit.rule, doubt))


def for_candidates(fit: Fit, alpha: Any) -> Fit:
    """The fit with bounds that cover each group at the level `alpha`, or at its own level."""
    own = fit.rule.bounds and fit.rule.bounds.request
    doubt = own or Doubt((_USUAL_ALPHA,) * len(fit.groups))
    if alpha is not None:
        doubt = replace(doubt, alphas=read_alphas("alpha", alpha, fit.groups))
    if doubt.method == "rao":  # which would not cover a small group
        doubt = replace(doubt, method="exact")
    _check_can_choose_method(fit, doubt)
    return fit.with_model(fit.model.with_rule(fit.rule, doubt))


def _check_can_choose_method(fit: Fit, doubt: Doubt) -> None:
    """A model that has lost its rows must not fall back on normal theory unasked."""
    has_lost_rows = fit.data.sample is None and not fit.origin.from_table
    is_new = doubt.method == "auto" and fit.model.given_bounds(doubt) is None
    if has_lost_rows and is_new and fit.classifier.has_sampling_theory:
        raise DiscriminantError(
            "This model holds no rows, so it cannot choose how to set doubtful bounds. Ask for "
            'normal theory by name: fit.with_rule(doubt=fit.doubtful_bounds(0.05, method="exact")).'
        )


def _first_rule(groups: Levels, counts: Array, priors: Any, costs: Any) -> Rule:
    values, source = read_priors(priors, groups, counts)
    return _checked(Rule(values, read_costs(costs, groups), source))


def _with_record(model: Model, rule: Rule, record: DoubtfulBounds, groups: Levels) -> Model:
    """The model under the bounds of a record."""
    bounds = stated_bounds(record, groups, model.classifier)
    if bounds.request is not None:
        model = replace(model, stated_bounds=(*model.stated_bounds, bounds.for_any_rule()))
    return model.with_rule(rule, bounds.request or bounds)


def _read_request(doubt: Any, groups: Levels) -> Doubt | None:
    return None if doubt is None else Doubt(read_alphas("doubt", doubt, groups))


def _checked(rule: Rule) -> Rule:
    if not rule.priors @ rule.costs.sum(axis=1) > 0:
        raise DiscriminantError(
            "These priors and costs make every mistake free. Give some group both above 0."
        )
    return rule
