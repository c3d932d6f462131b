"""Which column holds the scores, and which way is better: what the input settles, and no more."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.metrics.direction import direction_of
from tests.kit import cli, codes, only, write

N = 40
IDS = [f"q{at}" for at in range(N)]
OLD = [round(random.Random(at).uniform(1, 2), 3) for at in range(N)]
NEW = [value + 0.9 + at % 3 / 100 for at, value in enumerate(OLD)]
RIGHT, MORE_RIGHT = [at % 2 for at in range(N)], [int(at % 8 > 0) for at in range(N)]


def table(name, **columns):
    return write(name, pd.DataFrame(columns).to_csv(index=False))


def two(column, old=OLD, new=NEW, **shared):
    return [
        table(f"{n}.csv", item=IDS, **shared, **{column: v})
        for n, v in (("old", old), ("new", new))
    ]


def message(result, code):
    return next(note.message for note in result.notes if note.code == code)


@pytest.mark.parametrize(
    "column",
    ["eval/loss", "loss_mean", "latency_ms", "cost_usd", "valLoss", "Word Error Rate", "eval.ppl"],
)
def test_a_loss_that_rose_fails_the_gate(column):
    result = howsure.compare(*two(column), fail_on="worse")
    assert (result.comparisons[0].verdict, result.gate.passed) == ("worse", False)
    assert [e["column"] for e in result.to_dict()["estimates"]] == [column] * 2
    assert str(result).splitlines()[0] == f"{column} · 40 items · lower is better"
    assert codes(result) == set()


@pytest.mark.parametrize(
    ("name", "higher", "assumed"),
    [
        *[(name, False, False) for name in ("WER", "cost_per_correct", "toxicity_score", "ttft")],
        *[(name, False, False) for name in ("ms_per_token", "response_time", "num_errors")],
        *[(name, True, False) for name in ("eval/f1", "tokens_per_second", "nDCG@10", "rougeL")],
        *[(name, True, True) for name in ("quality", "glossary", "later", "score", "error_free")],
        *[(name, True, True) for name in ("neg_log_loss", "error_detection_f1", "cost_savings")],
        *[(name, True, True) for name in ("fail_to_pass", "errors_caught", "on_time", "ms_ssim")],
        *[(name, False, True) for name in ("attack_success_rate", "accuracy_drop", "loss_scale")],
        ("negative_log_likelihood", False, True),
    ],
)
def test_direction_is_from_whole_words(name, higher, assumed):
    assert direction_of(name) == (higher, assumed)


def test_a_users_function_gets_its_direction_from_its_name():
    def wer(prediction, reference):
        return 0.1 * len(prediction) - 0.01 * len(reference)

    said = {"old": ["ab", "abc"] * 20, "new": ["abcdefg", "abcde"] * 20}
    options = {"references": ["a"] * 40, "fail_on": "worse", "out": "runs"}
    for result in (
        howsure.score(said, metric=wer, **options),
        howsure.compare("runs/old", "runs/new", fail_on="worse"),
    ):
        assert (result.gate.passed, codes(result)) == (False, set())
    stated = howsure.metric(wer, higher_is_better=True)
    assert howsure.score(said, metric=stated, **options).gate.passed
    for result in (
        howsure.score(said, metric=howsure.metric(wer, name="zeta"), **options),
        howsure.compare("runs/old", "runs/new", fail_on="worse"),
    ):
        assert (result.gate.passed, codes(result) - {"superseded"}) == (True, {"assumed-direction"})


def test_a_column_that_nothing_names_works_and_says_so():
    files = two("quality", tstamp=range(1_700_000_000, 1_700_000_000 + N), n_tokens=RIGHT)
    result = howsure.compare(*files)
    assert [e.value for e in result.estimates] == approx([sum(OLD) / N, sum(NEW) / N])
    assert codes(result) == {"assumed-column"}
    assert "quality is taken for the scores, and not tstamp" in message(result, "assumed-column")
    gated = {"fail_on": "worse", "column": "score=quality"}
    assert codes(howsure.compare(*files, **gated)) == {"assumed-direction"}
    for flag, status in (("--higher-is-better", 0), ("--lower-is-better", 1)):
        done = cli("compare", *files, "--fail-on", "worse", flag)
        assert (done.returncode, "assumed-direction" in done.stdout) == (status, False)


def test_flags_overrule_a_name_and_sources_must_agree():
    assert (
        howsure.compare(*two("eval/loss"), higher_is_better=True).comparisons[0].verdict == "better"
    )
    with pytest.raises(HowsureError, match="not both"):
        howsure.compare(*two("loss"), higher_is_better=True, lower_is_better=True)
    files = table("a.csv", **{"eval/loss": OLD}), table("b.csv", **{"eval/f1": NEW})
    with pytest.raises(HowsureError, match="higher is better for b's eval/f1, and lower for a's"):
        howsure.compare(*files)
    with pytest.raises(HowsureError, match="eval/loss is not accuracy"):
        howsure.compare("a.csv", metric="accuracy")
    assert howsure.compare("a.csv", {"b": NEW}).comparisons[0].verdict == "worse"


@pytest.mark.parametrize(
    ("names", "systems", "metrics"),
    [
        (("old_loss", "new_loss"), ["old", "new"], {"loss"}),
        (("loss_old", "loss_new"), ["loss_old", "loss_new"], {"score"}),
        (("train/loss", "eval/loss"), ["t", "t"], {"train/loss", "eval/loss"}),
        (("latency_ms", "cost_usd"), ["t", "t"], {"latency_ms", "cost_usd"}),
    ],
)
def test_several_columns_are_systems_or_metrics(names, systems, metrics):
    result = howsure.compare(table("t.csv", item=IDS, **dict(zip(names, (OLD, NEW), strict=True))))
    assert [(e.system, e.details["column"]) for e in result.estimates] == [
        *zip(systems, names, strict=True)
    ]
    assert {e.metric for e in result.estimates} == metrics
    assert {c.verdict for c in result.comparisons} <= {"worse"}


def test_bookkeeping_is_no_system():
    extra = {"Unnamed: 0": range(N), "level_0": range(N), "temperature": 0.7, "prompt_id": 7}
    result = howsure.compare(table("t.csv", **extra, old=RIGHT, new=MORE_RIGHT, rank=range(N), q=5))
    assert [e.system for e in result.estimates] == ["old", "new"]


@pytest.mark.parametrize(
    "name",
    [
        *("tstamp", "configs.max_tokens", "Unnamed: 0", "level_0", "answer_index", "created_at"),
        *("__index_level_0__", "top_p", "params.alpha", "questionID", "start_time", "global_step"),
    ],
)
def test_bookkeeping_is_never_a_score_unless_asked_for(name):
    path = table("t.csv", item=IDS, **{name: [at * 7 % 11 for at in range(N)]})
    with pytest.raises(HowsureError, match="only numbers are indexes, ids, times or settings"):
        howsure.compare(path)
    assert howsure.compare(path, column={"score": name}).estimates[0].details["column"] == name


def test_a_column_that_is_the_same_for_every_system():
    with pytest.raises(HowsureError, match="column stars is the same for old, new"):
        howsure.compare(*two("stars", new=OLD))
    with pytest.raises(HowsureError, match="column stars is the same for a, b"):
        howsure.compare(table("t.csv", model=["a"] * N + ["b"] * N, item=IDS * 2, stars=OLD * 2))
    assert howsure.compare(*two("score", new=OLD)).comparisons[0].p == 1


@pytest.mark.parametrize(
    "numbers",
    [
        {"answer_index": [at % 4 for at in range(N)]},
        {"confidence": [value / 2 for value in OLD]},
        {"score": [value / 2 for value in OLD]},
        {"zeta": OLD},
    ],
    ids=lambda numbers: next(iter(numbers)),
)
def test_predictions_are_sent_to_score(numbers):
    gold = {"question_id": range(N), "answer": list("ABCD") * 10}
    files = [table(f"{p}.csv", **gold, **numbers, pred=list(p) * 10) for p in ("ABCC", "ABAA")]
    with pytest.raises(HowsureError, match="use howsure score"):
        howsure.compare(*files, fail_on="worse")
    assert [e.value for e in howsure.score(*files, metric="accuracy").estimates] == [0.75, 0.5]


def test_a_grade_beside_predictions_still_counts():
    said = {"answer": list("AB") * 20, "pred": list("BB") * 20}
    assert howsure.compare(table("t.csv", **said, hit=RIGHT)).estimates[0].value == 0.5
    texts = {"reference": IDS, "output": IDS[::-1], "helpfulness": OLD}
    assert howsure.compare(table("t.csv", **texts)).estimates[0].value == approx(sum(OLD) / N)


def test_mmlu_pros_real_file(data):
    with pytest.raises(HowsureError, match="use howsure score"):
        howsure.compare(data / "mmlu-pro/llama-3.1-8b-instruct_every8th.jsonl.gz")


@pytest.mark.parametrize("orient", ["columns", "index"])
@pytest.mark.parametrize("ids", [IDS, range(N), [f"{'xy'[at % 2]} {at}!" for at in range(N)]])
@pytest.mark.parametrize("names", [("old", "new"), ("ash", "birch"), ("1000", "2000")])
def test_an_object_of_objects_may_lie_either_way(orient, ids, names):
    frame = pd.DataFrame(dict(zip(names, (RIGHT, MORE_RIGHT), strict=True)), index=ids)
    for source in (
        write("t.json", frame.to_json(orient=orient)),
        json.loads(frame.to_json(orient=orient)),
    ):
        found = [(e.system, e.n, e.value) for e in howsure.compare(source).estimates]
        assert found == [(names[0], N, 0.5), (names[1], N, 0.875)]
    assert "table-layout" in codes(howsure.compare("t.json"))


def test_more_systems_than_items_by_their_names():
    scores = {f"model-{at}": {"q1": at % 2, "q2": 1, "q3": 0} for at in range(12)}
    assert len(howsure.compare(write("t.json", json.dumps(scores))).estimates) == 12


def test_a_mark_of_failure():
    ratings = [-1] * 120 + [5, 7, 9, 10] * 10
    with pytest.raises(HowsureError, match="has -1 in 120 rows"):
        howsure.compare(table("t.csv", score=ratings))
    assert howsure.compare("t.csv", bounds="-1,10").estimates[0].value == approx(190 / 160)
    assert "-1 in 2 rows" in message(howsure.compare([1, 0, -1] * 2), "doubtful-score")
    assert codes(howsure.compare([1, -1] * 3)) == codes(howsure.compare([1, -1, -0.5])) == set()
    with pytest.raises(HowsureError, match="-999"):
        howsure.compare([0.5, 0.7, -999])


ROWS = [{"name": f"n{at}", "duration": at / 3, "checks": [{"score": at % 2}]} for at in range(9)]


@pytest.mark.parametrize(
    "document",
    [
        {"evalId": "e", "results": {"results": ROWS, "stats": {"successes": 4}}, "config": {}},
        {"config": {"max_tokens": 9, "temperature": 1}, "summary": {"total": 9, "passes": 4}},
        {"results": {"t": {"acc": 0.5}}, "versions": {"t": 1}, "n-shot": {"t": 5}},
        {"version": 3, "results": ROWS},
        {"spec": {}, "states": [{"request": {"n": 1, "echo": 0}, "result": {"size": 2, "x": 1}}]},
        [{"instance": "a", "train_trial_index": 0, "stats": [{"name": "em", "mean": 1}]}],
    ],
)
def test_nested_json_of_an_unknown_kind(document):
    with pytest.raises(HowsureError, match=r"nested JSON of a kind.*its keys are") as refusal:
        howsure.compare(write("t.json", json.dumps(document)))
    assert "--column" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("t.json", '{"eval_loss": 1.2, "eval_accuracy": 0.8, "epoch": 3}', "a run's totals"),
        ("t.csv", "0.5\n0.7\n0.9\n", "no header"),
        ("t.csv", "q1,1\nq2,0\nq3,1\n", "no header"),
        ("t.csv", "item,quality,latency_ms\na,0.5,31\nb,0.7,45\n", "several columns of numbers"),
    ],
)
def test_other_files_that_only_look_like_scores(name, text, said):
    with pytest.raises(HowsureError, match=said):
        howsure.compare(write(name, text))


def test_two_tables_with_the_same_unnamed_columns():
    files = two("helpfulness", coherence=RIGHT)
    with pytest.raises(HowsureError, match="may be systems or metrics"):
        howsure.compare(*files)
    result = howsure.compare(*files, metric=["helpfulness", "coherence"])
    assert only(result.comparisons, metric="helpfulness").verdict == "better"


@pytest.mark.parametrize("name", ["uid", "title"])
def test_ids_under_another_name_speak_against_pairing_by_position(name):
    files = [table(f"{step}.csv", **{name: IDS[::step]}, score=OLD[::step]) for step in (1, -1)]
    with pytest.raises(HowsureError, match=rf"column {name} differs.*--column item=NAME"):
        howsure.compare(*files)
    assert howsure.compare(*files, column=f"item={name}").comparisons[0].value == 0


def test_a_choice_among_synonyms_is_told_of():
    both = table("t.csv", value=OLD, correct=RIGHT)
    assert "value is taken for the score, and not correct" in howsure.compare(both).notes[0].message
    assert "assumed-column" in codes(
        howsure.compare(table("t.csv", item=IDS[:20] * 2, run=["x"] * 20 + ["y"] * 20, score=OLD))
    )
    said = table("t.csv", pred=["a", "b"], response=["It is a.", "b"], gold=["a", "b"])
    assert "and not response" in message(howsure.score(said, metric="accuracy"), "assumed-column")
    lone = howsure.score(table("t.csv", mt=["a", "b"]), references=["a", "a"], metric="exact_match")
    assert (lone.estimates[0].value, codes(lone)) == (0.5, {"assumed-column"})


@pytest.mark.parametrize("metric", ["exact_match", "accuracy"])
def test_an_output_that_is_a_list_of_one_text(metric):
    rows = [{"output": said, "reference": "a"} for said in (["a"], [["a"]], "a", ["b"])]
    assert howsure.score(rows, metric=metric).estimates[0].value == 0.75
    with pytest.raises(HowsureError, match="is a list"):
        howsure.score([*rows, {"output": ["a", "b"], "reference": "a"}], metric=metric)


@pytest.mark.parametrize("name", ["focal_loss", "real_time", "ms_marco", "few_shot", "top_p"])
def test_a_word_in_one_systems_name_is_no_metric_or_setting(name):
    path = table("t.csv", id=IDS, baseline=MORE_RIGHT, **{name: RIGHT})
    named = howsure.compare(path, column=f"score=baseline,{name}", fail_on="worse")
    assert (named.gate.passed, codes(named)) == (False, {"assumed-direction"})
    unasked = howsure.compare(path)
    assert len(unasked.comparisons) == 1 or "and not baseline" in message(unasked, "assumed-column")


@pytest.mark.parametrize("other", [{"faithfulness": OLD}, {"grade": list("CI") * 20}])
def test_measures_that_are_left_out_are_named(other):
    result = howsure.compare(table("t.csv", id=IDS, context_recall=RIGHT, **other))
    assert f"and not {next(iter(other))}" in message(result, "assumed-column")


def test_systems_are_not_pooled_in_silence():
    pooled = howsure.compare(table("t.csv", variant=["x", "y"] * 20, score=OLD))
    assert "--column system=variant" in message(pooled, "assumed-column")
    totals = {"old": {"accuracy": 0.8, "loss": 0.4}, "new": {"accuracy": 0.85, "loss": 0.3}}
    with pytest.raises(HowsureError, match="a run's totals"):
        howsure.compare(write("t.json", json.dumps(totals)))
    turned = pd.DataFrame({"old": RIGHT, "new": MORE_RIGHT}, index=IDS).T
    with pytest.raises(HowsureError, match="named like items"):
        howsure.compare(write("t.csv", turned.to_csv()))


def test_right_answers_in_a_column_called_correct():
    with pytest.raises(HowsureError, match="use howsure score --column reference=correct"):
        howsure.compare(table("t.csv", id=IDS, correct=[0, 1, 2, 3] * 10, pred=[0, 1, 2, 2] * 10))


def test_lists_that_a_data_frame_wrote_as_text():
    path = table("t.csv", prediction=["a", "b"], reference=[["a", "x"], ["b"]])
    assert "list-as-text" in codes(howsure.score(path, metric="exact_match"))


def test_a_stored_run_that_does_not_say_whether_its_direction_was_given():
    said = {"old": ["a", "ab"] * 20, "new": ["abcdef", "abcde"] * 20}
    wer = howsure.metric(lambda p, _: len(p) / 3, name="wer", higher_is_better=True)
    howsure.score(said, references=["a"] * 40, metric=wer, out="runs")
    for name in said:
        manifest = json.loads(Path(f"runs/{name}/data/run.json").read_text())
        del manifest["metrics"][0]["direction_assumed"]
        write(f"runs/{name}/data/run.json", json.dumps(manifest))
    assert howsure.compare("runs/old", "runs/new").comparisons[0].verdict == "worse"


def test_a_leaderboard_whose_index_names_the_systems_is_no_list_of_items():
    rows = "ash,70,1.5,805\nbirch,60,2,805\ncedar,40,1,805\n"
    result = howsure.compare(write("board.csv", f",win_rate,standard_error,n_total\n{rows}"))
    birch = only(result.estimates, system="birch")
    assert (birch.value, birch.low) == approx((0.6, 0.6 - 1.96 * 0.02), abs=1e-4)
    assert "first column is taken for the systems" in message(result, "assumed-column")
    items = howsure.compare(write("items.csv", ",score,se\nq1,1,0.1\nq2,2,0.1\nq3,6,0.2\n"))
    assert (items.estimates[0].value, items.estimates[0].n) == (3, 3)


def test_folds_that_divide_the_items_are_no_seeds():
    result = howsure.compare(*two("correct", RIGHT, MORE_RIGHT, fold=[at % 5 for at in range(N)]))
    assert [(e.value, e.n, e.repeats) for e in result.estimates] == [(0.5, N, 1), (0.875, N, 1)]
    assert "assumed-column" not in codes(result)


def test_other_folds_are_seeds_with_a_note():
    file = table("cv.csv", fold=range(4), accuracy=[0.7, 0.8, 0.75, 0.75])
    result = howsure.compare(file)
    assert (result.estimates[0].value, result.estimates[0].repeats) == (approx(0.75), 4)
    assert "folds share training data" in message(result, "assumed-column")
    assert "assumed-column" not in codes(howsure.compare(file, column="repeat=fold"))


@pytest.mark.parametrize(
    ("names", "verdict"),
    [
        (("eval_loss", "eval_loss"), "worse"),
        (("latency_ms", None), "worse"),
        (("baseline", "focal_loss"), "better"),
        ((0, ("a", "b")), "better"),
    ],
)
def test_a_series_name_gives_the_direction_unless_it_may_name_a_system(names, verdict):
    scores = {"old": pd.Series(OLD, name=names[0]), "new": pd.Series(NEW, name=names[1])}
    assert howsure.compare(scores).comparisons[0].verdict == verdict


@pytest.mark.parametrize("names", [("y_true", "y_pred"), ("true_label", "predicted_label")])
def test_scikit_learns_names_are_references_and_predictions(names):
    file = table("said.csv", **dict(zip(names, ([0, 1, 1, 0], [0, 1, 0, 0]), strict=True)))
    assert howsure.score(file, metric="accuracy").estimates[0].value == 0.75
    with pytest.raises(HowsureError, match="use howsure score"):
        howsure.compare(file)


def test_the_totals_of_a_harness_before_0_4_are_refused_as_such():
    log = {"results": {"quiz": {"acc": 0.5, "acc_stderr": 0.01}}, "versions": {"quiz": 0}}
    with pytest.raises(HowsureError, match=r"from 0\.4 on"):
        howsure.compare(write("results.json", json.dumps(log)))
