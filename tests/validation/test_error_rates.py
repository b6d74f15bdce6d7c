"""Counted error rates, and the figures that follow from them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats
from sklearn.metrics import cohen_kappa_score, log_loss, roc_auc_score

from dfdiscrim import (
    DiscriminantError,
    datasets,
    discriminant,
    from_statistics,
)


@pytest.mark.parametrize("method", ["loo", "apparent"])
def test_counts_are_those_of_predict(uneven, method):
    fit = discriminant(
        "g ~ u + v", uneven, priors=[0.1, 0.2, 0.3, 0.4], costs=[3, 1, 1, 2], doubt=0.25
    )
    rates = fit.error_rates(method)
    assert_allclose(
        rates.confusion, pd.crosstab(uneven.g, fit.predict(loo=method == "loo"), dropna=False)
    )
    assert rates.total == approx(rates.by_group["error"] @ fit.priors)
    assert rates.expected_cost == approx((rates.by_group["error"] * [3, 1, 1, 2]) @ fit.priors)


def test_test_set(uneven):
    fit, test = (
        discriminant("g ~ u + f", uneven[::2]),
        uneven[1::2].assign(u=lambda d: d.u.mask(d.index == 1)),
    )
    rates = fit.error_rates(data=test)
    assert_allclose(rates.confusion, pd.crosstab(test.g, fit.predict(test)))
    assert "missing values: 1" in repr(rates)
    partial = fit.error_rates(data=test[test.g != "d"])
    assert partial.total == approx(rates.by_group["error"][:3].mean())
    with pytest.raises(DiscriminantError, match="not seen: 'e'"):
        fit.error_rates(data=test.replace({"g": {"d": "e"}}))


def test_diagnostic_figures():
    data = datasets.load_penguins().dropna()
    fit = discriminant("sex ~ body_mass_g", data, priors={"female": 0.2, "male": 0.8})
    rates, called = fit.error_rates("apparent", positive="female"), fit.predict() == "female"
    hit, false_alarm = called[data.sex == "female"].mean(), called[data.sex == "male"].mean()
    assert [rates.sensitivity, rates.specificity] == approx([hit, 1 - false_alarm])
    assert rates.ppv == approx(0.2 * hit / (0.2 * hit + 0.8 * false_alarm))
    assert rates.npv == approx(
        0.8 * (1 - false_alarm) / (0.8 * (1 - false_alarm) + 0.2 * (1 - hit))
    )
    assert rates.auc == approx(roc_auc_score(data.sex == "male", data.body_mass_g))
    assert fit.error_rates("normal").auc == approx(
        stats.norm.cdf(np.sqrt(fit.hotelling()["D2"].item() / 2))
    )


def test_methods_that_cannot_serve_name_another(iris, flies):
    for attempt in (
        lambda: iris.error_rates("fisher"),
        lambda: from_statistics(flies.means, flies.cov()).error_rates("loo"),
    ):
        with pytest.raises(DiscriminantError, match='error_rates\\("normal"\\)'):
            attempt()


@pytest.mark.parametrize("method", ["loo", "apparent"])
def test_figures_over_rows_when_items_are_withheld(uneven, method):
    options = {"min_posterior": 0.5, "min_typicality": 0.1}
    fit = discriminant("g ~ u + v", uneven)
    rates = fit.error_rates(method, **options)
    predicted = fit.predict(loo=method == "loo", **options).astype(str)
    right = predicted == uneven.g
    shares = pd.crosstab(uneven.g, predicted, normalize="index")[["doubtful", "atypical"]]
    assert_allclose(rates.by_group[["doubtful", "atypical"]], shares)
    assert [rates.withheld, rates.atypical] == approx([shares.mean().sum(), shares.mean().iloc[1]])
    assert [rates.nobs, rates.accuracy] == approx([len(uneven), right.mean()])
    assert rates.decided_accuracy == approx(right[predicted.isin(fit.groups)].mean())
    assert rates.chance == approx(np.equal.outer(list(predicted), list(uneven.g)).mean())
    assert rates.kappa == approx(cohen_kappa_score(uneven.g, predicted))


@pytest.mark.parametrize("groups", ["ab", "abcd"])
def test_posteriors_and_their_losses_at_the_priors(uneven, groups):
    data = uneven[uneven.g.isin(list(groups))].iloc[::-1].copy()
    data.loc[data.index[2], "u"] = np.nan
    fit = discriminant("g ~ u + v", data)
    rates = fit.error_rates()
    assert_frame_equal(rates.posteriors, fit.predict_proba(loo=True))
    posteriors = rates.posteriors.dropna()
    true = data.g[posteriors.index]
    weights = 1 / true.map(true.value_counts())
    squares = ((posteriors - pd.get_dummies(true)) ** 2).sum(axis=1)
    assert rates.log_loss == approx(log_loss(true, posteriors, sample_weight=weights))
    halved = 2 if len(groups) == 2 else 1
    assert rates.brier == approx(np.average(squares, weights=weights) / halved)
    for test_set in (data, iter([data[:9], data[9:]])):
        assert_frame_equal(fit.error_rates(data=test_set).posteriors, fit.predict_proba())


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
@pytest.mark.usefixtures("two_threads")
def test_the_centour_rule(uneven, covariance):
    fit = discriminant("g ~ u + v", uneven, covariance=covariance, priors=[0.7, 0.1, 0.1, 0.1])
    nearest = fit.distances(loo=True).idxmin(axis=1)
    for options in ({}, {"folds": len(uneven)}):
        confusion = fit.error_rates(rule="centour", **options).confusion
        assert_allclose(confusion, pd.crosstab(uneven.g, nearest))
    spread = fit.cov("b" if covariance == "separate" else None)
    draws = np.random.default_rng(0).multivariate_normal(fit.means.loc["b"], spread, 200_000)
    nearest = fit.distances(pd.DataFrame(draws, columns=["u", "v"])).to_numpy().argmin(axis=1)
    theory = fit.error_rates("normal", rule="centour").matrix.loc["b"]
    assert_allclose(theory, np.bincount(nearest) / len(draws), atol=5e-3)


@pytest.mark.parametrize("method", ["normal", "fisher", "expected"])
def test_the_linear_centour_rule_decides_as_equal_priors_do(flies, method):
    centour = flies.error_rates(method, priors=[0.9, 0.1], rule="centour")
    assert_frame_equal(centour.matrix, flies.error_rates(method).matrix)


def test_theory_counts_atypical_items_or_says_that_it_cannot():
    fit = from_statistics([[0, 0], [30, 0]], np.eye(2), [10**6] * 2)
    assert fit.error_rates(min_typicality=0.1).atypical == approx(0.1, abs=3e-3)
    with pytest.raises(DiscriminantError, match="atypical"):
        fit.error_rates("expected", min_typicality=0.1)


def test_both_groups_are_shown_as_positive_until_one_is_named(flies):
    def roles(**options):
        summary = flies.error_rates(priors=[0.1, 0.9], **options).summary()
        assert "at the priors: 0.1 for one and 0.9 for two" in str(summary)
        tables = [table for table in summary.tables if "ppv" in table.index]
        return {t.attrs["title"].split()[1]: t.loc["sensitivity", "estimate"] for t in tables}

    right = flies.error_rates(priors=[0.1, 0.9]).matrix
    assert roles() == {group: right.loc[group, group] for group in ("one", "two")}
    assert roles(positive="one") == {"one": right.loc["one", "one"]}


def test_optimistic_rates_are_printed_without_confidence_intervals(flies):
    assert "95%" in repr(flies.error_rates())
    assert "ci_low" not in repr(flies.error_rates("apparent"))


def test_a_record_survives_a_pickle(flies):
    for rates in (flies.error_rates(), flies.error_rates(folds=3), flies.error_rates("normal")):
        assert repr(pickle.loads(pickle.dumps(rates))) == repr(rates)
