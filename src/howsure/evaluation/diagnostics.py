"""Diagnostics: signs in a system's outputs that its score does not mean what it seems to."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from howsure.core.classes import Classes
from howsure.core.errors import listing, quoted
from howsure.core.model import Output
from howsure.core.notes import Note, RunName
from howsure.core.values import as_text, is_structured
from howsure.evaluation import parse_notes
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prepare import PreparedTask
from howsure.metrics.custom import reads_references

_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")  # Thai, Lao, Tibetan, Burmese, Khmer
_LIST = re.compile(r"""\[['"].*['"]\]""", re.DOTALL)
_KANA, _HAN = re.compile("[\u3040-\u30ff]"), re.compile("[\u3400-\u9fff]")


def diagnose(
    prepared: PreparedTask, who: RunName, outputs: Outputs, answers: Sequence[Any]
) -> Iterator[Note]:
    """All the notes on one repeat, whose outputs were parsed into these answers."""
    texts = [
        next((o["prediction"] for o in drawn if o and o["prediction"] is not None), None)
        for drawn in zip(*outputs.samples, strict=True)
    ]
    if outputs.exported:  # a row with no answer is a reply that the run could not read
        pairs = zip(texts, outputs.samples[0], strict=True)
        texts = ["" if text is None and output else text for text, output in pairs]
    yield from parse_notes.missing_predictions(prepared, who, texts)
    yield from parse_notes.unparsed(prepared, who, outputs, texts, answers)
    yield from parse_notes.assumed_labels(prepared, who, outputs, texts, answers)
    yield from how_it_was_asked(who, outputs.calls)
    if not any(map(reads_references, prepared.metrics)) or prepared.scores_documents:
        return
    gold = [(item.references or ("",))[0] for item in prepared.items]
    if prepared.task.type.predicts == "json" or any(map(is_structured, answers)):
        spelled = [None if answer is None else as_text(answer) for answer in answers]
        yield from constant_prediction(who, spelled, list(map(as_text, gold)))
        return
    yield from constant_prediction(who, answers, gold)
    if not outputs.prompted:
        yield from lists_as_text(who, texts, gold)
    if prepared.classes and not (outputs.prompted or prepared.task.in_words):
        yield from label_order(who, answers, gold, prepared.classes)
    elif prepared.task.type.predicts == "text":
        yield from unsuited_text(prepared, list(map(str, gold)))


def constant_prediction(
    who: RunName, predictions: Sequence[Any], gold: Sequence[Any]
) -> Iterator[Note]:
    counts = Counter(prediction for prediction in predictions if prediction is not None)
    if counts.total() < 2:
        return
    answer, times = counts.most_common(1)[0]
    share, due = (
        times / len(predictions),
        sum(reference == answer for reference in gold) / len(gold),
    )
    if (share == 1 and due < 1) or (share >= 0.95 and due < share - 0.2):
        yield Note(
            "constant-prediction",
            f"{who} answers {quoted(answer, 30)} to {times:,} of {len(predictions):,} items, so "
            "its score reflects how the answers are spread, not skill.",
            who.about("One answer to nearly every item shows no skill: {}."),
        )


def label_order(
    who: RunName, predictions: Sequence[Any], gold: Sequence[Any], classes: Classes
) -> Iterator[Note]:
    """A note if renaming the predicted classes would raise accuracy by far more than chance."""
    table = Counter(zip(predictions, gold, strict=True))
    best: dict[str, str] = {}
    for (predicted, right), _ in table.most_common():
        best.setdefault(predicted, right)
    renamed = [best.get(name, name) for name in classes.names]
    if len(set(renamed)) < len(renamed):
        return
    now = sum(table[name, name] for name in classes.names) / len(gold)
    then = sum(table[pair] for pair in zip(classes.names, renamed, strict=True)) / len(gold)
    if then - now > max(0.1, 2.5 / math.sqrt(len(gold))):
        moves = (f"{a} as {b}" for a, b in zip(classes.names, renamed, strict=True) if a != b)
        yield Note(
            "label-order",
            f"{who} is right on {now:.1%} of items, and would be on {then:.1%} if its labels were "
            f"read another way ({listing(moves)}). If its classes are numbered in another order, "
            f"pass --labels {','.join(map(str, renamed))}.",
            who.about("Another order of the labels would score far higher (-v gives it): {}."),
        )


def lists_as_text(who: RunName, predictions: Sequence[Any], gold: Sequence[Any]) -> Iterator[Note]:
    """A data frame saves a list in a CSV as its Python source, which is then read as a text."""
    ours, theirs = (all(_LIST.fullmatch(str(t)) for t in side) for side in (predictions, gold))
    if ours != theirs:
        gist = (
            f"The {'predictions' if ours else 'references'} of {{}} are lists written out as text, "
            "and are scored as that text. JSON Lines and Parquet keep a list."
        )
        yield Note("list-as-text", gist.format(who), who.about(gist))


def unsuited_text(prepared: PreparedTask, texts: Sequence[str]) -> Iterator[Note]:
    """Notes where the references are not the kind of text that a metric's words assume."""
    task, metrics = prepared.task.name, [spec.source or spec.name for spec in prepared.specs]
    flag = prepared.context.flags.get("tokenize")
    tokenizers = {s.settings.get("tokenize", flag) for s in prepared.specs if s.source == "bleu"}
    sample = "".join(texts[:: max(1, len(texts) // 200)])
    kana, han = (len(pattern.findall(sample)) for pattern in (_KANA, _HAN))
    others = len(_UNSPACED.findall(sample))
    if 4 * (kana + han + others) > len(sample):
        language, name = ("Japanese", "ja-mecab") if 10 * kana > han else ("Chinese", "zh")
        if others > kana + han:
            language, name = "Thai or a like script", "char"
        if None in tokenizers:
            yield Note(
                "tokenizer",
                f"The references of {task} look {language}, which BLEU's default tokenizer does "
                f"not split into words, so the score means little. Pass "
                f"--metric 'bleu(tokenize={name})'.",
            )
        if "token_f1" in metrics:
            message = (
                f"token_f1 splits at spaces, which {language} lacks. rouge1 goes by character."
            )
            yield Note("tokenizer", message)
    if tokenizers - {"none"} and 2 * sum(t.endswith(" .") for t in texts) > len(texts):
        message = (
            f"The references of {task} look tokenized, so BLEU is not comparable with published "
            "figures."
        )
        yield Note("tokenizer", message)
    if any(name.startswith("rougeLsum") for name in metrics) and not any("\n" in t for t in texts):
        message = (
            "rougeLsum takes each line of a text as a sentence, and no reference has a second "
            "line. Give a table whose texts have a line break between sentences."
        )
        yield Note("no-sentences", message)


_ASKED = {
    "truncated": (
        "truncated",
        "saw only part of {share} inputs, as they are too long.",
        "Inputs that are too long were cut: {}.",
    ),
    "cut": (
        "truncated",
        "ran out of tokens in {share} replies, which are wrong unless the answer came before. "
        "--max-tokens allows more.",
        "Replies ran out of tokens (see --max-tokens): {}.",
    ),
    "dropped_examples": (
        "dropped-examples",
        "got fewer examples in {share} prompts, to make them fit.",
        "Prompts lost examples, to fit: {}.",
    ),
    "unused_template": (
        "no-chat-template",
        "has a chat template, and ran without it. --chat uses it.",
        "The chat template went unused (see --chat): {}.",
    ),
    "generated": (
        "generated-choice",
        "gave no usable log-probabilities in {share} replies, so the choice was read from its "
        "text. Such scores can differ from those of scored continuations.",
        "With no log-probabilities, choices were read from the text: {}.",
    ),
    "refused_settings": (
        "refused-settings",
        "ran with the server's own temperature or top_p in {share} requests, as it refused ours.",
        "The server used its own temperature or top_p: {}.",
    ),
}
"""By an output's flag: the note's code, what it says of one run, and what of several."""


def how_it_was_asked(who: RunName, outputs: Sequence[Output]) -> Iterator[Note]:
    flags = Counter(flag for output in outputs for flag in output)
    for flag, (code, message, gist) in _ASKED.items():
        if flags[flag]:
            text = message.format(share=f"{flags[flag]:,} of {len(outputs):,}")
            counts = (flags[flag], len(outputs)) if "{share}" in message else (0, 0)
            yield Note(code, f"{who} {text}", who.about(gist, *counts))
