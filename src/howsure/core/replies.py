"""What a system said in a conversation, read from an item's outputs: by turn, and as messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import quoted
from howsure.core.messages import THINKING, Message
from howsure.core.model import TOOL_RESULTS, Output, every_step
from howsure.core.thinking import after_thinking
from howsure.core.tool_calls import ToolCall, for_protocol, tool_call
from howsure.core.values import as_text

ANSWER_KEYS = ("answer", "output", "content")
"""In a dict that a function returns, the first of these holds its reply."""
CELLS = "cells"
"""In an output that was read from a table, the other cells of its row."""


@dataclass(frozen=True)
class Reply:
    """To one of the user's turns."""

    text: str
    """Of its last request, without any thinking."""
    tool_calls: Sequence[ToolCall]
    """All that it made on the way."""
    output: Output
    """Of its last request."""

    @property
    def returned(self) -> Mapping[str, Any]:
        """The dict that a function returned, if it returned one."""
        prediction = self.output["prediction"]
        return prediction if isinstance(prediction, dict) else {}


def reported(output: Output) -> Mapping[str, Any]:
    """What came with a reply: in a function's dict, or in the other cells of its row."""
    prediction = output["prediction"]
    return {**output.get(CELLS, {}), **(prediction if isinstance(prediction, dict) else {})}


def answer_key(prediction: Any) -> str | None:
    keys = ANSWER_KEYS if isinstance(prediction, dict) else ()
    return next((key for key in keys if key in prediction), None)


def answer_of(prediction: Any) -> Any:
    """A dict is the reply itself, unless it has a key for that, or reports tool calls."""
    if key := answer_key(prediction):
        return prediction[key]
    return "" if isinstance(prediction, dict) and "tool_calls" in prediction else prediction


def said_in(output: Output) -> str:
    return (after_thinking(as_text(answer_of(output["prediction"]))) or "").strip()


def calls_of(output: Output) -> list[ToolCall]:
    """Those that a model asks for, or that a function says it has made."""
    if "tool_calls" in output:
        return list(output["tool_calls"])
    made = reported(output).get("tool_calls") or []
    if not isinstance(made, list):
        raise ValueError(f"tool_calls that are {quoted(as_text(made))}, and no list")
    return list(map(tool_call, made))


def assistant_message(output: Output, step: int) -> Message:
    """For the next request. Mistral's templates want ids of nine letters and digits."""
    message: dict[str, Any] = {"role": "assistant", "content": said_in(output)}
    if calls := output.get("tool_calls"):
        ids = (f"call{step:02d}{number:03d}" for number in range(len(calls)))
        message["content"] = message["content"] or None
        message["tool_calls"] = list(map(for_protocol, calls, ids))
    return message


def thinking_of(output: Output) -> list[Message]:
    """As a message, where a server gave it apart from the reply."""
    return [{"role": THINKING, "content": output[THINKING]}] if THINKING in output else []


def tool_messages(asking: Message, results: Output) -> list[Message]:
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": content}
        for call, content in zip(asking["tool_calls"], results[TOOL_RESULTS], strict=True)
    ]


def _by_turn(output: Output) -> list[list[Output]]:
    """A request starts a turn unless it follows the results of tools."""
    turns: list[list[Output]] = []
    for step in every_step(output):
        if TOOL_RESULTS in step or (turns and TOOL_RESULTS in turns[-1][-1]):
            turns[-1].append(step)
        else:
            turns.append([step])
    return turns


def replies_of(output: Output) -> list[Reply]:
    return [
        Reply(said_in(steps[-1]), [call for step in steps for call in calls_of(step)], steps[-1])
        for steps in _by_turn(output)
    ]


def continuation(
    output: Output,
    later_turns: Sequence[Message] = (),
    last_turn: int | None = None,
    *,
    with_thinking: bool = False,
) -> list[Message]:
    """All that followed an item's opening messages: replies, tools' results and later turns."""
    messages: list[Message] = []
    for turn, steps in enumerate(_by_turn(output)[:last_turn]):
        messages += later_turns[turn - 1 : turn] if turn else ()
        for step in steps:
            if TOOL_RESULTS in step:
                messages += tool_messages(messages[-1], step)
                continue
            if "tool_calls" not in step and (made := calls_of(step)):
                messages.append(assistant_message({"prediction": "", "tool_calls": made}, turn))
            message = assistant_message(step, turn)
            if with_thinking:
                messages += thinking_of(step)
                message = {**message, "content": as_text(answer_of(step["prediction"]))}
            messages.append(message)
    return messages
