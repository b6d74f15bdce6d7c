"""From a Specification and a Dataset to a Classifier: the steps, tuning, and the fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.auto import POOLINGS
from dfdiscrim.families.base import Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.normal import Normal
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.rank_check import RankCheck
from dfdiscrim.model.resampling import Dealer, Predictions, Refits, default_folds
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.steps import ColumnMap, Step
from dfdiscrim.model.tuning import Trials, Tuning, best_of, choose

_MOST_SPREADS_APART = 1e50  # beyond this, squared distances on a known covariance may overflow


def resample(classifier: Classifier, data: Dataset, deal: Dealer | None = None) -> Predictions:
    """The held-out scores of the rows that gave this classifier. No work is done yet."""
    specification = classifier.specification
    refits = refits_of(specification, data, deal or partial(default_folds, specification))
    return Predictions(classifier, data, refits)


def refits_of(specification: Specification, data: Dataset, deal: Dealer) -> Refits:
    return Refits(partial(fit_classifier, specification), specification, data, deal)


def fit_classifier(specification: Specification, data: Dataset) -> Classifier:
    """The fit, its folds, its bootstrap draws and its permutations all come through here.

    Whatever is tuned also learns the temperature that suits its inner folds, by which folds that
    chose different settings pool their scores on one scale.
    """
    if empty := data.name_groups(data.moments.counts == 0):
        raise DiscriminantError(
            f"A fold leaves no rows of {empty} to train on. Use other folds, or drop the group."
        )

    # Learn the map of the columns, between two checks of their rank.
    trusted, usable = _checked(specification, data)
    column_map = usable
    steps: list[Step] = []
    temperature = 1.0
    for step in specification.steps:
        if len(column_map.columns):
            if step.is_tuned:
                step, temperature = _settled(step, replace(specification, steps=tuple(steps)), data)
            steps.append(step)
            column_map = column_map.then(step.learn(column_map.of_dataset(trusted)))
    if steps:
        _check_missing_values_stay_apart(specification, column_map)
        last = _rank_check(replace(specification, steps=()), column_map.of_dataset(trusted))
        column_map = column_map.then(last)

    # Choose the family's setting, and fit it.
    own = column_map.of_dataset(data)
    family = specification.family
    covariance = specification.covariance
    tuning = None
    if not (own.moments.width or own.moments.known):
        family = Normal()  # without a column, any family comes down to the priors and costs
    elif specification.is_tuned:
        (family, covariance), tuning, temperature = _tuned(specification, own)
    densities = family.fit(own, covariance)
    if data.resampled and specification.family.chooses_covariance and densities.gaussian is None:
        # The whole fit may have chosen a rule with distances, and ask them of its folds.
        densities = replace(densities, gaussian=densities.estimates)

    moments = (densities.estimates and densities.estimates.completed) or own.moments
    redundant = np.delete(np.arange(data.moments.width), usable.columns)
    return Classifier(
        specification,
        family,
        covariance,
        densities,
        own.of_moments(moments),
        column_map,
        redundant,
        tuning,
        temperature,
    )


def _checked(specification: Specification, data: Dataset) -> tuple[Dataset, ColumnMap]:
    """The rows that the family trusts, from which steps learn, and the columns usable in them."""
    trusted = specification.family.without_wild_rows(data, specification.covariance)
    return trusted, _rank_check(specification, trusted)


def _rank_check(specification: Specification, data: Dataset) -> ColumnMap:
    """Full rank is not asked of columns that have yet to go through steps."""
    moments = data.moments
    known = specification.covariance.known
    if known is not None:
        spreads = np.sqrt(np.einsum("gii->gi", known))
        if (np.ptp(moments.means, axis=0) > _MOST_SPREADS_APART * spreads).any():
            raise DiscriminantError(
                "The covariance is far too small for these means. Give both in the same units."
            )
    if known is not None or moments.known:
        return ColumnMap(np.arange(moments.width))

    shrinks = specification.covariance.shrinks
    if specification.family.chooses_covariance:
        shrinks = moments.width > moments.df
    within_groups = specification.family.uses_covariance or bool(specification.steps)
    return RankCheck(within_groups, full_rank=not (shrinks or specification.steps)).learn(data)


def _check_missing_values_stay_apart(specification: Specification, column_map: ColumnMap) -> None:
    if specification.uses_missing and column_map.matrix is not None:
        raise DiscriminantError(
            "A step that combines columns would spread one missing value over every variable. "
            'Fit with missing="drop".'
        )


def _settled(step: Step, earlier: Specification, data: Dataset) -> tuple[Step, float]:
    """The step's best setting, and its temperature. `earlier` has the steps ahead of it."""
    settings = step.settings(data)
    stand_in = _stand_in(earlier)
    refusals = []

    def score(training: Dataset, values: Array) -> Array:
        trusted, so_far = _checked(earlier.with_step(step), training)
        if not len(so_far.columns):  # the priors decide, whatever the setting
            return np.zeros((len(settings), len(data.groups), values.shape[1]))
        for each in earlier.steps:
            so_far = so_far.then(each.learn(so_far.of_dataset(trusted)))
        found = np.full((len(settings), len(data.groups), values.shape[1]), np.nan)
        for place, learned in enumerate(step.learn_each(settings, so_far.of_dataset(trusted))):
            column_map = so_far.then(learned)
            try:
                classifier = fit_classifier(stand_in, column_map.of_dataset(training))
            except DiscriminantError as error:
                refusals.append(error)
                break  # more variables would fail too
            variables = classifier.own(column_map.of_values(values))
            found[place] = classifier.score(variables).log_densities
        return found

    trials = Trials.of(data, score)
    if np.isnan(trials.brier).all():
        raise DiscriminantError(
            f"No setting of {step.name} can be chosen by holding rows out. {refusals[0]}"
        )
    best = best_of(trials.brier)
    return settings[best], trials.temperature(best)


def _stand_in(specification: Specification) -> Specification:
    """What each setting of a step is tried with. A normal rule stands in for one that tunes."""
    covariance = specification.covariance
    if specification.family.chooses_covariance:
        covariance = CovarianceOptions(shrinkage="auto")
    elif specification.tunes_pooling:
        covariance = replace(covariance, pooling=1.0)
    family = Normal() if specification.family.is_tuned else specification.family
    return Specification(family, covariance, uses_missing=specification.uses_missing)


def _tuned(specification: Specification, data: Dataset) -> tuple[Setting, Tuning, float]:
    """The family and covariance to fit, how they were chosen, and their temperature."""
    family = specification.family
    covariance = specification.covariance
    shapes = [covariance]
    if specification.tunes_pooling:
        shapes = [replace(covariance, pooling=pooling) for pooling in POOLINGS]
    settings = [setting for shape in shapes for setting in family.settings(data, shape)]
    if specification.uses_missing:
        settings = [setting for setting in settings if setting.family.has_marginals]

    def columns_of(part: Dataset) -> Array:
        return _checked(specification, part)[1].columns

    return choose(settings, data, columns_of, prefer_linear=family.chooses_covariance)
