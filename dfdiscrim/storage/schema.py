"""A fit as a JSON document, and back, with every key, shape and range checked."""

from dataclasses import replace
from typing import Any

from dfdiscrim.arguments import whole
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.fit import Fit, layout_of
from dfdiscrim.frames.labels import check_group_limit
from dfdiscrim.moments.moments import FactoredScatter, Moments
from dfdiscrim.storage.classifier import (
    read_classifier,
    read_specification,
    write_classifier,
    write_specification,
)
from dfdiscrim.storage.design import read_design, read_levels, write_design, write_levels
from dfdiscrim.storage.disclosure import group_scatter_discloses
from dfdiscrim.storage.expressions import Functions
from dfdiscrim.storage.fields import read_flag, read_object, require
from dfdiscrim.storage.moments import read_moments, write_moments
from dfdiscrim.storage.origin import ORIGIN_KEYS, read_origin, write_origin
from dfdiscrim.storage.rows import read_rows, write_rows
from dfdiscrim.storage.rule import read_rule, write_rule
from dfdiscrim.storage.typicality import read_law, write_law
from dfdiscrim.training.gap_bounds import ROWS_FOR_GAPS, rows_for_gaps
from dfdiscrim.training.held_out import HeldOut
from dfdiscrim.training.train import doubt_of, remembered, settle

_KEYS = ("design", "groups", "from_table", "moments", "specification", "classifier", "rule")


def write_fit(fit: Fit, rows: bool) -> dict[str, Any]:
    needed = rows_for_gaps(fit.held_out, fit.rule)
    return {
        "design": write_design(fit.design),
        "groups": write_levels(fit.groups),
        **write_origin(fit.origin),
        "from_table": fit.from_table,
        "moments": write_moments(_moments_to_save(fit, rows)),
        "specification": write_specification(fit.specification),
        "classifier": write_classifier(fit.classifier),
        "rule": write_rule(fit.rule),
        "rows": None if needed is None else write_rows(needed),
        "typicality": write_law(fit.held_out),
    }


def read_fit(content: Any, functions: Functions) -> Fit:
    content = read_object(content, (*_KEYS, "rows", "typicality", *ORIGIN_KEYS))
    design = read_design(content["design"], functions)
    groups = read_levels(content["groups"])
    check_group_limit(groups)
    count = whole("the number of groups", len(groups), 2)
    moments = read_moments(content["moments"], count, len(design.names))
    origin = read_origin(content, functions)
    data = TrainingSet(layout_of(design, groups, origin), moments)
    specification = read_specification(content["specification"], data)
    classifier = read_classifier(content["classifier"], specification, data)
    require(classifier.score(classifier.moments.means.T).unusable() is None, "the densities")
    rule = read_rule(content["rule"], count)
    held_out = HeldOut(classifier, data, remembered(rule) | read_law(content["typicality"], count))
    if content["rows"] is not None:
        held_out.memo[ROWS_FOR_GAPS] = HeldOut(classifier, read_rows(content["rows"], data))
    return Fit(
        design,
        groups,
        origin,
        classifier,
        settle(rule, doubt_of(rule), held_out),
        held_out,
        from_table=read_flag(content["from_table"]),
    )


def _moments_to_save(fit: Fit, rows: bool) -> Moments:
    """The groups' own scatters are left out if the rule can do without, and they would be too
    large or would disclose a row.
    """
    moments = replace(fit.data.moments, iterated=fit.data.has_gaps)
    if fit.classifier.covariance.separate or not moments.by_group:
        return moments
    is_wide = isinstance(moments.scatter, FactoredScatter)
    return moments.pooled() if is_wide or (not rows and group_scatter_discloses(fit)) else moments
