"""A scan's folder, `OUT/overlap/TASK/`. docs/contamination.md describes its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.grouping import grouped
from howsure.io.writing import write_lines
from howsure.runs.folder import RunFolder

if TYPE_CHECKING:  # a scan's folder is read without the packages that scan
    from howsure.contamination.matches import Checked

PIECES, MATCHES = "pieces.jsonl", "matches.jsonl"


@dataclass(frozen=True)
class OverlapFolder(RunFolder):
    manifest_name: ClassVar[str] = "overlap.json"

    def keep(
        self, about: Mapping[str, Any], checked: Sequence["Checked"], *, complete: bool
    ) -> None:
        """A row for every item, with any match, flagged or not."""
        rows = (
            {"task": each.prepared.task.name, "item": item.id, "standing": status, **(match or {})}
            for each in checked
            for item, status, match in zip(
                each.prepared.items, each.statuses, each.matches, strict=True
            )
        )
        write_lines(self.path / MATCHES, rows)
        self.write_manifest(about, complete=complete)


def stored_statuses(path: str | Path, task: str) -> dict[str, str]:
    """Whether each item is flagged, clean or too short, from the scan at or under a path."""
    place = Path(path).expanduser()
    place = place.parent if place.name in (MATCHES, OverlapFolder.manifest_name) else place
    folders = sorted(manifest.parent for manifest in place.rglob(OverlapFolder.manifest_name))
    if len(folders) != 1:
        mend = (
            f"name one of {listing(folders, most=3)}"
            if folders
            else "name a folder such as runs/overlap/TASK"
        )
        raise HowsureError(f"{path} holds {len(folders) or 'no'} scans; {mend}")
    folder = OverlapFolder(folders[0])
    folder.finished_manifest()
    rows = list(folder.rows(MATCHES))
    tasks = grouped(rows, lambda row: row["task"])
    if task not in tasks and len(tasks) > 1:
        raise unknown("task", task, tasks, place=str(path))
    return {row["item"]: row["standing"] for row in tasks.get(task, rows)}
