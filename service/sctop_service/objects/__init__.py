"""Where bytes live: a local folder or an S3 bucket, behind one interface."""

from pathlib import Path

from sctop_core.errors import InputError
from sctop_service.objects.folder import FolderStore, disk_errors
from sctop_service.objects.store import ObjectStore, StoredObject
from sctop_service.settings import Settings

__all__ = ["ObjectStore", "StoredObject", "disk_errors", "open_store"]


def open_store(settings: Settings) -> ObjectStore:
    address = settings.storage_url or str(settings.home / "objects")
    if address.startswith("s3://"):
        from sctop_service.objects.bucket import BucketStore

        return BucketStore(address)
    folder = Path(address.removeprefix("file://"))
    if not folder.is_absolute():
        raise InputError("SCTOP_STORAGE_URL must be like s3://bucket/prefix, or the absolute path of a folder.")
    return FolderStore(folder)
