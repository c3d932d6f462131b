"""Fifty raters who vote without pause, on a server that already holds 100,000 votes."""

import asyncio
import json
import re
import subprocess
import time
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np

import howsure
from bench.measuring import BIN, Row
from howsure.annotation import raters
from howsure.annotation.assignment import Assigner, Vote
from howsure.annotation.database import Database

RATERS, STORED, EACH = 50, 100_000, 100
MARKDOWN = (
    "\n\n## A step\n\nSome **bold** words, and `code`. " + "More words. " * 12 + "\n\n- One\n- Two"
)
MARKDOWN *= 4


def _fill(path, stored, texts):
    """Each answer is one of `texts`, with its item's number."""
    items = [str(at) for at in range((stored + 2 * RATERS * EACH) // 3)]
    outputs = {
        name: {
            "item": items,
            "prompt": ["word " * 50] * len(items),
            "prediction": [text + item for item in items],
        }
        for name, text in zip(("llama-3", "qwen-2"), texts, strict=True)
    }
    howsure.annotate_serve(outputs, db=path, port=0, rater=list(map(str, range(RATERS)))).stop()
    cast_votes(path, stored)


def cast_votes(path, number):
    with closing(Database.open(path)) as db:
        db.run("PRAGMA synchronous = OFF")
        db.run("UPDATE raters SET started = 1")
        assigner, tokens = Assigner(db), [rater["token"] for rater in raters.everyone(db)]
        for at in range(number):
            rater = raters.with_token(db, tokens[at % len(tokens)])
            assigner.take(rater, Vote(assigner.next_turn(rater)["key"], 0, ["ab"[at % 7 % 2]]))


async def _rate(link):
    """For each vote, the seconds until it is acknowledged, and until the next page is there."""
    parts = urlsplit(link)
    reader, writer = await asyncio.open_connection("127.0.0.1", parts.port)

    async def request(method, path, status, body=""):
        head = f"{method} {path} HTTP/1.1\r\nHost: {parts.netloc}\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        reply = await reader.readuntil(b"\r\n\r\n")
        assert int(reply.split()[1]) == status
        return await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))

    page, times = await request("GET", parts.path, 200), []
    for _ in range(EACH):
        key = re.search(rb'name="key" value="(\w+)"', page)[1].decode()
        start = time.perf_counter()
        await request("POST", f"{parts.path}/vote", 303, f"key={key}&revision=0&answer0=a")
        acknowledged = time.perf_counter() - start
        page = await request("GET", parts.path, 200)
        times.append((acknowledged, time.perf_counter() - start))
    writer.close()
    return times


def _all_at_once(path):
    """The times of every vote, and the votes a second."""
    names = [f"--rater={at}" for at in range(RATERS)]
    line = [BIN / "howsure", "annotate", "serve", "--db", path, "--port=0", "--json", *names]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        links = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")["links"]["raters"]

        async def together():
            return await asyncio.gather(*map(_rate, links.values()))

        start = time.perf_counter()
        times = np.concatenate(asyncio.run(together()))
        rate = len(times) / (time.perf_counter() - start)
        server.kill()
    return times, rate


def voting(folder):
    _fill(path := folder / "votes.db", STORED, ("older answer " * 60, "newer answer " * 60))
    times, rate = _all_at_once(path)
    start = time.perf_counter()
    assert howsure.annotate_export(path).extra["annotation"]["stored"] == STORED + len(times)
    standing = time.perf_counter() - start
    vote, page = 1000 * np.quantile(times, 0.95, axis=0)
    work = f"{RATERS} raters at once, {STORED:,} votes stored"
    yield Row(work, f"{rate:,.0f} votes a second", "", "")
    yield Row("The same: a vote, 95th percentile", f"{vote:.0f} ms", "", "", "100 ms", vote < 100)
    yield Row("The same: a vote and the next page", f"{page:.0f} ms", "", "")
    yield Row("The same: the owner's figures", f"{standing:.1f} s", "", "")
    rates = []
    for name, text in (("markdown", MARKDOWN), ("plain", re.sub(r"[#*`]", "", MARKDOWN))):
        _fill(path := folder / f"{name}.db", 0, (f"Older.{text}", f"Newer.{text}"))
        rates.append(_all_at_once(path)[1])
    rendered, plain = rates
    yield Row(
        f"{RATERS} raters at once, answers in Markdown",
        f"{rendered:,.0f} votes a second",
        f"as plain text: {plain:,.0f}",
        f"{rendered / plain:.2f}×",
        "1×",
        rendered >= plain,
    )
