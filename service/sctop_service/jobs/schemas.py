from datetime import datetime
from typing import Any, Literal

from pydantic import AliasPath, BaseModel, Field

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobFailure(BaseModel):
    code: str
    detail: str


class JobInfo(BaseModel, from_attributes=True, validate_by_name=True):
    id: str
    kind: str
    title: str
    owner: str | None = Field(None, validation_alias=AliasPath("owner", "name"))
    state: JobState
    stage: str
    progress: float = Field(description="The fraction done, from 0 to 1.")
    attempt: int
    result: dict[str, Any] | None
    error: JobFailure | None = Field(description="Why it failed, or why a queued job is waiting to be tried again.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
