import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect, text

import sctop_service.operations.rows  # noqa: F401  (defines every table)
from sctop_core.errors import ConflictError, InputError
from sctop_service.accounts import authenticate
from sctop_service.context import Context, open_context
from sctop_service.database import Base
from sctop_service.schema import REVISIONS, migrate, stored_revision
from sctop_service.settings import load_settings
from tests.service.harness.api import add_user
from tests.service.harness.servers import environment


def test_the_migrations_give_the_models_tables(context):
    with context.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        for table in Base.metadata.tables.values():
            checks = {rule.name for rule in table.constraints if isinstance(rule, CheckConstraint)}
            assert {rule["name"] for rule in inspect(connection).get_check_constraints(table.name)} == checks


def test_an_older_database_is_upgraded_with_its_rows(settings):
    with Context(settings) as old:
        with old.engine.begin() as connection:
            migrate(connection, REVISIONS[0])
        secret = add_user(old, "early", "reader")
    with open_context(settings) as context, context.engine.connect() as connection:
        assert stored_revision(connection) == REVISIONS[-1]
        assert authenticate(context, secret).name == "early"


def test_processes_that_start_at_once_upgrade_once(settings):
    script = """
import sys, alembic.command
from sctop_service.context import open_context
from sctop_service.settings import Settings
print(flush=True), sys.stdin.read()
open_context(Settings()).close()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment(settings)}
    starters = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for starter in starters:
        with starter.stdout:
            starter.stdout.readline()
    for starter in starters:
        starter.stdin.close()
    assert [starter.wait() for starter in starters] == [0, 0, 0]
    with Context(settings) as context, context.engine.connect() as connection:
        assert stored_revision(connection) == REVISIONS[-1]


def test_a_newer_database_is_refused(context):
    with context.transaction() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="upgrade sctop-registry"):
        open_context(context.settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SCTOP_MAX_BODY_SIZE", "hunter2"),
        ("SCTOP_IMPORT_PREFIXES", "s3://"),
        ("SCTOP_STORAGE_URL", "ftp://user:hunter2@127.0.0.1"),
        ("SCTOP_MLFLOW_URI", "http://user:hunter2@127.0.0.1"),
        ("SCTOP_DATABASE_URL", "mysql://user:hunter2@127.0.0.1"),
        ("SCTOP_DATABASE_URL", "postgresql://user:hunter2"),
    ],
)
def test_a_bad_setting_is_named_and_not_repeated(name, value, monkeypatch, tmp_path):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name) as refusal:
        open_context(load_settings(home=tmp_path))
    assert "hunter2" not in str(refusal.value)
