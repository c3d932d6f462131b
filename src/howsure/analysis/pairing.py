"""Pairing of systems' items by id, with checks and notes where the items differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Bools
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import CHECKS, HARNESS, OTHER_ID, Layout, Scores
from howsure.core.task_names import on_task


def align_items(group: Sequence[Scores], options: Options) -> tuple[list[Scores], list[Note]]:
    """One task and metric's scores, each with ids in order, no gaps, and one shared layout."""
    with_gaps, notes = aligned(group, options)
    lined_up = []
    for scores in with_gaps:
        complete, gap_notes = without_gaps(scores)
        lined_up.append(complete)
        notes += gap_notes
    if not options.unpaired:
        notes.extend(_differences(lined_up))
    return lined_up, notes


def aligned(group: Sequence[Scores], options: Options) -> tuple[list[Scores], list[Note]]:
    """As `align_items`, with the items that have no score still in."""
    _check_comparable(group)
    if (stopped := [s for s in group if s.layout.stopped_early]) and not options.stops_early:
        raise HowsureError(
            f"{stopped[0].system}'s run on {stopped[0].task} stopped early, so it is no benchmark "
            "score; pass --until-decided or --pick-best, as it was run, or name a whole run"
        )
    notes = []
    if any(scores.ids is None for scores in group):
        if len({scores.n for scores in group}) > 1 and not options.unpaired:
            sizes = listing(f"{scores.system} has {scores.n:,}" for scores in group)
            raise HowsureError(
                f"rows with no id pair by position, but their counts differ ({sizes}); "
                "add an item column, or pass --unpaired"
            )
        notes = [] if options.unpaired else _ids_ignored(group)
        group = [replace(s.in_given_order(), ids=np.arange(1, s.n + 1)) for s in group]
    group = [scores.in_id_order() for scores in group]
    if weighting := next((scores.weighting for scores in group if scores.weighting), None):
        group = [replace(scores, weighting=weighting) for scores in group]
    declared = next((scores.layout for scores in group if scores.layout != Layout()), Layout())
    layout = options.applied_to(declared, {name for scores in group for name in scores.labels})
    labels = [name for name in (layout.cluster, layout.strata, *options.by, *layout.slices) if name]
    return [_with_labels(replace(s, layout=layout), labels, group, options) for s in group], notes


def shared(system: Scores, baseline: Scores) -> tuple[Scores, Scores]:
    """Both systems on the items that both have. They are returned as they are if that is all."""
    assert system.ids is not None
    assert baseline.ids is not None
    if not np.array_equal(system.ids, baseline.ids):
        _, ours, theirs = np.intersect1d(system.ids, baseline.ids, True, return_indices=True)
        system, baseline = system.take(ours), baseline.take(theirs)
    return system, baseline


def in_common(group: Sequence[Scores], options: Options) -> list[Scores]:
    """Each system on the items that all have."""
    common = group[0]
    for other in group[1:]:
        common, other = shared(common, other)
        check_same_items(common, other, options)
    return [shared(scores, common)[0] for scores in group]


def check_same_items(system: Scores, baseline: Scores, options: Options) -> None:
    """Refuse a pair whose ids match while their texts, clusters or slices do not."""
    if not system.n:
        raise HowsureError(
            f"{system.system} and {baseline.system} share no item id{on_task(system.task)}; "
            "check the item column, or pass --unpaired"
        )
    assert system.ids is not None
    names = {system.layout.cluster or "", *options.by} & system.labels.keys()
    checks = [(name, system.labels[name], baseline.labels[name]) for name in sorted(names)]
    for kind in sorted(system.content.keys() & baseline.content.keys()):
        ours, theirs = system.content[kind], baseline.content[kind]
        # Systems may have their own prompts or ids, but the same ones in another order are a slip.
        may_differ = kind == "prompt" or kind.startswith(OTHER_ID)
        if not may_differ or ours is theirs or np.array_equal(np.sort(ours), np.sort(theirs)):
            field = f"the {kind}" if may_differ or kind in ("reference", CHECKS) else "the text"
            checks.append((field, ours, theirs))
    for field, ours, theirs in checks:
        if ours is not theirs and (differs := ours != theirs).any():
            mend = "evaluate both on the same data"
            if field.startswith(f"the {OTHER_ID}"):
                mend = "name the items' column with --column item=NAME"
            elif field == f"the {CHECKS}":
                field, mend = "what is checked", "run both with the same checks and judge"
            elif field == "the reference":
                mend += ", name the right answers with --column reference=NAME"
            raise HowsureError(
                f"{system.system} and {baseline.system} do not have the same items on "
                f"{system.task}: {field} differs on {count(int(differs.sum()), 'id')}, such as "
                f"{quoted(system.ids[differs.argmax()])}; {mend}, or pass --unpaired"
            )


def _check_comparable(group: Sequence[Scores]) -> None:
    first = group[0]
    for other in group[1:]:
        ours, theirs = first.metric, other.metric
        if first.layout.split and other.layout.split and first.layout.split != other.layout.split:
            reason = f"on different splits ({first.layout.split}, {other.layout.split})"
        elif ours.signature and theirs.signature and ours.signature != theirs.signature:
            reason = f"with different settings ({ours.signature}; {theirs.signature})"
        elif first.weighting and other.weighting and first.weighting != other.weighting:
            reason = "with different weights for its subtasks"
        elif ours.kind != theirs.kind or (ours.kind != "mean" and ours != theirs):
            reason = "in different ways"
        else:
            continue
        raise HowsureError(
            f"{first.system} and {other.system} were scored on {first.task}'s {ours.name} "
            f"{reason}; score both alike"
        )


def _ids_ignored(group: Sequence[Scores]) -> list[Note]:
    named = [scores for scores in group if scores.ids is not None]
    bare = [scores for scores in group if scores.ids is None]
    if any(scores.indexed for scores in named) and any(scores.indexed for scores in bare):
        raise HowsureError(
            f"{named[0].system} has an index of its own and {bare[0].system}'s only counts its "
            "rows, so they may pair either way; add an item column, or pass plain lists"
        )
    message = (
        f"{bare[0].system}'s rows have no ids, so all rows pair by position, as they were given."
    )
    return [Note("paired-by-position", message)] if named else []


def _with_labels(
    scores: Scores, wanted: Sequence[str], group: Sequence[Scores], options: Options
) -> Scores:
    """The scores with each wanted label that they lack, from a source with the same items."""
    labels = dict(scores.labels)
    for name in wanted:
        donors = [other for other in group if name in other.labels]
        if name in labels or not donors:
            continue
        ours, theirs = shared(scores, donors[0])
        if ours.n < scores.n or options.unpaired:
            raise HowsureError(
                f"{donors[0].system}'s items have a {name}, and {scores.system}'s do not; "
                "add that column"
            )
        labels[name] = theirs.labels[name]
    return replace(scores, labels=labels)


def unscored(scores: Scores) -> Bools:
    """For each item, whether any repeat has no score for it."""
    return np.asarray(np.isnan(scores.rows).any(axis=(0, 2)))


def without_gaps(scores: Scores) -> tuple[Scores, list[Note]]:
    gaps = unscored(scores)
    if not gaps.any():
        return scores, []
    assert scores.ids is not None
    where = scores.system + on_task(scores.task)
    if gaps.all():
        raise HowsureError(f"{where}: no item has a score in every repeat")
    message = (
        f"{where} has no score{' in some repeats' if len(scores.repeats) > 1 else ''} for "
        f"{count(int(gaps.sum()), 'item')} ({listing(scores.ids[gaps][:6].tolist(), most=3)}). "
        "They are left out, which flatters it if they were failures."
    )
    gist = "Items with no score are left out, which flatters if they were failures: {}."
    subject: Subject | None = Subject(gist, scores.system, scores.task, int(gaps.sum()), scores.n)
    if HARNESS in scores.content:  # where a metric may be for only some items
        having = f"{int((~gaps).sum()):,} of {count(scores.n, 'item')}"
        message, subject = f"{scores.task} has {scores.metric.name} for only {having}.", None
    return scores.take(np.flatnonzero(~gaps)), [Note("missing-scores", message, subject)]


def _differences(group: Sequence[Scores]) -> Iterator[Note]:
    """How each system's items differ from those of the system that has most."""
    fullest = max(group, key=lambda scores: scores.n)
    parts, reworded = [], []
    for scores in group:
        assert scores.ids is not None
        assert fullest.ids is not None
        if np.array_equal(scores.ids, fullest.ids):
            ours, theirs = scores.content.get("prompt"), fullest.content.get("prompt")
            if ours is not None and theirs is not None and (ours != theirs).any():
                reworded.append(scores.system)
            continue
        absent = np.setdiff1d(fullest.ids, scores.ids, assume_unique=True)
        extra = scores.n - (fullest.n - len(absent))
        others = f" and has {extra:,} others" if extra else ""
        parts.append(f"{scores.system} lacks {len(absent):,} (such as {quoted(absent[0])}){others}")
    if parts:
        message = (
            f"Of {fullest.system}'s {fullest.n:,} items{on_task(fullest.task)}, {listing(parts)}. "
            "Each score uses all of that system's items, and each comparison only those that "
            "both systems have."
        )
        gist = (
            "The systems have different items on {}. Each score uses all of a system's own, and "
            "each comparison those that both have."
        )
        yield Note("different-items", message, Subject(gist, task=fullest.task))
    if reworded:
        message = (
            f"The prompts of {listing(reworded)}{on_task(fullest.task)} differ from "
            f"{fullest.system}'s. They are paired all the same; check that they ask about the same "
            "items."
        )
        gist = "The prompts differ for {}. Check that they ask about the same items."
        yield Note("different-prompts", message, Subject(gist, listing(reworded), fullest.task))
