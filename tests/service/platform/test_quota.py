"""What a user has stored: its limit, and how they make room."""

import pytest

from sctop_core.errors import LimitError
from sctop_service.scoring import results
from tests.service.platform import atlas
from tests.service.platform.test_garbage import keys


def limit(context, **settings):
    context.settings = context.settings.model_copy(update=settings)


def upload(client, content):
    return client.post("/datasets", params={"name": "file"}, content=content)


def score(api, client, dataset):
    job = client.post("/bases/atlas/versions/1/score", json={"dataset": dataset})
    api.finish(job)
    return job.json()["id"]


def test_every_way_in_counts_against_the_quota_and_deleting_makes_room(api, context):
    def begin(size):
        return client.post("/uploads", json={"name": "big", "size": size, "sha256": "0" * 64})

    limit(context, user_quota=1000, upload_part_size=100)
    client = api.client("reader")
    first = upload(client, bytes(600)).json()["id"]
    assert (upload(client, bytes(401)).status_code, begin(401).status_code) == (413, 413)
    assert "sctop datasets" in begin(401).json()["detail"]
    assert upload(api.client("curator"), b"x" * 1000).status_code == 201

    path = f"/uploads/{begin(400).json()['id']}/parts"
    client.put(f"{path}/0", content=bytes(100)).raise_for_status()
    upload(client, bytes(50)).raise_for_status()
    assert client.put(f"{path}/100", content=bytes(100)).status_code == 413
    assert client.get("/me/storage").json() == {
        "quota": 1000,
        "used": 750,
        "datasets": 650,
        "uploads": 100,
        "results": 0,
    }

    client.delete("/uploads").raise_for_status()
    client.delete(f"/datasets/{first}").raise_for_status()
    assert (client.get("/me/storage").json()["used"], len(keys(context))) == (50, 2)


def test_results_are_listed_counted_and_deleted(api, context, tmp_path):
    atlas.build(api, tmp_path)
    assert api.client("curator").get("/me/storage").json()["used"] == 0  # its dataset is the version's now
    client = api.client("reader")
    dataset = atlas.upload(client, atlas.write_cells(tmp_path, seed=1))
    before, job_id = keys(context), score(api, client, dataset)
    [result] = client.get("/scores").json()["items"]
    assert (result["id"], result["reference"], result["rows"]) == (job_id, "atlas@1", 90)
    assert result["size"] == len(client.get(f"/scores/{job_id}", params={"format": "binary"}).content)

    limit(context, user_quota=client.get("/me/storage").json()["used"] + 1)
    with pytest.raises(LimitError, match="quota"):
        score(api, client, dataset)
    assert api.client("curator").delete(f"/scores/{job_id}").status_code == 404
    client.delete(f"/scores/{job_id}").raise_for_status()
    assert (keys(context), client.get(f"/scores/{job_id}").status_code) == (before, 404)
    score(api, client, dataset)


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_the_pages_cache_of_results_is_bounded_by_bytes(api, context, tmp_path, monkeypatch):
    def is_cached(job_id):
        return results.load_result(context, actor, job_id) is results.load_result(context, actor, job_id)

    atlas.build(api, tmp_path)
    client, actor = api.client("reader"), api.actor("reader")
    small, large = (score(api, client, atlas.upload(client, atlas.write_cells(tmp_path, 1, n))) for n in (10, 2000))
    footprint = results._footprint
    monkeypatch.setattr(results, "_MOST_CACHED", results._CACHE_BYTES)
    monkeypatch.setattr(results._results, "getsizeof", lambda result: footprint(result) * results._CACHE_BYTES // 10**5)
    assert (is_cached(small), is_cached(large)) == (True, False)


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_a_listing_of_jobs_leaves_out_gene_lists(api, tmp_path):
    atlas.build(api, tmp_path)
    atlas.make_cells()[:, :100].copy().write_h5ad(tmp_path / "few.h5ad")
    client = api.client("reader")
    job_id = score(api, client, atlas.upload(client, tmp_path / "few.h5ad"))
    assert "GENE" in client.get(f"/jobs/{job_id}").text
    assert "GENE" not in client.get("/jobs").text
    assert client.get("/jobs").json()["items"][0]["result"]["cells"] == 90
