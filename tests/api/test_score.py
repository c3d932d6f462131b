"""`score --metric`: where predictions, references and labels come from."""

import pandas as pd
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import only, write

SAID, GOLD = ["a b", "c", "", "d e"], ["a b", "c x", "y", "d e"]
F1 = (1 + 2 / 3 + 0 + 1) / 4


def f1(*sources, **options):
    return [e.value for e in howsure.score(*sources, metric="token_f1", **options).estimates]


@pytest.mark.parametrize(
    "text", ["a b\nc\n\nd e", "\ufeffa b\r\nc\r\n\r\nd e\r\n", "a\fb\nc\n\nd\u2028e\n\n\n"]
)
def test_lines_end_at_a_newline_only(text):
    assert f1(write("hyp", text), references=write("ref.en", "\n".join(GOLD) + "\n")) == approx(
        [F1]
    )


def test_counts_must_match():
    with pytest.raises(HowsureError, match=r"hyp has 2 predictions, and ref has 3"):
        f1(write("hyp", "a\nb\n"), references=write("ref", "a\nb\nc\n"))
    with pytest.raises(HowsureError, match="ref has 3, other has 2"):
        f1("ref", references=["ref", write("other", "a\nb\n")])
    with pytest.raises(HowsureError, match="csv has 1 row"):
        f1("ref", references="ref", meta=write("meta.csv", "doc\nx\n"))
    with pytest.raises(HowsureError, match="CR alone"):
        f1(write("old", "a\rb\r"), references="old")


def test_tables():
    frame = pd.DataFrame({"id": list("wxyz"), "prediction": SAID, "reference": GOLD})
    frame.to_csv("one.csv", index=False)
    frame.assign(prediction=GOLD)[::-1].to_json("two.jsonl", orient="records", lines=True)
    long = pd.concat(
        [frame.assign(model="one"), frame.assign(model="two", prediction=GOLD)], ignore_index=True
    )
    assert f1("one.csv", "two.jsonl") == f1(long) == f1(long.drop(columns="id")) == approx([F1, 1])
    assert f1(frame[["id", "prediction"]][::-1], references=frame[["id", "reference"]]) == approx(
        [F1]
    )
    assert f1(frame[["id", "prediction"]], references=GOLD) == approx([F1])
    assert f1({"p": "a", "q": "b"}, references={"q": ["x", "b"], "p": ["y", "z"]}) == [0.5]
    assert f1(frame.rename(columns={"prediction": "mt"}), column="prediction=mt") == approx([F1])
    assert f1(frame.rename(columns={"reference": "ref1"}).assign(ref2=["", "c", "", ""])) == [0.75]
    with pytest.raises(HowsureError, match='item "w" has another reference'):
        f1("one.csv", frame.assign(reference=GOLD[::-1]))


def test_meta_goes_by_id_or_by_position_and_is_saved():
    frame = pd.DataFrame({"id": list("wxyz"), "prediction": SAID, "reference": GOLD})
    by_id = {"id": list("zyxw"), "part": list("2211")}
    for meta in (by_id, {"part": list("1122")}):
        result = howsure.score(frame, metric="token_f1", meta=meta, by="part")
        assert only(result.estimates, slice="part=2").value == 0.5
    howsure.score(
        SAID,
        references=GOLD,
        metric="token_f1",
        meta={"doc": list("1122"), "part": list("1212")},
        cluster="doc",
        out="runs",
    )
    saved = howsure.compare("runs", by="part").estimates
    assert (only(saved).clusters, only(saved, slice="part=1").value) == (2, 0.5)


def test_your_own_metric():
    @howsure.metric(bounds=(0, 9), higher_is_better=False)
    def length_error(prediction, reference):
        return abs(len(prediction) - len(reference))

    said = {"long": ["xxxxxxxx"] * 40, "near": ["xx", "xxx"] * 20}
    result = howsure.score(
        said,
        references=["xx"] * 40,
        metric=length_error,
        meta={"k": [0, 1] * 20},
        by="k",
        out="runs",
    )
    assert (only(result.comparisons).value, only(result.comparisons).verdict) == (-5.5, "better")
    assert only(result.estimates, system="near", slice="k=1").value == 1
    assert only(howsure.compare("runs").comparisons).verdict == "better"
    write(
        "my_metrics.py",
        "def starts(prediction, reference):\n    return prediction[:1] == reference[:1]\n",
    )
    (found,) = howsure.score(SAID, references=GOLD, metric="my_metrics:starts").estimates
    assert (found.metric, found.value, found.method) == ("starts", 0.75, "Wilson")
    assert (
        howsure.score([1.5, 4], references=[1, 2], metric=lambda p, r: p - r).estimates[0].value
        == 1.25
    )
    for broken, message in (
        (lambda p, r: 1 / len(p), "ZeroDivisionError"),
        (howsure.metric(lambda p, r: 2, bounds=(0, 1)), "from 0 to 1"),
    ):
        with pytest.raises(HowsureError, match=message):
            howsure.score(SAID, references=GOLD, metric=broken)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "bleu", "stem": True}, "--stem changes nothing"),
        ({"metric": "bleu", "tokenize": "chinese"}, "unknown --tokenize"),
        ({"metric": "bleu", "bleu_weights": "1,1"}, "add up to 1"),
        ({"metric": "rouge"}, "did you mean rouge"),
        ({"metric": ["bleu", "pearson"]}, "score them apart"),
        ({"metric": "pearson"}, "not a number"),
        ({}, "--task.*or --metric"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HowsureError, match=message):
        howsure.score(SAID, references=GOLD, **options)


def test_runs_with_other_settings_are_not_compared():
    for name, tokenize in (("a", "13a"), ("b", "char")):
        howsure.score({name: SAID}, references=GOLD, metric="bleu", tokenize=tokenize, out="runs")
    with pytest.raises(HowsureError, match="different settings"):
        howsure.compare("runs")


def test_a_shuffled_frame_and_a_column_for_each_system():
    frame = pd.DataFrame({"old": SAID, "new": GOLD, "gold": GOLD}).iloc[[2, 0, 3, 1]]
    assert (
        f1(frame.new, references=frame.gold.tolist())
        == f1(frame.new, references=frame.gold[::-1])
        == [1]
    )
    assert f1(frame, column="prediction=old,new") == approx([F1, 1])
    with pytest.raises(HowsureError, match="line numbers"):
        f1(write("p.csv", "id,prediction\n1,a\n0,b\n"), references=["a", "b"])
    assert (
        howsure.score(["a", "b"], references=["a", None], metric="rouge1").notes[0].code
        == "empty-references"
    )
