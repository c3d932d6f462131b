"""Loading a checkpoint's weights and tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from functools import lru_cache
from io import StringIO
from typing import Any

import torch
import transformers

from howsure.core.errors import HowsureError, cause, listing
from howsure.models.hf.checkpoint import Checkpoint
from howsure.models.hf.devices import device_map
from howsure.models.hf.failures import is_out_of_memory


def load(
    checkpoint: Checkpoint,
    head: str,
    device: str | None,
    dtype: str,
    tokenizer: Checkpoint | None = None,
) -> tuple[Any, Any]:
    """The model, ready to evaluate, and its tokenizer."""
    place = device_map(device, may_spread=head == "generate")
    with _loading(checkpoint):
        model = _weights(checkpoint, head, {"dtype": getattr(torch, dtype), **place})
    return model.eval(), load_tokenizer(tokenizer or checkpoint)


def load_config(checkpoint: Checkpoint) -> Any:
    with _loading(checkpoint):
        return _read(transformers.AutoConfig, checkpoint.base)


def _read(auto: Any, checkpoint: Checkpoint) -> Any:
    if checkpoint.gguf:
        return _from_gguf(auto, checkpoint)
    return auto.from_pretrained(**checkpoint.location)


@lru_cache(maxsize=16)
def _from_gguf(auto: Any, checkpoint: Checkpoint) -> Any:
    """Each reading of its header takes seconds."""
    return auto.from_pretrained(**checkpoint.location)


def _weights(checkpoint: Checkpoint, head: str, settings: dict[str, Any]) -> Any:
    auto = transformers.AutoModelForQuestionAnswering
    if head in ("classifier", "regression", "multilabel"):
        auto = transformers.AutoModelForSequenceClassification
        settings["id2label"] = dict(enumerate(checkpoint.class_names))
    elif head == "token":
        auto = transformers.AutoModelForTokenClassification
        settings["id2label"] = dict(enumerate(checkpoint.class_names))
    elif head == "embed":
        auto = transformers.AutoModel
    elif head == "generate":
        auto = _generator(checkpoint)
    if checkpoint.base.gguf:
        settings["config"] = load_config(checkpoint)
        if hasattr(transformers, "GgufConfig"):  # or it would fetch kernels, and run them
            settings["quantization_config"] = transformers.GgufConfig(dequantize=True)
    where = checkpoint.base.location
    model, report = auto.from_pretrained(
        where.pop("pretrained_model_name_or_path"),
        **where,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **settings,
    )
    places = set(getattr(model, "hf_device_map", {}).values())
    if "max_memory" in settings and places & {"cpu", "disk"}:
        raise _too_large(checkpoint)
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


def _generator(checkpoint: Checkpoint) -> Any:
    """A multimodal checkpoint is loaded whole, as its weights are named for that."""
    if checkpoint.config.get("is_encoder_decoder"):
        return transformers.AutoModelForSeq2SeqLM
    auto = transformers.models.auto.modeling_auto
    kind = checkpoint.config.get("model_type")
    has_images = kind in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    if has_images and kind not in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _too_large(checkpoint: Checkpoint) -> HowsureError:
    return HowsureError(
        f"{checkpoint.source} does not fit in memory; try --dtype bfloat16, more GPUs with "
        "--device auto, or a server with openai:"
    )


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    owner = checkpoint if checkpoint.file("tokenizer_config.json") else checkpoint.base
    with _loading(owner):
        tokenizer = _read(transformers.AutoTokenizer, owner)
    if not tokenizer.chat_template and "vision_config" in owner.config:
        tokenizer.chat_template = owner.chat_template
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
        # Its reader of GGUF files draws a progress bar whatever it is told.
        with redirect_stderr(StringIO()) if checkpoint.base.gguf else nullcontext():
            yield
    except HowsureError:
        raise
    except Exception as error:
        spills = "offload_folder" in str(error)
        if spills or (isinstance(error, RuntimeError) and is_out_of_memory(error)):
            raise _too_large(checkpoint) from None
        is_cut = checkpoint.gguf and isinstance(error, IndexError | ValueError)
        mend = "; check that the file is whole" if is_cut else ""
        raise HowsureError(f"cannot load {checkpoint.source}: {cause(error)}{mend}") from error
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()
