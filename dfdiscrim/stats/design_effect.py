"""What the rows of subjects are worth, as a count of independent rows."""

from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.sample import Block


def effective_counts(rows: Block, values: Array, groups: int) -> Array:
    """For each group, how many independent rows would say as much of the mean of `values`.

    The group's rows over this count are Kish's design effect.
    """
    by_subject = sum_by_subject(rows, values, groups)
    squares = rows.frequencies * (values - by_subject.means[rows.codes]) ** 2
    df = np.maximum(by_subject.rows.sum(axis=0) - 1, 1)
    return by_subject.effective_counts(np.bincount(rows.codes, squares, groups) / df)


class BySubject(NamedTuple):
    """Subjects x groups: the number of rows, and the sum of some value over them."""

    rows: Array
    sums: Array

    @property
    def per_group(self) -> Array:
        return np.count_nonzero(self.rows, axis=0)

    @property
    def means(self) -> Array:
        return self.sums.sum(axis=0) / np.maximum(self.rows.sum(axis=0), 1)

    @property
    def influences(self) -> Array:
        """Subjects x groups, whose squares add up to the variance of each group's mean.

        For m subjects that is m / (m - 1) sum (sum_s - mean rows_s)^2 / rows^2, the variance of a
        ratio in cluster sampling (Cochran, Sampling Techniques, 1977, section 3.12).
        """
        subjects = self.per_group
        residuals = (self.sums - self.means * self.rows) / np.maximum(self.rows.sum(axis=0), 1)
        return residuals * np.sqrt(subjects / np.maximum(subjects - 1, 1))

    def effective_counts(self, row_variances: Array) -> Array:
        """How many independent rows would give each group's mean its variance.

        The count lies between the subjects and the rows. Where subjects do not differ at all,
        nothing shows that rows add to them.
        """
        subjects = self.per_group.astype(float)
        variances = np.square(self.influences).sum(axis=0)
        differ = variances > 1e-20
        counts = np.divide(row_variances, variances, out=subjects.copy(), where=differ)
        return np.clip(counts, subjects, self.rows.sum(axis=0))


def sum_by_subject(rows: Block, values: Array, groups: int) -> BySubject:
    assert rows.subjects is not None
    return added_by_subject(
        rows.subjects, rows.codes, rows.frequencies, rows.frequencies * values, groups
    )


def added_by_subject(ids: Array, codes: Array, rows: Array, sums: Array, groups: int) -> BySubject:
    distinct, places = np.unique(ids, return_inverse=True)
    cells = places * groups + codes
    size = len(distinct) * groups
    return BySubject._make(np.bincount(cells, v, size).reshape(-1, groups) for v in (rows, sums))
