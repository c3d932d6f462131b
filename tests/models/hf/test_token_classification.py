"""Token classifiers: subwords, long sentences and spans of characters, against a plain loop."""

import pytest
import torch
import transformers
from pytest import approx
from seqeval.metrics import f1_score

import howsure
from howsure import HowsureError
from tests import tiny
from tests.kit import codes, note, write

TAGS = ["O", "B-X", "I-X", "B-Y"]


def plain(model, tokenizer, words):
    """Each word's tag is its first subword's."""
    tokens = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    with torch.no_grad():
        best, owners = model(**tokens).logits[0].argmax(dim=1).tolist(), tokens.word_ids()
    names = model.config.id2label
    return [names[best[owners.index(at)]] if at in owners else "O" for at in range(len(words))]


def predictions():
    return [record.prediction for record in howsure.read_run("runs").records()]


def table(sentences):
    return {"tokens": sentences, "ner_tags": [["B-X", *["B-Y"] * (len(s) - 1)] for s in sentences]}


@pytest.fixture
def tagger():
    model = tiny.model("TokenClassification", labels=TAGS, positions=16)
    return model, f"hf:{tiny.save('tagger', model)}"


def test_a_word_has_its_first_subwords_tag(tagger):
    sentences = [["cat-dog", "\u200b", *text.split()[:8]] for text in tiny.sentences(20)]
    result = howsure.run(table(sentences), model=tagger[1], metric="span_f1")
    expected = [plain(tagger[0], tiny.tokenizer(), words) for words in sentences]
    assert predictions() == expected
    assert result.estimates[0].value == approx(f1_score(table(sentences)["ner_tags"], expected))
    assert "windowed" not in codes(result)


def test_a_long_sentence_is_tagged_to_its_end(tagger):
    words = " ".join(tiny.sentences(9)).split()[:35]
    result = howsure.run(table([words, ["cat"]]), model=tagger[1], metric="span_f1")
    windows = {at: plain(tagger[0], tiny.tokenizer(), words[at : at + 14]) for at in (0, 7, 14, 21)}
    expected = windows[0][:11] + windows[7][4:11] + windows[14][4:11] + windows[21][4:]
    assert predictions()[0] == expected
    assert "1 of 2 sentences in overlapping windows" in note(result, "windowed")


def test_a_text_with_spans_gets_spans_of_its_characters(tagger):
    from seqeval.metrics.sequence_labeling import get_entities

    words = ["cat", "dog", "sat", "ran", "the", "big", "red", "who"]
    entities = get_entities(plain(tagger[0], tiny.tokenizer(), words))
    spans = [[4 * first, 4 * last + 3, kind] for kind, first, last in entities]
    data = {"text": [" ".join(words)], "spans": [spans]}
    assert spans
    assert howsure.run(data, model=tagger[1], metric="span_f1").estimates[0].value == 1


def test_a_task_file_names_numbered_tags():
    model = tiny.model("TokenClassification", labels=4)
    write("t.jsonl", '{"tokens": ["cat", "sat"], "ner_tags": [1, 0]}')
    write("t.toml", f'data = "t.jsonl"\nmetric = "span_f1"\nlabels = {TAGS}')
    howsure.run("t.toml", model=f"hf:{tiny.save('bare', model)}")
    numbers = plain(model, tiny.tokenizer(), ["cat", "sat"])
    assert predictions() == [[TAGS[int(name[-1])] for name in numbers]]
    with pytest.raises(HowsureError, match=r"LABEL_0.*id2label"):
        howsure.run(write("g.conll", "cat B-X\nsat O\n"), model="hf:bare")


def test_what_a_tagger_cannot_do(tagger):
    with pytest.raises(HowsureError, match="needs a token classifier"):
        howsure.run(table([["cat"]]), model=f"hf:{tiny.save('c', tiny.model())}", metric="span_f1")
    with pytest.raises(HowsureError, match="row 1 has 3 words and 1 tags"):
        howsure.run({"text": ["a b c"], "tags": [["O"]]}, model=tagger[1], metric="span_f1")


@pytest.mark.parametrize("size", [25, pytest.param(200, marks=pytest.mark.slow)])
def test_bert_base_ner_on_wnut17(data, size):
    name, types = "dslim/bert-base-NER", {"PER": "person", "LOC": "location", "ORG": "corporation"}
    blocks = (data / "wnut17/emerging.test.annotated").read_text().split("\n\n")[:size]
    rows = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    model = transformers.AutoModelForTokenClassification.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    said = [plain(model, tokenizer, [word for word, _ in own]) for own in rows]
    said = [[tag[:2] + types[tag[2:]] if tag[2:] in types else "O" for tag in own] for own in said]
    result = howsure.run(
        write("gold.txt", "\n\n".join(blocks)),
        model=f"hf:{name}",
        metric="span_f1",
        labels={**types, "MISC": "O"},
    )
    assert predictions() == said
    assert (
        0 < result.estimates[0].value == approx(f1_score([[t for _, t in r] for r in rows], said))
    )
