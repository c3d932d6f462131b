"""Corpus BLEU (Papineni et al., 2002) and its tokenizers; smoothing of Chen and Cherry (2014)."""

import math
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, cause, listing, unknown
from howsure.core.metric import Metric, References
from howsure.core.settings import Setting
from howsure.core.statistic import Statistic
from howsure.metrics import ngrams
from howsure.metrics.context import LONGEST_NGRAM, CaseOptions, MetricContext, sacrebleu_signature
from howsure.metrics.tokens import Tokens, Vocabulary, blocks

_SMOOTHING = {"exp": None, "none": None, "floor": 0.1, "add-k": 1.0}
_DEFAULT_TOKENIZER = "13a"

_ENTITIES = (("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">"))
_SYMBOL = re.compile("[" + re.escape("".join(sorted(set(string.punctuation) - set("'.,-")))) + "]")
_DASH_AFTER_DIGIT = re.compile(r"(?<=[0-9])-")
_STOP_AFTER, _STOP_BEFORE = re.compile(r"([^0-9])([.,])"), re.compile(r"([.,])([^0-9])")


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
            texts = list(map(self.encode, block.texts(self.lowercase)))
            hyp_len, ref_len = texts[0].lengths, np.array([text.lengths for text in texts[1:]])
            # Of two references that are as near, the shorter wins.
            distance = np.abs(ref_len - hyp_len) + (ref_len > hyp_len) / 2
            nearest = np.where(block.absent, np.inf, distance).argmin(axis=0)
            matched = ngrams.matches(texts, order, pooled=True)[0]
            lengths = hyp_len, ref_len[nearest, np.arange(len(hyp_len))]
            rows.append(np.column_stack([*lengths, matched, ngrams.totals(hyp_len, order)]))
        return np.concatenate(rows)

    def statistic(self, rows: Floats) -> Statistic:
        used = np.flatnonzero(self.weights)

        def evaluate(sums: Floats) -> Floats:
            logs = np.log(self._precisions(sums)[:, used]) @ np.array(self.weights)[used]
            value: Floats = _brevity_penalty(sums) * np.exp(logs)
            return value

        return Statistic(len(rows), evaluate, rows)

    def of_sentences(self, rows: Floats) -> Floats:
        """As sacreBLEU's `sentence_bleu`: of the orders that a short sentence has."""
        weights = np.array(self.weights) * (rows[:, 2 + len(self.weights) :] > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.where(weights > 0, weights * np.log(self._precisions(rows)), 0).sum(axis=1)
            values: Floats = _brevity_penalty(rows) * np.exp(logs / weights.sum(axis=1))
        return np.nan_to_num(values)

    def _precisions(self, sums: Floats) -> Floats:
        matched, total = np.split(sums[:, 2:], 2, axis=1)
        any_match = matched[:, :1] > 0
        if self.smooth == "add-k":
            added = self.smooth_value * (np.arange(len(self.weights)) > 0)
            matched, total = matched + added, total + added
        elif self.smooth != "none":
            zero = matched == 0
            stand_in = 0.5 ** zero.cumsum(axis=1) if self.smooth == "exp" else self.smooth_value
            matched = np.where(zero, stand_in, matched)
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
    hyp_len, ref_len = sums[:, 0], sums[:, 1]
    ratio = ref_len / np.maximum(hyp_len, 1e-9)
    penalty: Floats = np.where(hyp_len < ref_len, np.exp(1 - ratio), 1.0)
    return penalty


@dataclass(frozen=True, kw_only=True)
class BleuOptions(CaseOptions):
    tokenize: Annotated[str, Setting("zh, ja-mecab, intl, char or none.", "NAME", True)] = (
        _DEFAULT_TOKENIZER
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
    encode, tokenizer = _encoder(options.tokenize)
    smoothing = smooth if value is None else f"{smooth}[{value:.2f}]"
    parts = [f"eff:no|tok:{tokenizer}|smooth:{smoothing}"]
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


def _weights(order: int | None, weights: tuple[float, ...] | None) -> tuple[float, ...]:
    if weights is None:
        return (1 / (order or 4),) * (order or 4)
    if min(weights, default=-1) < 0 or not math.isclose(sum(weights), 1, abs_tol=0.02):
        raise HowsureError(f"--bleu-weights {listing(weights)} must be 0 or more, and add up to 1")
    if order not in (None, len(weights)) or len(weights) > LONGEST_NGRAM:
        raise HowsureError(f"--bleu-weights needs one weight for each order, up to {LONGEST_NGRAM}")
    return tuple(weights)


def _encoder(name: str) -> tuple[Callable[[Sequence[str]], Tokens], str]:
    """A function from texts to tokens, and the tokenizer's name in a signature."""
    if name == _DEFAULT_TOKENIZER:
        words_13a = Vocabulary(_split_13a)
        return lambda texts: words_13a.encode(list(map(_one_line, texts))), name
    from sacrebleu import BLEU

    if name not in BLEU.TOKENIZERS:
        raise unknown("--tokenize", name, BLEU.TOKENIZERS)
    try:
        tokenizer = BLEU(tokenize=name).tokenizer
    except (ImportError, OSError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200] or cause(error)
        raise HowsureError(f"--tokenize {name} cannot be loaded: {reason}") from None
    words, signature = Vocabulary(), tokenizer.signature()
    return lambda texts: words.encode([tokenizer(text.rstrip()) for text in texts]), signature


def _one_line(text: str) -> str:
    """The two rules of 13a that can reach across white space."""
    if "\n" not in text and "<skipped>" not in text:
        return text
    return text.rstrip().replace("<skipped>", "").replace("-\n", "")


def _split_13a(words: list[str]) -> list[Sequence[str]]:
    """The rules of NIST's mteval-v13a, which never look beyond a word, on all words at once.

    They are written out because importing sacreBLEU takes longer than scoring a test set.
    """
    text = " " + " \n ".join(word for word in words if not word.isalnum()) + " "
    for entity, character in _ENTITIES:
        text = text.replace(entity, character)
    text = _SYMBOL.sub(lambda mark: f" {mark[0]} ", text)
    text = _STOP_AFTER.sub(lambda pair: f"{pair[1]} {pair[2]} ", text)
    text = _STOP_BEFORE.sub(lambda pair: f" {pair[1]} {pair[2]}", text)
    pieces = map(str.split, _DASH_AFTER_DIGIT.sub(" - ", text).split("\n"))
    return [(word,) if word.isalnum() else next(pieces) for word in words]
