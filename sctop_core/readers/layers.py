"""Chooses which of a file's matrices to rank."""

import re

from sctop_core.checks.limits import MAX_CELLS, MAX_FEATURES, check_limit
from sctop_core.errors import ReadError
from sctop_core.readers.contents import Layer
from sctop_core.readers.scales import Scale, judge_scale

# These hold a part of each gene's reads, or something derived from it.
_PARTIAL = re.compile(r"splice|ambiguous|spanning|nascent|mature|intron|velocity|ambient|^M[su]$|^fit_", re.IGNORECASE)


def check_sizes(layers: dict[str, Layer]) -> None:
    if not layers:
        raise ReadError("There is no expression matrix in it.")
    for layer in layers.values():
        cells, features = layer.matrix.shape
        if not cells or not features:
            raise ReadError(f"It is empty: {cells:,} cells x {features:,} genes.")
        check_limit(cells, MAX_CELLS, "cells", "Split the file.")
        check_limit(features, MAX_FEATURES, "features", "Save the gene expression alone.")


def layer_scale(name: str, layer: Layer) -> Scale:
    scale = judge_scale(layer.matrix.sample())
    # Scaling without centring leaves no negative value, but scanpy records the deviations that it divided by.
    marked_scaled = "scale" in name.lower() or (name == "X" and "std" in layer.features.columns)
    return Scale("scaled") if marked_scaled and scale.kind != "counts" and not scale.certain else scale


def choose_layer(layers: dict[str, Layer], asked: str | None) -> tuple[str, Scale]:
    """The usable matrix with the most features, and among equals the counts."""
    check_sizes(layers)
    if asked is not None:
        name = asked if asked in layers else {"raw.X": "raw", "raw/X": "raw"}.get(asked, asked.removeprefix("layers/"))
        if name not in layers:
            raise ReadError(f"It has no matrix {asked!r}. Choose with --layer (layer=): {', '.join(layers)}.")
        scale = layer_scale(name, layers[name])
        if not scale.usable:
            best = _best(layers)
            remedy = f"{best[0]} looks like {best[1].kind} values: use --layer {best[0]}." if best else _remedy(layers)
            raise ReadError(f"{_fault(name, scale)} {remedy}")
        return name, scale
    if best := _best(layers):
        return best
    faults = [_fault(name, layer_scale(name, layer)) for name, layer in layers.items() if not _PARTIAL.search(name)]
    raise ReadError(" ".join([*faults, _remedy(layers)]))


def _best(layers: dict[str, Layer]) -> tuple[str, Scale] | None:
    whole = [name for name in layers if not _PARTIAL.search(name)]
    whole.sort(key=lambda name: (name != "X", name != "counts", name != "raw", "count" not in name.lower()))
    for width in sorted({layers[name].matrix.shape[1] for name in whole}, reverse=True):
        usable = []
        for name in whole:
            if layers[name].matrix.shape[1] == width and (scale := layer_scale(name, layers[name])).usable:
                if scale == Scale("counts"):
                    return name, scale
                usable.append((name, scale))
        if usable:
            # What is left of kind "counts" holds only zeros and ones: a placeholder or a mask.
            return min(usable, key=lambda choice: choice[1].kind == "counts")
    return None


def _fault(name: str, scale: Scale) -> str:
    if scale.kind == "invalid":
        return f"{name} has NaN or infinite values."
    return f"{name} has negative or per-gene scaled values, which have lost the order of genes within a cell."


def _remedy(layers: dict[str, Layer]) -> str:
    partial = [name for name in layers if _PARTIAL.search(name)]
    others = f", or choose with --layer (layer=): {', '.join(partial)}" if partial else ""
    return f"Give counts or normalised values, logged or not{others}."
