"""The coverage study's part for the flag `stands-apart`: whole jobs of 60 items and four raters.

A careful rater gives an item's true answer, but for a share of slips. A guesser draws any answer.
"""

import tempfile
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from howsure.annotation import raters
from howsure.annotation.assignment import Assigner, Vote
from howsure.annotation.database import Database
from howsure.annotation.items import read_items, with_cases
from howsure.annotation.job import WINNERS, Question, Rules, mirrored
from howsure.annotation.progress import JobProgress
from howsure.io.column_roles import Roles

ITEMS, POINTS, FOUND, MOST_FALSE = 60, 8, 0.9, 0.05
NAMES = ("careful-1", "careful-2", "careful-3", "last")


@dataclass(frozen=True)
class Job:
    slips: float = 0.035
    """At this rate, careful raters of pairs have an alpha of 0.87."""
    raters_per_item: int = 4
    mode: str = "pairwise"
    has_guesser: bool = True
    habit: str = ""
    """What else marks the last rater."""
    is_promised: bool = True
    """Whether the guesser must be found."""


JOBS = {
    "Pairs, alpha 0.87, 4 raters each": Job(),
    "Pairs, alpha 0.87, 3 raters each": Job(raters_per_item=3),
    "Pairs, alpha 0.64, 4 raters each": Job(slips=0.1),
    "Pairs, alpha 0.64, 3 raters each": Job(slips=0.1, raters_per_item=3, is_promised=False),
    "Pairs, alpha 0.36, 4 raters each": Job(slips=0.2, is_promised=False),
    "Pairs, alpha 0.87, 2 raters each": Job(raters_per_item=2, is_promised=False),
    "Pairs, alpha 0.87; the guesser also calls ties": Job(habit="any button"),
    "Ratings of 1 to 5, 20% a step off": Job(slips=0.2, mode="rate"),
    "Checklists of 8 points, 5% of answers misread": Job(slips=0.05, mode="checklist"),
    "Pairs, alpha 0.87, no guesser": Job(has_guesser=False),
    "Pairs, alpha 0.36, no guesser": Job(slips=0.2, has_guesser=False),
    "Checklists, no guesser": Job(slips=0.05, mode="checklist", has_guesser=False),
    "Pairs; one slips on 10%, the others on 2%": Job(slips=0.02, has_guesser=False, habit="slips"),
    "Pairs; one calls a fifth of them ties": Job(has_guesser=False, habit="ties"),
    "Ratings; one is a step stricter": Job(0.2, mode="rate", has_guesser=False, habit="strict"),
}


def _answer(rng, job, truth, *, is_last):
    guesses, habit = job.has_guesser and is_last, job.habit if is_last else ""
    slip = rng.random() < (0.1 if habit == "slips" else job.slips)
    if job.mode == "checklist":
        points = (
            rng.integers(2, size=POINTS) if guesses else (truth >> np.arange(POINTS)) % 2 ^ slip
        )
        return list(map(str, points))
    if job.mode == "rate":
        careful = np.clip(1 + truth % 5 + slip * rng.choice([-1, 1]) - (habit == "strict"), 1, 5)
        return [str(rng.integers(1, 6) if guesses else careful)]
    if habit == "any button":
        return [str(rng.choice(list(WINNERS)))]
    if habit == "ties" and rng.random() < 0.2:
        return ["tie"]
    return ["ab"[rng.integers(2) if guesses else (truth % 2) ^ slip]]


def _flagged(rng, job, path):
    """The raters work in random turns, on a job's own database."""
    ids, question = list(map(str, range(ITEMS))), Question.parse(job.mode, None, None, None)
    systems = ("one", "two") if question.paired else ("one",)
    outputs = {name: {"item": ids, "prompt": ids, "prediction": ids} for name in systems}
    points = [f"Point {at}?" for at in range(POINTS)] if job.mode == "checklist" else None
    items = with_cases(read_items([outputs], question, Roles(), points)[0], question, None, None, 0)
    truths = rng.integers(5 * 2**POINTS, size=ITEMS)
    with closing(Database.create(path, question, items)) as db:
        db.run("PRAGMA synchronous = OFF")
        db.rules = Rules(raters_per_item=job.raters_per_item)
        assigner = Assigner(db)
        assigner.recount()
        working = [raters.invite(db, name)["token"] for name in NAMES]
        while working:
            rater = raters.with_token(db, working[rng.integers(len(working))])
            if (turn := assigner.next_turn(rater)) is None:
                working.remove(rater["token"])
                continue
            answer = _answer(rng, job, truths[int(turn["item"])], is_last=rater["name"] == "last")
            shown = mirrored(answer) if turn["swapped"] else answer
            assigner.take(rater, Vote(turn["key"], 0, shown))
        flagged = JobProgress(db).records
    path.unlink()
    return {name for name, record in flagged.items() if "stands-apart" in record["flags"]}


def simulate(name, replications):
    """The shares of jobs in which the guesser is flagged, and in which any careful rater is."""
    rng, job = np.random.default_rng(zlib.crc32(name.encode())), JOBS[name]
    guessers = {"last"} if job.has_guesser else set()
    with tempfile.TemporaryDirectory() as folder:
        found = [_flagged(rng, job, Path(folder, "job.db")) for _ in range(replications)]
    return {
        "guesser": fmean(guessers <= names for names in found) if guessers else None,
        "careful": fmean(bool(names - guessers) for names in found),
    }


def broken_promises(name, shares, slack=0.0):
    faults = []
    if JOBS[name].has_guesser and JOBS[name].is_promised and shares["guesser"] < FOUND - slack:
        faults.append(f"{name}: the guesser is flagged {shares['guesser']:.1%} of the time")
    if shares["careful"] > MOST_FALSE + slack:
        faults.append(f"{name}: a careful rater is flagged {shares['careful']:.1%} of the time")
    return faults
