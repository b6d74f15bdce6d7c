"""Confidence intervals for error rates. Their coverage is simulated in benchmarks/intervals.py."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import optimize, stats

from dfdiscrim import discriminant, from_statistics

CI = ["ci_low", "ci_high"]


def with_errors(sizes, errors):
    """A test set on which a cut-off at 0 makes so many errors in each of two groups."""
    wrong = np.concatenate([np.arange(size) < count for size, count in zip(sizes, errors)])
    groups = np.repeat([0, 1], sizes)
    return pd.DataFrame({"x": np.where(wrong == groups, -50.0, 50.0), "g": groups})


def cut_at_zero(**options):
    means = pd.DataFrame({"x": [-1, 1]}).rename_axis("g")
    return from_statistics(means, [[1]], **options)


def wilson(successes, trials):
    return list(stats.binomtest(successes, trials).proportion_ci(method="wilson"))


def test_equal_rates_give_wilsons_interval_for_all_rows():
    intervals = cut_at_zero().error_rates(data=with_errors([20, 20], [3, 3])).intervals
    assert intervals.index.tolist() == [
        "total",
        "accuracy",
        "auc",
        "sensitivity",
        "specificity",
        "ppv",
        "npv",
    ]
    assert intervals.loc["total", CI].tolist() == approx(wilson(6, 40))
    assert intervals.loc["accuracy", CI].tolist() == approx(wilson(34, 40))
    assert intervals.loc["sensitivity", CI].tolist() == approx(wilson(17, 20))


def test_the_totals_interval_ends_where_the_score_test_starts_to_reject():
    sizes = np.array([12, 90])
    errors = np.array([2, 30])
    priors = np.array([0.8, 0.2])
    rates = cut_at_zero(priors=priors).error_rates(data=with_errors(sizes, errors))
    for limit in rates.intervals.loc["total", CI]:

        def rates_at(second, limit=limit):
            return np.array([(limit - 0.2 * second) / 0.8, second])

        likeliest = optimize.minimize_scalar(
            lambda second, at=rates_at: -stats.binom.logpmf(errors, sizes, at(second)).sum(),
            bounds=(0.2, 0.45),
            options={"xatol": 1e-10},
        )
        null = rates_at(likeliest.x)
        spread = np.sqrt(priors**2 @ (null * (1 - null) / sizes))
        assert abs(rates.total - limit) / spread == approx(1.959964, abs=1e-4)


def test_at_a_low_prevalence_no_false_alarm_leaves_the_predictive_value_open():
    rates = cut_at_zero(priors=[0.999, 0.001]).error_rates(data=with_errors([50, 50], [0, 0]))
    value, low, high = rates.intervals.loc["ppv"]
    assert value == high == 1
    assert low == approx(0.001 / (0.001 + 0.999 * wilson(0, 50)[1]), rel=0.01)


@pytest.mark.parametrize("priors", [[1, 0], [1 - 1e-12, 1e-12], [0.5, 0.5]])
@pytest.mark.parametrize("method", ["loo", "kfold", "bootstrap", "apparent"])
def test_intervals_surround_their_estimates(small, priors, method):
    rates = discriminant("g ~ x + y", small, priors=priors).error_rates(method, draws=30)
    assert rates.intervals.dropna(how="all").eval("0 <= ci_low <= estimate <= ci_high <= 1").all()


@pytest.fixture
def calls(normal_frame):
    data = normal_frame([48, 48], 2, 0).sort_values("g", ignore_index=True)
    data["animal"] = data.index // 6
    data["x0"] += 3 * (data.g == "g01") + np.random.default_rng(1).normal(0, 0.8, 16)[data.animal]
    return data


def test_subjects_give_wilsons_interval_on_the_effective_count(calls):
    fit = discriminant("g ~ .", calls, subject="animal")
    wrong = (fit.predict() != calls.g)[calls.g == "g00"]
    rate = wrong.mean()
    count = np.clip(rate * (1 - rate) / wrong.groupby(calls.animal).mean().sem() ** 2, 8, 48)
    t = stats.t.ppf(0.975, 7)
    roots = np.roots([count + t**2, -2 * count * rate - t**2, count * rate**2])
    assert 8 < count < 48
    assert fit.error_rates(data=calls).by_group.loc["g00", CI].tolist() == approx(sorted(roots))


def test_a_column_of_folds_counts_as_subjects(calls):
    by_subject = discriminant("g ~ x0 + x1", calls, subject="animal").error_rates()
    by_column = discriminant("g ~ x0 + x1", calls).error_rates(folds="animal")
    assert_frame_equal(by_column.by_group, by_subject.by_group)
    assert_frame_equal(by_column.intervals.drop("auc"), by_subject.intervals.drop("auc"))


def test_a_test_set_without_its_subjects_gets_no_intervals(calls):
    rates = discriminant("g ~ .", calls, subject="animal").error_rates(data=calls.iloc[:, :3])
    assert rates.intervals[CI].isna().all(axis=None)
    assert "subjects are not known" in " ".join(repr(rates).split())


@pytest.mark.parametrize("subject", [None, "animal"])
def test_dask_gives_the_same_intervals(calls, subject):
    calls = calls.sample(frac=1, random_state=0, ignore_index=True)
    whole = discriminant("g ~ x0 + x1", calls, subject=subject)
    lazy = discriminant("g ~ x0 + x1", dd.from_pandas(calls, 3), subject=subject)
    assert_frame_equal(lazy.error_rates().intervals, whole.error_rates().intervals)
    expected = whole.error_rates(data=calls).intervals
    for test_set in (dd.from_pandas(calls, 3), iter([calls[:40], calls[40:]])):
        assert_frame_equal(whole.error_rates(data=test_set).intervals, expected)


def test_repeats_do_not_narrow_the_intervals(flies):
    rates = flies.error_rates(repeats=30)
    low, high = rates.intervals.loc["total", CI]
    assert high - low > np.ptp(wilson(round(22 * rates.total), 22))
