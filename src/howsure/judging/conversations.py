"""A conversation as judges and raters see it: what every system was given, and what followed."""

from howsure.core.errors import HowsureError
from howsure.core.messages import (
    as_reply,
    is_conversation,
    readable,
    text_of,
    transcript,
    turns_of,
)
from howsure.core.model import Output
from howsure.core.replies import continuation
from howsure.core.task import Item
from howsure.io.column_roles import Roles
from howsure.io.row import from_text
from howsure.io.table import Table, objects


def judged_prompt(item: Item) -> str:
    opening, later = turns_of(item.inputs)
    if not opening:
        return "\n\n".join(map(readable, item.inputs))
    return text_of(opening[0]) if len(opening) == 1 and not later else transcript(opening)


def judged_reply(item: Item, output: Output, last_turn: int | None = None) -> str:
    """Later turns are part of it, as each follows the system's own reply."""
    return as_reply(continuation(output, turns_of(item.inputs)[1], last_turn))


def with_transcripts(table: Table, roles: Roles) -> Table:
    """A column of messages becomes the prompt. With no prediction, its replies become that."""
    column = roles.find(table, "prompt") or table.find(["messages", "conversation"])
    first = next(iter(table.values(column)), None) if column else None
    if not (column and is_conversation(from_text(first))):
        return table
    has_answers = roles.find(table, "prediction") is not None
    prompts, answers = [], []
    for row, cell in enumerate(table.values(column)):
        messages = from_text(cell)
        if not is_conversation(messages):
            raise HowsureError(f"{table.place(row)}: column {column} is no list of messages")
        speakers = [message["role"] for message in messages]
        if not (has_answers or speakers[-1] == "assistant"):
            raise HowsureError(
                f"{table.place(row)}: the conversation ends with no reply; add it, or a prediction "
                "column"
            )
        start = len(messages) if has_answers else speakers.index("assistant")
        try:
            prompts.append(transcript(messages[:start]))
            answers.append(as_reply(messages[start:]))
        except (TypeError, ValueError) as error:
            raise HowsureError(f"{table.place(row)}: {error}") from None
    table = table.with_column(roles.find(table, "prompt") or "prompt", objects(prompts))
    return table if has_answers else table.with_column("prediction", objects(answers))
