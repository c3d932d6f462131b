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


def by_spelling(db: Database) -> dict[str, Row]:
    """Names that differ only in case are one, as they would be to `agree`."""
    return {spelling_key(rater["name"]): rater for rater in everyone(db)}


def called(db: Database, name: str) -> Row | None:
    return by_spelling(db).get(spelling_key(name))


def invite(db: Database, name: str | None, *, guest_token: str | None = None) -> Row:
    """The rater of that name, who is added if need be. With no name, a new one.

    One who comes by the open link brings a token.
    """
    known = by_spelling(db)
    name = check_name(name) if name else None
    if name and spelling_key(name) in known:
        return known[spelling_key(name)]
    if len(known) >= MOST_RATERS:
        raise HowsureError(f"this job has {MOST_RATERS:,} raters, which is the limit")
    numbered = (f"{'guest' if guest_token else 'rater'}-{n}" for n in itertools.count(1))
    name = name or next(candidate for candidate in numbered if candidate not in known)
    return db.run(  # type: ignore[no-any-return]
        "INSERT INTO raters (name, token, anonymous, joined) VALUES (?, ?, ?, ?) RETURNING *",
        (name, guest_token or new_token(), bool(guest_token), time.time()),
    ).fetchall()[0]


def renew_link(db: Database, rater: Row) -> None:
    """The old link is closed. The votes stay theirs, as does a code that they may have given in."""
    with db.writing():
        db.keep(_kept_code(rater), completion_code(db, rater))
        db.keep(f"replaced {rater['token']}", True)
        db.run("UPDATE raters SET token = ? WHERE id = ?", (new_token(), rater["id"]))


def was_replaced(db: Database, token: str) -> bool:
    return bool(db.setting(f"replaced {token}"))


def completion_code(db: Database, rater: Row) -> str:
    """For a crowd platform. The rater sees it only at the end, and the owner has it too."""
    first = digest([rater["token"], rater["joined"]])[:8].upper()
    return str(db.setting(_kept_code(rater), first))


def _kept_code(rater: Row) -> str:
    return f"code of rater {rater['id']}"
