"""Gives out a version: its bundle file by file or as an archive, or a basis that the `sctop` package can use."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from sctop_core.bundle.manifest import MANIFEST
from sctop_core.errors import NotFoundError
from sctop_service.accounts import Actor
from sctop_service.bases.bundles import bundle_files, bundle_key, load_basis, read_bundle
from sctop_service.bases.references import Pinned, find_version, resolve
from sctop_service.bases.schemas import BundleFiles, VersionInfo
from sctop_service.context import Context
from sctop_service.objects.store import blocks_of

ExportFormat = Literal["zip", "h5ad", "csv"]


def list_files(context: Context, actor: Actor, reference: str) -> BundleFiles:
    with context.reading() as session:
        version = find_version(session, actor, reference)
        info, pinned = VersionInfo.model_validate(version), Pinned.of(version)
    return BundleFiles(version=info, files=bundle_files(context, pinned))


def read_file(context: Context, actor: Actor, reference: str, file: str) -> Iterator[bytes]:
    """The bytes as they are stored. Whoever pulls them checks them against the version's digest."""
    version = resolve(context, actor, reference)
    if file not in (files := bundle_files(context, version)):
        raise NotFoundError(f"The bundle of {version.reference} has no file {file!r}. It has {', '.join(files)}.")
    return context.objects.read(bundle_key(version.digest, file))


def export(context: Context, actor: Actor, reference: str, file_format: ExportFormat) -> tuple[str, Iterator[bytes]]:
    """A name for the file, and its bytes."""
    version = resolve(context, actor, reference)
    with context.scratch() as scratch:
        path = scratch / f"{version.name}-{version.number}.{file_format}"
        if file_format == "zip":
            _archive(context, version, path)
        else:
            load_basis(context, version).export(path)
        # An open file outlives its name, so nothing is left behind however the download ends.
        return path.name, blocks_of(path.open("rb"))


def _archive(context: Context, version: Pinned, path: Path) -> None:
    bundle = read_bundle(context, version)
    with ZipFile(path, "w") as archive:
        for file, content in {MANIFEST: bundle.manifest, **bundle.contents}.items():
            archive.writestr(f"{path.stem}/{file}", content)
