"""Whether a benchmark is worth using: five properties, each with its evidence and its bar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from howsure.analysis import leaderboards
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


@dataclass(frozen=True)
class _Check:
    """The outcome for one property, with its evidence."""

    status: str
    estimates: Sequence[Estimate] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Of the section."""
    notes: Sequence[Note] = ()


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
    options = table.options
    ranked = [table.systems[at] for at in np.argsort(-table.matrix.mean(axis=1), kind="stable")]
    leaders = analyse(ranked[:top][::-1], options)
    scores = [e for e in reversed(leaders.estimates) if e.slice is None]
    scores += [analyse([each], options).estimates[0] for each in ranked[top:]]
    metrics = {scores[0].place: table.metric}
    scores, winners_notes = leaderboards.completed(scores, leaders.comparisons, metrics)
    checks = {
        "reliable": _reliable(table),
        "discriminative": _discriminative(leaders),
        "not_saturated": _unsaturated(table, scores[0]),
        "valid": _valid(table, against),
        "uncontaminated": _uncontaminated(table, statuses, day),
    }
    estimates = [estimate for check in checks.values() for estimate in check.estimates]
    notes = [*notes, *table.notes, *(note for check in checks.values() for note in check.notes)]
    if len(ranked) < _FEW_SYSTEMS:
        message = (
            f"With {len(ranked)} systems, reliability and correlations are rough, and their "
            "intervals may be too narrow."
        )
        notes.append(Note("few-systems", message))
    if lacking := [e.metric for e in estimates if e.low is None]:
        message = (
            f"There is no interval for {listing(lacking)}: the systems are too few, or too alike."
        )
        notes.append(Note("undefined", message))
    section = AuditSection(
        task=table.first.task,
        metric=table.metric.name,
        systems=len(ranked),
        items=table.first.n,
        top=min(top, len(ranked)),
        correction=options.correction,
        properties={name: check.status for name, check in checks.items()},
        **{key: value for check in checks.values() for key, value in check.fields.items()},
    )
    return Result(
        estimates=(*estimates, *scores),
        comparisons=tuple(c for c in leaders.comparisons if c.main),
        notes=(*notes, *leaders.notes, *winners_notes),
        sections=(section,),
        evidence=tuple(ranked),
    )


def _against_bar(estimate: Estimate, bar: float) -> str:
    if estimate.low is None or estimate.high is None or estimate.low < bar <= estimate.high:
        return "unknown"
    return "met" if estimate.low >= bar else "unmet"


def _reliable(table: ItemScores) -> _Check:
    options = table.options
    binary = table.units is table.matrix and np.isin(np.abs(table.matrix), (0, 1)).all()
    alpha = reliability.cronbach_alpha(table.units, options.level)
    halves = reliability.split_half(table.units, options.level, options.seed)
    estimates = [
        table.estimate("kr20" if binary else "cronbach_alpha", alpha, "systems"),
        table.estimate("split_half", halves, "halvings"),
    ]
    if seeded := [s.rows[..., 0].mean(axis=1) for s in table.systems if len(s.repeats) > 1]:
        spread = reliability.pooled_sd(seeded, options.level)
        estimates.append(table.estimate("seed_sd", spread, "seeds", n=sum(map(len, seeded))))
    return _Check(_against_bar(estimates[0], defaults.RELIABILITY_BAR), estimates)


def _discriminative(leaders: Result) -> _Check:
    pairs = [c for c in leaders.comparisons if c.main]
    gaps = sorted(c.detectable for c in pairs if c.detectable is not None)
    apart = sum(c.significant for c in pairs)
    fields = {
        "pairs": len(pairs),
        "separable": apart,
        "detectable": median(gaps) if gaps else None,
        "detectable_range": [gaps[0], gaps[-1]] if gaps else None,
    }
    return _Check("met" if 2 * apart >= len(pairs) else "unmet", fields=fields)


def _unsaturated(table: ItemScores, best: Estimate) -> _Check:
    if table.shares is None or table.metric.bounds is None:
        message = f"{table.metric.name} has no known range, so no headroom; pass --bounds."
        return _Check("not checked", notes=[Note("not-computed", message)])
    low, high = table.metric.bounds
    perfect = high if table.metric.higher_is_better else low
    value, *ends = (
        np.nan if x is None else abs(perfect - x) for x in (best.value, best.low, best.high)
    )
    headroom = Inference(
        value=value, low=min(ends), high=max(ends), se=best.se or np.nan, method=best.method
    )
    estimates = [table.estimate("headroom", headroom, best.covers, best=best.system)]
    counts, _ = np.histogram(np.clip(table.shares, 0, 1), _BINS, (0, 1))
    fields = {"difficulty": counts.tolist()}
    for name, share in (("unsolved", 0), ("solved", 1)):
        chosen = np.isclose(table.shares, share, rtol=0, atol=1e-9)
        estimates.append(table.share(f"solved_by_{'all' if share else 'none'}", chosen))
        fields[name] = table.ids(chosen)
    return _Check(_against_bar(estimates[0], _HEADROOM * (high - low)), estimates, fields)


def _valid(table: ItemScores, against: Measures) -> _Check:
    means = dict(zip((s.system for s in table.systems), table.matrix.mean(axis=1), strict=True))
    estimates, notes = [], []
    for name, values in against.items():
        both = np.array([(means[system], values[system]) for system in means if system in values])
        if len(both) < 4:
            raise HowsureError(
                f"--against {name} has {len(both)} of these systems, and 4 are needed; it has "
                f"{listing(values, most=3)}, and the audit {listing(means, most=3)}"
            )
        if len(both) < len(means):
            message = f"{name} has no value for {listing(s for s in means if s not in values)}."
            notes.append(Note("not-compared", message))
        value = float(reliability.rank_correlations(both[:, :1], both[:, 1:])[0])
        correlation = reliability.spearman_interval(value, len(both), table.options.level)
        estimate = table.estimate("spearman", correlation, "systems", n=len(both), against=name)
        estimates.append(replace(estimate, slice=f"against={name}"))
    statuses = {_against_bar(estimate, defaults.VALIDITY_BAR) for estimate in estimates}
    suspects = suspect_items(table)
    shares, duplicates = repeats_and_balance(table)
    has_suspects = any(s["p_adjusted"] < table.options.alpha for s in suspects)
    faults = ["suspect_items"] if has_suspects else []
    for e in shares:
        if e.metric == "duplicates" and (e.value or 0) > defaults.NEGLIGIBLE_SHARE:
            faults.append("duplicates")
        elif e.metric != "duplicates" and (e.low or 0) > 1 / e.details["answers"] + _LOPSIDED:
            faults.append("unbalanced_answers")
    if statuses == {"unmet"}:
        faults.append("against")
    status = "unmet" if faults else "met" if "met" in statuses else "unknown"
    fields = {"suspect_items": suspects, "duplicates": duplicates, "faults": faults}
    return _Check(status, [*estimates, *shares], fields, notes)


def _uncontaminated(
    table: ItemScores, statuses: Mapping[str, str] | None, day: str | None
) -> _Check:
    outcomes, estimates, fields, notes = [], [], {}, []
    if statuses is not None:
        names = table.first.names()
        if strange := [name for name in names if name not in statuses]:
            raise HowsureError(
                f"--overlap has no item {quoted(strange[0])}, and lacks {len(strange):,} in all; "
                f"its first is {quoted(next(iter(statuses)))}. Scan the same items"
            )
        by_item = np.array([statuses[name] for name in names])
        judged = np.flatnonzero(np.isin(by_item, ("flagged", "clean")))
        if unjudged := len(by_item) - len(judged):
            message = f"{count(unjudged, 'item')} were too short for the scan to judge."
            notes.append(Note("too-short", message))
        if len(judged):
            part = replace(table, systems=[table.first.take(judged)])
            estimates.append(share := part.share("flagged", by_item[judged] == "flagged"))
            clear = "met" if 2 * unjudged < len(by_item) else "unknown"
            outcomes.append("unmet" if (share.value or 0) > defaults.NEGLIGIBLE_SHARE else clear)
    if day is not None:
        changes = by_date(table.systems, day, table.options, [])
        fell = [c for c in changes.comparisons if c.verdict == "worse"]
        own_fall = [c.system for c in fell if c.system == c.baseline]
        more = [c.system for c in fell if c.system != c.baseline and c.system in own_fall]
        fields["over_time"] = {"date": day, "worse": own_fall, "worse_than_others": more}
        notes += [note for note in changes.notes if note.code in ("not-proof", "undated-items")]
        outcomes.append("unmet" if more else "unknown")  # no fall shown is no proof of none
    status = next((word for word in ("unmet", "met", "unknown") if word in outcomes), "not checked")
    return _Check(status, estimates, fields, notes)
