"""Cells in cell-fate coordinates: their scores on two or three types' axes."""

from collections.abc import Iterable, Iterator
from html import unescape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from sctop_core.compute.rows import Array
from sctop_core.errors import InputError
from sctop_core.figures.style import MUTED, PALE, PALETTE, control_range, figure, labels, text
from sctop_core.shapes import Controls

_MOST_SVG_POINTS = 3_000  # past this, only WebGL stays smooth
_MOST_POINTS = 200_000  # more would slow a browser down and show nothing new
_CAMERA = {"eye": {"x": 1.5, "y": 1.5, "z": 0.6}, "center": {"z": -0.2}}
_CONTROLS = {"name": "atlas cells<br>(5 to 95%)", "legendgroup": "controls"}

# The row positions of one trace's cells, and what sets that trace apart.
_Layer = tuple[Array, dict[str, Any]]


def coordinates(scores: pd.DataFrame, color: pd.Series, controls: Controls, caption: str) -> go.Figure:
    """`color` has a value for each row of `scores`. A point's `customdata` is its row position."""
    if scores.shape[1] not in (2, 3):
        raise InputError(f"A plot has 2 or 3 axes, but {scores.shape[1]} types were given. Name two or three.")
    drawn = np.sort(np.random.default_rng(0).permutation(len(scores))[:_MOST_POINTS]).astype(np.int32)
    if len(drawn) < len(scores):
        caption += f" · a random {len(drawn):,} of {len(scores):,} cells"
        scores, color = scores.iloc[drawn], color.iloc[drawn]
    axes = dict(zip("xyz", labels(scores.columns), strict=False))
    points = scores.to_numpy(np.float32)
    cells = np.array([text(cell) for cell in scores.index], dtype=object)
    scatter = go.Scatter3d if "z" in axes else go.Scattergl if len(scores) > _MOST_SVG_POINTS else go.Scatter
    size = float(np.clip(11 - 1.8 * np.log10(len(scores) + 1), 2.5, 10)) * (0.6 if "z" in axes else 1)
    position = "".join(f"<br>{name}: %{{{axis}:.2f}}" for axis, name in axes.items())

    traces = []
    for rows, layer in _gradient(color) if _is_continuous(color) else _categories(color, scores.columns):
        trace = scatter(
            **dict(zip(axes, points[rows].T, strict=True)),
            mode="markers",
            marker={"size": size, "opacity": 0.8},
            customdata=drawn[rows],
            hovertext=cells[rows],
        )
        traces.append(trace.update(layer, hovertemplate=f"<b>%{{hovertext}}</b>{position}{layer['hovertemplate']}"))

    ranges = {axis: control_range(controls[name]) for axis, name in zip(axes, scores, strict=False) if name in controls}
    layout: dict[str, Any]
    if "z" in axes:
        traces += _control_segments(ranges)
        # A 3D scene reads tags but not entities, so there a look-alike stands for the bracket.
        titles = _axis_titles(unescape(name).replace("<", "\u2039") for name in axes.values())
        layout = {"scene": {**titles, "aspectmode": "cube", "camera": _CAMERA}}
    else:
        layout = {**_axis_titles(axes.values()), "shapes": _control_bands(ranges)}
    legend = {"title": {"text": "" if _is_continuous(color) else text(color.name or "")}, "tracegroupgap": 0}
    return figure(traces, "Cell-fate coordinates", caption, height=600, legend=legend, showlegend=True, **layout)


def _axis_titles(names: Iterable[str]) -> dict[str, Any]:
    return {f"{axis}axis": {"title": {"text": f"{name} score"}} for axis, name in zip("xyz", names, strict=False)}


def _is_continuous(color: pd.Series) -> bool:
    """A few whole numbers are clusters, not amounts."""
    kind = color.dtype.kind
    return bool(kind == "f" or (kind in "iu" and color.nunique() > len(PALETTE)))


def _gradient(color: pd.Series) -> Iterator[_Layer]:
    values = color.to_numpy(np.float32, na_value=np.nan)
    rows = np.argsort(np.nan_to_num(values, nan=-np.inf), kind="stable")  # the highest are drawn last, on top
    name = text(color.name or "value")
    marker = {
        "color": values[rows],
        "colorscale": "Viridis",
        "colorbar": {"title": {"text": name}, "len": 0.8, "y": 0, "yanchor": "bottom", "thickness": 14},
    }
    hover = f"<br>{name}: %{{marker.color:.3~g}}<extra></extra>"
    yield rows, {"marker": marker, "showlegend": False, "hovertemplate": hover}


def _categories(color: pd.Series, axis_types: pd.Index) -> Iterator[_Layer]:
    """The axes' own types and then the commonest values get a colour each. More colours could not be told apart."""
    codes, values = pd.factorize(color)
    names = np.array(labels(values), dtype=object)
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    coloured = np.lexsort((-counts, ~values.isin(axis_types)))[: len(PALETTE)]

    others = np.flatnonzero((codes >= 0) & ~np.isin(codes, coloured))
    if others.size:
        style = _category(f"{len(names) - len(coloured):,} others", PALE, last=True)
        yield others, {**style, "text": names[codes[others]], "hovertemplate": "<extra>%{text}</extra>"}
    if (missing := np.flatnonzero(codes < 0)).size:
        yield missing, _category("no label", "#98a1ad", last=True)
    # Colours follow size alone, so that a type keeps its colour when the axes change.
    for code, colour in zip(sorted(coloured, key=lambda code: (-counts[code], code)), PALETTE, strict=False):
        yield np.flatnonzero(codes == code), _category(names[code], colour)


def _category(name: str, colour: str, *, last: bool = False) -> dict[str, Any]:
    hover = f"<extra>{name}</extra>"
    return {"name": name, "marker": {"color": colour}, "legendrank": 2 if last else 1, "hovertemplate": hover}


def _control_bands(ranges: dict[str, tuple[float, float, float]]) -> list[dict[str, Any]]:
    bands: list[dict[str, Any]] = []
    for axis, (low, _, high) in ranges.items():
        across = "y" if axis == "x" else "x"
        extent = {f"{axis}0": low, f"{axis}1": high, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
        style = {"type": "rect", "layer": "below", "fillcolor": "rgba(91, 102, 117, 0.1)", "line": {"width": 0}}
        bands.append({**extent, **style, **_CONTROLS, "showlegend": not bands})
    return bands


def _control_segments(ranges: dict[str, tuple[float, float, float]]) -> list[go.Scatter3d]:
    return [
        go.Scatter3d(
            **{other: [low, high] if other == axis else [0, 0] for other in "xyz"},
            **_CONTROLS,
            mode="lines",
            line={"color": MUTED, "width": 8},
            hoverinfo="skip",
            showlegend=index == 0,
        )
        for index, (axis, (low, _, high)) in enumerate(ranges.items())
    ]
