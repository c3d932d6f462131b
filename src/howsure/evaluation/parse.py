"""Parsing outputs into predictions, alike for a model's own and for those from a file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from howsure.core.arrays import Floats
from howsure.core.checked import CheckedItem
from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, users_code
from howsure.core.language import until_stop
from howsure.core.model import Output, every_call, logprobs_of
from howsure.core.parsers import read_reply
from howsure.core.prompt import Prompt, options_of
from howsure.core.replies import answer_key, answer_of
from howsure.core.task import Item
from howsure.core.thinking import after_thinking
from howsure.core.values import as_text, is_structured, json_value
from howsure.evaluation.label_mapping import LabelMap
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.prompts import words_of
from howsure.io.spool import spooled
from howsure.metrics.math_equality import spelled_alike
from howsure.metrics.short_answers import answer_words
from howsure.metrics.usage import Usage, usage_of

_ABSTENTIONS = {("unanswerable",), ("no", "answer")}
NOT_GREEDY = "(another text)"
"""The prediction where a model would not have written the reference that it scored."""


@dataclass(frozen=True)
class _OutputColumn(Sequence[Output | None]):
    predictions: Sequence[Any]

    def __len__(self) -> int:
        return len(self.predictions)

    def __getitem__(self, index: Any) -> Any:
        prediction = self.predictions[index]
        return None if prediction is None else {"prediction": prediction}


@dataclass(frozen=True)
class Outputs:
    """One repeat of one system: its outputs, and how to read them."""

    samples: Sequence[Sequence[Output | None]]
    """For each sample, an output for each item."""
    labels: LabelMap | None = None
    prompt: Prompt | None = None
    """Given if the outputs may be replies, whose answers its parser reads."""
    exported: bool = False
    """Whether they are the predictions of a run, and so were parsed before."""
    constant: bool = False
    """Whether they are the majority baseline's, which are references and answer no request."""
    parsed: "Parsed | None" = None
    """Where they have been read already, and no new parser is to."""
    probabilities: Floats | None = None
    """Items × classes, where they are known."""
    checked: Sequence[CheckedItem] = ()
    """For each item, once its checks have been run."""
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By id, for items that have no inputs: the cells that say what was asked."""

    @classmethod
    def of_column(cls, predictions: Sequence[Any]) -> "Outputs":
        """From predictions that have been checked, and need no parsing."""
        return cls([_OutputColumn(predictions)], parsed=Parsed(predictions))

    @property
    def is_column(self) -> bool:
        return isinstance(self.samples[0], _OutputColumn)

    @property
    def fewest_samples(self) -> int:
        """Of any item that has one."""
        sizes = (len(drawn) - drawn.count(None) for drawn in zip(*self.samples, strict=True))
        return min(filter(None, sizes), default=1)

    @property
    def calls(self) -> Iterator[Output]:
        """The output of every request."""
        return every_call(output for sample in self.samples for output in sample)

    def of_samples(self, chosen: Sequence[int]) -> Sequence[Output | None]:
        """Each item's output in the sample that is chosen for it."""
        if not any(chosen):
            return self.samples[0]
        return spooled(self.samples[sample][position] for position, sample in enumerate(chosen))

    def usage(self) -> list[Usage]:
        """What each item's answer took. The baseline's take nothing."""
        if self.constant:
            return [{"latency": 0, "prompt_tokens": 0, "output_tokens": 0}] * len(self.samples[0])
        return list(map(usage_of, zip(*self.samples, strict=True)))

    @cached_property
    def prompted(self) -> bool:
        """Whether howsure itself put the prompt to a model."""
        return any(output and "prompt" in output for sample in self.samples for output in sample)

    @property
    def lacks_pattern(self) -> bool:
        """Whether outputs from elsewhere never match the parser's pattern, as answers would not."""
        pattern = self.prompt.pattern if self.prompt else None
        if pattern is None or self.prompted or self.parsed is not None:
            return False
        return not any(pattern.search(as_text(output["prediction"])) for output in self.calls)


class Parsed(NamedTuple):
    predictions: Sequence[Any]
    """Each item's, or None. Of several samples it is the answer of most, and then the earliest."""
    winners: Sequence[int] = ()
    """If there are several samples, the one that each came from."""
    answers: Sequence[Sequence[Any]] | None = ()
    """And each item's answers in them all. None if a run did not keep those."""


def first_prediction(outputs: Sequence[Output | None]) -> Any:
    return next((o["prediction"] for o in outputs if o and o["prediction"] is not None), None)


def parse(prepared: PreparedTask, outputs: Outputs) -> Parsed:
    if outputs.parsed is not None and outputs.is_column:
        return outputs.parsed
    if outputs.parsed is not None:
        canonical, stored = prepared.task.type.canonical, outputs.parsed
        predictions = (None if each is None else canonical(each) for each in stored.predictions)
        return stored._replace(predictions=spooled(predictions))
    words = words_of(prepared, outputs.prompt) if outputs.prompt else {}
    by_sample = [
        spooled(
            _prediction(prepared, item, output, outputs, words)
            for item, output in zip(prepared.items, sample, strict=True)
        )
        for sample in outputs.samples
    ]
    if len(by_sample) == 1:
        return Parsed(by_sample[0])
    votes: Iterable[Sequence[Any]] = zip(*by_sample, strict=True)
    if prepared.compares_math(outputs.prompt):
        votes = map(spelled_alike, votes)
    winners = list(map(_majority, votes))
    drawn = zip(zip(*by_sample, strict=True), zip(*outputs.samples, strict=True), strict=True)
    return Parsed(
        spooled(by_sample[sample][at] for at, sample in enumerate(winners)),
        winners,
        spooled(list(compress(answers, item_outputs)) for answers, item_outputs in drawn),
    )


def _majority(answers: Sequence[Any]) -> int:
    """The first sample that gives the commonest answer."""
    texts = [None if answer is None else as_text(answer) for answer in answers]
    votes = Counter(text for text in texts if text is not None)
    return texts.index(votes.most_common(1)[0][0]) if votes else 0


def _prediction(
    prepared: PreparedTask,
    item: Item,
    output: Output | None,
    outputs: Outputs,
    words: Mapping[str, str],
) -> Any:
    if output is None or output["prediction"] is None:
        return None
    task, task_type = prepared.task, prepared.task.type
    if outputs.prompt and outputs.prompt.continuation:
        return _likeliest(prepared, item, output, words)
    if task_type.converses:
        said = answer_of(output["prediction"])
        output = {**output, "prediction": said if prepared.takes_json else as_text(said)}
    elif answer_key(output["prediction"]) and not prepared.reads_whole_values:
        output = {**output, "prediction": answer_of(output["prediction"])}
    answer = None if output["prediction"] is None else _answer(prepared, output, outputs, words)
    if task_type.has_own_parser and not (outputs.exported or outputs.constant):
        with users_code(f"{task.name}: parsing the output of item {item.id}"):
            try:
                answer = json_value(task_type.parse(item, output, answer))
            except KeyError as error:
                if error.args[0] not in ("logprobs", "greedy", "earlier"):
                    raise
                raise HowsureError(
                    f"{task.name} reads an output's {error.args[0]}, which these outputs lack; "
                    "use howsure run with a language model"
                ) from None
    if "letters" in output and answer is not None:  # a file's options were in another order
        answer = output["letters"].get(answer)
    if answer is None:
        return None
    answer = task_type.canonical(answer)
    abstains = task.may_abstain and answer_words(as_text(answer)) in _ABSTENTIONS
    return "" if abstains else answer


def _likeliest(prepared: PreparedTask, item: Item, output: Output, words: Mapping[str, str]) -> Any:
    """The class whose continuation is the likeliest; with none, the reference if it is greedy."""
    if not words:
        return (item.references or ("",))[0] if output["greedy"][0] else NOT_GREEDY
    logprobs = logprobs_of(output)
    return list(options_of(prepared.named_inputs(item), words))[logprobs.index(max(logprobs))]


def _answer(
    prepared: PreparedTask, output: Output, outputs: Outputs, words: Mapping[str, str]
) -> Any:
    """What the output says, without any thinking: a class, what the parser reads, or all of it."""
    answer, prompt, is_reply = output["prediction"], outputs.prompt, "prompt" in output
    if "greedy" in output or is_structured(answer):  # a continuation, or no text at all
        return answer
    if isinstance(answer, str) and not outputs.exported:
        stops = list(filter(None, prompt.stop)) if prompt and not is_reply else []
        answer = after_thinking(until_stop(answer, stops)[0] if stops else answer)
        if answer is None:
            return None
    if outputs.labels and prepared.classes and not (is_reply or outputs.exported):
        name = _class_named(prepared, {**output, "prediction": answer}, outputs.labels, prompt)
        if name or not prompt:
            return name
    if not prompt or (outputs.constant and callable(prompt.parser)):
        return answer
    answer = read_reply(as_text(answer), prompt, words, cut=bool(output.get("cut")))
    if answer is None or not prepared.classes or prompt.parser == "number":
        return answer
    is_free = prompt.parser != "choice" and (prepared.expects_replies or is_reply)
    return prepared.classes.named(as_text(answer)) or (answer if is_free else None)


def _class_named(
    prepared: PreparedTask, output: Output, labels: LabelMap, prompt: Prompt | None
) -> str | None:
    """The class that an output from elsewhere gives as a label, with nothing to parse.

    A class's number is such a label, though it is no answer to a prompt.
    """
    if prompt is None or labels.overrides or "logits" in output:
        return labels(output)
    if prompt.parser != "choice":
        return None if prepared.expects_replies else labels(output)
    key = class_key(output["prediction"])
    worded = (name for name, word in prompt.words.items() if class_key(word) == key)
    return next(worded, None) or labels(output)
