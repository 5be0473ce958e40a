"""Publishes and withdraws versions."""

from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError, GateError
from sctop_service.accounts import Actor, Role, require
from sctop_service.bases import journal
from sctop_service.bases.gates import judge
from sctop_service.bases.metadata import publish_metadata
from sctop_service.bases.models import Version
from sctop_service.bases.references import find_version, lock_version
from sctop_service.bases.schemas import Gate, Released, VersionInfo
from sctop_service.context import Context
from sctop_service.database import clock

_KEPT = " Your reason is in the journal."


def check_gates(context: Context, actor: Actor, reference: str) -> list[Gate]:
    with context.reading() as session:
        return judge(session, find_version(session, actor, reference))


def publish(context: Context, actor: Actor, reference: str, override: str | None = None) -> Released:
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        version = lock_version(session, actor, reference)
        return _released(version, publish_locked(session, actor, version, override))


def publish_locked(session: Session, actor: Actor, version: Version, override: str | None) -> str | None:
    """Returns a note for the caller. Changes nothing where it refuses, so the caller's transaction can go on."""
    if version.state == "published":
        journal.keep_reason(session, actor, version, f"asked to publish {version.reference} again", override)
        return f"{version.reference} was already published." + (_KEPT if override else "")
    if version.state == "withdrawn":
        raise ConflictError(f"{version.reference} was withdrawn, and stays so. Derive a new version from it.")
    failures = [gate.message for gate in judge(session, version) if not gate.passed]
    if failures and not override:
        listed = "".join(f"\n- {failure}" for failure in failures)
        raise GateError(
            f"{version.reference} fails the release policy, and stays a draft:{listed}\n"
            "Improve it, or publish it with an override that gives the reason."
        )
    version.state, version.published_at, version.override = "published", clock(), override if failures else None
    session.flush()
    publish_metadata(session, actor, version)
    message = f"published {version.reference}" + (", overriding its gates" if failures else "")
    journal.record_on(
        session, actor, version, "publish", message, reason=override or "", details={"failures": failures}
    )
    return (
        f"{version.reference} passed every gate, so none was overridden.{_KEPT}" if override and not failures else None
    )


def withdraw(context: Context, actor: Actor, reference: str, reason: str) -> Released:
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        version = lock_version(session, actor, reference)
        if aliases := [alias for alias, number in version.basis.aliases.items() if number == version.number]:
            raise ConflictError(
                f"{version.reference} cannot be withdrawn while an alias points at it. "
                f"Move or remove {', '.join(aliases)} first."
            )
        if version.state == "withdrawn":
            journal.keep_reason(session, actor, version, f"asked to withdraw {version.reference} again", reason)
            note = f"{version.reference} was already withdrawn, and its notice stays {version.withdrawal!r}."
            return _released(version, note + _KEPT)
        version.state, version.withdrawal = "withdrawn", reason
        journal.record_on(session, actor, version, "withdraw", f"withdrew {version.reference}", reason=reason)
        return _released(version, None)


def _released(version: Version, note: str | None) -> Released:
    return Released(**dict(VersionInfo.model_validate(version)), note=note)
