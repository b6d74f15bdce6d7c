"""The chance of each outcome, were the groups exactly as fitted: in closed form, or by simulation.

A matrix has the true groups as rows, and as columns the groups and then the rule's other outcomes.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array, for_each
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Detail, Scores
from dfdiscrim.moments.gaussian import Gaussian

_BATCH = 4096
_BATCHES_AT_ONCE = 8
_STANDARD_ERROR = 5e-4  # a quarter of the promised 2e-3
_POINTS_IN_CACHE = 512
_MOST_DIMENSIONS = 2_000  # each draw costs their square
_DRAWS_OF_POPULATIONS = 2**20  # which gives that standard error

_CERTAIN = 1e9  # a standard score that leaves no chance on the other side


class Simulator(NamedTuple):
    """`score` takes a true group and standard normal points, dimensions x rows over a row of 1."""

    dimensions: int
    score: Callable[[int, Array], Scores]

    def batches(self, seed: int, size: int) -> Iterator[Array]:
        """Scrambled Sobol points."""
        sobol = scipy.stats.qmc.Sobol(self.dimensions, rng=seed)
        while True:
            points = np.ones((self.dimensions + 1, size), dtype=np.float32)
            points[:-1] = scipy.special.ndtri(sobol.random(size).T + 2.0**-31)
            yield points


def can_simulate(classifier: Classifier) -> bool:
    return classifier.densities.gaussian is not None or classifier.densities.draw is not None


def simulated_log_densities(classifier: Classifier, size: int, seed: int = 0) -> Iterator[Array]:
    """For each true group in turn, the log densities (groups x size) of so many of its members."""
    if classifier.densities.draw is not None:
        return map(classifier.densities.log_densities, classifier.densities.draw(size))
    simulator = _simulator(classifier, Detail.DENSITIES)
    points = next(simulator.batches(seed, size))
    groups = range(len(classifier.data.groups))
    return (simulator.score(group, points).log_densities for group in groups)


def theoretical_matrix(classifier: Classifier, rule: Rule, seed: int = 0) -> Array:
    """P(outcome | true group), with a column for each group and then each other outcome."""
    normal = classifier.normal
    if normal is not None and has_closed_form(normal, rule):
        return closed_form_matrix(normal, rule)
    if classifier.densities.draw is None:
        return _simulated_matrix(_simulator(classifier, rule.detail), rule, seed)
    members = simulated_log_densities(classifier, _DRAWS_OF_POPULATIONS)
    return np.array([_shares(rule, Scores(log_densities)) for log_densities in members])


def _simulated_matrix(simulator: Simulator, rule: Rule, seed: int) -> Array:
    """Add batches until their scatter shows that each group's row is precise enough."""
    groups = len(rule.priors)
    sums = np.zeros((groups, groups + len(rule.outcomes)))
    squares = np.zeros_like(sums)
    done = np.zeros((groups, 1))
    batches = simulator.batches(seed, _BATCH)
    unsettled = np.arange(groups)
    while len(unsettled):
        points = [next(batches) for _ in range(_BATCHES_AT_ONCE)]
        tasks = [(group, batch) for group in unsettled.tolist() for batch in points]
        shares = np.array(for_each(lambda task: _shares(rule, simulator.score(*task)), tasks))
        shares = shares.reshape(len(unsettled), _BATCHES_AT_ONCE, -1)
        sums[unsettled] += shares.sum(axis=1)
        squares[unsettled] += np.square(shares).sum(axis=1)
        done[unsettled] += _BATCHES_AT_ONCE
        variances = (squares / done - (sums / done) ** 2) / (done - 1)
        unsettled = np.flatnonzero(variances.max(axis=1) > _STANDARD_ERROR**2)
    return sums / done


def _shares(rule: Rule, scores: Scores) -> Array:
    decided = rule.decide(scores)
    return np.bincount(decided, minlength=len(rule.priors) + len(rule.outcomes)) / len(decided)


def _simulator(classifier: Classifier, detail: Detail) -> Simulator:
    """The two normal rules have short cuts. They form the differences from the true group first,
    so that single precision is enough for the rest.
    """
    gaussian = classifier.gaussian_for("Normal theory")
    has_short_cut = classifier.densities.is_normal and detail is Detail.DENSITIES
    if has_short_cut and gaussian.is_pooled:
        return _calibrated(_linear_simulator(gaussian), classifier)
    if gaussian.width > _MOST_DIMENSIONS:
        raise DiscriminantError(
            f"Normal theory for this rule is simulated, for up to {_MOST_DIMENSIONS:,} columns. "
            "Use error_rates() on the training rows or a test set."
        )
    roots = [np.linalg.cholesky(covariance.matrix) for covariance in gaussian.covariances]
    if has_short_cut:
        return _calibrated(_quadratic_simulator(gaussian, roots), classifier)

    def score(group: int, points: Array) -> Scores:
        deviations = roots[0 if gaussian.is_pooled else group] @ points[:-1]
        return classifier.score(gaussian.means[group, :, None] + deviations, detail)

    return Simulator(gaussian.width, score)


def _calibrated(simulator: Simulator, classifier: Classifier) -> Simulator:
    def score(group: int, points: Array) -> Scores:
        return Scores(classifier.calibrated(simulator.score(group, points).log_densities))

    return simulator._replace(score=score)


def _linear_simulator(gaussian: Gaussian) -> Simulator:
    """The rule sees only the space that the means span, which has at most k - 1 dimensions."""
    differences = gaussian.whitened_means[1:] - gaussian.whitened_means[0]
    means = np.linalg.qr(differences.T).R.T
    means = np.vstack([np.zeros(means.shape[1]), means])
    means = means[(gaussian.separations == 0).argmax(axis=1)]  # exact ties stay exact

    def score(group: int, points: Array) -> Scores:
        functions = np.column_stack([means - means[group], -gaussian.separations[group] / 2])
        return Scores(_single_precision(functions) @ points)

    return Simulator(means.shape[1], score)


def _quadratic_simulator(gaussian: Gaussian, roots: list[Array]) -> Simulator:
    groups, width = gaussian.means.shape

    def score(group: int, points: Array) -> Scores:
        maps = [
            covariance.whiten(np.column_stack([roots[group], gaussian.means[group] - mean]))
            for covariance, mean in zip(gaussian.covariances, gaussian.means)
        ]
        stacked = _single_precision(np.vstack(maps))
        distances = np.empty((groups, points.shape[1]), dtype=np.float32)
        for start in range(0, points.shape[1], _POINTS_IN_CACHE):
            some = slice(start, start + _POINTS_IN_CACHE)
            whitened = (stacked @ points[:, some]).reshape(groups, width, -1)
            np.einsum("gpn,gpn->gn", whitened, whitened, out=distances[:, some])
        volumes = _single_precision(gaussian.log_determinants - gaussian.log_determinants[group])
        return Scores(-0.5 * (distances + volumes[:, None]))

    return Simulator(width, score)


def _single_precision(values: Array) -> Array:
    return np.clip(values, -1e15, 1e15).astype(np.float32)  # so that squares stay finite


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
    """Fisher's version for two groups, with t on m = df - p + 1 in place of the normal."""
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
