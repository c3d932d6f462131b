"""Against the released commit itself, which git must have: its manual, and what it stores."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from pytest import approx

from tests.kit import ROOT, cli
from tests.manual import commands, commands_of_page, reply, run_in_order

pytestmark = pytest.mark.slow
RELEASES = ("2bf3a23",)
HELPS = "from tests.kit import COMMANDS; print(*(c.help for c in COMMANDS.values()), sep=chr(10))"
GSM8K = "gsm8k --data hub/openai/gsm8k/main/test-00000-of-00001.parquet --shots 0 --max-tokens 4"
STORING = (
    "run items.csv --model hf:ck/bert --labels yes,no --metric accuracy",
    "run items.csv --model chooser=hf:NAME --metric accuracy",
    f"run {GSM8K} --model local=hf:NAME --model SERVED --failed wrong",
    "run perplexity --data ref.de --model hf:NAME",
)


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    git = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    assert git.returncode == 0, git.stderr
    subprocess.run(["tar", "x"], cwd=folder, input=git.stdout, check=True)
    return folder


def pages_of(release):
    return [path.read_text() for path in (release / "README.md", *release.glob("docs/*.md"))]


def test_its_commands_run(release, prepared, server, sandbox, monkeypatch, tmp_path):
    as_released = {"cwd": release, "env": os.environ | {"PYTHONPATH": str(release / "src")}}
    helps = subprocess.check_output([sys.executable, "-c", HELPS], text=True, **as_released)
    in_help = commands(helps)
    pages = [lines for lines in (*map(commands_of_page, pages_of(release)), in_help) if lines]
    assert sum(map(len, pages)) > 90
    for number, lines in enumerate(pages):
        monkeypatch.chdir(shutil.copytree(prepared, tmp_path / str(number)))
        run_in_order(lines, server, monkeypatch)


def test_its_python_examples_print_an_interval(release, capsys):
    examples = re.findall(r"(?s)```python\n(import howsure.*?)```", "\n".join(pages_of(release)))
    assert len(examples) > 5
    for code in examples:
        exec(code, {})
        assert re.search(r"\[-?[\d.]+, [\d.]+\]", capsys.readouterr().out), code


@pytest.mark.parametrize("line", STORING)
def test_what_it_asked_of_local_and_served_models_is_not_asked_again(
    release, line, prepared, server
):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    server.script = reply
    words = [*shlex.split(line.replace("SERVED", server.spec)), "--out", "kept", "--json"]
    as_released = [word for word in words if word not in ("--failed", "wrong")]
    then = json.loads(cli(*as_released, env={"PYTHONPATH": str(release / "src")}).stdout)
    now = json.loads(cli(*words).stdout)
    assert [(run["computed"], run["reused"]) for run in now["runs"]] == [
        (0, run["computed"]) for run in then["runs"]
    ]
    assert now["estimates"][0]["value"] == approx(then["estimates"][0]["value"])
