#!/usr/bin/env python3
"""Downloads a SmolLM2 model and writes it as GGUF: to_gguf.py REPOSITORY FILE."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray


def tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Reads safetensors by hand, since numpy has no bfloat16."""
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(size))
    header.pop("__metadata__", None)
    data = np.memmap(path, dtype=np.uint8, mode="r", offset=8 + size)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{name} is {entry['dtype']}; only BF16 is converted")
        start, end = entry["data_offsets"]
        bits = data[start:end].view(np.uint16).astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def add_vocabulary(writer: gguf.GGUFWriter, path: Path) -> None:
    tokenizer = json.loads(path.read_text())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [control if token in special else normal for token in tokens]
    )
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in merges]
    )
    writer.add_add_bos_token(False)


def main(repository: str, target: str) -> None:
    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name))

    config = json.loads(fetch("config.json").read_text())
    heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    add_vocabulary(writer, fetch("tokenizer.json"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in tensors(fetch("model.safetensors")):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs, where the original rotates two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kinds = gguf.GGMLQuantizationType
        kind = kinds.F32 if weights.ndim == 1 else kinds.Q8_0
        known = names.get_name(name, try_suffixes=[".weight"]) or name
        writer.add_tensor(known, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
