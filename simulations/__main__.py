"""Run the coverage study, print its tables in Markdown, and fail if a promise is broken."""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the workers fill the cores

from simulations.parts import PARTS
from simulations.populations import DATA


def _run(job):
    part, key, replications = job
    start = time.perf_counter()
    found = PARTS[part].simulate(*key, replications)
    print(f"{time.perf_counter() - start:.0f} s:", part, key, found, file=sys.stderr, flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="run just the parts, or scenarios, whose names hold one of these"
    )
    parser.add_argument("--replications", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    given = parser.parse_args()
    if not DATA.is_dir():
        print(f"{DATA} is absent, so the real populations are left out.\n")
    jobs = [
        (name, key, given.replications)
        for name, part in PARTS.items()
        for key, real in part.cells
        if DATA.is_dir() or not real
        if not given.only or any(word in f"{name}: {key[0]}" for word in given.only)
    ]
    found = {}
    with ProcessPoolExecutor(given.workers) as pool:
        for (name, key, _), own in zip(jobs, pool.map(_run, jobs), strict=True):
            found.setdefault(name, {})[key] = own
    faults = []
    for name, cells in found.items():
        text, broken = PARTS[name].report(cells, whole=not given.only)
        print(f"## {name}\n\n{text}\n")
        faults += broken
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
