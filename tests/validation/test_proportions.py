"""The groups' shares of a mixed sample."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant, from_statistics

MIXED = pd.DataFrame({"x": [1, 2, 3, 4.5, 7], "y": [2, 3, 3, 3, 2]})


def width(table):
    return (table["ci_high"] - table["ci_low"]).iloc[0]


@pytest.mark.parametrize("options", [{}, {"priors": [0.9, 0.1], "costs": [1, 5], "doubt": 0.2}])
def test_the_small_example_under_any_rule(small, options):
    table = discriminant("g ~ x + y", small, **options).proportions(MIXED)
    assert table["share"].to_dict() == approx({"a": 0.70989, "b": 0.29011}, abs=1e-5)
    assert table.eval("0 <= ci_low <= share <= ci_high <= 1").all()


def test_shares_are_right_where_counting_is_not(normal_frame):
    data = normal_frame([9000] * 3, 3, 0.6)
    fit = discriminant("g ~ .", data[:12000])
    rest = data[12000:]
    sizes = {"g00": 3200, "g01": 800, "g02": 0}
    mixed = pd.concat([rest[rest.g == group][:size] for group, size in sizes.items()])
    table = fit.proportions(mixed.drop(columns="g"))
    assert table["share"].tolist() == approx([0.8, 0.2, 0], abs=0.03)
    assert table["share"].sum() == approx(1)
    assert table.loc["g02", "ci_low"] == 0
    assert (fit.predict(mixed) == "g00").mean() < 0.7


def test_weights_chunks_and_missing_values_change_nothing(normal_frame):
    data = normal_frame([40, 50], 2).assign(n=np.arange(90) % 3 + 1)
    fit = discriminant("g ~ .", data[:60], weights="n")
    mixed = data[60:]
    expected = fit.proportions(mixed.loc[mixed.index.repeat(mixed.n)].drop(columns="n"))
    with_missing = pd.concat([mixed, mixed[:1].assign(x0=np.nan)])
    for form in (mixed, with_missing, iter([mixed[:9], mixed[9:]]), dd.from_pandas(mixed, 3)):
        assert_frame_equal(fit.proportions(form), expected, atol=1e-6)
    lazy = discriminant("g ~ .", dd.from_pandas(data[:60], 3), weights="n")
    assert_frame_equal(lazy.proportions(mixed), expected, atol=1e-6)


def test_copies_of_a_subjects_row_add_no_precision(normal_frame):
    data = normal_frame([60, 60], 2, 2).assign(animal=range(120))
    fit = discriminant("g ~ .", data[:80], subject="animal")
    mixed = data[80:]
    copies = pd.concat([mixed] * 10)
    assert_frame_equal(fit.proportions(copies), fit.proportions(mixed), atol=1e-6)
    assert width(fit.proportions(copies.drop(columns="animal"))) < width(fit.proportions(copies))


def test_groups_that_do_not_differ_may_have_any_shares(normal_frame):
    rows = normal_frame([20, 20], 2, 9)
    twins = rows[rows.g == "g01"].assign(g="twin")
    table = discriminant("g ~ .", pd.concat([rows, twins])).proportions(rows)
    assert table.loc[["g01", "twin"], "ci_low"].tolist() == [0, 0]
    assert (table.loc[["g01", "twin"], "ci_high"] > 0.5).all()
    assert table.loc["g00", "ci_low"] > 0.3


def test_refusals(small):
    fit = discriminant("g ~ x + y", small)
    with pytest.raises(DiscriminantError, match="no row that can be scored"):
        fit.proportions(MIXED.assign(x=np.nan))
    with pytest.raises(DiscriminantError, match="needs the mixed sample"):
        fit.proportions(None)
    with pytest.raises(DiscriminantError, match="needs the training rows"):
        from_statistics(fit.means, fit.cov(), fit.counts).proportions(MIXED)
