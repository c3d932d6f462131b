"""Span F1 against conlleval and seqeval, and the files that tags come in."""

import json
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from seqeval import metrics as seqeval
from seqeval import scheme

import howsure
from howsure import HowsureError
from tests.kit import cli, codes, note, only, write

GOLD = "Ann B-PER\nLee I-PER\nleft O\n\nRome B-LOC\nfell O\n\nno O\n"
SAID = "Ann B-PER\nLee O\nleft O\n\nRome I-LOC\nfell O\n\nno O\n"
"""One of two entities is right, and by an `I-` that starts it."""
STRICT = {"spinningbytes": 0.413055, "mic-cis": 0.373020}


def value(*sources, metric="span_f1", **options):
    return howsure.score(*sources, metric=metric, **options).estimates[0].value


def pairs_of(prefixes):
    tag = st.sampled_from(["O", "O", *(f"{p}-{kind}" for p in prefixes for kind in ("A", "b-c"))])
    sentences = st.lists(
        st.lists(st.tuples(tag, tag), min_size=1, max_size=6), min_size=1, max_size=3
    )
    return sentences.map(lambda own: [[[pair[at] for pair in s] for s in own] for at in (0, 1)])


def check(gold, said, metric, **mode):
    e = howsure.score(said, references=gold, metric=metric).estimates[0]
    functions = seqeval.f1_score, seqeval.precision_score, seqeval.recall_score
    expected = [function(gold, said, zero_division=0, **mode) for function in functions]
    figures = [e.value, e.details["precision"], e.details["recall"]]
    if e.details["entities"] or e.details["entities_found"]:
        assert figures == approx(expected)
    else:  # where seqeval warns, and gives 0
        assert figures == [None] * 3


@given(st.sampled_from(["BI", "BIES"]).flatmap(pairs_of))
def test_by_default_it_is_seqevals(sides):
    check(*sides, "span_f1")


@given(pairs_of("BI"))
def test_strict_iob2_is_seqevals(sides):
    check(*sides, "span_f1(scheme=strict)", mode="strict", scheme=scheme.IOB2)


@given(pairs_of("BIES"))
def test_strict_iobes_is_seqevals(sides):
    check(*sides, "span_f1(scheme=iobes)", mode="strict", scheme=scheme.IOBES)


@given(pairs_of("BI"))
def test_strict_iob1_is_seqevals(sides):
    """But where a `B-` is followed by another type's, and seqeval loses the first entity."""
    texts = (" ".join(sentence) for side in sides for sentence in side)
    assume(not any(re.search("B-A B-b|B-b-c B-A", text) for text in texts))
    check(*sides, "span_f1(scheme=iob1)", mode="strict", scheme=scheme.IOB1)


def test_wnut17_as_conlleval_printed_it(data):
    folder = data / "wnut17"
    files = {path.name.split(".")[0]: path for path in (folder / "submissions").iterdir()}
    result = howsure.score(
        files,
        references=folder / "emerging.test.annotated",
        metric=["span_f1", "span_f1(scheme=strict)"],
    )
    assert len(files) == 5
    for system in files:
        totals, _, *types = (folder / "conlleval" / f"{system}.txt").read_text().splitlines()
        _, gold, found, right = map(int, re.findall(r"\d+", totals))
        e = only(result.estimates, system=system, metric="span_f1")
        assert e.value == approx(2 * right / (gold + found), abs=1e-9)
        assert (e.details["entities"], e.details["entities_found"]) == (gold, found)
        for line in types:
            name = line.split(":")[0].strip()
            own = only(result.estimates, system=system, metric="span_f1", slice=f"entity={name}")
            ours = own.details["precision"], own.details["recall"], own.value
            printed = [float(number) / 100 for number in re.findall(r"\d+\.\d+", line)]
            assert ours == approx(printed, abs=5.1e-5)
            assert own.low <= own.value < own.high
        strict = only(result.estimates, system=system, metric="span_f1(scheme=strict)")
        assert strict.value == approx(STRICT.get(system, e.value), abs=1e-6)
    assert only(result.estimates, system="uh_ritual", metric="span_f1").value == approx(
        0.418632, abs=1e-6
    )
    assert note(result, "respelled-tokens").startswith(
        "mic-cis on emerging.test.annotated spells 1,283 of"
    )


@pytest.mark.parametrize(
    "said",
    [
        SAID,
        "\ufeff\n\n" + SAID.replace(" ", "\t").replace("\n", "\r\n") + "\r\n \r\n",
        "-DOCSTART- -X- O\n\n" + SAID.replace(" ", " NNP B-NP "),
        "# id 1\n" + SAID.replace("\n\n", "\n\n\n# text = x\n"),
        re.sub(r"\w+ ", "", SAID),
        "B-PER O O\nI-LOC O\nO\n",
    ],
    ids=["plain", "windows", "conll-2003", "comments", "only tags", "a sentence a line"],
)
@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_the_forms_of_a_conll_file(said, name):
    result = howsure.score(write(name, said), references=write("gold", GOLD), metric="span_f1")
    assert (result.estimates[0].value, result.estimates[0].n, codes(result)) == (0.5, 3, set())


def test_words_that_look_like_something_else():
    text = "answer O\n# O\n\u00a0 O\n\n# B-X\nNew York\tB-LOC\n"
    (e, *_) = howsure.score(
        write("a", text), references=write("g", text), metric="span_f1"
    ).estimates
    assert (e.value, e.n, e.details["entities"]) == (1, 2, 2)


def test_gold_and_prediction_in_one_file():
    lines = zip(GOLD.split("\n"), SAID.split("\n"), strict=True)
    write("both.txt", "\n".join(f"{gold} {said.partition(' ')[2]}" for gold, said in lines))
    printed = json.loads(cli("score", "both.txt", "--metric", "span_f1", "--json").stdout)
    assert printed["estimates"][0]["value"] == 0.5
    assert value("both.txt", metric="span_f1(scheme=strict)") == 0
    with pytest.raises(HowsureError, match=r"line 1: there is no gold tag.*--references"):
        value(write("a.txt", SAID))


def test_tags_and_spans_in_json_and_csv():
    tags = [["B-PER", "I-PER", "O"], ["B-LOC", "O"], ["O"]]
    spans = [[[0, 1, "PER"]], [{"start": 0, "end": 1, "label": "LOC"}], []]
    gold_spans = [[(0, 2, "PER")], [(0, 1, "LOC")], []]
    assert value(spans, references=gold_spans) == 0.5
    mixed = howsure.score(spans, references=tags, metric="span_f1")
    assert (mixed.estimates[0].value, codes(mixed)) == (0.5, {"assumed-offsets"})
    rows = [{"id": n, "ner_tags": tags[n], "prediction": spans[n]} for n in range(3)]
    assert value(write("a.jsonl", "\n".join(map(json.dumps, rows)))) == 0.5
    assert value(write("a.csv", "reference,prediction\n\"['B-X', 'O']\",B-X B-X\n")) == approx(
        2 / 3
    )
    assert value([[1, 0]], references=[[1, 2]], labels="O,B-X,I-X") == 0
    assert value([[1, 2]], references=[["B-X", "I-X"]], labels="O,B-X,I-X") == 1


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (
            SAID.replace("left O\n\n", "left O\n"),
            "2 sentences, and gold has 3.*a.txt line 1, with 5",
        ),
        (SAID + "\nmore O\n", "4 sentences, and gold has 3. They agree up to a.txt line 8"),
        (SAID.replace("fell O\n", ""), "a.txt line 5 has 1 tag, and its reference has 2"),
        (SAID.replace("I-LOC", "LOC"), 'a.txt line 5: "LOC" is an unknown tag'),
        (SAID.replace("fell O", "fell"), "a.txt line 6: it has 1 column"),
        ("\n", "a.txt is empty"),
    ],
)
def test_files_that_do_not_line_up(said, message):
    with pytest.raises(HowsureError, match=message):
        value(write("a.txt", said), references=write("gold", GOLD))


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ([["O", "X-A"]], 'row 1: tag 2 is the unknown "X-A"'),
        ([[0, 1]], "tag 1 is the number 0"),
        ([[[1, 1, "A"]]], "is empty"),
        ([[[0, 9, "A"]]], "ends at 9, past the 2 words"),
        ([[["A", 0, 1]]], "is no span"),
    ],
)
def test_lists_that_are_no_tags(said, message):
    with pytest.raises(HowsureError, match=message):
        value(said, references=[["B-A", "O"]])


def test_other_types_are_wrong_until_they_are_mapped():
    gold, said = [["B-person", "O", "B-place"]] * 30, [["B-PER", "B-MISC", "B-place"]] * 30
    result = howsure.score(said, references=gold, metric="span_f1")
    assert result.estimates[0].value == approx(2 / 5)
    assert "(MISC, PER) in 30 sentences, first at system1 row 1" in note(result, "unknown-labels")
    assert value(said, references=gold, labels="PER=person,MISC=O") == 1
    with pytest.raises(HowsureError, match=r"has the entity types PER.*--labels"):
        value([["B-PER", "O", "O"]] * 30, references=gold)


def test_strictness_needs_one_scheme():
    iob1, iob2, iobes = ([[tag, "O"]] * 24 for tag in ("I-A", "B-A", "S-A"))
    for side in (iob1, iob2, iobes):
        assert value(side, references=side, metric="span_f1(scheme=strict)") == 1
        assert value(side, references=iobes) == 1
    few = howsure.score(iob1[:3], references=iob1[:3], metric="span_f1(scheme=strict)")
    assert note(few, "broken-references").startswith("3 of the references' entities break IOB2")
    with pytest.raises(HowsureError, match="strict in IOBES, and the tags are in IOB2"):
        value(iob2, references=iobes, metric="span_f1(scheme=strict)")


def test_other_sentences_of_the_same_lengths_are_refused():
    gold, said = ("".join(f"{word}{n} O\n\n" for n in range(60)) for word in "ab")
    with pytest.raises(HowsureError, match=r"most words of a.txt are not the references'"):
        value(write("a.txt", said), references=write("gold", gold))


def test_types_are_tested_only_when_asked_for():
    gold = [["B-A", "B-B"]] * 40
    systems = {"old": [["O", "B-B"]] * 40, "new": gold}
    plain, asked = (
        howsure.score(systems, references=gold, metric="span_f1", by=by) for by in (None, "entity")
    )
    assert [c.slice for c in plain.comparisons] == [None]
    assert [(c.slice, c.verdict) for c in asked.comparisons[1:]] == [
        ("entity=A", "better"),
        ("entity=B", "inconclusive"),
    ]
    silent = only(plain.estimates, system="old", slice="entity=A").details
    assert (silent["precision_low"], silent["precision_high"]) == (0, 1)


def test_a_slice_with_nothing_to_find_has_no_f1():
    gold = [["B-A"], ["O"]] * 30
    table = {"prediction": gold, "reference": gold, "side": ["x", "y"] * 30}
    result = howsure.score(table, metric="span_f1", by="side")
    values = {e.slice: e.value for e in result.estimates}
    assert values == {None: 1, "side=x": 1, "side=y": None, "macro over side": None}
    assert "nothing to find" in note(result, "undefined")


def test_a_row_for_each_word_is_refused():
    with pytest.raises(HowsureError, match="a row seems to be a word"):
        value(write("a.csv", "word,label,prediction\nAnn,B-PER,B-PER\nLee,I-PER,O\n"))


def test_each_system_may_number_its_tags_its_own_way():
    gold, labels = {"tokens": [["Ann", "Rome"]], "ner_tags": [[1, 2]]}, ["O,B-PER,B-LOC"]
    own = [*labels, "m:O,B-LOC,B-PER"]
    assert value({"m": [[2, 1]]}, references=gold, labels=own) == 1
    ran = howsure.run(gold, model={"m": lambda words: [2, 1]}, metric="span_f1", labels=own)
    assert ran.estimates[0].value == 1
    assert value([[2, 1]], task=write("g.json", json.dumps(gold)), labels=labels) == 0


def test_spans_as_annotation_tools_write_them():
    prodigy = {"spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": "accept"}
    doccano = {"entities": [{"start_offset": 0, "end_offset": 3, "label": "PER"}]}
    said, gold = write("a.jsonl", json.dumps(doccano)), write("b.jsonl", json.dumps(prodigy))
    assert value(said, references=gold) == value(gold, references=said) == 1
