"""`Registry`: everything that a registry does, as methods. What describes a version comes back as the API's JSON."""

import json
import logging
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from sctop_client.cache import Cache
from sctop_client.config import Target, embedded_part, require_local
from sctop_client.payloads import METADATA, READ_OPTIONS, Json, Location, Progress, given, split
from sctop_client.references import Reference, alias_path, basis_path, item_path
from sctop_client.uploads import describe_genes, upload, upload_table
from sctop_core.errors import GateError
from sctop_core.outputs import Destination, check_output, written_atomically

if TYPE_CHECKING:
    import httpx

    from sctop_client.connection import Connection
    from sctop_client.remote import RemoteQuery
    from sctop_core.basis import Basis
    from sctop_core.explanation import Explanation
    from sctop_core.result import Result

logger = logging.getLogger(__name__)

Listing = list[Json]


class Registry:
    """The server at `url` or `SCTOP_URL`; with neither, or with `home`, the embedded registry.

    Nothing is connected or started until a method needs it. Wherever a method takes data, that is a file, a folder,
    an s3:// address, an AnnData, a DataFrame or what `sctop_core.read` returns. Every refusal is an `SctopError`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        home: Location | None = None,
        retry_seconds: float = 60,
        progress: Progress | None = None,
        transport: "httpx.BaseTransport | None" = None,
    ) -> None:
        self._target = Target.choose(url, token, home)
        self.progress = progress or (lambda stage, fraction: None)
        self._settings = transport, retry_seconds, self.progress
        self._connection: Connection | None = None
        self._connecting = Lock()

    def close(self) -> None:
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
    def _api(self) -> "Connection":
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

    # Using a version

    def score(self, reference: str, query: Any, **options: Any) -> "Result":
        """Scores on the server, with the options of `Basis.score` but `progress` and `executor`."""
        result = self._remote(reference, query, options).score()
        _warn(result.provenance.get("notice"))
        return result

    def score_to_file(self, reference: str, query: Any, output: Location, **options: Any) -> Json:
        """Scores on the server into a .csv, .parquet or .h5ad file, and returns a summary."""
        return self._remote(reference, query, options).save(output)

    def explain(self, reference: str, query: Any, **options: Any) -> "Explanation":
        """The genes behind a score, worked out on the server, with the options of `Basis.explain`."""
        question, options = split(options, ("cell", "group", "type", "versus", "top"))
        return self._remote(reference, query, options).explain(**question)

    def top_genes(self, reference: str, type: str, top: int = 20) -> Listing:
        return self._api.get(f"{Reference.parse(reference).path}/top-genes", type=type, top=top)

    def marker_ranks(self, reference: str, type: str, genes: Sequence[str]) -> Listing:
        path = f"{Reference.parse(reference).path}/marker-ranks"
        return self._api.get(path, type=type, gene=[*genes])

    def check(self, reference: str, genes: Any, *, orthologs: bool = False) -> Json:
        """The accuracy to expect on just these genes: names, a gene list's file, or data."""
        path = f"{Reference.parse(reference).path}/check"
        return self._api.run(path, {**describe_genes(self._api, genes), "orthologs": orthologs})

    def pull(self, reference: str, *, offline: bool = False) -> "Basis":
        """The version, from a verified local cache. A pinned one that is cached works with the registry down.

        `offline` lets a moving reference mean what it meant when it was last pulled.
        """
        require_local("Scoring on this machine")
        from sctop_core import load

        version, basis = self._cache.open(Reference.parse(reference), load, offline=offline)
        _warn(version["notice"])
        return basis.named(version["name"], version["number"], version["notice"])

    def fetch(self, reference: str, *, offline: bool = False) -> Json:
        """Like `pull`, but only says which version it is and where its `folder` lies."""
        version, folder = self._cache.keep(Reference.parse(reference), offline=offline)
        _warn(version["notice"])
        return {**version, "folder": str(folder)}

    def export(self, reference: str, output: Location) -> Json:
        """Saves the basis for `sctop` (.h5ad or .csv), its whole bundle (.zip), or its recipe (.json)."""
        file = check_output(output, [".h5ad", ".csv", ".zip", ".json"])
        format, version = file.suffix.lower()[1:], self.show(reference)
        with written_atomically(file) as partial:
            if format == "json":
                partial.write_text(json.dumps(version["recipe"], indent=2) + "\n")
            else:
                self._api.download(f"{Reference.parse(version['reference']).path}/export", partial, format=format)
        _warn(version["notice"])
        return {"reference": version["reference"], "digest": version["digest"], "output": str(file)}

    # The catalogue

    def list(self, text: str = "", **filters: str | None) -> Listing:
        """The bases, or those that match `text` and `species`, `tissue`, `cell_type` or `gene`."""
        return [*self._api.pages("/bases", q=text, **filters)]

    def basis(self, name: str) -> Json:
        return self._api.get(basis_path(name))

    def versions(self, name: str, *, withdrawn: bool = False) -> Listing:
        return [*self._api.pages(f"{basis_path(name)}/versions", withdrawn=withdrawn)]

    def show(self, reference: str) -> Json:
        """A version with its types, metrics, recipe, provenance, report and validations."""
        version: Json = self._api.get(Reference.parse(reference).path)
        self._cache.refresh(version)
        return version

    def history(self, name: str | None = None, *, limit: int | None = None, **filters: int | str | None) -> Listing:
        """The journal, newest first: all of it, or that of a basis and its `version` or `alias`."""
        return [*islice(self._api.pages("/events", name=name, **filters), limit)]

    # Making versions

    def upload(self, data: Any, **read_options: Any) -> Json:
        """Stores a dataset, unless the registry has it from you already. A broken upload goes on where it stopped."""
        return upload(self._api, data, **read_options)

    def inspect(self, data: Any, *, annotations: Any = None, **read_options: Any) -> Json:
        [files], [options] = self._inputs([{"data": data, "annotations": annotations, **read_options}])
        path = item_path("datasets", files["dataset"]) + "/inspection"
        return self._api.run(path, given({**options, "annotations": files["annotations"]}))

    def build(self, name: str, data: Any, *, annotations: Any = None, more: Sequence[Json] = (), **fields: Any) -> Json:
        """Builds a version and returns it as `show` does. The same request again returns the same version.

        `fields` are the recipe's, the basis's metadata, `publish`, `override` and `reason`. Each of `more` is a
        further dataset: its `data`, any `annotations`, and its own `label`, `label_map` and so on.
        """
        path = f"{basis_path(name)}/versions"
        request, recipe = _new_version(fields)
        inputs, (recipe, *sources) = self._inputs([{"data": data, "annotations": annotations, **recipe}, *more])
        return self._made(self._api.run(path, {**request, "recipe": {**recipe, "more": sources}, "inputs": inputs}))

    def import_basis(self, name: str, path: Location, *, metadata: Location | None = None, **fields: Any) -> Json:
        """Makes a version of a basis that was built with `sctop`. `metadata` is the CSV of a 1.x pair."""
        return self.build(name, path, annotations=metadata, imported=True, **fields)

    def derive(self, reference: str, *, reason: str, add: Sequence[Json] = (), **fields: Any) -> Json:
        """Builds a version from another's datasets. A bare name is its newest version, published or not.

        `fields` are `merge`, `rename`, `drop`, `keep`, `panel`, `where`, `settings`, `into`, and those of `build` that
        are not the recipe's. Each of `add` is a further dataset, as in `build`'s `more`.
        """
        path = f"{self._pin(reference, 'latest').path}/derive"
        request, edit = _new_version({**fields, "reason": reason})
        inputs, sources = self._inputs(add)
        return self._made(self._api.run(path, {**request, "edit": {**given(edit), "add": sources}, "inputs": inputs}))

    # Evidence

    def validate(self, reference: str, data: Any = None, **fields: Any) -> Json:
        """Tests a version on labelled `data`, or without data repeats its cross-validation with other folds."""
        path = f"{Reference.parse(reference, 'latest').path}/validations"
        if data is None:
            return self._api.run(path, {"kind": "cross", **given(fields)}, repeatable=False)
        [dataset], [source] = self._inputs([{"data": data, **fields}])
        return self._api.run(path, {"kind": "external", **dataset, "source": source}, repeatable=False)

    def diff(self, old: str, new: str, *, on: Any = None, **options: Any) -> Json:
        """What changed between two versions, and with `on` which of those cells change label."""
        if on is None:
            return self._api.get("/diff", old=old, new=new)
        dataset = self.upload(on, columns=[], **split(options, READ_OPTIONS)[0])
        return self._api.run("/diff", {"old": old, "new": new, "on": {"dataset": dataset["id"], **given(options)}})

    def verify(self, reference: str, *, rebuild: bool = False, tolerance: float | None = None) -> Json:
        """Checks the stored bytes, and with `rebuild` that the build gives the same arrays. Raises unless they do."""
        request = given({"rebuild": rebuild, "tolerance": tolerance})
        return self._api.run(f"{Reference.parse(reference).path}/verify", request)

    # Release

    def edit(self, name: str, *, expect: Json | None = None, **metadata: str | None) -> Json:
        """Changes the fields that are named. With `expect`, only if its fields still have those values."""
        return self._api.send("PATCH", basis_path(name), given({**metadata, "expect": expect}))

    def set_policy(self, name: str, *, expect: Json | None = None, **gates: float | bool | None) -> Json:
        """Changes the gates that are named. None turns one off. `expect` is as in `edit`."""
        return self._api.send("PATCH", f"{basis_path(name)}/policy", gates | given({"expect": expect}))

    def gates(self, reference: str) -> Listing:
        return self._api.get(f"{Reference.parse(reference, 'latest').path}/gates")

    def publish(self, reference: str, *, override: str | None = None) -> Json:
        """A bare name is its newest version. `override` is the reason to publish one that fails a gate."""
        path = f"{self._pin(reference, 'latest').path}/publish"
        return _noted(self._api.send("POST", path, {"override": override}))

    def withdraw(self, reference: str, reason: str) -> Json:
        version = self._api.send("POST", f"{self._pin(reference).path}/withdraw", {"reason": reason})
        self._cache.refresh(version)
        return _noted(version)

    def alias(self, name: str, alias: str, version: int | str, *, expect: int | None = None, reason: str = "") -> Json:
        """Moves an alias. With `expect`, only if it is at that version now, or unset for 0."""
        move = {"version": version, "expect": expect, "reason": reason}
        return self._api.send("PUT", alias_path(name, alias), move, repeatable=False)

    def roll_back_alias(self, name: str, alias: str, *, expect: int | None = None, reason: str = "") -> Json:
        change = {"expect": expect, "reason": reason}
        return self._api.send("POST", f"{alias_path(name, alias)}/rollback", change, repeatable=False)

    def remove_alias(self, name: str, alias: str, *, expect: int | None = None, reason: str = "") -> None:
        change = given({"expect": expect, "reason": reason})
        self._api.send("DELETE", alias_path(name, alias), params=change, repeatable=False)

    # What you have stored

    def datasets(self, *, limit: int | None = None) -> Listing:
        """Yours, newest first, and for a curator those that others have shared."""
        return [*islice(self._api.pages("/datasets"), limit)]

    def dataset(self, dataset_id: str) -> Json:
        return self._api.get(item_path("datasets", dataset_id))

    def share_dataset(self, dataset_id: str, shared: bool = True) -> Json:
        """Lets every curator use all of its cells and columns, though not download it."""
        return self._api.send("PATCH", item_path("datasets", dataset_id), {"shared": shared})

    def delete_dataset(self, dataset_id: str) -> None:
        self._api.send("DELETE", item_path("datasets", dataset_id), repeatable=False)

    def discard_uploads(self) -> None:
        """Removes what has arrived of uploads that broke off."""
        self._api.send("DELETE", "/uploads")

    def results(self, *, limit: int | None = None) -> Listing:
        """The results of your scoring jobs that the registry still holds, newest first."""
        return [*islice(self._api.pages("/scores"), limit)]

    def save_result(self, result_id: str, output: Location) -> Json:
        """Like `score_to_file`, for a scoring that has ended."""
        return self._api.save_scores(self.job(result_id), Destination.choose(output))

    def delete_result(self, result_id: str) -> None:
        self._api.send("DELETE", item_path("scores", result_id), repeatable=False)

    def storage(self) -> Json:
        """Your `quota` in bytes, how much of it is `used`, and by what."""
        return self._api.get("/me/storage")

    # Your jobs and tokens

    def jobs(self, *, state: str | None = None, everyone: bool = False, limit: int | None = None) -> Listing:
        return [*islice(self._api.pages("/jobs", state=state, everyone=everyone), limit)]

    def job(self, job_id: str) -> Json:
        return self._api.get(item_path("jobs", job_id))

    def cancel(self, job_id: str) -> Json:
        return self._api.send("POST", item_path("jobs", job_id) + "/cancel")

    def tokens(self) -> Listing:
        return [*self._api.pages("/tokens")]

    def create_token(self, name: str, *, days: float | None = None, user: str | None = None) -> Json:
        return self._api.send("POST", "/tokens", {"name": name, "days": days, "user": user}, repeatable=False)

    def revoke_token(self, token_id: str) -> None:
        self._api.send("DELETE", item_path("tokens", token_id))

    def _pin(self, reference: str, default: str = "published") -> Reference:
        """By the time that a request is retried, a moving reference can mean another version."""
        return self._api.pin(Reference.parse(reference, default))

    def _remote(self, reference: str, query: Any, options: Json) -> "RemoteQuery":
        from sctop_client.remote import RemoteQuery

        return RemoteQuery(self._api, Reference.parse(reference), query, options)

    def _inputs(self, sources: Sequence[Json]) -> tuple[Listing, Listing]:
        """Uploads each source's `data` and `annotations`. Returns their ids, and what is left of each source."""
        inputs, rests = [], []
        for source in sources:
            files, rest = split(source, ("data", "annotations"))
            dataset = self.upload(files["data"], **split(rest, READ_OPTIONS)[0])
            inputs.append({"dataset": dataset["id"], "annotations": upload_table(self._api, files.get("annotations"))})
            rests.append(rest)
        return inputs, rests

    def _made(self, outcome: Json) -> Json:
        reference = outcome["version"]["reference"]
        if outcome["refusal"]:
            made = f"{reference} was built, but not published." if outcome["created"] else outcome.get("note", "")
            raise GateError(f"{made} {outcome['refusal']}")
        return _noted({**self.show(reference), "created": outcome["created"], "note": outcome.get("note")})


def _new_version(fields: Json) -> tuple[Json, Json]:
    """The request's own fields, and the others."""
    metadata, rest = split(fields, METADATA)
    request, rest = split(rest, ("publish", "override", "reason", "into"))
    return {**request, "metadata": metadata}, rest


def _noted(version: Json) -> Json:
    _warn(version.get("note"))
    return version


def _warn(notice: str | None) -> None:
    if notice:
        logger.warning("%s", notice)
