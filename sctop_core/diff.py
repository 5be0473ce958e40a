"""What changed between two bases."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.basis import Basis
from sctop_core.genes import match_genes
from sctop_core.genes.tables import TABLED_SPECIES
from sctop_core.parallel import Progress
from sctop_core.readers import read
from sctop_core.rows import Array

_GENES_SHOWN = 20


def diff(old: Basis, new: Basis, on: Any = None, **options: Any) -> dict[str, Any]:
    """As JSON. With `on`, also which of those cells change label; `options` are then for reading and scoring."""
    old_recipe, new_recipe = old.recipe.model_dump(mode="json"), new.recipe.model_dump(mode="json")
    shared_types = [name for name in new.types if name in old.types]
    old_genes, new_genes = old.gene_list.take(old.axes.used), new.gene_list.take(new.axes.used)
    match = match_genes(old_genes, new_genes, orthologs={old_genes.species, new_genes.species} == set(TABLED_SPECIES))
    added, removed = new_genes.names.delete(match.reference), old_genes.names.delete(match.query)
    old_columns, new_columns = old.xi.iloc[match.query], new.xi.iloc[match.reference]
    old_data, new_data = ([_identify(data) for data in basis.provenance["datasets"]] for basis in (old, new))
    return {
        "old": old.reference,
        "new": new.reference,
        "identical": old.digest == new.digest,
        "recipe": {
            key: _change(old_recipe[key], value) for key, value in new_recipe.items() if old_recipe[key] != value
        },
        "datasets": _change(old_data, new_data) if old_data != new_data else None,
        "types": {
            "added": [name for name in new.types if name not in old.types],
            "removed": [name for name in old.types if name not in new.types],
            "shared": shared_types,
        },
        "genes": {
            "shared": len(match),
            "added": len(added),
            "removed": len(removed),
            "first_added": added[:_GENES_SHOWN].tolist(),
            "first_removed": removed[:_GENES_SHOWN].tolist(),
        },
        "metrics": _metrics(old, new, shared_types),
        "columns": {
            name: _movement(old_columns[name].to_numpy(), new_columns[name].to_numpy()) for name in shared_types
        },
        "cells": None if on is None else _relabelled(old, new, on, **options),
    }


def largest_differences(stored: Basis, rebuilt: Basis) -> dict[str, float]:
    """For each array, the largest difference as a share of its largest value: infinite if genes or types differ."""
    differences = {}
    for name, attribute in (("xi", "xi"), ("eta", "eta"), ("A", "overlap")):
        a, b = getattr(stored, attribute), getattr(rebuilt, attribute)
        is_aligned = a.index.equals(b.index) and a.columns.equals(b.columns)
        differences[name] = float(np.abs(a.values - b.values).max() / np.abs(a.values).max()) if is_aligned else np.inf
    return differences


def _change(old: Any, new: Any) -> dict[str, Any]:
    return {"old": old, "new": new}


def _identify(dataset: dict[str, Any]) -> dict[str, Any]:
    return {"name": dataset["name"], "sha256": dataset["sha256"]}


def _movement(old: Array, new: Array) -> dict[str, float | None]:
    """On the shared genes: the cosine of the two columns, and their distance over the old one's length."""
    old, new = old.astype(np.float64), new.astype(np.float64)
    if not old.any() or not new.any():
        return {"cosine": None, "distance": None}
    cosine = old @ new / np.sqrt((old @ old) * (new @ new))
    return {"cosine": float(min(cosine, 1)), "distance": float(np.linalg.norm(new - old) / np.linalg.norm(old))}


def _metrics(old: Basis, new: Basis, shared_types: list[str]) -> dict[str, Any] | None:
    """Merging hard types raises the overall figures by itself, so `f1_shared` is over the types that both have."""
    if old.metrics is None or new.metrics is None:
        return None
    f1 = pd.DataFrame(_change(old.metrics.per_type["f1"], new.metrics.per_type["f1"])).loc[shared_types].dropna()
    overall = {
        key: _change(getattr(old.metrics, key), getattr(new.metrics, key)) for key in ("split", "top1", "f1_macro")
    }
    return overall | {"f1_shared": f1.mean().to_dict() if len(f1) else None, "f1": f1.to_dict("index")}


def _relabelled(
    old: Basis,
    new: Basis,
    on: Any,
    *,
    orthologs: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
    **read_options: Any,
) -> dict[str, Any]:
    data = read(on, **read_options)

    def labels(basis: Basis) -> Array:
        calls = (
            part.calls for part in basis.score_chunks(data, orthologs=orthologs, progress=progress, executor=executor)
        )
        return np.concatenate(
            [part["label"].where(part["status"] == "ok", "(" + part["status"] + ")") for part in calls]
        )

    cells = pd.DataFrame({"cell": data.cells, "from": labels(old), "to": labels(new)})
    changed = cells[cells["from"] != cells["to"]]
    moves = changed.groupby(["from", "to"])["cell"].agg(cells="size", ids=list).sort_values("cells", ascending=False)
    return {"total": len(cells), "changed": len(changed), "moves": moves.reset_index().to_dict("records")}
