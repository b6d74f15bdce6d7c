"""Moments as JSON, and back."""

from typing import Any

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.covariance import correlation_of
from dfdiscrim.moments.moments import DenseScatter, FactoredScatter, Moments, Scatter
from dfdiscrim.storage.fields import (
    read_array,
    read_flag,
    read_object,
    read_packed,
    require,
    write_packed,
)


def write_moments(moments: Moments) -> dict[str, Any]:
    scatter = moments.scatter
    if isinstance(scatter, FactoredScatter):
        written: Any = {"factors": [write_packed(_eigen_factor(root)) for root in scatter.roots]}
    else:
        written = scatter.matrices.tolist()
    return {
        "counts": None if moments.known else moments.counts.tolist(),
        "means": moments.means.tolist(),
        "scatter": written,
        "iterated": moments.iterated,
    }


def read_moments(data: Any, groups: int, width: int) -> Moments:
    data = read_object(data, ("counts", "means", "scatter", "iterated"))
    counts = np.full(groups, np.inf)
    if data["counts"] is not None:
        counts = read_array(data["counts"], (groups,), 1, 1e18)
    require((counts == np.floor(counts)).all(), "the counts")
    read_scatter = _read_factored if isinstance(data["scatter"], dict) else _read_dense
    return Moments(
        counts,
        read_array(data["means"], (groups, width), -1e140, 1e140),
        read_scatter(data["scatter"], groups, width),
        read_flag(data["iterated"]),
    )


def _eigen_factor(root: Array) -> Array:
    """The scatter's eigenvectors times the roots of its eigenvalues, on the correlation scale.

    It has the same product with itself as the root, whose lines are the residuals of the rows.
    """
    lengths = np.sqrt(np.einsum("rp,rp->p", root, root))
    scaled = root / np.where(lengths > 0, lengths, 1)
    return np.linalg.eigh(scaled @ scaled.T)[1].T @ root


def _read_dense(data: Any, groups: int, width: int) -> Scatter:
    by_group = len(data) == groups
    matrices = read_array(data, (groups if by_group else 1, width, width))
    for matrix in matrices:
        correlation = correlation_of(matrix + 1e-290 * np.eye(width))
        require(np.allclose(correlation, correlation.T), "the scatter")
        require((np.abs(correlation) < 1.001).all(), "the scatter")
    return DenseScatter(matrices, by_group)


def _read_factored(data: Any, groups: int, width: int) -> Scatter:
    roots = list(map(read_packed, read_object(data, ("factors",))["factors"]))
    require(len(roots) in (1, groups), "the scatter")
    root = np.vstack(roots)
    require(root.shape[1:] == (width,) and np.abs(root).max() < 1e150, "the scatter")
    owners = np.repeat(np.arange(groups), list(map(len, roots))) if len(roots) > 1 else None
    return FactoredScatter(root, owners, groups)
