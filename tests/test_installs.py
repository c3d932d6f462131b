"""New environments outside the checkout: a wheel, each extra, the lowest versions, and a git URL.

The git URL installs what is committed. `HOWSURE_TEST_PYTHON` names another Python to install for.
"""

import json
import math
import os
import re
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import pytest

from tests import workspace
from tests.annotation.raters import Rater, fetch
from tests.bridge.kit import task
from tests.kit import ROOT, write

pytestmark = pytest.mark.install
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
ENV |= {"HF_DATASETS_OFFLINE": "1", "HF_DATASETS_CACHE": "datasets"}
PYTHON = os.environ.get("HOWSURE_TEST_PYTHON") or sys.executable
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ON_A_CLUSTER = """
import distributed, howsure
options = {"processes": False, "dashboard_address": None}
with distributed.Client(**options) as client:
    print(howsure.run("here/reviews.toml", model="baseline:majority", scheduler=client).to_json())
"""


def installed(folder, *requirements):
    subprocess.run([PYTHON, "-m", "venv", folder / "env"], check=True)
    pip = [folder / "env/bin/pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", *requirements], check=True, env=ENV)
    return folder / "env/bin/howsure"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder]
    subprocess.run([*build, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def base(tmp_path_factory, wheel):
    return installed(tmp_path_factory.mktemp("base"), wheel)


def lowest_versions(folder, extras):
    """Of howsure's own requirements, as far as they allow each other. pip cannot find them."""
    asked = [*PROJECT["dependencies"]]
    asked += [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    uv = installed(folder, "uv").with_name("uv")
    resolve = [uv, "pip", "compile", "-", "--resolution=lowest-direct", "--no-annotate", "--quiet"]
    resolve += ["--python", PYTHON, "-c", ROOT / "constraints.txt"]
    pins = subprocess.run(resolve, input="\n".join(asked), text=True, stdout=subprocess.PIPE).stdout
    names = [re.match(r"[\w-]+", line)[0].replace("_", "-") for line in asked]
    return [re.search(rf"(?m)^{name}==.*", pins)[0] for name in names]


def run(program, line, status=0):
    done = subprocess.run([program, *line.split()], capture_output=True, text=True, env=ENV)
    assert done.returncode == status, done.stderr
    return done


def result(program, line):
    return json.loads(run(program, f"{line} --json").stdout)


@pytest.fixture(autouse=True)
def _files():
    write("ref.txt", "the cat sat on the mat\n" * 8)
    write("old.txt", "the cat sat on the mat\n" * 2 + "no\n" * 6)
    write("votes.csv", "a,b,winner\n" + "x,y,x\n" * 6 + "x,y,y\n" * 2)
    write("scores.csv", "old,new\n" + "0,1\n" * 6 + "1,1\n" * 2)
    write("answers.csv", "item,prompt,prediction\n1,Why?,Because.\n")
    write("sums.csv", "prediction,reference\n" + "\\boxed{0.5},\\frac{1}{2}\n\\boxed{3},4\n" * 2)


def use_base(program):
    run(program, "examples here")
    assert (
        result(program, "run here/reviews.toml --model baseline:majority")["estimates"][0]["n"]
        == 150
    )
    scored = result(
        program, "score old.txt --references ref.txt --metric exact_match --metric bleu"
    )
    assert scored["estimates"][0]["value"] == 0.25
    best, worst = result(program, "rank votes.csv --report rank.html")["estimates"]
    assert best["value"] - worst["value"] == pytest.approx(400 * math.log10(6 / 2))
    reports = "--report r.html --report r.md --report r.tex"
    assert result(program, f"compare scores.csv {reports}")["comparisons"][0]["value"] == 0.75
    assert "<svg" in Path("r.html").read_text()
    assert all("75.0" in Path(name).read_text() for name in ("r.md", "r.tex"))
    run(program, "study new study.toml")
    assert "UNMET" in run(program, "study check study.toml", status=1).stdout


def use_hf(program):
    run(program, "examples here")
    models = f"--model baseline:majority --model {DISTILBERT}"
    (comparison,) = result(program, f"run here/reviews.toml {models}")["comparisons"]
    assert comparison["verdict"] == "better"
    line = "run perplexity --data ref.txt --model a=hf:distilbert/distilgpt2 --metric kl --model"
    assert result(program, f"{line} b=hf:distilbert/distilgpt2(dtype=bfloat16)")["complete"]


def use_math(program):
    scored = result(program, "score sums.csv --metric exact_match --parser math")
    assert scored["estimates"][0]["value"] == 0.5


def use_lm_eval(program):
    write("seven.py", "def answer(prompt):\n    return '7'")
    found = result(program, f"run {task()} --model python:seven.py:answer")
    assert found["estimates"][0]["value"] == 1 / 40


def use_scan(program):
    workspace.table("items.csv", text=["the cat sat on the mat", "the dog lay on the rug"])
    scanned = result(program, "overlap items.csv ref.txt --min-words 4")
    assert scanned["estimates"][0]["value"] == 0.5


def use_cluster(program):
    run(program, "examples here")
    command = [program.with_name("python"), "-c", ON_A_CLUSTER]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=ENV).stdout
    assert json.loads(printed)["estimates"][0]["n"] == 150


@contextmanager
def serving(program, line):
    command = [program, *line.split(), "--port=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENV) as server:
        try:
            yield json.loads("".join(takewhile("}\n".__ne__, server.stdout)) + "}")
        finally:
            server.kill()


def use_web(program):
    with serving(program, "annotate serve answers.csv --mode=rate") as started:
        link = next(iter(started["links"]["raters"].values()))
        assert Rater(link).look().texts == ["Why?", "Because."]
        for file in ROOT.glob("src/howsure/annotation/static/*"):
            assert fetch(f"{link.partition('/r/')[0]}/static/{file.name}").status == 200
    with serving(program, "view scores.csv") as started:
        assert "25.0" in fetch(started["url"]).text


USES = {
    "hf": use_hf,
    "math": use_math,
    "lm-eval": use_lm_eval,
    "scan": use_scan,
    "cluster": use_cluster,
    "web": use_web,
}


def test_the_base_install_runs_scores_compares_ranks_and_reports(base):
    use_base(base)


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("hf", f"run here/reviews.toml --model {DISTILBERT}"),
        ("lm-eval", "run lm-eval:arc_easy --model baseline:majority"),
        ("math", "score sums.csv --metric exact_match --parser math"),
        ("scan", "overlap here/reviews.toml ref.txt"),
        ("web", "annotate serve answers.csv --mode rate --port 0"),
        ("cluster", "run here/reviews.toml --model baseline:majority --scheduler 127.0.0.1:1"),
    ],
)
def test_a_missing_extra_prints_its_install_command(base, extra, line):
    run(base, "examples here")
    assert f'pip install ".[{extra}]"' in run(base, line, status=2).stderr


@pytest.mark.parametrize(
    "extra", sorted(PROJECT["optional-dependencies"].keys() - {"dev", "bench"})
)
def test_an_extra_works_alone(extra, wheel, tmp_path):
    USES[extra](installed(tmp_path, f"{wheel}[{extra}]"))


@pytest.mark.parametrize("extras", [(), tuple(USES)], ids=["base", "all"])
def test_the_lowest_versions_work(extras, wheel, tmp_path):
    pins = lowest_versions(tmp_path / "uv", extras)
    program = installed(tmp_path, wheel, *pins)
    for use in (use_base, *map(USES.get, extras)):
        use(program)


def test_a_git_url_works_with_every_extra(tmp_path):
    program = installed(tmp_path, f"howsure[{','.join(USES)}] @ git+file://localhost{ROOT}")
    for use in (use_base, *USES.values()):
        use(program)
