"""Choosing and running a method of estimating error rates."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, get_args, runtime_checkable

import numpy as np
import pandas as pd

from dfdiscrim.arguments import one_of, whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.folds import Folds, Split, by_label, count_units
from dfdiscrim.data.holdout import Holdout
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels, read_labels
from dfdiscrim.frames.tables import as_column, is_dask
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.normal_theory import fisher_matrix, simulated_log_densities, theoretical_matrix
from dfdiscrim.model.resampling import default_fold_count
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored, without_values
from dfdiscrim.model.training import refits_of
from dfdiscrim.moments.sample import Block, NotFinite, Part, Sample
from dfdiscrim.progress import progress
from dfdiscrim.results.options import position_of
from dfdiscrim.results.rates import ErrorRates
from dfdiscrim.validation import roc
from dfdiscrim.validation.counting import Run, Scan, Tally, Use, replaying, tally, total
from dfdiscrim.validation.cross_validation import (
    apparent,
    are_random,
    bootstrap,
    cross_validated,
    depends_on_seed,
    from_held_out,
    has_bounds_from_margins,
    in_random_folds,
    learns_from_rows,
    left_out,
    most_runs,
    seed_of_run,
    total_error,
    until_steady,
)
from dfdiscrim.validation.estimate import Estimate, resampled_estimate
from dfdiscrim.validation.theory import expected_matrix

Method = Literal["loo", "kfold", "bootstrap", "normal", "fisher", "expected", "apparent"]

_THEORIES = {
    "normal": "normal theory",
    "fisher": "Fisher's t",
    "expected": "expected at this sample size",
}

_WITHOUT_ROWS = 'Use error_rates("normal"), or pass a labelled test set as data=.'
_ONLY_TEST_SET = "Pass a labelled test set, as error_rates(data=frame)."
_OPTIMISTIC = "These rates judge the rule by the data that made it, so they are optimistic."
_ONE_RUN = (
    "Training is slow, so the folds were drawn once, and another seed may move the total. "
    "Use repeats= to average over more."
)
_COPIES_LEFT_IN = (
    "Most rows have copies, which stay in when one is left out, so these rates are optimistic. "
    "error_rates() holds a row out with its copies."
)
_SUBJECTS_LEFT_OUT = "leave-one-subject-out"
_MOST_FOLDS = 20_000
_MOST_REPEATS = 10_000
_DRAWS_FOR_CURVE = 2**16

Positions = tuple[Array, Array]
"""The rows to train on and the rows to score, as places in the frame."""

_MOST_SCORES_KEPT = 2**25  # 256 MiB; two groups' scores are always kept, for the ROC curve


@dataclass(frozen=True)
class RateOptions:
    """The arguments of `error_rates` that do not change the rule, as the user gave them."""

    method: Any = None
    data: Any = None
    group: Any = None
    weights: Any = None
    positive: Any = None
    folds: Any = None
    repeats: Any = None
    draws: Any = 200
    seed: Any = 0


class _Found(NamedTuple):
    estimate: Estimate
    description: str
    notes: tuple[str, ...] = ()
    row_labels: pd.Index | None = None


def estimate_rates(fit: Fit, options: RateOptions) -> ErrorRates:
    options = replace(options, seed=whole("seed", options.seed, 0))
    method = _named_method(options)
    positive = read_positive(options.positive, fit.groups)
    if method is None:
        method, found = _by_default(fit, options)
    else:
        found = _by_method(fit, method, options)
    return ErrorRates(
        method,
        found.description,
        found.estimate,
        fit.groups,
        fit.rule.outcomes,
        positive,
        found.notes,
        found.row_labels,
    )


def theoretical_curve(classifier: Classifier) -> roc.Curve:
    """The ROC curve of two groups that are exactly as fitted."""
    if classifier.linear is not None:
        return roc.normal_curve(classifier.linear.separations[0, 1])
    size = _DRAWS_FOR_CURVE
    ratios = [first - second for first, second in simulated_log_densities(classifier, size)]
    return roc.empirical_curve(np.concatenate(ratios), np.repeat([0, 1], size), np.ones(2 * size))


def _named_method(options: RateOptions) -> str | None:
    """The method that the arguments call for, or None if they leave it open."""
    method = options.method
    wants_folds = options.folds is not None or options.repeats is not None
    if options.data is not None:
        is_test = method is None or (isinstance(method, str) and method == "test")
        if not is_test or wants_folds:
            raise DiscriminantError(
                "data= scores a test set, so it takes no method, folds or repeats. Leave one out."
            )
        return "test"
    if options.group is not None or isinstance(method, pd.DataFrame):
        raise DiscriminantError("Pass a test set by name, as error_rates(data=frame).")
    if options.weights is not None:
        raise DiscriminantError(
            "weights= counts the rows of a test set. Pass one as data=, or give the training rows' "
            "weights to discriminant()."
        )
    if method is None:
        return "kfold" if wants_folds else None
    if one_of("method", method, get_args(Method)) != "kfold" and wants_folds:
        name = "repeats" if options.folds is None else "folds"
        raise DiscriminantError(
            f'{name}= belongs to error_rates("kfold"), not {method!r}. Leave one out.'
        )
    return str(method)


def read_positive(positive: Any, groups: Levels) -> int | None:
    if positive is None:
        return None
    if len(groups) > 2:
        raise DiscriminantError(
            f"positive= is for two groups, and there are {len(groups)}. Leave it out."
        )
    return position_of("positive", positive, groups)


def _need_rows_or_theory(fit: Fit) -> None:
    if fit.classifier.densities.gaussian is None:
        fit.data.rows(f"Estimating the errors of the {fit.rule_name} rule", _ONLY_TEST_SET)


def _by_default(fit: Fit, options: RateOptions) -> tuple[str, _Found]:
    _need_rows_or_theory(fit)
    if fit.data.sample is None:
        return "normal", _by_theory(fit, "normal", options.seed)

    def by_folds() -> _Found:
        """Printing a summary, saving it and asking for its rates train the folds only once."""
        key = (fit.rule, options.seed)
        return fit.held_out.remember_latest("rates", key, lambda: _by_folds(fit, options))

    if not fit.classifier.has_closed_leave_one_out or fit.specification.is_calibrated:
        return "kfold", by_folds()
    if not (has_bounds_from_margins(fit.rule) or fit.data.is_mostly_copies):
        return "loo", _by_leaving_out(fit, options.seed)
    try:
        return "kfold", by_folds()
    except DiscriminantError:  # a tiny group can spare one row, but not a fold of them
        if fit.data.is_mostly_copies:
            raise
        found = _by_leaving_out(fit, options.seed)
        note = (
            "The groups are too small for folds, which would check the doubtful bounds afresh. "
            "These are the rows that set them."
        )
        return "loo", found._replace(notes=(note,))


def _by_method(fit: Fit, method: str, options: RateOptions) -> _Found:
    if method != "test":
        _need_rows_or_theory(fit)
    if method in _THEORIES:
        return _by_theory(fit, method, options.seed)
    if method == "test":
        estimate, index, notes = score_test_set(fit, options.data, options.group, options.weights)
        return _Found(estimate, "test set", tuple(notes), index)
    sample = fit.data.rows(f'error_rates("{method}")', _WITHOUT_ROWS)
    if method == "loo":
        return _by_leaving_out(fit, options.seed)
    if method == "kfold":
        return _by_folds(fit, options)
    if method == "bootstrap":
        return _by_bootstrap(fit, whole("draws", options.draws, 1), options.seed)
    run = apparent(fit.classifier, sample, fit.rule)
    estimate = Estimate(run.matrix, fit.rule, [run], sample.lazy, sample.has_subjects)
    return _Found(estimate, "apparent", (_OPTIMISTIC,), _index(fit))


def _by_theory(fit: Fit, method: str, seed: int) -> _Found:
    curve = None if method == "expected" else partial(theoretical_curve, fit.classifier)
    estimate = Estimate(_theoretical_matrix(fit, method, seed), fit.rule, theoretical_curve=curve)
    notes = (_OPTIMISTIC,) if method == "normal" and fit.held_out.by_folds else ()
    return _Found(estimate, _THEORIES[method], notes)


def _theoretical_matrix(fit: Fit, method: str, seed: int) -> Array:
    if method == "normal":
        return theoretical_matrix(fit.classifier, fit.rule, seed)
    instead = 'Use error_rates(), or error_rates("normal").'
    gaussian = fit.two_group_theory(f'error_rates("{method}")', instead)
    if fit.rule.min_typicality is not None:
        raise DiscriminantError(
            f'error_rates("{method}") knows only the linear score, so it cannot count atypical '
            f"items. {instead}"
        )
    if method == "expected":
        return expected_matrix(gaussian, fit.rule, seed)
    if fit.classifier.covariance.known is not None:
        raise DiscriminantError(
            'error_rates("fisher") is for an estimated covariance. Use error_rates("normal").'
        )
    return fisher_matrix(gaussian, fit.rule)


def _by_leaving_out(fit: Fit, seed: int) -> _Found:
    has_subjects = fit.data.has_subjects
    run = left_out(fit.held_out, fit.rule)
    estimate = resampled_estimate(
        fit.classifier, fit.data, fit.rule, [run], in_folds=False, seed=seed
    )
    notes: tuple[str, ...] = ()
    if fit.data.is_mostly_copies:
        notes = (_COPIES_LEFT_IN,)
    elif has_bounds_from_margins(fit.rule):
        notes = (
            'The bounds were set from these same margins. error_rates("kfold") checks them afresh.',
        )
    return _Found(
        estimate, _SUBJECTS_LEFT_OUT if has_subjects else "leave-one-out", notes, _index(fit)
    )


def _by_bootstrap(fit: Fit, draws: int, seed: int) -> _Found:
    """Draws score a row many times or never, so figures about rows use the held-out scores."""
    data = fit.data.for_refits(fit.specification.needs_group_scatter)
    matrix = bootstrap(fit.classifier, data, fit.rule, draws, seed)
    run = from_held_out(fit.held_out, fit.rule)
    in_folds = fit.held_out.by_folds
    held_out = resampled_estimate(
        fit.classifier, fit.data, fit.rule, [run], in_folds=in_folds, seed=seed
    )
    note = f"Posteriors, and what follows from them, are by {fit.held_out.name}."
    return _Found(replace(held_out, matrix=matrix), ".632+ bootstrap", (note,), _index(fit))


def _by_folds(fit: Fit, options: RateOptions) -> _Found:
    choice = options.folds
    data = fit.data.for_refits(fit.specification.needs_group_scatter)
    notes: tuple[str, ...] = ()
    if choice is None or isinstance(choice, int | float | np.number):
        data = fit.held_out.refits.data
        runs, count = _random_runs(fit, options)
        is_cut_short = options.repeats is None and len(runs) == 1
        if is_cut_short and depends_on_seed(runs[0], data, count, fit.rule.priors):
            notes = (_ONE_RUN,)
    elif options.repeats is not None and whole("repeats", options.repeats, 1) > 1:
        raise DiscriminantError(
            "repeats= draws the folds anew, and these folds are laid down. Give folds= a number, "
            "or use a splitter that repeats."
        )
    elif isinstance(choice, Splitter):
        splits = splitter_folds(fit, data, choice)
        runs = [_laid_down(fit, folds) for folds in splits]
        count = splits[0].count
    else:
        labelled, folds = column_folds(fit, data, choice)
        runs = [_laid_down(fit, folds)]
        count = folds.count
        data = labelled
    description = f"{count}-fold cross-validation" if count > 1 else "a held-out split"
    if fit.data.has_subjects and count == len(data.subjects.ids):
        description = _SUBJECTS_LEFT_OUT
    if len(runs) > 1:
        description += f", {len(runs)} repeats"
    estimate = resampled_estimate(
        fit.classifier, data, fit.rule, runs, in_folds=True, seed=options.seed
    )
    return _Found(estimate, description, notes, _index(fit))


def _random_runs(fit: Fit, options: RateOptions) -> tuple[list[Run], int]:
    """The runs, and the number of folds in each."""
    rule = fit.rule
    seed = options.seed
    specification = fit.specification
    refits = fit.held_out.refits
    data = refits.data
    wanted = None
    if options.repeats is not None:
        wanted = whole("repeats", options.repeats, 1, _MOST_REPEATS)
    asked = default_count = default_fold_count(specification, data)
    if options.folds is not None:
        asked = whole("folds", options.folds, 2, min(data.moments.counts.sum(), _MOST_FOLDS))
    count = int(min(asked, count_units(data)))
    again = partial(in_random_folds, specification, data, rule, count)

    # The first run is the fit's own pass, if the folds are the same.
    is_random = are_random(data, count)
    if count != min(default_count, count_units(data)) or (is_random and seed):
        first = again(seed)
    elif specification.is_calibrated or learns_from_rows(rule) or not fit.held_out.by_folds:
        first = cross_validated(refits, specification, rule)
    else:
        first = from_held_out(fit.held_out, rule)

    if is_random and wanted is not None:
        numbers = progress(range(1, wanted), wanted - 1, "repeats")
        return [first, *(again(seed_of_run(seed, number)) for number in numbers)], count
    if not depends_on_seed(first, data, count, rule.priors):
        return [first], count
    most = most_runs(specification, data, rule, count)
    figure = partial(total_error, priors=rule.priors)
    return until_steady(first, again, figure, most, seed), count


def _laid_down(fit: Fit, folds: Folds) -> Run:
    """Such folds may be few, uneven or in order of time, so each learns from its own rows alone."""
    refits = refits_of(fit.specification, fit.held_out.refits.data, lambda _: folds)
    return cross_validated(refits, fit.specification, fit.rule, nested=True)


def _is_lazy(fit: Fit) -> bool:
    return fit.data.sample is not None and fit.data.sample.lazy


def _index(fit: Fit) -> pd.Index | None:
    return None if _is_lazy(fit) else fit.origin.source.frame.index


@runtime_checkable
class Splitter(Protocol):
    """What scikit-learn's cross-validators have in common."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Any, Any]]: ...

    def get_n_splits(self, X: Any, y: Any, groups: Any) -> int: ...


def column_folds(fit: Fit, data: Dataset, column: Any) -> tuple[Dataset, Folds]:
    """One fold for each label. In a fit without subjects, the labels become the rows' subjects."""
    sample = data.rows_in_memory("A column of folds", "Give folds= a number.")
    (part,) = sample.parts
    labels = read_labels(as_column("folds", column, fit.origin.source.frame), "folds")
    used = part.codes >= 0
    if (labels.codes[used] < 0).any():
        raise DiscriminantError(
            "folds= has missing values in rows that were fitted. Give every row a subject or fold."
        )
    folds = by_label(sample, labels.codes)
    if part.subjects is not None:
        pairs = np.unique([part.subjects[used], labels.codes[used]], axis=1)
        if pairs.shape[1] > len(data.subjects.ids):
            raise _splits_a_subject("Give all of a subject's rows one fold, or leave folds= out.")
        return data, folds

    def with_subjects(rows: Sample) -> Sample:
        parts = [replace(rows.parts[0], subjects=labels.codes)]
        return replace(rows, parts=parts, has_subjects=True)

    def split(fold: int) -> Split:
        """The training side goes without, so that each fold is trained as the fit was."""
        training, test = folds.split(fold)
        return Split(training, with_subjects(test))

    return replace(data, sample=with_subjects(sample)), Folds(folds.count, split)


def splitter_folds(fit: Fit, data: Dataset, splitter: Splitter) -> list[Folds]:
    """The splits as runs. A new run starts with a split that scores some row again."""
    sample = data.rows_in_memory("A splitter", "Give folds= a number.")
    (part,) = sample.parts
    runs: list[list[Positions]] = []
    scored = np.zeros(len(part.codes), dtype=bool)
    for training, test in _splits(fit, part, splitter):
        _check_apart(part, training, test)
        if not runs or scored[test].any():
            runs.append([])
            scored[:] = False
        runs[-1].append((training, test))
        scored[test] = True
    if not runs:
        raise DiscriminantError("The splitter in folds= gave no rows to score. Use another.")
    return [_as_folds(sample, run) for run in runs]


def _splits(fit: Fit, part: Part, splitter: Splitter) -> list[Positions]:
    """The splitter sees the rows in use: the groups as its y, and any subjects as its groups."""
    used = np.flatnonzero(part.codes >= 0)
    subjects = None
    if fit.origin.subject is not None:
        subjects = fit.origin.source.series(fit.origin.subject).to_numpy()[used]
    elif part.subjects is not None:
        subjects = part.subjects[used]
    try:
        with warnings.catch_warnings():
            # A splitter that ignores the subjects is refused if it splits one.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(splitter.split(used[:, None], part.codes[used], subjects))
        return [(used[training], used[test]) for training, test in splits if len(test)]
    except (ValueError, TypeError, IndexError) as error:
        raise DiscriminantError(
            f"The splitter in folds= cannot split the {len(used):,} rows in use ({error}). A "
            "splitter by groups needs a fit with subject=. Or give folds= a number or a column."
        ) from None


def _check_apart(part: Part, training: Array, test: Array) -> None:
    if np.isin(test, training).any():
        raise DiscriminantError(
            "The splitter in folds= scores rows that it also trains on. Use another."
        )
    if part.subjects is not None and np.isin(part.subjects[test], part.subjects[training]).any():
        raise _splits_a_subject("Use StratifiedGroupKFold, or give folds= a number.")


def _as_folds(sample: Sample, splits: list[Positions]) -> Folds:
    (part,) = sample.parts
    frequencies = part.frequencies()

    def only(positions: Array) -> Sample:
        times = np.bincount(positions, minlength=len(frequencies))
        return sample.with_parts([part.counted(times * frequencies)])

    return Folds(
        len(splits), lambda fold: Split._make(map(only, splits[fold])), complementary=False
    )


def _splits_a_subject(remedy: str) -> DiscriminantError:
    return DiscriminantError(
        "folds= puts rows of one subject on both sides of a split, so the errors would be too low. "
        + remedy
    )


class Tested(NamedTuple):
    """`row_labels` cover every row of the test set, if their scores are kept."""

    estimate: Estimate
    row_labels: pd.Index | None
    notes: list[str]


class _Chunk(NamedTuple):
    tallies: list[Tally]
    has_subjects: bool


class _Keeper:
    """Keeps the scores of a frame or a stream, which cannot be read again, up to a limit."""

    def __init__(self, groups: int) -> None:
        self.blocks: list[Scored] = []
        self.indexes: list[pd.Index] = []
        self._groups = groups
        self._rows = 0

    @property
    def is_full(self) -> bool:
        return self._groups > 2 and self._rows * self._groups > _MOST_SCORES_KEPT

    def begin_chunk(self, index: pd.Index) -> Callable[[Scored], None]:
        """The function that keeps this chunk's blocks."""
        start = self._rows
        self._rows += len(index)
        self.indexes.append(index)
        if self.is_full:
            self.blocks.clear()
            self.indexes.clear()
            return lambda scored: None

        def keep(scored: Scored) -> None:
            rows = scored.rows._replace(positions=scored.rows.positions + start)
            self.blocks.append(without_values(scored._replace(rows=rows)))

        return keep

    def in_order(self) -> list[Scored]:
        """Threads finish their blocks in any order."""
        return sorted(self.blocks, key=lambda scored: scored.rows.positions[0])


def score_test_set(fit: Fit, data: Any, group: Any, weights: Any) -> Tested:
    classifier = fit.classifier
    rule = fit.rule
    holdout = Holdout(
        data,
        fit.origin,
        classifier.columns,
        group,
        weights,
        fit.specification.uses_missing,
    )
    keeper = None if is_dask(data) else _Keeper(len(fit.groups))

    def of_chunk(part: Part, index: pd.Index) -> _Chunk:
        keep = keeper and keeper.begin_chunk(index)

        def count(scored: Scored, rule: Rule) -> Tally:
            if keep:
                keep(scored)
            return tally(scored, rule)

        return _Chunk(_score_part(classifier, rule, count, part), part.subjects is not None)

    chunks, dropped = holdout.map(of_chunk)
    scan: Scan | None = None
    index = None
    if keeper is None:
        scan = partial(_read_again, holdout, classifier, rule)
    elif keeper.blocks:
        scan = replaying([(scored, rule) for scored in keeper.in_order()])
        index = keeper.indexes[0].append(keeper.indexes[1:])
    run = total([one for chunk in chunks for one in chunk.tallies], rule, scan)
    if not run.confusion.any():
        raise DiscriminantError(
            "The test set has no row with both a group and every predictor. Fill in the missing "
            "values."
        )
    has_subjects = all(chunk.has_subjects for chunk in chunks)
    unknown_subjects = fit.data.has_subjects and not has_subjects
    estimate = Estimate(run.matrix, rule, [run], keeper is None, has_subjects, unknown_subjects)
    return Tested(estimate, index, _notes(fit, estimate, dropped))


def _notes(fit: Fit, estimate: Estimate, dropped: int) -> list[str]:
    notes = [f"Rows dropped for missing values: {dropped:,}."] if dropped else []
    absent = np.isnan(estimate.matrix[:, 0])
    if absent.any():
        names = listing(fit.groups.where(absent).values)
        notes.append(f"The test set has no rows of {names}; totals cover the rest.")
    if estimate.unknown_subjects:
        notes.append(
            "There are no confidence intervals, since the test set's subjects are not known. It "
            "needs the column that subject= named in the fit."
        )
    return notes


def _read_again[Answer](
    holdout: Holdout, classifier: Classifier, rule: Rule, use: Use[Answer]
) -> list[Answer]:
    chunks, _ = holdout.map(lambda part, _: _score_part(classifier, rule, use, part))
    return [answer for answers in chunks for answer in answers]


def _score_part[Answer](
    classifier: Classifier, rule: Rule, use: Use[Answer], part: Part
) -> list[Answer]:
    def of_block(block: Block) -> Answer:
        scores = classifier.score(classifier.own(block.values), rule.detail)
        if scores.unusable() is not None:
            raise NotFinite
        return use(Scored(block, scores), rule)

    return part.scan(of_block, len(rule.priors))
