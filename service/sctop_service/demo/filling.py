"""Fills the demo's registry through the client, as a user would. Running it again repeats only the scoring."""

from typing import Any

from sctop_client import Registry
from sctop_core import read
from sctop_service.demo import ATLAS, QUERY

NAME = "pancreas"
_ABOUT: dict[str, Any] = {
    "description": "Endocrine, exocrine and stromal cells of the adult human pancreas, from three donors (inDrop). "
    "This is a small cut of the study, made for the demo.",
    "tissue": "pancreas",
    "license": "Public GEO deposit",
    "citation": "Baron et al. 2016, GEO accession GSE84133. The cells were labelled by its authors.",
}
_STELLATE = {"stellate": ["activated_stellate", "quiescent_stellate"]}


def fill(registry: Registry) -> dict[str, Any]:
    """What a visitor has changed since the last run, such as an alias or a withdrawal, is left as it is."""
    first = registry.build(NAME, ATLAS, label="cell_type", group_by="donor")
    second = registry.derive(first["reference"], merge=_STELLATE, reason="Two states of one type are merged")
    if not registry.basis(NAME)["citation"]:
        registry.edit(NAME, **_ABOUT)
    for version in (first, second):
        if version["state"] == "draft":
            registry.publish(version["reference"])
    if not first["validations"]:
        registry.validate(first["reference"], QUERY, label="cell_type")
    if not second["validations"]:
        merged = {old: new for new, olds in _STELLATE.items() for old in olds}
        registry.validate(second["reference"], QUERY, label="cell_type", label_map=merged)
    if second["state"] == "draft":
        registry.alias(NAME, "prod", second["number"])
    return {
        "version": registry.show(first["reference"]),
        "curated": registry.show(second["reference"]),
        "query": _agreement(registry, first["reference"]),
    }


def _agreement(registry: Registry, reference: str) -> dict[str, Any]:
    """With the authors' labels, on the donor that the basis has not seen."""
    calls = registry.score(reference, QUERY).calls
    truth = read(QUERY).column("cell_type").astype(str)
    counts = calls[[]].assign(cells=1, agreeing=calls["best"] == truth, flagged=calls["status"] != "ok")
    per_type = counts.groupby(truth.rename("type")).sum().reset_index().to_dict("records")
    return {"cells": len(calls), "agreement": float(counts["agreeing"].mean()), "types": per_type}
