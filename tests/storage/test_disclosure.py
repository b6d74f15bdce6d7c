"""A model file gives away no training row, unless that is allowed."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from dfdiscrim import DiscriminantError, discriminant, from_statistics, load


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def data(normal_frame):
    frame = normal_frame([20, 20], 2).sort_values("g", ignore_index=True)
    return frame.assign(f=list("uuvv") * 10, h=list("pq") * 20, n=1)


def assert_needs_leave(fit, rows, path, cause):
    with pytest.raises(DiscriminantError, match=f"{cause}.*rows=True"):
        fit.save(path)
    assert not path.exists()
    fit.save(path, rows=True)
    assert_frame_equal(load(path).predict_proba(rows), fit.predict_proba(rows))


@pytest.mark.filterwarnings("ignore::dfdiscrim.DiscriminantWarning")
@pytest.mark.parametrize(("rows", "weight"), [(1, 1), (2, 1), (1, 9), (2, 9)])
def test_a_group_of_one_or_two_rows(data, path, rows, weight):
    data.loc[: rows - 1, ["g", "n"]] = "rare", weight
    assert_needs_leave(discriminant("g ~ x0 + x1", data, weights="n"), data, path, "'rare'")


@pytest.mark.parametrize("level", ["a first", "z last"])
@pytest.mark.parametrize("term", ["f", "C(f, Sum)", "x1:f", "I(1.0 * (f > 'v') + (f < 'u'))"])
@pytest.mark.parametrize("weight", [1, 5])
def test_a_level_that_one_row_holds(data, path, level, term, weight):
    data.loc[3, ["f", "n"]] = level, weight
    assert_needs_leave(discriminant(f"g ~ x0 + {term}", data, weights="n"), data, path, "one row")


def test_a_level_that_one_row_of_a_stream_holds(data, path):
    data.loc[3, "f"] = "a first"
    fit = discriminant("g ~ x0 + f", iter([data[:15], data[15:]]))
    assert_needs_leave(fit, data, path, "level of 'f'")


def test_a_cell_that_one_row_holds(data, path):
    data.loc[(data.f == "u") & (data.h == "p") & (data.index > 0), "h"] = "q"
    assert_needs_leave(discriminant("g ~ x0 + f * h", data), data, path, "one row")


def test_a_level_that_selection_left_out_is_still_in_the_file(data, path):
    data.loc[3, "f"] = "w"
    fit = discriminant("g ~ x0 + x1 + f", data).stepwise(enter=1e-9, keep="x0")
    assert_needs_leave(fit, data, path, "level of 'f'")


def test_a_level_that_one_row_of_a_group_holds(data, path):
    data.loc[[3, 25, 26, 27], "f"] = "w"
    fit = discriminant("g ~ x0 + x1 + f", data)
    fit.save(path)
    assert len(json.loads(path.read_text())["model"]["moments"]["scatter"]) == 1
    assert_frame_equal(load(path).classify(data), fit.classify())
    path.unlink()
    separate = discriminant("g ~ x0 + x1 + f", data, covariance="separate")
    assert_needs_leave(separate, data, path, "own covariance")


@pytest.mark.parametrize(("usual", "odd"), [(0, 2), (0, -0.3), (36.6, 39.1), (1e6, 1e6 + 0.5)])
@pytest.mark.parametrize("source", ["frame", "stream", "weighted", "incomplete"])
def test_a_number_that_differs_in_one_row(data, path, usual, odd, source):
    data["u"] = np.where(data.index == 3, odd, usual)
    options = {"weighted": {"weights": 1 + data.index % 4}, "incomplete": {"missing": "use"}}
    if source == "incomplete":
        data.loc[[5, 30], "u"] = np.nan
    rows = iter([data[:15], data[15:]]) if source == "stream" else data
    fit = discriminant("g ~ x0 + x1 + u", rows, **options.get(source, {}))
    assert_needs_leave(fit, data, path, "one row.*'u'")


def with_incomes(normal_frame, sizes):
    data = normal_frame(sizes, 2).sort_values("g", ignore_index=True)
    return data.assign(income=3000 + 200 * data.x1 + 500 * (data.g == data.g[0]))


def streamed(data, **options):
    return discriminant("g ~ x0 + income", iter([data[::2], data[1::2]]), **options)


@pytest.mark.filterwarnings("ignore::dfdiscrim.DiscriminantWarning")
@pytest.mark.parametrize("sizes", [[30, 30], [20, 20, 20], [55, 5]])
@pytest.mark.parametrize(("row", "income"), [(3, 9e6), (59, 9e6), (3, -9e6), (3, 9e9)])
def test_an_outlier_is_refused_in_a_stream_as_in_memory(normal_frame, path, sizes, row, income):
    data = with_incomes(normal_frame, sizes)
    data.loc[row, "income"] = income
    for fit in (discriminant("g ~ x0 + income", data), streamed(data)):
        assert_needs_leave(fit, data, path, "one row.*'income'")
        path.unlink()


@pytest.mark.filterwarnings("ignore::dfdiscrim.DiscriminantWarning")
def test_outliers_in_two_groups_of_a_stream_show_only_in_their_own_scatters(normal_frame, path):
    data = with_incomes(normal_frame, [20, 20, 20])
    data.loc[[3, 59], "income"] = 9e6, 7e6
    streamed(data).save(path)
    assert len(json.loads(path.read_text())["model"]["moments"]["scatter"]) == 1
    path.unlink()
    assert_needs_leave(streamed(data, covariance="separate"), data, path, "own covariance")


@pytest.mark.filterwarnings("ignore::dfdiscrim.DiscriminantWarning")
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda income: income, id="ordinary"),
        pytest.param(lambda income: income.mask(income.index == 3, 9e4), id="a mild outlier"),
        pytest.param(lambda income: income.mask(income.index < 2, 9e6), id="two outliers"),
        pytest.param(lambda income: income.mask(income.index < 30, income**2), id="a rich group"),
        pytest.param(lambda income: income.mask(income.index < 30, 0), id="a constant group"),
    ],
)
def test_a_stream_without_a_lone_row_is_saved_whole(normal_frame, path, change):
    data = with_incomes(normal_frame, [30, 30])
    streamed(data.assign(income=change(data.income))).save(path)
    assert len(json.loads(path.read_text())["model"]["moments"]["scatter"]) == 2


@pytest.mark.parametrize("difference", [5, 1e-3])
def test_two_columns_that_differ_in_one_row(data, path, difference):
    data["copy"] = 2 * data.x1 + difference * (data.index == 3)
    fit = discriminant("g ~ x0 + x1 + copy", data)
    assert_needs_leave(fit, data, path, "combination of 'x1', 'copy'")


@pytest.mark.parametrize("beside", [0, 1])
def test_a_number_that_differs_in_one_row_of_a_group(data, path, beside):
    data["u"] = np.where(data.index < 20, 0.7 + beside * data.x1, data.x0**2)
    data.loc[3, "u"] = 4.2
    discriminant("g ~ x0 + x1 + u", data).save(path)
    assert len(json.loads(path.read_text())["model"]["moments"]["scatter"]) == 1
    path.unlink()
    separate = discriminant("g ~ x0 + x1 + u", data, covariance="separate")
    assert_needs_leave(separate, data, path, "own covariance")


@pytest.mark.parametrize("columns", [5, 9, 18, 28, 37, 38, 39, 300])
@pytest.mark.parametrize("shape", [{}, {"covariance": "separate", "pooling": 0.5}])
def test_many_columns_disclose_only_with_a_lone_value(normal_frame, path, columns, shape):
    data = normal_frame([20, 20], columns)
    options = {"shrinkage": 0.3, **shape}
    discriminant("g ~ .", data, **options).save(path)
    assert load(path).nobs == 40
    path.unlink()
    data["x2"] = np.where(data.index == 3, 2.5, 0.1)
    assert_needs_leave(discriminant("g ~ .", data, **options), data, path, "one row.*'x2'")


def test_a_published_table_is_public_already(path):
    from_statistics(pd.DataFrame({"x": [0, 1]}), np.eye(1), [2, 9]).save(path)
    assert load(path).nobs == 11
