"""Tokenization of verbatim requests, by the rules of lm-evaluation-harness's `hf` model."""

from collections.abc import Sequence
from dataclasses import dataclass

from howsure.core.errors import HowsureError, cause, quoted
from howsure.core.language import Request, before_stops
from howsure.core.model import Output
from howsure.models.hf.tokenization import Encoded, PromptTokenizer, start_token


@dataclass(frozen=True)
class VerbatimTokenizer(PromptTokenizer):
    def chats(self, request: Request) -> bool:
        return bool(request.messages)

    def text(self, request: Request) -> str:
        """A last turn of the assistant's is continued. A template may refuse a system turn."""
        from jinja2 import TemplateError

        if not request.messages:
            return request.as_text()
        self._check_template()
        messages = request.as_messages()
        begun = messages[-1]["role"] == "assistant"
        for turns in (messages, [turn for turn in messages if turn["role"] != "system"]):
            try:
                text = self.tokenizer.apply_chat_template(
                    turns,
                    tokenize=False,
                    add_generation_prompt=not begun,
                    continue_final_message=begun,
                )
                return str(text)
            except (TemplateError, ValueError) as error:
                refusal = cause(error)
        raise HowsureError(f"the model's chat template refuses the prompt: {refusal}")

    def encode(self, request: Request, reserve: int) -> Encoded:
        """What does not fit is cut from the start."""
        if request.continuations:
            return self.for_scoring(request)[0]
        room = self.limit - (0 if self.seq2seq else reserve)
        if room < 1:
            raise HowsureError(
                f"the task allows replies of {reserve:,} tokens, and the model has room for "
                f"{self.limit:,} in all; pass a lower --max-tokens"
            )
        text = self.text(request)
        context = self.tokens(text) or [start_token(self.tokenizer)]
        return self._fitted(context, [], room, self._record(request, text))

    def for_scoring(self, request: Request) -> list[Encoded]:
        """Each continuation keeps as much of the context as fits beside it."""
        text = self.text(request)
        record = self._record(request, text)
        context, options = self._pairs(text, request.continuations)
        for continuation, option in zip(request.continuations, options, strict=True):
            if not 0 < len(option) <= self.limit:
                raise HowsureError(
                    f"the continuation {quoted(continuation)} adds {len(option):,} tokens to its "
                    f"prompt, and from 1 to {self.limit:,} can be scored; mend the task's document"
                )
        rooms = [self.limit if self.seq2seq else self.limit + 1 - len(option) for option in options]
        if len(context) <= min(rooms):
            return [Encoded(context, options, record)]
        pairs = zip(options, rooms, strict=True)
        return [self._fitted(context, [option], room, record) for option, room in pairs]

    def cut_reply(
        self, tokens: Sequence[int], encoded: Encoded, stops: Sequence[str]
    ) -> tuple[str, bool]:
        """A special token may be a stop string, though the reply is written without it."""
        written = self.tokenizer.decode(tokens)
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return before_stops(text, stops), any(stop in written for stop in stops)

    def tokens(self, text: str) -> list[int]:
        return self._with_special([text])[0]

    def _with_special(self, texts: list[str]) -> list[list[int]]:
        """With the tokenizer's special tokens, unless the texts start as those would."""
        has_start = texts[0].startswith(self.tokenizer.decode(start_token(self.tokenizer)))
        return self._tokens(texts, special=self.seq2seq or not has_start)

    def _tokens(self, texts: list[str], *, special: bool) -> list[list[int]]:
        return list(self.tokenizer(texts, add_special_tokens=special, verbose=False)["input_ids"])

    def _pairs(self, text: str, endings: Sequence[str]) -> tuple[list[int], list[list[int]]]:
        """White space at the end of a context is scored with the continuation."""
        start, bare = start_token(self.tokenizer), text.rstrip()
        if not text:
            options = self._tokens(list(endings), special=False)
            return [start], [ids[1:] if ids[:1] == [start] else ids for ids in options]
        if self.seq2seq:
            spaced = [text[len(bare) :] + ending for ending in endings]
            return self.tokens(bare), self._tokens(spaced, special=False)
        context, *wholes = self._with_special([bare, *(text + ending for ending in endings)])
        return context or [start], [whole[len(context) :] for whole in wholes]

    def _record(self, request: Request, text: str) -> Output:
        record: Output = {"prompt": text, "chat": self.chats(request)}
        is_bare = text and not request.messages  # an empty context has no template there either
        if is_bare and self.tokenizer.chat_template and self.chat_for_messages:
            record["unused_template"] = True
        return record

    @staticmethod
    def _fitted(context: list[int], options: list[list[int]], room: int, record: Output) -> Encoded:
        cut = {"truncated": True} if len(context) > room else {}
        return Encoded(context[-room:], options, record | cut)
