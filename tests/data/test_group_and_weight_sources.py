"""A fit knows where its groups and weights came from, and reads a test set accordingly."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from dfdiscrim import DiscriminantError, DiscriminantWarning, discriminant, load
from dfdiscrim.storage.files import checksum


@pytest.fixture
def data(small):
    return small.assign(status=(small.g == "b") * 1, w=[1, 2, 3] * 4).drop(columns=["g", "f"])


def assert_scores_as_fitted(fit, data, **options):
    found = fit.error_rates(data=data, **options).confusion
    assert_frame_equal(found, fit.error_rates("apparent").confusion)


@pytest.mark.parametrize("as_given", [lambda s: s, pd.Series.copy, lambda s: s.astype("category")])
def test_a_series_that_is_a_column(data, as_given):
    fit = discriminant(".", data, group=as_given(data.status), weights=data.w)
    assert fit.means.columns.tolist() == ["x", "y"]
    assert_scores_as_fitted(fit, data)
    with pytest.raises(DiscriminantError, match="holds the groups"):
        discriminant("x + status", data, group=as_given(data.status))


def test_a_series_from_a_frame_with_two_header_rows(data):
    data.columns = pd.MultiIndex.from_product([["top"], data.columns])
    fit = discriminant(".", data, group=data["top", "status"], weights=data["top", "w"])
    assert len(fit.means.columns) == 2
    assert_scores_as_fitted(fit, data)


def test_a_polars_series_that_is_a_column(data):
    table = pl.from_pandas(data)
    fit = discriminant(".", table, group=table["status"], weights=table["w"])
    assert fit.means.columns.tolist() == ["x", "y"]
    assert_scores_as_fitted(fit, table)


@pytest.mark.parametrize(
    "compute",
    [
        lambda status: status == 0,
        lambda status: status == 1,
        lambda status: 1 - status,
        lambda status: (status == 1).astype("category"),
        lambda status: status.to_numpy(),
    ],
)
def test_groups_that_are_no_column(data, compute):
    groups = compute(data.status)
    fit = discriminant("x + y", data, group=groups)
    with pytest.raises(DiscriminantError, match="group="):
        fit.error_rates(data=data.assign(group=data.status))
    assert_scores_as_fitted(fit, data, group=groups)


@pytest.mark.parametrize("response", ["I(x > x.median())", "pd.qcut(x, 2)", "I(x.rank() > 3)"])
def test_groups_computed_from_other_rows(data, response):
    fit = discriminant(f"{response} ~ y", data)
    with pytest.raises(DiscriminantError, match="group="):
        fit.error_rates(data=data[3:])
    for chunks in ([data[:6], data[6:]], dd.from_pandas(data, npartitions=2)):
        with pytest.raises(DiscriminantError, match="depend on other rows"):
            discriminant(f"{response} ~ y", chunks)


def test_groups_computed_from_their_own_row(data):
    assert_scores_as_fitted(discriminant("I(x > 4) ~ y", data), data)


@pytest.mark.parametrize("compute", [lambda w: w * 2, lambda w: w.to_numpy()])
def test_weights_that_are_no_column(data, compute):
    fit = discriminant("status ~ x + y", data, weights=compute(data.w))
    with pytest.raises(DiscriminantError, match="weights="):
        fit.error_rates(data=data)


def test_the_dot_leaves_out_a_column_that_a_series_was_computed_from(data):
    fit = discriminant(".", data, group=data.status == 0, weights=data.w * 2)
    assert fit.means.columns.tolist() == ["x", "y"]
    fit = discriminant(". - status", data, group=data.x.between(3, 5))
    assert fit.means.columns.tolist() == ["y", "w"]


def test_the_dot_keeps_a_column_that_only_shares_a_name(normal_frame):
    data = normal_frame([30, 30], 2, spread=0.3)
    groups = data.pop("g").rename("x0")
    with pytest.warns(DiscriminantWarning, match="named like the column 'x0'"):
        fit = discriminant(".", data, group=groups)
    assert_frame_equal(fit.params, discriminant("x0 + x1", data, group=groups).params)


def test_names_with_outer_spaces(data):
    padded = data.rename(columns={"status": " status", "w": "w "})
    expected = discriminant(".", data, group="status", weights="w")
    for source in (padded, [padded], dd.from_pandas(padded, npartitions=2)):
        fit = discriminant(".", source, group="status", weights="w")
        assert_frame_equal(fit.means, expected.means)
        for test_set in (data, padded):
            found = fit.error_rates(data=test_set).confusion
            assert_frame_equal(found, expected.error_rates("apparent").confusion)


def test_a_sparse_column_under_the_dot(normal_frame):
    data = normal_frame([1500, 1500], 3)
    with pytest.warns(DiscriminantWarning, match="2,940 of the 3,000 rows.*2,940 rows lack 'x1'"):
        discriminant("g ~ .", data.assign(x1=data.x1.where(data.index < 60)))
    assert discriminant("g ~ .", data.assign(x1=data.x1.mask(data.index < 750))).dropped == 750
    unlabelled = data.assign(g=data.g.where(np.arange(3000) < 60))
    assert discriminant("g ~ .", unlabelled).dropped == 2940


def test_format_1_does_not_say_whether_groups_given_by_row_were_a_column(tmp_path, uneven):
    document = json.loads(
        (Path(__file__).parents[1] / "reference/model_version_1.json").read_text()
    )
    document["model"]["response"] = None
    document["sha256"] = checksum(document["model"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(DiscriminantError, match="as group="):
        load(tmp_path / "model.json").error_rates(data=uneven)
