"""Log-likelihood under a local model: of choices, of continuations and of whole texts."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from itertools import chain, islice

import torch

from howsure.core.errors import HowsureError
from howsure.core.language import LogLikelihood, Request
from howsure.core.model import Batch, Failure, Output, gathered, joined_scores, timed
from howsure.core.values import digest
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.prefix_cache import PrefixCache, Tree
from howsure.models.hf.shared_prefixes import common_length
from howsure.models.hf.tokenization import Encoded, PromptTokenizer, start_token
from howsure.models.hf.wrappers import NOT_FINITE

LONGEST_WINDOW = 2048
"""For whole texts, unless `--max-length` asks for more."""
_MOST_TOKENS = 2048
"""In a batch that is scored on a CPU, whose products are quicker up to about this many rows."""


def choose(
    decoder: Decoder, tokenizer: PromptTokenizer, requests: Sequence[Request]
) -> Generator[Batch]:
    parts = list(map(tokenizer.for_scoring, requests))
    encoded = list(chain.from_iterable(parts))

    def batch_size_for(waiting: Sequence[int], prefix_length: int) -> int:
        """The budget holds the tokens whose logits are kept. Those before them take less room.

        Tokens that neighbours share count once.
        """
        tokens, kept, before = 0, 0, encoded[waiting[0]].context[:prefix_length]
        for size, place in enumerate(waiting):
            context, options = encoded[place].context, encoded[place].options
            in_options = sum(len(option) - 1 for option in options)
            tokens += len(context) - common_length([before, context]) + in_options
            kept, before = kept + 1 + in_options, context
            if size and (kept > decoder.budget or tokens > max(_MOST_TOKENS, decoder.budget)):
                return size
        return len(waiting)

    def run_batch(places: Sequence[int], prefix: PrefixCache | None) -> Generator[Batch]:
        batch = [encoded[place] for place in places]
        score_alone = _seq2seq if tokenizer.seq2seq else _plain
        scores = _packed(prefix, batch) if prefix else [score_alone(decoder, row) for row in batch]
        yield list(zip(places, map(_output, batch, scores), strict=True))

    def join(place: int, outputs: list[Output]) -> Output:
        request = requests[place]
        output = joined_scores(outputs, request.continuations or request.choices)
        if not request.continuations:
            del output["greedy"]
        return output

    batches = decoder.in_batches(encoded, batch_size_for, run_batch)
    return gathered(batches, list(map(len, parts)), join)


def _output(encoded: Encoded, scores: list[LogLikelihood]) -> Output | Failure:
    logprobs = [score.logprob for score in scores]
    if not all(map(math.isfinite, logprobs)):
        return Failure(NOT_FINITE)
    output: Output = {"prediction": None, "logprobs": logprobs}
    output["greedy"] = [score.greedy for score in scores]
    return {**output, **encoded.record, "prompt_tokens": len(encoded.context)}


def _loglikelihood(logits: torch.Tensor, tokens: Sequence[int]) -> LogLikelihood:
    """The log-likelihood of some tokens, from the logits before each."""
    chosen = logits[range(len(tokens)), list(tokens)]
    logprob = math.fsum((chosen - logits.logsumexp(dim=-1)).tolist())
    return LogLikelihood(logprob, bool((chosen >= logits.amax(dim=-1)).all()))


def _packed(prefix: PrefixCache, batch: Sequence[Encoded]) -> list[list[LogLikelihood]]:
    """Every option of every request in one pass, as a tree of tokens after the prefix."""
    tree = Tree()
    options = []  # each one's tokens, and the nodes whose logits predict them
    for encoded in batch:
        suffix = encoded.context[prefix.length :]
        for tokens in encoded.options:
            options.append((tokens, tree.add(suffix + tokens[:-1])[-len(tokens) :]))
    nodes = sorted({node for _, path in options for node in path})
    logits, row_of = prefix.logits(tree, nodes), {node: row for row, node in enumerate(nodes)}
    scores = (_loglikelihood(logits[[row_of[n] for n in path]], tokens) for tokens, path in options)
    return [list(islice(scores, len(encoded.options))) for encoded in batch]


def _plain(decoder: Decoder, encoded: Encoded) -> list[LogLikelihood]:
    """Options of one token need only one pass between them."""
    stems = {tuple(option[:-1]) for option in encoded.options}
    logits = {stem: decoder.last_logits([*encoded.context, *stem], len(stem) + 1) for stem in stems}
    return [_loglikelihood(logits[tuple(option[:-1])], option) for option in encoded.options]


def _seq2seq(decoder: Decoder, encoded: Encoded) -> list[LogLikelihood]:
    with torch.no_grad():
        states = decoder.model.get_encoder()(
            input_ids=torch.tensor([encoded.context], device=decoder.device)
        )
        # An option's last token is no input, so options of one token need one pass between them.
        by_stem = {tuple(option[:-1]): option for option in encoded.options}
        passes = {
            stem: decoder.model(
                encoder_outputs=states, labels=torch.tensor([option], device=decoder.device)
            )
            for stem, option in by_stem.items()
        }
        logits = [passes[tuple(option[:-1])].logits[0].float() for option in encoded.options]
    return [_loglikelihood(*pair) for pair in zip(logits, encoded.options, strict=True)]


def text_loss(
    decoder: Decoder,
    texts: Sequence[str],
    window: int,
    stride: int | None,
    tokenize: Callable[[str], list[int]] | None = None,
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

    def plain_tokens(text: str) -> list[int]:
        """Text that looks like a special token is still the document's text."""
        ids = tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(ids["input_ids"])

    for place, text in enumerate(texts):
        began = time.perf_counter()
        tokens = [start, *(tokenize or plain_tokens)(text)]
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
        output = {"prediction": loss, "tokens": done, **record}
        yield timed([(place, output if math.isfinite(loss) else Failure(NOT_FINITE))], began)
