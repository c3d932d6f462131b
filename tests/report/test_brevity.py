"""What a person reads by default, and what waits for -v."""

import json
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import howsure
from tests import tiny
from tests.kit import cli, paired, write


def prose(result):
    return " ".join(str(result).split())


def test_a_comparison_is_one_sentence_and_one_more_if_inconclusive():
    for counts, sentences in (((60, 1, 12, 30), 1), ((60, 5, 8, 30), 2)):
        result = howsure.compare(paired(*counts))
        verdict = str(result).split("\n\n")[2]
        assert len(re.findall(r"\.(?:\s|$)", verdict)) == sentences
        assert not re.search("McNemar|Unpaired|keeps", str(result))
        for fuller in (result.to_text(verbose=True), result.to_markdown()):
            assert "McNemar" in fuller
            assert "Unpaired" in fuller


def test_v_on_the_command_line():
    write("t.json", json.dumps(paired(60, 12, 1, 30)))
    assert ["b keeps" in cli("compare", "t.json", *v).stdout for v in ((), ["-v"])] == [
        False,
        True,
    ]


def test_two_models_on_four_tasks():
    tasks = ["glue/mrpc", "glue/qqp", "glue/stsb", "glue/rte"]
    models = {
        "old": lambda prompt: ["yes", "no", "2", "3", "True", "Hm"][len(prompt) % 6],
        "new": lambda prompt: "yes True 4" if "alike" not in prompt else str(len(prompt) % 5),
    }
    result = howsure.run(*tasks, model=models, prompt="standard", data=tiny.glue("g", 60), limit=50)
    lines = str(result).splitlines()
    assert len(lines) <= 35
    assert max(map(len, lines)) <= 80
    notes = {note.code: note for note in result.notes}
    assert len(notes) == len(result.notes) >= 3
    assert all(task in notes["unparsed"].message for task in tasks)
    assert "new on glue/mrpc, glue/qqp, glue/rte" in notes["constant-prediction"].message
    assert result.to_text(verbose=True).count("Note (unparsed)") == 4


def test_a_merged_note_adds_up_its_counts():
    said = {"a": ["x", None, None, "y"], "b": [None, "x", "y", "y"]}
    (note,) = howsure.score(said, references=list("xxyy"), metric="exact_match").to_dict()["notes"]
    assert "a (2 of 4), b (1 of 4)" in note["message"]
    assert len(note["parts"]) == 2


@pytest.mark.parametrize(("margin", "how"), [(0.05, "but within"), (0.02, "but may be within")])
def test_a_gate_says_when_the_margin_is_why_it_passed(margin, how):
    result = howsure.compare(paired(800, 25, 5, 170), margin=margin, fail_on="worse")
    assert (
        f"b is worse than a, {how} the margin of {100 * margin:g} points, which is why it passed"
        in prose(result)
    )
    assert len(result.to_dict()["gate"]["tolerated"]) == 1
    better = howsure.compare(paired(800, 5, 25, 170), margin=margin, fail_on="worse")
    assert "why it passed" not in prose(better)


def shown(result):
    old, new = (Decimal(re.search(rf"^  {n} +(\S+)", str(result), re.M)[1]) for n in "ab")
    return new - old, Decimal(re.search(r"(?: by |: )([-+]?[\d.]+)", prose(result))[1])


def test_87_against_92_is_not_6():
    a = [92.4 + 60 * (-1) ** at for at in range(30)]
    b = [value - 5.8 + 40 * (-1) ** (at // 2) * (at < 28) for at, value in enumerate(a)]
    assert shown(howsure.compare({"a": a, "b": b})) == (Decimal("-5.8"),) * 2


@given(*[st.integers(1, 90)] * 4, st.sampled_from([1, 7, 300]))
def test_the_figures_add_up(both, only_a, only_b, neither, scale):
    scores = {
        n: [scale * x for x in own] for n, own in paired(both, only_a, only_b, neither).items()
    }
    result = howsure.compare(scores)
    gap, said = shown(result)
    assert abs(gap) == abs(said)
    true = abs(result.comparisons[0].value) * (100 if scale == 1 else 1)
    assert abs(float(abs(said)) - true) <= 10.0 ** said.as_tuple().exponent + 1e-9
