"""Lists, empty cells, types and silence, where a check could pass or fail for the wrong reason."""

import json

import duckdb
import pandas as pd
import pydantic
import pytest

import howsure
from howsure import HowsureError
from tests.applications.kit import cases, reason, reasons, task, user
from tests.kit import note, write
from tests.workspace import table

LONG = {"max_words": 99}
"""Beside it, a check that is wrongly left out passes in silence."""


def passes(check, reply, saved_as, **cells):
    row = {"prompt": "?", "checks": [check, LONG], **cells}
    if saved_as == "csv":
        texts = {k: v if isinstance(v, str | None) else json.dumps(v) for k, v in row.items()}
        table("cases.csv", **{key: [text] for key, text in texts.items()})
    else:
        cases([row])
    return not reasons(howsure.run(f"cases.{saved_as}", model=lambda _: reply, out=None))


TAGS = {"field": "tags", "equals": "{gold}"}
PAIR = {"json_equals": {"a": "{gold}", "b": "{other}"}}


@pytest.mark.parametrize("saved_as", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("check", "cells", "right", "wrong"),
    [
        (TAGS, {"gold": ["a", "b"]}, {"tags": ["a", "b"]}, {"tags": ["a"]}),
        (TAGS, {"gold": [1, 2]}, {"tags": [1, 2]}, {"tags": [1]}),
        (TAGS, {"gold": []}, {"tags": []}, {"tags": ["a"]}),
        (TAGS, {"gold": ["a", "b"]}, {"tags": "b"}, {"tags": "c"}),
        (TAGS, {"gold": '{"x": "Oslo"}'}, {"tags": {"x": "Oslo"}}, {"tags": {"x": "oslo"}}),
        ({"json_equals": "{gold}"}, {"gold": []}, [], [1]),
        (PAIR, {"gold": 3, "other": True}, {"a": 3, "b": True}, {"a": 4, "b": True}),
        (PAIR, {"gold": "007", "other": None}, {"a": "007", "b": None}, {"a": 7, "b": None}),
        ({"not_contains": ["sorry", "{gold}"]}, {"gold": None}, "fine", "sorry"),
        ({"contains": ["{gold}", "refund"]}, {"gold": None}, "refund", "no"),
        ({"not_contains": "{gold}"}, {"gold": [1234, 5678]}, "pin", "pin 1234"),
        ({"not_contains": ["{gold}", "sorry"]}, {"gold": ["aa", None]}, "bb", "aa"),
        ({"contains": "{gold}"}, {"gold": "[1]"}, "See [1]", "See 1"),
        ({"equals": "{gold}"}, {"gold": "True"}, True, False),
        (TAGS, {"gold": {"x": "Oslo"}}, {"tags": {"x": "Oslo"}}, {"tags": {}}),
        ({"pattern": r"^.\p{Lu}{gold}"}, {"gold": "x"}, "Ax", "ax"),
    ],
)
def test_a_cell_means_the_same_in_any_file(check, cells, right, wrong, saved_as):
    outcomes = [passes(check, json.dumps(reply), saved_as, **cells) for reply in (right, wrong)]
    assert outcomes == [True, False]


@pytest.mark.parametrize("saved_as", ["csv", "jsonl"])
@pytest.mark.parametrize(("check", "gold"), [({"contains": "{gold}"}, []), (PAIR, None)])
def test_a_check_of_only_empty_cells_is_not_for_its_item(check, gold, saved_as):
    assert passes(check, "anything", saved_as, gold=gold, other=None)


@pytest.mark.parametrize("declared", [{"anyOf": [{"type": "integer"}, {"type": "null"}]}, {}])
def test_a_cells_text_is_the_number_that_a_tool_takes(declared):
    tools = [{"name": "f", "parameters": {"type": "object", "properties": {"n": declared}}}]
    replies = [{"tool_calls": [{"name": "f", "arguments": {"n": n}}]} for n in (3, 4)]
    check = {"tool": "f", "arguments": {"n": "{gold}"}}
    assert [passes(check, r, "csv", gold=3, tools=tools) for r in replies] == [True, False]


@pytest.mark.parametrize("reply", ["", {"answer": None, "error": "down"}, "<think>Well"])
@pytest.mark.parametrize("check", [{"not_contains": "x"}, LONG, {"no_tool": True}])
def test_saying_nothing_passes_no_check(check, reply):
    assert reason(check, reply) == "the reply is empty"


def test_nor_does_an_empty_field_of_an_empty_reply():
    assert reason({"field": "answer", **LONG}, {"answer": None}) == "the reply is empty"
    assert reason({"field": "why", **LONG}, {"answer": None, "why": "It is not known"}) == ""


def test_a_truth_value_is_json():
    assert reason({"json_equals": True}, True) == ""


def test_cells_within_a_tools_arguments():
    check = {"tool": "f", "arguments": {"a": {"k": ["{gold}"]}, "b": "{other}"}}
    calls = [{"name": "f", "arguments": {"a": {"k": [1]}, "b": b}} for b in ([], [1])]
    for saved_as in ("csv", "jsonl"):
        outcomes = [passes(check, {"tool_calls": [c]}, saved_as, gold=1, other=[]) for c in calls]
        assert outcomes == [True, False]


@pytest.mark.parametrize("saved_as", ["csv", "parquet"])
def test_a_frame_with_empty_cells(saved_as):
    frame = pd.DataFrame({"prompt": ["3", "x"], "n": [3, None], "prices": [[1, 2], None]})
    if saved_as == "csv":
        frame.to_csv("cases.csv", index=False)
    else:
        duckdb.from_df(frame).write_parquet("cases.parquet")
    write("sums.py", "def adds(reply, *, row):\n    return sum(row['prices'] or [3]) == 3")
    checks = '[{equals = "{n}"}, {python = "sums.py:adds"}, {not_contains = "{prices}"}]'
    file = write("app.toml", f'data = "cases.{saved_as}"\nchecks = {checks}')
    assert howsure.run(file, model=str).estimates[0].value == 1


def test_a_variable_as_promptfoo_writes_it_is_refused(server):
    with pytest.raises(HowsureError, match=r"for the value of prompt, write \{prompt"):
        reason({"not_contains": "{{prompt}}"}, "?")
    file = task([{"q": "?"}], 'inputs = "q"\nchecks = {json = true}\nprompt = {template = "{{q}}"}')
    with pytest.raises(HowsureError, match=r"for the value of q, write \{q"):
        howsure.run(file, model=server.spec)
    assert server.bodies == []


def test_an_odd_reply_fails_a_python_check_that_others_pass():
    def has_a(reply):
        return json.loads(reply).get("a") == 1

    rows = [{"prompt": text, "checks": has_a} for text in ('{"a": 1}', "[1]")]
    (why,) = reasons(howsure.run(rows, model=str)).values()
    assert why.startswith("AttributeError")


def test_a_key_that_a_function_returns_may_not_serve():
    assert "does not serve" in reason({"json": "{output.x}"}, {"answer": "1", "x": False})


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"format": "date-time"}, "2026-01-02T03:04:05Z", "2026-01-02"),
        ({"format": "time"}, "03:04:05", "noon"),
        ({"format": "uri"}, "https://example.org", "example"),
        ({"format": "date"}, "2026-01-02", "2026-13-02"),
        ({"multipleOf": 0.01}, 19.99, 19.995),
    ],
)
def test_formats_and_multiples(schema, right, wrong):
    assert [not reason({"schema": schema}, json.dumps(v)) for v in (right, wrong)] == [True, False]


def test_a_pydantic_model_is_a_dict_and_its_schema_is_about_all_of_it():
    class Page(pydantic.BaseModel):
        title: str
        content: str

    schema = {"$ref": "#/$defs/Page", "$defs": {"Page": Page.model_json_schema()}}
    assert reason({"schema": schema}, Page(title="Norway", content="Oslo")) == ""
    with pytest.raises(HowsureError, match="leads only to itself"):
        reason({"schema": {"$ref": "#"}}, "1")


def test_what_looks_like_checks_or_a_schema_is_not_passed_over_in_silence():
    toml = "checks = {max_words = 9}"
    result = howsure.run(task([{"prompt": "?", "assert": [{"contains": "x"}]}], toml), model=str)
    assert "Nothing is checked or sent from column assert" in note(result, "assumed-column")
    row = {"prompt": "?", "label": "a", "checks": {"json": True}}
    classified = howsure.run(task([row], 'labels = ["a", "b"]'), model=lambda _: "a")
    assert "from column checks" in note(classified, "assumed-column")
    asked = task([{"q": "?", "messages": [user("Hi")]}], f'inputs = "q"\n{toml}')
    assert "from column messages" in note(howsure.run(asked, model=str), "assumed-column")
    with pytest.raises(HowsureError, match="kind is its key"):
        howsure.run([row | {"checks": [{"type": "contains", "value": "x"}]}], model=str)
    with pytest.raises(HowsureError, match=r"checks is under \[prompt"):
        howsure.run(task([row], f"[prompt]\n{toml}"), model=str)
    write("person.json", '{"type": "object"}')
    with pytest.raises(HowsureError, match=r"line 1: schema is .person\.json"):
        howsure.run(task([{"prompt": "?", "schema": "person.json"}], toml), model=str)
