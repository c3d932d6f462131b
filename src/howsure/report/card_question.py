"""The top of an item's card: what all its systems were asked, and the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from howsure.core.errors import count
from howsure.core.messages import is_conversation, readable, split_turns, words_of
from howsure.core.prompt import lettered
from howsure.core.traces import Trace
from howsure.core.values import as_text, single_spaced
from howsure.report import entities, passages
from howsure.report.item_parts import Fold, ItemPart, Option, OptionList, Passage
from howsure.report.passages import of_value

_START, _SHORT, _LONGEST_OPEN = 160, 80, 1500


@dataclass(frozen=True)
class Question:
    """An input or a prompt in which the systems differ stands with each one's answer."""

    traces: Sequence[Trace]
    """Of every system and seed."""

    @cached_property
    def _first(self) -> Trace:
        return next((trace for trace in self.traces if trace.inputs), self.traces[0])

    @cached_property
    def _varied(self) -> dict[str, list[str]]:
        """The inputs that differ in more than spaces, each with its texts."""
        texts: dict[str, dict[str, str]] = {}
        for name, value in (pair for trace in self.traces for pair in trace.inputs.items()):
            text = readable(value)
            texts.setdefault(name, {})["".join(text.split())] = text
        return {
            name: list(distinct.values()) for name, distinct in texts.items() if len(distinct) > 1
        }

    @cached_property
    def _prompts(self) -> list[str]:
        """Each distinct one. It is empty for an answer whose prompt is not known."""
        answered = (trace for trace in self.traces if trace.samples)
        return list(dict.fromkeys(readable(trace.prompt) for trace in answered))

    @property
    def _shared_prompt(self) -> Any:
        prompts = (trace.prompt for trace in self.traces if trace.prompt)
        return next(prompts, None) if len(self._prompts) == 1 else None

    @property
    def start(self) -> str:
        """To know it by. A prompt has its question last."""
        trace = self._first
        given = trace.inputs.get("question") or trace.sentence or ""
        if trace.kind == "tags" and isinstance(given, list):
            given = " ".join(map(as_text, given))
        if not given and trace.prompt:
            given = words_of(trace.prompt).strip().rpartition("\n\n")[2]
        return single_spaced(words_of(given)[: 2 * _START])[:_START]

    @property
    def reference(self) -> str:
        return as_text(next(iter(self._first.references or ()), ""))

    def parts(self) -> Iterator[ItemPart]:
        trace, prompt = self._first, self._shared_prompt
        shared = {name: value for name, value in trace.inputs.items() if name not in self._varied}
        options = lettered(shared) if {"A", "B"} <= shared.keys() else {}
        inputs = {n: v for n, v in shared.items() if as_text(v).strip() and n not in options}
        is_all_in_prompt = prompt and list(map(_opening, inputs.values())) in ([], [prompt])
        if is_all_in_prompt:
            yield from passages.of_prompt(prompt)
        elif not (trace.kind == "tags" and trace.references):  # whose reference has the words
            for name, value in inputs.items():
                yield from _input(name, value, is_code=trace.kind == "program")
        right = set(map(as_text, trace.references or ()))
        if options:
            rows = [Option(name, name in right, as_text(text)) for name, text in options.items()]
            yield OptionList("Options", rows)
        if prompt and not is_all_in_prompt:
            yield _as_sent(prompt)
        if not (right and right <= options.keys()):
            yield from _references(trace)

    def own_parts(self, trace: Trace) -> Iterator[ItemPart]:
        """What one system was asked, where another was asked something else."""
        for name in (name for name in trace.inputs if name in self._varied):
            value = trace.inputs[name]
            yield from _input(name, value, other=_other(self._varied[name], readable(value)))
        if trace.prompt and not self._shared_prompt:
            text = readable(trace.prompt)
            is_open = not self._first.inputs and len(text) < _LONGEST_OPEN
            yield _as_sent(trace.prompt, _other(self._prompts, text), is_open=is_open)


def _other(texts: Sequence[str], text: str) -> str:
    return next((other for other in texts if other and other != text), "")


def _opening(value: Any) -> Any:
    """Without the user's later turns, which stand among the replies."""
    return split_turns(value)[0] if is_conversation(value) else value


def _input(name: str, value: Any, *, is_code: bool = False, other: str = "") -> Iterator[ItemPart]:
    if is_conversation(value):
        yield from passages.of_messages(_opening(value))
    else:
        yield of_value(name.capitalize(), value, is_code=is_code, other=other)


def _as_sent(prompt: Any, other: str = "", *, is_open: bool = False) -> Fold:
    parts: list[ItemPart] = [of_value("", prompt, other=other)]
    if is_conversation(prompt):
        parts = list(passages.of_messages(prompt))
    return Fold("The prompt as sent", parts, is_open)


def _references(trace: Trace) -> Iterator[ItemPart]:
    references = trace.references
    if references is None or trace.kind == "loss":
        return
    if not references:
        yield Passage("Reference", "no answer", "absent")
    elif trace.kind == "program":
        yield Fold("The tests", [of_value("", references[0], is_code=True)])
    elif trace.kind == "tags":
        yield entities.tagged("Reference", trace.sentence, references[0], references[0])
    elif trace.kind == "ranking":
        relevant = [name for name, grade in references[0].items() if grade > 0]
        yield Fold(count(len(relevant), "relevant document"), [Passage("", ", ".join(relevant))])
    elif len(distinct := {as_text(each): each for each in references}) == 1:
        yield of_value("Reference", references[0])
    elif all(len(text) < _SHORT and "\n" not in text for text in distinct):
        yield Passage("References", "\n".join(distinct))
    else:
        first, *rest = distinct.values()
        yield of_value("Reference", first)
        yield Fold(count(len(rest), "more reference"), [of_value("", each) for each in rest])
