"""Running a task's checks on a system's outputs. A judge's checks are put to it all at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from howsure.applications.cases import Case
from howsure.applications.checks import Check
from howsure.applications.grading import Attempt, FailedError, reason_against
from howsure.applications.placeholders import NotReturnedError, Values
from howsure.core.checked import NO_REPLY, CheckedItem, CheckedSample, CheckResult
from howsure.core.errors import HowsureError
from howsure.core.limiter import Price
from howsure.core.model import Model, Output
from howsure.core.notes import Note
from howsure.core.values import as_text, digest
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prepare import PreparedTask


@dataclass(frozen=True)
class Question:
    """A judge's check of one sample."""

    check: Check
    attempt: Attempt
    values: Values
    is_first: bool
    """Whether it is of the system's first seed and sample."""


class CheckJudge(ABC):
    """Answers the judge's checks of one command. It lies with the other judges."""

    @property
    @abstractmethod
    def models(self) -> list[tuple[str, Model, Price | None]]:
        """Those that are to be asked, each with its name and price."""

    @abstractmethod
    def identity(self, prepared: PreparedTask) -> Any:
        """As JSON, who answers that task's questions."""

    @abstractmethod
    def answer(
        self, prepared: PreparedTask, system: str, questions: Sequence[Question]
    ) -> list[CheckResult]: ...

    @abstractmethod
    def finish(self) -> tuple[list[dict[str, Any]], list[Note]]:
        """Keep the verdicts. It gives the judges' entries under `runs`, and notes."""


def with_checks(
    prepared: PreparedTask, system: str, repeats: Mapping[str, Outputs], judge: CheckJudge | None
) -> dict[str, Outputs]:
    """The outputs, each repeat with its items' outcomes."""
    cases = [item for item in prepared.items if isinstance(item, Case)]
    results: dict[tuple[str, int], list[tuple[list[Any], Any]]] = {}
    for number, (repeat, outputs) in enumerate(repeats.items()):
        for place, drawn in enumerate(zip(*outputs.samples, strict=True)):
            present = [output for output in drawn if output is not None] or [None]
            results[repeat, place] = [
                _graded(cases[place], output, is_first=number == sample == 0)
                for sample, output in enumerate(present)
            ]
    samples = [own for drawn in results.values() for own, _ in drawn]
    _check_returned(system, [result for own in samples for result in own])
    if questions := [result for own in samples for result in own if isinstance(result, Question)]:
        assert judge is not None
        answers = iter(judge.answer(prepared, system, questions))
        for own in samples:
            own[:] = [next(answers) if isinstance(result, Question) else result for result in own]
    hashes = [_hash(case, judge and judge.identity(prepared)) for case in cases]
    return {
        repeat: replace(
            outputs,
            checked=[
                CheckedItem([CheckedSample(*sample) for sample in results[repeat, place]], own)
                for place, own in enumerate(hashes)
            ],
        )
        for repeat, outputs in repeats.items()
    }


def _graded(
    case: Case, output: Output | None, *, is_first: bool
) -> tuple[list[CheckResult | Question], Sequence[Mapping[str, Any]]]:
    """Each check's result, and the tools that were called."""
    if output is None or output["prediction"] is None:
        why = f"the request failed: {output['failure']}" if output and "failure" in output else ""
        return [CheckResult(c.name, False, why or NO_REPLY) for c in case.checks], []
    attempt = Attempt(case, output)
    calls = [{"name": call["name"], "arguments": call["arguments"]} for call in attempt.calls()]
    return [_result(check, attempt, is_first=is_first) for check in case.checks], calls


_NOT_RETURNED = "the function returned no "


def _result(check: Check, attempt: Attempt, *, is_first: bool) -> CheckResult | Question:
    try:
        values = Values(attempt.case.fields, attempt.reply(check.turn).returned)
        try:
            filled = check.for_item(values)
        except HowsureError as error:  # only what the function returned can be at fault by now
            raise FailedError(f"what the function returned does not serve: {error}") from None
        if check.kind == "judge":
            return Question(check, attempt, values, is_first)
        reason = reason_against(filled, attempt)
    except NotReturnedError as error:
        reason = f"{_NOT_RETURNED}{error}"
    except FailedError as error:
        reason = str(error)
    return CheckResult(check.name, not reason, reason)


def _check_returned(system: str, results: Sequence[CheckResult | Question]) -> None:
    """A key that is never returned is a slip, and no failure of the system's."""
    graded = [result for result in results if isinstance(result, CheckResult)]
    lacking = {r.name: r.reason for r in graded if r.reason.startswith(_NOT_RETURNED)}
    for result in results:
        if isinstance(result, Question):
            lacking.pop(result.check.name, None)
        elif not result.reason.startswith(_NOT_RETURNED):
            lacking.pop(result.name, None)
    for name, reason in lacking.items():
        raise HowsureError(
            f"the check {name} names output.{reason.removeprefix(_NOT_RETURNED)}, which {system} "
            "never gives; return a dict with that key, or mend the check"
        )


def _hash(case: Case, judge: Any) -> str:
    """A function counts by its name, as the file that it is in may also be the application's."""
    described = []
    for check in case.checks:
        own = check.for_item(Values(case.fields))
        value = case.schema if own.kind == "schema" and own.value is True else own.value
        value = own.value.rpartition(":")[2] if own.kind == "python" else value
        options = [own.arguments, own.field, own.turn, own.ignore_case]
        described.append(
            [own.kind, as_text(value), as_text(options), own.kind == "judge" and judge]
        )
    return digest(sorted(map(as_text, described)))[:12]
