"""The `hf:` back end: the checkpoints that a name or path stands for, by `{task}` and `{seed}`."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import add
from pathlib import Path

from howsure.core.errors import HowsureError
from howsure.core.language import LanguageModel
from howsure.core.model import Model
from howsure.core.names import natural
from howsure.core.quantities import QUANTITY, quantity
from howsure.core.task import Task
from howsure.models.hf.checkpoint import is_gguf
from howsure.models.hf.language_model import LocalModel
from howsure.models.hf.models import SavedModel, Transformer
from howsure.models.hf.weights import Weights
from howsure.models.options import ChatOptions, HfOptions

_PLACEHOLDER = re.compile(r"[-_/]?\{(?:task|seed)\}")


@dataclass(frozen=True)
class Checkpoints:
    template: str
    options: HfOptions
    chat_options: ChatOptions
    _models: dict[str, Model | LanguageModel] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return name_of(self.template)

    def for_task(self, task: Task) -> dict[str, Model | LanguageModel]:
        """By seed. Tasks that name one checkpoint share its model."""
        paths = _expand(self.template, task)
        for path in set(paths.values()) - self._models.keys():
            self._models[path] = by_head(SavedModel(path, self.options), self.chat_options.chat)
        return {seed: self._models[path] for seed, path in paths.items()}


def name_of(template: str) -> str:
    name = os.path.normpath(_PLACEHOLDER.sub("", template) or "model")
    return Path(name).resolve().name if name.startswith(("/", "~", ".")) else name


def weights_of(engine: object) -> Weights | None:
    """Those that a model loads from a checkpoint, if it does."""
    source = engine.source if isinstance(engine, LocalModel) else engine
    return source.weights if isinstance(source, SavedModel) else None


def steps_in(template: str) -> list[str]:
    """The numbers at which `{step}` finds a checkpoint, in order, whatever else the path holds."""
    path = os.path.normpath(os.path.expanduser(template))  # noqa: PTH111
    pieces = re.split(r"\{\w+\}", path)
    groups = (
        f"({QUANTITY})" if key == "step" else "[^/]+" for key in re.findall(r"\{(\w+)\}", path)
    )
    pattern = "".join(map(add, map(re.escape, pieces), [*groups, ""]))
    folders = filter(_is_checkpoint, glob.glob("*".join(map(glob.escape, pieces))))  # noqa: PTH207
    matches = filter(None, (re.fullmatch(pattern, folder) for folder in folders))
    if not (steps := {match[1] for match in matches if len(set(match.groups())) == 1}):
        raise HowsureError(
            f"no checkpoint at {template} has a number for {{step}}; check the path, or name the "
            "steps with --vary step=A,B"
        )
    return sorted(steps, key=lambda step: (quantity(step), step))


def by_head(model: Transformer, chat: bool | None) -> Model | LanguageModel:
    return LocalModel(model, chat) if model.generative else model


def _expand(template: str, task: Task) -> Mapping[str, str]:
    """The names that a template stands for on one task, by seed."""
    spellings = task.checkpoints or (task.name,)
    paths = [os.path.expanduser(template.replace("{task}", name)) for name in spellings]  # noqa: PTH111
    for path in paths:
        if "{seed}" not in path and _is_checkpoint(path):
            return {"": path}
        if "{seed}" in path and (seeds := _seeds(os.path.normpath(path))):
            return seeds
    if is_gguf(template) and not _PLACEHOLDER.search(template):
        return {"": paths[0]}
    on_disk = template.startswith(("/", "~", ".")) or template.count("/") > 1
    in_local_folder = "{task}" in template and Path(template.split("/")[0]).is_dir()
    if "{seed}" in template or on_disk or in_local_folder:
        raise HowsureError(
            f"no checkpoint for {task.name} at {paths[0]}; check the path, or leave the task out"
        )
    return {"": paths[0]}


def _is_checkpoint(path: str) -> bool:
    return Path(path).is_dir() or (is_gguf(path) and Path(path).is_file())


def _seeds(path: str) -> dict[str, str]:
    parts = path.split("{seed}")
    first, *rest = map(re.escape, parts)
    pattern = re.compile(first + "([^/]+)" + r"\1".join(rest))
    folders = {
        match[1]: folder
        for folder in glob.glob("*".join(map(glob.escape, parts)))  # noqa: PTH207
        if (match := pattern.fullmatch(folder)) and _is_checkpoint(folder)
    }
    if saves := [seed for seed in folders if re.fullmatch(r"checkpoint-\d+", seed)]:
        raise HowsureError(
            f"{{seed}} finds {folders[saves[0]]}, which is a step of one training and no seed; "
            "write checkpoint-{step} for those, or seed{seed} for folders called seed1 and so on"
        )
    # Folders such as logs or best may lie beside the seeds, whose names hold numbers.
    numbered = [seed for seed in folders if any(map(str.isdigit, seed))]
    return {seed: folders[seed] for seed in sorted(numbered or folders, key=natural)}
