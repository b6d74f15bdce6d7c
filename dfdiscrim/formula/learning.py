"""Learning a formula's factors from the training rows.

A factor is first drafted, which needs only the types of its columns. Then it is learned: its
transforms are fixed, it is checked to be a function of one row at a time, and it is found to be
numeric or categorical. A categorical factor gets its levels last, once all the rows have been seen.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.formula.expressions import (
    Call,
    Column,
    ColumnRun,
    Node,
    Value,
    calls_in,
    columns_of,
    walk,
)
from dfdiscrim.formula.factors import (
    Factor,
    InputType,
    Witness,
    agree,
    cannot_compute,
    check_levels_cover,
    depends_on_other_rows,
    not_defined,
)
from dfdiscrim.formula.functions import checked_width, entry_of
from dfdiscrim.formula.missing import PRESENT, UNDEFINED, Tracked, state_of, tracked
from dfdiscrim.formula.reading import EQUIVALENTS
from dfdiscrim.formula.transforms import Chunk, Chunks, repeated
from dfdiscrim.formula.user_functions import FrozenFunction, freeze, is_stateful_transform
from dfdiscrim.frames.columns import Columns, check_not_misread, kind_of, not_a_predictor
from dfdiscrim.frames.labels import Labels, Levels, check_not_identifier, check_spelling


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The positions in one chunk that a transform learns from, and their frequency weights."""

    columns: Columns
    rows: Array
    weights: Array | None


Passes = Callable[[Hashable], Iterator[TrainingRows]]
"""Starts a pass over the chunks, for the named term."""


@dataclass(frozen=True)
class Declared:
    """What C() or factor() says of a factor."""

    contrast: Any = None
    levels: Any = None


# Drafting


def draft(name: Hashable, tree: Node, columns: Columns) -> tuple[Factor, Declared | None]:
    """A factor that knows its inputs but has learned nothing yet, apart from any C() around it."""
    if isinstance(tree, ColumnRun):
        return Factor.of_run(tree), None
    declared = None
    while isinstance(tree, Call) and entry_of(tree).declares:
        declared = _declaration(name, tree, declared or Declared())
        tree = tree.args[0]
    inputs = {label: kind_of(columns.series(label)) == "number" for label in columns_of(tree)}
    if isinstance(tree, Column):
        return Factor(name, tree, inputs), declared
    if any(entry_of(call).declares for call in calls_in(tree)):
        raise DiscriminantError(
            f"In {name!r}, C() or factor() must be the outermost call. To number the levels, "
            'write f.map({"low": 1, "high": 2}), or make the column a Categorical.'
        )
    checked_width(tree, name)
    others = [label for label, numeric in inputs.items() if not numeric]
    types = {label: InputType.of(columns.series(label)) for label in others}
    return Factor(name, tree, inputs, types=types), declared


def draft_response(name: Hashable, tree: Node, columns: Columns) -> tuple[Factor, Declared | None]:
    """The factor that gives the groups. It has `levels` only if the formula states them."""
    factor, declared = draft(name, tree, columns)
    if any(entry_of(call).learn for call in calls_in(factor.tree)):
        raise DiscriminantError(
            f"The groups {name!r} cannot use a transform that learns from the data. "
            "Add them to the frame as a column."
        )
    if declared is None or declared.levels is None:
        return factor, declared
    values = _stated_levels(name, declared)
    label = factor.tree.label if isinstance(factor.tree, Column) else name
    dtype = pd.CategoricalDtype(pd.Index(list(values), tupleize_cols=False))
    return replace(factor, levels=Levels(label, values, dtype)), declared


def _declaration(name: Hashable, call: Call, outer: Declared) -> Declared:
    """In C(factor(f, levels=...), Sum) each call adds what the one around it has not said."""
    order = entry_of(call).declares
    options = dict(zip(order, call.args[1:])) | call.keywords
    given = {key: node.value for key, node in options.items() if isinstance(node, Value)}
    understood = given.keys() == options.keys() and given.keys() <= set(order)
    if not (understood and 0 < len(call.args) <= len(order) + 1):
        raise DiscriminantError(
            f"Write {name!r} as C(column, contrast, levels=[...]), with fixed options."
        )
    unsaid = {key: value for key, value in given.items() if getattr(outer, key) is None}
    return replace(outer, **unsaid)


# Learning

# A factor is tried on about this many rows, or on fewer if it is wide, so that the trial costs
# little beside the fit of a large frame.
_TRIAL_ROWS = 10_000
_TRIAL_VALUES = 1_000_000


def learn(
    factor: Factor, declared: Declared | None, columns: Columns, rows: Array, passes: Passes
) -> Factor:
    """Fix a drafted factor's transforms, and find from `rows` if it is numeric or categorical."""
    if isinstance(factor.tree, ColumnRun):
        return factor
    if isinstance(factor.tree, Column):
        values = columns.series(factor.tree.label)
    else:
        factor = replace(factor, tree=_fix_transforms(factor, factor.tree, passes))

        # Try it on evenly spaced rows, which also show its width and its type.
        width = max(checked_width(factor.tree, factor.name), 1)
        most = min(_TRIAL_ROWS, _TRIAL_VALUES // width)
        trial = rows[:: max(1, len(rows) // most)]
        _check_row_by_row(factor, columns, trial)
        factor = replace(factor, witness=_witness_for(factor, columns, trial))
        values = _present_values(factor, columns, trial, rows)
        if values.ndim > 1 and declared is None:
            return replace(factor, width=values.shape[1])
        values = pd.Series(values if values.ndim == 1 else [])
    kind = "label" if declared else kind_of(values)
    if kind in ("date", "complex"):
        raise not_a_predictor(factor.name, kind)
    return factor if kind == "number" else replace(factor, levels=Levels(factor.name, ()))


def _present_values(factor: Factor, columns: Columns, trial: Array, rows: Array) -> Any:
    """Some values that show the factor's type."""
    for some in (trial, rows):
        value = factor.compute(columns, some)
        if value.data is not None:
            return value.data
    undefined = state_of(value, len(rows)) == UNDEFINED
    if undefined.any():
        raise not_defined(factor.name, columns, rows[undefined.argmax()])
    return np.empty(0)


def _fix_transforms(factor: Factor, node: Node, passes: Passes) -> Node:
    """The tree with each transform learned, from the inside out."""
    if not isinstance(node, Call):
        return node
    args = tuple(_fix_transforms(factor, arg, passes) for arg in node.args)
    keywords = {name: _fix_transforms(factor, arg, passes) for name, arg in node.keywords.items()}
    call = replace(node, args=args, keywords=keywords)
    if not (entry_of(call).learn or is_stateful_transform(call.function)):
        return call
    checked_width(call, factor.name)
    try:
        with np.errstate(all="ignore"):
            return _learn_transform(factor, call, passes)
    except DiscriminantError:
        raise
    except Exception as error:
        raise cannot_compute(factor.name, error) from error


def _learn_transform(factor: Factor, call: Call, passes: Passes) -> Call:
    data = tuple(arg for arg in call.args if not isinstance(arg, Value))
    constants = [arg.value for arg in call.args if isinstance(arg, Value)]
    options = {name: arg.value for name, arg in call.keywords.items() if isinstance(arg, Value)}
    if len(options) < len(call.keywords):
        raise cannot_compute(factor.name, "its column comes first, and its options are constants")
    chunks = _chunks_of(factor, data, passes)

    # A caller's transform learns by patsy's protocol.
    if call.function is not None:
        state = call.function.__patsy_stateful_transform__()  # type: ignore[attr-defined]
        for values in repeated(chunks):
            state.memorize_chunk(*values, *constants, **options)
        state.memorize_finish()
        return Call("own", f"<{call.name}>", call.args, call.keywords, freeze(state.transform))

    # One of ours is replaced by the fixed function that it names.
    entry = entry_of(call)
    assert entry.learn is not None
    if call.name == "poly" and len(data) > 1:
        raise DiscriminantError(
            f"In {factor.name!r}, poly() takes one column. Use {EQUIVALENTS['polym']}."
        )
    if len(data) > 1 and not entry.learns_from_several:
        raise depends_on_other_rows(factor.name)
    name, learned = entry.learn(chunks, *constants, **options)
    return Call("known", name, data, {key: Value(value) for key, value in learned.items()})


def _chunks_of(factor: Factor, data: tuple[Node, ...], passes: Passes) -> Chunks:
    """Passes over these arguments' finite values. The fit itself names any row that has none."""
    parts = [factor.part(arg) for arg in data]

    def chunks() -> Iterator[Chunk]:
        found_any = False
        for chunk in passes(factor.name):
            computed = [part.as_floats(part.compute(chunk.columns, chunk.rows)) for part in parts]
            finite = np.all([np.isfinite(values).all(axis=0) for values in computed], axis=0)
            if finite.any():
                found_any = True
                kept = [x[0, finite] if len(x) == 1 else x.T[finite] for x in computed]
                yield Chunk(kept, None if chunk.weights is None else chunk.weights[finite])
        if not found_any:
            raise ValueError("no row gives it a finite value to learn from")

    return chunks


# Levels


def seen_levels(labels: Labels, used: Array, declared: bool, least_for_id: int) -> Levels:
    """The levels that the training rows hold."""
    if not declared:
        check_not_misread(labels, may_be_categories=True)
    levels = labels.present(used)
    if not declared:
        check_not_identifier(levels, int(used.sum()), least_for_id)
    return levels


def with_levels(factor: Factor, seen: Levels, declared: Declared | None) -> Factor:
    if declared is None or declared.levels is None:
        check_spelling(seen)
        return replace(factor, levels=Levels(seen.name, seen.values))
    stated = Levels(seen.name, _stated_levels(factor.name, declared))
    check_levels_cover(factor.name, stated, seen)
    check_levels_exist(factor.name, stated, seen)
    return replace(factor, levels=stated)


def check_levels_exist(name: Hashable, stated: Levels, seen: Levels) -> None:
    if absent := [value for value in stated.values if value not in seen.positions]:
        raise DiscriminantError(
            f"The levels given in {name!r} include {listing(absent)}, which no row in use holds. "
            f"The rows hold {listing(seen.values)}. Mend the levels."
        )


def _stated_levels(name: Hashable, declared: Declared) -> tuple[Any, ...]:
    try:
        values = tuple(dict.fromkeys(np.asarray(declared.levels, dtype=object).tolist()))
    except TypeError as error:
        raise cannot_compute(name, error) from None
    if any(pd.isna(value) is True for value in values):
        raise cannot_compute(name, "a missing value cannot be a level")
    return values


# The check that a factor is a function of one row at a time

_EVENLY_SPACED_PROBES = 6  # beside each input's extremes; every probe costs an evaluation
_WITNESS_ROWS = 200  # few enough to repeat before every prediction
# How far a made-up outlier lies beyond the data, in multiples of their largest value. It has to be
# so far out that any rule for trimming outliers would act on it.
_OUTLIER_MULTIPLE = 1000
_TABLE_KEYWORDS = ("values", "test_elements", "arg", "func", "to_replace", "bins")


def _check_row_by_row(factor: Factor, columns: Columns, rows: Array) -> None:
    """Check every part of the expression: the whole may hide one, as x.fillna(x.mean()) does."""
    calls = calls_in(factor.tree)
    if any(map(_reads_other_rows, calls)):
        raise depends_on_other_rows(factor.name)
    for call in reversed(calls):
        if _needs_trial(call):
            part = factor.part(call)
            _try_rows_alone(part, columns, rows)
            if _calls_own_function(call):
                _try_outlier(part, columns, rows)


def _reads_other_rows(call: Call) -> bool:
    entry = entry_of(call)
    if entry.reads_other_rows(call):
        return True
    table = call.argument(1, *_TABLE_KEYWORDS) if entry.looks_up else None
    return table is not None and not isinstance(table, Value)


def _needs_trial(call: Call) -> bool:
    """Our own functions work row by row, unless a constant has a value for each row."""
    entry = entry_of(call)
    if entry.may_read_other_rows:
        return True
    if entry.is_learned or entry.looks_up:
        return False
    return any(map(pd.api.types.is_list_like, call.constants))


def _try_rows_alone(part: Factor, columns: Columns, rows: Array) -> None:
    together = part.evaluate(columns, rows)
    if not isinstance(together, Tracked):
        raise depends_on_other_rows(part.name)
    if not hasattr(together.data, "shape"):
        return  # such as x.dt: the call that uses it has its own trial
    for row in _telling_rows(part, columns, rows, _EVENLY_SPACED_PROBES):
        if not agree(part.evaluate(columns, np.array([row])), _only(together, rows == row)):
            raise depends_on_other_rows(part.name)


def _try_outlier(part: Factor, columns: Columns, rows: Array) -> None:
    """A function that trims outliers by the batch's spread may leave every real row as it is."""
    # Repeat the last row, and move its numbers far out.
    extended = np.append(rows, rows[-1])
    frame = _inputs(part, columns, extended)
    is_outlier = np.arange(len(frame)) == len(rows)
    for label in [label for label, numeric in part.inputs.items() if numeric]:
        values = columns.numbers(label, extended).astype(float)
        values[-1] = _OUTLIER_MULTIPLE * np.abs(values[np.isfinite(values)]).max(initial=1)
        frame[label] = values

    # It must get the same value alone as among the others.
    sample = Columns(frame)
    try:
        together = part.evaluate(sample, slice(0, len(frame)))
        alone = part.evaluate(sample, np.flatnonzero(is_outlier))
    except DiscriminantError:
        return  # the function may refuse such a value
    has_rows = hasattr(getattr(together, "data", None), "shape")
    if has_rows and not agree(alone, _only(together, is_outlier)):
        raise depends_on_other_rows(part.name)


def _witness_for(factor: Factor, columns: Columns, rows: Array) -> Witness | None:
    """A record by which to notice later that a caller's function has changed, if there is one."""
    if not _calls_own_function(factor.tree):
        return None
    sample = Columns(_inputs(factor, columns, _telling_rows(factor, columns, rows, _WITNESS_ROWS)))
    return Witness(sample, factor.compute(sample, slice(0, sample.rows)))


def _calls_own_function(tree: Node) -> bool:
    held = [getattr(node, "function", getattr(node, "value", None)) for node in walk(tree)]
    return any(isinstance(item, FrozenFunction) for item in held)


def _telling_rows(factor: Factor, columns: Columns, rows: Array, spaced: int) -> Array:
    """Evenly spaced rows, and those with the least and greatest value of each input."""
    chosen = set(np.linspace(0, len(rows) - 1, spaced).astype(int))
    for label, numeric in factor.inputs.items():
        values = columns.numbers(label, rows) if numeric else columns.labels(label).codes[rows]
        present = np.count_nonzero(values == values)  # NaN is sorted last
        order = np.argsort(values, kind="stable")[:present]
        chosen.update(order[:1], order[-1:])
    return rows[sorted(chosen)]


def _only(value: Tracked, row: Array) -> Tracked:
    """The value in the one row of this mask."""
    state = state_of(value, len(row))[row]
    return tracked(value.at(row) if state[0] == PRESENT else None, state)


def _inputs(factor: Factor, columns: Columns, rows: Array) -> pd.DataFrame:
    """A new frame of the factor's columns in these rows, without the caller's index or attrs."""
    arrays = [columns.series(label).array.take(rows) for label in factor.inputs]
    return pd.DataFrame(dict(zip(factor.inputs, arrays)))
