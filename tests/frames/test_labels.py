"""Labels that are probably mistakes, and columns in unusual storage.

Posteriors are those of MASS for the probe.
"""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant

PROBE = {"x": 4.5, "y": 3}


def probe(fit):
    return fit.predict_proba(PROBE).iloc[0, 0]


def relabelled(data, column, label):
    """The first two rows take the label."""
    return data.assign(**{column: pd.Series([label, label, *data[column][2:]], dtype=object)})


@pytest.mark.parametrize("column", ["g", "f"])
@pytest.mark.parametrize("pattern", ["{}\u200b", "\ufeff{}", "{}\xad", "{}\ufe0f", "{}\x1a"])
def test_invisible_characters(small, column, pattern):
    label = pattern.format(small[column][0])
    data = relabelled(small, column, label)
    with pytest.raises(DiscriminantError, match="invisible") as caught:
        discriminant("g ~ .", data)
    assert repr(label) in str(caught.value)
    assert discriminant("g ~ .", data.astype({column: "category"})).dropped == 0


@pytest.mark.parametrize("label", ["<i>a</i>", "a&nbsp;", "\x1b[32ma\x1b[0m"])
def test_markup_around_a_label(small, label):
    with pytest.raises(DiscriminantError, match="markup"):
        discriminant("g ~ .", relabelled(small, "g", label))


def test_a_marker_is_no_level_of_a_predictor(small):
    data = relabelled(small, "f", "?")
    with pytest.raises(DiscriminantError, match="na_values="):
        discriminant("g ~ .", data)
    assert len(discriminant("g ~ C(f)", data).means.columns) == 2


def test_a_wholly_invisible_label_is_blank(small):
    fit = discriminant("g ~ x + y", relabelled(small, "g", "\u200b"))
    assert fit.groups.tolist() == ["a", "b"]
    assert fit.dropped == 2


@pytest.mark.parametrize("marker", ["?", ".", "n/a", "N/A ", "#N/A", "#DIV/0!", "-", "NA", "nan"])
def test_markers_of_missing_values_are_not_groups(small, marker):
    data = relabelled(small, "g", marker)
    with pytest.raises(DiscriminantError, match="na_values="):
        discriminant("g ~ x + y", data)
    assert marker in discriminant("g ~ x + y", data.astype({"g": "category"})).groups


@pytest.mark.parametrize("labels", [["-", "+", "++"], ["K", "Na", "Ca"], ["none", "low", "high"]])
def test_labels_that_only_resemble_markers(small, labels):
    fit = discriminant("g ~ x + y", small.assign(g=labels * 4))
    assert fit.groups.tolist() == sorted(labels)


def test_one_label_read_as_both_number_and_text(small):
    with pytest.raises(DiscriminantError, match="dtype="):
        discriminant("g ~ x + y", small.assign(g=[1, 2, 1, 2, "01", "02"] * 2))


def test_a_lone_surrogate(small):
    labels = ["caf\udce9"] * 7 + ["b"] * 5
    for attempt in (
        lambda: discriminant("g ~ x + y", relabelled(small, "g", labels[0])),
        lambda: discriminant("g ~ .", relabelled(small, "f", labels[0])),
        lambda: discriminant("x + y", small, labels),
        lambda: discriminant("g ~ x + y", small.to_dict("list") | {"g": labels}),
        lambda: discriminant("g ~ .", small.set_axis(pd.Index([*"gxy", "\udce9"], object), axis=1)),
    ):
        with pytest.raises(DiscriminantError, match="encoding="):
            attempt()


def test_big_endian_columns(small):
    groups = (small.g == "b").to_numpy().astype(">i4")
    data = pd.DataFrame({"g": groups, "x": small.x.to_numpy().astype(">f8"), "y": small.y})
    assert probe(discriminant("g ~ x + y", data)) == approx(0.4340160, abs=1e-7)
    assert probe(discriminant("x + y", data, groups)) == approx(0.4340160, abs=1e-7)
    weighted = discriminant("g ~ I(x + 0) + y", data, weights=np.ones(12, dtype=">i2"))
    assert probe(weighted) == approx(0.4340160, abs=1e-7)


def test_categoricals_of_polars_and_arrow_are_sorted(small):
    columns = small[::-1].to_dict("list")
    polars = pl.DataFrame(columns).with_columns(pl.col("g").cast(pl.Categorical))
    arrow = pa.table(columns | {"g": pa.array(columns["g"]).dictionary_encode()})
    for fit in (
        discriminant("g ~ x + y", polars, priors=[0.1, 0.9]),
        discriminant("x + y", polars, polars["g"], priors=[0.1, 0.9]),
        discriminant("g ~ x + y", arrow, priors=[0.1, 0.9]),
    ):
        assert fit.priors.to_dict() == approx({"a": 0.1, "b": 0.9})


def test_a_stated_order_of_categories_is_kept(small):
    enum = pl.from_pandas(small).with_columns(pl.col("g").cast(pl.Enum(["b", "a"])))
    arrow = pa.Table.from_pandas(small.astype({"g": pd.CategoricalDtype(["b", "a"])}))
    for table in (enum, arrow):
        assert discriminant("g ~ x + y", table).groups.tolist() == ["b", "a"]


def test_polars_without_pyarrow(small, monkeypatch):
    def to_pandas(self):
        raise ModuleNotFoundError("pa.Table requires 'pyarrow' module to be installed")

    monkeypatch.setattr(pl.DataFrame, "to_pandas", to_pandas)
    with pytest.raises(DiscriminantError, match="pip install pyarrow"):
        discriminant("g ~ x + y", pl.DataFrame(small.to_dict("list")))


def test_new_data_with_spaces_around_the_names(small):
    fit = discriminant("g ~ x + y", small)
    padded = pd.DataFrame({" x": [4.5], "y ": [3]})
    assert fit.predict_proba(padded).iloc[0, 0] == approx(0.4340160, abs=1e-7)
    with pytest.raises(DiscriminantError, match="no column 'x'"):
        fit.predict(padded.assign(**{"x ": 1}))
