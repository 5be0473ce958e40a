import hashlib
import random
import tracemalloc

import pytest

import sctop_core
from sctop_core.errors import InputError, ReadError
from sctop_service.datasets import dataset_path, keep_datasets
from sctop_service.operations.expiry import expire
from tests.service.platform import atlas

CONTENT = random.Random(0).randbytes(2500)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
STATED = {"name": "cells.h5ad", "size": len(CONTENT), "sha256": SHA256}


@pytest.fixture
def settings(settings):
    return settings.model_validate(dict(settings) | {"upload_part_size": 1000, "max_upload_size": "100MiB"})


def send(client, content=CONTENT, name="cells.h5ad"):
    return client.post("/datasets", params={"name": name}, content=content)


def send_parts(client, state, content=CONTENT):
    while not (state["dataset"] or state["job"]):
        start = state["received"]
        part = content[start : start + state["part_size"]]
        state = client.put(f"/uploads/{state['id']}/parts/{start}", content=part).json()
    return state


def stored(context, folder):
    return [item.key for item in context.objects.list(folder)]


def test_a_file_is_stored_once_and_private_to_each_sender(api, context):
    mine, theirs = send(api.client("reader"), name="C:\\lab\\cells.h5ad").json(), send(api.client("curator")).json()
    assert (mine["name"], mine["sha256"], mine["size"]) == tuple(STATED[key] for key in ("name", "sha256", "size"))
    assert send(api.client("reader")).json()["id"] == mine["id"] != theirs["id"]
    assert stored(context, "datasets") == [f"datasets/{SHA256}"]
    for method, path in [("GET", ""), ("DELETE", ""), ("POST", "/inspection")]:
        assert api.client("curator").request(method, f"/datasets/{mine['id']}{path}").status_code == 404
    assert api.client("admin").get(f"/datasets/{mine['id']}").status_code == 200


def test_a_large_upload_takes_flat_memory(api):
    client = api.client("reader")
    send(client)
    tracemalloc.start()
    try:
        size = send(client, (bytes(2**20) for _ in range(96))).json()["size"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == 96 * 2**20
    assert peak < size / 3


def test_empty_and_oversized_files_are_refused_and_leave_nothing(api, context):
    client = api.client("reader")
    assert "empty" in send(client, b"").json()["detail"]
    assert send(client, (bytes(2**20) for _ in range(101))).status_code == 413
    assert client.post("/uploads", json=STATED | {"size": 2**30}).status_code == 413
    assert stored(context, "datasets") == []


def test_an_upload_resumes_after_a_broken_part_and_is_never_sent_twice(api, context):
    client = api.client("reader")
    upload = client.post("/uploads", json=STATED).json()
    parts = f"/uploads/{upload['id']}/parts"

    def breaking():
        yield CONTENT[1000:1500]
        raise ConnectionResetError

    assert client.put(f"{parts}/0", content=CONTENT[:1000]).json()["received"] == 1000
    with pytest.raises(ConnectionResetError):
        client.put(f"{parts}/1000", content=breaking())
    assert client.put(f"{parts}/0", content=CONTENT[:1000]).json()["received"] == 1000
    assert client.put(f"{parts}/2000", content=CONTENT[2000:]).status_code == 409
    assert client.put(f"{parts}/1000", content=CONTENT[1000:]).status_code == 422
    assert api.client("curator").put(f"{parts}/1000", content=CONTENT[1000:2000]).status_code == 404

    resumed = client.post("/uploads", json=STATED).json()
    assert (resumed["id"], resumed["received"]) == (upload["id"], 1000)
    job = send_parts(client, resumed)["job"]
    assert client.post("/uploads", json=STATED).json()["job"]["id"] == job["id"]
    dataset = api.finish(job)
    with dataset_path(context, dataset["sha256"]) as path:
        assert path.read_bytes() == CONTENT
    assert stored(context, "uploads") == []
    assert client.post("/uploads", json=STATED).json()["dataset"]["id"] == dataset["id"]


def test_knowing_a_digest_grants_nothing(api):
    send(api.client("curator"))
    client = api.client("reader")
    upload = client.post("/uploads", json=STATED).json()
    assert (upload["dataset"], upload["received"]) == (None, 0)
    with pytest.raises(InputError, match="SHA-256"):
        api.finish(send_parts(client, upload, bytes(len(CONTENT)))["job"])
    small = client.post("/uploads", json=STATED | {"size": 5}).json()
    assert client.put(f"/uploads/{small['id']}/parts/0", content=b"guess").status_code == 422
    assert client.get("/datasets").json()["total"] == 0
    assert api.finish(send_parts(client, client.post("/uploads", json=STATED).json())["job"])["sha256"] == SHA256


def test_a_damaged_dataset_is_never_used(api, context, tmp_path):
    send(api.client("reader"))
    (tmp_path / "damaged").write_bytes(CONTENT[:-1] + b"!")
    context.objects.put(f"datasets/{SHA256}", tmp_path / "damaged")
    with pytest.raises(ReadError, match="damaged"), dataset_path(context, SHA256):
        pass


def test_bytes_go_with_their_last_dataset_and_never_with_a_versions(api, context):
    reader, curator = api.client("reader"), api.client("curator")
    first, second, kept = send(reader).json(), send(curator).json(), send(curator, b"atlas").json()
    with context.transaction() as session:
        keep_datasets(session, [kept["id"]])
    assert curator.delete(f"/datasets/{kept['id']}").status_code == 409
    assert send(curator, b"atlas").json()["expires_at"] is None

    reader.delete(f"/datasets/{first['id']}")
    assert reader.get(f"/datasets/{first['id']}").status_code == 404
    expire(context)
    assert len(stored(context, "datasets")) == 2
    curator.delete(f"/datasets/{second['id']}")
    expire(context)
    assert stored(context, "datasets") == [f"datasets/{kept['sha256']}"]


def test_inspection_is_a_job_that_reads_the_file(api):
    client = api.client("reader")
    table = "gene,c1,c2\n" + "".join(f"{gene},1,2\n" for gene in ("INS", "GCG", "SST", "ACTB", "KRT19"))
    dataset = send(client, table, "counts.csv").json()
    found = api.finish(client.post(f"/datasets/{dataset['id']}/inspection"))
    assert (found["cells"], found["genes"]) == (2, 5)


def test_sending_a_file_again_does_not_disturb_a_job_that_reads_it(api, context, tmp_path):
    content = atlas.write_cells(tmp_path).read_bytes()
    with dataset_path(context, send(api.client("reader"), content).json()["sha256"]) as path:
        cells = sctop_core.read(path)
        send(api.client("curator"), content).raise_for_status()
        assert len(cells.rows(0, 90)) == 90
