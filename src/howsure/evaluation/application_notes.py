"""Signs that a system's tools, or its schema, did not work as the task meant them to."""

from collections import Counter
from collections.abc import Iterator

from howsure.applications.cases import Case
from howsure.core.errors import count, quoted
from howsure.core.model import TOOL_RESULTS, Output, every_step
from howsure.core.notes import Note, RunName
from howsure.core.replies import calls_of, said_in
from howsure.core.values import strict_json
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prepare import PreparedTask

_ENOUGH_TO_TELL = 5
_OF_TOOLS = ("tool", "no_tool")
_NOTES = {
    "prompted_tools": (
        "prompted-tools",
        "The tools were described in the prompt of {}, for want of a chat template or protocol "
        "that takes them. Scores can differ from those with a model's own form of calls.",
    ),
    "prompted": (
        "prompted-schema",
        "The schema was shown in the prompt of {}, and nothing held the replies to it.",
    ),
    "broken": (
        "ignored-schema",
        "The server of {} was sent a schema, and gave replies that are not JSON. It may ignore "
        "response_format, and the model then never sees the schema; put it in the prompt too.",
    ),
}


def application_notes(prepared: PreparedTask, who: RunName, outputs: Outputs) -> Iterator[Note]:
    seen, error = Counter[str](), ""
    for sample in outputs.samples:
        for item, output in zip(prepared.items, sample, strict=True):
            for step in every_step(output) if output else ():
                seen.update(_signs(step))
                if step.get("tool_errors"):
                    error = error or next(t for t in step[TOOL_RESULTS] if t.startswith("Error"))
            if output and output.get("tool_calls") and isinstance(item, Case) and item.functions:
                seen["unfinished"] += 1
    yield from (who.note(*note) for sign, note in _NOTES.items() if seen[sign])
    checks = (check for item in prepared.items for check in getattr(item, "checks", ()))
    is_expected = seen["offered"] >= _ENOUGH_TO_TELL or any(c.kind in _OF_TOOLS for c in checks)
    if is_expected and not (seen["called"] or seen["prompted_tools"]):
        yield who.note(
            "no-tool-calls",
            "No tool call of {} was seen. A server may pass over tools in silence, or leave the "
            "calls in the text. A function or a file gives them under tool_calls.",
        )
    if seen["unfinished"]:
        yield Note(
            "step-limit",
            f"{who} was still calling tools at the limit of steps, and gave no last reply, "
            f"{count(seen['unfinished'], 'time')}. max_steps allows more.",
            who.about("Some items ended at the limit of steps (see max_steps): {}."),
        )
    if error:
        yield Note(
            "tool-errors",
            f"Tools that {who} called ended in errors, which went back to it, such as "
            f"{quoted(error, 100)}. They are stored like other results; --fresh tries again.",
            who.about("Tools ended in errors, which went back to the model: {}."),
        )


def _signs(step: Output) -> Iterator[str]:
    if "tool_calls" in step:
        yield "offered"
    if calls_of(step):
        yield "called"
    if "prompted_tools" in step:
        yield "prompted_tools"
    if step.get("schema") == "prompted":
        yield "prompted"
    is_served = isinstance(step.get("prompt"), list)
    if step.get("schema") == "sent" and is_served and not (step.get("tool_calls") or "cut" in step):
        try:
            strict_json(said_in(step))
        except ValueError:
            yield "broken"
