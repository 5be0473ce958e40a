"""Bases, their versions, and the rules of curation and release."""


def notice_of(reference: str, withdrawal: str | None) -> str | None:
    return withdrawal and f"{reference} was withdrawn: {withdrawal}"
