"""`run` and `score` grade alike: on the same replies, and on a run's export."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import howsure
from howsure import HowsureError
from tests import tiny
from tests.kit import codes, write

OPTIONS = {"A": "femur", "B": "tibia", "C": "ulna", "D": "radius"}
CHOICE = 'choices = ["A", "B", "C", "D"]\n[prompt]\ntemplate = "{q}\\n{choices}"\nparser = "choice"'


def prompt(parser, more="", metric="accuracy"):
    return f"metric = \"{metric}\"\n[prompt]\ntemplate = '{{q}}'\nparser = '{parser}'\n{more}"


def task(settings, golds):
    frame = pd.DataFrame({"q": [f"q{at}" for at in range(len(golds))], "gold": golds})
    frame.assign(**OPTIONS if "choices" in settings else {}).to_csv("items.csv", index=False)
    return write("t.toml", f'data = "items.csv"\ninputs = "q"\nlabel = "gold"\n{settings}\n')


def replying(replies):
    return lambda text, *_: replies[int(text.split()[0][1:])]


def figures(result):
    return [(e.task, e.metric, e.slice, e.n, e.value, e.low, e.high) for e in result.estimates]


KINDS = {
    "choice": (CHOICE, "BBDA", ["(A) is not, so (B) is correct.", "B", "Answer: D", "A or B"], 3),
    "words": (
        prompt("choice", 'words = { pos = "good", neg = "bad" }'),
        ["pos", "pos", "neg", "neg"],
        ["It is good.", "not good", "Bad!", "<think>good</think>bad"],
        3,
    ),
    "number as a class": (
        prompt("number"),
        ["0.50", "1,100.5", "1.5", "2.5"],
        ["\\boxed{\\frac12}", "$1100.50", "2", "2.5 or 3"],
        2,
    ),
    "number as a text": (
        prompt("number", metric="exact_match"),
        ["1/3", "-7", "12345678901.5", "3"],
        ["It is 1/3.", "So −7", "12345678901.7", "The answer is 3 1/4"],
        2,
    ),
    "pattern": (
        prompt(r"City: (\w+)", metric="exact_match"),
        ["Oslo", "Rome", "Bern", "Lima"],
        ["City: Oslo", "Rome", "City: Graz. City: Bern", "[THINK]City: Lima"],
        2,
    ),
    "line": (
        prompt("line"),
        ["Oslo", "Rome", "Bern", "Lima"],
        ["Oslo\nIt is in Norway.", "3", "\nbern", "Quito"],
        2,
    ),
    "text": (
        prompt("text", 'stop = "END"', "exact_match"),
        ["- a list", "=1+1", "31", "31"],
        ["- a list END more", "=1+1", "<thinking>30 END</thinking>31", "<think>31"],
        3,
    ),
    "value": (
        prompt("number", metric="spearman"),
        [1, 2, 3, 4],
        ["1/2", "It is 2.", "2.5", "9"],
        4,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_replies_and_exports(kind):
    settings, golds, replies, right = KINDS[kind]
    toml = task(settings, list(golds))
    ran = howsure.run(toml, model=replying(replies), prompt="own", export="out.csv")
    howsure.run(toml, model=replying(replies), prompt="own", export="out.jsonl")
    howsure.run(toml, model=replying(replies), prompt="own", export="out.json")
    assert ran.estimates[0].value == pytest.approx(right / 4)
    pd.DataFrame({"prediction": replies}).to_csv("replies.csv", index=False)
    for source in ("replies.csv", replies, "out.csv", "out.jsonl", "out.json"):
        assert figures(howsure.score(source, task=toml)) == figures(ran), source
    assert figures(howsure.run(toml, model=replying(replies), out=None)) == figures(ran)
    assert figures(howsure.compare("runs")) == figures(howsure.score("runs")) == figures(ran)


def built_in():
    rows = ({"question": f"{n} + 1?", "answer": f"#### {n + 1}"} for n in range(12))
    write("gsm8k/test.jsonl", "\n".join(map(json.dumps, rows)))
    write("mmlu/anatomy_test.csv", "".join(f"q{n},w,x,y,z,{'ABCD'[n % 4]}\n" for n in range(12)))
    squad = pd.DataFrame(
        {"id": list("123"), "title": list("tuv"), "context": "red cat", "question": list("xyz")}
    ).assign(answers=[["red cat"], [], []])
    by_turn = lambda *replies: lambda text: replies[sum(map(ord, text)) % len(replies)]  # noqa: E731
    asked = {"prompt": "standard", "shots": 0}
    glue = tiny.glue("glue")
    return {
        "gsm8k": ("gsm8k", by_turn("#### 3", "5 or 6", "1/3", "$7.00"), {**asked, "prompt": "cot"}),
        "mmlu/anatomy": ("mmlu", by_turn("(A)", "Not B.", "It is C."), asked),
        "glue/mnli-m": (glue, by_turn("True", "False", "Neither.", "Hm"), asked),
        "glue/mrpc": (glue, by_turn("Yes, they do.", "no", "?"), asked),
        "glue/stsb": (glue, by_turn("3.5", "It is 2", "1"), asked),
        "squad/v2": (squad, by_turn("red cat", "Unanswerable.", "<think>hm"), asked),
    }


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize("export", ["out.csv", "out.jsonl"])
def test_built_in_tasks(export, limit):
    for name, (data, model, options) in built_in().items():
        ran = howsure.run(name, data=data, model=model, export=export, limit=limit, **options)
        assert figures(howsure.score(export, task=name, data=data)) == figures(ran), name
        assert figures(howsure.score("runs", task=name)) == figures(ran), name


def test_a_stored_suite_of_checkpoints_is_graded_without_them():
    data = tiny.glue("glue")
    for seed in (0, 1):
        tiny.save(f"ck/{seed}", tiny.model(seed=seed))
    ran = howsure.run("glue/sst2", "glue/mrpc", data=data, model="hf:ck/{seed}")
    shutil.rmtree("ck")
    shutil.rmtree(data)
    again = howsure.score("runs")
    assert sorted(again.estimates, key=str) == sorted(ran.estimates, key=str)


def test_a_prompts_words_are_not_class_numbers():
    data = tiny.glue("glue")
    share = Path("glue/MNLI/dev_matched.tsv").read_text().count("\tentailment") / 30
    assert howsure.score(["True"] * 30, task="glue/mnli-m", data=data).estimates[0].value == share


def test_code_with_seeds_and_samples(sandbox):
    write("p.jsonl", json.dumps({"prompt": "def f():\n    return ", "test": "assert f() == 1"}))
    toml = write("c.toml", 'data = "p.jsonl"\ninputs = "prompt"\ntests = "test"')
    replies = iter(["-1 + 2", "2"] * 2)
    options = {"prompt": "complete", "samples": 2, "repeats": 2, "export": "out.csv"}
    ran = howsure.run(toml, model=lambda _: next(replies), **options)
    assert ran.estimates[0].value == 0.5
    assert figures(howsure.score("out.csv", task=toml, out=None)) == figures(ran)
    again = howsure.score("runs")
    assert (figures(again), again.extra["runs"][0]["programs_run"]) == (figures(ran), 0)


def test_another_prompts_parser_goes_with_the_export():
    toml = task('metric = "exact_match"', ["0.50", "1,100"])
    numbers = {"p": {"template": "{q}", "parser": "number"}}
    ran = howsure.run(toml, model=replying(["1/2", "It is 1100"]), prompt=numbers, export="o.csv")
    assert ran.estimates[0].value == howsure.score("o.csv", task=toml).estimates[0].value == 1
    assert pd.read_csv("o.csv", dtype=str)["prediction"].tolist() == ["0.5", "1100"]
    assert howsure.compare("runs", metric="token_f1").estimates[0].value == 1


def test_answers_that_were_parsed_elsewhere_are_told_of():
    toml = task(prompt(r"City: (\w+)", metric="exact_match"), ["Oslo", "Rome"])
    result = howsure.score(["Oslo", "Bern"], task=toml)
    assert (result.estimates[0].value, codes(result)) == (0.5, {"already-parsed"})


@pytest.mark.parametrize(
    "start", ["<think>a b</think>", "[THINK]a b[/THINK]", "analysisA b.assistantfinal"]
)
def test_score_takes_thinking_off_for_any_metric(start):
    result = howsure.score([f"{start}c d", "<think>c d"], references=["c d"] * 2, metric="rouge1")
    assert (result.estimates[0].value, codes(result)) == (0.5, {"unparsed", "truncated"})


def test_a_gold_that_is_no_number_is_refused_before_any_model_is_asked():
    toml = task(prompt("number"), ["7", r"2\sqrt{2}"])
    with pytest.raises(HowsureError, match=r"items.csv line 3.*is no number"):
        howsure.run(toml, model=lambda _: pytest.fail("it ran"), prompt="own")
    with pytest.raises(HowsureError, match="is no number"):
        howsure.score(["7", r"So \boxed{2\sqrt{5}}"], task=toml)


def test_options_that_are_never_shuffled_or_never_shown():
    toml = task(CHOICE, ["A"] * 8)
    assert "constant-reference" in codes(howsure.run(toml, model=lambda _: "A", prompt="own"))
    toml = task(CHOICE, list("ABCD"))
    assert "constant-reference" not in codes(howsure.run(toml, model=lambda _: "A", prompt="own"))
    for template in ("{q}", "{q} {A} {B}"):
        with pytest.raises(HowsureError, match="never shows option"):
            howsure.run(toml, model=lambda _: "A", prompt=template)


def test_a_task_that_expects_labels_says_when_it_reads_a_reply():
    result = howsure.score(["It is spam.", "ham"] * 2, task=task("", ["spam", "ham"] * 2))
    assert (result.estimates[0].value, codes(result)) == (1, {"assumed-labels"})
    with pytest.raises(HowsureError, match="map them with --labels"):
        howsure.score(["junk", "fine"] * 2, task="t.toml")


def test_out_of_fold_predictions_on_a_task_are_one_run():
    write("items.csv", "id,text,label\n" + "".join(f"i{n},t{n},{'ab'[n % 2]}\n" for n in range(20)))
    write("task.toml", 'data = "items.csv"\nid = "id"\ninputs = "text"\nlabel = "label"')
    rows = (f"i{n},{n % 4},{'ab'[n % 2 if n < 15 else 0]}\n" for n in range(20))
    write("cv.csv", "id,fold,prediction\n" + "".join(rows))
    estimate = howsure.score("cv.csv", task="task.toml").estimates[0]
    assert (estimate.value, estimate.n, estimate.repeats) == (17 / 20, 20, 1)
