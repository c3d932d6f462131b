import json
from pathlib import Path

import pandas as pd
import pytest

import howsure
from howsure import HowsureError
from howsure.annotation.items import read_items
from howsure.annotation.job import Question
from howsure.io.column_roles import Roles
from tests.applications.kit import ADD, assistant, cases, task, user
from tests.kit import codes, note, write
from tests.servers import says

HISTORY = [{"role": "system", "content": "Be brief."}, user("Hi"), assistant("Yes?"), user("q0")]
CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}


def numbered(_, body):
    return says(f"<think>hm</think>reply {len(body['messages'])}")


def test_messages_are_sent_as_they_are(server):
    history = [
        *HISTORY,
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "q0"},
    ]
    result = howsure.run(cases([{"messages": history, "reference": "q0"}]), model=server.spec)
    assert server.bodies[0]["messages"] == history
    assert (result.estimates[0].metric, result.estimates[0].value) == ("accuracy", 1)


@pytest.mark.parametrize("column", ["messages", "Messages", "prompt"])
@pytest.mark.parametrize("form", ["json", "csv", "pandas.csv", "parquet", "xlsx", "frame"])
def test_every_way_of_saving_them_sends_the_same(server, form, column):
    checks = [[{"contains": "q0"}], [{"json": True, "name": "valid"}, {"max_words": 1}]]
    frame = pd.DataFrame({column: [HISTORY, [user("q1")]], "checks": checks})
    written = frame.map(json.dumps)
    {
        "json": lambda: frame.to_json("cases.json", orient="records"),
        "csv": lambda: written.to_csv("cases.csv", index=False, encoding="utf-8-sig"),
        "pandas.csv": lambda: frame.to_csv("cases.pandas.csv"),
        "parquet": lambda: frame.to_parquet("cases.parquet"),
        "xlsx": lambda: written.to_excel("cases.xlsx", index=False),
        "frame": lambda: None,
    }[form]()
    source = frame if form == "frame" else f"cases.{form}"
    result = howsure.run(source, model=server.spec, concurrency=1)
    assert [body["messages"] for body in server.bodies] == [HISTORY, [user("q1")]]
    values = {e.slice: e.value for e in result.estimates}
    assert values == {None: 0.5, "check=contains": 1, "check=max_words": 1, "check=valid": 0}


def test_each_turn_follows_the_models_own_reply_without_its_thinking(server):
    server.script = numbered
    rows = [{"messages": HISTORY[:1], "turns": ["one", "two", "three"]}]
    result = howsure.run(cases(rows), model=server.spec)
    assert server.bodies[-1]["messages"] == [
        HISTORY[0],
        *(user("one"), assistant("reply 2"), user("two"), assistant("reply 4"), user("three")),
    ]
    assert (result.estimates, "unscored" in codes(result)) == ((), True)
    howsure.run(cases(rows), model=server.spec)
    assert len(server.bodies) == 3


def test_plain_prompts_may_stand_among_conversations(server):
    rows = [{"prompt": "q1"}, {"messages": HISTORY}, {"turns": ["q2"]}]
    howsure.run(cases(rows), model=server.spec, concurrency=1)
    assert [b["messages"] for b in server.bodies] == [[user("q1")], HISTORY, [user("q2")]]
    howsure.run(cases([{"input": "q3"}, {"input": HISTORY}]), model=server.spec, out=None)
    assert [b["messages"] for b in server.bodies[3:]] == [[user("q3")], HISTORY]


def test_a_prompts_system_message_goes_before_the_items_own(server):
    prompts = {"bare": {"system": ""}, "kind": {"system": "Be kind."}}
    howsure.run(cases([{"messages": HISTORY}]), model=server.spec, prompt=prompts)
    firsts = [body["messages"][0]["content"] for body in server.bodies]
    assert firsts == ["Be brief.", "Be kind.\n\nBe brief."]
    with pytest.raises(HowsureError, match="sent as they are"):
        howsure.run("cases.jsonl", model=server.spec, prompt={"p": {"header": "Answer."}})


def test_columns_of_those_names_that_mean_something_else_stay_columns(server):
    row = {"question": "q0", "answer": "q0", "turns": 3, "checks": "none", "tools": ["saw"]}
    rows = [{**row, "schema": {"users": ["id"]}}]
    assert howsure.run(cases(rows), model=lambda q: q).estimates[0].value == 1
    both = cases([{"prompt": "q1", "messages": HISTORY, "reference": "q1"}])
    assert "--column prompt=messages" in note(
        howsure.run(both, model=lambda q: q), "assumed-column"
    )
    howsure.run(both, model=server.spec, column="prompt=messages")
    howsure.run(both, model=server.spec, prompt="Sum up: {messages}", metric="token_f1")
    assert [len(body["messages"]) for body in server.bodies] == [4, 1]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ({"prompt": [user("Hi"), assistant("Yes")]}, {}),
        ({"prompt": [user("Hi")]}, {"metric": "macro_f1"}),
        ({"messages": ["Hi", "Ho"]}, {"column": "prompt=messages"}),
        ({"messages": "{name}, hi"}, {"column": "prompt=messages"}),
        ({"prompt": "?", "tools": [{"name": "hammer", "price": 3}]}, {}),
        ({"prompt": "?", "checks": {"reviewed": True}, "schema": {"type": "sqlite"}}, {}),
        ({"prompt": "?", "tools": [ADD]}, {"metric": "macro_f1"}),
    ],
)
def test_a_table_to_classify_is_no_applications(cells, options):
    rows = [{**cells, "id": label, "label": label} for label in ("safe", "harmful")]
    given = []
    result = howsure.run(cases(rows), model=lambda text: given.append(text) or "safe", **options)
    first = next(iter(cells.values()))
    assert given[0] == (first if isinstance(first, str) else json.dumps(first))
    assert result.estimates[0].n == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": [user("Hi"), assistant("Yes")]}, "ends with the assistant's"),
        ({"messages": [{"role": "human", "content": "Hi"}]}, 'message 1 has the role "human"'),
        ({"messages": [{"from": "human", "value": "Hi"}]}, "message 1 has no role"),
        ({"messages": [{"role": "user"}]}, "content of message 1 is missing"),
        ({"messages": [{"role": "user", "content": 7}]}, "content of message 1 is 7"),
        ({"messages": [user(" ")]}, "message 1 is empty"),
        ({"messages": HISTORY[:1]}, "no message of the user's"),
        ({"messages": '[{"role": "user", '}, "not valid JSON"),
        ({"messages": "Hi"}, "give a list"),
        ({"messages": []}, "conversation is empty"),
        ({"messages": [user("a"), {"role": "tool", "content": "1"}]}, "that of no call"),
        (
            {"messages": [user("a"), {**assistant(""), "tool_calls": [CALL]}, user("b")]},
            "no result",
        ),
        ({"turns": ["Hi", ""]}, "none of them empty"),
        ({"turns": [user("Hi")]}, "list of the user's texts"),
        ({"turns": ["Hi"], "tools": [{"description": "?"}]}, "needs a name"),
        ({"turns": ["Hi"], "tools": [ADD, ADD]}, "two tools are called add"),
        ({"turns": ["Hi"], "tools": [{**ADD, "parameters": {"type": "dict"}}]}, "not a valid JSON"),
        ({"turns": ["Hi"], "tools": [{**ADD, "parameters": {"a": "int"}}]}, "no JSON schema"),
        ({"turns": ["Hi"], "schema": {"type": "text"}}, "not a valid JSON schema"),
        ({"turns": ["Hi"], "schema": {"$ref": "http://127.0.0.1:9/s"}}, "nothing is fetched"),
        ({"turns": ["Hi"], "schema": {"name": "Ann"}}, "no keyword of JSON Schema"),
    ],
)
def test_what_is_malformed_is_refused_with_its_row_before_any_request(server, row, message):
    with pytest.raises(HowsureError, match=rf"cases\.jsonl line 2\b.*{message}"):
        howsure.run(cases([{"messages": HISTORY}, row]), model=server.spec)
    assert (server.bodies, Path("runs").exists()) == ([], False)


def test_a_schema_goes_to_a_server_whole_and_in_order(server):
    properties = {"why": {"type": "string"}, "a.b": {}, "n": {"default": None}}
    own, other = ({"type": "object", "properties": p} for p in (properties, {"n": {}, "why": {}}))
    rows = [{"prompt": "q0", "schema": other}, {"prompt": "q1", "schema": own}, {"prompt": "q2"}]
    result = howsure.run(task(rows, 'schema = {type = "array"}'), model=server.spec, concurrency=1)
    sent = [body["response_format"]["json_schema"]["schema"] for body in server.bodies]
    assert json.dumps(sent) == json.dumps([other, own, {"type": "array"}])
    assert "ignored-schema" in codes(result)


def test_judges_and_raters_see_the_whole_conversation(server):
    server.script = numbered
    file = cases([{"turns": ["one", "two"], "reference": ["first gold", "last gold"]}])
    howsure.run(file, model={"a": server.model, "b": lambda messages: "other"}, metric="none")
    asked = []
    howsure.judge_rate("runs/a", judge=lambda prompt: asked.append(prompt) or "[[7]]")
    whole = "[assistant] reply 1\n[user] two\n[assistant] reply 3"
    assert all(part in asked[0] for part in ("[user] one", whole, "last gold"))
    assert howsure.judge_pairwise("runs", judge=lambda _: "[[tie]]").estimates[0].value == 0.5
    items, _ = read_items(
        ["runs/a"], Question(mode="rate", criterion="", choices={}), Roles(), None
    )
    assert items.texts["a"]["0"] == whole


def test_a_table_of_finished_conversations_is_judged_whole():
    asked, file = [], cases([{"messages": [*HISTORY, assistant("Bye")]}])
    howsure.judge_rate(file, judge=lambda prompt: asked.append(prompt) or "[[7]]")
    assert "[system] Be brief.\n[user] Hi\n<<<end" in asked[0]
    assert "[assistant] Yes?\n[user] q0\n[assistant] Bye\n<<<end" in asked[0]


def test_show_and_a_dry_run_give_the_conversation(server):
    server.script, file = numbered, cases([{"turns": ["one", "two"]}])
    dry = howsure.run(file, model=server.spec, dry_run=True)
    assert ("User: one" in str(dry), "later-requests" in codes(dry)) == (True, True)
    howsure.run(file, model=server.spec)
    lines = [line.strip("│ ") for line in str(howsure.show("runs")).splitlines() if "│" in line]
    assert lines == ["[user] one", "[assistant] reply 1", "[user] two", "[assistant] reply 3"]


def test_a_task_may_name_its_prompts(server):
    write("quiz.csv", "question,answer\nq0,q0\n")
    keys = (
        '[prompt]\nsystem = "S"\n[prompts.a]\ntemplate = "A {question}"\n[prompts.b]\nsystem = "T"'
    )
    write("quiz.toml", f'data = "quiz.csv"\nmetric = "exact_match"\n{keys}')
    howsure.run("quiz.toml", model=server.spec, prompt=["b", "a"])
    howsure.run("quiz.toml", model=server.spec, out=None)
    sent = [[m["content"] for m in body["messages"]] for body in server.bodies]
    assert sent == [["T", "q0"], ["S", "A q0"], ["S", "A q0"]]


def test_overlap_looks_for_what_is_said_and_not_for_roles_or_a_shared_system_message():
    policy = {"role": "system", "content": " ".join(f"rule{n}" for n in range(60))}
    asked = [" ".join(f"{word}{n}" for n in range(14)) for word in ("seen", "new")]
    file = cases([{"messages": [policy, user(text)]} for text in asked])
    corpus = write("corpus.txt", f"{policy['content']}\n{asked[0]}\n")
    result = howsure.overlap(file, corpus)
    assert (result.estimates[0].value, "Item 0 (line 1): 100%" in str(result)) == (0.5, True)
