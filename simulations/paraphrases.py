"""One side of MRPC's paraphrase pairs is hidden among WikiText's sentences, and searched for.

`python -m simulations.paraphrases` prints the figures of docs/contamination.md.
"""

import random
import time
from pathlib import Path

import howsure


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


if __name__ == "__main__":
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    for way in (False, True):
        for some in (range(279), range(0), range(0, 279, 2)):
            print(
                "--paraphrase" if way else "13-grams",
                trial(folder, 10**6, paraphrase=way, hidden=some),
            )
