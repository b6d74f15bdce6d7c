"""Identities that must hold for any data, with unequal sizes, priors and costs."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from dfdiscrim import discriminant


class Case(NamedTuple):
    data: pd.DataFrame
    options: dict
    random: np.random.Generator

    def fit(self, data=None, **more):
        return discriminant("g ~ .", self.data if data is None else data, **self.options, **more)

    def exact_part(self, table):
        """After shrinkage, typicality follows a distribution that is fitted to random folds."""
        fitted = ["typicality"] if self.options["shrinkage"] else []
        return table.drop(columns=fitted, errors="ignore")


@st.composite
def cases(draw, shrinkage=(0, 0, 0.3, "auto"), covariance=("pooled", "separate")):
    p, random = draw(st.integers(1, 4)), np.random.default_rng(draw(st.integers(0, 2**16)))
    sizes = draw(st.lists(st.integers(p + 12, 28), min_size=2, max_size=4))
    codes = random.permutation(np.repeat(range(len(sizes)), sizes))
    values = (
        random.standard_normal((len(codes), p)) @ (np.eye(p) + 0.3)
        + random.standard_normal((len(sizes), p))[codes]
    )
    options = {
        "priors": random.dirichlet([5] * len(sizes)),
        "costs": random.uniform(1, 4, len(sizes)),
        "covariance": draw(st.sampled_from(covariance)),
        "shrinkage": draw(st.sampled_from(shrinkage)),
    }
    return Case(pd.DataFrame(values).add_prefix("x").assign(g=codes), options, random)


@given(cases())
def test_units_origins_and_row_order_change_nothing(case):
    moved = case.data.sample(frac=1, random_state=case.random)
    for column in moved.columns[:-1]:
        moved[column] = (
            moved[column] + case.random.uniform(-1e4, 1e4)
        ) * 10 ** case.random.uniform(-9, 9)
    first, second = case.fit(), case.fit(moved)
    found, expected = (case.exact_part(fit.classify(loo=True)) for fit in (second, first))
    assert_frame_equal(found.sort_index(), expected, atol=1e-7)
    assert_allclose(second.univariate(), first.univariate(), rtol=1e-6)
    assert_allclose(second.canonical().structure, first.canonical().structure, atol=1e-7)


@given(cases(shrinkage=(0, 0.3)), st.integers(1, 30))
def test_merged_moments_equal_whole_ones(case, size):
    chunks = (case.data[start : start + size] for start in range(0, len(case.data), size))
    assert_allclose(
        case.fit(chunks).distances(case.data), case.fit().distances(), rtol=1e-10, atol=1e-10
    )


@settings(max_examples=15)
@given(cases())
def test_weights_equal_repeated_rows(case):
    weights = case.random.choice(4, len(case.data), p=[0.03, 0.37, 0.3, 0.3])
    repeated = case.fit(case.data.loc[case.data.index.repeat(weights)], doubt=0.2)
    weighted = case.fit(weights=weights, doubt=0.2)
    assert_frame_equal(
        weighted.classify(loo=True).loc[repeated.predict().index], repeated.classify(loo=True)
    )
    assert_frame_equal(weighted.doubtful_bounds().table(), repeated.doubtful_bounds().table())
    for method, more in [("loo", {}), ("kfold", {}), ("bootstrap", {"draws": 12, "doubt": None})]:
        assert_frame_equal(
            weighted.error_rates(method, **more).matrix, repeated.error_rates(method, **more).matrix
        )


@given(cases())
def test_leave_one_out_equals_refitting(case):
    fit, row = case.fit(), case.random.integers(len(case.data))
    refit = case.fit(case.data.drop(index=row))
    for method in ("predict_log_proba", "distances", "classify"):
        found = getattr(fit, method)(loo=True).loc[[row]]
        expected = getattr(refit, method)(case.data.loc[[row]])
        assert_frame_equal(case.exact_part(found), case.exact_part(expected))


@given(cases(covariance=["pooled"]))
def test_every_route_to_a_prediction_agrees(case):
    fit = case.fit()
    predicted, weights = fit.predict().tolist(), fit.priors * case.options["costs"]
    assert (case.data.drop(columns="g") @ fit.params[1:] + fit.params.iloc[0]).idxmax(
        axis=1
    ).tolist() == predicted
    assert (fit.predict_proba() * case.options["costs"]).idxmax(axis=1).tolist() == predicted
    assert (fit.distances() - 2 * np.log(weights)).idxmin(axis=1).tolist() == predicted
    functions = fit.pairwise("fisher")
    for (first, second), wins in (functions.scores() >= functions.cutoffs).items():
        assert not (np.equal(predicted, second) & wins).any()
        assert not (np.equal(predicted, first) & ~wins).any()
    axes = fit.canonical()
    squared_distances = np.square(
        axes.scores().to_numpy()[:, None] - axes.centroids.to_numpy()
    ).sum(axis=2)
    assert (squared_distances - 2 * np.log(weights.to_numpy())).argmin(axis=1).tolist() == predicted
