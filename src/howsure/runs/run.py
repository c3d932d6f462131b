"""The reader of run folders."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from howsure.core.checked import CheckedItem
from howsure.core.errors import HowsureError, cause, listing
from howsure.core.model import Output, with_earlier
from howsure.core.notes import Note
from howsure.core.task import Item
from howsure.io.spool import SpooledDict, spooled
from howsure.runs.folder import ITEMS, OUTPUTS, SCORES, RunFolder, saved_notes, skipped_in
from howsure.runs.journal import JournalIndex, moment_of
from howsure.runs.manifest import Manifest
from howsure.runs.superseded import JOURNAL_LINES

_OPTIONAL = ("probabilities", "sources", "readings")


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
    sample: int = 0
    """Which of those the prediction came from."""
    answers: Sequence[Any] = ()
    """What was read from each sample, where several voted."""
    probabilities: Sequence[float] | None = None
    """Of the task's classes, in their order, if the run kept them."""
    checks: CheckedItem | None = None
    """If the item has checks: under `samples`, each one's `results` and `tool_calls`."""
    replies: Sequence[str] = ()
    """In a run that `score` saved, the texts that its prediction was read from."""
    sources: Mapping[str, Any] | None = None
    """In such a run, if its items have no inputs: the prompt or source text in the item's row."""
    readings: Mapping[str, str] | None = None
    """In an lm-evaluation-harness task with several filters, what each of them read."""


class Run:
    """A finished run, as `read_run` gives it. Its files are read as they are needed."""

    def __init__(self, path: Path, *, withheld: bool = False) -> None:
        """With `withheld`, it may be one that has no score because of its failures."""
        self._folder = RunFolder.at(path) or RunFolder(path)
        with damage_reported(path):
            raw = self._folder.manifest()
            if not (raw.get("complete") or (withheld and raw.get("withheld"))):
                raw = self._folder.finished_manifest()
            self._manifest = Manifest.read(raw)
        self._outputs = (self._folder.home / OUTPUTS).absolute()
        self._moment = moment_of(self._outputs)

    def __repr__(self) -> str:
        return f"<Run of {self.manifest.system} on {self.manifest.task}, in {self.path}>"

    @property
    def path(self) -> Path:
        """Its folder."""
        return self._folder.path

    @property
    def folder(self) -> RunFolder:
        return self._folder

    @property
    def manifest(self) -> Manifest:
        """What run.json says."""
        return self._manifest

    @property
    def notes(self) -> list[Note]:
        """Those that were saved with its scores, such as on its failures."""
        return saved_notes(self.manifest.raw)

    @property
    def diagnostics(self) -> list[Note]:
        """The signs, when it was graded, that its scores do not mean what they seem to."""
        return saved_notes(self.manifest.raw, "diagnostics")

    @cached_property
    def journal(self) -> JournalIndex:
        """As it was when the run was opened; or if that is superseded, when it was current."""
        lines = self.manifest.raw.get(JOURNAL_LINES) if self._folder.prefix else None
        return JournalIndex(self._outputs, lines=lines, as_at=self._moment)

    def keys(self) -> dict[str, list[dict[str, list[str]]]]:
        """The journal's keys by repeat, sample and item id."""
        keys: dict[str, list[dict[str, list[str]]]] = {}
        with damage_reported(self.path):
            for row in self._folder.rows(SCORES):
                samples = keys.setdefault(row["repeat"], [])
                for number, calls in enumerate(_keys(row)):
                    if number == len(samples):
                        samples.append({})
                    samples[number][row["item"]] = calls
        return keys

    @cached_property
    def failures(self) -> Mapping[str, str]:
        """Why each item failed that did, by its id."""
        return dict(self.manifest.raw.get("failures", {}))

    @cached_property
    def all_items(self) -> list[Item]:
        """Those that were scored, and any that were skipped."""
        with damage_reported(self.path):
            return self._folder.items()

    @cached_property
    def skipped(self) -> list[Item]:
        """The items that failed, and were left out."""
        ids = skipped_in(self.manifest.raw)
        return [item for item in self.all_items if item.id in ids] if ids else []

    @cached_property
    def items(self) -> list[Item]:
        """The items that were scored."""
        skipped = {item.id for item in self.skipped}
        items = [item for item in self.all_items if item.id not in skipped]
        with damage_reported(self.path):
            if len(items) != self.manifest.items:
                raise ValueError(f"{ITEMS} has {len(items)} of its {self.manifest.items} items")
        return items

    def records(self, *, outputs: bool = True) -> list[Record]:
        """Every item of the first repeat, then of the next. It is quicker without `outputs`."""
        with damage_reported(self.path):
            return [
                Record(**fields, outputs=spooled(stored) if outputs else [])
                for fields, stored in self._rows()
            ]

    def each_record(self) -> Iterator[tuple[Record, Iterable[Output]]]:
        """The same one at a time, with the outputs apart, and read only when they are used."""
        return ((Record(**fields), stored) for fields, stored in self._rows())

    def _rows(self) -> Iterator[tuple[dict[str, Any], Iterable[Output]]]:
        by_repeat = dict[str, SpooledDict[Any]]()
        with damage_reported(self.path):
            for row in self._folder.rows(SCORES):
                by_repeat.setdefault(row["repeat"], SpooledDict())[row["item"]] = row
            if not by_repeat:
                raise ValueError(f"{SCORES} is empty")
            for repeat, rows in by_repeat.items():
                for item in self.items:
                    row = rows[item.id]
                    fields = {name: row[name] for name in ("prediction", "scores")}
                    fields |= {"item": item, "repeat": repeat, "sample": row.get("sample", 0)}
                    fields["answers"] = row.get("answers", ())
                    fields["replies"] = row.get("replies", ())
                    fields |= {name: row.get(name) for name in _OPTIONAL}
                    fields["checks"] = CheckedItem.read(row["checks"]) if "checks" in row else None
                    yield fields, _StoredOutputs(self, ";".join(map(" ".join, _keys(row))), repeat)


@dataclass(frozen=True, slots=True)
class _StoredOutputs:
    """An item's output in each sample that has one."""

    run: Run
    keys: str
    """Of each sample's requests. One text takes far less memory than lists do."""
    repeat: str

    def __iter__(self) -> Iterator[Output]:
        for keys in map(str.split, filter(None, self.keys.split(";"))):
            calls = list(self.run.journal.outputs(keys, self.repeat))
            if [key for key, _ in calls] == keys:
                yield with_earlier([output for _, output in calls])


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
    return Run(only_run_in(path))


def only_run_in(path: str | Path) -> Path:
    root = Path(path).expanduser()
    folders = [root] if RunFolder.at(root) else [f.path for f in RunFolder.all_under(root)]
    if not folders:
        raise HowsureError(f"{path} holds no run; name a folder such as runs/SYSTEM/TASK")
    if len(folders) > 1:
        raise HowsureError(f"{path} holds several runs; name one of {listing(folders, most=3)}")
    return folders[0]
