"""Sections: what a command adds to a result, as JSON keys and as parts of a report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from howsure.core.errors import listing
from howsure.core.findings import Findings
from howsure.core.task_names import is_named
from howsure.report import failed_checks, methods
from howsure.report.headlines import headlines
from howsure.report.page import Page
from howsure.report.paper import Paper, scores_table
from howsure.report.parts import Block, LeftOut, Text
from howsure.report.scores import ScoreTables

if TYPE_CHECKING:  # which only a page needs, so that no other command waits for them
    from howsure.report.figures import Picture
    from howsure.report.item_parts import ItemList

Row = Mapping[str, Any]
"""One object in a list of the JSON."""


@dataclass(frozen=True, kw_only=True)
class Section:
    """Typed fields that become JSON keys, and the way to show them.

    A result's first section leads: the renderers ask it for all but the footer. The defaults show
    the systems' scores and verdicts, so a subclass overrides only what it shows differently.
    """

    key: ClassVar[str] = ""
    """The JSON key that the fields go under. With none, each field is a top-level key."""
    heading: ClassVar[str] = ""
    """What a report's title starts with."""
    scored: ClassVar[bool] = True
    """Whether the answer is the systems' scores."""

    def to_dict(self) -> dict[str, Any]:
        return {self.key: json_of(self)} if self.key else json_of(self)

    def title(self, findings: Findings) -> str:
        systems = list(dict.fromkeys(e.system for e in findings.estimates))
        tasks = list(dict.fromkeys(e.task for e in findings.estimates))
        named = [task for task in tasks if tasks[1:] or is_named(task)]
        where = listing(named) if len(named) <= 2 else f"{len(named):,} tasks"
        if self.heading or not systems:
            return ": ".join(filter(None, (self.heading, where))) or "Result"
        who = " and ".join(systems) if len(systems) <= 2 else f"{len(systems):,} systems"
        return f"{who} on {where}" if where else who

    def page(self, findings: Findings) -> Page | None:
        """The systems' scores, if the result has such."""
        return Page(findings) if self.scored else None

    def blocks(self, findings: Findings) -> Iterator[Block]:
        blocks = list(ScoreTables(Page(findings)).blocks())
        yield from (*blocks[:-1], *failed_checks.blocks(findings), *blocks[-1:])

    def headlines(self, findings: Findings, page: Page | None) -> Iterable[Text]:
        """What a report says first, after the verdicts among the blocks."""
        return headlines(page) if page and self.scored else ()

    def procedure(self) -> Iterable[str]:
        """For the methods paragraph: how the evidence was got."""
        return ()

    def testing(self, findings: Findings, page: Page | None, options: Row) -> Iterator[str]:
        """For the methods paragraph: how the verdicts were reached, under the call's options."""
        yield from methods.tested(findings.comparisons, options)
        yield from methods.ranked(findings)
        yield from methods.margins(findings.comparisons, page, options)
        yield from methods.resampled(findings, options)

    def pictures(self, findings: Findings, page: Page | None) -> Iterable["Picture | LeftOut"]:
        from howsure.report.figures import of_scores

        return of_scores(findings, page) if page else ()

    def paper(self, findings: Findings, page: Page | None) -> Paper | None:
        """The table that stands for the blocks in LaTeX."""
        return scores_table(findings, page) if page and self.scored else None

    def item_lists(self) -> Iterable["ItemList"]:
        """Items to browse in HTML, before those on which systems differ."""
        return ()

    def input_hashes(self) -> Mapping[str, str]:
        """Of what was read, beyond the files that the call names."""
        return {}

    def written(self) -> Sequence[str]:
        """The files that the command wrote."""
        return ()

    def footer(self, wrote: str) -> Iterable[Block]:
        """Last blocks, which must then include `wrote`, the sentence on all files written."""
        return ()


def json_of(record: Any, *, without: Sequence[str] = ()) -> dict[str, Any]:
    """A dataclass's fields as JSON. Unlike `asdict` it copies no rows, which may be many."""

    def value(content: Any) -> Any:
        if isinstance(content, list) and content and is_dataclass(content[0]):
            return list(map(json_of, content))
        return json_of(content) if is_dataclass(content) else content

    return {f.name: value(getattr(record, f.name)) for f in fields(record) if f.name not in without}
