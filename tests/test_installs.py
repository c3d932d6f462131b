"""A built wheel and a git URL, each in a new environment outside the checkout.

The git URL installs what is committed.
"""

import json
import math
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.annotation.raters import Rater, fetch
from tests.kit import ROOT, write

pytestmark = pytest.mark.install
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def installed(folder, requirement):
    venv.create(folder / "env", with_pip=True)
    pip = [folder / "env/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*pip, requirement], check=True, env=ENV)
    return folder / "env/bin/howsure"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder]
    subprocess.run([*build, ROOT], check=True)
    return installed(folder, next(folder.glob("*.whl")))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    requirement = f"howsure[hf,web,scan,cluster] @ git+file://localhost{ROOT}"
    return installed(tmp_path_factory.mktemp("full"), requirement)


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


def test_the_base_install_runs_scores_compares_ranks_and_reports(base):
    run(base, "examples here")
    assert (
        result(base, "run here/reviews.toml --model baseline:majority")["estimates"][0]["n"] == 150
    )
    scored = result(base, "score old.txt --references ref.txt --metric exact_match --metric bleu")
    assert scored["estimates"][0]["value"] == 0.25
    best, worst = result(base, "rank votes.csv --report rank.html")["estimates"]
    assert best["value"] - worst["value"] == pytest.approx(400 * math.log10(6 / 2))
    reports = "--report r.html --report r.md --report r.tex"
    assert result(base, f"compare scores.csv {reports}")["comparisons"][0]["value"] == 0.75
    assert "<svg" in Path("r.html").read_text()
    assert all("75.0" in Path(name).read_text() for name in ("r.md", "r.tex"))
    run(base, "study new study.toml")
    assert "UNMET" in run(base, "study check study.toml", status=1).stdout


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("hf", f"run here/reviews.toml --model {DISTILBERT}"),
        ("lm-eval", "run lm-eval:arc_easy --model baseline:majority"),
        ("scan", "overlap here/reviews.toml ref.txt"),
        ("web", "annotate serve answers.csv --mode rate --port 0"),
        ("cluster", "run here/reviews.toml --model baseline:majority --scheduler 127.0.0.1:1"),
    ],
)
def test_a_missing_extra_prints_its_install_command(base, extra, line):
    run(base, "examples here")
    assert f'pip install ".[{extra}]"' in run(base, line, status=2).stderr


def test_the_full_install_runs_a_model_scans_and_serves(full):
    run(full, "examples here")
    models = f"--model baseline:majority --model {DISTILBERT}"
    assert result(full, f"run here/reviews.toml {models}")["comparisons"][0]["verdict"] == "better"
    write("items.csv", "text\nthe cat sat on the mat\nthe dog lay on the rug\n")
    assert result(full, "overlap items.csv ref.txt --min-words 4")["estimates"][0]["value"] == 0.5
    line = [full, "annotate", "serve", "answers.csv", "--mode=rate", "--port=0", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=ENV) as server:
        try:
            links = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")["links"]
            link = next(iter(links["raters"].values()))
            assert Rater(link).look().texts == ["Why?", "Because."]
            for file in ROOT.glob("src/howsure/annotation/static/*"):
                assert fetch(f"{link.partition('/r/')[0]}/static/{file.name}").status == 200
        finally:
            server.kill()
