"""The registry inside the caller's own process, as an httpx transport: nothing has to be started by hand."""

import atexit
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from sctop_client.config import sctop_home
from sctop_service.accounts.first_admin import local_token
from sctop_service.api.app import create_app
from sctop_service.api.paths import PREFIX
from sctop_service.api.transport import AppTransport
from sctop_service.context import open_context
from sctop_service.jobs.on_demand import OnDemandWorker
from sctop_service.settings import Settings, load_settings


class EmbeddedTransport(httpx.BaseTransport):
    """Acts as the local admin unless a request has a token. Runs the jobs that its caller makes or waits for."""

    def __init__(self, home: Path) -> None:
        # Any stores that the environment names belong to its own home, and to no other.
        settings = load_settings() if home == sctop_home() else Settings.embedded(home)
        with ExitStack() as stack:
            self.context = stack.enter_context(open_context(settings))
            self._token = local_token(self.context)
            self._worker = stack.enter_context(closing(OnDemandWorker(self.context)))
            self._app = stack.enter_context(AppTransport(create_app(self.context, pages=False)))
            self._resources = stack.pop_all()
        atexit.register(self._close_at_exit)  # scripts and notebooks seldom close a registry

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if self._token:
            request.headers.setdefault("Authorization", f"Bearer {self._token}")
        folder, _, job_id = request.url.path.rpartition("/")
        if waits_for_job := folder == f"{PREFIX}/jobs" and "wait" in request.url.params:
            self._worker.adopt(job_id)
            if self._worker.refusal:
                raise self._worker.refusal
        response = self._app.handle_request(request)
        if waits_for_job or request.method != "GET":
            self._worker.finish_mirroring()  # the caller's next line may load the version from MLflow
        return response

    def close(self) -> None:
        atexit.unregister(self._close_at_exit)
        self._resources.close()

    def _close_at_exit(self) -> None:
        self._worker.close(mirror=not isinstance(getattr(sys, "last_exc", None), KeyboardInterrupt))
        self.close()
