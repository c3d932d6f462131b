"""Log-likelihood of choices and continuations under a local model."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import accumulate, chain, islice

import torch

from howsure.core.language import LogLikelihood, Request, scored_output
from howsure.core.model import Batch, Failure, Output, gathered, timed
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.failures import NOT_FINITE, halved
from howsure.models.hf.prefix_cache import Prefix, Tree
from howsure.models.hf.shared_prefixes import (
    TOKENS_A_GROUP,
    common_length,
    prefix_groups,
    shared_start,
)
from howsure.models.hf.tokenization import Encoded, PromptTokenizer

_LONGEST_IN_A_TREE = 2048
"""A tree takes memory in the square of its length, so a longer prompt is its own prefix."""

Option = tuple[Sequence[int], Sequence[int]]
"""Some tokens, and the rows of a batch's logits that predict them."""


def choose(
    decoder: Decoder, tokenizer: PromptTokenizer, requests: Sequence[Request]
) -> Generator[Batch]:
    parts = list(map(tokenizer.for_scoring, requests))

    def join(place: int, outputs: list[Output]) -> Output:
        return scored_output(requests[place], outputs)

    encoded = list(chain.from_iterable(parts))
    groups = _groups(decoder, encoded)
    batches = (batch for group in groups for batch in _scored(decoder, encoded, *group))
    return gathered(batches, list(map(len, parts)), join)


def loglikelihoods(logits: torch.Tensor, options: Sequence[Option]) -> list[LogLikelihood]:
    """Of each option, with one transfer from the device."""
    columns = [list(chain.from_iterable(column)) for column in zip(*options, strict=True)]
    tokens, rows = torch.tensor(columns, device=logits.device)
    best, size = logits.amax(dim=-1, keepdim=True), 16 if logits.is_cpu else 1024
    # From the likeliest, as log_softmax does it. GPT-2's logits lie near −100, and lose digits.
    parts = zip(torch.split(logits, size), torch.split(best, size), strict=True)
    totals = torch.cat([(part - top).exp_().sum(dim=-1) for part, top in parts]).log()
    gaps = logits[rows, tokens] - best[rows, 0]
    logprobs, greedy = torch.stack([gaps - totals[rows], gaps >= 0]).tolist()
    ends = accumulate(len(tokens) for tokens, _ in options)
    spans = (slice(end - len(tokens), end) for (tokens, _), end in zip(options, ends, strict=True))
    return [LogLikelihood(math.fsum(logprobs[span]), all(greedy[span])) for span in spans]


def _scored(
    decoder: Decoder, encoded: Sequence[Encoded], places: list[int], layout: "_Trees | _Rows"
) -> Iterator[Batch]:
    def size_for(waiting: Sequence[int]) -> int:
        return layout.size_for([encoded[place] for place in waiting])

    def run(batch: Sequence[int]) -> list[Output | Failure]:
        asked = [encoded[place] for place in batch]
        scores = iter(loglikelihoods(*layout.score(asked)))
        return [_output(each, list(islice(scores, len(each.options)))) for each in asked]

    for outputs, start in decoder.in_batches(places, size_for, run):
        yield timed(outputs, start, len(outputs))


def _groups(
    decoder: Decoder, encoded: Sequence[Encoded]
) -> Iterator[tuple[list[int], "_Trees | _Rows"]]:
    """Requests that share a prefix, in the order of their tokens; then the rest, longest first."""
    lengths = [len(each.context) + max(map(len, each.options)) - 1 for each in encoded]
    longest = decoder.longest_in_company if decoder.shares else 0
    sharing = [place for place, length in enumerate(lengths) if length <= longest]
    contexts = [encoded[place].context for place in sharing]
    for group in prefix_groups(contexts, TOKENS_A_GROUP, _LONGEST_IN_A_TREE):
        trees = _Trees(decoder, Prefix(shared_start([contexts[member] for member in group])))
        yield [sharing[member] for member in group], trees
    rest = [place for place, length in enumerate(lengths) if length > longest]
    yield sorted(rest, key=lambda place: -lengths[place]), _Rows(decoder)


def _output(encoded: Encoded, scores: list[LogLikelihood]) -> Output | Failure:
    logprobs = [score.logprob for score in scores]
    if not all(map(math.isfinite, logprobs)):
        return Failure(NOT_FINITE)
    output: Output = {"prediction": None, "logprobs": logprobs}
    output["greedy"] = [score.greedy for score in scores]
    return {**output, **encoded.record, "prompt_tokens": len(encoded.context)}


class _Trees:
    """Every option of every request in one pass, as a tree of tokens after the prefix."""

    def __init__(self, decoder: Decoder, prefix: Prefix) -> None:
        self._decoder, self._prefix, self._is_cached = decoder, prefix, False

    def size_for(self, waiting: Sequence[Encoded]) -> int:
        """Tokens that neighbours share count once."""
        tokens, kept, before = 0, 0, self._prefix.tokens
        for size, each in enumerate(() if self._decoder.batch_size else waiting):
            in_options = sum(len(option) - 1 for option in each.options)
            tokens += len(each.context) - common_length([before, each.context]) + in_options
            kept, before = kept + 1 + in_options, each.context
            if size and (kept > self._decoder.budget or tokens > self._decoder.most_tokens):
                return size
        return len(waiting)

    def score(self, batch: Sequence[Encoded]) -> tuple[torch.Tensor, list[Option]]:
        tree, length = Tree(self._prefix), len(self._prefix.tokens)
        paths = [
            (tokens, tree.add(each.context[length:] + tokens[:-1])[-len(tokens) :])
            for each in batch
            for tokens in each.options
        ]
        tree.read = sorted({node for _, path in paths for node in path})
        logits = self._decoder.shared_logits([tree] if self._is_cached else [self._prefix, tree])
        self._is_cached, row_of = True, {node: row for row, node in enumerate(tree.read)}
        return logits, [(tokens, [row_of[node] for node in path]) for tokens, path in paths]


class _Rows:
    """A padded row for each option. An option's last token is no input, so options of one token
    have one row between them."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._most_rows = decoder, 1 << 30

    def size_for(self, waiting: Sequence[Encoded]) -> int:
        shapes = (
            (len(_stems(each)), len(each.context) + max(map(len, each.options)) - 1)
            for each in waiting
        )
        return self._decoder.padded_size(shapes, self._decoder.most_tokens)

    def score(self, batch: Sequence[Encoded]) -> tuple[torch.Tensor, list[Option]]:
        rows = [(owner, stem) for owner, each in enumerate(batch) for stem in _stems(each)]
        counts = [len(stem) + 1 for _, stem in rows]
        if self._decoder.is_seq2seq:
            logits = self._decoded(batch, rows)
        else:
            logits = self._continued([[*batch[i].context, *stem] for i, stem in rows], counts)
        start_of = dict(zip(rows, accumulate(counts, initial=0), strict=False))
        return logits, [
            (tokens, range(start, start + len(tokens)))
            for owner, each in enumerate(batch)
            for tokens in each.options
            for start in [start_of[owner, tuple(tokens[:-1])]]
        ]

    def _continued(self, rows: list[list[int]], counts: list[int]) -> torch.Tensor:
        return self._in_parts(
            list(map(len, rows)), lambda some: self._decoder.last_logits(rows[some], counts[some])
        )

    def _decoded(
        self, batch: Sequence[Encoded], rows: list[tuple[int, tuple[int, ...]]]
    ) -> torch.Tensor:
        model, inputs = self._decoder.model, self._decoder.padded([e.context for e in batch])

        def decode(some: slice) -> torch.Tensor:
            owners, stems = map(list, zip(*rows[some], strict=True))
            # The model shifts its labels to make the decoder's inputs, so any last token will do.
            targets = self._decoder.padded([[*stem, 0] for stem in stems])
            logits = model(
                encoder_outputs=type(states)(last_hidden_state=states.last_hidden_state[owners]),
                attention_mask=inputs["attention_mask"][owners],
                labels=targets["input_ids"].masked_fill(targets["attention_mask"] == 0, -100),
            ).logits
            kept = [own[: len(stem) + 1] for own, stem in zip(logits, stems, strict=True)]
            return torch.cat(kept).float()

        with torch.no_grad():
            states = model.get_encoder()(**inputs)
            return self._in_parts([len(batch[i].context) + len(stem) for i, stem in rows], decode)

    def _in_parts(self, lengths: list[int], run: Callable[[slice], torch.Tensor]) -> torch.Tensor:
        """One request may have more rows than a pass or the memory holds."""
        decoder, logits, done = self._decoder, [], 0
        while done < len(lengths):
            shapes = ((1, length) for length in lengths[done : done + self._most_rows])
            size = decoder.padded_size(shapes, decoder.most_tokens)
            try:
                logits.append(run(slice(done, done + size)))
                done += size
            except RuntimeError as error:
                self._most_rows = halved(size, error)
        return torch.cat(logits)


def _stems(encoded: Encoded) -> list[tuple[int, ...]]:
    return sorted({tuple(option[:-1]) for option in encoded.options})
