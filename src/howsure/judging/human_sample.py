"""A blind random sample of what was judged, for people to label."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, count
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.values import digest
from howsure.evaluation.sections import ExportSection
from howsure.io.writing import write_table
from howsure.judging.answers import SystemAnswers
from howsure.judging.calibration import FEWEST_LABELS, expected_reach
from howsure.judging.section import SampleSection
from howsure.judging.series import series_of
from howsure.judging.settings import JudgeConfig
from howsure.judging.store import recorded
from howsure.judging.verdict_tables import KEY, VALUES
from howsure.judging.verdicts import BOUNDS, Question, Verdicts
from howsure.report.result import Result

_CORRELATIONS = (0.0, 0.5, 0.8)


def write_sample(source: Any, path: Path, n: int, settings: JudgeConfig) -> Result:
    seed, level = settings.options.seed, settings.options.level
    verdicts, folder = recorded(source, settings.roles, None)
    if not verdicts.scores:
        raise HowsureError("none of the verdicts could be read, so there is nothing to calibrate")
    questions = _sampled(verdicts, n, seed)
    standard = verdicts.asked_by[0] if verdicts.asked_by and verdicts.mode != "checklist" else ""
    rows = _rows(verdicts, questions, folder.answers() if folder else None, standard, seed)
    write_table(path, rows, for_people=True)
    message = (
        "These verdicts come with no answers' texts, so the sheet names the systems. Hide those "
        "from the raters."
    )
    widths = _expected_widths(verdicts, questions, level)
    section = SampleSection(mode=verdicts.mode, n=len(questions), widths=widths)
    return Result(
        notes=() if folder else (*verdicts.notes, Note("not-blind", message)),
        sections=(section, ExportSection([str(path)])),
    )


def _sampled(verdicts: Verdicts, n: int, seed: int) -> list[Question]:
    """At most n questions, in random order. A larger sample contains a smaller one.

    Ratings and checks come a whole item at a time, so that systems can be compared on them.
    """
    units = grouped(sorted(verdicts.about), lambda q: q if verdicts.mode == "pairwise" else q[0])
    chosen: list[Question] = []
    for unit in sorted(units, key=lambda unit: digest([seed, unit])):
        if len(chosen) + len(units[unit]) > n:
            break
        # A system's place in its item must not give it away, and its criteria stay together.
        chosen += sorted(units[unit], key=lambda q: digest([seed, q[:2]]))
    labelled = _labelled(chosen)
    if (fewest := min(labelled[name] for name in verdicts.systems)) < FEWEST_LABELS:
        raise HowsureError(
            f"{count(len(chosen), 'row')} would label a system on {count(fewest, 'item')}, and "
            f"correcting a judge takes {FEWEST_LABELS}; raise --n, or judge more items"
        )
    return chosen


def _labelled(questions: Sequence[Question]) -> Counter[str]:
    return Counter(name for _, *names in {q[:3] for q in questions} for name in names if name)


def _rows(
    verdicts: Verdicts,
    questions: Sequence[Question],
    answers: SystemAnswers | None,
    standard: str,
    seed: int,
) -> list[dict[str, Any]]:
    """Without the `answers`, a row can only name its item and systems."""
    items = {item.id: item for item in answers.items} if answers else {}
    rows = []
    for question in questions:
        item, *names, criterion = question
        names = sorted(filter(None, names), key=lambda name: digest([seed, "side", question, name]))
        sides = ("a", "b") if len(names) > 1 else ("system",)
        row: dict[str, Any] = {"item": item, **dict(zip(sides, names, strict=True))}
        if answers:
            row = {KEY: verdicts.about[question].key(names[0]), "prompt": items[item].inputs[0]}
            row.update(("reference", reference) for reference in items[item].references or ())
            columns = ("answer_a", "answer_b") if len(names) > 1 else ("answer",)
            row.update(zip(columns, (answers.texts[name][item] for name in names), strict=True))
        if criterion or standard:
            row["criterion"] = criterion or standard
        rows.append({**row, VALUES[verdicts.mode]: None})
    return rows


def _expected_widths(
    verdicts: Verdicts, questions: Sequence[Question], level: float
) -> list[dict[str, float]]:
    """Half the width of the widest system's corrected interval, by how good the judge turns out.

    People's scores are taken to vary as the judge's do; wins, as much as they can.
    """
    labelled = _labelled(questions)
    series = series_of(verdicts, None, verdicts.about)
    reaches = []
    for correlation in _CORRELATIONS:
        each = (
            expected_reach(
                labelled[name],
                len(own.judge),
                0.25 if verdicts.mode == "pairwise" else float(np.var(own.judge)),
                correlation,
                BOUNDS[verdicts.mode],
                level,
            )
            for name in verdicts.systems
            if (own := series.of(name)) is not None
        )
        reaches.append({"correlation": correlation, "half_width": max(each)})
    return reaches
