"""A language model with a prompt: a model for a task, like any other."""

import random
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.model import Batch, Inputs, Model
from howsure.core.prompt import Prompt, fill, lettered
from howsure.core.task import Task, digest


@dataclass(frozen=True)
class Example:
    inputs: Mapping[str, str]
    answer: str


@dataclass
class _OnLanguageModel(Model):
    """It has the language model's name, and leaves the loading to that."""

    model: LanguageModel

    def __post_init__(self) -> None:
        self.name = self.model.name

    @property
    def engine(self) -> object:
        return self.model

    def release(self) -> None:
        self.model.release()


@dataclass(kw_only=True)
class Prompted(_OnLanguageModel):
    prompt: Prompt
    names: Sequence[str]
    """Of an item's inputs."""
    words: Mapping[str, str]
    pool: Sequence[Example]
    decoding: Decoding | None
    """None to score the words as continuations."""
    seed: int
    sample: int = 0
    trimmed: bool = False
    """Whether to leave out a question's last line ends. Many tokenizers join a line end to the
    indentation after it, so that one on its own tells the model that the function is over."""

    @cached_property
    def _examples(self) -> dict[str, list[Example]]:
        """The same for all items with one header, so that their start is computed once.

        Seed 0 takes the first ones, as the benchmarks' authors do.
        """
        pool = list(self.pool)
        if self.seed:
            random.Random(self.seed).shuffle(pool)
        groups: dict[str, list[Example]] = {}
        for example in pool:
            own = groups.setdefault(fill(self.prompt.header, example.inputs), [])
            if len(own) <= self.prompt.shots:  # a spare, in case one is the item itself
                own.append(example)
        return groups

    @property
    def varies(self) -> bool:
        """Whether the seed has any bearing on the outputs."""
        return bool(self.prompt.shots or (self.decoding and self.decoding.temperature))

    def request(self, inputs: Inputs) -> Request:
        known = dict(zip(self.names, inputs, strict=True))
        header, question = (
            fill(text, known) for text in (self.prompt.header, self.prompt.template)
        )
        solved = (
            (fill(self.prompt.template, e.inputs), e.answer) for e in self._examples.get(header, ())
        )
        options = lettered(known)
        return Request(
            system=self.prompt.system,
            header=header,
            examples=tuple(pair for pair in solved if pair[0] != question)[: self.prompt.shots],
            question=question.rstrip("\n") if self.trimmed else question,
            choices=tuple(w for name, w in self.words.items() if name in options or not options),
            seed=int(digest([self.seed, self.sample, inputs])[:7], 16),
        )

    def without_engine(self) -> Model | None:
        """With only the examples that are used."""
        bare = super().without_engine()
        vars(bare).update(_examples=self._examples, pool=())
        return bare

    def identity(self) -> dict[str, Any]:
        decoding = self.decoding and asdict(self.decoding)
        own = {
            "prompt": asdict(self.prompt),
            "decoding": decoding,
            "seed": self.seed,
            "sample": self.sample,
        }
        return {**self.model.identity(), **own}

    def fingerprint(self) -> str | None:
        if (model := self.model.fingerprint()) is None:
            return None
        return digest([model, self.decoding and asdict(self.decoding)])

    def asked(self, inputs: Inputs) -> Any:
        request = self.request(inputs)
        parts = request.system, request.header, request.examples, request.question
        if self.decoding is None:
            return *parts, request.choices
        return (*parts, self.seed, self.sample) if self.decoding.temperature else parts

    def check(self, task: Task, inputs: int) -> None:
        self.request(("?",) * inputs)

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        asked = list(map(self.request, requests))
        return (
            self.model.generate(asked, self.decoding) if self.decoding else self.model.choose(asked)
        )

    def preview(self, requests: Sequence[Inputs]) -> dict[str, Any]:
        return self.model.cost(list(map(self.request, requests)), self.decoding)


@dataclass
class Reader(_OnLanguageModel):
    """A language model as a scorer of documents."""

    stride: int | None

    def identity(self) -> dict[str, Any]:
        return {**self.model.identity(), "stride": self.stride}

    def fingerprint(self) -> str | None:
        return (model := self.model.fingerprint()) and digest([model, self.stride])

    def check(self, task: Task, inputs: int) -> None:
        self.model.check_likelihood()

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        return self.model.likelihood([text for (text,) in requests], self.stride)

    def preview(self, requests: Sequence[Inputs]) -> dict[str, Any]:
        return {"prompt_tokens": sum(len(text) for (text,) in requests) // 4, "exact": False}
