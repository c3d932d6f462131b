"""What counts as a match, against a plain scan with sets."""

import gzip
import json
import random
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure.contamination import hashing, reading
from howsure.contamination.ngrams import NgramSearch
from howsure.contamination.words import alphabet, words
from tests.contamination.plain import plain_scan, plain_words, sentence, shares
from tests.kit import codes, only, write

RUSSIAN = "Ёжик шёл по тёмному лесу и нёс на спине три больших красных яблока для своих друзей"
CHINESE = "小明每天早上七点起床然后骑自行车去学校上课"


def scan(items, *corpus, **options):
    return howsure.overlap(
        {"item": range(len(items)), "prompt": items}, *corpus, **{"out": None, **options}
    )


def test_the_compiled_hashes_see_every_character_as_the_words_do():
    every = [
        c
        for c in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(c) not in ("Cn", "Co", "Cs")
    ]
    for around in (" {0} ", "a{0}b ", "α{0}\u0301 ", "中{0}{0}"):
        text = "".join(map(around.format, every)).replace(
            "中\u0345\u0345", ""
        )  # no one word, folded
        found = words(text)
        raw, plain = (hashing.read_words(t, alphabet())[0] for t in (text, " ".join(found)))
        assert len(raw) == len(found) + 1
        assert np.array_equal(raw, plain)


_TEXT = st.text("aAbßS1 ,\néée\u0301ﬁ½中文かﾞяЯιᾳ\u00a0", max_size=60)


@settings(max_examples=150)
@given(
    st.lists(_TEXT, min_size=1, max_size=4),
    st.lists(_TEXT, min_size=1, max_size=5),
    st.integers(1, 4),
    st.booleans(),
)
def test_any_text_gives_what_a_plain_scan_does(monkeypatch, items, filler, n, as_records):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 7)
    monkeypatch.setattr(NgramSearch, "piece_bytes", 23)
    items = [*items, "z z z z"]
    documents = [
        f"{noise}{item[len(noise) // 4 :].upper()}."
        for noise, item in zip(filler, items * 3, strict=False)
    ]
    if as_records:
        path = write("c.jsonl", "\n".join(json.dumps({"text": text}) for text in documents))
    else:
        path, documents = write("c.txt", "".join(documents)), ["".join(documents)]
    assert list(map(words, documents)) == list(map(plain_words, documents))
    found = scan(items, path, ngram=n, min_words=min(2, n), max_shared=99)
    assert shares(found) == approx(plain_scan(items, documents, n, min(2, n)))


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from(["c.txt", "c.txt.gz"]))
def test_items_planted_in_wikitext_are_all_found(data, monkeypatch, seed, name):
    """Blocks are shorter than the items, so that each lies across a border."""
    monkeypatch.setattr(reading, "BLOCK_BYTES", 64)
    monkeypatch.setattr(NgramSearch, "piece_bytes", 1000)
    luck = random.Random(seed)
    problems = (data / "gsm8k/test.jsonl").read_text().split("\n")[:-1]
    items = [
        RUSSIAN,
        CHINESE,
        *(json.loads(line)["question"] for line in luck.sample(problems, 12)),
    ]
    lines = (data / "wikitext-2/wiki.test.raw").read_text().split("\n")[luck.randrange(4000) :][:60]
    for item in items[:8]:
        changed = [luck.choice([str.upper, str.title, str])(word) for word in plain_words(item)]
        planted = "".join(
            word + luck.choice([" ", ",  ", "\n", " — ", "\u3000"]) for word in changed
        )
        lines.insert(luck.randrange(len(lines)), unicodedata.normalize("NFD", planted))
    text = "\n".join(lines)
    result = scan(items, write(name, gzip.compress(text.encode()) if "gz" in name else text))
    assert shares(result) == plain_scan(items, [text], 13, 8) == dict.fromkeys("01234567", 1.0)
    for match in result.extra["matches"]:
        wanted, there = (
            plain_words(items[int(match["item"])]),
            text.split("\n")[match["line"] - 1 :],
        )
        assert plain_words("\n".join(there))[: len(wanted)] == wanted


def test_a_hash_hit_is_confirmed_against_the_text():
    """Accents are left out of the hashes, so these two collide."""
    item, other = "él comió pan " * 5, "el comio pan " * 5
    assert np.array_equal(*(hashing.read_words(t, alphabet())[0] for t in (item, other)))
    assert (shares(scan([item], [other])), shares(scan([item], [item]))) == ({}, {"0": 1})


def test_short_items_are_matched_whole_or_counted():
    items = [sentence(0, 9), sentence(1, 9), sentence(2, 7), sentence(3)]
    result = scan(items, [items[0], sentence(1, 8), items[2]])
    assert (shares(result), result.extra["overlap"]["tasks"][0]["too_short"]) == ({"0": 1}, 1)
    assert (result.estimates[0].value, result.estimates[0].n) == (approx(1 / 3), 3)
    assert "too-short" in codes(result)
    assert shares(scan(items, [items[2]], min_words=5)) == {"2": 1}


def test_a_template_is_ignored_even_where_it_runs_into_an_item():
    items = [f"{sentence('t')} {sentence(at)}" for at in range(30)]
    result = scan(items, [f"{sentence('t')} {sentence(3, 5)} and so on", sentence(7)])
    assert (shares(result), "template" in codes(result)) == ({"7": 1}, True)
    assert len(shares(scan(items, [sentence("t")], max_shared=30))) == 30


def test_the_share_sets_the_flag_and_the_longest_match_is_shown():
    own = sentence(0, 100).split()
    corpus = [
        " ".join(own[:13]),
        "none",
        f"Before. {', '.join(own[50:70])}! After.",
        " ".join(own[5:18]),
    ]
    (match,) = scan([" ".join(own)], corpus, min_overlap=0.38).extra["matches"]
    assert (match["overlap"], match["line"], match["passage"]) == (0.38, 3, ", ".join(own[50:70]))
    assert shares(scan([" ".join(own)], corpus, min_overlap=0.39)) == {}
    assert shares(scan([sentence(0, 14)], [sentence(0, 7), " ".join(own[7:14])])) == {}


def test_the_answer_counts_after_the_match_or_in_another_field():
    table = {
        "question": [sentence(at) for at in range(4)],
        "answer": ["Ada Lovelace", "42", "7", "8"],
    }
    corpus = [
        {"q": f"{sentence(0)} It was ada  LOVELACE."},
        {"solution": 42, "q": sentence(1)},
        {"q": f"{sentence(2)} 77 {'filler ' * 400} 7"},
        {"q": sentence(3)},
        {"q": "8"},
    ]
    found = howsure.overlap(table, corpus, corpus_field="q", out=None).extra["matches"]
    assert [match["answer"] for match in found] == [True, True, False, False]


def test_a_short_question_is_found_with_its_options():
    rows = [
        {
            "question": f"Which is {word}?",
            "A": f"{word} a1",
            "B": f"{word} b1",
            "C": f"{word} c1",
            "answer": "B",
        }
        for word in ("red", "blue", "green", "pink")
    ]
    corpus = [
        "Which is red?\nA. red a1\nB. red b1\nC. red c1\nThe answer is B.",
        "Which is blue?,blue a1,blue b1,blue c1\nAnswer: C",
        "Which is green?",
    ]
    found = howsure.overlap(rows, corpus, out=None).extra["matches"]
    assert [(m["item"], m["answer"]) for m in found] == [("0", True), ("1", False)]


def test_gsm8k_has_three_test_problems_in_its_training_questions(data):
    train = data / "gsm8k/train.jsonl.gz"
    result = howsure.overlap("gsm8k", train, data=data / "gsm8k", corpus_field="question")
    assert [match["item_line"] for match in result.extra["matches"]] == [582, 603, 633]
    assert only(result.estimates, metric="flagged").value == approx(3 / 1319)
    with gzip.open(train, "rt") as stream:
        lines = list(map(json.loads, stream))
    for match in result.extra["matches"]:
        assert match["passage"] in " ".join(lines[match["line"] - 1]["question"].split())


def test_qnli_was_made_from_squad(data):
    corpus = data / "squad/dev-v1.1.json.gz"
    result = howsure.overlap("glue/qnli", corpus, data=data / "glue", corpus_field="context")
    assert (len(result.extra["matches"]) >= 5035, result.estimates[0].n) == (True, 5463)


@pytest.mark.parametrize("size", [50, pytest.param(1500, marks=pytest.mark.slow)])
def test_paraphrases_are_found_by_embeddings(data, size):
    from bench.paraphrases import trial

    exact, reworded = (trial(data, size, paraphrase=way) for way in (False, True))
    assert reworded["recall"] >= 0.8 > 0.4 > exact["recall"]
    assert reworded["false"] <= 0.01
