"""`checks`: the share of items that pass all of their checks."""

from dataclasses import dataclass

from howsure.core.checked import CHECK
from howsure.metrics.pass_at_k import PassAtK


@dataclass(frozen=True, kw_only=True)
class Checks(PassAtK):
    """With several samples, an item scores the share of them that pass."""

    breakdown = CHECK


def checks() -> Checks:
    return Checks(name="checks", k=1, takes="program", bounds=(0.0, 1.0), percent=True, binary=True)
