"""`--limit`: a seeded random sample, in which a larger one contains the smaller."""

from collections.abc import Sequence

from howsure.core.errors import HowsureError
from howsure.core.task import Item
from howsure.core.values import digest


def sample(
    items: Sequence[Item], limit: int | None, seed: int, strata: str | None
) -> Sequence[Item]:
    """`limit` items in their own order, shared among any strata in proportion to their sizes.

    Items are ranked by a hash of the seed and their id, so a file's order does not matter.
    """
    if limit is not None and limit < 1:
        raise HowsureError(f"--limit is {limit}; give 1 or more")
    if limit is None or limit >= len(items):
        return items
    hashes = [digest([seed, item.id]) for item in items]
    groups: dict[str, list[int]] = {}
    for place in sorted(range(len(items)), key=hashes.__getitem__):
        groups.setdefault(items[place].labels.get(strata or "", ""), []).append(place)
    turns: dict[int, float] = {}
    for name, places in groups.items():
        # Evenly spaced turns from a random start give each item the same chance, to rounding.
        start = int(digest([seed, "stratum", name])[:13], 16) / 16**13
        turns.update((place, (rank + start) / len(places)) for rank, place in enumerate(places))
    chosen = sorted(turns, key=lambda place: (turns[place], hashes[place]))[:limit]
    return [items[place] for place in sorted(chosen)]
