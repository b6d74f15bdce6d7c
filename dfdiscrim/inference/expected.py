"""The error rates of the textbook rule for two groups, averaged over normal training samples."""

from functools import partial

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, Layout, TrainingSet
from dfdiscrim.decision.normal_theory import two_group_zone, with_doubtful
from dfdiscrim.decision.rule import Rule
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.sample import Part, Sample, StoredRows
from dfdiscrim.progress import progress
from dfdiscrim.stats.pairs import all_pairs, unbiased_d2
from dfdiscrim.stats.statistics import anderson
from dfdiscrim.training.refits import refit
from dfdiscrim.training.specification import Specification
from dfdiscrim.training.train import train_again

_ROWS_IN_ALL_SAMPLES = 50_000  # of the smaller group, which gives a standard error near 0.001
_LARGEST_GROUP = 20_000  # a larger one, at 20 rows per column or more, changes the rates no further


def expected_matrix(gaussian: Gaussian, rule: Rule, seed: int) -> Array:
    """For samples of the fit's sizes, from populations at its bias-corrected distance."""
    distance = float(np.sqrt(unbiased_d2(gaussian, all_pairs(2))[0]))
    if (rule.bounds and rule.bounds.request) or rule.source == "minimax":
        return with_doubtful(_by_simulated_training(gaussian, rule, distance, seed), rule)
    n1, n2 = gaussian.counts.astype(int).tolist()
    lower, upper = two_group_zone(rule)
    # Anderson's statistic is minus the log density ratio.
    laws = [anderson(n1, n2, gaussian.width, distance, g, float(gaussian.df[0])) for g in (1, 2)]
    return with_doubtful(np.array([[law.cdf(-upper), law.sf(-lower)] for law in laws]), rule)


def _by_simulated_training(gaussian: Gaussian, rule: Rule, distance: float, seed: int) -> Array:
    """Cut-offs that depend on the sample have no closed form: train on normal samples."""
    p = gaussian.width
    known = np.eye(p)[None] if np.isinf(gaussian.df[0]) else None
    train = partial(train_again, Specification(covariance=CovarianceOptions(known=known)), rule)
    layout = Layout((1, 2), range(p), np.arange(p), np.full(p, ColumnKind.NUMERIC))
    counts = np.minimum(gaussian.counts, max(_LARGEST_GROUP, 20 * p)).astype(int)
    codes = np.repeat(np.arange(2, dtype=np.int16), counts)
    means = np.outer(np.eye(p)[0], [0, distance])
    samples = int(np.clip(_ROWS_IN_ALL_SAMPLES / counts.min(), 5, 1000))
    random = np.random.default_rng(seed)
    matrix = np.zeros((2, 2))
    for _ in progress(range(samples), samples, "samples"):
        values = random.standard_normal((p, len(codes))) + means[:, codes]
        sample = Sample([Part(StoredRows(values), codes)], 2)
        data = TrainingSet(layout, sample.moments(False), sample, resampled=True)
        classifier, own_rule, _ = refit(train, data)
        assert classifier.linear is not None
        ratios = np.subtract(*classifier.linear.log_densities(classifier.own(means)))
        spread = np.linalg.norm(np.subtract(*classifier.linear.slopes))
        lower, upper = two_group_zone(own_rule)
        matrix += scipy.special.ndtr(np.column_stack([ratios - upper, lower - ratios]) / spread)
    return matrix / samples
