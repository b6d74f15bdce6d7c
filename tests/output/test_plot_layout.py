"""Labels and legends keep clear of each other, of the data and of other panels."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from matplotlib.text import Text
from pytest import approx

from dfdiscrim import discriminant


@pytest.fixture
def bunched():
    """Five sizes that grow together, so that their arrows nearly coincide."""
    random = np.random.default_rng(0)
    groups = np.arange(200) % 4
    size = random.normal(groups, 3)[:, None]
    shape = 0.3 * random.standard_normal((4, 5))[groups] + 0.3 * random.standard_normal((200, 5))
    data = pd.DataFrame(size + shape, columns=["head", "wing", "tail", "tarsus", "bill"])
    return discriminant("g ~ .", data.assign(g=groups))


def boxes_of_labels(ax):
    """Without the lines that join them to their points."""
    ax.figure.draw_without_rendering()
    return {label: Text.get_window_extent(label) for label in ax.texts if label.get_text()}


def assert_labels_are_clear(ax, count):
    boxes = boxes_of_labels(ax)
    assert len(boxes) == count
    for one, other in itertools.combinations(boxes.values(), 2):
        assert not one.overlaps(other)
    for box in boxes.values():
        assert all(ax.bbox.contains(*corner) for corner in box.corners())


@pytest.mark.parametrize("inches", [(3.3, 2.8), (7, 4.6), (14, 5), (5, 10)])
def test_each_label_is_its_own_arrows_at_any_size(bunched, inches):
    canonical = bunched.canonical()
    ax = canonical.plot()
    ax.figure.set_size_inches(inches)
    assert_labels_are_clear(ax, 5)
    boxes = boxes_of_labels(ax)
    tips = pd.DataFrame({label.get_text(): label.xy for label in boxes}).T
    stretch = tips.to_numpy() / canonical.structure.loc[tips.index].to_numpy()[:, :2]
    assert stretch == approx(abs(stretch[0, 0]))
    assert {text.xy for text in ax.texts if not text.get_text()} == {label.xy for label in boxes}
    lines = {label: label.arrow_patch.get_path() for label in boxes}
    for label, other in itertools.permutations(boxes, 2):
        assert not lines[label].intersects_bbox(boxes[other], filled=False)
        assert not lines[label].intersects_path(lines[other], filled=False)
        shaft = Path(ax.transData.transform([(0, 0), label.xy]))
        assert not shaft.intersects_bbox(boxes[other], filled=False)


def test_the_names_of_many_groups_do_not_collide(normal_frame):
    assert_labels_are_clear(discriminant("g ~ .", normal_frame([10] * 26, 4)).plot(), 26)


def test_specimens_at_one_spot_each_get_a_label(flies):
    new = pd.DataFrame({"trait1": 6.12, "trait2": 5.05}, index=["first", "second", "third"])
    assert_labels_are_clear(flies.plot(data=new), 3)


def test_a_label_that_the_user_moves_stays_put(bunched):
    ax = bunched.canonical().plot()
    label = ax.texts[-1]
    label.set_position((40, 40))
    ax.figure.draw_without_rendering()
    assert label.get_position() == (40, 40)


@pytest.mark.parametrize("layout", [None, "tight", "constrained"])
def test_legends_keep_to_their_panels_and_off_the_data(flies, iris, normal_frame, layout):
    many = discriminant("g ~ .", normal_frame([10] * 11, 4))
    figure, panels = plt.subplots(2, 2, figsize=(7, 6), layout=layout)
    plots = [many.plot, flies.plot, iris.plot_regions, iris.plot]
    for draw, ax in zip(plots, panels.flat):
        draw(ax=ax)
    figure.draw_without_rendering()
    for ax, other in itertools.permutations(panels.flat, 2):
        box = ax.get_legend().get_window_extent()
        assert not box.overlaps(other.bbox)
        assert not box.overlaps(other.yaxis.get_tightbbox())
        assert all(figure.bbox.contains(*corner) for corner in box.corners())
        for points in ax.collections:
            assert not box.count_contains(ax.transData.transform(points.get_offsets()))


def test_a_legend_takes_an_empty_corner_and_gives_back_the_room_beside(iris):
    small, large = (plt.subplots(figsize=inches)[1] for inches in [(4.5, 4.5), (8, 5)])
    for ax in (small, large):
        iris.plot(ax)
        ax.figure.draw_without_rendering()
    assert small.bbox.contains(*small.get_legend().get_window_extent().p1)
    whole = large.get_position(original=True).width
    assert large.get_position().width < 0.9 * whole
    large.get_legend().remove()
    large.figure.draw_without_rendering()
    assert large.get_position().width == approx(whole)
