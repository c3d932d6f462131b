"""Transcripts as speech tools write them: Kaldi's and sclite's lines, and NeMo's manifests."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from howsure.core.arrays import texts
from howsure.io.column_roles import Roles
from howsure.io.records import VALUE
from howsure.io.table import Table, objects

_ID = r"(?P<id>(?=[^\s()]*[0-9])[^\s()]*[^\s().,:;])"
_LINES = (re.compile(rf"(?P<text>.*)\({_ID}\)\s*"), re.compile(rf"\s*{_ID}(?:\s(?P<text>.*))?"))
"""Brackets come first, as a transcript may well start with a number, and hardly ends in those."""
_FEWEST = 5
"""Fewer lines may start with numbers by chance."""


def by_id(tables: Sequence[Table]) -> list[Table] | None:
    """Their texts by id, if every line has its own, and each table has mostly the first one's."""
    named = [table for table in takewhile(bool, map(_by_id, tables)) if table]
    if len(named) < len(tables):
        return None
    known = set(named[0].values("item"))
    agree = all(2 * len(known.intersection(table.values("item"))) > len(table) for table in named)
    return named if agree else None


def _by_id(table: Table) -> Table | None:
    """An id ends its line in brackets, or starts it."""
    lines = table.values(VALUE) if table.is_text else []
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for form in _LINES:
        matches = [
            match
            for match in takewhile(bool, (form.fullmatch(lines[at]) for at in filled))
            if match
        ]
        ids = [match["id"] for match in matches]
        if len(set(ids)) == len(filled) >= _FEWEST:
            said = objects([match["text"] or "" for match in matches])
            return replace(table.take(np.array(filled)), columns={"item": texts(ids), VALUE: said})
    return None


def of_manifest(table: Table, roles: Roles, wanted: Sequence[str]) -> Table:
    """With its `audio_filepath`, `text` and `pred_text` under the names of their roles too."""
    if (audio := table.find(["audio_filepath"])) is None:
        return table
    files = table.ids(audio)
    if not roles.id_columns(table) and len(set(files.tolist())) == len(files):
        table = table.with_column("item", files)
    names = {"reference": ["text"], "prediction": ["pred_text", *([] if wanted[1:] else ["text"])]}
    for role in wanted:
        if not roles.find(table, role) and (column := table.find(names[role])):
            table = table.with_column(role, table.columns[column])
    return table
