"""Maps of what predict decides, over two columns or two canonical axes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant, from_statistics, load


def cells(ax, step=7):
    """The x, y and colour of a lattice of the map's cells."""
    image = ax.images[0].get_array()
    left, right, bottom, top = ax.images[0].get_extent()
    across = np.linspace(left, right, image.shape[1])[::step]
    up = np.linspace(bottom, top, image.shape[0])[::step]
    x, y = np.meshgrid(across, up)
    colours = np.unique(image[::step, ::step].reshape(-1, 4), axis=0, return_inverse=True)[1]
    return x.ravel(), y.ravel(), colours.ravel()


def assert_one_colour_to_an_outcome(colours, predicted):
    pairs = pd.DataFrame({"colour": colours, "outcome": predicted}).drop_duplicates()
    assert len(pairs) > 1
    assert pairs.colour.is_unique
    assert pairs.outcome.is_unique


def test_regions_are_those_of_predict(uneven):
    fit = discriminant("g ~ u + exp(v) + w + f", uneven, costs=[1, 3, 1, 2], doubt=0.3)
    ax = fit.plot_regions("v", "u")
    v, u, colours = cells(ax)
    predicted = fit.predict({"u": u, "v": v, "w": uneven.w.mean(), "f": uneven.f.mode()[0]})
    assert_one_colour_to_an_outcome(colours, predicted)
    assert f"w = {uneven.w.mean():.4g}" in ax.get_title("left")
    with pytest.raises(DiscriminantError, match="numeric predictor"):
        fit.plot_regions("f")


def test_hold_sets_the_other_columns(uneven):
    fit = discriminant("g ~ u + v + w", uneven, covariance="separate")
    w, u, colours = cells(fit.plot_regions("w", "u", hold={"v": 1.5}))
    assert_one_colour_to_an_outcome(colours, fit.predict({"u": u, "v": 1.5, "w": w}))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (4, {"priors": [0.1, 0.2, 0.3, 0.4], "costs": [4, 1, 2, 1]}),
        (4, {"doubt": 0.05}),
        (4, {"covariance": "separate"}),
        (4, {"family": "predictive", "covariance": "separate"}),
        (4, {"family": "robust"}),
        (4, {"family": "kernel", "doubt": 0.1}),
        (300, {"shrinkage": 0.5, "doubt": 0.1}),
        (300, {"shrinkage": 0.5, "covariance": "separate", "pooling": 0.5}),
    ],
)
@pytest.mark.usefixtures("two_threads")
def test_the_territorial_map_is_what_predict_decides(normal_frame, columns, options):
    fit = discriminant("g ~ .", normal_frame([40] * 4, columns, 2 / columns**0.5), **options)
    ax = fit.plot_regions("LD3", "LD1", hold={"LD2": 0.5})
    third, first, colours = cells(ax)
    scores = np.column_stack([first, np.full(len(first), 0.5), third])
    canonical = fit.canonical()
    # The structure is in proportion to S A, whose columns move one score and no other.
    steps = canonical.structure * canonical.standardized / canonical.coefficients
    rows = pd.DataFrame(scores @ steps.to_numpy().T, columns=steps.index) + fit.means.mean()
    assert canonical.scores(rows).to_numpy() == approx(scores)
    assert_one_colour_to_an_outcome(colours, fit.predict(rows))


def test_the_territories_of_a_model_without_rows_hold_their_centroids(iris):
    ax = from_statistics(iris.means, iris.cov(), iris.counts).plot_regions("LD1")
    x, y, colours = cells(ax)
    centroids = iris.canonical().centroids.to_numpy()
    nearest = np.hypot(x - centroids[:, :1], y - centroids[:, 1:]).argmin(axis=0)
    assert_one_colour_to_an_outcome(colours, nearest)


def test_a_loaded_model_maps_a_factor_at_a_given_level(normal_frame, tmp_path):
    data = normal_frame([40] * 3, 2).assign(f=["u", "v"] * 60)
    discriminant("g ~ x0 + x1 * f", data).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    with pytest.raises(DiscriminantError, match="hold="):
        model.plot_regions()
    x0, x1, colours = cells(model.plot_regions(hold={"f": "v"}))
    assert_one_colour_to_an_outcome(colours, model.predict({"x0": x0, "x1": x1, "f": "v"}))


def test_a_predictor_named_like_an_axis_wins(uneven):
    data = uneven.rename(columns={"u": "LD1", "v": "LD2"})
    ax = discriminant("g ~ LD1 + LD2 + w", data).plot_regions("LD1", "LD2")
    own = data[data.g == min(data.g)][["LD1", "LD2"]].to_numpy()
    assert np.asarray(ax.collections[0].get_offsets()) == approx(own)


def test_among_many_groups_regions_are_named(normal_frame):
    fit = discriminant("g ~ .", normal_frame([10] * 9, 2, spread=3))
    names = fit.plot_regions().texts
    assert len(names) > 6
    for name in names:
        assert fit.predict(dict(zip(["x0", "x1"], name.xy))).item() == name.get_text()


def test_axes_that_do_not_exist_are_refused(flies, iris):
    with pytest.raises(DiscriminantError, match="only LD1"):
        flies.plot_regions("LD1", "LD2")
    with pytest.raises(DiscriminantError, match="'LD3', which is not a canonical axis"):
        iris.plot_regions("LD1", "LD3")
    with pytest.raises(DiscriminantError, match="two different"):
        iris.plot_regions("LD1", "LD1")


def test_a_robust_fit_holds_a_column_of_integers_beside_a_factor(normal_frame):
    data = normal_frame([30, 30], 2).assign(age=np.arange(60) % 7, site=["a", "b"] * 30)
    of_integers, of_floats = (
        discriminant("g ~ .", frame, family="robust").plot_regions("x0", "x1")
        for frame in (data, data.astype({"age": float}))
    )
    assert np.array_equal(of_integers.images[0].get_array(), of_floats.images[0].get_array())
