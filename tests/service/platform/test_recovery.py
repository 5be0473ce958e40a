"""A database that is older than the store, as after restoring only the database."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import update

from sctop_service.context import open_context
from sctop_service.database import clock
from sctop_service.datasets.models import Dataset
from sctop_service.mirror.connection import open_mlflow
from sctop_service.mirror.requests import request_rebuild
from sctop_service.operations import garbage
from sctop_service.operations.backup import back_up, restore
from sctop_service.operations.recovery import recover
from tests.service.bases.curator import User, atlas
from tests.service.harness import Api
from tests.service.platform.test_garbage import keys


@pytest.fixture
def restored(api, context, request, tmp_path):
    """The registry's store and MLflow, with a database from when blood@1 was all that there was."""
    curator = User(api, tmp_path)
    curator.build(publish=True)
    curator.alias(1)
    back_up(context, tmp_path / "backup", lambda stage, fraction: None)
    curator.derive("blood@1", {"drop": ["beta"]}, publish=True, metadata={"license": "CC0"})
    newcomer = User(api, tmp_path, name="newcomer")
    newcomer.build("gut", newcomer.upload(atlas(1)), metadata={"tissue": "gut"})
    curator.unalias()
    curator.post("blood@1", "withdraw", reason="mislabelled")
    api.mirror()

    changes = {"home": tmp_path / "restored", "storage_url": context.settings.storage_url or context.objects.url("")}
    if context.settings.database_url:
        changes["database_url"] = request.getfixturevalue("team").new_registry(tmp_path).database_url
    with open_context(context.settings.model_copy(update=changes)) as older, closing(Api(older)) as restored:
        restore(older, tmp_path / "backup", lambda stage, fraction: None)
        yield User(restored, tmp_path, "admin"), curator


def test_gc_keeps_and_reports_the_lost_versions_and_recover_takes_them_back(restored, monkeypatch):
    admin, before = restored
    context, stored = admin.api.context, keys(admin.api.context)
    monkeypatch.setattr(garbage, "MINIMUM_AGE", timedelta(days=-30))
    found = garbage.collect_garbage(context)
    assert (found.keys, found.unknown, keys(context)) == ([], [], stored)
    assert found.lost == ["blood@1 (withdrawn)", "blood@2 (published)", "gut@1 (draft)"]

    assert sorted(recover(context).versions) == found.lost
    for reference in ("blood@1", "blood@2", "gut@1"):
        now, then = (user.show(reference) for user in (admin, before))
        assert now.pop("basis") | {"created_at": None} == then.pop("basis") | {"created_at": None}
        assert now == then
        assert admin.post(reference, "verify", rebuild=True)["differences"]
    assert (recover(context).versions, garbage.collect_garbage(context).lost) == ([], [])


@pytest.mark.usefixtures("with_mlflow")
def test_a_lost_number_is_not_issued_again_and_mlflow_passes_over_it(restored):
    def in_mlflow():
        admin.api.mirror()
        with open_mlflow(admin.api.context) as mlflow:
            found = mlflow.search_model_versions("name = 'blood'")
        return {int(entry.version): entry.tags["sctop.digest"] for entry in found}

    admin, before = restored
    again = admin.derive("blood@1", {"drop": ["beta"]})["version"]
    assert again["number"] == 3
    request_rebuild(admin.api.context)
    digests = {number: before.show(f"blood@{number}")["digest"] for number in (1, 2)} | {3: again["digest"]}
    assert in_mlflow() == {1: digests[1], 3: digests[3]}
    recover(admin.api.context)
    assert in_mlflow() == digests


def test_a_stale_row_does_not_let_a_lost_versions_dataset_expire(restored, tmp_path):
    admin, _ = restored
    context, stored = admin.api.context, keys(admin.api.context)
    dataset = admin.upload(atlas(1))
    with context.transaction() as session:
        session.execute(update(Dataset).filter_by(id=dataset).values(expires_at=clock(-1)))
    garbage.collect_garbage(context)
    assert keys(context) == stored
