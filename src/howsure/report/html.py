"""The HTML renderer: one page, with no script, and nothing to fetch."""

import re
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined

from howsure.report import differing
from howsure.report.document import Document
from howsure.report.parts import SIGNED
from howsure.report.result import Result

_MOST_FIGURES = 8
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _visible(value: object) -> object:
    """Control characters are spelled out, such as those that turn the text after them round."""
    if type(value) is not str:
        return value
    return _UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), value)


_TEMPLATES = Environment(
    loader=PackageLoader("howsure.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_visible,
)


_TEMPLATES.filters["unbroken"] = lambda text: re.sub(r"(\[-?[\d.]+,) ", "\\1\xa0", text)


def render(result: Result, *, embedded: bool = False) -> str:
    """`embedded` gives only the article and its style, for a notebook."""
    document = Document.of(result)
    return _TEMPLATES.get_template("article.html" if embedded else "page.html").render(
        document=document,
        pictures=list(islice(result.lead.pictures(result, document.page), _MOST_FIGURES)),
        item_lists=[
            *result.lead.item_lists(),
            *differing.item_lists(result),
            *differing.failing_lists(result),
        ],
        signed=SIGNED,
    )
