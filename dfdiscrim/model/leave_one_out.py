"""Each training row as scored by the classifier that is trained without it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.scores import Detail, Scored, Scores, join_scores
from dfdiscrim.moments.moments import merge
from dfdiscrim.moments.sample import Block, Part, Sample, StoredRows, join
from dfdiscrim.progress import progress

RowScores = dict[tuple[int, int], Scores]
"""The scores of single rows, by the number of their part and their position in it."""


class _NeedsRefits(Exception):
    """A block has a row that the closed form cannot serve."""


def leave_one_out[Answer](
    classifier: Classifier,
    data: Dataset,
    train: Callable[[Dataset], Classifier],
    use: Callable[[Scored], Answer],
    detail: Detail,
) -> list[Answer]:
    """What `use` makes of each block. A weighted row leaves one copy out."""
    sample = data.rows("Leave-one-out", 'Use error_rates("normal"), or pass data=.')
    if classifier.specification.uses_missing:
        use = partial(_marking_missing, use, classifier.columns)
    _check_no_lone_row(data, sample)
    if not classifier.has_closed_leave_one_out:
        return _refit_every_row(classifier, data, train, use, detail)

    def scan(refits: RowScores) -> list[Answer]:
        def score(block: Block) -> Answer:
            values = classifier.own(block.values)
            scores, unserved = classifier.score_left_out(values, block.codes, detail)
            if unserved.any():
                if not refits:
                    raise _NeedsRefits
                rows = [refits[block.part, position] for position in block.positions[unserved]]
                scores = scores.copy()
                scores.overwrite(unserved, join_scores(rows))
            return use(Scored(block, scores))

        return sample.scan(score)

    try:
        return scan({})
    except _NeedsRefits:
        return scan(_refit_unserved(classifier, data, train, sample, detail))


def _marking_missing[Answer](
    use: Callable[[Scored], Answer], columns: Array, scored: Scored
) -> Answer:
    """In the columns of the whole fit, and not in those of a refit."""
    missing = np.isnan(scored.rows.values[columns])
    return use(scored._replace(scores=scored.scores._replace(missing=missing)))


def _check_no_lone_row(data: Dataset, sample: Sample) -> None:
    lone = data.moments.counts < 2
    if lone.any():
        groups = sample.groups
        lone &= np.sum(sample.map(lambda part: part.counts(groups)), axis=0) > 0
    if lone.any():
        raise DiscriminantError(
            f"Leave-one-out cannot score {data.name_groups(lone)}: without its only row the "
            'group is gone. Drop the group, or use error_rates("normal") or '
            'error_rates("apparent").'
        )


def _refit_every_row[Answer](
    classifier: Classifier,
    data: Dataset,
    train: Callable[[Dataset], Classifier],
    use: Callable[[Scored], Answer],
    detail: Detail,
) -> list[Answer]:
    sample = data.rows_in_memory(
        "Leave-one-out refits this rule for every row, and so", 'Use error_rates("kfold").'
    )
    data = data.for_refits(classifier.specification.needs_group_scatter)
    rows = sample.gathered()

    scores = join_scores(_refit_each(train, data.groups, sample, rows, data.subset, detail))
    return [use(Scored(rows, scores))]


def _refit_unserved(
    classifier: Classifier,
    data: Dataset,
    train: Callable[[Dataset], Classifier],
    sample: Sample,
    detail: Detail,
) -> RowScores:
    """Gather the other rows' moments once, then train without each unserved row in turn."""

    def unserved_rows(block: Block) -> Block:
        values = classifier.own(block.values)
        return block.where(classifier.score_left_out(values, block.codes, Detail.DENSITIES)[1])

    blocks = sample.scan(unserved_rows)
    keys = [(block.part, position) for block in blocks for position in block.positions.tolist()]

    def served_rows(part: Part) -> Part:
        codes = part.codes.copy()
        codes[[position for number, position in keys if number == part.number]] = -1
        return replace(part, codes=codes)

    by_group = classifier.specification.needs_group_scatter
    served = sample.derive(served_rows).moments(by_group)

    def without(others: Sample, _: Sample) -> Dataset:
        return replace(data.of_moments(merge([served, others.moments(by_group)])), resampled=True)

    return dict(zip(keys, _refit_each(train, data.groups, sample, join(blocks), without, detail)))


def _refit_each(
    train: Callable[[Dataset], Classifier],
    groups: tuple[Any, ...],
    sample: Sample,
    rows: Block,
    without: Callable[[Sample, Sample], Dataset],
    detail: Detail,
) -> list[Scores]:
    """`without` makes the training set from the other `rows` and the one that is left out."""
    part = Part(StoredRows(rows.values), rows.codes, rows.weights)
    in_memory = replace(sample, lazy=False)
    count = len(rows.codes)
    scores = []
    for row in progress(range(count), count, "leave-one-out"):
        one_copy = np.bincount([row], minlength=count)
        others = in_memory.with_parts([part.counted(part.frequencies() - one_copy)])
        left_out = in_memory.with_parts([part.counted(one_copy)])
        try:
            refit = train(without(others, left_out))
        except DiscriminantError as error:
            group = groups[rows.codes[row]]
            raise DiscriminantError(
                f"Leave-one-out cannot score a row of {group!r}, because the rule cannot be fitted "
                f'without it. {error} Or use error_rates("normal").'
            ) from None
        scores.append(refit.score(refit.own(rows.values[:, [row]]), detail)._replace(missing=None))
    return scores
