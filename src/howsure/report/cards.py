"""An item's card: its question and reference, and beside them what each system made of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from howsure.core.errors import count, listing
from howsure.core.grouping import grouped
from howsure.core.messages import is_conversation, readable, split_turns, text_of, words_of
from howsure.core.prompt import lettered
from howsure.core.thinking import after_thinking
from howsure.core.traces import SampleTrace, Trace
from howsure.core.values import as_text, single_spaced
from howsure.report import entities, passages
from howsure.report.item_parts import Card, Fold, ItemPart, Option, OptionList, Passage, Side
from howsure.report.passages import of_value
from howsure.report.side_by_side import SideBySide

MOST_SAMPLES = 8
_START, _SHORT = 160, 80


def card_of(
    lineup: SideBySide, item: int, *, most: int | None = MOST_SAMPLES, with_texts: bool = True
) -> Card:
    """It has at `most` so many unlike samples, or seeds, of a system."""
    traces = [lineup.traces(side, item) if with_texts else [] for side in range(len(lineup.sides))]
    everything = [trace for own in traces for trace in own]
    asked = next((trace for trace in everything if trace.inputs), next(iter(everything), None))
    prompts = {readable(prompt): prompt for t in everything for prompt in _prompt(t)}
    question = list(_question(asked, list(prompts.values()))) if asked else []
    finals = [_final_text(own[0]) if own else "" for own in traces]
    lone = next(iter(asked.references or ()), "") if asked else ""
    others = [finals[1] if finals[1:] else as_text(lone), *[finals[0]] * len(finals)]
    sides = []
    for side, own in enumerate(traces):
        answers = _Answers(others[side], list(prompts), most)
        sides.append(_side(lineup, side, item, own, answers))
    labels = {name: values[item] for name, values in lineup.labels.items() if values[item]}
    return Card(lineup.ids[item], _start(asked) if asked else "", question, sides, labels)


def _prompt(trace: Trace) -> list[Any]:
    return [sample.prompt for sample in trace.samples[:1] if sample.prompt]


def _final_text(trace: Trace) -> str:
    """Its last reply, without any thinking."""
    messages = trace.samples[0].messages if trace.samples else ()
    replies = [text_of(message) for message in messages if message["role"] == "assistant"]
    return (after_thinking(replies[-1]) or "") if replies else as_text(trace.prediction)


def _start(trace: Trace) -> str:
    given = trace.inputs.get("question") or next(iter(trace.inputs.values()), "")
    if trace.kind == "tags" and isinstance(given, list):
        given = " ".join(map(as_text, given))
    if not given and (prompts := _prompt(trace)):
        given = words_of(prompts[0]).strip().rpartition("\n\n")[2]
    return single_spaced(words_of(given)[: 2 * _START])[:_START]


def _question(trace: Trace, prompts: Sequence[Any]) -> Iterator[ItemPart]:
    """A prompt stands here if all systems were sent the same."""
    options = lettered(trace.inputs) if {"A", "B"} <= trace.inputs.keys() else {}
    inputs = {n: v for n, v in trace.inputs.items() if as_text(v).strip() and n not in options}
    is_prompt = len(prompts) == 1 and list(map(_opening, inputs.values())) in ([], list(prompts))
    if is_prompt:
        yield from passages.of_prompt(prompts[0])
    for name, value in () if is_prompt else inputs.items():
        if is_conversation(value):
            yield from passages.of_messages(_opening(value))
        elif not (trace.kind == "tags" and trace.references):  # the reference has the words
            yield of_value(name.capitalize(), value, is_code=trace.kind == "program")
    if options:
        right = list(map(as_text, trace.references or ()))
        rows = [Option(name, name in right, as_text(text)) for name, text in options.items()]
        yield OptionList("Options", rows)
    if len(prompts) == 1 and not is_prompt:
        yield _as_sent(prompts[0])
    if not (options and trace.references and set(map(as_text, trace.references)) <= set(options)):
        yield from _references(trace)


def _opening(value: Any) -> Any:
    """Without the user's later turns, which stand among the replies."""
    return split_turns(value)[0] if is_conversation(value) else value


def _as_sent(prompt: Any, other: str = "") -> Fold:
    if is_conversation(prompt):
        return Fold("The prompt as sent", list(passages.of_messages(prompt)))
    return Fold("The prompt as sent", [of_value("", prompt, other=other)])


def _references(trace: Trace) -> Iterator[ItemPart]:
    references = trace.references
    if references is None or trace.kind == "loss":
        return
    if not references:
        yield Passage("Reference", "no answer", "absent")
    elif trace.kind == "program":
        yield Fold("The tests", [of_value("", references[0], is_code=True)])
    elif trace.kind == "tags":
        yield entities.tagged("Reference", _sentence(trace), references[0], references[0])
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


def _sentence(trace: Trace) -> Any:
    return next(iter(trace.inputs.values()), None)


@dataclass(frozen=True)
class _Answers:
    """How one system's traces are laid out."""

    other: str
    """The text that its own is compared with."""
    prompts: Sequence[str]
    """All that any system was sent."""
    most: int | None

    def of_seeds(self, traces: Sequence[Trace], scores: Sequence[str]) -> list[ItemPart]:
        """Seeds that gave the same stand together, and each unlike answer is open."""
        if len(traces) == 1:
            return list(self._of_trace(traces[0]))
        seeds = [
            (trace, score, list(self._of_trace(trace)))
            for trace, score in zip(traces, scores, strict=True)
        ]
        folds, seen = [], set()
        for group in grouped(seeds, lambda seed: repr(seed[1:])).values():
            trace, score, parts = group[0]
            names = listing((seed[0].repeat for seed in group), most=12)
            name = ": ".join(filter(None, (f"Seed{'s' * bool(group[1:])} {names}", score)))
            answer = trace.output if trace.prediction is None else as_text(trace.prediction), score
            folds.append(Fold(name, parts, is_open=answer not in seen))
            seen.add(answer)
        return self._capped(folds, "seed")

    def _of_trace(self, trace: Trace) -> Iterator[ItemPart]:
        if trace.lost:
            yield Passage("", f"Its output cannot be shown: {trace.lost}.", "absent")
        if trace.failure:
            yield Passage("The request failed", trace.failure, "failed")
        yield from self._prediction(trace)
        if len(trace.samples) == 1:
            yield from self._of_sample(trace, trace.samples[0])
        elif trace.samples:
            yield from self._of_samples(trace)
        for prompt in _prompt(trace) if self.prompts[1:] else ():
            other = next(text for text in self.prompts if text != readable(prompt))
            yield _as_sent(prompt, other) if trace.inputs else _own_prompt(prompt, other)

    def _prediction(self, trace: Trace) -> Iterator[ItemPart]:
        """Nothing if it is the whole of the one output."""
        said, gold = trace.prediction, next(iter(trace.references or ()), None)
        has_output = any(sample.messages for sample in trace.samples)
        if said is None:
            if trace.unparsed:
                text = "none could be read" if has_output else "no answer"
                yield Passage("Answer", text, "absent")
        elif trace.kind == "tags":
            yield entities.tagged("Answer", _sentence(trace), said, gold or ())
        elif trace.kind == "ranking":
            yield from passages.of_ranking(said, gold or {})
        elif trace.kind == "loss":
            return
        elif not has_output:
            yield of_value("Answer", said, other=self.other)
        elif trace.samples[1:] or as_text(said).strip() != _final_text(trace).strip():
            is_vote = any(sample.answer is not None for sample in trace.samples[1:])
            if is_vote or not trace.samples[1:]:
                yield of_value("Answer of most samples" if is_vote else "Answer read", said)

    def _of_sample(self, trace: Trace, sample: SampleTrace) -> list[ItemPart]:
        """A test's error comes before the code, which may be long."""
        is_code, is_drawn = trace.kind == "program", trace.kind in ("tags", "ranking")
        said: list[ItemPart] = []
        if sample.options:
            said += passages.of_options(sample.options, trace.references or ())
        if not (is_drawn and trace.output == as_text(trace.prediction)):
            said += passages.of_messages(sample.messages, is_code=is_code, other=self.other)
        if sample.cut:
            said.append(Passage("It ran out of tokens here", "", "failed"))
        reasons = list(passages.of_reasons(sample.reasons))
        return [*reasons, *said] if is_code else [*said, *reasons]

    def _of_samples(self, trace: Trace) -> list[ItemPart]:
        """Equal ones stand together, and those that failed come first."""
        numbered = enumerate(trace.samples, 1)
        groups = grouped(numbered, lambda pair: repr(replace(pair[1], prompt=None))).values()
        folds: list[Fold] = []
        for group in sorted(groups, key=lambda own: _outcome(own[0][1]) != "failed"):
            sample, numbers = group[0][1], listing((number for number, _ in group), most=12)
            name = f"Sample{'s' * bool(group[1:])} {numbers} of {len(trace.samples):,}"
            about = _outcome(sample) or single_spaced(sample.answer)[:_SHORT]
            parts = self._of_sample(trace, sample)
            folds.append(Fold(f"{name}: {about}" if about else name, parts, is_open=not folds))
        return self._capped(folds, "sample")

    def _capped(self, folds: Sequence[Fold], what: str) -> list[ItemPart]:
        shown = folds[: self.most]
        rest = count(len(folds) - len(shown), f"more unlike {what}")
        word = Passage("", f"Left out: {rest}, which the viewer has on the item's page.", "absent")
        return [*shown, *([word] if len(shown) < len(folds) else [])]


def _own_prompt(prompt: Any, other: str) -> Fold:
    return replace(_as_sent(prompt, other), is_open=len(readable(prompt)) < 20 * _SHORT)


def _outcome(sample: SampleTrace) -> str:
    outcomes = {reason.passed for reason in sample.reasons}
    return "failed" if False in outcomes else "passed" if outcomes == {True} else ""


def _side(
    lineup: SideBySide, side: int, item: int, traces: Sequence[Trace], answers: _Answers
) -> Side:
    scores, place = lineup.sides[side], lineup.places[side, item]
    by_repeat: dict[str, str] = {}
    score = "not scored" if traces else "it lacks this item"
    if place >= 0:
        own = lineup.scores[side].values[:, place] if lineup.scores else np.array([])
        score = _score(lineup, side, own)
        pairs = zip(scores.repeats, own, strict=False)
        by_repeat = {repeat: _score(lineup, side, np.array([value])) for repeat, value in pairs}
    parts = (
        answers.of_seeds(traces, [by_repeat.get(t.repeat, "") for t in traces]) if traces else []
    )
    if place < 0 or not (lineup.scores and lineup.scores[side].binary and own.size):
        return Side(scores.system, score, "", parts)
    is_best = lineup.scores[side].is_best(own)
    is_wrong = not (is_best.any() or np.isnan(own).any())
    return Side(
        scores.system, score, "right" if is_best.all() else "wrong" if is_wrong else "", parts
    )


def _score(lineup: SideBySide, side: int, values: Any) -> str:
    """Of one item, from its value in each repeat."""
    if not values.size:
        return ""
    if np.isnan(values).any():
        return "not scored"
    scores = lineup.scores[side]
    if not (scores.binary and np.isin(values, (0, 1)).all()):
        mean = float(values.mean())
        shown = f"{100 * mean:.1f}" if lineup.sides[side].metric.percent else f"{mean:.4g}"
        return f"{scores.label} {shown}"
    right = int(scores.is_best(values).sum())
    if 0 < right < len(values):
        return f"right in {right:,} of {count(len(values), 'seed')}"
    return "right" if right else "wrong"
