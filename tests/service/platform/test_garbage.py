from datetime import timedelta

from sqlalchemy import update

import sctop_core
from sctop_service.bases.bundles import store_bundle
from sctop_service.database import clock
from sctop_service.datasets.files import store_content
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


def test_only_old_writes_that_nothing_followed_are_collected(api, context, tmp_path, monkeypatch):
    atlas.build(api, tmp_path)
    start_scoring_and_uploading(api, tmp_path)
    api.client("curator").post("/bases/atlas/versions/1/withdraw", json={"reason": "old"}).raise_for_status()
    wanted = keys(context)
    store_bundle(context, sctop_core.build(atlas.make_cells(2), label="cell_type"))  # as if killed before their rows
    store_content(context, api.actor("reader"), [b"abandoned"])
    abandoned, expired = keys(context) - wanted, leave(context, tmp_path, "uploads/dead/0", "results/dead/1")
    assert garbage.collect_garbage(context).keys == []

    monkeypatch.setattr(garbage, "MINIMUM_AGE", timedelta(minutes=-1))
    assert set(garbage.collect_garbage(context, dry_run=True).keys) == abandoned
    assert keys(context) == wanted | abandoned | expired
    monkeypatch.setattr(garbage, "MINIMUM_AGE", timedelta(days=-8))
    garbage.collect_garbage(context)
    assert keys(context) == wanted


def test_what_the_database_never_heard_of_is_kept_and_named(api, context, tmp_path, monkeypatch):
    atlas.build(api, tmp_path)
    theirs = leave(context, tmp_path, "bundles/theirs/manifest.json", "datasets/theirs")
    monkeypatch.setattr(garbage, "MINIMUM_AGE", timedelta(days=-30))
    assert garbage.collect_garbage(context).unknown == ["bundles/theirs", "datasets/theirs"]
    assert theirs < keys(context)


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
