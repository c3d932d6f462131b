"""A lower limit for the score of whichever system came out on top.

It is the hybrid of Andrews, Kitagawa and McCloskey (2024), for scores that are nearly normal. Given
that it won, the winner's score cannot have been less than some threshold, and the limit comes from
the normal that is cut off there. After a close win that has no end, so a tenth of the error goes
to Bonferroni's limit, which caps it. The upper limit needs no change.
"""

import math
from collections.abc import Iterable

from howsure.stats.distributions import boundary, quantile

_FOR_THE_CAP = 0.1


def room(se: float, rivals: Iterable[tuple[float, float, float]]) -> float:
    """By how many of its standard errors the winner's score could fall, and still be the top.

    Each rival is the winner's lead over it, its own standard error, and that of the lead. Rivals'
    scores fall with the winner's as far as they are correlated with it.
    """
    rooms = [math.inf]
    for lead, rival_se, lead_se in rivals:
        covariance = (se**2 + lead_se**2 - rival_se**2) / 2  # of the winner's score and its lead
        if lead_se > 0 and covariance > 0:
            rooms.append(lead * se / covariance)
    return min(rooms)


def lower_critical(room: float, systems: int, level: float) -> float:
    """How many standard errors the lower limit lies under the top score of so many systems."""
    tail = (1 - level) / 2
    spent = _FOR_THE_CAP * tail
    cap, rest = -quantile(spent / systems), (tail - spent) / (1 - spent)

    def up_to_cap(z: float) -> float:
        return math.erfc(z / math.sqrt(2)) - math.erfc(cap / math.sqrt(2))

    return boundary(lambda z: up_to_cap(z) >= rest * up_to_cap(z - room), 0.0, cap)
