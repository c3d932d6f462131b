"""What `run` and the other commands do with a task of the harness's."""

import json
import random
import sys
from pathlib import Path
from statistics import fmean, median

import pytest
import sacrebleu
from pytest import approx
from sklearn.metrics import f1_score

import howsure
from howsure import HowsureError
from howsure.report.columns import shortened
from tests import tiny
from tests.bridge.kit import Knows, N, choice_task, group, harness_log, number_in, task
from tests.kit import cli, codes, note, only, write
from tests.servers import error, says

CODE = """
def lengths(doc, results):
    print("a task may print")
    return {"middle": int(results[0]), "by_id": (doc["q"], float(results[0] == doc["a"])),
            "broken": 1, "some": 1.0} if doc["half"] == "a" else {
            "middle": int(results[0]), "by_id": (doc["q"], float(results[0] == doc["a"]))}

def middle(values):
    import statistics
    return statistics.median(values)

def by_id(values):
    return sum(dict(values).values()) / len(dict(values))

def broken(values):
    raise KeyError("lost")
"""


def good():
    return Knows("good", lambda number: number % 10 != 0)


def poor():
    return Knows("poor", lambda number: number % 4 == 1)


def own_task():
    write("tasks/own.py", CODE)
    metrics = [
        {"metric": name, "aggregation": f"!function own.{name}", "higher_is_better": True}
        for name in ("middle", "by_id", "broken")
    ]
    return task("own", process_results="!function own.lengths", metric_list=metrics)


def test_a_verdict_slices_a_report_and_items_to_show():
    result = howsure.run(task(), model=[poor(), good()], by="half", report="report.md")
    assert [only(result.estimates, system=name).value for name in ("poor", "good")] == [0.25, 0.9]
    assert only(result.comparisons).verdict == "better"
    assert only(result.estimates, system="poor", slice="half=b").value == 0.5
    assert "prompts of lm-evaluation-harness 0.4" in Path("report.md").read_text()
    shown = howsure.show("runs/good/lm-eval/sums").extra["items"]
    assert [(item["item"], item["answers"][0]["prediction"]) for item in shown] == [
        (str(at), str(at)) for at in range(0, N, 10)
    ]
    assert len({item["doc_hash"] for item in shown}) == 4


def test_a_nested_field_slices_and_an_unknown_one_is_refused_with_those_there_are():
    rows = [{"q": f"q{at}", "a": str(at + 1), "meta": {"half": "ab"[at % 2]}} for at in range(N)]
    spec, model = task(rows=rows), poor()
    with pytest.raises(HowsureError, match=r"no half .* they have q, a, meta\.half$"):
        howsure.run(spec, model=model, by="half")
    assert not model.asked
    result = howsure.run(spec, model=model, by="meta.half")
    slices = [only(result.estimates, slice=f"meta.half={half}").value for half in "ab"]
    assert slices == [0, 0.5]


def test_a_sample_has_the_prompts_of_the_whole_run_and_the_rest_resumes_from_it():
    spec, whole, part = task(num_fewshot=2), good(), good()
    logged = good()
    harness_log(logged, ["sums"], "logs")
    howsure.run(spec, model=whole, out=None)
    assert [r.text for r in whole.asked] == [r.text for r in logged.asked]
    howsure.run(spec, model=part, limit=7)
    assert len(part.asked) == 7
    (dry,) = howsure.run(spec, model=part, dry_run=True).extra["dry_run"]
    assert (dry["requests"], dry["stored"], dry["shots"], len(part.asked)) == (N - 7, 7, 2, 7)
    howsure.run(spec, model=part)
    howsure.run(spec, model=part)
    assert sorted(r.text for r in part.asked) == sorted(r.text for r in whole.asked)


def test_repeats_draw_other_examples_and_the_users_random_state_is_kept():
    model, state = good(), random.getstate()
    result = howsure.run(task(), model=model, shots=2, repeats=2, out=None)
    assert only(result.estimates).repeats == 2
    assert len({request.text for request in model.asked}) == 2 * N
    assert random.getstate() == state
    assert "fixed-shots" in codes(howsure.run(task(num_fewshot=0), model=model, shots=2, out=None))


def test_it_stops_at_a_verdict():
    always, never = Knows("always", lambda _: True), Knows("never", lambda _: False)
    result = howsure.run(choice_task(size=200), model=[never, always], until_decided=True)
    assert only(result.comparisons).verdict == "better"
    assert len(always.asked) < 100


def test_a_server_gets_messages_or_text_and_is_stopped_as_the_harness_would(server):
    server.script = lambda word, _: says(f"{number_in(word) + 1}\nmore" if word != "q0" else "\n1")
    spec = task(description="Add one.\n", num_fewshot=1)
    assert only(howsure.run(spec, model=server.spec).estimates).value == (N - 1) / N
    roles = [message["role"] for message in server.bodies[0]["messages"]]
    assert roles == ["system", "user", "assistant", "user"]
    howsure.run(f"{spec}(fewshot_as_multiturn=false, system_instruction=Hi)", model=server.spec)
    assert server.bodies[-1]["messages"][0]["content"] == "Hi\n\nAdd one.\n"
    assert len(server.bodies[-1]["messages"]) == 2
    howsure.run(spec, model=server.spec, chat=False, max_tokens=3)
    assert server.bodies[-1]["prompt"].startswith("Add one.\nSay q")
    assert (server.bodies[-1]["stop"], server.bodies[-1]["max_tokens"]) == (["\n"], 3)
    asked = len(server.bodies)
    server.script = lambda *_: says("1")
    with pytest.raises(HowsureError, match="cannot score text"):
        howsure.run(spec, choice_task(), model=server.spec, fresh=True)
    assert [body["echo"] for body in server.bodies[asked:]] == [True]


@pytest.mark.parametrize(("failed", "value"), [("wrong", (N - 1) / N), ("skip", 1)])
def test_a_failed_request(server, failed, value):
    server.script = lambda word, _: error(400) if word == "q7" else says(f"{number_in(word) + 1}")
    assert not howsure.run(task(), model=server.spec).complete
    assert only(howsure.run(task(), model=server.spec, failed=failed).estimates).value == value


def test_repeated_samples_go_to_the_tasks_filter(server):
    server.script = lambda word, body: says(str(number_in(word) + 1 if body["seed"] % 9 else "no"))
    vote = [{"name": "vote", "filter": [{"function": "majority_vote"}, {"function": "take_first"}]}]
    sampled = {"until": ["\n"], "do_sample": True, "temperature": 0.8}
    spec = task(repeats=5, filter_list=vote, generation_kwargs=sampled)
    estimate = only(howsure.run(spec, model=server.spec, limit=8).estimates)
    assert (estimate.metric, estimate.value) == ("exact_match:vote", 1)
    assert len({body["seed"] for body in server.bodies}) == 8 * 5
    assert {body["temperature"] for body in server.bodies} == {0.8}


def test_thinking_is_graded_unless_its_end_is_named():
    def thinker(prompt):
        return f"<think>\nso</think> {number_in(prompt) + 1}\nmore"

    result = howsure.run(task(), model=thinker, out=None)
    assert (only(result.estimates).value, "graded-thinking" in codes(result)) == (0, True)
    result = howsure.run(task() + "(think_end_token=</think>)", model=thinker, out=None)
    assert (only(result.estimates).value, codes(result)) == (1, set())


def test_bleu_chrf_and_ter_are_sacrebleus_with_howsures_intervals():
    golds, others = tiny.sentences(N, 1), tiny.sentences(N, 2)
    said = [f"{gold} {other[:9]}" for gold, other in zip(golds, others, strict=True)]
    rows = [{"q": f"q{at}", "a": gold} for at, gold in enumerate(golds)]
    spec = task(rows=rows, metric_list=[{"metric": name} for name in ("bleu", "chrf", "ter")])
    result = howsure.run(spec, model=lambda prompt: said[number_in(prompt)], out=None)
    for estimate in result.estimates:
        theirs = getattr(sacrebleu, f"corpus_{estimate.metric}")(said, [golds]).score
        assert (100 * estimate.value, estimate.method) == (approx(theirs), "jackknife t")
    assert len(result.estimates) == 3


def test_a_metric_is_chosen_among_the_tasks_own():
    spec = choice_task(metric_list=[{"metric": name} for name in ("acc", "f1", "brier_score")])
    result = howsure.run(spec, model=good(), metric=["f1", "acc", "latency"])
    assert [e.metric for e in result.estimates if not e.slice] == ["f1", "accuracy", "latency"]
    with pytest.raises(HowsureError, match='unknown metric "bleu"'):
        howsure.run(spec, model=good(), metric="bleu")
    with pytest.raises(HowsureError, match="no scores of that kind"):
        howsure.compare("runs", metric="exact_match")
    with pytest.raises(HowsureError, match="graded by lm-evaluation-harness"):
        howsure.score("runs", metric="exact_match")


@pytest.mark.parametrize("by_size", [True, False])
def test_a_group_is_weighted_as_it_says(by_size):
    sizes, metrics = {"few": 7, "many": 45}, [{"metric": "acc"}, {"metric": "f1"}]
    for name, size in sizes.items():
        choice_task(name, size, metric_list=metrics, tag="both")
    result = howsure.run(
        group("all", ["both"], "acc", "f1", by_size=by_size), model=[poor(), good()]
    )

    def expected(model, score):
        truths = [[at % 3 == 0 for at in range(size)] for size in sizes.values()]
        said = [[y == model.is_right(at) for at, y in enumerate(own)] for own in truths]
        return fmean(map(score, truths, said), list(sizes.values()) if by_size else None)

    def accuracy(truths, said):
        return fmean(a == b for a, b in zip(truths, said, strict=True))

    for each in (result, howsure.compare("runs/poor", "runs/good")):
        for metric, score in (("accuracy", accuracy), ("f1", f1_score)):
            gap = expected(good(), score) - expected(poor(), score)
            ours = only(each.estimates, system="good", metric=metric)
            assert ours.low < ours.value == approx(expected(good(), score))
            assert only(each.comparisons, metric=metric).value == approx(gap)
    harness_log(poor(), ["all"], "logs")
    paired = howsure.compare("logs", "runs/good", task="all")
    assert only(paired.comparisons, metric="f1").value == approx(gap)
    assert only(howsure.compare(paired, unpaired=True).comparisons, metric="f1").value == approx(
        gap
    )


def test_a_tag_or_a_group_with_no_total_gives_its_tasks_which_share_outputs():
    model = good()
    for name in ("one", "two"):
        choice_task(name, tag="both")
    for spec in ("lm-eval:both(include_path=tasks)", group("all", ["one", "two"]), "lm-eval:tasks"):
        tasks = [e.task for e in howsure.run(spec, model=model).estimates]
        assert tasks == ["lm-eval:one", "lm-eval:two"]
    howsure.run(group("total", ["one", "two"], "acc"), model=model)
    assert len(model.asked) == 2 * N * 2


def test_a_tasks_own_aggregation_is_resampled_and_what_cannot_be_is_named():
    result = howsure.run(own_task(), model=[poor(), good()])
    middle = only(result.estimates, system="good", metric="middle")
    assert middle.low < middle.value == median(at + (at % 10 != 0) for at in range(N)) < middle.high
    assert "no score for broken: its aggregation failed: KeyError" in note(
        result, "skipped-metrics"
    )
    assert only(result.estimates, system="good", metric="some").n == N / 2
    # Its function passes over repeats, so a plain bootstrap would give three quarters of this.
    by_id = only(result.estimates, system="poor", metric="by_id")
    assert by_id.se == approx((0.25 * 0.75 / N) ** 0.5, rel=0.12)
    again = howsure.compare("runs/poor", "runs/good")
    assert only(again.comparisons, metric="by_id") == only(result.comparisons, metric="by_id")


def test_other_items_or_a_log_need_the_code_of_an_own_aggregation():
    spec = own_task()
    howsure.run(spec, model=good(), limit=30)
    howsure.run(spec, model=poor())
    with pytest.raises(HowsureError, match="--task lm-eval:FILE.yaml"):  # noqa: RUF043
        howsure.compare("runs")
    assert only(howsure.compare("runs", task=spec).comparisons, metric="by_id").n == 30
    write("tasks/own.py", CODE.replace('raise KeyError("lost")', "return 1"))
    harness_log(poor(), ["own"], "logs")
    assert "middle, by_id" in note(howsure.compare("logs", "runs/good"), "skipped-metrics")
    assert only(howsure.compare("logs", "runs/poor", task=spec).comparisons, metric="by_id").p == 1
    write("tasks/own.py", CODE.replace("median", "mean"))
    with pytest.raises(HowsureError, match="does not give the middle"):
        howsure.compare("runs", task=spec)


def test_a_log_of_other_documents_is_refused_and_one_of_other_shots_noted():
    spec = task()
    harness_log(poor(), ["sums"], "logs", num_fewshot=1, gen_kwargs={"max_gen_toks": 9})
    howsure.run(spec, model=good(), limit=20)
    result = howsure.compare("logs", "runs")
    assert (only(result.comparisons).n, only(result.comparisons).task) == (20, "lm-eval:sums")
    for setting in ("shots (logged: 1; good: 0)", "max_tokens (logged: 9; good: 8)"):
        assert setting in note(result, "different-settings")
    rows = [{"q": f"q{at}", "a": str(at)} for at in range(N)]
    howsure.run(task(rows=rows), model=good())
    with pytest.raises(HowsureError, match=f"text differs on {N} ids"):
        howsure.compare("logs", "runs")


def test_the_command_prints_only_json_and_a_finished_run_imports_no_torch():
    from tests.models.hf.random_models import causal, tokenizer

    causal().save_pretrained("model")
    tokenizer().save_pretrained("model")
    write("tasks/loud.py", "def f(doc, results):\n    print('so')\n    return {'acc': 1}\n")
    spec = choice_task(process_results="!function loud.f")
    howsure.run(spec, model="hf:model")
    env = {"PYTHONPROFILEIMPORTTIME": "1", "HF_DATASETS_CACHE": "cache", "HF_HUB_OFFLINE": "1"}
    done = cli("run", spec, "--model", "hf:model", "--json", env=env)
    assert json.loads(done.stdout)["runs"][0]["reused"] == N
    assert "| lm_eval" in done.stderr
    assert "transformers" not in done.stderr


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    with pytest.raises(HowsureError, match=r'pip install "\.\[lm-eval\]"'):
        howsure.run("lm-eval:arc_easy", model=good())
    assert "lm_eval_tasks" not in howsure.tasks("arc").extra


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"metric_list": [{"metric": "exact_mach", "aggregation": "mean"}]}, '"exact_mach"'),
        ({"metric_list": [{"metric": "exact_match", "aggregation": "avg"}]}, "the aggregation"),
        ({"output_type": "multiple_choice", "metric_list": None}, "add doc_to_choice"),
    ],
)
def test_a_slip_that_would_fail_the_grading_is_refused_first(config, said, monkeypatch):
    monkeypatch.setitem(sys.modules, "evaluate", None)  # which would look for it on the hub
    model = good()
    with pytest.raises(HowsureError, match=said):
        howsure.run(task(**config), model=model)
    assert not model.asked


def test_a_reply_that_the_task_starts_for_a_server_is_noted(server):
    server.script = lambda *_: says("1")
    result = howsure.run(task(gen_prefix="It is"), model=server.spec, limit=2)
    assert "last assistant message" in note(result, "different-prompts")
    assert "different-prompts" not in codes(howsure.run(task(), model=server.spec, limit=2))


def test_a_narrow_table_keeps_the_tasks_name():
    assert shortened("lm-eval:arc_easy accuracy", 19) == "arc_easy accuracy"
