from datetime import timedelta

import pytest
from sqlalchemy import update

from sctop_core.errors import ConflictError
from sctop_service.database import clock
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.jobs.models import Job
from sctop_service.operations import garbage
from sctop_service.operations.expiry import expire
from tests.service.platform import atlas


def keys(context):
    return {
        item.key for folder in ("bundles", "datasets", "uploads", "results") for item in context.objects.list(folder)
    }


def leave(context, folder, *orphans):
    (folder / "orphan").write_bytes(b"orphan")
    for key in orphans:
        context.objects.put(key, folder / "orphan")
    return set(orphans)


def start_scoring_and_uploading(api, folder):
    api.context.settings = api.context.settings.model_copy(update={"upload_part_size": 2})
    reader = api.client("reader")
    query = atlas.upload(reader, atlas.write_cells(folder, seed=1))
    scoring = reader.post("/bases/atlas/versions/1/score", json={"dataset": query})
    api.finish(scoring)
    upload = reader.post("/uploads", json={"name": "big", "size": 4, "sha256": "0" * 64}).json()
    reader.put(f"/uploads/{upload['id']}/parts/0", content=b"ab").raise_for_status()
    return scoring.json()["id"]


def test_only_old_objects_that_nothing_refers_to_are_collected(api, context, tmp_path, monkeypatch):
    atlas.build(api, tmp_path)
    start_scoring_and_uploading(api, tmp_path)
    api.client("curator").post("/bases/atlas/versions/1/withdraw", json={"reason": "old"}).raise_for_status()
    wanted = keys(context)
    orphans = leave(
        context, tmp_path, "bundles/dead/manifest.json", "datasets/dead", "uploads/dead/0", "results/dead/1"
    )
    assert garbage.collect_garbage(context).keys == []

    monkeypatch.setattr(garbage, "MINIMUM_AGE", timedelta(minutes=-1))
    assert set(garbage.collect_garbage(context, dry_run=True).keys) == orphans
    assert keys(context) == wanted | orphans
    assert garbage.collect_garbage(context).size == 24
    assert keys(context) == wanted


def test_a_database_that_knows_none_of_the_bundles_removes_nothing(context, tmp_path, monkeypatch):
    theirs = leave(context, tmp_path, "bundles/theirs/manifest.json", "datasets/theirs")
    monkeypatch.setattr(garbage, "MINIMUM_AGE", timedelta(minutes=-1))
    expire(context)
    with pytest.raises(ConflictError, match="same registry"):
        garbage.collect_garbage(context)
    assert keys(context) == theirs


def test_inputs_and_results_expire_and_a_versions_files_stay(api, context, tmp_path):
    atlas.build(api, tmp_path)
    lasting = keys(context)
    job_id = start_scoring_and_uploading(api, tmp_path)
    expire(context)
    assert {key.split("/")[0] for key in keys(context) - lasting} == {"datasets", "uploads", "results"}

    with context.transaction() as session:
        for moment in (Dataset.expires_at, Upload.expires_at, Job.finished_at):
            long_ago = clock(-context.settings.retention_seconds - 1)
            session.execute(update(moment.class_).where(moment.is_not(None)).values({moment: long_ago}))
    expire(context)
    assert keys(context) == lasting
    assert api.client("reader").get(f"/scores/{job_id}").status_code == 404
