"""Predictions from cross-validation, whose folds divide the items and are no seeds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.arrays import factorize
from howsure.evaluation.prediction_files import PredictionTable, read_predictions
from howsure.io.column_roles import Roles, item_ids
from howsure.io.folds import folds_divide_items, is_fold
from howsure.io.source_names import NamedSource


def read_runs(
    sources: Sequence[NamedSource], tasks: Sequence[str] | None, roles: Roles, **how: Any
) -> list[PredictionTable]:
    """As `read_predictions`. Only all the sources together show whether folds make one run."""

    def read(roles: Roles) -> list[PredictionTable]:
        return [run for source in sources for run in read_predictions(source, tasks, roles, **how)]

    runs = read(roles)
    return read(replace(roles, passed_over=("fold",))) if _are_folds(runs, roles) else runs


def _are_folds(runs: Sequence[PredictionTable], roles: Roles) -> bool:
    """Whether the runs are folds that divide each system's items."""
    if not (runs and all(is_fold(roles, roles.find(run.table, "repeat")) for run in runs)):
        return False
    ids = [item_ids(run.table, roles.id_columns(run.table)) for run in runs]
    known = [cells for cells in ids if cells is not None]
    if len(known) < len(runs):
        return False
    system, task, folds = (
        np.repeat(np.unique(names, return_inverse=True)[1], list(map(len, known)))
        for names in zip(*((run.system, run.task, run.repeat) for run in runs), strict=True)
    )
    return folds_divide_items([system, task, factorize(np.concatenate(known))[0]], folds)
