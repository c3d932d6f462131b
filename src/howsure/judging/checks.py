"""A judge's answers to a task's checks, kept as a checklist's verdicts so as to be audited."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from howsure.applications.cases import Case
from howsure.core.checked import CheckResult
from howsure.core.errors import HowsureError, StoppedError, count
from howsure.core.limiter import Price
from howsure.core.model import Model, is_served
from howsure.core.notes import Note
from howsure.core.task import Item
from howsure.core.thinking import after_thinking
from howsure.core.values import as_text
from howsure.evaluation.checking import CheckJudge, Question
from howsure.evaluation.infer import Collector, InferenceOptions
from howsure.evaluation.prepare import PreparedTask
from howsure.judging import loop
from howsure.judging.answers import SystemAnswers
from howsure.judging.conversations import judged_prompt, judged_reply
from howsure.judging.judges import Judge, judges_of
from howsure.judging.pipeline import description_of
from howsure.judging.prompts import PROMPTS, fence
from howsure.judging.store import JudgeFolder, asking
from howsure.judging.verdicts import Judgment, Verdicts, texts_digest
from howsure.runs.folder import superseded_note
from howsure.runs.output_store import OutputStore

FOLDER = "judge-checks"
_PROMPT = PROMPTS["checklist"]


@dataclass
class _Task:
    """What is to be kept of one task: each system's first sample."""

    prepared: PreparedTask
    judge: Judge
    folder: JudgeFolder | None
    rows: dict[str, list[Judgment]] = field(default_factory=dict)
    texts: dict[str, dict[str, str]] = field(default_factory=dict)
    loops: list[loop.JudgeLoop] = field(default_factory=list)
    collector: Collector | None = None
    store: OutputStore | None = None
    unread: int = 0
    """Verdicts that could not be read, of all samples."""


@dataclass
class ChecksJudge(CheckJudge):
    given: Any
    """What `--judge` names, which outranks a task's own."""
    flags: Mapping[str, Any]
    inference: InferenceOptions
    out: str | Path | None
    _tasks: dict[str, _Task] = field(default_factory=dict)

    def for_tasks(self, tasks: Sequence[PreparedTask]) -> Self:
        """It refuses if there is a question and no judge for it, or a judge and no question."""
        for prepared in (p for p in tasks if p.has_checks and p.task.name not in self._tasks):
            cases = [item for item in prepared.items if isinstance(item, Case)]
            if names := [c.name for case in cases for c in case.checks if c.kind == "judge"]:
                self._add(prepared, self.given or cases[0].judge, names[0])
        if self.given is not None and not self._tasks:
            raise HowsureError("--judge is for checks that put a question to one; leave it out")
        return self

    def _add(self, prepared: PreparedTask, spec: Any, check: str) -> None:
        if not spec:
            raise HowsureError(
                f"the check {check} of {prepared.task.name} needs a judge; pass --judge "
                'openai:NAME, or add judge = "openai:NAME" to its TOML file'
            )
        judge, *others = judges_of(spec, _PROMPT, self.flags, None)
        if others:
            raise HowsureError("checks take one --judge; for several, use howsure judge checklist")
        folder = self.out and JudgeFolder.under(self.out, FOLDER, prepared.folder_name)
        self._tasks[prepared.task.name] = _Task(prepared, judge, folder or None)

    @property
    def is_served(self) -> bool:
        return any(is_served(task.judge.identity()) for task in self._tasks.values())

    @property
    def models(self) -> list[tuple[str, Model, Price | None]]:
        return [(task.judge.name, task.judge, task.judge.price) for task in self._tasks.values()]

    def identity(self, prepared: PreparedTask) -> Any:
        """Without its address, as one model may be reached at several."""
        task = self._tasks.get(prepared.task.name)
        return task and [task.judge.model.name, task.judge.identity().get("version")]

    def answer(
        self, prepared: PreparedTask, system: str, questions: Sequence[Question]
    ) -> list[CheckResult]:
        task = self._tasks[prepared.task.name]
        if task.collector is None:
            asked = [item.id for item in prepared.items]
            task.store = self.inference.store_for(task.folder, [task.judge], asked)
            task.collector = task.judge.collector(self.inference, task.store)
        cases = [_case(system, question) for question in questions]
        work = loop.JudgeLoop(task.judge, _PROMPT, cases, prepared.task.name, task.collector)
        with asking(task.folder, task.store):
            rows = work.run()
        task.loops.append(work)
        if work.unfinished:
            why = work.stopped or work.failed_on()
            raise StoppedError(f"the judge of {prepared.task.name} did not finish ({why})")
        task.unread += sum(row.said is None for row in rows)
        firsts = [place for place, question in enumerate(questions) if question.is_first]
        task.prepared, task.rows[system] = prepared, [rows[place] for place in firsts]
        task.texts[system] = {
            questions[place].attempt.case.id: _whole_reply(questions[place]) for place in firsts
        }
        is_wrong = self.inference.failed == "wrong"
        return [
            _result(question, row, is_wrong=is_wrong and place in work.failures)
            for place, (question, row) in enumerate(zip(questions, rows, strict=True))
        ]

    def finish(self) -> tuple[list[dict[str, Any]], list[Note]]:
        accounts, notes = [], []
        for task in (task for task in self._tasks.values() if task.loops):
            passes = [answers for work in task.loops for answers in work.passes]
            path = task.folder.path if task.folder else None
            accounts.append(replace(task.loops[0], passes=passes).account(path))
            notes += [n for work in task.loops for n in work.notes() if n.code != "incomplete"]
            if task.rows:
                notes += _keep(task)
        return accounts, notes


def _whole_reply(question: Question) -> str:
    return judged_reply(question.attempt.case, question.attempt.output)


def _case(system: str, question: Question) -> loop.Case:
    """The judge sees the conversation up to the turn in question. A cell's text is fenced."""
    check, item, values = question.check, question.attempt.case, question.values
    answer = judged_reply(item, question.attempt.output, check.turn)
    row = Judgment(
        item=item.id,
        judge="",
        a=system,
        said=None,
        criterion=as_text(values.filled(check.value))
        + (f" (turn {check.turn})" if check.turn else ""),
        group=check.name,
        texts=texts_digest({system: _whole_reply(question)}),
    )
    asked = values.filled(check.value, lambda name, text: f"\n{fence(name, text)}\n")
    return loop.Case({"prompt": judged_prompt(item), "answer": answer}, as_text(asked), row)


def _result(question: Question, row: Judgment, *, is_wrong: bool) -> CheckResult:
    name = question.check.name
    if row.said is None:
        return CheckResult(name, False if is_wrong else None, "the judge gave no verdict")
    reasons = re.sub(r"(?i)\[\[no]]", "", after_thinking(row.reply or "") or "").strip()
    why = f": {reasons}" if reasons else ""
    return CheckResult(name, bool(row.said), "" if row.said else f"the judge said no{why}")


def _keep(task: _Task) -> list[Note]:
    name, judge = task.prepared.task.name, task.judge.name
    rows = [row for own in task.rows.values() for row in own]
    ending = ""
    notes = []
    if task.folder and task.store:
        items = [Item(i.id, (judged_prompt(i),), None, i.labels) for i in task.prepared.items]
        verdicts = Verdicts(task=name, mode="checklist", rows=rows, systems=list(task.rows))
        description = description_of(verdicts, _PROMPT, [task.judge], [])
        with task.folder.locked():
            kept = task.folder.keep(description, verdicts, SystemAnswers(name, items, task.texts))
            task.store.finish()
        notes += [superseded_note(task.prepared.who(FOLDER, ""), kept)] if kept else []
        ending = f" To measure those, start with howsure judge sample {task.folder.path}."
    message = f"Some checks of {name} rest on {judge}, whose own errors no interval here covers."
    notes.append(Note("judged-checks", message + ending))
    if unread := task.unread:
        message = (
            f"{judge} gave no verdict that can be read on {count(unread, 'check')} of {name}. An "
            "item that fails no other has no score."
        )
        notes.append(Note("unparsed", message))
    return notes
