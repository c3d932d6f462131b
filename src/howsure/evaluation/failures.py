"""What is said of a system's failed requests, and of replies that were cut before any answer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from howsure.core import defaults
from howsure.core.errors import StoppedError, count, quoted, unknown
from howsure.core.model import Failure, Output
from howsure.core.notes import Note, RunName
from howsure.core.thinking import after_thinking
from howsure.core.values import as_text
from howsure.evaluation.parse import Outputs

WAYS_ON = (
    "--failed wrong counts failed items as wrong, and --failed skip leaves them out for every "
    "system."
)


def check_failed(failed: str) -> None:
    if failed not in defaults.FAILED:
        raise unknown("--failed", str(failed), defaults.FAILED)


def failed_output(failure: Failure) -> Output:
    """What stands for it under `--failed wrong`."""
    return {"prediction": None, "failure": failure.reason}


def failed_on(failures: Mapping[str, Failure]) -> str:
    item_id, failure = next(iter(failures.items()))
    reason = failure.reason.rstrip(".")
    return f"failed on {count(len(failures), 'item')}, such as {quoted(item_id)}: {reason}"


def stopped_note(error: StoppedError) -> Note:
    return Note("incomplete", f"The run stopped: {error}. The same command resumes it.")


def unfinished_note(
    who: RunName, why: str, *, resumes: bool, lasting: int, has_ways_on: bool
) -> Note:
    """`lasting` is how many of its failures are permanent."""
    mend = "asks only for what is missing"
    mend = mend if resumes else "starts over, unless the model has a version"
    again = f", but {lasting:,} would fail again" if lasting else ""
    message = f"{who} is not scored, as {why}. The same command {mend}{again}."
    return Note("incomplete", f"{message} {WAYS_ON}" if has_ways_on else message)


def failures_note(who: RunName, failures: Mapping[str, Failure], failed: str, total: int) -> Note:
    fate = "count as wrong" if failed == "wrong" else "are left out"
    passing = sum(not failure.permanent for failure in failures.values())
    again = f" {passing:,} may succeed if the run is repeated." if passing else ""
    return Note(
        "failed-requests",
        f"{who} {failed_on(failures)}. They {fate}.{again}",
        who.about(f"Items whose requests failed {fate}: {{}}.", len(failures), total),
    )


def mostly_cut(
    who: RunName,
    repeats: Mapping[str, Outputs],
    predictions: Mapping[str, Sequence[Any]],
    *,
    by_parser: bool,
) -> tuple[str, Note] | None:
    """Whether most replies ran out of tokens with nothing written but thinking.

    With `by_parser`, so has one that ran out with no answer that can be read.
    """
    cut = total = 0
    for repeat, outputs in repeats.items():
        for sample in outputs.samples:
            total += len(sample)
            cut += _cut_early(zip(sample, predictions[repeat], strict=True), by_parser)
    if 2 * cut <= total:
        return None
    why = f"{cut:,} of its {total:,} replies ran out of tokens before any answer"
    return why, cut_note(who, why)


def cut_note(who: RunName, why: str) -> Note:
    mend = (
        "Allow more with --max-tokens, which asks for every item again, or pass --failed wrong to "
        "count them as wrong."
    )
    return Note("incomplete", f"{who} is not scored, as {why}. {mend}")


def is_only_thinking(output: Output) -> bool:
    """Whether it ran out of tokens with nothing else written."""
    written = after_thinking(as_text(output["prediction"])) if output.get("cut") else "whole"
    return not ((written or "").strip() or output.get("tool_calls"))


def _cut_early(answers: Iterable[tuple[Output | None, Any]], by_parser: bool) -> int:
    cut = ((output, said) for output, said in answers if output and output.get("cut"))
    return sum(is_only_thinking(output) or (by_parser and said is None) for output, said in cut)
