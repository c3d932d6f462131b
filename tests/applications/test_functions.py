"""The whole application as the model."""

import asyncio
import json
import signal
import threading
import time
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from tests.applications.kit import assistant, cases, task, user
from tests.kit import cli, note, started, write
from tests.servers import echo_task, says


class Crowd:
    """Counts how many calls are in at once. Each waits for `size` to be in, or for a moment."""

    def __init__(self, size):
        self.size, self.inside, self.most, self.lock = size, 0, 0, threading.Lock()

    def enter(self, step):
        with self.lock:
            self.inside += step
            self.most = max(self.most, self.inside)

    def plain(self, text):
        self.enter(1)
        for _ in range(2000 if self.size > 1 else 2):
            time.sleep(0.002 * (self.most < self.size or self.size == 1))
        self.enter(-1)
        return text

    async def awaited(self, text):
        self.enter(1)
        for _ in range(2000):
            await asyncio.sleep(0.002 * (self.most < self.size))
        self.enter(-1)
        return text


@pytest.mark.parametrize(
    ("kind", "own", "flag", "most"),
    [
        ("awaited", None, None, 8),
        ("awaited", None, 3, 3),
        ("awaited", 2, 3, 2),
        ("plain", None, None, 1),
        ("plain", None, 4, 4),
        ("plain", 5, None, 5),
    ],
)
def test_as_many_run_at_once_as_are_allowed(kind, own, flag, most):
    crowd, flags = Crowd(most), {"concurrency": flag} if flag else {}
    model = howsure.function(getattr(crowd, kind), concurrency=own)
    assert howsure.run(echo_task(), model=model, **flags).estimates[0].value == 1
    assert crowd.most == most


def test_a_servers_concurrency_puts_no_function_on_threads(server):
    crowd = Crowd(1)
    howsure.run(echo_task(), model=[server.spec, crowd.plain], concurrency=4)
    assert crowd.most == 1


def test_nor_does_a_judges(server):
    crowd, rows = Crowd(1), [{"prompt": str(at), "checks": {"judge": "Fine?"}} for at in range(8)]
    server.script = lambda *_: says("[[yes]]")
    howsure.run(rows, model=crowd.plain, judge=server.spec, concurrency=4)
    assert crowd.most == 1


def test_async_calls_share_one_loop_even_inside_another():
    async def model(messages):
        loops.add(asyncio.get_running_loop())
        return "ok"

    async def notebook():
        return howsure.run(cases([{"turns": ["a", "b"]}]), model=model, out=None)

    loops = set()
    assert (asyncio.run(notebook()).complete, asyncio.run(notebook()).complete) == (True, True)
    assert len(loops) == 1


@pytest.mark.parametrize("fault", [ValueError("down"), SystemExit(0), asyncio.CancelledError()])
def test_an_async_fault_fails_only_its_item(fault):
    async def model(text):
        if text == "q3":
            raise fault
        return text

    result = howsure.run(echo_task(), model=model, failed="wrong")
    assert result.estimates[0].value == 11 / 12
    assert type(fault).__name__ in note(result, "failed-requests")


def test_what_returns_an_awaitable_or_takes_batches():
    async def echo(texts):
        return texts

    for model in (lambda text: echo(text), howsure.function(echo, batch_size=5)):
        assert howsure.run(echo_task(), model=model, out=None).estimates[0].value == 1


def test_an_interrupt_keeps_what_was_in_flight():
    write(
        "slow.py",
        "import asyncio\nasync def app(text):\n    print(text, file=open('calls.txt', 'a'))\n"
        "    await asyncio.sleep(0.3)\n    return text",
    )
    command = "run", echo_task(), "--model", "python:slow:app@1(concurrency=3)"
    with started(*command) as process:
        while not Path("calls.txt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert (process.returncode, cli(*command).returncode) == (3, 0)
    assert sorted(Path("calls.txt").read_text().split()) == sorted(f"q{at}" for at in range(12))


def test_a_function_may_take_the_row_or_the_messages():
    def by_row(*, row):
        return row["reference"]

    def beside(text, row):
        return text if row["parity"] else ""

    def by_messages(*, messages):
        return messages[0]["content"]

    def as_released(row, *, messages=None, tools=()):
        return row if messages is None else ""

    result = howsure.run(echo_task(), model=[by_row, beside, by_messages, as_released])
    assert [e.value for e in result.estimates] == [1] * 4


def test_a_function_is_given_each_turn_and_cannot_spoil_the_next():
    def app(messages, row):
        seen.append((list(messages), row))
        messages.clear()
        return {"answer": f"r{len(seen)}", "cost": 1}

    seen, turns = [], ["a", "b"]
    howsure.run(task([{"turns": turns, "user": "Ann", "checks": {"equals": "r2"}}]), model=app)
    assert seen[1] == ([user("a"), assistant("r1"), user("b")], {"turns": turns, "user": "Ann"})


def test_stored_outputs_follow_the_row_and_the_sample():
    def app(*, row):
        seen.append(row["user"])
        return row["user"]

    seen, model = [], howsure.function(app, version="1")
    for name, samples in (("Ann", 1), ("Ann", 1), ("Bob", 1), ("Bob", 3)):
        file = task([{"prompt": "?", "user": name}], 'checks = {equals = "{user}"}')
        assert howsure.run(file, model=model, samples=samples).estimates[0].value == 1
    assert seen == ["Ann", "Bob", "Bob", "Bob"]


@pytest.mark.parametrize("metric", ["accuracy", "token_f1"])
def test_a_dicts_answer_is_scored_and_the_rest_kept(metric):
    def cited(prediction, *, output):
        return len(output["prediction"]["passages"])

    def rag(text):
        return {"answer": text, "passages": ["p"]}

    assert howsure.run(echo_task(), model=rag, metric=metric).estimates[0].value == 1
    assert '"passages": ["p"]' in str(howsure.show("runs", all=True))
    assert howsure.run(echo_task(), model=rag, metric=cited).estimates[0].value == 1
    whole = howsure.metric(lambda prediction: "passages" in prediction, takes="json")
    assert howsure.run(echo_task(), model=rag, metric=whole).estimates[0].value == 1


def test_with_a_prompt_a_function_may_take_it_as_messages():
    file = task([{"turns": ["a"]}], 'checks = {contains = "Be kind."}')
    prompts = {"old": {"system": "Hm."}, "new": {"system": "Be kind."}}
    result = howsure.run(file, model=lambda messages: json.dumps(messages[0]), prompt=prompts)
    assert [e.value for e in result.estimates if not e.slice] == [0, 1]
    with pytest.raises(HowsureError, match="writes its own prompt"):
        howsure.run(file, model=lambda *, row: "", prompt=prompts)
