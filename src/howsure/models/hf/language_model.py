"""A causal or encoder-decoder transformers model as a language model."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from howsure.core.errors import HowsureError
from howsure.core.language import Decoding, LanguageModel, LogLikelihood, Request
from howsure.core.model import Batch, Failure
from howsure.models.fingerprints import with_setting
from howsure.models.hf.chat_template import teaches_tools
from howsure.models.hf.tokenization import PromptTokenizer, context_limit
from howsure.models.hf.verbatim import VerbatimTokenizer
from howsure.models.hf.windows import Windows, WindowsFor, rolling_windows, usual_windows
from howsure.models.hf.wrappers import unwrapped

if TYPE_CHECKING:
    from howsure.models.hf.decoder import Decoder
    from howsure.models.hf.models import Transformer
    from howsure.parallel.dask_cluster import Cluster


@dataclass
class LocalModel(LanguageModel):
    """The `hf:` language model. Modules that need torch are imported only to run it."""

    source: "Transformer"
    chat: bool | None

    def __post_init__(self) -> None:
        self.name = self.source.name

    def identity(self) -> dict[str, Any]:
        return {**self.source.identity(), "chat": self.chat}

    def fingerprint(self) -> str | None:
        return with_setting(self.source.fingerprint(), self.chat)

    def lending_scope(self) -> str | None:
        return self.source.lending_scope()

    def _tokenizer(
        self, config: Any, tokenizer: Any, *, generating: bool, verbatim: bool = False
    ) -> PromptTokenizer:
        """By default the chat template is used to generate and for messages, and not otherwise."""
        chat = bool(generating and tokenizer.chat_template) if self.chat is None else self.chat
        limit = context_limit(config, tokenizer, self.source.options.max_length)
        for_messages = bool(tokenizer.chat_template) and self.chat is not False
        kind = VerbatimTokenizer if verbatim else PromptTokenizer
        return kind(tokenizer, chat, limit, bool(config.is_encoder_decoder), for_messages)

    def run(
        self,
        work: Callable[["Decoder", PromptTokenizer], Generator[Batch]],
        *,
        generating: bool = False,
        verbatim: bool = False,
        many_steps: bool = False,
    ) -> Generator[Batch]:
        from howsure.models.hf.decoder import Decoder

        def run_loaded(model: Any, tokenizer: Any) -> Generator[Batch]:
            decoder = Decoder(model, tokenizer, self.source.options, many_steps=many_steps)
            prompts = self._tokenizer(
                unwrapped(model).config, tokenizer, generating=generating, verbatim=verbatim
            )
            return work(decoder, prompts)

        return self.source.running("generate", run_loaded)

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        from howsure.models.hf.generation import generate

        return self.run(
            lambda decoder, tokenizer: generate(decoder, tokenizer, requests, decoding),
            generating=True,
            verbatim=any(request.verbatim for request in requests),
            many_steps=decoding.max_tokens >= 32,
        )

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        from howsure.models.hf.loglikelihood import choose

        return self.run(
            lambda decoder, tokenizer: choose(decoder, tokenizer, requests),
            verbatim=any(request.verbatim for request in requests),
        )

    def score(self, requests: Sequence[Request]) -> Generator[Batch]:
        return self.choose(requests)

    def loglikelihood(self, context: str, continuation: str) -> LogLikelihood:
        [[(_, output)]] = self.score([Request(text=context, continuations=[continuation])])
        if isinstance(output, Failure):
            raise HowsureError(output.reason)
        return LogLikelihood(output["logprobs"][0], output["greedy"][0])

    def plain_tokenizer(self) -> PromptTokenizer:
        return self._tokenizer(*self.source.config_and_tokenizer(), generating=False)

    def chats(self) -> bool:
        if self.chat is not None:
            return self.chat
        return self._tokenizer(*self.source.config_and_tokenizer(), generating=True).chat

    def takes_tools(self) -> bool:
        prompts = self._tokenizer(*self.source.config_and_tokenizer(), generating=True)
        return prompts.chat and teaches_tools(prompts.tokenizer, partial(prompts.reply, chat=True))

    def context_length(self) -> int | None:
        tokenizer = self._tokenizer(*self.source.config_and_tokenizer(), generating=True)
        return None if tokenizer.seq2seq else tokenizer.limit

    def check_text_loss(self) -> None:
        if self.source.is_seq2seq():
            super().check_text_loss()

    def text_loss(self, texts: Sequence[str], stride: int | None) -> Generator[Batch]:
        return self._loss(texts, lambda prompts: self.windows(prompts, stride))

    def rolling_loss(self, texts: Sequence[str]) -> Generator[Batch]:
        return self._loss(texts, rolling_windows)

    def _loss(self, texts: Sequence[str], windows: WindowsFor) -> Generator[Batch]:
        from howsure.models.hf.text_loss import text_loss

        return self.run(lambda decoder, prompts: text_loss(decoder, texts, windows(prompts)))

    def windows(self, prompts: PromptTokenizer, stride: int | None) -> Windows:
        return usual_windows(prompts, self.source.options.max_length, stride)

    def preview(self, requests: Sequence[Request], decoding: Decoding | None) -> dict[str, Any]:
        decoding = None if requests[0].continuations else decoding
        tokenizer = self._tokenizer(
            *self.source.config_and_tokenizer(),
            generating=bool(decoding),
            verbatim=requests[0].verbatim,
        )
        reserve = decoding.max_tokens if decoding else 0
        encoded = [tokenizer.encode(request, reserve) for request in requests]
        tokens = sum(len(request.context) for request in encoded)
        return {"prompt": encoded[0].record["prompt"], "prompt_tokens": tokens, "exact": True}

    def move_to(self, workers: "Cluster") -> None:
        self.source.move_to(workers)

    def release(self) -> None:
        self.source.release()
