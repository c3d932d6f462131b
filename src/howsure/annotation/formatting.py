"""How a prompt or an answer is set on a page: as code, as Markdown, or as plain text.

Markdown takes characters for marks, and in `2*3*4`, `__init__` or `\\(x\\)` a rater would judge
what nobody wrote. So only the marks that chat models use are read, and the rest stays as typed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup

LONGEST_MARKDOWN = 50_000

_MARKS = re.compile(r"`|\*\*|~~|\| ?:?-|^#{1,6} ", re.M)
_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
_LINES_OF_CODE = (
    r"(?:def|class) \w.*:$",
    r"import [\w.]+(?: as \w+)?;?$",
    r"from [\w.]+ import ",
    r">>> ",
    r"#include\b",
    r"\}[;,]?$",
    r".*\) ?\{$",
    r"[\w. =*]*\w\(.*\);$",
)
_CODE = re.compile(rf"^[ \t]*+(?:{'|'.join(_LINES_OF_CODE)})", re.M)
_BEFORE_EMPHASIS = " \t\n([\"'"
_HAVE_A_DIRECTION = ("bullet_list_open", "ordered_list_open", "table_open", "blockquote_open")


@dataclass(frozen=True)
class Formatted:
    source: str
    is_code: bool = False
    html: Markup | None = None
    """Its Markdown rendered, if it has any."""


@lru_cache(maxsize=256)  # several raters get a text at about the same time
def formatted(text: str) -> Formatted:
    if text.startswith(("    ", "\t")) or ("\n" in text and _CODE.search(_FENCED.sub("", text))):
        return Formatted(text, is_code=True)
    if len(text) > LONGEST_MARKDOWN or not _has_marks(text):
        return Formatted(text)
    tokens = _CHAT.parse(text)
    # A table's spare cells and what is nested too deeply would be dropped.
    if _letters("".join(_contents(tokens))) != _letters(text):
        return Formatted(text)
    return Formatted(text, html=Markup(_CHAT.renderer.render(tokens, _CHAT.options, {})))


def guidelines_html(text: str) -> Markup:
    """The owner's own Markdown, which may have links."""
    return Markup(_markdown().render(text))


def _has_marks(text: str) -> bool:
    return any(mark in text for mark in "`*~|#") and bool(_MARKS.search(text))


def _contents(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        yield from _contents(token.children) if token.children else (token.info, token.content)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _markdown() -> MarkdownIt:
    parser = MarkdownIt("js-default")  # this preset escapes any HTML in the text
    parser.core.ruler.push("attributes", _with_attributes)
    return parser


def _with_attributes(state: StateCore) -> None:
    """Lists keep their numbers and signs, and a block takes the direction of its text."""
    for token in state.tokens:
        if token.type in _HAVE_A_DIRECTION and token.level == 0:
            token.attrSet("dir", "auto")
        elif token.type == "list_item_open":
            token.attrSet(*(("value", token.info) if token.info else ("data-sign", token.markup)))
        elif token.type == "fence":
            token.attrSet("data-language", token.info)
        elif style := token.attrs.pop("style", None):  # a page allows no style of its own
            token.attrSet("class", str(style).removeprefix("text-align:"))


def _with_every_paragraph(state: StateCore) -> None:
    """A tight list has none, and it is in paragraphs that the page keeps line ends and indents."""
    for token in state.tokens:
        token.hidden = False


def _with_literal_marks(state: StateCore) -> None:
    """Underscores stay, as do stars within a word or a formula."""
    for children in (token.children for token in state.tokens if token.children):
        opened: list[int] = []
        texts = [child.content if child.type == "text" else "" for child in children]
        for at, child in enumerate(children):
            if child.nesting == 1:
                opened.append(at)
            elif child.nesting == -1:
                start = opened.pop()
                before = texts[start - 1][-1:] if start else ""
                after = "".join(texts[at + 1 : at + 2])[:1]
                joined = before.isascii() and before not in _BEFORE_EMPHASIS
                if "_" in child.markup or joined or (after.isascii() and after.isalnum()):
                    for mark in (children[start], child):
                        mark.type, mark.content = "text", mark.markup


_CHAT = _markdown().disable(
    ["autolink", "blockquote", "entity", "escape", "image", "lheading", "link", "reference"]
)
_CHAT.disable("newline")  # which would drop the next line's indent
_CHAT.core.ruler.push("paragraphs", _with_every_paragraph)
_CHAT.core.ruler.push("literal_marks", _with_literal_marks)
