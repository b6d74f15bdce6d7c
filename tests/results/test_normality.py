"""The record of Mardia's tests, and its plot."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from dfdiscrim import DiscriminantError, discriminant


def inner_products(rows):
    """Of the residuals, whitened by their covariance with the divisor n."""
    values = rows.drop(columns="g")
    residuals = (values - values.groupby(rows.g).transform("mean")).to_numpy()
    return residuals @ np.linalg.solve(residuals.T @ residuals / len(rows), residuals.T)


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.4}, {"family": "kernel"}], ids=str)
def test_the_statistics_are_mardias(normal_frame, options):
    rows = normal_frame([20, 30], 3)
    products = inner_products(rows)
    table = discriminant("g ~ .", rows, **options).normality().table
    assert_allclose(table["statistic"], [np.mean(products**3), np.mean(products.diagonal() ** 2)])


def test_indicators_weights_and_dask_change_nothing(normal_frame):
    rows = normal_frame([20, 30], 3)
    weights = 1 + rows.index % 2
    repeated = rows.loc[rows.index.repeat(weights)]
    expected = discriminant("g ~ .", repeated).normality().table
    coded = rows.assign(f=np.resize(list("uvw"), 50), dummy=1 * (rows.index % 5 == 0))
    for fit in (
        discriminant("g ~ . + f:x0", coded, weights=weights),
        discriminant("g ~ .", dd.from_pandas(repeated, npartitions=2)),
    ):
        assert_frame_equal(fit.normality().table, expected)


def test_separate_covariances_may_differ_but_not_be_skewed(normal_frame):
    rows = normal_frame([150, 150], 3)
    rows.loc[rows.g == "g00", "x0":"x2"] *= 5
    assert discriminant("g ~ .", rows).normality().table.loc["kurtosis", "pvalue"] < 1e-6
    tests = discriminant("g ~ .", rows, covariance="separate").normality()
    assert tests.table["pvalue"].min() > 0.01
    skewed = discriminant("g ~ exp(x0 / 5) + x1", rows, covariance="separate").normality()
    assert skewed.table.loc["skewness", "pvalue"] < 1e-6
    assert "log()" in str(skewed)


def test_the_plot_has_every_distance_and_names_the_furthest_outliers(normal_frame):
    rows = normal_frame([20, 30], 3).rename(index="${}$".format)
    rows.loc["$7$", "x1"] = 30
    ax = discriminant("g ~ .", rows).normality().plot()
    points = np.sort(np.vstack([group.get_offsets() for group in ax.collections]), axis=0)
    assert_allclose(points[:, 0], stats.chi2(3).ppf((np.arange(50) + 0.5) / 50))
    assert_allclose(points[:, 1], np.sort(inner_products(rows).diagonal()) * 48 / 50)
    assert ax.texts[0].get_text() == r"\$7\$"
    plt.close("all")


def test_what_it_cannot_test_is_refused(normal_frame, small):
    for fit, cause in [
        (discriminant("g ~ f", small), "numeric columns"),
        (discriminant("g ~ .", normal_frame([5, 5], 30), shrinkage=0.5), "more rows than columns"),
        (discriminant("g ~ x", small, subject=np.arange(12) // 2), "independent rows"),
        (discriminant("g ~ x", iter([small])), "training rows"),
    ]:
        with pytest.raises(DiscriminantError, match=cause):
            fit.normality()
