"""Files of every kind, damaged ones, resuming, and what is made of the flags."""

import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pytest
import pyzstd
from pytest import approx
from scipy.stats import chi2_contingency

import howsure
from howsure import HowsureError
from howsure.contamination import reading
from howsure.contamination.ngrams import NgramSearch
from tests.contamination.plain import sentence, shares
from tests.kit import cli, codes, only, write

TEXTS = [sentence(at if at in (0, 57, 199) else f"o{at}") for at in range(200)]
LINES = "".join(
    json.dumps({"id": at, "text": text}) + "\n" for at, text in enumerate(TEXTS)
).encode()


def parquet(**options):
    frame = pd.DataFrame({"turns": [[{"text": text}] for text in TEXTS]})
    frame.to_parquet(stream := io.BytesIO(), **options)
    return stream.getvalue()


FORMS = {
    "c.txt": "\n".join(TEXTS).encode(),
    "crlf.md": "\ufeff".encode() + "\r\n".join(TEXTS).encode(),
    "c.jsonl": LINES,
    "odd.jsonl": b"\xef\xbb\xbf"
    + LINES.replace(b'"id": 3,', b'"id": NaN, "x": "\\ud83d",')
    + b"\n\n",
    "c4.json.gz": gzip.compress(LINES[:5000]) + gzip.compress(LINES[5000:]),
    "c.jsonl.zst": pyzstd.compress(LINES[:5000]) + pyzstd.compress(LINES[5000:]),
    "c.txt.zst": pyzstd.compress("\n".join(TEXTS).encode()),
    "list.json": json.dumps([{"text": text} for text in TEXTS], indent=1).encode(),
    "groups.parquet": parquet(row_group_size=50),
    "one.parquet": parquet(compression="zstd"),
}


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(NgramSearch, "piece_bytes", 4000)
    rows = (f"q{at},{sentence(at)},{at % 2}\n" for at in (0, 57, 199, *range(300, 337)))
    return write("t.csv", "id,question,label\n" + "".join(rows))


def places(result):
    return [(m["item"], m["line"]) for m in result.extra["matches"]]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_items_and_lines(task, name):
    fields = {} if "txt" in name or "md" in name else {"corpus_field": "text"}
    for options in ({}, fields):
        result = howsure.overlap(task, write(name, FORMS[name]), **options)
        assert (places(result), result.complete) == ([("q0", 1), ("q57", 58), ("q199", 200)], True)


@pytest.mark.parametrize("name", ["c.txt", "c.jsonl.zst", "one.parquet"])
def test_two_processes_share_one_file(task, name):
    alone, shared = (
        howsure.overlap(task, write(name, FORMS[name]), workers=n, out=None) for n in (1, 2)
    )
    assert (shared.extra["matches"], shared.estimates) == (alone.extra["matches"], alone.estimates)
    assert shared.extra["overlap"]["computed"] > 4


def test_folders_and_patterns(task):
    for at, text in enumerate(TEXTS[:60]):
        write(f"pile/{at % 3}/part[{at}].txt.gz", gzip.compress(text.encode()))
    write("pile/.git/index", b"\0\xff")
    for corpus in (["pile"], ["pile/**/*.gz"], ["pile", "pile/0"]):
        result = howsure.overlap(task, *corpus)
        assert [m["file"] for m in result.extra["matches"]] == [
            "pile/0/part[0].txt.gz",
            "pile/0/part[57].txt.gz",
        ]
        assert (result.extra["overlap"]["files"], result.complete) == (60, True)
    assert "own-data" in codes(howsure.overlap(task, "."))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, FORMS[name][:-40]) for name in FORMS if not name.endswith(("txt", "md"))),
        ("empty.gz", b""),
        ("plain.gz", LINES),
        ("flipped.jsonl.gz", gzip.compress(LINES)[:900] + b"\xff" * 9 + gzip.compress(LINES)[909:]),
        ("latin.txt", "café".encode("latin-1")),
        ("wide.txt", sentence(0).encode("utf-16-le")),
        ("other.jsonl", b'{"content": "x"}\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_and_never_counts_as_clean(task, name, content):
    corpus = write("good.jsonl", LINES), write(name, content)
    for _ in range(2):
        result = howsure.overlap(task, *corpus, corpus_field="text", export="clean.csv")
        assert (result.complete, result.estimates, len(places(result))) == (False, (), 3)
        assert [each["file"] for each in result.extra["overlap"]["unread"]] == [name]
        assert (name in str(result), Path("clean.csv").exists()) == (True, False)


def test_the_command_exits_with_3_and_gives_the_line(task):
    done = cli("overlap", task, write("cut.jsonl", LINES[:-40]))
    assert (done.returncode, "cut.jsonl line 200: it is cut off" in done.stdout) == (3, True)


@pytest.mark.parametrize("name", ["c.jsonl", "c4.json.gz", "groups.parquet"])
def test_an_interrupted_scan_resumes_and_a_changed_file_is_searched_anew(task, name):
    calls = []

    def interrupt(*_):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt

    whole = howsure.overlap(task, write(name, FORMS[name]), out=None)
    with pytest.raises(KeyboardInterrupt):
        howsure.overlap(task, name, progress=interrupt)
    resumed, again = howsure.overlap(task, name), howsure.overlap(task, name, min_overlap=0.5)
    assert resumed.extra["matches"] == again.extra["matches"] == whole.extra["matches"]
    assert (resumed.extra["overlap"]["reused"], again.extra["overlap"]["computed"]) == (3, 0)
    for options in ({"ngram": 12}, {"fresh": True}, {"corpus_field": "text"}):
        assert howsure.overlap(task, name, **options).extra["overlap"]["reused"] == 0
    assert howsure.overlap(task, write(name, FORMS[name])).extra["overlap"]["reused"] == 0


def test_scores_on_flagged_items_are_held_against_those_on_clean_ones():
    table = {"item": range(100), "prompt": list(map(sentence, range(100)))}
    scores = {"leaky": [1] * 27 + [0] * 3 + [1, 0] * 35, "fair": [1, 0] * 50}
    result = howsure.overlap(table, table["prompt"][:30], scores=scores, out=None)
    assert only(result.estimates, system="leaky", slice="overlap=flagged").value == 0.9
    assert only(result.estimates, system="leaky", slice="overlap=clean").value == 0.5
    leaky, fair, relative = result.comparisons
    p = chi2_contingency([[27, 3], [35, 35]], correction=False).pvalue
    assert (leaky.value, leaky.p) == approx((0.4, p))
    assert (leaky.verdict, fair.verdict, leaky.paired) == ("better", "inconclusive", False)
    assert (relative.system, relative.baseline, relative.value) == ("fair", "leaky", approx(-0.4))
    assert "not proof" in " ".join(str(result).split())
    with pytest.raises(HowsureError, match='item "x" is not an item'):
        howsure.overlap(table, ["x"], scores={"item": ["x"], "score": [1]})


def test_scores_of_another_task_are_refused_and_its_unfinished_runs_passed_over():
    task = write(
        "sums.csv", "text,label\n" + "".join(f"{sentence(n)},{n % 2}\n" for n in range(40))
    )
    corpus = list(map(sentence, range(10)))

    def sizes(scores, **options):
        found = howsure.overlap(task, corpus, scores=scores, **options)
        return [e.n for e in found.estimates if e.slice]

    def named(name):
        return {"task": [name] * 40, "item": list(range(40)), "score": [0, 1] * 20}

    assert sizes(named("sums_cot")) == sizes(named("svamp"), scores_task="svamp") == [30, 10]
    with pytest.raises(HowsureError, match="--scores-task"):
        sizes(named("svamp"))
    howsure.run(task, model={"m": lambda _: 1}, out="runs")
    other = write("other.csv", Path(task).read_text())
    assert not howsure.run(other, model={"m": lambda _: 1 / 0}, out="runs").complete
    assert sizes("runs") == [30, 10]


@pytest.mark.parametrize(
    ("task", "where"),
    [
        ("gsm8k", "gsm8k"),
        ("glue/mrpc", "glue"),
        ("squad/v2", "squad"),
        ("mmlu", "mmlu"),
        ("humaneval", "humaneval"),
    ],
)
def test_the_clean_subset_is_the_same_items_with_the_same_ids(data, task, where):
    from howsure.benchmarks.registry import installed
    from howsure.core.task import DataRequest

    def load(source):
        return (
            installed()[0][task]
            .load(DataRequest(split=installed()[0][task].splits[0], data=source))
            .items
        )

    whole = load(data / where)
    leaked = ["\n".join(item.inputs) for item in whole[1:40:4]]
    result = howsure.overlap(task, leaked, data=data / where, export="clean.jsonl")
    with Path(result.extra["overlap"]["folder"], "matches.jsonl").open() as lines:
        clean = {row["item"] for row in map(json.loads, lines) if row["standing"] == "clean"}
    assert shares(result).keys() >= {item.id for item in whole[1:40:4]}
    assert load("clean.jsonl") == [item for item in whole if item.id in clean]
    assert len(clean) > 0.85 * len(whole)


def test_run_and_score_take_the_clean_subset(data):
    train, folder = data / "gsm8k/train.jsonl.gz", data / "gsm8k"
    howsure.overlap("gsm8k", train, data=folder, corpus_field="question", export="clean.csv")
    ran = howsure.run(
        "gsm8k", data="clean.csv", examples=folder, model=lambda _: "18", prompt="cot"
    )
    predictions = {"item": range(1319), "prediction": ["18"] * 1319}
    scored = howsure.score(predictions, task="gsm8k", data="clean.csv")
    assert (ran.estimates[0].n, ran.estimates[0].value) == (1316, scored.estimates[0].value)
    with (folder / "test.jsonl").open() as lines:
        questions = [json.loads(line)["question"] for line in lines]
    by_text = {"question": questions, "prediction": predictions["prediction"]}
    assert howsure.score(by_text, task="gsm8k", data="clean.csv").estimates == scored.estimates


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ("nowhere/*.txt", {}, "matches no file"),
        ("c.jsonl", {"corpus_field": "txet"}, "check --corpus-field"),
        ("c.jsonl", {"min_overlap": 50}, "from 0 to 1"),
        ("c.jsonl", {"ngram": 30, "min_words": 30}, "lower --min-words"),
        ("c.jsonl", {"export": "t.csv"}, "would replace"),
        ("c.jsonl", {"min_similarity": 0.9}, "for --paraphrase"),
        ("huge.txt", {"paraphrase": True}, "past the limit of 200 MB"),
    ],
)
def test_bad_input_is_refused(task, corpus, options, message):
    write("c.jsonl", LINES)
    with Path("huge.txt").open("wb") as sparse:
        sparse.truncate(10**9)
    with pytest.raises(HowsureError, match=message):
        howsure.overlap(task, corpus, **options)
