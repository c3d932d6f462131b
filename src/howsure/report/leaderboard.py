"""The leaderboard table, with the range of ranks that each system may hold."""

from collections.abc import Sequence

from howsure.core.findings import Estimate
from howsure.report.parts import TextTable
from howsure.report.wording import Scale, percentage


def rank_range(e: Estimate) -> str:
    return "-".join(dict.fromkeys(str(e.details.get(key, "")) for key in ("rank_low", "rank_high")))


def board(estimates: Sequence[Estimate], scale: Scale) -> TextTable:
    is_ranked = "rank_low" in estimates[0].details
    rows = []
    finer = Scale(scale.percent, scale.decimals + 1)
    for e in estimates:
        spread = "" if e.sd is None else f" ± {finer.number(e.sd)}"
        rows.append([e.system, scale.number(e.value) + spread, scale.limits_of(e), rank_range(e)])
    head = ["system", "score", f"{percentage(estimates[0].level)} interval", "rank"]
    if is_ranked:
        return TextTable(rows, "<><<", head, drawn=estimates)
    return TextTable([row[:-1] for row in rows], "<><", roomy_head=head[:-1], drawn=estimates)
