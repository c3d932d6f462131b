"""From systems and exams to jobs, with every model found and checked before any is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from howsure.benchmarks.exam import Exam
from howsure.benchmarks.jobs import Job
from howsure.benchmarks.labelling import LabelMap, LabelRules
from howsure.benchmarks.prompt_checks import check_golds, check_options_shown
from howsure.benchmarks.prompts import Asking, Given, reading_prompt
from howsure.benchmarks.testing import Tester
from howsure.core.errors import HowsureError
from howsure.core.language import LanguageModel
from howsure.core.model import Model
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.models.majority import Majority
from howsure.models.prompting import Prompted, Reader
from howsure.models.specs import System
from howsure.runs.folder import RunFolder


@dataclass(frozen=True, kw_only=True)
class Planner:
    prompts: Mapping[str, Given]
    asking: Asking
    rules: LabelRules
    tester: Tester
    out: str | Path | None
    notes: list[Note]

    def jobs(self, systems: Sequence[System], exams: Sequence[Exam]) -> list[Job]:
        majorities = [cache(partial(self._majority, exam)) for exam in exams]
        jobs, prompted = [], False
        for system in systems:
            for exam, majority in zip(exams, majorities, strict=True):
                if exam.task.ability == "likelihood" and not system.may_speak:
                    raise HowsureError(
                        f"{exam.task.name} needs a causal hf: model, and {system.name} is none"
                    )
                found = system.models(exam.task, majority, prompted=bool(self.prompts))
                speakers = {seed: m for seed, m in found.items() if isinstance(m, LanguageModel)}
                if len(found) > 1 and self.asking.repeats > 1:
                    raise HowsureError(
                        f"{system.name} has a checkpoint for each seed already; leave out --repeats"
                    )
                if not speakers:
                    models = {seed: [m] for seed, m in found.items() if isinstance(m, Model)}
                    if self.asking.samples > 1 and exam.task.ability == "program":
                        raise HowsureError(
                            f"{system.name} needs a prompt to draw --samples; pass --prompt "
                            "complete"
                        )
                    if self.asking.repeats > 1:
                        models = dict.fromkeys(self.asking.seeds, next(iter(models.values())))
                    jobs.append(self._job(system.name, exam, models, reading_prompt(exam)))
                    continue
                prompted = True
                prompts: Mapping[str, Given | None] = self.prompts
                for label, given in (prompts or {"": None}).items():
                    name = system.name
                    if len(self.prompts) > 1:
                        name = label if len(systems) == 1 else f"{name}/{label}"
                    jobs.append(self._prompted(name, exam, speakers, given))
        self.rules.check_used()
        if not prompted and (
            self.prompts or replace(self.asking, repeats=1, model_seed=0) != Asking()
        ):
            raise HowsureError(
                "--prompt, --shots, --samples and the decoding options are for language models, "
                "and there is none"
            )
        return jobs

    def _prompted(
        self, name: str, exam: Exam, speakers: Mapping[str, LanguageModel], given: Given | None
    ) -> Job:
        if exam.task.ability == "likelihood":
            if given is not None or self.asking.repeats > 1:
                raise HowsureError(
                    f"{exam.task.name} has no prompt or sampling; leave out --prompt and --repeats"
                )
            return self._job(
                name, exam, {s: [Reader(m, self.asking.stride)] for s, m in speakers.items()}, None
            )
        prompt = self.asking.prompt(exam, given, next(iter(speakers.values())))
        check_options_shown(exam, prompt)
        models: dict[str, Sequence[Prompted]] = {}
        for seed, speaker in speakers.items():
            models.update(
                (repeat or seed, own)
                for repeat, own in self.asking.models(speaker, exam, prompt).items()
            )
        return self._job(name, exam, models, prompt)

    def _job(
        self, name: str, exam: Exam, models: Mapping[str, Sequence[Model]], prompt: Prompt | None
    ) -> Job:
        check_golds(exam, prompt)
        labels = {}
        for repeat, (model, *_) in models.items():
            model.check(exam.task, len(exam.items[0].inputs))
            if exam.classes and isinstance(model, Prompted):
                labels[repeat] = LabelMap(exam.classes)
            elif exam.classes:
                labels[repeat] = self.rules.map_for(
                    name, exam.task, exam.classes, model.class_names()
                )
        folder = None if self.out is None else RunFolder.under(self.out, name, exam.folder_name)
        return Job(name, exam, models, prompt, labels, folder, self.tester)

    def _majority(self, exam: Exam) -> Model:
        """Fitted on the training split if that can be had, and else on the scored one."""
        if exam.task.ability == "program":
            raise HowsureError(
                f"{exam.task.name} has no commonest answer; leave out baseline:majority"
            )
        try:
            return Majority.fit(exam.task, exam.training_items("baseline:majority"))
        except HowsureError:
            if not exam.metrics:
                raise
        message = (
            "Where there is no training split to read, baseline:majority takes its answer from the "
            "scored split, which can only flatter it."
        )
        self.notes.append(Note("majority-from-scored-split", message))
        return Majority.fit(exam.task, exam.dataset.items)
