"""The files of Inspect AI's logs: `.json`, or `.eval` archives."""

import io
import re
import struct
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyzstd

from howsure.core.errors import HowsureError, cause
from howsure.io.files import File, readable
from howsure.io.json_reader import parse, read_json

Sample = Mapping[str, Any]
_START = re.compile(rb'\W*version"\s*:\s*\d+\s*,\s*"(status|eval)"')
_REORDERED_START = re.compile(rb'\W*(?:config_updates|error|eval|plan|status|version)"\s*:')
"""As after `jq --sort-keys`. Other tools' files start so too, and lack the keys of its header."""
_MOST_SEARCHED = 1 << 22
_ZSTD = 93
_LARGEST_MEMBER = 2_000_000_000


def is_log(path: Path) -> bool:
    if path.suffix != ".json" or not path.is_file():
        return path.suffix == ".eval"
    with File(str(path)).open() as stream:
        if _START.match(start := stream.read(200)):
            return True
        if not _REORDERED_START.match(start):
            return False
        start += stream.read(_MOST_SEARCHED)
    return all(key in start for key in (b'"eval"', b'"run_id"', b'"task_version"'))


def load(path: Path, keep: Callable[[Sample], Any]) -> dict[str, Any]:
    """The log, with only what `keep` makes of each sample, as they can be very large."""
    if path.suffix == ".eval":
        return _archive(path, keep)
    log = dict(read_json(File.at(path)))
    return log | {"samples": list(map(keep, log.get("samples") or ()))}


def _archive(path: Path, keep: Callable[[Sample], Any]) -> dict[str, Any]:
    try:
        with readable(str(path)), zipfile.ZipFile(path) as archive:
            # A member that was written again is listed twice, and the later one counts.
            members = {member.filename: member for member in archive.infolist()}

            def read(name: str) -> Any:
                where = f"{path}:{name}"
                return parse(File(where, _member(archive, members[name])).text(), where)

            log = dict(read("header.json" if "header.json" in members else "_journal/start.json"))
            names = [n for n in members if n.startswith("samples/") and n.endswith(".json")]
            log["samples"] = [keep(read(name)) for name in names]
            log["reductions"] = read("reductions.json") if "reductions.json" in members else ()
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise HowsureError(f"cannot read {path} as an Inspect log: {cause(error)}") from None
    return log


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_MEMBER:
        raise HowsureError(f"{member.filename} in {archive.filename} is past the limit of 2 GB")
    if member.compress_type != _ZSTD:
        return archive.read(member)
    # zipfile reads zstd only from Python 3.14. The data follow the member's local header.
    assert archive.fp is not None
    archive.fp.seek(member.header_offset + 26)
    archive.fp.seek(sum(struct.unpack("<HH", archive.fp.read(4))), io.SEEK_CUR)
    packed = archive.fp.read(member.compress_size)
    with pyzstd.open(io.BytesIO(packed)) as stream:
        return stream.read(member.file_size)
