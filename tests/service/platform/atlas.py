"""Small labelled data, and a published version of it, for tests in which the biology does not matter."""

from tests.service.bases.curator import GENES, atlas


def make_cells(seed=0, n_cells=90):
    return atlas(seed, cells=n_cells)


def write_cells(folder, seed=0, n_cells=90):
    path = folder / f"cells-{seed}.h5ad"
    make_cells(seed, n_cells).write_h5ad(path)
    return path


def scoring_body(cells):
    return {"genes": GENES, "values": cells.X.toarray().tolist()}


def upload(client, path):
    return client.post("/datasets", params={"name": path.name}, content=path.read_bytes()).json()["id"]


def build_request(dataset_id, *, publish=True, seed=0):
    return {"recipe": {"label": "cell_type", "seed": seed}, "inputs": [{"dataset": dataset_id}], "publish": publish}


def build(api, folder, name="atlas", *, publish=True, seed=0):
    curator = api.client("curator")
    request = build_request(upload(curator, write_cells(folder)), publish=publish, seed=seed)
    return api.finish(curator.post(f"/bases/{name}/versions", json=request))["version"]
