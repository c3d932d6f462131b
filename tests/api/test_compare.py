"""Every kind of source."""

import csv
import json
import shutil
import statistics
import zipfile

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from tests.kit import codes, only, write

GPT2S = ("distilbert__distilgpt2", "openai-community__gpt2")


def test_harness_logs(data):
    result = howsure.compare(*(data / "lm-eval-logs" / name for name in GPT2S))
    rte = only(result.comparisons, task="rte_local")
    assert (rte.details["baseline_only"], rte.details["system_only"]) == (12, 10)
    assert (rte.p, rte.verdict) == (approx(0.831812, abs=1e-6), "inconclusive")
    assert rte.items_needed > 10_000
    group = only(result.estimates, task="mmlu3_local", system="distilbert/distilgpt2")
    assert (group.value, group.n) == (approx(0.1834, abs=5e-5), 338)
    subject = howsure.compare(data / "lm-eval-logs" / GPT2S[1], task="mmlu_anatomy_local")
    assert (subject.estimates[0].value, subject.estimates[0].se) == approx((0.2, 0.034554737))


def test_a_cut_harness_log_says_so(data):
    result = howsure.compare(data / "lm-eval-logs/gsm8k-gemma3")
    assert [(e.metric, round(3 * e.value)) for e in result.estimates] == [
        ("exact_match:strict-match", 1),
        ("exact_match:strict-match", 2),
    ]
    assert {"partial-log", "skipped-metrics"} <= codes(result)


def test_harness_items_must_be_the_same(data):
    shutil.copytree(data / "lm-eval-logs" / GPT2S[0], "other", copy_function=shutil.copyfile)
    samples = next((data / "lm-eval-logs" / GPT2S[0]).glob("samples_rte*"))
    write(
        f"other/{samples.name}",
        samples.read_text().replace('"doc_hash": "62a0', '"doc_hash": "0000'),
    )
    with pytest.raises(HowsureError, match="text differs on 1 id"):
        howsure.compare(data / "lm-eval-logs" / GPT2S[1], "other")


def test_harness_filters_strings_and_pairs():
    results = {
        "exact_match,strict": 0.25,
        "exact_match,loose": 0.75,
        "mcc,none": 0.5773502691896258,
        "perplexity,none": 9.0,
    }
    write(
        "log/results_1.json",
        json.dumps(
            {"results": {"t": results}, "model_name": "m", "n-samples": {"t": {"effective": 4}}}
        ),
    )
    rows = [
        {"doc_id": i, "filter": f, "exact_match": str(float(i < k))}
        for f, k in (("strict", 1), ("loose", 3))
        for i in range(4)
    ]
    rows += [
        {"doc_id": i, "filter": "none", "mcc": [i < 2, i < 1], "perplexity": -2.2} for i in range(4)
    ]
    for row in rows[8:]:
        row["mcc"] = list(map(int, row["mcc"]))
    write("log/samples_t_1.jsonl", "\n".join(map(json.dumps, rows)))
    result = howsure.compare("log")
    expected = {"exact_match:strict": 0.25, "exact_match:loose": 0.75, "mcc": 3**-0.5}
    assert {e.metric: e.value for e in result.estimates} == approx(expected)
    assert "perplexity" in result.notes[0].message


@pytest.mark.parametrize(
    ("name", "n", "accuracy", "se"),
    [
        ("2025-02*", 10, 0.8, 0.1333),
        ("*20-28-13*", 3, 0.6667, 0.3333),
        ("*security-guide.json", 3, 1, 0),
        ("log_formats.eval", 1, 0, None),
        ("log_formats.json", 1, 0, None),
        ("mmlu-summary-choices.eval", 1, 0, None),
        ("arc_qwen.json", 3, 0.3333, 0.3333),
        ("arc_sonnet.json", 5, 1, 0),
    ],
)
def test_inspect_logs(data, name, n, accuracy, se):
    (found,) = howsure.compare(next((data / "inspect-logs").glob(name))).estimates
    assert (found.metric, found.n, found.value, found.se) == approx(
        ("accuracy", n, accuracy, se), abs=5e-5
    )


def test_a_zstd_inspect_log_keeps_its_clusters(data):
    (found,) = howsure.compare(data / "inspect-logs/squad_smollm2_zstd.eval").estimates
    assert (found.value, found.n, found.clusters) == (0.25, 12, 4)


@pytest.mark.parametrize(
    "expected", [{"s": (0.5 + 0.25 + 1) / 3}, {"s:max": 2.5 / 3}, {"s:max": 2.5 / 3, "s": 1.75 / 3}]
)
def test_inspect_epochs(expected):
    reducers = [name.partition(":")[2] or "mean" for name in expected]
    grades = {1: "CI", 2: "PN", 3: "CC"}
    best = [{"sample_id": item, "value": value} for item, value in ((1, 1), (2, 0.5), (3, 1))]
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        header = {
            "status": "success",
            "eval": {"task": "t", "model": "m", "config": {"epochs_reducer": reducers}},
        }
        archive.writestr("header.json", json.dumps(header))
        archive.writestr(
            "reductions.json", json.dumps([{"scorer": "s", "reducer": "max", "samples": best}])
        )
        for item, own in grades.items():
            for epoch, grade in enumerate(own):
                sample = {
                    "id": item,
                    "epoch": epoch,
                    "input": "q",
                    "scores": {"s": {"value": grade}},
                }
                archive.writestr(f"samples/{item}_epoch_{epoch}.json", json.dumps(sample))
    found = howsure.compare("log.eval").estimates
    assert ({e.metric: e.value for e in found}, found[0].n) == (approx(expected), 3)


def test_inspect_scores_that_share_a_name_or_are_words():
    samples = [
        {
            "id": at,
            "input": "q",
            "metadata": {"group": at // 3},
            "scores": {"x": {"value": {"a": at % 2, "why": "so"}}, "y": {"value": {"a": 1}}},
        }
        for at in range(12)
    ]
    metrics = {"stderr": {"params": {}}, "stderr2": {"params": {"cluster": "group"}}}
    log = {"version": 2, "status": "success", "eval": {"task": "t", "model": "m"}}
    log |= {"results": {"scores": [{"name": "a", "scorer": "x", "metrics": metrics}]}}
    result = howsure.compare(write("log.json", json.dumps(log | {"samples": samples})))
    first = result.estimates[0]
    assert (first.metric, first.value, first.clusters) == ("x.a", 0.5, 4)
    assert "skipped-metrics" in codes(result)


def test_a_harness_group_that_weighs_subtasks_equally_under_any_file_name():
    day, sizes = "2026-01-02T03-04-05.678", {"small": 2, "large": 8}
    results = {"group": 0.625, "small": 1, "large": 0.25}
    log = {
        "results": {name: {"acc,none": value} for name, value in results.items()},
        "group_subtasks": {"group": list(sizes)},
        "n-samples": {name: {"effective": n} for name, n in sizes.items()},
    }
    write(f"log/gpt2_{day}.json", json.dumps(log))
    for name, n in sizes.items():
        rows = (json.dumps({"doc_id": at, "acc": int(at < 2)}) for at in range(n))
        write(f"log/samples_{name}_{day}.jsonl", "\n".join(rows))
    result = howsure.compare("log")
    assert only(result.estimates).value == 0.4
    assert only(result.estimates, slice="macro over subtask").value == approx(0.625)
    assert "differs-from-log" in codes(result)


def test_mmlu(data):
    result = howsure.compare(data / "mmlu/routellm_responses", by="file")
    whole = only(result.comparisons)
    assert (whole.value, whole.verdict) == (approx(0.124982, abs=1e-6), "better")
    assert (whole.details["system_only"], whole.details["baseline_only"]) == (2497, 742)
    macro = [e.value for e in result.estimates if e.slice == "macro over file"]
    assert macro == approx([0.685916, 0.793320], abs=1e-6)
    stops = [
        howsure.compare(result, until_decided=True, seed=seed).comparisons[0] for seed in range(100)
    ]
    assert {stop.verdict for stop in stops} == {"better"}
    assert statistics.median(stop.n for stop in stops) <= 200


def test_humaneval_leaderboard(data):
    result = howsure.compare(data / "humaneval/per_problem_results_humaneval.jsonl.gz")
    assert len(result.comparisons) == 1176
    assert sum(c.p < 0.05 for c in result.comparisons) == 772
    assert sum(c.verdict != "inconclusive" for c in result.comparisons) == 532
    lines = str(result).splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) <= 80


def test_a_hundred_seeds(data):
    with (data / "glue/MNLI/berts_of_a_feather_accuracies_by_run.csv").open(
        encoding="utf-8-sig"
    ) as stream:
        rows = list(csv.DictReader(stream))[:100]
    (found,) = howsure.compare(rows, column={"score": "MNLI dev acc."}).estimates
    assert (found.value, found.sd, found.repeats) == approx((0.843393, 0.002420, 100), abs=5e-7)


def test_whole_runs_get_welchs_test():
    a, b = [84.1, 84.4, 83.9], [85.0, 84.6, 85.9, 85.2]
    result = howsure.compare(
        {"system": list("aaabbbb"), "seed": [1, 2, 3, 1, 2, 3, 4], "score": a + b}
    )
    assert result.comparisons[0].p == approx(stats.ttest_ind(b, a, equal_var=False).pvalue)
    assert "seeds-only" in codes(result)


@pytest.mark.parametrize(
    ("scores", "n", "significant", "verdict"),
    [
        ((70.0, 67.0), 3000, "always", "worse"),
        ((93.1, 93.4), 1821, "depends", "inconclusive"),
        ((0.90, 0.91), 200, "never", "inconclusive"),
    ],
)
def test_a_papers_accuracies(scores, n, significant, verdict):
    rows = "".join(
        f'{name},t,Accuracy,{score},"{n:,}"\n' for name, score in zip("ab", scores, strict=True)
    )
    result = howsure.compare(write("paper.csv", "system,task,metric,score,n\n" + rows))
    (found,) = result.comparisons
    assert (found.details["significant"], found.verdict) == (significant, verdict)
    assert result.estimates[0].value == approx(scores[0] / (100 if scores[0] > 1 else 1))
    assert "overlap" in str(result)


def test_a_papers_other_metrics_need_a_spread():
    header = "system,metric,score,n,se,sd,seeds\n"
    errors = howsure.compare(
        write("se.csv", header + "a,bleu,27.0,2000,0.3,,\nb,bleu,28.0,2000,0.4,,\n")
    )
    assert (errors.comparisons[0].value, errors.comparisons[0].p) == approx(
        (0.01, 2 * stats.norm.sf(2))
    )
    seeds = howsure.compare(write("sd.csv", header + "a,f1,80,,,0.5,5\nb,f1,81,,,0.9,3\n"))
    assert seeds.comparisons[0].p == approx(
        stats.ttest_ind_from_stats(81, 0.9, 3, 80, 0.5, 5, False).pvalue
    )
    with pytest.raises(HowsureError, match="no spread"):
        howsure.compare(write("bare.csv", header + "a,bleu,27.0,2000,,,\nb,bleu,28.0,2000,,,\n"))
    with pytest.raises(HowsureError, match="some may be percentages"):
        howsure.compare(
            write("mixed.csv", header + "a,accuracy,70,200,,,\nb,accuracy,0.7,200,,,\n")
        )


LONG = "model,id,correct\n" + "".join(
    f"{s},q{i},{i % k > 0}\n" for s, k in (("a", 2), ("b", 5)) for i in range(20)
)


def test_long_wide_and_separate_tables_agree():
    expected = howsure.compare(write("long.csv", LONG))
    assert [e.value for e in expected.estimates] == [0.5, 0.8]
    long = pd.read_csv("long.csv")
    wide = long.pivot(index="id", columns="model", values="correct")
    wide.reset_index().to_csv("wide.csv", index=False)
    for name in "ab":
        wide[name].rename("score").iloc[:: 1 if name == "a" else -1].to_csv(
            write(f"each/{name}.csv", "")
        )
    forms = [
        [long],
        [wide],
        ["wide.csv"],
        ["each/a.csv", "each/b.csv"],
        ["each"],
        [{"a": wide["a"], "b": wide["b"][::-1]}],
    ]
    for sources in forms:
        assert howsure.compare(*sources).comparisons == expected.comparisons


def test_differing_items_are_never_dropped_in_silence():
    result = howsure.compare(
        write("t.csv", LONG.replace("b,q3,True\n", "").replace("a,q7,True", "a,q7,"))
    )
    assert ([e.n for e in result.estimates], result.comparisons[0].n) == ([19, 19], 18)
    assert {"different-items", "missing-scores"} <= codes(result)
    assert "repeated-rows" in codes(howsure.compare(write("t.csv", LONG + "a,q0,False\n")))


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"a": [1, 0, 1], "b": [1, 0]}, "a has 3, b has 2"),
        ({"a": {"x": 1, "y": 0}, "b": {"z": 1, "w": 1}}, "share no item id"),
        (
            {
                "a": [{"prompt": p, "score": 1} for p in "xy"],
                "b": [{"prompt": p, "score": 1} for p in "yx"],
            },
            "the prompt differs",
        ),
        (
            [{"system": "a", "item": 1, "score": 1}, {"system": "a", "item": 1, "score": 0}],
            "row 2.*also on row 1",
        ),
        ([{"system": "a", "item": 1, "x": 1, "y": 2}], "several columns of numbers"),
        ([{"prediction": "x", "reference": "y"}], "use howsure score"),
        (np.ones((3, 2)), "one value per item"),
        ([1.0, np.inf], "not a number"),
    ],
)
def test_what_cannot_be_paired_is_refused(sources, message):
    with pytest.raises(HowsureError, match=message):
        howsure.compare(sources)


def test_run_folders():
    gold = list("xxyyxyxyxxyy")
    said = {"one": list("xyyyxyxyxxyy"), "two": list("xxyyxxxyyxyx"), "three": list("yxyyxyxyxxxy")}
    options = {"references": gold, "metric": ["macro_f1", "accuracy"]}
    scored = howsure.score(said, out="runs", **options)
    again = howsure.compare("runs/one", "runs/two", "runs/three")
    assert (again.estimates, again.comparisons) == (scored.estimates, scored.comparisons)
    assert (
        howsure.compare("runs", metric="mcc").estimates[0]
        == howsure.score(said, references=gold, metric="mcc").estimates[0]
    )
    seeds = only(
        howsure.compare("s=runs/one", "s=runs/two", "runs/three").estimates,
        system="s",
        metric="accuracy",
    )
    assert (seeds.value, seeds.sd) == approx((10 / 12, statistics.stdev([11 / 12, 9 / 12])))
    howsure.score({"one": said["two"]}, out="after", **options)
    assert [
        e.system for e in howsure.compare("runs/one", "after/one", metric="accuracy").estimates
    ] == ["runs", "after"]
    howsure.score({"one": said["two"]}, references=gold[::-1], metric="accuracy", out="other")
    with pytest.raises(HowsureError, match="do not have the same items"):
        howsure.compare("runs/two", "other")


def test_a_run_against_another_tools_log(data):
    howsure.run("glue/rte", model="baseline:majority", data=data / "glue")
    log = data / "lm-eval-logs" / GPT2S[1]
    with pytest.raises(HowsureError, match="--task ONE=OTHER"):
        howsure.compare("runs", log)
    result = howsure.compare("runs", log, task="glue/rte=rte_local")
    assert result.comparisons[0].value == approx((147 - 146) / 277)
    assert "unverified-items" in codes(result)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,label,bert,roberta\n1,0,0,1\n2,1,1,1\n", {}, "use howsure score"),
        (
            "prediction,label,score\n1,1,0.9\n0,1,0.8\n1,1,0.7\n",
            {"metric": "accuracy"},
            "use howsure score",
        ),
        ("seed,a,b\n1,80,81\n2,82,83\nMean,81,82\n", {}, "line 4.*looks like a total"),
    ],
)
def test_what_only_looks_like_scores(text, options, message):
    with pytest.raises(HowsureError, match=message):
        howsure.compare(write("t.csv", text), **options)


def test_a_table_for_each_seed_is_not_more_items():
    for seed in "12":
        write(f"seeds/{seed}.csv", LONG)
    with pytest.raises(HowsureError, match="may hold the same items"):
        howsure.compare("seeds")


def test_a_spread_is_on_its_scores_scale():
    (found,) = howsure.compare(
        write("t.csv", "system,metric,score,sd,seeds\na,accuracy,67.0%,0.5,5\n")
    ).estimates
    assert (found.value, found.sd) == approx((0.67, 0.005))


def test_a_gate_says_when_a_failing_pair_lacks_the_first_system():
    scores = {"full": [0, 1] * 50, "a": [1] * 100, "b": [0, 1] * 50}
    (failure,) = howsure.compare(scores, fail_on="worse").gate.failures
    assert failure.endswith("--baseline full would leave this pair out.")
    assert howsure.compare(scores, fail_on="worse", baseline="full").gate.passed
