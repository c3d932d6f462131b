"""Whether a benchmark is worth using: five properties, each with its evidence and its bar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as default
from statistics import median
from typing import Any

import numpy as np

from howsure.analysis import item_faults
from howsure.analysis.analyse import analyse
from howsure.analysis.dating import by_date
from howsure.analysis.field import Field
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.findings import Estimate
from howsure.core.notes import Note
from howsure.report.result import Result
from howsure.stats import reliability
from howsure.stats.inference import Inference

_FEW_SYSTEMS, _BINS = 10, 10
_HEADROOM, _LOPSIDED = 0.05, 0.1
"""As shares of the range, and of the items beyond an even spread."""

Measures = Mapping[str, Mapping[str, float]]
"""By the name of another measure, each system's value of it, where more is better."""


@dataclass
class _Sheet:
    figures: list[Estimate] = default(default_factory=list)
    about: dict[str, Any] = default(default_factory=dict)
    notes: list[Note] = default(default_factory=list)

    def add(self, figure: Estimate) -> Estimate:
        self.figures.append(figure)
        return figure


def audit_field(
    field: Field,
    *,
    top: int,
    against: Measures,
    standings: Mapping[str, str] | None,
    day: str | None,
    notes: Sequence[Note],
) -> Result:
    """`standings` says of each item whether a scan found it `flagged` or `clean`."""
    options, sheet = field.options, _Sheet(notes=list(notes))
    ranked = [field.systems[at] for at in np.argsort(-field.matrix.mean(axis=1), kind="stable")]
    leaders = analyse(ranked[:top][::-1], options)
    scores = [*leaders.estimates[::-1], *(analyse([s], options).estimates[0] for s in ranked[top:])]
    properties = {
        "reliable": _reliable(field, sheet),
        "discriminative": _discriminative(leaders, sheet),
        "not_saturated": _unsaturated(field, scores[0], sheet),
        "valid": _valid(field, against, sheet),
        "uncontaminated": _uncontaminated(field, standings, day, sheet),
    }
    if len(ranked) < _FEW_SYSTEMS:
        message = (
            f"With {len(ranked)} systems, reliability and correlations are rough, and their "
            "intervals may be too narrow."
        )
        sheet.notes.append(Note("few-systems", message))
    if lacking := [e.metric for e in sheet.figures if e.low is None]:
        message = (
            f"There is no interval for {listing(lacking)}: the systems are too few, or too alike."
        )
        sheet.notes.append(Note("undefined", message))
    about = {
        "task": field.first.task,
        "metric": field.metric.name,
        "systems": len(ranked),
        "items": field.first.n,
        "top": min(top, len(ranked)),
        "correction": options.correction,
        "properties": properties,
        **sheet.about,
    }
    return Result(
        estimates=(*sheet.figures, *(e for e in scores if e.slice is None)),
        comparisons=tuple(c for c in leaders.comparisons if c.main),
        notes=(*sheet.notes, *leaders.notes),
        extra={"audit": about},
        evidence=tuple(ranked),
    )


def _against_bar(figure: Estimate, bar: float) -> str:
    if figure.low is None or figure.high is None or figure.low < bar <= figure.high:
        return "unknown"
    return "met" if figure.low >= bar else "unmet"


def _reliable(field: Field, sheet: _Sheet) -> str:
    options = field.options
    binary = field.units is field.matrix and np.isin(np.abs(field.matrix), (0, 1)).all()
    found = reliability.cronbach_alpha(field.units, options.level)
    alpha = sheet.add(field.figure("kr20" if binary else "cronbach_alpha", found, "systems"))
    halves = reliability.split_half(field.units, options.level, options.seed)
    sheet.add(field.figure("split_half", halves, "halvings"))
    if seeded := [s.rows[..., 0].mean(axis=1) for s in field.systems if len(s.repeats) > 1]:
        spread = reliability.pooled_sd(seeded, options.level)
        sheet.add(field.figure("seed_sd", spread, "seeds", n=sum(map(len, seeded))))
    return _against_bar(alpha, defaults.RELIABILITY_BAR)


def _discriminative(leaders: Result, sheet: _Sheet) -> str:
    pairs = [c for c in leaders.comparisons if c.main]
    gaps = sorted(c.detectable for c in pairs if c.detectable is not None)
    apart = sum(c.significant for c in pairs)
    sheet.about.update(
        pairs=len(pairs),
        separable=apart,
        detectable=median(gaps) if gaps else None,
        detectable_range=[gaps[0], gaps[-1]] if gaps else None,
    )
    return "met" if 2 * apart >= len(pairs) else "unmet"


def _unsaturated(field: Field, best: Estimate, sheet: _Sheet) -> str:
    sheet.about.update(difficulty=None, unsolved=None, solved=None)
    if field.shares is None or field.metric.bounds is None:
        message = f"{field.metric.name} has no known range, so no headroom; pass --bounds."
        sheet.notes.append(Note("not-computed", message))
        return "not checked"
    low, high = field.metric.bounds
    perfect = high if field.metric.higher_is_better else low
    value, *ends = (
        np.nan if x is None else abs(perfect - x) for x in (best.value, best.low, best.high)
    )
    found = Inference(
        value=value, low=min(ends), high=max(ends), se=best.se or np.nan, method=best.method
    )
    headroom = sheet.add(field.figure("headroom", found, best.covers, best=best.system))
    for name, share in (("unsolved", 0), ("solved", 1)):
        chosen = np.isclose(field.shares, share, rtol=0, atol=1e-9)
        sheet.add(field.share(f"solved_by_{'all' if share else 'none'}", chosen))
        sheet.about[name] = field.ids(chosen)
    counts, _ = np.histogram(np.clip(field.shares, 0, 1), _BINS, (0, 1))
    sheet.about["difficulty"] = counts.tolist()
    return _against_bar(headroom, _HEADROOM * (high - low))


def _valid(field: Field, against: Measures, sheet: _Sheet) -> str:
    own = dict(zip((s.system for s in field.systems), field.matrix.mean(axis=1), strict=True))
    standings = []
    for name, values in against.items():
        both = np.array([(own[system], values[system]) for system in own if system in values])
        if len(both) < 4:
            raise HowsureError(
                f"--against {name} has {len(both)} of these systems, and 4 are needed; it has "
                f"{listing(values, most=3)}, and the audit {listing(own, most=3)}"
            )
        if len(both) < len(own):
            message = f"{name} has no value for {listing(s for s in own if s not in values)}."
            sheet.notes.append(Note("not-compared", message))
        value = float(reliability.rank_correlations(both[:, :1], both[:, 1:])[0])
        found = reliability.spearman_interval(value, len(both), field.options.level)
        figure = field.figure("spearman", found, "systems", n=len(both), against=name)
        standings.append(
            _against_bar(sheet.add(replace(figure, slice=f"against={name}")), defaults.VALIDITY_BAR)
        )
    suspects = item_faults.suspects(field)
    shares, duplicates = item_faults.repeats_and_balance(field)
    sheet.figures += shares
    faults = ["suspect_items"] * any(s["p_adjusted"] < field.options.alpha for s in suspects)
    for e in shares:
        if e.metric == "duplicates" and (e.value or 0) > defaults.NEGLIGIBLE_SHARE:
            faults.append("duplicates")
        elif e.metric != "duplicates" and (e.low or 0) > 1 / e.details["answers"] + _LOPSIDED:
            faults.append("unbalanced_answers")
    faults += ["against"] * (set(standings) == {"unmet"})
    sheet.about.update(suspect_items=suspects, duplicates=duplicates, faults=faults)
    return "unmet" if faults else "met" if "met" in standings else "unknown"


def _uncontaminated(
    field: Field, standings: Mapping[str, str] | None, day: str | None, sheet: _Sheet
) -> str:
    found = []
    sheet.about["over_time"] = None
    if standings is not None:
        names = field.first.names()
        if strange := [name for name in names if name not in standings]:
            raise HowsureError(
                f"--overlap has no item {quoted(strange[0])}, and lacks {len(strange):,} in all; "
                f"its first is {quoted(next(iter(standings)))}. Scan the same items"
            )
        own = np.array([standings[name] for name in names])
        judged = np.flatnonzero(np.isin(own, ("flagged", "clean")))
        if unjudged := len(own) - len(judged):
            message = f"{count(unjudged, 'item')} were too short for the scan to judge."
            sheet.notes.append(Note("too-short", message))
        if len(judged):
            part = replace(field, systems=[field.first.take(judged)])
            share = sheet.add(part.share("flagged", own[judged] == "flagged")).value or 0
            clear = "met" if 2 * unjudged < len(own) else "unknown"
            found.append("unmet" if share > defaults.NEGLIGIBLE_SHARE else clear)
    if day is not None:
        changes = by_date(field.systems, day, field.options, [])
        fell = [c for c in changes.comparisons if c.verdict == "worse"]
        own_fall = [c.system for c in fell if c.system == c.baseline]
        more = [c.system for c in fell if c.system != c.baseline and c.system in own_fall]
        sheet.about["over_time"] = {"date": day, "worse": own_fall, "worse_than_others": more}
        sheet.notes += [
            note for note in changes.notes if note.code in ("not-proof", "undated-items")
        ]
        found.append("unmet" if more else "unknown")  # no fall shown is no proof of none
    return next((word for word in ("unmet", "met", "unknown") if word in found), "not checked")
