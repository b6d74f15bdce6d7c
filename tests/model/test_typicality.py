"""Typicality where it has no exact distribution, and where some columns are indicators."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError, discriminant, load


def own(typicality, rows):
    return typicality.to_numpy()[np.arange(len(rows)), typicality.columns.get_indexer(rows.g)]


@pytest.mark.parametrize(
    ("size", "columns", "options"),
    [
        (8, 3, {"shrinkage": 0.3}),
        (20, 30, {"shrinkage": 0.01}),
        (10, 600, {"shrinkage": "auto"}),
        (15, 6, {"covariance": "separate", "pooling": 0.5}),
    ],
)
def test_new_members_of_a_regularised_fit_are_uniform(normal_frame, size, columns, options):
    found = []
    for seed in range(30):
        rows = normal_frame([size + 60] * 2, columns, seed=seed)
        training = rows.groupby("g").head(size)
        new = rows.drop(index=training.index)
        found.append(own(discriminant("g ~ .", training, **options).typicality(new), new))
    assert np.mean(np.less(found, 0.05)) == approx(0.05, abs=0.025)
    assert np.mean(found) == approx(0.5, abs=0.06)


def test_a_trace_of_shrinkage_leaves_the_exact_distribution(normal_frame):
    rows = normal_frame([1500, 1500], 4)
    fitted = discriminant("g ~ .", rows, shrinkage=1e-6).typicality()
    assert_allclose(fitted, discriminant("g ~ .", rows).typicality(), atol=0.04)


def test_each_group_has_its_own_scale(normal_frame):
    rows = normal_frame([2000, 2000], 5, spread=0)
    rows.loc[rows.g == "g01", "x0":"x4"] *= 3
    found = own(discriminant("g ~ .", rows[:600], shrinkage=0.1).typicality(rows), rows)
    assert pd.Series(found < 0.1).groupby(rows.g).mean().tolist() == approx([0.1, 0.1], abs=0.04)


def test_new_subjects_are_as_typical_as_they_should_be(normal_frame):
    found = []
    for seed in range(10):
        animals = normal_frame([100, 100], 4, seed=seed)
        rows = animals.loc[animals.index.repeat(8)].reset_index(names="animal")
        rows.loc[:, "x0":"x3"] += np.random.default_rng(seed).normal(0, 0.3, (len(rows), 4))
        is_known = rows.animal.isin(animals.groupby("g").head(6).index)
        fit = discriminant("g ~ .", rows[is_known], subject="animal")
        found.append(own(fit.typicality(rows[~is_known]), rows[~is_known]))
    assert np.mean(np.less(found, 0.05)) < 0.08


def test_outlying_training_rows_do_not_fatten_the_tail(normal_frame):
    rows = normal_frame([100, 100], 6, seed=1)
    probe = rows[rows.g == "g00"].loc[:, "x0":"x5"].mean()
    probe["x5"] += 7
    for column, row in enumerate(range(0, 50, 10)):
        rows.iloc[row, column] += 60
    assert discriminant("g ~ .", rows, shrinkage=0.1).typicality(probe)["g00"].item() < 1e-4


def test_incomplete_rows_are_as_typical_as_whole_ones(normal_frame):
    rows = normal_frame([2000, 2000], 6)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < [0, *[0.3] * 5, 0])
    found = own(discriminant("g ~ .", rows[:400], missing="use").typicality(rows), rows)
    by_missing = pd.Series(found < 0.1).groupby(rows.isna().sum(axis=1)).mean()
    assert by_missing[:4].tolist() == approx([0.1] * 4, abs=0.04)


def test_the_distribution_is_saved_and_is_the_same_on_dask(normal_frame, tmp_path):
    rows = normal_frame([30, 40], 4)
    fit = discriminant("g ~ .", rows, shrinkage=0.2)
    fit.save(tmp_path / "model.json")
    expected = fit.classify(min_typicality=0.2)
    assert (expected.predicted == "atypical").equals(fit.typicality().max(axis=1) < 0.2)
    assert_frame_equal(load(tmp_path / "model.json").classify(rows, min_typicality=0.2), expected)
    lazy = discriminant("g ~ .", dd.from_pandas(rows, npartitions=3), shrinkage=0.2)
    assert_frame_equal(lazy.classify(rows, min_typicality=0.2), expected)


def test_without_held_out_scores_classify_leaves_typicality_out(normal_frame, tmp_path):
    rows = normal_frame([30, 40], 4)
    streamed = discriminant("g ~ .", iter([rows[:30], rows[30:]]), shrinkage=0.2)
    streamed.save(tmp_path / "model.json")
    one_subject = discriminant("g ~ .", rows.assign(animal=rows.g), subject="animal")
    for fit in (streamed, load(tmp_path / "model.json"), one_subject):
        assert "typicality" not in fit.classify(rows)
        with pytest.raises(DiscriminantError, match="training rows|only one subject"):
            fit.predict(rows, min_typicality=0.01)


@pytest.fixture(scope="module")
def rare_level():
    random = np.random.default_rng(0)
    count = 30_000
    is_rare = random.random(count) < 0.05
    group = random.integers(0, 2, count)
    return pd.DataFrame(
        {
            "g": group,
            "f": np.where(is_rare, "rare", "usual"),
            "b": is_rare,
            "dummy": is_rare.astype(float),
            "z": np.where(is_rare, 4, 2) + random.random(count),
            "x": 10 + 2 * is_rare + group + random.standard_normal(count),
            "y": random.standard_normal(count),
        }
    )


@pytest.mark.parametrize(
    "terms",
    [
        "f + x",
        "f * x",
        "f / x",
        "f / x + y",
        "C(f, Sum) / x",
        "b + x",
        "b * x",
        "I(z > 3) + x",
        "dummy + x",
        "dummy * x",
        "I(dummy + 1) + x",
    ],
)
@pytest.mark.parametrize("options", [{}, {"covariance": "separate"}])
@pytest.mark.usefixtures("two_threads")
def test_a_rare_level_is_flagged_no_more_than_the_others(rare_level, terms, options):
    fit = discriminant(f"g ~ {terms}", rare_level, **options)
    for loo in (False, True):
        flagged = pd.Series(own(fit.typicality(loo=loo), rare_level) < 0.01)
        assert flagged.groupby(rare_level.f).mean().tolist() == approx([0.01, 0.01], abs=0.007)
    outliers = rare_level.groupby("f").head(1).assign(x=30)
    assert (fit.predict(outliers, min_typicality=0.01) == "atypical").all()


@pytest.mark.usefixtures("two_threads")
def test_a_dummy_is_still_a_level_when_other_columns_have_missing_values(rare_level):
    rows = rare_level.assign(y=rare_level.y.mask(rare_level.index % 5 == 0))
    found = own(discriminant("g ~ dummy + x + y", rows, missing="use").typicality(), rows)
    assert pd.Series(found < 0.01).groupby(rows.f).mean().tolist() == approx([0.01] * 2, abs=0.007)


def test_given_the_levels_it_is_the_prediction_interval_of_a_regression(small):
    design = pd.get_dummies(small.g).assign(f=small.f == "v").to_numpy(float)
    slopes, squares = np.linalg.lstsq(design, small.x, rcond=None)[:2]
    row = np.array([1, 0, 1])
    variance = squares.item() / 9 * (1 + row @ np.linalg.solve(design.T @ design, row))
    expected = 2 * stats.t(9).sf(abs(8 - row @ slopes) / np.sqrt(variance))
    found = discriminant("g ~ f + x", small).typicality({"f": "v", "x": 8})
    assert found["a"].item() == approx(expected)


def test_indicators_alone_leave_no_typicality_to_measure(small):
    assert (discriminant("g ~ f", small, shrinkage=0.1).typicality() == 1).all(axis=None)
