"""How the time to read a reply grows with its length."""

from functools import partial

from bench.measuring import Row, best_of
from howsure.core.parsers import read_reply
from howsure.core.prompt import Prompt
from howsure.judging.prompts import PROMPTS
from howsure.judging.replies import read_verdict

LENGTH, MOST = 20_000, 15
RUNS = (
    *("#", "#### ", " ", "\n", "*", "[", "(", "-", "1", "1 ", "1,", "1 or ", "A ", "(A) or "),
    *("answer is ", "answer: 1 ", "\\boxed{", "\\text{", "</think>", "[[A]] ", "verdict: "),
)
READERS = {
    **{
        name: partial(
            read_reply, prompt=Prompt(template="", parser=name), words={"A": "A", "B": "B"}
        )
        for name in ("number", "choice")
    },
    "a judge": partial(read_verdict, prompt=PROMPTS["pairwise"], inputs=["[[A]]"]),
}


def replies(_):
    (hashes,) = best_of(3, partial(READERS["number"], "#" * LENGTH))
    yield Row("Reading a reply of 20,000 `#`", f"{1000 * hashes:.1f} ms", "", "")
    times = [
        best_of(
            3, *(partial(read, f"x{run * (size // len(run))}x") for size in (LENGTH, 10 * LENGTH))
        )
        for read in READERS.values()
        for run in RUNS
    ]
    short, long = max(times, key=lambda pair: pair[1] / pair[0])
    yield Row(
        f"10 × a reply of one repeated mark, the worst of {len(times)}",
        f"{1000 * long:.0f} ms",
        f"1 ×: {1000 * short:.1f} ms",
        f"{long / short:.1f}×",
        f"{MOST}× at most",
        long / short <= MOST,
    )
