import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer
from pytest import approx
from rouge_score.rouge_scorer import RougeScorer

import howsure
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.metrics.stemming import stem
from tests.kit import codes

KINDS = ["rouge1", "rouge2", "rouge4", "rougeL", "rougeLsum"]
WORDS = st.sampled_from(["a", "b", "c", "Cats", "cat", "running", "runs", "x-1", "it's", "!"])
SENTENCE = st.lists(WORDS, max_size=8) | st.lists(WORDS, min_size=55, max_size=70)
TEXT = st.lists(SENTENCE.map(" ".join), max_size=3).map("\n".join)


def values(said, gold, *names, **options):
    return [
        e.value for e in howsure.score(said, references=gold, metric=names, **options).estimates
    ]


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(TEXT, st.lists(TEXT, min_size=1, max_size=3).map(tuple)), min_size=1, max_size=3
    ),
    st.booleans(),
)
def test_equal_to_rouge_score_on_ascii(items, stemmed):
    said, references = zip(*items, strict=True)
    names = [kind + part for kind in KINDS for part in ("_precision", "_recall", "")]
    ours = np.hstack(
        [
            m.measure(said, references)
            for m in registry.build(registry.choose(names), MetricContext(flags={"stem": stemmed}))
        ]
    )
    scorer = RougeScorer(KINDS, use_stemmer=stemmed)
    expected = [
        [x for score in scorer.score_multi(gold, own).values() for x in score]
        for own, gold in items
    ]
    assert ours == approx(np.array(expected), abs=1e-12)


SUFFIXES = (
    "s ies sses ied eed ed ing y yy alli logi ational izer bli fulli icate ness ement ion tion e "
    "ll at bl iz w"
)


@settings(max_examples=1000)
@given(
    st.text("aeybcltsow1", min_size=1, max_size=7),
    st.lists(st.sampled_from(SUFFIXES.split()), max_size=3),
)
def test_stems_are_nltks(start, endings):
    word = start + "".join(endings)
    assert stem(word) == PorterStemmer().stem(word)


def test_stems_of_real_words_are_nltks(data):
    words = set(re.findall("[a-z0-9]+", (data / "wikitext-2/wiki.test.raw").read_text().lower()))
    theirs = PorterStemmer()
    assert [word for word in words | set(theirs.pool) if stem(word) != theirs.stem(word)] == []


@pytest.mark.parametrize(
    ("said", "gold", "expected"),
    [
        ("кот сидит на крыше", "Кот спит на крыше.", [0.75, 1 / 3, 0.75]),
        ("ál comiú", "él comió", [0, 0, 0]),
        ("e\u0301l comio\u0301", "él comió", [1, 1, 1]),
        ("猫坐在GPU上。", "猫睡在GPU上", [0.8, 0.5, 0.8]),
        ("बिल्ली छत पर बैठी", "बिल्ली छत पर सोई", [0.75, 2 / 3, 0.75]),
        ("กินข้าว", "กินนม", [2 * 2 / (5 + 4), 2 * 1 / (4 + 3), 2 * 2 / (5 + 4)]),
    ],
)
def test_other_scripts(said, gold, expected):
    assert values([said], [gold], "rouge1", "rouge2", "rougeL") == approx(expected)


def test_several_references():
    said, gold = ["a b c d"], [["a b", "a x y z w v"]]
    assert values(said, gold, "rouge1_recall", "rouge1_precision") == [1, 0.5]
    pooled = values(said, gold, "rouge1_recall", "rouge1_precision", multi_reference="pooled")
    assert pooled == [(2 + 1) / (2 + 6), (2 + 1) / (4 + 4)]


def test_lsum_with_no_sentences_says_so():
    assert "no-sentences" in codes(
        howsure.score(["a b. c d."], references=["c d. a b."], metric="rougeLsum")
    )
    assert values(["a b.\nc d."], ["c d.\na b."], "rougeL", "rougeLsum") == [0.5, 1]


def test_summeval(data):
    scorer = RougeScorer(KINDS, use_stemmer=True)
    files = sorted(data.glob("summeval/M*"))
    assert len(files) == 12
    for path in files:
        rows = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
        said = [row["decoded"].replace(" . ", " .\n") for row in rows]
        gold = [row["references"][0].replace(". ", ".\n") for row in rows]
        pairs = list(zip(gold, said, strict=True))
        expected = np.array([[s.fmeasure for s in scorer.score(*pair).values()] for pair in pairs])
        assert values(said, gold, *KINDS, stem=True, rouge_ascii=True) == approx(
            expected.mean(axis=0), abs=1e-9
        )
        # By default, two names with an accent are one word each, where rouge-score sees two.
        plain = [at for at, pair in enumerate(pairs) if not re.search("[ûí]", "".join(pair))]
        assert len(plain) >= 98
        ours = values([said[at] for at in plain], [gold[at] for at in plain], *KINDS, stem=True)
        assert ours == approx(expected[plain].mean(axis=0), abs=1e-9)
