"""transformers models, from a checkpoint or from memory. torch is imported only to run one."""

import gc
from abc import abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError, require_extra, unknown
from howsure.core.model import Batch, Inputs, Model
from howsure.core.task import Task, digest
from howsure.models.checkpoint import Checkpoint

_VERSION = 1
"""Raise this when a change to tokenizing or decoding can change an output."""
_DTYPES = ("float32", "float16", "bfloat16")
_CLASSIFIER = ("ForSequenceClassification", "SEQ_CLS")
_READER = ("ForQuestionAnswering", "ForQuestionAnsweringSimple", "QUESTION_ANS")


@dataclass(frozen=True, kw_only=True)
class Compute:
    """How to run a transformers model. None leaves the choice to howsure."""

    device: str | None = None
    dtype: str | None = None
    batch_size: int | None = None
    max_length: int | None = None

    def __post_init__(self) -> None:
        if self.dtype is not None and self.dtype not in _DTYPES:
            raise unknown("--dtype", self.dtype, _DTYPES)
        if self.batch_size is not None and self.batch_size < 1:
            raise HowsureError(f"--batch-size is {self.batch_size}; give 1 or more")
        if self.max_length is not None and self.max_length < 16:
            raise HowsureError(f"--max-length is {self.max_length}; give 16 or more")


class Transformer(Model):
    """What the two sources of a model share: the check of its head, and running it."""

    compute: Compute

    @abstractmethod
    def heads(self) -> list[str]:
        """Class names that say which head the model has."""

    @abstractmethod
    def class_names(self) -> tuple[str, ...]: ...

    def check(self, task: Task, inputs: int) -> None:
        spans = task.ability in ("extract", "answer")
        wanted = "a span-extraction model" if spans else "a sequence classifier"
        heads = self.heads()
        if heads and not any(head.endswith(_READER if spans else _CLASSIFIER) for head in heads):
            raise HowsureError(
                f"{task.name} needs {wanted}, and {self.name} is a {heads[0]}; "
                "use a checkpoint that was fine-tuned for the task"
            )
        if inputs > 2 or (spans and inputs != 2):
            takes = "a question and a passage" if spans else "one text or two"
            raise HowsureError(f"{self.name} takes {takes}, and {task.name} has {inputs} inputs")
        outputs = len(self.class_names())
        if task.ability == "regress" and outputs != 1:
            raise HowsureError(
                f"{task.name} needs a model with one numeric output, and {self.name} has "
                f"{outputs} classes; use a regression checkpoint"
            )
        if task.ability == "classify" and outputs == 1:
            raise HowsureError(
                f"{task.name} needs a classifier, and {self.name} has one numeric output; "
                "use a checkpoint with a class for each label"
            )

    def _run(
        self, model: Any, tokenizer: Any, task: Task, requests: Sequence[Inputs]
    ) -> Generator[Batch]:
        from howsure.models.classifying import classify
        from howsure.models.encoder import Encoder
        from howsure.models.extracting import extract

        encoder = Encoder(model, tokenizer, self.compute.batch_size, self.compute.max_length)
        if task.ability in ("extract", "answer"):
            return extract(encoder, requests)
        return classify(encoder, requests, self.class_names())


class SavedModel(Transformer):
    """A checkpoint, loaded when the first output is needed."""

    def __init__(self, name: str, compute: Compute) -> None:
        require_extra("hf", "hf: models")
        self.name, self.compute = name, compute
        self.checkpoint = Checkpoint.find(name)
        self._loaded: tuple[Any, Any] | None = None

    def identity(self) -> dict[str, Any]:
        return {
            "spec": f"hf:{self.checkpoint.source}",
            "revision": self.checkpoint.revision,
            "base": self.checkpoint.base.source if self.checkpoint.adapter else None,
            "dtype": self.compute.dtype or "float32",
            "max_length": self.compute.max_length,
        }

    def fingerprint(self) -> str:
        dtype = self.identity()["dtype"]
        return digest([_VERSION, self.checkpoint.fingerprint, dtype, self.compute.max_length])

    def heads(self) -> list[str]:
        return self.checkpoint.heads

    def class_names(self) -> tuple[str, ...]:
        return self.checkpoint.class_names

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        from howsure.models.loading import load

        if self._loaded is None:
            dtype = self.identity()["dtype"]
            self._loaded = load(self.checkpoint, task.ability, self.compute.device, dtype)
        for batch in self._run(*self._loaded, task, requests):
            self.checkpoint.check_unchanged()
            yield batch

    def release(self) -> None:
        if self._loaded is not None:
            self._loaded = None
            gc.collect()  # modules refer to each other, and the next model needs the memory


class LiveModel(Transformer):
    """A model that its owner is training. It is left as it was found."""

    def __init__(
        self, model: Any, tokenizer: Any, name: str, version: str | None, compute: Compute
    ) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.name, self.version, self.compute = name, version, compute

    def identity(self) -> dict[str, Any]:
        return {
            "spec": f"memory:{type(self.model).__name__}",
            "version": self.version,
            "dtype": str(next(self.model.parameters()).dtype).removeprefix("torch."),
            "max_length": self.compute.max_length,
        }

    def fingerprint(self) -> str | None:
        return None if self.version is None else digest([_VERSION, self.identity()])

    def _inner(self) -> list[Any]:
        """The transformers models within any wrappers: PEFT, torch.compile, data parallel."""
        return [part for part in self.model.modules() if "config" in vars(part)]

    def heads(self) -> list[str]:
        # Only transformers' own classes say what they are; a user's own module is trusted.
        kinds = [type(part) for part in self._inner()[:1]]
        return [kind.__name__ for kind in kinds if kind.__module__.startswith("transformers.")]

    def class_names(self) -> tuple[str, ...]:
        names = self._inner()[0].config.id2label
        return tuple(str(names[key]) for key in sorted(names, key=int))

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        from howsure.models.borrowing import borrowed

        with borrowed(self.model):
            yield from self._run(self.model, self.tokenizer, task, requests)


def hf(
    model: Any,
    tokenizer: Any,
    *,
    name: str = "model",
    version: str | None = None,
    batch_size: int | None = None,
    max_length: int | None = None,
) -> Model:
    """A transformers model that is already in memory, as in a training loop.

    It runs on its own device and in its own dtype. Afterwards each of its modules has its training
    mode back, and the random state of Python, NumPy and torch is as it was. Its outputs are reused
    only under a `version`, which must change whenever its weights do.
    """
    compute = Compute(batch_size=batch_size, max_length=max_length)
    live = LiveModel(model, tokenizer, name, version, compute)
    if not (hasattr(model, "modules") and live._inner() and callable(tokenizer)):
        raise HowsureError(
            'howsure.hf takes a loaded model and its tokenizer; for a name, pass model="hf:NAME"'
        )
    return live
