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
from howsure.core.model import Model
from howsure.core.names import natural
from howsure.core.task import Task
from howsure.models.functions import FunctionModel, function
from howsure.models.hf import Compute, SavedModel

_KINDS = ("hf", "python", "baseline")
_PLACEHOLDER = re.compile(r"[-_/]?\{(?:task|seed)\}")


@dataclass
class System:
    """What the user named with one `--model`: perhaps a checkpoint for each task and seed."""

    name: str
    model: Model | None = None
    template: str | None = None
    """An `hf:` name or path. With neither this nor a model, it is the majority baseline."""
    _saved: dict[str, Model] = field(default_factory=dict)

    def models(
        self, task: Task, compute: Compute, majority: Callable[[], Model]
    ) -> dict[str, Model]:
        """The task's models by seed. Without `{seed}` there is one, under the empty name."""
        if self.template is None:
            return {"": self.model or majority()}
        found = _expand(self.template, task)
        for name in set(found.values()) - self._saved.keys():
            self._saved[name] = SavedModel(name, compute)
        return {seed: self._saved[name] for seed, name in found.items()}


def parse_system(given: Any, label: str | None = None) -> System:
    """From a spec, a `Model` or a plain function."""
    if isinstance(given, Model):
        return System(label or given.name, given)
    if hasattr(given, "state_dict"):
        raise HowsureError("pass a loaded model as howsure.hf(model, tokenizer)")
    if callable(given):
        return parse_system(function(given), label)
    kind, colon, rest = str(given).partition(":")
    if not (colon and rest):
        raise HowsureError(
            f"--model {quoted(given)} has no kind; write hf:{given}, python:module:name "
            "or baseline:majority"
        )
    if kind == "hf":
        return System(label or _default_name(rest), template=rest)
    if kind == "python":
        return _python(rest, label)
    if kind != "baseline":
        raise unknown("kind of model", kind, _KINDS)
    if rest != "majority":
        raise unknown("baseline", rest, ["majority"])
    return System(label or rest)


def _python(reference: str, label: str | None) -> System:
    path, _, version = reference.partition("@")
    found = import_object(path)
    if not (callable(found) or isinstance(found, Model)):
        raise HowsureError(f"python:{path} is a {type(found).__name__}; name a function")
    model = found if isinstance(found, Model) else function(found, name=path.rpartition(":")[2])
    if version and isinstance(model, FunctionModel):
        model = replace(model, version=version)
    return System(label or model.name, model)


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
