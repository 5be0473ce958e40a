"""The `sctop admin` commands."""

import json

import psycopg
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
    assert json.loads(admin("gc", "--dry-run", "--json")) == {"keys": [], "size": 0, "lost": [], "unknown": []}
    assert admin("recover") == "Recovered nothing.\n"
    assert json.loads(admin("mirror", "--json")) == {"bases": 0}
    assert "Backed up 0 versions" in admin("backup", tmp_path / "backup")
    assert "Restored 0 versions" in admin("restore", tmp_path / "backup")


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_setup_makes_the_bucket(admin):
    admin("setup")
    assert "NoSuchBucket" in admin("setup", "--check", status=2, SCTOP_STORAGE_URL="s3://fresh")
    admin("setup", SCTOP_STORAGE_URL="s3://fresh")
    admin("setup", "--check", SCTOP_STORAGE_URL="s3://fresh")


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_a_servers_address_is_not_silently_ignored(admin, settings):
    assert "without SCTOP_URL" in admin("add-user", "ada", status=2, SCTOP_URL="http://127.0.0.1")
    assert not settings.home.exists()


def test_a_command_does_not_make_the_registry_that_it_was_to_act_on(admin, settings, tmp_path):
    commands = [["backup", tmp_path / "backup"], ["gc"], ["mirror"], ["recover"], ["users"], ["setup", "--check"]]
    for command in [*commands, ["add-token", "ada", "laptop"], ["set-user", "ada"], ["tokens", "ada"], ["revoke", "x"]]:
        assert "There is no registry in" in admin(*command, status=2)
    assert "not a finished backup" in admin("restore", tmp_path / "typo", status=2)
    assert not [*tmp_path.rglob("*.db"), *tmp_path.glob("backup")]


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_a_fault_in_the_set_up_gets_a_sentence(admin, team):
    url = team.new_database()
    with psycopg.connect(url) as database:
        database.execute("CREATE TABLE users (name text)")
        database.execute("CREATE ROLE stranger LOGIN PASSWORD 'stranger'")
    faults = [
        ("empty database of its own", {"SCTOP_DATABASE_URL": url}),
        ("lacks a privilege", {"SCTOP_DATABASE_URL": f"{url}?user=stranger&password=stranger"}),
        ("no schema", {"SCTOP_DATABASE_URL": f"{url}?options=-csearch_path%3Dmissing"}),
        ("does not exist", {"SCTOP_DATABASE_URL": f"{url}_typo"}),
        ("AWS settings", {"AWS_PROFILE": "missing"}),
        ("AWS settings", {"AWS_ENDPOINT_URL": "not an address"}),
        ("AWS settings", {"AWS_REGION": "not a region"}),
        ("no keys", {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}),
        ("SignatureDoesNotMatch", {"AWS_SECRET_ACCESS_KEY": "wrong"}),
        ("bucket's name", {"SCTOP_STORAGE_URL": "s3://not a name"}),
    ]
    for words, variables in faults:
        assert words in admin("setup", status=2, **variables)
