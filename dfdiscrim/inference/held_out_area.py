"""The area under the ROC curve, from pairs of rows that one classifier scored and never saw.

Scores from different refits are not comparable. Pooled, they give too small an area: 0.42 by
leave-one-out on 15 + 15 rows without signal.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dfdiscrim.arrays import Array, spans
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.data.splits import DEFAULT_FOLDS
from dfdiscrim.decision.rule import Rule
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.inference.counting import Scan
from dfdiscrim.inference.repeats import independent_units, most_runs, until_steady
from dfdiscrim.inference.resampling import cross_validated, gathered_if_small, is_small
from dfdiscrim.inference.roc import Ratios, area_of, contests_within_folds, gather_ratios
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.refits import make_folds

_FEWEST_TO_POOL = 1000  # rows or subjects in each group; the bias is then under 0.01 at its worst
_MOST_PAIRS = 2**20
_SHARE_OF_BUDGET = 1 / 3  # of the runs that the error rates themselves may take
_LEAST_DETERMINANT = 1e-8
_TIE = 1e-12


def held_out_area(
    classifier: Classifier, data: TrainingSet, scans: Sequence[Scan], seed: int
) -> float | None:
    """The area within the folds of `scans`, or where those hold no pairs, within new ones.

    None means that the groups are so large that pooled scores serve, and NaN that no pair of rows
    can be spared.
    """
    sample = data.rows("The area under the ROC curve", "Refit on the data.")
    units = independent_units(data)
    if units.min() >= _FEWEST_TO_POOL and not scans:
        return None
    # Labels that merely name folds are on the rows as subjects too, but not on the classifier.
    between_subjects = classifier.layout.has_subjects
    areas = [_within_folds(gather_ratios(scan, sample.lazy), between_subjects) for scan in scans]
    if not np.isnan(areas).all():
        return float(np.nanmean(areas))
    data = gathered_if_small(data)
    is_textbook = classifier.has_sampling_theory and not sample.has_subjects
    if is_textbook and is_small(data) and units.prod() <= _MOST_PAIRS:
        area = _leaving_pairs_out(classifier, data)
        if not np.isnan(area):
            return area
    try:
        return _in_new_folds(classifier, data, units, seed)
    except DiscriminantError:
        return np.nan


def _within_folds(ratios: Ratios, between_subjects: bool) -> float:
    """NaN unless at least half the rows of some group meet a row of the other."""
    found = contests_within_folds(ratios, between_subjects)
    rows = ratios.rows
    meeting = np.bincount(rows.codes, np.where(found.met > 0, rows.frequencies, 0), 2)
    sizes = np.bincount(rows.codes, rows.frequencies, 2)
    if not meeting.any() or (meeting < sizes / 2).all():
        return np.nan
    return area_of(found, ratios)


def _in_new_folds(classifier: Classifier, data: TrainingSet, units: Array, seed: int) -> float:
    """Every fold holds both groups, and two subjects at least."""
    has_subjects = data.rows("Cross-validation", "Refit on the data.").has_subjects
    count = int(min(DEFAULT_FOLDS, units.min()))
    if has_subjects:
        count = min(count, len(data.subjects.ids) // 2)
    if count < 2:
        return np.nan
    specification = classifier.specification
    data = data.for_refits(specification.needs_group_scatter)
    data = replace(data, layout=replace(data.layout, has_subjects=has_subjects))
    rule = Rule(np.full(2, 0.5), 1 - np.eye(2))

    def area(seed: int) -> float:
        scan = cross_validated(specification, data, make_folds(data, count, seed), rule).scan
        assert scan is not None and data.sample is not None
        return _within_folds(gather_ratios(scan, data.sample.lazy), has_subjects)

    most = max(int(_SHARE_OF_BUDGET * most_runs(classifier, data, rule, count)), 1)
    return float(np.mean(until_steady(area(seed), area, float, most, seed)))


def _leaving_pairs_out(classifier: Classifier, data: TrainingSet) -> float:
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
