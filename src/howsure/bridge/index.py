"""The index of the harness's own tasks, groups and tags, and of a user's folder of them."""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from howsure.bridge.code_scan import stock_folder
from howsure.bridge.definitions import SUFFIXES, Definition, Reader, definition_of
from howsure.core.errors import HowsureError
from howsure.core.options import several
from howsure.core.values import digest
from howsure.io.writing import json_bytes, replacing
from howsure.runs.finding import walk


@dataclass
class Index:
    definitions: dict[str, Definition] = field(default_factory=dict)
    """By name. As in the harness, a name is that of the first file to use it."""
    twins: dict[str, str] = field(default_factory=dict)
    """A second file that defines one of those names."""
    faults: list[str] = field(default_factory=list)
    """Why some files could not be read."""

    def add(self, definition: Definition, tags: Iterable[str]) -> None:
        if self.definitions.setdefault(definition.name, definition) is not definition:
            self.twins[definition.name] = definition.file
            return
        for name in tags if definition.kind == "task" else ():
            tag = self.definitions.get(name, Definition(name=name, kind="tag"))
            if tag.kind == "tag":
                self.definitions[name] = replace(tag, members=(*tag.members, definition.name))


def _files(folder: Path) -> Iterator[Path]:
    """A user's folder may hold an environment, with the harness's own in it."""
    is_stock = folder == stock_folder()
    for home, names in walk(folder):
        if is_stock or "site-packages" not in Path(home).relative_to(folder).parts:
            suffixes = SUFFIXES[:1] if is_stock else SUFFIXES
            yield from (Path(home, name) for name in names if name.endswith(suffixes))


def index_of(folder: Path) -> Index:
    return _indexed(_files(folder))


def _indexed(files: Iterable[Path]) -> Index:
    index, reader = Index(), Reader()
    with warnings.catch_warnings(action="ignore"):  # from parsing the tasks' code
        for file in sorted(files, key=Path.as_posix):
            try:
                config = reader.config(file)
            except HowsureError as error:
                index.faults.append(str(error))
                continue
            if definition := definition_of(config, file):
                index.add(definition, map(str, several(config.get("tag"))))
    return index


@cache
def stock() -> dict[str, Definition]:
    """The harness's own. Reading them takes seconds, so they are kept until a file changes."""
    from huggingface_hub import cached_assets_path

    files = list(_files(stock_folder()))
    readers = sorted(Path(__file__).parent.glob("*.py"))
    stamp = digest([[str(file), file.stat().st_mtime_ns] for file in (*files, *readers)])
    kept = None
    with suppress(OSError, ValueError, LookupError):
        kept = cached_assets_path("howsure", "lm-eval") / f"{digest(str(stock_folder()))}.json"
        if (saved := json.loads(kept.read_bytes()))["stamp"] == stamp:
            return {row["name"]: Definition(**row) for row in saved["definitions"]}
    definitions = _indexed(files).definitions
    if kept:
        with suppress(HowsureError), replacing(kept) as stream:
            rows = list(map(vars, definitions.values()))
            stream.write(json_bytes({"stamp": stamp, "definitions": rows}))
    return definitions
