"""The reader of run folders."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError, cause, listing
from howsure.core.grouping import grouped
from howsure.core.model import Output, with_earlier
from howsure.core.task import Item
from howsure.runs.folder import ITEMS, MANIFEST, OUTPUTS, SCORES, RunFolder
from howsure.runs.journal import stored_outputs
from howsure.runs.manifest import Manifest


@dataclass(frozen=True, kw_only=True)
class Record:
    """One item in one repeat of a run."""

    item: Item
    repeat: str
    prediction: Any
    """None if it is missing, or could not be read."""
    scores: Mapping[str, float | list[float]]
    """By metric: the item's score, or for a metric that is no mean its row of statistics."""
    outputs: Sequence[Output] = ()
    """The model's output for each sample. A run that `score` saved has none."""


class Run:
    """A finished run, as `read_run` gives it. Its files are read as they are needed."""

    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)
        with damage_reported(path):
            self._manifest = Manifest.read(self._folder.finished_manifest())

    def __repr__(self) -> str:
        return f"<Run of {self.manifest.system} on {self.manifest.task}, in {self.path}>"

    @property
    def path(self) -> Path:
        """Its folder."""
        return self._folder.path

    @property
    def manifest(self) -> Manifest:
        """What run.json says."""
        return self._manifest

    @cached_property
    def items(self) -> list[Item]:
        """The items that were scored."""
        with damage_reported(self.path):
            items = self._folder.items()
            if len(items) != self.manifest.items:
                raise ValueError(f"{ITEMS} has {len(items)} of its {self.manifest.items} items")
        return items

    def records(self, *, outputs: bool = True) -> list[Record]:
        """Every item of the first repeat, then of the next. It is quicker without `outputs`."""
        records = []
        with damage_reported(self.path):
            for repeat, rows in grouped(self._folder.rows(SCORES), lambda r: r["repeat"]).items():
                by_id = {row["item"]: row for row in rows}
                journal = self._journal(rows, repeat) if outputs else {}
                for item in self.items:
                    row = by_id[item.id]
                    stored_keys = _keys(row) if journal else []
                    samples = [keys for keys in stored_keys if journal.keys() >= set(keys)]
                    records.append(
                        Record(
                            item=item,
                            repeat=repeat,
                            prediction=row["prediction"],
                            scores=row["scores"],
                            outputs=[with_earlier([journal[key] for key in k]) for k in samples],
                        )
                    )
            if not records:
                raise ValueError(f"{SCORES} is empty")
        return records

    def _journal(self, rows: Sequence[Mapping[str, Any]], repeat: str) -> dict[str, Output]:
        wanted = {key for row in rows for keys in _keys(row) for key in keys}
        return stored_outputs(self.path / OUTPUTS, wanted, repeat)


def _keys(row: Mapping[str, Any]) -> list[list[str]]:
    """For each sample, the key of each of its requests."""
    lasts = row.get("keys", ())
    earlier = row.get("earlier_keys") or [()] * len(lasts)
    return [[*before, last] for before, last in zip(earlier, lasts, strict=True)]


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        if isinstance(error, HowsureError):
            raise
        raise HowsureError(
            f"the run in {path} is damaged ({type(error).__name__}: {cause(error)}); "
            "repeat its command to write it again"
        ) from None


def read_run(path: str | Path) -> Run:
    """Open a run folder, such as `runs/SYSTEM/TASK`, or a folder that holds just one run."""
    root = Path(path).expanduser()
    if (root / MANIFEST).is_file():
        return Run(root)
    folders = sorted(manifest.parent for manifest in root.rglob(MANIFEST))
    if not folders:
        raise HowsureError(f"{path} holds no run; name a folder such as runs/SYSTEM/TASK")
    if len(folders) > 1:
        raise HowsureError(f"{path} holds several runs; name one of {listing(folders, most=3)}")
    return Run(folders[0])
