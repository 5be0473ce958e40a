"""Schemathesis sends what the OpenAPI document allows and what it does not. No answer may be a server error."""

import subprocess

from tests.service.harness import Server
from tests.service.harness.programs import LONG, PATH
from tests.service.platform import atlas

NO_WAITING = """
[parameters]
"query.wait" = 0
"""
# Made-up names, and those that it guesses from earlier answers, would end most requests at a 404.
KNOWN_NAMES = """
"path.name" = "atlas"
"path.version" = "1"
"path.dataset_id" = "{id}"
[phases.fuzzing.extra-data-sources]
responses = false
"""


def test_no_request_gives_a_server_error(api, settings, tmp_path):
    atlas.build(api, tmp_path)
    (dataset,) = api.client("curator").get("/datasets").json()["items"]
    known_names = KNOWN_NAMES.format(**dataset)
    with Server(settings, worker=False) as server:
        command = [
            "schemathesis",
            "run",
            f"{server.url}/api/v1/openapi.json",
            "--checks=not_a_server_error",
            "--seed=0",
        ]
        command += [f"--header=Authorization: Bearer {server.token}", "--suppress-health-check=all"]
        command += ["--phases=coverage,fuzzing", "--max-examples=50"] if LONG else ["--phases=fuzzing", "-n", "5"]
        for config in [known_names, ""] if LONG else [known_names]:
            (tmp_path / "schemathesis.toml").write_text(NO_WAITING + config)
            run = subprocess.run(command, cwd=tmp_path, env={"PATH": PATH}, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout[-6000:] + run.stderr
    assert '"path": "/api/v1/bases/atlas/versions/1", "status": 200' in server.log.read_text()
