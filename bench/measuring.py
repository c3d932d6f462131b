"""Timing calls and whole commands, and one row of the table."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    result: str
    target: str = ""
    met: bool = True


def ratio(work, ours, peer_name, peer, least=None):
    """A row for two times in seconds."""
    target = f"{least:g}×" if least else ""
    times = peer / ours
    result = f"{times:,.{2 if times < 10 else 0}f}×"
    return Row(
        work, _time(ours), f"{peer_name}: {_time(peer)}", result, target, times >= (least or 0)
    )


def _time(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def timed(call):
    """One call's seconds, and what it returned."""
    start = time.perf_counter()
    returned = call()
    return time.perf_counter() - start, returned


def best_of(times, *calls):
    """Each call's least time. They take turns, so that a slow spell of the machine hits all."""
    best = [float("inf")] * len(calls)
    for _ in range(times):
        for at, call in enumerate(calls):
            best[at] = min(best[at], timed(call)[0])
    return best


def command(*arguments):
    """Run a program of this environment; its standard output, and its peak memory in MB."""
    program = [BIN / arguments[0], *map(str, arguments[1:])]
    # A child's peak counts its parent's at the fork, so a small process starts the real one.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *program], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{arguments[0]} failed:\n{done.stderr}")
    return done.stdout, int(done.stderr.split()[-1]) / (
        1024**2 if sys.platform == "darwin" else 1024
    )


def plain(*arguments):
    """A call that runs a program of this environment, with nothing around it."""
    program = [BIN / arguments[0], *map(str, arguments[1:])]
    return lambda: subprocess.run(program, check=True, capture_output=True)
