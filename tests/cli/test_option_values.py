"""Options that are given twice, or given absurd values."""

import json

import pytest
from click.testing import CliRunner

import howsure
from howsure import HowsureError
from howsure.cli.app import app
from tests.kit import write


@pytest.fixture(autouse=True)
def _files():
    rows = (f"{name},{i},{i % k},1\n" for name, k in (("a", 2), ("b", 3)) for i in range(12))
    write("s.csv", "system,item,score,x\n" + "".join(rows))
    write("t.csv", "prompt,reference\na,1\nb,2\n")
    write("v.csv", "a,b,winner\nx,y,a\nx,y,b\n")
    write("model.py", "def f(prompt):\n    return '1'\n")


RUN = "run t.csv --model python:model:f --prompt {prompt} --metric exact_match"


def notes(line):
    done = CliRunner().invoke(app, [*line.split(), "--json"])
    return [
        n["message"] for n in json.loads(done.stdout)["notes"] if n["code"] == "repeated-option"
    ]


def test_one_value_given_twice():
    (said,) = notes(f"{RUN} --temperature 0.2 --temperature=0.8")
    assert said == '--temperature takes one value, and is given "0.2", "0.8". Only the last counts.'
    assert "--chat and --no-chat" in notes(f"{RUN} --chat --no-chat")[0]
    assert "score=x" in notes("compare s.csv --column score=x --column score=score")[0]
    assert "--level" in notes("rank v.csv --level 0.9 --level 0.8")[0]
    assert notes("compare s.csv --level 0.9 --level 0.90 --system a --system b -v -v") == []


@pytest.mark.parametrize(
    "line",
    [
        "compare s.csv --resamples 1000000000",
        "compare s.csv --level 0.9999999999999999",
        "compare s.csv --bounds 0,1e200",
        "compare s.csv --margin 1e200",
        "rank v.csv --method bootstrap --resamples 1000000",
        "rank v.csv --anchor x=1e200",
        "agree v.csv --level 0.9999999999999999",
        "score t.csv --metric chrf --chrf-beta 1e200",
        f"{RUN} --timeout 1e200",
        f"{RUN} --samples 1000000000",
        f"{RUN} --repeats 1000000000",
        f"{RUN} --samples 5000 --repeats 500",
        f"{RUN} --temperature inf",
        f"{RUN} --max-tokens {10**400}",
    ],
    ids=lambda line: line[-40:],
)
def test_an_absurd_value_is_refused(line):
    done = CliRunner().invoke(app, line.split())
    assert (done.exit_code, line.split()[-2] in done.stderr) == (2, True)


def test_more_systems_than_all_pairs_can_serve():
    scores = {f"s{at}": [at % 2, 1, 0] for at in range(301)}
    with pytest.raises(HowsureError, match=r"45,150 pairs.*--baseline"):
        howsure.compare(scores)
    assert len(howsure.compare(scores, baseline="s0").comparisons) == 300
