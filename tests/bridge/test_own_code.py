"""Tasks whose files or code are odd, or wrong."""

import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests.bridge.kit import Knows, N, choice_task, group, harness_log, number_in, task, yaml_file
from tests.kit import codes, note, only, write
from tests.servers import error, says

CODE = """
import random
import numpy as np

def error(doc, results):
    return {"err": abs(int(results[0]) - int(doc.pop("a")))}

def crash(doc, results):
    return 1 / 0

def either(doc):
    return random.choice(["Say ", "Tell "]) + doc["q"]

def text(doc):
    return "Say " + doc["q"]

def masked(doc, results):
    return {"of_a": (float(results[0] == doc["a"]), np.bool_(doc["half"] == "a"))}

def of_masked(values):
    scores, mask = map(np.array, zip(*values))
    return scores[mask.astype(bool) if mask.dtype == bool else None].mean()

def two(references, predictions):
    return {"first": 1.0, "second": 0.0}
"""
ERROR = {
    "process_results": "!function own.error",
    "metric_list": [{"metric": "err", "aggregation": "mean", "higher_is_better": False}],
}


@pytest.fixture(autouse=True)
def _code():
    write("tasks/own.py", CODE)


def near():
    return Knows("near", lambda number: number % 4 != 0)


def test_an_error_keeps_its_scale_and_each_system_gets_a_fresh_document():
    assert "0.25" in str(howsure.run(task(**ERROR), model=near()))
    result = howsure.run(task(**ERROR), model=[near(), Knows("far", lambda _: 4)])
    assert [e.value for e in result.estimates] == [0.25, 3]
    assert not any(row["percent"] for row in howsure.list_runs().extra["runs"])


def test_a_failed_item_is_left_out_of_an_error_and_that_is_said(server):
    server.script = lambda word, _: error(400) if word == "q7" else says(f"{number_in(word) + 1}")
    result = howsure.run(task(**ERROR), model=server.spec, failed="wrong")
    assert (only(result.estimates).value, only(result.estimates).n) == (0, N - 1)
    assert "no worst score for err" in note(result, "failed-requests")


def test_random_wording_is_the_same_in_a_sample_and_is_noted():
    spec = task(doc_to_text="!function own.either")
    assert "at random" in note(howsure.run(spec, model=near()), "different-prompts")
    (dry,) = howsure.run(spec, model=near(), limit=9, dry_run=True).extra["dry_run"]
    assert (dry["requests"], dry["stored"]) == (0, 9)


def test_an_edited_prompt_function_is_a_different_setting():
    spec = task(doc_to_text="!function own.text")
    howsure.run(spec, model=near())
    write("tasks/own.py", CODE.replace('return "Say "', 'return "Do say "'))
    howsure.run(spec, model=Knows("other", bool))
    assert "the prompt" in note(howsure.compare("runs"), "different-settings")


def test_numpys_values_in_a_log_are_read():
    own = [{"metric": "of_a", "aggregation": "!function own.of_masked", "higher_is_better": True}]
    specs = [
        task(process_results="!function own.masked", metric_list=own),
        choice_task(metric_list=[{"metric": "brier_score"}]),
    ]
    harness_log(near(), ["sums", "picks"], "logs")
    howsure.run(*specs, model=near())
    comparisons = howsure.compare("logs", "runs", task=specs).comparisons
    assert {c.metric: c.value for c in comparisons} == approx(
        {"of_a": 0, "brier_score": 0}, abs=1e-7
    )


def test_a_metric_that_only_the_tasks_code_names_can_be_asked_for():
    spec = task(
        metric_list=[
            {"metric": "!function own.two", "aggregation": "mean", "higher_is_better": True}
        ]
    )
    assert codes(howsure.run(spec, model=near())) == set()
    result = howsure.run(spec, model=near(), metric=["second", "third"])
    assert only(result.estimates).metric == "second"
    assert "no score for third" in note(result, "skipped-metrics")
    assert not howsure.run(spec, model=near(), metric="third").complete


def test_slips_in_a_file_are_named():
    for config, reason in (
        ({"process_results": "!function own.crash"}, r"own\.py line 9: ZeroDivisionError"),
        ({"metric_list": [{"metric": "exact_mach"}]}, "exact_mach"),
        ({"test_split": "tst"}, r'no split "tst" \(it has test, train\)'),
        ({"fewshot_split": "trian", "num_fewshot": 1}, r'no split "trian" \(it has test, train'),
    ):
        with pytest.raises(HowsureError, match=reason):
            howsure.run(task(**config), model=near())
    result = howsure.run(task(doc_to_target="answr"), model=near())
    assert '"answr"' in note(result, "constant-reference")
    assert "totals accc" in note(
        howsure.run(group("g", ["sums"], "accc"), model=near()), "group-total"
    )
    halves = [{"group": f"g{n}", "task": [{"task": "sums", "num_fewshot": n}]} for n in (0, 1)]
    with pytest.raises(HowsureError, match="has sums twice"):
        howsure.run("lm-eval:" + yaml_file("tasks/g.yaml", group="g", task=halves), model=near())


def test_replies_that_start_with_a_stop_string_are_noted():
    result = howsure.run(task(), model=lambda prompt: "\n\n1")
    assert "empty up to their first stop" in note(result, "unparsed")


def test_a_studys_task_file_lies_beside_its_plan():
    task(folder="study")
    write("models.py", "def a(_):\n    return 0\ndef b(text):\n    return int(text[5:]) + 1\n")
    lines = (
        'systems = {a = {model = "python:models.py:a"}, b = {model = "python:models.py:b"}}',
        "[[hypothesis]]",
        'statement = "b is better."\nmotivation = "It adds."\nsystem = "b"\nbaseline = "a"',
        'task = "lm-eval:sums.yaml"\nmetric = "exact_match"\ndirection = "better"',
        "smallest_effect = 0.1",
    )
    result = howsure.study_run(write("study/plan.toml", "\n".join(lines)))
    assert only(result.comparisons).value == 1
