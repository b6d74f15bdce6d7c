"""95% confidence intervals for rates.

Whatever makes rows less than independent lowers their effective count.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
lazy from statsmodels.stats.proportion import proportion_confint

from dfdiscrim.arrays import Array
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.stats.design_effect import BySubject, added_by_subject, sum_by_subject
from dfdiscrim.validation.counting import Scan, among_present

Z = 1.959963984540054
"""The normal quantile that leaves 2.5% above it."""

_LEAST_COUNT = 1e-9  # gives the limits 0 and 1
_MOSTLY_NOISE = 1.55  # set by tests/benchmarks/intervals.py
_SPARE_COLUMNS = 10  # keeps a lucky sample without signal from passing for a stable one


def scan_by_subject(scan: Scan, value: Callable[[Array, Array], Array], groups: int) -> BySubject:
    """Each subject's sums of `value(true groups, outcomes)`."""

    def of_block(scored: Scored, rule: Rule) -> tuple[Array, Array, Array, Array]:
        rows = scored.rows
        assert rows.subjects is not None
        found = sum_by_subject(rows, value(rows.codes, rule.decide(scored.scores)), groups)
        subjects, codes = found.rows.nonzero()
        ids = np.unique(rows.subjects)[subjects]
        return ids, codes, found.rows[subjects, codes], found.sums[subjects, codes]

    ids, codes, rows, sums = map(np.concatenate, zip(*scan(of_block)))
    return added_by_subject(ids, codes, rows, sums, groups)


@dataclass(frozen=True, eq=False)
class Rates:
    """One rate for each group, NaN where it has no rows, and what the rates were counted on.

    So many `forced` rows of each group count whatever the truth is, so lower limits leave them out.
    """

    values: Array
    sizes: Array
    by_subject: BySubject | None = None
    forced: int = 0

    def intervals(self, inflation: float) -> tuple[Array, Array]:
        """Wilson's interval for each rate, whose variance is `inflation` times the binomial one."""
        counts = self._effective_counts() / inflation
        if self.by_subject is not None:
            counts = counts * student_discount(self.by_subject.per_group - 1)
        counts = np.maximum(counts, _LEAST_COUNT)
        low, _ = proportion_confint(self._unforced() * counts, counts, method="wilson")
        _, high = proportion_confint(self.values * counts, counts, method="wilson")
        return np.clip(low, 0, self.values), np.clip(high, self.values, 1)

    def interval_of_mean(self, weights: Array, inflation: float) -> tuple[float, float]:
        """The score interval for the weighted mean of the rates."""
        weights = among_present(weights, self.values)
        counts = self._effective_counts() / inflation
        if self.by_subject is not None:
            counts = counts * self._discount_of_mean(self.by_subject, weights)
        used = weights > 0
        counts = np.maximum(counts[used], _LEAST_COUNT)
        low = _lower_score_limit(self._unforced()[used], counts, weights[used])
        high = 1 - _lower_score_limit(1 - self.values[used], counts, weights[used])
        return low, high

    def _unforced(self) -> Array:
        return np.maximum(self.values - self.forced / np.maximum(self.sizes, 1), 0)

    def _effective_counts(self) -> Array:
        if self.by_subject is None:
            return self.sizes
        means = self.by_subject.means
        return self.by_subject.effective_counts(means * (1 - means))

    @staticmethod
    def _discount_of_mean(by_subject: BySubject, weights: Array) -> float:
        """Allows for few subjects, and for those who tie the rates of several groups together."""
        influences = by_subject.influences * weights
        apart = np.square(influences).sum()
        together = np.square(influences.sum(axis=1)).sum()
        if apart > 1e-20:
            overlap = max(together / apart, 1)
        else:
            overlap = by_subject.per_group.sum() / len(influences)
        return float(student_discount(subjects_df(by_subject, weights)) / overlap)


def subjects_df(by_subject: BySubject, weights: Array) -> float:
    """Satterthwaite's degrees of freedom for a weighted mean, if all subjects vary alike."""
    used = weights > 0
    subjects = by_subject.per_group[used]
    parts = weights[used] ** 2 / subjects
    df = parts.sum() ** 2 / np.sum(parts**2 / np.maximum(subjects - 1, _LEAST_COUNT))
    return float(min(df, len(by_subject.rows) - 1))


def student_discount(df: Array | float) -> Array:
    """The factor (z / t)^2 on a count that puts Student's t in place of z. It is 0 without df."""
    has_df = np.greater_equal(df, 0.5)
    return np.where(has_df, (Z / scipy.special.stdtrit(np.maximum(df, 0.5), 0.975)) ** 2, 0)


def shared_training_inflation(correct: Array, units: Array, columns: int) -> float:
    """How much more a resampled figure varies than one from a test set of the same size.

    Each row helps to train the rule that scores the others. That doubles the variance where the
    rule is all noise, and adds nothing where it is all signal. The noise's share is about
    p / (p + z^2) for p columns, where z is the standard score of the groups' rates of `correct`
    decisions against chance.
    """
    present = units > 0
    groups = len(correct)
    excess = max(correct[present].mean() - 1 / groups, 0)
    variance = (1 - 1 / groups) / groups * np.mean(1 / units[present]) / present.sum()
    noise = columns + _SPARE_COLUMNS
    return float(1 + noise / (noise + excess**2 / variance))


def inflation_of_one_group(inflation: float) -> float:
    """Shared training mostly ties one group's rate to another's, which a total feels at once.

    One rate alone keeps its binomial interval until the rule is mostly noise.
    """
    return float(np.interp(inflation, [_MOSTLY_NOISE, 2], [1, 2]))


def interval_of_share(first: Array, second: Array) -> tuple[float, float]:
    """An interval for a / (a + b), from each one's estimate, lower and upper limit.

    It follows from that of the ratio a / b, by Donner and Zou's recovery of variances
    (Statistical Methods in Medical Research 21, 2012).
    """
    return _lower_share(first, second), 1 - _lower_share(second, first)


def _lower_share(first: Array, second: Array) -> float:
    """The ratio's limit R solves (a - R b)^2 = (a - a_low)^2 + R^2 (b_high - b)^2."""
    a, a_low, _ = first
    b, _, b_high = second
    constant = a_low * (2 * a - a_low)
    if constant <= 0:
        return 0.0
    root = np.sqrt(max((a * b) ** 2 - constant * b_high * (2 * b - b_high), 0))
    return float(constant / (constant + a * b + root))


def _lower_score_limit(rates: Array, counts: Array, weights: Array) -> float:
    """The least weighted mean of independent rates that the score test does not reject.

    For a multiplier m, the likeliest rates p under the constraint solve
    n (rate - p) = m w p (1 - p), and the test statistic is m sum w (rate - p). One rate alone gets
    Wilson's limit (Martin, Alvarez and Herranz, Statistical Methods in Medical Research 20, 2011).
    """
    mean = weights @ rates
    if mean < 1e-12:
        return 0.0

    def constrained_mean(multiplier: float) -> float:
        pull = np.minimum(multiplier * weights / counts, 1e100)
        root = np.sqrt((1 - pull) ** 2 + 4 * pull * (1 - rates))
        return float(weights @ (2 * rates / (1 + pull + root)))

    def excess(log_multiplier: float) -> float:
        multiplier = np.exp(log_multiplier)
        return multiplier * (mean - constrained_mean(multiplier)) - Z**2

    # The statistic is under m mean, and over m mean - sum(n), since each p is under n / (m w).
    lowest = np.log(Z**2 / mean) - 1
    highest = np.log((Z**2 + counts.sum()) / mean) + 1
    return constrained_mean(np.exp(scipy.optimize.brentq(excess, lowest, highest, xtol=1e-10)))
