"""Every command line of the README, the manual and `--help` runs, on small stand-ins."""

import contextlib
import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from howsure.cli.app import app
from howsure.web.server import Serving
from tests import workspace
from tests.annotation.raters import raters
from tests.kit import COMMANDS, ROOT, cli, write
from tests.servers import says

LINE = re.compile(r"^ *(?:\$ )?howsure ([a-z].*?)(?:  +#.*)?$|`howsure ([^`]+)`", re.MULTILINE)
BLOCKS = re.compile(r"```\n.*?```|`howsure [^`]+`", re.DOTALL)


def commands(text):
    lines = (first or second for first, second in LINE.findall(text))
    return [line for line in lines if line not in COMMANDS or line in ("tasks", "examples")]


PAGES = {
    path.name: commands(
        "\n".join(BLOCKS.findall(re.sub(r"(?s)```\w+\n.*?```", "", path.read_text())))
    )
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
} | {"--help": commands("\n".join(command.help for command in COMMANDS.values()))}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        workspace.serve_hub(patch, folder / "hub")
        workspace.checkpoints()
        workspace.files()
    return folder


def reply(_, body):
    asked = str(body.get("messages"))
    verdict = "[[A]]" if "[[A]]" in asked else "[[yes]]" if "[[yes]]" in asked else "[[7]]"
    return says(verdict if "[[" in asked else "A" if "one of" in asked else "1. Is it short?")


def vote(serving):
    is_pairwise = serving.extra.get("links", {}).get("mode") == "pairwise"
    for rater in raters(serving) if is_pairwise else ():
        rater.work(lambda texts: "a" if texts[1].startswith(("new", "right")) else "b")


def fill_in_sheet(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    label = {"winner": "a"} if "winner" in rows[0] else {list(rows[0])[-1]: "yes"}
    workspace.table(name, **{key: [row[key] for row in rows] for key in rows[0]} | label)


@pytest.mark.parametrize("page", [name for name, lines in PAGES.items() if lines])
def test_the_commands_run_in_their_order(page, prepared, server, sandbox, monkeypatch):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    workspace.serve_hub(monkeypatch, Path("hub").absolute())
    address, server.script = server.spec.partition("@")[2], reply
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    monkeypatch.setenv("LOCAL_KEY", "none")
    monkeypatch.setattr(Serving, "wait", vote)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    if any("lm-eval:" in line for line in PAGES[page]):
        workspace.serve_harness(monkeypatch, (ROOT / "docs/lm-eval.md").read_text())
    for line in PAGES[page]:
        words = shlex.split(re.sub(r"@(URL|http://localhost\S+)", f"@{address}", line))
        if "--scheduler" in words:  # tests/parallel has a real cluster
            COMMANDS[words[0]].make_context(words[0], words[1:])
            continue
        if words[:2] in (["judge", "sample"], ["annotate", "export"]) and "--export" in words:
            Path(words[words.index("--export") + 1]).unlink(missing_ok=True)
        words += ["--port", "0", "--min-seconds", "0"] * (words[:2] == ["annotate", "serve"])
        words += ["--port", "0"] * (words[0] == "view")
        words += ["--max-tokens", "4"] * (
            words[0] == "run"
            and words[1] in ("gsm8k", "humaneval", "quiz.csv", "suite/base", "support.toml")
        )
        words += ["--failed", "wrong"] * (words[:2] == ["run", "support.toml"])  # it may be mute
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        has_gate = {"--fail-on", "--fail-under", "--min-agreement", "check"} & set(words)
        assert done.exit_code in ((0, 1) if has_gate else (0,)), (line, done.output[-600:])
        assert done.stdout.strip(), line
        if words[:2] == ["judge", "sample"]:
            fill_in_sheet(words[-1])
        elif words[:2] == ["study", "new"]:
            workspace.fill_in_study()


def test_the_steps_of_the_job_for_github_actions():
    text = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())[1]
    _, running, comparing, summing = (
        step["run"] for step in yaml.safe_load(text)["jobs"]["compare"]["steps"] if "run" in step
    )
    workspace.table("branch/evals/cases.csv", id=workspace.IDS, prompt=range(workspace.N))
    write("branch/evals/support.toml", 'data = "cases.csv"\nchecks = {json = true}')
    write("main/app.py", "def answer(text):\n    return text")
    write("branch/app.py", "def answer(text):\n    return text if int(text) < 12 else 'Sure!'")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    statuses = [
        subprocess.run(["bash", "-e", "-c", step], env=env, capture_output=True).returncode
        for step in (running, comparing, summing)
    ]
    assert statuses == [0, 1, 0]
    assert "| q12 | json | the reply is not JSON" in Path("summary.md").read_text()


def follow_tutorial():
    """Each command, what it prints, and what the page says that it prints."""
    page = (ROOT / "docs/tutorial.md").read_text()
    assert workspace.save_modules(page) == []
    steps = re.findall(r"```console\n\$ howsure (.*?[^\\])\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("$ howsure") > 5
    for line, shown in steps:
        done = cli(*shlex.split(line.replace("\\\n", "")), env={"COLUMNS": "80"})
        assert done.returncode == 0, (line, done.stderr)
        yield line, done.stdout, shown
    assert Path("report.html").is_file()


def test_the_tutorial_runs_and_prints_what_it_shows_up_to_the_first_download(prepared):
    for name in workspace.TUTORIAL_MODELS:
        shutil.copytree(prepared / name, name)
    stand_ins = False
    for line, printed, shown in follow_tutorial():
        if stand_ins := stand_ins or "hf:" in line:
            assert printed.split()[0] == shown.split()[0], line
        else:
            assert printed == shown, line


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows_with_the_real_models():
    for line, printed, shown in follow_tutorial():
        assert printed == shown, line


def test_the_manual_has_commands():
    assert sum(map(len, PAGES.values())) > 70
