"""Cuts the demo's two files from the Baron data: `python -m sctop_service.demo.cut BARON.h5ad`."""

import sys
from pathlib import Path

import anndata
import h5py

from sctop_service.demo import ATLAS, QUERY

QUERY_DONOR = "human4"
MOST_CELLS = 40  # of one type from one donor, which keeps both files together under 5 MB


def cut(source: Path) -> None:
    data = anndata.read_h5ad(source)
    data.obs = data.obs[["cell_type", "cell_ontology_id", "donor"]]
    data.uns = {}
    is_query = data.obs["donor"] == QUERY_DONOR
    shuffled = data.obs[~is_query].sample(frac=1, random_state=0)
    chosen = shuffled.groupby(["donor", "cell_type"]).head(MOST_CELLS).index
    for path, cells in ((ATLAS, data.obs_names.isin(chosen)), (QUERY, is_query)):
        with h5py.File(path, "w") as file:
            packing = {"compression": "gzip", "compression_opts": 9, "shuffle": True}
            anndata.io.write_elem(file, "/", data[cells].copy(), dataset_kwargs=packing)


if __name__ == "__main__":
    cut(Path(sys.argv[1]))
