"""Makes what a user would have stored. A release with a new format adds a folder of it:

    python -m tests.compatibility.storing tests/compatibility/stored/VERSION

The folders that are there are never made again.
"""

import contextlib
import sys
from pathlib import Path

import howsure
from tests.annotation.raters import raters, serve
from tests.compatibility import additions
from tests.kit import write

N = range(20)
MODEL = "python:tests.compatibility.rules:"
ANSWERS = ("old.csv", "new.csv")
STUDY = f"""format = 1
title = "Parity"
[systems.old]
model = "{MODEL}old"
[systems.new]
model = "{MODEL}new"
[[hypothesis]]
statement = "The new rule is better."
system = "new"
baseline = "old"
task = "parity.toml"
metric = "accuracy"
direction = "better"
smallest_effect = 0.3
"""


def question(n):
    return f"is the number {n} odd or even and what comes after it in line {n}"


def inputs():
    def table(name, header, rows):
        write(name, "".join(f"{row}\n" for row in (header, *rows)))

    table(
        "items.csv",
        "id,text,parity,next,half",
        (
            f"{n},{question(n)},{'odd' if n % 2 else 'even'},after the number {n} comes {n + 1},"
            f"{'low' if n < 10 else 'high'}"
            for n in N
        ),
    )
    task = 'data = "items.csv"\nid = "id"\ninputs = "text"\n'
    write("parity.toml", f'{task}label = "parity"\nmetric = ["accuracy", "mcc"]\nby = "half"\n')
    write(
        "next.toml",
        f'{task}label = "next"\nmetric = ["exact_match", "bleu"]\n[prompt]\n'
        'template = "Say: {text}"\n',
    )
    table("code.csv", "id,text,test", (f"{n},def f():,assert f() == {n}" for n in range(4)))
    write("code.toml", 'data = "code.csv"\nid = "id"\ninputs = "text"\ntests = "test"\n')
    table("coder.csv", "item,prediction", (f"{n},def f(): return {n % 3}" for n in range(4)))
    for name in ("old", "new"):
        rows = (f"{n},{question(n)},{name} answer {n}" for n in N)
        table(f"{name}.csv", "item,prompt,prediction", rows)
    write("corpus.txt", "".join(f"{question(n)}\n" for n in range(5)))
    write("criteria.txt", "Is it polite?\n")
    write("study.toml", STUDY)


def asked_of_models():
    """Run again on a stored folder, these must ask nothing."""
    return {
        "parity": howsure.run("parity.toml", model=[f"{MODEL}old", f"{MODEL}new"], out="runs"),
        "next": howsure.run("next.toml", model=f"{MODEL}speaker", out="runs"),
        "pairwise": howsure.judge_pairwise(*ANSWERS, judge=f"{MODEL}judge", out="runs"),
        "rate": howsure.judge_rate(*ANSWERS, judge=f"{MODEL}rater", out="runs"),
        "checklist": howsure.judge_checklist(
            *ANSWERS, judge=f"{MODEL}checker", checklist="criteria.txt", out="runs"
        ),
        "study": howsure.study_run("study.toml", out="study-runs"),
    }


def prefers_new(texts):
    return "a" if texts[1].startswith("new") else "b"


def votes():
    """Ada prefers the new answer of all 20 items; Bo calls 5 a tie, and stops."""
    options = {"rater": ["ada", "bo"], "raters_per_item": 2, "min_seconds": 0}
    with serve(*ANSWERS, **options) as serving:
        ada, bo = raters(serving)
        ada.work(prefers_new)
        bo.work(lambda _: "tie", most=5)


def store(folder):
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        inputs()
        asked_of_models()
        write("study.toml", STUDY.replace("0.3", "0.4"))
        howsure.study_run("study.toml", out="study-runs", reason="A larger effect.")
        howsure.score("coder.csv", task="code.toml", out="runs")
        howsure.overlap("parity.toml", "corpus.txt", out="runs", workers=1)
        votes()
        additions.store()
    for lock in folder.rglob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    store(Path(sys.argv[1]).absolute())
