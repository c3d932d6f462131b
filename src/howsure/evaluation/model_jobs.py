"""A job whose outputs come from models."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from howsure.core.language import LanguageModel
from howsure.core.model import Failure, Model, Output, Progress, is_served
from howsure.core.notes import Note, RunName
from howsure.core.prompt import Prompt
from howsure.core.task import Item
from howsure.evaluation import failures as failing
from howsure.evaluation.infer import Collector, InferenceOptions
from howsure.evaluation.jobs import Job
from howsure.evaluation.label_mapping import LabelMap
from howsure.evaluation.parse import Outputs
from howsure.evaluation.requests import Answers, spending
from howsure.evaluation.score import ScoredRun
from howsure.models.hf.back_end import weights_of
from howsure.models.hf.divergence import AgainstBaseline
from howsure.models.hf.language_model import LocalModel
from howsure.models.majority import Majority
from howsure.runs.folder import OUTPUTS, package_versions
from howsure.runs.output_store import OutputStore

_KNOWN_BY_CONTENT = ("hf:", "baseline:")
_REQUESTS_TOGETHER = 1 << 16
"""Of several samples, whose requests are all in memory at once."""


@dataclass(kw_only=True)
class ModelJob(Job):
    """Outputs that models are asked for, unless they are stored."""

    label: str
    """The model's. With several prompts, the system's name has the prompt's in it."""
    models: Mapping[str, Sequence[Model]]
    """For each repeat, a model for each sample."""
    prompt: Prompt | None
    """The one whose parser reads the outputs."""
    labels: Mapping[str, LabelMap]
    options: InferenceOptions
    limit_chosen: bool = False
    """Whether the user said how long a reply may be."""
    answers: dict[tuple[str, int], Answers] = field(default_factory=dict)
    """By repeat and sample."""
    only_thinks: bool = False
    """Whether it was given up for that."""
    on_workers: bool = False

    def every_model(self) -> list[tuple[str, int, Model]]:
        return [
            (repeat, sample, model)
            for repeat, models in self.models.items()
            for sample, model in enumerate(models)
        ]

    @property
    def first_model(self) -> Model:
        return next(iter(self.models.values()))[0]

    @property
    def failures(self) -> Mapping[str, Failure]:
        return {k: v for answers in self.answers.values() for k, v in answers.failures.items()}

    @cached_property
    def _identities(self) -> list[dict[str, Any]]:
        return [
            {"repeat": repeat, **model.identity(), "fingerprint": model.fingerprint()}
            for repeat, _, model in self.every_model()
        ]

    @cached_property
    def store(self) -> OutputStore | None:
        prepared, models = self.prepared, [model for _, _, model in self.every_model()]
        how = [self.asked_with(), prepared.description["data"]["hash"]]
        return self.options.store_for(self.folder, models, [i.id for i in prepared.items], how)

    def asked_with(self) -> Any:
        """As JSON, all that makes an item's requests."""
        return self.prompt and self.prompt.description()

    def description(self) -> dict[str, Any]:
        return {**super().description(), "models": self._identities, "packages": package_versions()}

    def collector(self, repeat: str, model: Model) -> Collector:
        return Collector(
            model=model,
            task=self.prepared.task,
            options=self.options,
            store=self.store,
            label=self.label,
            repeat=repeat,
            price=self.price,
            needs_answers=self._needs_answers,
        )

    @property
    def _needs_answers(self) -> bool:
        return self.failed != "wrong" and not all(spec.is_usage for spec in self.prepared.specs)

    def start(self) -> None:
        if self.store:
            self.store.begin()

    def finish(self) -> None:
        if self.store:
            self.store.finish()

    def infer(self, following: Job | None) -> Note | None:
        self.begin()
        if not self.prepared.layout.stopped_early:  # which has asked for its items already
            then = following.first_model if isinstance(following, ModelJob) else None
            self.ask(self.prepared.items, self.options.progress, then)
        if not (why := self.obstacle()):
            return None
        if self.only_thinks:
            return failing.cut_note(self.who, why)
        return self._unfinished(why, has_ways_on=self.failed == "retry")

    def ask(self, items: Sequence[Item], progress: Progress | None, then: Model | None) -> None:
        """A model stays in memory only while it is the one that is needed next."""
        task, turns = self.prepared.task, list(self._samples_together(len(items)))
        following = [*(models[0] for _, _, models in turns[1:]), then]
        with self.store.writing() if self.store else nullcontext():
            for (repeat, first, models), next_model in zip(turns, following, strict=True):
                samples = f"sample{'s from' * (len(models) > 1)} {first + 1}" if first else ""
                heading = " ".join(filter(None, (self.system, task.name, repeat, samples)))
                collector = self.collector(repeat, models[0])
                found = collector.collect_samples(models, items, heading, progress)
                for sample, answers in enumerate(found, first):
                    self.answers.setdefault((repeat, sample), Answers()).add(answers)
                given_up = any(len(a.outputs) + len(a.failures) < len(items) for a in found)
                self.only_thinks = given_up and collector.only_thinks()
                self.release_unless(None if given_up else next_model, models[0])
                if found[0].fatal:
                    raise found[0].fatal
                if found[0].stopped or given_up:
                    return

    @property
    def weights(self) -> object | None:
        """What its first model loads from a checkpoint, if anything."""
        engine = self.first_model.engine
        return self._in_memory(self.first_model) if weights_of(engine) else None

    def _in_memory(self, model: Model) -> object:
        """Each of a cluster's engines has its own copy of the weights."""
        return model.engine if self.on_workers else weights_of(model.engine) or model.engine

    def release_unless(self, following: Model | None, model: Model | None = None) -> None:
        """Free what a model has loaded, by default the first, unless the following one needs it."""
        model = model or self.first_model
        if not (following and self._in_memory(following) is self._in_memory(model)):
            model.release()

    @property
    def is_held_up(self) -> bool:
        """Whether what it was asked so far gives no score."""
        return bool(self.obstacle() or (self.failures and self.failed == "retry"))

    def _samples_together(self, items: int) -> Iterator[tuple[str, int, Sequence[Model]]]:
        """Each repeat's models, from some sample on. A local model's share their prompts."""
        is_local = isinstance(self.first_model.engine, LocalModel)
        size = max(1, _REQUESTS_TOGETHER // max(1, items)) if is_local else 1
        for repeat, models in self.models.items():
            for first in range(0, len(models), size):
                yield repeat, first, models[first : first + size]

    def obstacle(self) -> str | None:
        """Why it cannot be scored, whatever becomes of its failures."""
        all_answers, size = self.answers.values(), len(self.prepared.items)
        if stopped := next((answers.stopped for answers in all_answers if answers.stopped), None):
            return str(stopped)
        if self.only_thinks:
            return "its first replies all ran out of tokens before any answer"
        if any(len(answers.outputs) + len(answers.failures) < size for answers in all_answers):
            return f"it answered nothing, and {failing.failed_on(self.failures)}"
        is_empty = not (self.graded.items and any(answers.outputs for answers in all_answers))
        return f"it {failing.failed_on(self.failures)}" if is_empty else None

    def withheld(self, scored: ScoredRun) -> tuple[str, Note] | None:
        if self.failures and self.failed == "retry":
            why = f"it {failing.failed_on(self.failures)}"
            return why, self._unfinished(why, has_ways_on=True)
        if not self._needs_answers:
            return None
        by_parser = is_served(self._identities[0]) and not self.limit_chosen
        predictions = scored.predictions.by_repeat
        return failing.mostly_cut(self.who, self.outputs(), predictions, by_parser=by_parser)

    def _unfinished(self, why: str, *, has_ways_on: bool) -> Note:
        resumes = bool(self.folder) and all(model["fingerprint"] for model in self._identities)
        lasting = sum(failure.permanent for failure in self.failures.values())
        return failing.unfinished_note(
            self.who, why, resumes=resumes, lasting=lasting, has_ways_on=has_ways_on
        )

    def _samples(self, repeat: str) -> list[Answers]:
        return [self.answers[repeat, sample] for sample in range(len(self.models[repeat]))]

    def outputs(self) -> Mapping[str, Outputs]:
        ids = [item.id for item in self.graded.items]

        def of_sample(answers: Answers) -> Sequence[Output]:
            stand_ins = {k: failing.failed_output(v) for k, v in answers.failures.items()}
            return answers.outputs.pick(ids, stand_ins)

        return {
            repeat: Outputs(
                list(map(of_sample, self._samples(repeat))),
                self.labels.get(repeat),
                self.prompt,
                constant=isinstance(self.first_model.engine, Majority),
            )
            for repeat in self.models
        }

    def result_notes(self) -> Iterator[Note]:
        if (failures := self.failures) and self.failed != "retry":
            yield failing.failures_note(self.who, failures, self.failed, len(self.prepared.items))
        scores = any(prompt.continuation for prompt in self.prepared.task.prompts.values())
        is_prompted = isinstance(self.first_model.engine, LanguageModel)
        if scores and is_prompted and self.prompt and not self.prompt.continuation:
            yield _not_scored(RunName(self.system))
        samples = len(next(iter(self.models.values())))
        if samples > 1 and not self.prepared.grades_samples:
            gist = f"The majority answer of {samples:,} samples is scored for {{}}."
            yield self.who.note("majority-vote", f"{gist} --metric pass@1 gives their mean.")
        if self.store:
            is_named = not str(self._identities[0].get("spec")).startswith(_KNOWN_BY_CONTENT)
            is_timed = self.prepared.is_timed
            yield from self.store.result_notes(self.who, is_named=is_named, is_timed=is_timed)

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        if self.store:
            yield from self.store.progress_notes(self.who)

    def save(self, scored: ScoredRun, withheld: str) -> None:
        if self.folder:
            keys = {r: [answers.keys for answers in self._samples(r)] for r in self.models}
            self._write(scored, keys, withheld)

    def account(self, scored: ScoredRun | None) -> dict[str, Any]:
        return {
            "system": self.system,
            "task": self.prepared.task.name,
            "folder": str(self.folder.path) if self.folder else None,
            **spending(list(self.answers.values()), self.price),
        }


def _not_scored(who: RunName) -> Note:
    gist = (
        "The usual figure scores each continuation, and is not comparable with that of a model "
        "that is asked to name its answer: {}. --prompt lettered asks every model so, and "
        "echo=true has vLLM or SGLang score."
    )
    return who.note("lettered-prompt", gist)


def check_servers(jobs: Sequence[ModelJob]) -> None:
    """Find a server that cannot score before the jobs ahead of it are paid for.

    One that has answered before is not asked, so that a finished run repeats without it.
    """
    for job in jobs[1:]:
        is_begun = job.folder and (job.folder.path / OUTPUTS).exists() and not job.options.fresh
        if is_served(job.first_model.identity()) and not is_begun:
            from howsure.models.openai.client import ApiModel

            if isinstance(engine := job.first_model.engine, ApiModel):
                with job.options.limiter.asking(job.price):
                    engine.check_server()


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
        for engine in {id(m.engine): m.engine for j in jobs for *_, m in j.every_model()}.values():
            if isinstance(engine, LocalModel | AgainstBaseline):
                engine.move_to(workers)
        for job in jobs:
            job.on_workers = True
            job.models = {
                repeat: [RemoteModel(model, engines) for model in samples]
                for repeat, samples in job.models.items()
            }
        yield
