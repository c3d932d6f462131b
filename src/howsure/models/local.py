"""A causal or encoder-decoder transformers model as a language model."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.model import Batch
from howsure.core.task import digest
from howsure.models.wording import Wording, context_limit

if TYPE_CHECKING:
    from howsure.models.decoder import Decoder
    from howsure.models.hf import Transformer


@dataclass
class LocalModel(LanguageModel):
    """Its modules need torch, and are imported only to run it."""

    source: "Transformer"
    chat: bool | None

    def __post_init__(self) -> None:
        self.name = self.source.name

    def identity(self) -> dict[str, Any]:
        return {**self.source.identity(), "chat": self.chat}

    def fingerprint(self) -> str | None:
        return (weights := self.source.fingerprint()) and digest([weights, self.chat])

    def _wording(self, config: Any, tokenizer: Any, *, generating: bool) -> Wording:
        """By default the chat template is used to generate, and not to score continuations."""
        chat = bool(generating and tokenizer.chat_template) if self.chat is None else self.chat
        limit = context_limit(config, tokenizer, self.source.compute.max_length)
        return Wording(tokenizer, chat, limit, bool(config.is_encoder_decoder))

    def _run(
        self, work: Callable[["Decoder", Wording], Generator[Batch]], *, generating: bool = False
    ) -> Generator[Batch]:
        from howsure.models.decoder import Decoder

        def start(model: Any, tokenizer: Any) -> Generator[Batch]:
            decoder = Decoder(model, tokenizer, self.source.compute.batch_size)
            return work(decoder, self._wording(decoder.config, tokenizer, generating=generating))

        return self.source.running("generate", start)

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        from howsure.models.generating import generate

        return self._run(
            lambda model, words: generate(model, words, requests, decoding), generating=True
        )

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        from howsure.models.continuing import choose

        return self._run(lambda model, words: choose(model, words, requests))

    def chats(self) -> bool:
        if self.chat is not None:
            return self.chat
        return self._wording(*self.source.config_and_tokenizer(), generating=True).chat

    def check_likelihood(self) -> None:
        if self.source.is_seq2seq():
            super().check_likelihood()

    def likelihood(self, texts: Sequence[str], stride: int | None) -> Generator[Batch]:
        from howsure.models.continuing import LONGEST_WINDOW, likelihood

        most = self.source.compute.max_length or LONGEST_WINDOW
        return self._run(
            lambda decoder, wording: likelihood(decoder, texts, min(wording.limit, most), stride)
        )

    def preview(
        self, requests: Sequence[Request], decoding: Decoding | None
    ) -> tuple[str, int, bool]:
        wording = self._wording(
            *self.source.config_and_tokenizer(), generating=decoding is not None
        )
        encoded = [
            wording.encode(request, decoding.max_tokens if decoding else 0) for request in requests
        ]
        return encoded[0].record["prompt"], sum(len(own.context) for own in encoded), True

    def release(self) -> None:
        self.source.release()
