"""The HTML renderer: one page, with no script, and nothing to fetch."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from howsure.core.errors import count
from howsure.core.task_names import on_task
from howsure.report import columns, differing
from howsure.report.document import Document
from howsure.report.figures import Picture
from howsure.report.item_parts import Card, ItemList
from howsure.report.parts import SIGNED, LeftOut, TextTable
from howsure.report.result import Result

_MOST_FIGURES, _MOST_ITEMS, _MOST_CHARACTERS = 16, 300, 5_000_000
"""The last two are shared among a page's lists of items, which keeps it small."""
_PAPER = 100
"""The characters that fit across a printed page."""
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

T = TypeVar("T")


def _visible(value: object) -> object:
    """Control characters are spelled out, such as those that turn the text after them round."""
    if type(value) is not str:
        return value
    return _UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), value)


def _exact(text: str) -> Markup:
    """For a form's value, which must come back as it is, and is never shown."""
    return escape(text.encode(errors="backslashreplace").decode())


def _fitted(table: TextTable) -> list[TextTable]:
    return columns.divided(table, _PAPER, cuts_names=False) if table.divisible else [table]


def templates(*packages: str) -> Environment:
    """The report's templates, and those of pages that are built on them."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in ("howsure.report", *packages)]),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["unbroken"] = lambda text: re.sub(r"(\[-?[\d.]+,) ", "\\1\xa0", text)
    environment.filters["stopped"] = lambda text: text if text.endswith(("?", ".")) else f"{text}."
    environment.filters["fitted"] = _fitted
    environment.filters["counted"] = count
    environment.filters["on_task"] = on_task
    environment.filters["exact"] = _exact
    return environment


_TEMPLATES = templates()


@dataclass(frozen=True)
class Article:
    document: Document
    pictures: Sequence[Picture]
    item_lists: Sequence[tuple[ItemList, Sequence[Card]]]
    """Each with the cards that it has room for."""
    left_out: Sequence[str]

    @classmethod
    def of(cls, result: Result, *, with_items: bool = True) -> "Article":
        document, left_out = Document.of(result), list[str]()
        pictures = _kept(result.lead.pictures(result, document.page), left_out)
        if rest := pictures[_MOST_FIGURES:]:
            left_out.append(f"{count(len(rest), 'more figure')}, whose numbers are in the tables")
        lists = _kept(_item_lists(result), left_out) if with_items else []
        shown = [(listed, list(_first_cards(listed, len(lists)))) for listed in lists]
        return cls(document, pictures[:_MOST_FIGURES], shown, list(dict.fromkeys(left_out)))


def _kept(parts: Iterable[T | LeftOut], left_out: list[str]) -> list[T]:
    parts = list(parts)
    left_out += [part.what for part in parts if isinstance(part, LeftOut)]
    return [part for part in parts if not isinstance(part, LeftOut)]


def _item_lists(result: Result) -> Iterator[ItemList | LeftOut]:
    yield from result.lead.item_lists()
    yield from differing.item_lists(result)
    yield from differing.failing_lists(result)


def _first_cards(listed: ItemList, lists: int) -> Iterator[Card]:
    """An output is never cut, so long ones make a shorter list."""
    room = _MOST_CHARACTERS // lists
    for card in islice(listed.cards, max(1, _MOST_ITEMS // lists)):
        yield card
        if (room := room - card.size) < 0:
            return


def render(result: Result, *, embedded: bool = False) -> str:
    """`embedded` gives only the article and its style, for a notebook."""
    values: dict[str, Any] = {"article": Article.of(result), "signed": SIGNED}
    return _TEMPLATES.get_template("embedded.html" if embedded else "page.html").render(values)
