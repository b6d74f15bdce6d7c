"""Pickles, copies and model files."""

import copy
import datetime
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import (
    DiscriminantError,
    DiscriminantWarning,
    DoubtfulBounds,
    discriminant,
    from_statistics,
    load,
)
from dfdiscrim.storage.files import checksum


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(fit, path):
    fit.save(path)
    return load(path)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("g ~ .", {"priors": "minimax", "costs": [1, 2, 3, 4], "doubt": 0.2}),
        ("g ~ bs(u, df=4) + scale(np.exp(v)) * C(f, Sum) + poly(w, 2)", {"doubt": 0.01}),
        (
            "g ~ te(cr(u, df=3), cc(v, df=2), constraints='center') + I(w > 1) + f.str.upper()",
            {"shrinkage": "auto"},
        ),
        (
            "g ~ u + v + pd.cut(w, [-np.inf, 1, 2, np.inf])",
            {"covariance": "separate", "pooling": 0.4},
        ),
        ("I(g == 'a') ~ u + v", {"covariance": np.eye(2), "doubt": DoubtfulBounds(-np.inf, 1)}),
    ],
)
def test_every_copy_predicts_identically(uneven, path, formula, options):
    fit = discriminant(formula, uneven, **options)
    for other in (reloaded(fit, path), pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
        assert_frame_equal(other.classify(uneven), fit.classify(uneven), check_exact=True)
        assert_frame_equal(
            other.error_rates(data=uneven).confusion, fit.error_rates(data=uneven).confusion
        )
        assert repr(other) == repr(fit)
        assert "Error rates" in str(other.summary())


@pytest.mark.parametrize(
    "labels",
    [
        [1, 2],
        [False, True],
        [1.0, 2.0],
        ["007", "雄"],
        [(1, "a"), (1, "b")],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        pd.date_range("2020", periods=2, tz="Europe/Oslo"),
        pd.period_range("2020", periods=2, freq="M"),
        pd.cut([1, 5], [0, 3, 6, 9]),
        pd.Categorical(["b", "a"], ["c", "b", "a"], ordered=True),
    ],
)
def test_label_types(small, path, labels):
    fit = discriminant(
        "g ~ x + y", small.assign(g=pd.Series(labels).take((small.g == "b") * 1).array)
    )
    pd.testing.assert_series_equal(reloaded(fit, path).predict(small), fit.predict())


def test_selection_and_published_statistics(uneven, path):
    selected = discriminant("g ~ .", uneven).stepwise()
    assert_frame_equal(reloaded(selected, path).steps, selected.steps)
    known = from_statistics(
        selected.means, {group: selected.cov(group) for group in "abcd"}, doubt=0.1
    )
    assert str(reloaded(known, path).summary()) == str(known.summary())


def test_a_file_holds_no_rows_and_a_pickle_no_other_columns(uneven, path):
    fit = discriminant("g ~ u + v", uneven.assign(patient="Confidential"), doubt=0.2)
    loaded = reloaded(fit, path)
    assert not any(f"{value}," in path.read_text() for value in uneven.u)
    assert b"Confidential" not in pickle.dumps(fit)
    assert loaded.doubtful_bounds().method == "loo"
    assert loaded.predict(uneven, doubt=0.2).equals(fit.predict())
    with pytest.raises(DiscriminantError, match='method="exact"'):
        loaded.predict(uneven, doubt=0.1)
    with pytest.raises(DiscriminantError, match="data="):
        loaded.predict()


def test_own_functions_are_handed_to_load(small, path):
    def halve(values):
        return values / 2

    fit = discriminant("g ~ halve(x) + y", small)
    with pytest.warns(DiscriminantWarning, match="functions={'halve': halve}"):
        fit.save(path)
    with pytest.raises(DiscriminantError, match="'halve'"):
        load(path)
    assert load(path, functions={"halve": halve}).predict(small).equals(fit.predict())
    with pytest.raises(DiscriminantError, match="'apply'"):
        discriminant("g ~ x.apply(halve)", small).save(path)


def test_a_failed_save_leaves_the_file_whole(flies, iris, path, monkeypatch):
    flies.save(path)
    before = path.read_bytes()

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError):
        iris.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace("6.46", "7.46"), "edited"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "{}", "not a model file"),
    ],
)
def test_damaged_files(flies, path, damage, cause):
    flies.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(DiscriminantError, match=cause):
        load(path)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("known", "eval"), ("known", "np.load"), ("method", "to_csv"), ("attribute", "__class__")],
)
def test_a_file_can_call_known_functions_only(small, path, kind, name):
    discriminant("g ~ log(x)", small).save(path)
    document = json.loads(path.read_text())
    document["model"]["design"]["factors"][0]["expression"].update(kind=kind, name=name)
    path.write_text(json.dumps({**document, "sha256": checksum(document["model"])}))
    with pytest.raises(DiscriminantError, match="not a known function"):
        load(path)


def test_format_version_1(r, uneven):
    """The file holds g ~ bs(u, df = 5) + v with R's priors, costs of 1 to 4 and doubt=0.2."""
    fit = load(Path(__file__).parents[1] / "reference" / "model_version_1.json")
    assert fit.predict_proba(r["new"]).to_numpy() == approx(
        np.array(r["formulas"][fit.formula]), abs=1e-8
    )
    fresh = discriminant(fit.formula, uneven, priors=r["priors"], costs=[1, 2, 3, 4], doubt=0.2)
    found = fit.classify(uneven)
    assert_frame_equal(found.iloc[:, 1:], fresh.classify().iloc[:, 1:])
    limits = np.array([-0.33931087, -0.62648219, -2.42887533, -6.22045363])  # as in the file
    logs = fresh.predict_log_proba(priors="equal").to_numpy()
    for row, chosen, outcome in zip(logs, found["provisional"].cat.codes, found["predicted"]):
        assert (outcome == "doubtful") == np.delete(row - row[chosen] >= limits, chosen).any()
    assert fit.doubtful_bounds().guaranteed.tolist() == approx([3 / 15, 7 / 38, 4 / 23, 2 / 10])


def test_a_model_is_not_saved_over_a_report(flies, tmp_path):
    report = tmp_path / "flies.DOCX"
    report.write_text("the paper")
    with pytest.raises(DiscriminantError, match=r"summary\(\).save"):
        flies.save(report, rows=True)
    assert report.read_text() == "the paper"
