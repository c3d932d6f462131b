"""The direction of a metric (whether higher is better), from the words of its name."""

import re
from itertools import takewhile
from typing import NamedTuple

from howsure.core.names import words

_COSTS = re.compile(
    r"loss(es)?|logloss|perplexity|ppl|nll|bp[bc]|bits|entropy|kld?|divergence|distance|regret"
    r"|wer|cer|ter|mer|err(ors?)?|r?mse|mae|mape|fid|latency|latencies|ttft|tpot|duration|elapsed"
    r"|(run|wall)?time|cost|costs|price|memory|vram"
)
"""These have no upper bound, though a sample of them may stay below 1."""
_UNITS = re.compile(r"seconds|secs?|ms|usd|dollars")
"""They mark a cost where they end a name, and no other word says what it is."""
_FAULTS = re.compile(
    r"brier|ece|eer|fpr|fnr|toxic(ity)?|hallucinat\w+|fail(s|ed|ures?)?|incorrect|wrong|mistakes?"
    r"|violations?|harmful(ness)?|unsafe|timeouts?"
)
_GAINS = re.compile(
    r"acc(uracy)?|f1|precision|recall|mcc|spearmanr?|pearsonr?|(sacre)?bleu|chrf|rouge\w*|meteor"
    r"|comet|bertscore|bleurt|em|exact|pass(ed)?|correct(ness)?|success|solved|resolved|wins?"
    r"|winrate|auc|auroc|n?dcg|mrr|throughput|likelihood|revenue|profit"
)
_REVERSES = re.compile(
    r"no[nt]?|neg(ative)?|inverse|minus|without|within|free|reduction|savings?|saved|improvement"
    r"|decrease|drop|degradation|gap|efficiency|caught|found|fixed|avoided|detected|attack"
    r"|jailbreak|self"
)
QUALIFIERS = re.compile(
    r"macro|micro|weighted|tokens?|words?|chars?|train|dev|val|valid|validation|eval|test|mean"
    r"|median|avg|average|std|min|max|sum|total|norm|input|output|prompt|completion|strict|loose"
    r"|score|value|rate|count|match|metric|pct|percent|cents|[mg]b|[sprfl]|lsum|p\d+|\d+"
)
"""Words that tell one system's metrics apart, and change no direction."""
_TIMES = ("s", "sec", "second", "min", "minute", "hour")


class Direction(NamedTuple):
    higher_is_better: bool
    assumed: bool
    """Whether the name leaves it open."""


def direction_of(name: str) -> Direction:
    """`eval/loss`, `latency_ms` and `WER` are costs.

    The last metric's word decides. It settles nothing if another disagrees, if a word may reverse
    it (`neg_loss`), or if it is not what the name ends on (`errors_caught`).
    """
    head, measures = _head(name), metric_words(name)
    if not measures:
        per = words(name)[len(head) + 1 :]
        return Direction(True, not (per and per[0] in _TIMES))  # a speed, or else unknown
    gains = [bool(_GAINS.fullmatch(word)) for word in measures]
    if any(map(_REVERSES.fullmatch, head)) or head[0] in ("on", "1"):
        return Direction(not gains[-1], True)
    after = takewhile(lambda word: _stem(word) != measures[-1], reversed(head))
    plain = all(
        QUALIFIERS.fullmatch(word) or _UNITS.fullmatch(word) or word == "at" for word in after
    )
    return Direction(gains[-1], len(set(gains)) > 1 or not plain)


def metric_words(name: str) -> list[str]:
    """Those that say what is measured."""
    head = list(map(_stem, _head(name)))
    measures = [word for word in head if any(p.fullmatch(word) for p in (_COSTS, _FAULTS, _GAINS))]
    return measures or [word for word in head[-1:] if _UNITS.fullmatch(word)]


def names_metric(name: str) -> bool:
    return bool(metric_words(name)) or not direction_of(name).assumed


def is_cost(name: str) -> bool:
    return any(_COSTS.fullmatch(word) or _UNITS.fullmatch(word) for word in metric_words(name)[-1:])


def _head(name: str) -> tuple[str, ...]:
    """Of `cost_per_correct`, what is measured is the cost."""
    return tuple(takewhile(lambda word: word != "per", words(name)))


def _stem(word: str) -> str:
    return word if word == "f1" else word.rstrip("0123456789")
