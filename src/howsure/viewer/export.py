"""The items that a filter leaves, as a table: a row for each item, system and seed."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from howsure.core.arrays import Ints
from howsure.core.messages import as_reply, readable
from howsure.core.traces import Trace
from howsure.core.values import as_text
from howsure.io.writing import csv_lines, json_bytes
from howsure.report.side_by_side import SideBySide

_COLUMNS = ("item", "system", "seed", "score", "input", "reference", "prediction", "output", "why")
_ROWS_AT_ONCE = 200


def exported(lineup: SideBySide, items: Ints, *, as_csv: bool) -> Iterator[bytes]:
    """A CSV has the byte-order mark that Excel needs."""
    labels = {name: f"label {name}" if name in _COLUMNS else name for name in lineup.labels}
    rows = (row for item in items.tolist() for row in _rows(lineup, item, labels))
    lines: Iterator[bytes] = map(json_bytes, rows)
    if as_csv:
        yield "\ufeff".encode()
        cells = ({name: as_text(cell) for name, cell in row.items()} for row in rows)
        texts = csv_lines([*_COLUMNS, *labels.values()], cells)
        lines = (line.encode(errors="backslashreplace") for line in texts)
    while chunk := b"".join(islice(lines, _ROWS_AT_ONCE)):
        yield chunk


def _rows(lineup: SideBySide, item: int, labels: dict[str, str]) -> Iterator[dict[str, Any]]:
    own_labels = {column: lineup.labels[name][item] for name, column in labels.items()}
    for side, scores in enumerate(lineup.sides):
        place, traces = lineup.places[side, item], {t.repeat: t for t in lineup.traces(side, item)}
        for row, repeat in enumerate(scores.repeats if place >= 0 else traces):
            has_score = place >= 0 and lineup.scores
            score = float(lineup.scores[side].values[row, place]) if has_score else math.nan
            cells = {"item": lineup.ids[item], "system": scores.system, "seed": repeat}
            texts = _texts(traces.get(repeat) or Trace(inputs={}))
            yield {**cells, "score": None if math.isnan(score) else score, **texts, **own_labels}


def _texts(trace: Trace) -> dict[str, Any]:
    inputs = [f"{name}: {readable(value)}" for name, value in trace.inputs.items()]
    if not inputs[1:]:
        inputs = [readable(value) for value in trace.inputs.values()]
    prompts = (readable(sample.prompt) for sample in trace.samples)
    faults = [f"{r.name}: {r.text}".strip(": ") for r in trace.reasons if r.text or not r.passed]
    references = list(trace.references or ())
    return {
        "input": "\n".join(inputs) or next(prompts, ""),
        "reference": references if references[1:] else next(iter(references), None),
        "prediction": trace.prediction,
        "output": "\n\n".join(_outputs(trace)),
        "why": "\n".join(filter(None, [trace.failure, *faults])),
    }


def _outputs(trace: Trace) -> Iterator[str]:
    """Of several samples, each has its number."""
    for number, sample in enumerate(trace.samples, 1):
        if sample.messages:
            yield (f"[sample {number}]\n" if trace.samples[1:] else "") + as_reply(sample.messages)
