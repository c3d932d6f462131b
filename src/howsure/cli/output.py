"""The link from a command to its public function: the call, the printing and the exit status."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import cache
from typing import Any, NoReturn

import click

import howsure
from howsure.cli.app import WORDS
from howsure.cli.repeats import overridden
from howsure.core.call import typed
from howsure.core.errors import StoppedError, printable

GATE_FAILED, BAD_INPUT, INCOMPLETE = 1, 2, 3


def shown(verb: str, *arguments: Any, json: bool = False, **options: Any) -> Any:
    options = {name: value for name, value in options.items() if value not in (None, ())}
    context = click.get_current_context()
    words = context.meta[WORDS]
    try:
        # What a user's function prints is no part of the result.
        with redirect_stdout(sys.stderr), typed(words, list(overridden(context, words))):
            result = getattr(howsure, verb)(*arguments, **options)
    except howsure.HowsureError as error:
        stop(f"error: {error}", INCOMPLETE if isinstance(error, StoppedError) else BAD_INPUT)
    print(result.to_json() if json else result, flush=True)
    return result


def call(verb: str, *arguments: Any, **options: Any) -> NoReturn:
    result = shown(verb, *arguments, **options)
    if not result.complete:
        sys.exit(INCOMPLETE)
    sys.exit(GATE_FAILED if result.gate and not result.gate.passed else 0)


def serve(verb: str, aside: str, *arguments: Any, **options: Any) -> None:
    """For a verb that starts a server."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with shown(verb, *arguments, **options) as serving, suppress(KeyboardInterrupt):
        print(f"\nCtrl-C stops the server.{aside}", file=sys.stderr)
        serving.wait()


def call_resumable(verb: str, *arguments: Any, **options: Any) -> NoReturn:
    """For a verb that may take long. The bar is made only if it reports progress."""
    try:
        with _terminated_as_interrupted(), ExitStack() as stack:
            bar = cache(lambda: stack.enter_context(progress_bar()))
            call(verb, *arguments, progress=lambda *state: bar()(*state), **options)
    except KeyboardInterrupt:
        stop("interrupted; the same command resumes the run", INCOMPLETE)


@contextmanager
def _terminated_as_interrupted() -> Iterator[None]:
    """Once one has taken effect, a further signal ends the process with no traceback."""
    is_usual = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if not (is_usual and threading.current_thread() is threading.main_thread()):
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def stop(message: str, status: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(status)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on standard error. In a log, a line at each tenth of the way instead."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn,
    )

    console = Console(stderr=True)
    name = TextColumn("{task.description}", markup=False)
    parts = name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*parts, console=console, transient=True, disable=not console.is_terminal)
    task, logged = bar.add_task("", visible=False), ("", 0)

    def show(label: str, done: int, total: int) -> None:
        nonlocal logged
        if label != logged[0]:
            bar.start()
            bar.reset(task, description=printable(label), total=total, completed=done, visible=True)
        bar.update(task, completed=done)
        step = label, 10 * done // total if total >= 1000 else done // total
        if step != logged and not console.is_terminal:
            print(f"{printable(label)}: {done:,}/{total:,}", file=sys.stderr)
        logged = step
        if done == total and console.is_terminal:
            bar.stop()

    try:
        yield show
    finally:
        if console.is_terminal:
            bar.stop()
