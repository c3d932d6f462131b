"""Measurement of a task: the whole, each slice, and the slices' macro average."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from howsure.analysis import macro_average, pairing, subtask_average
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey, RowMeasurements
from howsure.analysis.parts import by_part
from howsure.analysis.population import drawn_from
from howsure.core.arrays import groups
from howsure.core.errors import HowsureError
from howsure.core.names import natural
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import SUBTASK, Scores
from howsure.core.task_names import on_task

MOST_SLICES = 1000

Systems = Mapping[str, Scores]


def measure_task(
    table: MeasurementTable, row: RowKey, systems: Systems, pairs: Sequence[Pair], options: Options
) -> None:
    if not options.unpaired:
        for system, baseline in pairs:
            pairing.check_same_items(*pairing.shared(systems[system], systems[baseline]), options)
    systems = {name: by_part(scores) for name, scores in systems.items()}
    table.rows[row] = cells_of(systems, pairs, options)
    first = next(iter(systems.values()))
    for label in dict.fromkeys((*first.layout.slices, *options.by)):
        if label not in first.labels:
            continue
        # A task's own slices describe; they are tested, and can fail a gate, only if asked for.
        asked = label in options.by
        averaged = asked or label == first.layout.strata
        slices = {
            value: cells_of(parts, pairs if averaged else (), options)
            for value, parts in _split(systems, label).items()
        }
        is_own_score = label == SUBTASK and first.weighting == "equal"
        if averaged and len(slices) > 1 and not is_own_score:
            macro = _macro(list(slices.values()), systems, label, options)
            place = replace(row, slice=f"macro over {label}", main=False, average=True)
            table.rows[place] = macro
        for value, cells in slices.items():
            place = replace(row, slice=f"{label}={value}", main=False)
            table.rows[place] = cells if asked else RowMeasurements(cells.scores)
    if (label := first.metric.breakdown) and label not in first.labels:
        # An item is in several of these slices, so they have no average of independent parts.
        for value, parts in _broken_down(systems).items():
            place = replace(row, slice=f"{label}={value}", main=False)
            table.rows[place] = cells_of(parts, pairs if label in options.by else (), options)


def slice_notes(group: Sequence[Scores], options: Options) -> Iterator[Note]:
    """On slices that a reader would expect, and that are not there."""
    first = group[0]
    if (label := first.metric.breakdown) and label in first.labels:
        yield Note(
            "not-computed",
            f"The items{on_task(first.task, 'of')} have a column called {label}, which takes the "
            f"place of the metric's own slices by {label}. To see, test or gate those, rename it.",
        )
    for label in dict.fromkeys((first.layout.strata or "", *options.by)):
        if label in first.labels and first.n < drawn_from(first):
            sizes = [len(items) for items in groups(first.labels[label]).values()]
            # A sample is shared out by size, so it misses a part only where others get very few.
            if len(sizes) > 1 and min(sizes) == 1:
                yield Note(
                    "sampled",
                    f"The macro average{on_task(first.task)} is over the {len(sizes):,} values of "
                    f"{label} that were drawn, and leaves out any that so small a sample missed.",
                )


def _broken_down(systems: Systems) -> dict[str, dict[str, Scores]]:
    slices: dict[str, dict[str, Scores]] = {}
    for name, scores in systems.items():
        for value, rows in scores.metric.broken_down(scores.rows):
            slices.setdefault(value, {})[name] = replace(scores, rows=rows)
        for value in scores.by_check:
            if (own := scores.of_check(value)).n:
                slices.setdefault(value, {})[name] = own
    return {value: slices[value] for value in sorted(slices, key=natural)}


def cells_of(systems: Systems, pairs: Sequence[Pair], options: Options) -> RowMeasurements:
    """Each system on its own items, and each pair on those that both have."""
    cells = RowMeasurements(
        {name: subtask_average.measure(scores, options) for name, scores in systems.items()}
    )
    for pair in pairs:
        if not all(name in systems for name in pair):
            continue
        both = systems[pair[0]], systems[pair[1]]
        sides = cells.scores[pair[0]], cells.scores[pair[1]]
        if options.unpaired:
            cells.contrasts[pair] = subtask_average.unpaired(both, sides, options)
            continue
        common = pairing.shared(*both)
        if not common[0].n:
            continue
        if common[0] is not both[0]:
            sides = (
                subtask_average.measure(common[0], options),
                subtask_average.measure(common[1], options),
            )
        cells.contrasts[pair] = subtask_average.paired(common, sides, options)
    return cells


def _split(systems: Systems, label: str) -> dict[str, dict[str, Scores]]:
    slices: dict[str, dict[str, Scores]] = {}
    for name, scores in systems.items():
        members = groups(scores.labels[label])
        if len(members) > MOST_SLICES:
            raise HowsureError(
                f"--by {label} makes {len(members):,} slices, past the limit of {MOST_SLICES:,}; "
                "use a column with fewer values"
            )
        if scores.layout.cluster == label:  # within one cluster, its items are what was drawn
            scores = replace(scores, layout=replace(scores.layout, cluster=None))
        for value, index in members.items():
            slices.setdefault(value, {})[name] = scores.take(index)
    return {value: slices[value] for value in sorted(slices, key=natural)}


def _macro(
    slices: Sequence[RowMeasurements], systems: Systems, label: str, options: Options
) -> RowMeasurements:
    """The mean of the slices, for the systems and pairs that have every one."""
    macro = macro_average.average_cells(slices, options)
    for name, mean in macro.scores.items():
        macro.scores[name] = macro_average.across_clusters(mean, (systems[name],), label, options)
    for pair, contrast in macro.contrasts.items():
        if contrast.paired:
            common = pairing.shared(systems[pair[0]], systems[pair[1]])
            gap = macro_average.across_clusters(contrast.difference, common, label, options)
        else:
            ours, theirs = (macro.scores[name] for name in pair)
            gap = macro_average.independent_difference(
                contrast.difference, ours, theirs, options.level
            )
        macro.contrasts[pair] = replace(contrast, difference=gap)
    return macro
