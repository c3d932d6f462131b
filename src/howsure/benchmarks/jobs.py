"""One system on one task: asking its models, and grading the answers."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.benchmarks.exam import Exam
from howsure.benchmarks.grading import Marked, grade
from howsure.benchmarks.labelling import LabelMap
from howsure.benchmarks.parsing import Attempt
from howsure.benchmarks.testing import Tester
from howsure.core.errors import count, quoted
from howsure.core.model import Model, Output, Progress
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.core.task import Item
from howsure.models.hf import SavedModel
from howsure.models.majority import Majority
from howsure.models.prompting import Prompted
from howsure.runs.folder import OUTPUTS, RunFolder, package_versions
from howsure.runs.loop import collect, keys_of, spending, unanswered


@dataclass
class Job:
    system: str
    exam: Exam
    models: Mapping[str, Sequence[Model]]
    """For each repeat, a model for each sample."""
    prompt: Prompt | None
    """The one whose parser reads the outputs."""
    labels: Mapping[str, LabelMap]
    folder: RunFolder | None
    tester: Tester
    outputs: dict[tuple[str, int], dict[str, Output]] = field(default_factory=dict)
    failures: list[tuple[str, str]] = field(default_factory=list)
    reused: int = 0
    marked: Marked | None = None

    def _each(self) -> list[tuple[str, int, Model]]:
        return [
            (repeat, at, model)
            for repeat, own in self.models.items()
            for at, model in enumerate(own)
        ]

    def description(self) -> dict[str, Any]:
        models = [
            {"repeat": r, **m.identity(), "fingerprint": m.fingerprint()}
            for r, _, m in self._each()
        ]
        return {
            "system": self.system,
            "task": self.exam.task.name,
            **self.exam.description,
            "models": models,
        }

    def begin(self) -> None:
        if self.folder:
            self.folder.begin(self.description(), self.exam.items)

    def ask(
        self, items: Sequence[Item], fresh: bool, progress: Progress | None, then: "Job | None"
    ) -> None:
        """A model stays in memory only while it is the one that is needed next."""
        each = self._each()
        following = [*(model for _, _, model in each[1:]), then._each()[0][2] if then else None]
        with self.folder.journal() if self.folder else nullcontext() as journal:
            for (repeat, at, model), after in zip(each, following, strict=True):
                names = self.system, self.exam.task.name, repeat, f"sample {at + 1}" * (at > 0)
                found = collect(
                    model,
                    self.exam.task,
                    items,
                    journal=journal,
                    repeat=repeat,
                    fresh=fresh,
                    progress=progress,
                    label=" ".join(filter(None, names)),
                )
                self.outputs.setdefault((repeat, at), {}).update(found.outputs)
                self.failures += found.failures
                self.reused += found.reused
                if not (after and after.engine is model.engine):
                    model.release()

    def grade(self, threshold: float) -> Marked:
        attempts = {}
        for repeat, models in self.models.items():
            samples = [
                [self.outputs[repeat, at][i.id] for i in self.exam.items]
                for at in range(len(models))
            ]
            attempts[repeat] = Attempt(samples, self.labels.get(repeat), self.prompt)
        if self.exam.task.ability == "program":
            marked = self.tester.grade(self.exam, self.system, attempts, self.folder)
        else:
            marked = grade(self.exam, self.system, attempts, threshold)
        setup = {**self.description(), "packages": package_versions()}
        self.marked = replace(marked, scores=[replace(s, setup=setup) for s in marked.scores])
        return self.marked

    def save(self, marked: Marked) -> None:
        if self.folder:
            keys = {
                r: [keys_of(m, self.exam.task, self.exam.items) for m in own]
                for r, own in self.models.items()
            }
            description = {
                **self.description(),
                **marked.graded.description(marked.scores),
                **marked.account,
            }
            self.folder.finish(description, marked.graded.rows(marked.scores, keys))

    def account(self) -> dict[str, Any]:
        outputs = [output for own in self.outputs.values() for output in own.values()]
        return {
            "system": self.system,
            "task": self.exam.task.name,
            "folder": self.folder and str(self.folder.path),
            **spending(outputs, self.reused),
            **(self.marked.account if self.marked else {}),
        }

    def unfinished(self) -> Note:
        item, reason = self.failures[0]
        resumes = self.folder and all(model.fingerprint() for _, _, model in self._each())
        mend = (
            "retries only what is missing"
            if resumes
            else "starts over, unless the model has a version"
        )
        return Note(
            "incomplete",
            f"{self.system} on {self.exam.task.name} is not scored, as it failed on "
            f"{count(len({name for name, _ in self.failures}), 'item')}, such as {quoted(item)}: "
            f"{reason}. The same command {mend}.",
        )

    def preview(self, fresh: bool) -> dict[str, Any]:
        """What a run would ask, with nothing loaded but a tokenizer, and nothing written."""
        exam, first = self.exam, self._each()[0][2]
        prompted = first if isinstance(first, Prompted) else None
        cluster, main = exam.layout.cluster, next(iter(exam.metrics), None)
        found: dict[str, Any] = {
            "system": self.system,
            "task": exam.task.name,
            "folder": self.folder and str(self.folder.path),
            "data": exam.description["data"],
            "items": len(exam.items),
            "clusters": cluster and len({item.labels.get(cluster) for item in exam.items}),
            "binary": bool(main and main.binary),
            "percent": bool(main and main.percent),
            "repeats": len(self.models),
            "shots": prompted and prompted.prompt.shots,
            "varies": not isinstance(first, SavedModel | Majority)
            and (not prompted or prompted.varies),
            "requests": 0,
            "stored": 0,
        }
        journal = self.folder.path / OUTPUTS if self.folder and not fresh else None
        seen: set[str] = set()
        for _, _, model in self._each():
            lacking, stored = unanswered(model, exam.task, exam.items, journal)
            waiting = [own for key, own in lacking.items() if key not in seen]
            seen.update(lacking if model.fingerprint() else ())
            found["requests"] += len(waiting)
            found["stored"] += stored + len(lacking) - len(waiting)
            for key, value in model.preview(waiting).items() if waiting else ():
                if key.endswith("tokens"):
                    found[key] = found.get(key, 0) + value
                else:
                    found.setdefault(key, value)
        return found
