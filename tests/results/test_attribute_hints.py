"""Names from other packages lead to ours."""

import copy
import pickle
import re

import pytest

from dfdiscrim import DiscriminantResult


@pytest.mark.parametrize(
    "name",
    [
        *("transform", "score", "coef_", "bse", "conf_int", "fittedvalues", "intercept_"),
        *("decision_function", "classes_", "scalings_", "pvalues", "confusion_matrix"),
    ],
)
def test_a_guess_names_a_call_that_works(flies, name):
    with pytest.raises(AttributeError, match=f"no '{name}'") as refusal:
        getattr(flies, name)
    calls = re.search(r"Use (.*)\.$", str(refusal.value))[1].split(" or ")
    for call in calls:
        assert eval(call, {"fit": flies, "data": None, "test": None}) is not None
    assert not hasattr(flies, name)
    assert name not in dir(flies)


def test_other_names_fail_as_usual(flies):
    with pytest.raises(AttributeError, match="object has no attribute 'sumary'"):
        _ = flies.sumary


def test_a_failure_inside_a_property_is_not_hidden():
    with pytest.raises(AttributeError, match="'design'"):
        _ = DiscriminantResult(None).formula


def test_copies_still_work(flies):
    for other in (copy.copy(flies), copy.deepcopy(flies), pickle.loads(pickle.dumps(flies))):
        assert other.params.equals(flies.params)
