"""The format of a model file, declared, and the migration of earlier formats to it.

Each class is a JSON object, and its fields are the keys in the order in which they are written.
msgspec checks keys, types and ranges. What depends on another field, such as the shape of an
array, is checked where the fit is rebuilt, in `fits` and `formulas`.

To change the format, edit the classes, raise VERSION, and add to _MIGRATIONS a function that gives
a file of the version before the new keys.
"""

import base64
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from dfdiscrim.arguments import numbers
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.expressions import MAX_TERM_COLUMNS
from dfdiscrim.model.calibration import LEAST_FACTOR
from dfdiscrim.model.margins import rank_for

VERSION = 3


def to_json(saved: Saved) -> dict[str, Any]:
    """As the dicts, lists and scalars that `json` writes."""
    return msgspec.to_builtins(saved, enc_hook=_plain_scalar)


def from_json(content: Any, version: int = VERSION) -> SavedFit:
    """A file's model in the current format. Raises ValueError if it does not fit the schema."""
    for earlier in range(version, VERSION):
        content = _MIGRATIONS[earlier](content)
    return msgspec.convert(content, SavedFit)


def _plain_scalar(value: Any) -> Any:
    """msgspec, unlike `json`, refuses a subclass of a scalar, such as NumPy's float64."""
    for kind in (float, int, str):
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


class CannotOpen(DiscriminantError):
    """A model file is sound, but needs a later release or the user's own function."""


def require(holds: Any, what: str) -> None:
    """For what the schema cannot declare. `load` reports the failure as damage to the file."""
    if not holds:
        raise ValueError(f"{what} cannot be right")


# The current format.

Position = Annotated[int, Meta(ge=0)]
PositiveInt = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
# The ceilings leave room for the sums and products that follow, short of overflow at 1.8e308.
Real = Annotated[float, Meta(ge=-1e300, le=1e300)]
NonNegative = Annotated[float, Meta(ge=0, le=1e300)]
Positive = Annotated[float, Meta(gt=0, le=1e300)]
LARGEST_VALUE = 1e140  # a fit refuses larger data, since they are squared
Mean = Annotated[float, Meta(ge=-LARGEST_VALUE, le=LARGEST_VALUE)]
Contrast = Annotated[float, Meta(ge=-1e50, le=1e50)]  # an interaction multiplies several
# A whole number that may have been written as a float, as a sum of frequency weights is.
Count = Annotated[float, Meta(ge=1, le=1e18, multiple_of=1)]

Tagged = Any
"""A label or constant, with a tag if JSON lacks its type. See `formulas.write_value`."""

PriorSource = Literal["equal", "proportional", "minimax", "given"]
BoundsMethod = Literal["loo", "loo+exact", "exact", "rao", "user"]


class Saved(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An unknown key is refused, since to ignore it could change the model's meaning.

    A key with a default is optional, and is written only if it has another value.
    """


class Envelope(Saved):
    """The whole file. Its `model` is a SavedFit, once it has been migrated."""

    format: str
    version: PositiveInt
    sha256: str
    model: Any


class SavedOrigin(Saved):
    """The keys of a SavedFit that say how to read a frame. `gaps` counts missing values."""

    design: SavedDesign
    groups: SavedLevels
    from_table: bool
    response: dict[str, Any] | None  # a SavedFactor
    weights: Tagged
    dropped: Annotated[float, Meta(ge=0, multiple_of=1)]
    gaps: list[tuple[Tagged, Count]]
    subject: Tagged
    needs_group: bool
    needs_weights: bool


class SavedFit(SavedOrigin):
    has_subjects: bool
    moments: SavedMoments
    specification: SavedSpecification
    classifier: SavedClassifier
    rule: SavedRule
    rows: SavedRows | None
    typicality: SavedTypicality | None  # None if its distribution is exact, or cannot be had


# msgspec tells objects apart only by a tag, and factors and expressions have none. So they are
# declared as dicts, and `formulas` picks the class by their keys.


class SavedDesign(Saved):
    formula: str
    factors: list[dict[str, Any]]  # each a SavedFactor or a SavedRun
    terms: list[list[Position]]
    pieces: list[SavedPiece]


class SavedPiece(Saved):
    term: Position
    codings: list[tuple[Position, list[list[Contrast]] | None]]
    names: list[Tagged]


class SavedRun(Saved):
    """Numeric columns that are each a term."""

    columns: list[Tagged]


class SavedFactor(Saved):
    name: Tagged
    expression: dict[str, Any]  # a SavedColumn, a SavedValue or a SavedCall
    inputs: list[tuple[Tagged, bool]]  # each column, and whether it is numeric
    width: Annotated[int, Meta(ge=1, le=MAX_TERM_COLUMNS)]
    levels: SavedLevels | None
    types: list[SavedInputType] = msgspec.field(default_factory=list)


class SavedColumn(Saved):
    column: Tagged


class SavedValue(Saved):
    value: Tagged


class SavedCall(Saved):
    kind: str
    name: str
    args: list[dict[str, Any]]
    keywords: dict[str, dict[str, Any]]


class SavedLevels(Saved):
    name: Tagged
    values: list[Tagged]
    categories: list[Tagged] | None = None
    ordered: bool | None = None


class SavedInputType(Saved):
    column: Tagged
    kind: str
    categories: list[Tagged] | None = None
    ordered: bool | None = None
    unit: Annotated[str, Meta(pattern="^(s|ms|us|ns)$")] | None = None
    zone: Tagged = None  # as a timestamp in that zone


class SavedMoments(Saved):
    counts: list[Count] | None  # None if the means are known
    means: list[list[Mean]]
    scatter: list[list[list[Real]]] | SavedRoots  # one for each group, or their sum
    iterated: bool


class SavedRoots(Saved):
    """For wide data, each scatter as a matrix F whose F'F it is."""

    factors: list[Packed]


class SavedSpecification(Saved):
    """What was asked for. `steps` are those other than screening and stepwise selection."""

    family: SavedChoice
    covariance: SavedAskedCovariance
    uses_gaps: bool
    calibration: Literal["auto"] | Annotated[float, Meta(ge=1, le=1)]
    stepwise: SavedStepwise | None
    screening: Literal["auto"] | PositiveInt | None
    tunes_pooling: bool
    steps: list[SavedChoice] = msgspec.field(default_factory=list)


class SavedChoice(Saved):
    """A family or a step. Its own class checks the options."""

    name: str
    options: dict[str, Any]


class SavedCovariance(Saved):
    separate: bool
    shrinkage: Literal["auto"] | Share
    pooling: Share


class SavedAskedCovariance(SavedCovariance):
    known: list[list[list[Real]]] | None


class SavedStepwise(Saved):
    direction: Literal["both", "forward", "backward"]
    enter: NonNegative
    stay: NonNegative
    keep: list[Position]
    max_terms: PositiveInt | None
    by: Literal["pvalue", "F"]


class SavedClassifier(Saved):
    """What training gave. `matrix` and `names` are there if a step combines columns."""

    family: SavedChoice
    covariance: SavedCovariance
    state: dict[str, Packed]
    columns: list[Position]
    redundant: list[Position]
    completed: SavedMoments | None  # by EM
    factor: Annotated[float, Meta(ge=LEAST_FACTOR, le=1)]  # of temperature scaling
    steps: list[list[Any]]  # each a SavedMove, which has no null for an unknown tolerance
    tuning: SavedTuning | None
    matrix: Packed | None = None
    names: list[Tagged] | None = None


class SavedMove(Saved, array_like=True):
    """A row of `fit.steps`, as a list."""

    term: Position
    action: Literal["enter", "remove", "screen"]
    wilks: NonNegative
    F: NonNegative
    pvalue: NonNegative
    tolerance: NonNegative = np.nan


class SavedTuning(Saved):
    tried: PositiveInt
    chosen: tuple[NonNegative, NonNegative]  # the Brier score and the error rate
    linear: tuple[NonNegative, NonNegative] | None


class SavedRule(Saved):
    priors: list[Share]
    source: PriorSource
    costs: list[list[NonNegative]]
    bounds: SavedBounds | None


class SavedBounds(Saved):
    method: BoundsMethod
    wide: list[list[Tagged]]  # tagged, since a bound may be infinite
    tight: list[list[Tagged]] | None
    guaranteed: Packed | None
    request: SavedDoubt | None


class SavedDoubt(Saved):
    alphas: list[Annotated[float, Meta(ge=1e-300, le=1)]]
    method: Literal["auto", "loo", "exact", "rao"]
    confidence: Annotated[float, Meta(gt=0, lt=1)] | None


class SavedRows(Saved):
    values: Packed  # columns x rows
    groups: list[Position]
    weights: list[Annotated[float, Meta(ge=1, le=1e12)]] | None  # the range that a fit allows
    subjects: list[Position] | None
    folds: list[Position]


class SavedTypicality(Saved):
    """The fields of a ScaledF, with an entry for each group."""

    scale: list[Positive]
    unevenness: list[NonNegative]
    heaviness: list[NonNegative]
    scale_df: list[Positive]
    spread_df: list[Positive]


class Packed(Saved):
    """Any array of numbers, NaN included, in a quarter of the time and half the space of a list."""

    shape: list[Position]
    float64: str  # little-endian bytes, in base64


# Arrays.


def write_packed(array: Array) -> Packed:
    raw = np.ascontiguousarray(array, dtype="<f8").tobytes()
    return Packed(list(array.shape), base64.b64encode(raw).decode())


def read_packed(packed: Packed) -> Array:
    raw = base64.b64decode(packed.float64, validate=True)
    return np.frombuffer(raw, dtype="<f8").reshape(packed.shape).astype(float)


def listed(array: Array | None) -> Any:
    return None if array is None else array.tolist()


def read_array(values: Any, shape: tuple[int, ...], what: str) -> Array:
    """Finite numbers in this shape."""
    array = numbers(what, values)
    require(array.shape == shape, f"the shape of {what}")
    return array


def read_positions(positions: list[int], size: int, what: str) -> Array:
    require(max(positions, default=-1) < size, what)
    return np.array(positions, dtype=int)


# Earlier formats. A migration goes from JSON to the JSON of the next version, and uses no class of
# the current format, so it stays right when those change. What it passes on is checked at the end.


class _Fit1(Saved):
    design: Any
    groups: Any
    response: Any
    weights: Any
    dropped: Any
    from_table: Any
    moments: dict[str, Any]
    recipe: _Recipe1
    classifier: _Classifier1
    rule: dict[str, Any]


class _Recipe1(Saved):
    separate: Any
    known: Any
    shrinkage: Any  # None for "auto"
    pooling: Any
    selection: dict[str, Any] | None


class _Classifier1(Saved):
    columns: Any
    redundant: Any
    shrinkage: Any
    steps: Any


class _Bounds1(Saved):
    method: str
    limits: Any
    levels: list[float] | None


def _from_format_1(content: Any) -> dict[str, Any]:
    """Format 1 has the normal family only, and calls the specification a recipe."""
    old = msgspec.convert(content, _Fit1)
    recipe = old.recipe
    family = {"name": "normal", "options": {"axes": None}}
    covariance = {
        "separate": recipe.separate,
        "shrinkage": "auto" if recipe.shrinkage is None else recipe.shrinkage,
        "pooling": recipe.pooling,
    }
    shrinkage = write_packed(numbers("the shrinkage", old.classifier.shrinkage))
    unchanged = ("design", "groups", "response", "weights", "dropped", "from_table")
    return {
        **{key: content[key] for key in unchanged},
        "typicality": None,
        "rows": None,
        "gaps": [],
        "subject": None,
        "has_subjects": False,
        # Format 1 does not say whether groups that were given row by row were a column.
        "needs_group": old.response is None and not old.from_table,
        "needs_weights": False,
        "moments": {**old.moments, "iterated": False},
        "specification": {
            "family": family,
            "covariance": {**covariance, "known": recipe.known},
            "screening": None,
            "stepwise": recipe.selection
            and {**recipe.selection, "max_terms": None, "by": "pvalue"},
            "tunes_pooling": False,
            "calibration": 1.0,
            "uses_gaps": False,
        },
        "classifier": {
            "family": family,
            "covariance": covariance,
            "state": {"shrinkage": to_json(shrinkage)},
            "columns": old.classifier.columns,
            "redundant": old.classifier.redundant,
            "steps": old.classifier.steps,
            "tuning": None,
            "factor": 1.0,
            "completed": None,
        },
        "rule": {
            **old.rule,
            "bounds": _bounds_from_format_1(old.rule["bounds"], old.moments["counts"]),
        },
    }


def _bounds_from_format_1(content: Any, counts: Any) -> dict[str, Any] | None:
    """Format 1 has wide bounds only, and they stay as they are."""
    if content is None:
        return None
    old = msgspec.convert(content, _Bounds1)
    alphas = old.levels
    guaranteed = None
    if old.method == "loo" and alphas and counts is not None:
        levels = [
            rank_for(count, alpha, None) / (count + 1) for count, alpha in zip(counts, alphas)
        ]
        guaranteed = to_json(write_packed(numbers("the levels", levels)))
    return {
        "method": old.method,
        "wide": old.limits,
        "tight": None,
        "guaranteed": guaranteed,
        "request": alphas and {"alphas": alphas, "method": old.method, "confidence": None},
    }


def _from_format_2(content: Any) -> dict[str, Any]:
    """Format 2 does not hold the folds of its rows, which went by their positions."""
    rows = content["rows"]
    if rows is None:
        return dict(content)
    codes = np.array(rows["groups"])
    weights = np.array(rows["weights"] or [1] * len(codes), dtype=np.int64)
    if rows["subjects"] is None:
        copies = _copies_in_folds_of_format_2(codes, weights)
    else:
        copies = _subjects_in_folds_of_format_2(codes, weights, np.array(rows["subjects"]))

    # A weighted row becomes one row for each fold that had copies of it.
    kept, folds = copies.nonzero()
    values = read_packed(msgspec.convert(rows["values"], Packed))
    dealt = {
        "values": to_json(write_packed(values[:, kept])),
        "groups": codes[kept].tolist(),
        "weights": rows["weights"] and copies[kept, folds].tolist(),
        "subjects": rows["subjects"] and np.array(rows["subjects"])[kept].tolist(),
        "folds": folds.tolist(),
    }
    return {**content, "rows": rows | dealt}


def _copies_in_folds_of_format_2(codes: Array, weights: Array) -> Array:
    """Rows x folds. Each group's rows were cut into runs of ten, and each run was shuffled."""
    require(codes.max() < len(codes), "the rows")
    folds = min(10, int(weights.sum()))
    full_runs, remainders = np.divmod(np.bincount(codes, weights).astype(np.int64), folds)
    cycle = min(997, int(full_runs.sum()) + 1)
    random = np.random.default_rng(0)
    orders = [random.permuted(np.tile(np.arange(folds), (cycle, 1)), axis=1)]
    for length, turn in zip(remainders, remainders.cumsum() - remainders):
        order = np.append(random.permutation(length), np.arange(length, folds))
        orders.append(np.roll(order, turn)[None])
    places = np.vstack(orders)

    def copies_before(ranks: Array) -> Array:
        runs, place = np.divmod(ranks, folds)
        in_cycle = (runs + (full_runs.cumsum() - full_runs)[codes]) % cycle
        order = np.where(runs == full_runs[codes], cycle + codes, in_cycle)
        return runs[:, None] + (places[order] < place[:, None])

    ends = np.empty_like(weights)
    for group in range(len(full_runs)):
        ends[codes == group] = weights[codes == group].cumsum()
    return copies_before(ends) - copies_before(ends - weights)


def _subjects_in_folds_of_format_2(codes: Array, weights: Array, subjects: Array) -> Array:
    """Rows x folds. Up to 100 subjects had a fold each, and more were dealt to ten."""
    require(max(codes.max(), subjects.max()) < len(codes), "the rows")
    counts = np.zeros((subjects.max() + 1, codes.max() + 1))
    np.add.at(counts, (subjects, codes), weights)
    folds = len(counts) if len(counts) <= 100 else 10
    shuffled = np.random.default_rng(0).permutation(len(counts))
    by_group = shuffled[counts.argmax(axis=1)[shuffled].argsort(kind="stable")]
    fold_of_row = (by_group.argsort() % folds)[subjects]
    return np.where(fold_of_row[:, None] == np.arange(folds), weights[:, None], 0)


_MIGRATIONS = {1: _from_format_1, 2: _from_format_2}
"""For each earlier version, the function that brings it to the next."""
