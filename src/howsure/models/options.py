"""The settings of generation, which any language model takes, and of the built-in back ends.

They stand apart from the code that reads them, so that `--help` imports nothing heavy.
"""

from dataclasses import dataclass
from typing import Annotated, TypedDict

from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range
from howsure.core.settings import Setting, Settings

SAMPLING_TEMPERATURE = 0.7
"""For `--samples`, which at temperature 0 would all be the same."""
_MOST_REPLIES = 10_000
_TOKENS, _TEMPERATURES = (1, defaults.MOST_TOKENS), (0, defaults.HIGHEST_TEMPERATURE)


@dataclass(frozen=True, kw_only=True)
class GenerationOptions(Settings):
    """How a language model is prompted and sampled. None leaves the choice to the prompt."""

    shots: Annotated[
        int | None, Setting("How many examples a prompt shows.", "K", True, (0, 100_000))
    ] = None
    max_tokens: Annotated[int | None, Setting("The longest reply.", "N", True, _TOKENS)] = None
    temperature: Annotated[
        float | None,
        Setting(
            f"0 by default, or {SAMPLING_TEMPERATURE} with --samples.", "X", True, _TEMPERATURES
        ),
    ] = None
    top_p: Annotated[
        float, Setting("Sample from the likeliest tokens with this much probability.", "X", True)
    ] = 1.0
    samples: Annotated[
        int,
        Setting("Replies to draw, for pass@k or a majority vote.", "N", True, (1, _MOST_REPLIES)),
    ] = 1
    repeats: Annotated[
        int, Setting("Run K seeds of decoding and example choice.", "K", True, (1, 1000))
    ] = 1
    model_seed: Annotated[int, Setting("The first of those seeds.", "N", True, (0, 2**64))] = 0
    stride: Annotated[
        int | None,
        Setting("Perplexity: tokens between windows; half of one by default.", "N", True, _TOKENS),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("--samples times --repeats", self.samples * self.repeats, 1, _MOST_REPLIES)
        if not 0 < self.top_p <= 1:
            raise HowsureError(f"--top-p is {self.top_p}; give a fraction above 0")
        if self.samples > 1 and self.temperature == 0:
            raise HowsureError("at --temperature 0 all --samples are the same; raise it")

    @property
    def seeds(self) -> dict[str, int]:
        """By the name of each repeat."""
        seeds = range(self.model_seed, self.model_seed + self.repeats)
        return {str(seed) if self.repeats > 1 else "": seed for seed in seeds}


@dataclass(frozen=True, kw_only=True)
class ChatOptions(Settings):
    chat: Annotated[
        bool | None, Setting("Use the chat template. By default, only to generate.", flag=True)
    ] = None


@dataclass(frozen=True, kw_only=True)
class HfOptions(Settings):
    """How a transformers model is run. None leaves the choice to howsure."""

    device: Annotated[
        str | None, Setting("cpu, cuda, cuda:1, mps. By default, the best there is.", "NAME", True)
    ] = None
    dtype: Annotated[
        str | None,
        Setting("The precision.", "NAME", True, choices=("float32", "float16", "bfloat16")),
    ] = None
    batch_size: Annotated[
        int | None,
        Setting("Rows in a batch. By default it follows their length.", "N", True, (1, 10**9)),
    ] = None
    max_length: Annotated[
        int | None, Setting("The most tokens in a row.", "N", True, (16, 10**9))
    ] = None


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Settings):
    """How a server is reached."""

    concurrency: Annotated[int, Setting("Requests at once.", "N", True, (1, 1000))] = 8
    timeout: Annotated[float, Setting("For one request.", "SECONDS", True, (0.001, 10**6))] = 300.0
    retries: Annotated[
        int, Setting("Further tries of a failed request.", "N", True, (0, 10_000))
    ] = 4


BACK_END_OPTIONS = (ChatOptions, HfOptions, ServerOptions)


class MachineArguments(TypedDict, total=False):
    """The released keyword arguments that feed those settings, for type checkers."""

    device: str | None
    dtype: str | None
    batch_size: int | None
    max_length: int | None
    concurrency: int
    timeout: float
    retries: int


class BackEndArguments(MachineArguments, total=False):
    chat: bool | None
