"""Llama models as GGUF files, laid out as llama.cpp's converter lays them out."""

import json

import gguf
import transformers

from tests.models.hf.random_models import causal

_TURNED = {"attn_q": "num_attention_heads", "attn_k": "num_key_value_heads"}


def byte_llama(positions=128):
    """A tiny one, and a tokenizer of the kind that GGUF holds."""
    from tokenizers.pre_tokenizers import ByteLevel

    pieces = ["<|endoftext|>", *sorted(ByteLevel.alphabet()), "Ġc"]
    vocabulary = {piece: place for place, piece in enumerate(pieces)}
    words = transformers.GPT2Tokenizer(vocab=vocabulary, merges=[("Ġ", "c")])
    sizes = {"hidden_size": 32, "intermediate_size": 32, "vocab_size": len(words)}
    return causal(positions=positions, bos_token_id=0, eos_token_id=0, **sizes), words


def write_gguf(path, model, tokenizer, kind):
    """`kind` is that of every matrix: F32, Q8_0, Q4_0 and so on."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    _add_tokenizer(writer, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        name, weight = names.get_name(name, (".weight",)), parameter.detach().float().cpu().numpy()
        if heads := _TURNED.get(name.split(".")[-2]):  # llama.cpp turns neighbouring pairs
            halves = weight.reshape(getattr(config, heads), 2, -1, weight.shape[1])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        stored = gguf.GGMLQuantizationType[kind if weight.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(weight, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return f"hf:{path}"


def _add_tokenizer(writer, tokenizer):
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    special = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([3 if i in special else 1 for i in range(len(tokens))])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)
