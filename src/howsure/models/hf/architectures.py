"""Which architectures can share a prefix, and how far back each of their layers sees."""

from typing import Any

_NO_WINDOW = {
    *("cohere", "gemma", "glm4_moe", "gpt2", "gpt_neox", "granite", "granitemoe", "llama"),
    *("olmo2", "olmoe", "phi", "qwen3_vl_text"),
}
_ONE_WINDOW = {"ministral3", "mistral", "mixtral", "phi3", "qwen3_moe", "starcoder2"}
_WINDOW_BY_LAYER = {
    *("cohere2", "gemma2", "gemma3_text", "gpt_oss", "ministral", "olmo3", "qwen2"),
    *("qwen2_5_vl_text", "qwen2_moe", "qwen3", "smollm3"),
}
ARCHITECTURES = frozenset(_NO_WINDOW | _ONE_WINDOW | _WINDOW_BY_LAYER)
"""The tests compare each with the model's own attention."""
MULTIMODAL = frozenset({"gemma3", "llava", "mistral3", "qwen2_5_vl", "qwen3_vl"})
"""Those that hand text to their decoder as it is. Some others let a prompt see its own future."""
READS_PADDING = frozenset({"recurrent_gemma", "rwkv", "xlstm"})
"""Their state takes in padding on the left, whatever the mask says."""
_OTHER_ATTENTION = ("reorder_and_upcast_attn", "use_bidirectional_attention")


def can_share(config: Any) -> bool:
    text = config.get_text_config()
    is_known = text.model_type in ARCHITECTURES and (
        text is config or config.model_type in MULTIMODAL
    )
    is_usual = not any(getattr(text, setting, False) for setting in _OTHER_ATTENTION)
    return is_known and is_usual and getattr(text, "is_causal", True)


def window_of(config: Any, layer: int) -> int | None:
    """How many tokens a position sees, itself among them. None for all that came before."""
    slides = config.model_type in _ONE_WINDOW or (
        config.model_type in _WINDOW_BY_LAYER and config.layer_types[layer] == "sliding_attention"
    )
    return config.sliding_window if slides else None


def longest_in_company(config: Any) -> float:
    """LongRoPE rescales a whole pass once one position is past this, so such a row goes alone."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") != "longrope":
        return float("inf")
    return int(rope["original_max_position_embeddings"])


def cache_bytes(config: Any, itemsize: int) -> int:
    """About what one token's keys and values take. Keys are held in float32."""
    if not (heads := getattr(config, "num_attention_heads", None)):
        return 1
    size = getattr(config, "head_dim", None) or config.hidden_size // heads
    held = getattr(config, "num_key_value_heads", None) or heads
    return int(config.num_hidden_layers * held * size * (4 + itemsize))
