"""The page of the verdict: a report of the picked runs, with links to their items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from howsure.core.errors import HowsureError
from howsure.core.options import Options
from howsure.report.html import Article
from howsure.viewer.address import Address
from howsure.viewer.filters import kinds_by_score
from howsure.viewer.picker import MODES
from howsure.viewer.picks import Pick


class Link(NamedTuple):
    title: str
    address: str
    size: int | None = None


@dataclass(frozen=True)
class Refusal:
    """Why there is no verdict, and any way to one that `compare` names."""

    message: str
    ways: Sequence[Link]

    @classmethod
    def of(cls, error: HowsureError, address: Address) -> "Refusal":
        modes = [mode for mode in MODES if f"--{mode}" in str(error) and mode != address.mode]
        ways = [Link(f"Compare with --{m}", address.tab("/compare", mode=m)) for m in modes]
        return cls(str(error), ways)


@dataclass(frozen=True)
class Verdict:
    article: Article | None
    refusal: Refusal | None
    item_links: dict[str, list[Link]]
    """By task."""


def verdict_of(pick: Pick, options: Options, address: Address) -> Verdict:
    try:
        result = pick.result(options)
    except HowsureError as error:
        return Verdict(None, Refusal.of(error, address), {})
    article = pick.kept((Article, options), lambda: Article.of(result, with_items=False))
    tasks = {} if options.unpaired else pick.tasks
    links = {title: list(_links(pick, title, options, address)) for title in tasks}
    return Verdict(article, None, links)


def _links(pick: Pick, title: str, options: Options, address: Address) -> Iterator[Link]:
    task = pick.tasks[title]
    lineup = pick.lineup(task, pick.metrics(task)[0], options.baseline)
    is_graded = bool(lineup.scores) and not lineup.scores[0].binary and len(lineup.sides) > 1
    yield Link("All", address.tab("/items", task=title), len(lineup.ids))
    for name, kind in kinds_by_score(lineup).items():
        order = "gap" if is_graded and name in ("different", "fixed", "broken") else ""
        target = address.tab("/items", task=title, only=name, sort=order)
        yield Link(kind.title, target, int(kind.items.sum()))
