"""`howsure show` of a judge's folder: each item's answers, and what the judges said of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.evaluation.sections import ItemsSection
from howsure.evaluation.showing import ANY, AnsweredItem, ItemFilter
from howsure.io.column_roles import Roles
from howsure.judging.store import recorded
from howsure.judging.verdicts import BOUNDS, METRICS, Judgment, Mode
from howsure.report.privacy import is_private


def judged_items(path: Path, chosen: ItemFilter, limit: int) -> ItemsSection:
    verdicts, folder = recorded(path, Roles(labels=tuple(chosen.labels)), None)
    assert folder is not None
    mode, answers = verdicts.mode, folder.answers()
    kinds = ("unparsed", "failed", *(() if mode == "pairwise" else ("wrong", "right")))
    if chosen.kind not in (None, ANY, *kinds):
        raise HowsureError(f"for these verdicts, --only takes {', '.join(kinds)}")
    rows = grouped(folder.with_replies(verdicts).rows, lambda row: row.item)
    means, items = verdicts.by_system(), []
    failures = grouped(folder.manifest().get("failures", ()), lambda row: row["item"])
    for item in (item for item in answers.items if item.id in rows or item.id in failures):
        shown = [
            {
                "system": system,
                "repeat": "",
                "prediction": own[item.id],
                "scores": {METRICS[mode]: means[system][item.id]}
                if item.id in means.get(system, ())
                else {},
                "outputs": [],
            }
            for system, own in answers.texts.items()
            if item.id in own
        ]
        labels = {name: values.get(item.id, "") for name, values in verdicts.labels.items()}
        failed = [{**row, "verdict": None, "reply": None} for row in failures.get(item.id, ())]
        failed_cases = [(row["judge"], row["systems"], row["criterion"]) for row in failed]
        judged = [
            r
            for r in rows.get(item.id, ())
            if (r.judge, r.systems, r.criterion) not in failed_cases
        ]
        said = [*(_verdict(row, mode) for row in judged), *failed]
        kinds_of_item = {*_kinds(judged, mode), *(["failed"] if failed else [])}
        items.append(AnsweredItem(replace(item, labels=labels), shown, kinds_of_item, said))
    return replace(chosen.section(items, ANY, limit), private=is_private(verdicts.task))


def _kinds(rows: Sequence[Judgment], mode: Mode) -> Iterator[str]:
    said, best = {row.said for row in rows}, BOUNDS[mode][1]
    if None in said:
        yield "unparsed"
    if said - {None}:
        yield "right" if said - {None} == {best} else "wrong"


def _verdict(row: Judgment, mode: Mode) -> dict[str, Any]:
    verdict: Any = row.said
    if row.said is not None and mode == "pairwise":
        verdict = "tie" if row.said == 0.5 else row.a if row.said > 0.5 else row.b
    elif row.said is not None and mode == "checklist":
        verdict = "yes" if row.said else "no"
    return {
        "judge": row.judge,
        "systems": row.systems,
        "criterion": row.criterion,
        "verdict": verdict,
        "reply": row.reply,
    }
