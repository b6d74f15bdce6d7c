"""A printed number keeps its meaning."""

import numpy as np
import pandas as pd
import pytest

from dfdiscrim import DiscriminantError, Summary
from dfdiscrim.output.document import Table


def printed(name, values, decimals=4, **style):
    summary = Summary("S", [Table("T", pd.DataFrame({name: values}), **style)], decimals)
    rows = str(summary).splitlines()[7:-1]
    return [row[1:].strip() for row in rows]


@pytest.mark.parametrize(
    ("decimals", "expected"),
    [
        (4, ["6.4655", "0.0312", "1.2e-05", "0.0000"]),
        (2, ["6.47", "0.03", "1.2e-05", "0.00"]),
        (6, ["6.465455", "0.031200", "0.000012", "0.000000"]),
    ],
)
def test_digits_sets_the_decimals(decimals, expected):
    assert printed("x", [6.46545455, 0.0312, 1.2e-5, -0.0], decimals) == expected


@pytest.mark.parametrize("digits", [0, -1, 2.5, 16, "2", None, True])
def test_bad_digits_are_refused(digits):
    with pytest.raises(DiscriminantError, match="digits must be"):
        Summary("S", [], digits)


def test_significant_digits_ignore_the_decimals():
    assert printed("x", [5.8232612, 12345.678], decimals=1, digits=6) == ["5.82326", "12345.7"]


def test_only_none_and_all_print_as_0_and_1():
    rates = [0.0, 1e-6, 0.5, 1 - 1e-6, 1.0]
    expected = ["0.0000", "<0.0001", "0.5000", ">0.9999", "1.0000"]
    assert printed("error", rates, rates=True) == expected
    assert printed("error", [0.004, 0.996], decimals=2, rates=True) == ["<0.01", ">0.99"]


def test_a_p_value_stays_on_its_side_of_alpha():
    values = [0.04996, 0.05, 0.05004, 3e-7, 0.0]
    assert printed("pvalue", values) == ["0.04996", "0.0500", "0.05004", "3.00e-07", "<1e-300"]
    assert printed("pvalue", [0.046, 0.003], decimals=1) == ["0.046", "0.003"]


@pytest.mark.parametrize(
    "means", [[1e7 + 0.001, 1e7 + 0.004], [1e12, 1e12 + 50], [1e-8, 1.0001e-8]]
)
def test_means_that_differ_print_differently(means):
    first, second = map(float, printed("x", means, labels_from=0))
    assert second - first == pytest.approx(means[1] - means[0], rel=0.1, abs=0)


def test_rounding_errors_add_no_digits():
    assert printed("x", [0.1 + 0.2, 0.3], labels_from=0) == ["0.3000", "0.3000"]


@pytest.mark.parametrize("name", ["pvalue", "pvalue_x", "df", "count"])
def test_a_users_name_does_not_choose_the_format(name):
    assert printed(name, [-2.0, 3.0], labels_from=0) == ["-2.0000", "3.0000"]


def test_counts_are_whole_and_missing_values_are_blank():
    assert printed("count", [11.0, np.nan]) == ["11", ""]
    assert printed("df_denom", [897.7512, 20.0]) == ["897.75", "20.00"]
    assert printed("n", pd.array([3, None], "Int64")) == ["3", ""]
