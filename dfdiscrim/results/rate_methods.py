"""Choosing and running a method of estimating error rates."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from dfdiscrim.arguments import one_of, whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.decision.normal_theory import fisher_matrix
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.inference import repeats, resampling, roc
from dfdiscrim.inference.counting import Run
from dfdiscrim.inference.estimate import Estimate, Evidence, resampled_estimate
from dfdiscrim.inference.expected import expected_matrix
from dfdiscrim.options import position_of
from dfdiscrim.progress import progress
from dfdiscrim.results.fold_options import Splitter, column_folds, splitter_folds
from dfdiscrim.results.holdout_rates import score_test_set
from dfdiscrim.results.rates import ErrorRates
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.refits import fold_count, make_folds
from dfdiscrim.training.simulation import simulated_log_densities, theoretical_matrix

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
_SUBJECTS_LEFT_OUT = "leave-one-subject-out"
_MOST_FOLDS = 20_000
_MOST_REPEATS = 10_000
_DRAWS_FOR_CURVE = 2**16


@dataclass(frozen=True)
class Request:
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


def estimate_rates(fit: Fit, request: Request) -> ErrorRates:
    request = replace(request, seed=whole("seed", request.seed, 0))
    method = _named_method(request)
    positive = read_positive(request.positive, fit.groups)
    if method is None:
        method, found = _by_default(fit, request)
    else:
        found = _by_method(fit, method, request)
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


def _named_method(request: Request) -> str | None:
    """The method that the arguments call for, or None if they leave it open."""
    method = request.method
    wants_folds = request.folds is not None or request.repeats is not None
    if request.data is not None:
        is_test = method is None or (isinstance(method, str) and method == "test")
        if not is_test or wants_folds:
            raise DiscriminantError(
                "data= scores a test set, so it takes no method, folds or repeats. Leave one out."
            )
        return "test"
    if request.group is not None or isinstance(method, pd.DataFrame):
        raise DiscriminantError("Pass a test set by name, as error_rates(data=frame).")
    if request.weights is not None:
        raise DiscriminantError(
            "weights= counts the rows of a test set. Pass one as data=, or give the training rows' "
            "weights to discriminant()."
        )
    if method is None:
        return "kfold" if wants_folds else None
    if one_of("method", method, get_args(Method)) != "kfold" and wants_folds:
        name = "repeats" if request.folds is None else "folds"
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


def _by_default(fit: Fit, request: Request) -> tuple[str, _Found]:
    _need_rows_or_theory(fit)
    if fit.data.sample is None:
        return "normal", _by_theory(fit, "normal", request.seed)

    def by_folds() -> _Found:
        """Printing a summary, saving it and asking for its rates train the folds only once."""
        key = (fit.rule, request.seed)
        return fit.held_out.remember_latest("rates", key, lambda: _by_folds(fit, request))

    if fit.held_out.by_folds:
        return "kfold", by_folds()
    if not resampling.has_bounds_from_margins(fit.rule):
        return "loo", _by_leaving_out(fit, request.seed)
    try:
        return "kfold", by_folds()
    except DiscriminantError:  # a tiny group can spare one row, but not a fold of them
        found = _by_leaving_out(fit, request.seed)
        note = (
            "The groups are too small for folds, which would check the doubtful bounds afresh. "
            "These are the rows that set them."
        )
        return "loo", found._replace(notes=(note,))


def _by_method(fit: Fit, method: str, request: Request) -> _Found:
    if method != "test":
        _need_rows_or_theory(fit)
    if method in _THEORIES:
        return _by_theory(fit, method, request.seed)
    if method == "test":
        evidence, index, notes = score_test_set(fit, request.data, request.group, request.weights)
        estimate = Estimate(evidence.run.matrix, fit.rule, evidence)
        return _Found(estimate, "test set", tuple(notes), index)
    sample = fit.data.rows(f'error_rates("{method}")', _WITHOUT_ROWS)
    if method == "loo":
        return _by_leaving_out(fit, request.seed)
    if method == "kfold":
        return _by_folds(fit, request)
    if method == "bootstrap":
        return _by_bootstrap(fit, whole("draws", request.draws, 1), request.seed)
    run = resampling.apparent(fit.classifier, sample, fit.rule)
    evidence = Evidence(run, [run], sample.lazy, sample.has_subjects)
    return _Found(Estimate(run.matrix, fit.rule, evidence), "apparent", (_OPTIMISTIC,), _index(fit))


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
    has_subjects = fit.origin.has_subjects
    if has_subjects and fold_count(fit.data) == len(fit.data.subjects.ids):
        run = resampling.from_held_out(fit.held_out, fit.rule)
    else:
        run = resampling.left_out(fit.held_out, fit.rule)
    estimate = resampled_estimate(
        fit.classifier, fit.data, fit.rule, [run], in_folds=False, seed=seed
    )
    notes: tuple[str, ...] = ()
    if resampling.has_bounds_from_margins(fit.rule):
        notes = (
            'The bounds were set from these same margins. error_rates("kfold") checks them afresh.',
        )
    return _Found(
        estimate, _SUBJECTS_LEFT_OUT if has_subjects else "leave-one-out", notes, _index(fit)
    )


def _by_bootstrap(fit: Fit, draws: int, seed: int) -> _Found:
    """Draws score a row many times or never, so figures about rows use the held-out scores."""
    data = fit.data.for_refits(fit.specification.needs_group_scatter)
    matrix = resampling.bootstrap(fit.classifier, data, fit.rule, draws, seed)
    run = resampling.from_held_out(fit.held_out, fit.rule)
    in_folds = fit.held_out.by_folds
    held_out = resampled_estimate(
        fit.classifier, fit.data, fit.rule, [run], in_folds=in_folds, seed=seed
    )
    note = f"Posteriors, and what follows from them, are by {fit.held_out.name}."
    return _Found(replace(held_out, matrix=matrix), ".632+ bootstrap", (note,), _index(fit))


def _by_folds(fit: Fit, request: Request) -> _Found:
    choice = request.folds
    data = fit.data.for_refits(fit.specification.needs_group_scatter)
    notes: tuple[str, ...] = ()
    if choice is None or isinstance(choice, int | float | np.number):
        data = resampling.gathered_if_small(data)
        runs, count = _random_runs(fit, data, request)
        is_cut_short = request.repeats is None and len(runs) == 1
        if is_cut_short and repeats.is_lottery(runs[0], data, count, fit.rule.priors):
            notes = (_ONE_RUN,)
    elif request.repeats is not None and whole("repeats", request.repeats, 1) > 1:
        raise DiscriminantError(
            "repeats= draws the folds anew, and these folds are laid down. Give folds= a number, "
            "or use a splitter that repeats."
        )
    elif isinstance(choice, Splitter):
        splits = splitter_folds(fit, data, choice)
        validate = partial(resampling.cross_validated, fit.specification, data, rule=fit.rule)
        runs = [validate(folds, complementary=False) for folds in splits]
        count = splits[0].count
    else:
        labelled, folds = column_folds(fit, data, choice)
        runs = [resampling.cross_validated(fit.specification, data, folds, fit.rule)]
        count = folds.count
        data = labelled
    description = f"{count}-fold cross-validation" if count > 1 else "a held-out split"
    if fit.origin.has_subjects and count == len(data.subjects.ids):
        description = _SUBJECTS_LEFT_OUT
    if len(runs) > 1:
        description += f", {len(runs)} repeats"
    estimate = resampled_estimate(
        fit.classifier, data, fit.rule, runs, in_folds=True, seed=request.seed
    )
    return _Found(estimate, description, notes, _index(fit))


def _random_runs(fit: Fit, data: TrainingSet, request: Request) -> tuple[list[Run], int]:
    """The runs, and the number of folds in each."""
    rule = fit.rule
    seed = request.seed
    counts = data.moments.counts
    asked = request.folds
    if asked is not None:
        asked = whole("folds", asked, 2, min(counts.sum(), _MOST_FOLDS))
    wanted = None
    if request.repeats is not None:
        wanted = whole("repeats", request.repeats, 1, _MOST_REPEATS)
    default_count = fold_count(data, None)
    count = fold_count(data, asked)

    def again(seed: int) -> Run:
        folds = make_folds(data, count, seed)
        return resampling.cross_validated(fit.specification, data, folds, rule)

    is_random = repeats.are_random(data, count)
    has_same_folds = fit.held_out.by_folds and count == default_count and not (is_random and seed)
    is_same_sample = data.sample is not None and data.sample.lazy == _is_lazy(fit)
    if has_same_folds and is_same_sample and not resampling.learns_from_rows(rule):
        first = resampling.from_held_out(fit.held_out, rule)
    else:
        first = again(seed)
    if not is_random:
        return [first], count
    if wanted is not None:
        numbers = progress(range(1, wanted), wanted - 1, "repeats")
        return [first, *(again(repeats.seed_of_run(seed, number)) for number in numbers)], count
    if not repeats.is_lottery(first, data, count, rule.priors):
        return [first], count
    most = repeats.most_runs(fit.classifier, data, rule, count)
    figure = partial(repeats.total_error, priors=rule.priors)
    return repeats.until_steady(first, again, figure, most, seed), count


def _is_lazy(fit: Fit) -> bool:
    return fit.data.sample is not None and fit.data.sample.lazy


def _index(fit: Fit) -> pd.Index | None:
    return None if _is_lazy(fit) else fit.source.frame.index
