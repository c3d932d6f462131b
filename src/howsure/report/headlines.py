"""The summary with which every report begins: the answer in words that need no statistics."""

from collections.abc import Callable, Iterator, Sequence

from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate, Interval
from howsure.core.grouping import grouped
from howsure.core.task_names import on_task
from howsure.report import wording
from howsure.report.page import FEW, Page
from howsure.report.parts import Text
from howsure.report.wording import Scale

_WORDS = {"equivalent": "within the margin"}
_MOST_TASKS = 12


def headlines(page: Page) -> Iterator[Text]:
    tasks = page.main()
    comparisons = [c for estimates in tasks for c in page.compared(estimates[0])]
    if not 0 < len(comparisons) <= FEW:
        yield from _summary(page, comparisons)
        return
    for c in comparisons:
        place = f"{c.task}, {page.label(c)}: " if len(tasks) > 1 else ""
        scale = page.scale(c)
        headline = f"{in_words(c, scale, measure_of(page, c))} {wording.against_margin(c, scale)}"
        yield Text(place + page.verdict(c), headline=headline.strip())


def _summary(page: Page, comparisons: Sequence[Comparison]) -> Iterator[Text]:
    tasks = page.main()
    if not comparisons:
        yield from map(Text, _alone(page, tasks))
    elif len(tasks) > 1 and len(pairs := grouped(comparisons, _pair)) <= FEW:
        metrics = listing(dict.fromkeys(map(page.label, comparisons)))
        for pair, of_pair in pairs.items():
            tally = f"{pair}, in {metrics}: {_tally(of_pair, lambda c: c.task, 'on')}."
            yield Text(tally + _flips(of_pair), headline=tally)
    else:
        for estimates in tasks[:_MOST_TASKS]:
            yield Text(_leader(page, estimates))
        if rest := tasks[_MOST_TASKS:]:
            yield Text(f"The tables below have {count(len(rest), 'more task')}.")


def _flips(comparisons: Sequence[Comparison]) -> str:
    """For a paper, whose table has no room for them."""
    tasks = [f"{c.task} {flips}" for c in comparisons if (flips := wording.signed_flips(c))]
    listed = listing(tasks, most=2 * _MOST_TASKS)
    return f" Items that flipped for the better (+) and the worse (−): {listed}." if tasks else ""


def measure_of(page: Page, figure: Interval) -> str:
    """Such as `accuracy on gsm8k`."""
    lower = "" if page.higher_is_better(figure) else " (lower is better)"
    return f"{page.label(figure)}{lower}{on_task(figure.task)}"


def in_words(c: Comparison, scale: Scale, measure: str) -> str:
    """A verdict with its size and its range."""
    system, baseline = c.system, c.baseline
    if c.value is None:
        return f"{system} cannot be compared with {baseline} in {measure}."
    gain = c.value if c.higher_is_better else -c.value
    lead = (
        f"{scale.size(abs(gain))} {'ahead' if gain > 0 else 'behind'}" if gain else "no different"
    )
    if c.verdict == "equivalent":
        within = f"is within {scale.amount(c.margin)} of {baseline}"
        text = f"{system} {within} in {measure}. As measured, it is {lead}."
    elif c.verdict != "inconclusive" or (wording.is_exact(c) and gain):
        word = "better" if gain > 0 else "worse"
        text = f"{system} is {word} than {baseline} in {measure}, by {scale.size(abs(gain))}."
    elif wording.is_exact(c):
        text = f"{system} and {baseline} tie in {measure}."
    else:
        text = (
            f"It is not settled whether {system} or {baseline} is better in {measure}. As "
            f"measured, {system} is {lead}."
        )
    sentences = [text, _range(c, scale)]
    if wording.is_unadjusted(c):
        sentences.append("That range does not allow for the number of comparisons.")
    if c.details.get("survives_missing") is False:
        sentences.append("Missing items may have made this result.")
    return " ".join(filter(None, sentences))


def _range(c: Comparison, scale: Scale) -> str:
    if wording.is_exact(c):
        return "That is exact, for these items."
    if c.low is None or c.high is None:
        return ""
    low, high = (c.low, c.high) if c.higher_is_better else (-c.high, -c.low)
    sure = f"With {wording.percentage(c.level)} confidence,"
    if low <= 0 <= high:
        ends = f"{scale.amount(abs(low))} behind and {scale.number(high)} ahead"
        return f"{sure} it is truly between {ends}."
    least, most = sorted(map(abs, (low, high)))
    return f"{sure} the true gap is between {scale.number(least)} and {scale.amount(most)}."


def _pair(c: Comparison) -> str:
    return f"{c.system} against {c.baseline}"


def score_in_words(e: Interval, scale: Scale, *, signed: bool = False) -> str:
    """Such as `82.9 (between 76.4 and 87.9, with 95% confidence)`."""
    if e.value is None:
        return "undefined"
    value = scale.amount(e.value, signed=True) if signed else scale.number(e.value)
    if wording.is_exact(e) or e.low is None:
        return f"{value} ({scale.limits_of(e).strip('[]')})"
    ends = f"between {scale.number(e.low)} and {scale.number(e.high)}"
    return f"{value} ({ends}, with {wording.percentage(e.level)} confidence)"


def _alone(page: Page, tasks: Sequence[Sequence[Estimate]]) -> Iterator[str]:
    if len(scores := [e for estimates in tasks for e in estimates]) > FEW:
        systems = count(len({e.system for e in scores}), "system")
        metrics = listing(dict.fromkeys(map(page.label, scores)))
        yield f"This gives the {metrics} of {systems} on {count(len(tasks), 'task')}, uncompared."
        return
    for e in scores:
        yield f"The {measure_of(page, e)} of {e.system} is {score_in_words(e, page.scale(e))}."


def _tally(comparisons: Sequence[Comparison], name: Callable[[Comparison], str], on: str) -> str:
    return "; ".join(
        f"{_WORDS.get(verdict, verdict)} {on} {len(group):,} ({listing(map(name, group), most=6)})"
        for verdict, group in sorted(grouped(comparisons, lambda c: c.verdict).items())
    )


def _leader(page: Page, estimates: Sequence[Estimate]) -> str:
    (best, *others), comparisons = page.ranked(estimates), page.compared(estimates[0])
    score = score_in_words(best, page.scale(best))
    lead = f"{best.system} has the best {measure_of(page, best)}, {score}."
    if not comparisons:
        return lead
    if len({c.baseline for c in comparisons}) == 1:
        tally = _tally(comparisons, lambda c: c.system, "for")
        return f"{lead} Against {comparisons[0].baseline} the verdict is {tally}."
    against = _against(best, comparisons)
    by_standing = grouped(others, lambda e: _standing(best, against.get(e.system)))
    if list(by_standing) == ["ahead"]:
        return f"{lead} It is shown to be better than each of the other {len(others):,}."
    ahead = len(by_standing.get("ahead", ()))
    shown = f"shown to be better than {ahead:,}" if ahead else "not shown to be better than any"
    sentences = [f"It is {shown} of the other {len(others):,}."]
    for standing, words in (
        ("within", "It is within the margin of"),
        ("level", "It cannot be told from"),
        ("behind", "It is shown to be worse than"),
        ("unmet", "It was not compared with"),
    ):
        if group := by_standing.get(standing):
            sentences.append(f"{words} {len(group):,} ({listing(e.system for e in group)}).")
    return " ".join([lead, *sentences])


def _against(best: Estimate, comparisons: Sequence[Comparison]) -> dict[str, Comparison]:
    """By the other system."""
    return {
        c.baseline if c.system == best.system else c.system: c
        for c in comparisons
        if best.system in (c.system, c.baseline)
    }


def _standing(best: Estimate, c: Comparison | None) -> str:
    """The top score may lose to one rival, on the items that those two share."""
    if c is None or c.p_adjusted is None or c.value is None:
        return "unmet"
    if c.verdict == "equivalent":
        return "within"
    if not (c.significant and c.value) or "ranks_disagree" in c.details:
        return "level"
    has_gained = (c.value > 0) == c.higher_is_better
    return "ahead" if has_gained == (c.system == best.system) else "behind"


def level_with(best: Estimate, comparisons: Sequence[Comparison]) -> set[str]:
    """The systems that were tested against the best, and are not shown to differ from it."""
    return {name for name, c in _against(best, comparisons).items() if not c.significant}
