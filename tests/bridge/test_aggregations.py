"""Aggregations of a task's own that are not simply a function of a bag of values."""

import random
from statistics import median, pstdev

import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.metrics import aggregation_probes as probes
from tests.bridge.kit import Knows, N, number_in, task
from tests.kit import note, only, write
from tests.servers import error, says

CODE = """
import random, statistics

def numbers(doc, results):
    return {"score": int(results[0])}

def of_one_half(doc, results):
    return {"even" if doc["half"] == "a" else "odd": 1.0}

def absent(doc, results):
    return {"4096": -1, "8192": 1.0}

def spelled_twice(doc, results):
    return {"em": 0.0, "exact_match": 1.0}

def middle(values):
    return statistics.median(values)

def spread(values):
    return statistics.pstdev(values)

def by_position(values):
    return sum(place * value for place, value in enumerate(values))

def noisy(values):
    return statistics.fmean(random.choices(values, k=999))

def trimmed(values):
    cut = len(values) // 10
    return statistics.fmean(sorted(values)[cut : len(values) - cut])

def in_question(doc, results):
    return {"score": (doc["question"], results[0] == doc["a"])}

def all_right(values):
    return 1 - len({q for q, ok in values if not ok}) / len({q for q, _ in values})

def misspelt(doc, results):
    return {"length": len(results[0]), "scor": 1.0}

def present(values):
    return statistics.fmean([value for value in values if value != -1] or [-1])
"""


def own(name, aggregation, grading="numbers", metrics=("score",), higher=True, rows=None):
    write("tasks/own.py", CODE)
    aggregation = aggregation if aggregation == "mean" else f"!function own.{aggregation}"
    listed = [
        {"metric": m, "aggregation": aggregation, "higher_is_better": higher} for m in metrics
    ]
    return task(name, rows, process_results=f"!function own.{grading}", metric_list=listed)


def adding(name, more):
    return Knows(name, lambda _: more)


def test_two_tasks_keep_their_own_functions_and_directions_under_one_name():
    specs = own("up", "middle"), own("down", "middle", higher=False), own("wide", "spread")
    result = howsure.run(*specs, model=[adding("a", 0), Knows("b", lambda n: n)], out=None)
    assert [(c.value, c.verdict) for c in result.comparisons] == [
        (19.5, "better"),
        (19.5, "worse"),
        (approx(pstdev(range(N))), "better"),
    ]


def test_one_that_reads_items_by_position_has_its_value_and_no_interval():
    result = howsure.run(own("placed", "by_position"), model=adding("a", 0))
    for each in (result, howsure.compare("runs")):
        estimate = only(each.estimates)
        assert (estimate.value, estimate.low) == (sum(at * at for at in range(N)), None)
        assert "depends on the order" in note(each, "not-computed")


def test_one_that_scores_groups_of_items_needs_them_as_clusters_and_whole():
    rows = [{"q": f"q{at}", "a": str(at + 1), "question": at // 4} for at in range(160)]
    spec = own("whole", "all_right", "in_question", rows=rows)
    model = Knows("a", lambda number: number // 4 % 2)
    for result in (howsure.run(spec, model=model), howsure.compare("runs")):
        assert (only(result.estimates).value, only(result.estimates).low) == (0.5, None)
        assert "Pass --cluster" in note(result, "not-computed")
    clustered = only(howsure.run(spec, model=model, cluster="question").estimates)
    assert (clustered.low, clustered.high) == approx((0.338, 0.662), abs=0.03)  # t on 20 of 40
    sample = howsure.run(spec, model=model, limit=80, out=None)
    assert (sample.estimates, "breaks up" in note(sample, "incomplete")) == ((), True)


def f1_by_id(values):
    pairs = dict(values).values()
    return 2 * sum(map(all, pairs)) / max(1, sum(map(sum, pairs)))


@pytest.mark.parametrize("seed", range(20))
def test_the_probes_tell_ids_and_groups_from_a_median(seed):
    rng = random.Random(seed)
    size = rng.choice((24, 40, 300))
    pairs = [(rng.random() < 0.5, rng.random() < 0.5) for _ in range(size)]
    assert not probes.ignores_repeats(median, [rng.randrange(size // 4) for _ in pairs])
    assert probes.ignores_repeats(f1_by_id, list(enumerate(pairs)))
    assert not probes.groups_items(f1_by_id, list(enumerate(pairs)))
    answers = [(at // 3, at >= 3 and (at < 6 or rng.random() < 0.8)) for at in range(size)]
    rng.shuffle(answers)

    def all_right(values):
        return 1 - len({q for q, ok in values if not ok}) / len({q for q, _ in values})

    assert probes.ignores_repeats(all_right, answers)
    assert probes.groups_items(all_right, answers)


def test_a_trimmed_mean_is_no_mean_even_for_a_system_with_one_value():
    models = [Knows("zero", lambda number: -number), adding("b", 0)]
    result = howsure.run(own("cut", "trimmed"), model=models, out=None)
    assert only(result.comparisons).value == 19.5


def test_a_declared_metric_that_the_code_misspells_is_named():
    result = howsure.run(own("slip", "mean", "misspelt"), model=adding("a", 0))
    assert "no score for score" in note(result, "skipped-metrics")


def test_a_slow_one_is_resampled_only_when_it_is_named(monkeypatch):
    monkeypatch.setattr("howsure.metrics.aggregation_probes._SLOWEST", -1)
    spec = own("slow", "middle")
    result = howsure.run(spec, model=adding("a", 0))
    assert (only(result.estimates).value, only(result.estimates).low) == (19.5, None)
    assert "name it with --metric" in note(result, "not-computed")
    assert only(howsure.run(spec, model=adding("a", 0), metric="score").estimates).low < 19.5


def test_a_random_one_is_seeded_as_in_the_harness():
    result = howsure.run(own("noisy", "noisy"), model=[adding("a", 0), adding("b", 0)])
    estimate = only(result.estimates, system="a")
    assert (
        estimate.low
        < estimate.value
        == approx(sum(random.Random(0).choices(range(N), k=999)) / 999)
    )
    assert only(result.comparisons).p == 1


def test_a_length_that_was_not_run_is_no_score():
    result = howsure.run(own("long", "present", "absent", ("4096", "8192")), model=adding("a", 0))
    assert only(result.estimates).metric == "8192"
    assert "no score for 4096" in note(result, "skipped-metrics")


def test_two_spellings_of_one_metric_stay_apart():
    result = howsure.run(own("two", "mean", "spelled_twice", ("em",)), model=adding("a", 0))
    assert {e.metric: e.value for e in result.estimates} == {"exact_match:em": 0, "exact_match": 1}


def test_a_failed_item_is_not_wrong_on_a_metric_that_it_might_not_have_had(server):
    server.script = lambda word, _: error(400) if number_in(word) % 10 == 1 else says("1")
    spec = own("halves", "mean", "of_one_half", ("even", "odd"))
    result = howsure.run(spec, model=server.spec, failed="wrong")
    assert only(result.estimates, metric="even").value == 1


def test_a_class_that_says_that_it_runs_code_is_refused():
    lines = (
        "from lm_eval.api.task import ConfigurableTask",
        "class Runs(ConfigurableTask):",
        "    UNSAFE_CODE = True",
        "    def __init__(self, config):",
        "        del config['class']",
        "        super().__init__(config=config)",
    )
    write("tasks/kinds.py", "\n".join(lines))
    model = adding("a", 0)
    with pytest.raises(HowsureError, match="runs model-written code"):
        howsure.run(task(**{"class": "!function kinds.Runs"}), model=model)
    assert model.asked == []
