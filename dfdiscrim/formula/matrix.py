"""A design applied to one frame. The matrix is never built whole: it is read in blocks."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array, pick_rows, spans
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.design import Design, code
from dfdiscrim.formula.expressions import Column, ColumnRun
from dfdiscrim.formula.factors import Factor, missing_rows, not_defined
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import MISSING, UNKNOWN, Levels
from dfdiscrim.frames.tables import row_name

_UNDEFINED = -3  # a categorical factor's code, beside MISSING and UNKNOWN
_NOT_A_NUMBER = 1e308  # ranks NaN above any finite value and below infinity


class Matrix:
    """The design's columns, or the `wanted` ones, for which only their own inputs are needed."""

    def __init__(self, design: Design, columns: Columns, wanted: Array | None = None) -> None:
        self.design = design
        self.columns = columns
        self.rows = columns.rows
        self.excerpt = design.excerpt(wanted)
        self.names = self.excerpt.names
        self.width = len(self.names)

        # Refuse an absent or mistyped column now. The first loop is much the quicker.
        bare = self.excerpt.bare
        if bare and columns.side_by_side(bare, slice(1, 1)) is None:
            for label in bare:
                _check_present(label, columns)
            for label in bare:
                columns.numbers(label, slice(0))

        # Code the categorical factors once, for all the blocks.
        self._factors = self.excerpt.factors
        self._codes: dict[int, Array] = {}
        for position, factor in self._factors.items():
            factor.check_unchanged()
            if factor.levels is None:
                self._find_inputs(factor)
            else:
                self._codes[position] = self._coded(factor, factor.levels)

    def _find_inputs(self, factor: Factor) -> None:
        """Refuse an absent or mistyped column now, rather than from a thread or in no row."""
        for label, numeric in factor.inputs.items():
            _check_present(label, self.columns)
            if numeric:
                self.columns.numbers(label, slice(0))
            else:
                self.columns.series(label)

    def _coded(self, factor: Factor, levels: Levels) -> Array:
        if isinstance(factor.tree, Column):
            _check_present(factor.tree.label, self.columns)
        else:
            self._find_inputs(factor)
        labels, undefined = factor.labels_and_undefined(self.columns)
        codes = labels.coded_as(levels)
        if len(undefined):
            codes[undefined] = _UNDEFINED
        return codes

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        """A new columns x rows array. `picks` chooses and orders rows within `rows`.

        A term is NaN in all its columns where one of its factors is missing. Otherwise it is
        infinite where it is undefined, or has a level that the fit has not seen.
        """
        out = np.empty((self.width, rows.stop - rows.start if picks is None else len(picks)))
        self._fill(rows, picks, out=out)
        return out

    def read_only(self, rows: slice) -> Array:
        """The same as `block`, but in the frame's own memory and order where that can be."""
        view = self._view(rows)
        return self.block(rows) if view is None else view

    def shifted(self, rows: slice, origin: Array, *, out: Array) -> None:
        """Write the block less `origin`, which has a value for each column."""
        view = self._view(rows)
        is_by_column = view is not None and view.strides[0] >= view.strides[1]
        if view is not None and is_by_column:
            np.subtract(view, origin[:, None], out=out)
        else:
            self._fill(rows, None, out=out)
            out -= origin[:, None]

    def _view(self, rows: slice) -> Array | None:
        """The block in the frame's own memory, if it lies there as one array of floats."""
        if self.excerpt.computed or not self.excerpt.bare:
            return None
        table = self.columns.side_by_side(self.excerpt.bare, rows)
        if table is None or table.dtype != float:
            return None
        table.flags.writeable = False
        return table

    def _fill(self, rows: slice, picks: Array | None, *, out: Array) -> None:
        if self.excerpt.bare:
            self._copy_bare(rows, picks, out=out)
        if self.excerpt.computed:
            self._compute(rows, picks, out=out)

    def _copy_bare(self, rows: slice, picks: Array | None, *, out: Array) -> None:
        bare = self.excerpt.bare
        table = self.columns.side_by_side(bare, rows)
        for start, source, width in self.excerpt.copied:
            targets = out[start : start + width]
            labels = bare[source : source + width]
            if table is not None:
                pick_rows(table[source : source + width], picks, out=targets)
            elif picks is None:  # in one call, since threads take turns at a Python loop
                apart = [self.columns.numbers(label, rows) for label in labels]
                np.concatenate(apart, out=targets.reshape(-1, copy=False))
            else:
                for label, target in zip(labels, targets[:, None]):
                    pick_rows(self.columns.numbers(label, rows)[None], picks, out=target)

    def _compute(self, rows: slice, picks: Array | None, *, out: Array) -> None:
        computed: dict[int, Array] = {}

        def part(position: int, coding: Array | None) -> Array:
            if coding is not None:
                codes = self._codes[position][rows]
                return _contrasts(coding, codes if picks is None else codes.take(picks))
            if position not in computed:
                values = self._factors[position].numbers(self.columns, rows)
                computed[position] = values if picks is None else values.take(picks, axis=1)
            return computed[position]

        for start, piece, kept in self.excerpt.computed:
            first, *others = piece.codings.items()
            values = part(*first)
            for other in others:
                values = _interaction(values, part(*other))
            is_whole = len(kept) == len(values)
            out[start : start + len(kept)] = values if is_whole else values[kept]

    @cached_property
    def missing(self) -> Array:
        """The rows that lack a predictor."""
        numeric = [factor for factor in self._factors.values() if factor.levels is None]
        missing = missing_rows(numeric, self.columns)
        missing |= self.columns.missing(dict.fromkeys(self.excerpt.bare, True))
        for codes in self._codes.values():
            missing = missing | (codes == MISSING)
        return missing

    def refusal(self, suspects: Array) -> DiscriminantError:
        """Why some of these complete rows, given as a mask, led to no finite result."""
        for position, codes in self._codes.items():
            factor = self._factors[position]
            if (undefined := suspects & (codes == _UNDEFINED)).any():
                return not_defined(factor.name, self.columns, int(undefined.argmax()))
            if factor.levels is not None and (unknown := suspects & (codes == UNKNOWN)).any():
                labels = factor.labels(self.columns, unknown)
                return labels.unknown(unknown, factor.levels, "levels")
        size, row, column = self._largest(suspects)
        if size >= _NOT_A_NUMBER:
            return not_defined(self.names[column], self.columns, row)
        return DiscriminantError(
            f"The term {self.names[column]!r} in row {row_name(self.columns.frame, row)} is too "
            "large to compute with. Mend the value, or rescale the column."
        )

    def _largest(self, suspects: Array) -> tuple[float, int, int]:
        """The size, row and column of the first of the largest values in these rows."""
        largest = (0.0, 0, 0)
        for rows in spans(self.rows, self.width):
            picks = np.flatnonzero(suspects[rows])
            if not len(picks):
                continue
            with np.errstate(all="ignore"):
                sizes = np.abs(self.block(rows, picks)).T
            sizes[np.isnan(sizes)] = _NOT_A_NUMBER
            row, column = np.unravel_index(sizes.argmax(), sizes.shape)
            if sizes[row, column] > largest[0]:
                largest = (sizes[row, column], int(rows.start + picks[row]), int(column))
        return largest


def _check_present(label: Hashable, columns: Columns) -> None:
    """An absent column is never taken for missing values, since it may only be misspelt."""
    try:
        columns.finder.require(label)
    except DiscriminantError as error:
        raise DiscriminantError(
            f"{error} If it was not measured, add it as NaN, with data[{label!r}] = np.nan: a fit "
            'with missing="use" then answers from the other predictors.'
        ) from None


def _contrasts(coding: Array, codes: Array) -> Array:
    """Columns x rows, from a levels x columns contrast matrix and each row's code."""
    values = coding.T.take(codes, axis=1, mode="clip")
    if codes.min(initial=0) < 0:
        values[:, codes < 0] = np.inf
        values[:, codes == MISSING] = np.nan
    return values


def _interaction(fast: Array, slow: Array) -> Array:
    """Every product of a column of each, both columns x rows. Those of `fast` vary first."""
    shape = (len(slow) * len(fast), fast.shape[1])
    try:
        with np.errstate(invalid="raise"):
            return np.multiply(slow[:, None], fast, dtype=float).reshape(shape)
    except FloatingPointError:  # infinity times 0, which is undefined and must not look missing
        with np.errstate(invalid="ignore"):
            product = np.multiply(slow[:, None], fast, dtype=float).reshape(shape)
        missing = np.isnan(slow[0]) | np.isnan(fast[0])
        product[np.isnan(product) & ~missing] = np.inf
        return product


# Rows that lack some terms, for a fit that uses them

_LARGEST_MAGNITUDE = 1e140  # so that sums of squares stay finite


def rows_without_predictors(matrix: Matrix) -> Array:
    """The mask of the rows that have none of the matrix's terms, and so can get no answer."""
    if not matrix.missing.any():
        return matrix.missing
    lacking = rows_without_terms(matrix.design.factors, _computed_terms(matrix), matrix.columns)
    for label in matrix.excerpt.bare:
        if not lacking.any():
            break
        lacking &= matrix.columns.missing({label: True})
    return lacking


def rows_without_terms(
    factors: Sequence[Factor], terms: Iterable[tuple[int, ...]], columns: Columns
) -> Array:
    """The mask of the rows in which every term lacks one of its factors."""
    lacking = np.ones(columns.rows, dtype=bool)
    for term in terms:
        lacking &= missing_in([factors[position] for position in term], columns)
        if not lacking.any():
            break
    return lacking


def missing_in(factors: Sequence[Factor], columns: Columns) -> Array:
    """The mask of the rows that lack any of these factors, or get a blank label from one."""
    lacking = missing_rows(factors, columns)
    no_rows = np.zeros(columns.rows, dtype=bool)
    for factor in factors:
        if factor.levels is not None:
            lacking = lacking | (factor.labels(columns, no_rows).codes < 0)
    return lacking


def check_incomplete_rows(matrix: Matrix, rows: Array) -> None:
    """Refuse an unknown level or an undefined value in this mask of rows.

    In a block either could pass for one more missing value.
    """
    if matrix.excerpt.bare:
        check_finite(Factor.of_run(ColumnRun(matrix.excerpt.bare)), matrix.columns, rows)
    positions = dict.fromkeys(position for term in _computed_terms(matrix) for position in term)
    for position in positions:
        factor = matrix.design.factors[position]
        if factor.levels is None:
            check_finite(factor, matrix.columns, rows)
            continue
        labels = factor.labels(matrix.columns, rows)
        unknown = rows & (labels.coded_as(factor.levels) == UNKNOWN)
        if unknown.any():
            raise labels.unknown(unknown, factor.levels, "levels")


def check_finite(factor: Factor, columns: Columns, rows: Array) -> None:
    """Refuse a numeric factor that is undefined or too large in this mask of rows."""
    unsound = np.zeros(columns.rows, dtype=bool)
    for span in spans(columns.rows, factor.width):
        if rows[span].any():
            sizes = np.abs(factor.numbers(columns, span), dtype=float)  # width x rows
            unsound[span] = rows[span] & (sizes >= _LARGEST_MAGNITUDE).any(axis=0)
    if unsound.any():
        alone = code(str(factor.name), [factor], ((0,),), {})
        raise Matrix(alone, columns).refusal(unsound)


def _computed_terms(matrix: Matrix) -> list[tuple[int, ...]]:
    numbers = dict.fromkeys(computed.piece.term for computed in matrix.excerpt.computed)
    return [matrix.design.terms[number] for number in numbers]
