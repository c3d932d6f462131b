"""Planning `score`: a job for each system and task, from predictions that were made elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import EllipsisType
from typing import Any

from howsure.benchmarks import registry
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing, unknown
from howsure.core.grouping import grouped
from howsure.core.item_columns import ids_of
from howsure.core.notes import Note
from howsure.core.prompt import Prompt
from howsure.core.structured_types import Structured
from howsure.core.task import Task
from howsure.core.task_types import MultipleChoice
from howsure.evaluation import column_outputs, glue_submission, reply_files
from howsure.evaluation.folds import read_runs
from howsure.evaluation.jobs import FileJob
from howsure.evaluation.label_mapping import LabelRules
from howsure.evaluation.option_files import in_own_order, with_letters
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prediction_files import PredictionTable, add_no_answer_scores
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.prompts import check_golds, reading_prompt
from howsure.evaluation.sample_rows import samples_for
from howsure.io.column_roles import Roles
from howsure.io.exports import CODE, MATH, NUMBER
from howsure.io.probability_columns import Chances, class_columns, read_chances
from howsure.io.source_columns import SourceTexts
from howsure.io.source_names import NamedSource, named_sources
from howsure.io.table import Table
from howsure.metrics.registry import choose, column_kind, takes_json
from howsure.runs.folder import OUTPUTS, RunFolder

Work = list[tuple[Task, list[PredictionTable]]]


def tables_by_task(
    tasks: Sequence[Task], sources: Sequence[NamedSource], roles: Roles
) -> tuple[Work, list[Note]]:
    """The tasks that have predictions, and a note of any others."""
    names = [task.name for task in tasks]
    as_json = any(task.type.predicts == "json" or takes_json(task.metrics) for task in tasks)
    kind = tasks[0].type.predicts if isinstance(tasks[0].type, Structured) else None
    kind = kind or column_kind(choose(tasks[0].metrics))
    tables = read_runs(sources, names, roles, json_values=as_json, kind=kind)
    if not tables:
        raise HowsureError(f"there are no predictions for {listing(names)}; check --task")
    by_task = grouped(tables, lambda table: table.task)
    work = [(task, by_task[task.name]) for task in tasks if task.name in by_task]
    if absent := [name for name in names if name not in by_task]:
        return work, [Note("missing-tasks", f"There are no predictions for {listing(absent)}.")]
    return work, []


def on_exported_items(
    prepared: PreparedTask, tables: Sequence[PredictionTable], roles: Roles
) -> PreparedTask:
    """Runs that were made on a sample of the items are scored on that sample."""
    if not all(part.parsed_as for part in tables):
        return prepared
    columns = (part.table.ids(roles.require(part.table, "item")) for part in tables)
    ids = {item_id for column in columns for item_id in column.tolist()}
    return replace(prepared, items=[i for i in prepared.items if i.id in ids] or prepared.items)


def no_answer_sources(scores: Any, sources: Sequence[NamedSource]) -> dict[str, list[NamedSource]]:
    """By system: as labelled, or else in the order of the predictions."""
    if scores is None or (isinstance(scores, list | tuple) and not scores):
        return {}
    files = named_sources(registry.flattened([scores]))
    if not all(file.labelled for file in files):
        if len(files) != len(sources):
            raise HowsureError(
                f"there are {count(len(sources), 'prediction file')} and {len(files)} of "
                "--no-answer-scores; write LABEL=FILE to say whose they are"
            )
        files = [replace(f, name=source.name) for f, source in zip(files, sources, strict=True)]
    systems = dict.fromkeys(source.name for source in sources)
    for file in files:
        if file.name not in systems:
            raise unknown("system", file.name, systems, place="--no-answer-scores")
    return {system: [file for file in files if file.name == system] for system in systems}


def _no_logprobs(prepared: PreparedTask, system: str) -> Note:
    metrics = listing(spec.name for spec in prepared.specs if spec.reads_logprobs)
    gist = f"With no log-probabilities of continuations, there is no {metrics} for {{}}."
    return prepared.who(system, "").note("no-logprobs", gist)


def _uneven_samples(prepared: PreparedTask, fewest: int, most: int) -> Note:
    return Note(
        "uneven-samples",
        f"The problems of {prepared.task.name} have from {fewest:,} to {most:,} samples. pass@k "
        f"goes only up to k = {fewest:,}, and more samples alone can raise a majority's score.",
    )


@dataclass(frozen=True, kw_only=True)
class FilePlanner:
    roles: Roles
    rules: LabelRules
    no_answer: Mapping[str, Sequence[NamedSource]]
    metrics_chosen: bool
    parser: Any
    """In place of the task's own, if one is given."""
    out: str | Path | EllipsisType | None
    """With `...`, only runs of code are saved."""

    def plan(
        self, prepared: PreparedTask, tables: Sequence[PredictionTable]
    ) -> tuple[list[FileJob], list[Note]]:
        systems: dict[str, dict[str, Outputs]] = {}
        notes = []
        for system, repeat, outputs, reading_notes in self._read(prepared, tables):
            systems.setdefault(system, {})[repeat] = outputs
            notes += reading_notes
        if prepared.runs_code or prepared.grades_samples:
            fewest = min(o.fewest_samples for runs in systems.values() for o in runs.values())
            prepared = prepared.with_samples(fewest, metrics_chosen=self.metrics_chosen)
            most = max(len(o.samples) for runs in systems.values() for o in runs.values())
            if fewest < most and not prepared.runs_code:
                notes.append(_uneven_samples(prepared, fewest, most))
        jobs = []
        for system, repeats in systems.items():
            answers = (call for outputs in repeats.values() for call in outputs.calls)
            has_logprobs = all("logprobs" in call for call in answers)
            own = prepared if has_logprobs else prepared.without_logprobs(system)
            own.check_normalised(prepared.task.prompts.values())
            if own is not prepared:
                notes.append(_no_logprobs(prepared, system))
            jobs.append(self._job(system, own, repeats))
        return jobs, notes

    def _read(
        self, prepared: PreparedTask, tables: Sequence[PredictionTable]
    ) -> Iterator[tuple[str, str, Outputs, list[Note]]]:
        """Files that were given one label are that system's repeats."""
        for system, runs in grouped(tables, lambda table: table.system).items():
            no_answer = self.no_answer.get(system, ())
            if no_answer and len(no_answer) != len(runs):
                raise HowsureError(
                    f"give --no-answer-scores for each of {system}'s {len(runs)} runs"
                )
            are_named = len({run.repeat for run in runs}) == len(runs)
            for index, run in enumerate(runs):
                if run.mark and run.mark != glue_submission.inputs_mark(prepared.items):
                    raise HowsureError(
                        f"{run.table.name} was made for other items than {prepared.dataset.origin} "
                        "holds; give the same --data, and --split test if it is a test submission"
                    )
                repeat = run.repeat if are_named else str(index + 1)
                scores = no_answer[index] if no_answer else None
                outputs, notes = self._outputs(prepared, run, repeat, scores)
                if run.sources:
                    sources = SourceTexts(ids_of(prepared.items), run.sources, self.roles)
                    outputs = replace(outputs, sources=sources)
                yield system, repeat, outputs, notes

    def _outputs(
        self,
        prepared: PreparedTask,
        run: PredictionTable,
        repeat: str,
        no_answer: NamedSource | None,
    ) -> tuple[Outputs, list[Note]]:
        table, roles, who = run.table, self.roles, prepared.who(run.system, repeat)
        if isinstance(prepared.task.type, Structured):
            if self.parser is not None:
                raise HowsureError(f"{table.name} is read as lists; leave out --parser")
            return column_outputs.of_lists(prepared, who, table, roles, self.rules)
        if not (chances := self._chances(prepared, table)):
            return self._answers(prepared, run, no_answer)
        labelled, notes = None, list[Note]()
        if roles.find(table, "prediction") not in (None, *chances.columns):
            labelled, notes = self._answers(prepared, run, no_answer)
        outputs, more = column_outputs.of_chances(
            prepared, who, table, roles, self.rules, chances, labelled
        )
        return outputs, [*notes, *more]

    def _chances(self, prepared: PreparedTask, table: Table) -> Chances | None:
        """Its probabilities, if a metric reads them or it has no other predictions."""
        has_no_other = not self.roles.find(table, "prediction") and class_columns(table)
        if not (prepared.classes and (prepared.reads_probabilities or has_no_other)):
            return None
        return read_chances(table, self.roles, any_scores=prepared.ranks_only)

    def _answers(
        self, prepared: PreparedTask, run: PredictionTable, no_answer: NamedSource | None
    ) -> tuple[Outputs, list[Note]]:
        task, classes, system = prepared.task, prepared.classes, run.system
        if task.type.converses:
            samples, notes = reply_files.replies_for(prepared, run.table, self.roles)
        else:
            samples, notes = samples_for(prepared, run.table, self.roles)
        if no_answer:
            add_no_answer_scores(prepared, samples[0], no_answer)
        labels = self.rules.map_for(system, task, classes, None) if classes else None
        prompt, exported = reading_prompt(prepared), bool(run.parsed_as - {CODE})
        if exported:
            kinds = run.parsed_as & {NUMBER, MATH}
            prompt = Prompt(parser=kinds.pop()) if kinds else None
            if prepared.has_options:
                samples = in_own_order(prepared, samples, run.table.name)
        elif isinstance(task.type, MultipleChoice):
            labelled = bool(labels and labels.overrides)
            samples = with_letters(prepared, samples, run.table.name, labelled=labelled)
        if self.parser is not None:
            prompt, exported = replace(prompt or Prompt(), parser=self.parser), False
        check_golds(prepared, prompt)
        return Outputs(samples, labels, prompt, exported), notes

    def _job(self, system: str, prepared: PreparedTask, repeats: Mapping[str, Outputs]) -> FileJob:
        out = self.out
        if isinstance(out, EllipsisType):
            out = defaults.OUT if prepared.runs_code else None
        folder = None if out is None else RunFolder.under(out, system, prepared.folder_name)
        # Only --out may replace a model's own run.
        spared = folder is not None and self.out is ... and (folder.path / OUTPUTS).exists()
        return FileJob(
            system=system, prepared=prepared, folder=folder, repeats=repeats, saves=not spared
        )
