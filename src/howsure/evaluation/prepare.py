"""Preparing a task: loading and sampling its items, and building its metrics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from howsure.analysis.temporal_split import from_date
from howsure.applications.cases import CONVERSATION, Case
from howsure.benchmarks import structured_items
from howsure.core.arrays import distinct, texts
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, NoDataError, listing
from howsure.core.harness import is_task
from howsure.core.item_columns import ItemColumns, references_of
from howsure.core.metric import Metric
from howsure.core.notes import Note, RunName
from howsure.core.options import Options
from howsure.core.prompt import OPTION, OWN, Prompt, lettered, placeholders
from howsure.core.scores import Layout
from howsure.core.structured_types import STRUCTURED, Structured
from howsure.core.task import EXAMPLES, DataRequest, Dataset, Item, Task
from howsure.core.values import digest
from howsure.evaluation import task_data
from howsure.evaluation.sampling import sample
from howsure.io.dates import DATE
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.metrics.custom import reads_item, reads_references
from howsure.metrics.pass_at_k import MEAN_ACCURACY, USUAL_K, PassAtK
from howsure.metrics.registry import MetricLike, MetricSpec
from howsure.metrics.usage import LATENCY
from howsure.runs.folder import STOPPED_EARLY
from howsure.runs.predictions import Predictions


class _Data(dict[str, Any]):
    """A description of the data whose `hash` waits until it is asked for, as it is slow."""

    unhashed: Sequence[Item]

    def __missing__(self, key: str) -> str:
        if key != "hash":
            raise KeyError(key)
        rows = [
            [item.id, item.doc_hash] if item.doc_hash else [item.id, item.inputs, item.references]
            for item in self.unhashed
        ]
        return self.setdefault(key, digest(rows))  # type: ignore[no-any-return]

    def whole(self) -> dict[str, Any]:
        return {**self, "hash": self["hash"]}


@dataclass(frozen=True, kw_only=True)
class PreparedTask:
    """A task with its items loaded and its metrics chosen."""

    task: Task
    request: DataRequest
    dataset: Dataset
    items: Sequence[Item]
    """The dataset's items, or the sample of them that `--limit` took."""
    layout: Layout
    specs: Sequence[MetricSpec]
    context: MetricContext

    @cached_property
    def metrics(self) -> list[Metric]:
        """Empty where the labels are not public."""
        hidden = self.request.split in self.task.hidden
        return [] if hidden else registry.build(self.specs, self.context)

    @property
    def classes(self) -> Classes | None:
        """The classes that predictions are mapped to, if they are."""
        return self.context.classes if self.task.type.predicts == "class" else None

    @property
    def runs_code(self) -> bool:
        return self.task.type.predicts == "program"

    @property
    def scores_documents(self) -> bool:
        """Whether the model is given whole texts to score, and no prompt."""
        return self.task.type.predicts == "loss"

    @property
    def takes_json(self) -> bool:
        """Whether a list or an object in a table is one prediction."""
        return self.task.type.predicts == "json" or any(s.takes == "json" for s in self.specs)

    @property
    def reads_whole_values(self) -> bool:
        """Whether a dict that a function returns is its prediction, and not only its `answer`."""
        is_plain = self.task.type.predicts in ("text", "class", "number")
        takes_any = any(spec.takes in (None, "json") and not spec.is_usage for spec in self.specs)
        return takes_any or not (is_plain and self.specs) or self.task.type.has_own_parser

    @property
    def has_checks(self) -> bool:
        """Whether its cases' checks are to be run, as a metric counts them."""
        return self.grades_samples and bool(getattr(self.items[0], "checks", ()))

    @property
    def reads_probabilities(self) -> bool:
        return any(spec.takes == "probabilities" for spec in self.specs)

    @property
    def ranks_only(self) -> bool:
        """Whether any scores serve in place of probabilities, as only their order counts."""
        return all(spec.source == "auroc" or spec.is_usage for spec in self.specs)

    @property
    def reads_references(self) -> bool:
        """Where there are checks, `pass@k` counts those."""
        by_checks = self.task.type.converses and getattr(self.items[0], "checks", True)
        metrics = (m for m in self.metrics if not (by_checks and isinstance(m, PassAtK)))
        return any(map(reads_references, metrics))

    @property
    def reads_usage(self) -> bool:
        """Whether a metric needs the outputs' time or tokens."""
        return any(spec.is_usage for spec in self.specs)

    @property
    def is_timed(self) -> bool:
        return any(spec.is_usage and spec.source == LATENCY for spec in self.specs)

    @property
    def keeps_fields(self) -> bool:
        """Whether the run must keep the items' rows, as a metric reads them."""
        return any(map(reads_item, self.metrics))

    @property
    def input_names(self) -> tuple[str, ...]:
        """What a prompt calls an item's inputs."""
        size = len(self.items[0].inputs)
        return self.dataset.inputs or tuple(f"input{number}" for number in range(1, size + 1))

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
        name = self.task.name
        name = name.replace(":", "/", 1) if is_task(name) else name
        return name + split + (STOPPED_EARLY if self.layout.stopped_early else "")

    @property
    def grades_samples(self) -> bool:
        """Whether a metric counts each sample of an item, and not only their majority answer."""
        return any(spec.takes == "program" for spec in self.specs)

    def compares_math(self, prompt: Prompt | None) -> bool:
        """Whether answers that this prompt reads are compared by their value as maths."""
        return "math" in (self.task.type.parser, prompt and prompt.parser)

    def named_inputs(self, item: Item) -> dict[str, Any]:
        return dict(zip(self.input_names, item.inputs, strict=True))

    def training_set(self, purpose: str) -> Dataset:
        """The split that examples come from. One table given as `--data` holds no other."""
        task, request = self.task, self.request
        one_table = request.data is not None and not (request.path and request.path.is_dir())
        if request.examples is not None:
            request = replace(request, data=request.examples)
        elif self.dataset.own_examples:
            return replace(self.dataset, items=self.dataset.own_examples)
        elif task.example_split not in (*task.splits, EXAMPLES) or one_table:
            raise NoDataError(f"{task.name} has no {task.example_split} split here for {purpose}")
        try:
            return task_data.load(task, replace(request, split=task.example_split, labels=()))
        except NoDataError as error:
            raise NoDataError(f"{error}, for {purpose}") from None

    def with_items(self, items: Sequence[Item]) -> Self:
        """With only these, and without hashing the data again."""
        prepared = replace(self, items=items)
        sizes = {"items": len(items), "items_planned": len(self.items)}
        vars(prepared)["description"] = self.description | sizes
        return prepared

    def with_samples(self, samples: int, *, metrics_chosen: bool) -> Self:
        """With this many samples of each problem. Unasked, it gets the usual metrics of those."""
        prepared, usual = self, list[MetricLike]()
        if self.has_checks:
            usual += [*self.task.metrics, f"pass^{samples}"] if samples > 1 else []
        elif self.task.metrics == ("pass@1",):
            usual += [f"pass@{k}" for k in USUAL_K if k <= samples]
        elif self.task.metrics == (MEAN_ACCURACY,) and samples > 1:
            usual += [MEAN_ACCURACY, f"pass@{samples}", "majority"]
        if usual and not metrics_chosen:
            gated = [spec for spec in self.specs if spec.is_usage and spec.name not in usual]
            prepared = replace(self, specs=[*registry.choose(usual), *gated])
        for metric in prepared.metrics:
            if isinstance(metric, PassAtK):
                metric.check(samples)
        return prepared

    def prompted_with(self, system: str, prompt: Prompt | None) -> Self:
        """With only the metrics that this prompt's outputs serve."""
        if not (prompt and prompt.continuation):
            return self.without_logprobs(system)
        self.check_normalised([prompt])
        return self

    def check_normalised(self, prompts: Iterable[Prompt]) -> None:
        """Refuse `accuracy_norm` if some of the prompts score a text, and none the option."""
        scored = [prompt.continuation for prompt in prompts if prompt.continuation]
        is_asked = any(spec.built_in and spec.source == "accuracy_norm" for spec in self.specs)
        if is_asked and self.classes and scored and OPTION not in placeholders(*scored):
            raise HowsureError(
                f"accuracy_norm divides by an option's length, and the prompt of {self.task.name} "
                "scores the text after the option; use --metric accuracy"
            )

    def without_logprobs(self, system: str) -> Self:
        """With only the metrics that need no scored continuations."""
        kept = [spec for spec in self.specs if not spec.reads_logprobs]
        if self.specs and not kept:
            raise HowsureError(
                f"{self.specs[0].name} needs the log-probabilities of continuations, and {system} "
                f"has none on {self.task.name}; use --metric accuracy"
            )
        return self if len(kept) == len(self.specs) else replace(self, specs=kept)

    def without_probabilities(self, system: str) -> tuple[Self, list[Note]]:
        """With only the metrics that need none, and a note of the others."""
        kept = [spec for spec in self.specs if spec.takes != "probabilities"]
        if not (names := listing(spec.name for spec in self.specs if spec not in kept)):
            return self, []
        if not kept:
            raise HowsureError(
                f"{names} needs a probability for each class, and {system} has none on "
                f"{self.task.name}; give columns p0, p1, …, a list, a classifier, or scored choices"
            )
        gist = f"With no probabilities of the classes, there is no {names} for {{}}."
        return replace(self, specs=kept), [self.who(system, "").note("no-probabilities", gist)]

    def who(self, system: str, repeat: str) -> RunName:
        return RunName(system, self.task.name, repeat)

    def predictions(self, system: str, by_repeat: Mapping[str, Sequence[Any]]) -> Predictions:
        return Predictions(
            system=system,
            task=self.task.name,
            items=self.items,
            by_repeat=by_repeat,
            kind=self.task.type.predicts,
            layout=self.layout,
            context=self.context,
            specs=self.specs,
        )

    @cached_property
    def description(self) -> dict[str, Any]:
        """What run.json records of the task."""
        data = _Data(origin=self.dataset.origin, items=len(self.dataset.items))
        data.unhashed, day = self.dataset.items, self.request.after
        return {
            "task_version": self.task.version,
            "predictions": self.task.type.predicts,
            "data": data if isinstance(data.unhashed, ItemColumns) else data.whole(),
            "items": len(self.items),
            "inputs": list(self.dataset.inputs),
            **({"converses": True} if self.task.type.converses else {}),
            **({"dated_items": len(dated_from(day, self.task, self.dataset))} if day else {}),
        }


def prepare(
    task: Task,
    request: DataRequest,
    options: Options,
    *,
    limit: int | None = None,
    positive: str | None = None,
    flags: Mapping[str, Any] | None = None,
) -> PreparedTask:
    """`flags` are the command's options for metrics."""
    specs = registry.choose(task.metrics)
    if task.ability == "json" and (kind := registry.list_kind(specs)):
        task = replace(task, ability=STRUCTURED[kind])
    specs = [spec.for_predictions(task.type.predicts) for spec in specs]
    file = request.path.name.lower() if request.path and request.path.is_file() else ""
    says_train = file.startswith("train") and "train" in task.splits
    split = task.split_named(request.split or ("train" if says_train else None))
    request = replace(request, split=split, seed=options.seed)
    dataset = task_data.with_labels(
        task_data.load(task, request), [*request.labels, *_layout_labels(task.layout)]
    )
    if isinstance(dataset.items, list | tuple) and isinstance(dataset.items[0], Case):
        metrics = task.metrics if dataset.metrics is None else dataset.metrics
        task = replace(task, ability=CONVERSATION, in_words=True, metrics=metrics)
        specs = registry.choose(task.metrics)
    specs = _with_gated_usage(specs, options)
    task_data.check_ids(task, dataset.items)
    task_data.check_metrics(task, specs, dataset.items)
    takes = {spec.takes for spec in specs if not spec.is_usage}
    if isinstance(task.type, Structured):
        kind_of_lists, dataset = structured_items.standard(task.type, dataset)
        task = replace(task, ability=kind_of_lists)
    elif takes and not takes & {None, "json"}:
        dataset = task_data.with_canonical_references(task, dataset)
    classes = dataset.classes
    if task.type.predicts == "class" and classes is None:
        classes = Classes.of(label for item in dataset.items for label in item.references or ())
    if classes and positive:
        classes = replace(classes, positive=positive)
    sizes = {size or 1 for size in set(map(len, distinct(references_of(dataset.items))))}
    labels = dataset.items[0].labels
    layout = replace(task.layout, split=split or None)
    if isinstance(task.type, Structured) and layout.unit == Layout.unit:
        layout = replace(layout, unit=task.type.unit)
    if task.card:  # a copy of a benchmark may lack the column that clusters its items
        layout = replace(layout, cluster=layout.cluster if layout.cluster in labels else None)
    layout = options.applied_to(layout, labels)
    strata = next((name for name in (layout.strata, *options.by) if name in labels), None)
    dated = dataset.items if request.after is None else dated_from(request.after, task, dataset)
    return PreparedTask(
        task=task,
        request=request,
        dataset=dataset,
        items=sample(dated, limit, options.seed, strata),
        layout=layout,
        specs=specs,
        context=MetricContext(
            classes=classes, references=min(sizes) if len(sizes) == 1 else None, flags=flags or {}
        ),
    )


def _with_gated_usage(specs: list[MetricSpec], options: Options) -> list[MetricSpec]:
    """A ceiling on latency, tokens or cost brings in that metric, and so does a curve."""
    names = {options.x, *(floor.metric for floor in options.floors)} - {s.name for s in specs}
    return specs + registry.choose([name for name in registry.USAGE if name in names])


def check_metric_options(
    tasks: Sequence[PreparedTask], positive: str | None, flags: Mapping[str, Any]
) -> None:
    """Refuse an option that no metric reads, and a metric that cannot be built, before any work."""
    specs = [spec for prepared in tasks for spec in prepared.specs]
    if positive and not any(s.source == "f1" or s.takes == "probabilities" for s in specs):
        raise HowsureError(
            "--positive changes nothing here, as it is for f1 and probabilities; leave it out"
        )
    registry.check_flags(flags, specs)
    for prepared in tasks:
        _ = prepared.metrics


def _layout_labels(layout: Layout) -> list[str]:
    return [name for name in (layout.cluster, layout.strata, *layout.slices) if name]


def dated_from(day: str, task: Task, dataset: Dataset) -> list[Item]:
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
