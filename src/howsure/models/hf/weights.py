"""A checkpoint's loaded weights, which systems that differ only in other settings share."""

import gc
from dataclasses import dataclass
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from howsure.models.hf.checkpoint import Checkpoint
from howsure.models.options import HfOptions


@dataclass(eq=False)
class Weights:
    _in_use: ClassVar[WeakValueDictionary[object, Any]] = WeakValueDictionary()

    checkpoint: Checkpoint
    tokenizer: Checkpoint | None
    """Where that is another checkpoint's."""
    _loaded: tuple[Any, Any] | None = None
    _head: str = ""

    @classmethod
    def of(cls, name: str, options: HfOptions) -> Self:
        """One object for all models that would load the same, for as long as any of them lasts."""
        checkpoint = Checkpoint.find(name)
        tokenizer = Checkpoint.find(options.tokenizer) if options.tokenizer else None
        files = checkpoint, checkpoint.folder.absolute(), checkpoint.base, tokenizer
        key = *files, options.device, options.dtype
        weights: Self = cls._in_use.setdefault(key, cls(checkpoint, tokenizer))
        return weights

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def loaded(self, head: str, device: str | None, dtype: str) -> tuple[Any, Any]:
        """The model and its tokenizer."""
        from howsure.models.hf.loading import load

        if head != self._head:
            self.release()
        if self._loaded is None:
            self._loaded = load(self.checkpoint, head, device, dtype, self.tokenizer)
            self._head = head
        return self._loaded

    def release(self) -> None:
        if self._loaded is not None:
            self._loaded = None
            gc.collect()  # modules refer to each other, and the next model needs the memory
