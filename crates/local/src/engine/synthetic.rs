//! A tiny model with random weights, in the files that `transformers` writes. For tests.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Device, Tensor};
use serde_json::json;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use super::{Engine, convert};
use crate::reporter::Reporter;

pub(super) const WIDTH: usize = 32;
pub(super) const HEADS: usize = 4;
pub(super) const KV_HEADS: usize = 2;
pub(super) const HEAD_SIZE: usize = 24;
pub(super) const LAYERS: usize = 4;
const INNER: usize = 48;
/// Two control tokens, every byte, a mark, and logits that belong to no token.
const LOGITS: usize = 272;

pub(crate) const SHARDS: [&str; 2] =
    ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];

pub(super) fn weights(family: &str) -> HashMap<String, Tensor> {
    let (queries, keys) = (HEADS * HEAD_SIZE, KV_HEADS * HEAD_SIZE);
    let mut shapes = vec![
        ("model.embed_tokens.weight".to_owned(), vec![LOGITS, WIDTH]),
        ("model.norm.weight".to_owned(), vec![WIDTH]),
    ];
    let mut layer = vec![
        ("input_layernorm.weight", vec![WIDTH]),
        ("post_attention_layernorm.weight", vec![WIDTH]),
        ("self_attn.q_proj.weight", vec![queries, WIDTH]),
        ("self_attn.k_proj.weight", vec![keys, WIDTH]),
        ("self_attn.v_proj.weight", vec![keys, WIDTH]),
        ("self_attn.o_proj.weight", vec![WIDTH, queries]),
        ("mlp.gate_proj.weight", vec![INNER, WIDTH]),
        ("mlp.up_proj.weight", vec![INNER, WIDTH]),
        ("mlp.down_proj.weight", vec![WIDTH, INNER]),
    ];
    match family {
        "qwen2" => layer.extend([
            ("self_attn.q_proj.bias", vec![queries]),
            ("self_attn.k_proj.bias", vec![keys]),
            ("self_attn.v_proj.bias", vec![keys]),
        ]),
        "qwen3" => {
            layer.push(("self_attn.q_norm.weight", vec![HEAD_SIZE]));
            layer.push(("self_attn.k_norm.weight", vec![HEAD_SIZE]));
            shapes.push(("lm_head.weight".to_owned(), vec![LOGITS, WIDTH]));
        }
        _ => {}
    }
    for index in 0..LAYERS {
        shapes.extend(
            layer
                .iter()
                .map(|(name, shape)| (format!("model.layers.{index}.{name}"), shape.clone())),
        );
    }
    let mut random = fastrand::Rng::with_seed(7);
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let centre = if name.contains("norm") { 1.0 } else { 0.0 };
        let values =
            (0..shape.iter().product()).map(|_| centre + (random.f32() - 0.5) * 0.7).collect();
        (name, Tensor::from_vec(values, shape, &Device::Cpu).unwrap())
    });
    tensors.collect()
}

pub(super) fn tokens() -> Vec<String> {
    let mut bytes: Vec<_> = ByteLevel::alphabet().into_iter().map(String::from).collect();
    bytes.sort();
    ["<|im_start|>", "<|im_end|>"]
        .map(String::from)
        .into_iter()
        .chain(bytes)
        .chain(["<tool_call>".into()])
        .collect()
}

pub(crate) fn write(folder: &Path, family: &str) {
    let config = json!({
        "model_type": family, "hidden_size": WIDTH, "intermediate_size": INNER,
        "num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS,
        "head_dim": HEAD_SIZE, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 100
    });
    let control = |id: usize| {
        json!({"id": id, "content": tokens()[id], "special": id < 2, "single_word": false,
               "lstrip": false, "rstrip": false, "normalized": false})
    };
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    let vocabulary: HashMap<_, _> = tokens().into_iter().zip(0..).collect();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [control(0), control(1), control(258)], "pre_tokenizer": bytes, "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []}
    });
    let template = "{% for m in messages %}\n{% generation %}\
                    {{ bos_token + m.role + '\\n' + m['content'].strip() + eos_token }}{% endgeneration %}\
                    {% endfor %}\n{% if add_generation_prompt and strftime_now('%Y') %}{{ bos_token }}assistant{% endif %}";
    let settings = json!({"bos_token": {"content": "<|im_start|>"}, "eos_token": "<|im_end|>", "chat_template": template});
    for (name, json) in
        [("config", config), ("tokenizer", tokenizer), ("tokenizer_config", settings)]
    {
        std::fs::write(folder.join(format!("{name}.json")), json.to_string()).unwrap();
    }
    let (first, second): (HashMap<_, _>, HashMap<_, _>) =
        weights(family).into_iter().partition(|(name, _)| name.contains("mlp"));
    candle_core::safetensors::save(&first, folder.join(SHARDS[0])).unwrap();
    candle_core::safetensors::save(&second, folder.join(SHARDS[1])).unwrap();
}

/// Writes and converts the model, and returns its GGUF file.
pub(crate) fn gguf(folder: &Path, family: &str) -> std::path::PathBuf {
    let (reporter, _updates) = Reporter::new();
    write(folder, family);
    convert(folder, &SHARDS.map(String::from), &folder.join("tiny.gguf"), &reporter).unwrap();
    folder.join("tiny.gguf")
}

pub(crate) fn engine(family: &str) -> Engine {
    let (folder, (reporter, _updates)) = (tempfile::tempdir().unwrap(), Reporter::new());
    // Nothing can be made below a file, so no prompt is kept.
    Engine::load(&gguf(folder.path(), family), 4096, Path::new("/dev/null/prompts"), &reporter)
        .unwrap()
}
