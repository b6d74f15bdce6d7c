"""Whether training rows could be read back from a model file.

The mean of a group of one row is that row, and a mean and a scatter give a group of two. The sums
of products of a column that marks one row are a multiple of that row, less its group's means.
"""

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, two_valued
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.storage.lone_rows import distinct_rows, lone_by_moments, lone_by_rows
from dfdiscrim.training.gap_bounds import rows_for_gaps

_FEWEST_ROWS = 3


def check_undisclosing(fit: Fit) -> None:
    if fit.from_table:
        return
    if reason := _reason(fit):
        raise DiscriminantError(
            f"Training rows could be read back from this model's file: {reason}. If they may be "
            "disclosed, use save(path, rows=True)."
        )


def group_scatter_discloses(fit: Fit) -> bool:
    """Whether one row of a group stands alone, which that group's own scatter shows."""
    return not fit.from_table and bool(_lone_row(fit, by_group=True))


def _reason(fit: Fit) -> str:
    if fit.classifier.densities.state_holds_rows:
        return f"the {fit.rule_name} rule is made of them"
    if rows_for_gaps(fit.held_out, fit.rule) is not None:
        return "it needs them to set bounds for each pattern of gaps"
    if small := fit.data.layout.name_groups(distinct_rows(fit.data) < _FEWEST_ROWS):
        return f"there are only one or two in {small}"
    if reason := _lone_row(fit, by_group=False):
        return reason
    if fit.classifier.covariance.separate and (reason := _lone_row(fit, by_group=True)):
        return f"in a group that has its own covariance, {reason}"
    return ""


def _lone_row(fit: Fit, *, by_group: bool) -> str:
    """What sets one row apart from all the others, or from those of its group; or nothing."""
    data = fit.data
    dummies = np.flatnonzero(two_valued(data.moments))
    column = _lone_by_counts(fit, dummies, by_group)
    if column is not None:
        return f"a level of {_terms_of(fit, np.array([column]))} is held by one row"
    if data.sample is None:
        columns = lone_by_moments(data.moments, by_group)
    else:
        coded = np.union1d(dummies, np.flatnonzero(data.layout.kinds != ColumnKind.NUMERIC))
        columns = lone_by_rows(data, data.sample, coded, by_group)
    if not len(columns):
        return ""
    where = "a combination of " if len(columns) > 1 else ""
    return f"one row differs from all the others in {where}{_terms_of(fit, columns)}"


def _terms_of(fit: Fit, columns: Array) -> str:
    return listing(
        fit.design.term_names[term] for term in np.unique(fit.data.layout.terms[columns])
    )


def _lone_by_counts(fit: Fit, dummies: Array, by_group: bool) -> int | None:
    """From the means alone, which give each level's share for a dummy or a single factor."""
    moments = fit.data.moments
    uppers = moments.means[:, dummies] - np.floor(moments.grand_mean[dummies])
    shares = [uppers, 1 - uppers]
    columns = [dummies, dummies]
    start = 0
    for piece in fit.design.pieces:
        coding, *others = piece.codings.values()
        if coding is not None and not others:
            means = moments.means[:, start : start + len(piece.names)]
            with_total = np.column_stack([coding, np.ones(len(coding))])
            shares.append(
                np.column_stack([means, np.ones(len(means))]) @ np.linalg.pinv(with_total)
            )
            columns.append(np.full(len(coding), start))
        start += len(piece.names)
    counts = moments.counts[:, None] * np.hstack(shares)
    lone = np.isclose(counts if by_group else counts.sum(axis=0, keepdims=True), 1).any(axis=0)
    return int(np.concatenate(columns)[lone.argmax()]) if lone.any() else None
