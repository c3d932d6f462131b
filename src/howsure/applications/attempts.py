"""One sample of a system on a case, and the part of it that a check looks at."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from howsure.applications.call_matching import called
from howsure.applications.cases import Case
from howsure.applications.checks import Check
from howsure.applications.placeholders import NotReturnedError, part_of
from howsure.core.errors import HowsureError, cause, quoted
from howsure.core.messages import Message
from howsure.core.model import Output
from howsure.core.replies import CELLS, Reply, answer_key, answer_of, continuation, replies_of
from howsure.core.tool_calls import ToolCall, with_declared_names
from howsure.core.values import as_text, strict_json


class FailedError(Exception):
    """What a check looks at is not there. The reason is its argument."""


class SuspectError(Exception):
    """A failure that is the check's own fault, if every reply ends in one."""

    def __init__(self, reason: str, if_always: str) -> None:
        self.reason, self.if_always = reason, if_always


@dataclass(frozen=True)
class Attempt:
    """One sample of a system on a case."""

    case: Case
    output: Output

    @cached_property
    def replies(self) -> list[Reply]:
        return replies_of(self.output)

    def reply(self, turn: int | None) -> Reply:
        """That of a turn, or the last."""
        if turn is None:
            return self.replies[-1]
        if len(self.replies) == len(self.case.turns[1]) + 1 or self.output.get("tool_calls"):
            if turn > len(self.replies):
                raise FailedError(f"it never came to turn {turn}")
            return self.replies[turn - 1]
        raise HowsureError(
            f"a check is for turn {turn} of item {self.case.id}, and these outputs hold only the "
            "last reply; use howsure run"
        )

    def calls(self, turn: int | None = None) -> list[ToolCall]:
        replies = self.replies if turn is None else [self.reply(turn)]
        return with_declared_names([c for r in replies for c in r.tool_calls], self.case.tools)

    def messages(self) -> list[Message]:
        """The whole conversation, without any prompt that was put around it."""
        opening, later = self.case.turns
        asked = {"role": "user", "content": "\n\n".join(map(as_text, self.case.inputs))}
        return [*(opening or [asked]), *continuation(self.output, later)]

    def looked_at(self, check: Check) -> Any:
        """The reply's text, or the check's field of it."""
        reply = self.reply(check.turn)
        if not check.field:
            return reply.text
        with suppress(NotReturnedError):
            return part_of(reply.returned, check.field)
        try:
            return part_of(reply.returned if _is_prose(reply) else parsed(reply), check.field)
        except (FailedError, NotReturnedError) as error:
            reason = str(error) if type(error) is FailedError else f"the reply has no {check.field}"
        if check.field in reply.output.get(CELLS, ()) and check.field not in self.case.fields:
            raise SuspectError(
                reason,
                f"the check {check.name} finds no {check.field}, as a field is a part of the reply "
                "and no column; put the whole dict in the reply's cell",
            )
        raise FailedError(reason)

    def as_json(self, check: Check, keys: Collection[str] = ()) -> Any:
        """A function's dict is meant whole if `keys`, of what is expected, name its answer."""
        reply = self.reply(check.turn)
        if check.field:
            return self.looked_at(check)
        return dict(reply.returned) if answer_key(reply.returned) in keys else parsed(reply)


def _is_prose(reply: Reply) -> bool:
    return bool(reply.returned) and not reply.text.startswith(("{", "["))


def parsed(reply: Reply) -> Any:
    answer = answer_of(reply.output.get("prediction"))
    try:
        return answer if isinstance(answer, bool) else strict_json(reply.text)
    except ValueError as error:
        if not reply.text:
            instead = f"; {called(reply.tool_calls)}" if reply.tool_calls else ""
            raise FailedError(f"the reply has no text{instead}") from None
        why = f" ({cause(error)})" if reply.text.startswith(("{", "[")) else ""
        why = " (it is in a code fence)" if reply.text.startswith("```") else why
        why = " (it ran out of tokens)" if reply.output.get("cut") else why
        raise FailedError(f"the reply is not JSON{why}: {quoted(reply.text, 40)}") from None
