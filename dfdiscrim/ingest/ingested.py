"""What reading the training data gives, whatever their source."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from dfdiscrim.formula.design import Design
from dfdiscrim.formula.factors import Factor
from dfdiscrim.frames.labels import Levels
from dfdiscrim.frames.tables import is_dask
from dfdiscrim.ingest.gathering import Gathered
from dfdiscrim.ingest.origin import Origin
from dfdiscrim.ingest.request import Request
from dfdiscrim.moments.moments import Moments
from dfdiscrim.moments.sample import Sample


@dataclass(frozen=True, eq=False)
class Ingested:
    """`source` is the fitted frame: its Columns, or a Dask frame. A stream leaves no rows.

    If the sample has gaps, `moments` cover only its complete rows, of which a group may have none.
    """

    design: Design
    groups: Levels
    moments: Moments
    origin: Origin
    sample: Sample | None = None
    source: Any = None

    @classmethod
    def assembled(
        cls,
        request: Request,
        gathered: Gathered,
        response: Factor | None,
        *,
        weights: Hashable | None,
        subject: Hashable | None,
        parts: Sequence[Any] | None = None,
        source: Any = None,
    ) -> Ingested:
        """`response`, `weights` and `subject` are as in `Origin`."""
        census = gathered.census
        origin = Origin(
            response,
            weights,
            dropped=census.losses.dropped,
            gaps=census.losses.worst_first,
            subject=subject,
            has_subjects=request.subject is not None,
            needs_group=response is None,
            needs_weights=request.weights is not None and weights is None,
        )
        sample = None
        if parts is not None:
            sample = Sample(
                parts,
                len(census.groups),
                lazy=is_dask(source),
                has_subjects=origin.has_subjects,
                has_gaps=gathered.has_gaps,
            )
        return cls(gathered.design, census.groups, gathered.moments, origin, sample, source)
