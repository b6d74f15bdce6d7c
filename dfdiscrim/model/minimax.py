"""The priors under which the worst group's risk, its expected cost, is least."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from dfdiscrim.arrays import Array, for_each
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.normal_theory import (
    can_simulate,
    closed_form_matrix,
    has_closed_form,
    simulated_log_densities,
)
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scores
from dfdiscrim.moments.gaussian import Gaussian

_SLACK = 1e-4  # the excess over the least worst risk that is spent on keeping the priors near equal
_LARGEST_LOG_PRIOR = 40.0  # odds of 2e17, beyond which a prior is 0 or 1 in floating point
_MAX_GROUPS = 100  # with more, the draws below would be under 1,024 for each group
_SCORES_DRAWN = 1.2e7  # in all, over true groups, groups and draws

Risks = Callable[[Array], Array]
"""From log priors to each group's risk."""


def minimax_priors(held_out: Predictions, costs: Array) -> Array:
    """The risks are exact or simulated where the groups have a model, and held out otherwise."""
    classifier = held_out.classifier
    groups = len(costs)
    if groups > _MAX_GROUPS:
        raise DiscriminantError(
            f'Minimax priors are found for up to {_MAX_GROUPS} groups. Use priors="equal", or '
            "state the priors."
        )
    normal = classifier.normal
    if normal is not None and has_closed_form(normal, Rule(np.full(groups, 1 / groups), costs)):
        return _from_closed_form(normal, costs)
    if not can_simulate(classifier):
        scored = held_out.aligned.gathered()
        shares = _membership(scored.rows.codes, groups) * scored.rows.frequencies
        return _from_rows([scored.scores.log_densities], [shares], costs)
    size = int(2 ** min(np.floor(np.log2(_SCORES_DRAWN / groups**2)), 16 if groups < 4 else 15))
    draws = [own.astype(np.float32) for own in simulated_log_densities(classifier, size)]
    if normal is None and classifier.densities.draw is None:
        members = [_membership(np.full(size, group), groups) for group in range(groups)]
        return _from_rows(draws, members, costs)
    # Where the densities are those drawn from, a draw can count toward every group by its share
    # of the density, which measures rare and costly errors well.
    return _from_rows(draws, [scipy.special.softmax(own, axis=0) for own in draws], costs)


def _membership(codes: Array, groups: int) -> Array:
    return np.eye(groups, dtype=np.float32)[:, codes]


def _from_closed_form(gaussian: Gaussian, costs: Array) -> Array:
    def risks(log_priors: Array) -> Array:
        matrix = closed_form_matrix(gaussian, Rule(scipy.special.softmax(log_priors), costs))
        return (matrix * costs).sum(axis=1)

    if len(costs) == 2:
        return _equalise(risks)
    least = _maximise_bayes_risk(risks, len(costs))
    return scipy.special.softmax(_refine(risks, least, floor=1e-7 * costs.max()))


def _from_rows(log_densities: Sequence[Array], shares: Sequence[Array], costs: Array) -> Array:
    """Both hold blocks of groups x rows. `shares` is how far a row counts toward each group."""
    sizes = np.sum([block.sum(axis=1, dtype=float) for block in shares], axis=0)
    single_costs = costs.astype(np.float32)

    def risks(log_priors: Array) -> Array:
        rule = Rule(scipy.special.softmax(log_priors), costs)

        def of_block(block: int) -> Array:
            chosen = rule.choose(Scores(log_densities[block]))
            return (shares[block] * single_costs.take(chosen, axis=1)).sum(axis=1)

        return np.sum(for_each(of_block, range(len(shares))), axis=0, dtype=float) / sizes

    if len(costs) == 2:
        return _equalise(risks)
    least = _maximise_bayes_risk(risks, len(costs))
    return scipy.special.softmax(_raise_small_priors(risks, least, risks(least).max() + _SLACK))


def _equalise(risks: Risks) -> Array:
    """The priors at which two groups' risks cross."""

    @lru_cache
    def risks_at(log_odds: float) -> Array:
        return risks(np.array([log_odds, 0]))

    def excess(log_odds: float) -> float:
        first, second = risks_at(log_odds)
        return float(first - second)

    if not excess(0):
        return np.full(2, 0.5)
    root = np.sign(excess(0)) * _LARGEST_LOG_PRIOR
    if excess(0) * excess(root) <= 0:
        root = scipy.optimize.brentq(excess, 0, root, xtol=1e-9)
    # With discrete populations the risks jump at the root, and one side of it is the better.
    root = min(root - 1e-4, root + 1e-4, root, key=lambda log_odds: risks_at(log_odds).max())
    return scipy.special.softmax([root, 0])


def _maximise_bayes_risk(risks: Risks, groups: int) -> Array:
    """The Bayes risk is concave in the priors, and has the groups' risks as its gradient."""
    tried = []

    def minus_log_bayes_risk(log_priors: Array) -> tuple[float, Array]:
        found = risks(log_priors) + 1e-12
        priors = scipy.special.softmax(log_priors)
        tried.append((found.max(), log_priors.copy()))
        return -np.log(priors @ found), priors * (1 - found / (priors @ found))

    scipy.optimize.minimize(
        minus_log_bayes_risk,
        np.zeros(groups),
        method="L-BFGS-B",
        jac=True,
        bounds=[(-_LARGEST_LOG_PRIOR, _LARGEST_LOG_PRIOR)] * groups,
        options={"ftol": 1e-9, "gtol": 1e-6, "maxfun": 100, "maxcor": 30, "maxls": 10},
    )
    return min(tried, key=lambda trial: trial[0])[1]


def _raise_small_priors(risks: Risks, log_priors: Array, allowed: float) -> Array:
    """Raise each small prior toward the average of the others, as far as the worst risk allows."""
    equal = np.zeros_like(log_priors)
    if risks(equal).max() <= allowed:
        return equal
    for group in np.flatnonzero(risks(log_priors) < 0.9 * allowed):
        others = np.arange(len(log_priors)) != group
        average = np.log(np.exp(log_priors[others]).mean())
        for raised in np.arange(average, log_priors[group], -1):
            trial = np.where(others, log_priors, raised)
            if risks(trial).max() <= allowed:
                log_priors = trial
                break
    return log_priors


def _refine(risks: Risks, start: Array, floor: float) -> Array:
    """With exact risks: the least worst one, then the priors nearest to equal within the slack.

    `floor` keeps the log of a vanishing risk finite.
    """

    def minimise(objective: Callable[[Array], Any], first: Array, room: Risks) -> Array:
        return scipy.optimize.minimize(
            objective,
            first,
            method="SLSQP",
            bounds=[(-2 * _LARGEST_LOG_PRIOR, 2 * _LARGEST_LOG_PRIOR)] * len(first),
            constraints={"type": "ineq", "fun": room},
            tol=1e-11,
        ).x

    def log_risks(log_priors: Array) -> Array:
        return np.log(risks(log_priors) + floor)

    def unevenness(log_priors: Array) -> float:
        return float(np.square(scipy.special.softmax(log_priors)).sum())

    # The last variable is a ceiling on the log risks, which is pushed down.
    with_ceiling = np.append(start, log_risks(start).max())
    least = minimise(lambda x: x[-1], with_ceiling, lambda x: x[-1] - log_risks(x[:-1]))[:-1]
    least = min(least, start, key=lambda log_priors: risks(log_priors).max())
    best = risks(least).max()
    allowed = best + 0.99 * _SLACK
    raised = _raise_small_priors(risks, least, allowed)  # SLSQP cannot feel a vanishing prior
    nearest = minimise(unevenness, raised, lambda x: np.log(allowed + floor) - log_risks(x))
    if risks(nearest).max() > best + _SLACK:
        return raised
    return min(raised, nearest, key=unevenness)
