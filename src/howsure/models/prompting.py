"""Prompting: building requests with few-shot examples, and a language model bound to a prompt."""

import math
import random
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from howsure.core.errors import HowsureError, users_code
from howsure.core.grouping import grouped
from howsure.core.language import Decoding, LanguageModel, Request, checked_batches
from howsure.core.messages import uses_tools
from howsure.core.model import Batch, Failure, Inputs, Model, Output, is_served
from howsure.core.prompt import OPTION, Prompt, fill, lettered, options_of, placeholders
from howsure.core.task import Item, Task
from howsure.core.thinking import answer_spans
from howsure.core.tool_calls import calls_in_text, tool_call
from howsure.core.values import as_text, digest
from howsure.models.fingerprints import with_setting
from howsure.models.hf.windows import LONGEST_WINDOW


@dataclass(frozen=True)
class Example:
    inputs: Mapping[str, Any]
    answer: str


@dataclass(frozen=True, kw_only=True)
class PromptBuilder:
    """Fills a prompt with an item's inputs and its few-shot examples."""

    prompt: Prompt
    input_names: Sequence[str]
    words: Mapping[str, str]
    """What the model says for each class."""
    pool: Sequence[Example]
    seed: int
    examples_by: str = ""
    """As the task's."""

    def group_of(self, inputs: Mapping[str, Any]) -> str:
        """What an item has in common with its examples."""
        return inputs[self.examples_by] if self.examples_by else fill(self.prompt.header, inputs)

    @cached_property
    def _examples(self) -> dict[str, list[Example]]:
        """The same for all items of one group, so that their prefix is computed once.

        Seed 0 takes the first ones, as the benchmarks' authors do. There is one to spare, in case
        an example is the item itself.
        """
        pool = list(self.pool)
        if self.seed:
            random.Random(self.seed).shuffle(pool)
        by_group = grouped(pool, lambda example: self.group_of(example.inputs))
        return {group: examples[: self.prompt.shots + 1] for group, examples in by_group.items()}

    def _shots(self, named: Mapping[str, Any]) -> list[Example]:
        def question(inputs: Mapping[str, Any]) -> str:
            return fill(self.prompt.template, {**inputs, OPTION: ""} if scores else inputs)

        scores, examples = self.prompt.continuation, self._examples.get(self.group_of(named), ())
        own = question(named) if examples else ""
        return [each for each in examples if question(each.inputs) != own][: self.prompt.shots]

    def request(self, inputs: Inputs, sample: int, option: str | None = None) -> Request:
        named = dict(zip(self.input_names, inputs, strict=True))
        template, shots, options = self.prompt.template, self._shots(named), lettered(named)
        headed = shots[0].inputs if shots and self.examples_by else named
        return Request(
            system=self.prompt.system,
            header=fill(self.prompt.header, {**named, **headed}),
            examples=tuple((fill(template, shot.inputs), shot.answer) for shot in shots),
            question=fill(template, named if option is None else {**named, OPTION: option}),
            choices=tuple(w for name, w in self.words.items() if name in options or not options),
            seed=int(digest([self.seed, sample, inputs])[:7], 16),
        )

    def continuations(self, item: Item) -> list[Request]:
        """One request for all the options; or one for each, where they are part of the template.

        An item with no options has its reference scored, which is right if it is the greedy one.
        """
        named = dict(zip(self.input_names, item.inputs, strict=True))
        options = list(options_of(named, self.words).values()) or (item.references or ())[:1]
        endings = [fill(self.prompt.continuation, {**named, OPTION: text}) for text in options]
        if not self.words:
            request = self.request(item.inputs, 0)
            return [replace(request, continuations=[request.gap(request.question) + endings[0]])]
        if OPTION not in placeholders(self.prompt.template):
            return [replace(self.request(item.inputs, 0), choices=tuple(endings))]
        return [
            replace(self.request(item.inputs, 0, text), choices=(ending,))
            for text, ending in zip(options, endings, strict=True)
        ]


@dataclass
class OnLanguageModel(Model):
    """Base of the models that wrap a language model, whose name and weights they use."""

    model: LanguageModel

    def __post_init__(self) -> None:
        self.name = self.model.name

    def lending_scope(self) -> str | None:
        return self.model.lending_scope()

    @property
    def engine(self) -> object:
        return self.model

    def release(self) -> None:
        self.model.release()


@dataclass(kw_only=True)
class Prompted(OnLanguageModel):
    builder: PromptBuilder
    decoding: Decoding | None
    """None to score the classes' words, in place of generating."""
    sample: int = 0
    reads_task = False

    def requests(self, task: Task, item: Item) -> Generator[Request, Output]:
        if self.builder.prompt.continuation:
            for request in self.builder.continuations(item):
                yield request
            return
        request = self.builder.request(item.inputs, self.sample)
        if not task.type.has_own_requests:
            yield from task.type.requests(item, request)
            return
        with users_code(f"{task.name}: building the requests of item {item.id}"):
            calls, output, turn = task.type.requests(item, request), None, 0
            if not isinstance(calls, Generator):
                raise HowsureError(f"{task.name}: requests must yield each howsure.Request")
            while True:
                try:
                    call = calls.send(output)  # type: ignore[arg-type]
                except StopIteration:
                    return
                if not isinstance(call, Request):
                    raise HowsureError(f"{task.name}: requests must yield each howsure.Request")
                output = yield replace(call, seed=request.seed + turn)
                turn += 1

    def without_engine(self) -> Model | None:
        """Requests come ready-made, so the pool of examples stays behind too."""
        bare = super().without_engine()
        vars(bare)["builder"] = None
        return bare

    def identity(self) -> dict[str, Any]:
        return {
            **self.model.identity(),
            "prompt": self.builder.prompt.description(),
            "decoding": asdict(self.decoding) if self.decoding else None,
            "seed": self.builder.seed,
            "sample": self.sample,
        }

    def fingerprint(self) -> str | None:
        decoding = asdict(self.decoding) if self.decoding else None
        return with_setting(self.model.fingerprint(), decoding)

    def content(self, request: Request) -> Any:
        parts: list[Any] = [request.system, request.header, request.examples, request.question]
        if request.text is not None or request.messages or request.continuations:
            parts.append([request.text, request.messages, request.continuations])
        if request.tools or request.schema is not None:
            # As text, since the order of a schema's keys is that of the reply's.
            parts.append(as_text([list(request.tools), request.schema]))
        if self.decoding is None:
            return [*parts, request.choices]
        sampled = self.decoding.temperature and not request.continuations
        return [*parts, self.builder.seed, self.sample] if sampled else parts

    def check(self, task: Task, item: Item) -> None:
        first = next(self.requests(task, item), None)
        if first and first.continuations:
            self.model.check_loglikelihood()

    def answer(self, task: Task, requests: Sequence[Request]) -> Generator[Batch]:
        by_kind = grouped(range(len(requests)), lambda i: bool(requests[i].continuations))
        for positions in by_kind.values():
            given = [requests[position] for position in positions]
            asked = self._as_taken(given)
            with closing(checked_batches(self.model, asked, self.decoding)) as batches:
                for batch in batches:
                    yield [(positions[i], _with_calls(given[i], asked[i], o)) for i, o in batch]

    def _as_taken(self, requests: Sequence[Request]) -> list[Request]:
        """Tools and schemas that the model has no place for go into its prompt."""
        has_tools = any(request.tools or uses_tools(request.messages) for request in requests)
        has_schema = any(request.schema is not None for request in requests)
        tools = has_tools and not self.model.takes_tools()
        schema = has_schema and not self.model.takes_schema()
        if not (tools or schema):
            return list(requests)
        return [request.in_words(tools=tools, schema=schema) for request in requests]

    def preview(self, requests: Sequence[Request]) -> dict[str, Any]:
        return self.model.cost(self._as_taken(requests), self.decoding)


def _with_calls(given: Request, asked: Request, output: Output | Failure) -> Output | Failure:
    """With the tool calls that its text holds, unless the back end has read them."""
    if isinstance(output, Failure) or not (given.tools or given.schema is not None):
        return output
    if given.schema is not None:
        output = {**output, "schema": "prompted" if asked.schema is None else "sent"}
    if not given.tools:
        return output
    output = output if asked.tools else {**output, "prompted_tools": True}
    if "tool_calls" in output:
        return {**output, "tool_calls": list(map(tool_call, output["tool_calls"] or ()))}
    if isinstance(output["prediction"], dict):  # a function's, which reports its own calls
        return output
    text = as_text(output["prediction"])
    start = spans[-1][0] if (spans := answer_spans(text)) else len(text)  # after any thinking
    rest, calls = calls_in_text(text[start:], given.tools)
    return {**output, "tool_calls": calls} | ({"prediction": text[:start] + rest} if calls else {})


@dataclass
class DocumentScorer(OnLanguageModel):
    """A language model that gives the loss of whole documents."""

    stride: int | None

    def identity(self) -> dict[str, Any]:
        return {**self.model.identity(), "stride": self.stride}

    def fingerprint(self) -> str | None:
        return with_setting(self.model.fingerprint(), self.stride)

    def check(self, task: Task, item: Item) -> None:
        self.model.check_text_loss()

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        return self.model.text_loss([text for (text,) in requests], self.stride)

    def preview(self, requests: Sequence[Inputs]) -> dict[str, Any]:
        return cost_of_texts(self.model, [text for (text,) in requests], self.stride)


def cost_of_texts(model: LanguageModel, texts: Sequence[str], stride: int | None) -> dict[str, Any]:
    """For `--dry-run`. A server is sent each token in every window that holds it."""
    cost = {"prompt_tokens": sum(map(len, texts)) // 4, "exact": False}
    if not is_served(identity := model.identity()):
        return cost
    times = math.ceil((identity.get("max_length") or LONGEST_WINDOW) / stride) if stride else 2
    size = sum(len(text.encode()) + 1 for text in texts)
    windows = len(texts) + size // (stride or 8)
    return cost | {
        "most_prompt_tokens": size * (times + 1) + windows,
        "most_output_tokens": windows,
    }
