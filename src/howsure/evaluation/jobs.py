"""A job: one system on one task. The simplest has its outputs from a file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.score import ScoredRun
from howsure.runs.folder import RunFolder


@dataclass(kw_only=True)
class Job(ABC):
    system: str
    prepared: PreparedTask
    folder: RunFolder | None

    def infer(self, fresh: bool, progress: Progress | None, following: "Job | None") -> Note | None:
        """Get any outputs that it lacks. A note says why it could not."""
        return None

    @abstractmethod
    def outputs(self) -> Mapping[str, Outputs]:
        """By repeat."""

    @abstractmethod
    def account(self, scored: ScoredRun | None) -> dict[str, Any]:
        """Its entry under `runs` in the result."""

    @abstractmethod
    def save(self, scored: ScoredRun) -> None: ...

    def description(self) -> dict[str, Any]:
        """What run.json records of the task, the data and the models."""
        return {"system": self.system, "task": self.prepared.task.name, **self.prepared.description}


@dataclass(kw_only=True)
class FileJob(Job):
    """Outputs that were made elsewhere."""

    repeats: Mapping[str, Outputs]
    saves: bool = True
    """False where the folder serves only for the outcomes of unit tests."""

    def outputs(self) -> Mapping[str, Outputs]:
        return self.repeats

    def account(self, scored: ScoredRun | None) -> dict[str, Any]:
        by_repeat = scored.predictions.by_repeat.values() if scored else ()
        return {
            "system": self.system,
            "task": self.prepared.task.name,
            "folder": str(self.folder.path) if self.folder and self.saves else None,
            "read": sum(answer is not None for answers in by_repeat for answer in answers),
        }

    def save(self, scored: ScoredRun) -> None:
        if self.folder and self.saves:
            description = {**self.description(), "models": [], **scored.account}
            self.folder.begin(description, self.prepared.items, fields=self.prepared.keeps_fields)
            scored.predictions.save(self.folder, description, scored.scores)
