"""A scripted server on loopback that speaks OpenAI's protocol."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.kit import write

KEY = "key-that-must-not-be-stored"


def says(text, finish="stop", logprobs=None, **message):
    choice = {
        "message": {"content": text, **message},
        "text": text,
        "finish_reason": finish,
        "logprobs": logprobs,
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


def error(status, message="no", **headers):
    return status, {"error": {"message": message, "type": "invalid_request_error"}}, headers


def drop(handler):
    """As a reply: the connection is closed with nothing written."""
    handler.close_connection = True


def hang(handler):
    handler.server.closing.wait(60)


def drip(handler):
    """White space for ever, as a gateway sends to keep a connection open."""
    handler.send_response(200)
    handler.end_headers()
    while not handler.server.closing.wait(0.05):
        handler.wfile.write(b" ")


def echo(question, _):
    return says(question)


def echo_task(count=12, name="echo.csv"):
    """The right answer to each question is the question."""
    rows = "".join(f"{at},q{at},q{at},{'odd' if at % 2 else 'even'}\n" for at in range(count))
    return write(name, f"id,prompt,reference,parity\n{rows}")


class Server(ThreadingHTTPServer):
    request_queue_size = 64


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        question = str(body.get("prompt") or body["messages"][-1]["content"]).split()[-1]
        self.server.bodies.append(body)
        self.server.asked[question] += 1
        self.server.last.path, self.server.last.headers = self.path, self.headers
        answer = self.server.script(question, body)
        if callable(answer):
            answer(self)
            return
        status, reply, *headers = answer
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **dict(*headers),
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Server(("127.0.0.1", 0), Scripted) as running:
        running.bodies, running.asked, running.script = [], Counter(), echo
        running.last, running.closing = threading.local(), threading.Event()
        running.handle_error = lambda *_: None  # a client that timed out has hung up
        running.url = f"http://127.0.0.1:{running.server_port}/v1"
        running.model = f"openai:fake@{running.url}"
        running.spec = f"m={running.model}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.closing.set()
        running.shutdown()
