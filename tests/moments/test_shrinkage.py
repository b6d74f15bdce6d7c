"""Shrinkage, pooling and wide data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.covariance import ledoit_wolf_shrinkage

from dfdiscrim import (
    DiscriminantError,
    discriminant,
)


def test_shrinkage_is_ledoit_and_wolfs_on_the_correlation_scale(uneven):
    values = uneven[list("uvw")]
    residuals = values - values.groupby(uneven.g).transform("mean")

    def intensity(rows):
        return ledoit_wolf_shrinkage(rows / rows.std(ddof=0))

    fit, plain = (
        discriminant("g ~ u + v + w", uneven, shrinkage="auto"),
        discriminant("g ~ u + v + w", uneven),
    )
    assert fit.shrinkage == approx(intensity(residuals))
    assert_allclose(fit.cov(), plain.cov() * (1 - fit.shrinkage * (1 - np.eye(3))))
    separate = discriminant("g ~ u + v + w", uneven, shrinkage="auto", covariance="separate")
    assert_allclose(separate.shrinkage, residuals.groupby(uneven.g).apply(intensity))
    blended = discriminant("g ~ u + v + w", uneven, covariance="separate", pooling=0.3)
    assert_allclose(blended.cov("d"), 0.7 * plain.cov("d") + 0.3 * plain.cov())


def test_wide_data(normal_frame):
    data = normal_frame([12, 15], 150, 0.25)
    fit = discriminant("g ~ .", data, shrinkage="auto")
    refits = [
        discriminant("g ~ .", data.drop(index=row), shrinkage="auto").distances(data.loc[row])
        for row in range(3)
    ]
    assert_allclose(fit.distances(loo=True)[:3], pd.concat(refits))
    folds = np.arange(27) % 3
    expected = sum(
        discriminant("g ~ .", data[folds != f], shrinkage="auto")
        .error_rates(data=data[folds == f])
        .confusion
        for f in range(3)
    )
    assert fit.error_rates(folds=folds).confusion.equals(expected)
    assert "does not hold for a shrunk covariance" in str(fit.summary())
    for method in (fit.hotelling, fit.manova, fit.box_m):
        with pytest.raises(DiscriminantError, match="shr"):
            method()
