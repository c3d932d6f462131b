"""The live arena: a rater's prompt goes to two unnamed models."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from sqlite3 import Row

import numpy as np

from howsure.annotation.assignment import Assigner, RefusedError
from howsure.annotation.contestants import GREETING, Contestant, Reply
from howsure.core import defaults
from howsure.core.arrays import Floats
from howsure.core.options import Options
from howsure.io.coded_columns import Coded
from howsure.ranking.leaderboard import Leaderboard
from howsure.ranking.votes import Votes

MOST_WAITING = 64
OPEN_LINK_SHARES = 10
"""All who came by the open link may together send as many prompts as so many raters."""
_AT_RANDOM = 0.2
_WINS = {'["a"]': 1.0, '["b"]': 0.0}
_BUSY = "The arena is busy. Please try again later."
_random = secrets.SystemRandom()


def pair_chances(systems: list[str], tally: Mapping[tuple[str, str, float], int]) -> Floats:
    """For each pair of the sorted systems, in proportion to what one more vote there would tell.

    A tie is added between each two, so that there is a fit before any vote. Some of the chance is
    spread evenly, so that a verdict which came by luck is still tested.
    """
    pairs = list(combinations(systems, 2))
    counts = Counter({key: n for key, n in tally.items() if {*key[:2]} <= {*systems}})
    counts.update((*pair, 0.5) for pair in pairs)
    a, b, outcome = zip(*counts, strict=True)
    votes = Votes(
        task="arena",
        sides=Coded(np.array([systems.index(name) for name in (*a, *b)]), systems),
        outcome=np.array(outcome),
        count=np.array(list(counts.values()), dtype=float),
    )
    gains, even = Leaderboard(votes, Options(), None).gains, np.full(len(pairs), 1 / len(pairs))
    return _AT_RANDOM * even + (1 - _AT_RANDOM) * gains / gains.sum() if gains.any() else even


class Arena:
    """Its methods run in the server's loop. A battle has `seconds` for both of its answers."""

    def __init__(
        self, assigner: Assigner, contestants: Mapping[str, Contestant], seconds: float
    ) -> None:
        self.assigner, self.contestants, self.seconds = assigner, contestants, seconds
        self.db, self.rules = assigner.db, assigner.rules
        self._working: dict[int, asyncio.Task[None]] = {}
        self._probes: dict[str, asyncio.Task[Reply | None]] = {}
        self._tally: Counter[tuple[str, str, float]] = Counter()
        self._counted = 0

    def close(self) -> None:
        for contestant in self.contestants.values():
            contestant.close()

    def ask(self, rater: Row, prompt: str) -> None:
        """Start a battle. The same prompt again is a second click, which must not draw again."""
        held = self.assigner.in_hand(rater)
        if self.assigner.allocation.has_finished(rater) or (held and held["prompt"] == prompt):
            return
        if held:
            raise RefusedError(
                409, "Not sent: an earlier prompt of yours is still open. This one is kept here."
            )
        if not prompt:
            raise RefusedError(422, "Please write a prompt.")
        if len(prompt) > self.rules.max_prompt:
            raise RefusedError(
                413,
                f"A prompt has at most {self.rules.max_prompt:,} characters, and this one has "
                f"{len(prompt):,}.",
            )
        self._check_rate(rater)
        self._probe()
        item, (a, b) = f"arena-{secrets.token_hex(8)}", self._draw()
        with self.db.writing():
            self.db.run("INSERT INTO items (item, prompt) VALUES (?, ?)", (item, prompt))
            case = self.db.run("INSERT INTO cases (item, a, b) VALUES (?, ?, ?)", (item, a, b))
            self.assigner.open_turn(rater["id"], case.lastrowid or 0, "waiting")

    def give_up(self, rater: Row) -> None:
        """The models go on to the deadline, so that one which hangs is found out and rested."""
        self.db.run(
            "UPDATE turns SET state = 'lapsed' WHERE rater = ? AND state = 'waiting'",
            (rater["id"],),
        )

    def _check_rate(self, rater: Row) -> None:
        """Prompts that failed are not the rater's fault. They cost too, so have their own limit."""
        most = self.rules.prompts_per_hour
        for failed, own, shared in self.db.run(
            """SELECT state = 'failed', total(rater = ?), total(anonymous)
            FROM turns JOIN raters ON raters.id = rater WHERE asked > ? GROUP BY 1""",
            (rater["id"], self.assigner.clock() - 3600),
        ).fetchall():
            allowed = max(most, defaults.PROMPTS_PER_HOUR) if failed else most
            if own >= allowed and not failed:
                raise RefusedError(429, f"You may send {most:,} prompts an hour. Please try later.")
            if own >= allowed or (rater["anonymous"] and shared >= OPEN_LINK_SHARES * allowed):
                raise RefusedError(429, _BUSY)
        if len(self._working) >= MOST_WAITING:
            raise RefusedError(429, _BUSY)

    def _ready(self) -> list[str]:
        return sorted(name for name, each in self.contestants.items() if not each.rests_until)

    def _probe(self) -> None:
        """A model that has rested comes back by answering a prompt that nobody waits for."""
        now = time.monotonic()
        for name, contestant in self.contestants.items():
            is_due = contestant.rests_until and contestant.rests_until <= now
            if is_due and (name not in self._probes or self._probes[name].done()):
                answer = contestant.answer(GREETING, now + self.seconds)
                self._probes[name] = asyncio.create_task(answer)

    def _draw(self) -> tuple[str, str]:
        """Among the models that answer. With under two, a prompt is the way to try the rest."""
        for vote, a, b, answer in self.db.run(
            """SELECT votes.id, a, b, answer FROM votes JOIN turns ON turns.id = turn
            JOIN cases ON cases.id = "case" WHERE votes.id > ? ORDER BY votes.id""",
            (self._counted,),
        ):
            self._tally[a, b, _WINS.get(answer, 0.5)] += 1
            self._counted = vote
        systems = self._ready()
        resting = sorted(self.contestants.keys() - set(systems))
        systems = sorted(systems + _random.sample(resting, max(0, 2 - len(systems))))
        chances = pair_chances(systems, self._tally).tolist()
        return _random.choices(list(combinations(systems, 2)), chances)[0]

    async def wait_for(self, turn: Row, seconds: float) -> None:
        """It also starts the work, so a battle that a restart cut short is taken up again."""
        if turn["id"] not in self._working:
            self._working[turn["id"]] = task = asyncio.create_task(self._battle(turn))
            task.add_done_callback(lambda _: self._working.pop(turn["id"]))
        await asyncio.wait([self._working[turn["id"]]], timeout=seconds)

    async def _battle(self, turn: Row) -> None:
        """The two answers appear together, as speed would tell the models apart."""
        deadline, asked = time.monotonic() + self.seconds, {turn["a"], turn["b"]}
        replies: dict[str, Reply] = {}

        async def answers(name: str) -> bool:
            contestant = self.contestants.get(name)  # it may have left at a restart
            if contestant and (reply := await contestant.answer(turn["prompt"], deadline)):
                replies[name] = reply
            return name in replies

        async def side(name: str) -> None:
            """Another model stands in for one that fails, while there is a fair time for it."""
            if await answers(name) or deadline - time.monotonic() < self.seconds / 2:
                return
            if others := [other for other in self._ready() if other not in asked]:
                asked.add(substitute := _random.choice(others))
                await answers(substitute)

        await asyncio.gather(side(turn["a"]), side(turn["b"]))
        self._store(turn, replies)

    def _store(self, turn: Row, replies: Mapping[str, Reply]) -> None:
        with self.db.writing():
            if len(replies) < 2:
                self.assigner.open_turn(turn["rater"], turn["case"], "failed")
                return
            if self.db.value("SELECT state FROM turns WHERE id = ?", turn["id"]) != "waiting":
                return  # the rater gave up
            self.db.run(
                "UPDATE cases SET a = ?, b = ? WHERE id = ?", (*sorted(replies), turn["case"])
            )
            for name, reply in replies.items():
                self.db.run(
                    "INSERT INTO outputs VALUES (?, ?, ?, ?)",
                    (turn["item"], name, reply.text, reply.cut),
                )
            self.assigner.open_turn(turn["rater"], turn["case"], "held")
