"""transformers models, from a checkpoint or from memory. torch is imported only to run one."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

from howsure.core.classes import bare_id
from howsure.core.errors import HowsureError, listing, require_extra
from howsure.core.model import Batch, Inputs, Model
from howsure.core.tags import TAG, TAG_FORM
from howsure.core.task import Item, Task
from howsure.core.values import digest
from howsure.models.hf.weights import Weights
from howsure.models.hf.wrappers import unwrapped
from howsure.models.options import EVERY_GPU, HfOptions

if TYPE_CHECKING:
    from howsure.parallel.dask_cluster import Cluster

_VERSION = 2
"""Raise this when a change to tokenizing or decoding can change an output."""
_HALF = ("float16", "bfloat16")
_CLASSIFIER = ("ForSequenceClassification", "SEQ_CLS")
_GENERATOR = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "CAUSAL_LM", "SEQ_2_SEQ_LM")
_READER = ("ForQuestionAnswering", "ForQuestionAnsweringSimple", "QUESTION_ANS")
_TAGGER = ("ForTokenClassification", "TOKEN_CLS")
_WANTED = {"span": ("a span-extraction model", _READER), "token": ("a token classifier", _TAGGER)}


class Transformer(Model):
    """A transformers model, saved or in memory: the check of its head, and running it."""

    options: HfOptions

    @abstractmethod
    def heads(self) -> list[str]:
        """Class names that say which head the model has."""

    @abstractmethod
    def class_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def problem_type(self) -> str | None:
        """What its config says that a classifier was trained for."""

    def check(self, task: Task, item: Item) -> None:
        head, inputs = task.type.head, len(item.inputs)
        if task.in_words or head is None or task.type.has_own_requests:
            raise HowsureError(f"{task.name} needs a language model, and {self.name} is none")
        spans = head == "span"
        wanted, endings = _WANTED.get(head, ("a sequence classifier", _CLASSIFIER))
        heads = self.heads()
        if heads and not any(name.endswith(endings) for name in heads):
            raise HowsureError(
                f"{task.name} needs {wanted}, and {self.name} is a {heads[0]}; "
                "use a checkpoint that was fine-tuned for the task"
            )
        if head == "token":
            return self._check_tagger(task, item)
        if head == "multilabel" and self.problem_type() != "multi_label_classification":
            raise HowsureError(
                f"{task.name} has several labels an item, and {self.name} does not say that it was "
                'trained so; if it was, set problem_type to "multi_label_classification" in its '
                "config"
            )
        if not all(isinstance(value, str) for value in item.inputs):
            raise HowsureError(f"{self.name} takes texts, and {task.name} has other inputs")
        if inputs > 2 or (spans and inputs != 2):
            takes = "a question and a passage" if spans else "one text or two"
            raise HowsureError(f"{self.name} takes {takes}, and {task.name} has {inputs} inputs")
        outputs = len(self.class_names())
        if head == "regression" and outputs != 1:
            raise HowsureError(
                f"{task.name} needs a model with one numeric output, and {self.name} has "
                f"{outputs} classes; use a regression checkpoint"
            )
        if head == "classifier" and outputs == 1:
            raise HowsureError(
                f"{task.name} needs a classifier, and {self.name} has one numeric output; "
                "use a checkpoint with a class for each label"
            )
        return None

    def _check_tagger(self, task: Task, item: Item) -> None:
        if len(item.inputs) != 1 or not isinstance(item.inputs[0], str | list):
            raise HowsureError(
                f"{self.name} takes a text or a list of words, and {task.name} has other inputs"
            )
        strange = [name for name in self.class_names() if not TAG.fullmatch(name)]
        are_named_by_task = getattr(task.type, "numbered", ()) and isinstance(item.inputs[0], list)
        if strange and not (are_named_by_task and bare_id(strange[0]) is not None):
            raise HowsureError(
                f"{self.name} has the labels {listing(strange, most=3)}; in its config's id2label, "
                f"write {TAG_FORM}"
            )

    @property
    def generative(self) -> bool:
        return any(head.endswith(_GENERATOR) for head in self.heads())

    @property
    def _unshared(self) -> dict[str, bool]:
        """Part of the identity, or a check of sharing would be answered from the shared outputs."""
        return {} if self.options.sharing else {"sharing": False}

    def move_to(self, workers: "Cluster") -> None:
        """Get ready to run on a cluster."""

    @abstractmethod
    def is_seq2seq(self) -> bool: ...

    @abstractmethod
    def config_and_tokenizer(self) -> tuple[Any, Any]:
        """Without loading the weights."""

    @abstractmethod
    def running(self, head: str, work: Callable[[Any, Any], Generator[Batch]]) -> Generator[Batch]:
        """Do some work with the model and its tokenizer."""

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        from howsure.models.hf.classification import classify
        from howsure.models.hf.encoder import Encoder
        from howsure.models.hf.span_extraction import extract
        from howsure.models.hf.token_classification import tag

        def work(model: Any, tokenizer: Any) -> Generator[Batch]:
            encoder = Encoder(model, tokenizer, self.options.batch_size, self.options.max_length)
            if task.type.head == "span":
                return extract(encoder, requests)
            if task.type.head == "token":
                return tag(encoder, requests, self.class_names())
            multilabel = task.type.head == "multilabel"
            return classify(encoder, requests, self.class_names(), multilabel=multilabel)

        return self.running(str(task.type.head), work)


class SavedModel(Transformer):
    """A checkpoint, loaded when the first output is needed."""

    def __init__(self, name: str, options: HfOptions) -> None:
        require_extra("hf", "hf: models")
        self.name, self.options = name, options
        self.weights = Weights.of(name, options)
        self.checkpoint, self._tokenizer = self.weights.checkpoint, self.weights.tokenizer
        self._device_type: str | None = None

    def identity(self) -> dict[str, Any]:
        return {
            "spec": f"hf:{self.checkpoint.source}",
            "revision": self.checkpoint.revision,
            "base": self.checkpoint.base.source if self.checkpoint.adapter else None,
            "dtype": self._dtype,
            "max_length": self.options.max_length,
            **({"tokenizer": self._tokenizer.source} if self._tokenizer else {}),
            **self._unshared,
        }

    def fingerprint(self) -> str:
        parts = [_VERSION, self.checkpoint.fingerprint, self._dtype, self.options.max_length]
        tokenizer = [self._tokenizer.fingerprint] if self._tokenizer else []
        return digest([*parts, *tokenizer, *self._unshared.items()])

    def lending_scope(self) -> str:
        return ""

    def heads(self) -> list[str]:
        return self.checkpoint.heads

    def class_names(self) -> tuple[str, ...]:
        return self.checkpoint.class_names

    def problem_type(self) -> str | None:
        return self.checkpoint.config.get("problem_type")

    @property
    def _dtype(self) -> str:
        """float32, but for a language model on an accelerator, which keeps its checkpoint's.

        On a CPU, half precision moves log-probabilities, and only some processors are quick at it.
        """
        if not self._device_decides:
            return self.options.dtype or "float32"
        self._device_type = self._device_type or _device_type(self.options.device)
        return self._dtype_on(self._device_type)

    @property
    def _device_decides(self) -> bool:
        """Asking for the device imports torch, which a finished run is otherwise spared."""
        may_be_half = self.checkpoint.declared_dtype in (None, *_HALF) and not self.checkpoint.gguf
        return self.generative and may_be_half and not self.options.dtype

    def _dtype_on(self, device_type: str) -> str:
        if device_type == "cpu":
            return "float32"
        saved = self.checkpoint.declared_dtype or self.checkpoint.stored_dtype
        return saved if saved in _HALF else "float32"

    def move_to(self, workers: "Cluster") -> None:
        """Let the workers' device, and not this machine's, choose the dtype."""
        if not self._device_decides:
            return
        kinds = sorted(set(workers.ask_each(_device_type, self.options.device)))
        if len(set(map(self._dtype_on, kinds))) > 1:
            raise HowsureError(
                f"the workers have different devices ({listing(kinds)}), which would run "
                f"{self.name} in different dtypes; pass --dtype"
            )
        self._device_type = kinds[0]

    def is_seq2seq(self) -> bool:
        return bool(self.checkpoint.config.get("is_encoder_decoder"))

    def config_and_tokenizer(self) -> tuple[Any, Any]:
        from howsure.models.hf.loading import load_config, load_tokenizer

        return load_config(self.checkpoint), load_tokenizer(self._tokenizer or self.checkpoint)

    def running(self, head: str, work: Callable[[Any, Any], Generator[Batch]]) -> Generator[Batch]:
        for batch in work(*self.weights.loaded(head, self.options.device, self._dtype)):
            self.checkpoint.check_unchanged()
            yield batch

    def release(self) -> None:
        self.weights.release()


def _device_type(name: str | None) -> str:
    """A named device may be another machine's, so it is not looked for."""
    if name not in (None, EVERY_GPU):
        return str(name).partition(":")[0]
    from howsure.models.hf.devices import device_named

    return device_named(None).type


class LiveModel(Transformer):
    """A model in memory, as during training. It is left as it was found."""

    def __init__(
        self, model: Any, tokenizer: Any, name: str, version: str | None, options: HfOptions
    ) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.name, self.version, self.options = name, version, options

    def __reduce__(self) -> NoReturn:
        raise HowsureError(f"{self.name} is in this process's memory; save it, and pass hf:FOLDER")

    def identity(self) -> dict[str, Any]:
        return {
            "spec": f"memory:{type(self.model).__name__}",
            "version": self.version,
            "dtype": str(next(self.model.parameters()).dtype).removeprefix("torch."),
            "max_length": self.options.max_length,
            **self._unshared,
        }

    def fingerprint(self) -> str | None:
        return None if self.version is None else digest([_VERSION, self.identity()])

    def heads(self) -> list[str]:
        # Only transformers' own classes say what they are; a user's own module is trusted.
        cls = type(unwrapped(self.model))
        return [cls.__name__] if cls.__module__.startswith("transformers.") else []

    def class_names(self) -> tuple[str, ...]:
        names = unwrapped(self.model).config.id2label
        return tuple(str(names[key]) for key in sorted(names, key=int))

    def problem_type(self) -> str | None:
        return getattr(unwrapped(self.model).config, "problem_type", None)

    def is_seq2seq(self) -> bool:
        return bool(unwrapped(self.model).config.is_encoder_decoder)

    def config_and_tokenizer(self) -> tuple[Any, Any]:
        return unwrapped(self.model).config, self.tokenizer

    def running(self, head: str, work: Callable[[Any, Any], Generator[Batch]]) -> Generator[Batch]:
        """In evaluation mode; then each module's mode and the random state are restored."""
        modes = [(module, module.training) for module in self.model.modules()]
        try:
            with randomness_kept(self.model):
                self.model.eval()
                yield from work(self.model, self.tokenizer)
        finally:
            for module, mode in modes:  # parents come first, so a frozen child keeps its own mode
                module.train(mode)


@contextmanager
def randomness_kept(model: Any) -> Iterator[None]:
    """The random state of Python, NumPy and torch, also on the model's GPUs."""
    import torch

    from howsure.core.random_state import random_state_kept

    gpus = {p.device.index for p in model.parameters() if p.device.type == "cuda"}
    with random_state_kept(), torch.random.fork_rng(devices=sorted(gpus)):
        yield


def hf(
    model: Any,
    tokenizer: Any,
    *,
    name: str = "model",
    version: str | None = None,
    batch_size: int | None = None,
    max_length: int | None = None,
    sharing: bool = True,
) -> Model:
    """A transformers model that is already in memory, as in a training loop.

    It runs on its own device and in its own dtype. Afterwards each of its modules has its training
    mode back, and the random state of Python, NumPy and torch is as it was. Its outputs are reused
    only under a `version`, which must change whenever its weights do.
    """
    options = HfOptions(batch_size=batch_size, max_length=max_length, sharing=sharing)
    if not (hasattr(model, "modules") and unwrapped(model) is not None and callable(tokenizer)):
        raise HowsureError(
            'howsure.hf takes a loaded model and its tokenizer; for a name, pass model="hf:NAME"'
        )
    return LiveModel(model, tokenizer, name, version, options)
