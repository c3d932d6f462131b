"""The SQLite file of one job: opening it, and what is written once, at its start."""

import json
import os
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from howsure.annotation.items import JobItems
from howsure.annotation.job import Question, Rules
from howsure.core.errors import HowsureError, cause
from howsure.core.values import as_text
from howsure.io.writing import writable
from howsure.judging.answers import trimmed

SCHEMA_VERSION = 1
_APPLICATION = int.from_bytes(b"hwsr")
_INDENTS = re.compile(r"^[^\S\n]+", re.M)


def new_token() -> str:
    """128 random bits, in characters that no mail program takes for the end of a link."""
    return secrets.token_hex(16)


class Database:
    """A connection, for one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = sqlite3.connect(
            path, isolation_level=None, check_same_thread=False, timeout=30
        )
        self._connection.row_factory = sqlite3.Row
        self.run, self.close = self._connection.execute, self._connection.close

    @classmethod
    def open(cls, path: Path) -> Self:
        if not path.is_file():
            raise HowsureError(f"{path}: no such file; annotate serve makes one from OUTPUTS")
        with _as_error(path):
            db = cls(path)
            try:
                db._check_version()
                db.run("PRAGMA synchronous = FULL")  # a vote is on the disk before it is answered
            except BaseException:
                db.close()
                raise
        return db

    def _check_version(self) -> None:
        if self.value("PRAGMA application_id") != _APPLICATION:
            raise HowsureError(f"{self.path} is not a howsure annotation database; name another")
        if (version := self.value("PRAGMA user_version")) > SCHEMA_VERSION:
            raise HowsureError(
                f"{self.path} has schema version {version}, and this howsure reads up to "
                f"{SCHEMA_VERSION}; upgrade howsure"
            )

    @classmethod
    def create(cls, path: Path, question: Question, job_items: JobItems) -> Self:
        """The file appears whole or not at all. Only its owner may read it: it holds the links."""
        draft = path.with_name(f".{path.name}.{os.getpid()}.part")
        with writable(path), _as_error(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(mode=0o600, exist_ok=False)
            db = cls(draft)
            try:
                db._connection.executescript((files(__package__) / "schema.sql").read_text())
                db.run(f"PRAGMA application_id = {_APPLICATION}")
                db.run(f"PRAGMA user_version = {SCHEMA_VERSION}")
                with db.writing():
                    db._fill(question, job_items)
                db.run("PRAGMA journal_mode = WAL")
                db.close()
                draft.replace(path)
            finally:
                db.close()
                draft.unlink(missing_ok=True)
        return cls.open(path)

    def _fill(self, question: Question, job_items: JobItems) -> None:
        for name, value in {
            "question": asdict(question),
            "rules": asdict(Rules()),
            "task": job_items.task,
            "material": "",  # the schema has this hash; `holds` compares the texts themselves
            "owner": new_token(),
            "open": new_token(),
            "models": {},
        }.items():
            self.keep(name, value)
        insert = self._connection.executemany
        insert("INSERT INTO items VALUES (?, ?, ?, ?, ?)", _items(job_items))
        insert("INSERT INTO outputs (item, system, text) VALUES (?, ?, ?)", _outputs(job_items))
        insert("INSERT INTO cases (item, a, b, free) VALUES (?, ?, ?, 0)", job_items.cases)
        insert("INSERT INTO cases (item, a, b, gold) VALUES (?, ?, ?, ?)", _gold(job_items))

    def holds(self, job_items: JobItems) -> bool:
        """Whether raters would see the same, so that votes on other texts never join these.

        Indents do not count, as a stored job may lack those that its files have.
        """
        return all(
            _are_alike(set(map(tuple, self.run(query))), set(given))
            for query, given in {
                "SELECT * FROM items": _items(job_items),
                "SELECT item, system, text FROM outputs": _outputs(job_items),
                "SELECT item, a, b FROM cases WHERE gold IS NULL": job_items.cases,
                "SELECT item, a, b, gold FROM cases WHERE gold IS NOT NULL": _gold(job_items),
            }.items()
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def row(self, query: str, *values: Any) -> sqlite3.Row | None:
        found: sqlite3.Row | None = self.run(query, values).fetchone()
        return found

    def value(self, query: str, *values: Any) -> Any:
        return found[0] if (found := self.row(query, *values)) else None

    def cases(self) -> int:
        """How many there are to label, without the gold and the arena's."""
        return int(self.value("SELECT count(*) FROM cases WHERE free IS NOT NULL"))

    def output(self, item: str, system: str) -> tuple[str, bool]:
        """An answer, and whether the token limit cut it."""
        text, cut = self.run(
            "SELECT text, cut FROM outputs WHERE item = ? AND system = ?", (item, system)
        ).fetchone()
        return text, bool(cut)

    def setting(self, name: str, default: Any = None) -> Any:
        value = self.value("SELECT value FROM settings WHERE name = ?", name)
        return default if value is None else json.loads(value)

    def keep(self, name: str, value: Any) -> None:
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    @cached_property
    def question(self) -> Question:
        return Question(**self.setting("question"))

    @cached_property
    def rules(self) -> Rules:
        return Rules(**self.setting("rules"))


@contextmanager
def _as_error(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise HowsureError(f"cannot use {path} as a database: {cause(error)}") from None


def _are_alike(stored: set[tuple[str, ...]], given: set[tuple[str, ...]]) -> bool:
    """But for indents, which only the rows that differ need be searched for."""

    def unindented(rows: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
        return {tuple(_INDENTS.sub("", cell) for cell in row) for row in rows}

    return unindented(stored - given) == unindented(given - stored)


def _items(job_items: JobItems) -> Iterator[tuple[str, ...]]:
    for item in job_items.items:
        criteria = [[c.text, c.weight, c.group] for c in job_items.criteria.get(item.id, ())]
        reference = as_text(item.references[0]) if item.references else ""
        prompt = trimmed(item.inputs[0])
        yield item.id, prompt, reference, json.dumps(item.labels), json.dumps(criteria)


def _gold(job_items: JobItems) -> Iterator[tuple[str, ...]]:
    return ((*case, json.dumps(answer)) for case, answer in job_items.gold.items())


def _outputs(job_items: JobItems) -> Iterator[tuple[str, str, str]]:
    for system, own in job_items.texts.items():
        yield from ((item.id, system, own[item.id]) for item in job_items.items if item.id in own)
