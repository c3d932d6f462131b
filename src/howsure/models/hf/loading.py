"""Loading a checkpoint's weights and tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from howsure.core.errors import HowsureError, cause, listing
from howsure.models.hf.checkpoint import Checkpoint


def load(checkpoint: Checkpoint, head: str, device: str | None, dtype: str) -> tuple[Any, Any]:
    """The model, ready to evaluate, and its tokenizer. Code in a checkpoint is never run."""
    target = device_named(device)
    with _loading(checkpoint):
        model = _weights(checkpoint, head, getattr(torch, dtype))
        return model.to(target).eval(), _tokenizer(checkpoint)


def load_without_weights(checkpoint: Checkpoint) -> tuple[Any, Any]:
    base = checkpoint.base
    with _loading(checkpoint):
        config = transformers.AutoConfig.from_pretrained(
            base.source, revision=base.revision, trust_remote_code=False
        )
        return config, _tokenizer(checkpoint)


def device_named(name: str | None) -> torch.device:
    if name is None:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        return accelerator or torch.device("cpu")
    try:
        return torch.empty(1, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise HowsureError(
            f"--device {name} cannot be used ({cause(error)}); leave it out to have one chosen"
        ) from None


def _weights(checkpoint: Checkpoint, head: str, dtype: torch.dtype) -> Any:
    base = checkpoint.base
    settings: dict[str, Any] = {
        "revision": base.revision,
        "trust_remote_code": False,
        "dtype": dtype,
    }
    auto = transformers.AutoModelForQuestionAnswering
    if head in ("classifier", "regression"):
        auto = transformers.AutoModelForSequenceClassification
        settings["id2label"] = dict(enumerate(checkpoint.class_names))
    elif head == "embed":
        auto = transformers.AutoModel
    elif head == "generate":
        seq2seq = checkpoint.config.get("is_encoder_decoder")
        auto = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    model, report = auto.from_pretrained(
        base.source, output_loading_info=True, ignore_mismatched_sizes=True, **settings
    )
    untrained = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if checkpoint.adapter:
        from peft import PeftModel

        saved = {key.removeprefix("base_model.model.") for key in checkpoint.adapter_shapes}
        untrained -= saved
        model = PeftModel.from_pretrained(model, checkpoint.source, revision=checkpoint.revision)
    if head == "embed":
        untrained = {key for key in untrained if not key.startswith("pooler.")}
    if untrained:
        raise HowsureError(
            f"{checkpoint.source} has no trained weights for {listing(sorted(untrained), most=2)}, "
            "so its answers would be random; use a checkpoint that was saved with its head"
        )
    return model


def _tokenizer(checkpoint: Checkpoint) -> Any:
    owner = checkpoint if checkpoint.file("tokenizer_config.json") else checkpoint.base
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        owner.source, revision=owner.revision, trust_remote_code=False
    )
    # With no vocabulary file, transformers builds a tokenizer that reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise HowsureError(
            f"{owner.source} has no tokenizer; save one there with tokenizer.save_pretrained"
        )
    return tokenizer


@contextmanager
def _loading(checkpoint: Checkpoint) -> Iterator[None]:
    """Hold back transformers' report of unloaded weights, which `_weights` judges itself."""
    log = transformers.utils.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except HowsureError:
        raise
    except Exception as error:
        raise HowsureError(f"cannot load {checkpoint.source}: {cause(error)}") from error
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()
