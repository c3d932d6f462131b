"""The registry of back ends, and what `--model` names: `LABEL=prefix:name(key=value)`."""

import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from howsure.core.awaiting import is_async
from howsure.core.errors import HowsureError, quoted, unknown, users_code
from howsure.core.language import LanguageModel
from howsure.core.limiter import Price
from howsure.core.model import Model, is_served
from howsure.core.registry import Registry
from howsure.core.settings import (
    Parameter,
    call_with,
    changed,
    declared,
    fed_by,
    read_settings,
    split_settings,
    written,
)
from howsure.core.task import Task
from howsure.models.functions import FunctionModel, function
from howsure.models.hf.back_end import Checkpoints, by_head
from howsure.models.hf.language_model import LocalModel
from howsure.models.hf.models import Transformer
from howsure.models.options import BACK_END_OPTIONS, GenerationOptions, PriceOptions
from howsure.models.prompted_function import PromptedFunction

BACK_ENDS = Registry(
    "howsure.models",
    {
        "hf": "howsure.models.hf.back_end:Checkpoints",
        "openai": "howsure.models.openai.client:ApiModel",
        "python": "howsure.models.functions:imported",
        "baseline": "howsure.models.majority:baseline",
    },
)
_HOW_FAST = ("device", "batch_size", "concurrency", "timeout", "retries", "requests_per_minute")
_HOW_PAID = ("price", "api_key_env")
AnyModel = Model | LanguageModel
ModelLike = str | Model | LanguageModel | Callable[..., Any]
Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]


@dataclass(frozen=True)
class System:
    """A system, as one `--model` names it: perhaps a checkpoint for each task and seed."""

    name: str
    source: AnyModel | Checkpoints
    generation: Mapping[str, Any]
    """The settings of generation in its brackets, which outrank the flags."""
    price: Price | None = None
    chat: bool | None = None
    """What `--chat` says, for a model that has no such setting."""

    def models(self, task: Task, *, prompted: bool) -> dict[str, AnyModel]:
        """The task's models by seed. Without `{seed}` there is one, under the empty name.

        If there is a prompt, a function is given that in place of the item's inputs.
        """
        if isinstance(self.source, Checkpoints):
            return self.source.for_task(task)
        if isinstance(self.source, FunctionModel) and (prompted or task.type.has_own_requests):
            return {"": PromptedFunction(self.source, task.type.converses)}
        return {"": self.source}


@dataclass(frozen=True)
class Spec:
    """`prefix:name(key=value)` in its parts."""

    prefix: str
    name: str
    settings: Mapping[str, str]
    """As they are written."""

    @classmethod
    def parse(cls, spec: str) -> Self:
        prefix, colon, rest = spec.partition(":")
        if not (colon and rest):
            raise HowsureError(
                f"--model {quoted(spec)} has no kind; write hf:{spec}, openai:{spec}, "
                "python:module:name or baseline:majority"
            )
        if prefix not in BACK_ENDS:
            raise unknown("kind of model", prefix, BACK_ENDS.names())
        return cls(prefix, *((rest, {}) if _is_on_disk(rest) else split_settings(rest)))

    @property
    def back_end(self) -> Callable[..., Any]:
        back_end: Callable[..., Any] = BACK_ENDS.load(self.prefix)
        if not callable(back_end):
            raise HowsureError(
                f"{BACK_ENDS.describe(self.prefix)} is no function or class; mend it"
            )
        return back_end


def settings_taken(model: ModelLike | Spec) -> dict[str, Parameter]:
    """A model that is made already has only those of generation."""
    spec = Spec.parse(model) if isinstance(model, str) else model
    if not isinstance(spec, Spec):
        return declared(GenerationOptions)
    return declared(GenerationOptions, PriceOptions, spec.back_end)


def back_end_flags(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a public function's keyword arguments that are for back ends, checked."""
    flags: dict[str, Any] = {}
    for options in BACK_END_OPTIONS:
        options.of(arguments)
        flags |= fed_by(arguments, options)
    return flags


def parse_system(
    model: ModelLike | Spec,
    label: str | None,
    flags: Mapping[str, Any],
    varied: Mapping[str, str] | None = None,
) -> System:
    """From a spec, a model or a plain function. A flag feeds any setting of its name.

    `varied` has further settings, as they would be written in its brackets.
    """
    settings: dict[str, Any] | None = None
    if isinstance(model, AnyModel):
        source: AnyModel | Checkpoints = model
        name = model.name
    elif hasattr(model, "state_dict"):
        raise HowsureError("pass a loaded model as howsure.hf(model, tokenizer)")
    elif isinstance(model, type) and issubclass(model, LanguageModel):
        raise HowsureError(f"give an instance as the model: {model.__name__}()")
    elif callable(model):
        source = function(model)
        name = source.name
    else:
        spec = model if isinstance(model, Spec) else Spec.parse(str(model))
        texts, place = {**spec.settings, **(varied or {})}, f"{spec.prefix}:{spec.name}"
        settings = read_settings(texts, settings_taken(spec), place)
        source = _from_spec(spec, settings, flags)
        name = source.name
    if settings is None:
        settings = read_settings(varied or {}, settings_taken(model), name)
    name = _with_settings(name, settings)
    generation = {k: v for k, v in settings.items() if k in declared(GenerationOptions)}
    price = PriceOptions(price=settings.get("price")).price
    if isinstance(source, FunctionModel) and is_async(source.call):
        source = _allowed(source, flags)
    if isinstance(source, Transformer):
        source = by_head(source, flags.get("chat"))
    return System(
        label or name, source, generation, Price(*price) if price else None, flags.get("chat")
    )


def with_threads(systems: Sequence[System], flags: Mapping[str, Any]) -> list[System]:
    """`--concurrency` lets plain functions run on threads, unless it may be meant for a server."""
    models = [system.source for system in systems if isinstance(system.source, LanguageModel)]
    if "concurrency" not in flags or any(
        not isinstance(model, LocalModel) and is_served(model.identity()) for model in models
    ):
        return list(systems)
    return [
        replace(s, source=_allowed(s.source, flags)) if isinstance(s.source, FunctionModel) else s
        for s in systems
    ]


def _allowed(model: FunctionModel, flags: Mapping[str, Any]) -> FunctionModel:
    return replace(model, concurrency=model.concurrency or flags.get("concurrency"))


def _from_spec(
    spec: Spec, settings: Mapping[str, Any], flags: Mapping[str, Any]
) -> AnyModel | Checkpoints:
    if spec.prefix not in BACK_ENDS.built_in:
        return _from_plug_in(spec.prefix, spec.back_end, spec.name, {**flags, **settings})
    values = settings if spec.prefix == "python" else {**flags, **settings}
    source: AnyModel | Checkpoints = call_with(spec.back_end, values, spec.name)
    return source


def _from_plug_in(
    prefix: str, back_end: Callable[..., Any], name: str, values: Mapping[str, Any]
) -> AnyModel:
    """Its spec holds the settings that it was given, so that no two share stored outputs."""
    with users_code(f"making {name} with {BACK_ENDS.describe(prefix)}"):
        model = call_with(back_end, values, name)
    spec = _with_settings(f"{prefix}:{name}", changed(values, declared(back_end)))
    if isinstance(model, LanguageModel):
        object.__setattr__(model, "spec", spec)
        if model.name == LanguageModel.name:
            object.__setattr__(model, "name", name)
        return model
    model = function(model) if callable(model) else model
    if isinstance(model, FunctionModel):
        return replace(model, name=name, spec=spec)
    if not isinstance(model, Model):
        raise HowsureError(
            f"{BACK_ENDS.describe(prefix)} returns a {type(model).__name__}; it must return a "
            "howsure.LanguageModel or a function"
        )
    return model


def _with_settings(name: str, settings: Mapping[str, Any]) -> str:
    """Without those that change no output, so that a run with others of them still resumes."""
    shown = {key: settings[key] for key in sorted(settings) if key not in _HOW_FAST + _HOW_PAID}
    return f"{name}({written(shown)})" if shown else name


def _is_on_disk(path: str) -> bool:
    """A checkpoint's own folder may be called `run(lr=0.1)`."""
    pattern = re.sub(r"\{\w+\}", "*", glob.escape(os.path.expanduser(path)))  # noqa: PTH111
    return "(" in path and bool(glob.glob(pattern))  # noqa: PTH207
