"""The sandbox's subprocess: starting inside.py under bubblewrap, and reading its output."""

import marshal
import os
import selectors
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from howsure.execution.seccomp import syscall_filter

MEGABYTE = 1 << 20
OUTPUT = MEGABYTE
SCRATCH, DISK = "/tmp/scratch", 64 * MEGABYTE
PYTHON = os.path.realpath(sys.executable)
PACKAGES = sorted({os.path.realpath(sysconfig.get_path(kind)) for kind in ("purelib", "platlib")})

# Not all of /usr, where containers often keep their users' own files.
_SYSTEM = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom")

_COMMAND = [PYTHON, "-SsPBu", "-cimport marshal,sys;exec(marshal.load(sys.stdin.buffer))"]
_MOUNT_DISK = (
    f'mount -nt tmpfs -o size={DISK},mode=1777,nosuid,nodev tmpfs "$0" && exec "$@"; '
    "echo mount made no tmpfs"
)


@dataclass(frozen=True)
class Ended:
    report: str
    printed: str
    signal: int
    """What ended the process, if that was one."""
    late: bool
    overflowed: bool


def run_inside(orders: Mapping[str, Any], seconds: float, *, sandboxed: bool) -> Ended:
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        report, reporting = _pipe(stack)
        orders = {**orders, "report": reporting.fileno()}
        with reporting:
            start = _in_sandbox if sandboxed else _without_sandbox
            process = start(stack, reporting)
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(_script() + marshal.dumps(orders))
        received = _listen(process.pid, [report, process.stdout], deadline)
        late = time.monotonic() >= deadline
    reported, printed = (part.decode(errors="replace") for part in received)
    # bubblewrap passes a signal on as a shell does.
    ending = process.returncode - 128 if sandboxed else -process.returncode
    return Ended(reported, printed, ending, late, sum(map(len, received)) > OUTPUT)


@cache
def _script() -> bytes:
    path = Path(__file__).with_name("inside.py")
    return marshal.dumps(compile(path.read_bytes(), path.name, "exec"))


def _in_sandbox(stack: ExitStack, reporting: IO[bytes]) -> "subprocess.Popen[bytes]":
    if not (bubblewrap := shutil.which("bwrap")):
        raise FileNotFoundError("bwrap is not on the PATH")
    (options, feed), (rules, rules_feed) = _pipe(stack), _pipe(stack)
    as_root = os.geteuid() == 0
    launcher, disk = _disk(stack, bubblewrap, as_root=as_root)
    command = [*launcher, bubblewrap, "--args", str(options.fileno())]
    with rules_feed:
        if rules_feed.write(syscall_filter()):
            command += ["--seccomp", str(rules.fileno())]
    process = _start(stack, command + _COMMAND, [reporting, options, rules], SCRATCH, cwd="/")
    with feed:  # bubblewrap waits for these, so what `_start` set holds for all its children
        # Python may be installed under /tmp. So that comes first, and a sample starts further in.
        for option in (*_namespace_options(as_root=as_root), *disk, *_file_options()):
            feed.write(os.fsencode(option) + b"\0")
    return process


@cache
def refuses_size(bubblewrap: str) -> bool:
    """Whether it cannot limit a tmpfs, as Ubuntu 22.04's 0.6.1 and any setuid one cannot."""
    probe = [bubblewrap, "--size", "1", "--tmpfs", "/tmp", "--version"]
    return b"--size" in subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True).stderr


def _disk(stack: ExitStack, bubblewrap: str, *, as_root: bool) -> tuple[list[str], list[str]]:
    """A /tmp of limited size: what goes before bubblewrap in the command, and its options.

    If bubblewrap cannot make one, it is handed one that is mounted in a namespace around it.
    """
    if not refuses_size(bubblewrap):
        return [], ["--perms", "1777", "--size", str(DISK), "--tmpfs", "/tmp"]
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="howsure-"))
    launcher, options = ["unshare", "--mount"], ["--bind", folder, "/tmp"]
    if not as_root:  # it takes root to mount, and the sample then has the user's own ids again
        launcher += ["--map-root-user"]
        options += ["--uid", str(os.geteuid()), "--gid", str(os.getegid())]
    return [*launcher, "sh", "-c", _MOUNT_DISK, folder], options


def _without_sandbox(stack: ExitStack, reporting: IO[bytes]) -> "subprocess.Popen[bytes]":
    scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    if os.geteuid() == 0:
        Path(scratch).chmod(0o1777)
    return _start(stack, _COMMAND, [reporting], scratch, cwd=scratch)


def _start(
    stack: ExitStack, command: list[str], streams: list[IO[bytes]], scratch: str, *, cwd: str
) -> "subprocess.Popen[bytes]":
    fixed = {"PATH": "/usr/bin:/bin", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[stream.fileno() for stream in streams],
        cwd=cwd,
        env={**fixed, **single, "HOME": scratch, "TMPDIR": scratch},
        start_new_session=True,  # or Ctrl-C would end the sample, and count against it
    )
    stack.enter_context(process)
    # With bubblewrap goes its namespace, and every process in that.
    stack.callback(os.killpg, process.pid, signal.SIGKILL)
    with suppress(OSError):  # if the machine runs out of memory, samples are ended first
        Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
    return process


def _pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))  # noqa: PTH123


def _listen(process: int, streams: list[IO[bytes]], deadline: float) -> list[bytearray]:
    """What comes on each stream until the process ends, runs late or says too much."""
    output = [bytearray() for _ in streams]
    with selectors.PollSelector() as selector:
        for stream, store in zip(streams, output, strict=True):
            selector.register(stream, selectors.EVENT_READ, store)
        while (
            selector.get_map() and time.monotonic() < deadline and sum(map(len, output)) <= OUTPUT
        ):
            # Outside a sandbox, a child that it left may hold the streams open.
            exited = os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            ready = selector.select(0.1)
            for key, _ in ready:
                if data := os.read(key.fd, 1 << 16):
                    key.data.extend(data)
                else:
                    selector.unregister(key.fileobj)
            if exited and not ready:
                break
    return output


def _namespace_options(*, as_root: bool) -> list[str]:
    """Options that take away the network, other processes and privileges.

    Root makes no user namespace, in which the sample would still be root to the process limit. It
    keeps the right to change its user, and uses that before the sample starts.
    """
    options = ["--die-with-parent", "--new-session", "--cap-drop", "ALL", "--unshare-cgroup-try"]
    options += [f"--unshare-{kind}" for kind in ("net", "pid", "ipc", "uts")]
    if as_root:
        options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    else:
        options += ["--unshare-user"]
    return [*options, "--hostname", "sandbox"]


@cache
def _file_options() -> list[str]:
    """Options for programs and libraries to read, a scratch folder, and no more."""
    options = ["--perms", "1777", "--dir", SCRATCH]
    libraries = Path(sysconfig.get_path("stdlib")).parent.resolve()
    mounted: list[Path] = []
    for path in map(Path, (*_SYSTEM, str(libraries), PYTHON, *PACKAGES)):
        if path.is_symlink():
            options += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists() and not any(map(path.is_relative_to, mounted)):
            options += ["--perms", "0755", "--dir", str(path.parent)]
            options += ["--ro-bind", str(path), str(path)]
            mounted.append(path)
    options += ["--perms", "0755", "--dir", "/dev", "--symlink", SCRATCH, "/dev/shm"]
    for device in _DEVICES:
        options += ["--dev-bind", device, device]
    return [*options, "--remount-ro", "/", "--chdir", SCRATCH]
