"""A basis is a view of its bundle, so one that was just built and one that was loaded cannot differ."""

import copy
import json
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from sctop_core import explain
from sctop_core.bundle import Bundle
from sctop_core.calibration import Calibration
from sctop_core.contents import cosines, read_array, read_axes, read_json
from sctop_core.controls import Controls
from sctop_core.depth import Depth
from sctop_core.errors import InputError
from sctop_core.explanation import Explanation
from sctop_core.genes import GENE_TABLES, GeneList
from sctop_core.metrics import Metrics
from sctop_core.parallel import Progress, Runner
from sctop_core.query import Query, align
from sctop_core.readers import read
from sctop_core.result import Result
from sctop_core.stream import ScoreStream
from sctop_core.version import __version__

if TYPE_CHECKING:
    from sctop_core.recipe import Recipe

_CACHED_GENE_LISTS = 8


class Basis:
    """Reference cell types to score against. `build` and `load` make one."""

    def __init__(self, bundle: Bundle) -> None:
        manifest, document = json.loads(bundle.manifest), read_json(bundle, "basis.json")
        self._bundle = bundle
        self._recipe: dict[str, Any] = manifest["recipe"]
        self._types: list[dict[str, Any]] = document["types"]
        self.provenance: dict[str, Any] = manifest["provenance"]
        self.report: dict[str, Any] = document["report"]
        self.controls: Controls = document["controls"]
        self.depth = Depth(**document["depth"]) if document["depth"] else None
        self.method: str = self._recipe["method"]
        self.tau: float = self._recipe["tau"]
        self.is_panel = self._recipe["panel"] is not None
        self.types: list[str] = [kind["name"] for kind in self._types]
        self.ontology_ids = {kind["name"]: kind["ontology_id"] for kind in self._types if kind["ontology_id"]}
        self.gene_list = GeneList.from_json(read_json(bundle, "genes.json"))
        self.axes = read_axes(bundle, self.types, self._recipe)
        self.calibration = Calibration.from_json(document["calibration"]) if document["calibration"] else None
        self.detection = read_array(bundle, "detection") if self.calibration else None
        self.stored_eta = read_array(bundle, "eta")
        self.alignment = lru_cache(_CACHED_GENE_LISTS)(partial(align, self))
        self.name: str | None = None
        self.version: int | None = None
        self.notice: str | None = None

    def named(self, name: str, version: int, notice: str | None = None) -> Self:
        """The same basis, whose results name it as a version of a registry."""
        named = copy.copy(self)
        named.name, named.version, named.notice = name, version, notice
        return named

    @property
    def digest(self) -> str:
        return self._bundle.digest

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}" if self.name else f"sha256:{self.digest[:12]}"

    @property
    def identity(self) -> dict[str, Any]:
        """What every result says of the basis and the software behind it."""
        basis = {key: getattr(self, key) for key in ("reference", "name", "version", "digest", "method", "notice")}
        return basis | {"software": f"sctop-registry {__version__}", "gene_tables": GENE_TABLES}

    @cached_property
    def recipe(self) -> Recipe:
        from sctop_core.recipe import parse_recipe

        return parse_recipe(self._recipe)

    @cached_property
    def metrics(self) -> Metrics | None:
        """From the build's own validation. An imported basis has none."""
        document = read_json(self._bundle, "metrics.json")
        return Metrics.from_json(document) if document else None

    @property
    def genes(self) -> pd.Index:
        return self.gene_list.names[self.axes.used]

    @property
    def xi(self) -> pd.DataFrame:
        return pd.DataFrame(self.axes.xi, self.genes, self.types, copy=True)

    @property
    def eta(self) -> pd.DataFrame:
        return pd.DataFrame(self.stored_eta, self.types, self.genes, copy=True)

    @property
    def overlap(self) -> pd.DataFrame:
        """The matrix A: xi' xi over the number of genes."""
        return pd.DataFrame(read_array(self._bundle, "A"), self.types, self.types, copy=True)

    @property
    def similarity(self) -> pd.DataFrame:
        """The cosine form of A."""
        return pd.DataFrame(cosines(read_array(self._bundle, "A")), self.types, self.types)

    @property
    def f_values(self) -> pd.Series | None:
        """ANOVA's F for every gene of the reference, where genes were selected by it."""
        if "F.npy" not in self._bundle.contents:
            return None
        return pd.Series(read_array(self._bundle, "F"), self.gene_list.names, name="F", copy=True)

    def summary(self) -> dict[str, Any]:
        """Everything but the arrays, as JSON."""
        types = [
            kind
            | {
                "top_genes": self.top_genes(kind["name"], 10).index.tolist(),
                "control": self.controls.get(kind["name"], [])[1::9] or None,  # the 5th, 50th and 95th percentiles
            }
            for kind in self._types
        ]
        return {
            "method": self.method,
            "species": self.gene_list.species,
            "n_cells": sum(kind["cells"] or 0 for kind in types),
            "n_genes": len(self.axes.used),
            "types": types,
            "metrics": read_json(self._bundle, "metrics.json"),
            "recipe": self._recipe,
            "provenance": self.provenance,
            "report": self.report,
        }

    def save(self, folder: str | os.PathLike[str]) -> str:
        """Writes the bundle, and returns its digest."""
        self._bundle.write(folder)
        return self.digest

    def prepare(self, query: Any, *, orthologs: bool = False, **read_options: Any) -> Query:
        data = read(query, **read_options)
        return Query(data, self.alignment(data.gene_list, orthologs))

    def score(self, query: Any, **options: Any) -> Result:
        """Scores a path, what `read` returns, an AnnData or a DataFrame.

        `by` scores the groups of a cell column instead of cells. `tau` replaces the basis's threshold. `orthologs`
        maps between human and mouse. `controls`, with `controls_label`, are cells to compare with instead of the
        basis's own. `percentile` adds where each top score stands among the controls of its type, as `controls` does
        too. `progress`, `executor` and the options of `read` are taken too.
        """
        return self.score_chunks(query, **options).whole()

    def score_chunks(self, query: Any, **options: Any) -> ScoreStream:
        """Like `score`, but part by part, so that memory does not grow with the file."""
        return ScoreStream(self, query, **options)

    def explain(
        self,
        query: Any,
        *,
        cell: str | int | None = None,
        group: tuple[str, str] | None = None,
        type: str | None = None,
        versus: str | None = None,
        top: int = 20,
        **options: Any,
    ) -> Explanation:
        """Like `Result.explain`, without scoring the other cells."""
        prepared = self.prepare(query, **options)
        return explain.explain(self, prepared, cell=cell, group=group, type=type, versus=versus, top=top)

    def top_genes(self, type: str, top: int = 20) -> pd.DataFrame:
        """The genes whose expression raises a type's score most."""
        return explain.top_genes(self, type, top)

    def marker_ranks(self, type: str, genes: Iterable[str]) -> pd.DataFrame:
        """Where known markers rank among a type's predictive genes."""
        return explain.marker_ranks(self, type, genes)

    def validate(
        self,
        data: Any,
        *,
        label: str,
        label_map: Mapping[str, str | None] | None = None,
        progress: Progress | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> Metrics:
        """Tests the basis on independent labelled cells. `label_map` turns their labels into its types."""
        from sctop_core.validation import validate_on

        runner = Runner(executor, progress).during("Validating", 0, 1)
        return validate_on(self.prepare(data, **options), label, label_map or {}, self.tau, runner)

    def plot_confusion(self) -> Any:
        return _figures().confusion(self._require_metrics(), caption=self.reference)

    def plot_f1(self) -> Any:
        return _figures().f1_per_type(self._require_metrics(), caption=self.reference)

    def plot_reliability(self) -> Any:
        return _figures().reliability(self._require_metrics(), caption=self.reference)

    def plot_similarity(self) -> Any:
        return _figures().similarity(self.similarity, caption=self.reference)

    def _require_metrics(self) -> Metrics:
        if self.metrics is None:
            raise InputError(f"{self.reference} was imported, so it has no cross-validation. Use `sctop validate`.")
        return self.metrics

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Basis, (self._bundle,), {"name": self.name, "version": self.version, "notice": self.notice}

    def __repr__(self) -> str:
        return f"Basis({self.reference}: {len(self.types)} types x {len(self.axes.used):,} genes, {self.method})"


def load(folder: str | os.PathLike[str], digest: str | None = None) -> Basis:
    """Opens a bundle after checking every file against the manifest, and the manifest against `digest`."""
    return Basis(Bundle.read(folder, digest))


def _figures() -> Any:
    from sctop_core import figures  # Plotly is slow to import

    return figures
