"""What building from cells and importing both find, and how that becomes a bundle."""

from dataclasses import asdict, dataclass, field

from sctop_core.building.atlas import LeftOut
from sctop_core.bundle.contents import Contents
from sctop_core.bundle.manifest import Bundle
from sctop_core.bundle.packing import pack
from sctop_core.compute.rows import Array
from sctop_core.evaluation.advice import advise
from sctop_core.evaluation.metrics import Metrics
from sctop_core.genes import GeneList
from sctop_core.model.axes import cosines
from sctop_core.model.depth import Depth
from sctop_core.model.method import Method
from sctop_core.recipe import Recipe
from sctop_core.shapes import CellType, Controls, Provenance, Report, Row


@dataclass(frozen=True)
class Fitted:
    genes: GeneList
    method: Method
    types: list[CellType]
    labels: dict[str, str]  # the type of each label that the recipe keeps, those of small types too
    datasets: list[Row]
    left_out: LeftOut
    metrics: Metrics | None = None  # this and the rest need cells
    controls: Controls = field(default_factory=dict)
    depth: Depth | None = None
    f_values: Array | None = None
    adjusted_controls: Controls = field(default_factory=dict)

    def bundle(self, recipe: Recipe, provenance: Provenance) -> Bundle:
        eta, overlap = self.method.solve(), self.method.axes.overlap()
        report = Report(
            labels=self.labels,
            left_out=asdict(self.left_out),
            notes=[note for dataset in self.datasets for note in dataset["notes"]],
            advice=advise(self.types, cosines(overlap), self.metrics),
        )
        contents = Contents(
            genes=self.genes,
            method=self.method,
            eta=eta,
            overlap=overlap,
            types=self.types,
            recipe=recipe.model_dump(mode="json") | {"method": self.method.name},
            provenance=provenance,
            report=report,
            metrics=self.metrics.to_json() if self.metrics else None,
            controls=self.controls,
            depth=self.depth,
            f_values=self.f_values,
            adjusted_controls=self.adjusted_controls,
        )
        return pack(contents, self.method.parts())
