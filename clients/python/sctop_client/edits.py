"""The command line's spelling of an edit, both ways."""

import csv
import io
import shlex
from collections.abc import Collection, Iterable

from sctop_client.payloads import Json
from sctop_core.errors import InputError


def derive_command(reference: str, edit: Json) -> str:
    """The command, quoted for a shell, that makes an edit which a build's advice suggests."""
    words = ["sctop", "derive", reference]
    for new, old in edit.get("merge", {}).items():
        listed = io.StringIO()
        csv.writer(listed).writerow(old)
        words += ["--merge", f"{new}={listed.getvalue().rstrip()}"]
    for old_name, new in edit.get("rename", {}).items():
        words += ["--rename", f"{old_name}={new}"]
    for name in edit.get("drop", []):
        words += ["--drop", name]
    for setting, value in edit.get("settings", {}).items():
        words += [f"--{setting.replace('_', '-')}", str(value)]
    return shlex.join([*words, "-m", "As advised"])


def parse_pair(text: str, flag: str, form: str) -> tuple[str, str]:
    return _splits(text, flag, form)[0]


def parse_renames(texts: Iterable[str], types: Collection[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for text in texts:
        splits = _splits(text, "--rename", "OLD=NEW")
        old, new = next((split for split in splits if split[0] in types), splits[0])
        if renames.setdefault(old, new) != new:
            raise InputError(f"{old!r} is renamed twice. Give it one new name.")
    return renames


def parse_merges(texts: Iterable[str], types: Collection[str]) -> dict[str, list[str]]:
    """Types' names can hold commas and equals signs, so the reading that names known types wins."""
    merges: dict[str, list[str]] = {}
    for text in texts:
        readings = [(new, _split_types(old, types)) for new, old in _splits(text, "--merge", "NEW=TYPE,TYPE")]
        new, old = next((reading for reading in readings if set(reading[1]) <= set(types)), readings[0])
        merges.setdefault(new, []).extend(old)
    return merges


def _splits(text: str, flag: str, form: str) -> list[tuple[str, str]]:
    sides = [(text[:at].strip(), text[at + 1 :].strip()) for at, letter in enumerate(text) if letter == "="]
    if not (splits := [pair for pair in sides if all(pair)]):
        raise InputError(f"{flag} takes {form}, not {text!r}.")
    return splits


def _split_types(text: str, types: Collection[str]) -> list[str]:
    """A list like a line of CSV. Pieces that are no types are joined again where that makes one."""
    pieces, names = next(csv.reader(io.StringIO(text, newline=""))), []
    if all(piece.strip() in types for piece in pieces):
        return [piece.strip() for piece in pieces]
    while pieces:
        length = next((n for n in range(len(pieces), 1, -1) if ",".join(pieces[:n]).strip() in types), 1)
        names.append(",".join(pieces[:length]).strip())
        del pieces[:length]
    return names
