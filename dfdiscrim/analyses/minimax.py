"""The priors under which the worst group's risk is least."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from dfdiscrim.analyses.normal_theory import has_closed_form, normal_matrix, simulated_log_densities
from dfdiscrim.arrays import Array, for_each
from dfdiscrim.decision.rule import Rule
from dfdiscrim.densities.gaussian import Gaussian
from dfdiscrim.errors import DiscriminantError

_SLACK = 0.99e-4  # the excess over the least worst risk that is spent on keeping the priors near equal
_REACH = 40.0  # of a log prior
_FLOOR = 1e-7  # keeps the log of a vanishing risk smooth
_MAX_GROUPS = 100

Risks = Callable[[Array], tuple[Array, Array]]
"""From log priors to each group's risk, and its derivatives as groups x log priors."""


def draws_per_group(groups: int, most: int) -> int:
    if groups > _MAX_GROUPS:
        raise DiscriminantError(
            f'Minimax priors are found for up to {_MAX_GROUPS} groups. Use priors="equal", or state the priors.'
        )
    return int(np.clip(2 ** np.floor(np.log2(3e6 / groups**2)), 1024, most))


def gaussian_minimax(gaussian: Gaussian, costs: Array) -> Array:
    k = len(costs)

    def risks(log_priors: Array) -> Array:
        return (normal_matrix(gaussian, Rule(special.softmax(log_priors), costs))[:, :k] * costs).sum(axis=1)

    def with_slopes(log_priors: Array) -> tuple[Array, Array]:
        here = risks(log_priors)
        return here, np.array([risks(log_priors + step) - here for step in 1e-6 * np.eye(k)]).T / 1e-6

    if has_closed_form(gaussian, Rule(np.full(k, 1 / k), costs)):
        return _equalise(risks) if k == 2 else _solve(with_slopes, costs)
    return sampled_minimax(simulated_log_densities(gaussian, draws_per_group(k, 2**13)), costs, risks)


def sampled_minimax(draws: Array, costs: Array, precise: Callable[[Array], Array] | None = None) -> Array:
    """From log densities laid out true group x group x draw, and if there is one, a finer measure of the risks."""
    k = len(costs)

    def counted(log_priors: Array) -> Array:
        rule = Rule(special.softmax(log_priors), costs)
        return np.array([cost[rule.choose(own)].mean() for cost, own in zip(costs, draws)])

    if k == 2:
        return _equalise(precise or counted)
    smooth = _smoothed(draws, costs)
    rough = np.log(_solve(smooth, costs))
    correction = ((precise or counted)(rough) + _FLOOR) / (smooth(rough)[0] + _FLOOR)

    def corrected(log_priors: Array) -> tuple[Array, Array]:
        risks, slopes = smooth(log_priors)
        return risks * correction, slopes * correction[:, None]

    return _solve(corrected, costs, rough)


def _equalise(risks: Callable[[Array], Array]) -> Array:
    from scipy.optimize import brentq

    @lru_cache
    def gap(log_odds: float) -> float:
        return float(np.subtract(*risks(np.array([log_odds, 0]))))

    root = 0.0
    if gap(0):
        far = np.sign(gap(0)) * _REACH
        root = brentq(gap, 0, far, xtol=1e-9) if gap(0) * gap(far) <= 0 else far
    return special.softmax([root, 0])


def _solve(risks: Risks, costs: Array, start: Array | None = None) -> Array:
    """Find the least worst risk, then the priors nearest to equal that come within the slack of it."""
    from scipy.optimize import minimize

    k = len(costs)
    floor, equal = _FLOOR * costs.max(), np.zeros(k)

    @lru_cache(maxsize=4)
    def log_risks(*log_priors: float) -> tuple[Array, Array]:
        values, slopes = risks(np.array(log_priors))
        return np.log(values + floor), slopes / (values + floor)[:, None]

    def search(objective: Any, first: Array, slack: Any, slopes: Any) -> Array:
        limits = {"type": "ineq", "fun": slack, "jac": slopes}
        options = {"maxiter": 100, "ftol": 1e-10 if k < 4 else 1e-6}
        bounds = [(-_REACH, _REACH)] * k + [(None, None)] * (len(first) - k)
        return minimize(
            objective, first, jac=True, method="SLSQP", bounds=bounds, constraints=limits, options=options
        ).x

    def worst(log_priors: Array) -> float:
        return float(log_risks(*log_priors)[0].max())

    def distance(log_priors: Array) -> tuple[float, Array]:
        priors = special.softmax(log_priors)
        return k * priors @ priors - 1, 2 * k * priors * (priors - priors @ priors)

    start = equal if start is None else start - start.mean()
    least = search(
        lambda x: (x[k], np.eye(k + 1)[k]),
        np.append(start, worst(start)),
        lambda x: x[k] - log_risks(*x[:k])[0],
        lambda x: np.column_stack([-log_risks(*x[:k])[1], np.ones(k)]),
    )[:k]
    least = min(least, start, key=worst)
    best = np.exp(worst(least))
    allowed = np.log(best + _SLACK)
    candidates = [equal, least]
    for first in (start, least):
        found = search(distance, first, lambda x: allowed - log_risks(*x)[0], lambda x: -log_risks(*x)[1])
        candidates.append(found)
        if np.exp(worst(found)) <= best + 1e-4:
            break
    admissible = [x for x in candidates if np.exp(worst(x)) <= best + 1e-4]
    return special.softmax(min(admissible, key=lambda x: distance(x)[0]))


def _smoothed(draws: Array, costs: Array) -> Risks:
    """Risks under a rule that shares out near ties, which gives them derivatives."""
    rule = Rule(np.full(len(costs), 1 / len(costs)), costs)
    single = costs.astype(np.float32)

    def merits(rule: Rule, own: Array) -> Array:
        if rule.group_costs is not None:
            return np.maximum(own + rule.offsets.astype(np.float32)[:, None], -1e30)
        return -np.log(single.T @ rule.posteriors(own) + 1e-30)

    top = np.sort(merits(rule, np.hstack(list(draws[:, :, :256]))), axis=0)
    blur = float(np.clip(np.quantile(top[-1] - top[-2], 0.1), 1e-3, 0.25))

    def risks(log_priors: Array) -> tuple[Array, Array]:
        tilted = replace(rule, priors=special.softmax(log_priors))

        def of_group(group: int) -> tuple[float, Array]:
            merit = merits(tilted, draws[group])
            shares = np.exp(np.maximum((merit - merit.max(axis=0)) / blur, -40))
            shares /= shares.sum(axis=0)
            loss = single[group] @ shares
            pull = shares * (single[group][:, None] - loss)
            if tilted.group_costs is None:
                pull = -tilted.posteriors(draws[group]) * (single @ (pull * np.exp(merit)))
            return loss.mean(dtype=float), pull.mean(axis=1).astype(float) / blur

        values, slopes = zip(*for_each(of_group, range(len(costs))))
        return np.array(values), np.array(slopes)

    return risks
