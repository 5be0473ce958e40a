"""The uploaded files behind a build, as jobs carry them and as the core takes them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from pydantic import BaseModel
from sqlalchemy.orm import Session

from sctop_service.accounts import Actor
from sctop_service.bases.models import Version
from sctop_service.bases.schemas import DataInput
from sctop_service.context import Context
from sctop_service.datasets import dataset_path, use_dataset

if TYPE_CHECKING:
    from sctop_core.building import Input


class StoredFile(BaseModel, from_attributes=True):
    id: str
    name: str
    sha256: str


class StoredInput(BaseModel, from_attributes=True):
    """Holding one is the right to read its files, so it never leaves the service."""

    data: StoredFile
    annotations: StoredFile | None = None

    @property
    def files(self) -> list[StoredFile]:
        return [self.data, self.annotations] if self.annotations else [self.data]


def claim_input(session: Session, actor: Actor, request: DataInput) -> StoredInput:
    """Takes uploads that are the caller's own."""
    data = use_dataset(session, actor, request.dataset)
    annotations = None if request.annotations is None else use_dataset(session, actor, request.annotations)
    return StoredInput.model_validate({"data": data, "annotations": annotations})


def inputs_of(version: Version) -> list[StoredInput]:
    """What a version was built from, whoever uploaded it."""
    return [StoredInput.model_validate(row) for row in version.inputs]


@contextmanager
def open_inputs(context: Context, inputs: Sequence[StoredInput]) -> Iterator[list[Input]]:
    from sctop_core.building import Input

    with ExitStack() as stack:
        digests = {file.sha256 for stored in inputs for file in stored.files}
        paths = {digest: stack.enter_context(dataset_path(context, digest)) for digest in digests}
        yield [
            Input(
                data=paths[stored.data.sha256],
                name=stored.data.name,
                sha256=stored.data.sha256,
                annotations=paths[stored.annotations.sha256] if stored.annotations else None,
                annotations_name=stored.annotations.name if stored.annotations else None,
                annotations_sha256=stored.annotations.sha256 if stored.annotations else None,
            )
            for stored in inputs
        ]
