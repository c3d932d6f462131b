"""Predictions from cross-validation, whose folds divide the items and are no seeds."""

from collections.abc import Sequence

import numpy as np

from howsure.core.arrays import factorize
from howsure.evaluation.prediction_files import PredictionTable
from howsure.io.column_roles import Roles, item_ids
from howsure.sources.table_layout import folds_divide_items, is_fold


def are_folds(runs: Sequence[PredictionTable], roles: Roles) -> bool:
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
