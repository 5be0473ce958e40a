"""What a curator should look at in a new basis. Where an edit would act on a finding, the finding carries it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sctop_core.checks.names import listed
from sctop_core.compute.rows import Array
from sctop_core.evaluation.metrics import Metrics
from sctop_core.readers.labels import case_variants
from sctop_core.shapes import Advice, CellType

_RELIABLE_CELLS = 100
_OFTEN = 0.15  # of a type's held-out cells
FEW_CELLS = 3  # fewer mistakes than this are chance
_INFLATED = 100  # a variance inflation factor: the type's scores are ten times as noisy as on an axis of its own
_MOST_PAIRS = 10
_CLEAR_GAIN = 0.02  # in macro-F1


def advise(types: list[CellType], cosines: Array, metrics: Metrics | None, gain_of_weighted: float) -> list[Advice]:
    names = [described["name"] for described in types]
    advice = [*_same_but_for_case(names)]
    if metrics:
        advice += [*_better_method(gain_of_weighted), *_confused(metrics), *_absorbing(metrics)]
    return [*advice, *_collinear(names, cosines, can_merge=metrics is not None), *_thinly_supported(types)]


def _advice(kind: str, types: list[str], message: str, merge: bool) -> Advice:
    edit: dict[str, Any] = {"merge": {" + ".join(types): types}} if merge else {"drop": types}
    return {"kind": kind, "types": types, "message": message, "edit": edit}


def _same_but_for_case(names: list[str]) -> Iterator[Advice]:
    for same in case_variants(names):
        found = _advice("case", same, f"{listed(same)} differ only in letter case.", merge=True)
        yield found | {"edit": {"merge": {same[0]: same}}}


def _better_method(gain: float) -> Iterator[Advice]:
    if gain >= _CLEAR_GAIN:
        message = f"The method `weighted` would label these cells better: held-out macro-F1 rises by about {gain:.2f}."
        yield {"kind": "method", "types": [], "message": message, "edit": {"settings": {"method": "weighted"}}}


def _confused(metrics: Metrics) -> Iterator[Advice]:
    counts, names = metrics.confusion.to_numpy(), list(metrics.confusion.index)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares[(counts < FEW_CELLS) | np.eye(len(names), dtype=bool)] = 0
    reported: set[frozenset[int]] = set()
    for truth, called in sorted(np.argwhere(shares >= _OFTEN).tolist(), key=lambda pair: -shares[pair[0], pair[1]]):
        if frozenset((truth, called)) not in reported and len(reported) < _MOST_PAIRS:
            reported.add(frozenset((truth, called)))
            message = f"{shares[truth, called]:.0%} of held-out {names[truth]!r} cells are called {names[called]!r}."
            yield _advice("confused", sorted([names[truth], names[called]]), message, merge=True)


def _absorbing(metrics: Metrics) -> Iterator[Advice]:
    """A type whose calls are mostly wrong, and come from several other types."""
    counts, names = metrics.confusion.to_numpy(), metrics.confusion.index
    wrong = counts - np.diag(np.diag(counts))
    for index in np.flatnonzero((wrong.sum(axis=0) > np.diag(counts)) & ((wrong >= FEW_CELLS).sum(axis=0) >= 2)):
        name, taken, called = names[index], wrong[:, index], counts[:, index].sum()
        sources = listed(
            names[[source for source in np.argsort(-taken, kind="stable")[:3] if taken[source] >= FEW_CELLS]]
        )
        message = f"{name!r} absorbs other types: {taken.sum():,} of its {called:,} calls are wrong ({sources})."
        yield _advice("absorbing", [name], message, merge=False)


def _collinear(names: list[str], cosines: Array, can_merge: bool) -> Iterator[Advice]:
    inverse = np.linalg.inv(cosines)
    inflation = np.diag(inverse)
    partial_correlation = -inverse / np.sqrt(np.outer(inflation, inflation))
    reported: set[int] = set()
    for index in np.argsort(-inflation)[:_MOST_PAIRS].tolist():
        partner = int(partial_correlation[index].argmax())
        if inflation[index] >= _INFLATED and index not in reported:
            reported |= {index, partner}
            message = (
                f"{names[index]!r} is nearly collinear with the other types, above all {names[partner]!r} (cosine "
                f"{cosines[index, partner]:.3f}, variance inflation {inflation[index]:,.0f}), so its scores are noisy."
            )
            found = _advice("collinear", sorted([names[index], names[partner]]), message, merge=True)
            yield found if can_merge else found | {"edit": {"drop": [names[index]]}}


def _thinly_supported(types: list[CellType]) -> Iterator[Advice]:
    small = [kind["name"] for kind in types if (kind["cells"] or _RELIABLE_CELLS) < _RELIABLE_CELLS]
    from_one_group = [kind["name"] for kind in types if kind["groups"] == 1]
    for kind, names, finding in (
        ("small", small, f"Under {_RELIABLE_CELLS} cells, so their columns are noisy"),
        ("one_group", from_one_group, "From one donor or group, so they cannot be validated on another"),
    ):
        if names:
            found = _advice(kind, names, f"{finding}: {listed(names, most=8)}.", merge=False)
            yield found if len(types) - len(names) >= 2 else found | {"edit": None}
