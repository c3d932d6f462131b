"""The types of the public functions' arguments.

The keyword arguments here stand for settings, whose owners give their defaults, ranges and help.
A new setting needs no line here, as it is written in brackets after its model or metric.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, Protocol, TypedDict

from howsure.core.language import LanguageModel
from howsure.core.model import Model
from howsure.core.options import Data, Options, PathName, Statistics, check_names
from howsure.core.prompt import Prompt
from howsure.core.task import Task
from howsure.models.options import BackEndArguments
from howsure.report.result import Result


class DaskClient(Protocol):
    def scheduler_info(self) -> Any: ...


Source = Data | Result
TaskLike = Task | Data
"""A name, a TOML file, a table, a `Task`, or a list of them."""
Prompts = (
    PathName
    | Prompt
    | Sequence[PathName | Prompt]
    | Mapping[str, PathName | Prompt | Mapping[str, Any]]
)
Judge = str | LanguageModel | Model | Callable[..., Any]
Day = str | date
Scheduler = PathName | DaskClient | None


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


def statistics_of(arguments: Mapping[str, Any], kind: type, **modes: bool) -> Options:
    """The statistical options, after refusing any argument that is not of this kind."""
    check_names(arguments, kind)
    return Options.parse(only(Statistics, arguments), **modes)
