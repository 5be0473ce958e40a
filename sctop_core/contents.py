"""What a bundle's files hold."""

import io
import json
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

import numpy as np

from sctop_core.advice import advise
from sctop_core.axes import Axes
from sctop_core.bundle import Bundle
from sctop_core.calibration import Calibration
from sctop_core.controls import Controls
from sctop_core.depth import Depth
from sctop_core.errors import BundleError
from sctop_core.genes import GeneList
from sctop_core.methods import METHODS
from sctop_core.metrics import Metrics
from sctop_core.mlmodel import model_files
from sctop_core.rows import Array
from sctop_core.weighting import Weighting


@dataclass(frozen=True)
class Fitted:
    """All that a build finds. An imported basis has none of the parts that need cells."""

    genes: GeneList
    axes: Axes
    eta: Array
    types: list[dict[str, Any]]
    labels: dict[str, str]  # the type of each label that the recipe keeps, those of small types too
    datasets: list[dict[str, Any]]
    left_out: dict[str, Any]
    metrics: Metrics | None = None
    controls: Controls = field(default_factory=dict)
    depth: Depth | None = None
    f_values: Array | None = None
    calibration: Calibration | None = None
    detection: Array | None = None  # the share of cells that detect each gene; stored with a calibration
    gain_of_weighted: float = 0


def pack(fitted: Fitted, recipe: dict[str, Any], provenance: dict[str, Any]) -> Bundle:
    xi = fitted.axes.xi.astype(np.float64)
    overlap = xi.T @ xi / len(xi)
    report = {
        "labels": fitted.labels,
        "left_out": fitted.left_out,
        "notes": [note for dataset in fitted.datasets for note in dataset["notes"]],
        "advice": advise(fitted.types, cosines(overlap), fitted.metrics, fitted.gain_of_weighted),
    }
    basis = {
        "types": fitted.types,
        "depth": asdict(fitted.depth) if fitted.depth else None,
        "controls": fitted.controls,
        "calibration": fitted.calibration.to_json() if fitted.calibration else None,
        "report": report,
    }
    documents = {
        "basis.json": basis,
        "genes.json": fitted.genes.to_json(),
        "metrics.json": fitted.metrics.to_json() if fitted.metrics else None,
    }
    arrays = {"xi": fitted.axes.xi, "eta": fitted.eta, "A": overlap, "used": fitted.axes.used, "F": fitted.f_values}
    if weighting := fitted.axes.weighting:
        arrays |= {"weighting": np.array(astuple(weighting)), "layer": fitted.axes.layer, "detection": fitted.detection}
    contents = {name: json.dumps(document, allow_nan=False).encode() for name, document in documents.items()}
    contents |= {f"{name}.npy": _npy(array) for name, array in arrays.items() if array is not None}
    return Bundle.of(contents | model_files(fitted.axes.types, recipe["tau"]), recipe, provenance)


def read_json(bundle: Bundle, name: str) -> Any:
    try:
        return json.loads(bundle.contents[name])
    except (KeyError, ValueError) as error:
        raise BundleError(f"The bundle's {name} is missing or is not JSON. Build the basis again.") from error


def read_array(bundle: Bundle, name: str) -> Array:
    try:
        array: Array = np.load(io.BytesIO(bundle.contents[f"{name}.npy"]), allow_pickle=False)
    except (KeyError, ValueError) as error:
        raise BundleError(f"The bundle's {name}.npy is missing or is not an array. Build the basis again.") from error
    array.flags.writeable = False
    return array


def read_axes(bundle: Bundle, types: list[str], recipe: dict[str, Any]) -> Axes:
    method = METHODS[recipe["method"]]
    weighting = Weighting(*read_array(bundle, "weighting")) if method.calibrated else None
    layer = read_array(bundle, "layer") if method.weighs_genes else None
    xi, used = read_array(bundle, "xi"), read_array(bundle, "used")
    return Axes(types, xi, used, method, recipe["standardize"], weighting, layer)


def cosines(overlap: Array) -> Array:
    lengths = np.sqrt(np.diag(overlap))
    return overlap / np.outer(lengths, lengths)


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    return buffer.getvalue()
