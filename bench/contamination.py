"""A scan of 1 GB of JSON Lines for 20,000 items, beside one with Python's sets."""

import json
import re
import unicodedata

import numpy as np

from bench.measuring import DATA, Row, best_of, command, plain, ratio, timed

ITEMS, PLANTED, SIZE = 20_000, 200, 10**9


def _write(folder):
    """Words come as often as in WikiText, accents and all, in documents of about 4 kB."""
    rng = np.random.default_rng(0)
    words = np.array((DATA / "wikitext-2/wiki.test.raw").read_text().split(), dtype=object)

    def texts(number, least, most):
        return [
            " ".join(words[rng.integers(len(words), size=n)])
            for n in rng.integers(least, most, number)
        ]

    items = texts(ITEMS, 30, 90)
    (folder / "items.jsonl").write_text("".join(json.dumps({"question": t}) + "\n" for t in items))
    documents = [
        json.dumps({"id": at, "text": t}, ensure_ascii=False) + "\n"
        for at, t in enumerate(texts(24_000, 100, 1400))
    ]
    planted = "".join(
        json.dumps({"text": f"As they say: {t.upper()}"}) + "\n" for t in items[:PLANTED]
    )
    tenth = "".join(documents).encode()
    tenth = (
        planted.encode()
        + tenth
        + tenth[: tenth.rfind(b"\n", 0, max(0, SIZE // 10 - len(tenth))) + 1]
    )
    (folder / "small.jsonl").write_bytes(tenth)
    with (folder / "large.jsonl").open("wb") as stream:
        stream.writelines([tenth] * 10)


def _with_sets(items, corpus):
    def grams(text):
        own = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
        return zip(*(own[at:] for at in range(13)), strict=False)

    owners = {}
    with items.open() as lines:
        for item, line in enumerate(lines):
            for gram in grams(json.loads(line)["question"]):
                owners.setdefault(gram, []).append(item)
    known, found = set(owners), set()
    with corpus.open() as lines:
        for line in lines:
            found |= known.intersection(grams(json.loads(line)["text"]))
    return {str(item) for gram in found for item in owners[gram]}


def scan(folder):
    _write(folder)

    def line(name, workers):
        corpus, items = folder / name, folder / "items.jsonl"
        return (
            "howsure",
            "overlap",
            items,
            corpus,
            f"--workers={workers}",
            f"--out={folder}",
            "--fresh",
            "--json",
        )

    command(*line("items.jsonl", 1))  # compiles, if that is still to do
    (_, small), (printed, large) = (command(*line(n, 1)) for n in ("small.jsonl", "large.jsonl"))
    sets, flagged = timed(lambda: _with_sets(folder / "items.jsonl", folder / "large.jsonl"))
    assert {match["item"] for match in json.loads(printed)["matches"]} == flagged
    (folder / "none.txt").write_text("a word")
    runs = ("large.jsonl", 1), ("large.jsonl", 2), ("none.txt", 1)
    one, two, start = best_of(3, *(plain(*line(*each)) for each in runs))
    yield ratio("Overlap, 1 GB against 20,000 items, one core", one, "Python sets", sets, 12)
    yield ratio("The same, two cores", two, "one core", one, 1.7)
    yield ratio("The same, without starting and indexing", two - start, "one core", one - start)
    work = "The same: memory at 1 GB"
    yield Row(
        work,
        f"{large:.0f} MB",
        f"at 100 MB: {small:.0f} MB",
        f"{large / small:.2f}×",
        "1.05× at most",
        large < 1.05 * small,
    )
