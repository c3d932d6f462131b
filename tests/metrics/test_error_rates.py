"""WER and CER against jiwer."""

import json

import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import codes, note, only, write

WORDS = st.lists(st.sampled_from(["a", "A", "cat", "sät", "on,", "猫"]), max_size=8).map(" ".join)
EDITS = ("substitutions", "deletions", "insertions")


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5).filter(lambda pairs: pairs[0][0]))
def test_they_are_jiwers(pairs):
    gold, said = map(list, zip(*pairs, strict=True))
    result = howsure.score(said, references=gold, metric=["wer", "cer"])
    peers = jiwer.process_words(gold, said), jiwer.process_characters(gold, said)
    for e, peer in zip(result.estimates, peers, strict=True):
        assert e.value == approx(getattr(peer, e.metric))
        assert [e.details[name] for name in EDITS] == [getattr(peer, name) for name in EDITS]


def test_earnings21(data):
    expected = {
        "google": 0.198115,
        "amazon": 0.192396,
        "microsoft": 0.205356,
        "speechmatics": 0.195623,
    }
    result = howsure.score(
        data / "earnings21/eval10.jsonl.gz",
        column={"prediction": ",".join(expected)},
        metric="wer(lowercase=true)",
    )
    assert {e.system: e.value for e in result.estimates} == approx(expected, abs=1e-6)
    google = only(result.estimates, system="google")
    assert (google.n, google.details["reference_length"]) == (11, 96_681)
    assert sum(google.details[name] for name in EDITS) == 19_154


def test_normalisation_is_asked_for_and_signed():
    said, gold = ["its well known", "Yes"], ["It's well-known.", "yes"]
    metrics = ["wer", "wer(lowercase=true)", "wer(normalize=true)"]
    estimates = howsure.score(said, references=gold, metric=metrics).estimates
    assert [(e.value, e.details["signature"]) for e in estimates] == [
        (approx(4 / 3), "case:mixed|punct:kept"),
        (1, "case:lc|punct:kept"),
        (0, "case:lc|punct:no"),
    ]
    howsure.score({"a": said}, references=gold, metric="wer", out="runs")
    howsure.score({"b": said}, references=gold, metric="wer", lowercase=True, out="runs")
    with pytest.raises(HowsureError, match="different settings"):
        howsure.compare("runs")


def test_a_perfect_system_has_an_interval_and_lower_is_better():
    gold = ["one two three four"] * 40
    result = howsure.score(
        {"old": [None, *["one"] * 39], "new": gold}, references=gold, metric="wer"
    )
    old, new = result.estimates
    assert (old.value, new.value, new.low) == (approx(121 / 160), 0, 0)
    assert 0.03 < new.high < 0.2
    assert result.comparisons[0].verdict == "better"


def test_what_it_cannot_score_is_said():
    kaldi = [f"utt{n} some words" for n in range(9)]
    assert "ids-as-words" in codes(howsure.score(kaldi, references=kaldi, metric="wer"))
    assert "tokenizer" in codes(
        howsure.score(["今天天气"], references=["今天天气好"], metric="wer")
    )
    assert howsure.score(["a", "b"], references=["", ""], metric="wer").estimates[0].value is None
    with pytest.raises(HowsureError, match="one reference"):
        howsure.score(["a"], references=[["a", "b"]], metric="wer")
    with pytest.raises(HowsureError, match="limited to texts of 500,000 characters"):
        howsure.score(["a" * 500_001], references=["a"], metric="cer")


def test_a_gate_that_rests_on_small_errors_says_so():
    gold = ["a b c d e f g h i j"] * 300
    slip = "x b c d e f g h i j"
    said = {"old": [slip, *gold[1:]], "new": [*gold[1:], slip]}
    options = {"references": gold, "metric": "wer", "margin": 0.005, "fail_on": "unproven"}
    result = howsure.score(said, **options)
    assert result.gate.passed
    assert "worst possible score on 0.5% of items" in note(result, "rare-failures")
    assert not howsure.score(said, method="padded", **options).gate.passed


@pytest.mark.parametrize("form", ["utt{} {}", "{1} (utt{0})"])
def test_lines_with_ids_pair_by_those(form):
    gold = [form.format(at, f"w{at} b c d") + "\n" for at in range(6)]
    said = [form.format(0, "") + "\n", *gold[1:]]
    files = write("hyp", "".join(said[::-1])), write("ref", "".join(gold))
    result = howsure.score(files[0], references=files[1], metric="wer")
    assert result.estimates[0].value == approx(4 / 24)
    assert "assumed-ids" in codes(result)
    bare = howsure.score(write("bare", "a\n" * 6), references=files[1], metric="wer")
    assert "ids-as-words" in codes(bare)


def test_nemos_manifests():
    rows = [
        json.dumps({"audio_filepath": f"{at}.wav", "text": f"w{at} b", "pred_text": f"w{at} c"})
        for at in range(3)
    ]
    said, gold = write("said.json", "\n".join(rows[::-1])), write("gold.json", "\n".join(rows))
    for references in (None, gold):
        assert howsure.score(said, references=references, metric="wer").estimates[0].value == 0.5


def test_accents_that_only_look_alike_are_noted():
    options = {"references": ["caf\u00e9"], "metric": "wer"}
    assert "unicode-forms" in codes(howsure.score(["cafe\u0301"], **options))
    assert howsure.score(["cafe\u0301"], normalize=True, **options).estimates[0].value == 0


def test_show_goes_by_each_items_errors():
    said = {"a": ["x b", "A B", "a b"], "b": ["A b", "a b", "a"]}
    howsure.score(said, references=["a b"] * 3, metric="wer", lowercase=True, out="runs")
    for kind, ids in {"fixed": ["0"], "broken": ["2"], "right": ["1"]}.items():
        shown = howsure.show("runs/a", "runs/b", only=kind).extra["items"]
        assert [item["item"] for item in shown] == ids
