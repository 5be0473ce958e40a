from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from sctop_core.errors import AuthenticationError
from sctop_service.accounts import ANONYMOUS, authenticate
from sctop_service.accounts.first_admin import local_token
from sctop_service.accounts.models import Token
from sctop_service.accounts.sessions import end_session, one_time_code, start_session
from sctop_service.database import clock


def works(context, secret):
    try:
        return bool(authenticate(context, secret))
    except AuthenticationError:
        return False


def test_a_token_is_shown_once_and_stored_hashed(api, context):
    reader = api.client("reader")
    made = reader.post("/tokens", json={"name": "pipeline"}).json()
    assert authenticate(context, made["secret"]).name == "reader"
    assert made["secret"] not in reader.get("/tokens").text
    with context.reading() as session:
        assert made["secret"] not in str(session.execute(select(Token.__table__)).all())


def test_a_token_ends_by_time_or_revocation_and_its_sessions_with_it(api, context):
    reader = api.client("reader")
    timed, revoked = (reader.post("/tokens", json={"name": "t", "days": 1}).json() for _ in range(2))
    session_secret = start_session(context, start_session(context, revoked["secret"]))
    assert api.client("curator").delete(f"/tokens/{revoked['id']}").status_code == 404
    assert works(context, session_secret)

    assert reader.delete(f"/tokens/{revoked['id']}").json()["revoked_at"]
    with context.transaction() as session:
        session.execute(update(Token).filter_by(id=timed["id"]).values(expires_at=clock(-1)))
    assert not any(works(context, secret) for secret in (timed["secret"], revoked["secret"], session_secret))
    assert reader.get("/me").status_code == 200


def test_an_expiring_token_cannot_make_a_lasting_one(api):
    reader = api.client("reader")
    timed = reader.post("/tokens", json={"name": "visit", "days": 1}).json()
    made = reader.post("/tokens", json={"name": "stay"}, headers={"Authorization": f"Bearer {timed['secret']}"})
    assert made.json()["expires_at"] == timed["expires_at"]


def test_only_an_admin_handles_anothers_tokens(api):
    api.token("reader")
    for role, made, listed in [("curator", 403, 403), ("admin", 201, 200)]:
        assert api.client(role).post("/tokens", json={"name": "t", "user": "reader"}).status_code == made
        assert api.client(role).get("/tokens", params={"user": "reader"}).status_code == listed


def test_a_sign_in_code_opens_one_session_and_is_no_token(api, context):
    code = one_time_code(context, api.actor("reader"))
    assert not works(context, code)
    secret = start_session(context, code)
    assert authenticate(context, secret).name == "reader"
    with pytest.raises(AuthenticationError):
        start_session(context, code)
    end_session(context, secret)
    assert not works(context, secret)


def test_a_change_of_role_or_activity_holds_from_the_next_request(api):
    admin, curator = api.client("admin"), api.client("curator")
    admin.patch("/users/curator", json={"role": "reader"})
    assert curator.get("/me").json()["role"] == "reader"
    admin.patch("/users/curator", json={"active": False})
    assert curator.get("/me").status_code == 401
    assert admin.patch("/users/admin", json={"role": "reader"}).status_code == 409
    for taken in ("curator", "system"):
        assert admin.post("/users", json={"name": taken}).status_code == 409


def test_a_bad_token_is_refused_even_where_none_is_needed(context):
    assert not works(context, None)
    context.settings = context.settings.model_copy(update={"anonymous_read": True})
    assert authenticate(context, None) == ANONYMOUS
    assert not works(context, "sctop_wrong")


def test_racing_first_starts_make_one_private_admin_token(context):
    with ThreadPoolExecutor(4) as pool:
        (secret,) = set(pool.map(local_token, [context] * 4)) - {None}
    path = context.settings.home / "token"
    assert (path.read_text().strip(), path.stat().st_mode & 0o777) == (secret, 0o600)
    assert authenticate(context, secret).role == "admin"
    path.unlink()
    assert bool(local_token(context)) == (context.settings.database_url is None)
