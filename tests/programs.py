"""Real servers that a test starts on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(line, port, **environment):
    """A program's process, once it has opened its port."""
    log = Path(f"{port}.log")
    with (
        log.open("w") as file,
        subprocess.Popen(line, stdout=file, stderr=file, env=os.environ | environment) as process,
    ):
        try:
            for _ in range(1200):
                with socket.socket() as probe:
                    if process.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.kill()


@contextmanager
def transformers_serve(name):
    """The model's spec, and the server's process."""
    port, program = free_port(), Path(sys.executable).with_name("transformers")
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32".split()
    line = [program, "serve", name, *options]
    with listening(line, port, HF_HUB_DISABLE_UPDATE_CHECK="1") as process:
        yield f"openai:{name}@http://127.0.0.1:{port}/v1", process
