"""The columns and the labels of `mean`, with the labeller's evidence for each type as the scores."""

from typing import ClassVar

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.model.labeller import Labelling
from sctop_core.model.methods.mean import Mean
from sctop_core.model.projection import SharedGenes


class Weighted(Mean):
    name: ClassVar[str] = "weighted"

    def solve(self) -> Array:
        if self.labeller.mixing is None:  # not yet tuned, but its types can be checked
            return super().solve()
        return self._solve_on(self.labeller.labelling(SharedGenes.of_atlas(self.axes, int(self.axes.used[-1]) + 1)))

    def _solve_on(self, labelling: Labelling) -> Array:
        rows = labelling.genes.rows
        self.axes.independent_columns(rows, centred=True)
        if self.axes.standardize:  # a cell is then scaled to length 1, and its type's score must not shrink with it
            return labelling.evidence() * np.linalg.norm(self.labeller.means.xi[rows], axis=0)[:, None]
        return labelling.evidence()
