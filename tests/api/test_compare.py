"""Comparing fits on the same rows and folds."""

import dask.dataframe as dd
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import DiscriminantError, compare, discriminant


@pytest.fixture
def data(normal_frame):
    frame = normal_frame([40, 50], 2, 0)
    return frame.assign(x1=frame.x1 + 3 * (frame.g == "g01"), animal=np.arange(90) % 18)


def test_each_row_is_the_fits_own_rates_at_the_first_priors(data):
    weak = discriminant("g ~ x0", data, subject="animal", priors=[0.3, 0.7], costs=[2, 1])
    strong = discriminant("g ~ x0 + x1", data, subject="animal", doubt=0.2)
    table = compare({"weak": weak, "strong": strong})
    rates = strong.error_rates(priors=[0.3, 0.7], costs=[2, 1], doubt=None)
    gain = rates.expected_cost - weak.error_rates().expected_cost
    expected = [90, rates.total, rates.auc, rates.log_loss, rates.expected_cost, gain]
    assert table.loc["strong", :"difference"].tolist() == approx(expected)
    assert table.loc["weak", "difference":].tolist() == [0, 0, 0]
    assert table.loc["strong", "ci_low"] < expected[-1] < table.loc["strong", "ci_high"] < 0


def test_a_rule_that_errs_more_but_costs_less_is_a_gain(normal_frame):
    data = normal_frame([200, 200], 2, 0)
    data["x1"] += 1.5 * (data.g == "g01")
    clinic = {"priors": [0.98, 0.02], "costs": [1, 30]}
    table = compare({x: discriminant(f"g ~ {x}", data, **clinic) for x in ("x0", "x1")})
    assert table.loc["x1", "total"] > table.loc["x0", "total"]
    assert table.loc["x1", "ci_high"] < 0


def test_the_unit_of_cost_scales_the_difference_and_its_confidence_interval(data):
    def table(costs):
        return compare({x: discriminant(f"g ~ {x}", data, costs=costs) for x in ("x0", "x1")})

    in_pence = table([100, 300]).loc[:, "expected_cost":]
    assert_frame_equal(in_pence, 100 * table([1, 3]).loc[:, "expected_cost":])
    without_costs = table(None)
    assert_frame_equal(table([5, 5]), without_costs)
    assert "expected_cost" not in without_costs


def test_a_fit_meets_itself_on_the_same_folds(data):
    fit = discriminant("g ~ x0", data)
    line = compare({"one": fit, "again": discriminant("g ~ I(2 * x0)", data)}).loc["again"]
    assert line["difference"] == 0
    assert -0.08 < line["ci_low"] < 0 < line["ci_high"] < 0.08


def test_all_are_refitted_on_the_rows_that_all_can_use(data):
    data.loc[:9, "x0"] = np.nan
    data.loc[5:14, "x1"] = np.nan

    def table(frame):
        return compare({name: discriminant(f"g ~ {name}", frame) for name in ("x0", "x1")})

    found = table(data)
    assert found["nobs"].tolist() == [75, 75]
    assert_frame_equal(found, table(data.dropna()))


def test_weights_equal_repeated_rows(data):
    data["n"] = np.arange(90) % 2 + 1
    repeated = data.loc[data.index.repeat(data.n)]
    assert_frame_equal(
        compare({x: discriminant(f"g ~ {x}", data, weights="n") for x in ("x0", "x1")}),
        compare({x: discriminant(f"g ~ {x}", repeated) for x in ("x0", "x1")}),
    )


def test_fits_that_cannot_be_paired_are_refused(data):
    fit = discriminant("g ~ x0", data)
    others = [
        ("frames", discriminant("g ~ x0", data[1:])),
        ("frames", discriminant("g ~ x1", data.assign(x0=data.x0 + 1))),
        ("groups", discriminant("x0", data, group=data.g.to_numpy()[::-1])),
        ("weights", discriminant("g ~ x0", data, weights=data.animal + 1)),
        ("subjects", discriminant("g ~ x0", data, subject="animal")),
        ("missing values", discriminant("g ~ x0", data, missing="use")),
        ("not in Dask", discriminant("g ~ x0", dd.from_pandas(data, 2))),
        ("fits by name", fit.error_rates()),
    ]
    for message, other in others:
        with pytest.raises(DiscriminantError, match=message):
            compare({"first": fit, "other": other})
    with pytest.raises(DiscriminantError, match="fits by name"):
        compare([fit, fit])
