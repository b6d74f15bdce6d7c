"""The sample files of format 2, which every later release has to open, and unknown keys."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dfdiscrim import DiscriminantError, datasets, discriminant, load
from dfdiscrim.storage.files import checksum

SAMPLES = Path(__file__).parents[1] / "reference" / "version_2"
FLOWERS = datasets.load_iris()[::3].assign(plant=lambda rows: np.arange(len(rows)) // 2)
MEASURES = "species ~ . - plant"


def with_missing():
    missing = np.random.RandomState(0).rand(len(FLOWERS), 4) < 0.1  # a stream that never changes
    return FLOWERS.mask(np.pad(missing, ((0, 0), (0, 2))))


# How each file was fitted, before save(path, rows=True).
FITS = {
    "linear": lambda: discriminant(
        "species ~ log(sepal_length) + poly(sepal_width, 2)", FLOWERS, doubt=0.1, costs=[1, 2, 3]
    ),
    "selected": lambda: discriminant(MEASURES, FLOWERS, shrinkage=0.1).screen(3).stepwise(),
    "robust": lambda: discriminant("species ~ .", FLOWERS, family="robust", subject="plant"),
    "calibrated": lambda: discriminant(MEASURES, FLOWERS, covariance="separate").calibrated(),
    "kernel": lambda: discriminant(MEASURES, FLOWERS, family="kernel"),
    "incomplete": lambda: discriminant(MEASURES, with_missing(), missing="use", doubt=0.1),
    "incomplete_subjects": lambda: discriminant(
        "species ~ .", with_missing(), missing="use", doubt=0.1, subject="plant"
    ),
    "wide": lambda: discriminant(
        "species ~ poly(sepal_length, 4) * petal_length", FLOWERS[::5], shrinkage=0.5
    ),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("version", [2, 3])
def test_a_sample_opens_and_answers_as_it_did_in_its_release(version, name):
    """Each folder's answers.json holds what the fits answered before they were saved."""
    folder = SAMPLES.with_name(f"version_{version}")
    assert json.loads((folder / f"{name}.json").read_text())["version"] == version
    expected = json.loads((folder / "answers.json").read_text())[name]
    loaded = load(folder / f"{name}.json")
    data = with_missing() if name.startswith("incomplete") else FLOWERS
    assert_allclose(loaded.predict_proba(data), expected["posteriors"], atol=1e-6)
    assert loaded.predict(data).tolist() == expected["decisions"]
    assert repr(loaded.family) == expected["family"]


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def write(document, path):
    path.write_text(json.dumps({**document, "sha256": checksum(document["model"])}))
    return path


@pytest.mark.parametrize("name", FITS)
def test_an_unknown_key_is_refused_wherever_it_stands(name, tmp_path):
    document = json.loads((SAMPLES / f"{name}.json").read_text())
    for each in list(objects_in(document)):
        each["colour"] = "red"
        with pytest.raises(DiscriminantError):
            load(write(document, tmp_path / "model.json"))
        del each["colour"]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("priors", [2, -0.5, -0.5], r"<= 1.*rule\.priors\[0\]"),
        ("source", "guessed", r"'guessed'.*rule\.source"),
        ("costs", [[0, 1], [1, 0]], "the shape of the costs"),
    ],
)
def test_a_wrong_value_is_named(tmp_path, key, value, cause):
    document = json.loads((SAMPLES / "linear.json").read_text())
    document["model"]["rule"][key] = value
    with pytest.raises(DiscriminantError, match=f"damaged.*{cause}"):
        load(write(document, tmp_path / "model.json"))


def test_an_unknown_family_is_named(tmp_path):
    document = json.loads((SAMPLES / "linear.json").read_text())
    document["model"]["classifier"]["family"]["name"] = "mixture"
    with pytest.raises(DiscriminantError, match="family 'mixture'.*Upgrade"):
        load(write(document, tmp_path / "model.json"))
