"""The options that say which model to fit. They are checked before any data are read."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from dfdiscrim.arguments import number, one_of
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.families.base import FAMILIES, Family
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.formula.design import Design
from dfdiscrim.ingest.request import Size
from dfdiscrim.moments.moments import check_matrices_fit, check_roots_fit, is_cheap_by_group
from dfdiscrim.options import read_covariance
from dfdiscrim.training.columns import check_rows_suffice
from dfdiscrim.training.specification import Specification

_SHAPES = ("pooled", "separate")
_FEW_COLUMNS = 1000  # up to here the fit is quick, and finds constant columns before it refuses


@dataclass(frozen=True, eq=False)
class ModelOptions:
    """`known` is a covariance as the user gave it, which has to wait for the design's names."""

    specification: Specification
    known: Any

    @classmethod
    def checked(cls, family: Any, covariance: Any, shrinkage: Any, pooling: Any) -> ModelOptions:
        """An option that was left out is None."""
        family = _read_family(family)
        if family.chooses_covariance:
            _check_left_out(covariance=covariance, shrinkage=shrinkage, pooling=pooling)
        shrinkage = _read_amount("shrinkage", shrinkage)
        pooling = _read_amount("pooling", pooling)
        tunes_pooling = pooling == "auto"
        if covariance is None:
            covariance = "separate" if tunes_pooling else "pooled"
        is_named = isinstance(covariance, str)
        options = CovarianceOptions(
            separate=is_named and one_of("covariance", covariance, _SHAPES) == "separate",
            shrinkage=shrinkage,
            pooling=0.0 if tunes_pooling else pooling,
        )
        if pooling and not options.separate:
            raise DiscriminantError(
                'pooling= blends separate covariances. Add covariance="separate", or leave it out.'
            )
        if options.shrinks and not is_named:
            raise DiscriminantError("A known covariance is used as it is. Leave shrinkage= out.")
        specification = Specification(family, options, tunes_pooling=tunes_pooling)
        return cls(specification, None if is_named else covariance)

    def for_missing(self, missing: Any) -> ModelOptions:
        uses_gaps = one_of("missing", missing, ("drop", "raise", "use")) == "use"
        family = self.specification.family
        if uses_gaps and not family.has_marginals:
            able = listing(name for name, each in FAMILIES.items() if each.has_marginals)
            raise DiscriminantError(
                f'missing="use" needs marginal densities, and family="{family.name}" has none. '
                f'Use one of {able}, or missing="drop".'
            )
        return replace(self, specification=replace(self.specification, uses_gaps=uses_gaps))

    def for_design(self, design: Design) -> Specification:
        if self.known is None:
            return self.specification
        known = read_covariance("covariance", self.known, design.names)[None]
        covariance = replace(self.specification.covariance, known=known)
        return replace(self.specification, covariance=covariance)

    def admit(self, size: Size) -> bool:
        """Refuse a large job that is bound to fail, and say whether to gather by group."""
        groups, columns, rows, total = size
        specification = self.specification
        needs_full_rank = not specification.may_shrink and self.known is None
        if needs_full_rank and columns > max(total, _FEW_COLUMNS):
            check_rows_suffice(columns, total - groups)
        covariances = groups if specification.needs_group_scatter else 1
        if specification.may_shrink and columns > rows:
            check_roots_fit(covariances, columns, rows)
        else:
            check_matrices_fit(covariances, columns)
        return specification.needs_group_scatter or is_cheap_by_group(groups, columns)


def _read_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    return FAMILIES[one_of("family", family, FAMILIES)]()


def _check_left_out(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise DiscriminantError(
                f'family="auto" chooses {name}= itself. Leave {name}= out, or name a family.'
            )


def _read_amount(name: str, value: Any) -> float | Literal["auto"]:
    if value is None:
        return 0.0
    if isinstance(value, str):
        one_of(name, value, ("auto",))
        return "auto"
    return number(name, value, 0, 1)
