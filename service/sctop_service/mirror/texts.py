"""Fits the registry's texts to MLflow, which on PostgreSQL refuses one that is longer than its column."""

_LONGEST = 5000  # of descriptions and models' tags, the shortest of its limits on free text
_CUT = " … (cut short: `sctop show` has it all)"


def fitted(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - len(_CUT)] + _CUT
