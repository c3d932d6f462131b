"""The windows in which a whole text is scored, here or on a server. No torch is imported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.model import Output
from howsure.core.values import digest
from howsure.models.hf.tokenization import PromptTokenizer, start_token
from howsure.models.hf.verbatim import VerbatimTokenizer

LONGEST_WINDOW = 2048
"""Unless `--max-length` asks for more."""


@dataclass(frozen=True)
class Window:
    text: int
    """The position of the text that it is part of."""
    tokens: list[int]
    scored: int
    """How many of the last tokens are scored. The very last is no input."""
    is_last: bool


@dataclass(frozen=True)
class Windows:
    """Each text is scored from the start token, and every token once.

    The first window scores all that it holds. Each later one scores `stride` more tokens, with as
    much before them as fits.
    """

    tokenizer: Any
    size: int
    stride: int
    tokenize: Callable[[str], list[int]] | None = None

    def __post_init__(self) -> None:
        if self.stride > self.size:
            raise HowsureError(
                f"--stride {self.stride} is longer than the window of {self.size}; lower it"
            )

    def record(self) -> Output:
        """What an output says of how its text was scored."""
        return {
            "tokenizer": digest(self.tokenizer.get_vocab())[:12],
            "start_token": self.tokenizer.convert_ids_to_tokens(start_token(self.tokenizer)),
            "window": self.size,
            "stride": self.stride,
        }

    def of(self, place: int, text: str) -> Iterator[Window]:
        tokens = [start_token(self.tokenizer), *(self.tokenize or self._plain_tokens)(text)]
        done, total = 0, len(tokens) - 1
        while done < total:
            end = min(total, done + (self.stride if done else self.size))
            yield Window(place, tokens[max(0, end - self.size) : end + 1], end - done, end == total)
            done = end

    def _plain_tokens(self, text: str) -> list[int]:
        """Text that looks like a special token is still the document's text."""
        settings = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self.tokenizer(text, **settings)["input_ids"])


WindowsFor = Callable[[PromptTokenizer], Windows]


def usual_windows(prompts: PromptTokenizer, max_length: int | None, stride: int | None) -> Windows:
    size = min(prompts.limit, max_length or LONGEST_WINDOW)
    return Windows(prompts.tokenizer, size, stride or size // 2)


def rolling_windows(prompts: PromptTokenizer) -> Windows:
    """lm-evaluation-harness's: as long as the model's context, and with no overlap."""
    tokenize = VerbatimTokenizer(prompts.tokenizer, False, prompts.limit, False).tokens
    return Windows(prompts.tokenizer, prompts.limit, prompts.limit, tokenize)
