"""Output that is redirected where the encoding is not UTF-8."""

import os
import subprocess
import sys

import pytest

import howsure
from tests import workspace
from tests.kit import COMMAND

SCORES = {"old": [0, 1] * 30, "新": [1, 1, 1, 0, 1, 1] * 10}


def printed(encoding, *command):
    env = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run(command, capture_output=True, env=env)
    return (done.stdout + done.stderr).decode(encoding)


def test_the_bars_keep_their_columns_and_a_name_is_spelled_out():
    workspace.table("scores.csv", **SCORES)
    drawn = howsure.compare("scores.csv").to_text().splitlines()
    (bar,) = (line for line in drawn if "●" in line and "old" in line)
    text = printed("cp1252", *COMMAND, "compare", "scores.csv")
    assert bar.translate(str.maketrans("├─●┤", "|-o|")) in text.splitlines()
    assert r"\u65b0 is better than old" in text


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_no_sign_of_ours_is_lost(encoding):
    workspace.table("steps.csv", step=range(4), accuracy=[0.5, 0.7, 0.71, 0.7], n=500)
    workspace.table(
        "paper.csv", system=list("abab"), task=list("ttuu"), accuracy=[0.5, 0.9, 0.9, 0.5], n=500
    )
    for line in ("compare steps.csv --x step", "compare paper.csv -v", "power --help"):
        text = printed(encoding, *COMMAND, *line.split())
        assert len(text) > 400, line
        assert "?" not in text, line
        assert "\\u" not in text.replace("\\x", "\\u"), line


def test_printing_a_result_from_python_does_not_fail():
    code = f"import howsure; print(howsure.compare({SCORES!a}))"
    assert "-o-" in printed("cp1252", sys.executable, "-c", code)
