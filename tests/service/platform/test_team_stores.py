"""S3 and PostgreSQL as teams really run them: with narrow keys, in another region, behind a pooler."""

import json
import os
import re
from pathlib import Path

import pytest
from pydantic import SecretStr
from sqlalchemy import make_url

from sctop_core.errors import StoreError
from sctop_service.context import open_context
from sctop_service.jobs import get_job
from sctop_service.objects.bucket import BucketStore
from sctop_service.writes import check_store, put_bytes
from tests.service.harness import Api, Program
from tests.service.harness.programs import PATIENCE_SECONDS, free_port
from tests.service.harness.servers import environment
from tests.service.harness.team import find_program
from tests.service.platform import atlas

pytestmark = pytest.mark.parametrize("settings", ["team"], indirect=True)


def test_keys_that_cannot_write_fail_at_the_start_and_are_no_outage(api, settings, team, tmp_path, monkeypatch):
    curator = api.client("curator")
    dataset = atlas.upload(curator, atlas.write_cells(tmp_path))
    for name, value in team.add_s3_user("reading", "Read,List").items():
        monkeypatch.setenv(name, value)
    api.context.objects = BucketStore(settings.storage_url)

    refused = curator.post("/datasets", params={"name": "file"}, content=b"file")
    assert (refused.status_code, refused.json()["code"]) == (500, StoreError.code)
    assert "PutObject (AccessDenied)" in refused.json()["detail"]
    job = curator.post("/bases/atlas/versions", json=atlas.build_request(dataset))
    with pytest.raises(StoreError, match="AccessDenied"):
        api.finish(job)
    assert get_job(api.context, api.actor("curator"), job.json()["id"]).state == "failed"

    for command in (["admin", "setup", "--check"], ["serve", "--port", "0"], ["worker"]):
        program = Program(["sctop", *command], tmp_path / f"{command[0]}.log", env=environment(settings))
        assert program.start(wait=False).process.wait(PATIENCE_SECONDS) == 2
        assert "AccessDenied" in program.log.read_text()


def test_requests_carry_the_region_and_no_checksum_and_the_documented_policy_allows_them(context, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    context.objects, sent = BucketStore(context.settings.storage_url), []
    context.objects._client.meta.events.register(
        "before-send", lambda request, event_name, **_: sent.append((event_name, request))
    )
    check_store(context)
    put_bytes(context, "datasets/large", bytes(20 * 2**20))
    with context.scratch() as scratch:
        context.objects.local_path("datasets/large", scratch)

    assert all(b"/eu-west-2/s3/" in request.headers["Authorization"] for _, request in sent)
    assert not [name for _, request in sent for name in request.headers if re.search("checksum|trailer", name.lower())]
    page = (Path(__file__).parents[3] / "docs/deployment.md").read_text()
    policy = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    allowed = {action for statement in policy["Statement"] for action in statement["Action"]}
    needs = {"ListObjectsV2": "ListBucket", "HeadObject": "GetObject"}
    needs |= dict.fromkeys(["CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload"], "PutObject")
    operations = {event.rpartition(".")[2] for event, _ in sent}
    assert {f"s3:{needs.get(operation, operation)}" for operation in operations} == allowed - {
        "s3:AbortMultipartUpload"
    }


def test_the_registry_works_behind_pgbouncer_in_transaction_mode(settings, team, tmp_path):
    program, url, port = find_program("pgbouncer", "install it"), make_url(team.new_database()), free_port()
    folder = team.compose.folder("pgbouncer")
    (folder / "users").write_text(f'"{url.username}" "{url.password}"\n')
    (folder / "config").write_text(
        f"[databases]\n* = host=127.0.0.1 port={url.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        "unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
        # Each transaction then finds its connection as another client might have left it.
        "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
    )
    log, user = tmp_path / "pgbouncer.log", {"user": "postgres"} if os.geteuid() == 0 else {}
    pooled = settings.model_copy(update={"database_url": SecretStr(url.set(port=port).render_as_string(False))})
    with (
        Program([program, "config"], log, ready=lambda: "process up" in log.read_text(), cwd=folder, **user),
        open_context(pooled) as context,
    ):
        api = Api(context)
        assert [atlas.build(api, tmp_path, seed=seed)["number"] for seed in range(4)] == [1, 2, 3, 4]
        assert {api.client("reader").get("/bases/atlas").status_code for _ in range(20)} == {200}
        api.close()
