import inspect
import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import howsure
from howsure.cli.app import app
from tests import tiny
from tests.kit import COMMANDS, cli, function_of, paired, write


def invoke(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture
def scores():
    return write(
        "s.csv",
        "old,new\n"
        + "".join(f"{a},{b}\n" for a, b in zip(*paired(60, 12, 1, 27).values(), strict=True)),
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_a_function_with_the_same_options(name):
    parameters = inspect.signature(function_of(name)).parameters
    known = {"json"}
    for parameter in parameters.values():
        unpacked = parameter.kind is parameter.VAR_KEYWORD
        known.update(
            parameter.annotation.__args__[0].__annotations__ if unpacked else [parameter.name]
        )
    assert {parameter.name for parameter in COMMANDS[name].params} ^ known <= {"progress"}
    assert f"howsure {name}" in invoke(f"{name} --help").stdout.partition("Example")[2]


def test_json_is_the_functions_result(scores):
    found = json.loads(invoke("compare s.csv --json --margin 2%").stdout)
    assert found == howsure.compare(scores, margin="2%").to_dict()
    figure = {"system", "task", "metric", "slice", "value", "low", "high", "se", "level", "n"}
    assert figure | {"clusters", "method"} <= found["estimates"][0].keys()
    assert (
        figure | {"baseline", "paired", "test", "p", "p_adjusted", "verdict", "detectable"}
        <= found["comparisons"][0].keys()
    )


def test_the_answer_is_in_words(scores):
    text = " ".join(invoke("compare s.csv").stdout.split())
    assert "old 72.0 [62.5, 79.9]" in text
    assert "new is worse than old by 11.0 points" in text
    assert "You need 4,361 items in each group" in invoke("power --effect 0.03 --sd 0.5").stdout
    assert "glue/mnli-mm" in invoke("tasks").stdout
    text = " ".join(str(howsure.compare(paired(60, 5, 3, 32))).split())
    assert ("inconclusive" in text, "could take" in text, "same" in text) == (True, True, False)


def test_names_stay_text_and_within_the_page():
    text = str(howsure.compare({"\x1b[2J" + "long-name-" * 12: [0, 1, 1], "模型" * 30: [1, 1, 0]}))
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--fail-on worse", 1),
        ("--fail-on worse --margin 0.1", 0),
        ("--fail-on unproven --margin 0.1", 1),
    ],
)
def test_the_gate_sets_the_exit_status(scores, options, status):
    done = invoke(f"compare s.csv {options}")
    assert (done.exit_code, "FAILED" in done.stdout) == (status, bool(status))


def test_run_and_score_have_the_gate_too():
    tiny.sst2()
    write("noisy.py", "def wrong(sentence):\n    print('thinking')\n    return 1\n")
    done = invoke(
        "run glue/sst2 --data sst2.tsv --model baseline:majority --model python:noisy:wrong "
        "--fail-on worse --json"
    )
    assert (done.exit_code, json.loads(done.stdout)["gate"]["passed"]) == (1, False)
    assert "40/40" in done.stderr
    write("a", "x\n" * 20)
    write("b", "y\n" * 20)
    assert invoke("score a b --references a --metric exact_match --fail-on worse").exit_code == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run glue/sst --model baseline:majority", "did you mean glue/sst2"),
        ("run glue/sst2 --data nowhere --model baseline:majority", "nowhere: no such file"),
        ("run glue/sst2 --data sst2.tsv --model bert", "write hf:bert"),
        ("run glue/sst2 --data sst2.tsv --model hf:./nowhere", "no checkpoint"),
        ("run glue/sst2 --data sst2.tsv --model hf:.", "holds no config.json"),
        ("run glue/sst2 --data sst2.tsv --model python:nowhere:f", "No module named"),
        (
            "run glue/sst2 --data sst2.tsv --model baseline:majority --split tst",
            "did you mean test",
        ),
        ("run glue/sst2 --data sst2.tsv --model baseline:majority --out sst2.tsv", "cannot write"),
        (
            "run glue/sst2 --data sst2.tsv --model baseline:majority --limit 5 --export a.zip",
            "leave out --limit",
        ),
        ("score nowhere.json --task squad/v1", "nowhere.json: no such file"),
        ("compare sst2.tsv --column socre=label", "did you mean score"),
        ("power --effect 0.1", "--sd"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, message):
    tiny.sst2()
    done = invoke(line)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_a_missing_extra_prints_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    done = invoke(f"run glue/sst2 --data {tiny.sst2()} --model hf:any/model")
    assert (done.exit_code, 'pip install ".[hf]"' in done.stderr) == (2, True)


def imported(*arguments, stdin=None):
    done = cli(*arguments, stdin=stdin, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stderr[-500:]
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_light_commands_import_nothing_heavy():
    modules = imported("--help")[1]
    assert ("click" in modules, "numpy" in modules) == (True, False)
    printed, modules = imported(
        "score", "-", "--task", "glue/sst2", "--data", tiny.sst2(), "--json", stdin="0\n" * 40
    )
    assert json.loads(printed)["estimates"][0]["value"] == 27 / 40
    assert {"numpy", "torch", "transformers"} & modules == {"numpy"}


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ju", ["plain,judge"]),
        ("study ch", ["plain,check"]),
        ("compare a --fail-on", ["plain,--fail-on"]),
        ("compare a --correction h", ["plain,holm"]),
        ("run squad/", ["plain,squad/v1", "plain,squad/v2"]),
        ("run ./my", ["file,./my"]),
        ("score a --metric macro", ["plain,macro_f1"]),
        ("compare ru", ["file,ru"]),
    ],
)
def test_the_shell_completes(line, offered):
    words = {"COMP_WORDS": f"howsure {line}", "COMP_CWORD": str(len(line.split()))}
    assert cli(env={"_HOWSURE_COMPLETE": "bash_complete", **words}).stdout.split() == offered


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "line",
    [
        "run glue/sst2 --data sst2.tsv --model baseline:majority",
        "overlap glue/sst2 corpus.txt --data sst2.tsv --min-words 3",
        "agree ratings.csv",
    ],
)
def test_an_export_replaces_only_an_earlier_one(line, ending):
    tiny.sst2()
    write("corpus.txt", "nothing of the kind")
    write("ratings.csv", "item,rater,label\n1,x,a\n1,y,a\n2,x,b\n2,y,a\n")
    work = "item,label\n1,a\n" if ending == "csv" else '{"item": "1", "label": "a"}\n'
    assert [invoke(f"{line} --export new.{ending}").exit_code for _ in "12"] == [0, 0]
    refused = invoke(f"{line} --export {write(f'mine.{ending}', work)}")
    assert (refused.exit_code, Path(f"mine.{ending}").read_text()) == (2, work)


def test_a_gate_on_a_folder_needs_to_be_told_the_baseline():
    for name, own in zip(("main", "branch"), paired(10, 30, 0, 10).values(), strict=True):
        write(f"ci/{name}.csv", "score\n" + "".join(f"{x}\n" for x in own))
    assert invoke("compare ci --fail-on worse").exit_code == 2
    done = invoke("compare ci --fail-on worse --baseline main")
    assert (done.exit_code, "with main as the baseline" in done.stdout) == (1, True)
