"""A stock Firefox, which Playwright cannot drive, through its own Marionette protocol."""

import json
import socket
import time
from contextlib import contextmanager
from pathlib import Path

from tests.programs import free_port, listening

QUIET = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.ask("NewSession", acceptInsecureCerts=True)

    def _read(self):
        size = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(size)))

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None, error
        return result

    def value(self, expression):
        return self.ask("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def wait_for(self, text):
        """And then for the page's buttons to open."""
        for _ in range(100):
            time.sleep(0.2)
            if text in (shown := self.value("document.body?.innerText ?? ''")):
                time.sleep(0.6)
                return shown
        raise AssertionError(f"no {text!r} in {shown!r}")

    def type(self, keys, gap=0):
        strokes = [
            action
            for key in keys
            for action in (
                {"type": "keyDown", "value": key},
                {"type": "keyUp", "value": key},
                {"type": "pause", "duration": gap},
            )
        ]
        self.ask("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def click(self, selector):
        (element,) = self.ask("FindElement", using="css selector", value=selector)["value"].values()
        self.ask("ElementClick", id=element)


@contextmanager
def firefox(program):
    port, profile = free_port(), Path("profile").absolute()
    profile.mkdir()
    settings = {**QUIET, "marionette.port": port}.items()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings)
    (profile / "user.js").write_text("".join(lines))
    line = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with (
        listening(line, port, HOME=str(profile)),
        socket.create_connection(("127.0.0.1", port), 120) as connection,
        connection.makefile("rwb") as stream,
    ):
        yield Firefox(stream)
