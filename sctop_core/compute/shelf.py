"""Holds something large for each fold, so that a build's memory does not grow with the number of folds."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from sctop_core.compute.parallel import Runner
from sctop_core.files.temporary import TemporaryFolder

_BYTES = 250_000_000  # of the types x genes matrices, in float64, of the folds that are worked on together


class Shelf[Item](Mapping[int, Item]):
    """Items by fold: in memory, or in temporary files that only this object reads."""

    def __init__(self, *, on_disk: bool) -> None:
        self._folder = TemporaryFolder() if on_disk else None
        self._items: dict[int, Item | None] = {}

    def put(self, fold: int, item: Item) -> None:
        if self._folder:
            with (self._folder.path / str(fold)).open("wb") as file:
                pickle.dump(item, file)
        self._items[fold] = None if self._folder else item

    def __getitem__(self, fold: int) -> Item:
        if (item := self._items[fold]) is not None:
            return item
        assert self._folder
        with (self._folder.path / str(fold)).open("rb") as file:
            return pickle.load(file)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._items))

    def __len__(self) -> int:
        return len(self._items)


@dataclass(frozen=True)
class Room:
    """How many of a build's folds fit in memory together."""

    folds: int
    values_each: int

    @property
    def at_once(self) -> int:
        return max(1, _BYTES // (8 * self.values_each))

    def shelf[Item](self) -> Shelf[Item]:
        return Shelf(on_disk=self.at_once < self.folds)

    def fill[Item](self, folds: Iterable[int], make: Callable[[int], Item], runner: Runner) -> Shelf[Item]:
        shelf: Shelf[Item] = self.shelf()
        list(runner.map(lambda fold: shelf.put(fold, make(fold)), list(folds)))
        return shelf
