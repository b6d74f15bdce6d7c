"""Stepwise selection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import (
    DiscriminantError,
    DiscriminantWarning,
    discriminant,
    load,
)


def test_selection_on_noise_is_not_optimistic(normal_frame):
    honest, selected_first = [], []
    for seed in range(12):
        data = normal_frame([30, 30], 30, 0, seed)
        selected = discriminant("g ~ .", data).stepwise()
        honest.append(
            [selected.error_rates(method, draws=20).total for method in (None, "bootstrap")]
        )
        selected_first.append(
            discriminant(" + ".join(selected.means.columns), data, "g").error_rates().total
        )
    assert np.mean(honest, axis=0) == approx([0.5, 0.45], abs=0.07)
    assert np.mean(selected_first) < 0.38


def test_a_fold_that_selects_nothing_decides_by_the_priors(normal_frame):
    fit = discriminant("g ~ x0", normal_frame([20, 30], 1, 0), priors=[0.3, 0.7])
    p = fit.univariate()["pvalue"].item()
    with pytest.raises(DiscriminantError, match="kept no term"):
        fit.stepwise(enter=p / 2)
    posteriors = fit.stepwise("forward", enter=p * 1.0001).predict_proba(loo=True)["g00"]
    data = normal_frame([20, 30], 1, 0)
    weaker = [
        discriminant("g ~ x0", data.drop(index=row)).univariate()["pvalue"].item() > p * 1.0001
        for row in data.index
    ]
    assert any(weaker)
    assert np.isclose(posteriors, 0.3).tolist() == weaker


def test_stepwise_removes_a_term_that_became_needless(normal_frame):
    data = normal_frame([80, 70], 3, 0)
    data["x2"] -= data.groupby("g").x2.transform("mean")
    data[["x0", "x1"]] += 1.2 * (data[["g"]].to_numpy() == "g01")
    fit = discriminant("g ~ .", data.assign(x2=data.x0 + data.x1 + 0.6 * data.x2))
    steps = fit.stepwise(enter=0.3, stay=0.3).steps
    assert steps.loc[steps.term == "x2", "action"].tolist() == ["enter", "remove"]
    backward = fit.stepwise("backward", stay=0.3)
    assert backward.steps["F"].item() == approx(fit.univariate().loc["x2", "F_remove"])
    assert_allclose(
        backward.predict_proba(data[["x0", "x1"]]),
        discriminant("g ~ x0 + x1", data).predict_proba(),
    )
    assert fit.stepwise("backward", stay=0.3, keep="x2").means.columns[-1] == "x2"


def test_stepwise_may_choose_a_column_that_the_full_fit_dropped(uneven):
    data = uneven.assign(a=uneven.u + 9 * uneven.v, b=-9 * uneven.v)
    with pytest.warns(DiscriminantWarning, match="'u'"):
        fit = discriminant("g ~ a + b + u", data)
    assert fit.stepwise().steps["term"].iloc[0] == "u"


def log_wilks(data, columns):
    values = data[list(columns)]
    within = values - values.groupby(data.g).transform("mean")
    total = values - values.mean()
    return np.linalg.slogdet(within.T @ within)[1] - np.linalg.slogdet(total.T @ total)[1]


@pytest.mark.parametrize("columns", [8, 60])
def test_each_step_is_the_best_by_brute_force(normal_frame, columns):
    data = normal_frame([9, 10, 11], columns, 0.6)
    steps = discriminant("g ~ .", data, shrinkage=0.5).stepwise("forward", 1, max_terms=4).steps
    assert len(steps) == 4
    inside = []
    for step in steps.itertuples():
        logs = {x: log_wilks(data, [*inside, x]) for x in data.columns.drop(["g", *inside])}
        assert step.term == min(logs, key=logs.get)
        partial = np.exp(logs[step.term] - log_wilks(data, inside))
        assert approx((1 / partial - 1) * (27 - len(inside)) / 2) == step.F
        inside.append(step.term)
        within = data[inside] - data[inside].groupby(data.g).transform("mean")
        assert step.tolerance == approx(1 / np.linalg.inv(within.corr())[-1, -1])
        assert step.wilks == approx(np.exp(logs[step.term]))


@pytest.mark.parametrize("direction", ["both", "backward"])
def test_terms_of_several_columns_move_as_one(normal_frame, direction):
    data = normal_frame([40, 40, 40], 4, 0.3, seed=2)
    data["f"] = pd.cut(data.pop("x3"), 4, labels=list("abcd")).astype(str)
    fit = discriminant("g ~ poly(x0, 2) + f + x1 + x2", data)
    columns = {"poly(x0, 2)": ["x0", "square"], "f": list("bcd"), "x1": ["x1"], "x2": ["x2"]}
    coded = data.assign(square=data.x0**2).join(pd.get_dummies(data.f, dtype=float))
    is_backward = direction == "backward"
    steps = fit.stepwise(direction, 1, 1, max_terms=1 if is_backward else None).steps
    assert len(steps) == (3 if is_backward else 4)
    inside = set(columns) if is_backward else set()
    for step in steps.itertuples():
        inside ^= {step.term}
        expected = log_wilks(coded, [column for term in inside for column in columns[term]])
        assert np.log(step.wilks) == approx(expected)


def test_thresholds_of_f_and_the_least_tolerance(normal_frame):
    data = normal_frame([60, 60], 12, 0.25, seed=3)
    selected = discriminant("g ~ .", data).stepwise(by="F")
    assert selected.steps["F"].min() >= 3.84
    kept = selected.means.columns.tolist()
    for other in data.columns.drop(["g", *kept]):
        tests = discriminant(" + ".join([*kept, other]), data, "g").univariate()
        assert tests.loc[other, "F_remove"] < 3.84
    twins = discriminant("g ~ x0 + twin", data.assign(twin=data.x0 + 0.01 * data[kept[0]]))
    assert len(twins.stepwise("forward", enter=1).steps) == 2
    assert len(twins.stepwise("forward", enter=0, by="F").steps) == 1


def test_the_options_and_steps_are_saved(normal_frame, tmp_path):
    fit = discriminant("g ~ .", normal_frame([30, 30], 6)).stepwise(by="F", max_terms=2)
    fit.save(tmp_path / "model.json")
    assert_frame_equal(load(tmp_path / "model.json").steps, fit.steps)
    with pytest.raises(DiscriminantError, match="max_terms"):
        fit.stepwise(keep=["x0", "x1"], max_terms=1)


def test_with_missing_values_terms_are_selected_on_the_complete_rows(normal_frame):
    data = normal_frame([40, 40], 5, 0.5)
    data.loc[::5, "x1"] = np.nan
    for select in (lambda fit: fit.stepwise(), lambda fit: fit.screen(3)):
        selected = select(discriminant("g ~ .", data, missing="use"))
        assert_frame_equal(selected.steps, select(discriminant("g ~ .", data.dropna())).steps)
        assert selected.nobs == 80
        assert "selected on the complete rows" in " ".join(str(selected.summary()).split())


TESTS_OF_MEANS = {
    "manova": lambda fit: fit.manova(),
    "anova": lambda fit: fit.anova(),
    "hotelling": lambda fit: fit.hotelling().loc[:, :"pvalue_holm"],
    "unequal": lambda fit: fit.hotelling(equal_cov=False),
    "univariate": lambda fit: fit.univariate().drop(columns="pvalue"),
    "axes": lambda fit: fit.canonical().tests,
}


@pytest.mark.parametrize("test", TESTS_OF_MEANS.values(), ids=TESTS_OF_MEANS)
def test_p_values_allow_for_every_subset_of_terms(normal_frame, test):
    data = normal_frame([30, 30, 30], 4, spread=0.5)
    data["x3"] += 2 * (data.g == "g01")
    fit = discriminant("g ~ x0 + x1 + x2 + poly(x3, 2)", data)
    selected = fit.stepwise("forward", enter=1, max_terms=2)
    terms = [term for term in ("x0", "x1", "x2", "poly(x3, 2)") if term in set(selected.steps.term)]
    assert terms[-1] == "poly(x3, 2)"  # two columns that count as one term
    expected = test(discriminant(" + ".join(terms), data, "g"))
    pvalues = expected.filter(regex="^pvalue|^PR").columns
    expected[pvalues] = (expected[pvalues] * 4 * 6).clip(upper=1)  # 4 sizes, and 6 pairs of terms
    assert_frame_equal(test(selected), expected, rtol=1e-9, atol=0)


def test_a_one_way_p_value_allows_only_for_the_columns(normal_frame):
    fit = discriminant("g ~ .", normal_frame([30, 30], 40, spread=0.4))
    found = fit.screen(5).univariate()["pvalue"]
    assert_allclose(found, 40 * fit.univariate().loc[found.index, "pvalue"])


def test_selection_on_noise_finds_no_difference(normal_frame):
    rejected = []
    for seed in range(60):
        data = normal_frame([20, 20], 15, 0, seed)
        selected = discriminant("g ~ .", data).stepwise(enter=0.3, stay=0.3)
        refitted = discriminant(" + ".join(selected.means.columns), data, "g")
        rejected.append([fit.hotelling()["pvalue"].item() < 0.05 for fit in (selected, refitted)])
    honest, optimistic = np.mean(rejected, axis=0)
    assert honest <= 0.05
    assert optimistic > 0.5
    assert selected.hotelling().loc[:, "D2_corrected":].isna().all(axis=None)


def test_selection_that_keeps_every_term_changes_no_test(iris):
    assert_frame_equal(iris.stepwise().hotelling(), iris.hotelling(), atol=0)
