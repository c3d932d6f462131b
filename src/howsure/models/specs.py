"""From `LABEL=kind:name` to the models that do each task."""

import glob
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError, quoted, unknown
from howsure.core.imports import import_object
from howsure.core.language import LanguageModel
from howsure.core.model import Model
from howsure.core.names import natural
from howsure.core.task import Task
from howsure.models.api import ApiModel, Connection
from howsure.models.functions import FunctionModel, PromptedFunction, function
from howsure.models.hf import Compute, SavedModel, Transformer
from howsure.models.local import LocalModel

_KINDS = ("hf", "openai", "python", "baseline")
_PLACEHOLDER = re.compile(r"[-_/]?\{(?:task|seed)\}")

AnyModel = Model | LanguageModel


@dataclass(frozen=True)
class Setup:
    """The options for reaching and running models."""

    compute: Compute
    connection: Connection
    chat: bool | None


@dataclass
class System:
    """What the user named with one `--model`: perhaps a checkpoint for each task and seed."""

    name: str
    setup: Setup
    model: AnyModel | None = None
    template: str | None = None
    """An `hf:` name or path. With neither this nor a model, it is the majority baseline."""
    _saved: dict[str, AnyModel] = field(default_factory=dict)

    @property
    def may_speak(self) -> bool:
        return self.template is not None or isinstance(self.model, LanguageModel)

    def models(
        self, task: Task, majority: Callable[[], Model], *, prompted: bool
    ) -> dict[str, AnyModel]:
        """The task's models by seed. Without `{seed}` there is one, under the empty name.

        If there is a prompt, a function is given that in place of the item's inputs.
        """
        if prompted and isinstance(self.model, FunctionModel):
            return {"": PromptedFunction(self.model)}
        if self.template is None:
            return {"": self.model or majority()}
        found = _expand(self.template, task)
        for name in set(found.values()) - self._saved.keys():
            self._saved[name] = _by_head(SavedModel(name, self.setup.compute), self.setup)
        return {seed: self._saved[name] for seed, name in found.items()}


def _by_head(model: AnyModel, setup: Setup) -> AnyModel:
    return (
        LocalModel(model, setup.chat)
        if isinstance(model, Transformer) and model.generative
        else model
    )


def parse_system(given: Any, label: str | None, setup: Setup) -> System:
    """From a spec, a model or a plain function."""
    if isinstance(given, AnyModel):
        return System(label or given.name, setup, _by_head(given, setup))
    if hasattr(given, "state_dict"):
        raise HowsureError("pass a loaded model as howsure.hf(model, tokenizer)")
    if callable(given):
        return parse_system(function(given), label, setup)
    kind, colon, rest = str(given).partition(":")
    if not (colon and rest):
        raise HowsureError(
            f"--model {quoted(given)} has no kind; write hf:{given}, openai:{given}, "
            "python:module:name or baseline:majority"
        )
    if kind == "hf":
        return System(label or _default_name(rest), setup, template=rest)
    if kind == "openai":
        return parse_system(ApiModel(rest, setup.chat, setup.connection), label, setup)
    if kind == "python":
        return parse_system(_python(rest), label, setup)
    if kind != "baseline":
        raise unknown("kind of model", kind, _KINDS)
    if rest != "majority":
        raise unknown("baseline", rest, ["majority"])
    return System(label or rest, setup)


def _python(reference: str) -> AnyModel:
    path, _, version = reference.partition("@")
    found = import_object(path)
    if not (callable(found) or isinstance(found, AnyModel)):
        raise HowsureError(f"python:{path} is a {type(found).__name__}; name a function")
    model = found if isinstance(found, AnyModel) else function(found, name=path.rpartition(":")[2])
    if version and isinstance(model, FunctionModel):
        model = replace(model, version=version)
    return model


def _default_name(template: str) -> str:
    name = os.path.normpath(_PLACEHOLDER.sub("", template) or "model")
    return Path(name).resolve().name if name.startswith(("/", "~", ".")) else name


def _expand(template: str, task: Task) -> Mapping[str, str]:
    """The names that a template stands for on one task, by seed."""
    spellings = task.checkpoints or (task.name,)
    paths = [os.path.expanduser(template.replace("{task}", name)) for name in spellings]  # noqa: PTH111
    for path in paths:
        if "{seed}" not in path and Path(path).is_dir():
            return {"": path}
        if "{seed}" in path and (seeds := _seeds(os.path.normpath(path))):
            return seeds
    on_disk = template.startswith(("/", "~", ".")) or template.count("/") > 1
    if (
        "{seed}" in template
        or on_disk
        or ("{task}" in template and Path(template.split("/")[0]).is_dir())
    ):
        raise HowsureError(
            f"no checkpoint for {task.name} at {paths[0]}; check the path, or leave the task out"
        )
    return {"": paths[0]}


def _seeds(path: str) -> dict[str, str]:
    parts = path.split("{seed}")
    first, *rest = map(re.escape, parts)
    pattern = re.compile(first + "([^/]+)" + r"\1".join(rest))
    found = {
        match[1]: folder
        for folder in glob.glob("*".join(map(glob.escape, parts)))  # noqa: PTH207
        if (match := pattern.fullmatch(folder)) and Path(folder).is_dir()
    }
    # Folders such as logs or best may lie beside the seeds, whose names hold numbers.
    found = {seed: path for seed, path in found.items() if any(map(str.isdigit, seed))} or found
    return {seed: found[seed] for seed in sorted(found, key=natural)}
