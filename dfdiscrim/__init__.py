"""Discriminant analysis for pandas, with R-style formulas."""

from dfdiscrim import datasets, distributions, families
from dfdiscrim.api.comparison import compare
from dfdiscrim.api.fitting import discriminant, load
from dfdiscrim.api.known import bayes_rule, from_statistics
from dfdiscrim.errors import DiscriminantError, DiscriminantWarning
from dfdiscrim.output.summary import Summary
from dfdiscrim.results.bayes_rule import BayesRule
from dfdiscrim.results.box_m import BoxM
from dfdiscrim.results.canonical import Canonical, RotatedAxes
from dfdiscrim.results.doubt import DoubtfulBounds
from dfdiscrim.results.exact_rule import ExactRule
from dfdiscrim.results.normality import Normality
from dfdiscrim.results.pairwise import Pairwise
from dfdiscrim.results.permutation import PermutationTest
from dfdiscrim.results.rates import ErrorRates
from dfdiscrim.results.result import DiscriminantResult

__all__ = [
    "BayesRule",
    "BoxM",
    "Canonical",
    "DiscriminantError",
    "DiscriminantResult",
    "DiscriminantWarning",
    "DoubtfulBounds",
    "ErrorRates",
    "ExactRule",
    "Normality",
    "Pairwise",
    "PermutationTest",
    "RotatedAxes",
    "Summary",
    "bayes_rule",
    "compare",
    "datasets",
    "discriminant",
    "distributions",
    "families",
    "from_statistics",
    "load",
]
