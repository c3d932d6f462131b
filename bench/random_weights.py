"""Models of a real size with random weights, which need no download."""


def _built(kind, **settings):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()


def random_gemma(vocabulary):
    """Twelve of Gemma 3 270M's eighteen layers, with half its window."""
    return _built(
        "gemma3_text",
        vocab_size=vocabulary,
        hidden_size=640,
        intermediate_size=2048,
        num_hidden_layers=12,
        num_attention_heads=4,
        num_key_value_heads=1,
        head_dim=256,
        sliding_window=256,
    )


def random_llama(vocabulary):
    """In the shape of SmolLM2-135M."""
    return _built(
        "llama",
        vocab_size=vocabulary,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
