"""No released name goes away, and a command and its function agree."""

import contextlib
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from howsure.cli.app import app
from howsure.web.server import Serving
from tests.compatibility import surface, tour
from tests.kit import COMMANDS


def test_every_released_name_is_there_and_every_new_one_is_listed(sandbox):
    now, released = surface.surface(), surface.released()
    now |= {line.replace("=)", ")") for line in now} & released  # it may gain a default
    assert sorted(released - now) == [], "programs rely on these: put them back"
    assert sorted(now - released) == [], "run python -m tests.compatibility.surface"


def test_the_tour_calls_every_command():
    assert {command for command, *_ in tour.TOUR} == COMMANDS.keys()


@pytest.mark.parametrize("call", tour.TOUR, ids=[command for command, *_ in tour.TOUR])
def test_a_command_prints_what_its_function_returns(call, sandbox, monkeypatch):
    monkeypatch.setattr(Serving, "wait", lambda _: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    texts = []
    for name, way in {
        "function": lambda: surface.called(*call).to_json(),
        "command": lambda: CliRunner().invoke(app, [*tour.words(*call), "--json"]).stdout,
    }.items():
        Path(name).mkdir()
        with contextlib.chdir(name):
            tour.prepare()
            texts.append(re.sub(r"127\.0\.0\.1:\d+", "", way()))
    assert json.loads(texts[0]) == json.loads(texts[1])
