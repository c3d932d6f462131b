"""Print the table of docs/performance.md, and fail if a target is missed."""

import sys
import tempfile
from pathlib import Path

from bench import (
    annotation,
    applications,
    bridge,
    choosing,
    code,
    contamination,
    continuations,
    growth,
    inference,
    judging,
    language,
    paraphrases,
    pooled_metrics,
    raters,
    replies,
    runs,
    statistics,
    text,
    viewer,
)
from bench.measuring import DATA

BENCHMARKS = (
    inference.start_up,
    text.translation,
    text.summaries,
    pooled_metrics.span_f1,
    pooled_metrics.wer,
    pooled_metrics.auroc,
    statistics.large_table,
    statistics.leaderboard,
    statistics.resample_memory,
    statistics.bootstraps,
    inference.sst2,
    language.first_forward,
    language.mmlu,
    language.gemma,
    language.gsm8k,
    language.unequal_replies,
    continuations.continuations,
    continuations.grades,
    bridge.bridge,
    bridge.bridge_values,
    choosing.pick_best,
    replies.replies,
    runs.samples,
    runs.listing,
    runs.long_replies,
    viewer.first_page,
    viewer.filters,
    code.humaneval,
    raters.ranking,
    raters.alpha,
    judging.concurrency,
    applications.functions,
    annotation.voting,
    contamination.scan,
    paraphrases.paraphrases,
    growth.tenfold,
)


def main():
    if not DATA.is_dir():
        sys.exit("the benchmarks need the data in ../shared/data")
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if strange := set(sys.argv[1:]) - known.keys():
        sys.exit(f"no benchmark is called {', '.join(strange)}; choose from {', '.join(known)}")
    print("| Work | howsure | Peer | Ratio | Target |\n|---|---|---|---|---|")
    missed = 0
    for name in sys.argv[1:] or known:
        with tempfile.TemporaryDirectory() as folder:
            for row in known[name](Path(folder)):
                target = row.target + ("" if row.met else " (missed)")
                print(
                    f"| {row.work} | {row.ours} | {row.peer} | {row.result} | {target} |",
                    flush=True,
                )
                missed += not row.met
    sys.exit(f"{missed} missed" if missed else None)


if __name__ == "__main__":
    main()
