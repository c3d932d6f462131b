"""What a task is: items, the kind of answer they want, metrics and a version."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, count, unknown
from howsure.core.metric import Metric, References
from howsure.core.notes import Note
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

    def __post_init__(self) -> None:
        """One input or reference may be given bare."""
        if not isinstance(self.id, str | Integral):
            raise HowsureError(f"an Item's id is a text, not {_kind(self.id)}")
        whose = f"item {self.id}"
        _settle(self, "inputs", (str,), whose)
        if self.references is not None:
            _settle(self, "references", (str, int, float), whose)
        if type(self.labels) is not dict and not isinstance(self.labels, Mapping):
            raise HowsureError(
                f'{whose}: labels is a dict such as {{"topic": "law"}}, not {_kind(self.labels)}'
            )


@dataclass(frozen=True)
class Dataset:
    """The items of one split, and where they came from."""

    items: Sequence[Item]
    origin: str = ""
    classes: Classes | None = None
    inputs: tuple[str, ...] = ()
    """The names of an item's inputs, for prompts."""
    notes: Sequence[Note] = ()
    """What reading them assumed."""

    def __post_init__(self) -> None:
        if not (type(self.items) is list and all(type(item) is Item for item in self.items)):
            _settle(self, "items", (Item,), "a Dataset")
        _settle(self, "inputs", (str,), "a Dataset")
        if isinstance(self.classes, list | tuple):
            object.__setattr__(self, "classes", Classes(tuple(map(str, self.classes))))
        if not isinstance(self.classes, Classes | None):
            raise HowsureError(f"a Dataset's classes is a list of names, not {_kind(self.classes)}")
        size = len(self.inputs or (self.items[0].inputs if self.items else ()))
        if odd := next((item for item in self.items if len(item.inputs) != size), None):
            raise HowsureError(
                f"item {odd.id} has {count(len(odd.inputs), 'input')}, where the Dataset has "
                f"{size}; give every item the same inputs"
            )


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

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise HowsureError(f"a Task's name is a text, not {self.name!r}")
        if self.ability not in get_args(Ability):
            raise unknown("ability", str(self.ability), get_args(Ability), place=self.name)
        _settle(self, "metrics", (str, Metric, Callable), self.name)
        for name in ("splits", "hidden", "checkpoints"):
            _settle(self, name, (str,), self.name)
        if not self.splits:
            raise HowsureError(f"{self.name}: splits is empty; name one, or leave it out")
        prompts = self.prompts.values() if isinstance(self.prompts, Mapping) else [self.prompts]
        if not all(isinstance(prompt, Prompt) for prompt in prompts):
            raise HowsureError(f"{self.name}: give a prompt's text to run, as prompt=...")

    def split_named(self, split: str | None) -> str:
        """The task's own name for a split, or its default."""
        if split in ("validation", "val") and split not in self.splits:
            split = "validation" if "validation" in self.splits else "dev"
        if split and split not in self.splits:
            raise unknown("split", split, self.splits, place=self.name)
        return split or self.splits[0]


def _settle(owner: object, name: str, kinds: tuple[Any, ...], whose: str) -> None:
    """Make a field a tuple of such values. A text is one value, and never its characters."""
    given = getattr(owner, name)
    if type(given) is tuple and all(type(value) in kinds for value in given):
        return
    given = given.tolist() if hasattr(given, "tolist") else given  # NumPy, pandas
    ordered = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Set)
    values = [
        v.item() if hasattr(v, "dtype") and not v.shape else v
        for v in (given if ordered else [given])
    ]
    for value in values:
        if not isinstance(value, kinds):
            wanted = {str: "texts", Item: "Items"}[kinds[0]]
            raise HowsureError(
                f"{whose}: {name} takes {wanted}, in order, and was given {_kind(value)}"
            )
    object.__setattr__(owner, name, tuple(values))


def _kind(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
