"""What each reference was last seen to mean at one address, and which registry said so."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from sctop_client.payloads import Json
from sctop_client.references import Reference
from sctop_core.files.temporary import TemporaryFolder

_FIELDS = ("name", "number", "reference", "digest", "notice", "registry")


class Pins:
    def __init__(self, cache: Path, address: str) -> None:
        self._cache = cache
        self._folder = cache / "references" / hashlib.sha256(address.encode()).hexdigest()[:16]

    def path(self, reference: Reference) -> Path:
        return self._folder / f"{reference.name}@{reference.suffix}.ref"

    def recall(self, reference: Reference) -> Json | None:
        suffix = "[0-9]*" if reference.digest_prefix else reference.suffix
        for path in sorted(self._folder.glob(f"{reference.name}@{suffix}.ref")):
            try:
                checksum, text = path.read_bytes().split(b"\n", 1)
            except OSError, ValueError:
                continue
            if checksum == _checksum(text) and json.loads(text)["digest"].startswith(reference.digest_prefix):
                return {"registry": None, **json.loads(text)}
        return None

    def remember(self, reference: Reference, version: Json) -> None:
        """A number goes on meaning what its registry first said. Any other version is still found by its digest."""
        numbered = Reference.parse(version["reference"])
        first = self.recall(numbered)
        if first and first["digest"] != version["digest"]:
            first, other = (first, version) if same_registry(first, version) else (version, first)
            self._write(Reference(numbered.name, f"{numbered.suffix}-{other['digest']}"), other)
            self._write(numbered, first)
        else:
            self._write(numbered, version)
        if not reference.is_pinned:
            self._write(reference, version)

    def _write(self, reference: Reference, version: Json) -> None:
        """With a checksum, since a flipped digit would have results name another version."""
        text = json.dumps({field: version[field] for field in _FIELDS}).encode()
        content, path = _checksum(text) + b"\n" + text, self.path(reference)
        with suppress(OSError):  # a cache that can only be read is still of use
            if not (path.exists() and path.read_bytes() == content):
                self._folder.mkdir(parents=True, exist_ok=True)
                with TemporaryFolder(self._cache) as staging:
                    (staging / "record").write_bytes(content)
                    (staging / "record").replace(path)


def same_registry(one: Json, other: Json) -> bool:
    """Only two identities show that registries differ."""
    return len({one["registry"], other["registry"]} - {None}) < 2


def _checksum(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest().encode()
