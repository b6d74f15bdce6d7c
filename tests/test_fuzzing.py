"""Whatever comes in, what comes out is a finite result or a DiscriminantError.

Inputs are sound ones with a little damage, since pure junk is refused before it tests anything.
"""

import contextlib
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from dfdiscrim import DiscriminantError, datasets, discriminant, load
from dfdiscrim.storage.files import checksum

pytestmark = pytest.mark.filterwarnings("error", "ignore::dfdiscrim.DiscriminantWarning")
PENGUINS = datasets.load_penguins().dropna()[::5].set_axis([*"gfxyzwh", "year"], axis=1)

ODD_NUMBERS = [0, 1, -1, 0.1, np.nan, np.inf, 1e300, 1e150, 1e100, 1e-160, 1e-300, 1e15]
ODD_OTHERS = [None, pd.NA, pd.NaT, "", "a", "A ", "4,5", True, 1j, b"x", (1,), [1], 10**400]
ODD_VALUES = (
    st.sampled_from(ODD_NUMBERS)
    | st.floats()
    | st.sampled_from([*ODD_OTHERS, pd.Timestamp("2020")])
)
FACTORS = [
    *"xyzfh.",
    *("log(x)", "center(y)", "scale(z)", "poly(x, 2)", "bs(y, df=4)", "cr(z, df=3)"),
    *("C(z > 2)", "I(x > y)", "I(1/x)", "x.fillna(0)", "C(f, Poly)"),
]
TERMS = st.recursive(
    st.sampled_from(FACTORS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("++++-*:/"), inner)
        | inner.map("{}^2".format)
    ),
    max_leaves=3,
).map("w + {}".format)
OPTIONS = st.sampled_from(
    [
        {},
        {"covariance": "separate"},
        {"shrinkage": "auto"},
        {"covariance": "separate", "pooling": 0.5, "shrinkage": "auto"},
        {"doubt": 0.3},
        {"priors": "proportional"},
        {"weights": "z"},
        {"subject": "s"},
        {"missing": "use"},
        {"family": "predictive"},
        {"family": "robust"},
        {"family": "kernel"},
    ]
)


@st.composite
def frames(draw):
    """A sound frame of any small size, in odd units, with up to two odd cells."""
    size = 48 - draw(st.integers(0, 3) | st.integers(0, 48))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    unit = draw(st.sampled_from([1, 1, 1, 1e-140, 1e-170, 1e130]))
    columns = {
        "g": random.choice(list("aabbc"), size).tolist(),
        "f": random.choice(list("uvw"), size).tolist(),
        "h": (random.random(size) < 0.5).tolist(),
        "s": random.integers(0, 12, size).tolist(),
        "w": random.normal(size=size).tolist(),
        "x": random.uniform(0.1, 9, size).tolist(),
        "y": (random.uniform(0.1, 9, size) * unit).tolist(),
        "z": random.integers(0, 5, size).tolist(),
    }
    for name in draw(st.lists(st.sampled_from("gfhsxyz"), max_size=min(size, 2))):
        columns[name][random.integers(size)] = draw(ODD_VALUES)
    return pd.DataFrame({name: as_series(values) for name, values in columns.items()})


def as_series(values):
    with contextlib.suppress(OverflowError):
        return pd.Series(values)
    return pd.Series(values, dtype=object)


@mock.patch(
    "dfdiscrim.validation.cross_validation._MOST_RUNS", 2
)  # more would take seconds for each input
def exercise(fit, data):
    assert " nan" not in fit.summary().as_text().replace("'nan'", "")
    calls = [
        lambda: fit.predict_proba(data)[fit.predict(data).notna().to_numpy()],
        fit.hotelling,
        fit.manova,
        fit.univariate,
        lambda: fit.params[1:],
        lambda: fit.canonical().structure,
        lambda: fit.error_rates().matrix,
        lambda: fit.classify(loo=True).dropna(how="all")[["posterior", "expected_cost"]],
        lambda: fit.stepwise().steps.iloc[:, 2:],
    ]
    for call in calls:
        with contextlib.suppress(DiscriminantError):
            table = call().drop(columns="df_denom", errors="ignore")
            assert np.isfinite(table.to_numpy(dtype=float)).all()


def attempt(make, data):
    """`pytest --hypothesis-show-statistics` gives the share of inputs that get each outcome."""
    try:
        fit = make()
    except DiscriminantError as refusal:
        event("refused")
        assert str(refusal).rstrip().endswith((".", "?", "^"))
        return
    event("answered")
    exercise(fit, data)


@settings(max_examples=120)
@given(frames(), TERMS, OPTIONS)
def test_any_frame(data, terms, options):
    attempt(lambda: discriminant(f"g ~ {terms}", data, **options), data)


TYPOS = st.sampled_from([*"~+-*/:^()[]`'\",=\n#g2", "I(", "C(", "Q(", "np.", "poly("]) | st.text()
STRAY_TERMS = st.sampled_from([" ", " + 1", " - 1", " + 0", "^2", " - x", ":h", " # note", " + g"])


@settings(max_examples=150)
@given(TERMS, STRAY_TERMS, st.lists(st.tuples(st.integers(0, 60), TYPOS), max_size=1))
def test_any_formula(terms, stray, typos):
    text = terms + stray
    for place, typo in typos:
        text = text[:place] + typo + text[place:]
    attempt(lambda: discriminant(f"g ~ {text}", PENGUINS), PENGUINS)


def places(node):
    """Every (container, key) in a JSON value."""
    if not isinstance(node, dict | list):
        return
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        yield from places(node[key])


SAMPLES = sorted(
    path
    for path in (Path(__file__).parent / "reference").glob("version_*/*.json")
    if path.name != "answers.json"
)
NUMBERS_IN_FILE = [-1, 0, 1, 2, 0.5, 10**30, 1e300, np.nan]
OTHERS_IN_FILE = [None, True, "", "x", [], [[]], [0], {}, {"float": ["inf"]}, "delete"]


@settings(max_examples=300)
@given(
    st.sampled_from(SAMPLES),
    st.integers(0, 2**16),
    st.sampled_from(NUMBERS_IN_FILE + OTHERS_IN_FILE),
)
def test_any_damage_that_keeps_the_checksum(tmp_path_factory, sample, seed, value):
    document = json.loads(sample.read_text())
    model = document["model"]
    random = np.random.default_rng(seed)
    section = list(model.values())[random.integers(len(model))]
    choices = list(places(section)) or list(places(model))
    parent, key = choices[random.integers(len(choices))]
    if value == "delete":
        del parent[key]
    else:
        parent[key] = value
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps({**document, "sha256": checksum(model)}))
    attempt(lambda: load(path), datasets.load_iris())
