import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from howsure.core.tracker_keys import plain_keys
from howsure.stats import floors
from tests.applications.kit import task
from tests.kit import cli, paired, write
from tests.servers import echo_task


def gated(right, n, **options):
    return howsure.compare({"app": [1] * right + [0] * (n - right)}, **options)


@pytest.mark.parametrize("floor", [0.01, 0.1, 0.5, 0.8, 0.9, 0.95, 0.99])
def test_a_system_at_the_floor_passes_at_most_one_time_in_twenty(floor):
    """Exactly, by the binomial distribution, at every size up to 300."""
    for n in range(1, 301):
        passing = [k for k in range(n + 1) if floors.clears(k, n, floor, 0.95)]
        assert stats.binom.pmf(passing, n, floor).sum() <= 0.05 + 1e-12


@given(st.integers(1, 200), st.floats(0, 1), st.sampled_from([0.5, 0.9, 0.95]))
def test_the_gate_is_that_rule_and_its_caution_is_clopper_and_pearsons(n, share, floor):
    right = round(n * share)
    passed = gated(right, n, fail_under={"score": floor}, bounds=(0, 1)).gate.passed
    assert passed == floors.clears(right, n, floor, 0.95)
    exact = stats.binomtest(right, n, alternative="greater").proportion_ci().low
    marks = np.arange(n) < right
    assert floors.cautious_limit(0.7 * marks, np.ones(n), 0.95) == approx(0.7 * exact, abs=1e-9)


def test_scores_that_hardly_vary_may_have_missed_rare_failures():
    """One item in 25 that scored 0 would go unseen here 9% of the time."""
    scores = {"app": np.random.default_rng(0).normal(0.8, 0.001, 60)}
    result = howsure.compare(scores, fail_under={"score": 0.8 * 0.96})
    assert "may have missed rare failures" in result.gate.failures[0]
    assert howsure.compare(scores, fail_under={"score": 0.8 * 0.94}).gate.passed


def test_the_interval_must_clear_the_floor_or_by_choice_the_score():
    assert gated(35, 35, fail_under="score=0.9").gate.passed  # 35 / (35 + 1.96²) = 0.901
    assert not gated(34, 34, fail_under="score=0.9").gate.passed
    assert not gated(4, 4, fail_under="score=0.5").gate.passed  # by luck, 1 time in 16
    assert gated(54, 60, fail_under="score=90%", gate_by="score").gate.passed
    assert not gated(53, 60, fail_under={"score": 0.9}, gate_by="score").gate.passed
    assert gated(0, 35, fail_over="score=0.1").gate.passed
    assert not gated(0, 34, fail_over="score=0.1").gate.passed


def test_the_message_says_how_many_items_that_would_take():
    (failure,) = gated(60, 60, fail_under="score=0.95").gate.failures
    assert "Its 60 items cannot show that it is over the floor of 0.95" in failure
    assert "about 73." in failure  # 1.96² × 0.95 / 0.05
    n = gated(57, 60, fail_under="score=0.9").gate.floors[0].items_needed
    draws = np.random.default_rng(0).binomial(n, 0.95, 400)
    passes = {k: gated(k, n, fail_under="score=0.9").gate.passed for k in set(draws.tolist())}
    assert np.mean([passes[k] for k in draws.tolist()]) == approx(0.8, abs=0.05)
    assert "under the floor" in gated(50, 60, fail_under="score=0.9").gate.failures[0]
    assert "No number" in gated(54, 60, fail_under="score=0.9").gate.failures[0]


def test_a_ceiling_on_a_mean():
    seconds = np.random.default_rng(0).normal(1.9, 0.5, 50)
    high = stats.ttest_1samp(seconds, 0).confidence_interval().high
    for limit, passed in ((high + 0.001, True), (high - 0.001, False)):
        result = howsure.compare(
            {"app": {"latency": seconds, "item": range(50)}},
            metric="latency",
            fail_over={"latency": limit},
        )
        assert result.gate.passed == passed
    needed = 50 * ((1.96 + 0.84) / 1.96) ** 2
    assert needed < result.gate.floors[0].items_needed < 1.15 * needed  # the caution takes more


def clustered(right, clusters, size):
    n = clusters * size
    passed = np.random.default_rng(0).random(n) < right / 100
    marks = {"item": range(n), "score": passed, "doc": np.arange(n) // size}
    return howsure.compare({"app": marks}, cluster="doc", fail_under="score=0.9")


def test_with_clusters_it_allows_for_a_whole_one_that_fails():
    """If 7% of clusters fail wholly, 20 hold none of those nearly one time in four."""
    nearly = clustered(98, 20, 100)
    assert (nearly.estimates[0].low > 0.9, nearly.gate.passed) == (True, False)
    assert clustered(98, 60, 100).gate.passed
    few = clustered(100, 5, 40)
    assert few.gate.floors[0].items_needed == approx(40 * np.log(0.025) / np.log(0.9), rel=0.03)
    assert "in more clusters" in few.gate.failures[0]


def test_a_floor_the_wrong_way_round_is_refused():
    rows = [{"prompt": "a", "reference": "b"}]
    with pytest.raises(HowsureError, match=r"lower is better for wer; write --fail-over wer=0\.1"):
        howsure.run(rows, model=str, metric="wer", fail_under="wer=0.1")
    with pytest.raises(HowsureError, match="write --fail-under accuracy"):
        howsure.run(rows, model=str, fail_over="accuracy=0.9")


def test_what_a_system_lacks_does_not_let_it_pass():
    def app(text):
        return int(text) % 2 if int(text) < 200 else 1 / 0

    rows = [{"prompt": str(at), "label": at % 2} for at in range(400)]
    result = howsure.run(rows, model=app, metric="mcc", failed="skip", fail_under="mcc=0.9")
    assert "while 200 items that it failed on are left out" in result.gate.failures[0]
    runs = [(s, t, at) for s, t in ("ax", "ay", "bx") for at in range(40)]
    write("s.csv", "system,task,item,score\n" + "".join(f"{s},{t},{at},1\n" for s, t, at in runs))
    (failure,) = howsure.compare("s.csv", bounds=(0, 1), fail_under="score=0.5").gate.failures
    assert "b has no score on y" in failure


def test_a_baseline_is_not_held_to_the_floor():
    systems = paired(50, 0, 50, 0)
    assert not howsure.compare(systems, fail_under="score=0.9").gate.passed
    for options in ({"baseline": "a"}, {"fail_on": "worse"}):
        assert howsure.compare(systems, fail_under="score=0.9", **options).gate.passed
    both = howsure.compare(systems, baseline="b", fail_on="worse", fail_under="score=0.9")
    assert len(both.gate.failures) == 2


def test_items_with_no_score_count_against_it():
    def app(text):
        return text if int(text[1:]) < 90 else 1 / 0

    result = howsure.run(echo_task(100), model=app, failed="skip", fail_under="accuracy=0.9")
    assert (result.estimates[0].low > 0.9, result.gate.floors[0].value) == (True, 0.9)
    assert "10 unscored items counted as the worst" in result.gate.failures[0]
    assert not howsure.compare("runs", fail_under="accuracy=0.9").gate.passed


def test_a_ceiling_on_a_score_with_no_bound_allows_for_one_more_of_the_worst_seen():
    """One slow reply in 30: the mean's limit is then Clopper and Pearson's for slow ones."""
    seconds = {"app": [1.5] * 29 + [11.5]}
    limit = 1.5 + 10 * stats.beta.ppf(0.95, 2, 29)
    under, over = (
        howsure.compare(seconds, fail_over={"score": limit + gap}) for gap in (-0.01, 0.01)
    )
    assert under.estimates[0].high < limit - 0.01
    assert (under.gate.passed, over.gate.passed) == (False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail_under": "0.9"}, "write METRIC=X"),
        ({"fail_under": "accuracy=high"}, "write METRIC=X"),
        ({"fail_under": "acuracy=0.9"}, "choose from accuracy"),
        ({"fail_under": "accuracy=90"}, "such as 0.9"),
        ({"fail_under": "accuracy=0"}, "could never fail"),
        ({"fail_under": "accuracy=1"}, "--gate-by score"),
        ({"fail_under": "accuracy=0.9", "gate_by": "mean"}, "unknown --gate-by"),
        ({"fail_under": "accuracy=0.9", "until_decided": True}, "leave one out"),
        ({"gate_by": "score"}, "is for --fail-under"),
    ],
)
def test_a_floor_that_cannot_serve_is_refused_before_any_request(server, options, message):
    with pytest.raises(HowsureError, match=message):
        howsure.run(echo_task(), model=server.spec, **options)
    assert server.bodies == []


def test_the_command_gates_a_check_and_latency(server):
    rows = [{"prompt": str(at) if at else "x"} for at in range(80)]
    command = (
        "run",
        task(rows, "checks = [{json = true}, {max_length = 1}]"),
        "--model",
        server.spec,
    )
    passing = cli(*command, "--fail-under", "json=0.9", "--fail-over", "latency=30")
    assert (passing.returncode, "clears the ceiling of 30" in " ".join(passing.stdout.split())) == (
        0,
        True,
    )
    failing = cli(*command, "--fail-under", "checks=0.9", "--json")
    (floor,) = json.loads(failing.stdout)["gate"]["floors"]
    assert (failing.returncode, floor["value"], floor["passed"]) == (1, 9 / 80, False)


def test_one_call_fails_a_test_with_the_verdict_and_the_items_that_broke():
    file = task([{"id": f"c{at}", "prompt": str(at)} for at in range(12)], "checks = {json = true}")
    models = {"main": str, "branch": lambda text: text if text == "0" else "oops"}
    with pytest.raises(AssertionError) as failed:
        howsure.run(file, model=models, fail_on="worse").assert_passed()
    assert "branch is worse than main" in str(failed.value)
    assert "branch, item c3, json (broken since main): the reply is not JSON" in str(failed.value)
    howsure.run(file, model={"main": str}, fail_under="checks=0.5").assert_passed()
    with pytest.raises(AssertionError, match="unfinished"):
        howsure.run(file, model=lambda _: 1 / 0, fail_under="checks=0.5").assert_passed()
    with pytest.raises(HowsureError, match="no gate"):
        howsure.run(file, model={"main": str}).assert_passed()


def test_without_checks_the_failure_names_the_items_too():
    with pytest.raises(AssertionError, match=r"a does better than b on 30 items: .* and 10 more"):
        howsure.compare(paired(5, 30, 1, 0), fail_on="worse").assert_passed()
    with pytest.raises(AssertionError, match=r"app is under 0\.9 on 2 items: 9, 10"):
        gated(8, 10, fail_under="score=0.9").assert_passed()


def is_taken_by_mlflow(key):
    """As mlflow.utils.validation has it, on Windows too."""
    parts = key.split("/")
    is_one_path = all(part and not part.endswith((".", " ")) for part in parts)
    return re.fullmatch(r"[/\w.\- ]{1,250}", key) and is_one_path and not key.startswith("..")


def test_plain_keys_for_a_tracker():
    write("s.csv", "item,topic,pass@1,chrf++\n1,C++ (old),1,0.5\n2,law,0,0.25\n")
    result = howsure.compare("s.csv", metric=["pass@1", "chrf++"], by="topic")
    plain = result.metrics(plain_keys=True)
    assert list(plain.values()) == list(result.metrics().values())
    assert {"pass_at_1_low", "chrf_plus_plus", "topic/law/pass_at_1"} <= plain.keys()
    assert all(map(is_taken_by_mlflow, plain))


@given(st.sets(st.text("aA@=/._ (é", max_size=5) | st.text(min_size=300, max_size=301)))
def test_plain_keys_stay_apart_and_are_all_taken(keys):
    plain = plain_keys(keys)
    assert len({key.casefold() for key in plain.values()}) == len(keys)
    assert all(is_taken_by_mlflow(f"{key}_high") for key in plain.values())
