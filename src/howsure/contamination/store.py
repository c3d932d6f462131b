"""A scan's folder, `OUT/overlap/TASK/`. docs/contamination.md describes its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from howsure.contamination.matches import Checked
from howsure.runs.disk import write_lines
from howsure.runs.folder import RunFolder

PIECES, MATCHES = "pieces.jsonl", "matches.jsonl"


@dataclass(frozen=True)
class OverlapFolder(RunFolder):
    manifest_name: ClassVar[str] = "overlap.json"

    def keep(self, about: Mapping[str, Any], checked: Sequence[Checked], *, complete: bool) -> None:
        """A row for every item, with any match, flagged or not."""
        rows = (
            {"task": each.exam.task.name, "item": item.id, "standing": standing, **(match or {})}
            for each in checked
            for item, standing, match in zip(
                each.exam.items, each.standings, each.matches, strict=True
            )
        )
        write_lines(self.path / MATCHES, rows)
        self.write_manifest(about, complete=complete)
