"""Atomic file writes, so that a kill or a full disk leaves the old file whole; table export."""

import csv
import errno
import io
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from howsure.core.errors import HowsureError, StoppedError, cause

TABLE_EXPORTS = (".csv", ".jsonl")
GUARDED = re.compile(r"'+\s*[=+@-]")
"""The start of a cell whose first `'` a reader takes off."""
_LONGEST_HEAD = 16_000_000


@contextmanager
def writable(path: Path) -> Iterator[None]:
    """Turn the failures of writing into a message that names the place."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StoppedError(
                f"there is no room for {path} ({cause(error)}); free some space"
            ) from None
        raise HowsureError(f"cannot write {path}: {cause(error)}") from None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes become the file only if all of them are written."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")  # two writers must not share one
    with writable(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def json_bytes(value: Any, indent: int | None = None) -> bytes:
    """JSON and a line end, in UTF-8 so that grep finds any word."""
    text = json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
    return text.encode(errors="backslashreplace")  # half a surrogate pair becomes its JSON escape


def write_lines(path: Path, rows: Iterable[Any]) -> None:
    with replacing(path) as stream:
        stream.writelines(map(json_bytes, rows))


def table_path(name: str | Path) -> Path:
    """The path of a table to export."""
    path = Path(name).expanduser()
    if path.suffix.lower() not in TABLE_EXPORTS:
        raise HowsureError(f"--export {path}: end the name in .csv or .jsonl")
    return path


def new_table(name: str | Path) -> Path:
    """The path for a table that people will write in, and so must never be replaced."""
    if (path := table_path(name)).exists():
        raise file_exists_error(path)
    return path


def file_exists_error(path: Path) -> HowsureError:
    return HowsureError(
        f"--export {path} is there already, and may hold your work; choose another name"
    )


def check_replaceable(path: Path, columns: Sequence[str]) -> None:
    """Refuse to write a table over any file but an earlier export, which began with `columns`."""
    with writable(path):
        if not (path.exists() and path.stat().st_size):
            return
        with path.open(encoding="utf-8", errors="replace", newline="") as stream:
            line = stream.readline(_LONGEST_HEAD)
    try:
        is_csv = path.suffix.lower() == ".csv"
        header = next(csv.reader([line])) if is_csv else list(json.loads(line))
    except (csv.Error, TypeError, ValueError):
        header = []
    if header[: len(columns)] != list(columns):
        raise file_exists_error(path)


def write_table(path: Path, rows: Sequence[dict[str, Any]], *, for_people: bool = False) -> None:
    """Write CSV or JSON Lines, by the name's ending. For people, CSV has the BOM Excel needs."""
    if path.suffix.lower() != ".csv":
        write_lines(path, rows)
        return
    with replacing(path) as stream:
        encoding = "utf-8-sig" if for_people else "utf-8"
        text = io.TextIOWrapper(stream, encoding, errors="backslashreplace", newline="")
        text.writelines(csv_lines(list(dict.fromkeys(key for row in rows for key in row)), rows))
        text.detach()


def csv_lines(names: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """The header and each row, with nothing that a spreadsheet would run."""
    for cells in chain([names], ([row.get(name) for name in names] for row in rows)):
        csv.writer(line := io.StringIO()).writerow(map(_inert, cells))
        yield line.getvalue()


def _inert(cell: Any) -> Any:
    return f"'{cell}" if needs_guard(cell) else cell


def needs_guard(cell: Any) -> bool:
    """Whether it is a formula, or would be read back as one that was guarded."""
    return is_formula(cell) or (isinstance(cell, str) and bool(GUARDED.match(cell)))


def is_formula(cell: Any) -> bool:
    """Whether it is text that a spreadsheet would run."""
    if not isinstance(cell, str) or cell.lstrip("-").replace(".", "", 1).isdigit():
        return False
    return cell.lstrip().startswith(("=", "+", "-", "@"))
