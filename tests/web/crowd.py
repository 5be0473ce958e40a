"""Fills a registry with copies of one real version's rows, far faster than building them."""

from sqlalchemy import insert, select

from sctop_service.bases.models import Alias, BasisRecord, Event, Version


def add_crowd(context, template: str, names: list[str], n_versions: int) -> None:
    """Each name gets a chain of published versions, an alias and a history."""
    with context.transaction() as session:
        row = session.execute(select(Version.__table__).filter_by(name=template, number=1)).one()._asdict()
        del row["id"]
        for position, name in enumerate(names):
            numbers = range(1, n_versions + 1)
            about = {"description": f"The cells of {name}", "species": "human", "tissue": f"tissue {position % 50}"}
            session.execute(insert(BasisRecord), {"name": name, **about})
            session.execute(insert(Version), [row | _identity(name, number) for number in numbers])
            session.execute(insert(Alias), {"name": name, "alias": "prod", "version": n_versions})
            event = {"name": name, "actor": "curator", "action": "build", "message": "built it"}
            session.execute(insert(Event), [event | {"version": number} for number in numbers])


def _identity(name: str, number: int) -> dict:
    parent = {"parent_name": name, "parent_number": number - 1} if number > 1 else {}
    return {"name": name, "number": number, "digest": f"{number:064x}", "request_key": str(number), **parent}
