"""A result keeps the frame as it was at the fit, and a pickle keeps no more of it than is used."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from dfdiscrim import DiscriminantError, discriminant

SMALL = [30, 30]
LARGE = [50_000, 50_000]


@pytest.mark.parametrize("sizes", [SMALL, LARGE])
@pytest.mark.usefixtures("two_threads")
def test_edits_through_the_views_of_nullable_columns(normal_frame, sizes):
    data = normal_frame(sizes, 3).astype({"x0": "Float64", "x1": "Float64", "g": "category"})
    fit = discriminant("g ~ x0 + I(x1 * 2) + x2", data)
    before = fit.predict_proba(loo=True)
    with contextlib.suppress(ValueError):  # some versions of pandas give a read-only view
        values = data.x0.to_numpy()
        values -= 5
    data.x1.array[3] = 100.0
    data.g.array[:10] = "g00"
    assert_frame_equal(fit.predict_proba(loo=True), before)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).predict_proba(loo=True), before)


@pytest.mark.parametrize("sizes", [SMALL, LARGE])
@pytest.mark.usefixtures("two_threads")
def test_edits_to_the_array_under_a_frame(normal_frame, sizes):
    data = normal_frame(sizes, 4)
    groups = data.pop("g")
    array = data.to_numpy(copy=True)
    fit = discriminant(
        "x0 + x1 + x2", pd.DataFrame(array, columns=data.columns, copy=False), groups
    )
    before = fit.predict_proba()
    array[:, 3] = 0
    assert_frame_equal(fit.predict_proba(), before)

    array -= 5
    if sizes is SMALL:
        assert_frame_equal(fit.predict_proba(), before)
        return
    for reads_the_rows in (fit.predict_proba, fit.error_rates, lambda: pickle.dumps(fit)):
        with pytest.raises(DiscriminantError, match="has changed since the fit"):
            reads_the_rows()
    assert_frame_equal(fit.predict_proba(data), before)


@pytest.mark.parametrize(
    "index_of",
    [
        pd.Index,
        pd.CategoricalIndex,
        lambda names: pd.MultiIndex.from_arrays([names, range(len(names))]),
        lambda names: pd.MultiIndex.from_arrays([pd.Categorical(names), range(len(names))]),
    ],
)
@pytest.mark.parametrize(
    "dtype", [object, "string", "category", pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))]
)
def test_a_pickle_holds_nothing_of_rows_sliced_off(small, index_of, dtype):
    secret = 1234.5678
    hidden = pd.DataFrame({"g": ["a"], "x": secret, "y": secret, "f": "Confidential"})
    whole = pd.concat([small, hidden]).astype({"f": dtype, "y": "Float64"})
    whole.index = index_of([*"ABCDEFGHIJKL", "Confidential"])
    whole.attrs["source"] = "Confidential"
    data = whole.iloc[:12]
    fit = discriminant("x + log(y) + f", data, data.g)

    pickled = pickle.dumps(fit)
    assert b"Confidential" not in pickled
    assert np.float64(secret).tobytes() not in pickled
    twice = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    np.testing.assert_array_equal(twice.predict_proba(), fit.predict_proba())
    assert twice.predict().index.tolist() == data.index.tolist()
