"""Values so far from the rest of their group that a robust fit must not start from them."""

from dataclasses import dataclass, replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.sample import Block, Part, Sample
from dfdiscrim.moments.thinning import thinned

_MOST_ROWS = 20_000  # enough to settle a median
_WILD_SPREADS = 10
_TIMES_THE_USUAL_WORST = 3  # with very many columns, every row has some value that is far out
_SPREAD_PER_MEDIAN_DEVIATION = 1.4826  # of a normal variable


@dataclass(frozen=True, eq=False)
class Fences:
    """A value is wild if it is over `limits` from its group's median. Arrays are columns x groups.

    `wild` and `tied` count the values that are wild and that equal the median, among the `counts`
    rows of each group that were looked at.
    """

    medians: Array
    limits: Array
    wild: Array
    tied: Array
    counts: Array

    @classmethod
    def of(cls, sample: Sample) -> Fences:
        rows = thinned(sample, _MOST_ROWS).gathered()
        copies = np.repeat(np.arange(len(rows.codes)), rows.frequencies.astype(int))
        groups = [copies[rows.codes[copies] == group] for group in range(sample.groups)]
        medians = np.column_stack([_medians(rows.values[:, own]) for own in groups])
        deviations = np.abs(rows.values - medians[:, rows.codes])
        # Ties are left out of the common spread, so that it is positive in a column of dummies.
        common = _medians(np.where(deviations > 0, deviations, np.nan)[:, copies])
        common[np.isnan(common)] = np.inf
        limits = np.column_stack([_limits(deviations[:, own], common) for own in groups])
        _spare_rare_levels(deviations[:, copies], rows.codes[copies], out=limits)
        is_wild = deviations > limits[:, rows.codes]
        return cls(
            medians,
            limits,
            wild=np.column_stack([is_wild[:, own].sum(axis=1) for own in groups]),
            tied=np.column_stack([(deviations[:, own] == 0).sum(axis=1) for own in groups]),
            counts=np.array([len(own) for own in groups]),
        )

    def only(self, fenced: Array) -> Fences:
        """The fences where `fenced`, which broadcasts against them, and none elsewhere."""
        return replace(self, limits=np.where(fenced, self.limits, np.inf))

    def inside(self, sample: Sample) -> Sample:
        """The sample without the rows that hold a wild value."""
        groups = sample.groups

        def wild_positions(block: Block) -> Array:
            deviations = np.abs(block.values - self.medians[:, block.codes])
            return block.positions[(deviations > self.limits[:, block.codes]).any(axis=0)]

        def without_wild(part: Part) -> Part:
            codes = part.codes.copy()
            for positions in part.scan(wild_positions, groups):
                codes[positions] = -1
            return replace(part, codes=codes)

        return sample.derive(without_wild)


def _limits(deviations: Array, common: Array) -> Array:
    """For one group's deviations (columns x rows). At least half of its rows stay inside."""
    spreads = _SPREAD_PER_MEDIAN_DEVIATION * np.fmax(_medians(deviations), common)
    worst = np.fmax.reduce(deviations / spreads[:, None], axis=0, initial=0)
    return spreads * max(_WILD_SPREADS, _TIMES_THE_USUAL_WORST * np.median(worst))


def _spare_rare_levels(deviations: Array, codes: Array, *, out: Array) -> None:
    """Widen the limits in `out` if a column varies only in rows that are all wild, two or more.

    Those rows share a level that has a large effect, and are not slips.
    """
    is_wild = (deviations > out[:, codes]).any(axis=0)
    varies = deviations > 0
    lost = ~varies[:, ~is_wild].any(axis=1) & (varies.sum(axis=1) > 1)
    for rows in varies[lost]:
        reach = np.fmax.reduce(deviations[:, rows], axis=1)
        np.fmax(out, reach[:, None], out=out)


def _medians(values: Array) -> Array:
    """Of each line, without its NaNs. A line of nothing else gives NaN, and no warning."""
    ordered = np.sort(values, axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    lines = np.arange(len(ordered))
    return (ordered[lines, (counts - 1) // 2] + ordered[lines, counts // 2]) / 2
