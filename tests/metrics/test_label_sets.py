"""Several labels an item, against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as sklearn

import howsure
from howsure import HowsureError
from tests import tiny
from tests.kit import codes, note, write

METRICS = ["micro_f1", "macro_f1", "exact_match"]
GOLD, SAID = [["a", "b"], ["b"], []], [["b", "A"], ["a"], []]
FIGURES = approx([2 / 3, 2 / 3, 2 / 3])
MARKS = st.lists(st.integers(0, 1), min_size=3, max_size=3)


def values(*sources, metric=METRICS, **options):
    return [e.value for e in howsure.score(*sources, metric=metric, **options).estimates]


def expected(gold, said):
    return approx(
        [
            *(sklearn.f1_score(gold, said, average=kind) for kind in ("micro", "macro")),
            sklearn.accuracy_score(gold, said),
        ]
    )


@given(st.lists(st.tuples(MARKS, MARKS), min_size=1, max_size=8))
def test_they_are_scikit_learns(pairs):
    gold, said = (np.array(side) for side in zip(*pairs, ([1, 1, 1], [0, 1, 0]), strict=True))
    assert values(said, references=gold) == expected(gold, said)
    gold_lists, lists = ([["xyz"[at] for at in np.flatnonzero(r)] for r in s] for s in (gold, said))
    assert values(lists, references=gold_lists) == expected(gold, said)


def test_the_forms_of_label_sets():
    assert values(list(map(set, SAID)), references=GOLD) == FIGURES
    assert [values(SAID, references=GOLD, metric=name)[0] for name in METRICS] == FIGURES
    lists = "reference,prediction\n\"['a', 'b']\",\"['b', 'a']\"\n['b'],['a']\n[],[]\n"
    assert values(write("a.csv", lists), metric=METRICS[1:]) == approx([2 / 3, 2 / 3])
    joined = howsure.score(
        write("b.csv", 'id,label,pred\n1,a|b,"b, a"\n2,b,a\n3,,\n'), metric=METRICS
    )
    assert [e.value for e in joined.estimates] == FIGURES
    assert "assumed-separator" in codes(joined)


def test_one_label_an_item_is_as_before():
    said, gold = list("aabc"), list("abbc")
    assert values(said, references=gold, metric=["accuracy", "micro_f1"]) == [0.75, 0.75]
    assert values(said, references=gold, metric="micro_f1") == [0.75]
    assert values([["a"], ["c"]], references=[["a", "b"], ["b"]], metric="exact_match") == [0.5]


def test_what_is_no_label():
    with pytest.raises(HowsureError, match=r'row 1: "0.9" is no label'):
        values([[0.9, 0.2]], references=[[1, 0]])
    result = howsure.score([["a", "z"], ["a"]], references=[["a"], ["a"]], metric=METRICS[:2])
    assert ([e.value for e in result.estimates], codes(result)) == ([0.8, 1], {"unknown-labels"})


def test_a_multilabel_classifier():
    import torch

    model, texts = tiny.model(labels=list("xyz")), tiny.sentences(20)
    gold = np.random.default_rng(0).integers(2, size=(20, 3))
    table = {"text": texts, "labels": [["xyz"[at] for at in np.flatnonzero(r)] for r in gold]}
    with pytest.raises(HowsureError, match="problem_type"):
        howsure.run(table, model=f"hf:{tiny.save('single', model)}", metric=METRICS)
    model.config.problem_type = "multi_label_classification"
    with torch.no_grad():
        said = [
            model(**tiny.tokenizer()(text, return_tensors="pt")).logits[0] > 0 for text in texts
        ]
    result = howsure.run(table, model=f"hf:{tiny.save('multi', model)}", metric=METRICS)
    assert [e.value for e in result.estimates] == expected(gold, np.array(said))


def test_exact_match_alone_keeps_texts_as_texts_and_says_when_it_takes_sets():
    texts = write("e.csv", 'prediction,reference\n"[2, 1]","[1, 2]"\n"[1, 1, 2]","[1, 2]"\n')
    assert values(texts, metric="exact_match") == [0]
    result = howsure.score([[2, 1], [1]], references=[[1, 2], [1]], metric="exact_match")
    assert result.estimates[0].value == 1
    assert "assumed-labels" in codes(result)


def test_micro_f1_changes_no_other_metric():
    said, gold = list("abb") * 6, list("aab") * 6
    alone, beside = (
        howsure.score(said, references=gold, metric=metrics).estimates[0]
        for metrics in ("macro_f1", ["macro_f1", "micro_f1"])
    )
    assert (alone.low, alone.high) == (beside.low, beside.high)


def test_references_with_no_label_at_all_are_refused():
    with pytest.raises(HowsureError, match="has any label"):
        values([["a"], []], references=[[], []], metric="macro_f1")


@pytest.mark.parametrize(
    "cells",
    [
        ("['a' 'b']", "['b']", "[]"),
        ("('a', 'b')", "('b',)", "()"),
        ("{'a', 'b'}", "{'b'}", "set()"),
        ("[np.str_('a'), np.str_('b')]", "[np.str_('b')]", "[]"),
        ("[1 1 0]", "[0 1 0]", "[0 0 0]"),
        ("1,1,0", "0,1,0", "0,0,0"),
    ],
)
def test_lists_as_data_frames_write_them(cells):
    both, one, none = cells
    text = f'reference,prediction\n"{both}","{one}"\n"{one}","{one}"\n"{none}","{one}"\n'
    assert values(write("a.csv", text), metric="micro_f1") == approx([2 * 2 / (3 + 3)])


def test_a_column_for_each_label_and_a_sparse_matrix():
    gold = write("gold.csv", "id,comment,a,b\nx,hi,1,1\ny,ho,0,1\nz,ha,0,0\n")
    said = write("said.csv", "id,b,a\nz,True,False\ny,True,False\nx,True,False\n")
    assert values(said, references=gold, metric="micro_f1") == approx([2 / 3])
    matrices = (scipy.sparse.csr_matrix(rows) for rows in ([[0, 1]] * 3, [[1, 1], [0, 1], [0, 0]]))
    assert values(next(matrices), references=next(matrices), metric="micro_f1") == approx([2 / 3])


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ([[1, 0, 0, 0], [1, 0, 0]], "row 2: it has 3 marks for 4"),
        ([[1, 0, 0]] * 2, "row 1"),
    ],
)
def test_marks_of_another_width_are_refused(said, message):
    with pytest.raises(HowsureError, match=message):
        values(said, references=[[1, 1, 0, 0], [0, 0, 1, 1]])


def test_a_joined_text_that_is_taken_for_one_label_is_noted():
    result = howsure.score(["a", "b", "a"], references=["a", "b", "a|b"], metric="macro_f1")
    assert "micro_f1" in note(result, "assumed-separator")
