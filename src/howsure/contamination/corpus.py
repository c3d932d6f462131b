"""The files of a corpus, and the pieces of work that they are cut into."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from howsure.core.errors import HowsureError, cause
from howsure.core.values import digest
from howsure.io.files import File
from howsure.io.json_reader import holds_lines
from howsure.io.records import from_value
from howsure.io.table_reader import JSON, TABLE_SUFFIXES, is_path
from howsure.parallel.dask_cluster import connect_cluster
from howsure.parallel.workers import process_pool, worker_count

_WORTH_A_PROCESS = 16 << 20


Form = Literal["text", "lines", "parquet", "whole", "memory"]
PACKING = 4
"""About how many times larger a compressed corpus is when unpacked."""
_PARTS_OF_A_GROUP = 8


@dataclass(frozen=True)
class CorpusSource:
    name: str
    path: str = ""
    stamp: tuple[int, ...] = (0,)
    """Its size, and when it was changed."""
    records: Sequence[Any] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return self.stamp[0]

    @property
    def file(self) -> File:
        return File(self.path)

    @property
    def weight(self) -> int:
        """About how many bytes of text it holds."""
        return self.size * (PACKING if self.file.compressed else 1)

    def form(self, fields: Sequence[str]) -> Form:
        """CSV is running text unless a column is asked for."""
        suffix = self.file.suffix
        if self.records is not None:
            return "memory"
        if suffix == ".parquet":
            return "parquet"
        if suffix in JSON:
            return "lines" if suffix != ".json" or holds_lines(self.file) else "whole"
        is_table = suffix in TABLE_SUFFIXES and (fields or suffix not in (".csv", ".tsv"))
        return "whole" if is_table else "text"


def stamp_of(path: str) -> tuple[int, ...]:
    stat = Path(path).stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def sources_of(given: Sequence[Any], skip: Path | None) -> list[CorpusSource]:
    """Files, folders and patterns, but for the folder `skip`; or texts and records in memory."""
    sources: dict[str, CorpusSource] = {}
    for place, entry in enumerate(given, 1):
        listed = isinstance(entry, list | tuple) and entry and all(map(_is_on_disk, entry))
        if not (listed or is_path(entry)):
            sources[f"\0{place}"] = _in_memory(entry, f"corpus {place}" if given[1:] else "corpus")
            continue
        for name in (
            file for each in (entry if listed else [entry]) for file in _files(each, skip)
        ):
            try:
                stamp = stamp_of(name)
            except OSError:  # a broken link, which the scan will name
                stamp = (0,)
            # A link keeps its own name, whose ending gives the format.
            sources.setdefault(
                os.path.realpath(name), CorpusSource(name, str(Path(name).absolute()), stamp)
            )
    if not sources:
        raise HowsureError("name a corpus: files, folders or patterns")
    return list(sources.values())


def _is_on_disk(entry: Any) -> bool:
    return isinstance(entry, os.PathLike) or (isinstance(entry, str) and os.path.exists(entry))


def _in_memory(data: Any, name: str) -> CorpusSource:
    if not isinstance(data, list | tuple):
        table = from_value(name, data)
        rows = zip(*map(table.values, table.columns), strict=True)
        data = [dict(zip(table.columns, row, strict=True)) for row in rows]
    return CorpusSource(name, stamp=(max(1, sum(len(str(each)) for each in data)),), records=data)


def _files(entry: Any, skip: Path | None) -> Iterator[str]:
    name = os.path.expanduser(entry)  # noqa: PTH111
    matches = [name] if os.path.lexists(name) else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
    files = [file for match in matches for file in _under(match, skip)]
    if not files:
        problem = "holds no files" if matches else "matches no file or folder"
        mend = "check the path"
        if not matches and _names_task(name):
            mend = "overlap takes one task or suite, and then the corpus, so scan for each in turn"
        raise HowsureError(f"the corpus {entry} {problem}; {mend}")
    yield from files


def _names_task(name: str) -> bool:
    from howsure.benchmarks import registry  # which a worker does not need

    is_entry = not {name, name.partition("/")[0]}.isdisjoint(registry.TASKS.names())
    return name in registry.USUAL_SETS or (is_entry and not Path(name).suffix)


def _under(name: str, skip: Path | None) -> Iterator[str]:
    """Hidden files are passed over, as they are git's or an editor's."""
    if not os.path.isdir(name):
        if os.path.exists(name) and not Path(name).is_file():
            raise HowsureError(f"{name} is a pipe or device; save the corpus as a file")
        yield name
        return

    def refuse(error: OSError) -> None:
        raise HowsureError(f"cannot list {error.filename}: {cause(error)}")

    seen = {os.path.realpath(skip)} if skip else set()
    for folder, children, names in os.walk(name, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not child.startswith("."))
        yield from (str(Path(folder, file)) for file in sorted(names) if not file.startswith("."))


@dataclass(frozen=True)
class Piece:
    """Bytes of a file as it is when unpacked; or of Parquet, rows of one group."""

    source: CorpusSource
    form: Form
    fields: tuple[str, ...]
    number: int = 0
    start: int = 0
    end: int | None = None
    group: int = 0

    def key(self, search: str) -> str:
        where = [self.source.path, self.source.stamp, self.group, self.start, self.end]
        return digest([search, self.form, self.fields, *where])


def parquet_pieces(source: CorpusSource, fields: tuple[str, ...], size: int) -> list[Piece]:
    """A group is cut in few parts, as each must decode the rows before its own."""
    import pyarrow
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(source.path)
    except (OSError, pyarrow.ArrowException) as error:
        raise HowsureError(f"cannot read {source.name} as Parquet: {cause(error)}") from None
    pieces: list[Piece] = []
    for group in range(metadata.num_row_groups):
        rows, weight = metadata.row_group(group).num_rows, metadata.row_group(group).total_byte_size
        step = max(1, -(-rows // min(_PARTS_OF_A_GROUP, 1 + weight // size)))
        for start in range(0, rows, step):
            end = min(rows, start + step)
            pieces.append(Piece(source, "parquet", fields, len(pieces), start, end, group))
    return pieces


def workers_for(sources: Sequence[CorpusSource], asked: int | None, scheduler: Any) -> Any:
    """A context with the cluster's workers, or as many processes as the corpus is worth."""
    if scheduler is not None:
        if asked is not None:
            raise HowsureError(
                "--workers is for this machine's cores; leave it out with --scheduler"
            )
        return connect_cluster(scheduler)
    size = worker_count(asked)
    if asked is None:
        size = min(size, 1 + sum(s.weight for s in sources if s.path) // _WORTH_A_PROCESS)
    return process_pool(size, "howsure.contamination.reading:warm_up")
