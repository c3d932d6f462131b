"""A real scheduler and two workers on loopback, one of which is killed midway."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from howsure.contamination.ngrams import NgramSearch
from howsure.parallel import dask_cluster as howsure_cluster
from tests import tiny
from tests.bridge.kit import number_in
from tests.bridge.kit import task as harness_task
from tests.contamination.plain import sentence
from tests.kit import codes, write
from tests.servers import echo_task, error, says

MODEL = """
import os, pathlib, time
with pathlib.Path({log!r}).open("a") as log:  # as if this loaded the weights
    print("loaded", os.getpid(), file=log)

def answer(text):
    time.sleep(0.02)
    with pathlib.Path({log!r}).open("a") as log:
        print("asked", os.getpid(), file=log)
    return {answer}
answer.version = {answer!r}
"""


class Cluster:
    """Its processes start in a folder of their own, as they would on other machines."""

    def __init__(self, folder):
        self.folder, self.file, self.workers = folder, folder / "scheduler.json", []
        self.scheduler = self.start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")

    def start(self, *arguments):
        line = [
            Path(sys.executable).with_name("dask"),
            *arguments,
            "--host=127.0.0.1",
            "--no-dashboard",
        ]
        env = {**os.environ, "DASK_TEMPORARY_DIRECTORY": str(self.folder), "NO_PROXY": "127.0.0.1"}
        return subprocess.Popen(
            [*line, f"--scheduler-file={self.file}"],
            cwd=self.folder,
            env=env,
            stderr=subprocess.DEVNULL,
        )

    def with_two_workers(self):
        from distributed import Client

        alive = [worker for worker in self.workers if worker.poll() is None]
        options = (
            "--nthreads=1",
            "--no-nanny",
            "--memory-limit=0",
            "--dashboard-address=127.0.0.1:0",
        )
        self.workers = alive + [self.start("worker", *options) for _ in range(2 - len(alive))]
        with Client(scheduler_file=str(self.file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        return json.loads(self.file.read_text())["address"]

    def killing(self, call, process=None):
        """A progress function that kills a worker on that call."""
        calls = []

        def progress(*_):
            calls.append(1)
            if len(calls) == call:
                (victim := process or self.workers[0]).kill()
                victim.wait()

        return progress

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    running = Cluster(tmp_path_factory.mktemp("cluster"))
    yield running
    running.stop()


@pytest.fixture
def task():
    rows = (f"{at},{sentence(at)},{at % 3 // 2}\n" for at in range(200))
    return write("t.csv", "id,text,label\n" + "".join(rows))


def test_the_scan_is_the_same_as_on_one_machine(cluster, task, monkeypatch):
    monkeypatch.setattr(NgramSearch, "piece_bytes", 5000)
    lines = (sentence(at // 10 if at % 30 == 0 else f"o{at}", 15 + at % 7) for at in range(2000))
    corpus = write("c.jsonl", "\n".join(json.dumps({"text": line}) for line in lines))
    here = howsure.overlap(task, corpus, out=None)
    there = howsure.overlap(
        task, corpus, scheduler=cluster.with_two_workers(), progress=cluster.killing(20)
    )
    assert cluster.workers[0].poll() is not None
    assert (there.extra["matches"], there.estimates) == (here.extra["matches"], here.estimates)
    assert (len(here.extra["matches"]), there.complete) == (67, True)


def test_the_run_is_the_same_and_each_worker_loads_the_model_once(cluster, task):
    def run(answer, **options):
        sys.modules.pop("own_model", None)
        write("own_model.py", MODEL.format(log=str(Path("log").absolute()), answer=answer))
        return howsure.run(task, model="python:own_model:answer", **options)

    address = cluster.with_two_workers()
    there = run("len(text) % 3 // 2", scheduler=address, progress=cluster.killing(4))
    log = [line.split() for line in Path("log").read_text().splitlines()]
    workers = sorted(worker.pid for worker in cluster.workers)
    assert sorted(int(pid) for event, pid in log if event == "loaded") == sorted(
        [os.getpid(), *workers]
    )
    assert sorted({int(pid) for event, pid in log if event == "asked"}) == workers
    assert len(Path("runs/answer/t/outputs.jsonl").read_text().splitlines()) == 200
    assert run("len(text) % 3 // 2", out="here").estimates == there.estimates
    assert (
        Path("runs/answer/t/scores.jsonl").read_text()
        == Path("here/answer/t/scores.jsonl").read_text()
    )
    assert run("len(text) % 3 // 2").extra["runs"][0]["reused"] == 200
    edited = run("1", scheduler=address, limit=9, out=None)  # the worker had the old code
    assert edited.estimates == run("1", limit=9, out=None).estimates


def test_checkpoints_and_prompts_go_to_the_workers(cluster, server, monkeypatch):
    address, data = cluster.with_two_workers(), tiny.sst2()
    tiny.save("ck", tiny.model())
    models = ["hf:ck", "baseline:majority"]
    here, there = (
        howsure.run("glue/sst2", data=data, model=models, scheduler=s, out=None)
        for s in (None, address)
    )
    assert there.estimates == here.estimates

    server.script = lambda *_: says("positive")
    asked = howsure.run("glue/sst2", data=data, model=server.spec, scheduler=address)
    assert (asked.estimates[0].value, asked.complete) == (13 / 40, True)


def test_a_task_of_the_harness_goes_to_the_workers(cluster, server, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("datasets").absolute())
    server.script = lambda word, _: says(f"{number_in(word) % 10 + 1}\nmore")
    result = howsure.run(harness_task(), model=server.spec, scheduler=cluster.with_two_workers())
    assert (result.estimates[0].value, len(server.bodies)) == (0.25, 40)


def test_no_paid_reply_is_lost_to_a_cap_or_to_spent_credit(cluster, server):
    options = {"metric": "exact_match", "scheduler": cluster.with_two_workers()}
    model = f"{server.spec}(price=[100000, 0])"  # 1 for each request
    capped = howsure.run(echo_task(400), model=model, max_cost=10, **options)
    assert (capped.extra["runs"][0]["spent"], len(server.bodies)) == (10, 10)
    server.script = lambda q, _: says(q) if len(server.bodies) <= 70 else error(402)
    assert not howsure.run(echo_task(400), model=model, concurrency=1, **options).complete
    server.script = lambda q, _: says(q)
    assert howsure.run(echo_task(400), model=model, **options).extra["runs"][0]["reused"] in (
        69,
        70,
    )


def test_a_lost_scheduler_leaves_a_run_that_resumes(tmp_path, task, monkeypatch):
    monkeypatch.setattr(howsure_cluster, "CONNECT_SECONDS", 2)
    own = Cluster(tmp_path)
    try:
        address = own.with_two_workers()
        model = howsure.function(lambda _: time.sleep(0.02) or 1, version="1")
        stopped = howsure.run(
            task, model=model, scheduler=address, progress=own.killing(3, own.scheduler)
        )
    finally:
        own.stop()
    assert (stopped.complete, "incomplete" in codes(stopped)) == (False, True)
    with pytest.raises(HowsureError, match="cannot reach a Dask scheduler"):
        howsure.run(task, model=model, scheduler=address)
    assert 0 < howsure.run(task, model=model).extra["runs"][0]["reused"] < 200
