"""Streams of frames and Dask give the fit that the whole frame gives."""

import io
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

from dfdiscrim import DiscriminantError, discriminant


@pytest.fixture
def data(uneven):
    """Sorted by group, with a first level that appears late, an empty start and missing values."""
    frame = uneven.assign(n=np.arange(len(uneven)) % 3 + 1, h=np.arange(len(uneven)) % 4 == 0)
    frame.loc[[70, 75, 79], "f"] = "a late one"
    frame.loc[:9, "f"] = None
    frame.loc[[20, 60], "u"] = np.nan
    return frame


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    # By default each process profiles itself and checks its clock 50 to 100 times a second.
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    with dask.config.set(quiet), LocalCluster(**options) as local, Client(local) as client:
        yield client


def partitioned(frame):
    return dd.concat(
        [dd.from_pandas(frame, npartitions=5), dd.from_pandas(frame[:0], npartitions=1)]
    )


def assert_same(found, expected):
    assert_frame_equal(found, expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("g ~ u + v + w + f", {"weights": "n"}),
        ("g ~ C(f, Sum) + h * u + exp(v):h", {}),
        ("g ~ u + v", {"covariance": "separate"}),
        (
            "g ~ bs(v, knots=[1], lower_bound=-9, upper_bound=9) + poly(w, 2, raw=True)",
            {"shrinkage": 0.2},
        ),
    ],
)
@pytest.mark.usefixtures("two_threads")
def test_stream(data, formula, options):
    chunks = pd.read_csv(io.StringIO(data.to_csv(index=False)), chunksize=7)
    streamed, whole = (
        discriminant(formula, chunks, **options),
        discriminant(formula, data, **options),
    )
    assert_same(streamed.means, whole.means)
    needs_rows = ["typicality"] if "shrinkage" in options else []
    assert_same(streamed.classify(data), whole.classify().drop(columns=needs_rows))
    assert repr(streamed) == repr(whole)
    assert streamed.error_rates().method == "normal"
    assert_same(
        streamed.error_rates(data=iter([data[:30], data[30:]])).confusion,
        whole.error_rates("apparent").confusion,
    )


def test_category_order_survives_a_stream(data):
    data = data.astype(
        {
            "g": pd.CategoricalDtype(list("dzcba")),
            "f": pd.CategoricalDtype(["r", "q", "p", "a late one"]),
        }
    )
    streamed = discriminant("g ~ u + f", (data[start : start + 9] for start in range(0, 90, 9)))
    assert_same(streamed.params, discriminant("g ~ u + f", data).params)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("g ~ center(u)", {}), ("g ~ u + v", {"shrinkage": "auto"}), ("g ~ u", {"doubt": 0.2})],
)
def test_a_stream_has_no_second_pass(data, formula, options):
    with pytest.raises(DiscriminantError, match="Dask"):
        discriminant(formula, iter([data]), **options)


def test_a_stream_takes_constant_memory(normal_frame, traced_memory):
    chunk = normal_frame([5000, 5000], 10)
    peaks = []
    for count in (5, 50):
        with traced_memory() as memory:
            discriminant("g ~ .", (chunk.copy() for _ in range(count)))
        peaks.append(memory.peak)
    assert peaks[1] < 1.2 * peaks[0]


def test_a_fit_does_not_copy_the_frame(normal_frame, traced_memory):
    data = normal_frame([200_000, 100_000], 30)
    with traced_memory() as memory:
        discriminant("g ~ .", data)
    assert memory.peak < data.memory_usage().sum() / 4


@pytest.mark.usefixtures("two_threads")
def test_a_frame_in_many_blocks(normal_frame):
    data = normal_frame([60_000, 30_000, 500], 30).astype({"x1": "float32", "x2": "Float64"})
    data.loc[[7, 80_000], "x2"] = None
    fit = discriminant("g ~ .", data)
    values = data.dropna().set_index("g").astype(float)
    assert_same(fit.means, values.groupby("g").mean())
    assert_same(fit.cov("g02"), values.loc["g02"].cov())
    assert_same(fit.classify().tail(9), fit.classify(data.tail(9)))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (
            "g ~ scale(u) + bs(v, df=4) + poly(w, 2) + C(f, Treatment('q'))",
            {"doubt": 0.25, "weights": "n"},
        ),
        ("g ~ u + v + w", {"shrinkage": "auto", "doubt": 0.25}),
        ("g ~ u + I(w == 0.123)", {}),
    ],
)
def test_dask(cluster, data, formula, options):
    data.loc[40, "w"] = 0.123
    lazy, whole = (
        discriminant(formula, partitioned(data), **options),
        discriminant(formula, data, **options),
    )
    assert_same(lazy.params, whole.params)
    assert_same(lazy.doubtful_bounds(0.25).table(), whole.doubtful_bounds(0.25).table())
    answer = lazy.predict_proba(partitioned(data))
    assert isinstance(answer, dd.DataFrame)
    assert_same(answer.compute(), whole.predict_proba())
    assert lazy.predict().compute().tolist() == whole.predict().tolist()
    for method in ({"folds": 3, "doubt": None}, {"method": "apparent"} if options else {}):
        assert_same(lazy.error_rates(**method).confusion, whole.error_rates(**method).confusion)
    assert_same(
        lazy.error_rates(data=partitioned(data)).confusion, whole.error_rates("apparent").confusion
    )


def test_dask_says_what_it_cannot_do(cluster, data):
    lazy = discriminant("g ~ u + v", partitioned(data))
    assert str(pickle.loads(pickle.dumps(lazy)).summary()) == str(
        discriminant("g ~ u + v", data).summary()
    )
    with pytest.raises(DiscriminantError, match="kfold"):
        lazy.error_rates("bootstrap")


@pytest.mark.parametrize("formula", ["code ~ u + v", "g ~ u + C(code)", "g ~ u + code"])
@pytest.mark.parametrize("text_comes_last", [True, False])
def test_a_column_that_changes_kind_between_chunks(uneven, formula, text_comes_last):
    codes = np.resize(["01", "02"], len(uneven))
    codes[-15:] = "X"
    text = uneven.assign(code=codes if text_comes_last else codes[::-1]).to_csv(index=False)
    with pytest.raises(DiscriminantError, match="dtype={'code': str}"):
        discriminant(formula, pd.read_csv(io.StringIO(text), chunksize=10))
    chunks = list(pd.read_csv(io.StringIO(text), chunksize=10))
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_delayed(list(map(dask.delayed, chunks)), verify_meta=False)
        with pytest.raises(DiscriminantError, match="dtype={'code': str}"):
            discriminant(formula, lazy)


def test_labels_read_as_text_in_every_chunk(uneven):
    text = uneven.assign(g=uneven.g.map(dict(zip("abcd", ["01", "02", "03", "X"])))).to_csv()
    chunks = pd.read_csv(io.StringIO(text), chunksize=10, dtype={"g": str})
    assert discriminant("g ~ u + v", chunks).groups.tolist() == ["01", "02", "03", "X"]


@pytest.mark.parametrize("formula", ["g ~ u + h", "h ~ u + v", "g ~ u + ifelse(h, v, w)"])
def test_booleans_with_missing_values_in_dask(data, formula):
    data["h"] = data.h.astype(object).mask(data.index.isin([3, 50]))
    lazy = discriminant(formula, partitioned(data))
    whole = discriminant(formula, data)
    assert_same(lazy.params, whole.params)
    assert_same(lazy.predict_proba(data), whole.predict_proba())
    assert_same(lazy.predict_proba().compute(), whole.predict_proba())
    assert_same(whole.predict_proba(partitioned(data)).compute(), whole.predict_proba())
    found = whole.error_rates(data=partitioned(data)).confusion
    assert_same(found, whole.error_rates("apparent").confusion)
