"""How much of the store one user may fill."""

from pydantic import ByteSize
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sctop_core.errors import LimitError
from sctop_service.accounts import Actor, Role, require
from sctop_service.context import Context
from sctop_service.database import clock, lock
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.datasets.schemas import Storage
from sctop_service.jobs.models import Job


def describe_storage(context: Context, actor: Actor) -> Storage:
    require(actor, Role.READER)
    with context.reading() as session:
        return _storage(session, actor, context.settings.user_quota)


def require_room(session: Session, owner: Actor, size: int, sha256: str | None = None) -> int:
    """Holds the owner's room until the transaction ends, and returns it. A file's earlier copies do not count."""
    lock(session, f"quota:{owner.id}")
    storage = _storage(session, owner, session.info["settings"].user_quota, sha256)
    if size > storage.quota - storage.used:
        used, quota = (ByteSize(amount).human_readable(decimal=True) for amount in (storage.used, storage.quota))
        raise LimitError(
            f"This does not fit in your quota of {quota}, of which {used} is in use. Make room with `sctop datasets` "
            "and `sctop results`, or ask an admin to raise SCTOP_USER_QUOTA."
        )
    return storage.quota - storage.used


def _storage(session: Session, owner: Actor, quota: int, without: str | None = None) -> Storage:
    files = select(Dataset.size, Dataset.sha256).distinct().where(Dataset.owner_id == owner.id)
    parts = select(Upload.received).where(Upload.owner_id == owner.id)
    queries = {
        "datasets": files.where(Dataset.expires_at > clock(), Dataset.sha256 != without),
        "uploads": parts.where(Upload.expires_at > clock(), Upload.sha256 != without),
        "results": select(Job.result_size).where(Job.owner_id == owner.id, Job.state.in_(["running", "succeeded"])),
    }
    sizes = {kind: int(session.scalar(select(func.sum(rows.subquery().c[0]))) or 0) for kind, rows in queries.items()}
    return Storage(quota=quota, used=sum(sizes.values()), **sizes)
