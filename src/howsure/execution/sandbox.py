"""Sandbox that runs an untrusted program against its tests, within limits. See docs/code.md."""

import math
import os
import secrets
import shutil
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from howsure.core.errors import HowsureError, cause
from howsure.execution.bubblewrap import DISK, MEGABYTE, OUTPUT, PACKAGES, refuses_size, run_inside
from howsure.execution.options import SandboxOptions
from howsure.execution.program import Program

OUTCOMES = ("passed", "failed", "error", "time-out", "out-of-memory")
PROCESSES, OPEN_FILES = 16, 256

_USERS = range(61184, 65520)
"""Ids that no account has: systemd lends them to passing services."""
_GRACE_SECONDS = 5


class SandboxError(HowsureError):
    """A failure to start the program, which says nothing of the program itself."""


@dataclass(frozen=True)
class Execution:
    outcome: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Sandbox(SandboxOptions):
    def identity(self) -> dict[str, Any]:
        """All but the program that can change an outcome."""
        return {**asdict(self), "python": sys.version.split()[0]}

    def check(self) -> None:
        """Refuse unless a harmless program passes."""
        if sys.platform != "linux":
            raise HowsureError(
                "model-written code runs only on Linux; use WSL 2, or a virtual machine"
            )
        try:
            probe = self.run(Program((), ("import math, typing",), "assert math.isqrt(9) == 3"))
            problem = "" if probe.outcome == "passed" else probe.detail or probe.outcome
        except SandboxError as error:
            problem = str(error)
        if problem and self.unsafe_no_sandbox:
            raise HowsureError(f"model-written code cannot be run here ({problem})")
        if problem:
            raise HowsureError(
                f"model-written code needs a sandbox, and none works here ({problem}). "
                f"{_what_to_install()}, and allow it to make namespaces. In a throw-away "
                "container, pass --unsafe-no-sandbox"
            )

    def run(self, program: Program) -> Execution:
        """Run a program and its checks. Any number of threads may call this at once."""
        secret = secrets.token_hex(16)
        orders = {**asdict(program), **self._orders(), "secret": secret}
        try:
            ended = run_inside(
                orders, self._wall_seconds + _GRACE_SECONDS, sandboxed=not self.unsafe_no_sandbox
            )
        except OSError as error:
            raise SandboxError(cause(error)) from None
        if not ended.report.startswith("ready\n"):
            last_line = ended.printed.strip().rpartition("\n")[2]
            raise SandboxError(last_line[:200] or "it did not start")
        if ended.overflowed:
            return Execution("error", f"more than {OUTPUT // MEGABYTE} MB of output")
        outcome, _, detail = ended.report.partition(f"{secret} ")[2].partition(" ")
        if outcome in OUTCOMES:
            return Execution(outcome, detail[:300])
        if ended.late or ended.signal in (signal.SIGPROF, signal.SIGALRM, signal.SIGXCPU):
            return Execution("time-out")
        return Execution("error", "the process ended before the checks did")

    @property
    def _wall_seconds(self) -> float:
        """The wall-clock limit, for a program that waits and so uses no processor time."""
        return 3 * self.time_limit + 1

    def _orders(self) -> dict[str, Any]:
        # The process limit counts by user, so samples that run at once each have their own.
        user = _USERS[threading.get_native_id() % len(_USERS)] if os.geteuid() == 0 else None
        limits = {
            "RLIMIT_AS": self.memory_limit * MEGABYTE,
            "RLIMIT_CPU": math.ceil(self._wall_seconds) + 1,
            "RLIMIT_FSIZE": DISK,
            "RLIMIT_NOFILE": OPEN_FILES,
            "RLIMIT_CORE": 0,
        }
        if user or not self.unsafe_no_sandbox:
            limits["RLIMIT_NPROC"] = PROCESSES
        return {
            "user": user,
            "limits": limits,
            "seconds": self.time_limit,
            "wall_seconds": self._wall_seconds,
            "packages": PACKAGES,
        }


def _what_to_install() -> str:
    with suppress(OSError):
        if (bubblewrap := shutil.which("bwrap")) and refuses_size(bubblewrap):
            return (
                f"{bubblewrap} is too old (or setuid) to limit a sample's disk, and unshare and "
                "mount cannot make up for that here. Install bubblewrap 0.8 or later from "
                "conda-forge"
            )
    return "Install bubblewrap 0.8 or later (apt install bubblewrap, or from conda-forge)"
