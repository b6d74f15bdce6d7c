"""Subjects, incomplete rows and test sets, as the later stages receive them."""

import os
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace
from unittest import mock

import dask.dataframe as dd
import msgspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dfdiscrim import DiscriminantError, DiscriminantWarning
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.holdout import Holdout
from dfdiscrim.data.reader import Request
from dfdiscrim.data.sources import read_dataset
from dfdiscrim.formula.matrix import Matrix, rows_without_predictors
from dfdiscrim.frames.columns import Columns
from dfdiscrim.storage.fits import read_origin, write_origin
from dfdiscrim.storage.schema import SavedOrigin, to_json


def read(formula, data, group=None, weights=None, missing="drop", subject=None):
    request = Request(formula, group, weights, missing, lambda *_: True, subject)
    # Stop at the moments of the complete rows, short of those that EM starts from.
    with mock.patch.object(Dataset, "with_rows", lambda self, rows: replace(self, sample=rows)):
        origin, dataset = read_dataset(request, data, {})
    return SimpleNamespace(origin=origin, design=origin.design, **vars(dataset))


def in_partitions(frame):
    return dd.from_pandas(frame, npartitions=4)


@pytest.fixture(params=[lambda frame: frame, in_partitions], ids=["frame", "dask"])
def source(request):
    return request.param


def subject_ids(found):
    return np.concatenate(found.sample.map(lambda part: part.subjects))


def blocks(found):
    """Rows x columns, for the rows in use."""
    return found.sample.gathered().values.T


def held_out(found, data, wanted=None, **options):
    """The one Part of a test set, and the rows dropped."""
    wanted = np.arange(len(found.design.names)) if wanted is None else np.array(wanted)
    holdout = Holdout(data, found.origin, wanted, **options)
    (part,), dropped = holdout.map(lambda part, _: part)
    return part, dropped


@pytest.fixture
def visits(small):
    return small.assign(id=[1, 1, 2, 2, 3, 3, 1, 4, 4, 5, 5, 4])


def test_rows_of_one_subject_share_an_id(visits, source):
    found = read("g ~ .", source(visits), subject="id")
    assert found.design.names == ("x", "y", "f[T.v]")
    assert found.sample.has_subjects
    assert found.has_subjects
    assert found.origin.subject == "id"
    ids = subject_ids(found)
    assert ids.dtype == np.int64
    assert_array_equal(pd.factorize(ids)[0], visits.id - 1)


def test_an_id_depends_only_on_the_label(visits):
    expected = subject_ids(read("g ~ x", visits, subject="id"))
    for labels in (visits.id * 1.0, visits.id.map(Decimal), visits.id.astype("category")):
        assert_array_equal(subject_ids(read("g ~ x", visits, subject=labels)), expected)
    assert_array_equal(subject_ids(read("g ~ x", visits[:1:-1], subject="id")), expected[:1:-1])
    assert_array_equal(subject_ids(read("g ~ x", in_partitions(visits), subject="id")), expected)
    large = subject_ids(read("g ~ x", visits, subject=visits.id + 2**60))
    assert len(set(large)) == 5


def test_an_id_is_the_same_in_another_process(visits):
    script = "from dfdiscrim.data.labelled import *; import pandas as pd, numpy as np;"
    script += "print(SubjectLabels('f', pd.DataFrame({'f': ['u']})).ids(np.ones(1, bool))[0])"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert int(printed) == subject_ids(read("g ~ x", visits, subject="f"))[0]


def test_subjects_given_row_by_row(visits):
    assert read("g ~ .", visits, subject=visits.id).origin.subject == "id"
    found = read("g ~ x", visits, subject=visits.id.to_numpy())
    assert found.has_subjects
    assert found.origin.subject is None
    assert held_out(found, visits)[0].subjects is None


def test_a_row_in_use_needs_its_subject(visits, source):
    data = visits.assign(id=visits.id.mask(visits.index == 4))
    with pytest.raises(DiscriminantError, match="subject is missing in 1 .* row 4"):
        read("g ~ x", source(data), subject="id")
    data["x"] = data.x.mask(data.index == 4)
    assert read("g ~ x", source(data), subject="id").origin.dropped == 1


@pytest.mark.parametrize("label", ["U", "u ", "?"])
def test_a_misspelt_subject(small, label):
    with pytest.raises(DiscriminantError, match="category"):
        read("g ~ x", small, subject=[label, *small.f[1:]])


def test_the_subjects_of_a_test_set(visits):
    found = read("g ~ x", visits, subject="id")
    assert_array_equal(held_out(found, visits[5:])[0].subjects, subject_ids(found)[5:])
    assert held_out(found, visits.drop(columns="id"))[0].subjects is None
    assert held_out(read("g ~ x", visits), visits)[0].subjects is None


@pytest.mark.parametrize("options", [{"subject": "id"}, {"missing": "use"}])
def test_what_a_stream_cannot_do(visits, options):
    with pytest.raises(DiscriminantError, match="Dask"):
        read("g ~ x", iter([visits]), **options)


@pytest.fixture
def incomplete(small):
    """Row 2 has no predictor, row 11 no group, and only an incomplete row has the level w."""
    data = small.astype({"x": float, "y": float}).assign(n=[1, 2, 3] * 4)
    data.loc[[0, 1, 2], "f"] = None
    data.loc[[2, 7], "x"] = np.nan
    data.loc[[2, 4], "y"] = np.nan
    data.loc[7, "f"] = "w"
    data.loc[11, "g"] = None
    return data


def test_incomplete_rows_are_kept(incomplete, source):
    found = read("g ~ center(x) + y + f", source(incomplete), weights="n", missing="use")
    used = incomplete.drop([2, 11])
    has_x = used.dropna(subset="x")
    expected = pd.DataFrame(
        {
            "x": used.x - np.average(has_x.x, weights=has_x.n),
            "y": used.y,
            "v": used.f.map({"u": 0, "v": 1, "w": 0}),
            "w": used.f.map({"u": 0, "v": 0, "w": 1}),
        }
    )
    assert found.sample.has_missing
    assert_allclose(blocks(found), expected)
    assert found.origin.dropped == 6

    complete = expected.dropna().loc[lambda rows: rows.index.repeat(used.n[rows.index])]
    by_group = complete.groupby(used.g[complete.index].to_numpy())
    assert_array_equal(found.moments.counts, by_group.size())
    assert_allclose(found.moments.means, by_group.mean(), atol=1e-12)
    residuals = (complete - by_group.transform("mean")).to_numpy()
    assert_allclose(found.moments.within, residuals.T @ residuals, atol=1e-12)


@pytest.mark.parametrize("formula", ["g ~ x + y", "g ~ scale(x) + f"])
def test_no_row_need_be_complete(small, source, formula):
    first_half = small.index < 6
    data = small.assign(
        x=small.x.where(first_half), y=small.y.mask(first_half), f=small.f.mask(first_half)
    )
    found = read(formula, source(data), missing="use")
    assert found.groups == ("a", "b")
    assert found.moments.counts.tolist() == [0, 0]
    assert_array_equal(np.isnan(blocks(found)), np.column_stack([~first_half, first_half]))


def test_a_group_need_have_no_complete_row(small, source):
    found = read("g ~ x + y", source(small.assign(y=small.y.mask(small.g == "a"))), missing="use")
    assert found.groups == ("a", "b")
    assert found.moments.counts.tolist() == [0, 5]


@pytest.mark.parametrize("formula", ["g ~ x + y", "g ~ poly(x, 2) + y * f"])
def test_without_missing_values_nothing_differs(small, source, formula):
    data = small.reindex(range(13)).fillna({"g": "a"})
    kept = read(formula, source(data), missing="use")
    dropped = read(formula, source(data))
    assert not kept.sample.has_missing
    assert kept.origin.dropped == dropped.origin.dropped == 1
    assert_array_equal(kept.moments.means, dropped.moments.means)
    assert_array_equal(kept.moments.scatter.matrices, dropped.moments.scatter.matrices)
    assert_array_equal(blocks(kept), blocks(dropped))


@pytest.mark.parametrize(("term", "value"), [("x", np.inf), ("sqrt(x)", -1), ("log(x):y", 0)])
def test_an_undefined_value_is_not_missing(incomplete, source, term, value):
    found = read(f"g ~ f + y + {term}", incomplete, missing="use")
    incomplete.loc[4, "x"] = value
    with pytest.raises(DiscriminantError, match="row 4 is infinite or undefined"):
        read(f"g ~ f + y + {term}", source(incomplete), missing="use")
    with pytest.raises(DiscriminantError, match="row 4 is infinite or undefined"):
        held_out(found, incomplete, keep_missing=True)


@pytest.mark.parametrize("empty", [np.nan, pd.array([None] * 12, dtype="string")])
def test_a_predictor_that_no_row_has(small, source, empty):
    with pytest.raises(DiscriminantError, match="'z' is missing in every row"):
        read("g ~ x + z", source(small.assign(z=empty)), missing="use")


def test_a_test_set_with_missing_values(incomplete):
    found = read("g ~ x + y + f", incomplete, missing="use")
    part, dropped = held_out(found, incomplete, keep_missing=True)
    assert np.flatnonzero(part.codes < 0).tolist() == [2, 11]
    assert dropped == 2
    only_x = held_out(found, incomplete, wanted=[0], keep_missing=True)[0]
    assert np.flatnonzero(only_x.codes < 0).tolist() == [2, 7, 11]
    assert held_out(found, incomplete)[1] == 6
    with pytest.raises(DiscriminantError, match="not seen: 'new'"):
        held_out(found, incomplete.replace({"f": {"w": "new"}}), keep_missing=True)


def test_rows_without_predictors(incomplete):
    design = read("g ~ f + x:y", incomplete, missing="use").design
    lacking = rows_without_predictors(Matrix(design, Columns(incomplete)))
    assert np.flatnonzero(lacking).tolist() == [2]
    lacking = rows_without_predictors(Matrix(design, Columns(incomplete), np.array([2])))
    assert np.flatnonzero(lacking).tolist() == [2, 4, 7]


def test_the_weights_of_a_test_set(small):
    data = small.assign(n=[1, 2, 3] * 4)
    found = read("g ~ x", data, weights="n")
    assert_array_equal(held_out(found, data)[0].weights, data.n)
    assert_array_equal(held_out(found, data, weights="y")[0].weights, data.y)
    found = read("g ~ x", data, weights=data.n * 2)
    assert_array_equal(held_out(found, data, weights=data.n * 2)[0].weights, data.n * 2)


@pytest.mark.parametrize(
    "split", [lambda frame: frame, lambda frame: [frame[:3], frame[3:]], in_partitions]
)
def test_the_columns_to_blame(incomplete, split):
    with pytest.warns(DiscriminantWarning, match="5 of the 11 rows.*3 rows lack 'f', 2 lack 'x'"):
        origin = read("g ~ x + y + f", split(incomplete)).origin
    assert origin.dropped == 6
    assert origin.missing == (("f", 3), ("x", 2), ("y", 2), ("g", 1))
    # A term that fills its missing values is not to blame, and rows count by their weight.
    origin = read("g ~ x.fillna(0) + y", split(incomplete), weights="n").origin
    assert origin.missing == (("y", 5), ("g", 3))


def test_an_origin_is_saved_whole(incomplete):
    origin = read("x", incomplete, incomplete.y > 3, incomplete.n * 2, subject="n").origin
    written = to_json(write_origin(origin))
    assert set(written) == set(SavedOrigin.__struct_fields__)
    restored = read_origin(msgspec.convert(written, SavedOrigin), {})
    assert (restored.design.names, restored.groups) == (origin.design.names, origin.groups)
    assert vars(replace(restored, design=origin.design, source=origin.source)) == vars(origin)
