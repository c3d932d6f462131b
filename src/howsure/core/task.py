"""A task: its items, their type of answer, its metrics and its version."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field
from inspect import isclass
from numbers import Integral
from pathlib import Path
from typing import Any

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, count, unknown
from howsure.core.metric import Metric, References
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.core.scores import Layout
from howsure.core.structured_types import STRUCTURED
from howsure.core.task_types import PLAIN_TYPES, TaskType
from howsure.core.values import json_value

TASK_TYPES = {kind.name: kind for kind in (*PLAIN_TYPES, *STRUCTURED.values())}
_SCALARS = frozenset((str, int, float))
EXAMPLES = "examples"
"""As an `example_split`, one that is there only for prompts and so is none of `splits`."""


@dataclass(frozen=True, slots=True)
class Item:
    """One question of a task. Its inputs and references are any JSON values.

    One input or reference may be given bare. A list is several, so one that is itself a list, such
    as a sentence's tags, goes inside another: `references=[["B-PER", "O"]]`.
    """

    id: str
    inputs: tuple[Any, ...]
    """What a model is given."""
    references: References | None = None
    """The right answers. None where they are not public."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the item can be clustered or sliced by."""
    worked: str = ""
    """The answer with its working, to show as an example."""
    _: KW_ONLY
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The row that it was read from, by column, for metrics to read. A CSV's cells are texts."""
    doc_hash: str = field(default="", repr=False)
    """lm-evaluation-harness's hash of its document, if it is from one of that tool's tasks."""

    def __post_init__(self) -> None:
        if type(self.id) is not str and not isinstance(self.id, str | Integral):
            raise HowsureError(f"an Item's id is a text, not {_kind(self.id)}")
        _make_json_tuple(self, "inputs")
        if self.references is not None:
            _make_json_tuple(self, "references")
        if type(self.labels) is not dict and not isinstance(self.labels, Mapping):
            raise HowsureError(
                f'item {self.id}: labels is a dict such as {{"topic": "law"}}, not '
                f"{_kind(self.labels)}"
            )


class LazyItems(Sequence[Item]):
    """Items that are known to be sound, and are made only when they are asked for."""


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
    _: KW_ONLY
    id_column: str = ""
    """That of the items' ids, which a file of predictions may have under the same name."""
    own_examples: Sequence[Item] = ()
    """For prompts, where they came in one table with the items."""
    shuffled: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """If the options were shuffled: by item id, their letters in the order of the data."""
    metrics: tuple[str, ...] | None = None
    """In place of the task's own, where only the items show which suit them."""

    def __post_init__(self) -> None:
        is_list = type(self.items) is list and all(type(item) is Item for item in self.items)
        if not (is_list or isinstance(self.items, LazyItems)):
            _make_tuple(self, "items", (Item,), "a Dataset")
        _make_tuple(self, "inputs", (str,), "a Dataset")
        if isinstance(self.classes, list | tuple):
            object.__setattr__(self, "classes", Classes(tuple(map(str, self.classes))))
        if not isinstance(self.classes, Classes | None):
            raise HowsureError(f"a Dataset's classes is a list of names, not {_kind(self.classes)}")
        if isinstance(self.items, LazyItems):
            return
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
    seed: int = 0
    """For shuffling options."""

    @property
    def path(self) -> Path | None:
        return Path(self.data).expanduser() if isinstance(self.data, str | Path) else None


@dataclass(frozen=True, kw_only=True)
class TaskCard:
    """What `howsure tasks NAME` says of a benchmark, with none of its data at hand."""

    source: str
    """Its data set on the hub."""
    revision: str = ""
    part: str = ""
    """Its configuration there, if the data set has several."""
    authors: str = ""
    licence: str = ""
    size: int | None = None
    """The items in the default split."""
    clusters: int | None = None
    """How many groups those were drawn in, where that is known."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A benchmark. Raise `version` with any change that can move its scores."""

    name: str
    load: Callable[[DataRequest], Dataset]
    ability: str | TaskType
    """A `TaskType`, or `classify`, `regress`, `extract`, `answer`, `likelihood`, `program`,
    `tag`, `rank`, `multilabel` or `json`."""
    metrics: tuple[str | Metric | Callable[..., Any], ...]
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
    examples_by: str = ""
    """An input that an item must share with its examples, which then supply the header."""
    sandbox: Mapping[str, float] = field(default_factory=dict)
    """For code: a `time_limit` or `memory_limit`, where the default is too small."""
    card: TaskCard | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise HowsureError(f"a Task's name is a text, not {self.name!r}")
        if isclass(self.ability):
            raise HowsureError(f"{self.name}: give an instance, ability={self.ability.__name__}()")
        if not (isinstance(self.ability, TaskType) or str(self.ability) in TASK_TYPES):
            raise unknown("ability", str(self.ability), TASK_TYPES, place=self.name)
        _make_tuple(self, "metrics", (str, Metric, Callable), self.name)
        for name in ("splits", "hidden", "checkpoints"):
            _make_tuple(self, name, (str,), self.name)
        if not self.splits:
            raise HowsureError(f"{self.name}: splits is empty; name one, or leave it out")
        prompts = self.prompts.values() if isinstance(self.prompts, Mapping) else [None]
        if not all(isinstance(prompt, Prompt) for prompt in prompts):
            raise HowsureError(
                f"{self.name}: prompts is {{name: howsure.Prompt(template=...)}}; or give a "
                "prompt's text to run, as prompt=..."
            )

    @property
    def type(self) -> TaskType:
        """The object that `ability` names."""
        return self.ability if isinstance(self.ability, TaskType) else TASK_TYPES[self.ability]

    def split_named(self, split: str | None) -> str:
        """The task's own name for a split, or its default."""
        if split in ("validation", "val") and split not in self.splits:
            split = "validation" if "validation" in self.splits else "dev"
        if split and split not in self.splits:
            raise unknown("split", split, self.splits, place=self.name)
        return split or self.splits[0]


def _elements(value: Any) -> list[Any]:
    """A sequence's elements, or else the value alone. A text is never its characters."""
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy, pandas
    ordered = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
    return list(value) if ordered else [value]


def _make_json_tuple(item: Item, name: str) -> None:
    values = getattr(item, name)
    if type(values) is tuple and _SCALARS.issuperset(map(type, values)):
        return
    try:
        values = tuple(map(json_value, _elements(values)))
        if None in values:
            raise ValueError("None")
    except (TypeError, ValueError) as error:
        raise HowsureError(
            f"item {item.id}: {name} takes texts or other JSON values, in order, and was given "
            f"{error}"
        ) from None
    object.__setattr__(item, name, values)


def _make_tuple(owner: object, name: str, kinds: tuple[Any, ...], whose: str) -> None:
    values = _elements(getattr(owner, name))
    for value in values:
        if not isinstance(value, kinds):
            wanted = "Items" if Item in kinds else "texts"
            raise HowsureError(
                f"{whose}: {name} takes {wanted}, in order, and was given {_kind(value)}"
            )
    object.__setattr__(owner, name, tuple(values))


def _kind(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
