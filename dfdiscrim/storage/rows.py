"""The training rows as JSON, and back, for a model that sets new bounds from them."""

from typing import Any

import numpy as np

from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.moments.missing import first_moments
from dfdiscrim.moments.sample import Part, Sample, StoredRows
from dfdiscrim.storage.fields import (
    listed,
    read_array,
    read_object,
    read_packed,
    read_positions,
    require,
    write_packed,
)


def write_rows(sample: Sample) -> dict[str, Any]:
    rows = sample.gathered()
    # Only which rows share a subject matters, and the order of the subjects.
    subjects = None if rows.subjects is None else np.unique(rows.subjects, return_inverse=True)[1]
    return {
        "values": write_packed(rows.values),
        "groups": rows.codes.tolist(),
        "weights": listed(rows.weights),
        "subjects": listed(subjects),
    }


def read_rows(data: Any, training: TrainingSet) -> TrainingSet:
    """The training set with its rows."""
    data = read_object(data, ("values", "groups", "weights", "subjects"))
    groups, width = training.moments.means.shape
    codes = read_positions(data["groups"], groups).astype(np.int16)
    values = read_packed(data["values"])
    require(values.shape == (width, len(codes)) and not (np.abs(values) > 1e140).any(), "the rows")
    weights = None if data["weights"] is None else read_array(data["weights"], codes.shape, 1, 1e12)
    subjects = None
    if training.layout.has_subjects:
        subjects = read_array(data["subjects"], codes.shape, 0, len(codes)).astype(np.int64)
    part = Part(StoredRows(values), codes, weights, subjects=subjects)
    require((part.counts(groups) == training.moments.counts).all(), "the rows")
    has_gaps = bool(np.isnan(values).any())
    sample = Sample([part], groups, has_subjects=subjects is not None, has_gaps=has_gaps)
    moments = first_moments(sample, training.moments.by_group) if has_gaps else training.moments
    return TrainingSet(training.layout, moments, sample)
