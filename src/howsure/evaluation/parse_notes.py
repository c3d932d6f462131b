"""Notes on outputs that gave no prediction, or whose labels had to be guessed."""

from collections.abc import Iterator, Sequence
from typing import Any

from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.notes import Note, RunName
from howsure.core.prompt import OWN
from howsure.core.thinking import after_thinking
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prepare import PreparedTask


def missing_predictions(
    prepared: PreparedTask, who: RunName, answers: Sequence[Any]
) -> Iterator[Note]:
    if missing := [
        item.id for item, answer in zip(prepared.items, answers, strict=True) if answer is None
    ]:
        yield Note(
            "missing-predictions",
            f"{who} has no prediction for {len(missing):,} of "
            f"{count(len(answers), prepared.layout.unit)} "
            f"(such as {quoted(missing[0])}). They count as wrong.",
            who.about("Missing predictions count as wrong: {}.", len(missing), len(answers)),
        )


def taken_as_answers(who: RunName) -> Note:
    gist = "No output of {} matches the parser's pattern, so each is taken as the answer itself."
    return Note("already-parsed", gist.format(who), who.about(gist))


def unparsed(
    prepared: PreparedTask,
    who: RunName,
    outputs: Outputs,
    texts: Sequence[Any],
    answers: Sequence[Any],
) -> Iterator[Note]:
    """Of replies that were not cut short, which have a note of their answer."""
    finished = (not (output and output.get("cut")) for output in outputs.samples[0])
    outcomes = zip(texts, answers, finished, strict=True)
    unread = [
        text for text, answer, whole in outcomes if whole and answer is None and text is not None
    ]
    if not unread:
        return
    endless = sum(after_thinking(str(text)) is None for text in unread)
    has_parser = any(prompt.parser for name, prompt in prepared.task.prompts.items() if name == OWN)
    are_replies = (
        outputs.prompted
        or outputs.exported
        or prepared.task.in_words
        or has_parser
        or prepared.task.type.has_own_parser
        or prepared.has_options
        or endless
    )
    if len(unread) + texts.count(None) == len(texts) and not are_replies:
        classes = prepared.classes
        wanted = f"one of {listing(classes.names)}" if classes else "a number"
        raise HowsureError(
            f"no prediction of {who} is {wanted} (the first is {quoted(unread[0])}); "
            + ("map them with --labels OWN=CLASS,OWN=CLASS" if classes else "check the column")
        )
    example = f" (such as {quoted(unread[0])})" if unread[0] else ""
    yield Note(
        "unparsed",
        f"{who} gives no answer that can be read for {len(unread):,} of "
        f"{count(len(texts), prepared.layout.unit)}{example}. They count as wrong.",
        who.about("Unreadable answers count as wrong: {}.", len(unread), len(texts)),
    )
    if endless:
        yield Note(
            "truncated",
            f"The thinking of {who} never ends in {endless:,} of {len(texts):,} replies.",
            who.about("The thinking never ends in some replies: {}.", endless, len(texts)),
        )


def assumed_labels(
    prepared: PreparedTask,
    who: RunName,
    outputs: Outputs,
    texts: Sequence[Any],
    answers: Sequence[Any],
) -> Iterator[Note]:
    if not (labels := outputs.labels) or outputs.prompted or outputs.exported:
        return
    read = {text: answer for text, answer in zip(texts, answers, strict=True) if answer is not None}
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
    if not (prepared.expects_replies or prepared.has_options or labels.by_logit):
        for text, answer in read.items():
            if not labels({"prediction": after_thinking(str(text))}):
                yield Note(
                    "assumed-labels",
                    f"{who} gives texts that are no class's name. They are read as replies, so "
                    f"that {quoted(text, 40)} is {answer}.",
                    who.about("Texts of {} that are no class's name are read as replies."),
                )
                return
