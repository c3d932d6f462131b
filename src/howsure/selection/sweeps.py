"""Sweeps: a system for each checkpoint that `{step}` finds, and for each value of `--vary`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any, Self

import numpy as np

from howsure.analysis.limits import MOST_PAIRED_SYSTEMS
from howsure.core.errors import HowsureError, quoted, unknown
from howsure.core.options import several
from howsure.core.prompt import Prompt
from howsure.core.settings import as_written, declared, literal, split_settings, split_values
from howsure.core.values import as_text, digest
from howsure.evaluation.prompts import PromptChoice, parse_prompts, with_keys
from howsure.io.toml_reader import prompt_keys
from howsure.models.hf.back_end import name_of, steps_in
from howsure.models.options import GenerationOptions
from howsure.models.registry import ModelLike, Spec, System, parse_system, settings_taken

Vary = str | Sequence[str] | Mapping[str, Any] | None
"""`"temperature=0,0.7"`, several of those, or `{"temperature": [0, 0.7]}`."""

STEP, PROMPT = "step", "prompt"
_PROMPT_KEYS = {field.name for field in fields(Prompt)} - declared(GenerationOptions).keys()
_OF_WEIGHTS = ("device", "dtype", "tokenizer")
_LONGEST_LABEL = 24


@dataclass(frozen=True)
class Sweep:
    values: Mapping[str, Sequence[Any]]
    """By key. Those from the command line are texts as they would stand in brackets."""
    are_written: bool

    @classmethod
    def parse(cls, vary: Vary) -> Self:
        pairs = vary.items() if isinstance(vary, Mapping) else map(_key_and_values, several(vary))
        values: dict[str, Sequence[Any]] = {}
        for written_key, given in pairs:
            key = str(written_key).replace("-", "_")
            own = _as_list(given)
            if key in values:
                raise HowsureError(f"--vary gives {key} twice; list all its values in one")
            if not own or len(set(map(repr, own))) < len(own):
                raise HowsureError(f"--vary {key} needs values, and each of them once")
            values[key] = own
        _check_size(math.prod(map(len, values.values())))
        return cls(values, are_written=not isinstance(vary, Mapping))

    def prompts(self, given: Any) -> dict[str, PromptChoice]:
        """Each of the command's prompts with each combination of the prompt's keys that vary."""
        if PROMPT in self.values and given is not None:
            raise HowsureError("--vary prompt takes the place of --prompt; leave one out")
        chosen = [self._value(PROMPT, value) for value in self.values.get(PROMPT, ())]
        prompts = parse_prompts(chosen or given)
        keys = [key for key in self.values if key in _PROMPT_KEYS]
        if not keys:
            return prompts
        varied = {}
        grid = product(*([self._value(key, value) for value in self.values[key]] for key in keys))
        for (name, choice), values in product(list(prompts.items()) or [("", {})], grid):
            changes = dict(zip(keys, values, strict=True))
            labels = [name] if len(prompts) > 1 else []
            labels += [f"{key}={_label(value)}" for key, value in changes.items()]
            varied[",".join(labels)] = with_keys(choice, prompt_keys(changes, "--vary"))
        return varied

    def _value(self, key: str, value: Any) -> Any:
        """A text of a prompt is taken as it is written, unless it is in quotes."""
        is_list = key in ("stop", "examples", "words") and str(value)[:1] in "[{"
        is_literal = self.are_written and (key == "worked" or is_list or value[0] in "\"'")
        return literal(value) if is_literal else value

    def systems(
        self, models: Sequence[tuple[str | None, ModelLike]], flags: Mapping[str, Any]
    ) -> list[System]:
        """A model varies by those keys that it has. Systems with the same weights are together."""
        texts = {
            key: list(values if self.are_written else map(as_written, values))
            for key, values in self.values.items()
            if key not in (PROMPT, *_PROMPT_KEYS)
        }
        grids = [_grid(model, texts) for _, model in models]
        if unused := [key for key in texts if not any(key in grid for grid in grids)]:
            if unused[0] == STEP:
                raise HowsureError("--vary step needs {step} in a model's path; put it there")
            known = [name for _, model in models for name in settings_taken(model)]
            known = [*dict.fromkeys(known), PROMPT, *sorted(_PROMPT_KEYS)]
            raise unknown("setting", unused[0], known, place="--vary, for these models")
        _check_size(sum(math.prod(map(len, grid.values())) for grid in grids))
        return [
            system
            for (label, model), grid in zip(models, grids, strict=True)
            for system in _systems(label, model, grid, flags)
        ]


def _key_and_values(text: str) -> tuple[str, list[str]]:
    key, _, values = (piece.strip() for piece in str(text).partition("="))
    if not (values and re.fullmatch(r"[A-Za-z_][\w-]*", key)):
        raise HowsureError(f"--vary {quoted(text)}: write KEY=A,B, as temperature=0,0.7")
    if not all(parts := split_values(values)):
        raise HowsureError(f'--vary {key} has an empty value; write an empty text as ""')
    return key, parts


def _as_list(given: Any) -> list[Any]:
    """Of Python's own values, where they are NumPy's."""
    is_sequence = isinstance(given, range) or hasattr(given, "__array__")
    values = np.ravel(given) if is_sequence else several(given)
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _check_size(systems: int) -> None:
    if systems > MOST_PAIRED_SYSTEMS:
        raise HowsureError(
            f"that makes {systems:,} systems, past the limit of {MOST_PAIRED_SYSTEMS}; choose "
            "fewer values, or some checkpoints with --vary step=A,B"
        )


def _label(value: Any) -> str:
    """Short enough for a system's name. A hash tells apart texts that had to change for that."""
    text = as_text(value) if not callable(value) else getattr(value, "__name__", "function")
    plain = " ".join(text.split())
    if plain == text and len(text) <= _LONGEST_LABEL:
        return text or '""'
    return f"{plain[: _LONGEST_LABEL - 6]}…{digest(text)[:4]}"


def _grid(model: ModelLike, texts: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The values that vary for one model. Those that change its weights come first."""
    spec = Spec.parse(model) if isinstance(model, str) else None
    in_path = {key: texts[key] for key in texts if _is_in_name(key, spec)}
    if spec and spec.prefix == "hf" and _is_in_name(STEP, spec) and STEP not in in_path:
        in_path[STEP] = steps_in(spec.name)
    settings = () if spec and spec.prefix == "baseline" else settings_taken(model)
    taken = [key for key in texts if key not in in_path and key in settings]
    if twice := [key for key in taken if spec and key in spec.settings]:
        raise HowsureError(f"{quoted(model)} sets {twice[0]}, and so does --vary; keep one")
    return in_path | {key: texts[key] for key in sorted(taken, key=lambda k: k not in _OF_WEIGHTS)}


def _systems(
    label: str | None, model: ModelLike, grid: Mapping[str, list[str]], flags: Mapping[str, Any]
) -> Iterator[System]:
    """Each is named for its values, as `NAME(step=500,temperature=0.7)`."""
    if not grid:
        yield parse_system(model, label, flags)
        return
    spec = Spec.parse(model) if isinstance(model, str) else None
    for values in product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        in_path = {key: varied[key] for key in varied if _is_in_name(key, spec)}
        settings = {key: varied[key] for key in varied if key not in in_path}
        own = replace(spec, name=_filled(spec.name, in_path)) if spec else model
        system = parse_system(own, None, flags, settings)
        name, shown = split_settings(system.name)
        if spec and in_path:
            bare = _without(spec.name, in_path)
            name = name_of(bare).lstrip(".") if spec.prefix == "hf" else bare.partition("@")[0]
        shown = varied if label else varied | shown
        written = ",".join(f"{key}={shown[key]}" for key in sorted(shown))
        yield replace(system, name=f"{label or name}({written})")


def _is_in_name(key: str, spec: Spec | None) -> bool:
    return spec is not None and f"{{{key}}}" in spec.name


def _filled(path: str, values: Mapping[str, str]) -> str:
    for key, value in values.items():
        path = path.replace(f"{{{key}}}", value)
    return path


def _without(path: str, keys: Mapping[str, str]) -> str:
    """`out/checkpoint-{step}` goes by `out`."""
    for key in keys:
        path = re.sub(rf"[-_/@]?(?:(?:{key}|checkpoint|ckpt)[-_=]?)?\{{{key}\}}", "", path)
    return path
