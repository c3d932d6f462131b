"""Each command at a usual size and at ten times that: time and memory may grow tenfold."""

import contextlib
import csv
import shlex
from pathlib import Path

import numpy as np

import howsure
from bench.annotation import cast_votes
from bench.measuring import Row, command, timed

USUAL, MOST = 10_000, 11
RULES = """
def model(text):
    return "yes" if len(text) % 3 else "no"

def other(text):
    return "yes" if len(text) % 4 else "no"

def judge(text):
    return "[[A]]" if sum(text[-400:].encode()) % 2 else "[[B]]"

model.version = other.version = judge.version = "1"
"""
STUDY = """
systems.s0 = { scores = "scores.csv", name = "s0" }
systems.s1 = { scores = "scores.csv", name = "s1" }
[[hypothesis]]
statement = "One is better."
system = "s1"
baseline = "s0"
task = "scores"
metric = "score"
direction = "better"
smallest_effect = 0.02
"""
RUN = "run task.toml --model python:rules:model --model python:rules:other"
COMMANDS = {
    "`run`, two models, 10,000 items": RUN,
    "`run` again, all reused, with a report": f"{RUN} --report run.html",
    "`show`": "show runs/model/task runs/other/task",
    "`score`, token F1 and ROUGE-L": "score old.csv new.csv --metric token_f1 --metric rougeL",
    "`compare`, 5 systems, clusters and slices": "compare scores.csv --cluster doc --by topic",
    "`compare --split-date`": "compare scores.csv --split-date 2024-01-01",
    "`power` from a pilot": "power scores.csv --effect 0.01",
    "`audit`, 5 systems": "audit scores.csv",
    "`study run`": "study run study.toml",
    "`rank`, 50,000 votes": "rank votes.csv --cluster prompt --control length",
    "`agree`, 3 raters": "agree ratings.csv",
    "`judge pairwise`, 1,000 items": "judge pairwise few-old.csv few-new.csv "
    "--judge python:rules:judge",
    "`judge audit`": "judge audit runs/judge-pairwise",
    "`annotate export`, 10,000 votes": "annotate export annotations.db --export labels.csv",
    "`overlap`, 10,000 items and 12 MB": "overlap task.toml corpus.txt --workers 1",
}


def _table(name, **columns):
    with Path(name).open("w", newline="") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])


def _write(n):
    rng, ids = np.random.default_rng(0), np.arange(n)
    words = np.array([f"w{at}" for at in range(5000)], dtype=object)

    def texts(number, length):
        return [" ".join(row) for row in words[rng.zipf(1.1, (number, length)) % len(words)]]

    Path("rules.py").write_text(RULES)
    Path("study.toml").write_text(STUDY)
    Path("task.toml").write_text(
        'data = "items.csv"\ninputs = "text"\nlabel = "label"\nmetric = ["accuracy", "mcc"]'
    )
    prompts, references = texts(n, 30), texts(n, 30)
    _table("items.csv", text=prompts, label=rng.choice(["yes", "no"], n))
    Path("corpus.txt").write_text("\n".join(prompts[::20] + texts(n, 220)))
    for name in ("old", "new"):
        columns = {"item": ids, "prompt": prompts, "prediction": texts(n, 30)}
        _table(f"{name}.csv", **columns, reference=references)
        _table(f"few-{name}.csv", **{key: own[: n // 10] for key, own in columns.items()})
    ease, each = rng.random(n), np.tile(ids, 5)
    _table(
        "scores.csv",
        system=np.repeat([f"s{at}" for at in range(5)], n),
        item=each,
        doc=each // 10,
        topic=each // 10 % 8,
        date=np.where(each % 2, "2023-06-01", "2024-06-01"),
        score=(rng.random(5 * n) < ease[each]).astype(int),
    )
    a = rng.integers(30, size=5 * n)
    _table(
        "votes.csv",
        prompt=each,
        a=[f"s{at}" for at in a],
        b=[f"s{at}" for at in (a + rng.integers(1, 30, size=5 * n)) % 30],
        winner=rng.choice(["a", "b", "tie"], 5 * n),
        length_a=rng.integers(50, 500, 5 * n),
        length_b=rng.integers(50, 500, 5 * n),
    )
    _table(
        "ratings.csv",
        item=np.tile(ids, 3),
        rater=np.repeat(list("xyz"), n),
        label=np.where(rng.random(3 * n) < np.tile(ease, 3), "yes", "no"),
    )
    howsure.annotate_serve("old.csv", "new.csv", port=0, rater=list("xyz")).stop()
    cast_votes(Path("annotations.db"), n)


def tenfold(folder):
    measured = {work: [] for work in COMMANDS}
    for n in (USUAL, 10 * USUAL):
        (folder / str(n)).mkdir()
        with contextlib.chdir(folder / str(n)):
            _write(n)
            for work, line in COMMANDS.items():
                seconds, (_, peak) = timed(lambda line=line: command("howsure", *shlex.split(line)))
                measured[work].append((seconds, peak))
    for work, (usual, large) in measured.items():
        time, memory = (ours / before for ours, before in zip(large, usual, strict=True))
        yield Row(
            f"10 × {work}",
            f"{large[0]:.1f} s, {large[1]:,.0f} MB",
            f"1 ×: {usual[0]:.1f} s, {usual[1]:,.0f} MB",
            f"{time:.1f}×, {memory:.1f}×",
            f"{MOST}× at most",
            max(time, memory) <= MOST,
        )
