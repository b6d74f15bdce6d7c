"""Scoring many settings from shared work, against a fit of each."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

from dfdiscrim import DiscriminantError, discriminant
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.families import em
from dfdiscrim.families.auto import POOLINGS, Auto
from dfdiscrim.families.base import Setting, marginal_scores
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.families.normal import Normal
from dfdiscrim.families.trials import score_settings
from dfdiscrim.moments.missing import first_moments, marginal_distances_of_each
from dfdiscrim.moments.sample import Part, Sample, StoredRows


def draw(sizes, width, missing=0.0, seed=0):
    """Columns x rows of correlated values with a spread for each group, and the groups' codes."""
    random = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    values = random.standard_normal((width, len(codes))) * (1 + codes % 2)
    values += 2 * random.standard_normal(len(codes))
    values += np.random.default_rng(0).standard_normal((width, len(sizes)))[:, codes]
    values[1:][random.random((width - 1, len(codes))) < missing] = np.nan
    return values, codes


def fold_of(values, codes, weights=None):
    groups = codes.max() + 1
    part = Part(StoredRows(values), codes, weights)
    sample = Sample([part], groups, has_missing=bool(np.isnan(values).any()))
    variables = Variables.numeric(range(len(values)))
    moments = first_moments(sample, by_group=True)
    return Dataset(tuple(range(groups)), variables, moments, sample, resampled=True, trial=True)


def normal_settings(data):
    return [each for each in Auto().settings(data, CovarianceOptions()) if each.family == Normal()]


def fitted_apart(settings, data, values):
    scores = np.full((len(settings), len(data.groups), values.shape[1]), np.nan)
    for own, (family, covariance) in zip(scores, settings):
        try:
            densities = family.fit(data, covariance)
        except DiscriminantError:
            continue
        is_incomplete = np.isnan(values).any()
        own[:] = (
            marginal_scores(densities, values)[0]
            if is_incomplete
            else densities.log_densities(values)
        )
    return scores


def contrasts(scores):
    """Log densities without the term that all groups have in common."""
    return scores[..., 1:, :] - scores[..., :1, :]


def assert_scored_as_apart(data, values):
    settings = Auto().settings(data, CovarianceOptions())
    scores, refusals = score_settings(settings, data, values)
    expected = fitted_apart(settings, data, values)
    assert_allclose(contrasts(scores), contrasts(expected), rtol=1e-8, atol=1e-7)
    assert bool(refusals) == np.isnan(expected).any()


@pytest.mark.parametrize(
    ("sizes", "width"),
    [
        ([30, 40, 50], 5),
        ([20, 20], 1),
        ([20, 20], 2),
        ([40, 4], 6),
        ([30, 30, 1], 3),
        ([10, 10], 19),
        ([8, 9, 7], 60),
        ([8, 2, 1], 40),
        ([5] * 26, 4),
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_complete_rows_score_and_are_refused_as_in_separate_fits(sizes, width, weighted):
    values, codes = draw(sizes, width)
    units = np.logspace(-6, 6, width)[:, None]
    weights = 1.0 + np.arange(len(codes)) % 3 if weighted else None
    held_out, _ = draw([3] * len(sizes), width, seed=1)
    assert_scored_as_apart(
        fold_of((values + 1e3) * units, codes, weights), (held_out + 1e3) * units
    )


@pytest.mark.parametrize("width", [4, 50])
def test_a_column_that_is_constant_in_a_group_refuses_only_no_pooling(width):
    values, codes = draw([15, 15], width)
    values[0, codes == 0] = 3
    assert_scored_as_apart(fold_of(values, codes), values[:, ::5])


@pytest.mark.parametrize("width", [4, 50])
def test_a_far_row_keeps_its_precision(width):
    values, codes = draw([15, 15], width)
    far = values[:, :2].copy()
    far[0] = 1e12
    assert_scored_as_apart(fold_of(values, codes), far)


@pytest.mark.parametrize("width", [12, 80])
@pytest.mark.parametrize("pooling", [0.3, 1.0])
def test_tiny_shrinkages_are_accurate_on_spectra(width, pooling):
    """Brute force is by the singular values of the residuals, which does not square them."""
    random = np.random.default_rng(0)
    codes = np.arange(50) % 2
    shapes = np.linalg.qr(random.standard_normal((width, width)))[0] * np.logspace(0, -12, width)
    values = shapes @ (random.standard_normal((width, 50)) + codes / 2)
    data = fold_of(values[:, :40], codes[:40])
    shrinkages = [1e-8, 1e-6, 1e-4, 1e-2]
    blend = CovarianceOptions(separate=pooling < 1, pooling=pooling % 1)
    settings = [Setting(Normal(), replace(blend, shrinkage=amount)) for amount in shrinkages]

    expected = np.empty((len(shrinkages), 2, 10))
    residuals = values[:, :40] - data.moments.means.T[:, codes[:40]]
    for group, mean in enumerate(data.moments.means):
        root = residuals * np.sqrt((1 - pooling) * (codes[:40] == group) / 19 + pooling / 38)
        spread = np.linalg.norm(root, axis=1, keepdims=True)
        vectors, singular, _ = np.linalg.svd(root / spread)
        eigenvalues = np.pad(singular**2, (0, width - len(singular)))
        squares = np.square(vectors.T @ ((values[:, 40:] - mean[:, None]) / spread))
        for own, amount in zip(expected, shrinkages):
            shrunk = (1 - amount) * eigenvalues + amount
            log_determinant = np.log(shrunk).sum() + 2 * np.log(spread).sum()
            own[group] = -(1 / shrunk @ squares + log_determinant) / 2
    scores, _ = score_settings(settings, data, values[:, 40:])
    assert_allclose(contrasts(scores), contrasts(expected), rtol=1e-5, atol=1e-4)


def test_stacked_models_give_each_row_the_density_of_its_observed_columns():
    data = fold_of(*draw([30, 30], 5))
    values, _ = draw([6, 6], 5, missing=0.4, seed=1)
    options = [CovarianceOptions(separate=True, shrinkage=amount) for amount in (0, 0.2, 0.9)]
    gaussians = [estimate_gaussian(data, each) for each in options]
    for gaussian, found in zip(
        gaussians, marginal_distances_of_each(gaussians, values), strict=True
    ):
        for row, scores in zip(values.T, found.normal_log_densities().T):
            kept = ~np.isnan(row)
            expected = [
                scipy.stats.multivariate_normal(mean[kept], each.matrix[kept][:, kept]).logpdf(
                    row[kept]
                )
                for mean, each in zip(gaussian.means, gaussian.covariances)
            ]
            assert_allclose(scores - kept.sum() * np.log(2 * np.pi) / 2, expected)


@pytest.mark.parametrize(
    ("sizes", "width", "missing"), [([80, 80], 4, 0.15), ([40, 40], 6, 0.3), ([8, 8], 18, 0.1)]
)
@pytest.mark.parametrize("seed", [0, 1])
def test_shared_em_chooses_a_setting_that_exists_and_is_nearly_the_best(
    sizes, width, missing, seed
):
    data = fold_of(*draw(sizes, width, missing, seed))
    values, codes = draw([200, 200], width, missing, seed=9)
    settings = normal_settings(data)

    def brier(scores):
        return 2 * np.square(scipy.special.softmax(scores, axis=1)[:, 1] - codes).mean(axis=1)

    shared = brier(score_settings(settings, data, values)[0])
    apart = brier(fitted_apart(settings, data, values))
    assert apart[np.nanargmin(shared)] < np.nanmin(apart) + 0.02
    assert not np.isnan(shared[[each.covariance.shrinkage >= 0.05 for each in settings]]).any()


def test_one_run_of_em_serves_all_if_the_complete_rows_suffice(monkeypatch):
    runs = []

    def counted(*arguments):
        runs.append(arguments)
        return em.em_moments(*arguments)

    monkeypatch.setattr("dfdiscrim.families.estimation.em_moments", counted)
    values, codes = draw([60, 60], 4, missing=0.1)
    data = fold_of(values, codes)
    scores, refusals = score_settings(normal_settings(data), data, values)
    assert (len(runs), refusals) == (1, [])
    assert np.isfinite(scores).all()


def test_settings_whose_em_drifts_to_a_singular_covariance_are_refused():
    values, codes = draw([14, 14], 12, missing=0.25)
    data = fold_of(values, codes)
    shapes = [CovarianceOptions(separate=True, pooling=pooling) for pooling in POOLINGS]
    settings = [Setting(Normal(), shape) for shape in [CovarianceOptions(), *shapes]]
    assert np.isnan(fitted_apart(settings, data, values)).all()
    assert np.isnan(score_settings(settings, data, values)[0]).all()


def test_a_slow_drift_does_not_get_the_linear_rule_chosen():
    """In these folds the linear rule's EM moves by under 0.003 a step, and yet never settles."""
    random = np.random.default_rng(6)
    codes = np.arange(1540) % 2
    noise = random.normal(size=(1540, 6)) * np.exp(random.normal(size=(2, 6)) / 2)[codes]
    noise += 0.6 * random.normal(size=(2, 6))[codes]
    values = np.sqrt(0.1) * noise + np.sqrt(0.9) * random.normal(size=(1540, 1))
    values[random.random(values.shape) < 0.25] = np.nan
    data = pd.DataFrame(values).add_prefix("x").assign(g=codes)[:40]
    with pytest.raises(DiscriminantError, match="did not settle"):
        discriminant("g ~ .", data, missing="use")
    assert np.min(discriminant("g ~ .", data, missing="use", family="auto").shrinkage) > 0


@pytest.mark.parametrize("separate", [False, True])
def test_em_reaches_the_fixed_point_of_plain_steps_over_all_rows(separate):
    """The first group has no incomplete row, and the last has no complete one."""
    values, codes = draw([30, 60, 60], 4)
    rows = np.arange(30, 150)
    rows = rows[(rows >= 90) | (rows % 3 == 0)]
    values[rows % 4, rows] = np.nan
    fold = replace(fold_of(values, codes, weights=1.0 + np.arange(150) % 3), trial=False)
    options = CovarianceOptions(separate=separate, shrinkage=0.1)
    for data, tolerance in [(fold, 1e-5), (replace(fold, resampled=False), 1e-8)]:
        gaussian = estimate_gaussian(data, options)
        sizes = data.moments.counts if separate else data.moments.counts.sum()
        stepped = em.expected_moments(data.sample, gaussian, gaussian.df / sizes)
        assert_allclose(stepped.means, gaussian.means, atol=tolerance)
        assert_allclose(stepped.within / 300, gaussian.completed.within / 300, atol=tolerance)
