"""Agreement with the stored output of reference/make_reference.R, and with published figures."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

from dfdiscrim import datasets, discriminant


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_posteriors(r, uneven, covariance):
    fit = discriminant("g ~ u + v + w", uneven, priors=r["priors"], covariance=covariance)
    assert_allclose(fit.predict_proba(), r[covariance]["posterior"], atol=1e-10)
    assert_allclose(fit.predict_proba(loo=True), r[covariance]["loo"], atol=1e-10)
    assert_allclose(fit.predict_log_proba(), np.log(r[covariance]["posterior"]), atol=1e-8)


def test_formulas_on_new_data_beyond_the_training_range(r, uneven):
    for formula, expected in r["formulas"].items():
        fit = discriminant(formula, uneven, priors=r["priors"])
        assert_allclose(fit.predict_proba(r["new"]), expected, atol=1e-8, err_msg=formula)


def test_poly_and_scale_give_rs_columns(r, uneven):
    expected = pd.DataFrame(r["poly"]).assign(v=(uneven.v - uneven.v.mean()) / uneven.v.std())
    assert_allclose(
        discriminant("g ~ poly(u, 3) + scale(v)", uneven).means, expected.groupby(uneven.g).mean()
    )


def test_tests_and_axes(r, uneven):
    fit = discriminant("g ~ u + v + w", uneven, priors=r["priors"])
    table = fit.manova().to_numpy()
    expected = np.array(r["manova"])
    assert_allclose(table[:, :4], expected[:, :4], rtol=1e-9)
    assert_allclose(table[:3, 4], expected[:3, 4], rtol=1e-9)
    assert table[3, 4] > expected[3, 4]  # R gives only a lower bound for Roy's
    assert_allclose(fit.univariate()["F"], r["one_way"])
    assert fit.univariate().loc["u", "F_remove"] == approx(r["remove_u"])
    assert_allclose(fit.canonical().coefficients.abs(), np.abs(r["scaling"]))
    assert_allclose(
        fit.hotelling()["pvalue_holm"], multipletests(fit.hotelling()["pvalue"], method="holm")[1]
    )


def test_a_term_of_several_columns_enters_as_one(r, uneven):
    steps = discriminant("g ~ u + f", uneven).stepwise("forward", enter=1, keep=["u"]).steps
    assert steps["term"].tolist() == ["f"]
    assert steps[["F", "pvalue"]].iloc[0].tolist() == approx(r["enter_f"])


def test_wilson_confidence_intervals(r, flies):
    assert flies.error_rates().by_group.loc["one", ["ci_low", "ci_high"]].tolist() == approx(
        r["wilson_2_of_11"]
    )


def test_iris_pairs_and_errors(iris):
    assert iris.hotelling()["D2"].tolist() == approx([89.86419, 179.38471, 17.20107], abs=1e-5)
    assert iris.anova(("setosa", "versicolor")).loc["Between", "F"] == approx(550.18889, abs=1e-5)
    assert iris.anova().loc[("setosa", "versicolor"), "df"].tolist() == [4, 144, 148]
    assert (50 * iris.error_rates().by_group["error"]).tolist() == approx([0, 2, 1])
    quadratic = discriminant("species ~ .", datasets.load_iris(), covariance="separate")
    assert quadratic.error_rates().total == approx(0.0267, abs=1e-4)


def test_iris_multivariate_tests(iris):
    table, box = iris.manova(), iris.box_m()
    assert table["statistic"].tolist() == approx(
        [0.02343863, 1.191899, 32.47732, 32.19193], rel=1e-6
    )
    assert table["F"].tolist() == approx([199.1453, 53.46649, 580.5321, 1166.957], rel=1e-6)
    assert table.loc["Hotelling-Lawley", "df_denom"] == 286
    assert [box.statistic, box.chi2, box.df, box.F] == approx(
        [146.663, 140.943, 20, 7.045], abs=1e-3
    )


def test_box_m_for_one_variable_is_near_the_variance_ratio_test(uneven):
    two = uneven[uneven.g.isin(["b", "c"])].groupby("g").head(20)
    ratio = stats.f(19, 19).cdf(two.u[two.g == "b"].var() / two.u[two.g == "c"].var())
    assert discriminant("g ~ u", two).box_m().pvalue_F == approx(
        2 * min(ratio, 1 - ratio), rel=0.005
    )


def test_iris_canonical_axes(iris):
    axes, data = iris.canonical(), datasets.load_iris()
    assert axes.eigenvalues.tolist() == approx([32.19193, 0.28539], abs=1e-5)
    second = axes.tests.loc["LD2", ["wilks", "F", "df_num", "df_denom", "chi2"]]
    assert second.tolist() == approx([0.77797, 13.794, 3, 145, 145.5 * np.log(1.28539)], abs=1e-3)
    assert axes.coefficients["LD1"].tolist() == approx(
        [-0.8293776, -1.5344731, 2.2012117, 2.8104603], abs=1e-7
    )
    assert axes.constants["LD1"] == approx(-2.105, abs=1e-3)
    both = pd.concat([data.drop(columns="species"), axes.scores()], axis=1)
    by_species = both.groupby(data.species)
    assert_allclose(axes.centroids, by_species.mean().iloc[:, 4:])
    assert_allclose(axes.total_structure, both.corr().iloc[:4, 4:])
    assert_allclose(axes.structure, (both - by_species.transform("mean")).corr().iloc[:4, 4:])


def test_iris_stepwise(iris):
    steps = iris.stepwise().steps
    assert steps["term"].tolist() == ["petal_length", "sepal_width", "petal_width", "sepal_length"]
    assert steps["F"].tolist() == approx([1180.161, 43.035, 34.569, 4.721], abs=1e-3)
    assert steps["wilks"].iloc[-1] == approx(0.02343863)
