"""What a Dask client allows beyond any executor: a pass's basis travels once, and its sums are added on the workers."""

import copy
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

_FEWEST_SLOTS = 4  # an adaptive cluster has no workers until it has tasks


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._submit = partial(client.submit, pure=False)  # or Dask would hash every argument

    @cached_property
    def slots(self) -> int:
        return max(sum(self._client.nthreads().values()), _FEWEST_SLOTS)

    def submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Starts tasks, whose outcomes stay on the workers until they are asked for."""
        # Made by a task, not scattered as Dask's warning advises, so that Dask can make it again when a worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return partial(self._submit, _call, self._submit(_same, function))

    def reduce(
        self,
        function: Callable[[Any], Any],
        tasks: Sequence[Any],
        add: Callable[[Any, Any], None],
        report: Callable[[float], None],
    ) -> Any:
        from distributed import as_completed

        level = list(map(self.submitter(function), tasks))
        finishing = as_completed(level, loop=self._client.loop)
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            level = [*(self._submit(_added, add, *pair) for pair in pairs), *level[len(level) // 2 * 2 :]]
        for done, future in enumerate(finishing, 1):
            if future.status in ("error", "cancelled"):
                break
            report(done / len(tasks))
        return level[0].result()


def _same(value: Any) -> Any:
    return value


def _call(function: Callable[[Any], Any], task: Any) -> Any:
    return function(task)


def _added(add: Callable[[Any, Any], None], total: Any, part: Any) -> Any:
    total = copy.deepcopy(total)  # Dask may run this again on the same inputs
    add(total, part)
    return total
