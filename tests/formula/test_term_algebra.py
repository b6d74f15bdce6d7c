"""A formula's terms mean what they mean in R. P is MASS's posterior for a of the fourth row."""

import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from dfdiscrim import DiscriminantError, DiscriminantWarning, discriminant


@pytest.fixture
def data(small):
    return small.drop(columns="f").assign(
        z=[3, 1, 2, 5, 4, 4, 1, 6, 2, 7, 3, 5], t=[letter == "T" for letter in "TFTTFTFTFTTF"]
    )


def fourth(fit, data):
    return approx(fit.predict_proba(data)["a"].iloc[3], abs=1e-7)


def test_stated_levels_order_the_groups(data):
    formula = 'factor(g, levels=c("b","a")) ~ x + y'
    for source in (data, [data[:5], data[5:]]):
        fit = discriminant(formula, source, priors=[0.9, 0.1])
        assert fit.groups.tolist() == ["b", "a"]
        assert fourth(fit, data) == 0.2204943


@pytest.mark.parametrize(
    ("levels", "cause"), [('"b", "a", "c"', "'c', which no row"), ('"b", "c"', "leave out 'a'")]
)
def test_stated_levels_must_be_the_groups(data, levels, cause):
    with pytest.raises(DiscriminantError, match=cause):
        discriminant(f"factor(g, levels=c({levels})) ~ x + y", data)


def test_an_empty_unnamed_column_stays_out_of_the_dot(data):
    fit = discriminant("g ~ .", data.assign(**{"Unnamed: 6": np.nan}))
    assert fit.means.equals(discriminant("g ~ .", data).means)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("g ~ x + I(y > 3 | t)", 0.6641911),
        ("g ~ x + I(y > 3 or t)", 0.6641911),
        ("g ~ x + (y > 3 || t)", 0.6641911),
        ("g ~ x + I(!(y <= 3 & !t))", 0.6641911),
        ("g ~ x + (y - z > 0)", 0.4621521),
        ("g ~ x\n # + y\n + z", 0.4869053),
        ("g ~ x + # it's (not) y\n z", 0.4869053),
        ("g ~ x + y + z - +y", 0.4869053),
        ("g ~ cbind(x, z)", 0.4869053),
    ],
)
def test_posteriors(data, formula, expected):
    assert fourth(discriminant(formula, data), data) == expected


@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("I(x == 1 | x == 2)", lambda d: d.x <= 2),
        ("I(2 < x <= 5)", lambda d: d.x.between(3, 5)),
        ("(x %in% c(1:3, 7L))", lambda d: d.x.isin([1, 2, 3, 7])),
        ("x %in% c(3, 5)", lambda d: d.x.isin([3, 5])),
        ("I(x not in [3, 5])", lambda d: ~d.x.isin([3, 5])),
        ("x %in% z", lambda d: d.x * d.z),
        ("I(2 * x %% 3)", lambda d: 2 * (d.x % 3)),
        ("I(-x^2 + 2^-z)", lambda d: 0.5**d.z - d.x**2),
        ("!t", lambda d: ~d.t),
        ("I(-t)", lambda d: -1 * d.t),
        ("I(t == T)", lambda d: d.t),
        ("exp(t)", lambda d: np.exp(d.t.astype(float))),
        ("asin(x / 9)", lambda d: np.arcsin(d.x / 9)),
        ("sign(x - 4)", lambda d: np.sign(d.x - 4)),
        ("pmax(x, z, 3)", lambda d: np.maximum(d.x, d.z).clip(3)),
        ("as.numeric(t)", lambda d: d.t),
        ("is.na(ifelse(t, NA, x))", lambda d: d.t),
        ("day.dt.month", lambda d: d.z),
    ],
)
def test_rs_operators_and_functions(data, term, by_hand):
    data["day"] = pd.to_datetime([f"2020-{month:02}-15" for month in data.z])
    c = 3  # noqa: F841
    means = discriminant(f"g ~ y + {term}", data).means
    assert_allclose(means.iloc[:, 1], by_hand(data).groupby(data.g).mean())


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("I(x & y)", "True and False"),
        ("I(x == 1 | 2)", "True and False"),
        ("I(!x)", "True and False"),
        ("I(x == '1')", "numbers with text"),
        ("x + y > 3", r"I\(y > 3\)"),
        ("!t + x", r"I\(y > 3\)"),
        ("y + 1/x", r"I\(1/x\)"),
        (". - c(x, y)", r"\. - \(x \+ y\)"),
        ("x + relevel(t, 'TRUE')", "Treatment"),
        ("poly(x, y)", r"poly\(x, 2\) \* poly"),
        ("d$x", r"x for d\$x"),
        ("d[, 2:5]", "Name the columns"),
        ("cut(x, 3)", "pd.cut"),
        ("I(x - mean(x))", r"center\(x\)"),
        ("max(x, 3)", "pmax"),
        ("x + (1 | z)", "subject="),
        ("as.numeric(factor(t))", "outermost"),
        ("C(t, levels=[False, True, 2])", "no row"),
    ],
)
def test_refusals_name_the_remedy(data, terms, cause):
    with pytest.raises(DiscriminantError, match=cause):
        discriminant(f"g ~ {terms}", data)


@pytest.mark.parametrize("name", ["x/y", "b-foo", "y z", "mass (g)", "x#2", "mass(g)", "y>3"])
def test_a_name_that_needs_backticks(data, name):
    data = data.rename(columns={"z": name})
    with pytest.raises(DiscriminantError) as caught:
        discriminant(f"g ~ x + {name}", data)
    assert f"`{name}`" in str(caught.value)
    assert fourth(discriminant(f"g ~ x + `{name}`", data), data) == 0.4869053


@pytest.mark.parametrize("terms", ["x + z - y", "x + z^2", "x + z + -z", "x + z:z", "-y + x + z"])
def test_a_part_that_does_nothing(data, terms):
    with pytest.warns(DiscriminantWarning, match="does nothing"):
        assert fourth(discriminant(f"g ~ {terms}", data), data) == 0.4869053


@pytest.mark.parametrize("formula", ["g ~ .", "g ~ x + log(y) + z * t"])
def test_outer_spaces_in_the_headings(data, formula):
    padded = data.rename(columns={"g": " g", "x": "x ", "y": " y", "t": " t"})
    fit = discriminant(formula, padded)
    pd.testing.assert_frame_equal(fit.means, discriminant(formula, data).means)
    assert fit.predict(padded).equals(fit.predict(data))


def test_a_typo_comes_without_the_parsers_frames(data):
    with pytest.raises(DiscriminantError, match="no column 'yy'") as caught:
        discriminant("g ~ x + (z + log(yy))", data)
    files = [Path(frame.filename) for frame in traceback.extract_tb(caught.tb)]
    assert sum(file.parent.name == "design" for file in files) <= 1
    assert caught.value.__context__ is None
