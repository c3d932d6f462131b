"""Stored runs: many samples, many runs, and long replies."""

import json
import multiprocessing
import os
import shutil
import socket
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import howsure
from bench.growth import MOST
from bench.measuring import Row, best_of, command, plain, timed

ITEMS, RUNS = 200, 500
REPLIES, REPLY_SIZE, MOST_MB = 10_000, 100_000, 1000


def _table(folder, size):
    path = folder / "sums.csv"
    path.write_text("prompt,reference\n" + "".join(f"{n} + 1,{n + 1}\n" for n in range(size)))
    return path


def _adds(prompt):
    return f"The answer is {int(prompt.split()[0]) + 1}."


_adds.version = "1"
_ADDING = {"metric": "exact_match", "prompt": {"p": {"template": "{prompt}", "parser": "number"}}}


def samples(folder):
    """In one process, so that starting up hides none of the growth."""
    table = _table(folder, ITEMS)

    def run(size):
        result = howsure.run(table, model=_adds, samples=size, out=folder / str(size), **_ADDING)
        return result.extra["runs"][0]["reused"]

    for size in (20, 200):
        run(size)
        assert run(size) == ITEMS * size
    few, many = best_of(5, partial(run, 20), partial(run, 200))
    yield Row(
        f"A stored run of {ITEMS} items, 200 samples",
        f"{many:.2f} s",
        f"20 samples: {few:.2f} s",
        f"{many / few:.1f}×",
        f"{MOST}× at most",
        many / few <= MOST,
    )


def many_runs(folder):
    howsure.run(_table(folder, 1000), model={"m0": _adds}, out=folder / "runs", **_ADDING)
    for number in range(1, RUNS):
        shutil.copytree(folder / "runs/m0", folder / f"runs/m{number}")
    return folder / "runs"


def listing(folder):
    many_runs(folder)
    listed = command("howsure", "list", folder / "runs", "--json")[0]
    assert len(json.loads(listed)["runs"]) == RUNS
    ours, start = best_of(7, plain("howsure", "list", folder / "runs"), plain("howsure", "--help"))
    yield Row(
        f"`list` of {RUNS} runs",
        f"{ours:.3f} s",
        f"`--help`: {start:.3f} s",
        f"{ours / start:.1f}×",
        "10× at most",
        ours / start <= 10,
    )


class _Wordy(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = "Let me think. " * (REPLY_SIZE // 14) + _adds(body["messages"][-1]["content"])
        reply = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("Content-Length", str(len(content := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _serve(listener):
    server = ThreadingHTTPServer(listener.getsockname(), _Wordy, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()


def long_replies(folder):
    """Each reply is at first its own prediction, which is the most to hold, and is wrong."""
    os.environ.update(NO_PROXY="127.0.0.1", OPENAI_API_KEY="none")
    (folder / "prompt.toml").write_text('template = "{prompt}"\nparser = "text"\n')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listener,), daemon=True
        )
        server.start()
        model = f"m=openai:wordy@http://127.0.0.1:{listener.getsockname()[1]}/v1"
        run = "run", _table(folder, REPLIES), "--model", model, "--prompt", folder / "prompt.toml"
        run += "--metric", "exact_match", "--out", folder / "runs"
        for work, words in {
            f"{REPLIES:,} replies of {REPLY_SIZE // 1000} KB, stored and graded": run,
            "The same, resumed": run,
            "The same, with another parser": ("score", folder / "runs", "--parser", r"is (\d+)"),
        }.items():
            seconds, (printed, peak) = timed(partial(command, "howsure", *words, "--json"))
            assert json.loads(printed)["estimates"][0]["value"] == ("--parser" in words)
            yield Row(work, f"{seconds:.0f} s, {peak:,.0f} MB", "", "", "1 GB", peak < MOST_MB)
        server.terminate()
