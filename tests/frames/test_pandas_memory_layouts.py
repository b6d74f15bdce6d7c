"""However pandas stores a frame's numbers, the answers and the checks are the same."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from dfdiscrim import DiscriminantError, discriminant


def with_label_in_the_middle(frame):
    moved = frame.drop(columns="g")
    moved.insert(2, "g", frame.g)
    return moved


def by_row(frame):
    values = frame.drop(columns="g")
    stored = pd.DataFrame(np.ascontiguousarray(values), columns=values.columns, copy=False)
    stored["g"] = frame.g
    return stored


LAYOUTS = {
    "by column": lambda frame: frame.copy(),
    "by row": by_row,
    "one by one": lambda frame: pd.DataFrame({x: frame[x].copy() for x in frame}, copy=False),
    "label in the middle": with_label_in_the_middle,
    "reversed": lambda frame: frame.iloc[:, ::-1],
    "shuffled": lambda frame: frame.sample(frac=1, axis=1, random_state=0),
    "every other row": lambda frame: frame.loc[frame.index.repeat(2)].iloc[::2],
    "float32": lambda frame: frame.astype(dict.fromkeys(frame.columns[:-1], "float32")),
    "integers": lambda frame: frame.astype(dict.fromkeys(frame.columns[:-1], "int16")),
    "mixed": lambda frame: frame.astype({"x0": "int64", "x1": "Float64", "x3": "float32"}),
    "objects": lambda frame: frame.astype({"x1": object}),
}
SIZES = {"small": (40, 5), "tall": (60_000, 5), "wide": (200, 1_400)}


@pytest.fixture(scope="module", params=SIZES.values(), ids=SIZES)
def frame(request, normal_frame):
    """Whole numbers, which every dtype holds exactly."""
    rows, columns = request.param
    frame = normal_frame([rows // 2] * 2, columns, spread=columns**-0.5)
    return (100 * frame.drop(columns="g")).round().assign(g=frame.g)


def log_odds_of_second(frame):
    """Of the rule with a diagonal covariance."""
    values = frame.drop(columns="g").to_numpy()
    is_second = (frame.g == "g01").to_numpy()
    first = values[~is_second].mean(axis=0)
    second = values[is_second].mean(axis=0)
    residuals = values - np.where(is_second[:, None], second, first)
    variances = np.square(residuals).sum(axis=0) / (len(values) - 2)
    return (values - (first + second) / 2) @ ((second - first) / variances)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.usefixtures("two_threads")
def test_every_layout_gives_the_same_answers(frame, layout):
    stored = LAYOUTS[layout](frame)
    expected = log_odds_of_second(frame)
    fit = discriminant("g ~ .", stored, shrinkage=1)
    in_order = discriminant("g ~ .", frame, shrinkage=1)
    twice_pickled = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    for found in (
        fit.predict_proba(),
        in_order.predict_proba(stored),
        twice_pickled.predict_proba(),
    ):
        assert_allclose(found, expit([-expected, expected]).T, rtol=1e-9, atol=1e-300)
    assert (in_order.predict(stored).cat.codes.to_numpy() == (expected > 0)).all()


@pytest.mark.parametrize("layout", ["by column", "by row"])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.usefixtures("two_threads")
def test_a_missing_value_gets_no_answer_and_infinity_an_error(frame, layout, method):
    answer = getattr(discriminant("g ~ .", frame, shrinkage=1), method)
    last = len(frame) - 1
    incomplete = frame.copy()
    incomplete.loc[last, "x3"] = np.nan
    lacking = pd.DataFrame(answer(LAYOUTS[layout](incomplete))).isna()
    assert lacking.iloc[last].all() and not lacking.iloc[:last].any(axis=None)
    for infinity in (np.inf, -np.inf):
        incomplete.loc[7, "x1"] = infinity
        with pytest.raises(DiscriminantError, match="'x1' in row 7"):
            answer(LAYOUTS[layout](incomplete))


def test_a_column_without_a_slope_is_checked_too():
    train = pd.DataFrame({"g": list("aaaabbbb"), "x": [0, 0, 2, 2, 4, 4, 6, 6], "y": [-1, 1] * 4})
    fit = discriminant("g ~ x + y", train)
    assert fit.predict({"x": [1.0] * 50, "y": [np.nan] * 50}).isna().all()
    with pytest.raises(DiscriminantError, match="'y'"):
        fit.predict({"x": [1.0] * 50, "y": [np.inf] * 50})


@pytest.mark.parametrize("origin", [0, 3, 40, 2**10, 2**40])
def test_the_origin_changes_neither_posteriors_nor_ties(origin):
    train = pd.DataFrame({"x": [0, 1, 5, 6, 4, 7, 9, 12], "y": [3, 0, 4, 1, 2, 6, 3, 9]})
    new = pd.DataFrame({"x": [5.5, 5.5 + 2**-10, 2], "y": [3.5, 3.5, 8]})
    groups = list("aaaabbbb")
    fit = discriminant("x + y", train + origin, groups)
    expected = discriminant("x + y", train, groups).predict_proba(new)
    assert_allclose(fit.predict_proba(new + origin), expected, rtol=1e-12)
    assert fit.predict(new + origin).tolist()[:2] == ["a", "b"]


def test_a_wide_fit_is_safe_from_edits_of_its_array():
    values = np.random.default_rng(0).standard_normal((20, 20_000))
    fit = discriminant(".", pd.DataFrame(values, copy=False), [0, 1] * 10, shrinkage=1)
    before = fit.distances()
    values[:] = 0
    assert_allclose(fit.distances(), before)


@pytest.mark.usefixtures("two_threads")
def test_columns_are_read_without_pandas_private_method(frame, monkeypatch):
    monkeypatch.setattr("dfdiscrim.frames.side_by_side._stored", lambda frame, positions: [])
    found = discriminant("g ~ .", frame, shrinkage=1).predict_proba(frame)
    assert_allclose(found["g01"], expit(log_odds_of_second(frame)), rtol=1e-9, atol=1e-300)
