import json
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import howsure
from howsure import HowsureError
from howsure.core.tool_calls import calls_in_text, python_calls
from tests.applications.kit import ADD, calls, reasons, task
from tests.kit import cli, codes, note, only, started, write
from tests.servers import hang, says

TOOLS = [{"type": "function", "function": ADD}]
SUMS = """
import uuid

def add(a, b):
    with open("ran.txt", "a") as log:
        log.write("x")
    if a < 0:
        raise ValueError("no negative numbers")
    return {"sum": a + b, "receipt": uuid.uuid4().hex}

def secret():
    open("secret.txt", "w").close()
"""
CHECKS = 'checks = [{tool = "add", arguments = {a = 2}}, {contains = "done"}]'


@pytest.fixture(autouse=True)
def _own_module():
    yield
    sys.modules.pop("sums", None)


def looping(toml=CHECKS, size=1, source=SUMS):
    write("sums.py", source)
    write("tools.json", json.dumps([ADD]))
    rows = [{"prompt": f"q{at}"} for at in range(size)]
    return task(rows, f'tools = "tools.json"\nfunctions = "sums.py"\n{toml}')


def three_steps(_, body):
    step = sum(message["role"] == "tool" for message in body["messages"])
    return calls(("add", {"a": step, "b": 1})) if step < 3 else says("done")


def test_a_call_is_stored_as_an_output_and_is_no_empty_reply(server):
    dotted = {**ADD, "name": "math.add"}
    server.script = lambda *_: calls(("math_add", {"a": 1, "b": 2}), ("math_add", "{'a'"))
    rows = [{"prompt": "q", "tools": [dotted], "checks": {"tool": "math.add"}}]
    assert howsure.run(task(rows), model=server.spec).estimates[0].value == 1
    assert server.bodies[0]["tools"] == [
        {"type": "function", "function": ADD | {"name": "math_add"}}
    ]
    assert howsure.read_run("runs").records()[0].outputs[0]["tool_calls"] == [
        {"name": "math.add", "arguments": {"a": 1, "b": 2}, "id": "id0"},
        {"name": "math.add", "arguments": "{'a'", "id": "id1"},
    ]


def test_a_loop_runs_to_its_end_and_counts_only_the_models_calls(server):
    server.script = three_steps
    options = {"model": f"{server.spec}(price=[1, 1])", "max_cost": 1}
    result = howsure.run(looping(), metric=["checks", "output_tokens"], **options)
    *_, asking, answer = server.bodies[-1]["messages"]
    assert (asking["content"], asking["tool_calls"][0]["id"]) == (None, answer["tool_call_id"])
    assert json.loads(answer["content"])["sum"] == 3
    assert [e.value for e in result.estimates if not e.slice] == [1, 8]
    assert result.extra["runs"][0]["computed"] == 4
    again = howsure.run(looping(), **options).extra["runs"][0]
    assert (again["computed"], again["reused"], Path("ran.txt").read_text()) == (0, 4, "xxx")
    assert "[assistant calls] add(a=2, b=1)" in str(howsure.show("runs", all=True))


@pytest.mark.parametrize("step", range(4))
def test_a_loop_that_is_killed_at_any_step_repeats_no_request(server, step):
    """Each result holds a random receipt, so a tool that ran again would change every request."""
    reached, answered = threading.Event(), []

    def script(question, body):
        if len(body["messages"]) == 1 + 2 * step and not reached.is_set():
            reached.set()
            return hang
        answered.append(json.dumps(body["messages"]))
        return three_steps(question, body)

    server.script = script
    command = "run", looping(size=2), "--model", server.spec, "--concurrency", 1, "--json"
    with started(*command) as process:
        assert reached.wait(60)
        process.kill()
    done = cli(*command)
    assert json.loads(done.stdout)["estimates"][0]["value"] == 1
    assert len(answered) == len(set(answered)) == 8
    assert (len(server.bodies), Path("ran.txt").read_text()) == (9, "x" * 6)


def test_a_loop_that_is_killed_within_a_tool_repeats_no_request(server):
    dies = SUMS.replace(
        "if a < 0:",
        "if a == 1 and not os.path.exists('spared'):\n        os._exit(9)\n    if a < 0:",
    )
    server.script = three_steps
    command = "run", looping(source=f"import os\n{dies}"), "--model", server.spec
    assert cli(*command).returncode == 9
    write("spared", "")
    assert (cli(*command).returncode, len(server.bodies)) == (0, 4)


def test_tools_run_again_once_their_file_has_changed(server):
    server.script = three_steps
    howsure.run(looping(), model=server.spec)
    howsure.run(looping(source=SUMS + "# mended"), model=server.spec)
    assert (Path("ran.txt").read_text(), len(server.bodies)) == ("x" * 6, 7)


def test_a_tool_runs_once_it_has_been_declared():
    def app(messages, *, tools):
        is_back = messages[-1]["role"] == "tool"
        return messages[-1]["content"] if is_back else {"tool_calls": [{"name": "b"}]}

    write("ab.py", "def a():\n    return 'A'\ndef b():\n    return 'B'")
    for names in ("a", "ab"):
        row = {"prompt": "?", "tools": [{"name": name} for name in names]}
        file = task([row], 'functions = "ab.py"\nchecks = {equals = "B"}')
        result = howsure.run(file, model=howsure.function(app, version="1"))
        assert result.estimates[0].value == ("b" in names)


def test_errors_go_back_to_the_model_and_only_declared_tools_run(server):
    wrong = ("add", {"a": -1, "b": 1}), ("secret", {}), ("add", "{a"), ("add", {"c": 1})
    server.script = lambda _, body: says("done") if body["messages"][1:] else calls(*wrong)
    result = howsure.run(looping(), model=server.spec)
    results = [message["content"] for message in server.bodies[1]["messages"][2:]]
    assert results[0] == "Error: ValueError: no negative numbers"
    assert all(
        map(str.__contains__, results[1:], ("no tool secret", "not valid JSON", "TypeError"))
    )
    assert ("negative" in note(result, "tool-errors"), Path("secret.txt").exists()) == (True, False)


def test_an_async_tool_is_awaited(server):
    server.script = three_steps
    howsure.run(looping(source="async def add(a, b):\n    return a + b"), model=server.spec)
    assert server.bodies[-1]["messages"][-1]["content"] == "3"


def test_the_limit_on_steps_fails_the_item(server):
    server.script = three_steps
    result = howsure.run(looping('max_steps = 2\nchecks = {not_contains = "x"}'), model=server.spec)
    assert reasons(result) == {
        ("0", "finished"): "it was still calling tools at the limit of 2 steps"
    }
    assert (len(server.bodies), "step-limit" in codes(result)) == (2, True)


def test_with_no_functions_a_call_ends_the_turns(server):
    server.script = three_steps
    rows = [{"turns": ["a", "b"], "tools": [ADD], "checks": {"max_words": 5, "turn": 2}}]
    failed = reasons(howsure.run(task(rows), model=server.spec))
    assert failed["0", "max_words"] == "it never came to turn 2"
    assert "no functions to go on with" in failed["0", "finished"]


def test_a_tool_with_no_function_is_refused(server):
    with pytest.raises(HowsureError, match=r"sums\.py has no function for the tool add"):
        howsure.run(looping(source=""), model=server.spec)


def test_a_server_that_passes_over_tools_gets_a_note(server):
    rows = [{"prompt": f"q{at}", "tools": [ADD], "checks": {"no_tool": True}} for at in range(5)]
    assert "no-tool-calls" in codes(howsure.run(task(rows), model=server.spec))


def test_a_model_with_no_place_for_tools_has_them_in_its_prompt():
    class Plain(howsure.LanguageModel):
        def reply(self, request, decoding):
            seen.append(request.as_text())
            call = '<tool_call>{"name": "add", "arguments": {"a": 2, "b": 5}}</tool_call>'
            return "done" if "<tool_response>" in seen[-1] else f"<think>{call}</think>So: {call}"

    seen = []
    result = howsure.run(looping(), model=Plain())
    assert (result.estimates[0].value, "prompted-tools" in codes(result)) == (1, True)
    assert ("Add two numbers." in seen[0], '"sum": 7' in seen[1]) == (True, True)
    assert Path("ran.txt").read_text() == "x"


def test_a_function_that_takes_tools_stands_for_the_model():
    def model(messages, *, tools):
        assert tools == TOOLS
        asking = {"tool_calls": [{"name": "add", "arguments": {"a": 2, "b": 2}}]}
        return "done" if messages[-1]["role"] == "tool" else asking

    def application(question):
        return {"answer": "done", "tool_calls": [{"name": "add", "args": {"a": 2}}]}

    result = howsure.run(looping(), model=[model, application])
    assert [only(result.estimates, system=name).value for name in ("model", "application")] == [
        1,
        1,
    ]
    assert Path("ran.txt").read_text() == "x"


ONE = {"name": "add", "arguments": {"a": 1, "b": 2}}


@pytest.mark.parametrize(
    ("text", "rest", "size"),
    [
        (f"Sure.\n<tool_call>\n{json.dumps(ONE)}\n</tool_call>", "Sure.", 1),
        (f"<tool_call>{json.dumps(ONE)}</tool_call><tool_call>{json.dumps(ONE)}", "", 2),
        (f"<tool_call>{json.dumps([ONE, ONE])}</tool_call>", "", 2),
        ("<tool_call>[]</tool_call>", "", 0),
        ('{"name": "add", "parameters": {"a": 1, "b": 2}}', "", 1),
        (f"{json.dumps(ONE)}; {json.dumps(ONE)}", "", 2),
        (f"Here:\n```json\n{json.dumps(ONE, indent=2)}\n```", "Here:", 1),
        ('add{"a": 1, "b": 2}add{"a": 1, "b": 2}', "", 2),
        ("[add(a=1, b=2), add(b=2, a=1)]", "", 2),
        ("add(a=1, b=4/2)", "", 1),
        (
            "<tool_call>\n<function=add>\n<parameter=a>\n1\n</parameter>\n<parameter=b>\n2\n"
            "</parameter>\n</function>\n</tool_call>",
            "",
            1,
        ),
        ('{"name": "Ann", "age": 3}', None, 0),
        ("You could use add(a=1, b=2) here.", None, 0),
        (f"{json.dumps(ONE)} is how I would call it.", None, 0),
        ("print(a=1)", None, 0),
    ],
)
def test_the_forms_of_a_call_in_text(text, rest, size):
    assert calls_in_text(text, TOOLS) == (text if rest is None else rest, [ONE] * size)


def test_python_is_parsed_and_never_run():
    (call,) = python_calls("add(a=open('made.txt', 'w'), b=9**9**9**9, c='x' * 10**9)")
    assert all(isinstance(value, str) and len(value) < 30 for value in call["arguments"].values())
    assert not Path("made.txt").exists()


@given(st.lists(st.sampled_from([*"[]{}(),:=\"'\n1\0", "add", "name", "<tool_call>", "NaN"])))
def test_any_text_gives_calls_that_can_be_stored(pieces):
    _, found = calls_in_text("".join(pieces), TOOLS)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
