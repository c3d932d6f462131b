"""Finding and reading the runs that an address picks, and its options for them."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.findings import Findings
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.io.source_names import NamedSource
from howsure.viewer.address import Address
from howsure.viewer.catalogue import Catalogue, Entry
from howsure.viewer.judged import Judged
from howsure.viewer.picks import Analysis, Pick, no_labels
from howsure.viewer.reading import Reader

MODES = {"unpaired": "unpaired", "until-decided": "until_decided", "pick-best": "pick_best"}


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
            parts = reader.sources_of(entry.origin, entry.system, entry.task, entry.name)
            sources += parts
            runs += [replace(s, system=entry.name, task=entry.task) for s in _first_scores(parts)]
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
