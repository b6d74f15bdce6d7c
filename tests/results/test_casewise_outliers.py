"""The casewise table, and the outliers that it and the summary name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import DiscriminantError, datasets, discriminant, load

COLUMNS = ["actual", "predicted", "wrong", "posterior", "runner_up", "runner_up_posterior"]
OF_DISTANCES = ["distance", "typicality", "outlier"]


@pytest.fixture
def flowers():
    return datasets.load_iris().rename(index="plant {}".format)


def outlier_table(fit):
    return next((table for table in fit.summary().tables if "expected" in table), None)


def test_training_rows_are_scored_as_by_refitting(uneven):
    cases = discriminant("g ~ u + v", uneven).casewise()
    assert cases.columns.tolist() == COLUMNS + OF_DISTANCES
    for row in uneven.index[::9]:
        refit = discriminant("g ~ u + v", uneven.drop(index=row))
        item = uneven.loc[[row]]
        ranked = refit.predict_proba(item).iloc[0].sort_values(ascending=False)
        case = cases.loc[row]
        assert [case.predicted, case.runner_up] == ranked.index[:2].tolist()
        assert [case.posterior, case.runner_up_posterior] == approx(ranked.iloc[:2].tolist())
        assert case.wrong == (ranked.index[0] != uneven.g[row])
        assert case.distance == approx(refit.distances(item).loc[row, case.actual])
        assert case.typicality == approx(refit.typicality(item).loc[row, case.actual])


def test_new_rows_keep_their_places_whatever_they_lack(flowers, tmp_path):
    fit = discriminant("species ~ .", flowers, doubt=0.02)
    new = flowers.iloc[[0, 1, 2, 3, 70]].copy()
    new.loc["plant 1", "species"] = None
    new.loc["plant 2", "sepal_width"] = None
    new.loc["plant 3", "sepal_width"] *= 10
    cases = fit.casewise(new)
    assert cases.predicted.equals(fit.predict(new))
    assert cases.wrong.tolist() == [False, pd.NA, pd.NA, False, False]
    assert cases.outlier.tolist() == [False, pd.NA, pd.NA, True, False]
    fit.save(tmp_path / "model.json")
    assert_frame_equal(load(tmp_path / "model.json").casewise(new), cases)
    lazy = fit.casewise(dd.from_pandas(new.reset_index(drop=True), npartitions=2))
    assert_frame_equal(lazy.compute(), cases.reset_index(drop=True))
    with pytest.raises(DiscriminantError, match="data="):
        load(tmp_path / "model.json").casewise()


def test_a_family_without_distances_keeps_the_columns(flowers):
    flowers.iloc[0, 0] *= 10
    fit = discriminant("species ~ .", flowers, family="neighbors")
    cases = fit.casewise()
    assert cases[OF_DISTANCES].isna().all(axis=None)
    assert cases[COLUMNS].notna().all(axis=None)
    assert outlier_table(fit) is None


@pytest.mark.parametrize(
    "options",
    [{}, {"covariance": "separate"}, {"shrinkage": 0.3}, {"family": "predictive"}],
    ids=str,
)
def test_a_misplaced_decimal_point_is_named_with_its_variable(flowers, options):
    assert outlier_table(discriminant("species ~ .", flowers, **options)) is None
    flowers.loc["plant 60", "petal_length"] = 35
    fit = discriminant("species ~ .", flowers, **options)
    table = outlier_table(fit)
    assert table.index.tolist() == ["plant 60"]
    assert table.iloc[0, :3].tolist() == ["versicolor", "petal_length", 35]
    assert table["expected"].item() == approx(3.5, abs=0.4)
    assert flowers.index[fit.casewise().outlier].tolist() == ["plant 60"]
    assert 'family="robust"' in str(fit.summary())


@pytest.mark.parametrize("size", [50, 20_000])
def test_outliers_do_not_mask_each_other(normal_frame, size):
    rows = normal_frame([size, size], 4)
    miscoded = rows.index % 8 == 0
    rows.loc[miscoded, "x2"] += 50
    cases = discriminant("g ~ .", rows).casewise()
    assert cases.typicality[miscoded].median() > 0.01
    assert cases.outlier.tolist() == miscoded.tolist()


def test_nor_do_they_in_wide_data(normal_frame):
    rows = normal_frame([20, 20], 500)
    rows.loc[[3, 4, 5, 6], "x7"] += 200
    table = outlier_table(discriminant("g ~ .", rows, shrinkage="auto"))
    assert table["variable"].to_dict() == dict.fromkeys([3, 4, 5, 6], "x7")


def test_weights_equal_repeated_rows(flowers):
    flowers.iloc[5, 1] *= 10
    weights = 1 + np.arange(150) % 3
    weighted = discriminant("species ~ .", flowers, weights=weights).casewise()
    repeated = discriminant("species ~ .", flowers.loc[flowers.index.repeat(weights)]).casewise()
    assert weighted.outlier.sum() == 1
    assert_frame_equal(weighted, repeated[~repeated.index.duplicated()])


@pytest.mark.parametrize(
    ("sizes", "columns", "options"),
    [([4, 9], 3, {}), ([9, 9], 4, {"covariance": "separate"}), ([12, 12], 40, {"shrinkage": 0.3})],
)
def test_clean_samples_seldom_have_an_outlier(normal_frame, sizes, columns, options):
    fits = (discriminant("g ~ .", normal_frame(sizes, columns, 1, n), **options) for n in range(60))
    assert sum(fit.casewise().outlier.any() for fit in fits) <= 2


def test_a_rare_level_is_not_an_outlier(normal_frame):
    rows = normal_frame([40, 40], 2)
    rows["f"] = np.repeat(list("abcd"), [71, 6, 2, 1])
    rows["x0"] += 30 * pd.factorize(rows.f)[0]
    assert not discriminant("g ~ .", rows).casewise().outlier.any()
    rows.loc[3, "x1"] = 40
    table = outlier_table(discriminant("g ~ f / x1 + x0", rows[:77]))
    assert table["variable"].to_dict() == {3: "f[a]:x1"}


def test_incomplete_rows_are_screened_on_what_they_have(flowers):
    flowers.iloc[::4, 0] = np.nan
    flowers.loc["plant 60", "petal_length"] = 35
    fit = discriminant("species ~ .", flowers, missing="use", shrinkage=0.05)
    assert outlier_table(fit)["variable"].to_dict() == {"plant 60": "petal_length"}
    assert fit.casewise(flowers).notna().all(axis=None)


def test_dask_says_nothing_of_outliers(normal_frame):
    rows = normal_frame([40, 40], 2)
    rows.loc[3, "x1"] = 40
    fit = discriminant("g ~ .", dd.from_pandas(rows, npartitions=2))
    assert "ild" not in str(fit.summary())
    assert_allclose(np.flatnonzero(fit.casewise(rows).outlier), [3])
