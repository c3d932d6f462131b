"""`score RUN...`: jobs that grade a run's stored outputs again, with no model or data at hand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from howsure.core.checked import CheckedItem
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.limiter import Price
from howsure.core.model import Failure, Output
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.evaluation.failures import failed_output, failures_note
from howsure.evaluation.jobs import FileJob
from howsure.evaluation.parse import Outputs, Parsed
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.prompts import check_golds
from howsure.evaluation.score import ScoredRun
from howsure.io.spool import SpooledDict, spooled
from howsure.runs.copying import copy_outputs
from howsure.runs.folder import RunFolder
from howsure.runs.predictions import Predictions
from howsure.runs.probabilities import of_run
from howsure.runs.run import Record, Run
from howsure.runs.settings import parsing_of
from howsure.runs.traces import RunTraces, kept_traces

_MADE_ANEW = ("failed-requests", "missing-predictions")
_CARRIED_OVER = ("task_version", "data", "models", "price")


@dataclass(kw_only=True)
class StoredJob(FileJob):
    run: Run
    parser: str | None
    """As run.json is to name the one that replaces the run's own, if one does."""

    @property
    def failures(self) -> Mapping[str, Failure]:
        return {item_id: Failure(reason, True) for item_id, reason in self.run.failures.items()}

    def check_names(self) -> Iterator[str]:
        for outputs in self.repeats.values():
            yield from (name for item in outputs.checked for name in item.names)

    def description(self) -> dict[str, Any]:
        raw = self.run.manifest.raw
        described = super().description() | {k: raw[k] for k in _CARRIED_OVER if k in raw}
        changed: dict[str, Any] = {"parser": self.parser} if self.parser else {}
        changed |= {} if self.threshold is None else {"no_answer_threshold": self.threshold}
        return described | {"parsing": parsing_of(raw) | changed}

    def traces(self, predictions: Predictions, outputs: Mapping[str, Outputs]) -> RunTraces:
        if self.run.manifest.models:
            return super().traces(predictions, outputs)
        return kept_traces(predictions, grouped(self.run.records(), lambda record: record.repeat))

    def result_notes(self) -> Iterator[Note]:
        if failures := self.failures:
            yield failures_note(self.who, failures, self.failed, len(self.prepared.items))
        yield from (note for note in self.run.notes if note.code not in _MADE_ANEW)

    def save(self, scored: ScoredRun, withheld: str) -> None:
        if self.folder:
            keys = self.run.keys()
            self.begin()
            copy_outputs(self.run, keys, self.folder)
            self._write(scored, keys)


def stored_job(
    run: Run,
    system: str,
    prepared: PreparedTask,
    *,
    parser: Any,
    failed: str | None,
    threshold: float | None,
    out: str | Path | None,
) -> StoredJob:
    """`prepared` has all of the run's items, those that failed among them."""
    raw = run.manifest.raw
    failed = failed or raw.get("failed", "retry")
    if run.failures and failed == "retry":
        why = raw.get("withheld", "score cannot ask for its failed items again")
        raise HowsureError(
            f"the run in {run.path} is unfinished, as {why}; pass --failed skip or --failed wrong"
        )
    if raw.get("withheld") and not run.failures and failed != "wrong":
        raise HowsureError(f"in {run.path}, {raw['withheld']}; --failed wrong counts them as wrong")
    if failed == "wrong" and run.skipped and len(run.manifest.models) > 1:
        raise HowsureError(
            f"{run.path} left out items that failed in only some samples or seeds; repeat its "
            "command with --failed wrong, which asks nothing twice"
        )
    prompt = _prompt(run, prepared, parser)
    prepared = prepared.prompted_with(system, prompt)
    job = StoredJob(
        system=system,
        prepared=prepared,
        folder=None if out is None else RunFolder.under(out, system, prepared.folder_name),
        price=Price(*raw["price"]) if raw.get("price") else None,
        failed=failed,
        threshold=parsing_of(raw).get("no_answer_threshold") if threshold is None else threshold,
        repeats={},
        run=run,
        parser=prompt.description()["parser"] if prompt and parser else None,
    )
    records = (replace(record, outputs=spooled(stored)) for record, stored in run.each_record())
    by_repeat = groupby(records, lambda record: record.repeat)
    job.repeats = {repeat: _outputs(job, repeat, group, prompt) for repeat, group in by_repeat}
    if threshold is not None and job.threshold is None and prepared.task.may_abstain:
        raise HowsureError(f"{run.path} keeps no no-answer scores; leave out the threshold")
    return job


def _prompt(run: Run, prepared: PreparedTask, parser: Any) -> Prompt | None:
    """The one whose parser reads the outputs. A function that the run names is not imported."""
    parsing = parsing_of(run.manifest.raw)
    own = parsing.get("parser") or ""
    if "continuation" in parsing:
        if parser is not None:
            raise HowsureError(f"{run.path} holds scored continuations; leave out --parser")
        return Prompt(continuation=parsing["continuation"])
    if parser is None:
        if not own.startswith("python:"):
            return Prompt(parser=own, words=parsing.get("words", {})) if own else None
        if prepared.runs_code:
            raise HowsureError(f"{run.path} was read by {own}; name that as --parser")
        return None
    if prepared.scores_documents or (not run.manifest.models and own not in ("", "text")):
        raise HowsureError(f"{run.path} keeps no replies for a parser to read; leave out --parser")
    if parsing.get("by_task") and not prepared.task.type.has_own_parser:
        raise HowsureError(
            f"{prepared.task.name} reads its outputs with code that is not at hand; repeat its "
            "run with the new parser, which asks nothing twice"
        )
    prompt = Prompt(parser=parser, words=parsing.get("words", {}), stop=parsing.get("stop", ()))
    if prompt.parser == "choice" and not prepared.classes:
        raise HowsureError(
            f"{prepared.task.name} has no classes to choose from; use another parser"
        )
    check_golds(prepared, prompt)
    return prompt


def _outputs(
    job: StoredJob, repeat: str, records: Iterable[Record], prompt: Prompt | None
) -> Outputs:
    """Without a new parser, the predictions stay as they were read."""
    size = job.run.manifest.samples_in(repeat)
    ids, failures = [item.id for item in job.graded.items], job.failures
    drawn, predictions = dict[str, Sequence[Output]](), SpooledDict[Any]()
    winners, answers = dict.fromkeys(ids, 0), SpooledDict[Sequence[Any]]()
    kept, checks = {}, dict[str, CheckedItem]()
    for record in records:
        if job.prepared.classes:
            kept[record.item.id] = record
        if record.checks:
            checks[record.item.id] = record.checks
        drawn[record.item.id] = _samples(job, record, size)
        predictions[record.item.id], winners[record.item.id] = record.prediction, record.sample
        if record.answers:
            answers[record.item.id] = record.answers

    def sample(number: int) -> Iterator[Output | None]:
        for item_id in ids:
            outputs = drawn.get(item_id, ())
            stand_in = failed_output(failures[item_id]) if item_id in failures else None
            yield outputs[number] if number < len(outputs) else stand_in

    samples = [spooled(sample(n)) for n in range(max(size, 1, *map(len, drawn.values())))]
    if job.parser and any(output and "logits" in output for output in samples[0][:1]):
        raise HowsureError(f"{job.run.path} holds a classifier's logits; leave out --parser")
    parsed = None
    if job.threshold is not None and not any(o and "no_answer_score" in o for o in samples[0]):
        job.threshold = None  # a run that `score` saved keeps only what came of its threshold
    if not (job.parser or job.prepared.runs_code or job.threshold is not None):
        parsed = Parsed(
            predictions.pick(ids, dict.fromkeys(ids)),
            [winners[item_id] for item_id in ids] if size > 1 else [],
            answers.pick(ids, dict.fromkeys(ids, ())) if answers else None if size > 1 else (),
        )
    is_baseline = any(model.get("spec") == "baseline:majority" for model in job.run.manifest.models)
    chances = None
    if (classes := job.prepared.classes) and kept.keys() >= set(ids):
        own = [kept[item_id] for item_id in ids]
        if job.prepared.reads_probabilities or own[0].probabilities:
            chances = of_run(job.run, own, classes)
    if checks and not checks.keys() >= set(ids):
        raise HowsureError(
            f"{job.run.path} has not checked its failed items; repeat its run with --failed wrong"
        )
    return Outputs(
        samples,
        prompt=prompt,
        constant=is_baseline,
        parsed=parsed,
        probabilities=chances,
        checked=[checks[item_id] for item_id in ids] if checks else (),
    )


def _samples(job: StoredJob, record: Record, size: int) -> Sequence[Output]:
    """An item's outputs. A run that `score` saved has only its predictions."""
    if size and len(record.outputs) < size and record.item.id not in job.run.failures:
        raise HowsureError(
            f"{job.run.path} lacks the output of item {record.item.id}; repeat its run, or use "
            "howsure compare, which needs only the predictions"
        )
    if size or record.prediction is None:
        return record.outputs
    if job.prepared.runs_code:
        return [{"prediction": sample["completion"]} for sample in record.prediction]
    return spooled([{"prediction": record.prediction}])
