"""A job whose outputs come from models: asking them, and what a dry run says of that."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from howsure.core.errors import count, quoted
from howsure.core.model import Model, Progress, every_call
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.core.task import Item
from howsure.evaluation.infer import Answers, collect, has_later_requests, spending, unanswered
from howsure.evaluation.jobs import Job
from howsure.evaluation.label_mapping import LabelMap
from howsure.evaluation.parse import Outputs
from howsure.evaluation.score import ScoredRun
from howsure.evaluation.sections import DryRunSection
from howsure.models.hf.models import SavedModel
from howsure.models.majority import Majority
from howsure.models.prompting import Prompted
from howsure.report.result import Result
from howsure.runs.folder import OUTPUTS, package_versions
from howsure.runs.predictions import Keys


@dataclass(kw_only=True)
class ModelJob(Job):
    """Outputs that models are asked for, unless the folder's journal has them."""

    models: Mapping[str, Sequence[Model]]
    """For each repeat, a model for each sample."""
    prompt: Prompt | None
    """The one whose parser reads the outputs."""
    labels: Mapping[str, LabelMap]
    answers: dict[tuple[str, int], Answers] = field(default_factory=dict)
    """By repeat and sample."""

    def _every_model(self) -> list[tuple[str, int, Model]]:
        return [
            (repeat, sample, model)
            for repeat, models in self.models.items()
            for sample, model in enumerate(models)
        ]

    @property
    def first_model(self) -> Model:
        return next(iter(self.models.values()))[0]

    @property
    def failures(self) -> list[tuple[str, str]]:
        return [failure for answers in self.answers.values() for failure in answers.failures]

    def description(self) -> dict[str, Any]:
        models = [
            {"repeat": repeat, **model.identity(), "fingerprint": model.fingerprint()}
            for repeat, _, model in self._every_model()
        ]
        return {**super().description(), "models": models, "packages": package_versions()}

    def infer(self, fresh: bool, progress: Progress | None, following: Job | None) -> Note | None:
        self.begin()
        if not self.prepared.layout.stopped_early:  # which has asked for its items already
            then = following.first_model if isinstance(following, ModelJob) else None
            self.ask(self.prepared.items, fresh, progress, then)
        return self._unfinished() if self.failures else None

    def begin(self) -> None:
        if self.folder:
            prepared = self.prepared
            self.folder.begin(self.description(), prepared.items, fields=prepared.keeps_fields)

    def ask(
        self, items: Sequence[Item], fresh: bool, progress: Progress | None, then: Model | None
    ) -> None:
        """A model stays in memory only while it is the one that is needed next."""
        task, models = self.prepared.task, self._every_model()
        following = [*(model for _, _, model in models[1:]), then]
        with self.folder.journal() if self.folder else nullcontext() as journal:
            for (repeat, sample, model), next_model in zip(models, following, strict=True):
                names = self.system, task.name, repeat, f"sample {sample + 1}" if sample else ""
                answers = collect(
                    model,
                    task,
                    items,
                    journal=journal,
                    repeat=repeat,
                    fresh=fresh,
                    progress=progress,
                    label=" ".join(filter(None, names)),
                )
                self.answers.setdefault((repeat, sample), Answers()).add(answers)
                if not (next_model and next_model.engine is model.engine):
                    model.release()

    def _samples(self, repeat: str) -> list[Answers]:
        return [self.answers[repeat, sample] for sample in range(len(self.models[repeat]))]

    def outputs(self) -> Mapping[str, Outputs]:
        items = self.prepared.items
        return {
            repeat: Outputs(
                [[answers.outputs[item.id] for item in items] for answers in self._samples(repeat)],
                self.labels.get(repeat),
                self.prompt,
                constant=isinstance(self.first_model.engine, Majority),
            )
            for repeat in self.models
        }

    def save(self, scored: ScoredRun) -> None:
        if self.folder:
            keys: Keys = {r: [answers.keys for answers in self._samples(r)] for r in self.models}
            description = {**self.description(), **scored.account}
            scored.predictions.save(self.folder, description, scored.scores, keys)

    def account(self, scored: ScoredRun | None) -> dict[str, Any]:
        all_answers = self.answers.values()
        calls = every_call(output for answers in all_answers for output in answers.outputs.values())
        return {
            "system": self.system,
            "task": self.prepared.task.name,
            "folder": str(self.folder.path) if self.folder else None,
            **spending(calls, sum(answers.reused for answers in all_answers)),
        }

    def _unfinished(self) -> Note:
        item_id, reason = self.failures[0]
        mend = "starts over, unless the model has a version"
        if self.folder and all(model.fingerprint() for _, _, model in self._every_model()):
            mend = "retries only what is missing"
        failed = count(len({name for name, _ in self.failures}), "item")
        return Note(
            "incomplete",
            f"{self.system} on {self.prepared.task.name} is not scored, as it failed on {failed}, "
            f"such as {quoted(item_id)}: {reason}. The same command {mend}.",
        )

    def preview(self, fresh: bool) -> dict[str, Any]:
        """What a run would ask, with nothing loaded but a tokenizer, and nothing written."""
        prepared, first = self.prepared, self.first_model
        cluster, main = prepared.layout.cluster, next(iter(prepared.metrics), None)
        shots, varies = None, not isinstance(first, SavedModel | Majority)
        if isinstance(first, Prompted):
            shots, varies = first.builder.prompt.shots, first.varies
        preview: dict[str, Any] = {
            "system": self.system,
            "task": prepared.task.name,
            "folder": str(self.folder.path) if self.folder else None,
            "data": prepared.description["data"],
            "items": len(prepared.items),
            "clusters": len({i.labels.get(cluster) for i in prepared.items}) if cluster else None,
            "binary": bool(main and main.binary),
            "percent": bool(main and main.percent),
            "repeats": len(self.models),
            "shots": shots,
            "varies": varies,
            "requests": 0,
            "stored": 0,
        }
        journal = self.folder.path / OUTPUTS if self.folder and not fresh else None
        counted: set[str] = set()
        for _, _, model in self._every_model():
            lacking, stored = unanswered(model, prepared.task, prepared.items, journal)
            requests = [request for key, request in lacking.items() if key not in counted]
            if model.fingerprint():
                counted.update(lacking)
            preview["requests"] += len(requests)
            preview["stored"] += stored + len(lacking) - len(requests)
            estimate = model.preview(requests) if requests else {}
            for key, value in estimate.items():
                if key.endswith("tokens"):
                    preview[key] = preview.get(key, 0) + value
                else:
                    preview.setdefault(key, value)
        return preview


def preview(jobs: Sequence[ModelJob], notes: Sequence[Note], *, fresh: bool) -> Result:
    """`--dry-run`."""
    notes = list(notes)
    for job in jobs:
        task = job.prepared.task
        items = job.prepared.items if task.type.has_own_requests else ()
        if any(has_later_requests(job.first_model, task, item) for item in items):
            message = (
                f"{task.name} makes further requests that depend on the replies. Only each item's "
                "next one is counted."
            )
            notes.append(Note("later-requests", message))
    section = DryRunSection([job.preview(fresh) for job in jobs])
    return Result(notes=tuple(notes), sections=(section,))


@contextmanager
def on_cluster(jobs: Sequence[ModelJob], scheduler: Any) -> Iterator[None]:
    """Have the jobs' models answer on a Dask cluster, if one is named."""
    if scheduler is None:
        yield
        return
    from howsure.models.dask_proxy import Engines, RemoteModel
    from howsure.parallel.dask_cluster import connect_cluster

    with connect_cluster(scheduler) as workers:
        engines = Engines(workers)
        for job in jobs:
            job.models = {
                repeat: [RemoteModel(model, engines) for model in samples]
                for repeat, samples in job.models.items()
            }
        yield
