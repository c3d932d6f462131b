"""Every command line of the README, the manual and `--help` runs, on small stand-ins."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests import workspace
from tests.kit import COMMANDS, ROOT, cli, write
from tests.manual import commands, commands_of_page, run_in_order

PAGES = {
    path.name: commands_of_page(path.read_text())
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
} | {"--help": commands("\n".join(command.help for command in COMMANDS.values()))}


@pytest.mark.parametrize("page", [name for name, lines in PAGES.items() if lines])
def test_the_commands_run_in_their_order(page, prepared, server, sandbox, monkeypatch):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    run_in_order(PAGES[page], server, monkeypatch)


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
