"""The sandbox's walls and limits. Each sample passes a limit by little, and could do no harm."""

import os
import shutil
import socket
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from howsure import HowsureError
from howsure.execution import bubblewrap
from howsure.execution.program import Program
from howsure.execution.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("sandbox")


def run(code, checks="assert True", **limits):
    return Sandbox(**limits).run(Program((), (code,), checks))


OLD_BUBBLEWRAP = """#!{python} -S
import os, sys
words = sys.argv[1:]
if words[0] == "--args":
    with open(int(words[1])) as stream:
        words[:2] = stream.read().split("\\0")[:-1]
for word in words:
    if word in {lacks!r}:
        sys.exit("bwrap: Unknown option " + word)
os.execv({real!r}, ["bwrap", *words])
"""


@pytest.fixture
def without(tmp_path, monkeypatch):
    """Puts first on the PATH a bubblewrap that lacks some options, as an old one does."""

    def install(*lacks):
        (wrapper := tmp_path / "bin" / "bwrap").parent.mkdir()
        real = shutil.which("bwrap")
        wrapper.write_text(OLD_BUBBLEWRAP.format(python=sys.executable, lacks=lacks, real=real))
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)

    return install


@pytest.fixture(params=["installed", "0.6.1"])
def any_bubblewrap(request, without):
    if request.param == "0.6.1":
        without("--size")


def processes_marked(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path] * (path.read_bytes() == f"sleep\0{mark}\0".encode())
    return found


def none_left(mark):
    for _ in range(50):
        if not processes_marked(mark):
            return True
        time.sleep(0.05)
    return False


LIMITS = {
    "a loop": ("import time\nwhile time.process_time() < 5: pass", "time-out", ""),
    "a sleep": ("import time; time.sleep(6)", "time-out", ""),
    "sys.exit": ("import sys; sys.exit(0)", "error", "SystemExit"),
    "os._exit": ("import os; os._exit(0)", "error", "ended before"),
    "memory": ("block = bytearray(200 << 20)", "out-of-memory", ""),
    "one file": ("open('f', 'wb').write(bytes(70 << 20))", "error", "too large"),
    "output": ("print('x' * (2 << 20))", "error", "of output"),
    "a wrong answer": ("assert 1 == 2, 'no'", "failed", "AssertionError: no"),
    "bad syntax": ("def f(:", "error", "SyntaxError"),
}


@pytest.mark.parametrize("unsafe", [False, True], ids=["sandbox", "unsafe"])
@pytest.mark.parametrize("name", LIMITS)
def test_each_way_to_fail_has_its_outcome(name, unsafe):
    code, outcome, detail = LIMITS[name]
    found = run(
        code,
        time_limit=0.3 if outcome == "time-out" else 3,
        memory_limit=160,
        unsafe_no_sandbox=unsafe,
    )
    assert (found.outcome, detail in found.detail) == (outcome, True)


@pytest.mark.usefixtures("any_bubblewrap")
def test_the_disk_limit_is_for_all_files_together():
    found = run("for n in range(5): open(str(n), 'wb').write(bytes(16 << 20))")
    assert "No space left" in found.detail
    for folder in ("/", "/dev", "/usr/lib"):
        assert "Read-only" in run(f"open('{folder}/{uuid.uuid4()}', 'x')").detail


def test_a_sample_that_turns_off_its_timers_is_still_ended(monkeypatch):
    monkeypatch.setattr("howsure.execution.sandbox._GRACE_SECONDS", 1)
    code = "import signal, time; signal.setitimer(signal.ITIMER_REAL, 0); time.sleep(20)"
    start = time.monotonic()
    assert run(code, time_limit=0.1).outcome == "time-out"
    assert time.monotonic() - start < 19


@pytest.mark.usefixtures("any_bubblewrap")
def test_too_many_processes_fail_alone_and_none_is_left():
    mark = f"25.{uuid.uuid4().int % 10**9}"
    spawn = (
        "import subprocess, time\nown = [subprocess.Popen(['sleep', '{}'], "
        "start_new_session=True) for _ in range({})]\ntime.sleep(1)"
    )
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(run, [spawn.format(mark, n) for n in (24, 12, 12)])
        assert any(processes_marked(mark) or time.sleep(0.02) for _ in range(500))
        assert [found.outcome for found in results] == ["error", "passed", "passed"]
    assert none_left(mark)


def test_a_forked_child_cannot_finish_the_checks_for_its_parent():
    assert run("import os\nif os.fork(): os.wait(); os._exit(0)").outcome == "error"


def test_the_checks_cannot_be_skipped_or_their_report_made_up():
    for code in ('x = """', "if False:", "x = 1 \\"):
        assert run(code, '    assert False\n# """').outcome == "error"
    says = (
        "import os\nfor fd in range(1, 64):\n try: os.write(fd, b'\\n passed passed ')\n except "
        "OSError: pass\nos._exit(0)"
    )
    assert run(says).outcome == "error"


@pytest.mark.usefixtures("any_bubblewrap")
def test_files_and_variables_are_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("HOWSURE_TEST_SECRET", "kept")
    for folder in (tmp_path, Path(__file__).parent):
        assert "FileNotFoundError" in run(f"import os; os.listdir({str(folder)!r})").detail
    file = tmp_path / "mine.txt"
    file.write_text("kept")
    file.chmod(0o666)
    for code in (
        f"open({str(file)!r}).read()",
        f"open({str(file)!r}, 'w').write('changed')",
        "import os; os.environ['HOWSURE_TEST_SECRET']",
    ):
        assert run(code).outcome == "error"
    assert file.read_text() == "kept"


@pytest.mark.parametrize("filtered", [True, False], ids=["with the filter", "by namespace alone"])
@pytest.mark.usefixtures("any_bubblewrap")
def test_a_listener_on_loopback_is_out_of_reach(filtered, monkeypatch):
    if not filtered:
        monkeypatch.setattr("howsure.execution.bubblewrap.syscall_filter", bytes)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
        listener.setblocking(False)
        assert run(code).outcome == "error"
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert run(code, unsafe_no_sandbox=True).outcome == "passed"  # so the listener is real
        listener.accept()[0].close()


@pytest.mark.usefixtures("any_bubblewrap")
def test_memory_that_no_limit_counts_is_refused():
    assert "not implemented" in run("import os; os.memfd_create('m')").detail


@pytest.mark.usefixtures("any_bubblewrap")
def test_a_sample_is_not_root_and_starts_in_an_empty_folder():
    code = "import os; found = os.getuid(), os.listdir('.'); open('left', 'w').close()"
    for _ in range(2):
        assert run(code, "assert found[0] != 0 and found[1] == []").outcome == "passed"
    assert not os.path.exists("left")


@pytest.mark.parametrize("unsafe", [False, True], ids=["sandbox", "unsafe"])
@pytest.mark.usefixtures("any_bubblewrap")
def test_ordinary_programs_work(unsafe):
    code = """
import dataclasses, hashlib, multiprocessing, tempfile, threading, numpy
@dataclasses.dataclass
class Point: x: "int"
thread = threading.Thread(target=print, args=["é"]); thread.start(); thread.join()
tempfile.TemporaryFile().write("é".encode("cp1252"))
with multiprocessing.Pool(2) as pool: found = pool.map(abs, [-1, -2])
if __name__ == "__main__": input()
"""
    checks = "if __name__ != '__main__': raise ValueError\nassert numpy.sum(found) == 3"
    assert run(code, checks, time_limit=20, unsafe_no_sandbox=unsafe).detail == ""


def test_random_checks_and_set_order_repeat():
    checks = "import random; assert False, (random.random(), list(set('abcdefgh')))"
    assert run("", checks) == run("", checks)


def test_a_bubblewrap_that_is_older_still_is_named_as_the_cause(without):
    without("--size", "--perms")
    with pytest.raises(HowsureError, match=r"option --perms.*bin/bwrap is too old.*conda-forge"):
        Sandbox().check()


def test_nothing_runs_if_the_disk_cannot_be_limited(without, monkeypatch):
    without("--size")
    monkeypatch.setattr(bubblewrap, "_MOUNT_DISK", bubblewrap._MOUNT_DISK.replace("size=", "no="))
    with pytest.raises(HowsureError, match=r"no tmpfs.*too old .* to limit a sample's disk"):
        Sandbox().check()
