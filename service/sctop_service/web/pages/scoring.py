"""The form that sends a file to be scored."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from sctop_service.accounts import Actor, Role, require
from sctop_service.api import Caller, Service
from sctop_service.bases import catalogue
from sctop_service.bases.references import resolve
from sctop_service.bases.schemas import Line, Search
from sctop_service.context import Context
from sctop_service.paging import Paging
from sctop_service.scoring.schemas import ScoreDataset
from sctop_service.scoring.stored import start_scoring
from sctop_service.web import links
from sctop_service.web.rendering import redirect, render

router = APIRouter()


class _ScoreForm(ScoreDataset):
    reference: Line


@router.get("/score")
def score_page(request: Request, context: Service, actor: Caller, reference: str = "") -> Response:
    references = version_choices(context, actor, reference)
    return render(request, "score.html", references=references, retention_days=context.settings.retention_days)


@router.post("/score")
def score(context: Service, actor: Caller, form: Annotated[_ScoreForm, Form()]) -> Response:
    order = ScoreDataset(**form.model_dump(exclude={"reference"}))
    return redirect(links.job(start_scoring(context, actor, form.reference, order)))


def version_choices(context: Context, actor: Actor, reference: str) -> list[str]:
    """The version asked for, then each basis's current one."""
    require(actor, Role.READER)
    asked = [resolve(context, actor, reference).reference] if reference else []
    bases = catalogue.search(context, actor, Search(), Paging(limit=1000)).items
    return list(dict.fromkeys(asked + [basis.version.reference for basis in bases if basis.version]))
