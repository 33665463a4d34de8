//! Quantizes a folder of safetensors into one GGUF file that holds all the engine needs.
//!
//! Names and row order follow llama.cpp, so there is one way to load a model. One thing differs:
//! rows are padded with zeros to a multiple of 256, the width of a block.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value as Json;

use super::gguf::{ROPELESS_EVERY, check_family, is_interleaved};
use super::safetensors::{self, Stored};
use super::template::{TEMPLATE_KEY, no_template};
use super::vocabulary::TOKENIZER_KEY;
use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// Parts of a tensor's name in `transformers`, and in GGUF. Longer ones come first.
const RENAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("model.layers", "blk"),
    ("lm_head", "output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: std::num::NonZeroU32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    #[serde(default)]
    vocab_size: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f64>,
    #[serde(default)]
    rope_scaling: Json,
    /// Where newer files keep both of the above.
    #[serde(default)]
    rope_parameters: Json,
    /// Despite its name, 1 for each layer that has a rotary embedding, and 0 for the others.
    #[serde(default)]
    no_rope_layers: Vec<u8>,
}

/// Refuses a model by its `config.json`, before gigabytes of weights are fetched for nothing.
pub(crate) fn check_config(folder: &Path) -> Result<()> {
    Config::read(folder)?.rope_stretch().map(drop)
}

/// Writes the model in `folder` to `target`.
pub(crate) fn convert(
    folder: &Path,
    shards: &[String],
    target: &Path,
    reporter: &Reporter,
) -> Result<()> {
    let config = Config::read(folder)?;
    let mut metadata = config.metadata();
    metadata.extend(tokenizer_metadata(folder)?);
    let mut stored = Vec::new();
    for shard in shards {
        stored.extend(safetensors::list(&folder.join(shard))?);
    }
    let weights: usize = stored.iter().map(|(_, s)| s.shape.iter().product::<usize>()).sum();
    let mut meter =
        reporter.meter("Quantizing".into(), stored.iter().map(|(_, s)| s.bytes()).sum());
    let (mut tensors, mut done) = (Vec::new(), 0);
    for (name, stored) in &stored {
        let name = RENAMES.iter().fold(name.clone(), |name, (from, to)| name.replace(from, to));
        let interleave = is_interleaved(&config.model_type)
            && (name.contains("attn_q.") || name.contains("attn_k."));
        let head_size = interleave.then(|| config.head_size() as usize);
        tensors.push((
            quantize(
                stored,
                precision(&name, weights, config.num_hidden_layers),
                head_size,
                reporter,
            )?,
            name,
        ));
        done += stored.bytes();
        meter.at(done);
    }
    if let Some(stretch) = config.rope_stretch()? {
        let stretch = QTensor::quantize(&Tensor::new(stretch, &Device::Cpu)?, GgmlDType::F32)?;
        tensors.push((stretch, "rope_freqs.weight".into()));
    }

    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(tensor, name)| (name.as_str(), tensor)).collect();
    let file = File::create(target).map_err(Error::io(target))?;
    let mut out = BufWriter::new(Cancellable(&file, reporter));
    let written = gguf_file::write(&mut out, &metadata, &tensors);
    reporter.check()?;
    written.map_err(Error::bad(&target.display().to_string()))?;
    out.flush().and_then(|()| file.sync_all()).map_err(Error::io(target))
}

/// The mix that llama.cpp calls Q4_K_M: Q6_K for the tensors that suffer most from rounding.
/// Small models suffer throughout, and are quick anyway.
fn precision(name: &str, weights: usize, layers: u32) -> GgmlDType {
    let layer: Option<u32> = name.split('.').nth(1).and_then(|index| index.parse().ok());
    let is_sensitive = layer.is_none_or(|layer| {
        let is_inner = (layers / 8..layers * 7 / 8).contains(&layer);
        let is_chosen = !is_inner || (layer - layers / 8) % 3 == 2;
        is_chosen && (name.contains("attn_v") || name.contains("ffn_down"))
    });
    if weights < 1_000_000_000 || is_sensitive { GgmlDType::Q6K } else { GgmlDType::Q4K }
}

/// With `head_size`, the two halves of each head's rows are interleaved.
fn quantize(
    stored: &Stored,
    dtype: GgmlDType,
    head_size: Option<usize>,
    reporter: &Reporter,
) -> Result<QTensor> {
    let read = |first, count| -> Result<Tensor> {
        let rows = stored.rows(first, count)?;
        let Some(size) = head_size else { return Ok(rows) };
        Ok(rows.reshape(((), 2, size / 2, rows.dim(1)?))?.transpose(1, 2)?.reshape(rows.shape())?)
    };
    let &[rows, columns] = stored.shape.as_slice() else {
        let vector = read(0, stored.shape.first().copied().unwrap_or(1))?.flatten_all()?;
        return Ok(QTensor::quantize(&vector, GgmlDType::F32)?);
    };
    let (padded, step) = (columns.next_multiple_of(256), head_size.unwrap_or(64));
    let pieces = (0..rows).into_par_iter().step_by(step).map(|first| {
        reporter.check()?;
        let piece = read(first, step.min(rows - first))?.pad_with_zeros(1, 0, padded - columns)?;
        Ok(QTensor::quantize(&piece, dtype)?.data()?.into_owned())
    });
    let bytes = pieces.collect::<Result<Vec<_>>>()?.concat();
    Ok(qtensor_from_ggml(dtype, &bytes, vec![rows, padded], &Device::Cpu)?)
}

impl Config {
    fn read(folder: &Path) -> Result<Self> {
        let json = read_json(&folder.join("config.json"))?;
        check_family(json["model_type"].as_str().unwrap_or("unknown"))?;
        let config: Self = serde_json::from_value(json).map_err(Error::bad("its config.json"))?;
        if config.head_size() < 2 {
            return Err(Error::bad("its config.json")("the heads have no size"));
        }
        let mut layers = (1..).zip(&config.no_rope_layers);
        if layers.any(|(number, rotates)| (number % ROPELESS_EVERY == 0) != (*rotates == 0)) {
            return Err(Error::bad("its config.json")("`no_rope_layers` is not SmolLM3's"));
        }
        Ok(config)
    }

    fn head_size(&self) -> u32 {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    fn rope_base(&self) -> f64 {
        self.rope_theta.or(self.rope_parameters["rope_theta"].as_f64()).unwrap_or(10_000.0)
    }

    /// What Llama 3 divides each rotary frequency by: slow ones by `factor`, fast ones by 1.
    fn rope_stretch(&self) -> Result<Option<Vec<f32>>> {
        let scaling =
            if self.rope_scaling.is_null() { &self.rope_parameters } else { &self.rope_scaling };
        match scaling["rope_type"].as_str().or(scaling["type"].as_str()) {
            None | Some("default") => return Ok(None),
            Some("llama3") => {}
            Some(kind) => {
                return Err(Error::Unusable(format!("`{kind}` rope scaling is not supported")));
            }
        }
        let get = |key: &str, default| scaling[key].as_f64().unwrap_or(default);
        let (low, high) = (get("low_freq_factor", 1.0), get("high_freq_factor", 4.0));
        let size = self.head_size();
        let stretch = (0..size / 2).map(|i| {
            let wavelength =
                std::f64::consts::TAU * self.rope_base().powf(f64::from(2 * i) / f64::from(size));
            let turns = get("original_max_position_embeddings", 8192.0) / wavelength;
            let fast = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            ((1.0 - fast) / get("factor", 8.0) + fast).recip() as f32
        });
        Ok(Some(stretch.collect()))
    }

    fn metadata(&self) -> Vec<(String, Value)> {
        let heads = self.num_attention_heads.get();
        let settings = [
            ("context_length", Value::U32(self.max_position_embeddings)),
            ("embedding_length", Value::U32(self.hidden_size)),
            ("feed_forward_length", Value::U32(self.intermediate_size)),
            ("vocab_size", Value::U32(self.vocab_size)),
            ("block_count", Value::U32(self.num_hidden_layers)),
            ("attention.head_count", Value::U32(heads)),
            ("attention.head_count_kv", Value::U32(self.num_key_value_heads.unwrap_or(heads))),
            ("attention.key_length", Value::U32(self.head_size())),
            ("attention.layer_norm_rms_epsilon", Value::F32(self.rms_norm_eps)),
            ("rope.freq_base", Value::F32(self.rope_base() as f32)),
        ];
        let family = &self.model_type;
        let settings = settings.into_iter().map(|(key, value)| (format!("{family}.{key}"), value));
        settings.chain([("general.architecture".into(), Value::String(family.clone()))]).collect()
    }
}

fn tokenizer_metadata(folder: &Path) -> Result<Vec<(String, Value)>> {
    let settings = read_json(&folder.join("tokenizer_config.json"))?;
    let tokenizer = read_json(&folder.join("tokenizer.json"))?;
    let inline = &settings["chat_template"];
    let default = inline.as_array().and_then(|named| named.iter().find(|t| t["name"] == "default"));
    let template = std::fs::read_to_string(folder.join("chat_template.jinja"))
        .ok()
        .or_else(|| Some(default.map_or(inline, |t| &t["template"]).as_str()?.to_owned()))
        .ok_or_else(no_template)?;
    let mut metadata = vec![
        (TEMPLATE_KEY.to_owned(), Value::String(template)),
        (TOKENIZER_KEY.to_owned(), Value::String(tokenizer.to_string())),
        // With this llama.cpp loads the weights, so that the two engines can be compared.
        ("tokenizer.ggml.model".to_owned(), Value::String("none".into())),
    ];
    for name in ["bos", "eos"] {
        let token = &settings[format!("{name}_token")];
        let spelling = token.get("content").unwrap_or(token);
        let mut added = tokenizer["added_tokens"].as_array().into_iter().flatten();
        if let Some(id) = added.find(|t| t["content"] == *spelling).and_then(|t| t["id"].as_u64()) {
            metadata.push((format!("tokenizer.ggml.{name}_token_id"), Value::U32(id as u32)));
        }
    }
    Ok(metadata)
}

fn read_json(path: &Path) -> Result<Json> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    serde_json::from_slice(&bytes).map_err(Error::bad(&path.display().to_string()))
}

/// A file that refuses writes once the reply is cancelled.
struct Cancellable<'a>(&'a File, &'a Reporter);

impl Write for Cancellable<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.1.check().map_err(std::io::Error::other)?;
        self.0.write(&bytes[..bytes.len().min(1 << 22)])
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

impl Seek for Cancellable<'_> {
    fn seek(&mut self, position: SeekFrom) -> std::io::Result<u64> {
        self.0.seek(position)
    }
}
