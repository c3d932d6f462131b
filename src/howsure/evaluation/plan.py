"""Planning a run: a job for each system, task and prompt, checked before any model is asked."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from howsure.core.errors import HowsureError, listing
from howsure.core.language import LanguageModel
from howsure.core.limiter import Price
from howsure.core.model import Model
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.core.structured_types import Structured
from howsure.core.task import EXAMPLES, Task
from howsure.core.task_types import TaskType
from howsure.evaluation.application_plan import check_application
from howsure.evaluation.infer import InferenceOptions, no_price
from howsure.evaluation.label_mapping import LabelMap, LabelRules
from howsure.evaluation.model_jobs import ModelJob
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.prompts import (
    PromptChoice,
    check_golds,
    check_options_shown,
    check_requests,
    chosen_prompt,
    prompted,
    reading_prompt,
)
from howsure.metrics.usage import COST
from howsure.models.functions import FunctionModel
from howsure.models.hf.back_end import Checkpoints
from howsure.models.hf.divergence import AgainstBaseline
from howsure.models.hf.language_model import LocalModel
from howsure.models.majority import Majority
from howsure.models.options import GenerationOptions
from howsure.models.prompting import DocumentScorer, Prompted
from howsure.models.registry import AnyModel, System
from howsure.runs.folder import RunFolder

_SEEDS_ONLY = ("repeats", "model_seed")
"""The options of generation that any model takes."""
_FLATTERED = Note(
    "majority-from-scored-split",
    "Where there is no training split to read, baseline:majority takes its answer from the scored "
    "split, which can only flatter it.",
)


def _takes_samples(model: AnyModel, prepared: PreparedTask) -> bool:
    """An application may vary by itself, so it is called again for each sample."""
    return isinstance(model, FunctionModel) and prepared.task.type.converses


class OwnJobs(TaskType, ABC):
    """The type of a task that another tool prompts for and grades, and so needs its own job."""

    @abstractmethod
    def job(self, planner: "Planner", system: System, prepared: PreparedTask) -> ModelJob: ...


@dataclass(frozen=True, kw_only=True)
class Planner:
    prompts: Mapping[str, PromptChoice]
    generation: GenerationOptions
    rules: LabelRules
    out: str | Path | None
    inference: InferenceOptions
    baseline: System | None = None
    """The system that `kl` and `top1_agreement` are measured against."""

    def options_of(self, system: System) -> GenerationOptions:
        return replace(self.generation, **system.generation)

    def models_of(self, system: System, task: Task, *, prompted: bool) -> dict[str, AnyModel]:
        """By seed, which its checkpoints or `--repeats` may give, but not both."""
        by_seed = system.models(task, prompted=prompted)
        if len(by_seed) > 1 and self.options_of(system).repeats > 1:
            raise HowsureError(
                f"{system.name} has a checkpoint for each seed already; leave out --repeats"
            )
        return by_seed

    def beside_baseline(
        self, system: System, prepared: PreparedTask, seed: str, model: LanguageModel
    ) -> LanguageModel:
        """The model with the baseline of its seed, if a metric needs that."""
        if not (names := [spec.name for spec in prepared.specs if spec.is_divergence]):
            return model
        if self.baseline is None:
            raise HowsureError(
                f"{names[0]} needs two models; give the baseline as the first --model"
            )
        by_seed = self.baseline.models(prepared.task, prompted=False)
        if (baseline := by_seed.get("") or by_seed.get(seed)) is None:
            raise HowsureError(
                f"for {names[0]}, each checkpoint of {system.name} needs the one of its seed in "
                f"{self.baseline.name}; give both the same seeds, or one checkpoint as the baseline"
            )
        if isinstance(model, LocalModel) and isinstance(baseline, LocalModel):
            return AgainstBaseline(model, baseline, self.baseline.name)
        other = self.baseline if isinstance(model, LocalModel) else system
        raise HowsureError(
            f"{names[0]} needs the whole next-token distribution, which only a causal hf: model "
            f"gives, and {other.name} is none; use --metric perplexity"
        )

    def plan(
        self, systems: Sequence[System], tasks: Sequence[PreparedTask], baseline: str | None
    ) -> tuple[list[ModelJob], list[Note]]:
        # A baseline that is unknown is refused once the jobs have their names.
        named = [system for system in systems if system.name == baseline] or systems
        planner = replace(self, baseline=named[0] if len(systems) > 1 else None)
        jobs = [
            job
            for system in systems
            for prepared in tasks
            for job in planner._jobs(system, prepared, alone=len(systems) == 1)
        ]
        self.rules.check_used()
        if not jobs:
            raise HowsureError("name a model, such as --model hf:NAME")
        unseeded = replace(self.generation, repeats=1, model_seed=0)
        if all(_takes_samples(job.first_model, job.prepared) for job in jobs):
            unseeded = replace(unseeded, samples=1)
        has_language_model = any(isinstance(job.first_model.engine, LanguageModel) for job in jobs)
        if not has_language_model and (self.prompts or unseeded != GenerationOptions()):
            raise HowsureError(
                "--prompt, --shots, --samples and the decoding options are for language models, "
                "and there is none"
            )
        places = [(job.system.casefold(), job.prepared.task.name) for job in jobs]
        for job, place in zip(jobs, places, strict=True):  # some disks ignore letter case
            if places.count(place) > 1:
                raise HowsureError(
                    f"two models are called {job.system}; name each with LABEL= in front"
                )
        baselines = (job.first_model for job in jobs if isinstance(job.first_model, Majority))
        return jobs, [_FLATTERED] if any(b.from_scored_split for b in baselines) else []

    def _jobs(self, system: System, prepared: PreparedTask, *, alone: bool) -> Iterator[ModelJob]:
        task, options = prepared.task, self.options_of(system)
        if isinstance(task.type, OwnJobs):
            yield task.type.job(self, system, prepared)
            return
        if prepared.scores_documents and not isinstance(system.source, Checkpoints | LanguageModel):
            raise HowsureError(f"{task.name} needs a causal hf: model, and {system.name} is none")
        by_seed = self.models_of(system, task, prompted=bool(self.prompts))
        language_models = {s: m for s, m in by_seed.items() if isinstance(m, LanguageModel)}
        if not language_models:
            yield self._unprompted(system, prepared, by_seed)
        elif prepared.scores_documents:
            language_models = {seed: m.as_scorer() for seed, m in language_models.items()}
            if self.prompts or options.repeats > 1:
                raise HowsureError(
                    f"{task.name} has no prompt or sampling; leave out --prompt and --repeats"
                )
            scorers = {
                seed: [
                    DocumentScorer(self.beside_baseline(system, prepared, seed, m), options.stride)
                ]
                for seed, m in language_models.items()
            }
            yield self.job(system, system.name, prepared, scorers, None)
        elif len(self.prompts) <= 1:
            choice = next(iter(self.prompts.values()), None)
            yield self._prompted(system, system.name, prepared, language_models, choice)
        else:
            for label, choice in self.prompts.items():
                name = label if alone else f"{system.name}/{label}"
                yield self._prompted(system, name, prepared, language_models, choice)

    def _unprompted(
        self, system: System, prepared: PreparedTask, by_seed: Mapping[str, AnyModel]
    ) -> ModelJob:
        options = self.options_of(system)
        is_sampled = all(_takes_samples(model, prepared) for model in by_seed.values())
        taken = (*_SEEDS_ONLY, "samples") if is_sampled else _SEEDS_ONLY
        if unused := [name for name in system.generation if name not in taken]:
            raise HowsureError(
                f"{listing(unused)} is for a language model with a prompt, and {system.name} is "
                "none; leave it out"
            )
        models = {
            seed: [self._fitted(prepared) if isinstance(model, Majority) else model]
            for seed, model in by_seed.items()
            if isinstance(model, Model)
        }
        if options.samples > 1 and prepared.runs_code:
            raise HowsureError(
                f"{system.name} needs a prompt to draw --samples; pass --prompt complete"
            )
        if options.samples > 1 and is_sampled and isinstance(system.source, FunctionModel):
            models = {"": [replace(system.source, sample=n) for n in range(options.samples)]}
        if options.repeats > 1:
            models = dict.fromkeys(options.seeds, next(iter(models.values())))
        return self.job(system, system.name, prepared, models, reading_prompt(prepared))

    def _prompted(
        self,
        system: System,
        name: str,
        prepared: PreparedTask,
        by_seed: Mapping[str, LanguageModel],
        choice: PromptChoice | None,
    ) -> ModelJob:
        options = self.options_of(system)
        prompt = chosen_prompt(prepared, choice, next(iter(by_seed.values())), options)
        check_options_shown(prepared, prompt)
        models: dict[str, Sequence[Prompted]] = {}
        for seed, model in by_seed.items():
            for repeat, samples in prompted(model, prepared, prompt, options).items():
                models[repeat or seed] = samples
        first = next(iter(models.values()))[0]
        check_requests(prepared, first, options, prompt_chosen=choice is not None)
        job = self.job(system, name, prepared, models, prompt)
        in_prompt = isinstance(choice, Mapping) and choice.get("max_tokens")
        return replace(job, limit_chosen=bool(options.max_tokens or in_prompt))

    def job(
        self,
        system: System,
        name: str,
        prepared: PreparedTask,
        models: Mapping[str, Sequence[Model]],
        prompt: Prompt | None,
    ) -> ModelJob:
        check_golds(prepared, prompt)
        check_application(prepared, name, next(iter(models.values()))[0], prompt)
        prepared = prepared.prompted_with(name, prompt)
        task, classes, labels = prepared.task, prepared.classes, {}
        for repeat, (model, *_) in models.items():
            model.check(task, prepared.items[0])
            if classes and isinstance(model, Prompted):
                labels[repeat] = LabelMap(classes)
            elif classes:
                labels[repeat] = self.rules.map_for(name, task, classes, model.class_names())
            elif isinstance(task.type, Structured):
                labels[repeat] = self.rules.renaming(name, task, prepared.context.classes)
            generates = isinstance(model, Prompted) and model.decoding is not None
            if generates or isinstance(model, Majority):
                prepared.without_probabilities(name)  # which refuses if nothing would be left
        price = Price(0, 0) if isinstance(system.source, Majority) else system.price
        if price is None and any(spec.is_usage and spec.source == COST for spec in prepared.specs):
            raise no_price("cost", system.name)
        folder = None if self.out is None else RunFolder.under(self.out, name, prepared.folder_name)
        return ModelJob(
            system=name,
            prepared=prepared,
            folder=folder,
            models=models,
            prompt=prompt,
            labels=labels,
            label=system.name,
            price=price,
            options=self.inference,
            failed=self.inference.failed,
        )

    def _fitted(self, prepared: PreparedTask) -> Model:
        """The majority of the training split if that can be had, and else of the scored one."""
        try:
            if prepared.task.example_split != EXAMPLES:
                return Majority.fit(prepared.task, prepared.training_set("baseline:majority").items)
        except HowsureError:
            if not prepared.metrics:
                raise
        return replace(Majority.fit(prepared.task, prepared.dataset.items), from_scored_split=True)
