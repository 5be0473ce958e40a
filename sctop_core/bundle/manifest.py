"""A bundle as bytes: files, and a manifest whose SHA-256 vouches for them all. See docs/bundle.md."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from sctop_core.errors import BundleError

MANIFEST = "manifest.json"
NOTICE = "withdrawn.txt"  # a registry puts it beside a bundle's files, of which it is not one
FORMAT_VERSION = 2
_FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_REMEDY = "Fetch or restore the bundle again."


@dataclass(frozen=True, eq=False, repr=False)
class Bundle:
    """Held in memory, so that the bytes which were checked are the ones that are used."""

    manifest: bytes
    contents: Mapping[str, bytes]

    @classmethod
    def of(cls, contents: Mapping[str, bytes], recipe: Mapping[str, Any], provenance: Mapping[str, object]) -> Self:
        checksums = {name: _sha256(content) for name, content in contents.items()}
        manifest = {"format_version": FORMAT_VERSION, "recipe": recipe, "provenance": provenance, "files": checksums}
        return cls(json.dumps(manifest, indent=1, allow_nan=False).encode(), contents)

    @classmethod
    def read(cls, folder: str | os.PathLike[str], digest: str | None = None) -> Self:
        folder = Path(folder).expanduser()
        manifest = _read_checked(folder / MANIFEST, digest and digest.removeprefix("sha256:"))
        return cls(manifest, {name: _read_checked(folder / name, sha256) for name, sha256 in files(manifest).items()})

    @cached_property
    def digest(self) -> str:
        return _sha256(self.manifest)

    def write(self, folder: str | os.PathLike[str]) -> None:
        folder = Path(folder).expanduser()
        contents = {**self.contents, MANIFEST: self.manifest}  # last, so that a folder with a manifest is whole
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any((folder / name).exists() and (folder / name).read_bytes() != new for name, new in contents.items()):
                raise BundleError(f"{folder} already holds another bundle. Save to a new folder.")
            for name, content in contents.items():
                (folder / name).write_bytes(content)
        except OSError as error:
            raise BundleError(f"The bundle cannot be written to {folder}: {error.strerror}.") from error


def files(manifest: bytes) -> dict[str, str]:
    """The SHA-256 of each file that a manifest lists."""
    try:
        document = json.loads(manifest)
        if document["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"The bundle has format version {document['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade scTOP Registry."
            )
        listed: dict[str, str] = document["files"]
        is_sound = all(_FILE_NAME.fullmatch(name) and len(sha256) == 64 for name, sha256 in listed.items())
    except ValueError, KeyError, TypeError, AttributeError:
        is_sound = False
    if not is_sound:
        raise BundleError(f"The bundle's {MANIFEST} is damaged. {_REMEDY}")
    return listed


def verify(folder: str | os.PathLike[str], digest: str | None = None) -> str:
    """Checks every byte, and returns the digest."""
    return Bundle.read(folder, digest).digest


def _read_checked(path: Path, sha256: str | None) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BundleError(f"{path.parent} is not a whole bundle: {path.name}: {error.strerror}. {_REMEDY}") from error
    if sha256 is not None and _sha256(content) != sha256:
        raise BundleError(f"The bundle's {path.name} does not match its checksum: it was changed or damaged. {_REMEDY}")
    return content


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
