"""Twins of `/completions` in vLLM 0.36 and SGLang 1.0, made from their source, on a real model."""

import threading
from itertools import takewhile

import torch

from tests.servers import error


class Engine:
    """A script for the `server` fixture. Its prefix cache holds only the latest prompt."""

    def __init__(self, kind, model, tokenizer, limit=1024):
        self.kind, self.model, self.tokenizer, self.limit = kind, model, tokenizer, limit
        self.computed, self._cached, self._lock = 0, [], threading.Lock()

    def __call__(self, _, body):
        prompt = body["prompt"]
        prompts = [prompt] if isinstance(prompt, str) or isinstance(prompt[0], int) else prompt
        with self._lock:
            rows = [self.tokenizer(p)["input_ids"] if isinstance(p, str) else p for p in prompts]
            if refusal := self._refusal(body, rows):
                return error(400, refusal)
            choices = [self._choice(body, row) | {"index": i} for i, row in enumerate(rows)]
        read = sum(map(len, rows))
        usage = {"prompt_tokens": read, "completion_tokens": len(rows)}
        return 200, {"choices": choices, "usage": usage | {"total_tokens": read + len(rows)}}

    def _refusal(self, body, rows):
        if self.kind == "sglang" and body["max_tokens"] < 1:
            return "max_tokens must be positive"
        if not all(rows):
            return "The decoder prompt cannot be empty"
        if (longest := max(map(len, rows))) + 1 <= self.limit - 6 * (self.kind == "sglang"):
            return None
        if self.kind == "sglang":
            return f"The input ({longest} tokens) is longer than the model's context length."
        return f"This model's maximum context length is {self.limit} tokens."

    def _choice(self, body, row):
        # Neither reads its prefix cache for a prompt whose log-probabilities are asked for.
        same = takewhile(lambda pair: pair[0] == pair[1], zip(row, self._cached, strict=False))
        self.computed += len(row) - (0 if body.get("echo") else len(list(same)))
        self._cached = row
        with torch.no_grad():
            logprobs = self.model(torch.tensor([row])).logits[0].log_softmax(-1)
        tokens = [*row, int(logprobs[-1].argmax())]
        first = 0 if body.get("echo") else len(row)
        shown, tops = [], []
        for place in range(first, len(tokens)):
            before = logprobs[place - 1] if place else None
            shown.append(None if before is None else float(before[tokens[place]]))
            tops.append(None if before is None else self._top(before, tokens[place], body))
        fields = {
            "tokens": [self.tokenizer.decode(token) for token in tokens[first:]],
            "token_logprobs": shown,
            "top_logprobs": tops,
            "text_offset": [-1] * len(shown),
        }
        text = self.tokenizer.decode(tokens[first:])
        return {"text": text, "logprobs": fields, "finish_reason": "length"}

    def _top(self, logprobs, token, body):
        best = logprobs.topk(body["logprobs"]).indices.tolist()
        named = [token, *best] if self.kind == "vllm" else best
        return {self.tokenizer.decode(each): float(logprobs[each]) for each in named}
