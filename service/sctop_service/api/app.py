"""Puts the subjects' routes together as one application."""

from typing import Any

from fastapi import FastAPI

from sctop_core.version import __version__
from sctop_service.accounts import routes as accounts
from sctop_service.api import health
from sctop_service.api.metrics import Metrics
from sctop_service.api.middleware import LimitBody, Observe
from sctop_service.api.paths import PREFIX
from sctop_service.api.problems import MEDIA_TYPE, Problem, answer_with_problems
from sctop_service.bases import routes as bases
from sctop_service.context import Context
from sctop_service.datasets import routes as datasets
from sctop_service.jobs import routes as jobs
from sctop_service.scoring import routes as scoring

# FastAPI reads a JSON body before the token is checked, so until then little is taken. This fits any recipe.
_UNCHECKED_BODY_SIZE = 8 * 2**20
_ERRORS: dict[int | str, dict[str, Any]] = {
    "default": {"description": "A refusal", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
}


def create_app(context: Context, *, pages: bool = True) -> FastAPI:
    app = FastAPI(
        title="scTOP Registry",
        summary="Build, validate, version and score against named reference bases.",
        version=__version__,
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        responses=_ERRORS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context, app.state.metrics = context, Metrics(context)
    answer_with_problems(app)
    for subject in (scoring, bases, datasets, jobs, accounts):
        app.include_router(subject.router, prefix=PREFIX)
    app.include_router(health.router)
    if pages:
        from sctop_service import web

        web.install(app)
    app.add_middleware(LimitBody, limit=min(_UNCHECKED_BODY_SIZE, context.settings.max_body_size))
    app.add_middleware(Observe, metrics=app.state.metrics)
    return app
