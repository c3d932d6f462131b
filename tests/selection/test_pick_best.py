import json
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import cli, codes, note, only, write

N = 400
RATES = {"poor": 0.3, "fair": 0.6, "good": 0.75, "best": 0.9}


def is_right(name, number):
    return zlib.crc32(f"{name} {number}".encode()) % 1000 < 1000 * RATES[name]


SCORES = {name: {f"q{n}": int(is_right(name, n)) for n in range(N)} for name in RATES}


@pytest.fixture
def task():
    rows = "".join(f"q{n},{n},yes\n" for n in range(N))
    return write("quiz.csv", f"id,question,reference\n{rows}")


def models(calls, breaks=lambda name, number: False):
    def model(name):
        def answer(question):
            if breaks(name, int(question)):
                raise RuntimeError("down")
            calls[name, question] += 1
            return "yes" if is_right(name, question) else "no"

        return howsure.function(answer, name=name, version="1")

    return {name: model(name) for name in RATES}


def test_a_replay_finds_the_best_and_counts_its_work():
    result = howsure.compare(SCORES, pick_best=True)
    best = result.to_dict()["best"]
    assert (best["systems"], best["outcome"]) == (["best"], "best")
    assert best["evaluations"] == sum(e.n for e in result.estimates) < 0.5 * 4 * N
    assert best["evaluations_available"] == 4 * N
    assert [row["system"] for row in best["dropped"]] == ["good", "fair", "poor"]
    for e in result.estimates:
        assert e.low < np.mean(list(SCORES[e.system].values())) < e.high
    top = only(result.estimates, system="best")
    assert top.low < top.details["plain_low"]
    assert f"the {N} items" in note(result, "finite")
    assert "best is the best of 4 on these 400 items" in " ".join(str(result).split())


def test_the_order_of_rows_changes_nothing_and_the_seed_does():
    turned = {name: dict(reversed(scores.items())) for name, scores in SCORES.items()}
    first, again, other = (
        howsure.compare(scores, pick_best=True, seed=seed).extra["best"]
        for scores, seed in ((SCORES, 0), (turned, 0), (SCORES, 1))
    )
    assert first == again != other


def test_lower_is_better_on_a_scale_of_its_own():
    errors = {name: {k: 10 - 9 * v for k, v in own.items()} for name, own in SCORES.items()}
    found = howsure.compare(errors, pick_best=True, bounds=(1, 10), lower_is_better=True)
    usual = howsure.compare(SCORES, pick_best=True)
    assert found.extra["best"]["dropped"] == usual.extra["best"]["dropped"]
    assert found.estimates[0].high == approx(10 - 9 * usual.estimates[0].low)


def test_a_tie_takes_every_item_and_a_margin_ends_it_sooner():
    rng = np.random.default_rng(0)
    first = rng.random(2000) < 0.8
    second = np.concatenate([first[:200][::-1], first[200:]])
    scores = {"a": first, "b": second, "c": rng.random(2000) < 0.4}
    tied = howsure.compare(scores, pick_best=True)
    assert (tied.extra["best"]["systems"], tied.extra["best"]["outcome"]) == (["a", "b"], "tied")
    assert (tied.estimates[0].low, tied.estimates[0].high) == approx((first.mean(),) * 2)
    near = howsure.compare(scores, pick_best=True, margin=0.03).extra["best"]
    assert near["outcome"] == "within margin"
    assert near["systems"] in (["a"], ["b"])
    assert near["evaluations"] < tied.extra["best"]["evaluations"] / 2


def test_an_item_that_one_system_lacks_is_left_out_for_all():
    gapped = {**SCORES, "poor": {k: v for k, v in SCORES["poor"].items() if k != "q7"}}
    result = howsure.compare(gapped, pick_best=True)
    assert result.extra["best"]["items_available"] == N - 1
    assert "1 item" in note(result, "missing-items")


def test_a_run_reaches_the_replays_verdict_and_its_outputs_serve_a_full_run(task):
    calls = Counter()
    result = howsure.run(task, model=models(calls), metric="exact_match", pick_best=True)
    best, replay = result.extra["best"], howsure.compare(SCORES, pick_best=True).extra["best"]
    assert (best["systems"], best["dropped"]) == (replay["systems"], replay["dropped"])
    assert replay["evaluations"] <= best["evaluations"] == calls.total() < 0.6 * 4 * N
    assert howsure.compare("runs", pick_best=True).extra["best"] == best
    with pytest.raises(HowsureError, match=r"stopped early.*--pick-best"):
        howsure.compare("runs")
    full = howsure.run(task, model=models(calls), metric="exact_match")
    assert (calls.total(), max(calls.values())) == (4 * N, 1)
    assert sum(run["reused"] for run in full.extra["runs"]) == best["evaluations"]


def test_an_interrupted_run_resumes_and_asks_nothing_twice(task):
    calls = Counter()

    def interrupt(*_):
        if calls.total() == 150:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        howsure.run(task, model=models(calls, interrupt), metric="exact_match", pick_best=True)
    resumed = howsure.run(task, model=models(calls), metric="exact_match", pick_best=True)
    assert max(calls.values()) == 1
    assert resumed.extra["best"]["evaluations"] == calls.total()


@pytest.mark.parametrize("failed", ["retry", "wrong"])
def test_failures(task, failed):
    flaky = models(Counter(), lambda name, number: name == "good" and number % 20 == 0)
    result = howsure.run(task, model=flaky, metric="exact_match", pick_best=True, failed=failed)
    assert result.complete == (failed != "retry") == ("best" in result.extra)
    if result.complete:
        assert result.extra["best"]["systems"] == ["best"]


def test_a_replay_leaves_out_what_whole_runs_skipped(task):
    flaky = models(Counter(), lambda name, number: name == "good" and number % 20 == 0)
    howsure.run(task, model=flaky, metric="exact_match", failed="skip")
    assert howsure.compare("runs", pick_best=True).extra["best"]["items_available"] == N - 20


def test_a_limit_leaves_those_that_are_not_told_apart(task):
    result = howsure.run(
        task, model=models(Counter()), metric="exact_match", pick_best=True, limit=40
    )
    best = result.extra["best"]
    assert (best["outcome"], best["items_available"]) == ("undecided", N)
    assert best["evaluations_available"] == 160
    assert {"good", "best"} <= set(best["systems"])
    assert "One of" in str(result)
    assert howsure.compare("runs", pick_best=True).extra["best"] == best


def test_runs_in_different_orders_are_refused(task):
    for seed, names in enumerate((("poor", "fair"), ("good", "best"))):
        some = {name: model for name, model in models(Counter()).items() if name in names}
        howsure.run(task, model=some, metric="exact_match", pick_best=True, seed=seed)
    with pytest.raises(HowsureError, match="another order"):
        howsure.compare("runs", pick_best=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "bleu"}, "bounded means"),
        ({"metric": "latency"}, "bounded means"),
        ({"margin": "2%"}, "no baseline"),
        ({"margin": 2}, "200 points"),
        ({"repeats": 2}, "seeds"),
        ({"failed": "skip"}, "--failed wrong"),
        ({"baseline": "poor"}, "leave out --baseline"),
        ({"until_decided": True}, "leave out --until-decided"),
        ({"fail_under": "exact_match=0.5"}, "leave out --fail-under"),
    ],
)
def test_what_cannot_work_is_refused_before_any_model_is_asked(task, options, message):
    calls = Counter()
    with pytest.raises(HowsureError, match=message):
        howsure.run(
            task, model=models(calls), pick_best=True, **{"metric": "exact_match"} | options
        )
    assert not calls


def test_what_a_replay_refuses():
    two_tasks = pd.DataFrame({"task": list("aabb"), "item": [1, 2] * 2, "x": 1, "y": 0})
    for source, message in [
        (two_tasks, "one task"),
        ({**SCORES, "short": {"q1": 1, "q2": 1}}, "short has no score for 398 of 400"),
        ({"a": [1, 0, 1]}, "there is one"),
        ({"a": [3.0, 7.5], "b": [2.0, 9.0]}, "--bounds"),
        ([{"system": s, "metric": "accuracy", "score": 0.5, "n": 9} for s in "ab"], "no items"),
    ]:
        with pytest.raises(HowsureError, match=message):
            howsure.compare(source, pick_best=True)


@pytest.mark.parametrize("ending", ["html", "md", "tex"])
def test_reports_say_that_the_claim_is_about_these_items(ending):
    howsure.compare(SCORES, pick_best=True, report=f"best.{ending}")
    text = " ".join(Path(f"best.{ending}").read_text().split())
    assert "about the 400 items" in text
    assert "one random order" in text
    assert "uncompared" not in text


def test_cruxeval_from_the_command_line(data):
    path = data / "cruxeval/per_problem_results_output.jsonl.gz"
    result = json.loads(cli("compare", path, "--pick-best", "--json").stdout)
    means = pd.read_json(path, lines=True).groupby("model")["pass1"].mean()
    assert result["best"]["systems"] == [means.idxmax()]
    assert result["best"]["evaluations"] < 0.15 * 37 * 800
    assert "selected-best" not in codes(howsure.compare(path, pick_best=True))  # it is exact
