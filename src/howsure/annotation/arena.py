"""The live arena: a rater's prompt goes to two unnamed models."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from sqlite3 import Row

import numpy as np

from howsure.annotation.assignment import Assigner, RefusedError
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, cause
from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.model import Failure, Output
from howsure.core.options import Options
from howsure.core.thinking import after_thinking
from howsure.io.coded_columns import Coded
from howsure.models.openai.client import ApiModel
from howsure.ranking.leaderboard import Leaderboard
from howsure.ranking.votes import Votes

MOST_WAITING = 64
OPEN_LINK_SHARES = 10
"""All who came by the open link may together send as many prompts as so many raters."""
_AT_RANDOM = 0.2
_WINS = {'["a"]': 1.0, '["b"]': 0.0}
_log = logging.getLogger("howsure")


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
    """Its methods run in the server's loop; only the models work in other threads."""

    def __init__(
        self, assigner: Assigner, models: Mapping[str, LanguageModel], concurrency: int
    ) -> None:
        self.assigner, self.models = assigner, models
        self.db, self.rules = assigner.db, assigner.rules
        self._pools = {
            name: ThreadPoolExecutor(concurrency if isinstance(model, ApiModel) else 1)
            for name, model in models.items()
        }
        self._working: dict[int, asyncio.Task[None]] = {}
        self._tally: Counter[tuple[str, str, float]] = Counter()
        self._counted = 0

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)

    def ask(self, rater: Row, prompt: str) -> None:
        """Start a battle, unless the rater has one: a second click must not draw again."""
        if self.assigner.in_hand(rater) or self.assigner.has_finished(rater):
            return
        if not prompt:
            raise RefusedError(422, "Please write a prompt.")
        if len(prompt) > self.rules.max_prompt:
            raise RefusedError(
                413,
                f"A prompt has at most {self.rules.max_prompt:,} characters, and this one has "
                f"{len(prompt):,}.",
            )
        self._check_rate(rater)
        item, (a, b) = f"arena-{secrets.token_hex(8)}", self._draw()
        with self.db.writing():
            self.db.run("INSERT INTO items (item, prompt) VALUES (?, ?)", (item, prompt))
            case = self.db.run("INSERT INTO cases (item, a, b) VALUES (?, ?, ?)", (item, a, b))
            self.assigner.open_turn(rater["id"], case.lastrowid or 0, "waiting")

    def _check_rate(self, rater: Row) -> None:
        own, shared = self.db.run(
            """SELECT total(rater = ?), total(anonymous)
            FROM turns JOIN raters ON raters.id = rater WHERE asked > ?""",
            (rater["id"], self.assigner.clock() - 3600),
        ).fetchone()
        most = self.rules.prompts_per_hour
        if own >= most:
            raise RefusedError(429, f"You may send {most:,} prompts an hour. Please try later.")
        if len(self._working) >= MOST_WAITING or (
            rater["anonymous"] and shared >= OPEN_LINK_SHARES * most
        ):
            raise RefusedError(429, "The arena is busy. Please try again later.")

    def _draw(self) -> tuple[str, str]:
        for vote, a, b, answer in self.db.run(
            """SELECT votes.id, a, b, answer FROM votes JOIN turns ON turns.id = turn
            JOIN cases ON cases.id = "case" WHERE votes.id > ? ORDER BY votes.id""",
            (self._counted,),
        ):
            self._tally[a, b, _WINS.get(answer, 0.5)] += 1
            self._counted = vote
        systems = sorted(self.models)
        chances = pair_chances(systems, self._tally).tolist()
        return secrets.SystemRandom().choices(list(combinations(systems, 2)), chances)[0]

    async def wait_for(self, turn: Row, seconds: float) -> None:
        """It also starts the work, so a battle that a restart cut short is taken up again."""
        if turn["id"] not in self._working:
            self._working[turn["id"]] = asyncio.create_task(self._battle(turn))
        await asyncio.wait([self._working[turn["id"]]], timeout=seconds)

    async def _battle(self, turn: Row) -> None:
        """The two answers appear together, as speed would tell the models apart."""
        loop, names = asyncio.get_running_loop(), (turn["a"], turn["b"])
        decoding = Decoding(max_tokens=self.rules.max_tokens, temperature=self.rules.temperature)
        try:
            outputs = await asyncio.gather(
                *(
                    loop.run_in_executor(
                        self._pools[name], reply, name, self.models[name], turn["prompt"], decoding
                    )
                    for name in names
                )
            )
            with self.db.writing():
                for name, output in zip(names, outputs, strict=True):
                    text = (after_thinking(output["prediction"] or "") or "").strip()
                    self.db.run(
                        "INSERT INTO outputs VALUES (?, ?, ?, ?)",
                        (turn["item"], name, text, "cut" in output),
                    )
                self.assigner.open_turn(turn["rater"], turn["case"], "held")
        except Exception as error:  # the rater must not wait for ever, nor read a model's name
            _log.warning("no battle of %s and %s: %s", *names, cause(error))
            self.assigner.open_turn(turn["rater"], turn["case"], "failed")
        finally:
            del self._working[turn["id"]]


def reply(name: str, model: LanguageModel, prompt: str, decoding: Decoding) -> Output:
    request = Request(question=prompt, seed=secrets.randbits(31))
    ((_, output),) = (each for batch in model.generate([request], decoding) for each in batch)
    if isinstance(output, Failure):
        raise HowsureError(f"{name} gave no answer: {output.reason}")
    return output
