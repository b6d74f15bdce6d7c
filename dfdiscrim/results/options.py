"""From the priors, costs and doubt of a call to the decision rule.

Users give these by label or in the order of the groups. The readers here turn them into arrays, and
serve any other argument that is given by group or by variable.
"""

import enum
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfdiscrim.arguments import covariance_matrix, number, numbers, one_of
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.frames.tables import nearest
from dfdiscrim.model.model import Model, train
from dfdiscrim.model.rule import Doubt, Rule
from dfdiscrim.model.specification import Specification
from dfdiscrim.results.doubt import DoubtfulBounds, stated_bounds

Data = pd.DataFrame | pd.Series | Mapping[Any, Any]
PerRow = Hashable | pd.Series | Sequence[Any] | np.ndarray
PerGroup = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray
Priors = Literal["equal", "proportional", "minimax"] | PerGroup | None
Costs = PerGroup | pd.DataFrame | Mapping[Any, Mapping[Any, float]] | None


class Default(enum.Enum):
    """Marks an option that was left out, since None switches one off."""

    OWN = "own"

    def __repr__(self) -> str:
        return "<the fit's own>"


OWN = Default.OWN


# The rule that a call asks for


def train_as_asked(
    specification: Specification, data: Dataset, groups: Levels, priors: Any, costs: Any, doubt: Any
) -> Model:
    """Train for the options of an entry point."""
    probabilities, source = read_priors(priors, groups, data.moments.counts)
    rule = _checked(Rule(probabilities, read_costs(costs, groups), source))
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
    """The fit under the options of one call. Those that were left out stay as the fit's own."""
    # Read what changes in the rule.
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

    # Settle it. Minimax priors and doubtful bounds depend on the rest of the rule.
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


_USUAL_ALPHA = 0.05  # the conventional level, where neither the call nor the fit states one


def with_bounds(fit: Fit, alpha: Any, method: Any, confidence: Any) -> Fit:
    """The fit with the bounds that `doubtful_bounds` is asked for."""
    one_of("method", method, ("auto", "loo", "loo+exact", "exact", "rao"))
    own = fit.rule.bounds
    states_no_level = alpha is None and confidence is None
    if own and states_no_level and method in ("auto", own.method):
        return fit
    if alpha is None:
        alpha = own.request.alphas if own and own.request else _USUAL_ALPHA
    if confidence is not None:
        confidence = number("confidence", confidence, 0, 1, ends=False)
    if method == "loo+exact":  # a record's name for what "auto" does with small groups
        method = "auto"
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


def _with_record(model: Model, rule: Rule, record: DoubtfulBounds, groups: Levels) -> Model:
    """The model under the bounds of a record."""
    bounds = stated_bounds(record, groups, model.classifier)
    if bounds.request is not None:
        model = replace(model, stated_bounds=(*model.stated_bounds, bounds.for_any_rule()))
    return model.with_rule(rule, bounds.request or bounds)


def _check_can_choose_method(fit: Fit, doubt: Doubt) -> None:
    """A model that has lost its rows must not fall back on normal theory unasked."""
    has_lost_rows = fit.data.sample is None and not fit.origin.from_table
    is_new = doubt.method == "auto" and fit.model.given_bounds(doubt) is None
    if has_lost_rows and is_new and fit.classifier.has_sampling_theory:
        raise DiscriminantError(
            "This model holds no rows, so it cannot choose how to set doubtful bounds. Ask for "
            'normal theory by name: fit.with_rule(doubt=fit.doubtful_bounds(0.05, method="exact")).'
        )


def _checked(rule: Rule) -> Rule:
    some_mistake_costs = rule.priors @ rule.costs.sum(axis=1) > 0
    if not some_mistake_costs:
        raise DiscriminantError(
            "These priors and costs make every mistake free. Give some group both above 0."
        )
    return rule


def check_free(outcomes: Sequence[str], groups: Levels) -> None:
    """A group must never be merged with an outcome of the same name."""
    for outcome in outcomes:
        taken = groups.positions if groups.dtype is None else groups.dtype.categories.tolist()
        if outcome in taken:
            raise DiscriminantError(
                f"A group is called {outcome!r}, which is also what an unassigned item is called. "
                "Rename the group."
            )


# Priors, costs, error levels and covariances


_PRIORS = ("equal", "proportional", "minimax")


def read_priors(given: Any, groups: Levels, counts: Array) -> tuple[Array, str]:
    """The priors and their source. Minimax priors start as equal ones."""
    if not (given is None or isinstance(given, str)):
        priors = per_group("priors", given, groups)
        rounding = min(0.005 * len(groups), 0.05)  # of priors that are typed to two decimals
        if abs(priors.sum() - 1) > rounding + 1e-9:
            raise DiscriminantError(
                f"priors must sum to 1, but sum to {priors.sum():g}. Divide them by their sum."
            )
        return priors / priors.sum(), "given"
    source = one_of("priors", "equal" if given is None else given, _PRIORS)
    if source != "proportional":
        return np.full(len(groups), 1 / len(groups)), source
    if np.isinf(counts[0]):
        raise DiscriminantError(
            'priors="proportional" needs group sizes, and there are none. State the priors.'
        )
    return counts / counts.sum(), source


def read_costs(given: Any, groups: Levels) -> Array:
    """The matrix of costs, with true groups as rows."""
    mistakes = 1 - np.eye(len(groups))
    if given is None:
        return mistakes
    if isinstance(given, pd.DataFrame):
        given = pd.Series([row for _, row in given.iterrows()], given.index, dtype=object)
    if _is_labelled(given):
        rows = zip(groups.values, in_order("costs", given, groups))
        given = [_row_of_costs(label, row, groups) for label, row in rows]
    costs = _not_negative("costs", numbers("costs", given))
    if costs.shape != mistakes.shape:  # one cost for each group, wherever its member goes
        return per_group("costs", costs, groups)[:, None] * mistakes
    if costs.diagonal().any():
        raise DiscriminantError(
            "costs must be 0 on the diagonal, where the decision is right. Subtract each diagonal "
            "entry from its row."
        )
    return costs


def _row_of_costs(label: Any, row: Any, groups: Levels) -> Any:
    """A row that is given by label may leave out its own group."""
    if not _is_labelled(row):
        return row
    return in_order(f"costs[{label!r}]", row if label in row else {**row, label: 0}, groups)


def _read_request(doubt: Any, groups: Levels) -> Doubt | None:
    return None if doubt is None else Doubt(read_alphas("doubt", doubt, groups))


def read_alphas(name: str, given: Any, groups: Levels) -> tuple[float, ...]:
    """One error level for each group."""
    if pd.api.types.is_list_like(given):
        alphas = per_group(name, given, groups).tolist()
        return tuple(number(name, alpha, 0, 1, ends=False) for alpha in alphas)
    return (number(name, given, 0, 1, ends=False),) * len(groups)


def read_covariance(name: str, given: Any, variables: Sequence[Hashable]) -> Array:
    """A frame is matched to the variables by whichever of its labels it has."""
    if isinstance(given, pd.DataFrame):
        has_row_labels, has_column_labels = (not isinstance(a, pd.RangeIndex) for a in given.axes)
        if has_row_labels or has_column_labels:
            known = Levels(name, tuple(variables))
            across = _positions_of(name, given.columns, known)
            follows_columns = not has_row_labels and len(given) == len(across)
            down = across if follows_columns else _positions_of(name, given.index, known)
            given = given.iloc[down, across]
    return covariance_matrix(name, given, len(variables))


def _positions_of(name: str, labels: pd.Index, known: Levels) -> list[int]:
    return in_order(name, pd.Series(range(len(labels)), labels), known, "variable")


# Values by label


def per_group(name: str, given: Any, groups: Levels) -> Array:
    """From a mapping or Series by label, or a sequence in the groups' order."""
    values = numbers(name, in_order(name, given, groups) if _is_labelled(given) else given)
    if values.shape != (len(groups),):
        raise DiscriminantError(
            f"{name} must give one number for each group, best as a dict by label. "
            f"The groups are {listing(groups.values)}."
        )
    return _not_negative(name, values)


def in_order(name: str, given: Any, known: Levels, kind: str = "group") -> list[Any]:
    """The values of a mapping or Series, one for each known label."""
    pairs = list(given.items())
    found = {position_of(name, label, known, kind): value for label, value in pairs}
    if len(found) < len(pairs):
        raise DiscriminantError(f"{name} names a {kind} twice. Give one value for each.")
    if absent := [label for position, label in enumerate(known.values) if position not in found]:
        raise DiscriminantError(
            f"{name} has no value for {listing(absent)}. Give one for every {kind}."
        )
    return [found[position] for position in range(len(known))]


def position_of(name: str, label: Any, known: Levels, kind: str = "group") -> int:
    """Where a label is among the known ones. `name` is the argument that gave it."""
    if not (pd.api.types.is_hashable(label) and label in known.positions):
        raise DiscriminantError(
            f"{name} names {label!r}, which is not a {kind}.{nearest(label, known.values)} "
            f"The {kind}s are {listing(known.values)}."
        )
    return known.positions[label]


def _is_labelled(given: Any) -> bool:
    return isinstance(given, Mapping | pd.Series)


_LARGEST_VALUE = 1e30  # so that sums and products of such values cannot overflow


def _not_negative(name: str, values: Array) -> Array:
    wrong = (values < 0) | (values > _LARGEST_VALUE)
    if wrong.any():
        raise DiscriminantError(
            f"{name} cannot be negative or above 1e30, but one is {values[wrong][0]:g}. Correct it."
        )
    return values
