"""The chance of each outcome of a linear rule for two or three groups that are exactly as fitted.

A matrix has the true groups as rows, and as columns the groups and then the rule's other outcomes.
"""

from collections.abc import Callable

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.decision.rule import Rule
from dfdiscrim.moments.gaussian import Gaussian

_CERTAIN = 1e9  # a standard score that leaves no chance on the other side


def has_closed_form(gaussian: Gaussian, rule: Rule) -> bool:
    if not gaussian.is_pooled or rule.min_typicality is not None:
        return False
    by_pairs = (rule.nearest or rule.group_costs is not None) and rule.min_posterior is None
    return len(gaussian.means) <= (3 if by_pairs else 2)


def closed_form_matrix(gaussian: Gaussian, rule: Rule) -> Array:
    if len(gaussian.means) == 2:
        return two_group_matrix(gaussian.separations[0, 1], rule, scipy.special.ndtr)
    columns = [_chances_of_winning(gaussian, rule, group) for group in range(3)]
    return with_doubtful(np.column_stack(columns), rule)


def fisher_matrix(gaussian: Gaussian, rule: Rule) -> Array:
    """Fisher's version for two groups, with t on m = df - p + 1 in place of the normal law."""
    m = gaussian.df[0] - gaussian.width + 1
    scale = np.sqrt(m / gaussian.df[0])

    def cdf(scores: Array) -> Array:
        return scipy.special.stdtr(m, scores * scale)

    return two_group_matrix(gaussian.separations[0, 1], rule, cdf)


def two_group_matrix(d2: float, rule: Rule, cdf: Callable[[Array], Array]) -> Array:
    """The log density ratio has the variance D2, and the mean D2 / 2 or -D2 / 2."""
    lower, upper = two_group_zone(rule)
    means = np.array([d2, -d2]) / 2
    wins_ties = _wins_ties(rule, np.array([0]), np.array([1]))
    first = cdf(_standardized(means - upper, np.sqrt(d2), wins_ties))
    second = cdf(_standardized(lower - means, np.sqrt(d2), False))
    return with_doubtful(np.column_stack([first, second]), rule)


def two_group_zone(rule: Rule) -> tuple[float, float]:
    """The log density ratios under which the second group is decided, and over which the first."""
    lower, cutoff, upper = (float(edge[0]) for edge in rule.zone(np.array([0]), np.array([1])))
    prior_odds = rule.log_priors[0] - rule.log_priors[1]
    if rule.min_posterior and np.isfinite(prior_odds):
        odds = scipy.special.logit(rule.min_posterior)
        lower = min(lower, -odds - prior_odds, cutoff)
        upper = max(upper, odds - prior_odds, cutoff)
    return lower, upper


def with_doubtful(assigned: Array, rule: Rule) -> Array:
    """Add to the k x k chances of assignment a column for what they leave, if the rule doubts."""
    if not rule.has_doubt:
        return assigned
    return np.column_stack([assigned, np.maximum(1 - assigned.sum(axis=1), 0)])


def _chances_of_winning(gaussian: Gaussian, rule: Rule, group: int) -> Array:
    """For members of each of three groups, the chance that `group` beats both its rivals.

    Its log density ratio over a rival r is normal, with the variance D2(group, r) and, for a
    member of t, the mean (D2(t, r) - D2(t, group)) / 2.
    """
    if rule.offsets[group] == -np.inf:
        return np.zeros(3)
    own = np.full(2, group)
    rivals = np.delete(np.arange(3), group)
    separations = gaussian.separations
    excess = (separations[:, rivals] - separations[:, [group]]) / 2 - rule.zone(own, rivals)[2]
    spreads = np.sqrt(separations[group, rivals])
    scores = _standardized(excess, spreads, _wins_ties(rule, own, rivals))
    directions = gaussian.whitened_means[group] - gaussian.whitened_means[rivals]
    correlation = directions[0] @ directions[1] / spreads.prod() if spreads.all() else 0.0
    return _both_below(scores[:, 0], scores[:, 1], correlation)


def _wins_ties(rule: Rule, own: Array, rivals: Array) -> Array:
    """Whether a row on the edge of a group's region goes to it, as when two means coincide."""
    if rule.bounds is None:
        return own < rivals
    return (own < rivals) & (-rule.bounds.limits[rivals, own] < rule.cutoffs(own, rivals))


def _standardized(excess: Array, spread: Array | float, wins_ties: Array | bool) -> Array:
    certain = np.where((excess > 0) | ((excess == 0) & wins_ties), _CERTAIN, -_CERTAIN)
    return np.clip(np.divide(excess, spread, out=certain, where=spread > 0), -_CERTAIN, _CERTAIN)


def _both_below(h: Array, k: Array, correlation: float) -> Array:
    """The bivariate normal cdf by Owen's T (Annals of Mathematical Statistics 27, 1956).

    It is (cdf(h) + cdf(k)) / 2 - T(h, (k - rho h) / (h s)) - T(k, (h - rho k) / (k s)), where
    s = sqrt(1 - rho^2), less 1/2 if h and k differ in sign.
    """
    rho = np.clip(correlation, -1 + 1e-15, 1 - 1e-15)
    h = np.where(h == 0, 1e-14, h)
    k = np.where(k == 0, 1e-14, k)
    s = np.sqrt(1 - rho**2)
    chance = (scipy.special.ndtr(h) + scipy.special.ndtr(k)) / 2
    chance -= scipy.special.owens_t(h, (k - rho * h) / (h * s))
    chance -= scipy.special.owens_t(k, (h - rho * k) / (k * s))
    chance -= np.where(h * k < 0, 0.5, 0)
    return np.clip(chance, 0, 1)
