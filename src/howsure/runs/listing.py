"""`howsure list`: the runs under a folder, from their manifests alone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from howsure.core.errors import HowsureError, count, listing
from howsure.core.findings import Findings
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.report.parts import Block, TextTable, say
from howsure.report.sections import Row, Section
from howsure.report.wording import Scale, brackets
from howsure.runs.folder import RunFolder
from howsure.runs.settings import settings_of, written_value

_ESTIMATE = ("metric", "value", "low", "high", "level")
_USUAL = {"shots": 0, "samples": 1, "temperature": 0, "top_p": 1, "extra_body": {}}
"""The settings that are shown whenever they are not these."""
_WIDEST = 200


def headline(evidence: Sequence[Scores]) -> dict[str, Any] | None:
    """The main metric's estimate by the default method, which run.json keeps for `list`."""
    from howsure.analysis.analyse import analyse

    with suppress(HowsureError):  # one that stopped early has none
        for main in evidence[:1]:
            whole = replace(main, layout=replace(main.layout, slices=()), skipped=())
            estimate = analyse([whole], Options()).estimates[0]
            return {key: getattr(estimate, key) for key in _ESTIMATE} | {
                "percent": main.metric.percent
            }
    return None


def listed(folders: Sequence[RunFolder]) -> tuple[list[Row], list[Note]]:
    """A row for each, followed by those of its superseded results, latest first."""
    rows, notes = list[Row](), []
    for current in folders:
        for folder in (current, *reversed(current.superseded())):
            try:
                rows.append(row_of(folder))
            except (HowsureError, AttributeError, LookupError, TypeError) as error:
                why = error if isinstance(error, HowsureError) else f"{folder.path} is damaged"
                notes.append(Note("dropped-source", f"A run is left out: {why}."))
    return rows, notes


def row_of(folder: RunFolder) -> Row:
    manifest = folder.manifest()
    complete, models = bool(manifest["complete"]), manifest.get("models", [])
    if complete and "estimate" not in manifest:  # the first release kept none
        from howsure.runs.run import Run
        from howsure.runs.stored_scores import stored_scores

        names = [metric["name"] for metric in manifest["metrics"][:1]]
        manifest["estimate"] = headline(stored_scores(Run(folder.path), names, {}))
    return {
        "system": manifest["system"],
        "task": manifest["task"],
        "folder": str(folder.path),
        "model": models[0].get("spec") if models else None,
        "items": manifest["items"],
        "items_available": manifest["data"]["items"],
        "failed": len(manifest.get("failures", ())),
        "repeats": len({model.get("repeat") for model in models}) or 1,
        **dict.fromkeys((*_ESTIMATE, "percent")),
        **(manifest.get("estimate") or {}),
        "settings": settings_of(manifest),
        "written": manifest["written"],
        "complete": complete,
        "superseded": bool(folder.prefix),
    }


@dataclass(frozen=True)
class ListSection(Section):
    heading = "Runs"
    scored = False

    runs: Sequence[Row]
    judged: Sequence[str]
    """The folders of judges' verdicts."""

    def blocks(self, findings: Findings) -> Iterator[Block]:
        varied = {
            task: varied_settings(rows) for task, rows in grouped(self.runs, task_title).items()
        }
        rows = [_cells(run, varied[task_title(run)]) for run in self.runs]
        head = ["system", "task", "items", "score", "", "date", "state", "settings"]
        if rows:
            roomy_head = [name or "metric" for name in head]
            yield [TextTable(rows, "<<>><<<<", head, roomy_head, room=_WIDEST)]
        kept = [run["folder"] for run in self.runs if run["superseded"]]
        words = [f"{count(len(self.runs) - len(kept), 'run')}."]
        words += [f"{brackets(run['level'])}." for run in self.runs if run["level"]][:1]
        words += [f"A superseded result goes by its folder, such as {path}." for path in kept[:1]]
        if self.judged:
            words.append(f"Judges' verdicts are in {listing(self.judged)}.")
        yield say(" ".join(words))


def task_title(run: Row) -> str:
    """With what its folder's name adds, such as the split."""
    home = run["folder"].rsplit("/", 2)[0] if run["superseded"] else run["folder"]
    _, at, suffix = home.rpartition("/")[2].partition("@")
    return f"{run['task']}{at}{suffix}" if at not in run["task"] else str(run["task"])


def varied_settings(runs: Sequence[Row]) -> set[str]:
    """The settings in which the runs of one task differ."""
    values = {(name, str(value)) for run in runs for name, value in run["settings"].items()}
    return {name for name, group in grouped(values, lambda pair: pair[0]).items() if group[1:]}


def _cells(run: Row, varied: set[str]) -> list[str]:
    items, state = f"{run['items']:,}", "finished" if run["complete"] else "unfinished"
    if run["items"] < run["items_available"]:
        items += f" of {run['items_available']:,}"
    if run["superseded"]:
        state = f"superseded/{run['folder'].rpartition('/')[2]}"
    if run["failed"]:
        state += f", {run['failed']:,} failed"
    score = [written_score(run), run["metric"] or ""]
    return [
        run["system"],
        task_title(run),
        items,
        *score,
        run["written"][:10],
        state,
        written_settings(run, varied),
    ]


def written_score(run: Row) -> str:
    if run["value"] is None:
        return ""
    scale = Scale.for_limits([(run["low"], run["high"])], run["percent"], [run["value"]])
    return f"{scale.number(run['value'])} {scale.limits(run['low'], run['high'])}"


def written_settings(run: Row, varied: set[str]) -> str:
    settings: Mapping[str, Any] = run["settings"]
    names = [n for n, value in settings.items() if n in varied or value != _USUAL.get(n, value)]
    words = [f"{name}={written_value(settings[name])}" for name in names]
    words += [f"repeats={run['repeats']}"] if run["repeats"] > 1 else []
    return " ".join([(run["model"] or "").partition("@http")[0], *words]).strip()
