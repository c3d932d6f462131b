"""What tells two runs or logs of a task apart, and logs whose metrics have misleading names."""

import pytest
from pytest import approx
from sklearn.metrics import matthews_corrcoef

import howsure
from tests.bridge.kit import Knows, N, choice_task, group, harness_log, number_in, task
from tests.kit import codes, note, only, write

MATCH = {"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}
CODE = """
def same(a, b):
    return a == b

def graded(doc, results):
    return {"exact_match": float(same(results[0], doc["a"]))}

def f1(references, predictions):
    return float(references == predictions)

def halved(doc, results):
    return {"bleu": (results[0] == doc["a"]) / 2}
"""


def good(name="a"):
    return Knows(name, lambda number: number % 10 != 0)


def compared(before, after):
    howsure.run(before(), model=good("a"))
    howsure.run(after(), model=good("b"))
    return howsure.compare("runs")


def coded(source):
    write("tasks/own.py", source)
    return task(process_results="!function own.graded")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (task, lambda: task(metric_list=[MATCH | {"ignore_case": True}])),
        (
            task,
            lambda: task(filter_list=[{"name": "none", "filter": [{"function": "take_first"}]}]),
        ),
        (lambda: coded(CODE), lambda: coded(CODE.replace("a == b", "a in b"))),
    ],
)
def test_runs_that_were_graded_differently_are_noted(before, after):
    said = note(compared(before, after), "different-settings")
    assert "differ in the grading (a against b). " in said


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (task, lambda: task(metric_list=[MATCH, {"metric": "chrf"}])),
        (lambda: coded(CODE), lambda: coded(f"# a comment\n{CODE}")),
    ],
)
def test_a_further_metric_or_a_comment_is_no_other_grading(before, after):
    assert "different-settings" not in codes(compared(before, after))


def test_a_log_with_another_question_or_late_stop_string_is_noted():
    stops = ["\n", "a stop string that is long enough to be cut short"]
    task(generation_kwargs={"until": stops})
    harness_log(good(), ["sums"], "logs")
    edited = task(doc_to_text="Write {{q}}", generation_kwargs={"until": [*stops, "."]})
    howsure.run(edited, model=good())
    said = note(howsure.compare("logs", "runs"), "different-settings")
    assert "in the prompt (logged against a), in stop (" in said


def test_subtasks_with_shots_of_their_own():
    choice_task("one")
    choice_task("two", num_fewshot=2)
    spec = group("all", ["one", "two"], "acc")
    howsure.run(spec, model=good("a"))
    harness_log(good(), ["all"], "logs")
    assert "different-settings" not in codes(howsure.compare("logs", "runs"))
    choice_task("one", num_fewshot=1)
    howsure.run(spec, model=good("b"))
    assert "the prompt" in note(howsure.compare("runs"), "different-settings")


def test_the_main_metric_is_the_first_in_the_file():
    spec = choice_task(metric_list=[{"metric": "mcc"}, {"metric": "acc"}])
    assert [e.metric for e in howsure.run(spec, model=good()).estimates] == ["mcc", "accuracy"]


@pytest.mark.parametrize(
    ("config", "metric", "value"),
    [
        ({"metric_list": [MATCH | {"metric": "!function own.f1"}]}, "f1", 0.9),
        ({"process_results": "!function own.halved"}, "bleu", 0.45),
    ],
)
def test_a_logs_mean_under_the_name_of_a_corpus_metric(config, metric, value):
    write("tasks/own.py", CODE)
    task(**config)
    harness_log(good(), ["sums"], "logs")
    assert only(howsure.compare("logs").estimates, metric=metric).value == approx(value)


def test_a_logs_mcc_of_labels_that_are_texts():
    golds = ["yes" if at % 2 else "no" for at in range(N)]
    said = ["yes" if at % 10 == 0 else gold for at, gold in enumerate(golds)]

    class Says(Knows):
        def reply(self, request, decoding):
            return said[number_in(request.as_text())]

    rows = [{"q": f"q{at}", "a": gold} for at, gold in enumerate(golds)]
    spec = task(rows=rows, metric_list=[{"metric": "mcc"}])
    harness_log(Says("a", None), ["sums"], "logs")
    assert only(howsure.compare("logs").estimates).value == approx(matthews_corrcoef(golds, said))
    howsure.run(spec, model=Says("a", None))
    assert only(howsure.compare("logs", "runs", task=spec).comparisons).value == 0


def test_a_log_beside_a_run_has_its_main_metric_and_those_of_only_some_subtasks():
    choice_task("one", metric_list=[{"metric": "acc_norm"}, {"metric": "acc"}])
    choice_task("two")
    harness_log(good(), ["one"], "single")
    howsure.run("lm-eval:tasks/one.yaml", model=good())
    assert howsure.compare("single", "runs").comparisons[0].metric == "acc_norm"
    group("all", ["one", "two"], "acc_norm", "acc")
    harness_log(good(), ["all"], "logs")
    whole = [(e.metric, e.n) for e in howsure.compare("logs").estimates if not e.slice]
    assert whole == [("accuracy", 2 * N), ("acc_norm", N)]


@pytest.mark.parametrize(("factor", "is_noted"), [(1, False), (1.00002, True), (1.01, False)])
def test_a_gap_to_a_log_that_is_only_rounding_is_noted(factor, is_noted):
    class Scaled(Knows):
        def loglikelihood(self, context, continuation):
            return -(1 + number_in(context) % 7) * self.is_right, False

    metrics = [{"metric": "perplexity"}]
    spec = task(output_type="loglikelihood", generation_kwargs=None, metric_list=metrics)
    harness_log(Scaled("a", 1.0), ["sums"], "logs")
    howsure.run(spec, model=Scaled("a", factor))
    assert ("rounding-gap" in codes(howsure.compare("logs", "runs"))) == is_noted
