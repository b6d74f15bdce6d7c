"""Columns, degenerate data and new data as people have them.

Posteriors are those of MASS for the probe.
"""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from dfdiscrim import DiscriminantError, DiscriminantWarning, datasets, discriminant

PROBE = {"x": 4.5, "y": 3, "f": "v", "z": 0}


def probe(fit, row=PROBE):
    return approx(fit.predict_proba(row).iloc[0, 0], abs=1e-7)


def assert_base(fit, row=PROBE):
    assert probe(fit, row) == 0.4340160
    test = fit.hotelling().iloc[0][["D2", "F", "df_num", "df_denom", "pvalue"]]
    assert test.tolist() == approx([7.7304924, 10.146271, 2, 9, 0.0049395], abs=1e-6)
    assert fit.typicality(row).iloc[0].tolist() == approx([0.4515077, 0.5549162], abs=1e-7)


@pytest.mark.parametrize(
    "dtype",
    ["Int64", "Float64", "float32", "uint8", "int64[pyarrow]", "double[pyarrow]", object, Decimal],
)
def test_numeric_types(small, dtype):
    data = small.assign(
        **{c: small[c].map(Decimal) if dtype is Decimal else small[c].astype(dtype) for c in "xy"}
    )
    assert_base(discriminant("g ~ x + y", data))
    assert probe(discriminant("g ~ log(x) + I((y * 100)^2)", data)) == 0.1970590
    if dtype != "uint8":
        data.loc[[0, 8], "y"] = None
        fit = discriminant("g ~ x + y", data)
        assert probe(fit) == 0.5331274
        assert fit.predict().isna().tolist() == data.y.isna().tolist()


@pytest.mark.parametrize(
    "dtype", ["string", "category", object, pd.ArrowDtype(pa.string()), bool, "boolean"]
)
def test_label_types(small, dtype):
    truth = dtype in (bool, "boolean")
    data = small.assign(f=(small.f == "v" if truth else small.f).astype(dtype))
    assert probe(discriminant("g ~ .", data), {**PROBE, "f": True if truth else "v"}) == 0.4290534


def test_integers_do_not_overflow(small):
    data = small.assign(x=small.x * 10**12, y=small.y * 10**12)
    for formula in ("g ~ x * y", "g ~ x + y + I(x * y)"):
        assert probe(discriminant(formula, data), {"x": 4.5e12, "y": 3e12}) == 0.4012058


@pytest.mark.parametrize(
    ("pattern", "odd", "cause"),
    [
        ("{}.5", None, "to_numeric"),
        ("{},5", None, "decimal="),
        ("{} 234", None, "thousands="),
        ("{}%", None, "percent"),
        ("{}", "n/a", "na_values"),
        ("{}", "?", "na_values"),
        ("{}", "#DIV/0!", "na_values"),
        (" {}", None, "skipinitialspace"),
    ],
)
def test_numbers_stored_as_text(small, pattern, odd, cause):
    text = [odd or pattern.format(1), *map(pattern.format, small.x[1:])]
    for attempt in (
        lambda: discriminant("g ~ x + y", small.assign(x=text)),
        lambda: discriminant("g ~ log(x) + y", small.assign(x=text)),
        lambda: discriminant("g ~ x + y", small).predict(small.assign(x=text)),
    ):
        with pytest.raises(DiscriminantError, match=cause) as caught:
            attempt()
        assert repr(text[0]) in str(caught.value)


def test_numeric_text_may_be_declared_categorical(small):
    data, row = small.assign(f=small.f.map({"u": "1", "v": "2"})), {**PROBE, "f": "2"}
    assert probe(discriminant("g ~ x + y + C(f)", data), row) == 0.4290534
    assert probe(discriminant("g ~ .", data.astype({"f": "category"})), row) == 0.4290534


@pytest.mark.parametrize(
    "values",
    [list("ABCDEFGHIJKL"), pd.date_range("2020", periods=12), ["2020-01-02", "2020-03-04"] * 6],
)
def test_ids_and_dates_through_the_dot(small, values):
    with pytest.raises(DiscriminantError, match="- tag"):
        discriminant("g ~ .", small.assign(tag=values))
    assert probe(discriminant("g ~ . - tag", small.assign(tag=values))) == 0.4290534


@pytest.mark.parametrize("column", ["g", "f"])
def test_labels_that_differ_in_case_or_spaces(small, column):
    data = small.assign(**{column: ["Male", "male "] * 5 + ["Male", " "]})
    with pytest.raises(DiscriminantError, match="'Male', 'male '"):
        discriminant("g ~ .", data)
    assert discriminant("g ~ .", data.astype({column: "category"})).dropped == 1


@pytest.mark.parametrize(
    "labels",
    [
        (3, 10),
        (False, True),
        (1.0, 2.0),
        ("007", "nan"),
        ("甲", "雄"),
        (pd.Timestamp("2020"), pd.Timestamp("2021")),
    ],
)
def test_group_labels_keep_their_type(small, labels):
    data = small.assign(g=small.g.map(dict(zip("ab", labels))))
    fit = discriminant(
        "g ~ x + y",
        pd.concat([data, pd.DataFrame({"x": [1], "y": [1]})]) if labels[0] == 1.0 else data,
    )
    assert_base(fit)
    assert [(label, type(label)) for label in fit.groups] == [
        (label, type(label)) for label in labels
    ]
    assert fit.predict(PROBE).item() == labels[1]
    assert all(str(label) in str(fit.summary()) for label in labels)


def test_unusable_groups(small):
    with pytest.raises(DiscriminantError, match="'x' looks continuous"):
        discriminant("x ~ y", small)
    with pytest.raises(DiscriminantError, match="'sepal_width' looks continuous"):
        discriminant("sepal_width ~ petal_width", datasets.load_iris())
    with pytest.raises(DiscriminantError, match="Every weight is 0"):
        discriminant("g ~ x", small, weights=[0] * 12)
    with pytest.raises(DiscriminantError, match="only one group"):
        discriminant("g ~ x", small.head(7))
    for formula in ("g ~ x + y", "g ~ center(y) + f"):
        with pytest.raises(DiscriminantError, match="12 rows lack 'y'"):
            discriminant(formula, small.assign(y=np.nan))


def test_missing_values(small):
    data = small.assign(y=small.y.mask(small.index.isin([0, 8]))).reindex(range(14))
    fit = discriminant("g ~ x + y", data)
    assert probe(fit) == 0.5331274
    assert "Rows dropped: 4" in str(fit.summary())
    with pytest.raises(DiscriminantError, match="row 0.*4 rows lack 'y'"):
        discriminant("g ~ x + y", data, missing="raise")


def test_unlabelled_rows_are_predicted(small):
    fit = discriminant("g ~ x + y", pd.concat([small, pd.DataFrame([PROBE])]))
    assert [fit.predict_proba(loo=loo).iloc[-1, 0] for loo in (False, True)] == approx(
        [0.4340160] * 2, abs=1e-7
    )


def test_a_group_lost_to_missing_values_is_reported(small):
    with pytest.warns(DiscriminantWarning, match="'Z'"):
        fit = discriminant("g ~ x + y", pd.concat([small, pd.DataFrame({"g": ["Z"], "x": [1]})]))
    assert_base(fit)
    assert fit.error_rates().confusion.sum(axis=1).tolist() == [7, 5]


@pytest.mark.parametrize(
    ("term", "value"),
    [("x", np.inf), ("log(x)", 0), ("sqrt(x)", -1), ("center(log(x))", 0), ("x", 1e200)],
)
def test_values_that_cannot_be_used(small, term, value):
    data = small.assign(x=np.where(small.index == 3, value, small.x)).set_axis(list("ABCDEFGHIJKL"))
    with pytest.raises(DiscriminantError, match="row 'D'") as caught:
        discriminant(f"g ~ y + {term}", data)
    assert repr(term) in str(caught.value)
    with pytest.raises(DiscriminantError, match="row 'D'"):
        discriminant(f"g ~ y + {term}", small).distances(data)


@pytest.mark.parametrize("index", [[0] * 12, pd.MultiIndex.from_product([range(3), list("wxyz")])])
def test_any_index_in_any_order(small, index):
    order = np.random.default_rng(0).permutation(12)
    data = small.set_axis(index).iloc[order]
    fit = discriminant("g ~ x + y", data)
    assert_base(fit)
    assert fit.classify().index.equals(data.index)
    assert_allclose(
        fit.predict_proba(loo=True),
        discriminant("g ~ x + y", small).predict_proba(loo=True).iloc[order],
    )


def test_per_row_arguments_must_line_up(small):
    with pytest.raises(DiscriminantError, match="index"):
        discriminant("x + y", small, small.g[::-1])
    with pytest.raises(DiscriminantError, match="3 values for 12 rows"):
        discriminant("g ~ x + y", small, weights=[1, 2, 3])


def test_repeated_column_names_matter_only_where_used(small):
    data = pd.concat([small, small.f], axis=1)
    assert_base(discriminant("g ~ x + y", data))
    with pytest.raises(DiscriminantError, match="more than one column named 'f'"):
        discriminant("g ~ .", data)


@pytest.mark.parametrize("table", [dict, pl.DataFrame, pa.table])
def test_other_tables(small, table):
    assert_base(
        discriminant("g ~ x + y", table(small.to_dict("list"))), table({"x": [4.5], "y": [3]})
    )


@pytest.mark.parametrize("change", [lambda x: x * 1e-9, lambda x: x * 1e9, lambda x: x + 1e8])
def test_units_and_origins(small, change):
    assert_base(
        discriminant("g ~ x + y", small.assign(x=change(small.x))), {"x": change(4.5), "y": 3}
    )


@pytest.mark.parametrize("z", [lambda d: d.x + d.y, 0.1, 0, "same"])
def test_redundant_column(small, z):
    with pytest.warns(DiscriminantWarning, match="'z") as caught:
        assert_base(discriminant("g ~ x + y + z", small.assign(z=z)))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("z", [lambda d: (d.g == "b") * 1, lambda d: d.x + (d.g == "b")])
def test_perfect_separation(small, z):
    with pytest.raises(DiscriminantError, match="'z' separates the groups perfectly"):
        discriminant("g ~ x + y + z", small.assign(z=z))


def test_a_column_that_marks_off_one_group(normal_frame):
    data = normal_frame([9, 9, 9, 9], 2)
    data["feathers"] = data.g == "g02"
    with pytest.raises(DiscriminantError, match="separates 'g02' from the other groups perfectly"):
        discriminant("g ~ .", data)


def test_more_columns_than_rows(normal_frame):
    with pytest.raises(DiscriminantError, match='shrinkage="auto"'):
        discriminant("g ~ .", normal_frame([6, 6], 11))


def test_constant_within_one_group(small):
    data = small.assign(y=small.y.mask(small.g == "b", 3))
    fit = discriminant("g ~ x + y", data)
    assert "Box's test is undefined" in str(fit.summary())
    for attempt in (fit.box_m, lambda: discriminant("g ~ x + y", data, covariance="separate")):
        with pytest.raises(DiscriminantError, match="'y' is constant in group 'b'"):
            attempt()


@pytest.mark.parametrize("priors", [[0.3, 0.7], [0.5, 0.5], [0.2, 0.4, 0.4]])
def test_identical_means(small, priors):
    fit = discriminant(
        "g ~ x + y", pd.concat([small.assign(g=g) for g in range(len(priors))]), priors=priors
    )
    assert fit.manova().loc["Wilks", ["statistic", "F", "pvalue"]].tolist() == approx([1, 0, 1])
    assert fit.predict_proba(PROBE).iloc[0].tolist() == approx(priors)
    assert fit.predict(PROBE).item() == np.argmax(priors)
    assert fit.error_rates("normal").total == approx(1 - max(priors))
    assert "nan" not in str(fit.with_rule(doubt=0.05).summary()).replace("iminant", "")


def test_unused_category(small):
    dtype = pd.CategoricalDtype(["z", "b", "a"], ordered=True)
    data = small.astype({"g": dtype, "f": pd.CategoricalDtype(["t", "u", "v"])})
    fit = discriminant("g ~ .", data)
    assert fit.groups.tolist() == ["b", "a"]
    assert probe(fit) == 1 - 0.4290534
    assert (fit.predict() == data.g).sum() == fit.error_rates(
        "apparent"
    ).confusion.to_numpy().trace()
    assert fit.predict(min_posterior=0.9).cat.categories.tolist() == ["z", "b", "a", "doubtful"]


def test_group_of_one(small):
    data = pd.concat([small, pd.DataFrame({"g": ["c"], "x": [9], "y": [9]})])
    with pytest.warns(DiscriminantWarning, match="only one row: 'c'"):
        fit = discriminant("g ~ x + y", data)
    assert probe(fit) == 0.4336591
    with pytest.raises(DiscriminantError, match="cannot score 'c'"):
        fit.error_rates()
    assert "cannot score 'c'" in str(fit.summary())


def test_leave_one_out_where_one_row_holds_a_level_or_an_outlier(small):
    fit = discriminant("g ~ x + y + f", small.assign(f=["w"] + ["u"] * 11))
    assert_allclose(
        fit.predict_proba(loo=True)[:1],
        discriminant("g ~ x + y", small[1:]).predict_proba(small[:1]),
    )
    data = small.assign(y=[1e7, *small.y[1:]])
    expected = discriminant("g ~ x + y", data[1:]).distances(data[:1])
    assert_allclose(discriminant("g ~ x + y", data).distances(loo=True)[:1], expected)


def test_new_data(small):
    fit = discriminant("g ~ x + y + f", small)
    assert (
        probe(fit, pd.Series(PROBE))
        == probe(fit, pd.DataFrame([PROBE]).iloc[:, ::-1]).expected
        == approx(0.4290534)
    )
    for method in (fit.predict, fit.classify, fit.predict_proba, fit.canonical().scores):
        assert len(method(small[:0])) == 0
        answer = pd.DataFrame(
            method(pd.DataFrame({"x": [1, None, 1], "y": 2, "f": ["u", "new", None]}))
        )
        assert answer.isna().all(axis=1).tolist() == [False, True, True]
    with pytest.raises(DiscriminantError, match="'f' has levels that the fit has not seen: 'w'"):
        fit.predict({**PROBE, "f": "w"})


def test_later_edits_do_not_reach_a_result(small):
    data = small.astype({"x": float})
    fit = discriminant("g ~ x + y", data)
    before = fit.classify(loo=True)
    data.loc[:, "x"] = 0.0
    data.loc[0, "g"] = "b"
    for table in (fit.means, fit.priors, fit.costs, fit.cov()):
        table.iloc[0] = 0
    pd.testing.assert_frame_equal(fit.classify(loo=True), before)
    with pytest.raises(AttributeError):
        fit.priors = None


PENGUINS = datasets.load_penguins()
CSV = PENGUINS.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (PENGUINS.to_csv(index=False, sep=";"), {}, "sep=';'"),
        (PENGUINS.to_csv(index=False, sep=";", decimal=","), {"sep": ";"}, "decimal="),
        (PENGUINS.to_csv(), {}, "index_col=0"),
        ("Penguins" + "," * 7 + "\n" + CSV, {}, "title row"),
        ("Penguins\n" + CSV, {}, "title row"),
        (CSV.replace("species", " Species"), {}, "Did you mean 'Species'"),
        (CSV.replace("Adelie", "adelie ", 1), {}, "'Adelie', 'adelie '"),
        (CSV.replace("Gentoo", "," * 7 + "\nGentoo", 3) + "," * 7, {}, None),
    ],
    ids=["semicolons", "commas", "index", "padded title", "title", "header", "label", "empty rows"],
)
def test_files_as_spreadsheets_save_them(text, options, cause):
    data = pd.read_csv(io.StringIO(text), **options)
    if cause is None:
        assert_allclose(
            discriminant("species ~ .", data).params, discriminant("species ~ .", PENGUINS).params
        )
    else:
        with pytest.raises(DiscriminantError, match=cause):
            discriminant("species ~ .", data)
