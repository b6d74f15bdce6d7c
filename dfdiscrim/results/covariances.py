"""The groups' covariances, and Box's test that they are equal."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.options import position_of
from dfdiscrim.output.document import Facts, Number, Section, Text, p_value
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.stats.box_m import box_test, group_scatters, own_covariances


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
    gaussian = fit.for_tests("Box's test")
    data = fit.data.of_columns(fit.classifier.columns)
    own = own_covariances(data, "Box's test").log_determinants
    pooled = float(gaussian.log_determinants[0])
    return BoxM(
        **box_test(own, pooled, gaussian.counts - 1, gaussian.width),
        log_determinants=pd.Series(own, fit.group_index(), name="log_determinant"),
        pooled_log_determinant=pooled,
    )


def covariance(fit: Fit, group: Hashable) -> pd.DataFrame:
    """The matrix that the rule uses, except that a pooled rule gives a group's sample one."""
    estimates = fit.estimates
    if group is None:
        matrix = fit.pooled.covariances[0].matrix
    else:
        place = position_of("group", group, fit.groups)
        if not estimates.is_pooled or fit.data.moments.known:
            matrix = estimates.covariance_of(place).matrix
        elif estimates.counts[place] > 1:
            data = fit.data.of_columns(fit.classifier.columns)
            scatter = group_scatters(data, "A group's own covariance")[place]
            matrix = scatter / (estimates.counts[place] - 1)
        else:
            raise DiscriminantError(
                f"Group {group!r} has one row, so it has no covariance of its own. Use cov()."
            )
    return pd.DataFrame(matrix, fit.variable_index(), fit.variable_index(), copy=True)
