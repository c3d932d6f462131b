"""Blocks for the keys that single commands add to a result."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.core.errors import count, listing
from howsure.report import items, planning
from howsure.report.parts import Block, Table, say


def blocks(extra: Mapping[str, Any]) -> Iterator[Block]:
    if "tasks" in extra:
        rows = [
            [task["name"], ", ".join(task["metrics"][:2]), task["about"]] for task in extra["tasks"]
        ]
        yield [Table(rows, "<<<", ["task", "metrics", ""], room=120)]
        yield say("glue runs all ten GLUE sets. Your own task is a .toml file or a table.")
    if "items" in extra:
        yield from items.shown_items(extra)
    if "dry_run" in extra:
        yield from items.dry_run(extra["dry_run"])
    if "power" in extra:
        yield say(" ".join(planning.sentences(extra["power"])), "verdict")
    if tested := [run for run in extra.get("runs", ()) if "outcomes" in run]:
        several = len({run["task"] for run in tested}) > 1
        rows = [
            [
                run["system"] + f" {run['task']}" * several,
                *(f"{n:,}" for n in run["outcomes"].values()),
            ]
            for run in tested
        ]
        yield [Table(rows, "<>>>>>", ["samples", *tested[0]["outcomes"]])]
    written = [*extra.get("exported", ()), *extra.get("reports", ())]
    runs = extra.get("runs", ())
    kept = " ".join(_files(runs, written))
    yield say(f"{kept} {_tokens(runs)}".strip(), "log", brief=kept)


def _files(runs: Sequence[Mapping[str, Any]], exported: Sequence[str]) -> Iterator[str]:
    if folders := [run["folder"] for run in runs if run["folder"]]:
        yield f"Saved in {os.path.commonpath(folders) or '.'}."
    if reused := sum(run.get("reused", 0) for run in runs):
        yield f"Reused {count(reused, 'stored output')}."
    if exported:
        yield f"Wrote {listing(exported)}."


def _tokens(runs: Sequence[Mapping[str, Any]]) -> str:
    read, written = (
        sum(run.get(key, 0) for run in runs) for key in ("prompt_tokens", "output_tokens")
    )
    replies = f" and {written:,} of replies" if written else ""
    return f"The outputs took {read:,} tokens of prompts{replies}." if read else ""
