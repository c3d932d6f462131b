"""A job: one system on one task. The simplest has its outputs from a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.core.limiter import Price
from howsure.core.model import Failure
from howsure.core.notes import Note, RunName
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.score import ScoredRun, evidence_of, score_outputs
from howsure.evaluation.task_notes import other_size
from howsure.runs.folder import RunFolder, notes_to_save, superseded_note
from howsure.runs.listing import headline
from howsure.runs.predictions import Keys, Predictions
from howsure.runs.resamples import write_resamples
from howsure.runs.traces import ByItem, RunTraces

_DIAGNOSTICS = ("unparsed", "truncated", "constant-prediction", "label-order")
"""The notes of grading that a later `compare` repeats, as a gap may be due to them alone."""


@dataclass(kw_only=True)
class Job(ABC):
    system: str
    prepared: PreparedTask
    folder: RunFolder | None
    price: Price | None = None
    failed: str = "retry"
    """What `--failed` says."""
    threshold: float | None = None
    """A no-answer threshold of its own, in place of the command's."""
    superseded: Path | None = None
    """Where the folder's earlier result was put."""

    @property
    def who(self) -> RunName:
        return self.prepared.who(self.system, "")

    @property
    def failures(self) -> Mapping[str, Failure]:
        """By item id."""
        return {}

    @property
    def graded(self) -> PreparedTask:
        """The task as it is scored. Only `--failed wrong` grades a failure."""
        prepared, failures = self.prepared, self.failures
        if failures and self.failed != "wrong":
            prepared = replace(prepared, items=[i for i in prepared.items if i.id not in failures])
        if self.price and prepared.reads_usage:
            prepared = replace(prepared, context=replace(prepared.context, price=self.price))
        return prepared

    def check_names(self) -> Iterator[str]:
        """Of the checks that its items have."""
        for item in self.prepared.items if self.prepared.has_checks else ():
            yield from (check.name for check in getattr(item, "checks", ()))

    def start(self) -> None:  # noqa: B027
        """Every job starts before any model is asked."""

    def infer(self, following: "Job | None") -> Note | None:
        """Get any outputs that it lacks. A note says why it could not."""
        return None

    @abstractmethod
    def outputs(self) -> Mapping[str, Outputs]:
        """By repeat, for the items that are graded."""

    def score(self, threshold: float | None) -> ScoredRun:
        """With the command's no-answer threshold, unless it has its own."""
        threshold = threshold if self.threshold is None else self.threshold
        return score_outputs(self.graded, self.system, self.outputs(), threshold)

    def traces(self, predictions: Predictions, outputs: Mapping[str, Outputs]) -> RunTraces:
        return RunTraces(
            predictions,
            {repeat: ByItem(own.samples) for repeat, own in outputs.items()},
            {item_id: failure.reason for item_id, failure in self.failures.items()},
            {repeat: own.sources for repeat, own in outputs.items()},
        )

    def withheld(self, scored: ScoredRun) -> tuple[str, Note] | None:
        """Why its scores must not be given, if so: in a clause, and as a note."""
        return None

    def result_notes(self) -> Iterator[Note]:
        """What is saved with its scores, for whoever reads them later."""
        yield from ()

    def notes(self) -> Iterator[Note]:
        """On what this command did."""
        if self.superseded:
            yield superseded_note(self.who, self.superseded)

    @abstractmethod
    def account(self, scored: ScoredRun | None) -> dict[str, Any]:
        """Its entry under `runs` in the result."""

    @abstractmethod
    def save(self, scored: ScoredRun, withheld: str) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """The jobs finish together, once all are scored."""

    def description(self) -> dict[str, Any]:
        """What run.json records of the task, the data and the models."""
        described: dict[str, Any] = {"system": self.system, "task": self.prepared.task.name}
        described |= self.prepared.description
        if self.folder:
            described["data"] = {**described["data"], "hash": described["data"]["hash"]}
        return described | {"price": self.price} if self.price else described

    def begin(self) -> None:
        if self.folder:
            prepared, fields = self.prepared, self.prepared.keeps_fields
            self.superseded = self.folder.begin(self.description(), prepared.items, fields=fields)

    def _write(self, scored: ScoredRun, keys: Keys | None = None, withheld: str = "") -> None:
        assert self.folder is not None
        description = {**scored.predictions.setup, **scored.account}
        if self.failures:
            reasons = {item_id: failure.reason for item_id, failure in self.failures.items()}
            description |= {"failed": self.failed, "failures": reasons}
        missing = (note for note in scored.notes if note.code == "missing-predictions")
        description |= notes_to_save([*self.result_notes(), *missing, *other_size(self.prepared)])
        diagnostics = (note for note in scored.notes if note.code in _DIAGNOSTICS)
        description |= notes_to_save(diagnostics, "diagnostics")
        if withheld:
            supersedes = self.superseded and int(self.superseded.name)
            description |= {"withheld": withheld, "supersedes": supersedes}
        else:
            description["estimate"] = headline(evidence_of([scored]))
        write_resamples(self.folder, scored.resampled)
        kept = scored.traces.kept if scored.traces and not description["models"] else None
        scored.predictions.save(self.folder, description, scored.scores, keys, kept)
        if not withheld:
            self.superseded = self.folder.settle(self.superseded)


@dataclass(kw_only=True)
class FileJob(Job):
    """Outputs that were made elsewhere."""

    repeats: Mapping[str, Outputs]
    saves: bool = True
    """False where the folder serves only for the outcomes of unit tests."""

    def description(self) -> dict[str, Any]:
        return {**super().description(), "models": []}

    def outputs(self) -> Mapping[str, Outputs]:
        return self.repeats

    def account(self, scored: ScoredRun | None) -> dict[str, Any]:
        by_repeat = scored.predictions.by_repeat.values() if scored else ()
        return {
            "system": self.system,
            "task": self.prepared.task.name,
            "folder": str(self.folder.path) if self.folder and self.saves else None,
            "read": sum(len(answers) - answers.count(None) for answers in by_repeat),
        }

    def save(self, scored: ScoredRun, withheld: str) -> None:
        if self.folder and self.saves:
            self.begin()
            self._write(scored)
