"""What a user says of a task of their own, in its TOML file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from howsure.applications.assembly import Application
from howsure.metrics.registry import MetricLike


@dataclass(frozen=True, kw_only=True)
class TaskFile:
    """The keys of a task's TOML file. Where a list is taken, so is a single text."""

    name: str = ""
    version: str = "1"
    data: Any = ""
    train: Any = ""
    inputs: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    metric: tuple[MetricLike, ...] = ("accuracy",)
    labels: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    shuffle: bool = False
    prompt: dict[str, Any] = field(default_factory=dict)
    prompts: dict[str, Any] = field(default_factory=dict)
    tests: str = ""
    entry_point: str = ""
    positive: str = ""
    cluster: str = ""
    strata: str = ""
    by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class UserTask(TaskFile):
    application: Application | None = None
    """Where the file has any of an application's keys."""
    folder: Path | None = None
    """That of the TOML file, if there is one."""
    metric_chosen: bool = False
