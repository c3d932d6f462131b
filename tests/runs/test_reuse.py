"""No request is paid for twice. The server counts them."""

import json
import random
import shutil
import signal
import threading
import time
import zlib
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import howsure
from howsure.core.values import digest
from tests.kit import codes, note, only, started, write
from tests.servers import echo_task, error, hang, says

A, B = "Say {prompt}", "Repeat {prompt}"


def run(server, count=30, **options):
    options = {"model": server.spec, "metric": "exact_match", "prompt": A, **options}
    return howsure.run(echo_task(count), **options)


def test_a_second_prompt_pays_only_for_itself(server):
    run(server)
    run(server, prompt={"a": A, "b": B})
    assert len(server.bodies) == 60


def test_a_second_model_pays_only_for_itself(server):
    run(server, prompt={"a": A, "b": B})
    run(server, prompt={"a": A, "b": B}, model=[server.spec, f"openai:other@{server.url}"])
    assert Counter(body["model"] for body in server.bodies) == {"fake": 60, "other": 60}


def test_another_label_metric_or_copy_of_the_table_pays_nothing(server):
    run(server)
    renamed = run(server, model=f"new={server.model}")
    for result in (renamed, howsure.compare("runs/m", "runs/new")):
        assert "m/echo" in note(result, "borrowed-outputs")
    for metric in ("token_f1", "chrf", "accuracy"):
        prompt = {"p": {"template": A, "parser": "text"}}
        assert run(server, metric=metric, prompt=prompt).estimates[0].value == 1
    howsure.run(echo_task(30, "copy.csv"), model=server.spec, metric="exact_match", prompt=A)
    assert len(server.bodies) == 30


def test_a_whole_run_after_until_decided_pays_for_the_rest(server):
    server.script = lambda q, body: says(q if body["model"] == "fake" else "no")
    models = [server.spec, f"bad=openai:bad@{server.url}"]
    run(server, 100, model=models, until_decided=True)
    assert 0 < len(server.bodies) < 200
    whole = run(server, 100, model=models)
    assert (len(server.bodies), only(whole.comparisons).n) == (200, 100)
    together = howsure.compare("runs")
    assert only(together.comparisons).n == 100
    assert "stopped early is left out" in note(together, "dropped-source")


def test_a_dry_run_counts_what_can_be_borrowed_and_writes_nothing(server):
    run(server)
    before = sorted(Path("runs").rglob("*"))
    planned = run(server, prompt={"a": A, "b": B}, dry_run=True).extra["dry_run"]
    assert [(job["requests"], job["stored"]) for job in planned] == [(0, 30), (30, 0)]
    assert sorted(Path("runs").rglob("*")) == before


def test_a_folder_that_borrowed_is_whole_on_its_own(server):
    run(server)
    run(server, model=f"new={server.model}")
    shutil.copytree("runs/new", "elsewhere/new")
    shutil.rmtree("runs")
    outputs = pd.read_json("elsewhere/new/echo/outputs.jsonl", lines=True)
    assert sorted(o["prediction"] for o in outputs["output"]) == sorted(f"q{n}" for n in range(30))
    assert run(server, model=f"new={server.model}", out="elsewhere").complete
    assert len(server.bodies) == 30


@pytest.mark.parametrize(
    "other",
    ["(reasoning_effort=low)", '(extra_body={"top_k": 3})', "(max_tokens=7)", "(chat=false)"],
)
def test_a_setting_that_may_change_a_reply_borrows_nothing(server, other):
    run(server)
    run(server, model=f"m={server.model}{other}")
    assert len(server.bodies) == 60


def test_closures_of_one_name_and_version_do_not_share_outputs():
    def saying(word):
        def model(_):
            return word

        model.version = "1"
        return model

    table = write("t.csv", "prompt,reference\na,yes\nb,yes\n")
    howsure.run(table, model={"first": saying("yes")}, metric="exact_match")
    found = howsure.run(table, model={"second": saying("no")}, metric="exact_match")
    assert found.estimates[0].value == 0


def test_judges_borrow_across_labels_and_tasks(server):
    server.script = lambda *_: says("[[7]]")
    rows = "".join(f"{n},question {n},answer {n}\n" for n in range(10))
    outputs = write("old.csv", f"item,prompt,prediction\n{rows}")
    howsure.judge_rate(outputs, judge=server.spec)
    shutil.move("runs/judge-rate", "runs/kept")
    assert howsure.judge_rate(outputs, judge=f"j={server.model}").estimates[0].value == 7
    assert len(server.bodies) == 10


@pytest.mark.parametrize("again", [{"fresh": True}, {}])
def test_an_interrupted_refresh_resumes_and_uses_no_old_output(server, again):
    server.script = lambda *_: says("old")
    run(server)
    spent = error(402)
    server.script = lambda q, _: says(q) if len(server.bodies) <= 42 else spent
    assert not run(server, fresh=True, concurrency=1).complete
    server.script, before = lambda q, _: says(q), len(server.bodies)
    resumed = run(server, **again)
    assert (len(server.bodies) - before, resumed.estimates[0].value) == (18, 1)
    assert "resumed-refresh" in codes(resumed)
    assert run(server).estimates[0].value == 1
    run(server, fresh=True)
    assert len(server.bodies) - before == 18 + 30


def test_a_refresh_of_a_sample_is_not_mixed_in_silence(server):
    run(server)
    run(server, fresh=True, limit=10)
    assert "mixed-outputs" in codes(run(server))
    assert "mixed-outputs" in codes(howsure.compare("runs"))
    assert len(server.bodies) == 40


def test_a_refresh_ends_with_any_command_that_covers_it(server):
    server.script = lambda *_: error(402)
    run(server, fresh=True, limit=20)
    server.script = lambda q, _: says(q)
    noted = ["resumed-refresh" in codes(run(server, limit=limit)) for limit in (5, 30, 30)]
    assert noted == [True, True, False]


def test_a_refresh_asks_in_each_repeat():
    calls = []
    model = howsure.function(lambda text: calls.append(text) or text, version="1")
    howsure.run(echo_task(10), model=model, metric="exact_match", repeats=3, fresh=True)
    assert len(calls) == 30


def as_first_released(folder, task_type):
    """Its rows had no time, label or scope, and their keys hashed the type of task."""
    path = Path(folder, "outputs.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    items = {i.id: i for i in howsure.read_run(folder).items}
    for row in rows:
        row["key"] = digest([row["model"], task_type, items[row["item"]].inputs])
    kept = ("item", "repeat", "model", "key", "output")
    path.write_text("".join(json.dumps({k: row[k] for k in kept}) + "\n" for row in rows))


CLOSURES = """
def saying(word):
    def model(_):
        return word
    model.version = "1"
    return model

yes, no = saying("yes"), saying("no")
"""


def test_the_first_release_s_outputs_are_not_lent_to_another_closure():
    write("closures.py", CLOSURES)
    table = write("t.csv", "prompt,reference\na,yes\nb,yes\n")
    howsure.run(table, model="python:closures:yes", metric="exact_match")
    as_first_released("runs/yes/t", "answer")
    found = howsure.run(table, model="python:closures:no", metric="exact_match")
    assert found.estimates[0].value == 0


def test_the_first_release_s_outputs_outrank_a_lender_s(monkeypatch):
    write("changing.py", "import os\ndef model(_): return os.environ['WORD']\nmodel.version = 1")
    table = write("t.csv", "text,label\na,yes\nb,yes\nc,yes\nd,no\n")
    monkeypatch.setenv("WORD", "yes")
    howsure.run(table, model="before=python:changing:model")
    as_first_released("runs/before/t", "classify")
    monkeypatch.setenv("WORD", "no")
    howsure.run(table, model="after=python:changing:model", fresh=True)
    both = howsure.run(table, model=[f"{n}=python:changing:model" for n in ("before", "after")])
    assert [estimate.value for estimate in both.estimates] == [0.75, 0.25]


class Killer:
    """Answers by the request alone, and signals a process at its nth request."""

    def __init__(self):
        self.finished, self.lock, self.process = Counter(), threading.Lock(), None

    def arm(self, process, number, after):
        self.process, self.signal, self.left = process, number, after

    def __call__(self, question, body):
        if self.process:
            with self.lock:
                self.left -= 1
                left = self.left
            if left == 0:
                time.sleep(1 if self.signal == signal.SIGKILL else 0)  # for the others to land
                self.process.send_signal(self.signal)
            if left <= 0 and self.signal == signal.SIGKILL:
                return hang
        request = json.dumps(body, sort_keys=True)
        self.finished[request] += 1
        return says(question if zlib.crc32(request.encode()) % 3 else "no")


@pytest.mark.parametrize("seed", range(3))
def test_random_commands_and_kills_send_nothing_twice_and_end_as_a_clean_run(server, seed):
    draw, killer = random.Random(seed), Killer()
    server.script, table, kills = killer, echo_task(24), 0
    prompts = [
        write(f"{name}.toml", f'template = "{name} {{prompt}}"\nparser = "line"\n')
        for name in "abc"
    ]
    results = []
    for _ in range(12):
        names = draw.sample(["x", "y", "z"], draw.randint(1, 2))
        options = {
            "model": [f"{name}{draw.randint(1, 2)}=openai:{name}@{server.url}" for name in names],
            "prompt": draw.sample(prompts, draw.randint(1, 2)),
            "metric": [draw.choice(["exact_match", "token_f1", "chrf"])],
            "limit": draw.choice([6, 12, 24]),
            "samples": draw.choice([1, 1, 2, 3]),
            "seed": draw.randint(0, 1),
        }
        if draw.random() < 0.5:
            words = [
                word
                for name, values in options.items()
                for value in (values if isinstance(values, list) else [values])
                for word in (f"--{name}", value)
            ]
            with started("run", table, *words) as process:
                number = draw.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                killer.arm(process, number, after=draw.randint(2, 10))
                process.communicate(timeout=120)
            killer.process, kills = None, kills + (process.returncode != 0)
        if draw.random() < 0.8:
            results.append((options, howsure.run(table, **options)))
    assert kills > 0
    assert set(killer.finished.values()) == {1}
    for options, result in results:
        assert result.estimates == howsure.run(table, **options, out=None).estimates
