"""Error rates from theory: averaged over training samples, or exact for known populations.

A member of a population is its quantile at a uniform share u. The outcome is a step function of u,
so the chances are the lengths of the steps, for discrete and continuous populations alike.
"""

from functools import partial

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.populations import Populations
from dfdiscrim.model.model import train_again
from dfdiscrim.model.normal_theory import two_group_zone, with_doubtful
from dfdiscrim.model.resampling import refit
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scores
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.sample import Part, Sample, StoredRows
from dfdiscrim.progress import progress
from dfdiscrim.stats.classification_statistics import anderson
from dfdiscrim.stats.pairs import all_pairs, unbiased_d2

_ROWS_IN_ALL_SAMPLES = 50_000  # of the smaller group, which gives a standard error near 0.001
_LARGEST_GROUP = 20_000  # a larger one, at 20 rows per column or more, changes the rates no further

_EVEN_POINTS = 1024
_TAIL_POINTS = 128
_FARTHEST_LOG_ODDS = 30  # leaves 1e-13 in each tail
_HALVINGS = 36  # of a step of at most 1 / 1024, which leaves 1e-14


def expected_matrix(gaussian: Gaussian, rule: Rule, seed: int) -> Array:
    """For samples of the fit's sizes, from populations at its bias-corrected distance."""
    distance = float(np.sqrt(unbiased_d2(gaussian, all_pairs(2))[0]))
    if (rule.bounds and rule.bounds.request) or rule.source == "minimax":
        return with_doubtful(_by_simulated_training(gaussian, rule, distance, seed), rule)
    n1, n2 = gaussian.counts.astype(int).tolist()
    lower, upper = two_group_zone(rule)
    # Anderson's statistic is minus the log density ratio.
    by_group = [
        anderson(n1, n2, gaussian.width, distance, g, float(gaussian.df[0])) for g in (1, 2)
    ]
    return with_doubtful(np.array([[own.cdf(-upper), own.sf(-lower)] for own in by_group]), rule)


def _by_simulated_training(gaussian: Gaussian, rule: Rule, distance: float, seed: int) -> Array:
    """Cut-offs that depend on the sample have no closed form: train on normal samples."""
    p = gaussian.width
    known = np.eye(p)[None] if np.isinf(gaussian.df[0]) else None
    train = partial(train_again, Specification(covariance=CovarianceOptions(known=known)), rule)
    variables = Variables.numeric(range(p))
    counts = np.minimum(gaussian.counts, max(_LARGEST_GROUP, 20 * p)).astype(int)
    codes = np.repeat(np.arange(2, dtype=np.int16), counts)
    means = np.outer(np.eye(p)[0], [0, distance])
    samples = int(np.clip(_ROWS_IN_ALL_SAMPLES / counts.min(), 5, 1000))
    random = np.random.default_rng(seed)
    matrix = np.zeros((2, 2))
    for _ in progress(range(samples), samples, "samples"):
        values = random.standard_normal((p, len(codes))) + means[:, codes]
        sample = Sample([Part(StoredRows(values), codes)], 2)
        data = Dataset((1, 2), variables, sample.moments(False), sample, resampled=True)
        model = refit(train, data)
        classifier = model.classifier
        assert classifier.linear is not None
        ratios = np.subtract(*classifier.linear.log_densities(classifier.own(means)))
        spread = np.linalg.norm(np.subtract(*classifier.linear.slopes))
        lower, upper = two_group_zone(model.rule)
        matrix += scipy.special.ndtr(np.column_stack([ratios - upper, lower - ratios]) / spread)
    return matrix / samples


def exact_matrix(populations: Populations, rule: Rule) -> Array:
    """P(outcome | true group). The populations must have quantiles."""
    groups = range(len(populations.labels))
    tails = scipy.special.expit(np.linspace(-_FARTHEST_LOG_ODDS, _FARTHEST_LOG_ODDS, _TAIL_POINTS))
    grid = np.union1d(np.linspace(0, 1, _EVEN_POINTS + 1)[1:-1], tails)
    # Every population's quantiles are tried, so that a narrow one inside a broad one is not missed.
    landmarks = np.concatenate([populations.quantiles(group, grid) for group in groups])
    matrix = []
    for group in groups:
        shares = np.clip(populations.shares_up_to(group, landmarks), grid[0], grid[-1])
        matrix.append(_step_lengths(populations, rule, group, np.union1d(grid, shares)))
    return np.array(matrix)


def _step_lengths(populations: Populations, rule: Rule, group: int, shares: Array) -> Array:
    def outcomes_at(shares: Array) -> Array:
        values = populations.quantiles(group, shares)
        log_densities = populations.log_densities(values[None])
        # At the very end of its range a density may be 0 or infinite.
        return rule.decide(Scores(np.clip(log_densities, -1e300, 1e300)))

    outcomes = outcomes_at(shares)
    changes = np.flatnonzero(np.diff(outcomes))
    below = shares[changes]
    above = shares[changes + 1]
    for _ in range(_HALVINGS):
        middle = (below + above) / 2
        is_before = outcomes_at(middle) == outcomes[changes]
        below = np.where(is_before, middle, below)
        above = np.where(is_before, above, middle)
    lengths = np.diff(np.concatenate([[0], above, [1]]))
    of_step = np.append(outcomes[changes], outcomes[-1])
    return np.bincount(of_step, lengths, len(rule.priors) + len(rule.outcomes))
