"""Whether more of a score is better, from the words of its name."""

import re
from typing import NamedTuple

from howsure.core.names import words

_COSTS = re.compile(
    r"loss(es)?|logloss|perplexity|ppl|nll|bp[bc]|bits|entropy|kld?|divergence|distance|regret"
    r"|wer|cer|ter|mer|err(ors?)?|r?mse|mae|mape|fid|latency|latencies|ttft|tpot|duration|elapsed"
    r"|(run|wall)?time|seconds|secs?|ms|cost|costs|price|usd|dollars|memory|vram"
)
"""These have no upper bound, though a sample of them may stay below 1."""
_FAULTS = re.compile(
    r"brier|ece|eer|fpr|fnr|toxic(ity)?|hallucinat\w+|fail(s|ed|ures?)?|incorrect|wrong|mistakes?"
    r"|violations?|harmful(ness)?|unsafe|timeouts?"
)
_GAINS = re.compile(
    r"acc(uracy)?|f1|precision|recall|mcc|spearmanr?|pearsonr?|(sacre)?bleu|chrf|rouge\w*|meteor"
    r"|comet|bertscore|bleurt|em|exact|pass(ed)?|correct(ness)?|success|solved|resolved|wins?"
    r"|winrate|auc|auroc|n?dcg|mrr|throughput|likelihood"
)
_REVERSES = re.compile(
    r"no[nt]?|neg(ative)?|inverse|minus|without|free|reduction|savings?|saved|improvement|decrease"
)
_QUALIFIES = ("per", "at", "on", "for", "after", "before", "to", "with", "vs")
_TIMES = ("s", "sec", "second", "min", "minute", "hour")


class Direction(NamedTuple):
    higher_is_better: bool
    assumed: bool
    """Whether the name leaves it open."""


def direction_of(name: str) -> Direction:
    """`eval/loss`, `latency_ms` and `WER` are costs. Of words that differ, the last decides."""
    own = words(name)
    if "per" in own[:-1] and own[own.index("per") + 1] in _TIMES and not is_cost(name):
        return Direction(True, False)  # a speed
    gains = [bool(_GAINS.fullmatch(word)) for word in metric_words(name)]
    if not gains:
        return Direction(True, True)
    if any(map(_REVERSES.fullmatch, own)):
        return Direction(not gains[-1], True)
    return Direction(gains[-1], len(set(gains)) > 1)


def metric_words(name: str) -> list[str]:
    """Those that say what is measured. In `cost_per_correct` that is the cost."""
    own = [word if word == "f1" else word.rstrip("0123456789") for word in words(name)]
    end = next((at for at, word in enumerate(own) if at and word in _QUALIFIES), len(own))
    return [word for word in own[:end] if any(p.fullmatch(word) for p in (_COSTS, _FAULTS, _GAINS))]


def is_cost(name: str) -> bool:
    own = metric_words(name)
    return bool(own and _COSTS.fullmatch(own[-1]))
