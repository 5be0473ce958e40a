import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasPath, BaseModel, Field


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]*", name, re.ASCII):
        raise ValueError("use only letters, digits and . _ @ -, and begin with a letter or a digit")
    return name


UserName = Annotated[str, Field(max_length=100), AfterValidator(_check_name)]
UserRole = Literal["reader", "curator", "admin"]


class NewUser(BaseModel, extra="forbid"):
    name: UserName
    role: UserRole = "reader"


class UserChange(BaseModel, extra="forbid"):
    role: UserRole | None = None
    active: bool | None = Field(None, description="An inactive user's tokens and sessions stop working.")


class UserInfo(BaseModel, from_attributes=True):
    name: str
    role: UserRole
    active: bool
    created_at: datetime


class NewToken(BaseModel, extra="forbid"):
    name: str = Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=100, description="What the token is for.")
    days: float | None = Field(None, gt=0, le=36500, description="How long it lasts; for ever if left out.")
    user: UserName | None = Field(None, description="Whose it is, if an admin makes it for someone else.")


class TokenInfo(BaseModel, from_attributes=True, validate_by_name=True):
    id: str
    name: str
    user: str = Field(validation_alias=AliasPath("user", "name"))
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedToken(TokenInfo):
    secret: str = Field(repr=False, description="Shown this once: the registry keeps only its hash.")
