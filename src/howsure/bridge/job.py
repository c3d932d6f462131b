"""The job of one system on one of the harness's tasks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.bridge.documents import place_of
from howsure.bridge.grading import Grade, grade
from howsure.bridge.requests import ItemCalls
from howsure.bridge.scoring import Scorer
from howsure.core.errors import count, quoted
from howsure.core.grouping import grouped
from howsure.core.harness import NO_MATCH
from howsure.core.model import is_served
from howsure.core.notes import Note, RunName
from howsure.core.task_types import TextLoss
from howsure.core.thinking import has_thinking
from howsure.core.values import as_text
from howsure.evaluation import diagnostics
from howsure.evaluation.model_jobs import ModelJob
from howsure.evaluation.parse import Outputs
from howsure.evaluation.score import ScoredRun, usage_by_repeat, with_models_context
from howsure.io.spool import spooled
from howsure.metrics import registry
from howsure.metrics.harness import NO_FILTER
from howsure.runs.folder import NO_SCORE
from howsure.runs.predictions import Predictions


@dataclass(kw_only=True)
class BridgedJob(ModelJob):
    scorer: Scorer
    calls: Mapping[str, Mapping[str, ItemCalls]]
    """By repeat and item id."""
    think_end: str | None
    planning_notes: list[Note]
    _grades: dict[str, dict[str, Grade]] = field(default_factory=dict)
    """Each item is graded once, however often a run that may stop early is scored."""
    _warnings: list[str] = field(default_factory=list)
    _metric_notes: list[Note] = field(default_factory=list)

    def asked_with(self) -> Any:
        return [[each["prompt"], each["decoding"]] for each in self._identities]

    @property
    def _needs_answers(self) -> bool:
        """A server may spend the limit on thinking. A local model's reply is the harness's."""
        return super()._needs_answers and is_served(self._identities[0])

    def score(self, threshold: float | None) -> ScoredRun:
        prepared, repeats = self.graded, self.outputs()
        if any(spec.is_divergence for spec in prepared.specs):
            prepared = with_models_context(prepared, repeats)
        grades = {repeat: self._graded(repeat, outputs) for repeat, outputs in repeats.items()}
        answers = {
            repeat: [_first_answer(by_id.get(item.id)) for item in prepared.items]
            for repeat, by_id in grades.items()
        }
        readings = {
            repeat: [by_id[item.id].answers if item.id in by_id else {} for item in prepared.items]
            for repeat, by_id in grades.items()
            if any(len(each.answers) > 1 for each in by_id.values())
        }
        predictions = replace(
            prepared.predictions(self.system, answers),
            usage=usage_by_repeat(prepared, repeats),
            readings=readings,
        )
        scores, specs, self._metric_notes = self.scorer.scores(
            predictions, grades, is_sample=len(prepared.items) < len(prepared.dataset.items)
        )
        ours = [spec for spec in prepared.specs if spec.is_usage or spec.is_divergence]
        scores += _with_losses(predictions, repeats).scores(registry.build(ours, prepared.context))
        if ours:  # which go where --metric has them
            places = {spec.name: place for place, spec in enumerate(prepared.specs)}
            scores.sort(key=lambda each: places.get(each.metric.name, len(places)))
        notes: list[Note] = []
        for repeat, outputs in repeats.items():
            who = prepared.who(self.system, repeat)
            notes += diagnostics.how_it_was_asked(who, outputs.calls, prepared.is_timed)
            notes += [*self._on_answers(who, grades[repeat]), *self._on_replies(who, outputs)]
        return ScoredRun(replace(predictions, specs=[*specs, *ours]), scores, notes)

    def _graded(self, repeat: str, outputs: Outputs) -> dict[str, Grade]:
        """An item that failed has no grade."""
        loaded, grades = self.scorer.loaded, self._grades.setdefault(repeat, {})
        answered = zip(self.graded.items, outputs.samples[0], strict=True)
        new = [
            (i, out) for i, out in answered if out and "failure" not in out and i.id not in grades
        ]
        for name, pairs in grouped(new, lambda pair: place_of(loaded, pair[0])[0]).items():
            by_id = {item.id: (self.calls[repeat][item.id], output) for item, output in pairs}
            own, warned = grade(loaded.subtasks[name], by_id, self.think_end)
            grades |= own
            self._warnings += warned
        return {item.id: grades[item.id] for item in self.graded.items if item.id in grades}

    def _on_answers(self, who: RunName, grades: Mapping[str, Grade]) -> Iterator[Note]:
        items = [item for item in self.graded.items if item.id in grades]
        if items and all(grades[item.id].options and item.references for item in items):
            said = [_first_answer(grades[item.id]) for item in items]
            golds = [as_text((item.references or ("",))[0]) for item in items]
            yield from diagnostics.constant_prediction(who, said, golds)
        answers = (pair for each in grades.values() for pair in each.answers.items())
        unread = grouped((name for name, text in answers if text == NO_MATCH), str)
        for name, times in unread.items():
            which = "The task's filter" if name == NO_FILTER else f"The filter {name}"
            gist = f"{which} finds no answer in some replies: {{}}."
            message = (
                f"{which} finds no answer in {len(times):,} of {len(grades):,} replies of {who}."
            )
            yield Note("unparsed", message, who.about(gist, len(times), len(grades)))

    def _on_replies(self, who: RunName, outputs: Outputs) -> Iterator[Note]:
        written = (output["prediction"] for output in outputs.calls if "logprobs" not in output)
        replies = spooled(text for text in written if isinstance(text, str))
        if 2 * (empty := replies.count("")) > len(replies):
            gist = (
                "Most replies of {} are empty up to their first stop string. If the model starts "
                "with a new line after thinking, set the task's think_end_token."
            )
            yield Note("unparsed", gist.format(who), who.about(gist, empty, len(replies)))
        if not self.think_end and any(map(has_thinking, replies)):
            gist = (
                "The thinking of {} is stopped and graded as part of its reply, as in the harness. "
                "'lm-eval:NAME(think_end_token=</think>)' takes it off."
            )
            yield who.note("graded-thinking", gist)

    def _starts_replies(self) -> bool:
        calls = (c for by_id in self.calls.values() for each in by_id.values() for c in each.calls)
        chats = (request.messages for call in calls for request in call.requests)
        return any(chat[-1]["role"] == "assistant" for chat in chats if chat)

    def withheld(self, scored: ScoredRun) -> tuple[str, Note] | None:
        if (withheld := super().withheld(scored)) or scored.scores or self.scorer.asked == []:
            return withheld
        reasons = " ".join(note.message for note in self._metric_notes)
        message = f"{self.who} is not scored, as {NO_SCORE}. {reasons}"
        return NO_SCORE, Note("incomplete", message.strip())

    def result_notes(self) -> Iterator[Note]:
        yield from super().result_notes()
        yield from (*self.planning_notes, *self._metric_notes)
        if is_served(self._identities[0]) and self._starts_replies():
            gist = (
                "The task starts each reply of {} for it, in a last assistant message. A server "
                "may begin a new turn instead, unless it is told to continue that one."
            )
            yield self.who.note("different-prompts", gist)
        if self._warnings:
            yield Note(
                "harness-warning",
                f"The harness gave {count(len(self._warnings), 'warning')} as it graded "
                f"{self.who}, such as {quoted(self._warnings[0].splitlines()[0], 120)}.",
            )


def _with_losses(predictions: Predictions, repeats: Mapping[str, Outputs]) -> Predictions:
    """With each document's loss and divergence as its prediction, if they were measured."""
    if not predictions.context.baseline:
        return predictions
    losses = {
        repeat: [
            TextLoss().parse(item, output, output["prediction"])
            if output and "kl" in output
            else None
            for item, output in zip(predictions.items, outputs.samples[0], strict=True)
        ]
        for repeat, outputs in repeats.items()
    }
    return replace(predictions, by_repeat=losses, kind="loss")


def _first_answer(grade: Grade | None) -> str | None:
    return next(iter(grade.answers.values())) if grade else None
