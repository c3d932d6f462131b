"""Finding the command lines in a manual, and running them on the files of `workspace.py`."""

import contextlib
import csv
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from howsure.cli.app import app
from howsure.web.server import Serving
from tests import workspace
from tests.annotation.raters import raters
from tests.kit import COMMANDS, ROOT
from tests.servers import says

LINE = re.compile(r"^ *(?:\$ )?howsure ([a-z].*?)(?:  +#.*)?$|`howsure ([^`]+)`", re.MULTILINE)
BLOCKS = re.compile(r"```\n.*?```|`howsure [^`]+`", re.DOTALL)


def commands(text):
    lines = (first or second for first, second in LINE.findall(text))
    return [line for line in lines if line not in COMMANDS or line in ("tasks", "examples")]


def commands_of_page(text):
    return commands("\n".join(BLOCKS.findall(re.sub(r"(?s)```\w+\n.*?```", "", text))))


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


def run_in_order(lines, server, monkeypatch):
    workspace.serve_hub(monkeypatch, Path("hub").absolute())
    address, server.script = server.spec.partition("@")[2], reply
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    monkeypatch.setenv("LOCAL_KEY", "none")
    monkeypatch.setattr(Serving, "wait", vote)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    if any("lm-eval:" in line for line in lines):
        workspace.serve_harness(monkeypatch, (ROOT / "docs/lm-eval.md").read_text())
    for line in lines:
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
            and Path(words[1]).name in ("gsm8k", "humaneval", "quiz.csv", "base", "support.toml")
        )
        if words[0] == "run" and words[1].endswith("support.toml"):
            words += ["--failed", "wrong"]  # the stand-in may be mute
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        has_gate = {"--fail-on", "--fail-under", "--min-agreement", "check"} & set(words)
        assert done.exit_code in ((0, 1) if has_gate else (0,)), (line, done.output[-600:])
        assert done.stdout.strip(), line
        if words[:2] == ["judge", "sample"]:
            fill_in_sheet(words[-1])
        elif words[:2] == ["study", "new"]:
            workspace.fill_in_study()
