"""The runs that an address picks: their evidence, and what `compare` or `judge` says of it."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.analyse import analyse, main_evidence
from howsure.core.arrays import Bools
from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.findings import Findings
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.evaluation.pipeline import Analyser
from howsure.io.source_names import NamedSource
from howsure.report.result import Result
from howsure.report.side_by_side import SideBySide
from howsure.viewer.address import Address
from howsure.viewer.catalogue import Catalogue, Entry
from howsure.viewer.judged import Judged
from howsure.viewer.reading import Reader

MODES = {"unpaired": "unpaired", "until-decided": "until_decided", "pick-best": "pick_best"}
Analysis = Callable[[Options, Sequence[str]], Analyser]
"""Makes the analysis of `compare`, from its options and the metrics that were named."""
_MOST_KEPT = 40

T = TypeVar("T")


@dataclass(eq=False, kw_only=True)
class Pick:
    """Runs that are compared with each other."""

    entries: Sequence[Entry]
    evidence: Sequence[Evidence]
    notes: Sequence[Note]
    asked: Sequence[str]
    analysis: Analysis
    judged: Judged | None = None
    runs: Sequence[Scores] = ()
    """One metric's scores of each, before those under one label became seeds."""
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def systems(self) -> list[str]:
        return list(dict.fromkeys(entry.system for entry in self.evidence))

    @property
    def labels(self) -> list[str]:
        """Those that its items can be sliced by."""
        scores = [entry for entry in self.evidence if isinstance(entry, Scores)]
        names = (name for each in scores for name in (*each.labels, each.metric.breakdown))
        return list(dict.fromkeys(filter(None, names)))

    @property
    def tasks(self) -> dict[str, str]:
        """Each by what the page calls it."""
        if self.judged:
            return {self.entries[0].column: self.evidence[0].task}
        return {e.task: e.task for e in self.evidence if isinstance(e, Scores)}

    def metrics(self, task: str) -> list[str]:
        """The main one first."""
        own = [e for e in self.evidence if e.task == task and isinstance(e, Scores)]
        main = [group[0].metric.name for group in main_evidence(own, self.asked)]
        return list(dict.fromkeys([*main, *(e.metric.name for e in own)]))

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What is costly to make again, while it is among the last used."""
        value: T = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = value
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return value

    def result(self, options: Options) -> Result:
        for entry in (e for e in self.entries if e.row.get("complete") is False):
            raise HowsureError(f"{entry.name} on {entry.column} has {entry.problem}")
        if self.judged:
            return self.kept(options, lambda: self._of_judged(options))
        compare = self.analysis(options, self.asked)
        return self.kept(options, lambda: compare(self.evidence, self.notes, True))

    def _of_judged(self, options: Options) -> Result:
        assert self.judged is not None
        return self.judged.result(options)

    def _sides(self, task: str, metric: str) -> list[Scores]:
        own = (e for e in self.evidence if (e.task, e.metric.name) == (task, metric))
        return [e for e in own if isinstance(e, Scores)]

    def checks(self, task: str, metric: str) -> list[str]:
        """Those that every system has."""
        first, *others = self._sides(task, metric)
        return [name for name in first.by_check if all(name in s.by_check for s in others)]

    def lineup(self, task: str, metric: str, baseline: str | None, check: str = "") -> SideBySide:
        """With a `check`, of its own scores, on the items that have it."""
        sides = sorted(self._sides(task, metric), key=lambda scores: scores.system != baseline)
        return self.kept(
            (task, metric, check, sides[0].system),
            lambda: SideBySide([scores.of_check(check) for scores in sides] if check else sides),
        )

    def check_pairing(self, lineup: SideBySide, options: Options) -> None:
        """Items stand side by side only if `compare` would pair them."""
        if options.unpaired and lineup.sides[1:]:
            raise HowsureError("unpaired runs have no items in common; open one at a time")
        whole = [replace(s, layout=replace(s.layout, stopped_early=False)) for s in lineup.sides]

        def check() -> None:
            first, *others = pairing.aligned(whole, options)[0]
            for other in others:
                pairing.check_same_items(*pairing.shared(other, first), options)

        self.kept((pairing, lineup), check)

    def of_slice(
        self, lineup: SideBySide, chosen: Bools, labels: Sequence[str], options: Options
    ) -> Result:
        """The figures of some items alone, which have these labels in common."""
        options = replace(options, by=())
        if self.judged:
            ids = {name for name, is_in in zip(lineup.ids, chosen.tolist(), strict=True) if is_in}
            return self.judged.result(options, ids)
        skipped = {item.id for scores in lineup.sides for item in scores.skipped}
        if skipped and not options.unpaired:  # which the analysis leaves out for every system
            chosen = chosen & np.array([name not in skipped for name in lineup.ids])
        parts = []
        for scores, places in zip(lineup.sides, lineup.places, strict=True):
            layout = options.applied_to(replace(scores.layout, slices=()), scores.labels)
            if len(own := places[chosen & (places >= 0)]):
                parts.append(replace(scores.take(own), layout=layout, skipped=(), by_check={}))
        cluster = parts[0].layout.cluster if parts else None
        if cluster and cluster in labels and len(set(parts[0].labels[cluster].tolist())) == 1:
            options = replace(options, cluster="none")  # within one, its items are what was drawn
        has_baseline = options.baseline in [scores.system for scores in parts]
        return analyse(parts, options if has_baseline else replace(options, baseline=None))


class Picker:
    """It keeps what was picked last. One request at a time uses that."""

    def __init__(
        self, catalogue: Catalogue, reader: Reader, options: Options, analysis: Analysis
    ) -> None:
        self._catalogue, self._reader = catalogue, reader
        self._options, self._analysis = options, analysis
        self._lock = threading.Lock()
        self._last: tuple[Hashable, list[Pick]] = None, []

    @contextmanager
    def picked(self, address: Address) -> Iterator[list[Pick]]:
        """The runs and logs together, and each judge's folder by itself."""
        entries = self._entries(address.run)
        with self._lock:
            key = [(entry.key, entry.origin.name, entry.origin.stamp) for entry in entries]
            if self._last[0] != tuple(key):
                self._last = None, []  # so that both need not fit in memory
                apart = grouped(
                    entries, lambda e: e.origin.name if e.origin.kind == "judge" else ""
                )
                self._last = tuple(key), list(map(self._pick, apart.values()))
            _check(address, self._last[1])
            yield self._last[1]

    def options(self, pick: Pick, address: Address) -> Options:
        """The address may name the baseline, a label to slice by, and a mode."""
        by = [address.by] if address.by else self._options.by
        statistics: Any = {
            "baseline": address.baseline if address.baseline in pick.systems else None,
            "by": [name for name in by if name in pick.labels],
            "cluster": self._options.cluster,
        }
        return Options.parse(statistics, **({MODES[address.mode]: True} if address.mode else {}))

    def unused_labels(self, picks: Sequence[Pick]) -> list[str]:
        """Those of `--by` that none of them has."""
        return [name for name in self._options.by if not any(name in p.labels for p in picks)]

    def _entries(self, keys: Sequence[str]) -> list[Entry]:
        if not keys:
            raise HowsureError("no run is picked; tick one or more in the table of runs")
        known = self._catalogue.listing(patience=0).entries
        if not known.keys() >= set(keys):
            known = self._catalogue.listing().entries
        for key in keys:
            if key not in known:
                raise HowsureError(f"there is no run {quoted(key, 200)} among these sources")
            if not known[key].has_items:
                raise HowsureError(f"{key} is unfinished; pick it once it has its scores")
        return [known[key] for key in keys]

    def _pick(self, entries: Sequence[Entry]) -> Pick:
        reader, first = self._reader, entries[0]
        made: dict[str, Any] = {"entries": entries, "analysis": self._analysis}
        if first.origin.kind == "judge" and first.origin.path:
            judged = Judged(first.origin.path, [entry.system for entry in entries])
            return Pick(**made, evidence=judged.evidence, notes=(), asked=(), judged=judged)
        for (name, task), alike in grouped(entries, lambda e: (e.name, e.task)).items():
            if alike[1:]:  # under one label they would pass for seeds
                columns = listing(entry.column for entry in alike)
                raise HowsureError(f"{name} has several runs on {task} ({columns}); pick one")
        sources, runs, notes = [], list[Scores](), list[Note]()
        for entry in entries:
            own = reader.sources_of(entry.origin, entry.system, entry.task, entry.name)
            sources += own
            runs += [replace(s, system=entry.name, task=entry.task) for s in _first_scores(own)]
            notes += reader.contents(entry.origin).notes
        if not sources:
            raise HowsureError(f"{first.key} has no scores to show")
        evidence, merging_notes = reader.merged(sources, [entry.task for entry in entries])
        notes += merging_notes
        return Pick(**made, evidence=evidence, runs=runs, notes=notes, asked=reader.asked)


def _first_scores(sources: Sequence[NamedSource]) -> Iterator[Scores]:
    for source in sources:
        assert isinstance(source.data, Findings)
        yield from (e for e in source.data.evidence[:1] if isinstance(e, Scores))


def _check(address: Address, picks: Sequence[Pick]) -> None:
    """Or a link would show another comparison than the one that it names."""
    for what, name, known in (
        ("mode", address.mode, list(MODES)),
        ("baseline", address.baseline, [system for pick in picks for system in pick.systems]),
        ("label", address.by, [label for pick in picks for label in pick.labels]),
    ):
        if name and name not in known:
            raise unknown(what, name, known) if known else no_labels(name)


def no_labels(name: str) -> HowsureError:
    return HowsureError(f"the items keep no labels; for a table's column, pass --by {name}")
