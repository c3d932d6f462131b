"""The built-in back ends keep the contract, and each contract catches what it is there for."""

import importlib
import itertools
from pathlib import Path

import numpy as np
import pytest

import howsure
from howsure.models.registry import BACK_ENDS
from howsure.testing import check_metric, check_model
from tests import tiny
from tests.kit import write
from tests.servers import says


@pytest.mark.parametrize("prefix", BACK_ENDS.built_in)
def test_every_back_end_keeps_the_contract(prefix, server):
    server.script = lambda question, _: says(f"{question} again")
    write("echoing.py", "def echo(text):\n    return text\n")
    spec = {
        "hf": lambda: "hf:" + tiny.save("ck", tiny.model()),
        "openai": lambda: server.spec.removeprefix("m="),
        "python": lambda: "python:echoing:echo@1",
        "baseline": lambda: "baseline:majority",
    }[prefix]()
    assert "a finished run asks nothing again" in check_model(spec)


class Sound(howsure.LanguageModel):
    version = "1"

    def reply(self, request, decoding):
        return request.as_text()[-5:]

    def loglikelihood(self, context, continuation):
        return -0.1 * len(continuation), False


def generating(batches):
    return {"generate": lambda self, requests, decoding: batches(requests)}


COUNTER = itertools.count()


@pytest.mark.parametrize(
    ("members", "rule"),
    [
        ({"reply": lambda *_: str(next(COUNTER))}, "owes nothing to the other requests"),
        ({"reply": lambda *_: 1 / 0}, "does not fail"),
        (generating(lambda _: [[(0, {"prediction": "a"})]]), "answered once"),
        (generating(lambda r: [[(n, {"prediction": "ab"}) for n in range(len(r))]]), "stop string"),
        ({"loglikelihood": lambda *_: (0.5, False)}, "at most 0"),
        ({"loglikelihood": lambda _, __, text: (-1 / len(text), False)}, "longer continuation"),
        (
            {"loglikelihood": lambda _, __, t: (-len(t) - t.count("d"), True)},
            "at most one is greedy",
        ),
        ({"fingerprint": lambda _: str(next(COUNTER))}, "one fingerprint"),
        ({"identity": lambda _: {"weights": object()}}, "JSON"),
    ],
)
def test_a_faulty_model_is_caught(members, rule):
    assert len(check_model(Sound())) == 20
    with pytest.raises(AssertionError, match=rule):
        check_model(type("Faulty", (Sound,), members)())


class Lengths(howsure.Metric):
    def measure(self, predictions, references):
        return np.array([[len(text or ""), 1] for text in predictions], dtype=float)

    def statistic(self, rows):
        return howsure.Statistic(len(rows), lambda sums: sums[:, 0] / sums[:, 1], rows)


def measuring(change):
    return {"measure": lambda self, *both: change(Lengths.measure(self, *both))}


@pytest.mark.parametrize(
    ("members", "keys", "rule"),
    [
        (measuring(lambda rows: rows * np.nan), {}, "rows are finite"),
        (measuring(lambda rows: rows + [next(COUNTER), 0]), {}, "same value twice"),  # noqa: RUF005
        (measuring(lambda rows: rows.cumsum(axis=0)), {}, "order of items"),
        (measuring(lambda rows: rows / [rows[:, 0].sum(), 1]), {}, "whole weights"),
        ({}, {"bounds": (0, 1)}, "within its bounds"),
        ({}, {"higher_is_better": False}, "missing prediction never helps"),
    ],
)
def test_a_faulty_metric_is_caught(members, keys, rule):
    assert len(check_metric(Lengths(name="lengths"))) == 9
    with pytest.raises(AssertionError, match=rule):
        check_metric(type("Faulty", (Lengths,), members)(name="lengths", **keys))


def test_a_back_end_that_passes_over_a_request_leaves_the_run_unfinished():
    model = type(
        "Lazy", (Sound,), generating(lambda _: (b for b in [[(0, {"prediction": "a"})]]))
    )()
    result = howsure.run(
        write("t.csv", "prompt,reference\na,a\nb,b\n"), model=model, metric="exact_match"
    )
    assert (result.complete, result.estimates) == (False, ())
    assert "gave no output" in result.notes[0].message


ECHO = "prompt,reference\na,a\nb,b\n"


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        (lambda _: [(0, {"prediction": "a"})], "yield lists of"),
        (lambda _: [[{"prediction": "a"}]], "yield lists of"),
        (lambda _: [[(0, "a")]], "yield lists of"),
        (lambda _: [[(2, {"prediction": "a"})]], "yield lists of"),
        (lambda _: [[(0, {"text": "a"})]], "yield lists of"),
        (lambda _: [[(0, {"prediction": object()})]], "generate failed: TypeError"),
        (lambda _: 1 / 0, "generate failed: ZeroDivisionError"),
    ],
)
def test_a_run_refuses_what_is_no_batch_of_outputs(batches, message):
    model = type("Faulty", (Sound,), generating(batches))()
    with pytest.raises(howsure.HowsureError, match=message):
        howsure.run(write("t.csv", ECHO), model=model, metric="exact_match")


@pytest.mark.parametrize("pair", [(3.0, False), (True, -2.0)])
def test_a_run_refuses_an_impossible_loglikelihood(pair):
    model = type("Faulty", (Sound,), {"loglikelihood": lambda *_: pair})()
    with pytest.raises(howsure.HowsureError, match="above 0"):
        howsure.run(write("t.csv", ECHO + "c,a\nd,b\n"), model=model)


CONSTANT = """
import os, howsure
class Constant(howsure.LanguageModel):
    version = "1"
    def __init__(self, text):
        self.text = text
    def reply(self, request, decoding):
        return os.environ.get("REPLY", self.text)
model = Constant("a")
"""


def test_a_model_made_otherwise_or_of_another_version_gets_no_stored_outputs(monkeypatch):
    monkeypatch.syspath_prepend(Path(write("constant.py", CONSTANT)).absolute().parent)
    constant = importlib.import_module("constant").Constant

    def computed(model):
        result = howsure.run(write("t.csv", ECHO), model=model, metric="exact_match")
        return result.extra["runs"][0]["computed"], result.estimates[0].value

    assert [computed(constant(text)) for text in "aac"] == [(2, 0.5), (0, 0.5), (2, 0)]
    assert computed("python:constant:model@2") == (2, 0.5)
    monkeypatch.setenv("REPLY", "c")
    assert [computed(f"python:constant:model@{n}") for n in (2, 3)] == [(0, 0.5), (2, 0)]
