"""Keeps a basis's registered model in step: its description, its versions and their states, and its aliases."""

from collections.abc import Collection, Sequence
from typing import Any

from sctop_core.errors import ConflictError
from sctop_service.bases.metadata import TERMS
from sctop_service.bases.models import BasisRecord, Version
from sctop_service.mirror.runs import every_page
from sctop_service.mirror.texts import fitted

_OURS = {"sctop.managed": "true"}


class NumbersDifferError(Exception):
    """MLflow numbers versions itself and never reuses a number, so a deletion there puts it out of step for good."""


class RegisteredModel:
    def __init__(self, client: Any, name: str, *, afresh: bool) -> None:
        self._client, self._name = client, name
        found = client.search_registered_models(f"name = '{name}'")
        if found and not _OURS.items() <= found[0].tags.items():
            raise ConflictError(
                f"MLflow already has a model named {name!r} that this registry did not make, so it was left alone. "
                "Rename it in MLflow, then run `sctop admin mirror`."
            )
        if found and afresh:
            client.delete_registered_model(name)
        if afresh or not found:
            client.create_registered_model(name, _OURS)
        self._model = client.get_registered_model(name)
        self._versions = {int(v.version): v for v in every_page(client.search_model_versions, f"name = '{name}'")}

    def describe(self, basis: BasisRecord) -> None:
        if (self._model.description or "") != (description := fitted(basis.description)):
            self._client.update_registered_model(self._name, description)
        for field in ("species", "tissue", "license", "citation"):
            if self._model.tags.get(f"sctop.{field}", "") != (value := fitted(getattr(basis, field))):
                self._client.set_registered_model_tag(self._name, f"sctop.{field}", value)

    def check_in_step(self, versions: Sequence[Version], recorded: Collection[str]) -> None:
        """What MLflow holds must be our first versions, and any that the store has `recorded` and the database lost."""
        held = [(number, entry.tags.get("sctop.digest")) for number, entry in sorted(self._versions.items())]
        ours = {version.digest for version in versions}
        if {digest for _, digest in held} - ours - set(recorded):
            raise ConflictError(
                f"MLflow has versions of {self._name!r} that are not this registry's, so it was left alone. "
                "`sctop admin mirror` replaces them."
            )
        held = [(number, digest) for number, digest in held if digest in ours]
        if held != [(version.number, version.digest) for version in versions[: len(held)]]:
            raise NumbersDifferError

    def register(self, version: Version, source: str, run_id: str | None) -> None:
        facts = {field: getattr(version, field) for field in ("digest", "state", "notice", "override")}
        facts |= {field: version.own_metadata.get(field) for field in TERMS}
        tags = {f"sctop.{field}": fitted(value) for field, value in facts.items() if value}
        entry = self._versions.get(version.number)
        while entry is None or int(entry.version) < version.number:
            if entry:  # the registry has passed over this number, and deleting it has MLflow do the same
                self._client.delete_model_version(self._name, entry.version)
            entry = self._client.create_model_version(
                self._name, source, run_id, tags, description=fitted(version.reason)
            )
        if int(entry.version) != version.number:
            raise NumbersDifferError
        for key, value in tags.items() - entry.tags.items():
            self._client.set_model_version_tag(self._name, str(version.number), key, value)

    def set_aliases(self, aliases: dict[str, int]) -> None:
        held = {alias: int(number) for alias, number in self._model.aliases.items()}
        for alias in held.keys() - aliases.keys():
            self._client.delete_registered_model_alias(self._name, alias)
        for alias, number in aliases.items() - held.items():
            self._client.set_registered_model_alias(self._name, alias, str(number))
