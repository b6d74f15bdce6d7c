"""The ROC curve and the area under it."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from dfdiscrim import discriminant


def two_groups(random, size, distance, p=3):
    frame = pd.DataFrame(random.normal(size=(2 * size, p))).add_prefix("x")
    frame["g"] = np.arange(2 * size) % 2
    return frame.assign(x0=frame.x0 + distance * frame.g)


@pytest.mark.parametrize("options", [{}, {"covariance": np.diag([1.0, 4.0])}])
def test_leave_one_out_area_is_that_of_leaving_each_pair_out(small, options):
    small.loc[7, ["x", "y"]] = small.loc[3, ["x", "y"]]  # a tie between the groups
    wins = []
    for pair in map(list, itertools.product(range(7), range(7, 12))):
        refit = discriminant("g ~ x + y", small.drop(index=pair), **options)
        first, second = refit.predict_proba(small.loc[pair])["a"]
        wins.append(0.5 if np.isclose(first, second) else first > second)
    assert discriminant("g ~ x + y", small, **options).error_rates().auc == approx(np.mean(wins))


def test_without_signal_the_area_is_a_half():
    random = np.random.default_rng(0)
    all_rates = [
        discriminant("g ~ .", two_groups(random, 15, 0, p=1)).error_rates() for _ in range(400)
    ]
    pooled = [np.trapezoid(r.roc["sensitivity"], 1 - r.roc["specificity"]) for r in all_rates]
    assert np.mean([rates.auc for rates in all_rates]) == approx(0.5, abs=0.02)
    assert np.mean(pooled) < 0.45


def test_folds_compare_only_their_own_rows():
    data = two_groups(np.random.default_rng(0), 18, 1)
    folds = np.arange(36) // 12
    rates = discriminant("g ~ .", data).error_rates(folds=folds)
    areas = [roc_auc_score(data.g[folds == f], rates.posteriors[1][folds == f]) for f in range(3)]
    assert rates.auc == approx(np.mean(areas))


@pytest.mark.parametrize("by_column", [False, True])
def test_subjects_of_one_group_each_are_paired_in_new_folds(by_column):
    random = np.random.default_rng(0)
    areas = []
    for _ in range(40):
        animals = two_groups(random, 2, 0, p=1).assign(animal=range(4))
        data = pd.concat([animals] * 4)
        data["x0"] += random.normal(0, 0.3, 16)
        fit = discriminant("g ~ x0", data, subject=None if by_column else "animal")
        areas.append(fit.error_rates(folds="animal").auc)
    assert np.mean(areas) == approx(0.5, abs=0.12)


def test_a_subject_in_both_groups_is_not_compared_with_itself():
    random = np.random.default_rng(0)
    data = two_groups(random, 20, 1, p=1).assign(patient=np.arange(40) // 2)
    data["x0"] = data.g + random.normal(0, 3, 20)[data.patient] + random.normal(0, 0.05, 40)
    area = discriminant("g ~ x0", data, subject="patient").error_rates().auc
    assert area == approx(roc_auc_score(data.g, data.x0), abs=0.05)


@pytest.mark.parametrize("positive", ["a", "b"])
def test_the_points_are_those_of_the_posteriors(small, positive):
    fit = discriminant("g ~ x", small, priors=[0.3, 0.7])
    rates = fit.error_rates("apparent", positive=positive)
    posteriors = fit.predict_proba()[positive]
    false_alarms, hits, thresholds = roc_curve(
        small.g == positive, posteriors, drop_intermediate=False
    )
    assert_allclose(rates.roc, np.column_stack([thresholds, hits, 1 - false_alarms]), atol=1e-12)


def test_confidence_intervals_on_a_large_test_set_are_delongs():
    random = np.random.default_rng(0)
    test = two_groups(random, 3000, 1.5, p=1)
    fit = discriminant("g ~ x0", two_groups(random, 30, 1.5, p=1))
    ranks = stats.rankdata(test.x0) - test.groupby("g").x0.rank()
    margin = 1.96 * np.sqrt((ranks / 3000).groupby(test.g).var().sum() / 3000)
    area, low, high = fit.error_rates(data=test).intervals.loc["auc"]
    assert [area - low, high - area] == approx([margin, margin], rel=0.1)


def test_a_perfect_area_keeps_an_open_interval():
    fit = discriminant("g ~ .", two_groups(np.random.default_rng(0), 10, 20))
    area, low, high = fit.error_rates().intervals.loc["auc"]
    assert area == high == 1
    assert 0.7 < low < 0.9


def test_dask_thins_very_large_groups(monkeypatch):
    monkeypatch.setattr("dfdiscrim.validation.roc._MOST_ROWS_FROM_DASK", 1000)
    data = two_groups(np.random.default_rng(0), 4500, 1)
    rates = discriminant("g ~ .", dd.from_pandas(data, 3)).error_rates()
    assert len(rates.roc) < 2000
    assert rates.intervals.loc["auc", "ci_low"] < stats.norm.cdf(1 / np.sqrt(2))
    assert rates.auc == approx(roc_auc_score(data.g, data.x0), abs=0.02)
