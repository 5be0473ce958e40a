"""The jobs that score and explain a dataset."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from sctop_core.outputs import Tally
from sctop_service.accounts import Actor
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.references import resolve
from sctop_service.context import Context
from sctop_service.datasets.files import dataset_path
from sctop_service.datasets.quota import require_room
from sctop_service.jobs import Run

if TYPE_CHECKING:
    from sctop_core.basis import Basis
    from sctop_core.readers import Dataset

Json = dict[str, Any]


@contextmanager
def opened(context: Context, actor: Actor, payload: Json) -> Iterator[tuple[Basis, Dataset, Json]]:
    """A job's basis, its cells, and its arguments for the core."""
    from sctop_core.readers import read

    basis = load_basis(context, resolve(context, actor, payload["reference"]))
    files, options = payload["files"], dict(payload["options"])
    with ExitStack() as stack:
        paths = {role: stack.enter_context(dataset_path(context, file["sha256"])) for role, file in files.items()}
        if "controls" in files:
            options["controls"] = read(paths["controls"], name=files["controls"]["name"])
        name, annotations = files["dataset"]["name"], paths.get("annotations")
        yield basis, read(paths["dataset"], name=name, annotations=annotations, **payload["reading"]), options


def score_dataset(context: Context, run: Run) -> Json:
    """Stores the result once, in binary. A download converts it."""
    from sctop_core.wire.results import encode_results

    key = run.result_key("scores")
    with (
        opened(context, run.actor, run.payload) as (basis, data, options),
        context.executor() as executor,
        context.scratch() as scratch,
    ):
        tally = Tally(basis.score_chunks(data, progress=run.progress, executor=executor, **options))
        with (scratch / "scores").open("wb") as file:
            file.writelines(encode_results(tally, tally.about))
        size = (scratch / "scores").stat().st_size
        with context.transaction() as session:
            require_room(session, run.actor, size)
            run.lease.update(session, result_size=size)
        context.objects.put(key, scratch / "scores")
    return {**tally.summary(), "object": key}


def explain_dataset(context: Context, run: Run) -> Json:
    with opened(context, run.actor, run.payload) as (basis, data, options):
        return basis.explain(data, **options).to_json()


HANDLERS = {"score": score_dataset, "explain": explain_dataset}
