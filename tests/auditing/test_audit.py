"""Audits, against plain formulas, SciPy and planted faults."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import assume, given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.auditing.reliability import cronbach_alpha
from tests.kit import only, write

HUMANEVAL = "humaneval/per_problem_results_humaneval.jsonl.gz"


def plain_alpha(matrix):
    k = matrix.shape[1]
    return k / (k - 1) * (1 - matrix.var(axis=0).sum() / matrix.sum(axis=1).var())


def rasch(systems=30, items=120, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    skill, hardness = np.sort(rng.normal(0, spread, systems)), np.linspace(-2, 2, items)
    return (rng.random((systems, items)) < scipy.special.expit(skill[:, None] - hardness)) * 1


def named(matrix):
    return {f"s{at}": row for at, row in enumerate(matrix)}


def figure(result, metric, **more):
    return only(result.estimates, system="benchmark", metric=metric, **more)


def test_humaneval(data):
    result = howsure.audit(data / HUMANEVAL)
    about = result.extra["audit"]
    assert round(figure(result, "kr20").value, 4) == 0.9596
    assert (len(about["unsolved"]), len(about["solved"])) == (6, 7)
    assert (about["systems"], about["pairs"], about["separable"]) == (49, 45, 0)
    assert figure(result, "headroom").value == approx(28 / 164)
    assert about["properties"] == {
        "reliable": "met",
        "discriminative": "unmet",
        "not_saturated": "met",
        "valid": "unknown",
        "uncontaminated": "not checked",
    }


@given(arrays(float, (6, 5), elements=integers(0, 4)))
def test_alpha_and_its_jackknife_are_the_plain_ones(matrix):
    rest = [np.delete(matrix, at, axis=0) for at in range(6)]
    assume(all(m.sum(axis=1).var() > 0 and plain_alpha(m) < 0.999 for m in rest))
    found, logs = cronbach_alpha(matrix, 0.95), np.log([1 - plain_alpha(m) for m in rest])
    assert found.value == approx(plain_alpha(matrix))
    assert found.se == approx((1 - found.value) * np.sqrt(5 * logs.var()), abs=1e-9)


@pytest.mark.parametrize("systems", [10, 40])
def test_the_interval_of_alpha_covers(systems):
    truth = plain_alpha(rasch(50_000, 40))
    found = [cronbach_alpha(rasch(systems, 40, seed) * 1.0, 0.95) for seed in range(1, 1001)]
    assert 0.925 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.985


def test_noise_is_unreliable_and_copies_in_a_cluster_do_not_hide_that():
    noise = rasch(40, 60, spread=0)
    assert howsure.audit(named(noise)).extra["audit"]["properties"]["reliable"] == "unmet"
    copies = {**named(noise.repeat(8, axis=1)), "item": range(480), "doc": np.arange(480) // 8}
    result = howsure.audit(copies, cluster="doc")
    assert figure(result, "cronbach_alpha").value == approx(plain_alpha(noise))
    assert figure(result, "split_half").value == approx(0, abs=0.25)


def test_a_wrong_label_is_found():
    matrix = rasch(60, spread=2)
    matrix[:, 60] = 1 - matrix[:, 60]
    about = howsure.audit(named(matrix)).extra["audit"]
    first, rest = about["suspect_items"][0], matrix.sum(axis=1) - matrix[:, 60]
    assert (first["item"], about["faults"]) == ("61", ["suspect_items"])
    assert first["value"] == approx(scipy.stats.spearmanr(matrix[:, 60], rest).statistic)


def test_against_ratings_perplexity_and_votes():
    matrix = rasch(12)
    truth = approx(scipy.stats.spearmanr(matrix.mean(axis=1), range(12)).statistic)
    write("people.csv", "model,rating\n" + "".join(f"s{at},{at / 3}\n" for at in range(12)))
    write("lm.csv", "model,perplexity\n" + "".join(f"s{at},{40 - at}\n" for at in range(12)))
    votes = (
        f"s{a},s{b},{'a' if k < 20 + a - b else 'b'}\n"
        for a in range(12)
        for b in range(a)
        for k in range(40)
    )
    write("votes.csv", "model_a,model_b,winner\n" + "".join(votes))
    against = "people.csv", "lm.csv", "votes.csv", {f"s{at}": at for at in range(12)}
    result = howsure.audit(named(matrix), against=against)
    assert [e.value for e in result.estimates if e.metric == "spearman"] == [truth] * 4
    assert result.extra["audit"]["properties"]["valid"] == "met"
    rising, falling = ({f"s{at}": sign * at for at in range(12)} for sign in (1, -1))
    alike = howsure.audit(named(matrix), against=(falling, rising))
    assert [abs(e.value) for e in alike.estimates if e.metric == "spearman"] == [truth] * 2
    with pytest.raises(HowsureError, match="has 1 of these systems"):
        howsure.audit(named(matrix), against={"s1": 1, "other": 2})


def test_duplicates_balance_and_contamination_from_runs():
    texts = [" ".join(f"w{at % 37}x{word}" for word in range(14)) for at in range(40)]
    labels = ["no" if at % 10 == 9 else "yes" for at in range(40)]
    write(
        "t.csv", "text,label\n" + "".join(f"{t},{a}\n" for t, a in zip(texts, labels, strict=True))
    )
    models = {f"m{k}": lambda text, k=k: ("yes", "no")[len(set(text)) % k == 0] for k in (2, 3, 5)}
    howsure.run("t.csv", model=models, metric="accuracy")
    howsure.overlap("t.csv", texts[10:14])
    result = howsure.audit("runs", overlap="runs/overlap")
    about = result.extra["audit"]
    assert [each["conflicting"] for each in about["duplicates"]].count(True) == 1
    shares = [figure(result, name).value for name in ("duplicates", "commonest_answer", "flagged")]
    assert shares == approx([3 / 40, 36 / 40, 4 / 40])
    assert about["faults"] == ["duplicates", "unbalanced_answers"]
    assert about["properties"]["uncontaminated"] == "unmet"


def test_seeds_and_a_split_date():
    rng = np.random.default_rng(0)
    rows = [
        {
            "system": f"s{k}",
            "seed": seed,
            "item": at,
            "date": f"{2023 + at % 2}-06-01",
            "score": int(rng.random() < (0.9 if k == 0 and at % 2 == 0 else 0.3)),
        }
        for k in range(4)
        for seed in range(6)
        for at in range(200)
    ]
    result = howsure.audit(rows, split_date="2024-01-01")
    means = np.array([row["score"] for row in rows]).reshape(4, 6, 200).mean(axis=2)
    assert figure(result, "seed_sd").value == approx(np.sqrt(means.var(axis=1, ddof=1).mean()))
    assert result.extra["audit"]["over_time"]["worse_than_others"] == ["s0"]


def test_losses_are_audited_as_their_mirror():
    matrix = rasch(8)
    gains = howsure.audit(named(matrix))
    losses = howsure.audit(named(1 - matrix), lower_is_better=True)
    for name in ("kr20", "headroom", "solved_by_none", "solved_by_all"):
        assert figure(losses, name).value == approx(figure(gains, name).value)


def test_systems_that_all_tie_give_no_number():
    result = howsure.audit(named(np.ones((4, 10))))
    assert (figure(result, "kr20").value, "undefined" in str(result)) == (None, True)
    with pytest.raises(HowsureError, match="3 systems or more"):
        howsure.audit(named(rasch(2)))


def test_headroom_is_that_of_the_whole_task_where_it_has_slices():
    cases = [
        {"prompt": str(at), "checks": [{"equals": "yes"}, {"max_words": 9}]} for at in range(40)
    ]
    models = {f"s{k}": lambda text, k=k: "yes" if int(text) < 5 * k else "no" for k in range(1, 7)}
    result = howsure.audit(howsure.run(cases, model=models))
    assert next(e.value for e in result.estimates if e.metric == "headroom") == approx(0.25)


@pytest.mark.parametrize(
    ("file", "task", "shown"),
    [("a.csv", "gpqa_diamond", False), ("gpqa.csv", None, False), ("a.csv", "quiz", True)],
)
def test_no_report_quotes_an_answer_of_gpqa(file, task, shown):
    rows = [
        {"system": name, "item": at, "reference": f"secret {at % 3}", "score": score}
        | ({"task": task} if task else {})
        for name, scores in named(rasch(4, 12)).items()
        for at, score in enumerate(scores)
    ]
    reports = ["out.md", "out.html", "out.tex"]
    howsure.audit(write(file, pd.DataFrame(rows).to_csv(index=False)), report=reports)
    assert any("secret" in Path(name).read_text() for name in reports) == shown


def test_too_few_items_are_not_blamed_on_the_systems():
    with pytest.raises(HowsureError, match="there are 3; score more of the benchmark"):
        howsure.audit(named(rasch(4, 3)))
