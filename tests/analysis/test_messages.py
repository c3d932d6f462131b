"""The units, figures and names in gates' sentences and in notes."""

import re

import howsure
from tests.kit import note, paired


def test_a_failed_gate_gives_the_gap_as_the_verdict_does():
    result = howsure.compare(paired(70, 11, 1, 18), fail_on="worse")
    (failure,) = result.gate.failures
    assert re.fullmatch(r"score: b is worse than a by 10\.0 points \[.*\]\.", failure)
    assert " ".join(str(result).split()).count(failure.removeprefix("score: ")[:-1]) == 2


def test_an_unproven_gate_gives_the_items_that_would_do():
    result = howsure.compare(paired(70, 5, 5, 20), margin=0.02, fail_on="unproven")
    said = re.search(r"than 2 points;.* about ([\d,]+) items would do", result.gate.failures[0])
    # Two one-sided tests at 80% power, on differences with a variance of 0.1.
    assert 0.9 < int(said[1].replace(",", "")) / ((1.96 + 1.28) ** 2 * 0.1 / 0.02**2) < 1.3


def test_a_split_promises_to_find_no_gap_past_the_range():
    rows = [
        {"system": system, "item": item, "date": f"202{item % 2}-01-01", "score": int(mark)}
        for system, marks in {"a": "110010011100", "b": "001111000110"}.items()
        for item, mark in enumerate(marks)
    ]
    result = howsure.compare(rows, split_date="2020-06-01")
    assert [c.detectable for c in result.comparisons if c.system != c.baseline] == [None]


def test_a_task_with_no_name_is_not_called_scores():
    rows = [{"item": item, "doc": item % 4, "score": item % 3 == 0} for item in range(24)]
    assert "The sample has 4" in str(note(howsure.compare(rows, cluster="doc"), "few-clusters"))


def test_a_column_that_hides_a_metrics_own_slices_is_noted():
    tags = [["B-PER", "O"], ["O", "B-LOC"]] * 2
    meta = {"entity": list("xxyy")}
    result = howsure.score(tags, references=tags, metric="span_f1", meta=meta, by="entity")
    assert "column called entity" in str(note(result, "not-computed"))


def test_a_macro_average_of_a_sample_says_that_it_may_lack_parts():
    items = [howsure.Item(str(n), "q", "a", fields={"part": str(n % 6)}) for n in range(24)]
    dataset = howsure.Dataset(items, inputs=("question",))
    task = howsure.Task(
        name="t", load=lambda _: dataset, ability="answer", metrics=("exact_match",)
    )
    result = howsure.run(task, model={"m": lambda question: "a"}, limit=3, by="part")
    assert "over the 3 values of part" in str(note(result, "sampled"))
