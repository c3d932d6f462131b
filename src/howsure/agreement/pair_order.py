"""Pair order: votes on pairs that raters saw either way round, as labels that compare."""

from dataclasses import replace

import numpy as np

from howsure.core.arrays import factorize, texts
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.io import annotation_exports
from howsure.io.column_roles import Roles
from howsure.io.table import Table
from howsure.ranking.votes import outcomes_of, sides_of

FIRST, SECOND = "first", "second"


def with_pairs_alike(table: Table, roles: Roles) -> tuple[Table, Roles, list[Note]]:
    """Each pair in one order for all its raters. Any other table comes back as it is.

    `left` from one rater and `right` from another may be the same choice. Which order a pair gets
    sets the agreement that chance would give, and a blind guess takes either side as often. So
    pairs with like votes get the two orders in turn, and the systems' names change nothing.
    """
    a, b, winner = (roles.find(table, role) for role in ("a", "b", "label"))
    ids = roles.id_columns(table) or [c for c in [roles.find(table, "prompt")] if c]
    if not (a and b and winner and ids and roles.find(table, "rater")):
        return table, roles, []
    try:
        sides = sides_of(table, [a, b])
        outcomes = outcomes_of(table, winner, [a, b], sides)
    except HowsureError:
        return table, roles, []
    ids = [c for c in dict.fromkeys([*ids, table.find(["turn"])]) if c and c not in (a, b)]
    first, second = sides.codes.reshape(2, -1)
    low, high, swapped = np.minimum(first, second), np.maximum(first, second), first > second
    pair = low * len(sides.names) + high
    for column in ids:
        pair = factorize(pair)[0] * len(table) + factorize(table.ids(column))[0]
    pair, sizes = (codes := factorize(pair)[0]), np.bincount(codes)
    if not (annotation_exports.is_export(table) or (np.bincount(pair, swapped) % sizes).any()):
        return table, roles, []
    won = np.where(swapped, 1 - outcomes, outcomes)
    wins, losses = (np.bincount(pair, won == outcome) for outcome in (1, 0))
    some_row = np.unique(pair, return_index=True)[1]
    place = np.unique(table.ids(ids[0])[some_row], return_inverse=True)[1]
    order = np.lexsort(
        (high[some_row], low[some_row], place, sizes, wins + losses, abs(wins - losses))
    )
    turned = ((losses > wins) ^ (np.argsort(order) % 2 == 1))[pair]
    won, names = np.where(turned, 1 - won, won), texts(sides.names)
    columns = {
        a: names[np.where(turned, high, low)],
        b: names[np.where(turned, low, high)],
        winner: np.where(won == 1, FIRST, np.where(won == 0, SECOND, table.ids(winner))),
    }
    message = (
        "Raters saw pairs in either order, so each pair is put in one order, and chance is taken "
        "to choose either side alike. The labels first and second are the systems in an item's "
        "name."
    )
    given = {**roles.given, "item": ",".join([*ids, a, b])}
    table = replace(table, columns=table.columns | columns)
    return table, replace(roles, given=given), [Note("turned-pairs", message)]
