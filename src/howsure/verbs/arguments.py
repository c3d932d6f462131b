"""The types of the public functions' arguments.

The keyword arguments here stand for settings, whose owners give their defaults, ranges and help.
A new setting needs no line here, as it is written in brackets after its model or metric.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Protocol, TypedDict

from howsure.core.errors import unknown
from howsure.core.options import Options, Statistics
from howsure.core.prompt import Prompt
from howsure.core.task import Task
from howsure.report.result import Result


class Frame(Protocol):
    """A data frame, a `datasets.Dataset`, an Arrow table or an array."""

    @property
    def shape(self) -> Any: ...


PathName = str | PathLike[str]
Data = PathName | Frame | Mapping[Any, Any] | Iterable[Any]
"""A file, a folder, or a table or list in memory."""
Source = Data | Result
TaskLike = Task | Data
"""A name, a TOML file, a table, a `Task`, or a list of them."""
Prompts = (
    PathName
    | Prompt
    | Sequence[PathName | Prompt]
    | Mapping[str, PathName | Prompt | Mapping[str, Any]]
)
Day = str | date


class BackEndArguments(TypedDict, total=False):
    chat: bool | None
    device: str | None
    dtype: str | None
    batch_size: int | None
    max_length: int | None
    concurrency: int
    timeout: float
    retries: int


class SandboxArguments(TypedDict, total=False):
    time_limit: float
    memory_limit: int
    unsafe_no_sandbox: bool


class RunArguments(Statistics, BackEndArguments, SandboxArguments, total=False):
    shots: int | None
    max_tokens: int | None
    temperature: float | None
    top_p: float
    samples: int
    repeats: int
    model_seed: int
    stride: int | None


class MetricArguments(TypedDict, total=False):
    normalize: bool
    lowercase: bool
    tokenize: str | None
    smooth: str | None
    smooth_value: float | None
    bleu_order: int | None
    bleu_weights: str | Sequence[float] | None
    chrf_order: int | None
    chrf_beta: float | None
    stem: bool
    rouge_ascii: bool
    multi_reference: str | None


class ScoreArguments(Statistics, MetricArguments, SandboxArguments, total=False):
    pass


def only(kind: type, arguments: Mapping[str, Any]) -> Any:
    """Those of the arguments that one of these groups has."""
    return {name: value for name, value in arguments.items() if name in kind.__annotations__}


def statistics_of(
    arguments: Mapping[str, Any], kind: type, *, until_decided: bool = False
) -> Options:
    """The statistical options, after refusing any argument that is not of this kind."""
    for name in arguments.keys() - kind.__annotations__.keys():
        raise unknown("argument", name, kind.__annotations__)
    return Options.parse(only(Statistics, arguments), until_decided=until_decided)
