"""The raters of a job, and their links."""

import itertools
import time
from sqlite3 import Row

from howsure.annotation.database import Database, new_token
from howsure.core.errors import HowsureError, quoted
from howsure.core.values import digest
from howsure.io.table import spelling_key

LONGEST_NAME = 80
MOST_RATERS = 20_000


def with_token(db: Database, token: str) -> Row | None:
    return db.row("SELECT * FROM raters WHERE token = ?", token)


def everyone(db: Database) -> list[Row]:
    return db.run("SELECT * FROM raters ORDER BY id").fetchall()


def check_name(name: str) -> str:
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise HowsureError(
            f"{quoted(name)} is no name for a rater; use 1 to {LONGEST_NAME} letters"
        )
    return name


def invite(db: Database, name: str | None, *, anonymous: bool = False) -> Row:
    """The rater of that name, who is added if need be. Whoever is anonymous is always new.

    Names that differ only in case are one, as they would be to `agree`.
    """
    known = {spelling_key(rater["name"]): rater for rater in everyone(db)}
    name = check_name(name) if name else None
    if name and not anonymous and spelling_key(name) in known:
        return known[spelling_key(name)]
    if len(known) >= MOST_RATERS:
        raise HowsureError(f"this job has {MOST_RATERS:,} raters, which is the limit")
    stem = name or ("guest" if anonymous else "rater")
    numbered = (f"{stem}-{number}" for number in itertools.count(2 if name else 1))
    candidates = itertools.chain([name] if name else [], numbered)
    name = next(candidate for candidate in candidates if spelling_key(candidate) not in known)
    return db.run(  # type: ignore[no-any-return]
        "INSERT INTO raters (name, token, anonymous, joined) VALUES (?, ?, ?, ?) RETURNING *",
        (name, new_token(), anonymous, time.time()),
    ).fetchall()[0]


def completion_code(rater: Row) -> str:
    """For a crowd platform. The rater sees it only at the end, and the owner has it too."""
    return digest([rater["token"], rater["joined"]])[:8].upper()
