"""A local model beside a baseline, so that each text's loss comes with their divergence."""

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from howsure.core.errors import HowsureError
from howsure.core.language import LanguageModel
from howsure.core.model import Batch, Failure
from howsure.core.values import digest
from howsure.models.hf.language_model import LocalModel
from howsure.models.hf.tokenization import PromptTokenizer
from howsure.models.hf.windows import WindowsFor, rolling_windows

if TYPE_CHECKING:
    from howsure.models.hf.decoder import Decoder
    from howsure.parallel.dask_cluster import Cluster

_FILLER = re.compile(r"\[PAD\d+\]")
"""What llama.cpp adds to a vocabulary, up to the size of the embeddings."""


@dataclass
class AgainstBaseline(LanguageModel):
    """Both are in memory at once, as a stored distribution would take a gigabyte for 5,000 tokens.

    The baseline's tokenizer splits the texts for both.
    """

    model: LocalModel
    baseline: LocalModel
    baseline_name: str

    def __post_init__(self) -> None:
        self.name = self.model.name

    def identity(self) -> dict[str, Any]:
        return {**self.model.identity(), "baseline": self.baseline.identity()}

    def fingerprint(self) -> str | None:
        both = [self.model.fingerprint(), self.baseline.fingerprint()]
        return digest(both) if all(both) else None

    def lending_scope(self) -> str | None:
        are_saved = self.model.lending_scope() == self.baseline.lending_scope() == ""
        return "" if are_saved else None

    def check_text_loss(self) -> None:
        self.model.check_text_loss()
        self.baseline.check_text_loss()
        if self.model is self.baseline:
            return
        ours, theirs = self.model.plain_tokenizer(), self.baseline.plain_tokenizer()
        if _vocabulary(ours) != _vocabulary(theirs):
            raise HowsureError(
                f"kl and top1_agreement need one vocabulary, and those of {self.name} and "
                f"{self.baseline_name} differ; compare them by --metric bits_per_byte"
            )
        self._check_windows(
            self.model.windows(ours, None).size, self.baseline.windows(theirs, None).size
        )

    def _check_windows(self, ours: int, theirs: int) -> None:
        if ours != theirs:
            raise HowsureError(
                f"{self.name} sees {ours:,} tokens at once, and {self.baseline_name} {theirs:,}; "
                f"for kl and top1_agreement, pass --max-length {min(ours, theirs)}"
            )

    def text_loss(self, texts: Sequence[str], stride: int | None) -> Generator[Batch]:
        own, usual = (partial(each.windows, stride=stride) for each in (self.model, self.baseline))
        return self._loss(texts, own, usual)

    def rolling_loss(self, texts: Sequence[str]) -> Generator[Batch]:
        return self._loss(texts, rolling_windows, rolling_windows)

    def _loss(self, texts: Sequence[str], own: WindowsFor, usual: WindowsFor) -> Generator[Batch]:
        from howsure.models.hf.text_loss import text_loss

        def with_baseline(theirs: "Decoder", prompts: PromptTokenizer) -> Generator[Batch]:
            windows = usual(prompts)

            def with_both(ours: "Decoder", own_prompts: PromptTokenizer) -> Generator[Batch]:
                self._check_windows(own(own_prompts).size, windows.size)
                return text_loss(ours, texts, windows, theirs)

            is_same = self.model is self.baseline
            return with_both(theirs, prompts) if is_same else self.model.run(with_both)

        # A model in memory that has no version is known only by its name.
        known_as = digest(self.baseline.fingerprint() or self.baseline_name)[:12]
        record = {"baseline": known_as}
        for batch in self.baseline.run(with_baseline):
            yield [(i, out if isinstance(out, Failure) else out | record) for i, out in batch]

    def move_to(self, workers: "Cluster") -> None:
        self.model.move_to(workers)
        self.baseline.move_to(workers)

    def release(self) -> None:
        self.model.release()
        self.baseline.release()


def _vocabulary(prompts: PromptTokenizer) -> dict[str, int]:
    return {k: v for k, v in prompts.tokenizer.get_vocab().items() if not _FILLER.fullmatch(k)}
