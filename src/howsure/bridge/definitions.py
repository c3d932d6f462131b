"""The harness's YAML files, read without running any of their code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import yaml

from howsure.bridge.refusals import GRADING, refusal
from howsure.core.errors import HowsureError, cause
from howsure.core.options import several
from howsure.core.values import digest

Config = dict[str, Any]
SUFFIXES = (".yaml", ".yml")
_NOT_WORDING = ("task", "tag", "metadata", "task_alias", "num_fewshot", *GRADING)


@dataclass(frozen=True, kw_only=True)
class Definition:
    """What is known of a task, a group or a tag with none of its data at hand."""

    name: str
    kind: Literal["task", "group", "tag"]
    file: str = ""
    members: Sequence[str] = ()
    """The names that a group or a tag refers to."""
    inline: Sequence[str] = ()
    """Those of them that the group's own file may define."""
    output_type: str = ""
    metrics: Sequence[str] = ()
    dataset: str = ""
    refusal: str = ""
    """Why it cannot be run, if it cannot."""
    wording: str = ""
    """A hash of what makes its prompts."""


class Reader:
    """Parses each file once, as thousands of them include the same templates."""

    def __init__(self) -> None:
        self._configs: dict[Path, Config | None] = {}

    def config(self, file: Path) -> Config:
        """With what it includes. A `!function` is `{"function": MODULE.NAME, "beside": FOLDER}`."""
        if file not in self._configs:
            self._configs[file] = None
            try:
                self._configs[file] = self._with_includes(file)
            except HowsureError:
                del self._configs[file]
                raise
        if (config := self._configs[file]) is None:
            raise HowsureError(f"{file} includes itself; mend its include")
        return config

    def _with_includes(self, file: Path) -> Config:
        own, merged = _parsed(file), Config()
        for included in several(own.pop("include", None)):
            merged |= self.config((file.parent / str(included)).resolve())
        return merged | own


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    folder: str


_Loader.add_constructor(
    "!function",
    lambda loader, node: {"function": loader.construct_scalar(node), "beside": loader.folder},
)


def _parsed(file: Path) -> Config:
    try:
        loader = _Loader(file.read_bytes())
        loader.folder = str(file.parent)
        config = loader.get_single_data()
    except OSError as error:
        raise HowsureError(f"cannot read {file}: {cause(error)}") from None
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise HowsureError(f"{file}{line} is not YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise HowsureError(f"{file} is not YAML in UTF-8: {cause(error)}") from None
    if not isinstance(config, dict):
        raise HowsureError(
            f"{file} is no task's file; it takes keys such as task: and doc_to_text:"
        )
    return config


def definition_of(config: Config, file: Path) -> Definition | None:
    """None for a template, which names no task or group."""
    is_group = "group" in config and "class" not in config
    if not isinstance(name := config.get("group" if is_group else "task"), str):
        return None
    entries = list(_entries(config)) if is_group else []
    overrides = [entry for entry in entries if isinstance(entry, dict)]
    listed = several(config.get("aggregate_metric_list" if is_group else "metric_list"))
    reasons = filter(None, map(partial(refusal, name), [config, *overrides]))
    return Definition(
        name=name,
        kind="group" if is_group else "task",
        file=str(file),
        members=tuple(map(_named, entries)),
        inline=tuple(map(_named, overrides)),
        output_type="" if is_group else str(config.get("output_type", "generate_until")),
        metrics=tuple(_metric(entry.get("metric")) for entry in listed if isinstance(entry, dict)),
        dataset=str(config.get("dataset_path") or ""),
        refusal=next(reasons, ""),
        wording=digest(_wording(config)),
    )


def _entries(group: Config) -> Iterator[Any]:
    """Of a group, and of any groups that are written out in it."""
    for entry in group["task"] if isinstance(group.get("task"), list) else ():
        yield entry
        if isinstance(entry, dict) and "group" in entry:
            yield from _entries(entry)


def _named(entry: Any) -> str:
    return str(entry.get("group") or entry.get("task") if isinstance(entry, dict) else entry)


def _metric(metric: Any) -> str:
    return (
        str(metric.get("function")).rpartition(".")[2] if isinstance(metric, dict) else str(metric)
    )


def _wording(value: Any, *, is_top: bool = True) -> Any:
    """Without where its files lie, which differs from one machine to the next."""
    if isinstance(value, list):
        return [_wording(element, is_top=False) for element in value]
    if not isinstance(value, dict):
        return str(value)
    return {
        str(key): _wording(element, is_top=False)
        for key, element in value.items()
        if key != "beside" and not (is_top and (key in _NOT_WORDING or str(key)[:8] == "dataset_"))
    }
