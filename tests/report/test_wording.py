"""What verdicts, legends, notes and methods say of margins, seeds, marks and failures."""

from dataclasses import replace

import pytest

import howsure
from howsure.core.notes import Note, RunName, merge_notes
from howsure.core.scores import Layout
from tests.applications.kit import task
from tests.kit import paired


def prose(result):
    return " ".join(str(result).split())


def on_tasks(*tasks, **options):
    rows = [
        {"system": system, "task": f"t{number}", "item": item, "score": score}
        for number, counts in enumerate(tasks)
        for system, scores in paired(*counts).items()
        for item, score in enumerate(scores)
    ]
    return howsure.compare(rows, **options)


WORSE, LEVEL = (60, 20, 0, 20), (60, 3, 2, 35)


@pytest.mark.parametrize(
    ("counts", "margin", "words"),
    [
        (WORSE, 0.05, "lies wholly beyond the margin of 5.0 points"),
        (WORSE, 0.2, "lies on both sides of the margin of 20.0 points"),
        (LEVEL, 0.02, "lies on both sides of the margin of 2.0 points"),
        (LEVEL, 0.2, "b is within 20.0 points of a"),
    ],
)
def test_a_verdict_says_where_the_margin_lies(counts, margin, words):
    result = howsure.compare(paired(*counts), margin=margin)
    assert words in prose(result)
    assert words in result.to_markdown().partition("###")[0]


def test_a_margin_in_percent_brings_the_share_and_is_named_in_the_methods():
    assert "b keeps 75.0% [" in prose(howsure.compare(paired(*WORSE), margin="5%"))
    assert "keeps" not in prose(howsure.compare(paired(*WORSE), margin=0.05))
    result = on_tasks(WORSE, LEVEL, LEVEL, (0, 0, 0, 50), margin="2%")
    assert "wholly beyond the margin for t0 " in prose(result)
    assert "that b keeps, where that score is a percentage clearly above 0" in prose(result)
    assert "n/a" not in str(result)
    assert r"within 2\% of the baseline's score" in result.to_latex()
    assert "t0 +0 $-$20, t1 +2 $-$3" in result.to_latex()


def test_a_legend_explains_only_what_is_there():
    assert "▼ is worse than a, by the adjusted p-value" in prose(on_tasks(WORSE, LEVEL))
    assert "adjusted" not in prose(on_tasks(WORSE, LEVEL, LEVEL, LEVEL, correction="none"))
    assert "triangle" not in on_tasks(LEVEL, LEVEL).to_latex()
    assert "& scores" not in howsure.compare(paired(*LEVEL)).to_latex()


@pytest.mark.parametrize(
    ("right", "needs_seeds"), [((50, 50, 50), False), ((20, 55, 90), True)], ids=["alike", "spread"]
)
def test_more_seeds_are_asked_for_only_if_they_vary(right, needs_seeds):
    rows = [
        {"system": system, "seed": seed, "item": item, "score": int(item < size)}
        for system, sizes in (("a", (50, 50, 50)), ("b", right))
        for seed, size in enumerate(sizes)
        for item in range(100)
    ]
    assert ("more seeds" in prose(howsure.compare(rows))) == needs_seeds


def test_a_merged_note_keeps_its_seeds():
    runs = [("a", "rte", "2"), ("b", "rte", "1"), ("b", "rte", "3"), ("b", "cola", "1")]
    (note,) = merge_notes(RunName(*run).note("code", "No skill: {}.") for run in runs)
    assert note.message == "No skill: a (seed 2), b (seeds 1, 3) on rte; b (seed 1) on cola."


def test_a_report_names_the_clustered_task_and_local_weights():
    result = on_tasks(LEVEL, LEVEL)
    evidence = [
        replace(
            scores,
            layout=Layout(cluster="pair" if scores.task == "t1" else None),
            setup={
                "models": [{"spec": f"hf:{scores.system}", "fingerprint": scores.system * 32}],
                "packages": {"numpy": "2"},
            },
        )
        for scores in result.evidence
    ]
    text = replace(result, evidence=tuple(evidence)).to_markdown()
    assert "Items of t1 that share their pair" in text
    assert f"| b | hf:b, fingerprint {'b' * 16} |\n| Run with | numpy 2 |" in text


def test_an_unfinished_report_opens_with_the_cause():
    note = Note("incomplete", "c is not scored, as the server refused. Run it again.")
    text = replace(howsure.compare(paired(*LEVEL)), complete=False, notes=(note,)).to_markdown()
    assert text.split("\n\n")[2].endswith("this report. c is not scored, as the server refused.")


def test_markdown_folds_long_lists_of_failures():
    file = task(
        [{"prompt": str(n)} for n in range(12)], 'checks = [{contains = "x"}, {json = true}]'
    )
    models = {"old": lambda _: "x", "new": lambda _: "y"}
    text = howsure.run(file, model=models, out=None).to_markdown()
    broken, _, shared = text.partition("new also fails 12 checks, on 12 items:\n\n")
    assert "new breaks 12 checks that old passes, on 12 items" in broken
    assert broken.partition("<details><summary>2 more rows")[0].count("| contains |") == 10
    assert shared.startswith("<details><summary>12 rows</summary>")
