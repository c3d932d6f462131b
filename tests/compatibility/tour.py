"""A call of each command, with the options that add keys to its JSON."""

import random
import shutil
from pathlib import Path

from tests import workspace
from tests.compatibility import additions
from tests.compatibility.storing import ANSWERS, MODEL, N
from tests.kit import write

RUNS = ("runs/old", "runs/new")
JUDGE = {"judge": f"{MODEL}judge", "out": "runs"}
BOTH = {"model": [f"{MODEL}old", f"{MODEL}new"], "out": "runs"}
SHOP = {
    "model": [f"{name}={additions.HERE}assistant" for name in ("old", "new")],
    "judge": f"{additions.HERE}lenient",
}

TOUR = [
    ("tasks", (), {}),
    ("tasks", ("arc/easy",), {}),
    ("tasks", ("lm-eval:arc_easy",), {}),
    ("examples", (), {}),
    ("run", ("parity.toml",), {**BOTH, "fail_on": "worse", "margin": "2%", "report": "run.md"}),
    ("run", ("parity.toml",), {**BOTH, "until_decided": True, "out": "early"}),
    ("run", ("next.toml",), {"model": f"{MODEL}speaker", "out": "runs", "dry_run": True}),
    ("run", ("shop.toml",), {**SHOP, "fail_under": "checks=0.7", "out": "shop-runs"}),
    ("show", ("more-runs/assistant",), {}),
    ("show", ("more-runs/replies",), {}),
    ("score", ("tagger.conll",), {"references": "gold.conll", "metric": "span_f1"}),
    ("score", ANSWERS, {"references": "corpus20.txt", "metric": "wer"}),
    ("score", ANSWERS, {"references": "corpus20.txt", "metric": ["bleu", "chrf"], "out": "mt"}),
    ("score", ("coder.csv",), {"task": "code.toml", "out": "runs"}),
    ("compare", RUNS, {"by": "half", "level": 0.9}),
    ("compare", ("paper.csv",), {"metric": "accuracy"}),
    ("compare", ("field.csv",), {"split_date": "2024-01-01"}),
    ("run", ("parity.toml",), {**BOTH, "pick_best": True, "out": "early"}),
    ("compare", ("field.csv",), {"pick_best": True}),
    ("compare", ("sample.csv",), {"history": "field.csv"}),
    ("compare", ("steps.csv",), {"x": "step"}),
    ("show", ("runs/old/parity", "runs/new/parity"), {}),
    ("list", ("runs",), {}),
    ("view", ("runs",), {"port": 0}),
    ("score", RUNS, {"metric": "f1", "positive": "odd"}),
    ("power", (), {"effect": 0.02, "agreement": 0.9}),
    ("power", RUNS, {"effect": 0.1}),
    ("rank", ("votes.csv",), {"control": "length", "anchor": "s0=1000"}),
    ("agree", ("ratings.csv",), {"min_agreement": 0.6, "export": "consensus.csv"}),
    ("judge pairwise", ANSWERS, {**JUDGE, "human": "labels.csv"}),
    ("judge pairwise", ANSWERS, {**JUDGE, "dry_run": True}),
    ("judge rate", ANSWERS, {**JUDGE, "judge": f"{MODEL}rater"}),
    (
        "judge checklist",
        ANSWERS,
        {**JUDGE, "judge": f"{MODEL}checker", "checklist": "criteria.txt"},
    ),
    ("show", ("runs/judge-rate",), {"only": "wrong"}),
    ("judge draft", ANSWERS, {**JUDGE, "judge": f"{MODEL}drafter", "export": "drafted.csv"}),
    ("judge audit", ("runs/judge-pairwise",), {"human": "labels.csv"}),
    ("judge sample", ("runs/judge-pairwise",), {"n": 10, "export": "sheet.csv"}),
    ("annotate serve", (), {"port": 0}),
    ("annotate export", ("annotations.db",), {"export": "exported.csv"}),
    (
        "overlap",
        ("parity.toml", "corpus.txt"),
        {"scores": list(RUNS), "export": "clean.csv", "out": "runs", "workers": 1, "fresh": True},
    ),
    (
        "audit",
        ("field.csv",),
        {"against": "votes.csv", "overlap": "runs/overlap/parity", "split_date": "2024-01-01"},
    ),
    ("study new", ("other.toml",), {}),
    ("study check", ("study.toml",), {"out": "study-runs"}),
    ("study run", ("study.toml",), {"out": "study-runs"}),
]


def words(command, arguments, options):
    line = [*command.split(), *arguments]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            line += [flag] if each is True else [flag, str(each)]
    return line


def prepare():
    """Fill the current folder with what the tour reads."""
    shutil.copytree(Path(__file__).with_name("stored") / "0.2", ".", dirs_exist_ok=True)
    rng, systems = random.Random(0), [f"s{at}" for at in range(8)]
    write("corpus20.txt", "".join(f"new answer {n}\n" for n in N))
    write("paper.csv", "system,task,score,n\na,t,0.71,500\nb,t,0.65,500\n")
    workspace.table(
        "field.csv",
        item=list(N),
        date=["2023-01-15", "2024-01-15"] * 10,
        **{
            name: [int(rng.random() < (8 - at if n == 0 else at + 1) / 9) for n in N]
            for at, name in enumerate(systems)
        },
    )
    workspace.table("sample.csv", item=list(N)[::2], x=[0, 1] * 5, y=[1, 1, 0, 1, 1] * 2)
    workspace.table("steps.csv", step=range(4), accuracy=[0.5, 0.7, 0.71, 0.7], n=500)
    a, b = zip(*(rng.sample(systems, 2) for _ in range(200)), strict=True)
    lengths = {f"length_{side}": rng.choices(range(50, 500), k=200) for side in "ab"}
    workspace.table("votes.csv", a=a, b=b, winner=rng.choices(["a", "b", "tie"], k=200), **lengths)
    workspace.table(
        "ratings.csv",
        item=list(N) * 3,
        rater=[name for name in "xyz" for _ in N],
        label=["yes" if n % 2 or rng.random() < 0.3 else "no" for n in list(N) * 3],
    )
    winners = ["new" if n % 4 and n != 7 else "old" for n in N]
    workspace.table("labels.csv", item=list(N), a="old", b="new", winner=winners)
