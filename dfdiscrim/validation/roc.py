"""The ROC curve of two groups, the area under it, and a confidence interval for that area.

Scores from different refits are not comparable. Pooled, they give too small an area: 0.42 by
leave-one-out on 15 + 15 rows without signal.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array, spans
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.draws import subsample
from dfdiscrim.data.folds import DEFAULT_FOLDS
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.moments.sample import Block, join
from dfdiscrim.stats.design_effect import sum_by_subject
from dfdiscrim.validation.counting import Scan
from dfdiscrim.validation.cross_validation import (
    in_random_folds,
    most_runs,
    until_steady,
)
from dfdiscrim.validation.intervals import Z, student_discount, subjects_df

_MOST_ROWS_FROM_DASK = 2**19  # of each group, which gives the area a standard error under 0.0006

_FEWEST_TO_POOL = 1000  # rows or subjects in each group; the bias is then under 0.01 at its worst
_MOST_PAIRS = 2**20
_SHARE_OF_BUDGET = 1 / 3  # of the runs that the error rates themselves may take
_LEAST_DETERMINANT = 1e-8
_TIE = 1e-12


class Curve(NamedTuple):
    """The share of each group (2 x points) whose log density ratio is at least each cut-off."""

    cutoffs: Array
    shares: Array

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.shares[0], self.shares[1]))


class Ratios(NamedTuple):
    """Rows whose one value is the log density ratio, first group over second, and their folds."""

    rows: Block
    folds: Array

    @property
    def values(self) -> Array:
        return self.rows.values[0]


class Placements(NamedTuple):
    """For each row, the rows of the other group that it meets, and those that it beats.

    A row beats one from which its ratio differs in its own group's direction. A tie counts half.
    """

    met: Array
    beaten: Array


def gather_ratios(scan: Scan, lazy: bool) -> Ratios:
    """From Dask, a very large group gives a subsample, so that memory stays bounded."""
    shares: Array = np.ones(2)
    if lazy:
        sizes = np.add.reduce(scan(lambda scored, _: np.bincount(scored.rows.codes, minlength=2)))
        shares = 1 / (1 + sizes // _MOST_ROWS_FROM_DASK)

    def of_block(scored: Scored, _: Rule) -> Ratios:
        first, second = scored.scores.log_densities
        rows = scored.rows._replace(values=(first - second)[None])
        if shares.min() < 1:
            rows = rows.where(subsample(rows, shares) > 0)
        return Ratios(rows, np.full(len(rows.codes), scored.fold, dtype=np.int32))

    blocks, folds = zip(*scan(of_block))
    return Ratios(join(blocks), np.concatenate(folds))


def empirical_curve(values: Array, codes: Array, weights: Array) -> Curve:
    order = np.argsort(-values)
    values = values[order]
    last_of_ties = np.append(values[1:] != values[:-1], True)
    shares = []
    for group in (0, 1):
        reached = np.where(codes == group, weights, 0)[order].cumsum()[last_of_ties]
        shares.append(np.append(0, reached / reached[-1]))
    return Curve(np.append(np.inf, values[last_of_ties]), np.array(shares))


def normal_curve(d2: float) -> Curve:
    """The ratio has the variance D2, and the mean D2 / 2 or -D2 / 2."""
    distance = np.sqrt(d2)
    standard = np.linspace(8, -8, 8001)
    cutoffs = np.concatenate([[np.inf], distance * standard - d2 / 2, [-np.inf]])
    standard = np.concatenate([[np.inf], standard, [-np.inf]])
    return Curve(cutoffs, scipy.special.ndtr([distance - standard, -standard]))


def placements(ratios: Ratios, pools: Array | None = None) -> Placements:
    """Each row meets the rows of its own pool, or without `pools` all rows."""
    values = ratios.values
    order = values.argsort() if pools is None else np.lexsort((values, pools))
    values = values[order]
    starts_pool = np.zeros(len(order), dtype=bool)
    starts_pool[0] = True
    if pools is not None:
        starts_pool[1:] = np.diff(pools[order]) != 0
    starts_tie = starts_pool | np.append(True, values[1:] != values[:-1])
    tie_of_row = np.empty(len(order), dtype=np.intp)
    tie_of_row[order] = starts_tie.cumsum() - 1
    first_ties = np.flatnonzero(starts_pool[starts_tie])
    pool_of_tie = starts_pool[starts_tie].cumsum() - 1

    # 2 x ties: each group's rows in the tie, in its pool, and below its middle within that pool.
    codes = ratios.rows.codes.astype(np.intp)
    ties = len(pool_of_tie)
    cells = codes * ties + tie_of_row
    in_tie = np.bincount(cells, ratios.rows.frequencies, 2 * ties).reshape(2, ties)
    in_pool = np.add.reduceat(in_tie, first_ties, axis=1)
    in_earlier_pools = in_pool.cumsum(axis=1) - in_pool
    below = in_tie.cumsum(axis=1) - in_tie / 2 - in_earlier_pools.take(pool_of_tie, axis=1)

    met = in_pool[1 - codes, pool_of_tie[tie_of_row]]
    lower = below[1 - codes, tie_of_row]
    return Placements(met, np.where(codes == 0, lower, met - lower))


def placements_within_folds(ratios: Ratios, between_subjects: bool) -> Placements:
    """Only rows that one classifier scored are compared, and if asked only across subjects."""
    in_fold = placements(ratios, ratios.folds)
    if not between_subjects:
        return in_fold
    assert ratios.rows.subjects is not None
    in_subject = placements(ratios, np.unique(ratios.rows.subjects, return_inverse=True)[1])
    return Placements(in_fold.met - in_subject.met, in_fold.beaten - in_subject.beaten)


def area_of(found: Placements, ratios: Ratios) -> float:
    weights = ratios.rows.frequencies
    return float(weights @ found.beaten / (weights @ found.met))


def area_interval(
    area: float, ratios: Ratios, pooled: Placements, inflation: float, copies: Array | float
) -> tuple[float, float]:
    """Newcombe's score interval (Statistics in Medicine 25, 2006, method 5), on effective counts.

    It stays open at an area of 1. Where DeLong's variance exceeds the one that it assumes, as
    when the smaller group is the more spread out, it is widened to match.
    """
    rows = ratios.rows
    shares = pooled.beaten / pooled.met
    pooled_area = area_of(pooled, ratios)
    counts = np.bincount(rows.codes, rows.frequencies, 2)
    squares = np.bincount(rows.codes, rows.frequencies * (shares - pooled_area) ** 2, 2)
    variances = squares / np.maximum(counts - 1, 1)
    counts = counts / copies
    if rows.subjects is not None:
        by_subject = sum_by_subject(rows, shares, 2)
        counts = by_subject.effective_counts(variances)
        discount = float(student_discount(subjects_df(by_subject, np.full(2, 0.5))))
        if not discount:
            return 0.0, 1.0
        inflation /= discount
    if 0 < pooled_area < 1:
        inflation *= max(np.sum(variances / counts) / _area_variance(pooled_area, counts), 1)

    def lower_limit(estimate: float) -> float:
        def excess(limit: float) -> float:
            return estimate - limit - Z * np.sqrt(inflation * _area_variance(limit, counts))

        nearest = min(estimate, 1 - 1e-15)
        return scipy.optimize.brentq(excess, 0, nearest) if excess(nearest) < 0 else nearest

    return lower_limit(area), 1 - lower_limit(1 - area)


def _area_variance(area: float, counts: Array) -> float:
    """Hanley and McNeil's variance, with the mean of the two counts in place of each."""
    shape = (1 - area) / (2 - area) + area / (1 + area)
    return float(area * (1 - area) * (1 + (counts.mean() - 1) * shape) / counts.prod())


def held_out_area(
    classifier: Classifier, data: Dataset, scans: Sequence[Scan], seed: int
) -> float | None:
    """The area within the folds of `scans`, or where those hold no pairs, within new ones.

    None means that the groups are so large that pooled scores serve, and NaN that no pair of rows
    can be spared.
    """
    sample = data.rows("The area under the ROC curve")
    units = data.independent_counts
    if units.min() >= _FEWEST_TO_POOL and not scans:
        return None
    # Labels that merely name folds are on the rows as subjects too, but not on the classifier.
    between_subjects = classifier.data.has_subjects
    areas = [_within_folds(gather_ratios(scan, sample.lazy), between_subjects) for scan in scans]
    if not np.isnan(areas).all():
        return float(np.nanmean(areas))
    data = data.gathered_if_small()
    is_textbook = classifier.has_sampling_theory and not (
        sample.has_subjects or data.is_mostly_copies
    )
    if is_textbook and data.is_small and units.prod() <= _MOST_PAIRS:
        area = _leaving_pairs_out(classifier, data)
        if not np.isnan(area):
            return area
    try:
        return _in_new_folds(classifier, data, units, seed)
    except DiscriminantError:
        return np.nan


def _within_folds(ratios: Ratios, between_subjects: bool) -> float:
    """NaN unless at least half the rows of some group meet a row of the other."""
    found = placements_within_folds(ratios, between_subjects)
    rows = ratios.rows
    meeting = np.bincount(rows.codes, np.where(found.met > 0, rows.frequencies, 0), 2)
    sizes = np.bincount(rows.codes, rows.frequencies, 2)
    if not meeting.any() or (meeting < sizes / 2).all():
        return np.nan
    return area_of(found, ratios)


def _in_new_folds(classifier: Classifier, data: Dataset, units: Array, seed: int) -> float:
    """Every fold holds both groups, and two subjects at least."""
    has_subjects = data.rows("Cross-validation").has_subjects
    count = int(min(DEFAULT_FOLDS, units.min()))
    if has_subjects:
        count = min(count, len(data.subjects.ids) // 2)
    if count < 2:
        return np.nan
    specification = replace(classifier.specification, is_calibrated=False)  # which keeps the order
    data = data.for_refits(specification.needs_group_scatter)
    data = replace(data, has_subjects=has_subjects)
    rule = Rule(np.full(2, 0.5), 1 - np.eye(2))

    def area(seed: int) -> float:
        scan = in_random_folds(specification, data, rule, count, seed).scan
        assert scan is not None and data.sample is not None
        return _within_folds(gather_ratios(scan, data.sample.lazy), has_subjects)

    most = max(int(_SHARE_OF_BUDGET * most_runs(specification, data, rule, count)), 1)
    return float(np.mean(until_steady(area(seed), area, float, most, seed)))


def _leaving_pairs_out(classifier: Classifier, data: Dataset) -> float:
    """The share of all pairs that the linear rule, fitted without both rows, puts in order.

    In coordinates where the covariance is the identity, let d be the first mean less the second,
    and r and s the two rows' residuals. Without the rows the means differ by
    e = d - r / (n1 - 1) + s / (n2 - 1), and the covariance is a multiple of I - a r r' - b s s',
    where a = n1 / ((n1 - 1) df) and b likewise. The pair is in order if (d + r - s)' inv(that) e
    is positive, and Woodbury's identity gives the inverse. NaN if some pair cannot be spared.
    """
    gaussian = classifier.linear
    assert gaussian is not None and data.sample is not None
    if gaussian.counts.min() < 2:
        return np.nan
    rows = data.sample.gathered()
    whiten = gaussian.covariances[0].whiten
    residuals = whiten(classifier.own(rows.values) - gaussian.means[rows.codes].T)
    d = whiten((gaussian.means[0] - gaussian.means[1])[:, None])[:, 0]
    shift_r, shift_s = 1 / (gaussian.counts - 1)
    a, b = gaussian.counts / (gaussian.counts - 1) / gaussian.df[0]
    is_first = rows.codes == 0
    firsts = residuals[:, is_first]
    first_weights = rows.frequencies[is_first]
    s = residuals[:, ~is_first]
    second_weights = rows.frequencies[~is_first]
    dd = d @ d
    ds = d @ s
    ss = np.square(s).sum(axis=0)
    in_order = 0.0
    for some in spans(len(first_weights), 0, groups=len(second_weights)):
        # Products are first rows x second rows, and u = d + r - s.
        r = firsts[:, some]
        dr = (d @ r)[:, None]
        rr = np.square(r).sum(axis=0)[:, None]
        rs = r.T @ s
        ur = dr + rr - rs
        us = ds + rs - ss
        er = dr - shift_r * rr + shift_s * rs
        es = ds - shift_r * rs + shift_s * ss
        ue = dd + dr - ds - shift_r * ur + shift_s * us
        determinant = (1 - a * rr) * (1 - b * ss) - a * b * rs**2
        if determinant.min() < _LEAST_DETERMINANT:
            return np.nan
        change = a * ur * ((1 - b * ss) * er + b * rs * es)
        change += b * us * ((1 - a * rr) * es + a * rs * er)
        margins = ue + change / determinant
        wins = np.where(np.abs(margins) <= _TIE * (dd + rr + ss), 0.5, margins > 0)
        in_order += first_weights[some] @ wins @ second_weights
    return float(in_order / gaussian.counts.prod())
