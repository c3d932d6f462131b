import gzip
import json

import pytest

import howsure
from howsure import HowsureError
from tests.applications.kit import calls, cases, reasons
from tests.servers import says

GPT, LLAMA = "gpt-4o-mini-2024-07-18-FC", "meta-llama_Meta-Llama-3-8B-Instruct"
AREA = {
    "name": "geo.area",
    "description": "The area.",
    "parameters": {
        "type": "dict",
        "properties": {
            "side": {"type": "float"},
            "range": {"type": "array", "items": {"type": "float"}},
            "unit": {"type": "string"},
        },
        "required": ["side"],
    },
}
RIGHT = {"side": [2.0], "range": ["", [1.0, 3.0]], "unit": ["", "sq. m"]}


def published_failures(folder):
    failed = set()
    for path in folder.glob("*_score.jsonl*"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
            rows = list(map(json.loads, lines))[1:]
        failed |= {r["prompt"]["id"] if "prompt" in r else f"relevance_{r['id'] - 1}" for r in rows}
    return failed


@pytest.mark.parametrize(
    ("system", "right", "within"),
    [(GPT, [366, 184, 179, 166, 187], 0), (LLAMA, [260, 140, 120, 122, 112], 2)],
)
def test_the_published_scores_item_by_item(data, system, right, within):
    result = howsure.score(data / "bfcl" / system, task="bfcl", data=data / "bfcl")
    assert [e.value * e.n for e in result.estimates] == pytest.approx(right, abs=within + 1e-9)
    ours = {item for item, _ in reasons(result)}
    assert len(ours ^ published_failures(data / "bfcl" / system)) <= within


def test_one_result_file_goes_by_its_models_folder(data):
    file = data / "bfcl" / GPT / "simple_result.jsonl"
    for task in ("bfcl/simple", "bfcl"):
        (estimate,) = howsure.score(file, task=task, data=data).estimates
        assert (estimate.system, estimate.value) == (GPT, 366 / 400)


def test_every_tool_is_sent_as_a_valid_schema(data):
    from jsonschema import Draft202012Validator

    from howsure.benchmarks.bfcl import TASKS

    for task in TASKS:
        for case in task.load(howsure.DataRequest(data=data / "bfcl")).items:
            for tool in case.tools:
                Draft202012Validator.check_schema(tool["function"]["parameters"])
            assert case.tools


def small(size=1):
    name = "gorilla_openfunctions_v1_test_simple.json"
    ids = [f"simple_{at}" for at in range(size)]
    cases([{"id": i, "question": f"Area? {i}", "function": AREA} for i in ids], f"data/{name}")
    truths = [{"id": i, "ground_truth": {"geo.area": RIGHT}} for i in ids]
    cases(truths, f"data/possible_answer/{name}")
    return {"task": "bfcl/simple", "data": "data"}


@pytest.mark.parametrize(
    ("said", "why"),
    [
        ([{"geo_area": '{"side": 2, "unit": "SQ M"}'}], ""),
        ("[geo.area(side=2, range=(1.0, 3.0))]", ""),
        ("geo.area(side=2, range=[1.0, 4.0])", "range=[1.0, 4.0]"),
        ("geo.area(side='2')", 'side="2"'),
        ("geo.area(unit='sq m')", "without side"),
        ("geo.area(side=2, colour=1)", "colour, which is not expected"),
        ("geo.area(side=2), geo.area(side=2)", "1 call expected"),
        ("geo.area({'side': 2})", "no call that can be read"),
        ([{"geo_area": "{side"}], "no JSON object"),
    ],
)
def test_its_rules(said, why):
    file = cases([{"id": "simple_0", "result": said}], "mine/simple_result.json")
    failed = "".join(reasons(howsure.score(file, **small())).values())
    assert (why in failed, bool(failed)) == (True, bool(why))


def test_a_run_on_a_server(server):
    server.script = lambda q, _: calls(("geo_area", {"side": 2})) if q[-1] == "0" else says("No.")
    result = howsure.run("bfcl/simple", data=small(2)["data"], model=server.spec)
    function = server.bodies[0]["tools"][0]["function"]
    assert (function["name"], function["parameters"]["properties"]["side"]) == (
        "geo_area",
        {"type": "number"},
    )
    assert result.estimates[0].value == howsure.score("runs").estimates[0].value == 0.5


def test_another_version_is_refused():
    options = small()
    cases([{"id": "simple_0", "question": [[{"role": "user"}]]}], "data/simple.json")
    with pytest.raises(HowsureError, match="line 1 is not of version 1"):
        howsure.run(options["task"], data="data/simple.json", model=str)
    with pytest.raises(HowsureError, match="pass --data"):
        howsure.run("bfcl", model=str)
