"""The viewer: its first page among many runs, and its filters on two large ones."""

import gzip
import json
import random
import subprocess
from contextlib import contextmanager

import httpx2
import numpy as np
import psutil

import howsure
from bench.measuring import BIN, DATA, Row, best_of, plain, timed
from bench.runs import RUNS, many_runs

ITEMS, REQUESTS, TOPICS = 100_000, 200, 20
SLOWEST, MOST_MB = 0.3, 500
WORDS = ("the", "apples", "per hour", "$", "Janet", "twice", "no such words", "<<", "7 days")


@contextmanager
def _viewing(folder):
    """A client of `howsure view`, and its process."""
    command = [BIN / "howsure", "view", folder, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        printed = b""
        while not printed.endswith(b"\n}\n"):
            printed += server.stdout.readline() or b"the viewer did not start\n}\n"
        url = json.loads(printed)["url"]
        try:
            with httpx2.Client(base_url=url, trust_env=False, timeout=600) as client:
                yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


def _get(client, path, **query):
    return client.get(path, params=query).raise_for_status().text


def first_page(folder):
    """The slowest of three new servers, each asked as soon as it has printed its address."""
    runs, times = many_runs(folder), []
    for _ in range(3):
        with _viewing(runs) as (client, _):
            seconds, page = timed(lambda client=client: _get(client, "/"))
            assert page.count('name="run"') == RUNS
            times.append(seconds)
    (listing,) = best_of(3, plain("howsure", "list", runs))
    yield Row(
        f"`view` of {RUNS} runs, the first page",
        f"{max(times):.3f} s",
        f"`list`: {listing:.3f} s",
        f"{max(times) / listing:.1f} times its time",
        "1 s",
        max(times) < 1,
    )


class _Solver(howsure.LanguageModel):
    """It replies with one of GSM8K's recorded solutions, so that the texts are of a real size."""

    version = "1"

    def __init__(self, name, solutions):
        self.name, self._solutions = name, solutions

    def reply(self, request, decoding):
        return self._solutions[request.as_text().partition("] ")[2]]


def _large_runs(folder):
    with gzip.open(DATA / "gsm8k/example_model_solutions.jsonl.gz", "rt") as lines:
        problems = list(map(json.loads, lines))
    rows = [
        {
            "prompt": f"[{number}] {problem['question']}",
            "reference": problem["ground_truth"].rpartition("A: ")[2].replace(",", ""),
            "topic": f"t{number % TOPICS}",
        }
        for number in range(ITEMS)
        for problem in [problems[number % len(problems)]]
    ]
    models = {
        name: _Solver(name, {each["question"]: each[key]["solution"] for each in problems})
        for name, key in (("old", "175b_finetuning"), ("new", "175b_verification"))
    }
    prompt = {"p": {"template": "{prompt}", "parser": "number"}}
    result = howsure.run(
        rows, model=models, prompt=prompt, metric="exact_match", by="topic", out=folder / "runs"
    )
    return result.comparisons[0]


def _query(rng):
    """Most have a kind; half a slice, a search or an order; and any may ask for a later page."""
    return {
        "only": rng.choice(("", "fixed", "broken", "both-wrong", "unparsed", "cut", "different")),
        "where": rng.choice(("", f"topic=t{rng.randrange(TOPICS)}")),
        "search": rng.choice(("", rng.choice(WORDS))),
        "sort": rng.choice(("", "", "gap", "score")),
        "page": rng.choice((1, 2, rng.randrange(1, 5000))),
    }


def filters(folder):
    gap, rng = _large_runs(folder), random.Random(0)
    picked = {"run": [f"{name}/{gap.task}" for name in ("old", "new")]}
    with _viewing(folder / "runs") as (client, server):
        opening, page = timed(lambda: _get(client, "/items", **picked))
        assert f"Fixed <b>{gap.details['system_only']:,}</b>" in page
        queries = [_query(rng) for _ in range(REQUESTS)]
        times = [timed(lambda q=q: _get(client, "/items", **picked, **q))[0] for q in queries]
        for path in ("/compare", "/cost", "/items.csv"):
            _get(client, path, **picked, only="broken")
        peak = _peak(server)
    (comparing,) = best_of(1, plain("howsure", "compare", folder / "runs"))
    slow = float(np.percentile(times, 95))
    yield Row(
        f"`view` of two runs of {ITEMS:,} items: a filter or a page, at the 95th percentile",
        f"{1000 * slow:.0f} ms",
        f"the median: {1000 * np.median(times):.0f} ms",
        f"the slowest: {1000 * max(times):.0f} ms",
        "300 ms",
        slow < SLOWEST,
    )
    yield Row("The same, memory", f"{peak:.0f} MB", "", "", f"{MOST_MB} MB", peak < MOST_MB)
    yield Row(
        "The same, opening them for the first time",
        f"{opening:.1f} s",
        f"`compare`: {comparing:.1f} s",
        f"{opening / comparing:.1f} times its time",
    )


def _peak(process):
    """In MB. Only Linux says it of a process that is running."""
    if not psutil.LINUX:
        return process.memory_info().rss / 2**20
    with open(f"/proc/{process.pid}/status") as lines:  # noqa: PTH123
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024
