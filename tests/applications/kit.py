"""Cases, tools and scripted replies for the tests of applications."""

import json

import howsure
from tests.kit import write
from tests.servers import says

ADD = {
    "name": "add",
    "description": "Add two numbers.",
    "parameters": {
        "type": "object",
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
    },
}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def cases(rows, name="cases.jsonl"):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def task(rows, toml="", name="app"):
    return write(f"{name}.toml", f'data = "{cases(rows, f"{name}.jsonl")}"\n{toml}')


def calls(*pairs, text=None, finish="tool_calls"):
    """A server's reply. Arguments that are a text are sent as they are."""
    listed = [
        {
            "id": f"id{number}",
            "type": "function",
            "function": {"name": name, "arguments": own if type(own) is str else json.dumps(own)},
        }
        for number, (name, own) in enumerate(pairs)
    ]
    return says(text, finish, tool_calls=listed)


def reasons(result):
    return {(f["item"], f["check"]): f["reason"] for f in result.to_dict()["failed_checks"]}


def reason(check, reply, **columns):
    """Why one check fails on one reply; empty if it passes."""
    rows = [{"prompt": "?", "checks": [check], **columns}]
    result = howsure.run(rows, model=lambda _: reply, out=None)
    assert result.estimates[0].value == (not reasons(result))
    return "".join(reasons(result).values())
