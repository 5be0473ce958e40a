"""The `sctop admin` commands."""

import json

import pytest
from click.testing import CliRunner

from sctop_client.cli import main
from sctop_service.accounts import authenticate
from tests.service.harness.servers import environment


@pytest.fixture
def admin(settings):
    def run(*arguments, status=0, **variables):
        outcome = CliRunner(env=environment(settings) | variables).invoke(main, ["admin", *map(str, arguments)])
        assert outcome.exit_code == status, outcome.output
        return outcome.stderr if status else outcome.stdout

    return run


def test_users_and_tokens(admin, context):
    first = admin("add-user", "ada", "--role", "curator").strip()
    assert authenticate(context, first).role == "curator"
    second = json.loads(admin("add-token", "ada", "pipeline", "--days", 30, "--json"))
    admin("revoke", second["id"])
    assert [bool(token["revoked_at"]) for token in json.loads(admin("tokens", "ada", "--json"))] == [True, False]
    assert "pipeline" in admin("tokens", "ada")
    admin("set-user", "ada", "--inactive")
    assert ["ada", "curator", "no"] in [line.split()[:3] for line in admin("users").splitlines()]

    assert "is taken" in admin("add-user", "ada", status=2)
    assert "letters" in admin("add-user", "two words", status=2)
    assert "no user named" in admin("tokens", "nobody", status=2)


def test_upkeep(admin, tmp_path):
    assert "Ready" in admin("setup")
    assert json.loads(admin("gc", "--dry-run", "--json")) == {"keys": [], "size": 0}
    assert json.loads(admin("mirror", "--json")) == {"bases": 0}
    assert "Backed up 0 versions" in admin("backup", tmp_path / "backup")
    assert "Restored 0 versions" in admin("restore", tmp_path / "backup")


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_setup_makes_the_bucket(admin):
    assert "NoSuchBucket" in admin("setup", "--check", status=2, SCTOP_STORAGE_URL="s3://fresh")
    admin("setup", SCTOP_STORAGE_URL="s3://fresh")
    admin("setup", "--check", SCTOP_STORAGE_URL="s3://fresh")


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_a_servers_address_is_not_silently_ignored(admin, settings):
    assert "without SCTOP_URL" in admin("add-user", "ada", status=2, SCTOP_URL="http://127.0.0.1")
    assert not settings.home.exists()
