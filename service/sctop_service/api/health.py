"""What a load balancer and Prometheus ask."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from sctop_core.errors import UnavailableError
from sctop_core.version import __version__
from sctop_service.accounts import Role, require
from sctop_service.api.dependencies import Caller, Service
from sctop_service.schema import REVISIONS, stored_revision

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def live() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok", "version": __version__}


@router.get("/readyz")
def ready(context: Service) -> dict[str, str]:
    """The database and the object store answer too. MLflow is not asked, since the registry works without it."""
    with context.reading() as session:
        if stored_revision(session.connection()) != REVISIONS[-1]:
            raise UnavailableError("The database has lost its schema. Restore it, then restart the registry.")
    context.objects.check()
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
def metrics(request: Request, actor: Caller) -> Response:
    """In Prometheus's text format."""
    require(actor, Role.READER)
    return Response(request.app.state.metrics.render(), media_type=CONTENT_TYPE_LATEST)
