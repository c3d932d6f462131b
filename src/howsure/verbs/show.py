"""`howsure show`."""

from pathlib import Path
from typing import Any

from howsure.benchmarks.sections import ItemsSection
from howsure.core import defaults
from howsure.core.errors import HowsureError, listing
from howsure.readers.files import File
from howsure.readers.json_text import read_json_lines
from howsure.report.result import Result
from howsure.runs.folder import ITEMS, MANIFEST, OUTPUTS, SCORES, RunFolder
from howsure.runs.journal import stored_outputs
from howsure.verbs.reporting import Reports, reported


@reported
def show(
    run: str | Path,
    other: str | Path | None = None,
    *,
    limit: int = defaults.SHOWN,
    all: bool = False,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """A run's wrong items, or those on which two runs differ; with `all`, any items.

    They are in `result.extra["items"]`, each with its prompts, outputs and grades.
    """
    folders = [_folder(Path(path)) for path in (run, other) if path is not None]
    manifests = [folder.finished_manifest() for folder in folders]
    if len({manifest["data"]["hash"] for manifest in manifests}) > 1:
        raise HowsureError(f"{run} and {other} are runs on different data; show one at a time")
    graded = [_lines(folder.path / SCORES) for folder in folders]
    items = [
        rows[0] for name, rows in _lines(folders[0].path / ITEMS).items() if name in graded[-1]
    ]
    shared = {metric["name"] for metric in manifests[-1]["metrics"]}
    main = next((metric for metric in manifests[0]["metrics"] if metric["name"] in shared), None)

    def grades(item: Any) -> list[Any]:
        """By a metric with a score for each item if there is one, and else by the prediction."""
        per_item = main and main["kind"] == "mean"
        own = (rows[item["item"]] for rows in graded)
        return [
            [r["scores"].get(main["name"]) if main and per_item else r["prediction"] for r in rows]
            for rows in own
        ]

    def is_of_interest(item: Any) -> bool:
        ours, *theirs = grades(item)
        if theirs or main is None:
            return not theirs or set(map(str, ours)) != set(map(str, theirs[0]))
        if main["kind"] != "mean":
            return any(prediction not in item["references"] for prediction in ours)
        return not main["bounds"] or set(ours) != {main["bounds"][main["higher_is_better"]]}

    chosen = [item for item in items if all or is_of_interest(item)]
    shown = [{**item, "answers": []} for item in chosen[: max(0, limit)]]
    for folder, manifest, rows in zip(folders, manifests, graded, strict=True):
        keys = {key for item in shown for row in rows[item["item"]] for key in row.get("keys", ())}
        repeats = {row["repeat"] for item in shown for row in rows[item["item"]]}
        stored = {name: stored_outputs(folder.path / OUTPUTS, keys, name) for name in repeats}
        for item in shown:
            for row in rows[item["item"]]:
                outputs = stored[row["repeat"]]
                said = [outputs[key] for key in row.get("keys", ()) if key in outputs]
                own = {key: row[key] for key in ("repeat", "prediction", "scores")}
                item["answers"].append({"system": manifest["system"], **own, "outputs": said})
    which = (
        "in all" if all or (main is None and other is None) else "differ" if other else "fall short"
    )
    section = ItemsSection(items=shown, matching=len(chosen), total=len(items), which=which)
    return Result(sections=(section,))


def _folder(path: Path) -> RunFolder:
    found = sorted(manifest.parent for manifest in path.expanduser().rglob(MANIFEST))
    if not found:
        raise HowsureError(f"{path} holds no run; name a folder such as runs/SYSTEM/TASK")
    if len(found) > 1 and path not in found:
        raise HowsureError(f"{path} holds several runs; name one of {listing(found, most=3)}")
    return RunFolder(found[0])


def _lines(path: Path) -> dict[str, list[Any]]:
    rows: dict[str, list[Any]] = {}
    for _, row in read_json_lines(File.at(path)):
        rows.setdefault(row["item"], []).append(row)
    return rows
