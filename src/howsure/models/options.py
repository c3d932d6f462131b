"""The settings of generation, which any language model takes, and of the built-in back ends.

They stand apart from the code that reads them, so that `--help` imports nothing heavy.
"""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range, quoted
from howsure.core.settings import Setting, Settings

SAMPLING_TEMPERATURE = 0.7
"""For `--samples`, which at temperature 0 would all be the same."""
KEY_VARIABLE = "OPENAI_API_KEY"
EVERY_GPU = "auto"
_MOST_REPLIES = 10_000
_OWN_FIELDS = ("model", "messages", "prompt", "stream", "n")
_FIELDS_WITH_SETTINGS = ("max_tokens", "max_completion_tokens", "temperature", "top_p")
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
class PriceOptions(Settings):
    price: Annotated[tuple[float, ...] | None, Setting("For a million tokens in, and out.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        price = (0, 0) if self.price is None else self.price
        if len(price) != 2 or not all(0 <= amount < math.inf for amount in price):
            raise HowsureError(
                f"price is {quoted(list(price))}; give that of a million tokens in and out, as "
                "price=[0.15, 0.6]"
            )


@dataclass(frozen=True, kw_only=True)
class ChatOptions(Settings):
    chat: Annotated[
        bool | None, Setting("Use the chat template. By default, only to generate.", flag=True)
    ] = None


@dataclass(frozen=True, kw_only=True)
class HfOptions(Settings):
    """How a transformers model is run. None leaves the choice to howsure."""

    device: Annotated[
        str | None,
        Setting("cpu, cuda, cuda:1, mps, auto. By default, the best.", "NAME", True),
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
    sharing: Annotated[
        bool, Setting("Compute once what prompts share. If false, the model's own attention runs.")
    ] = True
    tokenizer: Annotated[
        str | None, Setting("The checkpoint to take the tokenizer from, as for a GGUF file.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Settings):
    """How a server is reached."""

    concurrency: Annotated[
        int, Setting("Requests, or calls of a function, at once.", "N", True, (1, 1000))
    ] = 8
    timeout: Annotated[
        float, Setting("The deadline for a whole request.", "SECONDS", True, (0.001, 10**6))
    ] = 300.0
    retries: Annotated[
        int, Setting("Further tries of a failed request.", "N", True, (0, 10_000))
    ] = 4
    requests_per_minute: Annotated[
        float | None, Setting("The most, evenly spaced.", within=(0.1, 10**9))
    ] = None
    api_key_env: Annotated[str, Setting("The variable that holds the key.")] = KEY_VARIABLE
    reasoning_effort: Annotated[str | None, Setting("The request's field of that name.")] = None
    extra_body: Annotated[
        dict[str, Any] | None, Setting("Further fields of the request. null takes one out.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[A-Za-z_]\w*", self.api_key_env):  # it may be the key: never shown
            raise HowsureError("api_key_env takes the name of a variable, such as MISTRAL_API_KEY")
        if not isinstance(self.extra_body, dict | None):
            raise HowsureError('extra_body takes a JSON object, as extra_body={"top_k": 20}')
        for name, value in (self.extra_body or {}).items():
            if name in _OWN_FIELDS:
                raise HowsureError(
                    f"extra_body cannot set {name}, which howsure does; leave it out"
                )
            if name in _FIELDS_WITH_SETTINGS and value is not None:
                setting = name.replace("completion_", "")
                raise HowsureError(f"extra_body cannot set {name}; write {setting}={value} instead")
        if self.reasoning_effort and "reasoning_effort" in (self.extra_body or {}):
            raise HowsureError("reasoning_effort is given in extra_body too; keep one")

    @property
    def further_fields(self) -> dict[str, Any]:
        effort = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        return {**effort, **(self.extra_body or {})}


@dataclass(frozen=True, kw_only=True)
class FunctionOptions(Settings):
    """How a Python function is called."""

    concurrency: Annotated[
        int | None, Setting("Calls at once: 8 if it is async, and else 1.", within=(1, 1000))
    ] = None


@dataclass(frozen=True, kw_only=True)
class EchoOptions(Settings):
    """How a server scores text."""

    echo: Annotated[
        bool | None, Setting("Score choices and continuations, as vLLM and SGLang can.")
    ] = None
    tokenizer: Annotated[
        str | None, Setting("The checkpoint that the server runs, if its name does not say.")
    ] = None
    max_length: Annotated[
        int | None, Setting("The most tokens in a text that is scored.", within=(16, 10**9))
    ] = None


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
