"""Which columns are raters, and which way round their table lies."""

import json

import pandas as pd
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import codes, only, write

LABELS = [1, 2, 3, 1, 3, 2, 2, 1]


def alpha(*source, **options):
    return only(howsure.agree(*source, **options).estimates, metric="krippendorff_alpha").value


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("pos,neu,neg", ["3,0,0", "0,3,0", "0,0,3"] * 4),
        ("pos,neu,neg", ["3,,", ",4,", ",,2"] * 4),
        ("joy,fear,anger", ["5,0,0", "1,3,0", "0,1,4", "0,5,0"] * 3),
        ("spam,ham", ["3,0", "0,3", "2,1"] * 4),
    ],
)
def test_counts_of_votes_are_not_raters(header, rows):
    write("t.csv", f"item,{header}\n" + "".join(f"i{at},{row}\n" for at, row in enumerate(rows)))
    with pytest.raises(HowsureError, match="may count the votes for each label"):
        howsure.agree("t.csv")


@pytest.mark.parametrize(
    ("first", "raters", "items"),
    [
        ("name", ["ann", "bo", "cy"], [f"q{at}" for at in range(8)]),
        ("id", ["ann", "bo", "cy"], list("stuvwxyz")),
        ("id", [f"rater {at}" for at in range(9)], list("stuvwxyz")),
    ],
)
def test_raters_as_rows(first, raters, items):
    frame = pd.DataFrame([LABELS] * len(raters), columns=items, index=pd.Index(raters, name=first))
    with pytest.raises(HowsureError, match="if its rows are raters"):
        howsure.agree(write("t.csv", frame.to_csv()))
    assert alpha("t.csv", column=f"rater={first}") == 1
    with pytest.raises(HowsureError, match="if its rows are raters"):
        howsure.agree(write("t.json", frame.to_json(orient="index")))
    with pytest.raises(HowsureError, match="turn it round"):
        howsure.agree([LABELS] * 3)


def test_bookkeeping_is_no_rater():
    extra = {"Unnamed: 0": range(8), "batch_id": LABELS[::-1], "round": 2, "confidence": 3}
    frame = pd.DataFrame({"item": range(8), **extra, "ann": LABELS, "bo": LABELS})
    result = howsure.agree(frame)
    assert (result.extra["agreement"]["raters"], result.estimates[0].value) == (2, 1)
    assert "Columns ann, bo are taken for raters" in str(result)
    with pytest.raises(HowsureError, match="column seconds"):
        howsure.agree(frame.assign(seconds=LABELS[::-1]))


def test_a_mark_of_failure_among_ratings():
    result = howsure.agree({"ann": [*LABELS, -1], "bo": [*LABELS, 2]}, scale="interval")
    assert "doubtful-label" in codes(result)


def batch(answers, rows):
    """As Mechanical Turk writes it: every cell in quotes, and none for the last two columns."""
    header = ["HITId", "Reward", "AssignmentId", "WorkerId", "WorkTimeInSeconds", *answers]
    lines = [[*header, "Approve", "Reject"]]
    lines += [
        [hit, "$0.05", f"a{at}", who, str(9 + at), *said]
        for at, (hit, who, *said) in enumerate(rows)
    ]
    return write(
        "Batch_1_batch_results.csv",
        "".join(json.dumps(r, separators=",:")[1:-1] + "\n" for r in lines),
    )


def test_a_mechanical_turk_batch_file():
    said = {"w1": "aabb", "w2": "abbb"}
    rows = [(f"h{at}", who, "text", label) for who in said for at, label in enumerate(said[who])]
    result = howsure.agree(batch(["Input.text", "Answer.sentiment.label"], rows))
    assert (result.estimates[0].value, result.estimates[0].n) == (approx(0.5), 4)
    with pytest.raises(HowsureError, match="no label column"):
        howsure.agree(batch(["Answer.one", "Answer.two"], rows))
    votes = [(f"h{at}", "w", "ash", "birch", "ash" if at else "birch") for at in range(4)]
    ranked = howsure.rank(batch(["Input.model_a", "Input.model_b", "Answer.best"], votes))
    assert [e.system for e in ranked.estimates] == ["ash", "birch"]


def test_a_label_with_a_full_stop():
    assert alpha({"ann": ["good.", "bad", "good"], "bo": ["good", "bad", "good"]}) == 1


@pytest.mark.parametrize(("slip", "ratings"), [("GPT  4", 24), ("gpt 4.", 23), ("gpt4", 23)])
def test_a_system_spelt_otherwise_in_one_row(slip, ratings):
    rows = [
        {"id": at, "annotation_id": 0, "annotator": who, "lead_time": 1, "system": system}
        | {"stars": json.dumps([{"rating": 1 + (at + who) % 3}])}
        for at in range(4)
        for system in ("gpt 4", "llama")
        for who in range(3)
    ]
    rows[0]["system"] = slip
    result = howsure.agree(write("export.csv", pd.DataFrame(rows).to_csv(index=False)))
    assert result.extra["agreement"]["ratings"] == ratings
    assert ("doubtful-label" in codes(result)) == (ratings < 24)


def test_votes_that_all_agree_are_not_called_first():
    votes = "item,rater,a,b,winner\n1,x,old,new,right\n1,y,new,old,left\n"
    notes = howsure.agree(write("votes.csv", votes)).notes
    (said,) = (note.message for note in notes if note.code == "undefined")
    assert said.startswith("Every rating is for the same answer,")
