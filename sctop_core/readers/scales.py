"""Tells from a sample of values whether they are counts, normalised or logs, and takes logs back."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sctop_core.compute.rows import Array, Rows

_BASES = (None, math.e, 2.0, 10.0)  # None stands for no log at all
_LARGEST_LOG = 25.0  # log2 of 33 million
_LARGEST_NATURAL_LOG = math.log1p(1e6)
_WIDEST_LOG_SPREAD = 40  # largest over median value; linear expression spreads far wider
_TOLERANCE = 2e-3  # text files round their values
_CELLS_JUDGED = 16


@dataclass(frozen=True)
class Scale:
    """`kind` is counts, normalised or log; or scaled or invalid, which cannot be ranked.

    `certain` is false where only the size of the values speaks for it.
    """

    kind: str
    base: float | None = None
    certain: bool = True

    @property
    def usable(self) -> bool:
        return self.kind not in ("scaled", "invalid")

    def to_linear(self, values: Array) -> Array:
        return values if self.base is None else np.expm1(values.astype(np.float64) * math.log(self.base))

    def linear_rows(self, rows: Rows) -> Rows:
        return replace(rows, values=self.to_linear(rows.values))


def judge_scale(sample: Rows) -> Scale:
    values = sample.values
    if (values < 0).any():
        return Scale("scaled")
    if not np.isfinite(values).all():
        return Scale("invalid")
    if (values == np.rint(values)).all():
        return Scale("counts", certain=bool(values.max(initial=0) > 1))
    largest = float(values.max())
    scales = [Scale("normalised" if base is None else "log", base) for base in _BASES]
    if largest > _LARGEST_LOG:
        scales = scales[:1]
    fullest = np.argsort(-np.diff(sample.indptr), kind="stable")[:_CELLS_JUDGED]
    cells = [values[sample.indptr[cell] : sample.indptr[cell + 1]].astype(np.float64) for cell in fullest]
    lowest = np.array([levels[:2] for cell in cells if len(levels := np.unique(cell[cell > 0])) > 1]).reshape(-1, 2)
    for misfits in (
        [_misfit_to_counts(scale.to_linear(lowest)) for scale in scales],
        [_misfit_to_one_total([scale.to_linear(cell).sum() for cell in cells]) for scale in scales],
    ):
        if min(misfits) < _TOLERANCE:
            return scales[int(np.argmin(misfits))]
    if largest > min(_LARGEST_LOG, _WIDEST_LOG_SPREAD * float(np.median(values[values > 0]))):
        return Scale("normalised", certain=False)
    return Scale("log", 2.0 if largest > _LARGEST_NATURAL_LOG else math.e, certain=False)


def _misfit_to_counts(lowest: Array) -> float:
    """Normalising multiplies a cell's counts by one factor, so its second lowest value is a multiple of its lowest."""
    ratios = lowest[:, 1] / lowest[:, 0]
    return float(np.median(np.abs(ratios - np.clip(np.rint(ratios), 2, 4)))) if len(ratios) else math.inf


def _misfit_to_one_total(totals: list[float]) -> float:
    """Normalised cells usually share one total. Cells that are all alike share it on any scale."""
    filled = [total for total in totals if total > 0]
    return float(np.std(filled) / np.mean(filled)) if len(filled) > 2 else math.inf
