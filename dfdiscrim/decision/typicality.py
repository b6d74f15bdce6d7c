"""How far out in a group a row lies: the chance that a new member lies further out."""

from dataclasses import dataclass

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.decision.scores import Scores
from dfdiscrim.moments.gaussian import Distances
from dfdiscrim.moments.sample import of_group


def with_remoteness(
    scores: Scores, judged: Distances, given: Distances | None, stretch: Array | None
) -> Scores:
    """Add the statistic for the `judged` columns, given some of them, and its degrees of freedom.

    For a new member of a classical model at the squared distance d on p columns, of which e is
    its distance on the q given ones,

        (d - e) / (1 + 1/n + e/df) (df - p + 1) / (df (p - q))

    is F on p - q and df - p + 1 degrees of freedom (Rao's test for additional information). A
    regularised model has a `stretch` (1 or groups x 1), the distance that it expects for each
    column, and gets (d - e) / ((1 + 1/n) (p - q) stretch).
    """
    excess = judged.squared
    explained: Array | float = 0.0
    width = judged.width
    if given is not None:
        explained = given.squared
        excess = np.maximum(excess - explained, 0)
        width = width - given.width
    spare: Array | float = np.inf
    if stretch is None:
        df = judged.df
        divisor = np.maximum(width, 1) * (1 + 1 / judged.counts + explained / df)
        if np.isfinite(df).all():
            spare = np.maximum(df - judged.width + 1, 1)
            divisor = divisor * df / spare
    else:
        divisor = np.maximum(width, 1) * (1 + 1 / judged.counts) * stretch
    return scores._replace(
        remoteness=np.where(width > 0, excess / divisor, 0),
        df_num=np.broadcast_to(np.maximum(width, 1.0), excess.shape),
        df_denom=np.broadcast_to(spare, excess.shape),
    )


@dataclass(frozen=True, eq=False)
class FittedLaw:
    """A scaled F law of the remoteness. Each array has one entry for each group.

    On w columns, remoteness / `scale` is F on 1 / (1/w + `unevenness`) and 1 / `heaviness`
    degrees of freedom. The first falls below w when a few directions hold most of the distance,
    and the second is finite when the tails are heavier than the normal's.

    The law is itself an estimate. Its scale rests on `scale_df` rows, which lowers the second
    degrees of freedom. Its spread rests on `spread_df` rows, so a tail area is carried from the
    normal law to Student's, as in a prediction interval.
    """

    scale: Array
    unevenness: Array
    heaviness: Array
    scale_df: Array
    spread_df: Array

    def tail(self, remoteness: Array, width: Array, groups: Array) -> Array:
        """`groups` are codes that broadcast against the other two."""
        per_df_num = 1 / width + self.unevenness[groups]
        per_df_denom = self.heaviness[groups]
        per_df_denom = per_df_denom + (per_df_num + per_df_denom) / self.scale_df[groups]
        area = f_tail(remoteness / self.scale[groups], 1 / per_df_num, 1 / per_df_denom)
        area = scipy.special.stdtr(self.spread_df[groups], scipy.special.ndtri(area))
        return np.asarray(area)


@dataclass(frozen=True, eq=False)
class Tails:
    """The law of the remoteness: a `fitted` one, or else the F law that comes with the scores."""

    fitted: FittedLaw | None = None

    def of_all(self, scores: Scores) -> Array:
        """The typicality for every group, groups x rows."""
        groups = np.arange(len(scores.log_densities))[:, None]
        return self._tail(*_statistic(scores), groups)

    def of_one(self, scores: Scores, groups: Array) -> Array:
        """The typicality of each row for the one group given."""
        remoteness, df_num, df_denom = (of_group(values, groups) for values in _statistic(scores))
        return self._tail(remoteness, df_num, df_denom, groups)

    def atypical(self, scores: Scores, least: float) -> Array:
        """Which rows are less typical than `least` of every group. The nearest settles most."""
        remoteness = _statistic(scores)[0]
        far = self.of_one(scores, remoteness.argmin(axis=0)) < least
        far[far] = self.of_all(scores.where(far)).max(axis=0) < least
        return far

    def _tail(self, remoteness: Array, df_num: Array, df_denom: Array, groups: Array) -> Array:
        if self.fitted is None:
            return f_tail(remoteness, df_num, df_denom)
        return self.fitted.tail(remoteness, df_num, groups)


def f_tail(statistic: Array, df_num: Array, df_denom: Array) -> Array:
    """The upper tail of F, which for an infinite `df_denom` is chi-square's."""
    if np.isinf(df_denom).all():
        return scipy.special.chdtrc(df_num, df_num * statistic)
    return scipy.special.fdtrc(df_num, df_denom, statistic)


def _statistic(scores: Scores) -> tuple[Array, Array, Array]:
    assert scores.remoteness is not None
    assert scores.df_num is not None
    assert scores.df_denom is not None
    return scores.remoteness, scores.df_num, scores.df_denom
