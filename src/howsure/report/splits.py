"""Systems on two parts of the items."""

from collections.abc import Iterator, Sequence

from howsure.core.errors import listing
from howsure.core.findings import Comparison, Findings
from howsure.core.grouping import grouped
from howsure.report import wording
from howsure.report.parts import Block, Table, Text, say
from howsure.report.wording import Scale

_FEW = 3


def part(name: str) -> str:
    """A slice in words."""
    for start, words in (("date<", "before "), ("date>=", "from "), ("overlap=", "")):
        if name.startswith(start):
            return words + name.removeprefix(start)
    return name


def _items(c: Comparison) -> str:
    first, second = (part(str(name)) for name in (c.details["baseline_slice"], c.slice))
    if second.startswith("from"):
        return f"on items {second} than {first.split()[0]}"
    return f"on {second} items than on {first} ones"


def sentence(c: Comparison, scale: Scale) -> str:
    gap = f"{scale.amount(c.value, signed=True)} {scale.limits(c.low, c.high)}"
    p = wording.p_value(c.p_adjusted)
    who, up, down = c.system, "better", "worse"
    if c.system != c.baseline:
        who, up, down = f"{c.system}'s lead over {c.baseline}", "larger", "smaller"
    said = {
        "better": f"is {up}",
        "worse": f"is {down}",
        "inconclusive": f"is not shown to be {up} or {down}",
        "equivalent": f"differs by less than {scale.amount(c.margin)}",
    }[c.verdict]
    finds = c.verdict == "inconclusive" and c.detectable is not None
    evidence = f"p {p if p[0] == '<' else f'= {p}'}{wording.caveat(c)}"
    return f"{who} {said} {_items(c)}: {gap}, {evidence}." + (
        f" This much data finds a gap of {scale.amount(c.detectable)} four times in five." * finds
    )


def blocks(findings: Findings) -> Iterator[Block]:
    slices = findings.extra["contrast"]["slices"]
    metrics = {(e.task, e.metric.name): e.metric for e in findings.evidence}
    parted = [e for e in findings.estimates if e.slice in slices]
    for place, own in grouped(parted, lambda e: (e.task, e.metric)).items():
        scale = Scale.fitting(own, metrics[place].percent)
        cells = {(e.system, e.slice): scale.figure(e) for e in own}
        sizes = [f"{max((e.n for e in own if e.slice == s), default=0):,}" for s in slices]
        rows = [
            [system, *(cells.get((system, s), "") for s in slices)]
            for system in dict.fromkeys(e.system for e in own)
        ]
        columns = listing(dict.fromkeys(e.details.get("column", e.metric) for e in own), most=4)
        named = "" if columns == place[1] else f" · column {columns}"
        lower = "" if metrics[place].higher_is_better else " · lower is better"
        yield say(" · ".join(place) + named + lower, "heading")
        yield [Table([["items", *sizes], *rows], "<>>", ["", *map(part, slices)])]
        changes = [c for c in findings.comparisons if (c.task, c.metric) == place]
        changes = wording.adding_up(changes, own, scale)
        for relative, some in grouped(changes, lambda c: c.system != c.baseline).items():
            yield from _changes(some, scale, relative=relative)
    methods = "; ".join(dict.fromkeys(c.method for c in findings.comparisons))
    if methods:
        yield wording.footer(wording.brackets(findings.comparisons[0].level), methods)


def _changes(changes: Sequence[Comparison], scale: Scale, *, relative: bool) -> Iterator[Block]:
    if len(changes) <= _FEW:
        yield from (say(sentence(c, scale), "verdict") for c in changes)
        return
    worse, better = (sum(c.verdict == word for c in changes) for word in ("worse", "better"))
    if not relative:
        yield say(
            f"Of {len(changes):,} systems, {worse:,} are shown to be worse {_items(changes[0])}, "
            f"and {better:,} better.",
            "verdict",
        )
    title = (
        f"The change in each lead over {changes[0].baseline}:"
        if relative
        else "Each system's change:"
    )
    rows = [[c.system, scale.figure(c), wording.p_value(c.p_adjusted), c.verdict] for c in changes]
    table = Table(rows, "<>><", ["", "change", "adjusted p", "verdict"])
    yield [Text(title), table, *wording.unadjusted(changes)]
