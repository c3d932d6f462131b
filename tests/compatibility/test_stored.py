"""What each release stored opens whole. The expected values follow from `rules.py`."""

import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import sacrebleu
from pytest import approx
from sklearn.metrics import matthews_corrcoef

import howsure
from howsure import HowsureError
from tests.annotation.raters import exported, raters, serve
from tests.compatibility import rules, storing
from tests.kit import only

STORED = Path(__file__).with_name("stored")
N = storing.N


@pytest.fixture(autouse=True, params=sorted(folder.name for folder in STORED.iterdir()))
def release(request):
    shutil.copytree(STORED / request.param, ".", dirs_exist_ok=True)


def test_runs_give_their_scores_slices_and_items():
    found = howsure.compare("runs/old", "runs/new", metric=["accuracy", "mcc"], by="half")
    assert only(found.estimates, system="old", metric="accuracy").value == 0.5
    assert only(found.comparisons, metric="accuracy").value == approx(16 / 20 - 10 / 20)
    assert only(found.estimates, system="new", metric="accuracy", slice="half=low").value == 0.8
    said = [(n % 2 == 1) != (n % 5 == 0) for n in N]
    assert only(found.estimates, system="new", metric="mcc").value == approx(
        matthews_corrcoef([n % 2 == 1 for n in N], said)
    )
    shown = howsure.show("runs/new/parity").extra["items"]
    assert {row["item"] for row in shown} == {"0", "5", "10", "15"}


def test_runs_of_text_and_code_give_their_scores():
    found = howsure.compare("runs/speaker", metric=["exact_match", "bleu"]).estimates
    said, wanted = (
        [f"after the number {n} comes {n + 1 if right(n) else 'nothing'}" for n in N]
        for right in (lambda n: n % 4, lambda _: True)
    )
    assert only(found, metric="exact_match").value == 15 / 20
    assert only(found, metric="bleu").value == approx(
        sacrebleu.corpus_bleu(said, [wanted]).score / 100
    )
    assert only(howsure.compare("runs/coder").estimates).value == 3 / 4


def test_verdicts_give_their_scores():
    pairwise = howsure.judge_pairwise("runs/judge-pairwise")
    assert only(pairwise.estimates, system="new", metric="win_rate").value == 15 / 20
    assert only(howsure.judge_rate("runs/judge-rate").estimates, system="new").value == 8.5
    checked = howsure.judge_checklist("runs/judge-checklist")
    assert only(checked.comparisons).value == 0.5


def test_a_scan_gives_its_flags():
    systems = {name: [(n + at) % 3 == 0 for n in N] for at, name in enumerate("abc")}
    table = {"item": list(N), **systems}
    found = howsure.audit(table, overlap="runs/overlap/parity")
    assert only(found.estimates, metric="flagged").value == 5 / 20


def test_no_model_is_asked_again():
    rules.CALLS.clear()
    assert all(result.complete for result in storing.asked_of_models().values())
    assert rules.CALLS == []


def test_outputs_are_lent_to_other_labels_and_graded_again():
    rules.CALLS.clear()
    renamed = howsure.run("parity.toml", model=f"other={storing.MODEL}new", out="runs")
    spoken = howsure.run("next.toml", model=f"s={storing.MODEL}speaker", metric="token_f1")
    assert (renamed.estimates[0].value, spoken.complete, rules.CALLS) == (16 / 20, True, [])
    assert howsure.score("runs/new").estimates[0].value == 16 / 20
    assert howsure.score("runs/speaker", parser=r"(after.*\d)$").estimates[0].value == 15 / 20
    listed = {row["system"]: row["value"] for row in howsure.list_runs().extra["runs"]}
    assert (listed["old"], listed["new"], listed["coder"]) == (10 / 20, 16 / 20, 3 / 4)
    assert len(howsure.show("runs/judge-rate", limit=99).extra["items"]) == 20


def test_a_study_keeps_its_record():
    before = Path("study.record.jsonl").read_bytes()
    found = howsure.study_run("study.toml", out="study-runs").extra["study"]
    assert found["recorded"]["before_results"]
    assert [(d["was"], d["now"], d["reason"]) for d in found["deviations"]] == [
        (0.3, 0.4, "A larger effect.")
    ]
    assert Path("study.record.jsonl").read_bytes() == before


def test_a_database_keeps_its_votes_and_links_and_takes_more():
    def tally():
        return Counter(
            (row["rater"], row.get({"left": "a", "right": "b"}.get(row["winner"]), "tie"))
            for row in exported()
        )

    assert tally() == {("ada", "new"): 20, ("bo", "tie"): 5}
    held = Path("annotations.db").read_bytes()
    with serve() as serving:
        ada, bo = raters(serving)
        assert all(rater.link.rpartition("/")[2].encode() in held for rater in (ada, bo))
        assert (len(ada.work(storing.prefers_new)), len(bo.work(storing.prefers_new))) == (0, 15)
    assert tally() == {("ada", "new"): 20, ("bo", "tie"): 5, ("bo", "new"): 15}


def contents():
    return {
        path: path.read_bytes()
        for path in Path().rglob("*.*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("runs/new/parity/run.json", lambda: howsure.compare("runs/new")),
        ("runs/new/parity/run.json", lambda: howsure.show("runs/new/parity")),
        (
            "runs/new/parity/run.json",
            lambda: howsure.run("parity.toml", model=rules.new, out="runs"),
        ),
        ("runs/judge-rate/outputs/judge.json", lambda: howsure.judge_rate("runs/judge-rate")),
        (
            "runs/overlap/parity/overlap.json",
            lambda: howsure.overlap("parity.toml", "corpus.txt", out="runs", workers=1),
        ),
        ("study.toml", lambda: howsure.study_run("study.toml")),
        ("study.record.jsonl", lambda: howsure.study_run("study.toml")),
        ("annotations.db", howsure.annotate_export),
        ("annotations.db", serve),
    ],
)
def test_a_newer_format_is_refused_and_left_as_it_is(name, use):
    if name.endswith(".db"):
        with closing(sqlite3.connect(name)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        path = Path(name)
        path.write_text(re.sub(r'(format"?:? =? ?)\d+', r"\g<1>99", path.read_text()))
    before = contents()
    with pytest.raises(HowsureError, match=r"99.*upgrade howsure"):
        use()
    assert contents() == before
