"""Suites, the table of several tasks, and `howsure tasks`."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests import stand_ins
from tests.kit import codes, note, write
from tests.servers import says

pytestmark = pytest.mark.usefixtures("stand_in_hub")


@pytest.mark.parametrize("suite", ["suite/base", "suite/chat"])
def test_a_suite_runs_on_models_with_little_room(suite, sandbox):
    from tests.models.hf.random_models import causal, tokenizer

    for name in "ab":
        causal(positions=600).save_pretrained(name)
        tokenizer().save_pretrained(name)
    result = howsure.run(suite, model=["hf:a", "hf:b"], limit=2, max_tokens=4, failed="wrong")
    tasks = [row["name"] for row in howsure.tasks(suite).extra["tasks"]]
    assert {c.task for c in result.comparisons} == set(tasks)
    assert (len(tasks), result.to_latex().count("begin{tabular}")) == (10, 1)
    (job,) = howsure.run("aime24", model="hf:a", dry_run=True, limit=1).extra["dry_run"]
    assert job["most_output_tokens"] == 300


def test_a_suite_goes_on_without_data_that_is_not_in_the_folder():
    folder = stand_ins.downloads("data")
    shutil.rmtree("data/piqa")
    result = howsure.run("suite/base", model="baseline:majority", data=folder, metric="accuracy")
    assert "lacks piqa, mmlu, gsm8k" in note(result, "missing-tasks")
    write("empty/x", "")
    with pytest.raises(HowsureError, match="holds no validation data for hellaswag"):
        howsure.run("suite/base", model="baseline:majority", data="empty")


def table(tasks, **shares):
    """Each system is right on the first of 100 items."""
    return [
        {"system": system, "task": f"task{at}", "item": item, "accuracy": int(item < own[at % 3])}
        for system, own in shares.items()
        for at in range(tasks)
        for item in range(100)
    ]


@pytest.mark.parametrize("tasks", [3, 12])
def test_each_real_difference_is_marked_in_one_table(tasks):
    result = howsure.compare(table(tasks, old=(50, 50, 50), new=(80, 52, 20)))
    for text in (str(result), result.to_markdown(), result.to_html()):
        rows = [
            re.search(rf"task{at} accuracy(?s:.*?)\](?s:.*?)\] ?(.)", text)[1] for at in range(3)
        ]
        assert [mark if mark in "▲▼" else "" for mark in rows] == ["▲", "", "▼"]
    latex = result.to_latex()
    assert latex.count("begin{tabular}") == 1
    assert r"\textbf{80.0}\textsuperscript{$\bigtriangleup$}" in latex
    assert len(re.findall(r"superscript\{\$\\bigtriangledown", latex)) == tasks // 3


def test_among_all_pairs_a_score_names_those_that_it_beats():
    text = howsure.compare(table(4, x=(50, 50, 50), y=(80, 52, 20), z=(82, 50, 80))).to_markdown()
    marks = [
        re.findall(r"\]( >\w+)?", line) for line in text.splitlines() if "accuracy | 100" in line
    ]
    assert marks[:3] == [["", " >a", " >a"], ["", "", ""], [" >b", "", " >ab"]]


def names(*words):
    return [row["name"] for row in howsure.tasks(*words).extra["tasks"]]


def test_tasks_are_searched():
    assert names("CODE") == ["humaneval", "humaneval+", "mbpp", "mbpp+"]
    assert names("olympiad", "2025") == ["aime25"]
    assert names("anatomy") == ["mmlu/anatomy"]
    with pytest.raises(HowsureError, match="did you mean hellaswag"):
        howsure.tasks("helaswag")


def test_every_task_has_a_page():
    for name in names():
        (page,) = howsure.tasks(name).extra["tasks"]
        digits = 8 if name.startswith("bfcl/") else 40  # which is not on the hub
        assert name == "perplexity" or (page["licence"] and len(page["revision"]) == digits)
    text = str(howsure.tasks("arc/challenge"))
    for fact in ("allenai/ai2_arc", "CC BY-SA", "1,172 questions", "Question: {question}", "norm"):
        assert fact in text


@pytest.mark.parametrize(("task", "n"), [("arc/challenge", 1172), ("mgsm", 250)])
def test_the_least_gap_is_near_the_textbooks(task, n):
    (page,) = howsure.tasks(task).extra["tasks"]
    assert page["detectable"] == approx((1.96 + 0.84) * (0.2 / n) ** 0.5, rel=0.05)


@pytest.mark.parametrize(
    ("task", "file", "column", "answer"),
    [
        ("math500", "math/math500_test.jsonl.gz", "problem", lambda row: row["answer"]),
        ("aime25", "aime/aime25.jsonl", "problem", lambda row: str(row["answer"])),
        (
            "winogrande",
            "winogrande/validation.jsonl.gz",
            "sentence",
            lambda row: row[f"option{row['answer']}"],
        ),
    ],
)
def test_shuffled_rows_pair_by_the_datas_own_column(task, file, column, answer, data):
    items = pd.read_json(data / file, lines=True, dtype=False).to_dict("records")[:30]
    rows = [{column: row[column], "response": answer(row)} for row in items[::-1]]
    result = howsure.score({"m": rows}, task=task, data=items)
    assert result.estimates[0].value == 1
    assert ("other-size" in codes(result)) == (task != "aime25")
    rows = [{"prompt": f"Solve: {row[column]} Go.", "response": "A"} for row in items]
    howsure.score({"m": rows}, task=task, data=items)
    with pytest.raises(HowsureError, match="in another order"):
        howsure.score({"m": [rows[-1], *rows[1:-1], rows[0]]}, task=task, data=items)


def test_methods_say_which_task_had_which_prompt(server):
    server.script = lambda *_: says("So the answer is (A).")
    howsure.run("mmlu-pro/law", "aime25", model=server.model, report="r.md")
    methods = Path("r.md").read_text()
    assert "on mmlu-pro/law we used 5-shot" in methods
    assert "on aime25 we used zero-shot" in methods
