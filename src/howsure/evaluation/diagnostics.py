"""Diagnostics: signs in a system's outputs that its score does not mean what it seems to."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from howsure.core.arrays import mapped, pair_counts
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.item_columns import references_of
from howsure.core.model import Output
from howsure.core.notes import Note, RunName
from howsure.core.prompt import OWN
from howsure.core.thinking import after_thinking
from howsure.core.values import as_text, is_structured
from howsure.evaluation.cut_prompts import PromptSize, cut_prompts
from howsure.evaluation.parse import Outputs, first_prediction
from howsure.evaluation.prepare import PreparedTask
from howsure.io.spool import spooled
from howsure.metrics import math_equality
from howsure.runs.predictions import Predictions

_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")  # Thai, Lao, Tibetan, Burmese, Khmer
_LIST = re.compile(r"""\[['"].*['"]\]""", re.DOTALL)
_KANA, _HAN = re.compile("[\u3040-\u30ff]"), re.compile("[\u3400-\u9fff]")


def diagnose(
    prepared: PreparedTask, who: RunName, outputs: Outputs, predictions: Predictions, repeat: str
) -> Iterator[Note]:
    """All the notes on one repeat, whose outputs were parsed into these predictions."""
    answers = predictions.compared(repeat)
    if outputs.is_column:
        yield from _of_column(prepared, who, outputs, answers)
        return
    texts = spooled(map(first_prediction, zip(*outputs.samples, strict=True)))
    if outputs.exported:  # a row with no answer is a reply that the run could not read
        pairs = zip(texts, outputs.samples[0], strict=True)
        texts = ["" if text is None and output else text for text, output in pairs]
    if None in texts:
        yield from missing_predictions(prepared, who, texts, outputs)
    if prepared.grades_samples and len(outputs.samples) > 1:
        yield from unread_samples(who, predictions.answers(repeat))
    else:
        yield from unparsed(prepared, who, outputs, texts, answers)
    gives_chances = outputs.probabilities is not None and outputs.parsed is not None
    if prepared.classes and not (gives_chances or any(map(is_structured, texts[:1]))):
        yield from assumed_labels(prepared, who, outputs, texts, answers)
    yield from how_it_was_asked(who, outputs.calls, prepared.is_timed)
    if not prepared.reads_references or outputs.checked or prepared.scores_documents:
        return
    if outputs.prompt and outputs.prompt.continuation and not prepared.classes:
        return  # a prediction says only whether the reference was the greedy continuation
    gold = _first_references(prepared)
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


def _of_column(
    prepared: PreparedTask, who: RunName, outputs: Outputs, answers: Sequence[Any]
) -> Iterator[Note]:
    if None in answers:
        yield from missing_predictions(prepared, who, answers, outputs)
    if not prepared.classes:
        return
    gold = _first_references(prepared)
    if any(spec.takes == "class" for spec in prepared.specs):  # the others need no threshold
        yield from constant_prediction(who, list(answers), list(gold))
    if not prepared.ranks_only or len(prepared.classes.names) > 2:
        yield from label_order(who, answers, gold, prepared.classes)


def _first_references(prepared: PreparedTask) -> Sequence[Any]:
    return mapped(lambda own: own[0] if own else "", references_of(prepared.items))


def constant_prediction(
    who: RunName, predictions: Sequence[Any], gold: Sequence[Any]
) -> Iterator[Note]:
    # By their hashes, as the predictions may not fit in memory.
    hashes = [None if prediction is None else hash(prediction) for prediction in predictions]
    counts = Counter(value for value in hashes if value is not None)
    if counts.total() < 2:
        return
    commonest, times = counts.most_common(1)[0]
    answer = predictions[hashes.index(commonest)]
    share, gold_share = times / len(predictions), sum(right == answer for right in gold) / len(gold)
    if (share == 1 and gold_share < 1) or (share >= 0.95 and gold_share < share - 0.2):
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
    table = pair_counts(predictions, gold)
    best: dict[str, str] = {}
    for (predicted, right), _ in table.most_common():
        best.setdefault(predicted, right)
    renamed = [best.get(name, name) for name in classes.names]
    if len(set(renamed)) < len(renamed):
        return
    accuracy = sum(table[name, name] for name in classes.names) / len(gold)
    if_renamed = sum(table[pair] for pair in zip(classes.names, renamed, strict=True)) / len(gold)
    if if_renamed - accuracy > max(0.1, 2.5 / math.sqrt(len(gold))):
        moves = (f"{a} as {b}" for a, b in zip(classes.names, renamed, strict=True) if a != b)
        yield Note(
            "label-order",
            f"{who} is right on {accuracy:.1%} of items, and would be on {if_renamed:.1%} if its "
            f"labels were read another way ({listing(moves)}). If its classes are numbered in "
            f"another order, pass --labels {','.join(map(str, renamed))}.",
            who.about("Another order of the labels would score far higher (-v gives it): {}."),
        )


def lists_as_text(who: RunName, predictions: Sequence[Any], gold: Sequence[Any]) -> Iterator[Note]:
    """A data frame saves a list in a CSV as its Python source, which is then read as a text."""
    lists, gold_lists = (all(_LIST.fullmatch(str(t)) for t in side) for side in (predictions, gold))
    if lists != gold_lists:
        gist = (
            f"The {'predictions' if lists else 'references'} of {{}} are lists written out as "
            "text, and are scored as that text. JSON Lines and Parquet keep a list."
        )
        yield who.note("list-as-text", gist)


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
        if "wer" in metrics:
            yield Note("tokenizer", f"wer splits at spaces, which {language} lacks. Use cer.")
        if "token_f1" in metrics:
            advice = "rouge1 goes by character."
            yield Note("tokenizer", f"token_f1 splits at spaces, which {language} lacks. {advice}")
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


_FLAG_NOTES = {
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
    "cut_by_server": (
        "truncated",
        "seems to have seen only part of {share} prompts, by the server's count of their tokens. "
        "Give the server a longer context, then pass --fresh.",
        "By its count of their tokens, the server cut some prompts: {}.",
    ),
    "windows": (
        "windowed",
        "read {share} sentences in overlapping windows, as they are too long for it at once.",
        "Sentences that are too long were read in overlapping windows: {}.",
    ),
    "batch": (
        "batched-latency",
        "was asked in batches for {share} outputs, so their latency is that of a batch, and its "
        "interval too narrow. For one request's, pass --batch-size 1 and --fresh.",
        "The latency is that of a batch (see --batch-size), and its interval too narrow: {}.",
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
    "ignored_settings": (
        "refused-settings",
        "ran without part of its generation_config, such as beams, so its replies may not be "
        "lm-evaluation-harness's. Its outputs' ignored_settings name them.",
        "Part of the generation_config was not applied (see the outputs' ignored_settings): {}.",
    ),
    "refused_settings": (
        "refused-settings",
        "ran with the server's own temperature or top_p in {share} requests, as it refused ours.",
        "The server used its own temperature or top_p: {}.",
    ),
}
"""By an output's flag: the note's code, what it says of one run, and what of several."""


def how_it_was_asked(
    who: RunName, outputs: Iterable[Output], is_timed: bool = False
) -> Iterator[Note]:
    flags, sizes = Counter[str](), []
    for output in outputs:
        flags.update(output.keys())
        if "prompt_tokens" in output and "truncated" not in output:
            sizes.append(PromptSize.of(output))
    flags["cut_by_server"], total = cut_prompts(sizes), flags["prediction"]
    for flag, (code, message, gist) in _FLAG_NOTES.items():
        if flags[flag] and (is_timed or flag != "batch"):
            text = message.format(share=f"{flags[flag]:,} of {total:,}")
            counts = (flags[flag], total) if "{share}" in message else (0, 0)
            yield Note(code, f"{who} {text}", who.about(gist, *counts))


def missing_predictions(
    prepared: PreparedTask, who: RunName, answers: Sequence[Any], outputs: Outputs
) -> Iterator[Note]:
    """A failed request has a note of its own."""
    rows = zip(prepared.items, answers, outputs.samples[0], strict=True)
    worst = "0" if prepared.task.type.predicts == "ranking" else "wrong"
    if missing := [
        i.id for i, answer, out in rows if answer is None and "failure" not in (out or ())
    ]:
        yield Note(
            "missing-predictions",
            f"{who} has no prediction for {len(missing):,} of "
            f"{count(len(answers), prepared.layout.unit)} "
            f"(such as {quoted(missing[0])}). They count as {worst}.",
            who.about(f"Missing predictions count as {worst}: {{}}.", len(missing), len(answers)),
        )


def unsettled(
    prepared: PreparedTask, who: RunName, answers: Sequence[Sequence[Any]]
) -> Iterator[Note]:
    """A note if math-verify ran out of time on some of the items' answers."""
    verdicts = [
        [math_equality.equal(str(gold), answer) for gold in item.references or ()]
        for item, drawn in zip(prepared.items, answers, strict=True)
        for answer in drawn
        if answer and isinstance(answer, str)
    ]
    if late := sum(None in each and True not in each for each in verdicts):
        yield Note(
            "math-time-out",
            f"{count(late, 'answer')} of {who} could not be compared with the reference in "
            f"{math_equality.SECONDS:g} seconds. They count as wrong.",
            who.about("Answers too slow to compare count as wrong: {}.", late, len(verdicts)),
        )


def taken_as_answers(who: RunName) -> Note:
    gist = "No output of {} matches the parser's pattern, so each is taken as the answer itself."
    return who.note("already-parsed", gist)


def unparsed(
    prepared: PreparedTask,
    who: RunName,
    outputs: Outputs,
    texts: Sequence[Any],
    answers: Sequence[Any],
) -> Iterator[Note]:
    """Notes on replies with no readable answer. Those that were cut short have their own."""
    finished = (not (output and output.get("cut")) for output in outputs.samples[0])
    outcomes = zip(texts, answers, finished, strict=True)
    unread = spooled(
        text for text, answer, whole in outcomes if whole and answer is None and text is not None
    )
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


def unread_samples(who: RunName, answers: Sequence[Sequence[Any]]) -> Iterator[Note]:
    """Where each sample is graded, one with no answer counts even if its fellows have one."""
    if unread := sum(list(drawn).count(None) for drawn in answers):
        total = sum(map(len, answers))
        yield Note(
            "unparsed",
            f"{who} gives no answer that can be read in {unread:,} of {total:,} samples. They "
            "count as wrong.",
            who.about("Samples with no answer count as wrong: {}.", unread, total),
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
