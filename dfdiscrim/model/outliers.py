"""Training rows that are outliers in their own group, found so that several cannot mask each other.

Whatever the family, a row is tested as a new member of the normal model that is fitted to the
other rows. Gross rows are first set aside, since together they would stretch that model.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, Dataset
from dfdiscrim.data.draws import subsample
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.normal import Normal
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.fitted_typicality import has_typicality, typicality_of
from dfdiscrim.model.resampling import Predictions, scoring
from dfdiscrim.model.scores import Detail, Scored, by_position, join_scored, without_values
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.training import fit_classifier, resample
from dfdiscrim.model.typicality import Typicality
from dfdiscrim.moments.sample import Block, Part, Sample, StoredRows, of_group

FALSE_ALARMS = 0.01
"""The share of clean normal samples in which some row is flagged, by Bonferroni's bound."""

# Trimming hunts among many subsets, and finds a tight one even in clean data. So a row stays set
# aside only at this fraction of the usual chance.
_GROSS_FRACTION = 1e-4
_FITTED_FRACTION = 0.01  # of the chance, since a fitted distribution's far tail is a guess
_CORE_SHARE = 2 / 3  # of each group, so that up to a third of its rows may be gross
_MOST_TRIMMING_STEPS = 4
_ROWS_TRIMMED = 1500  # over all groups; rarer outliers are too few to mask each other
_LEAST_ROWS_PER_COLUMN = 10  # of each group among those, if it has them
_MOST_COLUMNS_TRIMMED = 300
_GROSS_TIMES_USUAL = 4  # for a row's largest robust score
_MOST_LEVERAGE_TRIMMED = 0.3  # so that a level with three rows keeps them
_WHOLE_LEVERAGE = 1 - 1e-6
_SPARE_DF = 5  # beyond two for each column, from which a covariance needs no regularising
_SDS_WORTH_TESTING = 3  # of chi-square, whose tail there is above any chance that is used here


class Outliers(NamedTuple):
    """The most extreme first. `typicality` is under the model without any gross rows."""

    positions: Array
    codes: Array
    typicality: Array


class Culprit(NamedTuple):
    """A position among the classifier's columns, its value, and what the row's others predict."""

    column: int
    value: float
    expected: float


def outlier_threshold(data: Dataset) -> float:
    """The typicality under which a row is an outlier."""
    return FALSE_ALARMS / (_ROWS_TRIMMED if data.moments.known else data.moments.counts.sum())


def find_outliers(held_out: Predictions) -> Outliers:
    _sample(held_out.data)
    return held_out.remember("outliers", lambda: _search(_reference(held_out)))


def culprits(held_out: Predictions, shown: int) -> list[Culprit]:
    """For the first outliers, the variable whose removal would shorten the distance most."""
    outliers = find_outliers(held_out)
    reference = _reference(held_out)
    classifier = (_without(reference, outliers.positions) or reference).classifier
    values = _values(reference.data, outliers.positions[:shown])
    # The reference has the whole design only if it is the fit itself.
    places = classifier.columns
    if reference is held_out:
        places = held_out.classifier.columns.searchsorted(places)
    found = []
    for row, code in zip(classifier.own(values).T, outliers.codes):
        column, excess = classifier.statistic.furthest_out(row, code)
        found.append(Culprit(int(places[column]), row[column], row[column] - excess))
    return found


def _reference(held_out: Predictions) -> Predictions:
    """The normal model of the columns in use. Given rows enough it is classical, and exact."""
    classifier = held_out.classifier
    covariance = classifier.covariance
    data = replace(classifier.column_map.of_dataset(held_out.data), resampled=True)
    moments = data.moments
    df = moments.counts.min() - 1 if covariance.separate else moments.df
    asked = classifier.specification
    normal = Specification(Normal(), covariance, uses_missing=asked.uses_missing)
    if covariance.regularised and df >= 2 * moments.width + _SPARE_DF:
        unregularised = replace(covariance, shrinkage=0.0, pooling=0.0)
        if classical := _held_out_of(replace(normal, covariance=unregularised), data):
            return classical
    if asked.family == Normal() and not asked.adapts and not asked.is_calibrated:
        return held_out
    return resample(fit_classifier(normal, data), data)


def _search(reference: Predictions) -> Outliers:
    chance = outlier_threshold(reference.data)
    gross_chance = _GROSS_FRACTION * chance
    if typicality_of(reference).fitted is not None:
        chance *= _FITTED_FRACTION
    gross = _gross_rows(reference, gross_chance)
    cleaned = _without(reference, gross.positions) if gross is not None else None
    found = _rare_held_out(cleaned or reference, chance)
    if cleaned is not None and gross is not None:
        found = Outliers._make(map(np.concatenate, zip(gross, found)))
    order = found.typicality.argsort(kind="stable")
    return Outliers._make(values[order] for values in found)


def _rare_held_out(model: Predictions, chance: float) -> Outliers:
    """One pass. A group that is wider than a pooled covariance says is judged by its own width."""
    distribution = typicality_of(model)
    groups = len(model.data.moments.counts)

    def sift(scored: Scored) -> tuple[Scored, Array]:
        rare = _typicality(scored, distribution) < chance
        weights = np.where(rare, 0, scored.rows.frequencies)
        totals = [weights, weights * _own_scaled_distances(scored)]
        by_group = np.array([np.bincount(scored.rows.codes, some, groups) for some in totals])
        return _where(without_values(scored), rare), by_group

    blocks, by_block = zip(*model.scan(sift, Detail.TYPICALITY))
    rare = by_position(join_scored(list(blocks)))
    counts, sums = np.sum(by_block, axis=0)
    if distribution.fitted is None and not model.classifier.covariance.separate and sums.any():
        widening = np.maximum(sums / np.maximum(counts, 1) / (sums.sum() / counts.sum()), 1)
        widened = rare.scores.scaled_distances / widening[:, None]
        rare = rare._replace(scores=rare.scores._replace(scaled_distances=widened))
    values = _values(model.data, rare.rows.positions)
    # The only row of a level has nothing to be compared with.
    has_peers = _leverages(model.classifier, values, rare.rows.codes) < _WHOLE_LEVERAGE
    return _under(chance, _where(rare, has_peers), distribution)


def _gross_rows(reference: Predictions, chance: float) -> Outliers | None:
    """Trim some of the rows to a core, let back all that fit it, and test every row by the rest."""
    classifier = reference.classifier
    some, rows = _few_of_each_group(reference)
    extremes = _largest_robust_scores(classifier, rows)
    if classifier.covariance.regularised or len(classifier.columns) > _MOST_COLUMNS_TRIMMED:
        # With so many columns, all the rows that a model was fitted to lie equally far from it.
        gross = extremes > _GROSS_TIMES_USUAL * np.median(extremes)
    else:
        core, aside = _core(some, rows, extremes)
        # The core is too tight, so this sifting lets back only rows that are surely not gross.
        gross = aside & (_typicality(_score(core.classifier, rows), Typicality()) < chance)
    while True:
        model = _without(some, np.flatnonzero(gross)) if gross.any() else None
        if model is None or not has_typicality(model):
            return None
        distribution = typicality_of(model)
        fitting = gross & (_typicality(_score(model.classifier, rows), distribution) >= chance)
        if not fitting.any():
            break
        gross &= ~fitting
    work = scoring(model.classifier, lambda s: _under(chance, s, distribution), Detail.TYPICALITY)
    blocks = _sample(reference.data).scan(work)
    return Outliers._make(map(np.concatenate, zip(*blocks)))


def _few_of_each_group(reference: Predictions) -> tuple[Predictions, Block]:
    """About so many rows of each group, and their model."""
    data = reference.data
    sample = _sample(data)
    part = _part(data)
    most = max(_ROWS_TRIMMED // sample.groups, _LEAST_ROWS_PER_COLUMN * data.moments.width)
    used = np.flatnonzero(part.codes >= 0)
    shares = np.minimum(most / np.bincount(part.codes[used]), 1)
    picks = used[subsample(Block(np.empty(0), part.codes[used], None, used, 0), shares) > 0]
    values = _values(data, picks)
    weights = None if part.weights is None else part.weights[picks]
    subjects = None if part.subjects is None else part.subjects[picks]
    kept = sample.with_parts([Part(StoredRows(values), part.codes[picks], weights, 0, subjects)])
    some = replace(data, sample=kept) if len(picks) == len(used) else data.subset(kept)
    rows = Block(values, part.codes[picks], weights, np.arange(len(picks)), 0, subjects)
    return resample(reference.classifier, some), rows


def _largest_robust_scores(classifier: Classifier, rows: Block) -> Array:
    """How far each row's most extreme number is from its group's median, in median deviations."""
    deviations = classifier.own(rows.values)[classifier.data.kinds == ColumnKind.NUMERIC]
    for group in np.unique(rows.codes):
        members = rows.codes == group
        deviations[:, members] -= _medians(deviations[:, members])
    np.abs(deviations, out=deviations)
    spreads = _medians(deviations)
    deviations /= np.where(spreads > 0, spreads, np.inf)
    return np.fmax.reduce(deviations, axis=0, initial=0)


def _medians(values: Array) -> Array:
    """The lower median of each variable, as variables x 1. NaN sorts last, and is not counted."""
    middles = (np.count_nonzero(~np.isnan(values), axis=1, keepdims=True) - 1) // 2
    return np.take_along_axis(np.sort(values, axis=1), middles, axis=1)


def _core(whole: Predictions, rows: Block, extremes: Array) -> tuple[Predictions, Array]:
    """Refit to each group's nearest rows, again and again. Also gives the rows that are left out.

    These are the concentration steps of Rousseeuw and Van Driessen (Technometrics 41, 1999).
    They start from the `extremes`, unless those could be the effects of levels.
    """
    may_go = _leverages(whole.classifier, rows.values, rows.codes) <= _MOST_LEVERAGE_TRIMMED
    counts = np.bincount(rows.codes, rows.frequencies)
    earlier = counts.cumsum() - counts
    model = whole
    aside = np.zeros(len(may_go), dtype=bool)
    for step in range(_MOST_TRIMMING_STEPS):
        if step or _count_indicators(whole.classifier):
            extremes = _own_scaled_distances(_score(model.classifier, rows))
        order = np.lexsort((extremes, rows.codes))
        nearer = np.empty(len(order))
        nearer[order] = rows.frequencies[order].cumsum() - rows.frequencies[order]
        far = may_go & (nearer - earlier[rows.codes] >= _CORE_SHARE * counts[rows.codes])
        trimmed = None if (far == aside).all() else _without(whole, np.flatnonzero(far))
        if trimmed is None:
            break
        model = trimmed
        aside = far
    return model, aside


def _without(model: Predictions, positions: Array) -> Predictions | None:
    """The model of the other rows, or None if they are too few or lack one of the levels."""
    data = model.data
    part = _part(data)
    codes = part.codes.copy()
    codes[positions] = -1
    sample = _sample(data).with_parts([replace(part, codes=codes)])
    rest = _held_out_of(model.classifier.specification, data.subset(sample))
    if rest is None or _count_indicators(rest.classifier) < _count_indicators(model.classifier):
        return None
    return rest if rest.data.moments.counts.min() > 1 else None


def _held_out_of(specification: Specification, data: Dataset) -> Predictions | None:
    try:
        return resample(fit_classifier(specification, data), data)
    except DiscriminantError:
        return None


def _count_indicators(classifier: Classifier) -> int:
    return int(np.count_nonzero(classifier.data.kinds == ColumnKind.INDICATOR))


def _leverages(classifier: Classifier, values: Array, codes: Array) -> Array:
    """About 1/m for a row whose level has m rows. Its group does not count as a level."""
    statistic = classifier.statistic
    if not statistic.given.width or not len(codes):
        return np.zeros(len(codes))
    distances = statistic.given.distances(classifier.own(values)[statistic.given_columns])
    return of_group(distances.squared / distances.df + 1 / distances.counts, codes)


def _typicality(scored: Scored, distribution: Typicality) -> Array:
    """For each row's own group, but 1 for the many rows that are plainly not rare."""
    codes = scored.rows.codes
    assert scored.scores.df_num is not None
    limits = 1 + _SDS_WORTH_TESTING * np.sqrt(2 / scored.scores.df_num[0])
    if distribution.fitted is not None:
        limits *= distribution.fitted.scale[codes]
    far = np.flatnonzero(_own_scaled_distances(scored) > limits)
    typicality = np.ones(len(codes))
    typicality[far] = distribution.of_one(scored.scores.where(far), codes[far])
    return typicality


def _under(chance: float, scored: Scored, distribution: Typicality) -> Outliers:
    typicality = _typicality(scored, distribution)
    rare = typicality < chance
    return Outliers(scored.rows.positions[rare], scored.rows.codes[rare], typicality[rare])


def _own_scaled_distances(scored: Scored) -> Array:
    assert scored.scores.scaled_distances is not None
    return of_group(scored.scores.scaled_distances, scored.rows.codes)


def _score(classifier: Classifier, rows: Block) -> Scored:
    return Scored(rows, classifier.score(classifier.own(rows.values), Detail.TYPICALITY))


def _where(scored: Scored, kept: Array) -> Scored:
    return Scored(scored.rows.where(kept), scored.scores.where(kept))


def _sample(data: Dataset) -> Sample:
    return data.rows_in_memory("Finding outliers among the training rows", "Pass a frame as data=.")


def _part(data: Dataset) -> Part:
    part: Part = _sample(data).parts[0]
    return part


def _values(data: Dataset, positions: Array) -> Array:
    rows = _part(data).rows
    if not len(positions):
        return np.empty((rows.width, 0))
    return rows.block(slice(0, rows.rows), positions)
