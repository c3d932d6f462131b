"""From the outcomes of items' checks to scores: of all the checks, and of each."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.checked import CheckedItem
from howsure.core.errors import HowsureError, listing
from howsure.core.notes import Note, RunName
from howsure.core.task import Item
from howsure.metrics.pass_at_k import PassAtK

ByRepeat = Mapping[str, Sequence[CheckedItem]]


def no_checks(task: str) -> HowsureError:
    return HowsureError(
        f"{task} has no checks; add some to its TOML file or a checks column, or choose another "
        "--metric"
    )


def check_as_metric(name: str) -> HowsureError:
    return HowsureError(
        f"{name} is a check, not a metric; give the metric checks, which is all of them together. "
        "howsure compare --by check tests each one"
    )


def rows_of(metric: PassAtK, task: str, checked: Sequence[CheckedItem] | None) -> Floats:
    """An item has no score if a judge left any of its samples with no outcome."""
    if not checked:
        raise no_checks(task)
    answered = [item for item in checked if not item.is_missing]
    metric.check(min((len(item.samples) for item in answered), default=metric.k))
    rows = np.full((len(checked), 1), np.nan)
    for place, item in enumerate(checked):
        outcomes = [{"outcome": "passed" if passed else "failed"} for passed in item.passes()]
        if item.is_missing:
            rows[place] = 0.0
        elif item.is_settled():
            rows[place] = metric.measure([outcomes], ())[0]
    return rows


def each_check(checked: ByRepeat) -> dict[str, Floats]:
    """As `Scores.by_check`."""
    scores: dict[str, Floats] = {}
    for repeat, items in enumerate(checked.values()):
        for place, item in enumerate(items):
            for name in item.names:
                if name not in scores:
                    scores[name] = np.full((len(checked), len(items)), np.nan)
                scores[name][repeat, place] = item.share(name)
    return scores


def flaky_notes(who: RunName, items: Sequence[Item], checked: ByRepeat) -> Iterator[Note]:
    """On the items that pass only in some of a system's samples or seeds."""
    flaky = []
    for place, own in enumerate(zip(*checked.values(), strict=True)):
        passes = [passed for repeat in own for passed in repeat.passes()]
        if any(passes) and not all(passes):
            flaky.append(f"{items[place].id} ({sum(passes)} of {len(passes)})")
    if flaky:
        ending = "For a run, howsure show --only flaky has them all."
        yield Note(
            "flaky",
            f"{who} passes {len(flaky):,} of {len(items):,} items only sometimes: "
            f"{listing(flaky)}. {ending}",
            who.about(f"Some items pass only sometimes: {{}}. {ending}", len(flaky), len(items)),
        )
