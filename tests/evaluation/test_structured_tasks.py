"""Tags, transcripts, rankings, probabilities and label sets, through every command."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import codes, note, only, write

SIZE = 120
KINDS = {
    "span_f1": (lambda at: ["B-A", "O", "B-B"][: 2 + at % 2], lambda gold: ["O", *gold[1:]]),
    "wer": (lambda at: "one two three" + " four" * (at % 3), lambda gold: gold[4:]),
    "ndcg@3": (lambda at: [f"d{at}", "e"], lambda gold: ["x", "y", *gold]),
    "micro_f1": (lambda at: ["a", "b", "c"][: 1 + at % 3], lambda gold: gold[1:]),
    "macro_f1": (lambda at: ["a", "b", "c"][: 1 + at % 3], lambda gold: gold[1:]),
    **dict.fromkeys(("auroc", "log_loss", "brier", "ece"), (lambda at: at % 2, None)),
}
"""Each metric's reference for an item, and a way to spoil it."""


def system(metric, faults):
    gold, spoiled = KINDS[metric]
    wrong = np.random.default_rng(0).random(SIZE) < faults

    def answer(text):
        at = int(text)
        if spoiled:
            return spoiled(gold(at)) if wrong[at] else gold(at)
        chance = 0.99 - at / 5000
        return [1 - chance, chance] if gold(at) != wrong[at] else [chance, 1 - chance]

    return answer


def figures(result):
    each = (*result.estimates, *result.comparisons)
    return {(f.system, f.slice, type(f)): (f.value, f.low, f.high) for f in each}


@pytest.mark.parametrize("metric", KINDS)
def test_every_command_gives_the_same_figures(metric):
    systems = {"a": system(metric, 0.6), "b": system(metric, 0.1)}
    rows = [
        {
            "id": f"q{at}",
            "text": str(at),
            "doc": at // 3,
            "side": at % 5 < 2,
            "reference": KINDS[metric][0](at),
        }
        for at in range(SIZE)
    ]
    if metric == "span_f1":
        rows = [row | {"text": [row["text"]] * len(row["reference"])} for row in rows]
        systems = {name: lambda words, own=own: own(words[0]) for name, own in systems.items()}
    write("t.jsonl", "\n".join(map(json.dumps, rows)))
    options = {"cluster": "doc", "by": "side"}
    ran = howsure.run("t.jsonl", model=systems, metric=metric, export="all.csv", **options)
    c = only(ran.comparisons)
    assert (c.verdict, c.clusters) == ("better", 40)
    said = {name: [own(row["text"]) for row in rows] for name, own in systems.items()}
    for other in (
        howsure.score(said, references="t.jsonl", metric=metric, out="scored", **options),
        howsure.score("all.csv", task="t.jsonl", metric=metric, **options),
        howsure.score("runs", **options),
        howsure.compare("runs", **options),
        howsure.compare("scored", **options),
    ):
        assert figures(other) == {key: approx(own) for key, own in figures(ran).items()}
    assert howsure.power("runs", effect=abs(c.value) / 4).extra["power"]["n"] > SIZE
    if metric == "ece":
        with pytest.raises(HowsureError, match="no account of ECE's bias"):
            howsure.compare("runs", test="permutation")
    else:
        assert howsure.compare("runs", test="permutation", resamples=200).comparisons[0].p < 0.05
    assert howsure.compare("runs", unpaired=True).comparisons[0].verdict == "better"
    assert all("better" in text for text in (ran.to_html(), ran.to_markdown(), ran.to_latex()))


def test_a_reply_is_read_as_json_and_a_bad_one_is_wrong():
    replies = {"a": '```json\n["B-X", "O"]\n```', "b": "B-X O", "c": "B-X", "d": "Sorry."}
    table = {"tokens": [[word, "x"] for word in replies], "tags": [["B-X", "O"]] * 4}
    result = howsure.run(
        table, model=lambda prompt: replies[prompt[2]], prompt="{tokens}", metric="span_f1"
    )
    assert result.estimates[0].value == approx(2 * 2 / (4 + 2))
    assert "2 of 4 sentences" in note(result, "unparsed")
    with pytest.raises(HowsureError, match="for item 0 has 1 tag, and its reference has 2"):
        howsure.run(table, model=lambda words: ["O"], metric="span_f1")


def test_baselines():
    ranked = {"query": list("abc"), "relevant": [["x"], ["x"], ["y"]]}
    result = howsure.run(ranked, model="baseline:majority", metric="mrr")
    assert result.estimates[0].value == approx(2.5 / 3)
    tagged = write("g.conll", "Ann B-PER\nleft O\n\nno O\n")
    assert howsure.run(tagged, model="baseline:majority").estimates[0].value == 0


def test_a_task_in_python():
    items = [howsure.Item(str(at), [["Ann", "left"]], [["B-PER", "O"]]) for at in range(3)]
    task = howsure.Task(
        name="t", load=lambda _: howsure.Dataset(items), ability="tag", metrics="span_f1"
    )
    result = howsure.run(task, model=lambda words: ["B-PER", "B-PER"], out=None)
    assert result.estimates[0].value == approx(2 / 3)
    with pytest.raises(HowsureError, match="bleu does not suit t, whose predictions are tags"):
        howsure.run(task, model=lambda words: [], metric="bleu")


def test_in_a_run_of_the_first_release_wer_is_the_users_own():
    def wer(prediction, reference):
        return float(prediction != reference)

    howsure.score({"a": ["x"] * 20, "b": ["y"] * 20}, references=["x"] * 20, metric=wer, out="runs")
    for path in Path("runs").glob("*/*/run.json"):
        manifest = json.loads(path.read_text())
        (metric,) = manifest["metrics"]
        for key in ("source", "settings", "built_in", "direction_assumed"):
            del metric[key]
        path.write_text(json.dumps(manifest | {"metrics": [metric | {"higher_is_better": True}]}))
    result = howsure.compare("runs")
    assert (result.comparisons[0].verdict, codes(result)) == ("worse", {"constant-prediction"})


@pytest.mark.parametrize(
    ("takes", "said", "gold", "seen"),
    [
        ("tags", "B-A O", ["O", "B-A"], (["B-A", "O"], ["O", "B-A"])),
        ("ranking", {"a": 1.0, "b": 2.0}, ["a"], (["b", "a"], {"a": 1})),
        ("labels", "b|a", ["a", "b"], (["a", "b"], ["a", "b"])),
        ("probabilities", {"b": 0.75, "a": 0.25}, "a", ([0.25, 0.75], "a")),
    ],
)
def test_a_users_metric_gets_the_values_in_one_form(takes, said, gold, seen):
    calls = []

    @howsure.metric(bounds=(0, 1), takes=takes)
    def own(prediction, reference):
        calls.append((list(prediction), reference))
        return 1.0

    howsure.score([{"prediction": said, "reference": gold}] * 3, metric=own)
    assert calls[0] == seen


def test_comets_file_is_compared_as_it_is():
    scores = {"old.de": [0.5, 0.7, 0.6], "new.de": [0.6, 0.9, 0.6]}
    rows = {
        name: [{"src": f"s{at}", "mt": name, "ref": "r", "COMET": v} for at, v in enumerate(own)]
        for name, own in scores.items()
    }
    c = only(howsure.compare(write("comet.json", json.dumps(rows))).comparisons)
    assert (c.value, c.paired, c.n) == (approx(0.1), True, 3)


def test_names_that_the_new_metrics_could_mistake():
    table = {"system": list("aabb"), "item": [1, 2, 1, 2], "ndcg(k=10)": [0.5, 0.7, 0.6, 0.9]}
    assert howsure.compare(table, metric="ndcg(k=10)").comparisons[0].value == approx(0.15)
    said = {"1": {"1": "x", "2": "y"}, "2": {"1": "x", "2": "x"}}
    result = howsure.score(said, references={"1": "x", "2": "y"}, metric="accuracy")
    assert [e.value for e in result.estimates] == [1, 0.5]
