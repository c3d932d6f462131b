"""The script that runs one program and its checks. It is started in the sandbox, never imported.

It reads its orders from standard input. On the report's descriptor it writes a line when its limits
hold, and then the secret that it was given, with the outcome. An exit status proves nothing: a
program that ends the process early has left no report. Every sample pays for each import here.
"""

import _signal  # type: ignore[import-not-found]
import marshal
import posix as os  # all of os would take a tenth of a sample's time
import resource
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


def readable(path: str) -> bool:
    return os.access(path, os.R_OK)


def leave_root(user: int) -> None:
    """Drop root. Outside a sandbox, a Python under root's home is then read by open folders."""
    searched = sys.path, sys.modules["encodings"].__path__
    folders = {p: os.open(p, os.O_RDONLY) for paths in searched for p in paths if readable(p)}
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    for path in [path for path in folders if readable(path)]:
        os.close(folders.pop(path))
    for paths in searched:
        paths[:] = [f"/proc/self/fd/{folders[p]}" if p in folders else p for p in paths]


def confine(orders: "dict[str, Any]") -> None:
    sys.path[:] = [*filter(None, sys.path), *orders["packages"]]
    if orders["user"] is not None:
        leave_root(orders["user"])
    for name, most in orders["limits"].items():
        kind = getattr(resource, name)
        ceiling = resource.getrlimit(kind)[1]
        most = most if ceiling == resource.RLIM_INFINITY else min(most, ceiling)
        resource.setrlimit(kind, (most, most))
    # Both signals end the process. Processor time does not grow when the machine is busy.
    _signal.signal(_signal.SIGALRM, _signal.SIG_DFL)
    _signal.setitimer(_signal.ITIMER_PROF, orders["seconds"])
    _signal.setitimer(_signal.ITIMER_REAL, orders["wall_seconds"])


def first_that_compiles(readings: "list[str]") -> "CodeType":
    """The first reading that compiles; or the error of the second, which is the bare code."""
    errors = []
    for reading in readings:
        try:
            return compile(reading, "<sample>", "exec")
        except (SyntaxError, ValueError) as error:
            errors.append(error)
    raise errors[:2][-1]


def attempt(preludes: "list[str]", readings: "list[str]", checks: str) -> tuple[str, str]:
    """Run the sample, then its checks: compiled apart, so an open quote cannot swallow them."""
    module = sys.modules["sample"] = type(sys)("sample")
    try:
        tests, code = compile(checks, "<checks>", "exec"), first_that_compiles(readings)
        if "random" in checks:  # some checks draw their inputs
            __import__("random").seed(0)
        for prelude in preludes:
            try:  # noqa: SIM105
                exec(prelude, vars(module))
            except Exception:
                pass
        exec(code, vars(module))
        module.__name__ = "__main__"  # for the checks, and not for the sample's own demonstration
        sys.modules["__main__"] = module
        exec(tests, vars(module))
    except MemoryError:
        return "out-of-memory", ""
    except BaseException as error:
        detail = f"{type(error).__name__}: {str(error)[:200]}".removesuffix(": ")
        return "failed" if isinstance(error, AssertionError) else "error", detail
    return "passed", ""


def main() -> None:
    orders = marshal.loads(sys.stdin.buffer.read())
    write, leave, process, first = os.write, os._exit, os.getpid, os.getpid()
    confine(orders)
    write(orders["report"], b"ready\n")
    outcome, detail = attempt(orders["preludes"], orders["readings"], orders["checks"])
    if process() == first:  # and not one that the sample forked
        write(orders["report"], f"\n{orders['secret']} {outcome} {detail}".encode(errors="replace"))
    leave(0)


if __name__ == "__main__":
    main()
