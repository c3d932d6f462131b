"""One system's side of an item's card: its answer and its outputs, in each seed and sample."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from howsure.core.errors import count, listing
from howsure.core.grouping import grouped
from howsure.core.messages import text_of
from howsure.core.thinking import after_thinking
from howsure.core.traces import SampleTrace, Trace
from howsure.core.values import as_text, single_spaced
from howsure.report import entities, passages
from howsure.report.card_question import Question
from howsure.report.item_parts import Fold, ItemPart, Passage
from howsure.report.passages import of_value

_SHORT = 80


def final_text(trace: Trace) -> str:
    """Its last reply, without any thinking."""
    messages = trace.samples[0].messages if trace.samples else ()
    replies = [text_of(message) for message in messages if message["role"] == "assistant"]
    return (after_thinking(replies[-1]) or "") if replies else as_text(trace.prediction)


@dataclass(frozen=True)
class AnswerLayout:
    question: Question
    other: str
    """The text that its own is compared with."""
    most: int | None
    """Of unlike seeds, and of unlike samples."""

    def of_seeds(self, traces: Sequence[Trace], scores: Sequence[str]) -> list[ItemPart]:
        """Seeds that gave the same stand together, and each unlike answer is open."""
        laid_out = [list(self._of_trace(trace)) for trace in traces]
        if len(traces) == 1:
            return laid_out[0]
        folds, seen = [], set()
        alike = grouped(range(len(traces)), lambda seed: (scores[seed], repr(laid_out[seed])))
        for first, *others in alike.values():
            trace, score = traces[first], scores[first]
            name = _numbered("Seed", (traces[seed].repeat for seed in (first, *others)))
            answer = trace.output if trace.prediction is None else as_text(trace.prediction), score
            folds.append(
                Fold(f"{name}: {score}" if score else name, laid_out[first], answer not in seen)
            )
            seen.add(answer)
        return self._capped(folds, "seed")

    def _of_trace(self, trace: Trace) -> Iterator[ItemPart]:
        yield from self.question.own_parts(trace)
        if trace.lost:
            yield Passage("", f"Its output cannot be shown: {trace.lost}.", "absent")
        if trace.failure:
            yield Passage("The request failed", trace.failure, "failed")
        yield from self._prediction(trace)
        if len(trace.samples) == 1:
            yield from self._of_sample(trace, trace.samples[0])
        elif trace.samples:
            yield from self._of_samples(trace)

    def _prediction(self, trace: Trace) -> Iterator[ItemPart]:
        """Nothing if it is the whole of the one output."""
        said, gold = trace.prediction, next(iter(trace.references or ()), None)
        has_output = any(sample.messages for sample in trace.samples)
        options = [option for sample in trace.samples for option in sample.options]
        if said is None:
            if trace.unparsed:
                yield Passage(
                    "Answer", "none could be read" if has_output else "no answer", "absent"
                )
        elif trace.kind == "tags":
            yield entities.tagged("Answer", trace.sentence, said, gold or ())
        elif trace.kind == "ranking":
            yield from passages.of_ranking(said, gold or {})
        elif trace.kind == "loss":
            return
        elif len(options) > 1 and options[0].logprob is not None:
            yield of_value(
                "The likeliest for its length" if trace.by_length else "The likeliest", said
            )
        elif not has_output:
            yield of_value("Answer", said, other=self.other)
        elif any(sample.answer is not None for sample in trace.samples[1:]):
            yield of_value("Answer of most samples", said)
        elif len(trace.samples) == 1 and as_text(said).strip() != final_text(trace).strip():
            yield of_value("Answer read", said)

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
        for group in sorted(groups, key=lambda group: _outcome(group[0][1]) != "failed"):
            sample = group[0][1]
            name = f"{_numbered('Sample', (n for n, _ in group))} of {len(trace.samples):,}"
            about = _outcome(sample) or single_spaced(sample.answer)[:_SHORT]
            parts = self._of_sample(trace, sample)
            folds.append(Fold(f"{name}: {about}" if about else name, parts, is_open=not folds))
        return self._capped(folds, "sample")

    def _capped(self, folds: Sequence[Fold], what: str) -> list[ItemPart]:
        shown = folds[: self.most]
        if len(shown) == len(folds):
            return list(shown)
        rest = count(len(folds) - len(shown), f"more unlike {what}")
        word = f"Left out: {rest}, which the viewer has on the item's page."
        return [*shown, Passage("", word, "absent")]


def _numbered(noun: str, numbers: Iterable[object]) -> str:
    numbers = list(numbers)
    return f"{noun if len(numbers) == 1 else noun + 's'} {listing(numbers, most=12)}"


def _outcome(sample: SampleTrace) -> str:
    outcomes = {reason.passed for reason in sample.reasons}
    return "failed" if False in outcomes else "passed" if outcomes == {True} else ""
