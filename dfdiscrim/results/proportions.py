"""Reading a mixed sample, and labelling the groups' shares of it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arguments import whole
from dfdiscrim.data.holdout import if_present
from dfdiscrim.data.labelled import Labelled
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.tables import as_frame, is_dask, is_stream
from dfdiscrim.model.rule import Rule
from dfdiscrim.moments.sample import Sample
from dfdiscrim.results import prediction
from dfdiscrim.validation.proportions import (
    Sums,
    held_out_means,
    mean_of,
    shares_with_intervals,
    sums_of,
)


def proportions(fit: Fit, data: Any, seed: Any) -> pd.DataFrame:
    seed = whole("seed", seed, 0)
    fit.data.rows("proportions()", "Refit on the data in a frame.")
    if data is None:
        raise DiscriminantError("proportions() needs the mixed sample. Pass it as a frame.")
    groups = len(fit.groups)
    equal_priors = Rule(np.full(groups, 1 / groups), 1 - np.eye(groups))
    parts = _sums_of_chunks(fit.with_model(replace(fit.model, rule=equal_priors)), data)
    if not any(part.rows.any() for part in parts):
        raise DiscriminantError(
            "The mixed sample has no row that can be scored. Fill in the missing values."
        )
    columns = held_out_means(fit.held_out, equal_priors)
    figures = shares_with_intervals(columns, mean_of(parts), seed)
    return pd.DataFrame(figures.T, fit.group_index(), ["share", "ci_low", "ci_high"])


def _sums_of_chunks(fit: Fit, data: Any) -> list[Sums]:
    """The columns that held the fit's weights and subjects serve again, if `data` has them."""

    def of_chunk(chunk: Any) -> Sums:
        frame = as_frame(chunk)
        posteriors = prediction.posteriors(fit, frame, False).to_numpy().T
        columns = Columns(frame)
        weights = if_present(fit.origin.weights, columns)
        subject = if_present(fit.origin.subject, columns)
        one_group = np.zeros(len(frame), dtype=np.int8)
        rows = Labelled(columns, one_group, weights, subject)
        used = rows.counted & ~np.isnan(posteriors[0])
        counts = np.ones(len(frame)) if rows.weights is None else rows.weights
        subjects = rows.subject_ids(used)
        return sums_of(
            posteriors[:, used], counts[used], None if subjects is None else subjects[used]
        )

    if is_dask(data):
        return Sample(data.to_delayed(), len(fit.groups), lazy=True).map(of_chunk)
    return list(map(of_chunk, data if is_stream(data) else [data]))
