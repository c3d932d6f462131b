"""A report as one page, with no script, and nothing to fetch."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from howsure.core.findings import Findings
from howsure.report import differing, figures
from howsure.report.document import Document
from howsure.report.parts import SIGNED

_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _visible(value: object) -> object:
    """Control characters are spelled out, such as those that turn the text after them round."""
    if type(value) is not str:
        return value
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), value)


_TEMPLATES = Environment(
    loader=PackageLoader("howsure.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_visible,
)


_TEMPLATES.filters["unbroken"] = lambda text: re.sub(r"(\[-?[\d.]+,) ", "\\1\xa0", text)


def render(findings: Findings, *, embedded: bool = False) -> str:
    """`embedded` gives only the article and its style, for a notebook."""
    document = Document.of(findings)
    return _TEMPLATES.get_template("article.html" if embedded else "page.html").render(
        document=document,
        pictures=figures.pictures(findings, document.page),
        sections=list(differing.sections(findings)),
        signed=SIGNED,
    )
