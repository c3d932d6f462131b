import numpy as np
import pytest

import howsure
from howsure import HowsureError
from howsure.models.hf import loading
from tests import tiny
from tests.kit import write
from tests.models.hf.random_models import causal, tokenizer
from tests.servers import echo_task


@pytest.fixture
def loads(monkeypatch):
    """The checkpoints that were loaded, in order."""
    seen, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda c, *more: seen.append(c.source) or load(c, *more))
    return seen


@pytest.fixture
def quiz():
    for part in (causal(), tokenizer()):
        part.save_pretrained("lm")
    rows = "".join(f"{text},{text}\n" for text in tiny.sentences(6))
    return write("quiz.csv", f"question,reference\n{rows}")


def systems(result):
    return [run["system"] for run in result.extra.get("runs") or result.extra["dry_run"]]


def test_a_grid_sends_each_combination(server):
    vary = ["temperature=0,0.5", "system=\"Be brief, please.\",Don't stop,It's fine"]
    result = howsure.run(echo_task(2), model=server.spec, vary=vary)
    sent = {(body["temperature"], body["messages"][0]["content"]) for body in server.bodies}
    texts = ("Be brief, please.", "Don't stop", "It's fine")
    assert sent == {(temperature, text) for temperature in (0, 0.5) for text in texts}
    assert systems(result)[:2] == [f"m(temperature=0)/system={text}" for text in texts[:2]]


def test_python_values_equal_the_command_lines(server):
    task = echo_task(2)
    written = howsure.run(task, model=server.spec, vary=["max-tokens=4,8", 'stop=["a","b"],z'])
    asked = len(server.bodies)
    given = howsure.run(
        task,
        model=server.spec,
        vary={"max_tokens": list(np.array([4, 8])), "stop": [["a", "b"], "z"]},
    )
    assert systems(written) == systems(given)
    assert len(server.bodies) == asked == 8


def test_a_name_in_braces_and_a_model_that_has_no_such_setting(server):
    spec = server.spec.replace("@", "-{size}@")
    howsure.run(echo_task(1), model=spec, vary="size=1b,8b")
    assert [body["model"][-3:] for body in server.bodies] == ["-1b", "-8b"]
    both = howsure.run(
        "glue/sst2",
        data=tiny.sst2(),
        model=["baseline:majority", server.spec],
        vary="temperature=0,1",
        max_tokens=2,
        dry_run=True,
    )
    assert systems(both) == ["majority", "m(temperature=0)", "m(temperature=1)"]


def test_a_key_changes_one_of_a_tasks_own_prompts(server):
    data = write("sums.jsonl", '{"question": "1 and 1?", "answer": "#### 2"}\n')
    options = {"data": data, "model": server.spec, "shots": 0}
    howsure.run("gsm8k", prompt="direct", **options)
    howsure.run("gsm8k", prompt="direct", vary="system=A,B", **options)
    plain, *varied = (body["messages"] for body in server.bodies)
    assert [(messages[0]["content"], messages[-1]) for messages in varied] == [
        ("A", plain[-1]),
        ("B", plain[-1]),
    ]


def test_systems_with_the_same_weights_load_them_once(quiz, loads):
    vary = ["temperature=0,1", "max_length=64,100", "dtype=float32,bfloat16", "header=good,bad"]
    swept = howsure.run(quiz, model="hf:lm", vary=vary, max_tokens=3)
    assert (len(systems(swept)), loads) == (16, ["lm", "lm"])
    spec = "hf:lm(temperature=1, max_length=100, dtype=bfloat16)"
    alone = howsure.run(quiz, model=spec, prompt={"p": {"header": "bad"}}, max_tokens=3, out=None)
    first, last, own = (
        r.evidence[at].shown.outputs for r, at in ((swept, 0), (swept, -1), (alone, 0))
    )
    assert last == own != first


def test_pick_best_loads_shared_weights_once(quiz, loads):
    rows = "".join(f"{text},good\n" for text in tiny.sentences(100))
    write(quiz, f"question,reference\n{rows}")
    result = howsure.run(quiz, model="hf:lm", vary="header=cat,dog", max_tokens=1, pick_best=True)
    assert (result.extra["best"]["evaluations"] > 64, loads) == (True, ["lm"])


def test_step_finds_checkpoints_in_order_beside_seeds(loads):
    for step in (20, 100, 3):
        for seed in (1, 2):
            tiny.save(f"out/{seed}/checkpoint-{step}", tiny.model(seed=step + seed))
    tiny.save("out/1/checkpoint-best", tiny.model())
    options = {"data": tiny.sst2(), "model": "hf:out/{seed}/checkpoint-{step}"}
    result = howsure.run("glue/sst2", **options)
    assert [(e.system, e.repeats) for e in result.estimates] == [
        (f"out(step={step})", 2) for step in (3, 20, 100)
    ]
    assert len(loads) == 6
    assert systems(howsure.run("glue/sst2", vary="step=100", **options)) == ["out(step=100)"]


@pytest.mark.parametrize(
    ("model", "vary", "message"),
    [
        ("hf:lm", "temprature=0,1", "did you mean temperature"),
        ("hf:lm", "temperature", "write KEY=A,B"),
        ("hf:lm", "system=,Be brief", "empty value"),
        ("hf:lm", "temperature=0,0", "each of them once"),
        ("hf:lm", ["shots=0", "shots=1"], "twice"),
        ("hf:lm", "temperature=0,hot", "temperature is hot"),
        ("hf:lm(temperature=1)", "temperature=0,2", "so does --vary"),
        ("hf:lm", "step=1,2", r"needs \{step\}"),
        ("hf:lm-{step}", None, "no checkpoint at"),
        ("hf:lm", {"shots": range(20), "max_tokens": range(1, 21)}, "400 systems"),
        ("hf:lm", "worked=true,perhaps", "true or false"),
    ],
)
def test_refusals(quiz, model, vary, message):
    with pytest.raises(HowsureError, match=message):
        howsure.run(quiz, model=model, vary=vary)


def test_a_trainers_checkpoints_are_not_taken_for_seeds():
    for step in (25, 50):
        write(f"out/checkpoint-{step}/config.json", "{}")
    with pytest.raises(HowsureError, match=r"step of one training.*checkpoint-\{step\}"):
        howsure.run("glue/sst2", data=tiny.sst2(), model="hf:out/{seed}")
