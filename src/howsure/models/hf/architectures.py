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
    if getattr(config, "is_heterogeneous", False):  # as Gemma 4, whose layers differ in width
        return sum(_cached_numbers(layer) for layer in config.per_layer_config) * (4 + itemsize)
    layers = getattr(config, "num_hidden_layers", None) or 1
    return layers * _cached_numbers(config) * (4 + itemsize)


def _cached_numbers(layer: Any) -> int:
    """In a token's keys. 1 where the config does not say, as when there is no attention."""
    heads, held, size, width = (
        value if isinstance(value := getattr(layer, name, None), int) else 0
        for name in ("num_attention_heads", "num_key_value_heads", "head_dim", "hidden_size")
    )
    return max(1, (held or heads) * (size or width // max(1, heads)))
