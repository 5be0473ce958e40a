"""The connection and the cache that all of a registry's methods share."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from sctop_client.cache import Cache
from sctop_client.config import Target, embedded_part
from sctop_client.payloads import READ_OPTIONS, Json, Progress, split
from sctop_client.references import Reference
from sctop_client.uploads import upload, upload_table
from sctop_core.checks.options import checking_options
from sctop_core.shapes import Location

if TYPE_CHECKING:
    from sctop_client.connection import Connection

logger = logging.getLogger(__package__)


class Link:
    @checking_options
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        home: Location | None = None,
        retry_seconds: float = 60,
        progress: Progress | None = None,
        transport: Any = None,
    ) -> None:
        self._target = Target.choose(url, token, home)
        self.progress = progress or (lambda stage, fraction: None)
        self._settings = transport, retry_seconds, self.progress
        self._connection: Connection | None = None
        self._connecting = Lock()

    def close(self) -> None:
        """Ends the connection, and any embedded worker."""
        with self._connecting:
            if self._connection:
                self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Registry: {self._target.place}>"

    @property
    def _api(self) -> Connection:
        from sctop_client.connection import Connection

        with self._connecting:
            self._connection = self._connection or Connection(self._target, *self._settings)
            return self._connection

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self._target, lambda: self._api, self._glance)

    def _glance(self, reference: Reference) -> Json:
        if self._target.url or self._connection or self._settings[0]:
            return self._api.glance(reference)
        return embedded_part("glance")(self._target.home, reference)

    def _pin(self, reference: str, default: str = "published") -> Reference:
        """By the time that a request is retried, an alias or a bare name can mean another version."""
        return self._api.pin(Reference.parse(reference, default))

    def _inputs(self, sources: Iterable[Mapping[str, Any]]) -> tuple[list[Json], list[Json]]:
        """Uploads each source's `data` and `annotations`. Returns their ids, and what is left of each source."""
        inputs, rests = [], []
        for source in sources:
            files, rest = split(dict(source), ("data", "annotations"))
            dataset = upload(self._api, files.get("data"), **split(rest, READ_OPTIONS)[0])
            inputs.append({"dataset": dataset["id"], "annotations": upload_table(self._api, files.get("annotations"))})
            rests.append(rest)
        return inputs, rests


def noted(version: Any) -> Any:
    warn(version.get("note"))
    return version


def warn(notice: str | None) -> None:
    if notice:
        logger.warning("%s", notice)
