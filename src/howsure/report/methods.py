"""The methods paragraph. Each sentence is drawn from what the result records."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.core import defaults
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Family, Findings
from howsure.core.grouping import grouped
from howsure.core.scores import Scores
from howsure.core.version import __version__
from howsure.report import wording
from howsure.report.scores import Page

_CORRECTIONS = {"holm": "Holm's method", "bh": "the method of Benjamini and Hochberg"}
_FAMILIES: dict[Family, str] = {
    "main": "main comparisons",
    "averages": "comparisons of averages",
    "further": "further comparisons",
}
_JUDGED = {
    "pairwise": "compared answers in pairs",
    "rate": "rated each answer",
    "checklist": "checked each answer against yes/no criteria",
}


def paragraph(findings: Findings, page: Page | None, brackets: Sequence[str]) -> str:
    """`brackets` is what the result's own blocks say of their intervals."""
    if not (findings.estimates or brackets):
        return ""
    options = findings.call.options if findings.call else {}
    study = findings.extra.get("study")
    sentences = [
        *(_scored(page) if page else ()),
        *_asked(findings),
        *_judged(findings.extra),
        *_scanned(findings.extra),
        *brackets,
        *(_rules(study, findings.comparisons) if study else ()),
        *(() if study else _tested(findings.comparisons, options)),
        *(() if study else _margins(findings.comparisons, page, options)),
        *_resampled(findings, study or options),
        f"The figures were computed with howsure {__version__}.",
    ]
    return " ".join(dict.fromkeys(sentences))


def _scored(page: Page) -> Iterator[str]:
    if not (tasks := page.main()):
        return
    systems = {e.system for own in tasks for e in own}
    places = []
    for own in tasks:
        first = max(own, key=lambda e: e.n)
        parts = first.split and f"{first.split} split", page.size(own), page.label(first)
        places.append(f"{first.task} ({', '.join(filter(None, parts))})")
    yield f"We scored {count(len(systems), 'system')} on {listing(places, most=12)}."
    if seeds := sorted({e.repeats for own in tasks for e in own} - {1}):
        runs = f"{seeds[0]}" if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]}"
        yield (
            f"A score with ± is the mean of {runs} runs with different seeds, and their standard "
            "deviation."
        )
    for layout in page.layouts.values():
        if layout.cluster:
            yield f"Items that share their {layout.cluster} were treated as one cluster."
        if layout.strata:
            yield f"The number of items in each {layout.strata} was treated as fixed."
    for (_, name), metric in page.metrics.items():
        if "|" in metric.signature:
            yield f"The signature of {metric.label or name} is {metric.signature}."


def _asked(findings: Findings) -> Iterator[str]:
    ways = {
        (s.system, way)
        for s in findings.evidence
        if isinstance(s, Scores) and (way := _way(s.setup.get("models", ())))
    }
    for way, own in grouped(sorted(ways), lambda each: each[1]).items():
        yield f"For {listing(system for system, _ in own)} we used {way}."


def _way(models: Sequence[Mapping[str, Any]]) -> str:
    if not (models and (prompt := models[0].get("prompt"))):
        return ""
    shown = f"{prompt['shots']}-shot prompts" if prompt["shots"] else "zero-shot prompts"
    if not (decoding := models[0].get("decoding")):
        return f"{shown} and a choice among the options"
    how = "greedy decoding"
    if decoding["temperature"]:
        draws = count(len({model.get("sample") for model in models}), "sample")
        how = f"{draws} at temperature {decoding['temperature']:g} and top-p {decoding['top_p']:g}"
    return f"{shown} and {how}, of up to {decoding['max_tokens']:,} tokens"


def _judged(extra: Mapping[str, Any]) -> Iterator[str]:
    if about := extra.get("judging"):
        orders = ", once in each order" * (about["mode"] == "pairwise" and "runs" in extra)
        judges = "judge" + "s" * (len(about["judges"]) > 1)
        yield f"The {judges} {listing(about['judges'])} {_JUDGED[about['mode']]}{orders}."
        if about["unparsed"]:
            yield f"No verdict could be read in {count(about['unparsed'], 'case')}."
    if about := extra.get("agreement"):
        yield f"Agreement is over {count(about['ratings'], 'rating')}, on a {about['scale']} scale."
    if "next_pairs" in extra:
        yield "Ratings are from a Bradley-Terry model of the votes, with a tie as half a win."


def _scanned(extra: Mapping[str, Any]) -> Iterator[str]:
    if not (about := extra.get("overlap")):
        return
    rule = f"any {about['ngram']} of its words in a row"
    if about["min_overlap"]:
        rule = f"{about['min_overlap']:.0%} of its words, in runs of {about['ngram']},"
    yield (
        f"We searched {about['characters']:,} characters in {count(about['files'], 'file')}, "
        f"without regard to case or punctuation, and flagged an item if {rule} were there. A "
        f"shorter item had to be there whole, and one under {about['min_words']} words was not "
        "judged."
    )
    if about["min_similarity"] is not None:
        yield (
            f"An item was also flagged if a passage had a cosine similarity of "
            f"{about['min_similarity']:g} with it, by {about['embedder']}."
        )


def _tested(comparisons: Sequence[Comparison], options: Mapping[str, Any]) -> Iterator[str]:
    if not (tested := [c for c in comparisons if c.p is not None]):
        return
    for paired, own in grouped(tested, lambda c: c.paired).items():
        how = "paired, on the items that both systems have" if paired else "unpaired"
        some = "Differences" if len(own) == len(tested) else "Some differences"
        how = "taken from the fitted ratings" if "win_rate" in own[0].details else how
        tests = "; ".join(dict.fromkeys(c.test for c in own))
        yield f"{some} are {how}, with two-sided tests ({tests}) at α = {1 - own[0].level:.4g}."
    sizes = Counter(c.family for c in tested)
    families = [f"the {sizes[key]:,} {name}" for key, name in _FAMILIES.items() if sizes[key] > 1]
    if families:
        method = _CORRECTIONS.get(options.get("correction", defaults.CORRECTION))
        yield (
            f"P-values are corrected by {method} over {', and apart over '.join(families)}; "
            "intervals are not."
            if method
            else f"P-values are not corrected for {' and '.join(families)}."
        )
    if stopped := next((c for c in tested if "items_available" in c.details), None):
        yield (
            "Items were taken in random order until a verdict was reached, with a test and an "
            f"interval that allow for that ({stopped.method})."
        )


def _rules(study: Mapping[str, Any], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Hypotheses that were treated alike share a sentence."""
    said = [
        (h["name"], sentence)
        for h in study["hypotheses"]
        if h.get("comparison") is not None
        for sentence in _treatment(h, comparisons[h["comparison"]])
    ]
    for sentence, own in grouped(said, lambda each: each[1]).items():
        yield f"For {listing((name for name, _ in own), most=100)}, {sentence}."


def _treatment(h: Mapping[str, Any], c: Comparison) -> Iterator[str]:
    if h["judge"]:
        corrected = ", corrected by human labels" * bool(h["human_labels"])
        yield f"the scores are the verdicts of {listing(h['judge'])}{corrected}"
    elif h["human_labels"] and c.metric in ("win_rate", "rating"):
        yield "the scores are the labels of human raters"
    if h["clean_only"]:
        yield f"only the {c.n:,} items that a scan of the training data found clean were used"
    yield (
        f"{'higher' if c.higher_is_better else 'lower'} {c.metric} is better, and the difference "
        f"is {'paired' if c.paired else 'unpaired'} (interval: {c.method}; test: {c.test})"
    )
    if h["direction"] == "equivalent":
        yield f"support needs the whole interval within ±{h['margin']}"
    elif h["direction"] == "not_worse":
        yield f"support needs the interval to rule out a loss of {h['margin']}"
    else:
        yield (
            "support needs a significant gap in the stated direction, and an interval that falls "
            f"short of {h['smallest_effect'] or 0:g} refutes"
        )


def _margins(
    comparisons: Sequence[Comparison], page: Page | None, options: Mapping[str, Any]
) -> Iterator[str]:
    margins = {
        page.scale(c).amount(c.margin) if page and c.place in page.scales else f"{c.margin:g}"
        for c in comparisons
        if c.margin is not None and c.main
    }
    if margins:
        many = len(comparisons) > 1 and options.get("correction") != "none"
        corrected = ", by two one-sided tests that survive the same correction" * many
        yield (
            f"Systems are called equivalent if the whole "
            f"{wording.percentage(comparisons[0].level)} "
            f"interval of their difference is within {listing(sorted(margins))}{corrected}."
        )


def _resampled(findings: Findings, options: Mapping[str, Any]) -> Iterator[str]:
    used = " ".join([e.method for e in findings.estimates] + [c.test for c in findings.comparisons])
    if any(word in used.lower() for word in ("bootstrap", "permutation", "dirichlet", "random")):
        usual = defaults.RANK_RESAMPLES if "next_pairs" in findings.extra else defaults.RESAMPLES
        yield (
            f"Resampling took up to {options.get('resamples', usual):,} draws, with seed "
            f"{options.get('seed', defaults.SEED)}."
        )
