"""The viewer's pages over plain HTTP: its table, its filters, and what it refuses."""

import json
import random
import re
import shutil
import threading
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from tests.judging.test_judging import fair, outputs
from tests.kit import ROOT, only, write
from tests.servers import echo_task, error, says
from tests.viewer.kit import BOTH, adder, run_sums, sums, viewing, words


def written(e):
    sign = "+" if isinstance(e, howsure.Comparison) else ""
    return f"{100 * e.value:{sign}.1f} [{100 * e.low:.1f}, {100 * e.high:.1f}]"


def test_the_table_is_searched_and_sorted():
    result = run_sums(model={"m10": adder(2), "m9": adder(5), "Z": adder(3)})
    howsure.run(sums(), model={"m9": adder(7)}, metric="exact_match", limit=10)
    with viewing() as viewer:
        assert viewer.runs() == ["m9/data", "m10/data", "Z/data"]
        assert viewer.runs(sort="task:data") == viewer.runs(sort="-task:data")[::-1]
        assert viewer.runs(sort="task:data")[:2] == ["m10/data", "Z/data"]
        assert viewer.runs(search="M 10 of") == ["m9/data"]
        assert f"{written(only(result.estimates, system='m10'))} exact_match, 40 items" in words(
            viewer.get()
        )
        assert "m9 (superseded 1)/data" in viewer.runs(superseded="1")
        assert viewer.counts(run="m9 (superseded 1)/data")["Wrong"] == 8


def test_the_filters_leave_what_show_does():
    run_sums()
    with viewing() as viewer:
        assert viewer.counts(run=BOTH) == {
            "All": 40,
            "Different": 20,
            "Fixed": 16,
            "Broken": 4,
            "Both wrong": 4,
            "Both right": 16,
            "Any wrong": 24,
            "Unparsed": 0,
            "Cut": 0,
            "Failed": 0,
        }
        for text, query in (
            ("", {"only": "fixed"}),
            ("", {"only": "broken", "where": "topic=y"}),
            ("2 +", {"only": "fixed"}),
        ):
            shown = howsure.show("runs/old", "runs/new", limit=99, contains=text or None, **query)
            wanted = [row["item"] for row in shown.extra["items"]]
            assert viewer.items(run=BOTH, search=text, **query) == wanted != []
        assert viewer.counts(run=BOTH, baseline="new")["Fixed"] == 4
        assert viewer.counts(run=BOTH, where=["topic=x", "topic=y"])["All"] == 27
        assert viewer.items(run=BOTH, sort="score")[:3] == ["0", "2", "4"]
        assert viewer.items(run=BOTH, page=99) == list(map(str, range(20, 40)))


@pytest.mark.parametrize("seed", range(4))
def test_any_table_is_filtered_as_a_plain_loop_would(seed):
    """Rows are shuffled, some are missing, and for odd seeds lower is better."""
    rng, sign = random.Random(seed), -1 if seed % 2 else 1
    scores = {
        (s, f"i{n}"): rng.choice([0, 0.5, 1])
        for s in "abc"
        for n in range(30)
        if rng.random() < 0.9
    }
    rows = [
        {"system": s, "item": i, "output": f"{s} on {i}!", "score": x}
        for (s, i), x in scores.items()
    ]
    gains = [
        (item, sign * (x - scores["b", item]))
        for (_, item), x in scores.items()
        if ("b", item) in scores
    ]
    picked = {"run": [f"{s}/scores" for s in "abc"], "baseline": "b"}
    with viewing(rng.sample(rows, len(rows)), lower_is_better=sign < 0) as viewer:
        for name, way in (("fixed", 1), ("broken", -1)):
            exported = viewer.exported(**picked, only=name)
            assert {row["item"] for row in exported} == {i for i, gain in gains if way * gain > 0}
            for row in exported:
                assert float(row["score"]) == scores[row["system"], row["item"]]
                assert row["output"] == f"{row['system']} on {row['item']}!"
        assert viewer.items(**picked, search="C ON I1!") == ["i1"] * (("c", "i1") in scores)


def test_failed_cut_and_unparsed_items_are_found_and_a_slice_leaves_out_the_failed(server):
    def script(question, body):
        faults = {
            "q1": error(400, "content_filter"),
            "q2": says("<think>Hm", "length"),
            "q3": says("no"),
        }
        return faults.get(question, says(question)) if body["model"] == "b" else says(question)

    server.script = script
    models = [f"{name}=openai:{name}@{server.url}" for name in "ab"]
    options = {"metric": "exact_match", "max_tokens": 9, "by": "parity"}
    howsure.run(echo_task(), model=models, **options)
    picked = {"run": ["a/echo", "b/echo"]}
    with viewing() as viewer:
        assert "no score, as it failed on 1 item" in words(viewer.get())
        assert "b on echo has no score" in words(viewer.get("/compare", **picked))
        assert "<figure" not in viewer.get("/items", **picked)
        assert viewer.items(**picked, only="failed") == ["1"]
        result = howsure.run(echo_task(), model=models, failed="skip", **options)
        assert [viewer.items(**picked, only=k) for k in ("failed", "cut", "unparsed")] == [
            ["1"],
            ["2"],
            ["2"],
        ]
        assert "content_filter" in words(viewer.get("/items", **picked, item="1"))
        assert "Thinking that never ends" in viewer.get("/items", **picked, item="2")
        page = words(viewer.get("/items", **picked, where="parity=odd"))
    for system in "ab":
        assert (
            f"{system} {written(only(result.estimates, system=system, slice='parity=odd'))}" in page
        )


def test_a_run_that_is_going_shows_its_progress_and_is_not_disturbed():
    reached, go_on = threading.Event(), threading.Event()

    def slow(prompts):
        if prompts[0].startswith("25 "):
            reached.set()
            go_on.wait(60)
        return list(map(adder(2), prompts))

    run_sums(model={"old": adder(2)})
    model = {"slow": howsure.function(slow, version="1", batch_size=1)}
    running = threading.Thread(target=run_sums, kwargs={"model": model})
    running.start()
    try:
        reached.wait(60)
        stored = Path("runs/slow/data/outputs.jsonl").read_text().count("\n")
        with viewing() as viewer:
            assert f"unfinished: {stored} of 40 outputs, the last" in words(viewer.get())
            assert (viewer.runs(), 0 < stored <= 25) == (["old/data"], True)
            assert "is unfinished" in viewer.get("/items", 400, run="slow/data")
            go_on.set()
            running.join()
            assert viewer.counts(run="slow/data")["Wrong"] == 20
    finally:
        go_on.set()


def test_what_is_written_again_is_read_again(data):
    shutil.copytree(data / "lm-eval-logs/distilbert__distilgpt2", "logs")
    samples = next(Path("logs").glob("samples_rte*"))
    run_sums()
    with viewing("runs", "logs") as viewer:
        logged = {"run": "distilbert/distilgpt2/rte_local", "item": "0"}
        assert "Dana Reeve" in viewer.get("/items", **logged)
        samples.write_text("".join(samples.read_text().splitlines(True)[::-1]))
        assert "Dana Reeve" in viewer.get("/items", **logged)
        assert viewer.counts(run=BOTH)["Fixed"] == 16
        run_sums(model={"new": adder(2)})
        assert viewer.counts(run=BOTH)["Fixed"] == 0


def test_labels_make_seeds_and_equal_names_are_told_apart():
    for out, every in (("before", 2), ("after", 5)):
        run_sums(model={"m": adder(every)}, out=out)
    with viewing("before", "after") as viewer:
        assert viewer.runs() == ["m (after)/data", "m (before)/data"]
    with viewing("both=before", "both=after") as viewer:
        counts = viewer.counts(run="both/data")
        assert (counts["Right"], counts["Flaky"], counts["Wrong"]) == (16, 20, 4)
        wanted = only(howsure.compare("both=before", "both=after").estimates)
        assert f"{written(wanted)} exact_match, 40 items, 2 seeds" in words(viewer.get())


@pytest.mark.parametrize("mode", ["pairwise", "rate"])
def test_a_judges_folder_has_the_figures_of_judge_and_its_reasons(mode):
    judge = getattr(howsure, f"judge_{mode}")
    result = judge(outputs(), judge={"j": lambda prompt: f"As I see it. {fair(prompt)}"})
    picked = {"run": [f"{name}/outputs (judge {mode})" for name in ("old", "new")]}
    gap = result.comparisons[0]
    with viewing() as viewer:
        numbers = re.search(
            r"new − old (\S+) \[(\S+),\s(\S+)\]", words(viewer.get("/compare", **picked))
        )
        times = 100 if mode == "pairwise" else 1
        wanted = [times * value for value in (gap.value, gap.low, gap.high)]
        assert list(map(float, numbers.groups())) == pytest.approx(wanted, abs=0.11)
        assert viewer.items(**picked, only="broken") == ["q0", "q3", "q6", "q9"]
        assert all("As I see it" in row["why"] for row in viewer.exported(**picked))


def test_promptfoos_and_evalpluss_results_have_their_outputs():
    solutions = {
        "HumanEval/0": [
            {
                "solution": "def f(): 1",
                "base_status": "pass",
                "plus_status": "fail",
                "plus_fail_tests": [[7]],
            }
        ]
    }
    write("logs/m_eval_results.json", json.dumps({"eval": solutions}))
    shutil.copy(ROOT / "tests/sources/promptfoo/results.json", "logs")
    logged = json.loads(Path("logs/results.json").read_text())["results"]["results"]
    with viewing("logs") as viewer:
        (row,) = viewer.exported(run="m/humaneval+")
        assert (row["output"], row["why"]) == ("def f(): 1", "plus tests: fail: It fails on [[7]]")
        keys = [key for key in viewer.runs() if key.endswith("promptfoo")]
        shown = "\n".join(row["output"] for row in viewer.exported(run=keys))
    assert all(
        str(row["response"]["output"]) in shown
        for row in logged
        if row.get("response", {}).get("output")
    )


def test_runs_of_the_release_open():
    shutil.copytree(ROOT / "tests/compatibility/stored/0.1/runs", "runs")
    with viewing() as viewer:
        keys = viewer.runs()
        assert len(keys) > 5
        for key in keys:
            assert viewer.items(run=key)
            assert "cannot be shown" not in viewer.get("/items", run=key) + viewer.get(
                "/cost", run=key
            )
        gap = howsure.compare("runs/old/parity", "runs/new/parity").comparisons[0]
        assert written(gap) in words(viewer.get("/compare", run=["old/parity", "new/parity"]))


def test_what_compare_would_not_pair_is_not_side_by_side():
    for name, shift in (("a", 0), ("b", 1)):
        rows = [{"prompt": f"q{n + shift}", "reference": "x"} for n in range(9)]
        howsure.run(rows, model={name: lambda _: "x"}, metric="exact_match")
    picked = {"run": ["a/data", "b/data"]}
    with viewing() as viewer:
        assert "Compare with --unpaired" in viewer.get("/compare", **picked)
        assert "do not have the same items" in viewer.get("/items", 400, **picked)
        assert "Differences in exact match" in viewer.get("/compare", **picked, mode="unpaired")


def test_runs_that_stopped_early_get_their_own_test():
    result = howsure.run(
        sums(400), model={"a": adder(2), "b": adder(50)}, metric="exact_match", until_decided=True
    )
    picked = {"run": [f"{name}/data@until-decided" for name in "ab"]}
    with viewing() as viewer:
        assert "Compare with --until-decided" in viewer.get("/compare", **picked)
        assert written(result.comparisons[0]) in words(
            viewer.get("/compare", **picked, mode="until-decided")
        )


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"run": []}, "no run is picked"),
        ({"run": "../secret"}, 'there is no run "../secret"'),
        ({"only": "fixd"}, "did you mean fixed?"),
        ({"where": "topic=w"}, 'unknown topic "w"'),
        ({"where": "tpoic=x"}, "did you mean topic?"),
        ({"by": "nope"}, 'unknown label "nope"'),
        ({"baseline": "zz"}, 'unknown baseline "zz"'),
        ({"metric": "bleu"}, 'unknown metric "bleu"'),
        ({"task": "other"}, 'unknown task "other"'),
        ({"page": "-1"}, "is no page"),
        ({"item": "77"}, 'there is no item "77"'),
    ],
)
def test_a_wrong_address_is_refused_with_its_cause(query, message):
    with viewing(run_sums(out=None)) as viewer:
        assert message in words(viewer.get("/items", 400, **{"run": BOTH, **query}))


def test_a_damaged_run_is_a_note_and_a_source_that_cannot_be_read_is_refused():
    run_sums()
    write("runs/bad/data/run.json", "{")
    with viewing() as viewer:
        assert (len(viewer.runs()), "runs/bad/data is left out" in words(viewer.get())) == (2, True)
    Path("empty").mkdir()
    for sources, message in (
        (["nowhere"], "no such file"),
        (["empty"], "holds no run"),
        (["runs", write("t.csv", "item,text\n1,x\n")], "t.csv"),
    ):
        with pytest.raises(HowsureError, match=message):
            howsure.view(*sources, port=0)


def test_runs_under_one_label_keep_their_own_prices_and_settings(server):
    for out, price in (("cheap", [1000, 0]), ("dear", [3000, 0])):
        model = f"m=openai:m@{server.url}(price={price})"
        howsure.run(echo_task(10), model=model, metric="exact_match", out=out)
    with viewing("both=cheap", "both=dear") as viewer:
        page = words(viewer.get("/cost", run="both/echo"))
    assert "both 20 200 40 0.40" in page  # 100 tokens at each price
    assert re.search(r"price both \(run 1\) \D*1000.* both \(run 2\) \D*3000", page)


def test_items_are_filtered_by_one_check_and_a_judges_reason_is_whole():
    rows = [{"prompt": str(n), "checks": [{"contains": "a"}, {"judge": "Ok?"}]} for n in range(12)]
    models = {"old": lambda n: "a" * (int(n) < 6) + "!", "new": lambda n: "a" + "?" * (int(n) < 4)}
    why = f"{'It goes on. ' * 40}\nThe end."
    result = howsure.run(
        rows, model=models, by="check", judge=lambda p: f"{why} [[no]]" if "a?" in p else "[[yes]]"
    )
    assert all(len(f["reason"]) < 330 for f in result.to_dict()["failed_checks"])
    with viewing() as viewer:
        counts = [viewer.counts(run=BOTH, check=name) for name in ("contains", "judge")]
        assert [(own["Fixed"], own["Broken"]) for own in counts] == [(6, 0), (0, 4)]
        assert viewer.exported(run=BOTH, check="judge", only="broken")[1]["why"].endswith(why)
        gap = only(result.comparisons, slice="check=judge")
        assert written(gap) in words(viewer.get("/items", run=BOTH, check="judge"))
        assert written(gap) in words(viewer.get("/compare", run=BOTH, by="check"))


def test_promptfoos_errors_and_what_it_spent():
    log = json.loads((ROOT / "tests/sources/promptfoo/results.json").read_text())
    rows = log["results"]["results"] = [r for r in log["results"]["results"] if not r["promptIdx"]]
    for row in rows:
        row["cost"], row["response"]["tokenUsage"] = 0.5, {"prompt": 7, "completion": 3}
    rows[0] |= {"failureReason": 2, "success": False, "error": "Rate limit", "gradingResult": None}
    with viewing(write("results.json", json.dumps(log))) as viewer:
        (failed,) = viewer.exported(run=viewer.runs(), only="failed")
        assert failed["why"].startswith("Rate limit")
        totals = f" {7 * len(rows)} {3 * len(rows)} {len(rows) / 2:.2f}"
        assert totals in words(viewer.get("/cost", run=viewer.runs()))
