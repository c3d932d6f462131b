"""From a system's outputs to its predictions, its scores, and the notes that they call for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from howsure.benchmarks import abstention, symptoms
from howsure.benchmarks.exam import Exam
from howsure.benchmarks.parsing import Attempt, predictions_of
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.notes import Note, Who
from howsure.core.prompt import OWN
from howsure.core.scores import Scores
from howsure.core.thinking import after_thinking
from howsure.metrics.given import with_scale
from howsure.runs.graded import Graded


@dataclass(frozen=True)
class Marked:
    graded: Graded
    scores: list[Scores]
    """One for each metric."""
    variants: list[Scores]
    notes: list[Note]
    account: Mapping[str, Any] = field(default_factory=dict)
    """What the grading adds to the run's entry in the result, and to run.json."""


def grade(
    exam: Exam, system: str, attempts: Mapping[str, Attempt], threshold: float | None
) -> Marked:
    """With a `threshold`, an output whose no-answer score is above it abstains."""
    if exam.task.ability == "likelihood":
        outputs = (
            output for attempt in attempts.values() for output in attempt.outputs[:1] if output
        )
        exam = exam.with_tokenizer("+".join(sorted({output["tokenizer"] for output in outputs})))
    notes: list[Note] = []
    attempts = dict(attempts)
    for repeat, attempt in attempts.items():
        if attempt.lacks_pattern:
            attempts[repeat] = replace(attempt, prompt=None)
            notes.append(_taken_as_answers(exam.who(system, repeat)))
    answers = {repeat: predictions_of(exam, attempt) for repeat, attempt in attempts.items()}
    numbers = any(a.prompt and a.prompt.parser == "number" for a in attempts.values())
    graded = replace(
        exam.graded(system, answers), numbers=numbers and exam.task.ability != "regress"
    )
    for repeat, attempt in attempts.items():
        notes += _notes(exam, exam.who(system, repeat), attempt, graded.compared(repeat))
    no_answer = _no_answer_scores(exam, attempts)
    if no_answer is None:
        return Marked(graded, graded.scores(exam.metrics), [], notes)

    def cut_at(limit: float) -> Graded:
        kept = {
            repeat: [
                "" if a is not None and s > limit else a for a, s in zip(own, row, strict=True)
            ]
            for (repeat, own), row in zip(answers.items(), no_answer, strict=True)
        }
        return replace(graded, predictions={**kept})

    pairs = zip(graded.scores(exam.metrics), cut_at(-math.inf).scores(exam.metrics), strict=True)
    variants = [
        variant
        for answering, abstaining in pairs
        if answering.metric.kind == "mean"
        for variant in abstention.threshold_variants(answering, abstaining.rows[:, :, 0], no_answer)
    ]
    fixed = graded if threshold is None else cut_at(threshold)
    scores = [replace(s, details={"threshold": threshold}) for s in fixed.scores(exam.metrics)]
    how = (
        "the answers as they were given"
        if threshold is None
        else f"a threshold fixed at {threshold:g}"
    )
    main = Note("fixed-threshold", f"The main scores on {exam.task.name} are for {how}.")
    return Marked(fixed, scores, variants, [*notes, main, abstention.NOTE])


def evidence_of(marked: Sequence[Marked]) -> list[Scores]:
    """All scores. A user's metric that declares no range gets the one that all systems show."""
    evidence = [scores for each in marked for scores in (*each.scores, *each.variants)]
    for key in dict.fromkeys((s.task, s.metric.name) for s in evidence if s.metric.bounds is None):
        places = [at for at, s in enumerate(evidence) if (s.task, s.metric.name) == key]
        for at, scaled in zip(
            places, with_scale([evidence[at] for at in places], None), strict=True
        ):
            evidence[at] = scaled
    return evidence


def _no_answer_scores(exam: Exam, attempts: Mapping[str, Attempt]) -> Any:
    """Repeats × items, or None unless every output has a score."""
    if not exam.task.may_abstain:
        return None
    rows = [
        [0.0 if output is None else output.get("no_answer_score") for output in attempt.outputs]
        for attempt in attempts.values()
    ]
    return None if any(None in row for row in rows) else np.array(rows, dtype=float)


def missing_predictions(exam: Exam, who: Who, given: Sequence[Any]) -> Iterator[Note]:
    if missing := [item.id for item, own in zip(exam.items, given, strict=True) if own is None]:
        yield Note(
            "missing-predictions",
            f"{who} has no prediction for {len(missing):,} of "
            f"{count(len(given), exam.layout.unit)} "
            f"(such as {quoted(missing[0])}). They count as wrong.",
            who.about("Missing predictions count as wrong: {}.", len(missing), len(given)),
        )


def _taken_as_answers(who: Who) -> Note:
    gist = "No output of {} matches the parser's pattern, so each is taken as the answer itself."
    return Note("already-parsed", gist.format(who), who.about(gist))


def _notes(exam: Exam, who: Who, attempt: Attempt, answers: Sequence[Any]) -> Iterator[Note]:
    raw = [
        next((o["prediction"] for o in own if o and o["prediction"] is not None), None)
        for own in zip(*attempt.samples, strict=True)
    ]
    if attempt.exported:  # a row with no answer is a reply that the run could not read
        raw = [
            said or (None if o is None else "")
            for said, o in zip(raw, attempt.outputs, strict=True)
        ]
    yield from missing_predictions(exam, who, raw)
    yield from _unread(exam, who, attempt, raw, answers)
    yield from _assumed_labels(exam, who, attempt, raw, answers)
    yield from symptoms.how_it_was_asked(who, attempt.given)
    if exam.metrics and exam.task.ability != "likelihood":
        gold = [(item.references or ("",))[0] for item in exam.items]
        yield from symptoms.constant_prediction(who, answers, gold)
        if not attempt.prompted:
            yield from symptoms.lists_as_text(who, raw, gold)
        if exam.classes and not (attempt.prompted or exam.task.in_words):
            yield from symptoms.label_order(who, answers, gold, exam.classes)
        elif exam.task.ability in ("extract", "answer"):
            names = [metric.name for metric in exam.metrics]
            texts = list(map(str, gold))
            yield from symptoms.unsuited_text(exam.task.name, texts, names, exam.settings.tokenize)


def _unread(
    exam: Exam, who: Who, attempt: Attempt, raw: Sequence[Any], answers: Sequence[Any]
) -> Iterator[Note]:
    """Of replies that were not cut short, which have a note of their own."""
    finished = (not (output and output.get("cut")) for output in attempt.outputs)
    outcomes = zip(raw, answers, finished, strict=True)
    unread = [
        said for said, answer, whole in outcomes if whole and answer is None and said is not None
    ]
    if not unread:
        return
    endless = sum(after_thinking(str(said)) is None for said in unread)
    has_parser = any(prompt.parser for name, prompt in exam.task.prompts.items() if name == OWN)
    are_replies = (
        attempt.prompted
        or attempt.exported
        or exam.task.in_words
        or has_parser
        or exam.has_options
        or endless
    )
    if len(unread) + raw.count(None) == len(raw) and not are_replies:
        classes = exam.classes
        wanted = f"one of {listing(classes.names)}" if classes else "a number"
        raise HowsureError(
            f"no prediction of {who} is {wanted} (the first is {quoted(unread[0])}); "
            + ("map them with --labels OWN=CLASS,OWN=CLASS" if classes else "check the column")
        )
    example = f" (such as {quoted(unread[0])})" if unread[0] else ""
    yield Note(
        "unparsed",
        f"{who} gives no answer that can be read for {len(unread):,} of "
        f"{count(len(raw), exam.layout.unit)}{example}. They count as wrong.",
        who.about("Unreadable answers count as wrong: {}.", len(unread), len(raw)),
    )
    if endless:
        yield Note(
            "truncated",
            f"The thinking of {who} never ends in {endless:,} of {len(raw):,} replies.",
            who.about("The thinking never ends in some replies: {}.", endless, len(raw)),
        )


def _assumed_labels(
    exam: Exam, who: Who, attempt: Attempt, raw: Sequence[Any], answers: Sequence[Any]
) -> Iterator[Note]:
    if not (labels := attempt.labels) or attempt.prompted or attempt.exported:
        return
    read = {said: answer for said, answer in zip(raw, answers, strict=True) if answer is not None}
    if any(labels.guesses(s) and labels.classes.numbered(s) == a for s, a in read.items()):
        yield Note(
            "assumed-labels",
            f"{who} gives numbers for classes, which are read in alphabetical order "
            f"({listing(labels.classes.names)}). Confirm or change that with --labels.",
            who.about(
                "The numbers that {} give for classes are read in alphabetical order. Confirm or "
                "change that with --labels."
            ),
        )
    if not (exam.expects_replies or exam.has_options or labels.by_logit):
        for said, answer in read.items():
            if not labels({"prediction": after_thinking(str(said))}):
                yield Note(
                    "assumed-labels",
                    f"{who} gives texts that are no class's name. They are read as replies, so "
                    f"that {quoted(said, 40)} is {answer}.",
                    who.about("Texts of {} that are no class's name are read as replies."),
                )
                return
