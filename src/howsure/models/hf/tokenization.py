"""Tokenization of requests for a local model: with the chat template or without, and cut to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from howsure.core.errors import HowsureError, cause
from howsure.core.language import Request, until_stop
from howsure.core.model import Output
from howsure.core.thinking import is_mark, opening_think_tag
from howsure.core.tool_calls import Tool
from howsure.models.hf.chat_template import parsed_reply, rendered
from howsure.models.hf.shared_prefixes import common_length


@dataclass(frozen=True)
class Encoded:
    context: list[int]
    options: list[list[int]]
    """The tokens that each choice adds."""
    record: Output
    """What the output says of how the request was put."""
    tools: Sequence[Tool] = ()


@dataclass(frozen=True)
class PromptTokenizer:
    tokenizer: Any
    chat: bool
    limit: int
    seq2seq: bool
    chat_for_messages: bool = False

    def chats(self, request: Request) -> bool:
        """Verbatim text never gets the chat template."""
        if (request.messages or request.tools) and self.chat_for_messages:
            return True
        return self.chat and request.text is None

    def text(self, request: Request) -> str:
        if not self.chats(request):
            return request.as_text()
        self._check_template()
        try:
            return rendered(self.tokenizer, request.as_messages(), request.tools)
        except Exception as error:  # a template may raise anything, as some do at a system message
            raise HowsureError(
                f"the model's chat template refuses the prompt: {cause(error)}"
            ) from error

    def _check_template(self) -> None:
        if not self.tokenizer.chat_template:
            raise HowsureError("the model has no chat template; leave out --chat")

    def encode(self, request: Request, reserve: int) -> Encoded:
        """Drop whole examples, oldest first, until `reserve` more tokens fit; and only then cut."""
        room = self.limit - (0 if self.seq2seq else reserve)
        if room < 8:
            raise HowsureError(
                f"the model has room for {self.limit:,} tokens in all; lower --max-tokens"
            )
        shots = len(request.examples)
        while True:
            text = self.text(request)
            context, options = self._split(text, request)
            extra = 0 if self.seq2seq else max(map(len, options), default=1) - 1
            if len(context) + extra <= room or not request.examples:
                break
            request = request.without_first_example()
        record: Output = {"prompt": text, "chat": self.chats(request)}
        if len(request.examples) < shots:
            record["dropped_examples"] = shots - len(request.examples)
        if extra >= room:
            raise HowsureError(
                f"a continuation of {extra + 1:,} tokens does not fit the model's {self.limit:,}; "
                "shorten it, or use another model"
            )
        if len(context) + extra > room:
            context, record["truncated"] = context[-max(1, room - extra) :], True
        if self.tokenizer.chat_template and not self.chats(request) and request.text is None:
            record["unused_template"] = True
        return Encoded(context, options, record, request.tools)

    def for_scoring(self, request: Request) -> list[Encoded]:
        """The request's options in order, with the context that each is scored after."""
        return [self.encode(request, 0)]

    def may_stop(self, tokens: list[int], stops: Sequence[str]) -> bool:
        """Whether the last tokens hold a stop string. Reading all at each step is quadratic."""
        if not stops:
            return False
        tail = tokens[-max(len(stop.encode()) for stop in stops) - 2 :]
        texts = self.tokenizer.decode(tail), self.reply(tail, chat=False)
        return any(stop in text for stop in stops for text in texts)

    def cut_reply(
        self, tokens: Sequence[int], encoded: Encoded, stops: Sequence[str]
    ) -> tuple[str, bool]:
        """A reply's text up to its first stop string, and whether it has come to one."""
        opening = opening_think_tag(encoded.record["prompt"])
        return until_stop(opening + self.reply(tokens, chat=encoded.record["chat"]), stops)

    def tool_calls(self, tokens: Sequence[int], encoded: Encoded) -> Output:
        """Where the tokenizer says how to read them: a reply's calls, and its text without."""
        if not encoded.tools:
            return {}
        return parsed_reply(self.tokenizer, tokens, encoded.context, encoded.tools)

    def reply(self, tokens: Sequence[int], *, chat: bool) -> str:
        """A continuation is decoded after a word, or some tokenizers would drop its first space."""
        lead, start = ([], 0) if chat or self.seq2seq else self._lead
        return self._text([*lead, *tokens])[start:]

    @cached_property
    def _lead(self) -> tuple[list[int], int]:
        tokens = self._ids("a", special=False)
        return tokens, len(self._text(tokens))

    def _text(self, tokens: list[int]) -> str:
        # The clean-up would take the spaces out of code such as `a , b`.
        clean_up = None if self.seq2seq else False
        kept = [token for token in tokens if token not in self._hidden_ids]
        return str(self.tokenizer.decode(kept, clean_up_tokenization_spaces=clean_up))

    @cached_property
    def _hidden_ids(self) -> set[int]:
        """The special tokens, but for those that mark thinking."""
        added = (i for i, token in self.tokenizer.added_tokens_decoder.items() if token.special)
        special = {*self.tokenizer.all_special_ids, *added}
        return {i for i in special if not is_mark(self.tokenizer.convert_ids_to_tokens(i))}

    def _split(self, text: str, request: Request) -> tuple[list[int], list[list[int]]]:
        """Each choice is tokenized with its context. All are scored from the last token that they
        and the bare context share, so a token that spans the join is no one's advantage."""
        chat = self.chats(request)
        if self.seq2seq:
            endings = request.continuations or request.choices
            options = [self._ids(ending, special=False) for ending in endings]
            return self._ids(text, special=True), options
        gap = "" if chat else request.gap(text)
        endings = request.continuations or [gap + choice or " " for choice in request.choices]
        # A template, or a prompt's author, may have written the start token already.
        special = not (chat or text.startswith(self.tokenizer.bos_token or "\0"))
        whole = [self._ids(text + ending, special=special) for ending in endings]
        context = self._ids(text, special=special)
        shared = min([common_length([context, *whole]), *(len(ids) - 1 for ids in whole)])
        return context[:shared] or [start_token(self.tokenizer)], [ids[shared:] for ids in whole]

    def _ids(self, text: str, *, special: bool) -> list[int]:
        ids = list(self.tokenizer(text, add_special_tokens=special, verbose=False)["input_ids"])
        ends_in_eos = special and not self.seq2seq and ids[-1:] == [self.tokenizer.eos_token_id]
        return ids[:-1] if ends_in_eos and not text.endswith(self.tokenizer.eos_token) else ids


def context_limit(config: Any, tokenizer: Any, chosen: int | None) -> int:
    """The most tokens that the model takes at once."""
    fallback = tokenizer.model_max_length if tokenizer.model_max_length < 1 << 24 else 2048
    limit = getattr(config.get_text_config(), "max_position_embeddings", None) or fallback
    # Relative positions have no hard limit, so there the user's choice may be larger.
    return int(chosen if chosen and config.model_type == "t5" else min(limit, chosen or limit))


def start_token(tokenizer: Any) -> int:
    """The model's start token; or its end token, which parted documents in training."""
    for token in (tokenizer.bos_token_id, tokenizer.eos_token_id):
        if token is not None:
            return int(token)
    raise HowsureError("the tokenizer has neither a start nor an end token to begin a text with")
