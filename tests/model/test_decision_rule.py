"""Priors, costs, doubt and the other options of the decision rule."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from dfdiscrim import (
    DiscriminantError,
    DoubtfulBounds,
    bayes_rule,
    datasets,
    discriminant,
    from_statistics,
)

PROBE = {"x": 4.5, "y": 3}
COSTS = np.array([[0, 1, 5, 2], [3, 0, 1, 1], [1, 9, 0, 4], [2, 2, 7, 0]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"priors": {"b": 0.1, "a": 0.9}}, 0.8734419),
        ({"priors": pd.Series({"b": 0.1, "a": 0.9})}, 0.8734419),
        ({"priors": "proportional"}, 0.5177396),
        ({"priors": [0, 1]}, 0),
        ({"covariance": "separate"}, 0.3442438),
        ({"weights": [10] + [1] * 11}, 0.1531004),
    ],
)
def test_posterior(small, options, expected):
    assert discriminant("g ~ x + y", small, **options).predict_proba(PROBE)["a"].item() == approx(
        expected, abs=1e-7
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": [-0.1, 1.1]}, "negative"),
        ({"priors": {"a": 1}}, "no value for 'b'"),
        ({"priors": {"a": 0.5, "B": 0.5}}, "Did you mean 'b'"),
        ({"priors": [0.5, 0.6]}, "sum to 1"),
        ({"priors": "flat"}, "'proportional'"),
        ({"costs": {"a": 1}}, "no value for 'b'"),
        ({"costs": [0, 0]}, "free"),
        ({"costs": [[1, 1], [1, 0]]}, "diagonal"),
        ({"costs": [1, np.nan]}, "missing"),
        ({"doubt": 5}, "between 0 and 1"),
        ({"doubt": {"a": 0.05}}, "no value for 'b'"),
        ({"doubt": 0.05, "covariance": "separate"}, "0.1667"),
        ({"covariance": "full"}, "'separate'"),
        ({"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"pooling": 0.5}, "separate"),
        ({"shrinkage": 2}, "from 0 to 1"),
        ({"weights": [0.5] * 12}, "whole numbers"),
        ({"missing": "none"}, "'drop'"),
    ],
)
def test_faulty_options(small, options, cause):
    with pytest.raises(DiscriminantError, match=cause):
        discriminant("g ~ x + y", small, **options)


def test_rounded_priors(iris):
    assert iris.with_rule(priors=[0.33] * 3).priors.tolist() == approx([1 / 3] * 3)


def test_options_left_out_are_the_fits_own_and_none_is_off(small):
    fit = discriminant("g ~ x + y", small, costs={"a": 100, "b": 1}, doubt=0.01)
    assert fit.predict(PROBE).item() == "doubtful"
    assert fit.predict(PROBE, doubt=None).item() == "a"
    assert fit.predict(PROBE, doubt=None, costs=None).item() == "b"


def test_far_items(small):
    fit, far = discriminant("g ~ x + y", small), {"x": 20, "y": -10}
    assert fit.predict_proba(loo=True).iloc[7, 0] == approx(0.9273738, abs=1e-7)
    assert fit.typicality(far).iloc[0].tolist() == approx([3.857e-8, 1.419e-7], rel=1e-3)
    assert fit.predict(far, min_typicality=0.01, min_posterior=1).item() == "atypical"
    logs, distances = (
        method({"x": 1000, "y": -1000}).iloc[0] for method in (fit.predict_log_proba, fit.distances)
    )
    assert logs.tolist() == approx([(distances["b"] - distances["a"]) / 2, 0])


def test_tables_stay_square_and_doubtful_is_no_group(small):
    assert discriminant(
        "g ~ x + y", small, priors=[1, 0]
    ).error_rates().confusion.to_numpy().tolist() == [
        [7, 0],
        [5, 0],
    ]
    fit = discriminant("g ~ x + y", small.replace({"g": {"b": "doubtful"}}))
    for options in ({"doubt": 0.05}, {"min_posterior": 0.6}):
        with pytest.raises(DiscriminantError, match="Rename the group"):
            fit.predict(**options)


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_distances_and_least_expected_cost_by_brute_force(r, uneven, covariance):
    costs = pd.DataFrame(COSTS, list("abcd"), list("abcd")).iloc[::-1, [1, 0, 3, 2]]
    fit = discriminant(
        "g ~ u + v + w", uneven, priors=r["priors"], costs=costs, covariance=covariance
    )
    losses, table = np.array(r[covariance]["posterior"]) @ COSTS, fit.classify(min_posterior=0.6)
    assert table["provisional"].cat.codes.tolist() == losses.argmin(axis=1).tolist()
    assert_allclose(table["expected_cost"], losses.min(axis=1))
    assert (table["predicted"] == "doubtful").equals(table["posterior"] < 0.6)
    differences = uneven[list("uvw")] - fit.means.loc["c"]
    inverse = np.linalg.inv(
        fit.cov() if covariance == "pooled" else uneven[uneven.g == "c"][list("uvw")].cov()
    )
    assert_allclose(
        fit.distances()["c"], (differences.to_numpy() @ inverse * differences).sum(axis=1)
    )
    assert_allclose(fit.centours(), stats.chi2(3).sf(fit.distances()))
    assert fit.predict(rule="centour").tolist() == fit.distances().idxmin(axis=1).tolist()
    assert (fit.predict(min_typicality=0.3) == "atypical").equals(
        fit.typicality().max(axis=1) < 0.3
    )
    nested = {
        row: {column: cost for column, cost in costs.loc[row].items() if row != column}
        for row in costs.index
    }
    assert fit.predict(costs=nested).equals(fit.predict())


def test_known_covariance(small):
    fit = discriminant("g ~ x + y", small, covariance=np.diag([4, 1]))
    t2 = 35 / 12 * (np.diff(fit.means, axis=0) ** 2 / [4, 1]).sum()
    assert fit.hotelling()[["T2", "pvalue"]].iloc[0].tolist() == approx([t2, stats.chi2(2).sf(t2)])
    refit = discriminant("g ~ x + y", small[1:], covariance=np.diag([4, 1]))
    assert_allclose(fit.typicality(loo=True)[:1], refit.typicality(small[:1]))


def test_far_groups_need_no_zone(iris):
    zone = iris.doubtful_bounds(0.05, "rao").table().loc["setosa", "virginica"]
    assert zone.tolist() == [0, 0, 0]


def test_bounds_belong_to_their_groups(iris, flies):
    for bounds in (flies.doubtful_bounds(), DoubtfulBounds(lower=-1, upper=1)):
        with pytest.raises(DiscriminantError, match="groups"):
            iris.predict(doubt=bounds)
    with pytest.raises(DiscriminantError, match="lower <= upper"):
        DoubtfulBounds(lower=1, upper=0)


def worst_risk(fit, **options):
    return (fit.error_rates("normal", **options).matrix * fit.costs).sum(axis=1).max()


@pytest.mark.parametrize("costs", [None, [1, 1, 5]])
def test_minimax_for_iris_is_nearest_to_equal(iris, costs):
    fit = iris.with_rule(priors="minimax", costs=costs)
    two = from_statistics(iris.means[1:], iris.cov(), priors="minimax", costs=costs and costs[1:])
    assert worst_risk(fit) <= worst_risk(two) + 1e-4
    nearness = np.square(fit.priors - 1 / 3).sum()
    for step in itertools.permutations([0.004, -0.004, 0]):
        moved = fit.priors + np.array(step)
        assert (
            worst_risk(fit, priors=moved) > worst_risk(two) + 1e-4
            or np.square(moved - 1 / 3).sum() >= nearness
        )


@pytest.mark.parametrize("options", [{}, {"covariance": "separate"}, {"costs": COSTS}])
@pytest.mark.usefixtures("two_threads")
def test_minimax_reaches_the_bayes_risk(uneven, options):
    """No rule's worst risk is below any priors' Bayes risk, so meeting one proves the minimum."""
    fit = discriminant("g ~ u + v + w", uneven, priors="minimax", **options)
    assert worst_risk(fit) < fit.error_rates("normal").expected_cost + 4e-3 * fit.costs.max(
        axis=None
    )
    assert worst_risk(fit) < worst_risk(fit, priors="equal")


def test_bayes_rule_matches_the_normal_fit(iris):
    data = datasets.load_iris().drop(columns="species")
    populations = {
        group: stats.multivariate_normal(mean, iris.cov()) for group, mean in iris.means.iterrows()
    }
    rule, fit = (
        make(priors=[0.2, 0.3, 0.5], costs=[1, 9, 1])
        for make in (lambda **o: bayes_rule(populations, **o), iris.with_rule)
    )
    assert_allclose(rule.predict_proba(data), fit.predict_proba(), atol=1e-10)
    assert rule.predict(data).tolist() == fit.predict().tolist()
    assert rule.predict(data.iloc[0].to_numpy()).tolist() == ["setosa"]


def test_bayes_rule_for_counts_keeps_its_level():
    low, high, counts = stats.poisson(3), stats.poisson(6), np.arange(40)
    decided = bayes_rule({"low": low, "high": high}, doubt=0.05).predict(counts)
    assert counts[decided == "doubtful"].tolist() == list(
        range(int(high.ppf(0.05)), int(low.isf(0.05)) + 1)
    )
    with pytest.raises(DiscriminantError, match="impossible"):
        bayes_rule({"low": low, "high": high}).predict([-1])


def test_bayes_rule_minimax():
    rule = bayes_rule({0: stats.norm(0, 1), 1: stats.norm(2, 1)}, priors="minimax", costs=[3, 1])
    exact = from_statistics([[0], [2]], [[1]], priors="minimax", costs=[3, 1])
    assert_allclose(rule.priors, exact.priors, atol=5e-3)
    assert rule.predict([np.nan, 5]).isna().tolist() == [True, False]


@pytest.mark.usefixtures("two_threads")
def test_known_populations_attain_their_level():
    linear = from_statistics([[0], [1.5]], [[1]], doubt=0.05)
    quadratic = from_statistics([[0], [1.5]], {0: [[1]], 1: [[2]]}, doubt=0.05)
    for fit in (linear, quadratic):
        assert fit.error_rates().by_group["error"].tolist() == approx([0.05, 0.05], abs=2e-3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: discriminant(
            "species ~ sepal_width", datasets.load_iris(), priors="minimax", costs=[1, 2, 1]
        ),
        lambda: from_statistics(
            [[-0.1], [-0.6], [0.3], [-0.3]],
            {g: [[v]] for g, v in enumerate([3, 2, 2, 2])},
            priors="minimax",
        ),
    ],
)
@pytest.mark.usefixtures("two_threads")
def test_minimax_where_equal_priors_never_choose_a_group(make):
    fit = make()
    assert worst_risk(fit, priors="equal") > 0.9
    assert worst_risk(fit) < fit.error_rates("normal").expected_cost + 5e-3


def test_minimax_for_discrete_populations_takes_the_better_side_of_a_jump():
    rule = bayes_rule({"a": stats.bernoulli(0.1), "b": stats.bernoulli(0.7)}, priors="minimax")
    assert rule.predict([0, 1]).tolist() == ["a", "b"]


def test_ties_go_to_the_earlier_group_however_far_a_third_is():
    for third in (6, 7, 11.3, 1e9):
        fit = from_statistics([[0], [2], [third]], [[3]])
        assert fit.predict({0: [1, 1 + 1e-6]}).tolist() == [0, 1]


@pytest.mark.parametrize("means", [[[0], [0]], [[0], [0], [9]]])
def test_coinciding_means_are_always_doubtful(means):
    fit = from_statistics(means, [[1]], doubt=0.05)
    assert fit.predict({0: 0.3}).item() == "doubtful"
    assert fit.error_rates().by_group["doubtful"][:2].tolist() == approx([1, 1], abs=1e-4)


def test_bounds_from_another_model_promise_no_level(flies):
    bounds = flies.doubtful_bounds()
    assert (
        discriminant("race ~ .", datasets.load_flies(), doubt=bounds).doubtful_bounds().method
        == "loo+exact"
    )
    assert (
        discriminant("race ~ trait2", datasets.load_flies(), doubt=bounds).doubtful_bounds().method
        == "user"
    )


def test_an_unsorted_table_needs_priors_by_label():
    means = pd.DataFrame({"length": [12, 10]}, ["male", "female"])
    assert from_statistics(means, [[4]], [50, 5]).counts.to_dict() == {"female": 5, "male": 50}
    with pytest.raises(DiscriminantError, match="by label"):
        from_statistics(means, [[4]], priors=[0.9, 0.1])
