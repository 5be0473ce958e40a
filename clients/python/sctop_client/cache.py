"""Verified bundles on the local disk, and what each reference was last seen to mean.

Every file appears by a rename, and all who write to one path write the same bytes. So any number of processes can
share a cache without a lock, and one that is killed leaves nothing that would be believed.
"""

import hashlib
import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sctop_client.config import Target
from sctop_client.payloads import Json
from sctop_client.references import Reference
from sctop_core.errors import BundleError, NotFoundError, SctopError

if TYPE_CHECKING:
    from sctop_client.connection import Connection


logger = logging.getLogger(__name__)


class Cache:
    def __init__(self, target: Target, connect: Callable[[], Connection]) -> None:
        self._root = target.cache
        self._connect = connect
        # Two registries can each have a pancreas@3.
        self._records = self._root / "references" / hashlib.sha256(target.identity.encode()).hexdigest()[:16]

    def open[Opened](
        self, reference: Reference, verify: Callable[[Path, str], Opened], *, offline: bool
    ) -> tuple[Json, Opened]:
        """The version, and what `verify` makes of its folder and digest. Connects only where it must."""
        if (offline or reference.is_pinned) and (version := self._recall(reference)):
            try:
                return version, verify(self.folder(version), version["digest"])
            except BundleError:
                if offline:
                    raise
        elif offline:
            raise NotFoundError(f"{reference} is not in the cache. Run `sctop pull {reference}` while online.")
        version = self._resolve(reference)
        folder = self.folder(version)
        if folder.exists():
            try:
                return version, verify(folder, version["digest"])
            except BundleError:
                logger.warning("The cached copy of %s is damaged, so it is fetched again.", version["reference"])
        self._download(version)
        return version, verify(folder, version["digest"])

    def folder(self, version: Json) -> Path:
        digest: str = version["digest"]
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise BundleError(f"{digest!r} is not a SHA-256 digest. Check the registry's address.")
        return self._root / "bundles" / digest

    def _resolve(self, reference: Reference) -> Json:
        version = self._connect().resolve(reference)
        if not version["digest"].startswith(reference.digest_prefix):
            raise BundleError(f"The registry answered {reference} with the digest {version['digest']}. Tell its admin.")
        self._remember(Reference.parse(version["reference"]), version)
        if not reference.is_pinned:
            self._remember(reference, version)
        return version

    def refresh(self, version: Json) -> None:
        """Passes a change of state on to a cached version, which would otherwise never hear of it."""
        reference = Reference.parse(version["reference"])
        if self._recall(reference):
            self._remember(reference, version)

    def _recall(self, reference: Reference) -> Json | None:
        suffix = "[0-9]*" if reference.digest_prefix else reference.suffix
        for path in sorted(self._records.glob(f"{reference.name}@{suffix}.ref")):
            try:
                checksum, text = path.read_bytes().split(b"\n", 1)
            except OSError, ValueError:
                continue
            if checksum == _checksum(text) and json.loads(text)["digest"].startswith(reference.digest_prefix):
                return json.loads(text)
        return None

    def _remember(self, reference: Reference, version: Json) -> None:
        """A record has a checksum, since a flipped digit would have results name another version."""
        text = json.dumps({key: version[key] for key in ("name", "number", "reference", "digest", "notice")}).encode()
        with self._staging() as staging:
            self._records.mkdir(parents=True, exist_ok=True)
            record = Path(staging, "record")
            record.write_bytes(_checksum(text) + b"\n" + text)
            record.replace(self._records / f"{reference.name}@{reference.suffix}.ref")

    def _download(self, version: Json) -> None:
        from sctop_core import bundle

        connection, folder = self._connect(), self.folder(version)
        path = f"{Reference.parse(version['reference']).path}/files"
        with self._staging() as staging:
            manifest = Path(staging, bundle.MANIFEST)
            connection.download(f"{path}/{bundle.MANIFEST}", manifest)
            names = list(bundle.files(manifest.read_bytes()))
            for done, name in enumerate(names):
                connection.progress(f"pulling {version['reference']}", done / len(names))
                connection.download(f"{path}/{name}", Path(staging, name))
            bundle.verify(Path(staging), version["digest"])
            folder.parent.mkdir(exist_ok=True)
            try:
                Path(staging).chmod(folder.parent.stat().st_mode)
                Path(staging).rename(folder)
            except OSError:  # the folder is there: damaged, or just made by another process, which may be reading it
                for name in [*names, bundle.MANIFEST]:
                    Path(staging, name).replace(folder / name)

    def _staging(self) -> TemporaryDirectory[str]:
        try:
            self._root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._root.mkdir(exist_ok=True)
            return TemporaryDirectory(dir=self._root, prefix="partial-")
        except OSError as error:
            raise SctopError(f"Cannot write the cache: {error}. Set SCTOP_CACHE to a folder of your own.") from error


def _checksum(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest().encode()
