"""The judge's loop: it asks about every case, and once more where no verdict can be read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from howsure.analysis.measurement_table import pairs_of
from howsure.core.errors import count, quoted
from howsure.core.model import Output, Progress
from howsure.core.notes import Note, RunName
from howsure.core.task import Item
from howsure.core.values import as_text
from howsure.evaluation import diagnostics
from howsure.evaluation.infer import spending
from howsure.judging.answers import SystemAnswers
from howsure.judging.checklists import Criterion
from howsure.judging.judges import Judge
from howsure.judging.prompts import JudgePrompt
from howsure.judging.replies import verdict_in
from howsure.judging.verdicts import Judgment, Mode, texts_digest
from howsure.runs.journal import Journal


@dataclass(frozen=True)
class Case:
    """One thing to ask, and its row of the verdicts with the judge and verdict still empty."""

    inputs: Mapping[str, str]
    criterion: str
    row: Judgment


def cases_of(
    mode: Mode,
    answers: SystemAnswers,
    criteria: Mapping[str, Sequence[Criterion]],
    baseline: str | None,
) -> Iterator[Case]:
    """A pair is shown in both orders, and each criterion of a checklist on its own."""
    systems = list(answers.texts)
    shown = [(name,) for name in systems]
    if mode == "pairwise":
        shown = [order for pair in pairs_of(systems, baseline) for order in (pair[::-1], pair)]  # type: ignore[misc]
    for item in answers.items:
        context = {"prompt": item.inputs[0]}
        if item.references:
            context["reference"] = as_text(item.references[0])
        for names in shown:
            if any(item.id not in answers.texts[name] for name in names):
                continue
            texts = [answers.texts[name][item.id] for name in names]
            row = Judgment(
                item=item.id,
                judge="",
                a=names[0],
                said=None,
                texts=texts_digest(dict(zip(names, texts, strict=True))),
            )
            if mode == "pairwise":
                row = replace(row, b=names[-1], lengths=(len(texts[0]), len(texts[1])))
            inputs = context | dict(zip(("a", "b") if row.b else ("answer",), texts, strict=True))
            for criterion in criteria[item.id]:
                listed = replace(
                    row, criterion=criterion.text, weight=criterion.weight, group=criterion.group
                )
                yield Case(inputs, criterion.text, listed if mode == "checklist" else row)


@dataclass
class JudgeLoop:
    """One judge's work on all the cases."""

    judge: Judge
    judge_prompt: JudgePrompt
    cases: Sequence[Case]
    task: str
    skip_failed: bool = False
    outputs: list[Output] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    reused: int = 0

    @property
    def unfinished(self) -> bool:
        return bool(self.failures) and not (self.skip_failed and self.outputs)

    def _items(self, places: Sequence[int], *, again: bool) -> list[Item]:
        rule = self.judge_prompt.rule(reasons=self.judge.decoding is not None, again=again)
        cases = ((at, self.cases[at]) for at in places)
        return [
            Item(f"{c.row.item}#{at}", (self.judge_prompt.text(c.inputs, c.criterion, rule),))
            for at, c in cases
        ]

    def run(
        self, journal: Journal | None, fresh: bool, progress: Progress | None
    ) -> list[Judgment]:
        rows = [replace(case.row, judge=self.judge.name) for case in self.cases]
        waiting = list(range(len(rows)))
        for again in (False, True):
            items = self._items(waiting, again=again)
            found = self.judge.ask(items, journal, fresh, progress, again=again)
            self.outputs += found.outputs.values()
            self.failures += found.failures
            self.reused += found.reused
            for at, item in zip(waiting, items, strict=True):
                if output := found.outputs.get(item.id):
                    inputs = list(self.cases[at].inputs.values())
                    said, expected = verdict_in(output, self.judge_prompt, inputs)
                    reply = None if self.judge.decoding is None else as_text(output["prediction"])
                    rows[at] = replace(rows[at], said=said, expected=expected, reply=reply)
            waiting = [
                at
                for at, item in zip(waiting, items, strict=True)
                if rows[at].said is None and item.id in found.outputs
            ]
        self.judge.release()
        return rows

    def notes(self) -> Iterator[Note]:
        if self.unfinished:
            item, reason = self.failures[0]
            mend = (
                "asks only for what is missing"
                if self.judge.fingerprint()
                else "starts over, unless the judge has a version"
            )
            yield Note(
                "incomplete",
                f"Nothing is scored, as {self.judge.name} failed on "
                f"{count(len(self.failures), 'request')}, "
                f"such as for item {quoted(item.rpartition('#')[0])}: {reason}. The same command "
                f"{mend}.",
            )
        if self.failures:
            fate = (
                "count as unparsed"
                if not self.unfinished
                else "would count as unparsed under --skip-failed"
            )
            yield Note(
                "failed-requests",
                f"{self.judge.name}'s {count(len(self.failures), 'failed request')} {fate}.",
            )
        if cut := sum("cut" in output for output in self.outputs):
            yield Note(
                "truncated",
                f"{self.judge.name} ran out of tokens {count(cut, 'time')}, and gave no verdict "
                "there. --max-tokens allows more.",
            )
        whole = [{key: None for key in output if key != "cut"} for output in self.outputs]
        yield from diagnostics.how_it_was_asked(RunName(self.judge.name), whole)

    def account(self, folder: Path | None) -> dict[str, Any]:
        return {
            "system": self.judge.name,
            "task": self.task,
            "folder": folder and str(folder),
            **spending(self.outputs, self.reused),
        }

    def preview(self, journal: Path | None) -> dict[str, Any]:
        """What would be asked, but for any second tries."""
        items = self._items(range(len(self.cases)), again=False)
        return self.judge.dry_run(self.task, items, journal)
