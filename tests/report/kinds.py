"""A result of each kind, with the number of its figures."""

import numpy as np
import pandas as pd

import howsure
from tests import tiny
from tests.annotation.raters import outputs as answers
from tests.annotation.raters import raters, serve
from tests.judging.test_judging import fair, outputs
from tests.kit import write

HOSTILE = "<script>alert(1)</script><img src=http://example.org/x> $\\frac{ 模型"
LONG = "an-organisation/a-model-with-a-long-name-3.1-70b-instruct"


def three():
    """`near` differs from `top` on 9 + 7 items, and `far` on 40 + 0."""
    top = np.arange(200) < 150
    near = top ^ np.isin(np.arange(200), range(141, 157))
    return {"far": (np.arange(200) < 110) * 1, "top": top * 1, "near": near * 1}


def classified():
    tiny.sst2()
    models = {HOSTILE: lambda text: 1, "short": lambda text: int(len(text) < 30)}
    return howsure.run("glue/sst2", data="sst2.tsv", model=models, margin=0.05)


def dated():
    rows = [
        {"item": at, "system": name, "date": f"2024-{at % 6 + 1:02}-05", "score": int(at % 6 < k)}
        for name, k in ((HOSTILE, 3), ("b", 5))
        for at in range(90)
    ]
    return howsure.compare(rows, split_date="2024-04-01")


def studied(verb):
    write("s.csv", "a,b\n" + "1,0\n1,1\n0,0\n" * 20)
    write(
        "s.toml",
        f"title = '{HOSTILE}'\n[systems.a]\nscores = 's.csv'\n[systems.b]\nscores = 's.csv'\n"
        f"[[hypothesis]]\nstatement = '{HOSTILE}'\nsystem = 'a'\nbaseline = 'b'\ntask = 't'\n"
        "metric = 'score'\nmargin = 0.1\n",
    )
    return verb("s.toml")


def scanned():
    texts = [
        " ".join(f"w{at}x{word}" for word in range(15)) + HOSTILE * (at < 1) for at in range(30)
    ]
    table = {"prompt": texts, "reference": ["x"] * 30}
    return howsure.overlap(table, texts[:5], scores={"a": [1] * 15 + [0] * 15})


def sliced():
    rows = [
        {"system": name, "task": task, "item": at, "topic": f"t{at % 3}", "score": int(at % 7 < k)}
        for name, k in (("old", 3), (LONG, 5))
        for task in ("sums", "words")
        for at in range(60)
    ]
    return howsure.compare(rows, by="topic")


def wide():
    """Nine systems by nine tasks."""
    rows = [
        {
            "system": f"{LONG}-{s}",
            "task": f"a-long-task-{t}",
            "score": 0.3 + s / 20 + t / 90,
            "n": 300,
        }
        for s in range(9)
        for t in range(9)
    ]
    return howsure.compare(rows, metric="accuracy")


def judges():
    """Six, of which one has the panel's own name."""
    names = ["panel", *(f"{LONG}-{number}" for number in range(5))]
    rows = [
        {"item": at, "judge": name, "a": a, "b": b, "winner": "x" if at % (k + 2) else "b"}
        for k, name in enumerate(names)
        for at in range(40)
        for a, b in ("xy", "yx")
    ]
    human = [{"item": at, "a": "x", "b": "y", "winner": "xy"[at % 5 == 0]} for at in range(40)]
    return howsure.judge_audit(rows, human=human)


def curves():
    rows = [
        {"model": name, "step": step, "accuracy": top - 0.4 / (1 + step / 100), "n": 500}
        for name, top in ((HOSTILE, 0.8), ("b", 0.6))
        for step in (1, 10, 100, 1000, 10_000)
    ]
    return howsure.compare(rows, x="step")


def costs():
    rows = [
        {"system": name, "item": at, "score": int(at % 10 < k), "cost": cost * (1 + at % 3)}
        for name, k, cost in (("cheap", 4, 1), (LONG, 8, 3), ("dear", 3, 5))
        for at in range(100)
    ]
    return howsure.compare(rows, x="cost")


def chances():
    p1 = np.random.default_rng(0).random(300)
    table = {"p0": 1 - p1, "p1": p1, "label": (np.arange(300) % 10 < 10 * p1) * 1}
    return howsure.score(pd.DataFrame(table), metric=["accuracy", "ece"])


def labelled():
    with serve(answers(6), raters_per_item=1) as serving:
        for rater in raters(serving):
            rater.work(lambda texts: "a" if texts[1].startswith("fine") else "b")
    return howsure.annotate_export()


KINDS = {
    "classes": (classified, 3),
    "field": (lambda: howsure.compare(three()), 2),
    "texts": (
        lambda: howsure.score(
            {"a": [HOSTILE, "a b c d e"] * 5, "b": ["a b c d", "a b c d e"] * 5},
            references=["a b c d e"] * 10,
            metric="bleu",
        ),
        2,
    ),
    "dates": (dated, 2),
    "ratings": (
        lambda: howsure.rank([(HOSTILE, "b", "a"), ("b", "c", "a"), ("c", HOSTILE, "tie")] * 9),
        1,
    ),
    "agreement": (lambda: howsure.agree({HOSTILE: [1, 2, 1, 2] * 9, "b": [1, 2, 2, 2] * 9}), 1),
    "power": (lambda: howsure.power(effect=0.03, agreement=0.9), 1),
    "judged": (lambda: howsure.judge_pairwise(outputs(), judge=fair), 3),
    "overlap": (scanned, 2),
    "audit": (lambda: howsure.audit({**three(), HOSTILE: np.arange(200) % 2}), 2),
    "checklist": (lambda: studied(howsure.study_check), 0),
    "study": (lambda: studied(howsure.study_run), 1),
    "items": (lambda: classified() and howsure.show("runs/short"), 0),
    "tasks": (howsure.tasks, 0),
    "task": (lambda: howsure.tasks("gsm8k"), 0),
    "slices": (sliced, 6),
    "wide": (wide, 9),
    "judges": (judges, 1),
    "curves": (curves, 1),
    "costs": (costs, 1),
    "chances": (chances, 3),
    "best": (lambda: howsure.compare(three(), pick_best=True), 1),
    "runs": (lambda: classified() and howsure.list_runs(), 0),
    "votes": (labelled, 1),
    "sample": (
        lambda: KINDS["judged"][0]() and howsure.judge_sample("runs", n=8, export="s.csv"),
        0,
    ),
    "dry run": (lambda: howsure.judge_pairwise(outputs(), judge=fair, dry_run=True), 0),
}
