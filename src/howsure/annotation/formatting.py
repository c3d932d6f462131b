"""How a prompt or an answer is set on a page: as code, as Markdown, or as plain text.

Markdown takes characters for marks, and in `2*3*4`, `__init__` or `\\(x\\)` a rater would judge
what nobody wrote. So only the marks that chat models use are read, and the rest stays as typed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup

LONGEST_MARKDOWN = 50_000

_CUES = ("`", "**", "~~~", "|", "##")
_MARKS = re.compile(r"[\s`*~|#+:.)_-]")
_SURELY_MARKDOWN = {"fence", "table_open", "strong_open"}
_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
_LINES_OF_CODE = (
    r"def \w+\(",
    r"class \w+(?:\(.*\))?: *$",
    r"import [\w.]+(?: as \w+)?;?$",
    r"from [\w.]+ import ",
    r">>> ",
    r"#include\b|#!/",
    r"[^\\\n]*\) ?\{ *$",
    r"[\w. =*]*\w\(.*\); *$",
)
_CODE = re.compile(rf"^[ \t]*+(?:{'|'.join(_LINES_OF_CODE)})", re.M)
_MAY_BE_CODE = re.compile(r"^(?:[\w.]+ ?=|# |SELECT |[ \t]+(?![-*+] |\d+\. )\S)|;$", re.M)
_PROSE = re.compile(r"\w[\w\s,.:;!?'’\"-]*")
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
    if len(text) > LONGEST_MARKDOWN or not any(cue in text for cue in _CUES):
        return Formatted(text)
    tokens = _CHAT.parse(text)
    if not (_is_markdown(tokens, text) and _is_whole(tokens, text)):
        return Formatted(text)
    return Formatted(text, html=Markup(_CHAT.renderer.render(tokens, _CHAT.options, {})))


def guidelines_html(text: str) -> Markup:
    """The owner's own Markdown, which may have links."""
    return Markup(_markdown().render(text))


def _is_markdown(tokens: Sequence[Token], text: str) -> bool:
    """Backticks and a lone # may as well be a script's."""
    every = list(_leaves(tokens))
    if any(token.type in _SURELY_MARKDOWN or token.markup.startswith("##") for token in every):
        return True
    return any(token.type == "code_inline" for token in every) and not _MAY_BE_CODE.search(text)


def _is_whole(tokens: Sequence[Token], text: str) -> bool:
    """Not if a table has spare cells or a list is too deep; nor if marks with no text are drawn."""
    for token, following in pairwise(tokens):
        is_empty = following.nesting == -1 or (following.type == "inline" and not following.content)
        if is_empty and token.type in ("heading_open", "list_item_open"):
            return False
    kept = "".join(token.info + token.content for token in _leaves(tokens))
    return _MARKS.sub("", kept) == _MARKS.sub("", text)


def _leaves(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from token.children or [token]


def _markdown() -> MarkdownIt:
    parser = MarkdownIt("js-default")  # this preset escapes any HTML in the text
    parser.core.ruler.push("attributes", _with_attributes)
    return parser


def _with_attributes(state: StateCore) -> None:
    """A block takes the direction of its text."""
    for token in state.tokens:
        if token.type in _HAVE_A_DIRECTION and token.level == 0:
            token.attrSet("dir", "auto")
        elif token.type == "fence":
            token.attrSet("data-language", token.info)
        elif style := token.attrs.pop("style", None):  # a page allows no style of its own
            token.attrSet("class", str(style).removeprefix("text-align:"))


def _with_literal_lines(state: StateCore) -> None:
    """What the parser takes off a line is put back."""
    lines = state.src.split("\n")
    for token in state.tokens:
        token.hidden = False  # a tight list gets paragraphs, which keep line ends and indents
        if token.type == "hr" and token.map and "-" not in token.markup:
            token.type, token.content = "text", lines[token.map[0]]
        elif token.type == "list_item_open":
            token.attrSet("data-sign", token.info + token.markup)
    for opening, inline in pairwise(state.tokens):
        if opening.type in ("th_open", "td_open"):
            inline.content = inline.content.replace("|", "\\|")
        elif opening.type == "heading_open" and opening.map and inline.content:
            inline.content += lines[opening.map[0]].rpartition(inline.content)[2].rstrip()


def _with_literal_marks(state: StateCore) -> None:
    for children in (token.children for token in state.tokens if token.children):
        opened: list[int] = []
        texts = [child.content if child.type == "text" else "" for child in children]
        for end, child in enumerate(children):
            if child.nesting == 1:
                opened.append(end)
            elif child.nesting == -1:
                start = opened.pop()
                before, after = texts[start - 1] if start else "", "".join(texts[end + 1 : end + 2])
                if not _is_emphasis(child.markup, before, "".join(texts[start:end]), after):
                    for mark in (children[start], child):
                        mark.type, mark.content = "text", mark.markup


def _is_emphasis(mark: str, before: str, inside: str, after: str) -> bool:
    """Underscores are not, nor are stars within a word, a formula or a path."""
    if (
        "_" in mark
        or inside != inside.strip("/\\")
        or (mark == "*" and not _PROSE.fullmatch(inside))
    ):
        return False
    first, last = before[-1:], after[:1]
    is_joined = first.isalnum() or last.isalnum() or (first.isascii() and first not in " \n([\"'")
    # Chinese and Japanese have no spaces to set around bold words.
    is_unspaced = any(east_asian_width(letter) == "W" for letter in first + last)
    return not is_joined or (is_unspaced and mark == "**")


_CHAT = _markdown().disable(
    ["autolink", "blockquote", "entity", "escape", "image", "lheading", "link", "reference"]
)
_CHAT.disable("newline")  # which would drop the next line's indent
_CHAT.core.ruler.before("inline", "literal_lines", _with_literal_lines)
_CHAT.core.ruler.push("literal_marks", _with_literal_marks)
