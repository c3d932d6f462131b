"""Running a task's checks on a system's outputs. A judge's checks are put to it all at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from howsure.applications.attempts import Attempt, FailedError, SuspectError
from howsure.applications.cases import Case
from howsure.applications.checks import Check
from howsure.applications.grading import reason_against
from howsure.applications.placeholders import BlankCellError, NotReturnedError, Values
from howsure.core.checked import NO_REPLY, CheckedItem, CheckedSample, CheckResult
from howsure.core.errors import HowsureError
from howsure.core.limiter import Price
from howsure.core.model import Model, Output
from howsure.core.notes import Note
from howsure.core.replies import reported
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


@dataclass(frozen=True)
class _Suspect:
    """A failure that does not show that the check can work."""

    failure: CheckResult
    if_always: str = ""
    """What is wrong with the check, if no reply does show it."""


_Pending = CheckResult | Question | _Suspect
_Calls = Sequence[Mapping[str, Any]]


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
    results: dict[tuple[str, int], list[tuple[list[_Pending], _Calls]]] = {}
    for number, (repeat, outputs) in enumerate(repeats.items()):
        for place, drawn in enumerate(zip(*outputs.samples, strict=True)):
            present = [output for output in drawn if output is not None] or [None]
            results[repeat, place] = [
                _graded(cases[place], output, is_first=number == sample == 0)
                for sample, output in enumerate(present)
            ]
    pending = [result for drawn in results.values() for own, _ in drawn for result in own]
    _check_suspects(system, pending)
    questions = [result for result in pending if isinstance(result, Question)]
    answers = iter(judge.answer(prepared, system, questions) if judge and questions else ())

    def settled(own: Sequence[_Pending], calls: _Calls) -> CheckedSample:
        answered = (next(answers) if isinstance(r, Question) else r for r in own)
        return CheckedSample([r.failure if isinstance(r, _Suspect) else r for r in answered], calls)

    who_judges = judge and judge.identity(prepared)
    hashes = [_hash(case, who_judges) for case in cases]
    return {
        repeat: replace(
            outputs,
            checked=[
                CheckedItem([settled(*sample) for sample in results[repeat, place]], own)
                for place, own in enumerate(hashes)
            ],
        )
        for repeat, outputs in repeats.items()
    }


def _graded(case: Case, output: Output | None, *, is_first: bool) -> tuple[list[_Pending], _Calls]:
    """Each check's result, and the tools that were called."""
    if output is None or output["prediction"] is None:
        why = f"the request failed: {output['failure']}" if output and "failure" in output else ""
        return [_Suspect(CheckResult(c.name, False, why or NO_REPLY)) for c in case.checks], []
    attempt = Attempt(case, output)
    calls = [{"name": call["name"], "arguments": call["arguments"]} for call in attempt.calls()]
    return [_result(check, attempt, is_first=is_first) for check in case.checks], calls


def _result(check: Check, attempt: Attempt, *, is_first: bool) -> _Pending:
    try:
        values = Values(attempt.case.fields, reported(attempt.reply(check.turn).output))
        filled = _filled(check, values)
        if check.kind == "judge":
            return Question(check, attempt, values, is_first)
        reason = reason_against(filled, attempt)
    except SuspectError as error:
        return _Suspect(CheckResult(check.name, False, error.reason), error.if_always)
    except FailedError as error:
        reason = str(error)
    return CheckResult(check.name, not reason, reason)


def _filled(check: Check, values: Values) -> Check:
    """Only what the function returned can be at fault by now."""
    try:
        return check.for_item(values)
    except NotReturnedError as key:
        raise SuspectError(
            f"the function returned no {key}",
            f"the check {check.name} names output.{key}, which is never given; return a dict with "
            "that key, or mend the check",
        ) from None
    except (BlankCellError, HowsureError) as error:
        why = str(error) or "it is empty or false"
        raise FailedError(f"what the function returned does not serve: {why}") from None


def _check_suspects(system: str, results: Sequence[_Pending]) -> None:
    """A check that no reply can be put to has a slip in it, and is no failure of the system's."""
    graded = (result for result in results if not isinstance(result, _Suspect))
    sound = {r.check.name if isinstance(r, Question) else r.name for r in graded}
    for result in results:
        if isinstance(result, _Suspect) and result.if_always and result.failure.name not in sound:
            raise HowsureError(f"on every reply of {system}, {result.if_always}")


def _hash(case: Case, judge: Any) -> str:
    described = []
    for check in case.checks:
        own = check.for_item(Values(case.fields))
        value = case.schema if own.kind == "schema" and own.value is True else own.value
        value = own.source or value
        options = [own.arguments, own.field, own.turn, own.ignore_case]
        described.append([own.name, own.kind, value, options, own.kind == "judge" and judge])
    return digest(sorted(map(as_text, described)))[:12]
