"""The warning of an ID among the dot's columns."""

import numpy as np
import pytest

from dfdiscrim import DiscriminantWarning, datasets, discriminant

IRIS = datasets.load_iris()
MEASURED = np.random.default_rng(0).integers(1000, size=len(IRIS))


@pytest.mark.parametrize("name", ["id", "ID", "specimen_id", "Patient ID", "animalId"])
def test_a_column_named_as_an_id(name):
    with pytest.warns(DiscriminantWarning, match=f"{name}', which looks like an ID"):
        discriminant("species ~ .", IRIS.assign(**{name: MEASURED}))


@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_column_that_numbers_the_rows(in_chunks):
    data = IRIS.assign(specimen=range(1001, 1151)).sample(frac=1, random_state=0)
    with pytest.warns(DiscriminantWarning, match="Write - specimen"):
        discriminant("species ~ .", iter([data[:70], data[70:]]) if in_chunks else data)


@pytest.mark.parametrize(
    ("formula", "data", "columns"),
    [
        ("species ~ . - id", IRIS.assign(id=range(150)), 4),
        ("species ~ . + id", IRIS.assign(id=range(150)), 5),
        ("species ~ poly(day, 2, raw=TRUE)", IRIS.assign(day=range(150)), 2),
        ("species ~ .", IRIS.assign(lipid=MEASURED, ACID=MEASURED[::-1]), 6),
        ("species ~ .", IRIS.set_index("species").rank(method="first").reset_index(), 4),
    ],
    ids=["left out", "named", "in a term", "other words", "ranks"],
)
def test_no_warning(formula, data, columns):
    assert discriminant(formula, data).means.shape[1] == columns  # a warning would be an error
