"""The robust family, against a t fit that is written out here and on data made to break it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError, datasets, discriminant, load
from dfdiscrim.families import Robust

SHAPES = pytest.mark.parametrize("covariance", ["pooled", "separate"])


def t_fit(values, codes, df):
    """EM with the divisor n, then the scaling by the median distance."""
    width = values.shape[1]
    members = np.eye(codes.max() + 1)[codes]
    weights = np.ones(len(values))
    for _ in range(1000):
        means = (members.T * weights) @ values / (weights @ members)[:, None]
        residuals = values - means[codes]
        scatter = (residuals.T * weights) @ residuals / len(values)
        distances = (residuals @ np.linalg.inv(scatter) * residuals).sum(axis=1)
        weights = (df + width) / (df + distances)
    return means, scatter * np.median(distances) / stats.chi2(width).median()


def disagreement(fit, other, rows):
    return (fit.predict(rows) != other.predict(rows)).mean()


def test_the_small_example(small):
    fit = discriminant("g ~ x + y", small, family="robust")
    assert fit.predict_proba({"x": 4.5, "y": 3})["a"].item() == approx(0.4471600, abs=1e-7)
    small.loc[2, "x"] = 30
    means = discriminant("g ~ x + y", small, family="robust").means
    assert means.loc["a"].tolist() == approx([2.841229, 2.782832], abs=1e-6)


@pytest.mark.parametrize("df", [1, 5, 30.5])
def test_the_estimates_are_those_of_a_t_fit(df):
    iris = datasets.load_iris()
    values = iris.drop(columns="species").to_numpy()
    codes = pd.factorize(iris.species)[0]
    pooled = discriminant("species ~ .", iris, family=Robust(df))
    means, matrix = t_fit(values, codes, df)
    assert_allclose(pooled.means, means, rtol=1e-7)
    assert_allclose(pooled.cov(), matrix, rtol=1e-6)
    separate = discriminant("species ~ .", iris, family=Robust(df), covariance="separate")
    assert_allclose(separate.cov("setosa"), t_fit(values[:50], codes[:50], df)[1], rtol=1e-6)


@SHAPES
@pytest.mark.parametrize("factor", [1e2, 1e6])
@pytest.mark.parametrize("columns", [["x0"], ["x0", "x1", "x2"]])
def test_several_outliers_in_a_small_group(normal_frame, covariance, factor, columns):
    clean = normal_frame([16, 20], 3, spread=2, seed=2)
    clean[["x0", "x1", "x2"]] += 10
    outliers = clean.index[clean.g == "g00"][:4]
    data = clean.copy()
    data.loc[outliers, columns] *= factor
    fit = discriminant("g ~ .", data, family="robust", covariance=covariance)
    without = discriminant("g ~ .", clean.drop(outliers), family="robust", covariance=covariance)
    assert_allclose(fit.means, without.means, atol=0.1)
    assert disagreement(fit, without, clean) == 0


def test_one_outlier_makes_no_column_redundant(normal_frame):
    clean = normal_frame([60, 60], 3, seed=1)
    clean[["x0", "x1", "x2"]] += 50
    data = clean.copy()
    data.loc[0, ["x0", "x1", "x2"]] *= 1e6
    fit = discriminant("g ~ .", data, family="robust")
    assert_allclose(fit.means, clean.groupby("g").mean(), atol=0.2)
    assert fit.error_rates().total < discriminant("g ~ .", clean).error_rates().total + 0.03


def test_selection_and_shrinkage_are_not_misled(normal_frame):
    clean = normal_frame([60, 60], 3, spread=0, seed=1)
    clean["x0"] += np.where(clean.g == "g00", 13, 10) + clean.x1
    data = clean.copy()
    data.loc[0, "x0"] *= 1e4
    assert "x0" in discriminant("g ~ .", data, family="robust").stepwise().means
    amount = discriminant("g ~ .", data, family="robust", shrinkage="auto").shrinkage
    assert amount == approx(discriminant("g ~ .", clean, shrinkage="auto").shrinkage, abs=0.02)


@SHAPES
@pytest.mark.parametrize("kind", ["dummy", "factor", "amount"])
def test_a_column_that_is_nearly_all_ties_keeps_its_variance(normal_frame, covariance, kind):
    data = normal_frame([150, 150], 2)
    is_rare = data.groupby("g").cumcount() < 5
    data["rare"] = {
        "dummy": is_rare.astype(float),
        "factor": np.where(is_rare, "a", np.where(data.index % 2, "b", "c")),
        "amount": np.where(is_rare, 1 + data.index / 300, 0),
    }[kind]
    group = "g00" if covariance == "separate" else None
    robust = discriminant("g ~ .", data, family="robust", covariance=covariance).cov(group)
    ordinary = discriminant("g ~ .", data, covariance=covariance).cov(group)
    assert_allclose(np.linalg.eigvalsh(robust), np.linalg.eigvalsh(ordinary), rtol=0.35)


def test_a_rare_level_with_a_large_effect_is_not_an_outlier(normal_frame):
    data = normal_frame([100, 100], 2)
    data["site"] = np.where(data.index < 8, "far", "near")
    data.loc[data.site == "far", "x0"] += 40
    fit = discriminant("g ~ .", data, family="robust")
    assert disagreement(fit, discriminant("g ~ .", data), data) < 0.03


def test_only_factors_give_the_ordinary_means(small):
    fit = discriminant("g ~ f", small, family="robust")
    assert_allclose(fit.means, discriminant("g ~ f", small).means)


def test_many_tiny_groups_keep_their_spread(normal_frame):
    data = normal_frame([3] * 30, 15)
    variances = np.diag(discriminant("g ~ .", data, family="robust").cov())
    assert variances.mean() == approx(1, abs=0.3)


def test_wide_data(normal_frame, tmp_path):
    clean = normal_frame([15, 15], 200, spread=0.3)
    data = clean.copy()
    data.loc[0, "x0"] = 1e6
    fit = discriminant("g ~ .", data, family="robust", shrinkage=0.5)
    assert_allclose(fit.cov(), discriminant("g ~ .", clean[1:], shrinkage=0.5).cov(), atol=0.15)
    fit.save(tmp_path / "model.json", rows=True)
    assert_allclose(load(tmp_path / "model.json").predict_proba(clean), fit.predict_proba(clean))


def test_partitions_agree_when_a_group_weighs_next_to_nothing(normal_frame):
    data = normal_frame([150, 12], 2)
    data.loc[data.g == "g01", ["x0", "x1"]] *= 200
    lazy = discriminant("g ~ .", dd.from_pandas(data, npartitions=2), family="robust")
    assert_allclose(lazy.means, discriminant("g ~ .", data, family="robust").means, rtol=1e-6)


def test_rows_that_nearly_all_lie_in_a_plane_are_explained(normal_frame):
    data = normal_frame([100, 100], 2)
    data["again"] = data.x0 + np.where(data.index < 4, 0.5, 0)
    with pytest.raises(DiscriminantError, match="in nearly all rows"):
        discriminant("g ~ .", data, family="robust")


@pytest.mark.parametrize("df", [0, -1, np.inf, np.nan, "auto", None, True])
def test_df_is_checked(df):
    with pytest.raises(DiscriminantError, match="df must be"):
        Robust(df)


@pytest.mark.parametrize("levels", [("a", "b"), (0, 1)])
def test_an_interaction_with_a_rare_reference_level(levels):
    random = np.random.default_rng(0)
    g = random.integers(0, 2, 8000)
    common = (random.random(8000) > 0.05).astype(int)
    x = 10 + 2 * common + g + random.normal(size=8000)
    data = pd.DataFrame(
        {"g": g, "f": np.take(levels, common), "x": x, "y": random.normal(size=8000)}
    )
    ordinary = discriminant("g ~ f * x + y", data)
    data.loc[0, "x"] *= 100
    robust = discriminant("g ~ f * x + y", data, family="robust")
    assert np.diag(robust.cov()) == approx(np.diag(ordinary.cov()), rel=0.08)
    assert (robust.predict(data) == ordinary.predict(data)).mean() > 0.98
