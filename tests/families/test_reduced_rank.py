"""The linear rule on the first canonical axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special

from dfdiscrim import DiscriminantError, datasets, discriminant
from dfdiscrim.families import Normal


def test_iris_on_one_axis_agrees_with_mass():
    fit = discriminant("species ~ .", datasets.load_iris(), family=Normal(axes=1))
    versicolor = fit.predict_proba()["versicolor"].iloc[[70, 133]]
    assert_allclose(versicolor, [0.5861033, 0.4887628], atol=1e-7)


@pytest.mark.parametrize(("width", "shrinkage"), [(6, 0), (90, 0.5)])
def test_it_is_the_nearest_centroid_on_those_axes(normal_frame, width, shrinkage):
    data = normal_frame([9, 12, 15, 20, 11], width, spread=0.4)
    scores = discriminant("g ~ .", data, shrinkage=shrinkage).canonical().scores()
    scores = scores[["LD1", "LD2"]]
    centroids = scores.groupby(data.g).mean().to_numpy()
    distances = np.square(scores.to_numpy()[:, None] - centroids).sum(axis=2)
    fit = discriminant("g ~ .", data, family=Normal(axes=2), shrinkage=shrinkage)
    assert_allclose(fit.predict_proba(), special.softmax(-distances / 2, axis=1), atol=1e-10)


def test_means_and_tests_are_those_of_the_data(iris):
    fit = discriminant("species ~ .", datasets.load_iris(), family=Normal(axes=1))
    assert_frame_equal(fit.means, iris.means)
    assert_frame_equal(fit.manova(), iris.manova())


def test_all_the_axes_give_the_linear_rule(iris):
    fit = discriminant("species ~ .", datasets.load_iris(), family=Normal(axes=2))
    assert_frame_equal(fit.predict_proba(loo=True), iris.predict_proba(loo=True))


@pytest.mark.parametrize(
    ("axes", "options", "message"),
    [
        (0, {}, "at least 1"),
        (1.5, {}, "whole number"),
        (3, {}, "at most 2"),
        (1, {"covariance": "separate"}, "linear rule"),
    ],
)
def test_axes_are_checked(axes, options, message):
    with pytest.raises(DiscriminantError, match=message):
        discriminant("species ~ .", datasets.load_iris(), family=Normal(axes), **options)
