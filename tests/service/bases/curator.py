"""Small labelled atlases, and a curator who works on them over REST."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from sctop_core.errors import error_class

TYPES = ["CD4+ T", "CD8 T", "mast cell", "beta"]
ONTOLOGY = {"CD4+ T": "CL:0000624", "CD8 T": "CL:0000625", "mast cell": "CL:0000097", "beta": "CL:0000169"}
GENES = ["INS", "MS4A1", *(f"GENE{number}" for number in range(198))]


def atlas(seed=0, genes=GENES, cells=120) -> ad.AnnData:
    """Every seed samples the same four types. The two T types differ too little to be told apart."""
    profiles = np.random.default_rng(0).gamma(0.5, 2, (len(TYPES), len(genes)))
    profiles[1] = 0.98 * profiles[0] + 0.02 * profiles[1]
    kinds = np.arange(cells) % len(TYPES)
    labels = np.array(TYPES)[kinds]
    columns = {
        "cell_type": pd.Categorical(labels),
        "cell_type_ontology_term_id": pd.Categorical([ONTOLOGY[label] for label in labels]),
        "donor": pd.Categorical([f"donor{cell % 3}" for cell in range(cells)]),
    }
    counts = np.random.default_rng(seed + 1).poisson(profiles[kinds]).astype(np.float32)
    obs = pd.DataFrame(columns, index=[f"cell{cell}" for cell in range(cells)])
    return ad.AnnData(csr_matrix(counts), obs=obs, var=pd.DataFrame(index=genes))


def answer(response):
    """The JSON of a success. A refusal is raised as its error."""
    if response.is_error:
        raise error_class(response.json()["code"])(response.json()["detail"])
    return response.json() if response.content else None


def path_of(reference: str) -> str:
    name, _, version = reference.partition("@")
    return f"/bases/{name}/versions/{version or 'published'}"


class User:
    def __init__(self, api, folder: Path, role="curator", name=None):
        self.api, self.folder, self.http = api, folder, api.client(role, name)
        self._atlas = None

    def upload(self, data, name="atlas.h5ad") -> str:
        if isinstance(data, ad.AnnData):
            data.write_h5ad(self.folder / name)
            data = (self.folder / name).read_bytes()
        return answer(self.http.post("/datasets", params={"name": name}, content=data))["id"]

    @property
    def atlas(self) -> str:
        self._atlas = self._atlas or self.upload(atlas())
        return self._atlas

    def get(self, path, **params):
        return answer(self.http.get(path, params=params))

    def show(self, reference, part="", **params):
        return self.get(path_of(reference) + part, **params)

    def post(self, reference, action, **body):
        """Runs the job, where the action starts one."""
        response = self.http.post(f"{path_of(reference)}/{action}", json=body)
        return self.api.finish(response) if response.status_code == 202 else answer(response)

    def request_build(self, name="blood", dataset=None, recipe=None, **body):
        recipe = {"label": "cell_type"} | (recipe or {})
        body = {"recipe": recipe, "inputs": [{"dataset": dataset or self.atlas}]} | body
        return answer(self.http.post(f"/bases/{name}/versions", json=body))

    def build(self, name="blood", dataset=None, recipe=None, **body):
        return self.api.finish(self.request_build(name, dataset, recipe, **body))

    def build_many(self, count, name="blood", **body):
        for seed in range(count):
            self.build(name, recipe={"seed": seed}, **body)

    def derive(self, reference, edit, **body):
        return self.post(reference, "derive", edit=edit, **{"reason": "curation"} | body)

    def validate_on(self, reference, dataset, **source):
        source = {"label": "cell_type"} | source
        return self.post(reference, "validations", kind="external", dataset=dataset, source=source)

    def set_policy(self, name="blood", **policy):
        return answer(self.http.patch(f"/bases/{name}/policy", json=policy))["policy"]

    def alias(self, version, alias="prod", name="blood", **body):
        return answer(self.http.put(f"/bases/{name}/aliases/{alias}", json={"version": version} | body))["version"]

    def roll_back(self, alias="prod", name="blood", **body):
        return answer(self.http.post(f"/bases/{name}/aliases/{alias}/rollback", json=body))["version"]

    def unalias(self, alias="prod", name="blood", **params):
        answer(self.http.delete(f"/bases/{name}/aliases/{alias}", params=params))

    def search(self, **params):
        return [basis["name"] for basis in self.get("/bases", **params)["items"]]

    def history(self, **params):
        """Oldest first."""
        return self.get("/events", limit=1000, **params)["items"][::-1]
