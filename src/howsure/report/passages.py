"""Each kind of text as the parts of a card: prompts, messages, options, rankings and JSON."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from howsure.core.errors import count
from howsure.core.messages import THINKING, Message, is_conversation, text_of
from howsure.core.thinking import answer_spans
from howsure.core.tool_calls import tool_call, written_call
from howsure.core.traces import Reason, ScoredOption
from howsure.core.values import as_text, is_structured
from howsure.report.item_parts import Fold, ItemPart, Mark, Option, OptionList, Passage, Style
from howsure.report.word_diff import differences

_LONGEST_PROMPT, _MOST_MESSAGES, _MOST_ROWS = 1500, 4, 10
"""Past these, the rest is folded."""
_ROLES: dict[str, Style] = {"tool": "result", "returned": "result"}


def of_value(name: str, value: Any, *, is_code: bool = False, other: str = "") -> Passage:
    """A text, or any JSON. It is marked where it differs from an `other` that is near it."""
    text = as_text(value)
    if not text.strip():
        return Passage(name, "no answer", "absent")
    is_flat = isinstance(value, list) and not any(map(is_structured, value))
    if is_structured(value) and not is_flat:
        return Passage(name, json.dumps(value, ensure_ascii=False, indent=2, default=str), "code")
    style: Style = "code" if is_code and "```" not in text else "text"
    return Passage(name, text, style, differences(text, other) if other else ())


def of_prompt(prompt: Any) -> list[ItemPart]:
    """Its end is the question, so any examples before that are folded."""
    if not is_conversation(prompt):
        return _start_folded(of_value("Prompt", prompt))
    *earlier, last = of_messages(prompt)
    if len(earlier) >= _MOST_MESSAGES:
        earlier = [Fold(count(len(earlier), "earlier message"), earlier)]
    return [*earlier, *(_start_folded(last) if isinstance(last, Passage) else [last])]


def _start_folded(passage: Passage) -> list[ItemPart]:
    text = passage.text
    start = text.rfind("\n\n", 0, len(text) - _LONGEST_PROMPT // 2) + 2
    if len(text) <= _LONGEST_PROMPT or start < 2:
        return [passage]
    name = f"{passage.name}: the first {count(start, 'character')}"
    rest = replace(passage, name=f"{passage.name}: the rest", text=text[start:])
    return [Fold(name, [Passage("", text[:start])]), rest]


def of_messages(
    messages: Sequence[Message], *, is_code: bool = False, other: str = ""
) -> Iterator[ItemPart]:
    """The last reply is marked where it differs from an `other` that is near it."""
    said = [message for message in messages if message["role"] != THINKING]
    is_lone = len(said) == 1 and not said[0].get("tool_calls")
    last = next((message for message in reversed(said) if message["role"] == "assistant"), None)
    for message in messages:
        role, text = str(message["role"]), text_of(message)
        calls = [written_call(tool_call(call)) for call in message.get("tool_calls") or ()]
        if role == THINKING:
            yield _thinking(text)
        elif role != "assistant":
            name = "Tool's result" if role == "tool" else role.capitalize()
            yield Passage(name, text, _ROLES.get(role, "asked"))
        elif text.strip() or not calls:
            name, compared = "Output" if is_lone else "Assistant", other if message is last else ""
            yield from _reply(text, partial(of_value, name, is_code=is_code, other=compared))
        yield from (Passage("Tool call", call, "call") for call in calls)


def _reply(text: str, passage: Callable[[str], Passage]) -> Iterator[ItemPart]:
    """All of it, with the thinking folded."""
    spans = answer_spans(text)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    for number, (start, end) in enumerate(pairwise(edges)):
        part, is_answer = text[start:end], bool(number % 2)
        if is_answer and (part.strip() or (start, end) == spans[-1]):
            yield passage(part.lstrip("\n") if start else part)
        elif part.strip():
            yield _thinking(part, ends=bool(spans))


def _thinking(text: str, *, ends: bool = True) -> Fold:
    name = "Thinking" if ends else "Thinking that never ends"
    return Fold(f"{name}, {count(len(text), 'character')}", [Passage("", text)])


def of_options(options: Sequence[ScoredOption], references: Sequence[Any]) -> list[ItemPart]:
    """In their own order, or of many the likeliest first."""
    right = {as_text(reference).strip() for reference in references}
    rows = [
        Option(
            option.name,
            option.name.strip() in right,
            probability=option.probability if options[1:] else None,
            logprob=option.logprob,
        )
        for option in options
    ]
    name = "Probabilities among the options" if options[1:] else "The text that was scored"
    if len(rows) <= _MOST_ROWS:
        return [OptionList(name, rows)]
    rows.sort(key=lambda row: -(row.probability or 0))
    rest = Fold(f"The other {len(rows) - _MOST_ROWS:,}", [OptionList("", rows[_MOST_ROWS:])])
    return [OptionList(name, rows[:_MOST_ROWS]), rest]


def of_ranking(documents: Sequence[str], judged: Mapping[str, float]) -> list[ItemPart]:
    def listed(name: str, start: int, end: int) -> Passage:
        text, marks = "", []
        for rank, document in enumerate(documents[start:end], start + 1):
            text += f"{rank}. {document}\n"
            if (grade := judged.get(document, 0)) > 0:
                span = len(text) - len(document) - 1, len(text) - 1
                marks.append(Mark(*span, "right", f"relevance {grade:g}"))
        return Passage(name, text, marks=marks)

    rest = len(documents) - _MOST_ROWS
    more = [Fold(f"The other {rest:,}", [listed("", _MOST_ROWS, len(documents))])]
    return [listed("Ranking", 0, _MOST_ROWS), *(more if rest > 0 else ())]


def of_reasons(reasons: Sequence[Reason]) -> Iterator[ItemPart]:
    """Checks that passed and say nothing more share a line."""
    silent = [reason.name for reason in reasons if reason.passed and not reason.text]
    for name, text, passed in (r for r in reasons if r.text or not r.passed):
        yield Passage(name, text, "text" if passed is None else "passed" if passed else "failed")
    if silent:
        yield Passage(", ".join(silent), "", "passed")
