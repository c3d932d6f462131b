"""Retrieval's metrics against trec_eval, and the files that rankings come in."""

import json

import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import codes, note, write

NAMES = {
    "map": "map", "map@5": "map_cut_5", "mrr": "recip_rank", "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5", "ndcg@10": "ndcg_cut_10", "precision@5": "P_5", "precision@10": "P_10",
    "recall@5": "recall_5", "recall@100": "recall_100",
}  # fmt: skip
DOCUMENTS = st.sampled_from([f"d.{number}" for number in range(12)])
SCORES = st.builds(sum, st.tuples(st.integers(-3, 3), st.sampled_from([0.0, 1e-9, 1e-3])))
"""Some are equal, and some only in single precision."""
QRELS = "q1 0 a 1\nq1 0 b 0\nq2 0 c 2\n"
RUN = "q1 Q0 b 1 2.0 x\nq1 Q0 a 2 1.0 x\nq2 Q0 c 1 0.5 x\n"
"""Its MRR is 0.75."""


def by_topics(values):
    topic = st.dictionaries(DOCUMENTS, values, min_size=1)
    return st.fixed_dictionaries({"q1": topic, "q2": topic})


def at_level(level):
    return {n if "ndcg" in n else f"{n}(relevance={level})": own for n, own in NAMES.items()}


def mrr(run, references):
    return howsure.score(run, references=references, metric="mrr").estimates[0].value


@given(by_topics(st.integers(0, 3)), by_topics(SCORES), st.integers(1, 2))
def test_they_are_trec_evals(qrels, run, level):
    peer = pytrec_eval.RelevanceEvaluator(qrels, set(NAMES.values()), level).evaluate(run)
    result = howsure.score(run, references=qrels, metric=list(at_level(level)))
    for row in result.to_frame("scores").itertuples():
        assert row.score == approx(peer[row.item][NAMES[row.metric]])
    assert len(result.estimates) == len(NAMES)


@pytest.mark.parametrize(
    ("printed", "qrels", "run", "level"),
    [
        ("out.test.aq", "qrels.test", "results.test", 1),
        ("out.test.aqc", "qrels.test", "results.trunc", 1),
        ("out.test.aql", "qrels.rel_level", "results.test", 2),
    ],
)
def test_trec_evals_published_values_by_topic(data, printed, qrels, run, level):
    lines = (line.split() for line in (data / "trec" / printed).read_text().splitlines())
    published = {(name, topic): value for name, topic, value in lines}
    result = howsure.score(
        data / "trec" / run,
        references=data / "trec" / qrels,
        metric=list(at_level(level)),
        by="topic",
    )
    estimates = [e for e in result.estimates if e.slice != "macro over topic"]
    assert len(estimates) == 4 * len(NAMES)
    for e in estimates:
        topic = (e.slice or "all").removeprefix("topic=")
        assert e.value == approx(float(published[NAMES[e.metric], topic]), abs=5.1e-5)
    if run == "results.trunc":
        assert '1 of 3 topics (such as "302"). They count as 0.' in note(
            result, "missing-predictions"
        )


def test_the_forms_of_runs_and_judgments():
    rows = [{"id": "q1", "prediction": ["b", "a"]}, {"id": "q2", "prediction": {"c": 1, "d": 0}}]
    runs = [
        write("run", RUN),
        write("run.tsv", "\ufeff" + RUN.replace(" ", "\t").replace("\n", "\r\n")),
        write("ranks.csv", "qid,docno,rank\nq1,a,2\nq1,b,1\nq2,c,1\n"),
        write("run.json", json.dumps({"q1": {"a": 1, "b": 2}, "q2": {"c": 0}})),
        write("run.jsonl", "\n".join(map(json.dumps, rows))),
        pd.DataFrame({"qid": ["q1", "q1", "q2"], "docno": list("abc"), "score": [1, 2, 0]}),
    ]
    judgments = [
        write("qrels.txt", QRELS),
        write("beir.tsv", "query-id\tcorpus-id\tscore\nq1\ta\t1\nq2\tc\t2\n"),
        {"q1": ["a"], "q2": {"c": 2}},
    ]
    assert {mrr(run, qrels) for run in runs for qrels in judgments} == {0.75}
    assert mrr([[2, 1], [3]], [{1}, [3]]) == 0.75
    both = [{"retrieved": ["b", "a"], "relevant": ["a"]}, {"retrieved": ["c"], "relevant": "c"}]
    assert mrr(both, None) == 0.75


def test_names_as_papers_write_them():
    metrics = ["MAP", "nDCG@10", "P@1", "MRR@1"]
    result = howsure.score(write("run", RUN), references=write("qrels", QRELS), metric=metrics)
    assert [e.metric for e in result.estimates] == ["map", "ndcg@10", "precision@1", "mrr@1"]
    assert result.estimates[3].value == 0.5


def test_topics_with_no_judgments_are_left_out():
    run = write("run", RUN.replace("q1", "0").replace("q2", "1") + "2 Q0 z 1 1 x\n")
    qrels = write("qrels", QRELS.replace("q1", "0").replace("q2", "1"))
    result = howsure.score(run, references=qrels, metric="mrr")
    assert (result.estimates[0].value, codes(result)) == (0.75, {"extra-predictions"})


@pytest.mark.parametrize(
    ("run", "qrels", "message"),
    [
        (QRELS, RUN, "run line 1 has 4 columns, and a run's line is"),
        (RUN, RUN, "qrels line 1 has 6 columns"),
        (RUN + "q2 Q0 c 2 0.1 x\n", QRELS, 'run line 4: topic q2 has the document "c" twice'),
        (RUN.replace("1.0", "nan"), QRELS, 'run line 2: "nan" is not a number'),
        (RUN.replace("q", "t"), QRELS, 'no item has the id "t1"'),
        ("q1\ta\t0.5\n", QRELS, "3 columns.*qid, docno and score or rank"),
    ],
)
def test_files_that_do_not_line_up(run, qrels, message):
    with pytest.raises(HowsureError, match=message):
        mrr(write("run", run), write("qrels", qrels))


def test_a_list_names_each_document_once():
    with pytest.raises(HowsureError, match='row 2: document "a" is given twice'):
        mrr([["a"], ["a", "a"]], [["a"], ["a"]])
    with pytest.raises(HowsureError, match="may be one document or several"):
        mrr(["a b"], [["a"]])


def test_a_grade_is_never_passed_over():
    run, rows = write("run", RUN), "q1,a,1\nq1,b,0\nq2,c,2\n"
    assert mrr(run, write("a.csv", "qid,docno,grade\n" + rows)) == 0.75
    stars = write("b.csv", "qid,docno,stars\n" + rows)
    with pytest.raises(HowsureError, match="--column reference=stars"):
        mrr(run, stars)
    result = howsure.score(run, references=stars, metric="mrr", column="reference=stars")
    assert result.estimates[0].value == 0.75


def test_more_forms_of_runs():
    qrels = write("qrels", QRELS)
    assert mrr(write("marco.tsv", "q1\tb\t1\nq1\ta\t2\nq2\tc\t1\n"), qrels) == 0.75
    assert mrr(write("a.csv", "qid,docno,score,label\n1,a,1,1\n1,b,2,0\n2,c,1,2\n"), None) == 0.75
    assert mrr(write("b.csv", "qid,docno,score\n1,7.0,1\n1,8.0,2\n"), {"1": ["7"]}) == 0.5
    topics = {"query": ["x", "y"], "qrels": [{"a": 2, "b": 0}, {"b": 1}]}
    result = howsure.run(topics, model=lambda query: ["b", "a"], metric="mrr", out=None)
    assert result.estimates[0].value == 0.75


def test_runs_that_cannot_be_meant_are_noted():
    distances = {"q1": {f"d{at}": at / 10 for at in range(30)}}
    result = howsure.score(distances, references={"q1": ["D0"]}, metric="mrr")
    assert {"rising-scores", "nothing-relevant"} <= codes(result)


def test_a_saved_run_remembers_its_missing_topics():
    run, qrels = write("run", RUN.partition("q2")[0]), write("qrels", QRELS)
    howsure.score(run, references=qrels, metric="mrr", out="runs")
    for result in (howsure.compare("runs"), howsure.score("runs")):
        assert "1 of 2 topics" in note(result, "missing-predictions")
