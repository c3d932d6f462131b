"""Judged answers as evidence to look at: each with its mean verdict, and what the judges wrote."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.call import InputFile
from howsure.core.grouping import grouped
from howsure.core.names import natural
from howsure.core.scores import Scores
from howsure.core.task import Item
from howsure.core.traces import FileTraces, Reason, SampleTrace, Trace, lone_reply
from howsure.judging.answers import SystemAnswers
from howsure.judging.store import VERDICTS, JudgeFolder
from howsure.judging.verdicts import BOUNDS, METRICS, Judgment, Mode, Verdicts
from howsure.metrics.mean import Mean


@dataclass(frozen=True, eq=False)
class JudgedTexts:
    """The answers and the judges' replies, which a folder gives only when they are wanted."""

    source: tuple[Verdicts, SystemAnswers] | Callable[[], tuple[Verdicts, SystemAnswers]]

    @cached_property
    def loaded(self) -> tuple[Mapping[str, list[Judgment]], Mapping[str, Item], SystemAnswers]:
        verdicts, answers = self.source() if callable(self.source) else self.source
        items = {item.id: item for item in answers.items}
        return grouped(verdicts.rows, lambda row: row.item), items, answers


@dataclass(frozen=True, eq=False)
class JudgedTraces(FileTraces):
    system: str
    mode: Mode
    texts: JudgedTexts

    def read(self, item: str) -> Sequence[Trace]:
        judgments, items, answers = self.texts.loaded
        if (answer := answers.texts[self.system].get(item)) is None:
            return []
        rows = [row for row in judgments.get(item, ()) if self.system in row.systems]
        asked = items[item]
        reasons = [_reason(row, self.system, self.mode) for row in rows]
        trace = Trace(
            inputs={"prompt": asked.inputs[0]},
            references=asked.references or None,
            prediction=answer,
            unparsed=any(row.said is None for row in rows),
            samples=[SampleTrace(messages=lone_reply(answer), reasons=reasons)],
        )
        return [trace]


def _reason(row: Judgment, system: str, mode: Mode) -> Reason:
    about, said, passed = row.criterion, row.said, None
    if mode == "pairwise":
        is_first = row.a == system
        about = f"shown {'before' if is_first else 'after'} {row.b if is_first else row.a}"
        said = said if said is None or is_first else 1 - said
    if said is None:
        verdict = "no verdict"
    elif mode == "rate":
        verdict = f"{said:g}"
    else:
        passed = None if said == 0.5 else said > 0.5
        words = {True: "won", False: "lost"} if mode == "pairwise" else {True: "yes", False: "no"}
        verdict = "tie" if passed is None else words[passed]
    name = ", ".join(filter(None, (row.judge, about)))
    return Reason(f"{name}: {verdict}", (row.reply or "").strip(), passed)


def judged_scores(
    verdicts: Verdicts, shown: JudgedTexts, about: Mapping[str, Any]
) -> Iterator[Scores]:
    """As variants, they are shown and never compared again. `about` is as judge.json has it."""
    mode, by_system = verdicts.mode, verdicts.by_system()
    metric = Mean(name=METRICS[mode], bounds=BOUNDS[mode], percent=mode != "rate")
    sides = grouped(((s, row.item) for row in verdicts.rows for s in row.systems), lambda p: p[0])
    for system in (system for system in verdicts.systems if system in sides):
        ids = sorted({item for _, item in sides[system]}, key=natural)
        means = [by_system[system].get(item, np.nan) for item in ids]
        yield Scores(
            system=system,
            task=verdicts.task,
            metric=metric,
            rows=np.array(means).reshape(1, -1, 1),
            ids=texts(ids),
            labels={
                name: texts(values.get(item, "") for item in ids)
                for name, values in verdicts.labels.items()
            },
            variant="judged",
            traces=JudgedTraces(system, mode, shown),
            setup={"models": [{**judge, "prompt": None} for judge in about.get("judges", ())]},
        )


def stored_texts(folder: JudgeFolder, verdicts: Verdicts) -> JudgedTexts:
    """`verdicts` are all of the folder's."""
    folder = replace(folder, path=folder.path.absolute())
    return JudgedTexts(partial(_load, folder, verdicts, InputFile.at(str(folder.file(VERDICTS)))))


def _load(
    folder: JudgeFolder, verdicts: Verdicts, file: InputFile
) -> tuple[Verdicts, SystemAnswers]:
    file.unchanged()
    return folder.with_replies(verdicts), folder.answers()
