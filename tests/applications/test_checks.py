import json
import sys
import time
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from howsure.applications.call_matching import same_json
from tests.applications.kit import ADD, calls, cases, reason, reasons, task
from tests.kit import cli, note, only, write
from tests.servers import error, says

PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
ADDED = {"answer": "", "tool_calls": [{"name": "add", "arguments": {"a": 1, "b": 2}}]}
RAG = {"answer": "In Oslo.", "passages": ['It is "in" Oslo.', "Other."]}


@pytest.mark.parametrize(
    ("check", "passing", "failing", "why"),
    [
        ({"equals": "yes"}, " yes\n", "Yes", 'the reply is "Yes", not "yes"'),
        ({"equals": ["a", "b"], "ignore_case": True}, "B", "c", 'not "a" or "b"'),
        ({"equals": 7, "field": "n"}, '{"n": 7.0}', '{"n": 70}', 'n is "70", not "7"'),
        ({"equals": True, "field": "a.0"}, '{"a": [true]}', '{"a": [1]}', 'a.0 is "1"'),
        ({"equals": "x", "field": "a"}, {"a": "x"}, '{"b": 1}', "the reply has no a"),
        ({"contains": ["a", "b"]}, "ab", "a", 'lacks "b"'),
        ({"contains": '"in"', "field": "passages"}, RAG, RAG | {"passages": []}, "passages lacks"),
        ({"contains": "Oslo"}, RAG, RAG | {"answer": "Bergen"}, 'lacks "Oslo"'),
        ({"not_contains": ["x", "y"]}, "<think>x</think>a", "ay", 'contains "y"'),
        ({"pattern": r"^\d{3}$"}, "123", "1234", "does not match"),
        ({"json": True}, "[1]", "```json\n[1]\n```", "it is in a code fence"),
        ({"json": True}, {"a": None}, '{"a": NaN}', "not JSON"),
        ({"json": True}, "null", RAG, "not JSON"),
        ({"json": True}, "{}", "[" * 100_000, "nested too deeply"),
        ({"schema": PERSON}, '{"age": 3}', '{"age": "3"}', "age: '3' is not of type 'integer'"),
        ({"schema": PERSON}, {"age": 3}, "{}", "'age' is a required property"),
        (
            {"schema": {"properties": {"answer": {"maxLength": 9}}}},
            RAG,
            {"answer": "x" * 10},
            "long",
        ),
        ({"json_equals": {"a": 1, "b": None}}, '{"b": null, "a": 1.0}', '{"a": 1}', "b is missing"),
        ({"json_equals": '{"a": [1]}'}, {"a": [1]}, '{"a": [true]}', "a.0 is true, not 1"),
        ({"tool": "add"}, ADDED, "add", "add was not called"),
        ({"tool": "add", "arguments": {"b": 2}}, ADDED, {"tool_calls": [{"add": {"b": 3}}]}, "b=3"),
        ({"no_tool": True}, "hi", ADDED, "it called add(a=1, b=2)"),
        ({"no_tool": "sub"}, ADDED, {"tool_calls": [{"sub": {}}]}, "it called sub()"),
        ({"max_length": 3}, "añb", "abcd", "has 4 characters, over 3"),
        ({"max_words": 2}, "a  b", "a b c", "has 3 words, over 2"),
        ({"python": lambda reply: reply.isupper()}, "A", "a", "returned False"),
        ({"python": lambda reply: (reply == "a", "not a")}, "a", "b", "not a"),
        ({"python": lambda reply: json.loads(reply)["a"]}, '{"a": true}', "{}", "KeyError"),
        ({"python": lambda _, *, tool_calls, row: len(tool_calls) == 1}, ADDED, "", "False"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str) else "",
)
def test_each_kind_passes_and_fails(check, passing, failing, why):
    assert reason(check, passing) == ""
    assert why in reason(check, failing)


def test_a_limit_on_latency():
    rows = [{"prompt": seconds, "checks": {"max_latency": 0.2}} for seconds in ("0", "0.21")]
    result = howsure.run(rows, model=lambda seconds: time.sleep(float(seconds)) or "ok")
    assert reasons(result).get(("1", "max_latency"), "").endswith("over 0.2")


def test_values_name_the_items_columns_and_stay_text():
    assert reason({"pattern": "^cost {price}$"}, "cost $1.5", price="$1.5") == ""
    assert reason({"pattern": "^cost {price}$"}, "cost $105", price="$1.5")
    assert reason({"pattern": "{own}"}, "105", own="1.5") == ""
    assert reason({"contains": "{a}!"}, "{b}!", a="{b}", b="no") == ""
    assert reason({"contains": "{{a}}"}, "{a}") == ""
    assert reason({"json_equals": "{gold}"}, '{"a": null}', gold={"a": None}) == ""
    assert reason({"contains": "{output.passages.1}"}, RAG) == 'the reply lacks "Other."'
    with pytest.raises(HowsureError, match=r"names output\.pasages, which is never given"):
        reason({"contains": "{output.pasages}"}, RAG)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_check_is_for_the_items_whose_cell_is_filled(form, server):
    write("app.csv", 'prompt,say,a,plain\nq0,"[""x"", ""y""]",1,\nq1,,2,no\nq2,z,,TRUE\n')
    rows = [("q0", ["x", "y"], 1, None), ("q1", None, 2, False), ("q2", "z", None, True)]
    cases(
        [dict(zip(("prompt", "say", "a", "plain"), row, strict=True)) for row in rows], "app.jsonl"
    )
    write("tools.json", json.dumps([ADD]))
    listed = '{contains = "{say}"}, {tool = "add", arguments = {a = "{a}"}}, {no_tool = "{plain}"}'
    write("app.toml", f'data = "app.{form}"\ntools = "tools.json"\nchecks = [{listed}]')
    server.script = lambda *_: calls(("add", {"a": 1}), text="x y")
    result = howsure.run("app.toml", model=server.spec)
    assert reasons(result).keys() == {("1", "tool"), ("2", "contains"), ("2", "no_tool")}
    assert [e.n for e in result.estimates] == [3, 2, 1, 3]


def test_checks_is_the_share_that_pass_all_and_each_has_its_figure():
    rows = [
        {"prompt": text, "checks": [{"contains": "c"}] * (text == "ab")}
        for text in ("ab", "a", "b", "abc")
    ]
    file = task(rows, 'checks = [{contains = "a"}, {contains = "b"}]')
    result = howsure.run(file, model=lambda text: text)
    assert {e.slice: (e.value, e.n) for e in result.estimates} == {
        None: (0.25, 4),
        "check=contains": (0.75, 4),
        "check=contains_2": (0.75, 4),
        "check=item_contains": (0, 1),
    }
    assert result.estimates[0].low == approx(
        stats.binomtest(1, 4).proportion_ci(method="wilson").low
    )
    for again in (howsure.compare("runs"), howsure.score("runs")):
        assert (again.estimates, reasons(again)) == (result.estimates, reasons(result))


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ([{"contain": "a"}], 'unknown key "contain"; did you mean contains'),
        ([{"type": "contains", "value": "a"}], "kind is its key"),
        ([{"name": "a"}], "checks nothing"),
        (["contains a"], "give a list such as"),
        ('[{"contains": ', "not valid JSON"),
        ([{"contains": ""}], "is not a text"),
        ([{"contains": "{nowhere}"}], 'unknown column "nowhere"'),
        ([{"pattern": "("}], "no regular expression"),
        ([{"json": False}], "write true"),
        ([{"json": True, "arguments": {}}], "changes nothing"),
        ([{"schema": {"type": "text"}}], "not a valid JSON schema"),
        ([{"schema": {"age": "int"}}], "all would pass"),
        ([{"schema": "absent.json"}], "absent.json"),
        ([{"json_equals": "{'a'"}], "is not JSON"),
        ([{"max_length": "long"}], "not a number"),
        ([{"tool": "ad"}], "did you mean add"),
        ([{"no_tool": "ad"}], "did you mean add"),
        ([{"tool": "add", "arguments": {"c": 1}}], "unknown argument of add"),
        ([{"contains": "a", "turn": 0}], "a whole number from 1"),
        ([{"contains": "a", "turn": 2}], "has 1 turn"),
        ([{"schema": True}], "no schema"),
        ([{"python": "os:system"}], "may name only a function that is defined in a file"),
        ([{"python": "own.py:system"}], "may name only a function that is defined in a file"),
        ([{"python": "own.py:two"}], "must take the reply"),
        ([], "has no check"),
    ],
)
def test_a_malformed_check_is_refused_with_its_row_before_any_request(server, checks, message):
    write("own.py", "from os import system\ndef two(a, b): ...")
    rows = [{"prompt": "q", "tools": [ADD], "checks": own} for own in ([{"json": True}], checks)]
    with pytest.raises(HowsureError, match=rf"app\.jsonl line 2\b.*{message}"):
        howsure.run(task(rows), model=server.spec)
    sys.modules.pop("own", None)
    assert server.bodies == []


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('check = [{contains = "a"}]', "did you mean checks"),
        ('checks = [{contains = "{empty}"}]', "is for no item"),
        ('checks = [{contains = "{output.x}"}]', "only a Python function can return"),
        ('checks = [{judge = "Is it good?"}]', "needs a judge"),
        ('metric = "checks"', "has no checks"),
        ("max_steps = 3\nchecks = {json = true}", "needs functions"),
        ('labels = ["a"]\nchecks = {json = true}', "do not go with labels"),
    ],
)
def test_a_malformed_task_is_refused_before_any_request(server, toml, message):
    with pytest.raises(HowsureError, match=message):
        howsure.run(task([{"prompt": "q", "empty": ""}], toml), model=server.spec)
    assert server.bodies == []


def test_a_function_is_found_beside_its_task_and_its_own_faults_stop_the_run():
    write("suite/mine.py", "def short(reply, *, row):\n    return len(reply) < row['most']")
    cases([{"prompt": "abc", "most": 3}, {"prompt": "a", "most": 3}], "suite/cases.jsonl")
    write("suite/app.toml", 'data = "cases.jsonl"\n[[checks]]\npython = "mine.py:short"')
    assert list(reasons(howsure.run("suite/app.toml", model=str.upper))) == [("0", "short")]
    with pytest.raises(HowsureError, match=r"on every reply of lambda.* TypeError"):
        reason({"python": lambda reply: reply + 1}, "a")
    with pytest.raises(HowsureError, match="on item 0, failed: ZeroDivisionError"):
        reason({"python": lambda reply: 1 / 0}, "a")
    with pytest.raises(HowsureError, match='returned "None"'):
        reason({"python": lambda reply: None}, "a")


def test_two_tasks_may_each_have_a_file_of_one_name():
    for folder, verdict in (("one", True), ("two", False)):
        write(f"{folder}/twin.py", f"def fine(reply):\n    return {verdict}")
        file = cases([{"prompt": "?", "checks": {"python": "twin.py:fine"}}], f"{folder}/c.jsonl")
        assert howsure.run(file, model=str, out=None).estimates[0].value == verdict


def test_a_pattern_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr("howsure.applications.grading._PATTERN_SECONDS", 0.05)
    with pytest.raises(HowsureError, match="write a simpler one"):
        reason({"pattern": "^(a|aa)+$"}, "a" * 60 + "b")


def lenient(reply):
    return True


def strict(reply):
    return "b" in reply


strict.__name__ = strict.__qualname__ = "lenient"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([{"contains": "a"}], [{"contains": "b"}]),
        ([strict], [lenient]),
        (
            [{"name": "x", "contains": "a"}, {"name": "y", "contains": "b"}],
            [{"name": "x", "contains": "b"}, {"name": "y", "contains": "a"}],
        ),
    ],
)
def test_runs_with_other_checks_are_not_compared(old, new):
    for name, checks in (("old", old), ("new", new)):
        howsure.run([{"prompt": "a", "checks": checks}], model={name: str})
    with pytest.raises(HowsureError, match="what is checked differs on 1 id"):
        howsure.compare("runs")


def test_a_failed_request_is_graded_only_when_asked(server):
    server.script = lambda question, _: error(400, "filtered") if question == "q1" else says("ok")
    file = task([{"prompt": f"q{at}"} for at in range(4)], 'checks = {not_contains = "x"}')
    assert not howsure.run(file, model=server.spec, concurrency=1).complete
    assert howsure.run(file, model=server.spec, failed="skip").estimates[0].n == 3
    wrong = howsure.run(file, model=server.spec, failed="wrong")
    assert (wrong.estimates[0].value, "filtered" in reasons(wrong)["1", "not_contains"]) == (
        0.75,
        True,
    )


PASSES = {"always": "1111", "never": "0000", "mostly": "1011", "seldom": "0010"}


def flaky():
    tries = {name: iter(marks) for name, marks in PASSES.items()}
    return lambda name: next(tries[name])


def test_samples_give_the_flaky_items_and_the_chance_that_all_pass():
    file = task([{"id": name, "prompt": name} for name in PASSES], 'checks = {equals = "1"}')
    result = howsure.run(file, model={"app": flaky()}, samples=4, export="out.csv")
    assert {e.metric: e.value for e in result.estimates} == {"checks": 0.5, "pass^4": 0.25}
    assert "mostly (3 of 4), seldom (1 of 4)" in note(result, "flaky")
    assert reasons(result)["mostly", "equals"].endswith("(in 1 of 4 samples)")
    shown = howsure.show("runs", only="flaky").extra["items"]
    assert [item["item"] for item in shown] == ["mostly", "seldom"]
    pairs = [pair for marks in PASSES.values() for pair in combinations(marks, 2)]
    expected = [pairs.count(("1", "1")) / len(pairs), 1 - pairs.count(("0", "0")) / len(pairs)]
    for again in (
        howsure.compare("runs", metric=["pass^2", "pass@2"]),
        howsure.score("runs", metric=["pass^2", "pass@2"]),
        howsure.score("out.csv", task=file, metric=["pass^2", "pass@2"]),
    ):
        assert [e.value for e in again.estimates] == approx(expected)
    with pytest.raises(HowsureError, match=r"pass\^5 cannot be estimated from 4 samples"):
        howsure.run(file, model=flaky(), samples=4, metric="pass^5")


def test_a_servers_samples_are_whole_conversations_of_their_own(server):
    server.script = lambda _, body: says(str(body["seed"]))
    file = task([{"turns": ["a", "b"]}], 'checks = {pattern = "^[0-9]+$"}')
    assert (
        only(howsure.run(file, model=server.spec, samples=3).estimates, metric="pass^3").value == 1
    )
    assert len({body["seed"] for body in server.bodies}) == 6
    assert (
        len({body["messages"][1]["content"] for body in server.bodies if body["messages"][1:]}) == 3
    )


def test_the_example_runs_from_thirty_lines_and_its_reports_say_what_broke(server):
    def shop(_, body):
        question, is_new = body["messages"][-1]["content"], len(body["messages"]) > 6
        if order := [w.strip("?.,") for w in question.split() if w[1:2] == "-"]:
            return calls(("find_order", {"order_id": order[0]}))
        return says("<b>Sure!</b>" if is_new and "PayPal" in question else '{"topic": "payment"}')

    server.script = shop
    howsure.examples(".")
    assert len(Path("support.toml").read_text().splitlines()) <= 30
    prompts, reports = (
        ["--prompt", "old", "--prompt", "new"],
        ["--report", "r.md", "--report", "r.html"],
    )
    done = cli("run", "support.toml", "--model", server.spec, *prompts, *reports)
    assert "new breaks 2 checks that old passes, on 1 item" in done.stdout
    assert "- payment-01, json: the reply is not JSON" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "| payment-01 | json | the reply is not JSON" in Path("r.md").read_text()
    page = Path("r.html").read_text()
    assert ("&lt;b&gt;Sure!" in page, "<b>Sure" in page) == (True, False)
    assert "it failed json:" in str(howsure.show("runs/old", "runs/new", only="broken"))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.sampled_from("a1"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_values_are_equal_just_where_their_json_is(one, other):
    assert same_json(one, json.loads(json.dumps(one, sort_keys=True)))
    assert same_json(one, other) == (
        json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    )
