"""`--finite`: claims about a benchmark's own items, of which those scored are a random sample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from howsure.analysis import pairing, slicing
from howsure.analysis.measurement import Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey
from howsure.core.errors import HowsureError, count
from howsure.core.findings import OWN_ITEMS
from howsure.core.grouping import grouped
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.stats.inference import Inference, exact

Sizes = Mapping[str, int]
"""How many items each task has."""


def sizes_of(evidence: Sequence[Evidence]) -> dict[str, int]:
    """A run records how many items it drew from. A table's are all that any system has."""
    sizes = {}
    for task, group in grouped(evidence, lambda entry: entry.task).items():
        itemised = [entry for entry in group if isinstance(entry, Scores)]
        if len(itemised) < len(group):
            raise HowsureError(
                f"{task} has a score with no items behind it, and a claim about a benchmark's own "
                "items needs each one's score"
            )
        seen = max(scores.n for scores in itemised)
        if all(scores.ids is not None for scores in itemised):
            seen = len({name for scores in itemised for name in scores.names()})
        sizes[task] = max(seen, *map(drawn_from, itemised))
    return sizes


def drawn_from(scores: Scores) -> int:
    """How many items its run could have taken; 0 if it does not say."""
    return int(scores.setup.get("dated_items") or scores.setup.get("data", {}).get("items", 0))


def notes_on(sizes: Sizes) -> Iterator[Note]:
    ending = "It does not say how the systems would do on other items like them."
    for task, size in sizes.items():
        yield Note(
            "finite",
            f"This result is about the {count(size, 'item')} of {task} alone. {ending}",
            Subject(f"This result is about the items of {{}} alone. {ending}", task=task),
        )


def corrected(inference: Inference, share: float, level: float) -> Inference:
    """With the finite-population correction, for a sample of this share of the items."""
    value, factor = inference.value, math.sqrt(max(0.0, 1 - share))
    if not math.isnan(value) and share >= 1:
        return exact(value)
    if math.isnan(inference.low):
        return inference

    def inverse(point: float) -> float:
        return inference.p_at(value + (point - value) / factor, level)

    return replace(
        inference,
        low=value - factor * (value - inference.low),
        high=value + factor * (inference.high - value),
        se=factor * inference.se,
        p=inference.p if math.isnan(inference.p) or not value else inverse(0.0),
        bias=(factor * inference.bias[0], factor * inference.bias[1]),
        inverse=inverse,
    )


def of_own_items(measured: Measurement, share: float, level: float) -> Measurement:
    """Luck on single items is no longer in the items' interval, and so counts as the seeds'."""
    seeds = {
        source: replace(own, noise=own.noise * (1 - share))
        for source, own in measured.seeds.items()
    }
    return replace(
        measured,
        items=corrected(measured.items, share, level),
        padded=measured.padded and corrected(measured.padded, share, level),
        moments=None,
        seeds=seeds,
        covers=f"{OWN_ITEMS} and seeds" if seeds else OWN_ITEMS,
    )


def measure_task(
    table: MeasurementTable,
    row: RowKey,
    systems: Mapping[str, Scores],
    pairs: Sequence[Pair],
    *,
    sizes: Sizes,
    options: Options,
) -> None:
    """A slice is taken to be sampled as the whole is. `--limit` draws single items, so a task's own
    clusters play no part."""
    if options.cluster is None:
        systems = {
            name: replace(scores, layout=replace(scores.layout, cluster=None))
            for name, scores in systems.items()
        }
    plain, size, level = MeasurementTable(), sizes[row.task], options.level
    slicing.measure_task(plain, row, systems, pairs, options)
    shared = {(a, b): pairing.shared(systems[a], systems[b])[0].n for a, b in pairs}
    for cells in plain.rows.values():
        for name, measured in cells.scores.items():
            cells.scores[name] = of_own_items(measured, systems[name].n / size, level)
        for pair, contrast in cells.contrasts.items():
            difference, system, baseline = (
                of_own_items(measured, shared[pair] / size, level)
                for measured in (contrast.difference, contrast.system, contrast.baseline)
            )
            cells.contrasts[pair] = replace(
                contrast, difference=difference, system=system, baseline=baseline
            )
    table.rows |= plain.rows
