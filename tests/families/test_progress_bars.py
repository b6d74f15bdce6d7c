"""The bars of a long run of EM, and of long predictions by kernels and neighbours."""

import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dfdiscrim import discriminant
from dfdiscrim.families import Kernel, Neighbors


@pytest.fixture
def bars(monkeypatch):
    """The label and the thread of each bar that is made, as if in a notebook."""
    made = []

    def record(items, desc, **_):
        made.append((desc, threading.current_thread()))
        return items

    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setattr("dfdiscrim.progress.tqdm", record)
    return made


def test_a_run_of_em_has_one_bar(normal_frame, bars):
    data = normal_frame([30, 30], 3)
    data.loc[::4, "x0"] = np.nan
    discriminant("g ~ .", data, missing="use")
    assert bars == [("EM, at most", threading.current_thread())]


@pytest.mark.parametrize("family", [Kernel(0.5), Neighbors(5)], ids=str)
def test_only_a_long_prediction_has_a_bar(normal_frame, bars, monkeypatch, family):
    fit = discriminant("g ~ .", normal_frame([30, 30], 3), family=family)
    new = normal_frame([1000, 1000], 3, seed=1)
    new.loc[1500, "x0"] = np.nan
    quick = fit.predict_proba(new)
    assert bars == []

    monkeypatch.setattr("dfdiscrim.families.members._PAIRS_IN_TASK", 1)
    assert_allclose(fit.predict_proba(new), quick)
    assert bars == [("predicting", threading.current_thread())]
