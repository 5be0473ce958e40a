"""A finished scoring: its labels, its plot, and the genes behind one cell's score."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from sctop_core.readers import Dataset
from sctop_core.results.explanation import find_row
from sctop_core.results.result import Result
from sctop_service.api import Caller, Service
from sctop_service.scoring.results import delete_result, load_result
from sctop_service.web.pages.jobs import finished_job
from sctop_service.web.rendering import redirect, render, send_figure

router = APIRouter(prefix="/results/{job_id}")

_GENES_EACH_WAY = 8
_Row = Annotated[int, Query(ge=0)]


@router.get("")
def result_page(request: Request, context: Service, actor: Caller, job_id: str) -> Response:
    result = load_result(context, actor, job_id)
    summary = finished_job(context, actor, job_id, "score")[1]
    types = list(result.scores.columns)
    return render(
        request,
        "result.html",
        webgl=True,
        job_id=job_id,
        summary=summary,
        types=types,
        axes=list(dict.fromkeys([*summary["labels"], *types])),  # the commonest labels first
        columns=[] if summary["by"] else _file(result).columns,
        groups={name: call.dropna() for name, call in result.calls.iterrows()} if summary["by"] else {},
        first_cell=result.scores.index[0],
    )


@router.post("/delete")
def delete(context: Service, actor: Caller, job_id: str) -> Response:
    delete_result(context, actor, job_id)
    return redirect("/jobs")


@router.get("/coordinates")
def coordinates(
    context: Service, actor: Caller, job_id: str, axis: Annotated[list[str], Query()], color: str, gene: str = ""
) -> Response:
    """A file may have a column called label or score too, so `color` starts with `file:` or `result:`."""
    result = load_result(context, actor, job_id)
    source, _, column = color.partition(":")
    values = gene.strip() or (_file(result).column(column) if source == "file" else column)
    return send_figure(result.plot(*filter(None, axis), color=values))


@router.get("/explanation")
def explanation(
    request: Request,
    context: Service,
    actor: Caller,
    job_id: str,
    row: _Row = 0,
    cell: str = "",
    type: str = "",
    versus: str = "",
) -> Response:
    """A click gives the `row`, since cell ids can repeat. The keyboard gives the `cell`."""
    result = load_result(context, actor, job_id)
    row = find_row(result.scores.index, cell.strip() or row)
    call = result.calls.iloc[row]
    type = type or call["best"]
    return render(
        request,
        "explanation.html",
        job_id=job_id,
        cell=call.name,
        call=call.dropna().to_dict(),
        types=list(result.scores.columns),
        question={"row": row, "type": type, "versus": "" if versus == type else versus},
    )


@router.get("/contributions")
def contributions(context: Service, actor: Caller, job_id: str, row: _Row, type: str, versus: str = "") -> Response:
    result = load_result(context, actor, job_id)
    row = find_row(result.scores.index, row)
    subject: dict[str, Any] = {"group": result.scores.index[row]} if result.about["by"] else {"cell": row}
    return send_figure(result.explain(**subject, type=type, versus=versus or None, top=_GENES_EACH_WAY).plot())


@router.get("/top-types")
def top_types(context: Service, actor: Caller, job_id: str, row: _Row) -> Response:
    return send_figure(load_result(context, actor, job_id).plot_top(row))


def _file(result: Result) -> Dataset:
    assert result.source, "a stored result has its file"
    return result.source.data
