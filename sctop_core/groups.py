"""Pseudo-bulk scores: a cluster or sample is pooled the way the method pools a type."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctop_core.calls import OK
from sctop_core.errors import InputError
from sctop_core.limits import check_limit
from sctop_core.parallel import Runner
from sctop_core.pool import Plan, gather
from sctop_core.query import Query
from sctop_core.rows import Array
from sctop_core.scoring import Scored, score_cells

MAX_GROUPS = 5_000


@dataclass(frozen=True)
class Groups:
    names: pd.Index
    pooled: Scored
    members: dict[str, Array]  # what the groups' own cells show: their number, their spread and each label's share


def score_groups(query: Query, by: str, tau: float, runner: Runner) -> Groups:
    """Cells without a group, or without counts on the genes in use, are in no group."""
    groups = query.data.labels(by).remove_unused_categories()
    n_groups, types = len(groups.categories), query.projection.axes.types
    check_limit(n_groups, MAX_GROUPS, f"groups in {by!r}", "Group by a column of clusters or samples.")

    codes = groups.codes.astype(np.int64)
    labels, moments, thinned = np.zeros((n_groups, len(types) + 1)), np.zeros((2, n_groups, len(types))), []
    start, shallow = 0, np.zeros(n_groups)
    for part in score_cells(query, tau, runner.during("Scoring cells", 0, 0.5)):
        here = codes[start : start + len(part.scores)]
        start += len(here)
        here[part.calls.best < 0] = -1
        members, scores = here[here >= 0], part.scores[here >= 0].astype(np.float64)
        np.add.at(labels, (members, np.where(part.calls.status == OK, part.calls.best, -1)[here >= 0]), 1)
        np.add.at(moments[0], members, scores)
        np.add.at(moments[1], members, scores**2)
        thinned.append(here[(here >= 0) & part.thinned])
        shallow += np.bincount(members, part.shallow[here >= 0], n_groups)
    if (codes < 0).all():
        raise InputError(f"No cell has both a value in {by!r} and counts on the basis's genes. Choose another column.")

    sizes = labels.sum(axis=1)
    z = np.zeros((n_groups, query.cells.n_genes))
    z[sizes > 0] = pooled_z(query, codes, n_groups, runner.during("Pooling", 0.5, 1))
    scores, calls = query.projection.call_dense(z, tau)
    divisor = np.where(sizes > 0, sizes, np.nan)
    mean, mean_square = moments[:, np.arange(n_groups), calls.best] / divisor
    members_show = {
        "cells": sizes.astype(np.int64),
        "spread": np.sqrt(np.maximum(mean_square - mean**2, 0)),
        **{f"share:{name}": labels[:, index] / divisor for index, name in enumerate(types)},
    }
    has_thinned = np.isin(np.arange(n_groups), np.concatenate(thinned))
    pooled = Scored(scores, calls, has_thinned, shallow > sizes / 2)
    return Groups(pd.Index(groups.categories, name=by), pooled, members_show)


def pooled_z(query: Query, codes: Array, n_groups: int, runner: Runner) -> Array:
    """For each group that has cells with counts, its z on all the genes that a cell is ranked over."""
    method = query.projection.axes.method
    plan = Plan(n_groups, query.cells.n_genes, profiles=method.pools_profiles)
    sums = gather([(query.cells, codes)], plan, runner).sums.over_folds()
    return sums.pooled(method, np.flatnonzero(sums.cells))
