import json
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from tests.applications.kit import ADD, calls, cases, reasons, task, user
from tests.kit import codes, write
from tests.servers import says
from tests.workspace import table


@pytest.mark.parametrize("export", ["out.csv", "out.jsonl"])
def test_an_export_scores_as_its_run_did(server, export):
    server.script = lambda question, _: (
        calls(("add", {"a": int(question)})) if question != "0" else says("=1")
    )
    check = {"tool": "add", "arguments": {"a": 1}}
    file = task([{"prompt": str(at), "tools": [ADD], "checks": check} for at in range(3)])
    result = howsure.run(file, model=server.spec, export=export)
    assert "a=2, not 1" in Path(export).read_text()
    assert reasons(howsure.score(export, task=file)) == reasons(result) != {}


def test_replies_from_a_file_bring_their_other_columns():
    listed = '{contains = "{output.source}"}, {max_latency = 1}'
    file = task([{"id": name, "prompt": "?"} for name in "abc"], f"checks = [{listed}]")
    write("said.csv", "id,output,source,latency\na,x y,x,0.5\nb,z,x,2\n")
    result = howsure.score("said.csv", task=file)
    assert [key[0] for key in reasons(result)] == [*"bbcc"]
    assert "missing-predictions" in codes(result)
    with pytest.raises(HowsureError, match="needs each reply's time"):
        howsure.score(write("bare.csv", "id,output,source\na,x,x\n"), task=file)


@pytest.mark.parametrize(
    "check",
    [
        {"field": "answer", "equals": "refund"},
        {"field": "topic", "equals": "{topic}"},
        {"json_equals": {"answer": "refund", "topic": "{topic}"}},
        {"schema": {"required": ["answer"], "properties": {"answer": {"type": "string"}}}},
    ],
)
def test_the_cases_with_a_column_of_replies_score_as_a_run_does(check):
    said = {"right": json.dumps({"answer": "refund", "topic": "money"}), "wrong": "no idea"}
    rows = [{"id": name, "prompt": name, "topic": "money", "checks": check} for name in said]
    file = task(rows)
    table("said.csv", id=list(said), topic=["money"] * 2, output=list(said.values()))
    scored = howsure.score("said.csv", task=file)
    assert [item for item, _ in reasons(scored)] == ["wrong"]
    assert reasons(scored) == reasons(howsure.run(file, model=lambda name: said[name]))


def test_a_field_is_a_part_of_the_reply_and_no_column():
    file = task([{"id": "a", "prompt": "?"}], 'checks = {field = "passages", contains = "x"}')
    whole = cases([{"id": "a", "output": {"answer": "Yes", "passages": ["x"]}}], "said.jsonl")
    assert howsure.score(whole, task=file).estimates[0].value == 1
    with pytest.raises(HowsureError, match="a field is a part of the reply"):
        howsure.score(write("said.csv", "id,output,passages\na,Yes,x\n"), task=file)


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,latency\na,1\n", "no prediction"), ("id,output,tool_calls\na,x,add\n", "and no list")],
)
def test_a_file_with_no_replies_or_no_list_of_calls_is_refused(text, message):
    file = task([{"id": "a", "prompt": "?"}], 'checks = {not_contains = "x"}')
    with pytest.raises(HowsureError, match=message):
        howsure.score(write("said.csv", text), task=file)


def test_replies_with_no_ids_find_their_conversations_by_what_was_asked():
    file = task([{"messages": [user(f"q{n}")], "checks": {"equals": f"a{n}"}} for n in range(3)])
    said = write("said.csv", "prompt,output\nq2,a2\nq0,a0\nq1,a1\n")
    assert howsure.score(said, task=file).estimates[0].value == 1


@pytest.mark.parametrize("export", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("samples", [1, 2])
def test_an_export_does_not_hide_the_items_that_were_skipped(export, samples):
    def app(text):
        return text if int(text) % 2 else 1 / 0

    file = task([{"prompt": str(at)} for at in range(10)], "checks = {json = true}")
    howsure.run(file, model=app, failed="skip", samples=samples, export=export)
    scored = howsure.score(export, task=file).estimates[0]
    assert (scored.value, scored.n) == (0.5, 10)
