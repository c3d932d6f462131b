"""What a task is: items, the kind of answer they want, metrics and a version."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from howsure.core.classes import Classes
from howsure.core.errors import unknown
from howsure.core.metric import Metric, References
from howsure.core.prompt import Prompt
from howsure.core.scores import Layout

Ability = Literal["classify", "regress", "extract", "answer", "likelihood", "program"]
"""What a task needs: a class, a number, a span of the last input, a text, its loss, or code."""


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    inputs: tuple[str, ...]
    references: References | None = None
    """None where the label is not public."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the item can be clustered or sliced by."""
    worked: str = ""
    """The answer with its working, to show as an example."""
    source: tuple[Any, int] | None = field(default=None, repr=False, compare=False)
    """The table and row that it was read from."""


@dataclass(frozen=True)
class Dataset:
    """The items of one split, and where they came from."""

    items: Sequence[Item]
    origin: str = ""
    classes: Classes | None = None
    inputs: tuple[str, ...] = ()
    """The names of an item's inputs, for prompts."""


@dataclass(frozen=True, kw_only=True)
class DataRequest:
    """Which items to load."""

    split: str | None = None
    """A task's `load` always gets one of its own splits."""
    data: Any = None
    """A file, a folder or a table in memory. None means the task's own data."""
    alone: bool = True
    """False if `data` must serve several tasks, and so holds a folder for each."""
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    """Further columns to keep as the items' labels."""
    inputs: tuple[str, ...] = ()
    """The inputs that the user's prompts name."""
    after: str | None = None
    """An ISO date. Items from before it are left out."""
    examples: Any = None
    """Where the split of examples is, if it is not with `data`."""

    @property
    def path(self) -> Path | None:
        return Path(self.data).expanduser() if isinstance(self.data, str | Path) else None


@dataclass(frozen=True, kw_only=True)
class Task:
    """A benchmark. Raise `version` with any change that can move its scores."""

    name: str
    load: Callable[[DataRequest], Dataset]
    ability: Ability
    metrics: tuple[str | Metric, ...]
    """The first is the main one."""
    version: str = "1"
    about: str = ""
    splits: tuple[str, ...] = ("dev",)
    """The first is the default."""
    hidden: tuple[str, ...] = ()
    """Splits whose labels are not public. They are never scored."""
    layout: Layout = field(default_factory=Layout)
    checkpoints: tuple[str, ...] = ()
    """What `{task}` stands for in a model's path, in order of preference."""
    may_abstain: bool = False
    """Whether an empty answer is a claim that the item has none."""

    prompts: Mapping[str, Prompt] = field(default_factory=dict)
    """For language models, by name. The first is the default."""
    chat_prompt: str | None = None
    """The default instead, for a model that is asked through a chat template."""
    example_split: str = "train"
    in_words: bool = False
    """Whether any system's outputs may be replies, for the default prompt's parser to read."""

    def split_named(self, split: str | None) -> str:
        """The task's own name for a split, or its default."""
        if split in ("validation", "val") and split not in self.splits:
            split = "validation" if "validation" in self.splits else "dev"
        if split and split not in self.splits:
            raise unknown("split", split, self.splits, place=self.name)
        return split or self.splits[0]
