"""Studies, from the plan to the outcomes."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.studies.plan import Plan
from tests import stand_ins, tiny
from tests.judging.test_judging import outputs
from tests.kit import cli, codes, paired, write

CLAIM = {
    "statement": "New is better.",
    "motivation": "It is newer.",
    "system": "b",
    "baseline": "a",
    "task": "t",
    "metric": "accuracy",
    "direction": "better",
    "smallest_effect": 0.05,
}
MODELS = """
import pathlib
def one(text):
    pathlib.Path("seen").write_text(str(pathlib.Path("s.record.jsonl").exists()))
    return 1
def zero(text):
    return 0
def first(prompt):
    return "[[A]]"
"""


def plan(systems, *claims, **top):
    def keys(given):
        return "".join(f"{k} = {json.dumps(v)}\n" for k, v in given.items() if v is not None)

    tables = [f"[systems.{name}]\n{keys(own)}" for name, own in systems.items()]
    hypotheses = [f"[[hypothesis]]\n{keys(CLAIM | claim)}" for claim in claims or [{}]]
    return write("s.toml", "".join([keys(top), *tables, *hypotheses]))


def scored(*counts, prefix=""):
    for name, own in paired(*counts).items():
        write(
            f"{prefix}{name}.csv",
            "item,accuracy\n" + "".join(f"{at},{x}\n" for at, x in enumerate(own)),
        )
    return {prefix + name: {"scores": f"{prefix}{name}.csv"} for name in "ab"}


def models(**b):
    write("toy.py", MODELS)
    return {"a": {"model": "python:toy:one@1"}, "b": {"model": "python:toy:zero@1", **b}}


def outcomes(result):
    return [h["outcome"] for h in result.extra["study"]["hypotheses"]]


def points(result):
    return {p["point"]: p for p in result.extra["study"]["hypotheses"][0]["checklist"]}


def standing(name, point):
    return points(howsure.study_check(name))[point]["standing"]


def test_bert_over_match_lstm_and_the_reverse(data):
    systems = {
        name: {"predictions": str(data / f"squad/predictions-v1.1/{file}-ensemble.json")}
        for name, file in (("a", "match-lstm"), ("b", "bert"))
    }
    squad = {"task": "squad/v1", "metric": "token_f1", "data": str(data / "squad/dev-v1.1.json.gz")}
    result = howsure.study_run(plan(systems, squad, squad | {"system": "a", "baseline": "b"}))
    assert outcomes(result) == ["supported", "refuted"]
    assert [c.value for c in result.comparisons] == approx([0.154, -0.154], abs=5e-4)


def test_one_point_on_rte_is_too_small_to_find(data):
    rte = {"task": "glue/rte", "data": str(data / "glue"), "smallest_effect": 0.01}
    write("pair.py", "def f(a, b):\n    raise SystemExit\n")
    systems = {"a": {"model": "baseline:majority"}, "b": {"model": "python:pair:f"}}
    done = cli("study", "check", plan(systems, rte | {"agreement": 0.9}), "--json")
    point = json.loads(done.stdout)["study"]["hypotheses"][0]["checklist"][3]
    assert (done.returncode, point["standing"], point["figures"]["n"]) == (1, "unmet", 277)
    assert point["figures"]["n_needed"] == approx(2.8016**2 * 0.1 / 0.01**2, rel=0.04)
    assert (standing(plan(systems, rte), "large_enough"), Path("runs").exists()) == ("unmet", False)


@pytest.mark.parametrize(
    ("counts", "claim", "outcome"),
    [
        ((500, 10, 90, 400), {}, "supported"),
        ((500, 90, 10, 400), {}, "refuted"),
        ((500, 90, 10, 400), {"direction": "worse"}, "supported"),
        ((50, 4, 6, 40), {}, "inconclusive"),
        ((500, 0, 12, 488), {}, "refuted"),  # real, and shown to be under five points
        ((500, 10, 10, 480), {"direction": "equivalent", "margin": 0.02}, "supported"),
        ((500, 10, 90, 400), {"direction": None, "margin": "4%"}, "refuted"),
        ((50, 1, 1, 48), {"direction": "equivalent", "margin": 0.02}, "inconclusive"),
        ((500, 10, 90, 400), {"direction": "not_worse", "margin": 0.02}, "supported"),
        ((500, 90, 10, 400), {"direction": "not_worse", "margin": 0.02}, "refuted"),
    ],
)
def test_outcomes(counts, claim, outcome):
    result = howsure.study_run(plan(scored(*counts), claim), fail_on="unproven")
    assert (outcomes(result), result.gate.passed) == ([outcome], outcome == "supported")


def test_a_claim_refuted_by_its_size_says_so():
    result = howsure.study_run(plan(scored(500, 0, 12, 488)))
    assert "If it holds, it is by less than 5.0 points" in " ".join(str(result).split())


def test_a_claim_that_rare_failures_would_overturn_says_so():
    old, gap = np.random.default_rng(0).normal([[0.88], [0]], 0.01, (2, 100))
    for name, scores in (("a", old), ("b", old + gap)):
        write(f"{name}.csv", "score\n" + "".join(f"{x}\n" for x in scores))
    systems = {name: {"scores": f"{name}.csv"} for name in "ab"}
    claim = {"direction": "not_worse", "margin": 0.006}
    result = howsure.study_run(plan(systems, claim))
    assert (outcomes(result), "rare-failures" in codes(result)) == (["supported"], True)
    padded = howsure.study_run(plan(systems, {**claim, "method": "padded"}))
    assert outcomes(padded) == ["inconclusive"]


def test_a_lower_loss_is_better():
    rng = np.random.default_rng(0)
    for name, mean in (("a", 3), ("b", 2)):
        write(f"{name}.csv", "loss\n" + "".join(f"{x}\n" for x in rng.normal(mean, 0.3, 50)))
    systems = {name: {"scores": f"{name}.csv"} for name in "ab"}
    assert outcomes(howsure.study_run(plan(systems, {"metric": "loss"}))) == ["supported"]


def test_hypotheses_share_alpha_in_holms_steps():
    """2 against 10 has an exact p of 0.039, which passes α but not α/2."""
    other = {"system": "xb", "baseline": "xa"}
    for counts, correction, wanted in (
        ((50, 4, 6, 40), "holm", ["inconclusive"] * 2),
        ((50, 4, 6, 40), "none", ["supported", "inconclusive"]),
        ((50, 0, 30, 20), "holm", ["supported"] * 2),
    ):
        systems = scored(50, 2, 10, 38) | scored(*counts, prefix="x")
        assert (
            outcomes(howsure.study_run(plan(systems, {}, other, correction=correction))) == wanted
        )


def test_the_plan_is_recorded_first_and_edits_are_deviations():
    sst2 = {"task": "glue/sst2", "data": tiny.sst2()}
    first = howsure.study_run(plan(models(), sst2)).extra["study"]
    assert (Path("seen").read_text(), first["recorded"]["before_results"]) == ("True", True)
    Path("seen").unlink()
    write("s.toml", "# a remark\n" + Path("s.toml").read_text().replace("\n", "\r\n"))
    again = howsure.study_run("s.toml").extra["study"]
    assert (again["deviations"], again["hash"], Path("seen").exists()) == ([], first["hash"], False)
    tiny.sst2(39)
    result = howsure.study_run(plan(models(), sst2 | {"smallest_effect": 0.1}), reason="why not")
    about = result.extra["study"]
    assert [(d["key"], d["reason"]) for d in about["deviations"]] == [
        ("hypothesis.H1.smallest_effect", "why not"),
        ("the items of H1", "why not"),
    ]
    assert about["recorded"] == first["recorded"]
    assert "was 0.05, and is 0.1" in result.to_html()
    write("s.record.jsonl", Path("s.record.jsonl").read_text().replace("0.05", "0.1"))
    with pytest.raises(HowsureError, match="not as howsure wrote it"):
        howsure.study_run("s.toml")


def test_existing_results_are_not_called_blind():
    result = howsure.study_run(plan(scored(5, 1, 2, 2)))
    assert result.extra["study"]["recorded"]["before_results"] is False


def test_a_new_plan_is_not_ready_and_is_never_replaced():
    howsure.study_new("n.toml")
    result = howsure.study_check("n.toml")
    assert [name for name, p in points(result).items() if p["standing"] == "unmet"] == [
        "falsifiable",
        "baseline",
    ]
    with pytest.raises(HowsureError, match="not taken"):
        howsure.study_new("n.toml")
    with pytest.raises(HowsureError, match="lacks task, metric"):
        howsure.study_run("n.toml")
    assert not Path("n.record.jsonl").exists()


def test_conditions_that_differ_unplanned():
    sst2 = {"task": "glue/sst2", "data": tiny.sst2()}
    prompted = {
        name: {**own, "prompt": "{sentence}", "max_tokens": 5} for name, own in models().items()
    }
    assert standing(plan(prompted, sst2), "same_conditions") == "met"
    assert standing(plan(prompted, sst2, seeds=3), "same_conditions") == "unmet"
    prompted["b"]["temperature"] = 1
    assert standing(plan(prompted, sst2), "same_conditions") == "unmet"
    assert (
        standing(plan(prompted, sst2 | {"varied": ["model", "temperature"]}), "same_conditions")
        == "met"
    )
    systems = scored(50, 4, 6, 40)
    write("b.csv", "".join(Path("b.csv").read_text().splitlines(keepends=True)[:80]))
    assert standing(plan(systems), "same_conditions") == "unmet"
    assert [standing(plan(systems, tuned=said), "not_tuned") for said in (None, True, False)] == [
        "unknown",
        "unmet",
        "met",
    ]


def test_contaminated_items_are_found_and_left_out():
    texts = [" ".join(f"w{at}x{word}" for word in range(14)) for at in range(40)]
    write("t.csv", "text,label\n" + "".join(f"{t},{int(at < 10)}\n" for at, t in enumerate(texts)))
    write("train.txt", "\n".join(texts[:10]))
    claim = {"task": "t.csv", "corpora": "train.txt"}
    assert standing(plan(models(), claim), "uncontaminated") == "unmet"
    result = howsure.study_run(plan(models(), claim | {"clean_only": True}))
    assert (points(result)["uncontaminated"]["standing"], result.comparisons[0].n) == ("met", 30)
    assert result.comparisons[0].value == 1


def test_a_judged_study_waits_for_its_labels():
    models()
    for name, own in zip("ab", outputs(60).values(), strict=True):
        rows = (
            json.dumps(dict(zip(own, row, strict=True))) for row in zip(*own.values(), strict=True)
        )
        write(f"{name}.jsonl", "\n".join(rows))
    systems = {name: {"predictions": f"{name}.jsonl"} for name in "ab"}
    claim = {"metric": "win_rate", "judge": "python:toy:first@1"}
    assert standing(plan(systems, claim), "judge_calibrated") == "unmet"
    waiting = howsure.study_run(plan(systems, claim | {"human_labels": "people.csv"}))
    assert (waiting.complete, outcomes(waiting)) == (False, [None])
    assert Path(re.search(r"judge sample (\S+)", waiting.notes[-1].message)[1]).is_dir()
    votes = (f"q{at},{rater},a,b,{'b' if at % 10 else 'a'}\n" for at in range(40) for rater in "xy")
    write(
        "people.csv",
        "item,rater,model_a,model_b,winner\n"
        + "".join(votes).replace(",a,b,b", ",a,b,model_b").replace(",a,b,a", ",a,b,model_a"),
    )
    result = howsure.study_run("s.toml")
    assert (outcomes(result), result.extra["study"]["deviations"]) == (["supported"], [])
    assert result.comparisons[0].metric == "calibrated_win_rate"
    assert points(result)["raters_agree"]["standing"] == "met"
    alone = howsure.study_run(plan({}, {"metric": "win_rate", "human_labels": "people.csv"}))
    assert (outcomes(alone), alone.comparisons[0].value) == (["supported"], approx(0.9 - 0.1))


def test_raters_who_disagree():
    write(
        "l.csv",
        "item,rater,label\n"
        + "".join(f"{at},x,{at % 2}\n{at},y,{at % 3 % 2}\n" for at in range(60)),
    )
    assert standing(plan(scored(5, 1, 2, 2), {"human_labels": "l.csv"}), "raters_agree") == "unmet"


@pytest.mark.parametrize(
    ("claim", "top", "message"),
    [
        ({"smalest_effect": 1}, {}, "did you mean smallest_effect"),
        ({"smallest_effect": 2}, {}, "takes a fraction, such as 0.02"),
        ({"smallest_effect": "0.1"}, {}, "must be a number"),
        ({"margin": 0.01}, {}, "give smallest_effect"),
        ({"system": "c"}, {}, 'unknown system "c"'),
        ({"direction": "higher"}, {}, "unknown direction"),
        ({"limit": 5}, {}, "for models that the study runs"),
        ({}, {"alpha": 5}, "such as 0.05"),
        ({}, {"format": 2}, "upgrade howsure"),
    ],
)
def test_a_faulty_plan_is_refused_before_it_is_recorded(claim, top, message):
    with pytest.raises(HowsureError, match=message):
        howsure.study_run(plan(scored(5, 1, 2, 2), claim, **top))
    assert not Path("s.record.jsonl").exists()


def test_paths_are_the_plans_own(monkeypatch):
    plan(scored(500, 10, 90, 400))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert outcomes(howsure.study_run("../s.toml")) == ["supported"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "folder"), [("distillation", "glue"), ("chain-of-thought", "gsm8k")]
)
def test_the_examples_run(data, name, folder):
    howsure.examples(".")
    assert howsure.study_check(f"{name}.toml", data=data / folder).gate.passed
    result = howsure.study_run(f"{name}.toml", data=data / folder)
    assert (result.complete, result.comparisons[0].low < result.comparisons[0].high) == (True, True)


def test_a_refuted_claim_frees_nothing_for_the_support_of_another():
    """2 against 10 needs all of α, and the other claim is refuted by its 30 losses."""
    systems = scored(50, 2, 10, 38) | scored(50, 30, 0, 20, prefix="x")
    result = howsure.study_run(plan(systems, {}, {"system": "xb", "baseline": "xa"}))
    assert outcomes(result) == ["inconclusive", "refuted"]
    assert result.comparisons[0].level == 0.975


def changed(**options):
    return [d["key"] for d in howsure.study_run("s.toml", **options).extra["study"]["deviations"]]


def test_changed_items_and_corpora_are_deviations_wherever_they_are_named():
    texts = [" ".join(f"w{at}x{word}" for word in range(14)) for at in range(40)]
    rows = [f"{text},{at % 2}\n" for at, text in enumerate(texts)]
    write("t.csv", "".join(["text,label\n", *rows]))
    write("t.toml", 'data = "t.csv"\ninputs = "text"\nlabel = "label"\nmetric = "accuracy"')
    write("train.txt", texts[0])
    plan(models(), {"task": "t.toml", "corpora": "train.txt", "clean_only": True})
    assert changed() == []
    write("t.csv", "".join(["text,label\n", *rows[:30]]))
    assert changed() == ["the items of H1"]
    write("train.txt", "\n".join(texts[:9]))
    assert changed() == ["the items of H1", "the contamination of H1"]
    assert "only the 21 items" in howsure.study_run("s.toml").to_markdown()


def test_labels_that_were_away_for_a_run_are_still_compared():
    def label(wins):
        votes = (f"{at},a,b,{'model_b' if at < wins else 'model_a'}\n" for at in range(40))
        write("people.csv", "item,model_a,model_b,winner\n" + "".join(votes))

    plan({}, {"metric": "win_rate", "human_labels": "people.csv"})
    label(20)
    assert howsure.study_run("s.toml").comparisons[0].task == "t"
    Path("people.csv").unlink()
    assert changed() == []
    label(35)
    assert changed() == ["the contents of people.csv"]


def test_lower_can_be_better_for_any_metric():
    systems = scored(50, 30, 0, 20)
    for name in ("a.csv", "b.csv"):
        write(name, Path(name).read_text().replace("accuracy", "toxicity"))
    for lower, wanted in ((False, "refuted"), (True, "supported")):
        result = howsure.study_run(plan(systems, {"metric": "toxicity", "lower_is_better": lower}))
        assert outcomes(result) == [wanted]
        assert f"{'lower' if lower else 'higher'} toxicity is better" in result.to_markdown()


def test_a_copy_of_a_plan_that_has_run_is_not_blind():
    models()
    systems = {"a": {"model": "python:toy:one"}, "b": {"model": "python:toy:zero"}}
    howsure.study_run(plan(systems, {"task": "glue/sst2", "data": tiny.sst2()}))
    copy = howsure.study_run(write("copy.toml", Path("s.toml").read_text()))
    assert copy.extra["study"]["recorded"]["before_results"] is False


def test_one_file_is_not_two_systems_or_two_seeds():
    a = scored(50, 4, 6, 40)["a"]
    assert standing(plan({"a": a, "b": a}), "baseline") == "unmet"
    with pytest.raises(HowsureError, match="names a file twice"):
        howsure.study_check(plan({"a": a, "b": {"scores": ["b.csv"] * 2}}))


def test_stated_noise_says_nothing_of_seeds():
    systems, claim = scored(500, 40, 60, 400), {"agreement": 0.9}
    assert standing(plan(systems, claim), "large_enough") == "met"
    assert standing(plan(systems, claim, seeds=3), "large_enough") == "unknown"


def test_prose_saved_in_another_unicode_form_is_no_deviation():
    systems = scored(50, 4, 6, 40)
    studies = [
        howsure.study_run(plan(systems, title=title)).extra["study"]
        for title in ("Cafe\u0301", "Caf\u00e9", "Cafe")
    ]
    assert [len(study["deviations"]) for study in studies] == [0, 0, 1]
    assert studies[0]["hash"] == studies[1]["hash"] != studies[2]["hash"]


def test_an_outcome_advises_no_option_that_a_study_lacks():
    assert "--margin" not in str(howsure.study_run(plan(scored(50, 5, 5, 40))))


def test_several_tasks_are_not_taken_for_the_first():
    for name in stand_ins.FILES:
        if "ai2_arc" in name:
            stand_ins.save(name, Path("data", name.partition("/")[2]))
    with pytest.raises(HowsureError, match=r"arc is 2 tasks \(arc/easy, arc/challenge\)"):
        howsure.study_run(plan(prompted("", ""), {"task": "arc", "data": "data"}))
    assert not Path("runs").exists()


def prompted(*brackets):
    write(
        "replier.py",
        "import howsure\n"
        "class Replier(howsure.LanguageModel):\n"
        "    def reply(self, request, decoding):\n"
        "        return '1'\n"
        "    def loglikelihood(self, context, continuation):\n"
        "        return -1.0, False\n"
        "x, y = Replier(), Replier()\n",
    )
    specs = (f"python:replier:{text or 'x'}" for text in brackets)
    return {name: {"model": spec} for name, spec in zip("ab", specs, strict=True)}


@pytest.mark.parametrize(
    ("second", "varied", "expected"),
    [
        ("x(shots=2)", None, "met"),
        ("x(shots=2)", ["shots"], "met"),
        ("y(shots=1)", None, "met"),
        ("y(shots=1, temperature=1)", ["model"], "unmet"),
    ],
)
def test_a_setting_in_brackets_is_the_key_of_its_name(second, varied, expected):
    write("q.csv", "question,reference\n" + "".join(f"q{at},{at}\n" for at in range(9)))
    write("q.toml", 'data = "q.csv"\ntrain = "q.csv"\n[prompt]\ntemplate = "{question}"\n')
    claim = {"task": "q.toml", "metric": "exact_match", "varied": varied}
    assert standing(plan(prompted("x(shots=1)", second), claim), "same_conditions") == expected


def test_paths_with_brackets_are_the_plans_own(monkeypatch):
    for name in ("ck/bert/config.json", "run(lr=1)/config.json", "ck/7/x", "q4.gguf", "quiz.yaml"):
        write(name, "")
    here = Path(plan({"a": {}, "b": {}})).absolute().parent
    monkeypatch.chdir("ck")
    read = Plan.read(Path("../s.toml"))
    for name in ("ck/bert(dtype=bfloat16)", "ck/{seed}(dtype=float32)", "run(lr=1)", "q4.gguf"):
        assert read.model(f"hf:{name}") == f"hf:{here}/{name}"
    assert read.model("hf:owner/name(dtype=float32)") == "hf:owner/name(dtype=float32)"
    path, _, settings = read.file_or_name("lm-eval:quiz.yaml(think_end_token=x)").partition("(")
    assert Path(path.removeprefix("lm-eval:")).samefile(here / "quiz.yaml")
    assert settings == "think_end_token=x)"


def test_rankings_are_scored_against_a_file_of_references():
    write("qrels.txt", "".join(f"t{at} 0 good 1\n" for at in range(30)))
    for name, score in (("a", 1), ("b", 3)):
        lines = (f"t{at} Q0 good 0 {score} {name}\nt{at} Q0 bad 0 2 {name}\n" for at in range(30))
        write(f"{name}.run", "".join(lines))
    claim = {"task": "qrels.txt", "metric": "ndcg@10"}
    result = howsure.study_run(plan({name: {"predictions": f"{name}.run"} for name in "ab"}, claim))
    assert outcomes(result) == ["supported"]
    assert result.comparisons[0].value == approx(1 - 1 / np.log2(3))
    with pytest.raises(HowsureError, match="serves for predictions"):
        howsure.study_check(plan(models(), claim))


ECHOES = """
def unread(*inputs):
    return "secret" if "question 1" in inputs[0] else "A"
def failing(*inputs):
    raise RuntimeError("secret")
def judge(prompt):
    if "question 1" in prompt:
        return "secret"
    return "[[A]]" if prompt.index("\\na secret") < prompt.index("\\nb secret") else "[[B]]"
def right(*inputs):
    return "B"
"""


@pytest.mark.parametrize("echo", ["unread", "failing"])
@pytest.mark.parametrize("is_judged", [False, True])
def test_no_report_quotes_gpqa(echo, is_judged):
    write("echoes.py", ECHOES)
    if is_judged:
        for name in "ab":
            rows = "".join(f"{at},secret question {at},{name} secret\n" for at in range(12))
            write(f"{name}.csv", f"item,prompt,prediction\n{rows}")
        systems = {name: {"predictions": f"{name}.csv"} for name in "ab"}
        judge = "judge" if echo == "unread" else echo
        claim = {"metric": "win_rate", "judge": f"python:echoes:{judge}@1"}
    else:
        write("ask.txt", "{question}\n{choices}")
        systems = {
            name: {"model": f"python:echoes:{function}@1", "prompt": "ask.txt"}
            for name, function in (("a", "right"), ("b", echo))
        }
        claim = {"data": str(stand_ins.save("Idavidrein/gpqa/gpqa_diamond.csv", "questions.csv"))}
    reports = ["r.html", "r.md", "r.tex"]
    result = howsure.study_run(plan(systems, claim | {"task": "gpqa"}), report=reports)
    assert ("unparsed" if echo == "unread" else "incomplete") in codes(result)
    assert [name for name in reports if "secret" in Path(name).read_text()] == []


def test_a_margin_in_percent_asks_for_a_pilot_or_points():
    claim = {"direction": "not_worse", "smallest_effect": None, "margin": "3%", "agreement": 0.9}
    point = points(howsure.study_check(plan(scored(40, 5, 5, 10), claim)))["large_enough"]
    assert (point["standing"], "agreement" in point["mend"]) == ("unknown", False)
    assert "needs a pilot" in point["mend"]
