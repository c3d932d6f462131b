"""A task's data files: on the hub, or under `--data`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.names import fold
from howsure.core.task import DataRequest
from howsure.io import hub
from howsure.io.files import File
from howsure.io.row import Row, with_lists
from howsure.io.table_reader import TABLE_SUFFIXES, read_table


@dataclass(frozen=True)
class HubData:
    """A data set on the hub, at the revision whose layout the task was written for."""

    repository: str
    revision: str


def locate(
    task: str,
    request: DataRequest,
    *,
    hub_data: HubData | None,
    hub_stem: str,
    folders: Sequence[str],
    stems: Sequence[str],
) -> tuple[list[Any], str]:
    """The split's files (or the table in memory), and where they came from.

    `hub_stem` is the hub's path without its shard and extension. Under `--data`, a file is looked
    for in `folders`, under one of `stems`.
    """
    if request.data is None:
        if hub_data is None:
            raise HowsureError(f"{task} has no data of its own; pass --data")
        name = f"{hub_stem}-00000-of-00001.parquet"
        try:
            path = hub.download(hub_data.repository, name, hub_data.revision, "dataset")
        except HowsureError as error:
            raise HowsureError(
                f"cannot fetch {task} from {hub_data.repository}: {error}; pass --data with a "
                f"folder that holds {folders[0]}/{stems[0]}.* or the hub's {name}"
            ) from None
        return [File.at(path)], f"hf://datasets/{hub_data.repository}@{hub_data.revision}/{name}"
    root = request.path
    if root is not None and root.is_dir():
        wanted = set(map(fold, folders))
        places = [child for child in sorted(root.iterdir()) if fold(child.name) in wanted]
        for place in [*places, root] if request.alone else places:
            if files := _files(place, stems):
                return [File.at(path) for path in files], str(files[0])
        raise HowsureError(
            f"{root} holds no {request.split} data for {task}; "
            f"it should have {folders[0]}/{stems[0]}.* or {hub_stem}-*.parquet"
        )
    source = request.data if root is None else File.at(root)
    if not request.alone:
        raise HowsureError("--data is one table, and there are several tasks; give their folder")
    return [source], "memory" if root is None else str(root)


def load_rows(
    request: DataRequest,
    repository: str | None = None,
    *,
    revision: str = "main",
    folder: str = "data",
) -> Sequence[Mapping[str, Any]]:
    """The rows of the split that a task's `load` is asked for. Give each to an `Item` as `fields`.

    They come from `--data`: a table in any format, or a folder with a file named for the split.
    Without that they come from the Hugging Face hub, as the data set's `FOLDER/SPLIT` Parquet
    file. Pin the `revision`, so that the scores can be had again.
    """
    name, split = (repository or "the task"), str(request.split)
    sources, _ = locate(
        name,
        request,
        hub_data=HubData(repository, revision) if repository else None,
        hub_stem=f"{folder}/{split}",
        folders=(name.rpartition("/")[2], folder) if repository else (folder,),
        stems=(split,),
    )
    tables = [with_lists(read_table(source), whole_columns=True) for source in sources]
    return [Row(table, index) for table in tables for index in range(len(table))]


def _files(folder: Path, stems: Sequence[str]) -> list[Path]:
    """A stem's file or shards. Failing that, the only file whose name is a longer stem's."""
    children = sorted(folder.glob("*"))
    for tail in (r"(-\d+-of-\d+)?", r"_(?!(mis)?matched\.).+"):
        for stem in stems:
            for suffix in TABLE_SUFFIXES:
                name = re.compile(f"{re.escape(stem)}{tail}{re.escape(suffix)}(.gz|.zst)?", re.I)
                matches = [path for path in children if name.fullmatch(path.name)]
                if len(matches) > 1 and "-of-" in matches[0].name:
                    return matches
                if matches and ((len(matches) == 1 and "_" in stem) or not tail.startswith("_")):
                    return matches[:1]
    return []
