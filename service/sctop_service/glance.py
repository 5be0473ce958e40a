"""Tells a client what a numbered pin means in the embedded registry, in a hundredth of the time that opening it takes.

It changes nothing and waits for nothing: where it cannot look at once, it raises.
"""

import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from sctop_client.config import GLANCE_SECONDS, sctop_home
from sctop_client.references import Reference
from sctop_service.bases import notice_of
from sctop_service.occupancy import occupy
from sctop_service.snapshot import read_only_address

_QUERY = "SELECT identity, digest, withdrawal FROM registry LEFT JOIN versions ON name = {0} AND number = {0}"


def glance(home: Path, reference: Reference) -> dict[str, Any]:
    name, number = reference.name, int(reference.suffix)
    with ExitStack() as stack:
        if home == sctop_home() and (url := os.environ.get("SCTOP_DATABASE_URL")):
            import psycopg

            server = stack.enter_context(psycopg.connect(url, connect_timeout=GLANCE_SECONDS))
            [row] = server.execute(_QUERY.format("%s"), [name, number])
        else:
            address = f"{(home / 'registry.db').as_uri()}?mode=rw"
            if os.access(home, os.W_OK):
                stack.enter_context(occupy(home, wait=False))
            else:
                address = read_only_address(home / "registry.db")
            file = stack.enter_context(closing(sqlite3.connect(address, timeout=0, uri=True)))
            [row] = file.execute(_QUERY.format("?"), [name, number])
    identity, digest, withdrawal = row
    if digest is None:
        return {"registry": identity}
    version = {"name": name, "number": number, "reference": f"{name}@{number}", "digest": digest}
    return version | {"registry": identity, "notice": notice_of(f"{name}@{number}", withdrawal)}
