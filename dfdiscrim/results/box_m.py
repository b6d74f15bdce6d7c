"""Box's M test that the groups share one covariance. `stats/box_m.py` has the mathematics.

The test has two uses. `BoxM` is the textbook test on every variable, with the chi-square and F
approximations that SAS and SPSS print. `Diagnosis` is the verdict in a fit's summary: it tests the
numeric variables alone, allows for small groups and for kurtosis, and so decides which tests of the
means can be trusted.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.output.document import Content, Facts, Note, Number, Section, Text, p_value
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.stats.box_m import Assumptions, BoxVerdict, box_test, own_covariances


@dataclass(frozen=True, eq=False, repr=False)
class BoxM(Record):
    """Box's test that the groups share one covariance matrix, as SAS and SPSS print it.

    `DiscriminantResult.box_m` returns one. Both approximations reject too often in small groups
    and on data with heavy tails. The verdict in a fit's summary allows for both, so its p-value
    differs from these.

    Attributes
    ----------
    statistic : float
        Box's M.
    chi2 : float
        M scaled to be about chi-square.
    df : int
        The degrees of freedom of `chi2`, and those of the numerator of `F`.
    pvalue : float
        The p-value of `chi2`.
    F : float
        M scaled to be about F, which is the closer approximation.
    df_denom : float
        The degrees of freedom of the denominator of `F`.
    pvalue_F : float
        The p-value of `F`.
    log_determinants : Series
        The log determinant of each group's covariance.
    pooled_log_determinant : float
        That of the pooled covariance.

    References
    ----------
    Box, G. E. P. (1949). A general distribution theory for a class of likelihood criteria.
    Biometrika 36, 317-346.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> test = discriminant("species ~ .", datasets.load_iris()).box_m()
    >>> round(test.chi2, 2), test.df
    (140.94, 20)
    """

    statistic: float
    chi2: float
    df: int
    pvalue: float
    F: float
    df_denom: float
    pvalue_F: float
    log_determinants: pd.Series
    pooled_log_determinant: float

    def summary(self) -> Summary:
        """Report both forms of the test, and the log determinants.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("species ~ .", datasets.load_iris()).box_m().summary().title
        "Box's Test of Equal Covariances"
        """

        def figure(value: float) -> Number:
            return Number(value, f"{value:.4f}")

        facts = [
            (f"chi2({self.df})", figure(self.chi2)),
            ("P > chi2", Number(self.pvalue, p_value(self.pvalue))),
            (f"F({self.df}, {self.df_denom:.1f})", figure(self.F)),
            ("P > F", Number(self.pvalue_F, p_value(self.pvalue_F))),
            ("Box's M", figure(self.statistic)),
            ("Pooled log det", figure(self.pooled_log_determinant)),
        ]
        title = "Log determinants of the covariances"
        table = shortened(title, self.log_determinants.to_frame(), ".log_determinants")
        caution = (
            "These p-values run small in small groups, with factors and with heavy tails; the "
            "verdict in fit.summary() allows for that. Large samples detect trivial differences."
        )
        sections: list[Section] = [Facts(facts), table, Text("", [caution])]
        return Summary("Box's Test of Equal Covariances", sections)


def box_m(fit: Fit) -> BoxM:
    """M = (n - k) log|S| - sum of (n_g - 1) log|S_g|, for the pooled S and each group's S_g."""
    gaussian = fit.for_tests("Box's test")
    data = fit.model.own_data
    own = own_covariances(data, "Box's test").log_determinants
    pooled = float(gaussian.log_determinants[0])
    return BoxM(
        **box_test(own, pooled, gaussian.counts - 1, gaussian.width),
        log_determinants=pd.Series(own, fit.group_index(), name="log_determinant"),
        pooled_log_determinant=pooled,
    )


# The verdict in a fit's summary. tests/benchmarks/summary_levels.py measures the levels of the
# printed tests that these thresholds give.

# Box's p-values. On skewed data about one true null in twenty falls under the middle one.
_CLEARLY_UNEQUAL = 0.001
_PERHAPS_UNEQUAL_IF_HEAVY = 0.01
_PERHAPS_UNEQUAL = 0.05

# Kurtosis over its mean in normal samples, above which tails count as heavy.
_HEAVY_TAILS = 1.2
_HEAVY_SCORE_TAILS = 1.3

# A small group's skewness cancels only against that of a group of about its size.
_SMALL_GROUP = 40
_MOST_SIZE_RATIO = 2

_ROWS_PER_VARIABLE = 2  # with fewer, a group's own covariance is close to singular


class Diagnosis:
    """Whether the assumptions of a fit's classical tests hold: equal covariances and normal tails.

    `significance.ClassicalTests` goes by it. Each check is made once, and only if it is asked for.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    @property
    def covariances_differ(self) -> bool:
        """Whether there is any sign of it."""
        return isinstance(self._box, BoxVerdict) and self._box.pvalue < _PERHAPS_UNEQUAL

    @property
    def pooled_tests_are_rough(self) -> bool:
        """Box's test has little power on a tiny group, so it cannot vouch for them."""
        return self._is_unbalanced and (self.has_tiny_group or self._has_heavy_tails)

    @property
    def has_tiny_group(self) -> bool:
        """Whether some group's own covariance is too poorly known to test with."""
        fit = self._fit
        return fit.data.moments.counts.min() < _ROWS_PER_VARIABLE * len(fit.variables)

    @cached_property
    def unequal_test_is_rough(self) -> bool:
        """Given that every group's covariance is of full rank."""
        if not (self._is_unbalanced and len(self._numeric)):
            return False
        return self._of_numeric.kurtosis_by_own_covariances() > _HEAVY_TAILS

    @property
    def distance_interval_holds(self) -> bool:
        """For two groups. The interval needs the score to have about a normal kurtosis."""
        fit = self._fit
        if fit.classifier.covariance.known is not None:
            return True
        if self.covariances_differ or self._has_heavy_tails:
            return False
        whole = Assumptions(fit.model.own_data, fit.model.pooled)
        kurtosis = whole.score_kurtosis(fit.model.axes.coefficients)
        # A normal variable's kurtosis is 3, with a variance of about 24 / n.
        standard_error = np.sqrt(24 / fit.data.moments.counts.sum()) / 3
        return kurtosis <= max(_HEAVY_SCORE_TAILS, 1 + 2 * standard_error)

    def verdict(self, digits: int) -> Content:
        """One sentence on the covariances, or a note that says why there is none."""
        box = self._box
        if not isinstance(box, BoxVerdict):
            return [] if box is None else [box]

        if box.pvalue < _CLEARLY_UNEQUAL:
            verdict = "look unequal"
        elif box.pvalue >= _PERHAPS_UNEQUAL:
            verdict = "look equal"
        elif box.pvalue >= _PERHAPS_UNEQUAL_IF_HEAVY and self._has_heavy_tails:
            return [Note("Box's test cannot tell unequal covariances from heavy tails here.")]
        else:
            verdict = "may be unequal"

        subject = "Covariances"
        if len(self._numeric) < len(self._fit.variables):
            subject = "Covariances of the numeric variables"
        basis = "allowing for kurtosis" if self._fit.data.sample else "if the groups are normal"
        figures = f"Box's M {box.statistic:.2f}, p {p_value(box.pvalue, max(digits, 3))}"
        return [Text("", [f"{subject} {verdict}: {figures}, {basis}."])]

    @property
    def _is_unbalanced(self) -> bool:
        counts = self._fit.data.moments.counts
        return counts.min() < _SMALL_GROUP and counts.max() > _MOST_SIZE_RATIO * counts.min()

    @property
    def _has_heavy_tails(self) -> bool:
        return len(self._numeric) > 0 and self._of_numeric.kurtosis > _HEAVY_TAILS

    @cached_property
    def _box(self) -> BoxVerdict | Note | None:
        """Box's test on the numeric columns if there are any, or else why it is undefined."""
        fit = self._fit
        if not len(self._numeric):
            return None
        if not fit.classifier.moments.by_group:
            how = "; fit.box_m() reads them from the rows" if fit.data.sample else ""
            return Note(f"Box's test needs the groups' own covariances, which this fit lacks{how}.")
        try:
            return self._of_numeric.box_verdict()
        except DiscriminantError as error:
            cause, _, _ = str(error).rpartition(". ")  # its remedy is for a caller of box_m()
            return Note(f"{cause}.")

    @cached_property
    def _numeric(self) -> Array:
        """The columns to test. An indicator is left out, since its variance follows its mean."""
        return np.flatnonzero(self._fit.classifier.data.kinds == ColumnKind.NUMERIC)

    @cached_property
    def _of_numeric(self) -> Assumptions:
        fit = self._fit
        data = fit.model.own_data.of_columns(self._numeric)
        return Assumptions(data, fit.model.pooled.of_columns(self._numeric))
