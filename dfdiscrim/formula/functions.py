"""The one table of what a formula can call, and of what a model file may hold.

To add a function, add an entry to FUNCTIONS. Reading, evaluation, learning, the limits and model
files all go by it. For example:

    "logit": Function(logit, typed=True),
    "clr": Function(clr, typed=True, width=_side_by_side),
    "rescale_to_range": _transform(learn_range),

The last needs a second entry only if no fixed function, such as "rescale", computes what it learns.
The keys are written to model files, so they cannot be renamed.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula import missing, operations, transforms
from dfdiscrim.formula.expressions import (
    MAX_TERM_COLUMNS,
    Call,
    Column,
    ColumnRun,
    Node,
    Value,
    check_astype,
    check_bins,
    check_no_table,
    check_numpy_options,
    check_rounding,
    check_text,
)
from dfdiscrim.formula.operations import Operation

Condition = Callable[[Call], bool]
"""A property that can depend on the arguments of a call."""


def _always(call: Call) -> bool:
    return True


def _never(call: Call) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Function:
    """An entry of the table. The defaults describe a strict, elementwise function."""

    compute: Operation | None = None
    """Its value where all its arguments are present. A method's default is pandas' own."""

    # How a formula names it. With none of these, only an operator or a transform leads to it.
    typed: bool = False
    """A formula calls it by its key."""
    r_names: tuple[str, ...] = ()
    """R's names for it, where they are not Python's."""
    library: Operation | None = None
    """NumPy's or pandas' object, which is recognised under whatever name the caller gave it."""

    # Missing values
    rule: Operation | None = None
    """One of the rules in `missing`, which sees every row and is used instead of `compute`."""
    gives_array: bool = False
    """The rule gives an array even for a Series, as NumPy does."""
    value_if_missing: Callable[[Call], Any] = lambda call: None
    """The constant that it gives where its first argument has no value, or None."""
    fills_arguments: Condition = _never
    """It answers from one argument where another has no value."""
    nan_is_missing: Condition = _never
    """NaN from it means that there is no value, rather than an undefined one."""
    masks: bool = False
    """It can make a value missing although no argument is NA."""
    is_operator: bool = False
    """With the constant NA as an operand, it is missing in every row."""

    # What it depends on, beyond the values in one row
    learn: Callable[..., transforms.Learned] | None = None
    """A `learn_` function of `transforms`, whose fixed call takes this one's place."""
    learns_from_several: bool = False
    """It learns from more than one data argument."""
    is_learned: bool = False
    """It is such a fixed call: its constants were learned, and are not values for the rows."""
    declares: tuple[str, ...] = ()
    """It marks a factor as categorical, and these are its options in order."""
    looks_up: bool = False
    """It looks each value up in its second argument, which must be the same for every batch."""
    reads_other_rows: Condition = _never
    """It is refused outright. On some data it changes nothing, so no trial would catch it."""
    may_read_other_rows: bool = False
    """It is accepted only after a trial on rows alone and together."""
    uses_codes: bool = False
    """It numbers the categories, so new data may bring no new one."""

    # Size and safety
    width: Callable[[Call, list[int]], int] = lambda call, widths: max(widths, default=1)
    """About how many columns it gives, from those of its arguments."""
    checks: tuple[Callable[[Call], None], ...] = (check_no_table,)
    """The limits on its arguments."""
    saved: Condition = _always
    """A model file may hold it: it runs no code of the file's, and its work is bounded."""
    traced: bool = False
    """A method or attribute that is followed inside a caller's function, as a row-wise step."""


def entry_of(call: Call) -> Function:
    """The table's entry for a call. One that is not listed is assumed to be capable of anything."""
    listed, unlisted = _BY_KIND[call.kind]
    return listed.get(call.name, unlisted)


def can_be_saved(call: Call) -> bool:
    """Whether a model file may hold this call, whatever the calls inside it are."""
    return call.kind in _BY_KIND and entry_of(call).saved(call)


def library_name(function: Any) -> str | None:
    """The key of one of NumPy's or pandas' functions, or None for any other object."""
    return _LIBRARY_NAMES.get(id(function))


def checked_width(node: Node, name: object, most: int = MAX_TERM_COLUMNS) -> int:
    """About how many columns the node gives, counting a caller's function as one.

    It is an error if any part gives more than `most`, or has an argument that is past its limit.
    """
    try:
        return _width(node, most)
    except (ValueError, TypeError) as error:
        raise DiscriminantError(f"The term {name!r} is too large: {error}.") from None


def _width(node: Node, most: int) -> int:
    if isinstance(node, Column):
        return 1
    if isinstance(node, ColumnRun):
        return len(node.labels)
    if isinstance(node, Value):
        check_text(node.value)
        return 1
    widths = [_width(child, most) for child in node.children]
    entry = entry_of(node)
    for check in entry.checks:
        check(node)
    width = entry.width(node, widths)
    if width > most:
        raise ValueError(
            f"it has about {width:,} columns, past the limit of {most:,} design columns. "
            "Use fewer knots or a lower df"
        )
    return width


# Functions and operators


def _side_by_side(call: Call, widths: list[int]) -> int:
    return sum(widths)


def _all_products(call: Call, widths: list[int]) -> int:
    return math.prod(widths)


def _removes_na(call: Call) -> bool:
    return bool(call.option("na_rm"))


def _has_bins_of_its_own(call: Call) -> bool:
    """Given only a number of bins, pd.cut spreads them over the range of the batch."""
    bins = call.argument(1, "bins")
    return isinstance(bins, Value) and np.ndim(bins.value) == 0


def _numpy(function: Operation, **properties: Any) -> Function:
    compute = operations.elementwise(function) if isinstance(function, np.ufunc) else function
    properties.setdefault("checks", (check_numpy_options, check_no_table))
    return Function(compute, library=function, **properties)


def _numpy_logic(ufunc: np.ufunc, rule: Operation) -> Function:
    return _numpy(ufunc, rule=missing.logical_if_possible(rule, operations.elementwise(ufunc)))


def _transform(learn: Callable[..., transforms.Learned], **properties: Any) -> Function:
    """Until it is learned, its first argument stands in for it: both lack the same rows."""
    return Function(
        lambda x, *args, **options: x, typed=True, learn=learn, saved=_never, **properties
    )


def _basis(compute: Operation, basis_width: Callable[[Call], int]) -> Function:
    """The fixed half of a transform that makes several columns from one."""

    def width(call: Call, widths: list[int]) -> int:
        if max(widths) > 1:
            raise ValueError("a spline or polynomial takes one column, so give it one")
        return basis_width(call)

    return Function(compute, is_learned=True, width=width, checks=())


FUNCTIONS: dict[str, Function] = {
    # Operators, and the rest of the syntax
    **{
        name: Function(operations.arithmetic(getattr(operator, name)), is_operator=True)
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
    },
    **{
        name: Function(operations.comparison(getattr(operator, name)), is_operator=True)
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
    "and": Function(rule=missing.logical_and),
    "or": Function(rule=missing.logical_or),
    "not": Function(rule=missing.logical_not),
    "in": Function(rule=missing.is_member, looks_up=True, checks=()),
    "getitem": Function(operator.getitem, may_read_other_rows=True),
    "list": Function(width=_side_by_side),
    # R's functions
    **{
        name: Function(operations.elementwise(getattr(np, name)), typed=True)
        for name in (
            *("sqrt", "exp", "expm1", "log2", "log10", "log1p", "abs", "floor", "trunc"),
            *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
            *("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"),
        )
    },
    "I": Function(lambda x: x, typed=True),
    "log": Function(operations.log, typed=True),
    "sign": Function(operations.sign, typed=True),
    "ceiling": Function(operations.elementwise(np.ceil), typed=True),
    "round": Function(operations.rounded, typed=True, checks=(check_rounding, check_no_table)),
    "pmin": Function(
        operations.parallel_extreme(np.minimum), typed=True, fills_arguments=_removes_na
    ),
    "pmax": Function(
        operations.parallel_extreme(np.maximum), typed=True, fills_arguments=_removes_na
    ),
    "xor": Function(np.logical_xor, typed=True),
    "ifelse": Function(np.where, typed=True, rule=missing.ifelse, gives_array=True),
    "is_na": Function(pd.isna, typed=True, r_names=("is.na",), rule=missing.is_missing),
    "as_numeric": Function(
        operations.as_numeric, typed=True, r_names=("as.numeric", "as.double"), uses_codes=True
    ),
    "as_integer": Function(
        operations.as_integer, typed=True, r_names=("as.integer",), uses_codes=True
    ),
    "cbind": Function(operations.cbind, typed=True, width=_side_by_side),
    # Declarations of a categorical factor
    "C": Function(typed=True, declares=("contrast", "levels"), checks=(), saved=_never),
    "factor": Function(
        typed=True, r_names=("as.factor",), declares=("levels",), checks=(), saved=_never
    ),
    # Transforms that learn from the training rows
    "center": _transform(transforms.learn_center),
    "standardize": _transform(transforms.learn_standardize),
    "scale": _transform(transforms.learn_scale),
    "poly": _transform(transforms.learn_poly),
    "bs": _transform(transforms.learn_bs),
    "ns": _transform(transforms.learn_ns),
    # These three may take a matrix of constraints, so a table of constants is allowed.
    "cr": _transform(partial(transforms.learn_cubic, patsy.cr), checks=()),
    "cc": _transform(partial(transforms.learn_cubic, patsy.cc), checks=()),
    "te": _transform(transforms.learn_te, learns_from_several=True, width=_all_products, checks=()),
    # The fixed functions that they become
    "rescale": Function(transforms.rescaled, is_learned=True),
    "powers": _basis(transforms.powers, transforms.powers_width),
    "orthogonal": _basis(transforms.orthogonal, transforms.orthogonal_width),
    "b_spline": _basis(transforms.b_spline, transforms.b_spline_width),
    "natural_spline": _basis(transforms.natural_spline, transforms.natural_spline_width),
    "cubic_spline": _basis(transforms.cubic_spline, transforms.cubic_spline_width),
    "tensor": Function(patsy.te, is_learned=True, width=_all_products, checks=()),
    # NumPy: every elementwise ufunc, and then those that differ from the defaults or are no ufunc
    **{
        f"np.{name}": _numpy(function)
        for name, function in vars(np).items()
        if isinstance(function, np.ufunc) and not function.signature
    },
    "np.logical_and": _numpy_logic(np.logical_and, missing.logical_and),
    "np.logical_or": _numpy_logic(np.logical_or, missing.logical_or),
    "np.isnan": _numpy(np.isnan, rule=missing.is_missing),
    "np.isfinite": _numpy(np.isfinite, value_if_missing=lambda call: False),
    "np.fmax": _numpy(np.fmax, fills_arguments=_always),
    "np.fmin": _numpy(np.fmin, fills_arguments=_always),
    "np.where": _numpy(np.where, rule=missing.ifelse, gives_array=True),
    "np.select": _numpy(np.select, rule=missing.select, gives_array=True),
    "np.nan_to_num": _numpy(np.nan_to_num, rule=missing.nan_to_num, gives_array=True),
    "np.clip": _numpy(np.clip),
    "np.round": _numpy(np.round, checks=(check_numpy_options, check_rounding, check_no_table)),
    "np.isin": _numpy(np.isin, looks_up=True, checks=(check_numpy_options,)),
    "np.digitize": _numpy(np.digitize, looks_up=True),
    "np.column_stack": _numpy(np.column_stack),
    # pandas
    "pd.cut": Function(
        pd.cut,
        library=pd.cut,
        nan_is_missing=_always,
        looks_up=True,
        reads_other_rows=_has_bins_of_its_own,
        checks=(check_bins,),
    ),
    "pd.isna": Function(pd.isna, library=pd.isna, rule=missing.is_missing),
    "pd.notna": Function(pd.notna, library=pd.notna, rule=missing.is_present),
    # Only model files of format 1 name these. They keep Python's meaning on numbers.
    "neg": Function(operator.neg),
    "pos": Function(operator.pos),
    "invert": Function(operator.invert),
    "and_": Function(rule=missing.logical_if_possible(missing.logical_and, operator.and_)),
    "or_": Function(rule=missing.logical_if_possible(missing.logical_or, operator.or_)),
}

# Some ufuncs have two names, as np.abs and np.absolute do. The first in the table is the one saved.
_LIBRARY_NAMES = {
    id(entry.library): name for name, entry in reversed(FUNCTIONS.items()) if entry.library
}


# pandas' methods and attributes. A formula can use any, but a model file holds only some.


def _has_fill_value(call: Call) -> bool:
    return len(call.args) == 2 and call.option("fill_value") is not None


def _fills_from_neighbours(call: Call) -> bool:
    return not call.keywords.keys().isdisjoint(["method", "limit"])


def _maps_to_labels(call: Call) -> bool:
    """pandas gives floats if no row is found in a table of labels, but their NaN is no number."""
    table = call.argument(1, "arg", "func")
    if not (isinstance(table, Value) and isinstance(table.value, dict)):
        return False
    return any(isinstance(label, str | bool) for label in table.value.values())


def _has_only_constants(call: Call, most_positional: int, keywords: set[str]) -> bool:
    """Whether a method has no arguments beyond these, and they are all constants."""
    if not (1 <= len(call.args) <= 1 + most_positional and call.keywords.keys() <= keywords):
        return False
    return all(isinstance(child, Value) for child in call.children[1:])


def _replaces_whole_values(call: Call) -> bool:
    """Not by a regular expression, and not inside text, which each call could make far longer."""
    if not _has_only_constants(call, 2, {"to_replace", "value"}):
        return False
    if isinstance(call.args[0], Column):
        return True
    # Anything else may turn out to be f.str or a text, whose replace() accepts only text.
    old = call.constant(1, "to_replace")
    new = operations.combine(call.constant(2, "value"))
    if isinstance(old, dict):
        new += old.values()
    return all(value is None or isinstance(value, int | float | np.number) for value in new)


def _has_plain_pattern(call: Call) -> bool:
    """A regular expression can take exponential time only if it has repetition or groups."""
    if not _has_only_constants(call, 1, {"pat", "case", "na", "regex"}):
        return False
    pattern = call.constant(1, "pat")
    if not isinstance(pattern, str):
        return False
    unescaped = re.sub(r"(?s)\\.", "", pattern)
    return call.option("regex") is False or not re.search(r"[*+?{(]", unescaped)


def _member(**properties: Any) -> Function:
    """A method or attribute. What it does depends on its owner, so it always has a trial."""
    defaults: dict[str, Any] = {"fills_arguments": _has_fill_value, "checks": (), "saved": _never}
    return Function(may_read_other_rows=True, **defaults | properties)


def _row_wise(saved: Condition = _always, **properties: Any) -> Function:
    return _member(traced=True, saved=saved, **properties)


def _text_test(saved: Condition) -> Function:
    return _row_wise(saved, value_if_missing=lambda call: call.option("na"))


_ACROSS_ROWS = dict.fromkeys(
    [
        *("ffill", "bfill", "pad", "backfill", "interpolate", "dropna"),
        *("shift", "diff", "pct_change", "cummax", "cummin", "cumsum", "cumprod"),
        *("rolling", "expanding", "ewm", "groupby", "rank", "sort_values", "mode"),
        *("duplicated", "drop_duplicates", "unique", "factorize"),
        *("head", "tail", "sample", "index"),
    ],
    _member(reads_other_rows=_always),
)

METHODS: dict[str, Function] = {
    # Missing values
    "isna": _row_wise(rule=missing.is_missing),
    "isnull": _row_wise(rule=missing.is_missing),
    "notna": _row_wise(rule=missing.is_present),
    "notnull": _row_wise(rule=missing.is_present),
    "fillna": _row_wise(rule=missing.fill, reads_other_rows=_fills_from_neighbours),
    "combine_first": _row_wise(saved=_never, rule=missing.fill),
    "where": _row_wise(rule=missing.where, masks=True),
    "mask": _row_wise(rule=missing.mask, masks=True),
    # Looking values up
    "isin": _row_wise(compute=operations.is_in, looks_up=True),
    "map": _row_wise(
        looks_up=True,
        value_if_missing=missing.replacement_for_missing,
        nan_is_missing=_maps_to_labels,
    ),
    "replace": _row_wise(
        saved=_replaces_whole_values,
        looks_up=True,
        value_if_missing=missing.replacement_for_missing,
        nan_is_missing=_always,
    ),
    # Numbers and times
    **dict.fromkeys(["abs", "between", "clip", "add", "sub", "total_seconds"], _row_wise()),
    "round": _row_wise(checks=(check_rounding,)),
    "astype": _row_wise(checks=(check_astype,)),
    "copy": _row_wise(saved=_never),
    # Unlike the operators these do not work in floats, and on text or on Python's integers some
    # give a result of any size.
    **dict.fromkeys(["mul", "div", "truediv", "floordiv", "mod", "pow"], _row_wise(saved=_never)),
    # Text
    **dict.fromkeys(["len", "lower", "upper", "strip"], _row_wise()),
    "startswith": _text_test(saved=_always),
    "endswith": _text_test(saved=_always),
    "contains": _text_test(saved=_has_plain_pattern),
    "match": _text_test(saved=_never),
    "fullmatch": _text_test(saved=_never),
    **_ACROSS_ROWS,
}

ATTRIBUTES: dict[str, Function] = {
    **dict.fromkeys(["str", "dt"], _row_wise()),
    **dict.fromkeys(["year", "quarter", "month", "day", "hour"], _row_wise()),
    **dict.fromkeys(["dayofweek", "dayofyear", "days"], _row_wise()),
    "codes": _member(uses_codes=True),
    **_ACROSS_ROWS,
}


# The caller's functions, which include any of a library's that FUNCTIONS lacks


def _own(**properties: Any) -> Function:
    """Its width is unknown until it is called. A file holds its name, and load() is handed it."""
    return Function(
        may_read_other_rows=True,
        width=lambda call, widths: 1,
        checks=(),
        saved=lambda call: not call.name.startswith("<"),  # as "<expression>", which has no name
        **properties,
    )


_OWN = {
    "pd.to_numeric": _own(nan_is_missing=_always),
    "pd.qcut": _own(reads_other_rows=_always),
}

# For each kind of call: its entries, and the entry for a name that is not among them.
_BY_KIND = {
    "known": (FUNCTIONS, Function(saved=_never)),
    "method": (METHODS, _member()),
    "attribute": (ATTRIBUTES, _member()),
    "own": (_OWN, _own()),
}
