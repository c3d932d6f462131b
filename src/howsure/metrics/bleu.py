"""Corpus BLEU (Papineni et al., 2002), with the smoothing methods of Chen and Cherry (2014)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, listing
from howsure.core.metric import Metric, References
from howsure.core.settings import Setting
from howsure.core.statistic import Statistic
from howsure.metrics import ngrams, tokenizers
from howsure.metrics.context import LONGEST_NGRAM, CaseOptions, MetricContext, sacrebleu_signature
from howsure.metrics.tokens import Tokens, blocks

_SMOOTHING = {"exp": None, "none": None, "floor": 0.1, "add-k": 1.0}


@dataclass(frozen=True, kw_only=True)
class Bleu(Metric):
    """A row is the two lengths (the nearest reference's), then matches and totals by order."""

    kind = "corpus"
    weights: tuple[float, ...]
    smooth: str
    smooth_value: float
    lowercase: bool
    encode: Callable[[Sequence[str]], Tokens] = field(compare=False, repr=False)

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        order, rows = len(self.weights), []
        for block in blocks(predictions, references):
            texts = [
                self.encode(list(map(str.lower, c)) if self.lowercase else c) for c in block.columns
            ]
            ours, theirs = texts[0].lengths, np.array([text.lengths for text in texts[1:]])
            distance = np.abs(theirs - ours) + (theirs > ours) / 2  # of two as near, the shorter
            nearest = np.where(block.absent, np.inf, distance).argmin(axis=0)
            matched = ngrams.matches(texts, order, pooled=True)[0]
            lengths = ours, theirs[nearest, np.arange(len(ours))]
            rows.append(np.column_stack([*lengths, matched, ngrams.totals(ours, order)]))
        return np.concatenate(rows)

    def statistic(self, rows: Floats) -> Statistic:
        used = np.flatnonzero(self.weights)

        def evaluate(sums: Floats) -> Floats:
            logs = np.log(self._precisions(sums)[:, used]) @ np.array(self.weights)[used]
            value: Floats = _brevity_penalty(sums) * np.exp(logs)
            return value

        return Statistic(len(rows), evaluate, rows)

    def _precisions(self, sums: Floats) -> Floats:
        matched, total = np.split(sums[:, 2:], 2, axis=1)
        any_match = matched[:, :1] > 0
        if self.smooth == "add-k":
            added = self.smooth_value * (np.arange(len(self.weights)) > 0)
            matched, total = matched + added, total + added
        elif self.smooth != "none":
            none = matched == 0
            stand_in = 0.5 ** none.cumsum(axis=1) if self.smooth == "exp" else self.smooth_value
            matched = np.where(none, stand_in, matched)
        shares: Floats = np.divide(
            matched, total, out=np.zeros_like(total), where=any_match & (total > 0)
        )
        return shares

    def sizes(self, rows: Floats) -> Floats:
        return rows[:, 1]

    def details(self, rows: Floats) -> dict[str, Any]:
        sums = rows.sum(axis=0, keepdims=True)
        return {
            "signature": self.signature,
            "precisions": self._precisions(sums)[0].tolist(),
            "brevity_penalty": float(_brevity_penalty(sums)[0]),
            "length_ratio": float(sums[0, 0] / sums[0, 1]) if sums[0, 1] else None,
        }


def _brevity_penalty(sums: Floats) -> Floats:
    ours, theirs = sums[:, 0], sums[:, 1]
    penalty: Floats = np.where(ours < theirs, np.exp(1 - theirs / np.maximum(ours, 1e-9)), 1.0)
    return penalty


@dataclass(frozen=True, kw_only=True)
class BleuOptions(CaseOptions):
    tokenize: Annotated[str, Setting("zh, ja-mecab, intl, char or none.", "NAME", True)] = (
        tokenizers.DEFAULT
    )
    smooth: Annotated[str, Setting("the smoothing.", "NAME", True, choices=(*_SMOOTHING,))] = "exp"
    smooth_value: Annotated[
        float | None, Setting("for floor and add-k.", "X", True, (0, 10**6))
    ] = None
    order: Annotated[
        int | None, Setting("the longest n-gram.", "N", "bleu_order", (1, LONGEST_NGRAM))
    ] = None
    weights: Annotated[
        tuple[float, ...] | None, Setting("each order's weight.", "W,W", "bleu_weights")
    ] = None


def bleu(context: MetricContext, options: BleuOptions) -> Bleu:
    smooth, value = options.smooth, _SMOOTHING[options.smooth]
    if options.smooth_value is not None:
        if value is None:
            raise HowsureError("--smooth-value is a number from 0 up, for --smooth floor or add-k")
        value = options.smooth_value
    weights = _weights(options.order, options.weights)
    encode, tokenizer = tokenizers.encoder(options.tokenize)
    parts = [
        f"eff:no|tok:{tokenizer}|smooth:{smooth}" + ("" if value is None else f"[{value:.2f}]")
    ]
    if any(not math.isclose(weight, 1 / len(weights)) for weight in weights):
        parts.append("weights:" + ",".join(f"{weight:.4g}" for weight in weights))
    elif len(weights) != 4:
        parts.append(f"order:{len(weights)}")
    return Bleu(
        name="bleu",
        label="BLEU",
        signature=sacrebleu_signature(context, options.lowercase, *parts),
        takes="text",
        bounds=(0.0, 1.0),
        percent=True,
        weights=weights,
        smooth=smooth,
        smooth_value=value or 0.0,
        lowercase=options.lowercase,
        encode=encode,
    )


def _weights(order: int | None, given: tuple[float, ...] | None) -> tuple[float, ...]:
    if given is None:
        return (1 / (order or 4),) * (order or 4)
    if min(given, default=-1) < 0 or not math.isclose(sum(given), 1, abs_tol=0.02):
        raise HowsureError(f"--bleu-weights {listing(given)} must be 0 or more, and add up to 1")
    if order not in (None, len(given)) or len(given) > LONGEST_NGRAM:
        raise HowsureError(f"--bleu-weights needs one weight for each order, up to {LONGEST_NGRAM}")
    return tuple(given)
