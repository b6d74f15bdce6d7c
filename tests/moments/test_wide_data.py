"""Fits with more columns than rows, which never form a matrix of columns x columns."""

import base64
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from scipy.stats import multivariate_normal
from sklearn.covariance import ledoit_wolf_shrinkage

from dfdiscrim import DiscriminantError, discriminant, load

SHAPES = [
    {"shrinkage": 0.3},
    {"shrinkage": "auto"},
    {"shrinkage": 0.3, "covariance": "separate"},
    {"shrinkage": "auto", "covariance": "separate"},
    {"shrinkage": 0.3, "covariance": "separate", "pooling": 0.4},
]


@pytest.fixture
def wide(normal_frame):
    """30 rows of 120 correlated columns in different units, and some new rows."""
    frame = normal_frame([14, 12, 14], 120, spread=0.3)
    values = frame.drop(columns="g")
    values = values.add(values.x0, axis=0) * np.geomspace(1e-3, 1e3, 120)
    frame = values.assign(g=frame.g)
    return frame.iloc[:30], frame.iloc[30:]


def by_whole_matrices(train, new, shrinkage, covariance="pooled", pooling=0):
    """Log posteriors at equal priors, from the definitions."""
    scale = train.drop(columns="g").std()
    groups = [(rows.drop(columns="g") / scale).to_numpy() for _, rows in train.groupby("g")]
    residuals = [rows - rows.mean(axis=0) for rows in groups]
    every = np.vstack(residuals)
    pooled = every.T @ every / (len(every) - len(groups))
    log_densities = []
    for rows, own in zip(groups, residuals):
        used = every if covariance == "pooled" else own
        matrix = pooled
        if covariance == "separate":
            matrix = (1 - pooling) * np.cov(rows.T) + pooling * pooled
        amount = shrinkage
        if shrinkage == "auto":
            amount = ledoit_wolf_shrinkage(used / used.std(axis=0), assume_centered=True)
        matrix = (1 - amount) * matrix + amount * np.diag(matrix.diagonal())
        distribution = multivariate_normal(rows.mean(axis=0), matrix)
        log_densities.append(distribution.logpdf(new.drop(columns="g") / scale))
    return log_softmax(log_densities, axis=0).T


def chunks_of(frame, size):
    return (frame.iloc[start : start + size] for start in range(0, len(frame), size))


@pytest.mark.parametrize("options", SHAPES)
def test_it_equals_whole_matrices(wide, options, tmp_path):
    train, new = wide
    expected = by_whole_matrices(train, new, **options)
    fit = discriminant("g ~ .", train, **options)
    fit.save(tmp_path / "model.json")
    for copy in (fit, load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert_allclose(copy.predict_log_proba(new), expected, atol=1e-7)


@pytest.mark.parametrize("options", SHAPES)
@pytest.mark.parametrize("heaviest", [2, 12], ids=["wide when repeated", "tall when repeated"])
def test_weights_are_repeated_rows(wide, options, heaviest):
    train, new = wide
    weights = np.arange(len(train)) % (heaviest + 1)
    expected = by_whole_matrices(train.loc[train.index.repeat(weights)], new, **options)
    fit = discriminant("g ~ .", train, weights=weights, **options)
    assert_allclose(fit.predict_log_proba(new), expected, atol=1e-7)


@pytest.mark.parametrize("options", SHAPES[::2])
@pytest.mark.parametrize("size", [1, 7])
def test_a_stream_equals_whole_matrices(wide, options, size):
    train, new = wide
    fit = discriminant("g ~ .", chunks_of(train, size), **options)
    assert_allclose(fit.predict_log_proba(new), by_whole_matrices(train, new, **options), atol=1e-7)


@pytest.mark.parametrize("split", [chunks_of, dd.from_pandas])
def test_chunks_with_a_factor_and_a_missing_value(wide, split):
    train, new = (frame.assign(site=np.resize(list("uvw"), len(frame))) for frame in wide)
    train.iloc[0, 5] = np.nan
    fit = discriminant("g ~ .", split(train, 4), shrinkage=0.3)
    coded = (
        pd.get_dummies(frame.dropna(), columns=["site"], drop_first=True, dtype=float)
        for frame in (train, new)
    )
    assert_allclose(fit.predict_log_proba(new), by_whole_matrices(*coded, 0.3), atol=1e-7)


def test_the_file_does_not_hold_the_residuals(wide, tmp_path):
    train, _ = wide
    discriminant("g ~ .", train, shrinkage=0.3).save(tmp_path / "model.json")
    model = json.loads((tmp_path / "model.json").read_text())["model"]
    (factor,) = model["moments"]["scatter"]["factors"]
    saved = np.frombuffer(base64.b64decode(factor["float64"])).reshape(factor["shape"])
    residuals = (train.drop(columns="g") - train.groupby("g").transform("mean")).to_numpy()
    scale = np.linalg.norm(residuals, axis=0)
    saved = saved / scale
    residuals = residuals / scale
    assert_allclose(saved.T @ saved, residuals.T @ residuals, atol=1e-12)
    # Orthogonal lines with this product follow from the covariance alone, up to their signs.
    products = saved @ saved.T
    assert_allclose(products, np.diag(products.diagonal()), atol=1e-10)
    assert np.abs(np.abs(saved[:, None]) - np.abs(residuals)).max(axis=2).min() > 0.01


def test_memory_and_the_file_follow_rows_times_columns(normal_frame, tmp_path, traced_memory):
    frame = normal_frame([50, 52], 10_001, spread=0.1)
    with traced_memory() as memory:
        fit = discriminant("g ~ .", frame, shrinkage="auto")
    size = 8 * frame.size
    copies = 5
    assert memory.peak < copies * size
    fit.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 2 * size
    assert fit.predict(frame).tolist() == frame.g.tolist()
    with pytest.raises(DiscriminantError, match="whole covariance matrix"):
        fit.cov()


@pytest.mark.parametrize(
    "columns, options, message",
    [
        (200_001, {"shrinkage": 0.5}, "limit of 200,000"),
        (10_001, {}, "shrinkage="),
        (10_001, {"weights": [10**6] * 4}, "limit of 10,000"),
    ],
)
def test_what_is_past_a_limit_is_refused(normal_frame, columns, options, message):
    with pytest.raises(DiscriminantError, match=message):
        discriminant("g ~ .", normal_frame([2, 2], columns), **options)


def test_an_unshrunk_stream_is_refused_at_its_first_chunk(normal_frame):
    def chunks():
        yield normal_frame([2, 2], 10_001)
        pytest.fail("a second chunk was read")

    with pytest.raises(DiscriminantError, match="limit of 10,000"):
        discriminant("g ~ .", chunks())


def test_rows_and_columns_may_not_both_pass_the_limit():
    values = np.broadcast_to(np.int8(0), (10_001, 10_002))
    frame = pd.DataFrame(values, copy=False)
    with pytest.raises(DiscriminantError, match="only one of the two"):
        discriminant(".", frame, np.arange(10_001) % 2, shrinkage=0.5)


def test_contrasts_that_would_not_fit_are_refused():
    levels = np.arange(8_000)
    frame = pd.DataFrame({"g": levels % 2, "a": levels, "b": levels[::-1]})
    with pytest.raises(DiscriminantError, match="contrasts of 'C.a.' and the other"):
        discriminant("g ~ C(a) + C(b)", frame, shrinkage=0.5)


def test_columns_in_a_run_are_terms_of_their_own(normal_frame, tmp_path):
    frame = normal_frame([30, 30], 6).assign(f=list("uv") * 30)
    formula = "g ~ x0 + x1 + f + x2 + x3 + exp(x4) + x5 + x3:f"
    # Columns of objects are never put into a run.
    one_by_one = frame.astype(dict.fromkeys(frame.columns[:6], object))
    expected = discriminant(formula, one_by_one).stepwise(enter=0.4, stay=0.4)
    found = discriminant(formula, frame).stepwise(enter=0.4, stay=0.4)
    assert 1 < len(found.steps) < 8
    found.save(tmp_path / "model.json")
    for fit in (found, load(tmp_path / "model.json")):
        pd.testing.assert_frame_equal(fit.steps, expected.steps)
        needed = frame[[x for x in frame if x == "f" or any(x in name for name in fit.means)]]
        assert_allclose(fit.predict_proba(needed), expected.predict_proba())
