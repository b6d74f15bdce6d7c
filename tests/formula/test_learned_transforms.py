"""Transforms that learn from the training rows: R's columns, weights and limits."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dfdiscrim import DiscriminantError, DiscriminantWarning, discriminant

R = json.loads((Path(__file__).parents[1] / "reference" / "r_formulas.json").read_text())


def fit_quietly(formula, data, **options):
    """Knots that coincide make columns that are dropped, with a warning."""
    with warnings.catch_warnings(action="ignore", category=DiscriminantWarning):
        return discriminant(formula, data, **options)


@pytest.mark.parametrize("term", R["columns"])
def test_columns_are_rs(term):
    data = pd.DataFrame(R["data"])
    training = pd.DataFrame(R["columns"][term]["training"]).add_prefix("c").assign(g=data.g)
    new = pd.DataFrame(R["columns"][term]["new"]).add_prefix("c")
    fit = fit_quietly(f"g ~ {term}", data)
    expected = fit_quietly("g ~ .", training)
    assert_allclose(fit.means, expected.means, atol=1e-11)
    assert_allclose(fit.distances(R["new"]), expected.distances(new), rtol=1e-8)


def test_scale_takes_numbers(small):
    for source in (small, [small[:5], small[5:]]):
        fit = discriminant("g ~ scale(x, center=4, scale=2)", source)
        assert_allclose(fit.means.iloc[:, 0], [-0.5714, 1], atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spline_is_continuous_where_a_knot_falls_on_its_end(sign):
    data = pd.DataFrame(R["data"])
    fit = fit_quietly("g ~ bs(x, df=5)", data.assign(x=sign * data.zeros))
    posteriors = fit.predict_proba({"x": [-1e-9, 0, 1e-9]})["a"]
    assert np.ptp(posteriors) < 1e-7


LEARNED = [
    "scale(u) + center(v) + standardize(w)",
    "poly(u, 3)",
    "bs(u, df=6) + ns(v, df=3)",
    "cr(u, df=4, constraints='center') + cc(v, df=3, constraints='center')",
    "te(cr(u, df=3), cr(v, df=3), constraints='center')",
]


@pytest.mark.parametrize("terms", LEARNED)
def test_weights_are_repeated_rows(uneven, terms):
    weights = np.random.default_rng(0).integers(0, 5, len(uneven))
    repeated = uneven.loc[uneven.index.repeat(weights)]
    assert_allclose(
        discriminant(terms, uneven, "g", weights=weights).means,
        discriminant(terms, repeated, "g").means,
        atol=1e-12,
    )


@pytest.mark.parametrize("terms", LEARNED)
def test_cost_follows_the_rows_not_the_weights(uneven, terms, traced_memory):
    discriminant(terms, uneven, "g")  # imports what it needs
    with traced_memory() as memory:
        fit = discriminant(terms, uneven.assign(n=10**9), "g", weights="n")
    assert fit.nobs == 10**9 * len(uneven)
    assert memory.peak < 5e6


@pytest.mark.parametrize(
    "term",
    [
        "te(bs(u, df=200), bs(v, df=200), bs(w, df=200))",
        "te(bs(u, df=200), bs(v, df=200), bs(w, df=200), constraints='center')",
        "bs(u, knots=np.linspace(1, 2, 15000))",
        "cr(u, knots=np.linspace(1, 2, 15000))",
        "u.astype('S20000000')",
        "pd.cut(u, 10**8)",
        "I(u %in% 1:1e9)",
    ],
)
def test_oversized_terms(uneven, term):
    with pytest.raises(DiscriminantError, match="limit"):
        discriminant(f"g ~ {term}", uneven)
