"""Bases, versions, validations, aliases and the journal."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TIMESTAMP = sa.DateTime(timezone=True)
_CONTENT = (
    "id, name, number, digest, request_key, parent_name, parent_number, reason, created_by, created_at, "
    "method, n_types, n_cells, n_genes, top1, f1_macro, split, gene_set, type_terms, summary"
)
_MOVES_FORWARD = (
    "OLD.state = 'draft' OR (OLD.state = 'published' AND NEW.state = 'withdrawn' "
    "AND NEW.published_at = OLD.published_at AND coalesce(NEW.override, '') = coalesce(OLD.override, ''))"
)


def upgrade() -> None:
    _create_versions()
    _create_contents()
    _create_history()
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_NAME; END $$"
        )
    _forbid("content_is_fixed", "versions", f"UPDATE OF {_CONTENT}")
    _forbid("state_moves_forward", "versions", "UPDATE", f"NOT ({_MOVES_FORWARD})")
    for table in ("version_inputs", "validations", "events"):
        _forbid("are_fixed", table, "UPDATE")
    for table in ("versions", "version_inputs", "validations", "events"):
        _forbid("are_kept", table, "DELETE")


def _forbid(rule: str, table: str, change: str, when: str = "1 = 1") -> None:
    name = f"{table}_{rule}"
    on_postgresql = op.get_bind().dialect.name == "postgresql"
    refusal = "EXECUTE FUNCTION refuse()" if on_postgresql else f"BEGIN SELECT RAISE(ABORT, '{name}'); END"
    op.execute(f"CREATE TRIGGER {name} BEFORE {change} ON {table} FOR EACH ROW WHEN ({when}) {refusal}")


def _create_versions() -> None:
    op.create_table(
        "bases",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("species", sa.Text, nullable=False),
        sa.Column("tissue", sa.Text, nullable=False),
        sa.Column("license", sa.Text, nullable=False),
        sa.Column("citation", sa.Text, nullable=False),
        sa.Column("policy", sa.JSON, nullable=False),
        sa.Column("created_at", _TIMESTAMP, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_bases"),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, sa.ForeignKey("bases.name", name="fk_versions_name"), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("published_at", _TIMESTAMP),
        sa.Column("override", sa.Text),
        sa.Column("withdrawal", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("request_key", sa.Text, nullable=False),
        sa.Column("parent_name", sa.Text),
        sa.Column("parent_number", sa.Integer),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", _TIMESTAMP, nullable=False),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("n_types", sa.Integer, nullable=False),
        sa.Column("n_cells", sa.Integer),
        sa.Column("n_genes", sa.Integer, nullable=False),
        sa.Column("top1", sa.Double),
        sa.Column("f1_macro", sa.Double),
        sa.Column("split", sa.Text),
        sa.Column("gene_set", sa.Text, nullable=False),
        sa.Column("type_terms", sa.Text, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_versions"),
        sa.UniqueConstraint("name", "number", name="uq_versions_name_number"),
        sa.UniqueConstraint("name", "request_key", name="uq_versions_name_request_key"),
        sa.UniqueConstraint("name", "digest", name="uq_versions_name_digest"),
        sa.UniqueConstraint("name", "state", "number", name="uq_versions_name_state_number"),
        sa.ForeignKeyConstraint(
            ["parent_name", "parent_number"],
            ["versions.name", "versions.number"],
            name="fk_versions_parent_name_parent_number",
        ),
        sa.CheckConstraint("number >= 1", name="ck_versions_number"),
        sa.CheckConstraint("state IN ('draft', 'published', 'withdrawn')", name="ck_versions_state"),
        sa.CheckConstraint(
            "state = 'withdrawn' OR (state = 'published') = (published_at IS NOT NULL)",
            name="ck_versions_published",
        ),
        sa.CheckConstraint("(state = 'withdrawn') = (withdrawal IS NOT NULL)", name="ck_versions_withdrawal"),
        sa.Index("ix_versions_parent_name_parent_number", "parent_name", "parent_number"),
    )


def _create_contents() -> None:
    op.create_table(
        "version_inputs",
        sa.Column("version_id", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("dataset_id", sa.Text, nullable=False),
        sa.Column("annotations_id", sa.Text),
        sa.PrimaryKeyConstraint("version_id", "position", name="pk_version_inputs"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_version_inputs_version_id"),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="fk_version_inputs_dataset_id"),
        sa.ForeignKeyConstraint(["annotations_id"], ["datasets.id"], name="fk_version_inputs_annotations_id"),
        sa.Index("ix_version_inputs_dataset_id", "dataset_id"),
        sa.Index("ix_version_inputs_annotations_id", "annotations_id"),
    )
    op.create_table(
        "gene_buckets",
        sa.Column("bucket", sa.Integer, nullable=False),
        sa.Column("gene_set", sa.Text, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("bucket", "gene_set", name="pk_gene_buckets"),
    )


def _create_history() -> None:
    op.create_table(
        "validations",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("version_id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("dataset_name", sa.Text),
        sa.Column("dataset_sha256", sa.Text),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", _TIMESTAMP, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("metrics", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_validations"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_validations_version_id"),
        sa.CheckConstraint("kind IN ('cross', 'external')", name="ck_validations_kind"),
        sa.CheckConstraint("(kind = 'external') = (dataset_sha256 IS NOT NULL)", name="ck_validations_dataset"),
        sa.Index("ix_validations_version_id", "version_id"),
    )
    op.create_table(
        "aliases",
        sa.Column("name", sa.Text, sa.ForeignKey("bases.name", name="fk_aliases_name"), nullable=False),
        sa.Column("alias", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", "alias", name="pk_aliases"),
        sa.ForeignKeyConstraint(
            ["name", "state", "version"],
            ["versions.name", "versions.state", "versions.number"],
            name="fk_aliases_name_state_version",
        ),
        sa.CheckConstraint("state = 'published'", name="ck_aliases_published"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("at", _TIMESTAMP, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("name", sa.Text, sa.ForeignKey("bases.name", name="fk_events_name"), nullable=False),
        sa.Column("version", sa.Integer),
        sa.Column("alias", sa.Text),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sa.ForeignKeyConstraint(
            ["name", "version"], ["versions.name", "versions.number"], name="fk_events_name_version"
        ),
        sa.Index("ix_events_name_id", "name", "id"),
    )
