"""llama.cpp as a contender, on a Llama of transformers whose matrices it gets as Q8_0."""

import time
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch

CONTEXT = 512


def _interleaved(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """transformers rotates a head's two halves against each other, and llama.cpp its neighbours."""
    return weight.view(heads, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def write_gguf(model: Any, path: Path) -> None:
    """With no tokenizer."""
    config = model.config
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    # A tied head is not among these, and llama.cpp ties it too.
    for name, parameter in model.named_parameters():
        layer = name.split(".")[-2]
        weight = _interleaved(parameter, heads[layer]) if layer in heads else parameter
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        data = gguf.quantize(weight.detach().numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    def __init__(self, path: Path, vocabulary: int) -> None:
        llama_cpp._logger.set_verbose(False)
        llama_cpp.llama_backend_init()
        self._vocabulary = vocabulary
        self._model = llama_cpp.llama_model_load_from_file(
            bytes(path), llama_cpp.llama_model_default_params()
        )
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.n_threads = CONTEXT, torch.get_num_threads()
        settings.n_threads_batch = settings.n_threads
        self._context = llama_cpp.llama_init_from_model(self._model, settings)

    def generate(self, prompt: list[int], count: int) -> tuple[list[int], list[float]]:
        """The greedy tokens, and the time at which each was known."""
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), True)
        tokens: list[int] = []
        times = []
        while len(tokens) < count:
            new = tokens[-1:] or prompt
            ids = (llama_cpp.llama_token * len(new))(*new)
            if llama_cpp.llama_decode(self._context, llama_cpp.llama_batch_get_one(ids, len(new))):
                raise RuntimeError("llama.cpp has failed to decode")
            logits = llama_cpp.llama_get_logits_ith(self._context, -1)
            tokens.append(int(np.ctypeslib.as_array(logits, (self._vocabulary,)).argmax()))
            times.append(time.perf_counter())
        return tokens, times
