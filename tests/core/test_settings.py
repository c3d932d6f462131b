"""Settings in brackets, for metrics and models, and the flags that feed the same declarations."""

import json
from pathlib import Path

import pytest
import sacrebleu
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.api import arguments
from howsure.cli.app import app
from howsure.core.settings import declared, flags_of, read_settings, split_settings, written
from howsure.execution.options import SandboxOptions
from howsure.metrics import registry
from howsure.models.options import BACK_END_OPTIONS, BackEndArguments, GenerationOptions
from tests import tiny
from tests.kit import codes, only, write
from tests.servers import says

GOLD = ["今天天气很好我们去公园散步", "他在图书馆里看了一整天的书"]
SAID = ["今天天气很好我们去学校", "他在图书馆看了一天书"]


def owner(*, word: str = "", n: int = 0, x: float = 0.0, on: bool = False, anything=None): ...


def read(spec):
    return read_settings(split_settings(spec)[1], declared(owner), "owner")


@pytest.mark.parametrize(
    ("inside", "values"),
    [
        ("word=13a, n=3", {"word": "13a", "n": 3}),
        ("word=none", {"word": "none"}),
        ("word=007", {"word": "007"}),
        (" word = cuda:1 , ", {"word": "cuda:1"}),
        ("word='a, (b)', on=True", {"word": "a, (b)", "on": True}),
        ('word="a\\nb"', {"word": "a\nb"}),
        ("x=.5, on=false", {"x": 0.5, "on": False}),
        ("anything=[0.15, [a, b]], x=1e-3", {"anything": [0.15, ["a", "b"]], "x": 0.001}),
        ('anything={"a": 1, "b": [2, 3]}', {"anything": {"a": 1, "b": [2, 3]}}),
        ("", {}),
    ],
)
def test_values(inside, values):
    assert read(f"name({inside})") == values


@given(st.text(), st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.booleans())
def test_what_is_written_is_read_back(word, n, x, on):
    values = {"word": word, "n": n, "x": x, "on": on}
    assert read(f"name({written(values)})") == values


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bleu(tokenise=zh)", "did you mean tokenize"),
        ("bleu(order=0)", "bleu's order is 0; give from 1 to 100"),
        ("bleu(order=2.5)", "whole number"),
        ("bleu(lowercase=maybe)", "true or false"),
        ("bleu(smooth=flor)", "did you mean floor"),
        ("bleu(order=2, order=3)", "twice"),
        ("bleu(order=2, bleu_order=3)", "twice"),
        ("bleu(weights=0.5,0.5)", r"round a value that holds a comma"),
        ("bleu(tokenize=zh", "closing bracket"),
        ("bleu(zh)", "write key=value"),
        ("token_f1(x=1)", "has no settings"),
        ("pass@1(k=2)", "has no settings"),
    ],
)
def test_bad_settings_of_a_metric(spec, message):
    with pytest.raises(HowsureError, match=message):
        howsure.score(SAID, references=GOLD, metric=spec)


def chinese_task(metric):
    rows = "".join(f"{said},{gold}\n" for said, gold in zip(SAID, GOLD, strict=True))
    write("zh.csv", "q,y\n" + rows)
    return write("zh.toml", f'data = "zh.csv"\ninputs = "q"\nlabel = "y"\nmetric = "{metric}"')


def test_run_and_toml_take_a_metrics_settings_and_the_run_reopens():
    expected = sacrebleu.corpus_bleu(SAID, [GOLD], tokenize="zh").score / 100
    in_toml = howsure.run(chinese_task("bleu(tokenize=zh)"), model=lambda q: q)
    assert (in_toml.estimates[0].value, codes(in_toml) & {"tokenizer"}) == (approx(expected), set())
    assert howsure.compare("runs").estimates == in_toml.estimates
    plain = chinese_task("bleu")
    given = howsure.run(plain, model=lambda q: q, metric="bleu(tokenize=zh)")
    assert given.estimates == in_toml.estimates
    assert howsure.run(plain, model=lambda q: q).estimates[0].value == 0
    assert howsure.compare("runs", metric="bleu(tokenize=zh)").estimates == in_toml.estimates


def test_a_flag_feeds_the_same_setting_and_brackets_outrank_it():
    def chrf(metric, **flags):
        return howsure.score(SAID, references=GOLD, metric=metric, **flags).estimates

    assert chrf("chrf(beta=1)") == chrf("chrf", chrf_beta=1) == chrf("chrf(beta=1)", chrf_beta=3)
    both = chrf(["chrf", "chrf(beta=1)"])
    assert {e.metric: e.value for e in both} == {
        "chrf": approx(sacrebleu.CHRF().corpus_score(SAID, [GOLD]).score / 100),
        "chrf(beta=1.0)": approx(sacrebleu.CHRF(beta=1).corpus_score(SAID, [GOLD]).score / 100),
    }


def test_two_rouges_with_other_settings_share_no_work():
    metrics = ["rouge1", "rouge1(stem=true)"]
    result = howsure.score(["cats running"], references=["cat runs"], metric=metrics, out="runs")
    assert [e.value for e in result.estimates] == [0, 1]


def test_the_keyword_arguments_are_the_owners_flags():
    for kind, flags in {
        arguments.MetricArguments: registry.built_in_flags(),
        BackEndArguments: flags_of(*BACK_END_OPTIONS),
        arguments.SandboxArguments: flags_of(SandboxOptions),
    }.items():
        assert kind.__annotations__.keys() == flags.keys()
    assert flags_of(GenerationOptions).keys() <= arguments.RunArguments.__annotations__.keys()


def test_float32_meets_bfloat16_in_one_command():
    tiny.save("ck", tiny.model())
    models = "--model hf:ck --model hf:ck(dtype=bfloat16)"
    done = CliRunner().invoke(app, f"run glue/sst2 --data {tiny.sst2()} {models} --json".split())
    result = json.loads(done.stdout)
    assert result["comparisons"][0]["system"] == "ck(dtype=bfloat16)"
    runs = [howsure.read_run(entry["folder"]) for entry in result["runs"]]
    assert [run.manifest.models[0]["dtype"] for run in runs] == ["float32", "bfloat16"]
    full, half = (run.records()[0].outputs[0]["logits"] for run in runs)
    assert full != half == approx(full, abs=0.2)


def test_a_checkpoint_may_have_brackets_in_its_own_name():
    tiny.save("run(lr=0.1)", tiny.model())
    for spec in ("hf:run(lr=0.1)", "hf:run(lr=0.1)(batch_size=2)"):
        assert howsure.run("glue/sst2", data=tiny.sst2(), model=spec).complete


def test_each_server_model_has_its_own_generation_and_a_flags_outputs_serve(server):
    server.script = lambda question, _: says(question)
    task = write("echo.csv", "prompt,reference\nq0,q0\nq1,q1\n")
    spec = server.spec.removeprefix("m=")
    models = [f"cold={spec}", f"hot={spec}(temperature=1, max_tokens=7, retries=0)"]
    result = howsure.run(task, model=models, metric="exact_match", max_tokens=9)
    sent = [(body["temperature"], body["max_tokens"]) for body in server.bodies]
    assert (sent, only(result.estimates, system="hot").value) == ([(0, 9)] * 2 + [(1, 7)] * 2, 1)
    line = f"run {task} --model hot={spec} --metric exact_match --temperature 1 --max-tokens 7"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    assert len(server.bodies) == 4


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("hf:ck(dtpye=float16)", "did you mean dtype"),
        ("hf:ck(dtype=half)", "choose from float32"),
        ("hf:ck(timeout=3)", "unknown setting"),
        ("hf:ck(temperature=1)", "temperature is for a language model"),
        ("baseline:majority(shots=1)", "shots is for a language model"),
    ],
)
def test_bad_settings_of_a_model(spec, message):
    tiny.save("ck", tiny.model())
    with pytest.raises(HowsureError, match=message):
        howsure.run("glue/sst2", data=tiny.sst2(), model=spec)
    assert not Path("runs").exists()


@pytest.mark.parametrize("command", ["run", "score"])
def test_help_is_grouped_by_topic(command):
    text = CliRunner().invoke(app, [command, "--help"]).stdout
    statistics = text.partition("\nStatistics:\n")[2].partition("\n\n")[0]
    assert ("--margin" in statistics, "--data" in statistics, "Options:" in text) == (
        True,
        False,
        False,
    )


def test_a_setting_that_changes_no_output_costs_nothing_twice(server):
    server.script = lambda question, _: says(question)
    task, spec = write("echo.csv", "prompt,reference\nq0,q0\n"), server.spec.removeprefix("m=")
    for settings in ("", "(concurrency=1)", "(concurrency=4, timeout=9)"):
        assert howsure.run(task, model=spec + settings, metric="exact_match").complete
    assert len(server.bodies) == 1
