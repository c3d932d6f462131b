"""A task made ready: its items loaded and sampled, and its metrics built."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from howsure.analysis.temporal_split import from_date
from howsure.core.arrays import texts
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.metric import Metric
from howsure.core.notes import Note, Subject, Who
from howsure.core.options import Options
from howsure.core.prompt import OWN, lettered
from howsure.core.scores import Layout
from howsure.core.task import DataRequest, Dataset, Item, Task, digest
from howsure.metrics import registry
from howsure.metrics.passing import PassAtK
from howsure.metrics.registry import Takes
from howsure.metrics.settings import MetricSettings
from howsure.readers.dates import DATE
from howsure.readers.table import as_text
from howsure.runs.graded import Graded
from howsure.runs.sampling import sample

_PREDICTIONS: dict[str, Takes] = {
    "classify": "class",
    "regress": "number",
    "likelihood": "loss",
    "program": "program",
}
_USUAL_K = (1, 5, 10, 100)
_TOO_MANY_FOR_CHANCE = 4


@dataclass(frozen=True, kw_only=True)
class Exam:
    task: Task
    request: DataRequest
    dataset: Dataset
    items: Sequence[Item]
    """The dataset's items, or the sample of them that `--limit` took."""
    layout: Layout
    settings: MetricSettings
    metrics: Sequence[Metric]
    """Empty where the labels are not public."""

    @classmethod
    def prepare(
        cls,
        task: Task,
        request: DataRequest,
        options: Options,
        *,
        limit: int | None = None,
        settings: MetricSettings,
    ) -> Self:
        task = replace(
            task, metrics=tuple(m for m in registry.choose(task.metrics) if m != registry.NO_METRIC)
        )
        file = request.path.name.lower() if request.path and request.path.is_file() else ""
        says_train = file.startswith("train") and "train" in task.splits
        split = task.split_named(request.split or ("train" if says_train else None))
        request = replace(request, split=split)
        dataset = _loaded(task, request)
        newer = dataset.items if request.after is None else _from(request.after, task, dataset)
        classes = dataset.classes
        if task.ability == "classify" and classes is None:
            classes = Classes.of(label for item in dataset.items for label in item.references or ())
        if classes and settings.positive:
            classes = replace(classes, positive=settings.positive)
        sizes = {max(1, len(item.references or ())) for item in dataset.items}
        settings = replace(
            settings, classes=classes, references=min(sizes) if len(sizes) == 1 else None
        )
        takes = _PREDICTIONS.get(task.ability, "text")
        for metric in task.metrics:
            # A text can be read as a class, but nothing else as another kind.
            if registry.takes(metric) not in (takes, None, takes.replace("text", "class")):
                raise HowsureError(
                    f"{metric} does not suit {task.name}, whose predictions are each a {takes}; "
                    "choose another --metric"
                )
        labels = dataset.items[0].labels
        layout = options.applied_to(replace(task.layout, split=split or None), labels)
        strata = next((name for name in (layout.strata, *options.by) if name in labels), None)
        return cls(
            task=task,
            request=request,
            dataset=dataset,
            items=sample(newer, limit, options.seed, strata),
            layout=layout,
            settings=settings,
            metrics=[] if split in task.hidden else registry.build(task.metrics, settings),
        )

    @property
    def classes(self) -> Classes | None:
        """The classes that predictions are mapped to, if they are."""
        return self.settings.classes if self.task.ability == "classify" else None

    @property
    def input_names(self) -> tuple[str, ...]:
        """What a prompt calls an item's inputs."""
        return self.dataset.inputs or tuple(
            f"input{at + 1}" for at in range(len(self.items[0].inputs))
        )

    @property
    def has_options(self) -> bool:
        return bool(lettered(dict.fromkeys(self.input_names, "?")))

    @property
    def expects_replies(self) -> bool:
        """Whether any system's outputs may be replies, for the task's parser to read."""
        return self.task.in_words or OWN in self.task.prompts

    @property
    def folder_name(self) -> str:
        """Other splits, and early stops, have folders of their own, so none replaces another."""
        split = "" if self.request.split == self.task.splits[0] else f"@{self.request.split}"
        return self.task.name + split + "@until-decided" * self.layout.stopped_early

    def training_items(self, purpose: str) -> Sequence[Item]:
        """The split that examples come from. One table given as `--data` holds no other."""
        task, request = self.task, self.request
        one_table = request.data is not None and not (request.path and request.path.is_dir())
        if request.examples is not None:
            request = replace(request, data=request.examples)
        elif task.example_split not in task.splits or one_table:
            raise HowsureError(f"{task.name} has no {task.example_split} split here for {purpose}")
        return task.load(replace(request, split=task.example_split, labels=())).items

    def with_tokenizer(self, tokenizer: str) -> Self:
        settings = replace(self.settings, tokenizer=tokenizer)
        return replace(self, settings=settings, metrics=registry.build(self.task.metrics, settings))

    def with_samples(self, samples: int, *, metrics_chosen: bool) -> Self:
        """Code with this many samples of each problem. Unasked, it gets the usual k that allows."""
        exam = self
        if self.task.metrics == ("pass@1",) and not metrics_chosen:
            task = replace(self.task, metrics=tuple(f"pass@{k}" for k in _USUAL_K if k <= samples))
            exam = replace(self, task=task, metrics=registry.build(task.metrics, self.settings))
        for metric in exam.metrics:
            if isinstance(metric, PassAtK):
                metric.check(samples)
        return exam

    def who(self, system: str, repeat: str) -> Who:
        return Who(system, self.task.name, repeat)

    def graded(self, system: str, predictions: dict[str, Sequence[Any]]) -> Graded:
        return Graded(
            system=system,
            task=self.task.name,
            items=self.items,
            predictions=predictions,
            layout=self.layout,
            settings=self.settings,
            setup=self.description,
        )

    @cached_property
    def description(self) -> dict[str, Any]:
        """What run.json records of the task."""
        everything = [[item.id, item.inputs, item.references] for item in self.dataset.items]
        return {
            "task_version": self.task.version,
            "predictions": _PREDICTIONS.get(self.task.ability, "text"),
            "data": {
                "origin": self.dataset.origin,
                "items": len(everything),
                "hash": digest(everything),
            },
            "items": len(self.items),
        }


def _from(day: str, task: Task, dataset: Dataset) -> list[Item]:
    dates = texts(item.labels.get(DATE, "") for item in dataset.items)
    if not (known := sorted(filter(None, dates.tolist()))):
        raise HowsureError(
            f"--after needs each item's date, and {task.name} has none; add a date column, or "
            "name it with --column date=NAME"
        )
    sides = from_date(dates, day, task.name).tolist()
    if "after" not in sides:
        raise HowsureError(f"{task.name} has no item from {day} on; its last is of {known[-1]}")
    return [item for item, side in zip(dataset.items, sides, strict=True) if side == "after"]


def exam_notes(exams: Sequence[Exam], *, exported: bool) -> list[Note]:
    notes: list[Note] = []
    available = {exam.task.name: len(exam.dataset.items) for exam in exams}
    for exam in exams:
        notes += exam.dataset.notes
        if after := exam.request.after:
            available[exam.task.name] = size = len(_from(after, exam.task, exam.dataset))
            message = (
                f"Of {exam.task.name}'s {count(len(exam.dataset.items), 'item')}, only the "
                f"{size:,} that are dated {after} or later are used."
            )
            notes.append(Note("newer-items", message))
    if partial := [exam for exam in exams if len(exam.items) < available[exam.task.name]]:
        sizes = listing(
            f"{len(e.items):,} of {available[e.task.name]:,} in {e.task.name}" for e in partial
        )
        notes.append(Note("sampled", f"This is a random sample of the items: {sizes}."))
    for exam in exams:
        blank = sum(item.references in (None, (), ("",)) for item in exam.items)
        if blank and exam.metrics and not exam.task.may_abstain:
            message = (
                f"{exam.task.name} has an empty reference for {count(blank, 'item')}. They are "
                "scored against it."
            )
            gist = "Some items of {} have an empty reference. They are scored against it."
            notes.append(Note("empty-references", message, Subject(gist, task=exam.task.name)))
        notes += _one_gold(exam)
    if hidden := [exam.task.name for exam in exams if exam.request.split in exam.task.hidden]:
        mend = "" if exported else " Pass --export FILE.zip for a file to submit."
        message = (
            f"The test labels of {listing(hidden, most=3)} are not public, so nothing is scored."
        )
        notes.append(Note("unscored-split", message + mend))
    return notes


def _one_gold(exam: Exam) -> Iterator[Note]:
    """Options that were never shuffled reward a model's liking for a letter."""
    items = exam.dataset.items
    if exam.classes and exam.metrics and exam.has_options and len(items) >= _TOO_MANY_FOR_CHANCE:
        gold, times = Counter(item.references for item in items).most_common(1)[0]
        if gold and times == len(items):
            message = (
                f"Every right answer of {exam.task.name} is {gold[0]}, so a model that leans to "
                "that letter scores well with no skill. Shuffle the options."
            )
            yield Note("constant-reference", message)


def _loaded(task: Task, request: DataRequest) -> Dataset:
    dataset = task.load(request) if callable(task.load) else None
    if not isinstance(dataset, Dataset):
        raise HowsureError(
            f"{task.name}: load must be a function that returns a howsure.Dataset, as "
            "lambda request: howsure.Dataset(items)"
        )
    if not (items := dataset.items):
        raise HowsureError(f"{task.name} has no items")
    name, times = Counter(item.id for item in items).most_common(1)[0]
    if times > 1:
        raise HowsureError(
            f"{task.name} has {times} items with the id {quoted(name)}; give each its own"
        )
    if all(isinstance(metric, str) for metric in task.metrics) and task.metrics:
        return _for_built_in_metrics(task, dataset)
    return dataset


def _for_built_in_metrics(task: Task, dataset: Dataset) -> Dataset:
    """A Python task may give a class as a number, which is then compared as a model writes it."""
    if task.ability == "regress":
        for item in dataset.items:
            try:
                finite = all(math.isfinite(float(gold)) for gold in item.references or ())
            except ValueError:
                finite = False
            if not finite:
                raise HowsureError(f"item {item.id} of {task.name} needs a number as its reference")
    in_words = task.ability in ("classify", "answer", "extract")
    if not in_words or all(type(r) is str for i in dataset.items for r in i.references or ()):
        return dataset
    items = [
        replace(item, references=item.references and tuple(map(as_text, item.references)))
        for item in dataset.items
    ]
    return replace(dataset, items=items)
