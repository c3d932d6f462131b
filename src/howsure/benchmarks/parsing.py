"""From outputs to predictions, alike for a model's own and for those in a file."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.benchmarks.exam import Exam
from howsure.benchmarks.labelling import LabelMap
from howsure.benchmarks.prompts import words_of
from howsure.core.classes import class_key
from howsure.core.language import until_stop
from howsure.core.model import Output
from howsure.core.prompt import Prompt
from howsure.core.replies import PARSERS, read_reply
from howsure.core.thinking import after_thinking
from howsure.metrics.answers import answer_words
from howsure.readers.table import as_text

_ABSTENTIONS = {("unanswerable",), ("no", "answer")}


@dataclass(frozen=True)
class Attempt:
    """One repeat's outputs: for each sample, one for each of an exam's items, or None."""

    samples: Sequence[Sequence[Output | None]]
    labels: LabelMap | None = None
    prompt: Prompt | None = None
    """Given if the outputs may be replies, whose answers its parser reads."""
    exported: bool = False
    """Whether they are the predictions of a run, and so were parsed before."""

    @property
    def outputs(self) -> Sequence[Output | None]:
        return self.samples[0]

    @property
    def fewest(self) -> int:
        """The least number of samples of any item that has one."""
        sizes = (len(own) - own.count(None) for own in zip(*self.samples, strict=True))
        return min(filter(None, sizes), default=1)

    @property
    def given(self) -> list[Output]:
        return [output for own in self.samples for output in own if output]

    @property
    def prompted(self) -> bool:
        """Whether howsure itself put the prompt to a model."""
        return any("prompt" in output for output in self.given)

    @property
    def lacks_pattern(self) -> bool:
        """Whether outputs from elsewhere never match the parser's pattern, as answers would not."""
        if self.prompt is None or self.prompt.parser in PARSERS or self.prompted:
            return False
        pattern = re.compile(self.prompt.parser)
        return not any(pattern.search(as_text(output["prediction"])) for output in self.given)


def predictions_of(exam: Exam, attempt: Attempt) -> Sequence[Any]:
    """Each item's answer, or None: that of most samples, and of those the earliest."""
    words = words_of(exam, attempt.prompt) if attempt.prompt else {}
    each = [[_prediction(exam, o, attempt, words) for o in own] for own in attempt.samples]
    if len(each) == 1:
        return each[0]
    votes = (Counter(a for a in answers if a is not None) for answers in zip(*each, strict=True))
    return [own.most_common(1)[0][0] if own else None for own in votes]


def _prediction(
    exam: Exam, output: Output | None, attempt: Attempt, words: Mapping[str, str]
) -> Any:
    if output is None or (answer := output["prediction"]) is None:
        return None
    if exam.task.ability == "likelihood":
        return [answer, output["tokens"]]
    prompt = attempt.prompt
    if isinstance(answer, str) and not attempt.exported:
        stops = list(filter(None, prompt.stop)) if prompt and "prompt" not in output else []
        answer = after_thinking(until_stop(answer, stops)[0] if stops else answer)
        if answer is None:
            return None
    if attempt.labels and not ("prompt" in output or attempt.exported):
        name = _class_named(exam, {**output, "prediction": answer}, attempt.labels, prompt)
        if name or not prompt:
            return name
    if prompt:
        answer = read_reply(as_text(answer), prompt, words, cut=bool(output.get("cut")))
        if answer is None:
            return None
        if exam.classes and prompt.parser != "number":
            is_free = prompt.parser != "choice" and (exam.expects_replies or "prompt" in output)
            return exam.classes.named(answer) or (answer if is_free else None)
    if exam.task.ability == "regress":
        try:
            number = float(answer)
        except ValueError:
            return None
        return number if math.isfinite(number) else None
    text = as_text(answer)
    return "" if exam.task.may_abstain and answer_words(text) in _ABSTENTIONS else text


def _class_named(exam: Exam, output: Output, labels: LabelMap, prompt: Prompt | None) -> str | None:
    """The class that an output from elsewhere gives as a label, with nothing to parse.

    A class's number is such a label, though it is no answer to a prompt.
    """
    if prompt is None or labels.given or "logits" in output:
        return labels(output)
    if prompt.parser != "choice":
        return None if exam.expects_replies else labels(output)
    said = class_key(output["prediction"])
    worded = (name for name, word in prompt.words.items() if class_key(word) == said)
    return next(worded, None) or labels(output)
