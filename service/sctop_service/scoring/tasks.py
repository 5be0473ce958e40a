"""The jobs that score and explain a dataset."""

from sctop_core.results.outputs import Tally
from sctop_core.results.wire import encode_results
from sctop_service.context import Context
from sctop_service.datasets.quota import require_room
from sctop_service.jobs import Run
from sctop_service.scoring.opening import opened
from sctop_service.scoring.schemas import Json


def score_dataset(context: Context, run: Run) -> Json:
    """Stores the result once, in binary. A download converts it."""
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
