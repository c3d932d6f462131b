"""The probability that a local model gives to choices, and to whole texts."""

import math
from collections.abc import Generator, Sequence

import torch

from howsure.core.errors import HowsureError
from howsure.core.language import LogLikelihood, Request
from howsure.core.model import Batch, Failure, Output
from howsure.core.values import digest
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.prefix_cache import PrefixCache, Tree
from howsure.models.hf.tokenization import Encoded, PromptTokenizer, start_token
from howsure.models.hf.wrappers import NOT_FINITE

LONGEST_WINDOW = 2048
"""For whole texts, unless `--max-length` asks for more."""


def choose(
    decoder: Decoder, wording: PromptTokenizer, requests: Sequence[Request]
) -> Generator[Batch]:
    encoded = [wording.encode(request, 0) for request in requests]

    def size(waiting: Sequence[int], shared: int) -> int:
        return max(1, decoder.budget // (len(encoded[waiting[0]].context) - shared))

    def work(places: Sequence[int], start: PrefixCache | None) -> Generator[Batch]:
        batch = [encoded[place] for place in places]
        alone = _seq2seq if wording.seq2seq else _plain
        scores = _packed(start, batch) if start else [alone(decoder, own) for own in batch]
        yield [
            (p, _output(requests[p], encoded[p], own))
            for p, own in zip(places, scores, strict=True)
        ]

    return decoder.in_batches(encoded, size, work)


def _output(request: Request, encoded: Encoded, scores: list[LogLikelihood]) -> Output | Failure:
    logprobs = [score.logprob for score in scores]
    if not all(map(math.isfinite, logprobs)):
        return Failure(NOT_FINITE)
    best = (request.continuations or request.choices)[logprobs.index(max(logprobs))]
    output: Output = {"prediction": best, "logprobs": logprobs}
    if request.continuations:
        output["greedy"] = [score.greedy for score in scores]
    return {**output, **encoded.record, "prompt_tokens": len(encoded.context)}


def _loglikelihood(logits: torch.Tensor, tokens: Sequence[int]) -> LogLikelihood:
    """Of tokens, given the logits before each."""
    chosen = logits[range(len(tokens)), list(tokens)]
    logprob = math.fsum((chosen - logits.logsumexp(dim=-1)).tolist())
    return LogLikelihood(logprob, bool((chosen >= logits.amax(dim=-1)).all()))


def _packed(start: PrefixCache, batch: Sequence[Encoded]) -> list[list[LogLikelihood]]:
    tree = Tree()
    paths = [
        [
            tree.add(own.context[start.length :] + option[:-1])[-len(option) :]
            for option in own.options
        ]
        for own in batch
    ]
    nodes = sorted({node for own in paths for path in own for node in path})
    logits, row = start.logits(tree, nodes), {node: at for at, node in enumerate(nodes)}
    return [
        [
            _loglikelihood(logits[[row[node] for node in path]], option)
            for path, option in zip(mine, own.options, strict=True)
        ]
        for mine, own in zip(paths, batch, strict=True)
    ]


def _plain(decoder: Decoder, own: Encoded) -> list[LogLikelihood]:
    """Options of one token need only one pass between them."""
    starts = {tuple(option[:-1]) for option in own.options}
    logits = {
        start: decoder.last_logits([*own.context, *start], len(start) + 1) for start in starts
    }
    return [_loglikelihood(logits[tuple(option[:-1])], option) for option in own.options]


def _seq2seq(decoder: Decoder, own: Encoded) -> list[LogLikelihood]:
    with torch.no_grad():
        read = decoder.model.get_encoder()(
            input_ids=torch.tensor([own.context], device=decoder.device)
        )
        # An option's last token is no input, so options of one token need one pass between them.
        last = {tuple(option[:-1]): option for option in own.options}
        passes = {
            start: decoder.model(
                encoder_outputs=read, labels=torch.tensor([option], device=decoder.device)
            )
            for start, option in last.items()
        }
        logits = [passes[tuple(option[:-1])].logits[0].float() for option in own.options]
    return [_loglikelihood(*pair) for pair in zip(logits, own.options, strict=True)]


def text_loss(
    decoder: Decoder, texts: Sequence[str], window: int, stride: int | None
) -> Generator[Batch]:
    """Each text is scored from the start token, and every token once.

    The first window scores all that it holds. Each later one scores `stride` more tokens, with as
    much before them as fits.
    """
    stride = stride or window // 2
    if stride > window:
        raise HowsureError(f"--stride {stride} is longer than the window of {window}; lower it")
    tokenizer = decoder.tokenizer
    start, vocabulary = start_token(tokenizer), digest(tokenizer.get_vocab())[:12]
    record = {
        "tokenizer": vocabulary,
        "start_token": tokenizer.convert_ids_to_tokens(start),
        "window": window,
        "stride": stride,
    }
    for place, text in enumerate(texts):
        # Text that looks like a special token is still the document's text.
        tokens = [
            start,
            *tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)[
                "input_ids"
            ],
        ]
        loss, done = 0.0, 0
        while done < len(tokens) - 1:
            end = min(len(tokens) - 1, done + (stride if done else window))
            try:
                logits = decoder.last_logits(tokens[max(0, end - window) : end], end - done)
            except torch.OutOfMemoryError:
                raise HowsureError(
                    f"out of memory on a window of {window:,} tokens; lower --max-length"
                ) from None
            loss -= _loglikelihood(logits, tokens[done + 1 : end + 1]).logprob
            done = end
        found = {"prediction": loss, "tokens": done, **record}
        yield [(place, found if math.isfinite(loss) else Failure(NOT_FINITE))]
