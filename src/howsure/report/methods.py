"""Sentences of the methods paragraph, each drawn from what the result records."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.core import defaults
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Family, Findings
from howsure.core.grouping import grouped
from howsure.core.model import is_served
from howsure.core.scores import Scores
from howsure.core.task_names import is_named
from howsure.report import wording
from howsure.report.page import Page

_CORRECTIONS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}
_FAMILIES: dict[Family, str] = {
    "main": "main comparisons",
    "averages": "comparisons of averages",
    "further": "further comparisons",
}


def scored(page: Page) -> Iterator[str]:
    if not (tasks := page.main()):
        return
    systems = {e.system for estimates in tasks for e in estimates}
    places = []
    for estimates in tasks:
        first = max(estimates, key=lambda e: e.n)
        split = f"{first.split} split" if first.split else ""
        parts = split, page.size(estimates), page.label(first)
        name = first.task if tasks[1:] or is_named(first.task) else "one task"
        places.append(f"{name} ({', '.join(filter(None, parts))})")
    yield f"We scored {count(len(systems), 'system')} on {listing(places, most=12)}."
    if seeds := sorted({e.repeats for estimates in tasks for e in estimates} - {1}):
        runs = f"{seeds[0]}" if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]}"
        yield (
            f"A score with ± is the mean of {runs} runs with different seeds, and their standard "
            "deviation."
        )
    yield from _designs(page, [estimates[0].task for estimates in tasks])
    for (_, name), metric in page.metrics.items():
        if "|" in metric.signature:
            yield f"The signature of {metric.label or name} is {metric.signature}."


def _designs(page: Page, tasks: Sequence[str]) -> Iterator[str]:
    """The clusters and strata, each with its tasks unless all have it."""
    layouts = {task: page.layouts[task] for task in tasks if task in page.layouts}

    def where(group: Sequence[str]) -> str:
        return "" if len(group) == len(tasks) else f" of {listing(group, most=12)}"

    for cluster, group in grouped(layouts, lambda task: layouts[task].cluster).items():
        if cluster:
            yield f"Items{where(group)} that share their {cluster} were treated as one cluster."
    for strata, group in grouped(layouts, lambda task: layouts[task].strata).items():
        if strata:
            yield f"The number of items in each {strata}{where(group)} was treated as fixed."


def asked(findings: Findings) -> Iterator[str]:
    runs = [s for s in findings.evidence if isinstance(s, Scores)]
    ways = {(s.system, way, s.task): None for s in runs if (way := _way(s.setup.get("models", ())))}
    tasks = {task for *_, task in ways}
    for way, group in grouped(sorted(ways), lambda run: run[1]).items():
        systems, _, own = (dict.fromkeys(names) for names in zip(*group, strict=True))
        where = "" if own.keys() == tasks else f" on {listing(own, most=10)}"
        yield f"For {listing(systems)}{where} we used {way}."


def _way(models: Sequence[Mapping[str, Any]]) -> str:
    if not (models and (prompt := models[0].get("prompt"))):
        return ""
    shown = f"{prompt['shots']}-shot prompts" if prompt["shots"] else "zero-shot prompts"
    if version := prompt.get("lm_eval"):
        template = " under the chat template" if models[0]["chat"] else ""
        shown = f"the {shown} of lm-evaluation-harness {version}{template}"
    if not (decoding := models[0].get("decoding")):
        return shown if version else f"{shown} and a choice among the options"
    how = "greedy decoding"
    if decoding["temperature"]:
        draws = count(len({model.get("sample") for model in models}), "sample")
        how = f"{draws} at temperature {decoding['temperature']:g} and top-p {decoding['top_p']:g}"
    besides = " besides any allowance for reasoning" if is_served(models[0]) else ""
    return f"{shown} and {how}, of up to {decoding['max_tokens']:,} tokens{besides}"


def tested(comparisons: Sequence[Comparison], options: Mapping[str, Any]) -> Iterator[str]:
    if not (with_p := [c for c in comparisons if c.p is not None]):
        return
    for paired, group in grouped(with_p, lambda c: c.paired).items():
        how = "paired, on the items that both systems have" if paired else "unpaired"
        some = "Differences" if len(group) == len(with_p) else "Some differences"
        how = "taken from the fitted ratings" if "win_rate" in group[0].details else how
        tests = "; ".join(dict.fromkeys(c.test for c in group))
        yield f"{some} are {how}, with two-sided tests ({tests}) at α = {1 - group[0].level:.4g}."
    sizes = Counter(c.family for c in with_p)
    families = [f"the {sizes[key]:,} {name}" for key, name in _FAMILIES.items() if sizes[key] > 1]
    if families:
        method = _CORRECTIONS.get(options.get("correction", defaults.CORRECTION))
        yield (
            f"P-values are corrected by {method} over {', and apart over '.join(families)}; "
            "intervals are not."
            if method
            else f"P-values are not corrected for {' and '.join(families)}."
        )
    if stopped := next((c for c in with_p if "decided" in c.details), None):
        yield (
            "Items were taken in random order until a verdict was reached, with a test and an "
            f"interval that allow for that ({stopped.method})."
        )


def ranked(findings: Findings) -> Iterator[str]:
    if any("chosen_from" in e.details for e in findings.estimates):
        yield (
            "The interval of the top score allows for its having been chosen as the top (the "
            "hybrid of Andrews, Kitagawa and McCloskey, 2024)."
        )


def margins(
    comparisons: Sequence[Comparison], page: Page | None, options: Mapping[str, Any]
) -> Iterator[str]:
    sizes = {
        page.scale(c).amount(c.margin) if page and c.place in page.scales else f"{c.margin:g}"
        for c in comparisons
        if c.margin is not None and c.main
    }
    if sizes:
        share = wording.relative_margin(options)
        margin = f"{share} of the baseline's score" if share else listing(sorted(sizes))
        many = len(comparisons) > 1 and options.get("correction") != "none"
        corrected = ", by two one-sided tests that survive the same correction" if many else ""
        yield (
            f"Systems are called equivalent if the whole "
            f"{wording.percentage(comparisons[0].level)} "
            f"interval of their difference is within {margin}{corrected}."
        )


def resampled(findings: Findings, options: Mapping[str, Any]) -> Iterator[str]:
    used = " ".join([e.method for e in findings.estimates] + [c.test for c in findings.comparisons])
    if any(word in used.lower() for word in ("bootstrap", "permutation", "dirichlet", "random")):
        yield (
            f"Resampling took up to {options.get('resamples', defaults.RESAMPLES):,} draws, with "
            f"seed {options.get('seed', defaults.SEED)}."
        )
