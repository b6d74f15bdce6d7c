"""Formulas as people write them. Posteriors are those of MASS for the probe."""

import math

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant

PROBE = {"x": 4.5, "y": 3, "f": "v"}
BASE = 0.4340160


def probe(fit, row=PROBE):
    return approx(fit.predict_proba(row).iloc[0, 0], abs=1e-7)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        *[
            (text, BASE)
            for text in (
                "g ~ . - f",
                "g ~ x + y - 1",
                "g ~ 0 + x + y",
                "g ~ scale(x) + center(y)",
                "factor(g) ~ x + y",
            )
        ],
        ("g ~ x", 0.4731179),
        *[
            (f"g ~ x + y + {term}", 0.4290534)
            for term in ("f", "f - 1", "C(f)", "factor(f)", "as.factor(f)", "C(f, Sum)")
        ],
        ("g ~ log(x) + I(y^2)", 0.1970590),
        ("g ~ np.log(x) + I(y**2)", 0.1970590),
        ("g ~ (x + y)^2", 0.4012058),
        ("g ~ poly(x, 2) + y", 0.4445166),
        ("g ~ poly(x, 2, raw=TRUE) + y", 0.4445166),
    ],
)
def test_posterior(small, formula, expected):
    assert probe(discriminant(formula, small)) == expected


def test_ways_to_name_the_groups(small):
    for formula, group in [
        ("x + y", "g"),
        ("~ x + y", "g"),
        (". - f", small.g),
        ("x + y", list(small.g)),
    ]:
        assert probe(discriminant(formula, small, group)) == BASE
    assert probe(discriminant("g ~ . - f", small.assign(n=1), weights="n")) == BASE


@pytest.mark.parametrize(
    "terms",
    [
        "C(f, Treatment('q')) + u",
        "C(f, Helmert):u + C(f, Poly)",
        "C(f, levels=['r', 'q', 'p']) * v",
        "f:I(u > 2)",
        "f / u / v",
        "standardize(u) + center(np.abs(v))",
        "bs(u, df=5, degree=2)",
        "cr(u, df=4, constraints='center') + cc(v, df=3, constraints='center')",
        "te(cr(u, df=3), cr(v, df=3), constraints='center')",
        "u.clip(1, 3) + f.str.upper()",
        "np.column_stack([u, w])[:, 1] + Q('v')",
        "C(f, [[1, 0], [2, 5], [0, 1]])",
    ],
)
def test_columns_are_patsys(uneven, terms):
    expected = (
        patsy.dmatrix(terms, uneven, return_type="dataframe")
        .drop(columns="Intercept")
        .groupby(uneven.g)
        .mean()
    )
    means = discriminant(terms, uneven, "g").means.rename(
        columns={"v": "Q('v')"} if "Q(" in terms else {}
    )
    assert_allclose(means[expected.columns], expected, atol=1e-12)
    assert means.shape == expected.shape


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "bill len", "class", "µg", "C", "I", "0", 0, "x.1", "a+b"]
)
def test_awkward_column_names(small, name):
    data, row = small.rename(columns={"x": name}), {name: 4.5, "y": 3}
    bare = [name] if str(name).replace(".", "_").isidentifier() else []
    for term in [*bare, f"`{name}`", f"Q({name!r})"]:
        fit = discriminant(f"g ~ {term} + y", data)
        assert probe(fit, row) == BASE
        assert fit.means.columns.tolist() == [name, "y"]
        assert probe(discriminant(f"g ~ log({term}) + I(y^2)", data), row) == 0.1970590
    assert probe(discriminant("g ~ . - f", data), row) == BASE


def test_two_thousand_terms(normal_frame):
    data = normal_frame([20, 20], 2000)
    typed, dotted = (
        discriminant(terms, data, "g", shrinkage=0.5)
        for terms in (" + ".join(data.columns[:-1]), ".")
    )
    assert typed.means.shape == (2, 2000)
    assert_allclose(typed.params, dotted.params)


def test_the_callers_names_are_fixed_at_the_fit(small):
    power, shifts = 2, [0.0]

    def natural(values, shifts):
        return np.log(values + shifts[0])

    fit = discriminant("g ~ natural(x, shifts) + I(y^power)", small)
    power, shifts[0] = power + 1, 50
    assert probe(fit, {**PROBE, "power": 7}) == 0.1970590


def test_a_callers_log_wins_but_not_the_one_from_math(small):
    log = math.log
    assert probe(discriminant("g ~ log(x) + I(y^2)", small)) == 0.1970590
    log = lambda values: values  # noqa: E731
    assert probe(discriminant("g ~ log(x) + y", small)) == BASE
    assert log(1) == 1


def test_a_callers_own_stateful_transform(small):
    class Offset:
        def memorize_chunk(self, x):
            self.first = x[0]

        def memorize_finish(self):
            pass

        def transform(self, x):
            return x - self.first

    offset = patsy.stateful_transform(Offset)  # noqa: F841
    assert probe(discriminant("g ~ offset(x) + y", small)) == BASE


def test_a_variable_never_stands_in_for_a_column(small):
    y = z = small.y.to_numpy()
    with pytest.raises(DiscriminantError, match="no column 'y'"):
        discriminant("g ~ x + log(y)", small).predict(small.drop(columns="y"))
    for formula in ("g ~ x + z", "g ~ x + log(z)", "g ~ I(x * z)"):
        with pytest.raises(DiscriminantError, match="z"):
            discriminant(formula, small)
    assert y is z


@pytest.mark.parametrize(
    "formula", ["g ~ lenght", "g ~ . - lenght", "g ~ log(lenght)", "lenght ~ y"]
)
def test_misspelt_column(small, formula):
    with pytest.raises(DiscriminantError, match="Did you mean 'length'"):
        discriminant(formula, small.rename(columns={"x": "length"}))


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x > np.median(x))",
        "x.rank()",
        "np.cumsum(x)",
        "pd.cut(x, 3)",
        "x.mean()",
    ],
)
def test_terms_that_depend_on_other_rows(small, term):
    with pytest.raises(DiscriminantError, match=r"center\(\)"):
        discriminant(f"g ~ y + {term}", small)


@pytest.mark.parametrize("term", ["center(x)", "bs(x, df=4)", "I(x > 3)", "poly(log(x), 2)"])
def test_one_missing_value_drops_one_row(small, term):
    fit = discriminant(f"g ~ {term} + y", small.assign(x=small.x.mask(small.index == 2)))
    assert (fit.nobs, fit.dropped) == (11, 1)
    assert_allclose(fit.params, discriminant(f"g ~ {term} + y", small.drop(index=2)).params)


def test_a_term_may_fill_its_own_missing_values(small):
    data = small.assign(x=small.x.mask(small.index == 2))
    assert probe(discriminant("g ~ x.fillna(3) + y", data)) == BASE
    with pytest.raises(DiscriminantError, match=r"center\(\)"):
        discriminant("g ~ x.fillna(x.mean()) + y", data)


@pytest.mark.parametrize(
    ("formula", "group", "cause"),
    [
        ("g ~ x", "g", "twice"),
        ("x + y", None, "not given"),
        ("g ~ x + g", None, "holds the groups"),
        ("g ~ 1", None, "no predictors"),
        ("g ~ x +", None, "ends too early"),
        ("g ~ (x + y", None, "brackets"),
        ("g ~ x ~ y", None, "unexpected '~'"),
        ("g + f ~ x", None, "one column"),
        ("g ~ x^0.5", None, r"I\(\)"),
        ("g ~ nothing(x)", None, "nothing"),
        ("g ~ log(f)", None, r"log\(f\)"),
        ("g ~ poly(x, 9)", None, "distinct"),
        (None, "g", "formula comes first"),
    ],
)
def test_faulty_formulas(small, formula, group, cause):
    with pytest.raises(DiscriminantError, match=cause):
        discriminant(formula, small, group)


@pytest.mark.parametrize(
    "formula",
    [
        "g ~ (.)^6",
        "g ~ .*.*.*.",
        "g ~ " + "(" * 5000 + "x0" + ")" * 5000,
        "g ~ I(" + "x0 + " * 500 + "x1)",
    ],
    ids=["power", "product", "brackets", "sum"],
)
def test_past_the_limits(normal_frame, formula):
    with pytest.raises(DiscriminantError, match="limit"):
        discriminant(formula, normal_frame([40, 40], 60))


def test_limits_on_groups_and_memory(normal_frame):
    with pytest.raises(DiscriminantError, match="2,000 groups"):
        discriminant("g ~ x0", normal_frame([2] * 2001, 1))
    with pytest.raises(DiscriminantError, match="GiB"):
        discriminant("g ~ .", normal_frame([2] * 300, 1000), covariance="separate", shrinkage=0.5)
    with pytest.raises(DiscriminantError, match="10,000 design columns"):
        discriminant(
            "g ~ C(a):C(b)", pd.DataFrame({"g": [0, 1] * 100, "a": range(200), "b": range(200)})
        )
