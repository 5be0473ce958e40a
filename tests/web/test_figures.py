import numpy as np
import pandas as pd
import pytest

from sctop_core import figures
from sctop_core.errors import InputError
from sctop_core.figures.style import PALETTE, labels

QUANTILES = np.linspace(0, 2, 21).tolist()


def cells(n_cells, types):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(rng.normal(size=(n_cells, len(types))), [f"c{i}" for i in range(n_cells)], types)
    return scores, scores.idxmax(axis=1).rename("label")


def markers(figure):
    return [trace for trace in figure.data if trace.mode == "markers"]


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize("coloring", ["labels", "gene", "clusters"])
def test_each_cell_is_drawn_once_at_its_scores(n_axes, coloring):
    scores, label = cells(500, [f"type {i}" for i in range(40)])
    colors = {"labels": label, "gene": scores.iloc[:, 5].copy(), "clusters": label.str[-1].astype("Int64")}
    color = colors[coloring]
    color.iloc[:7] = None

    figure = figures.coordinates(scores.iloc[:, :n_axes], color, {}, "toy@1")

    rows = np.concatenate([trace.customdata for trace in markers(figure)])
    assert sorted(rows) == list(range(500))
    for axis, column in zip("xyz"[:n_axes], scores, strict=False):
        drawn = np.concatenate([trace[axis] for trace in markers(figure)])
        np.testing.assert_allclose(drawn, scores[column].iloc[rows], rtol=1e-6)
    assert [cell for trace in markers(figure) for cell in trace.hovertext] == list(scores.index[rows])
    assert (len(figure.data) == 1) == (coloring == "gene")


def test_many_cells_and_types_use_webgl_and_few_colours_but_the_axes_keep_theirs():
    scores, label = cells(100_000, [f"type {i}" for i in range(200)])
    rarest = label.value_counts().index[-2:]

    figure = figures.coordinates(scores[rarest], label, {}, "toy@1")

    assert {trace.type for trace in figure.data} == {"scattergl"}
    assert len(figure.data) == len(PALETTE) + 1
    assert {*rarest, "180 others"} <= {trace.name for trace in figure.data}


def test_of_too_many_cells_a_stated_sample_is_drawn_with_its_row_positions():
    scores, label = cells(250_000, ["a", "b"])
    figure = figures.coordinates(scores, label, {}, "toy@1")
    assert figure.layout.title.subtitle.text == "toy@1 · a random 200,000 of 250,000 cells"
    assert sum(len(trace.x) for trace in figure.data) == 200_000
    for trace in figure.data:
        assert set(label.iloc[trace.customdata]) == {trace.name}


def test_the_controls_range_runs_from_the_5th_to_the_95th_percentile():
    scores, label = cells(20, ["a", "b"])
    [band] = figures.coordinates(scores, label, {"b": QUANTILES}, "toy@1").layout.shapes
    assert (band.y0, band.y1) == pytest.approx((0.1, 1.9))

    bars, ranges = figures.top_types(pd.Series({"a": 0.2, "b": 0.7}), {"a": QUANTILES}, "c0", "toy@1").data
    assert list(bars.y) == ["b", "a"]
    assert (ranges.y[0], ranges.x[0], ranges.error_x.array[0]) == ("a", 1, pytest.approx(0.9))


def test_one_axis_is_refused():
    with pytest.raises(InputError, match="2 or 3 axes"):
        figures.coordinates(*cells(5, ["a"]), {}, "toy@1")


def test_confusion_is_coloured_by_the_share_of_each_true_type():
    counts = pd.DataFrame([[90, 10, 0], [1, 3, 0], [0, 0, 0]], list("abc"), list("abc"))
    [heatmap] = figures.confusion(counts, "toy@1").data
    np.testing.assert_allclose(heatmap.z, [[0.9, 0.1, 0], [0.25, 0.75, 0], [0, 0, 0]])
    np.testing.assert_array_equal(heatmap.customdata, counts)


def test_reliability_sets_accuracy_against_confidence_where_there_is_one():
    bins = pd.DataFrame({"confidence": [0.55, 0.97], "accuracy": [0.4, 0.99], "cells": [10, 900]})
    _, points = figures.reliability(bins, "toy@1").data
    assert (list(points.x), list(points.y)) == ([0.55, 0.97], [0.4, 0.99])
    with pytest.raises(InputError, match="gives no confidence"):
        figures.reliability(bins[:0], "toy@1")


def test_similar_types_stand_side_by_side_with_their_own_values():
    frame = pd.DataFrame([[1, 0.1, 0.9], [0.1, 1, 0.2], [0.9, 0.2, 1]], list("abc"), list("abc"))
    [heatmap] = figures.similarity(frame, "toy@1").data
    assert abs(heatmap.x.index("a") - heatmap.x.index("c")) == 1
    np.testing.assert_allclose(heatmap.z, frame.loc[list(heatmap.y), list(heatmap.x)])


def test_long_names_are_shortened_only_while_they_stay_distinct():
    twins = [f"{'a' * 30}{middle}{'z' * 30}" for middle in "12"]
    assert labels([*twins, "b" * 60]) == [*twins, f"{'b' * 22}…{'b' * 22}"]
