"""A case, which is an item with tools and checks, and the task type that plays it out."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from howsure.applications.checks import Check
from howsure.applications.tools import RunTools, ToolFunctions
from howsure.core import defaults
from howsure.core.language import Request
from howsure.core.messages import Message, turns_of, with_system
from howsure.core.model import Output
from howsure.core.replies import assistant_message, tool_messages
from howsure.core.task import Item
from howsure.core.task_types import Answer
from howsure.core.tool_calls import Tool


@dataclass(frozen=True, slots=True, kw_only=True)
class Case(Item):
    """If it is a conversation, that is its one input."""

    tools: Sequence[Tool] = ()
    schema: Mapping[str, Any] | None = None
    checks: Sequence[Check] = ()
    functions: ToolFunctions | None = None
    """Without them, its calls are only recorded."""
    max_steps: int = defaults.MAX_STEPS
    """The most requests to the model in one turn."""
    judge: str = field(default="", compare=False)

    @property
    def turns(self) -> tuple[list[Message], list[Message]]:
        """Its opening messages, if it has any, and the user's later turns."""
        return turns_of(self.inputs)

    @property
    def may_not_finish(self) -> bool:
        return bool(self.tools and (self.functions or self.turns[1]))


class Conversation(Answer):
    """Each turn is asked after the model's own reply, and each tool's result goes back to it."""

    converses: ClassVar[bool] = True

    def requests(self, item: Item, request: Request) -> Generator[Any, Output]:
        assert isinstance(item, Case)
        opening, later = item.turns
        if opening:
            request = Request(messages=with_system(opening, request.system), seed=request.seed)
        request = replace(request, tools=item.tools, schema=item.schema)
        messages: list[Message] = list(request.as_messages())
        steps = calls = 0
        while True:
            output = yield request
            steps, calls = steps + 1, calls + 1
            messages.append(reply := assistant_message(output, calls))
            if output.get("tool_calls"):
                if item.functions is None or steps == item.max_steps:
                    return
                results = yield RunTools(item.functions, item.tools, list(messages))
                messages += tool_messages(reply, results)
            elif later:
                messages.append(later.pop(0))
                steps = 0
            else:
                return
            request = Request(
                messages=messages, tools=item.tools, schema=item.schema, seed=request.seed + 1
            )


CONVERSATION = Conversation()
