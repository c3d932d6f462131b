"""Prompts, examples, samples and early stops, with functions standing in for language models."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.benchmarks.registry import installed
from howsure.core.task import DataRequest
from tests import tiny
from tests.kit import codes, only, write


def sums(count=40):
    for split, numbers in (("test", range(count)), ("train", range(100, 120))):
        rows = ({"question": f"{n} + 1?", "answer": f"Add one.\n#### {n + 1}"} for n in numbers)
        write(f"gsm8k/{split}.jsonl", "\n".join(map(json.dumps, rows)))
    return {"data": "gsm8k"}


def last(prompt):
    return int(re.findall(r"(\d+) \+ 1", prompt)[-1])


def thinker(prompt):
    """It adds only if it is shown how, and then invents a question of its own."""
    return f" #### {last(prompt) + 1}\n\nQuestion: 7 + 1?\n#### 8" if "Add one." in prompt else " 3"


def test_prompts_are_compared_like_models():
    write("mine.toml", 'template = "Q: {question}\\nA:"\nshots = 0\n')
    result = howsure.run(
        "gsm8k", model=thinker, prompt=["direct", "cot", "bare=mine.toml"], **sums()
    )
    assert [(e.system, e.value) for e in result.estimates] == [
        ("direct", 1 / 40),
        ("cot", 1),
        ("bare", 1 / 40),
    ]
    assert only(result.comparisons, system="cot", baseline="direct").verdict == "better"
    shown = howsure.show("runs/cot", "runs/direct", limit=2)
    assert (shown.extra["matching"], len(shown.extra["items"])) == (39, 2)
    assert all(
        text in str(shown) for text in ("Question: 100 + 1?", "#### 1", "direct (accuracy 0)")
    )
    assert (
        howsure.show("runs/cot").extra["matching"],
        howsure.show("runs/direct").extra["matching"],
    ) == (0, 39)


def test_nothing_is_served_anothers_output():
    seen = []
    model = howsure.function(lambda prompt: seen.append(prompt) or "1", name="m", version="1")

    def asked(**options):
        before = len(seen)
        howsure.run("gsm8k", model=model, **{"prompt": "cot", **options}, **sums(5))
        return len(seen) - before

    assert [asked(), asked(seed=3), asked(prompt={"p": {"parser": "line"}})] == [5, 0, 0]
    assert [asked(shots=2), asked(prompt="direct"), asked(max_tokens=9), asked(model_seed=1)] == [
        5
    ] * 4
    assert [asked(temperature=0.7), asked(samples=3), asked(temperature=0.8), asked(repeats=3)] == [
        5,
        10,
        5,
        5,
    ]


def test_repeats_give_every_system_the_same_examples():
    seen = {"a": set(), "b": set()}
    models = {name: (lambda prompt, own=own: own.add(prompt) or "1") for name, own in seen.items()}
    result = howsure.run(
        "gsm8k", model={**models, "c": "baseline:majority"}, prompt="cot", repeats=3, **sums(4)
    )
    assert (seen["a"] == seen["b"], len(seen["a"]), {e.repeats for e in result.estimates}) == (
        True,
        12,
        {3},
    )


def test_samples_vote():
    turns = Counter()

    def wavering(prompt):
        turns[prompt] += 1
        return ["It is 0", "No idea", f"{last(prompt) + 1}.0", "No idea", f"${last(prompt) + 1}"][
            turns[prompt] - 1
        ]

    (found,) = howsure.run("gsm8k", model=wavering, prompt="cot", samples=5, **sums(6)).estimates
    assert (found.value, found.n) == (1, 6)


def test_a_dry_run_runs_and_writes_nothing():
    result = howsure.run(
        "gsm8k",
        model=lambda _: pytest.fail("it ran"),
        prompt="cot",
        samples=2,
        dry_run=True,
        **sums(),
    )
    (planned,) = result.extra["dry_run"]
    assert (planned["requests"], planned["most_output_tokens"], Path("runs").exists()) == (
        80,
        80 * 256,
        False,
    )
    assert planned["prompt"].startswith(
        "Question: 100 + 1?\nAnswer: Add one.\n#### 101\n\nQuestion: 101"
    )
    assert planned["prompt"].endswith("#### 105\n\nQuestion: 0 + 1?\nAnswer:")
    assert "Nothing was run" in str(result)


def test_a_run_goes_on_until_its_gate_is_settled():
    models = {"all": lambda q: last(q) + 1, "half": lambda q: last(q) + last(q) % 2}
    options = {"until_decided": True, "fail_on": "worse", "margin": 0.3}
    whole = howsure.run("gsm8k", model=models, **sums(1000))
    result = howsure.run("gsm8k", model=models, **options, **sums(1000))
    assert result.comparisons == howsure.compare(whole, **options).comparisons
    assert not result.gate.passed


def test_a_run_stops_at_its_verdict():
    seen = []
    models = {
        "half": lambda q: seen.append(q) or last(q) + last(q) % 2,
        "all": lambda q: last(q) + 1,
    }
    whole = howsure.run("gsm8k", model=models, **sums(1000))
    seen.clear()
    result = howsure.run("gsm8k", model=models, until_decided=True, seed=4, **sums(1000))
    (found,) = result.comparisons
    assert (
        found.verdict,
        found.n <= len(seen) < found.n + 17,
        found.details["items_available"],
    ) == ("better", True, 1000)
    assert found == howsure.compare(whole, until_decided=True, seed=4).comparisons[0]
    assert {"stopped-early", "saved"} <= codes(result)
    assert howsure.compare("runs/half/gsm8k").estimates[0].n == 1000
    with pytest.raises(HowsureError, match="no benchmark score"):
        howsure.compare("runs/half/gsm8k@until-decided")


def test_glue_and_squad_by_prompt():
    seen = []
    result = howsure.run(
        "glue/rte",
        model=lambda p: seen.append(p) or "False.",
        prompt="standard",
        data=tiny.glue("glue"),
    )
    assert seen[0].endswith("True or False?\nAnswer:")
    assert (
        result.estimates[0].value
        == Path("glue/RTE/dev.tsv").read_text().count("not_entailment") / 30
    )
    questions = pd.DataFrame(
        {
            "id": ["1", "2"],
            "title": "t",
            "context": "red cat",
            "question": ["who", "why"],
            "answers": [["red cat"], []],
        }
    )
    reader = lambda p: " The red cat\nPassage: more" if "who" in p else "Unanswerable."  # noqa: E731
    assert (
        howsure.run("squad/v2", model=reader, prompt="standard", data=questions).estimates[0].value
        == 1
    )


@pytest.mark.parametrize("sequence", [list, tuple])
def test_a_prompts_lists_may_be_tuples(sequence):
    prompt = {
        "template": "{question}",
        "stop": sequence(["Next", "Then"]),
        "examples": sequence([{"question": "0 + 1?", "answer": "1"}]),
    }
    result = howsure.run(
        "gsm8k", model=lambda p: f"{last(p) + 1} Then 999", prompt={"p": prompt}, **sums()
    )
    assert result.estimates[0].value == 1


def test_your_own_choices_examples_and_free_text():
    write("items.csv", "q,x,y,z,gold\nsky,red,blue,,blue\ngrass,green,red,blue,green\n")
    write("train.csv", "q,x,y,z,gold\nblood,red,blue,,red\n")
    task = write(
        "t.toml",
        'data = "items.csv"\ntrain = "train.csv"\nlabel = "gold"\nchoices = ["x", "y", "z"]\n'
        '[prompt]\ntemplate = "{q}?\\n{choices}\\nPick:"\nshots = 1\n',
    )
    seen = []
    assert (
        howsure.run(task, model=lambda p: seen.append(p) or "(B)", prompt="own").estimates[0].value
        == 0.5
    )
    assert seen[0] == "blood?\nA. red\nB. blue\nPick: A\n\nsky?\nA. red\nB. blue\nPick:"
    free = howsure.run(
        "items.csv",
        model=str.upper,
        prompt=write("p.txt", "Describe {q}.\n"),
        metric="none",
        export="out.jsonl",
    )
    assert (free.estimates, pd.read_json("out.jsonl", lines=True)["prediction"].tolist()) == (
        (),
        ["DESCRIBE SKY.", "DESCRIBE GRASS."],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "cott"}, "did you mean cot"),
        ({"prompt": "{questoin}"}, "did you mean question"),
        ({"prompt": {"p": {"parser": "numbr"}}}, "did you mean number"),
        ({"prompt": {"p": {"shots": "two"}}}, "whole number"),
        ({"prompt": "cot", "shots": 50}, "has 20 examples"),
        ({"prompt": "cot", "samples": 3, "temperature": 0}, "all --samples are the same"),
        ({"shots": 2}, "are for language models"),
        ({"until_decided": True}, "two or more systems"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HowsureError, match=message):
        howsure.run("gsm8k", model=thinker, **sums(), **options)


def test_mmlu(data):
    items = installed()[0]["mmlu"].load(DataRequest(split="test", data=data / "mmlu")).items
    assert Counter(item.references[0] for item in items) == {
        "A": 3222,
        "B": 3462,
        "C": 3582,
        "D": 3776,
    }
    # The category sizes are those of lm-evaluation-harness's four groups, but for anatomy's 135,
    # which the authors count under other.
    assert Counter(item.labels["category"] for item in items) == {
        "STEM": 3153 - 135,
        "humanities": 4705,
        "social sciences": 3077,
        "other": 3107 + 135,
    }
    result = howsure.score(
        ["The answer is (D)."] * 14041 + ["I cannot tell."], task="mmlu", data=data / "mmlu"
    )
    shares = pd.Series([i.references == ("D",) for i in items[:-1]] + [False]).groupby(
        [i.labels["subject"] for i in items]
    )
    assert only(result.estimates, slice="macro over subject").value == approx(shares.mean().mean())
    assert (len(result.estimates), codes(result)) == (
        1 + 4 + 1 + 57,
        {"unparsed", "constant-prediction"},
    )


def test_the_hubs_layouts():
    frame = pd.DataFrame(
        {
            "question": ["q", "r"],
            "subject": ["anatomy", "virology"],
            "choices": [list("wxyz")] * 2,
            "answer": [2, 0],
        }
    )
    write("hub/all/test-00000-of-00001.parquet", frame.to_parquet())
    assert (
        howsure.score({"anatomy/0": "C"}, task="mmlu/anatomy", data="hub").estimates[0].value == 1
    )
    lines = [
        "",
        " = One = \n",
        "",
        " text \n",
        " = not a title = \n",
        "",
        " = = Part = = \n",
        "",
        " = Two = \n",
        "",
        " more \n",
    ]
    write(
        "hub/wikitext-2-raw-v1/test-00000-of-00001.parquet",
        pd.DataFrame({"text": lines}).to_parquet(),
    )
    documents = installed()[0]["wikitext2"].load(DataRequest(split="test", data="hub")).items
    assert [item.inputs[0].split()[1] for item in documents] == ["One", "Two"]


def test_wikitext_has_sixty_articles(data):
    items = (
        installed()[0]["wikitext2"].load(DataRequest(split="test", data=data / "wikitext-2")).items
    )
    assert (len(items), *map(sum, zip(*(item.references for item in items), strict=True))) == (
        60,
        241_211,
        1_290_590,
    )


def test_gsm8k_flags(data):
    rows = list(
        map(
            json.loads,
            gzip.decompress(
                (data / "gsm8k/example_model_solutions.jsonl.gz").read_bytes()
            ).splitlines(),
        )
    )
    names = ["6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"]
    result = howsure.score(
        {name: [row[name]["solution"] for row in rows] for name in names},
        task="gsm8k",
        data=data / "gsm8k",
    )
    assert [round(1319 * e.value) for e in result.estimates] == [286, 515, 458, 742]


@pytest.mark.parametrize("metric", ["accuracy", "exact_match"])
def test_numbers_match_however_the_references_write_them(metric):
    table = {"q": ["0.5", "1100", "50", "8"], "reference": ["0.50", "1,100", "50.0", "7"]}
    prompt = {"p": {"template": "It is {q}", "parser": "number"}}
    result = howsure.run(table, model=str, prompt=prompt, metric=metric)
    assert (result.estimates[0].value, codes(result)) == (0.75, set())


def test_show_gives_each_repeat_its_own_output():
    replies = iter("0123")
    howsure.run(
        "gsm8k", model=lambda _: next(replies), prompt="{question}", shots=0, repeats=2, **sums(2)
    )
    answers = [
        answer
        for item in howsure.show("runs", all=True).extra["items"]
        for answer in item["answers"]
    ]
    assert [answer["outputs"][0]["prediction"] for answer in answers] == list("0213")
