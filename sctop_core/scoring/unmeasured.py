"""Finds the genes that a file names but did not measure, as after an outer join or with a probe kit.

They are zero in every cell. So are the markers of absent types, but not genes that every type expresses: where many of
those are silent, a zero in every cell says nothing, and all such genes are set aside as missing.
"""

import numpy as np

from sctop_core.compute.rows import Array, check_indices
from sctop_core.model.rules import LabellerRules
from sctop_core.readers import Dataset

_FIRST_CELLS = 32  # enough to clear most files, without reading on
_FEWEST_SENTINELS = 20


def measured_genes(data: Dataset, sentinels: Array, rules: LabellerRules) -> Array | None:
    """The positions of the genes that some cell has, or None if the file's zeros can be believed."""
    n_cells, n_genes = data.shape
    if n_cells < rules.least_detections or len(sentinels) < _FEWEST_SENTINELS:
        return None

    def detections(start: int, stop: int) -> Array:
        rows = data.rows(start, stop)
        check_indices(rows.indices, n_genes)
        return np.bincount(rows.indices[rows.values > 0], minlength=n_genes)

    def is_cleared(cells: Array) -> bool:
        return bool(np.mean(cells[sentinels] == 0) < rules.silent_share)

    if is_cleared(detections(0, min(n_cells, _FIRST_CELLS))):
        return None
    cells = np.zeros(n_genes, np.int64)
    for start, stop in data.chunks():
        if is_cleared(cells := cells + detections(start, stop)):
            return None
    heard = cells[sentinels][cells[sentinels] > 0]
    return np.flatnonzero(cells) if len(heard) and np.median(heard) >= rules.least_detections else None
