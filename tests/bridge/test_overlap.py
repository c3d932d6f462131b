"""`overlap` and `audit` on the harness's tasks."""

import json
from pathlib import Path

import howsure
from tests.bridge.kit import Knows, group, harness_log, task
from tests.kit import codes, only, write

ROWS = [
    {"q": f"how do {n} and one more add up in item q{n}", "a": str(n + 1), "tag": "Question"}
    for n in range(20)
]
TEMPLATE = "Question: {{q}} Answer:"


def scanned(spec, **options):
    corpus = write("corpus.txt", "".join(f"{row['q']}\n\n" for row in ROWS[:5]))
    return howsure.overlap(spec, corpus, workers=1, **options)


def test_a_short_question_is_found_without_its_templates_words():
    spec = task(rows=ROWS, doc_to_text=TEMPLATE)
    models = [Knows("leaked", lambda n: n < 5), Knows("a", bool), Knows("b", lambda n: n % 2 > 0)]
    howsure.run(spec, model=models)
    harness_log(models[0], ["sums"], "logs")
    for scores in ("runs/leaked", "logs"):
        result = scanned(spec, scores=scores, export="clean.jsonl")
        assert [match["item"] for match in result.extra["matches"]] == list("01234")
        by_slice = {e.slice: e.value for e in result.estimates if e.metric == "exact_match"}
        assert (by_slice["overlap=flagged"], by_slice["overlap=clean"]) == (1, 0)
        assert "paired-by-position" not in codes(result)
    clean = map(json.loads, Path("clean.jsonl").read_text().splitlines())
    assert [row["q"] for row in clean] == [row["q"] for row in ROWS[5:]]
    audited = howsure.audit("runs", overlap="runs/overlap")
    assert only(audited.estimates, metric="flagged").value == 5 / 20


def test_a_group_is_scanned_by_its_subtasks():
    task("first", ROWS[:10], doc_to_text=TEMPLATE)
    task("second", ROWS[10:], doc_to_text=TEMPLATE)
    result = scanned(group("both", ["first", "second"], "exact_match"))
    assert [match["item"] for match in result.extra["matches"]] == [f"first/{n}" for n in range(5)]
