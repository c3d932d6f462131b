"""One side of MRPC's paraphrase pairs is hidden among WikiText's sentences, and searched for."""

import random
import time

import howsure
from bench.measuring import DATA, Row

PAIRS = 279


def trial(data, sentences, **options):
    """Every other pair is hidden. A false flag is one on an item whose partner is not there."""
    rows = [line.split("\t") for line in (data / "glue/MRPC/dev.tsv").read_text().split("\n")[1:-1]]
    pairs = [row[3:5] for row in rows if row[0] == "1"]
    hidden = options.pop("hidden", range(0, len(pairs), 2))
    wiki = (data / "wikitext-2/wiki.test.raw").read_text().replace(" . ", " .\n").split("\n")
    corpus = [line for line in wiki if len(line.split()) > 7][:sentences]
    corpus += [pairs[at][1] for at in hidden]
    random.Random(0).shuffle(corpus)
    start = time.perf_counter()
    result = howsure.overlap({"prompt": [first for first, _ in pairs]}, corpus, out=None, **options)
    flagged, absent = {int(m["item"]) for m in result.extra["matches"]}, len(pairs) - len(hidden)
    return {
        "hidden": len(hidden),
        "recall": len(flagged & {*hidden}) / max(1, len(hidden)),
        "absent": absent,
        "false": len(flagged - {*hidden}) / max(1, absent),
        "sentences": len(corpus),
        "characters": result.extra["overlap"]["characters"],
        "seconds": time.perf_counter() - start,
    }


def paraphrases(_):
    for name, options in {"13-grams": {}, "`--paraphrase`": {"paraphrase": True}}.items():
        every, none = (trial(DATA, None, hidden=range(n), **options) for n in (PAIRS, 0))
        work = f"{name}: {PAIRS} paraphrases among {every['sentences']:,} sentences"
        flagged = f"{none['false'] * PAIRS:.0f} flagged with none hidden"
        yield Row(work, f"{every['recall']:.0%} found; {flagged}", "", "")
    speed = none["sentences"] / none["seconds"]
    yield Row("The same, speed", f"{speed:,.0f} sentences a second", "", "")
