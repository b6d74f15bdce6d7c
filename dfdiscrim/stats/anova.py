"""The F test of each column: on its own (one-way analysis of variance), and given the others."""

from typing import Any

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.moments.moments import Moments


def one_way(moments: Moments) -> dict[str, Array]:
    """Each column's analysis of variance."""
    q = len(moments.counts) - 1
    df = int(moments.df)
    ratio = moments.between_diagonal / moments.within_diagonal
    f, pvalues = f_test(ratio, q, df)
    return {
        "F": f,
        "df_num": np.full(len(ratio), q),
        "df_denom": np.full(len(ratio), df),
        "pvalue": pvalues,
        "wilks": 1 / (1 + ratio),
        "R2": ratio / (1 + ratio),
    }


def f_to_remove(
    precisions: Array, coefficients: Array, eigenvalues: Array, groups: int, df: float
) -> dict[str, Array]:
    """The test of what each column adds to all the others.

    `precisions` is the diagonal of inv(S), and `coefficients` are the canonical ones, columns x
    axes. A column's partial lambda is its entry of inv(W + B) over that of inv(W), and

        df inv(W + B) = inv(S) - coefficients diag(root / (1 + root)) coefficients'.
    """
    explained = np.square(coefficients) @ (eigenvalues / (1 + eigenvalues))
    unexplained = np.maximum(precisions - explained, np.finfo(float).epsneg * precisions)
    f, pvalues = f_test(explained / unexplained, groups - 1, df - len(precisions) + 1)
    return {"F_remove": f, "pvalue_remove": pvalues}


def f_test(ratio: Any, df_num: float, df_denom: float) -> tuple[Any, Any]:
    """F and its p-value, from a ratio of sums of squares or an array of them."""
    f = ratio * df_denom / df_num
    return f, scipy.special.fdtrc(df_num, df_denom, f)
