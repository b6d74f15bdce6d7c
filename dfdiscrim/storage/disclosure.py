"""Whether training rows could be read back from a model file.

The mean of a group of one row is that row, and a mean and a scatter give a group of two. The sums
of products of a column that marks one row are a multiple of that row, less its group's means.

Such a row has a leverage of 1: 1 / n + r' inv(S) r, for its residual r, its group's n rows and the
scatter S of those columns. The scatter's products with that combination are then a multiple of r.

We call it a lone row, and look for one in the counts of levels, then in the rows if they can be
read, and otherwise in the moments. A search gives the columns to blame, or none. `by_group` asks
about the groups' own scatters rather than the pooled one.
"""

from dataclasses import replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, Dataset, two_valued
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.moments.covariance import is_constant
from dfdiscrim.moments.missing import observed_sums
from dfdiscrim.moments.moments import Moments
from dfdiscrim.moments.sample import Block, Part, Sample

_FEWEST_ROWS = 3  # in a group, since its mean and scatter give fewer

# A leverage this close to 1 counts as 1. The other rows then hold this share of the sum of squares,
# which hides the lone row's value only beyond about its third digit.
_NEARLY = 1e-7

_NONE = np.empty(0, dtype=int)


def check_undisclosing(fit: Fit) -> None:
    """Refuse a fit whose file would give away a row. A published table has none to give."""
    if fit.origin.from_table:
        return
    if reason := _reason(fit):
        raise DiscriminantError(
            f"Training rows could be read back from this model's file: {reason}. If they may be "
            "disclosed, use save(path, rows=True)."
        )


def group_scatter_discloses(fit: Fit) -> bool:
    """Whether one row of a group stands alone, which that group's own scatter shows."""
    return not fit.origin.from_table and bool(_lone_row(fit, by_group=True))


def _reason(fit: Fit) -> str:
    """Why rows could be read back, or nothing."""
    if fit.classifier.densities.state_holds_rows:
        return f"the {fit.rule_name} rule is made of them"
    if fit.model.rows_for_patterns is not None:
        return "it needs them to set bounds for each pattern of missing values"
    if small := fit.data.name_groups(_distinct_rows(fit.data) < _FEWEST_ROWS):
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
        columns = _lone_by_moments(data.moments, by_group)
        if not len(columns):
            columns = _outlier_by_moments(data.moments, by_group)
    else:
        coded = np.union1d(dummies, np.flatnonzero(data.variables.kinds != ColumnKind.NUMERIC))
        columns = _lone_by_rows(data, data.sample, coded, by_group)
    if not len(columns):
        return ""
    where = "a combination of " if len(columns) > 1 else ""
    return f"one row differs from all the others in {where}{_terms_of(fit, columns)}"


def _terms_of(fit: Fit, columns: Array) -> str:
    return listing(
        fit.design.term_names[term] for term in np.unique(fit.data.variables.terms[columns])
    )


def _distinct_rows(data: Dataset) -> Array:
    """How many rows each group has, whatever their weights, as far as that is known."""
    if data.sample is None:
        return data.moments.counts
    groups = data.sample.groups
    return np.sum(data.sample.map(lambda part: _unweighted(part).counts(groups)), axis=0)


def _unweighted(part: Part) -> Part:
    return replace(part, weights=None)


# Levels that one row holds.


def _lone_by_counts(fit: Fit, dummies: Array, by_group: bool) -> int | None:
    """From the means alone, which give each level's share for a dummy or a single factor."""
    moments = fit.data.moments

    # The share of each group's rows at each level (k x levels), and the column to blame for it.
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


# Without the rows.


def _lone_by_moments(moments: Moments, by_group: bool) -> Array:
    """From a guess at the value c that the other rows share.

    If one of a group's n rows differs from c, its scatter is n (n - 1) (mean - c)^2.
    """
    pairs = (moments.counts * (moments.counts - 1))[:, None]
    means = moments.means
    scatters = moments.scatter.diagonals  # k x p, or 1 x p
    varies = ~is_constant(scatters / moments.counts.sum(), means)
    if by_group:
        of_steadiest = means[scatters.argmin(axis=0), np.arange(moments.width)]
        # Either 0, or the value that another group has throughout.
        guesses = [0, np.where(varies.all(axis=0), 0, of_steadiest)]
    else:
        guesses = [means[0], means[1]]  # the row is in at most one of these groups
    for guess in guesses:
        expected = pairs * np.square(means - guess)
        if by_group:
            lone = (varies & np.isclose(expected, scatters, _NEARLY, 0)).any(axis=0)
        else:
            # One group accounts for the whole scatter, and the others sit at the guess.
            whole = moments.within_diagonal
            lone = varies.any(axis=0) & np.isclose(expected.max(axis=0), whole, _NEARLY, 0)
            lone &= np.isclose(expected.sum(axis=0), whole, _NEARLY, 0)
            lone &= np.isclose(scatters.max(axis=0), whole, _NEARLY, 0)
        if lone.any():
            return np.flatnonzero(lone)[:1]
    return _NONE


# Groups' means are taken to lie within this many standard deviations of each other. That is
# generous: the furthest apart in the iris data are 24 of setosa's.
_WIDEST_SEPARATION = 100
# Two equal outliers, which hide each other, move a mean 41% further than one with the same scatter.
_MOST_MISMATCH = 0.25


def _outlier_by_moments(moments: Moments, by_group: bool) -> Array:
    """For a row so far out that its leverage is nearly 1, although the other rows vary.

    It swells its group's scatter S far beyond the other groups', and moves the group's mean by
    sqrt(S / (n (n - 1))). A group that is merely more spread out has no such shift. The group with
    the least variance stands in for where the mean would be without the row.
    """
    if not moments.by_group:
        return _NONE  # a pooled scatter does not show how much ordinary rows vary
    counts = moments.counts[:, None]
    scatters = moments.scatter.diagonals  # k x p, as is all that follows
    variances = scatters / (counts - 1)

    # Does the group's scatter dwarf that of ordinary rows?
    if by_group:
        usual_variances = variances.min(axis=0)
        usual_scatters = usual_variances * (counts - 1)
    else:
        usual_scatters = moments.within_diagonal - scatters
        usual_variances = usual_scatters / (moments.df - (counts - 1))
    dwarfs = (usual_scatters < _NEARLY * scatters) & ~is_constant(variances, moments.means)

    # Has its mean moved as far as one row would move it?
    usual_means = moments.means[variances.argmin(axis=0), np.arange(moments.width)]
    shifts = np.abs(moments.means - usual_means)
    expected = np.sqrt(np.maximum(variances, 0) / counts)
    separations = _WIDEST_SEPARATION * np.sqrt(np.maximum(usual_variances, 0))
    matches = np.abs(shifts - expected) <= np.minimum(separations, _MOST_MISMATCH * expected)
    return np.flatnonzero((dwarfs & matches).any(axis=0))[:1]


# With the rows.

_MOST_COLUMNS_TOGETHER = 1000  # the search costs their cube, and their square for each row
_SPARE_DF = 10  # with so many more degrees of freedom than columns, no leverage is 1 by chance


def _lone_by_rows(data: Dataset, sample: Sample, coded: Array, by_group: bool) -> Array:
    """Tries each column alone, then the `coded` ones together, and then all together.

    Among as many columns as rows every leverage is 1, but by a combination that nobody can guess.
    So all are tried together only where the rows are clearly more. A weight hides no row.
    """
    # The moments of the rows, each counted once.
    sample = sample.derive(_unweighted)
    if sample.has_missing:
        counts, means, scatters = _observed_moments(sample)
        moments = None
    else:
        moments = data.moments
        if not np.array_equal(_distinct_rows(data), moments.counts):
            moments = sample.moments(by_group)
        counts = np.broadcast_to(moments.counts[:, None], moments.means.shape)
        means = moments.means
        scatters = moments.scatter.diagonals

    # Each column alone.
    found = _lone_in_one_column(sample, counts, means, scatters, by_group)
    if len(found):
        return found

    # Sets of complete columns, each with the scatters that have the degrees of freedom for it.
    rows = counts.max(axis=1)
    complete = np.flatnonzero((counts == rows[:, None]).all(axis=0))
    coded = np.intersect1d(coded, complete)
    pooled_df = np.array([rows.sum() - len(rows)])
    df = rows - 1 if by_group else pooled_df
    trials = [
        (coded, np.broadcast_to(len(coded) <= pooled_df / 2, df.shape)),
        (complete, len(complete) <= np.maximum(df / 2, df - _SPARE_DF)),
    ]
    for columns, tried in trials:
        if not (1 < len(columns) <= _MOST_COLUMNS_TOGETHER and tried.any()):
            continue
        some = sample if len(columns) == means.shape[1] else sample.of_columns(columns)
        own = some.moments(by_group) if moments is None else moments.of_columns(columns)
        found = _lone_in_a_combination(some, own if by_group else own.pooled(), tried)
        if len(found):
            return columns[found]
    return _NONE


def _observed_moments(sample: Sample) -> tuple[Array, Array, Array]:
    """The counts, means and scatters of the values that are present, each k x p."""
    counts, sums = observed_sums(sample)
    means = sums / counts

    def scatters_in(block: Block) -> Array:
        scatters = np.zeros_like(means)
        np.add.at(scatters, block.codes, np.nan_to_num(block.values.T - means[block.codes]) ** 2)
        return scatters

    return counts, means, np.sum(sample.scan(scatters_in), axis=0)


def _lone_in_one_column(
    sample: Sample, counts: Array, means: Array, scatters: Array, by_group: bool
) -> Array:
    if not by_group:
        scatters = scatters.sum(axis=0, keepdims=True)
    is_judged = ~is_constant(scatters / counts.sum(axis=0), means) & (counts > 1)
    # The size of a residual whose leverage is 1, k x p.
    limits = np.sqrt(np.where(is_judged, scatters * (1 - 1 / counts) * (1 - _NEARLY), np.inf))

    def lone_columns(block: Block) -> Array:
        sizes = np.abs(block.values - means.T[:, block.codes])
        return np.flatnonzero((sizes > limits.T[:, block.codes]).any(axis=1))[:1]

    return next(filter(len, sample.scan(lone_columns)), _NONE)


_ROUNDING = 10 * np.finfo(float).eps  # of an entry of the correlation matrix
_LEAST_SHARE_NAMED = 0.01  # of the largest coefficient, for a column to be named in the message
_LEAST_EIGENVALUE = 1e-12  # as a share of the largest; a smaller one is mostly rounding


def _lone_in_a_combination(sample: Sample, moments: Moments, tried: Array) -> Array:
    """`tried` marks the scatters to look at."""
    diagonals = moments.scatter.diagonals
    constant = is_constant(diagonals / moments.counts.sum(), moments.means)
    spreads = np.sqrt(np.where(constant, np.inf, diagonals))  # scatters x p
    matrices = moments.scatter.matrices
    roots = {
        place: _inverse_root(matrices[place] / np.outer(spreads[place], spreads[place]))
        for place in np.flatnonzero(tried)
    }

    def lone_columns(block: Block) -> Array:
        for place, root in roots.items():
            rows = block.where(block.codes == place) if moments.by_group else block
            residuals = rows.values - moments.means.T[:, rows.codes]
            whitened = (root / spreads[place]) @ residuals
            leverages = np.einsum("pn,pn->n", whitened, whitened) + 1 / moments.counts[rows.codes]
            for row in np.flatnonzero(leverages > 1 / 2):  # few, so worth a closer look
                combination = np.abs(whitened[:, row] @ root)
                # Rounding in the scatter moves a leverage by its share of this squared length.
                if leverages[row] > 1 - _NEARLY - _ROUNDING * (combination @ combination):
                    return np.flatnonzero(combination > _LEAST_SHARE_NAMED * combination.max())
        return _NONE

    return next(filter(len, sample.scan(lone_columns)), _NONE)


def _inverse_root(correlation: Array) -> Array:
    """The rank x p matrix R for which R'R is the pseudo-inverse."""
    values, vectors = np.linalg.eigh(correlation)
    kept = values > _LEAST_EIGENVALUE * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T
