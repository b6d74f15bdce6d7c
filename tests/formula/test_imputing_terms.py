"""A term that fills a missing value keeps the row, and no other term turns one into a value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dfdiscrim import DiscriminantError, discriminant, load

pytestmark = pytest.mark.filterwarnings("ignore:Missing values remove")


@pytest.fixture
def data():
    """x lacks rows 0 to 8, z rows 6 to 11, and f, t and day rows 0 to 4."""
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(80, 3)), columns=["x", "y", "z"])
    return frame.assign(
        g=["a", "b"] * 40,
        x=frame.x.mask(frame.index < 9),
        z=frame.z.mask(frame.index.isin(range(6, 12))),
        f=[None] * 5 + list(random.choice(["up", "down"], 75)),
        t=[None] * 5 + (random.random(75) < 0.5).tolist(),
        day=pd.Series(pd.date_range("2020-01-01", periods=80, tz="UTC")).mask(frame.index < 5),
    )


def assert_term_is(term, expected, data):
    """At the fit, and for rows that are predicted alone."""
    fit = discriminant(f"g ~ y + {term}", data)
    reference = discriminant("g ~ y + e", data.assign(e=expected.astype(float)))
    assert fit.nobs == expected.count()
    assert_allclose(fit.predict_proba(), reference.predict_proba())
    for row in (0, 7, 10, 20):
        alone = pd.DataFrame([data.loc[row].fillna(np.nan).to_dict()])
        assert_allclose(fit.predict_proba(alone), reference.predict_proba()[row : row + 1])
    return fit


def fill(v):
    return v.fillna(0)


def fill_by_numpy(v):
    return np.where(np.isnan(v), -1, v) ** 2


def fill_one(v, w):
    total = v.fillna(0)
    total += w > 0
    return total


def is_up(v):
    return v.str.upper().str.startswith("U", na=False)


def is_not(v):
    return ~v.fillna(False)


def day_of(v):
    return v.fillna(pd.Timestamp("2020-01-09", tz="UTC")).dt.day


FILLING = {
    "x.replace(np.nan, 0)": lambda d: d.x.fillna(0),
    "x.replace([np.inf, NA], [1, 2])": lambda d: d.x.fillna(2),
    "x.replace(5, 0)": lambda d: d.x,
    "f.replace({np.nan: 'up'})": lambda d: d.f != "down",
    "f.map({'up': 1, 'down': 2, np.nan: 7})": lambda d: d.f.map({"up": 1, "down": 2}).fillna(7),
    "np.where(np.isfinite(x), x, 0)": lambda d: d.x.fillna(0),
    "np.fmax(x, z)": lambda d: np.fmax(d.x, d.z),
    "pmax(x, z, na.rm=TRUE)": lambda d: d[["x", "z"]].max(axis=1),
    "pmin(x, z, 0.5, na.rm=T)": lambda d: d[["x", "z"]].assign(cap=0.5).min(axis=1),
    "pmax(x, z, na.rm=FALSE)": lambda d: d[["x", "z"]].max(axis=1, skipna=False),
    "np.fmin(0.5, x)": lambda d: np.fmin(0.5, d.x),
    "x.add(z, fill_value=0)": lambda d: d.x.add(d.z, fill_value=0),
    "x.sub(z, fill_value=2)": lambda d: d.x.sub(d.z, fill_value=2),
    "x.add(z)": lambda d: d.x + d.z,
    "f.str.contains('u', na=False)": lambda d: d.f == "up",
    "f.str.contains('u')": lambda d: (d.f == "up").where(d.f.notna()),
    "fill(x)": lambda d: d.x.fillna(0),
    "I(fill(x) + z)": lambda d: d.x.fillna(0) + d.z,
    "fill(v=sqrt(x))": lambda d: (d.x.clip(lower=0) ** 0.5).fillna(0),
    "fill_by_numpy(x)": lambda d: d.x.fillna(-1) ** 2,
    "fill_one(x, z)": lambda d: (d.x.fillna(0) + (d.z > 0)).where(d.z.notna()),
    "is_up(f)": lambda d: d.f == "up",
    "is_not(t)": lambda d: ~d.t.isin([True]),
    "day_of(day)": lambda d: d.day.dt.day.fillna(9),
}


@pytest.mark.parametrize("term", FILLING)
def test_a_filled_value_keeps_its_row(data, term):
    assert_term_is(term, FILLING[term](data), data)


LEAKS = [
    lambda v: v > 0,
    lambda v: (v > 0).astype(float),
    lambda v: np.where(v > 0, 1, 0),
    lambda v: np.select([v > 0], [1], 0),
    lambda v: np.asarray(v) > 0,
    lambda v: v.to_numpy() > 0,
    lambda v: v.between(0, 99),
    lambda v: v.where(v > 0, 0) > 0,
    lambda v: v.apply(lambda value: 1 if value > 0 else 0),
    lambda v: [value > 0 for value in v],
    lambda v: v.fillna(v.mean()) > 0,
    lambda v: v.ffill() > 0,
]


@pytest.mark.parametrize("leak", LEAKS)
def test_a_missing_value_never_passes_for_false(data, leak):
    fit = discriminant("g ~ y + leak(x)", data)
    assert fit.dropped == 9
    assert fit.predict(data).isna().tolist() == data.x.isna().tolist()


def test_a_value_that_is_not_replaced_stays_undefined(data):
    with pytest.raises(DiscriminantError, match="undefined"):
        discriminant("g ~ y + log(x).replace(1, 2)", data)


@pytest.mark.filterwarnings("ignore:The formula calls your own")
def test_a_filling_function_after_load(data, tmp_path):
    fit = discriminant("g ~ y + scale(fill(x))", data, missing="raise")
    fit.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json", functions={"fill": fill})
    assert fit.predict_proba().notna().all(axis=None)
    assert_allclose(loaded.predict_proba(data), fit.predict_proba())


def test_a_function_of_ones_own_is_followed_through_times():
    def quarter(day):
        return day.dt.quarter.fillna(0)

    def seconds(day):
        return (day - pd.Timestamp("2020-01-01")).dt.total_seconds().fillna(0)

    days = pd.Series(pd.date_range("2020-01-01", periods=40, freq="9D"))
    frame = pd.DataFrame({"g": ["a", "b"] * 20, "day": days.mask(days.index < 3)})
    fit = discriminant("g ~ quarter(day) + seconds(day)", frame)
    expected = pd.concat([quarter(frame.day), seconds(frame.day)], axis=1).groupby(frame.g).mean()
    np.testing.assert_allclose(fit.means, expected)
