"""Members of the groups, were those exactly as fitted, and the chance of each of their outcomes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array, for_each
from dfdiscrim.decision.normal_theory import closed_form_matrix, has_closed_form
from dfdiscrim.decision.rule import Rule
from dfdiscrim.decision.scores import Detail, Scores
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.training.classifier import Classifier

_BATCH = 4096
_BATCHES_AT_ONCE = 8
_STANDARD_ERROR = 5e-4  # a quarter of the promised 2e-3
_POINTS_IN_CACHE = 512
_MOST_DIMENSIONS = 2_000
_DRAWS_OF_POPULATIONS = 2**20  # which gives that standard error


class Simulator(NamedTuple):
    """`score` takes a true group and standard normal points, dimensions x rows over a line of 1."""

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
    groups = range(len(classifier.layout.groups))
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
    gaps = gaussian.whitened_means[1:] - gaussian.whitened_means[0]
    means = np.linalg.qr(gaps.T).R.T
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
