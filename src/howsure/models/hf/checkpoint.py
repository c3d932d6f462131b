"""A transformers checkpoint: its location, configuration and fingerprint. No torch is imported."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from howsure.core.errors import HowsureError, cause
from howsure.core.values import digest
from howsure.io import hub

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
_WEIGHTS, _ADAPTER_WEIGHTS = "model.safetensors", "adapter_model.safetensors"
_DTYPES = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
_HEADS = ("classifier", "score", "out_proj")
_TRAINING_FILES = ("optimizer", "scheduler", "rng_state", "scaler", "train", "eval", "all_results")
_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".jinja", ".spm", ".codes"}


@dataclass(frozen=True)
class Checkpoint:
    """A folder on disk, or one revision of a repository on the hub; or a GGUF file in either."""

    source: str
    folder: Path
    """For the hub, the revision's folder in the cache."""
    revision: str | None
    stamp: tuple[tuple[str, int, int], ...]
    """The names, sizes and times of a local folder's files when it was found."""
    gguf: str | None = None
    """The file's name in the folder."""

    @classmethod
    def find(cls, name: str) -> Self:
        """From a folder's path, or a hub name with perhaps `@revision`."""
        folder = Path(name).expanduser()
        if is_gguf(name) and not folder.is_dir():
            return cls._find_gguf(name)
        if folder.is_dir():
            if not ((folder / CONFIG).is_file() or (folder / ADAPTER_CONFIG).is_file()):
                if files := sorted(folder.glob("*.gguf")):
                    raise HowsureError(f"{name} holds GGUF files; name one, as hf:{files[0]}")
                raise HowsureError(
                    f"{name} holds no {CONFIG}; name the folder that save_pretrained wrote"
                )
            return cls(str(folder), folder, None, _stamp(folder))
        repository, _, revision = name.partition("@")
        try:
            try:
                config_file = hub.download(repository, CONFIG, revision or None)
            except hub.NotInRepositoryError:
                config_file = hub.download(repository, ADAPTER_CONFIG, revision or None)
        except HowsureError as error:
            raise HowsureError(
                f"hf:{name} is no folder, and cannot be fetched: {error}; check the name"
            ) from None
        return cls(repository, config_file.parent, config_file.parent.name, ())

    @classmethod
    def _find_gguf(cls, name: str) -> Self:
        """From a file's path, or `OWNER/REPOSITORY/FILE.gguf` with perhaps `@revision`."""
        if re.search(r"-\d{5}-of-\d{5}\.gguf", name):
            raise HowsureError(f"{name} is one part of a model; join them with llama-gguf-split")
        if (path := Path(name).expanduser()).is_file():
            return cls(str(path), path.parent, None, _stamp(path.parent, path.name), path.name)
        place, _, revision = name.partition("@")
        parts = place.split("/", 2)
        if len(parts) < 3 or name.startswith(("/", "~", ".")) or Path(parts[0]).is_dir():
            raise HowsureError(
                f"there is no file {name}; give its path, or OWNER/REPOSITORY/FILE.gguf on the hub"
            )
        try:
            path = hub.download("/".join(parts[:2]), parts[2], revision or None)
        except HowsureError as error:
            raise HowsureError(
                f"hf:{name} is no file, and cannot be fetched: {error}; check the name"
            ) from None
        return cls(place, path.parent, path.parents[parts[2].count("/")].name, (), path.name)

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker starts in another folder."""
        absolute = str(self.folder.absolute())
        source = str(Path(absolute, self.gguf or "")) if self.revision is None else self.source
        return {**vars(self), "base": self.base, "source": source, "folder": Path(absolute)}

    @property
    def location(self) -> dict[str, Any]:
        """As transformers' `from_pretrained` takes it. Code in a checkpoint is never run."""
        where = {"gguf_file": self.gguf} if self.gguf else {"revision": self.revision}
        name = str(self.folder) if self.gguf else self.source
        return {"pretrained_model_name_or_path": name, **where, "trust_remote_code": False}

    def file(self, name: str) -> Path | None:
        if self.gguf:  # it holds everything, and the files beside it may be another model's
            return None
        if (path := self.folder / name).is_file():
            return path
        if self.revision is None:
            return None
        try:
            return hub.download(self.source, name, self.revision)
        except hub.NotInRepositoryError:
            return None

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(path.read_bytes())) if (path := self.file(name)) else {}
        except (OSError, TypeError, ValueError) as error:
            raise HowsureError(f"cannot read {name} of {self.source}: {cause(error)}") from None

    @cached_property
    def adapter(self) -> dict[str, Any]:
        """The settings of a LoRA or other PEFT adapter; empty for a whole model."""
        return self._json(ADAPTER_CONFIG)

    @cached_property
    def base(self) -> "Checkpoint":
        """The whole model: this one, or the one that this adapter was trained on."""
        if not self.adapter:
            return self
        name, revision = self.adapter.get("base_model_name_or_path"), self.adapter.get("revision")
        if not name:
            raise HowsureError(
                f"the adapter {self.source} names no base model; "
                f"set base_model_name_or_path in its {ADAPTER_CONFIG}"
            )
        try:
            return Checkpoint.find(f"{name}@{revision}" if revision else name)
        except HowsureError as error:
            raise HowsureError(f"the base model of the adapter {self.source}: {error}") from None

    @cached_property
    def config(self) -> dict[str, Any]:
        return self._json(CONFIG) or self.base._json(CONFIG)

    @property
    def heads(self) -> list[str]:
        """The model's class names, or an adapter's task type."""
        task = "CAUSAL_LM" if self.gguf else self.adapter.get("task_type")
        return [task] if task else list(self.config.get("architectures") or [])

    @property
    def declared_dtype(self) -> str | None:
        configs = self.config, self.config.get("text_config") or {}
        said = (config.get(key) for config in configs for key in ("dtype", "torch_dtype"))
        return next(filter(None, said), None)

    @cached_property
    def stored_dtype(self) -> str | None:
        """That of most of the weights in its first file, which is fetched."""
        files = self.base._json(f"{_WEIGHTS}.index.json").get("weight_map", {}).values()
        path = self.base.file(min(files, default=_WEIGHTS))
        stored = Counter(_DTYPES.get(dtype) for dtype, _ in _header(path).values()) if path else {}
        return max(filter(None, stored), key=stored.__getitem__, default=None)

    @cached_property
    def chat_template(self) -> str | None:
        """That of a multimodal checkpoint's processor, which its tokenizer may lack."""
        return self._json("chat_template.json").get("chat_template")

    @cached_property
    def adapter_shapes(self) -> dict[str, list[int]]:
        if (path := self.file(_ADAPTER_WEIGHTS)) is None:
            raise HowsureError(f"the adapter {self.source} has no {_ADAPTER_WEIGHTS}")
        return {key: shape for key, (_, shape) in _header(path).items()}

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        id2label = {int(i): str(name) for i, name in (self.config.get("id2label") or {}).items()}
        size = len(id2label) or self.config.get("num_labels") or self.config.get("_num_labels") or 2
        for key, shape in self.adapter_shapes.items() if self.adapter else ():
            # An adapter saves its own head, whose size the base model's config does not know.
            if key.endswith(tuple(f".{head}.weight" for head in _HEADS)):
                size = shape[0]
        if len(id2label) != size:
            id2label = {}
        return tuple(id2label.get(i, f"LABEL_{i}") for i in range(size))

    @cached_property
    def fingerprint(self) -> str:
        """The hub revision, or the contents of the weights, adapter, tokenizer and config."""
        contents: object = [self.source, self.revision]
        if self.revision is None:
            contents = {name: _file_hash(self.folder / name) for name, _, _ in self.stamp}
        return digest([contents, self.base.fingerprint] if self.adapter else contents)

    def check_unchanged(self) -> None:
        """Refuse to go on if training has written to the folder since it was fingerprinted."""
        for checkpoint in (self, self.base):
            is_local = checkpoint.revision is None
            if is_local and _stamp(checkpoint.folder, checkpoint.gguf) != checkpoint.stamp:
                raise HowsureError(
                    f"{checkpoint.source} changed while it was being evaluated; "
                    "run again when it is no longer being written"
                )


def is_gguf(name: str) -> bool:
    return bool(re.search(r"\.gguf(@[^/]*)?$", name, re.IGNORECASE))


def _header(path: Path) -> dict[str, tuple[str, list[int]]]:
    """The dtype and shape of each weight in a safetensors file."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as weights:
            parts = {key: weights.get_slice(key) for key in weights.keys()}  # noqa: SIM118
            return {key: (part.get_dtype(), part.get_shape()) for key, part in parts.items()}
    except SafetensorError as error:
        raise HowsureError(f"cannot read {path}: {cause(error)}") from None


def _stamp(folder: Path, only: str | None = None) -> tuple[tuple[str, int, int], ...]:
    own = (
        path
        for path in folder.glob("*")
        if path.suffix in _MODEL_SUFFIXES and not path.name.startswith(_TRAINING_FILES)
    )
    files = {p.name: p.stat() for p in ([folder / only] if only else sorted(own)) if p.is_file()}
    return tuple((name, stat.st_size, stat.st_ctime_ns) for name, stat in files.items())


def _file_hash(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise HowsureError(f"cannot read {path}: {cause(error)}") from None
