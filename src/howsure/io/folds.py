"""Telling the folds of a cross-validation, which divide the items, from seeds, which share them."""

from collections.abc import Sequence

import numpy as np

from howsure.core.arrays import Ints
from howsure.core.names import fold
from howsure.io.column_roles import Roles


def is_fold(roles: Roles, column: str | None) -> bool:
    """Whether the column of repeats is one only by the name `fold`."""
    return "repeat" not in roles.given and fold(column or "") == "fold"


def folds_divide_items(item: Sequence[Ints], folds: Ints) -> bool:
    """Whether each item lies in one fold. `item` is its keys' codes."""
    return bool(np.ptp(folds)) and count_combinations(item) == count_combinations([*item, folds])


def count_combinations(codes: Sequence[Ints]) -> int:
    return int(np.unique(np.array(codes), axis=1).shape[1])
