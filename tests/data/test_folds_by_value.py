"""Folds depend on the rows' values alone, and copies stay together."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import DiscriminantError, compare, discriminant
from dfdiscrim.data.folds import stratified
from dfdiscrim.families import Neighbors
from dfdiscrim.model import training


@pytest.fixture
def noise(normal_frame):
    return normal_frame([60, 60], 3, spread=0)


def fold_of_each_row(fit):
    held_out = [split.test.parts[0].frequencies() for split in stratified(fit._fit.data, 10, 0)]
    return np.argmax(held_out, axis=0)


@pytest.mark.parametrize("columns", [3, 200])
@pytest.mark.parametrize("subject", [None, "who"])
def test_order_names_and_units_leave_the_folds_alone(normal_frame, columns, subject):
    data = normal_frame([31, 31, 44], columns).sort_values("g")
    if subject:
        data["who"] = np.arange(106) // 3
    other = data.sample(frac=1, random_state=1).assign(x0=lambda frame: 1e6 + 7 * frame.x0)
    other["g"] = other.g.map({"g00": "z", "g01": "y", "g02": "x"})
    if subject:
        other["who"] = 100 - other.who
    fits = [discriminant("g ~ .", each, shrinkage=0.5, subject=subject) for each in (data, other)]
    first, second = (pd.Series(fold_of_each_row(f), d.index) for f, d in zip(fits, (data, other)))
    assert first.sort_index().tolist() == second.sort_index().tolist()
    if not subject:
        assert np.ptp(pd.crosstab(first, data.g).to_numpy(), axis=0).max() == 1


@pytest.mark.parametrize("as_weights", [False, True])
def test_copies_do_not_predict_each_other(noise, as_weights):
    doubled = noise.assign(n=2) if as_weights else pd.concat([noise, noise]).assign(n=1)
    single = discriminant("g ~ .", noise, family=Neighbors(1)).error_rates(repeats=2)
    rates = discriminant("g ~ .", doubled, family=Neighbors(1), weights="n").error_rates(repeats=2)
    assert rates.nobs == 240
    assert_frame_equal(rates.by_group, single.by_group)


def test_the_linear_rule_takes_folds_where_most_rows_are_copies(normal_frame):
    data = normal_frame([40, 40], 3)
    doubled = discriminant("g ~ .", pd.concat([data, data]))
    assert doubled.error_rates().method == "kfold"
    assert "copies" in doubled.error_rates("loo").summary().as_text()
    assert doubled.doubtful_bounds(0.05).guaranteed.tolist() == approx([2 / 41] * 2)
    assert discriminant("g ~ .", pd.concat([data, data[:10]])).error_rates().method == "loo"


def test_copies_do_not_make_a_group_large_enough_for_bounds(normal_frame):
    data = normal_frame([12, 12], 2).assign(n=2)
    with pytest.raises(DiscriminantError, match="19 distinct rows"):
        discriminant("g ~ .", data, weights="n", family=Neighbors(3), doubt=0.05)


@pytest.mark.parametrize("scale", [1, 10**7])
def test_a_frequency_table_is_dealt_copy_by_copy(scale):
    table = pd.DataFrame({"x": [0, 0, 1, 1], "g": list("abab"), "n": [800, 200, 300, 700]})
    fit = discriminant("g ~ x", table.assign(n=table.n * scale), weights="n", shrinkage=0.1)
    assert_allclose(fit.error_rates().by_group.error, [3 / 11, 2 / 9])


def test_a_table_without_signal_is_not_predicted():
    random = np.random.default_rng(0)
    totals = []
    for _ in range(12):
        data = pd.DataFrame({"x": random.integers(12, size=80), "g": np.repeat([0, 1], 40)})
        fit = discriminant("g ~ x", data, family=Neighbors(1))
        totals.append(fit.error_rates(repeats=1).total)
    assert np.mean(totals) == approx(0.5, abs=0.05)


def test_many_rows_keep_their_copies_together(normal_frame):
    data = normal_frame([21_000, 21_000, 4], 2)
    fit = discriminant("g ~ .", pd.concat([data, data[::-1]]))
    folds = fold_of_each_row(fit)
    assert (folds == folds[::-1]).all()
    assert len(set(folds[: len(data)][data.g == "g02"])) == 4
    assert_allclose(np.bincount(folds) / len(folds), 0.1, atol=0.005)
    assert fit._fit.data.is_mostly_copies
    assert not discriminant("g ~ .", data)._fit.data.is_mostly_copies


def test_the_bootstrap_of_a_tuned_rule_does_not_favour_narrow_settings(normal_frame):
    data = normal_frame([40, 40], 2, spread=0.6, seed=3)
    fit = discriminant("g ~ .", data, family="neighbors")
    assert fit.error_rates("bootstrap", draws=20).total == approx(fit.error_rates().total, abs=0.05)


def test_a_permutation_moves_a_row_with_its_copies(noise):
    single = discriminant("g ~ .", noise, shrinkage=0.1).permutation_test(draws=60)
    copied = discriminant("g ~ .", noise.assign(n=9), weights="n", shrinkage=0.1)
    assert copied.permutation_test(draws=60).null.std() == approx(single.null.std(), rel=0.35)


def test_compared_fits_keep_copies_together(noise):
    doubled = pd.concat([noise, noise], ignore_index=True)
    fits = {k: discriminant("g ~ .", doubled, family=Neighbors(k)) for k in (1, 9)}
    assert compare(fits).total.min() > 0.35


def test_dask_may_give_its_rows_in_another_order_each_time(normal_frame, monkeypatch):
    monkeypatch.setattr("dfdiscrim.data.dataset._MOST_VALUES_GATHERED", 0)
    data = normal_frame([100, 100], 60, spread=0)
    steady = dd.from_pandas(data, npartitions=2)
    shuffling = steady.map_partitions(lambda frame: frame.sample(frac=1), meta=data[:0])
    rates = [
        discriminant("g ~ .", each, shrinkage=0.1).error_rates() for each in (steady, shuffling)
    ]
    assert_frame_equal(rates[0].confusion, rates[1].confusion)
    assert rates[1].total == approx(0.5, abs=0.1)


def test_dask_refuses_rows_that_are_not_those_of_the_fit(noise, tmp_path):
    noise.to_csv(tmp_path / "rows.csv", index=False)
    fit = discriminant("g ~ .", dd.read_csv(tmp_path / "rows.csv"))
    noise.assign(g=noise.g[::-1].to_numpy()).to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(DiscriminantError, match="no longer gives the rows that were fitted"):
        fit.error_rates()


@pytest.mark.parametrize("family", ["normal", "auto"])
def test_a_fold_without_a_column_decides_by_the_priors(family):
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 20), "x": 0.0, "y": 0.0})
    data.loc[0, "x"] = data.loc[20, "y"] = 1
    screened = discriminant("g ~ .", data, family=family).screen()
    assert screened.error_rates(repeats=2).total == approx(0.5, abs=0.05)
    assert "Screening kept" in screened.summary().as_text()


def test_one_pass_serves_every_held_out_figure(normal_frame, monkeypatch):
    trainings = []
    choose = training.choose
    monkeypatch.setattr(training, "choose", lambda *a, **k: trainings.append(1) or choose(*a, **k))
    data = normal_frame([36, 36], 3).sort_values("g").assign(who=np.arange(72) // 2)
    data.loc[::7, "x0"] = np.nan
    fit = discriminant("g ~ .", data, family="auto", missing="use", subject="who", doubt=0.1)
    fit = fit.calibrated()
    fit.summary(), fit.classify(data), fit.candidates(data), fit.casewise(), fit.proportions(data)
    fit.error_rates(min_typicality=0.01), fit.plot(), fit.canonical().plot(), fit.plot_doubt()
    assert len(trainings) == 11


@pytest.mark.parametrize("majority", [200, 30_000])
def test_an_oversampled_minority_counts_once(normal_frame, majority):
    data = normal_frame([majority, 25], 5)
    oversampled = pd.concat([data] + 7 * [data[data.g == "g01"]])
    fit = discriminant("g ~ .", oversampled, covariance="separate")
    assert fit.error_rates().method == "kfold"
    assert fit.doubtful_bounds(0.05).guaranteed["g01"] == approx(1 / 26)


def test_genotypes_of_groups_far_apart_are_equal_by_chance():
    random = np.random.default_rng(0)
    frequencies = np.repeat([0.05, 0.9], 300)
    data = pd.DataFrame(random.binomial(2, frequencies[:, None], (600, 4)), columns=list("abcd"))
    fit = discriminant("g ~ .", data.assign(g=frequencies > 0.5), shrinkage=0.1, doubt=0.05)
    assert fit.error_rates(repeats=1).total < 0.05


def test_a_table_of_groups_far_apart_keeps_its_counts():
    counts = [40, 30, 5, 5, 30, 40]
    table = pd.DataFrame({"x": [1, 2, 3, 3, 4, 5], "g": list("aaabbb"), "n": counts})
    fit = discriminant("g ~ x", table, weights="n")
    assert fit.error_rates().method == "loo"
    assert fit.permutation_test(draws=39).pvalue == 1 / 40


@pytest.mark.parametrize("size", [3, 12])
def test_a_group_of_one_row_leaves_the_other_copies_together(noise, size):
    alike = pd.concat(size * [noise[:1].assign(g="z", x0=9.0)])
    fit = discriminant("g ~ .", pd.concat([noise, noise, noise, alike]), family=Neighbors(1))
    rates = fit.error_rates(repeats=1)
    assert rates.nobs == 360 + size
    assert rates.by_group.error["z"] == 0
    assert rates.by_group.error.drop("z").min() > 0.3


def test_the_bootstrap_draws_a_row_with_its_copies(noise):
    fit = discriminant("g ~ .", noise.assign(n=3), weights="n", family=Neighbors(1))
    assert fit.error_rates("bootstrap", draws=20).total > 0.35


def test_copies_do_not_narrow_a_comparison(noise):
    def width(data):
        data = data.assign(level=data.x0.round())
        formulas = ["g ~ level", "g ~ x0 + x1 + x2"]
        table = compare({each: discriminant(each, data, shrinkage=0.1) for each in formulas})
        return (table.ci_high - table.ci_low).iloc[1]

    assert width(pd.concat([noise] * 9, ignore_index=True)) > 0.7 * width(noise)
