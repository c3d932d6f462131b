"""Judged answers as evidence to look at: each with its mean verdict, and what the judges wrote."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.grouping import grouped
from howsure.core.item_columns import labels_of
from howsure.core.scores import Scores
from howsure.core.task import Item
from howsure.core.traces import Reason, SampleTrace, Trace, Traces, lone_reply
from howsure.judging.answers import SystemAnswers
from howsure.judging.verdicts import BOUNDS, METRICS, Judgment, Mode, Verdicts
from howsure.metrics.mean import Mean


@dataclass(frozen=True, eq=False)
class JudgedTraces(Traces):
    system: str
    verdicts: Verdicts
    answers: SystemAnswers

    @cached_property
    def _items(self) -> dict[str, Item]:
        return {item.id: item for item in self.answers.items}

    @cached_property
    def _judgments(self) -> dict[str, list[Judgment]]:
        own = (row for row in self.verdicts.rows if self.system in row.systems)
        return grouped(own, lambda row: row.item)

    def of(self, item: str) -> Sequence[Trace]:
        if (answer := self.answers.texts[self.system].get(item)) is None:
            return []
        rows, asked = self._judgments.get(item, []), self._items[item]
        reasons = [_reason(row, self.system, self.verdicts.mode) for row in rows]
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
    verdicts: Verdicts, answers: SystemAnswers, about: Mapping[str, Any]
) -> Iterator[Scores]:
    """As variants, they are shown and never compared again. `about` is as judge.json has it."""
    mode, labels = verdicts.mode, labels_of(answers.items)
    metric = Mean(name=METRICS[mode], bounds=BOUNDS[mode], percent=mode != "rate")
    for system, own in verdicts.by_system().items():
        places = [p for p, item in enumerate(answers.items) if item.id in answers.texts[system]]
        ids = [answers.items[place].id for place in places]
        yield Scores(
            system=system,
            task=verdicts.task,
            metric=metric,
            rows=np.array([own.get(item, np.nan) for item in ids]).reshape(1, -1, 1),
            ids=texts(ids),
            labels={name: values[places] for name, values in labels.items()},
            variant="judged",
            traces=JudgedTraces(system, verdicts, answers),
            setup={"models": [{**judge, "prompt": None} for judge in about["judges"]]},
        )
