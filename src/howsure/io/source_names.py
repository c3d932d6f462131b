"""System names for sources: a `LABEL=` prefix, or the part of a path that tells it apart."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.findings import Findings
from howsure.io.files import STANDARD_INPUT
from howsure.io.orientation import outer_are_items
from howsure.io.table_reader import TABLE_SUFFIXES, is_path

_LABEL = re.compile(r"([^=:]+)=(.+)", re.DOTALL)
_PIECES = re.compile(r"(/|_+|(?<!\d)\.|\.(?!\d))")
_SUFFIXES = "|".join(map(re.escape, (*TABLE_SUFFIXES, ".txt", ".zip", ".eval")))
_ENDINGS = re.compile(f"(?:{_SUFFIXES})?(?:[.]gz|[.]zst)?$", re.IGNORECASE)


@dataclass(frozen=True)
class NamedSource:
    """A file, folder or data in memory, and the name of its system unless it names its own."""

    data: Any
    name: str
    labelled: bool = False
    """Whether the user chose the name."""


def split_label(given: Any) -> tuple[str | None, Any]:
    """`LABEL=REST` as its two parts. A file whose own name holds `=` has no label."""
    if not isinstance(given, str) or os.path.exists(given):
        return None, given
    return (match[1].strip(), match[2]) if (match := _LABEL.fullmatch(given)) else (None, given)


def distinct_names(paths: Sequence[str]) -> list[str]:
    """Paths without the start and end that all share. One path gives its file's name."""
    stems = [_ENDINGS.sub("", os.path.abspath(path), count=1) for path in paths]  # noqa: PTH100
    if len(set(stems)) < len(set(paths)):
        stems = list(paths)
    if len(set(stems)) <= 1:
        return [Path(stem).name for stem in stems]
    pieces = [_PIECES.split(stem.replace(os.sep, "/")) for stem in stems]
    for end in (0, -1):
        while all(len(p) > 2 and p[end] == pieces[0][end] for p in pieces):
            pieces = [p[2:] if end == 0 else p[:-2] for p in pieces]
    return ["".join(piece) for piece in pieces]


def table_name(source: Any, otherwise: str) -> str:
    """A file's name without its endings."""
    named = is_path(source) and source != STANDARD_INPUT
    return distinct_names([str(source)])[0] if named else otherwise


def named_sources(given: Sequence[Any]) -> list[NamedSource]:
    """A verb's positional arguments: paths, `LABEL=path`, `{name: source}` mappings, and data."""
    pairs: list[tuple[str | None, Any]] = []
    for entry in given:
        if _names_systems(entry):
            for name, value in entry.items():
                pairs += [(str(name), run) for run in (value if are_paths(value) else [value])]
        else:
            pairs += map(split_label, entry) if are_paths(entry) else [split_label(entry)]
    if not pairs:
        raise HowsureError("nothing to read; give a file, a folder or data")
    paths = [str(data) for label, data in pairs if label is None and is_path(data)]
    names = dict(zip(paths, distinct_names(paths), strict=True))
    sources = []
    for number, (label, data) in enumerate(pairs, 1):
        from_path = is_path(data) and data != STANDARD_INPUT
        name = label or (names[str(data)] if from_path else f"system{number}")
        sources.append(NamedSource(data, name, labelled=bool(label)))
    return sources


def _names_systems(entry: Any) -> bool:
    """Whether it is `{name: source}`, and not `{id: answer}` or `{column: cells}`."""
    if not (isinstance(entry, Mapping) and entry) or {"item", "prediction", "score"} & entry.keys():
        return False
    rows = [value for value in entry.values() if isinstance(value, Mapping)]
    if len(rows) == len(entry):  # perhaps {item: {system: score}}
        outer, inner = list(map(str, entry)), {str(key) for row in rows for key in row}
        flat = not any(_is_source(value) for value in rows[0].values())
        if flat and len(outer) > 2 * len(inner) and outer_are_items(outer, inner):
            return False
    return all(map(_is_source, entry.values()))


def _is_source(value: Any) -> bool:
    if isinstance(value, str):
        return os.path.exists(value) or _ENDINGS.sub("", value, count=1) != value
    if isinstance(value, Findings):
        return True
    return is_path(value) or (hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0)


def are_paths(value: Any) -> bool:
    """Whether a list holds Path objects, or paths that all exist. Any other list is data."""
    if not (isinstance(value, list | tuple) and value and is_path(value[0])):
        return False
    if isinstance(value[0], os.PathLike):
        return True
    paths = (split_label(entry)[1] for entry in value)
    return all(is_path(path) and os.path.exists(path) and str(path).strip("./") for path in paths)
