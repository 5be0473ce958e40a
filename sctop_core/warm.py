"""Loads the compiled kernels ahead of their first use."""

import numpy as np
import pandas as pd

from sctop_core.building import build


def warm_up() -> None:
    """Builds and scores tiny bases, which compiles the kernels or loads them from Numba's cache."""
    genes = [f"g{number}" for number in range(100)]
    counts = pd.DataFrame(np.random.default_rng(0).poisson(0.2, (150, len(genes))), columns=genes).rename(index=str)
    # With 15 types, the scores take the narrow product and the column for depth makes another one wide.
    labels = pd.DataFrame({"type": list(range(15)) * 10}, counts.index)
    basis = build(counts, "type", annotations=labels, panel=genes)  # a panel needs the kernel that maps genes
    of_profiles = build(counts.astype(np.float64), "type", annotations=labels, method="sctop2")
    for built in (basis, of_profiles):
        built.score(counts, annotations=labels, by="type")
    for dtype in (np.float32, np.float64):
        basis.score((counts + 1).astype(dtype))  # deep enough to be thinned
