"""Whether a benchmark is worth using: five properties, each with its evidence and its bar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.analysis.temporal_split import by_date
from howsure.auditing import reliability
from howsure.auditing.item_analysis import ItemScores, repeats_and_balance, suspect_items
from howsure.auditing.other_measures import Measures
from howsure.auditing.section import AuditSection
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.findings import Estimate
from howsure.core.notes import Note
from howsure.report.result import Result
from howsure.stats.inference import Inference

_FEW_SYSTEMS, _BINS = 10, 10
_HEADROOM, _LOPSIDED = 0.05, 0.1
"""As shares of the range, and of the items beyond an even spread."""


@dataclass
class _Evidence:
    """What the checks of the five properties have found so far."""

    estimates: list[Estimate] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)
    """Fields of the section."""
    notes: list[Note] = field(default_factory=list)

    def add(self, estimate: Estimate) -> Estimate:
        self.estimates.append(estimate)
        return estimate


def audit_items(
    table: ItemScores,
    *,
    top: int,
    against: Measures,
    statuses: Mapping[str, str] | None,
    day: str | None,
    notes: Sequence[Note],
) -> Result:
    """`statuses` says of each item whether a scan found it `flagged` or `clean`."""
    options, evidence = table.options, _Evidence(notes=[*notes, *table.notes])
    ranked = [table.systems[at] for at in np.argsort(-table.matrix.mean(axis=1), kind="stable")]
    leaders = analyse(ranked[:top][::-1], options)
    scores = [*leaders.estimates[::-1], *(analyse([s], options).estimates[0] for s in ranked[top:])]
    properties = {
        "reliable": _reliable(table, evidence),
        "discriminative": _discriminative(leaders, evidence),
        "not_saturated": _unsaturated(table, scores[0], evidence),
        "valid": _valid(table, against, evidence),
        "uncontaminated": _uncontaminated(table, statuses, day, evidence),
    }
    if len(ranked) < _FEW_SYSTEMS:
        message = (
            f"With {len(ranked)} systems, reliability and correlations are rough, and their "
            "intervals may be too narrow."
        )
        evidence.notes.append(Note("few-systems", message))
    if lacking := [e.metric for e in evidence.estimates if e.low is None]:
        message = (
            f"There is no interval for {listing(lacking)}: the systems are too few, or too alike."
        )
        evidence.notes.append(Note("undefined", message))
    section = AuditSection(
        task=table.first.task,
        metric=table.metric.name,
        systems=len(ranked),
        items=table.first.n,
        top=min(top, len(ranked)),
        correction=options.correction,
        properties=properties,
        **evidence.about,
    )
    return Result(
        estimates=(*evidence.estimates, *(e for e in scores if e.slice is None)),
        comparisons=tuple(c for c in leaders.comparisons if c.main),
        notes=(*evidence.notes, *leaders.notes),
        sections=(section,),
        evidence=tuple(ranked),
    )


def _against_bar(estimate: Estimate, bar: float) -> str:
    if estimate.low is None or estimate.high is None or estimate.low < bar <= estimate.high:
        return "unknown"
    return "met" if estimate.low >= bar else "unmet"


def _reliable(table: ItemScores, evidence: _Evidence) -> str:
    options = table.options
    binary = table.units is table.matrix and np.isin(np.abs(table.matrix), (0, 1)).all()
    found = reliability.cronbach_alpha(table.units, options.level)
    alpha = evidence.add(table.estimate("kr20" if binary else "cronbach_alpha", found, "systems"))
    halves = reliability.split_half(table.units, options.level, options.seed)
    evidence.add(table.estimate("split_half", halves, "halvings"))
    if seeded := [s.rows[..., 0].mean(axis=1) for s in table.systems if len(s.repeats) > 1]:
        spread = reliability.pooled_sd(seeded, options.level)
        evidence.add(table.estimate("seed_sd", spread, "seeds", n=sum(map(len, seeded))))
    return _against_bar(alpha, defaults.RELIABILITY_BAR)


def _discriminative(leaders: Result, evidence: _Evidence) -> str:
    pairs = [c for c in leaders.comparisons if c.main]
    gaps = sorted(c.detectable for c in pairs if c.detectable is not None)
    apart = sum(c.significant for c in pairs)
    evidence.about.update(
        pairs=len(pairs),
        separable=apart,
        detectable=median(gaps) if gaps else None,
        detectable_range=[gaps[0], gaps[-1]] if gaps else None,
    )
    return "met" if 2 * apart >= len(pairs) else "unmet"


def _unsaturated(table: ItemScores, best: Estimate, evidence: _Evidence) -> str:
    if table.shares is None or table.metric.bounds is None:
        message = f"{table.metric.name} has no known range, so no headroom; pass --bounds."
        evidence.notes.append(Note("not-computed", message))
        return "not checked"
    low, high = table.metric.bounds
    perfect = high if table.metric.higher_is_better else low
    value, *ends = (
        np.nan if x is None else abs(perfect - x) for x in (best.value, best.low, best.high)
    )
    found = Inference(
        value=value, low=min(ends), high=max(ends), se=best.se or np.nan, method=best.method
    )
    headroom = evidence.add(table.estimate("headroom", found, best.covers, best=best.system))
    for name, share in (("unsolved", 0), ("solved", 1)):
        chosen = np.isclose(table.shares, share, rtol=0, atol=1e-9)
        evidence.add(table.share(f"solved_by_{'all' if share else 'none'}", chosen))
        evidence.about[name] = table.ids(chosen)
    counts, _ = np.histogram(np.clip(table.shares, 0, 1), _BINS, (0, 1))
    evidence.about["difficulty"] = counts.tolist()
    return _against_bar(headroom, _HEADROOM * (high - low))


def _valid(table: ItemScores, against: Measures, evidence: _Evidence) -> str:
    own = dict(zip((s.system for s in table.systems), table.matrix.mean(axis=1), strict=True))
    statuses = []
    for name, values in against.items():
        both = np.array([(own[system], values[system]) for system in own if system in values])
        if len(both) < 4:
            raise HowsureError(
                f"--against {name} has {len(both)} of these systems, and 4 are needed; it has "
                f"{listing(values, most=3)}, and the audit {listing(own, most=3)}"
            )
        if len(both) < len(own):
            message = f"{name} has no value for {listing(s for s in own if s not in values)}."
            evidence.notes.append(Note("not-compared", message))
        value = float(reliability.rank_correlations(both[:, :1], both[:, 1:])[0])
        found = reliability.spearman_interval(value, len(both), table.options.level)
        estimate = table.estimate("spearman", found, "systems", n=len(both), against=name)
        statuses.append(
            _against_bar(
                evidence.add(replace(estimate, slice=f"against={name}")), defaults.VALIDITY_BAR
            )
        )
    suspects = suspect_items(table)
    shares, duplicates = repeats_and_balance(table)
    evidence.estimates += shares
    faults = ["suspect_items"] * any(s["p_adjusted"] < table.options.alpha for s in suspects)
    for e in shares:
        if e.metric == "duplicates" and (e.value or 0) > defaults.NEGLIGIBLE_SHARE:
            faults.append("duplicates")
        elif e.metric != "duplicates" and (e.low or 0) > 1 / e.details["answers"] + _LOPSIDED:
            faults.append("unbalanced_answers")
    faults += ["against"] * (set(statuses) == {"unmet"})
    evidence.about.update(suspect_items=suspects, duplicates=duplicates, faults=faults)
    return "unmet" if faults else "met" if "met" in statuses else "unknown"


def _uncontaminated(
    table: ItemScores, statuses: Mapping[str, str] | None, day: str | None, evidence: _Evidence
) -> str:
    found = []
    if statuses is not None:
        names = table.first.names()
        if strange := [name for name in names if name not in statuses]:
            raise HowsureError(
                f"--overlap has no item {quoted(strange[0])}, and lacks {len(strange):,} in all; "
                f"its first is {quoted(next(iter(statuses)))}. Scan the same items"
            )
        own = np.array([statuses[name] for name in names])
        judged = np.flatnonzero(np.isin(own, ("flagged", "clean")))
        if unjudged := len(own) - len(judged):
            message = f"{count(unjudged, 'item')} were too short for the scan to judge."
            evidence.notes.append(Note("too-short", message))
        if len(judged):
            part = replace(table, systems=[table.first.take(judged)])
            share = evidence.add(part.share("flagged", own[judged] == "flagged")).value or 0
            clear = "met" if 2 * unjudged < len(own) else "unknown"
            found.append("unmet" if share > defaults.NEGLIGIBLE_SHARE else clear)
    if day is not None:
        changes = by_date(table.systems, day, table.options, [])
        fell = [c for c in changes.comparisons if c.verdict == "worse"]
        own_fall = [c.system for c in fell if c.system == c.baseline]
        more = [c.system for c in fell if c.system != c.baseline and c.system in own_fall]
        evidence.about["over_time"] = {"date": day, "worse": own_fall, "worse_than_others": more}
        evidence.notes += [
            note for note in changes.notes if note.code in ("not-proof", "undated-items")
        ]
        found.append("unmet" if more else "unknown")  # no fall shown is no proof of none
    return next((word for word in ("unmet", "met", "unknown") if word in found), "not checked")
