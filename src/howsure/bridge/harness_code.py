"""The state in which the harness's code runs, and what is said when it fails."""

import logging
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import lru_cache
from logging.handlers import BufferingHandler
from unittest.mock import patch

from howsure.core.errors import HowsureError, cause
from howsure.metrics.aggregations import seeded

_LOADED_BY_PATH = "/"
"""The harness names a user's module by its path."""


@contextmanager
def harness_code(doing: str, mend: str = "") -> Iterator[list[logging.LogRecord]]:
    """Run it seeded as its own command does, and quietly. It gives the warnings that were logged.

    The harness compiles a template each time that it fills one, which is most of the time that its
    prompts take; here it keeps them.
    """
    log, kept = logging.getLogger("lm_eval"), BufferingHandler(sys.maxsize)
    kept.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
            stack.enter_context(redirect_stdout(sys.stderr))
            import datasets
            from lm_eval.utils import env

            stack.enter_context(patch.object(env, "from_string", lru_cache(4096)(env.from_string)))
            stack.enter_context(patch.multiple(log, handlers=[kept], propagate=False))
            if datasets.is_progress_bar_enabled():
                datasets.disable_progress_bars()
                stack.callback(datasets.enable_progress_bars)
            stack.enter_context(seeded())
            yield kept.buffer
    except HowsureError:
        raise
    except (Exception, SystemExit) as error:
        failure = f"{doing} failed{_place(error)}: {type(error).__name__}: {cause(error)}"
        raise HowsureError("; ".join(filter(None, (failure, _hint(kept.buffer), mend)))) from error


def _place(error: BaseException) -> str:
    """The last line of a task's own code that the error came through."""
    places = [
        f" at {frame.f_code.co_filename} line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _LOADED_BY_PATH in frame.f_globals.get("__name__", "")
    ]
    return places[-1] if places else ""


def _hint(records: Sequence[logging.LogRecord]) -> str:
    """The harness logs an unknown name, and only later fails for want of it."""
    lines = (record.getMessage().strip().partition("\n")[0] for record in records)
    return next(
        (line[:200].rstrip(".!") for line in lines if line.startswith("Could not find")), ""
    )
