"""A specification and its classifier as JSON, and back. Each family supplies its own state."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from dfdiscrim.arguments import covariance_matrix, number, one_of, whole
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.families.base import FAMILIES, Family
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.moments.covariance import is_constant
from dfdiscrim.moments.moments import Moments
from dfdiscrim.storage.fields import (
    listed,
    read_array,
    read_flag,
    read_object,
    read_packed,
    read_positions,
    require,
    write_packed,
)
from dfdiscrim.storage.moments import read_moments, write_moments
from dfdiscrim.storage.selection import (
    read_screening,
    read_steps,
    read_stepwise,
    write_screening,
    write_steps,
    write_stepwise,
)
from dfdiscrim.storage.values import CannotOpen
from dfdiscrim.training.calibration import LEAST_FACTOR
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.specification import Specification
from dfdiscrim.training.tuning import Score, Tuning


def write_specification(specification: Specification) -> dict[str, Any]:
    covariance = specification.covariance
    return {
        "family": _write_family(specification.family),
        "covariance": {**_write_shape(covariance), "known": listed(covariance.known)},
        "uses_gaps": specification.uses_gaps,
        "calibration": specification.calibration,
        "stepwise": write_stepwise(specification.stepwise),
        "screening": write_screening(specification.screening),
        "tunes_pooling": specification.tunes_pooling,
    }


def read_specification(data: Any, training: TrainingSet) -> Specification:
    data = read_object(
        data,
        (
            "family",
            "covariance",
            "screening",
            "stepwise",
            "calibration",
            "uses_gaps",
            "tunes_pooling",
        ),
    )
    covariance = read_object(data["covariance"], (*_SHAPE_KEYS, "known"))
    known = covariance.pop("known")
    options = _read_shape(covariance)
    if known is not None:
        groups, width = training.moments.means.shape
        require(len(known) == (groups if options.separate else 1), "the known covariance")
        matrices = [covariance_matrix("the covariance", matrix, width) for matrix in known]
        options = replace(options, known=np.array(matrices))
    return Specification(
        _read_family(data["family"]),
        options,
        read_stepwise(data["stepwise"], _count_terms(training)),
        screening=read_screening(data["screening"]),
        uses_gaps=read_flag(data["uses_gaps"]),
        calibration=one_of("calibration", data["calibration"], ("auto", 1.0)),
        tunes_pooling=read_flag(data["tunes_pooling"]),
    )


def write_classifier(classifier: Classifier) -> dict[str, Any]:
    state = classifier.densities.state
    return {
        "family": _write_family(classifier.family),
        "covariance": _write_shape(classifier.covariance),
        "state": {name: write_packed(np.asarray(array)) for name, array in state.items()},
        "columns": classifier.columns.tolist(),
        "redundant": classifier.redundant.tolist(),
        "completed": write_moments(classifier.moments) if classifier.moments.iterated else None,
        "factor": classifier.factor,
        "steps": write_steps(classifier.steps),
        "tuning": _write_tuning(classifier.tuning),
    }


def read_classifier(data: Any, specification: Specification, training: TrainingSet) -> Classifier:
    data = read_object(
        data,
        (
            "family",
            "covariance",
            "state",
            "columns",
            "redundant",
            "steps",
            "tuning",
            "factor",
            "completed",
        ),
    )
    width = training.moments.width
    columns = read_positions(data["columns"], width)
    require(len(columns) and (np.diff(columns) > 0).all(), "the columns in use")
    own = training.of_columns(columns)
    if data["completed"] is not None:
        own = replace(own, moments=read_moments(data["completed"], *own.moments.means.shape))
    family = _read_family(data["family"])
    require(not family.is_tuned, "the family in use")
    covariance = replace(_read_shape(data["covariance"]), known=specification.covariance.known)
    if covariance.known is None:
        _check_estimable(own.moments, covariance)
    else:
        require(len(columns) == width and not covariance.regularised, "the known covariance")
    state = {name: read_packed(array) for name, array in data["state"].items()}
    densities = family.fit(own, covariance, state)
    read_object(state, densities.state)
    if densities.estimates is not None:
        shape = (len(densities.estimates.df),)
        read_array(densities.estimates.shrinkage, shape, 0, 1 if covariance.shrinks else 0)
    return Classifier(
        specification,
        family,
        covariance,
        densities,
        own.layout,
        own.moments,
        columns,
        read_positions(data["redundant"], width),
        read_steps(data["steps"], _count_terms(training)),
        _read_tuning(data["tuning"]),
        factor=number("the calibration", data["factor"], LEAST_FACTOR, 1),
    )


_SHAPE_KEYS = ("separate", "shrinkage", "pooling")


def _write_shape(covariance: CovarianceOptions) -> dict[str, Any]:
    return {key: getattr(covariance, key) for key in _SHAPE_KEYS}


def _read_shape(data: Any) -> CovarianceOptions:
    data = read_object(data, _SHAPE_KEYS)
    shrinkage = data["shrinkage"]
    return CovarianceOptions(
        separate=read_flag(data["separate"]),
        shrinkage="auto" if shrinkage == "auto" else number("shrinkage", shrinkage, 0, 1),
        pooling=number("pooling", data["pooling"], 0, 1),
    )


def _write_family(family: Family) -> dict[str, Any]:
    options = {field.name: getattr(family, field.name) for field in fields(family)}
    return {"name": family.name, "options": options}


def _read_family(data: Any) -> Family:
    data = read_object(data, ("name", "options"))
    name = data["name"]
    if name not in FAMILIES:
        raise CannotOpen(
            f"This model has the family {name!r}, which is not known here. Upgrade dfdiscrim, or "
            "import the module that defines the family."
        )
    family = FAMILIES[name]
    return family(**read_object(data["options"], [field.name for field in fields(family)]))


def _write_tuning(tuning: Tuning | None) -> dict[str, Any] | None:
    if tuning is None:
        return None
    linear = tuning.linear and list(tuning.linear)
    return {"tried": tuning.tried, "chosen": list(tuning.chosen), "linear": linear}


def _read_tuning(data: Any) -> Tuning | None:
    if data is None:
        return None
    data = read_object(data, Tuning._fields)
    linear = None if data["linear"] is None else _read_score(data["linear"])
    return Tuning(
        whole("the settings tried", data["tried"], 1), _read_score(data["chosen"]), linear
    )


def _read_score(data: Any) -> Score:
    return Score(*read_array(data, (2,), 0).tolist())


def _count_terms(training: TrainingSet) -> int:
    return int(training.layout.terms.max()) + 1


def _check_estimable(moments: Moments, covariance: CovarianceOptions) -> None:
    require(not moments.known and moments.df > 0, "the counts")
    require(covariance.shrinks or moments.width <= moments.df, "the counts")
    require(moments.by_group or not covariance.separate, "the scatter")
    constant = is_constant(moments.within_diagonal / moments.df, moments.means)
    require(not constant.any(), "the scatter")
