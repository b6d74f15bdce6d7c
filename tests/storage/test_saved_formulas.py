"""A formula in a model file: its constants and types come back exactly, and its size is checked."""

import collections
import datetime
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

from dfdiscrim import DiscriminantError, discriminant, load
from dfdiscrim.storage.files import checksum

X = {"column": "x"}


@pytest.fixture
def data():
    random = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "g": ["a", "b"] * 40,
            "x": random.normal(size=80),
            "t": random.random(80) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 4, 80), "D"),
            "s": pd.Categorical.from_codes(random.integers(0, 3, 80), ["low", "mid", "high"], True),
        }
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def call(name, *args, kind="known", **constants):
    keywords = {key: {"value": value} for key, value in constants.items()}
    return {"kind": kind, "name": name, "args": list(args), "keywords": keywords}


def edit(path, change):
    document = json.loads(path.read_text())
    change(document["model"]["design"])
    path.write_text(json.dumps({**document, "sha256": checksum(document["model"])}))


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
@pytest.mark.parametrize(
    "term", ["I(day == t0)", "day.isin(days)", "I((day - t0) / np.timedelta64(1, 'D'))"]
)
def test_numpy_dates(data, path, term, unit):
    t0 = np.datetime64("2020-01-02", unit)
    days = np.array([t0, t0 + np.timedelta64(1, "D")])  # noqa: F841
    fit = discriminant(f"g ~ x + {term}", data)
    fit.save(path)
    assert load(path).predict_proba(data).equals(fit.predict_proba())


@pytest.mark.parametrize(
    "zone",
    [tz.gettz("Europe/Oslo"), tz.tzutc(), tz.tzoffset("A", 5400), datetime.UTC, "America/Lima"],
)
def test_time_zones(data, path, zone):
    try:
        day = data.day.dt.tz_localize(zone)
    except AttributeError:
        pytest.skip("pandas 2.2 cannot use the named zones of dateutil 4")
    fit = discriminant(
        "g ~ x + day.dt.day",
        data.assign(day=day, g=day.iloc[0] + data.t.astype(int) * pd.Timedelta(days=200)),
    )
    fit.save(path)
    elsewhere = data.assign(day=day.dt.tz_convert("Pacific/Honolulu"))
    assert load(path).predict(elsewhere).tolist() == fit.predict().tolist()


def test_training_types(data, path):
    fit = discriminant("g ~ I(s > 'low') + ifelse(t, x, 0) + ns(x, df=2)", data)
    fit.save(path)
    assert load(path).predict_proba(data.astype({"s": str})).equals(fit.predict_proba())
    with pytest.raises(DiscriminantError, match="True and False"):
        load(path).predict(data.assign(t="no"))


def test_what_would_not_come_back_is_not_saved(data, path):
    scores = collections.defaultdict(float, low=1.0)  # noqa: F841
    fit = discriminant("g ~ x + as.numeric(s.map(scores))", data.astype({"s": str}))
    with pytest.raises(DiscriminantError, match="defaultdict cannot be saved"):
        fit.save(path)


@pytest.mark.parametrize(
    "expression",
    [
        call("astype", X, {"value": "S20000000"}, kind="method"),
        call("astype", X, call("add", {"value": "S2000"}, {"value": "0000"}), kind="method"),
        call("pd.cut", X, {"value": 10**8}),
        call("pd.cut", X, call("getitem", X, {"value": 0})),
        call("b_spline", X, knots=list(range(15_000)), degree=3, include_intercept=False),
        call("cubic_spline", X, knots=list(range(9_000)), cyclic=False, constraints=None),
        call("tensor", *[call("powers", X, degree=50)] * 5, constraints=None),
        call("add", X, {"value": [[1.0]] * 10_000}),
        call("np.round", X, decimals=10**9),
        call("np.add", X, X, dtype="U9999999"),
        call("ifelse", X, {"value": "a" * 10**5}, {"value": ""}),
    ],
)
def test_an_oversized_expression_is_refused_on_opening(data, path, expression):
    discriminant("g ~ I(x)", data).save(path)
    edit(path, lambda design: design["factors"][0].update(expression=expression))
    with pytest.raises(DiscriminantError, match="damaged"):
        load(path)


@pytest.mark.parametrize(
    "term",
    [
        "x.replace(NA, 0)",
        "I(2 * x).replace({NA: 0})",
        "f.replace('u', 'v')",
        "f.str.contains('u', na=False)",
        "f.str.contains('^U|[xw]$', case=False, na=True)",
        r"f.str.contains('\\(', na=False)",
        "f.str.contains('(', regex=False, na=False)",
        "x.add(z, fill_value=0)",
        "x.sub(z, fill_value=0)",
    ],
)
def test_methods_that_fill_missing_values(data, path, term):
    data = data.assign(z=data.x**2, f=["u", "v", "w", "(", "v"] * 16)
    data.loc[:4, ["x", "f"]] = np.nan
    fit = discriminant(f"g ~ z + {term}", data)
    fit.save(path)
    assert load(path).predict_proba(data).equals(fit.predict_proba(data))


@pytest.mark.parametrize(
    "term",
    [
        "f.str.contains('(u+)+$')",
        "f.str.contains('u', flags=2)",
        "f.str.replace('u', 'v')",
        "f.replace('u+', 'v', regex=True)",
        "x.mul(2)",
    ],
)
def test_a_method_whose_work_has_no_bound_is_not_saved(data, path, term):
    data = data.assign(f=["u", "v", "w", "w", "v"] * 16)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # pandas', of the group
        fit = discriminant(f"g ~ {term}", data)
    with pytest.raises(DiscriminantError, match="a model file cannot hold"):
        fit.save(path)


TEXT = call("str", X, kind="attribute")


@pytest.mark.parametrize(
    "expression",
    [
        call("contains", TEXT, {"value": "(a+)+$"}, kind="method"),
        call("contains", TEXT, kind="method", pat="a*a*a*b", regex=1),
        call("contains", TEXT, {"value": r"\\(a|a)"}, kind="method"),
        call("contains", TEXT, call("getitem", X, {"value": 0}), kind="method"),
        call("replace", X, {"value": "(a+)+$"}, {"value": 0}, kind="method", regex=True),
        call("replace", TEXT, {"value": ""}, {"value": "aa"}, kind="method"),
        call("replace", call("I", TEXT), {"value": {"dict": [["", "aa"]]}}, kind="method"),
        call("replace", call("getitem", X, {"value": 0}), {"value": ""}, X, kind="method"),
        call("mul", X, {"value": 10**9}, kind="method"),
        call("center", X),
        call("log", X, kind="other"),
    ],
)
def test_a_call_that_is_not_saved_is_refused_on_opening(data, path, expression):
    discriminant("g ~ I(x)", data).save(path)
    edit(path, lambda design: design["factors"][0].update(expression=expression))
    with pytest.raises(DiscriminantError, match="not a known function"):
        load(path)


@pytest.mark.parametrize("spline", ["cr", "cc"])
def test_a_spline_with_a_matrix_of_constraints(data, path, spline):
    fit = discriminant(f"g ~ {spline}(x, df=3, constraints=[[1, 2, 3, 4]])", data)
    fit.save(path)
    assert fit.means.shape == (2, 3)
    assert load(path).predict_proba(data).equals(fit.predict_proba())


@pytest.mark.parametrize(
    "place",
    [
        lambda design: design,
        lambda design: design["pieces"][0],
        lambda design: design["factors"][0],
        lambda design: design["factors"][0]["levels"],
        lambda design: design["factors"][0]["types"][0],
        lambda design: design["factors"][0]["expression"],
    ],
)
def test_unknown_keys(data, path, place):
    discriminant("g ~ I(s > 'low')", data).save(path)
    edit(path, lambda design: place(design).update(colour="red"))
    with pytest.raises(DiscriminantError, match="unknown key 'colour'"):
        load(path)


def test_format_1_keeps_the_meaning_that_its_terms_were_fitted_with(path):
    """The file and its posteriors are those of version 0.1.0, for terms that are now read anew."""
    sample = json.loads(
        (Path(__file__).parents[1] / "reference" / "terms_version_1.json").read_text()
    )
    path.write_text(json.dumps(sample["file"]))
    found = load(path).predict_proba(sample["data"])["a"]
    np.testing.assert_allclose(found, sample["posteriors"], atol=1e-10)
