"""Error rates counted on a labelled test set."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdiscrim.decision.rule import Rule
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.frames.tables import is_dask
from dfdiscrim.inference.counting import Scan, Tally, Use, replaying, tally, total
from dfdiscrim.inference.estimate import Evidence
from dfdiscrim.ingest.holdout import Holdout
from dfdiscrim.moments.sample import Block, NotFinite, Part
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.refits import Scored, without_values

_MOST_SCORES_KEPT = 2**25  # 256 MiB; two groups' scores are always kept, for the ROC curve


class Tested(NamedTuple):
    """`row_labels` cover every row of the test set, if their scores are kept."""

    evidence: Evidence
    row_labels: pd.Index | None
    notes: list[str]


class _Chunk(NamedTuple):
    tallies: list[Tally]
    has_subjects: bool


class _Keeper:
    """Keeps the scores of a frame or a stream, which cannot be read again, up to a limit."""

    def __init__(self, groups: int) -> None:
        self.blocks: list[Scored] = []
        self.indexes: list[pd.Index] = []
        self._groups = groups
        self._rows = 0

    @property
    def is_full(self) -> bool:
        return self._groups > 2 and self._rows * self._groups > _MOST_SCORES_KEPT

    def begin_chunk(self, index: pd.Index) -> Callable[[Scored], None]:
        """The function that keeps this chunk's blocks."""
        start = self._rows
        self._rows += len(index)
        self.indexes.append(index)
        if self.is_full:
            self.blocks.clear()
            self.indexes.clear()
            return lambda scored: None

        def keep(scored: Scored) -> None:
            rows = scored.rows._replace(positions=scored.rows.positions + start)
            self.blocks.append(without_values(scored._replace(rows=rows)))

        return keep

    def in_order(self) -> list[Scored]:
        """Threads finish their blocks in any order."""
        return sorted(self.blocks, key=lambda scored: scored.rows.positions[0])


def score_test_set(fit: Fit, data: Any, group: Any, weights: Any) -> Tested:
    classifier = fit.classifier
    rule = fit.rule
    holdout = Holdout(
        data,
        fit.design,
        fit.groups,
        fit.origin,
        classifier.columns,
        group,
        weights,
        fit.specification.uses_gaps,
    )
    keeper = None if is_dask(data) else _Keeper(len(fit.groups))

    def of_chunk(part: Part, index: pd.Index) -> _Chunk:
        keep = keeper and keeper.begin_chunk(index)

        def count(scored: Scored, rule: Rule) -> Tally:
            if keep:
                keep(scored)
            return tally(scored, rule)

        return _Chunk(_score_part(classifier, rule, count, part), part.subjects is not None)

    chunks, dropped = holdout.map(of_chunk)
    scan: Scan | None = None
    index = None
    if keeper is None:
        scan = partial(_read_again, holdout, classifier, rule)
    elif keeper.blocks:
        scan = replaying([(scored, rule) for scored in keeper.in_order()])
        index = keeper.indexes[0].append(keeper.indexes[1:])
    run = total([one for chunk in chunks for one in chunk.tallies], rule, scan)
    if not run.confusion.any():
        raise DiscriminantError(
            "The test set has no row with both a group and every predictor. Fill in the gaps."
        )
    has_subjects = all(chunk.has_subjects for chunk in chunks)
    unknown_subjects = fit.origin.has_subjects and not has_subjects
    evidence = Evidence(run, [run], keeper is None, has_subjects, unknown_subjects)
    return Tested(evidence, index, _notes(fit, evidence, dropped))


def _notes(fit: Fit, evidence: Evidence, dropped: int) -> list[str]:
    notes = [f"Rows dropped for missing values: {dropped:,}."] if dropped else []
    absent = np.isnan(evidence.run.matrix[:, 0])
    if absent.any():
        names = listing(fit.groups.where(absent).values)
        notes.append(f"The test set has no rows of {names}; totals cover the rest.")
    if evidence.unknown_subjects:
        notes.append(
            "There are no limits, since the test set's subjects are not known. It needs the "
            "column that subject= named in the fit."
        )
    return notes


def _read_again[Answer](
    holdout: Holdout, classifier: Classifier, rule: Rule, use: Use[Answer]
) -> list[Answer]:
    chunks, _ = holdout.map(lambda part, _: _score_part(classifier, rule, use, part))
    return [answer for answers in chunks for answer in answers]


def _score_part[Answer](
    classifier: Classifier, rule: Rule, use: Use[Answer], part: Part
) -> list[Answer]:
    def of_block(block: Block) -> Answer:
        scores = classifier.score(block.values, rule.detail)
        if scores.unusable() is not None:
            raise NotFinite
        return use(Scored(block, scores), rule)

    return part.scan(of_block, len(rule.priors))
