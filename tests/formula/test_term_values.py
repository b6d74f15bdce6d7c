"""Values in a term keep their missing values, their training types and the functions of the fit."""

import copy
import datetime
import math
import operator
import types

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dfdiscrim import DiscriminantError, discriminant


@pytest.fixture
def data():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(60, 3)), columns=["x", "y", "z"])
    return frame.assign(
        g=["a", "b"] * 30,
        t=random.random(60) < 0.5,
        s=pd.Categorical.from_codes(random.integers(0, 3, 60), ["low", "mid", "high"], True),
        day=pd.date_range("2020-01-01", periods=60, freq="7h", tz="Asia/Tokyo"),
    )


def check_means(fit, values, groups):
    assert_allclose(fit.means.iloc[:, -1], values.astype(float).groupby(groups).mean())


def test_filling_one_input_leaves_the_missing_values_of_another(data):
    data.loc[:4, "y"] = np.nan
    fit = discriminant("g ~ z + I(x.fillna(0) > y)", data)
    assert fit.dropped == 5
    assert fit.predict().isna().tolist() == data.y.isna().tolist()
    with pytest.raises(DiscriminantError, match="missing"):
        discriminant("g ~ z + I(x.fillna(0) > y)", data, missing="raise")


@pytest.mark.parametrize(
    "term", ["log(x.fillna(1))", "ifelse(log(x) > 0, 1, 0)", "I(log(x) > 0)", "I(log(x) > 0):t"]
)
def test_undefined_is_an_error(data, term):
    with pytest.raises(DiscriminantError, match="undefined"):
        discriminant(f"g ~ y + {term}", data)
    fit = discriminant(f"g ~ y + {term}", data.assign(x=data.x.abs()))
    with pytest.raises(DiscriminantError, match="undefined"):
        fit.predict(data)


def test_the_unused_branch_does_not_count(data):
    incomplete = data.assign(z=data.z.where(data.t), y=data.y.mask(data.t))
    fit = discriminant("g ~ scale(ifelse(t, z, y)) + ifelse(x > 0, log(x), 0)", incomplete)
    assert fit.nobs == 60
    check_means(fit, np.log(data.x.where(data.x > 0, 1)), data.g)


@pytest.mark.filterwarnings("ignore:Missing values remove")
def test_a_transform_learns_from_the_rows_that_are_used(data):
    fit = discriminant("g ~ ifelse(t, y, NA) + center(x)", data)
    used = data[data.t]
    check_means(fit, used.x - used.x.mean(), used.g)


@pytest.mark.parametrize("dtype", [object, "boolean"])
def test_negation_of_truth_values_with_missing_values(data, dtype):
    data["b"] = data.t.astype(dtype).mask(data.index < 9, None)
    fit = discriminant("g ~ x + I(~b.fillna(False))", data)
    check_means(fit, ~data.t | (data.index < 9), data.g)


@pytest.mark.parametrize(
    ("term", "change"),
    [
        ('I(s > "low")', lambda d: d.astype({"s": str})),
        ('I(s > "low")', lambda d: d.assign(s=pd.Categorical(d.s.tolist(), ordered=True))),
        ("as.numeric(s)", lambda d: d.astype({"s": str})),
        ("ifelse(t, y, z)", lambda d: d.astype({"t": int})),
        ("ifelse(t, y, z)", lambda d: d.astype({"t": str})),
        ("I(!t)", lambda d: d.astype({"t": "category"})),
        ("day.dt.hour", lambda d: d.assign(day=d.day.dt.tz_convert("UTC"))),
        ("I(day.astype('int64') / 1e15)", lambda d: d.assign(day=d.day.dt.as_unit("s"))),
    ],
)
def test_an_input_is_read_as_its_training_type(data, term, change):
    fit = discriminant(f"g ~ x + {term}", data)
    assert_allclose(fit.predict_proba(change(data)), fit.predict_proba())
    assert_allclose(fit.predict_proba(change(data).iloc[7]), fit.predict_proba()[7:8])


@pytest.mark.parametrize(
    ("term", "column", "value"),
    [
        ("ifelse(t, y, z)", "t", "no"),
        ("ifelse(t, y, z)", "t", 2),
        ('I(s > "low")', "s", "huge"),
        ('I(code == "1")', "code", 1),
        ("day.dt.hour", "day", pd.Timestamp("2020-01-01")),
    ],
)
def test_an_input_of_another_type_is_refused(data, term, column, value):
    data["code"] = np.where(data.t, "1", "x")
    fit = discriminant(f"g ~ x + {term}", data)
    with pytest.raises(DiscriminantError, match=f"'{column}'"):
        fit.predict(data.assign(**{column: value}))


def test_a_date_equals_its_midnight(data):
    data["day"] = data.day.dt.tz_localize(None).dt.normalize()
    second = datetime.date(2020, 1, 2)
    for term in ("I(day == second)", "day.isin([second])"):
        check_means(discriminant(f"g ~ x + {term}", data), data.day.dt.date == second, data.g)


def test_a_callers_function_gets_a_series(data):
    def bounded(x):
        return x.clip(lower=0)

    data.loc[:4, "x"] = np.nan
    check_means(discriminant("g ~ bounded(x.fillna(1))", data), bounded(data.x.fillna(1)), data.g)


def test_nan_among_a_functions_labels_is_missing(data):
    def side(value):
        return "right" if value > 0.1 else "left" if value < -0.1 else np.nan

    fit = discriminant("g ~ y + x.apply(side)", data)
    assert fit.dropped == (data.x.abs() <= 0.1).sum() > 0
    assert fit.predict({"x": 0, "y": 0}).isna().all()


def trim(x):
    return x.clip(upper=x.mean() + 5 * x.std())


@pytest.mark.parametrize(
    "term",
    [
        "x.fillna(x.mean())",
        "x.fillna(np.median(x))",
        "x.fillna(x[0])",
        "x.fillna(x.groupby(t).transform('mean'))",
        "ifelse(is.na(x), y.max(), x)",
        "x.ffill()",
        "x.interpolate()",
        "I(x + (x.rank() > 1000))",
        "I(x + x.isin(y))",
        "trim(x)",
    ],
)
def test_other_rows_are_refused_whatever_the_data_hold(data, term):
    with pytest.raises(DiscriminantError, match="one row at a time"):
        discriminant(f"g ~ y + {term}", data)


CUTS = {"low": 0.0}


def above_cut(x):
    return x > CUTS["low"]


def by_way_of_another(x):
    return above_cut(x) * x


@pytest.mark.parametrize("term", ["above_cut(x)", "by_way_of_another(x)", "x.apply(above_cut)"])
def test_a_global_that_changes_after_the_fit(data, monkeypatch, term):
    fit = discriminant(f"g ~ y + {term}", data)
    before = fit.predict_proba(data)
    monkeypatch.setitem(CUTS, "low", 1.0)
    assert fit.predict_proba(data).equals(before)
    with pytest.raises(DiscriminantError, match="has changed"):
        copy.deepcopy(fit).predict(data)


def test_a_function_still_writes_to_the_callers_variables(data):
    sizes = []
    calls = 0

    def logged(x):
        nonlocal calls
        calls += 1
        sizes.append(len(x))
        return x

    discriminant("g ~ logged(x)", data).predict(data[:7])
    assert sizes[-1] == 7
    assert calls == len(sizes)


def test_a_change_that_no_copy_can_keep_out_is_an_error(data):
    options = types.ModuleType("options")
    options.shift = 0

    def shifted(x):
        return x + options.shift

    fit = discriminant("g ~ y + shifted(x)", data)
    options.shift = 1
    with pytest.raises(DiscriminantError, match="has changed"):
        fit.predict(data)


# Generated expressions, against an interpreter of one row at a time. A tree is a name, a number or
# (operator, *operands). None is a missing value, and NaN an undefined one.
ATOM, POWER, SIGN, SPECIAL, PRODUCT, SUM, COMPARISON, NOT, AND, OR = range(10)
INFIX = {
    "^": (POWER, operator.pow),
    "%%": (SPECIAL, operator.mod),
    "*": (PRODUCT, operator.mul),
    "+": (SUM, operator.add),
    "-": (SUM, operator.sub),
    ">": (COMPARISON, operator.gt),
    "<=": (COMPARISON, operator.le),
    "==": (COMPARISON, operator.eq),
    "&": (AND, None),
    "|": (OR, None),
}
STRICT = {
    **{name: function for name, (_, function) in INFIX.items()},
    "negative": operator.neg,
    "!": operator.not_,
    "abs": abs,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
}


@st.composite
def trees(draw, kind, depth):
    def node(name, *kinds):
        return (name, *(draw(trees(one, depth - 1)) for one in kinds))

    if depth == 0:
        return draw(st.sampled_from("xyz" if kind is float else "tb"))
    choices = ["+", "-", "*", "^", "%%", "negative", "abs", "sqrt", "ifelse", "fillna", "leaf"]
    name = draw(
        st.sampled_from(choices if kind is float else [">", "<=", "==", "&", "|", "!", "is.na"])
    )
    if name == "leaf":
        return draw(trees(draw(st.sampled_from([float, bool])), 0))
    if name in ("^", "%%", "fillna"):
        return (*node(name, float), 2)
    if name in ("&", "|"):
        return node(name, bool, bool)
    if name == "ifelse":
        return node(name, bool, float, float)
    return node(name, float, float) if name in INFIX else node(name, bool if name == "!" else float)


def typed(tree, loosest=OR):
    """The text, with only the brackets that R's precedence needs."""
    if not isinstance(tree, tuple):
        return str(tree)
    name, *operands = tree
    if name in INFIX:
        level = INFIX[name][0]
        left = level - 1 if level in (POWER, COMPARISON) else level
        text = f"{typed(operands[0], left)} {name} {typed(operands[1], level - 1)}"
    elif name in ("!", "negative"):
        level = NOT if name == "!" else SIGN
        text = ("!" if name == "!" else "-") + typed(operands[0], level)
    elif name == "fillna":
        return f"{typed(operands[0], ATOM)}.fillna(2)"
    else:
        return f"{name}({', '.join(map(typed, operands))})"
    return text if level <= loosest else f"({text})"


def value_in(row, tree):
    if not isinstance(tree, tuple):
        return row.get(tree, tree)
    name, *values = tree[0], *(value_in(row, operand) for operand in tree[1:])
    if name in ("is.na", "fillna"):
        absent = pd.isna(values[0])
        return absent if name == "is.na" else values[1] if absent else values[0]
    if name == "ifelse":
        return values[0] if pd.isna(values[0]) else values[1] if values[0] else values[2]
    if name in ("&", "|") and (name == "|") in values:
        return name == "|"
    if None in values or any(map(math.isnan, values)):
        return None if None in values else math.nan
    return name == "&" if name in ("&", "|") else STRICT[name](*values)


@pytest.mark.filterwarnings("ignore:Missing values remove")
@settings(max_examples=200)
@given(st.sampled_from([float, bool]).flatmap(lambda kind: trees(kind, 3)), st.integers(0, 99))
def test_generated_expressions_equal_brute_force(tree, seed):
    random = np.random.default_rng(seed)
    cells = {name: random.integers(-1, 6, 80) for name in "xyz"}
    cells |= {name: random.random(80) < 0.5 for name in "tb"}
    frame = pd.DataFrame(cells).astype(object).mask(random.random((80, 5)) < 0.08, None)
    values = [value_in(row, tree) for row in frame.to_dict("records")]
    frame = frame.assign(g=["a", "b"] * 40, noise=random.normal(size=80))
    formula = f"g ~ I(noise + ({typed(tree)}))"

    undefined = np.array([value is not None and math.isnan(value) for value in values])
    if undefined.any():
        with pytest.raises(DiscriminantError, match=f"row {undefined.argmax()} is infinite or"):
            discriminant(formula, frame)
    expected = frame.noise + pd.Series(values, dtype=float)
    frame = frame.assign(expected=expected)[~undefined]
    fit = discriminant(formula, frame)
    reference = discriminant("g ~ expected", frame)
    assert fit.nobs == expected.count()
    assert_allclose(fit.distances(), reference.distances(), atol=1e-9)
