"""`STUDY.record.jsonl`: each version of a plan that was run, and what changed between them."""

import hashlib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from howsure.core.errors import HowsureError
from howsure.core.harness import PREFIX
from howsure.core.values import digest
from howsure.core.version import __version__
from howsure.io.files import File
from howsure.io.json_reader import read_json_lines
from howsure.io.writing import write_lines
from howsure.studies.plan import FORMAT, Plan, check_format

Entry = Mapping[str, Any]
_PROSE = ("title", "statement", "motivation")


@dataclass(frozen=True, kw_only=True)
class History:
    """What a result says of the record."""

    hash: str
    inputs: Mapping[str, str]
    recorded: Entry | None
    """The first entry's file, time and hash; None if there is no record yet."""
    deviations: Sequence[Entry]


@dataclass(frozen=True)
class PlanRecord:
    path: Path
    entries: list[Entry]
    """The stored ones, and then the plan as it is now, if that differs."""
    stored: int

    @classmethod
    def of(
        cls,
        plan: Plan,
        data: str | None,
        inputs: Mapping[str, str],
        *,
        reason: str | None = None,
        blind: bool = False,
    ) -> Self:
        """`inputs` has hashes of what was read. A plan is `blind` if it has no results yet."""
        path = plan.path.with_suffix(".record.jsonl")
        rows = read_json_lines(File.at(path)) if path.exists() else ()
        entries = [_checked(row, f"{path} line {number}") for number, row in rows]
        written = {**plan.written, **({"--data": data} if data else {})}
        now = {
            "format": FORMAT,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "hash": digest(written),
            "plan": written,
            "files": (files := {**dict(_files(plan)), **inputs}),
            "before_results": blind and not entries,
            "reason": reason,
            "howsure": __version__,
        }
        same = entries and not any(_differences(entries[-1]["plan"], written, ()))
        same = same and files.items() <= _contents(entries).items()
        return cls(path, entries if same else [*entries, now], len(entries))

    def keep(self) -> None:
        if len(self.entries) > self.stored:
            write_lines(self.path, self.entries)

    def history(self, *, kept: bool) -> History:
        first = self.entries[0]
        recorded = {key: first[key] for key in ("time", "hash", "before_results")}
        return History(
            hash=self.entries[-1]["hash"],
            inputs=self.entries[-1]["files"],
            recorded={"file": str(self.path), **recorded} if kept or self.stored else None,
            deviations=[
                {"time": now["time"], "key": key, "was": old, "now": new, "reason": now["reason"]}
                for at, now in enumerate(self.entries[1:], 1)
                for key, old, new in _changes(self.entries[:at], now)
            ],
        )


def _checked(row: Any, place: str) -> Entry:
    version = row.get("format") if isinstance(row, dict) else None
    check_format(version, place)
    keys = {"time", "hash", "plan", "files", "before_results", "reason"}
    if version is None or keys - row.keys() or digest(row["plan"]) != row["hash"]:
        raise HowsureError(f"{place} is not as howsure wrote it; restore the record")
    return dict(row)


def _files(plan: Plan) -> Iterator[tuple[str, str]]:
    """Those that the plan names. Their line ends do not count, as git may change them."""
    names = [n for h in plan.hypotheses for n in (h.task.removeprefix(PREFIX), h.human_labels)]
    names += [n for s in plan.systems.values() for n in (s.prompt, *s.predictions, *s.scores)]
    for name in dict.fromkeys(filter(None, names)):
        if Path(plan.at(name)).is_file():
            checksum = hashlib.sha256()
            with Path(plan.at(name)).open("rb") as stream:
                while block := stream.read(1 << 20):
                    checksum.update(block.replace(b"\r", b""))
            yield f"the contents of {name}", checksum.hexdigest()[:16]


def _contents(entries: Sequence[Entry]) -> dict[str, str]:
    """Each input's last known hash, so that one that was away for a run is still compared."""
    return {name: checksum for entry in entries for name, checksum in entry["files"].items()}


def _changes(before: Sequence[Entry], after: Entry) -> Iterator[tuple[str, Any, Any]]:
    yield from _differences(before[-1]["plan"], after["plan"], ())
    known = _contents(before)
    for name, now in after["files"].items():
        if known.get(name, now) != now:
            yield name, known[name], now


def _differences(was: Any, now: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(was, dict) and isinstance(now, dict):
        for key in {**was, **now}:
            yield from _differences(was.get(key), now.get(key), (*keys, key))
    elif was != now and not (keys and keys[-1] in _PROSE and _composed(was) == _composed(now)):
        yield ".".join(keys), was, now


def _composed(value: Any) -> Any:
    """An editor may save é as one character or as two. A path or a prompt would then differ."""
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value
