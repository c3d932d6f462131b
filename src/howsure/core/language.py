"""What a language model can do, and what it is asked."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from howsure.core.errors import HowsureError
from howsure.core.model import Batch
from howsure.core.thinking import answer_spans


@dataclass(frozen=True, kw_only=True)
class Request:
    """A question after some examples. It is in parts, so that whole examples can be dropped."""

    question: str
    header: str = ""
    system: str = ""
    examples: tuple[tuple[str, str], ...] = ()
    choices: tuple[str, ...] = ()
    weighed: tuple[str, ...] = ()
    """Words that a reply may end in. A model that can gives their `logprobs` at the last one."""
    seed: int = 0

    def shortened(self) -> Self:
        return replace(self, examples=self.examples[1:])

    def text(self) -> str:
        solved = (f"{question}{self.gap(question)}{answer}" for question, answer in self.examples)
        return "\n\n".join(filter(None, (self.system, self.header, *solved, self.question)))

    @staticmethod
    def gap(question: str) -> str:
        """What comes between a question and its answer in plain text."""
        return "" if question[-1:].isspace() else " "

    def messages(self) -> list[dict[str, str]]:
        """Each example is a turn of its own."""
        turns = [*(text for example in self.examples for text in example), self.question]
        turns[0] = "\n\n".join(filter(None, (self.header, turns[0])))
        system = [{"role": "system", "content": self.system}] if self.system else []
        return system + [
            {"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(turns)
        ]


@dataclass(frozen=True, kw_only=True)
class Decoding:
    max_tokens: int
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    top_p: float = 1.0


def until_stop(text: str, stops: Sequence[str]) -> tuple[str, bool]:
    """The text before its first stop string, and whether there is one.

    Stops count only outside any thinking, and after the white space that an answer starts with.
    """
    for start, end in answer_spans(text):
        answer = text[start:end].lstrip()
        if places := [place for stop in stops if (place := answer.find(stop)) >= 0]:
            return text[: end - len(answer) + min(places)], True
    return text, False


class LanguageModel(ABC):
    """An output has the `prediction`, and the `prompt` as sent. docs/runs.md lists the rest."""

    name: str

    @abstractmethod
    def identity(self) -> dict[str, Any]: ...

    @abstractmethod
    def fingerprint(self) -> str | None: ...

    @abstractmethod
    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]: ...

    @abstractmethod
    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        """The likeliest of each request's choices, with `logprobs`; or else a `generated` reply."""

    def chats(self) -> bool:
        """Whether it generates replies to messages, and not continuations of a text."""
        return True

    def check_likelihood(self) -> None:
        raise HowsureError(
            f"{self.name} cannot give the probability of a text; perplexity needs a causal hf: "
            "model"
        )

    def likelihood(self, texts: Sequence[str], stride: int | None) -> Generator[Batch]:
        """Each text's loss in nats, with its `tokens` and a hash of the `tokenizer`."""
        self.check_likelihood()
        yield []

    def preview(
        self, requests: Sequence[Request], decoding: Decoding | None
    ) -> tuple[str, int, bool]:
        """The first prompt, the tokens in all of them, and whether that count is exact."""
        return requests[0].text(), sum(len(request.text()) for request in requests) // 4, False

    def cost(self, requests: Sequence[Request], decoding: Decoding | None) -> dict[str, Any]:
        """What `--dry-run` says of these requests."""
        first, tokens, exact = self.preview(requests, decoding)
        most = len(requests) * decoding.max_tokens if decoding else 0
        return {
            "prompt": first,
            "prompt_tokens": tokens,
            "exact": exact,
            "most_output_tokens": most,
        }

    def release(self) -> None:  # noqa: B027
        """Free what was loaded."""
