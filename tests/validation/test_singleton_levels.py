"""Leave-one-out for rows that are the only ones of their levels."""

import warnings

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

from dfdiscrim import DiscriminantWarning, discriminant
from dfdiscrim.model import leave_one_out


@pytest.fixture
def rows(normal_frame):
    """The first level, which is the reference, and the last have one row each, as do two more."""
    levels = [0, 2, 3, 6, *np.resize([1, 4, 5], 32)]
    return normal_frame([11, 12, 13], 2).assign(f=pd.Categorical(levels))


def refit_without(rows, row, family, coding):
    """The same columns as numbers, since a refit by formula would not know the row's level."""
    coded = pd.DataFrame(coding[rows.f.cat.codes]).add_prefix("c").join(rows.drop(columns="f"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DiscriminantWarning)
        return discriminant("g ~ .", coded.drop(index=row), family=family), coded.loc[[row]]


@pytest.mark.parametrize("family", ["normal", "predictive"])
@pytest.mark.parametrize("contrast", ["Treatment", "Sum", "Helmert", "Poly"])
def test_the_closed_form_equals_refitting(rows, family, contrast, monkeypatch):
    coding = getattr(patsy, contrast)().code_without_intercept(list(range(7))).matrix
    fit = discriminant(f"g ~ C(f, {contrast}) + x0 + x1", rows, family=family)
    monkeypatch.delattr(leave_one_out, "_refit_unserved")
    for row in range(5):
        refit, item = refit_without(rows, row, family, coding)
        methods = ["predict_log_proba", "distances"]
        if contrast == "Treatment":  # whose columns are known for indicators as numbers too
            methods.append("typicality")
        for method in methods:
            found = getattr(fit, method)(loo=True).loc[[row]]
            assert_allclose(found, getattr(refit, method)(item), atol=1e-8)


def test_a_row_that_holds_a_number_nearly_alone_is_refitted(normal_frame):
    rows = normal_frame([15, 15], 2)
    rows.loc[0, "x1"] = 1e9
    found = discriminant("g ~ .", rows).distances(loo=True)[:1]
    assert_allclose(found, discriminant("g ~ .", rows[1:]).distances(rows[:1]))
