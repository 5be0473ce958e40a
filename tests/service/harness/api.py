"""The API in the test's own process. Jobs run there too, and only when the test says so, which makes it quick."""

import httpx

from sctop_core.errors import error_class
from sctop_service.accounts import SYSTEM, Actor, authenticate
from sctop_service.accounts.schemas import NewToken, NewUser
from sctop_service.accounts.tokens import create_token
from sctop_service.accounts.users import create_user
from sctop_service.api.transport import AppTransport
from sctop_service.context import Context
from sctop_service.jobs import JobInfo, get_job
from sctop_service.jobs.attempt import attempt_job, load_handlers
from sctop_service.jobs.leases import claim, give_up
from sctop_service.jobs.worker import TASK_MODULES


def add_user(context: Context, name: str, role: str) -> str:
    """Returns a token of theirs."""
    create_user(context, SYSTEM, NewUser(name=name, role=role))
    return create_token(context, SYSTEM, NewToken(name="test", user=name)).secret


def run_jobs(context: Context, lanes=("short", "long"), only=None) -> None:
    """Runs all that are ready. The lane "system" mirrors to MLflow."""
    handlers = load_handlers(TASK_MODULES)
    while lease := next(filter(None, (claim(context, lane, only) for lane in lanes)), None):
        if failure := attempt_job(context, handlers, lease, lambda stage, fraction: None):
            give_up(context, lease, failure)


def finish(context: Context, job: JobInfo | dict | httpx.Response) -> dict:
    """Runs a job. Returns its result, or raises its error."""
    if isinstance(job, httpx.Response):
        assert job.status_code == 202, job.text
        job = job.json()
    job_id = job.id if isinstance(job, JobInfo) else job["id"]
    run_jobs(context, only=[job_id])
    ended = get_job(context, SYSTEM, job_id)
    if ended.error:
        raise error_class(ended.error.code)(ended.error.detail)
    assert ended.state == "succeeded"
    return ended.result


class Api:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._tokens: dict[str, str] = {}
        self._transport = None

    @property
    def transport(self) -> AppTransport:
        if self._transport is None:
            from sctop_service.api.app import create_app

            self.app = create_app(self.context)
            self._transport = AppTransport(self.app)
        return self._transport

    def token(self, role: str, name: str | None = None) -> str:
        """Adds the user at first use. Their name is their role unless it is given."""
        name = name or role
        if name not in self._tokens:
            self._tokens[name] = add_user(self.context, name, role)
        return self._tokens[name]

    def actor(self, role: str, name: str | None = None) -> Actor:
        return authenticate(self.context, self.token(role, name))

    def client(self, role: str | None, name: str | None = None) -> httpx.Client:
        """Paths are under /api/v1. A role of None sends no token. Leave it open: the clients share one transport."""
        headers = {"Authorization": f"Bearer {self.token(role, name)}"} if role else {}
        return httpx.Client(transport=self.transport, base_url="http://registry/api/v1", headers=headers)

    def finish(self, job) -> dict:
        return finish(self.context, job)

    def run_jobs(self) -> None:
        run_jobs(self.context)

    def mirror(self) -> None:
        run_jobs(self.context, ["system"])

    def close(self) -> None:
        if self._transport:
            self._transport.close()
