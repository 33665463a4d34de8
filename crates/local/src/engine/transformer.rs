//! The Llama, Qwen2 and Qwen3 forward pass, with a KV cache that can be cut back.

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Tensor};

use super::gguf::Gguf;
use super::kernels::{Rope, add, attend, normalize, parallel, swiglu};
use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// Tokens in one pass: enough to keep the cores busy, and few enough that a layer is brief.
const BATCH: usize = 64;

pub(super) struct Transformer {
    shape: Shape,
    embedding: Linear,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    output: Linear,
    /// The tokens whose keys and values every layer holds.
    cached: Vec<u32>,
    /// The same for the cache that is not in use.
    spare: Vec<u32>,
}

struct Shape {
    width: usize,
    heads: usize,
    kv_heads: usize,
    head_size: usize,
    epsilon: f32,
    rope: Rope,
}

impl Transformer {
    pub(super) fn load(gguf: &mut Gguf, reporter: &Reporter) -> Result<Self> {
        let shape = Shape::load(gguf)?;
        let layers = (0..gguf.count("block_count")?)
            .map(|index| reporter.check().and_then(|()| Layer::load(gguf, index, &shape)))
            .collect::<Result<_>>()?;
        let embedding = Linear::load(gguf, "token_embd", shape.width, None)?;
        let output = if gguf.has("output.weight") {
            Linear::load(gguf, "output", shape.width, Some(embedding.outputs))?
        } else {
            embedding.clone()
        };
        let norm = gguf.vector("output_norm.weight", shape.width)?;
        Ok(Self { shape, embedding, layers, norm, output, cached: Vec::new(), spare: Vec::new() })
    }

    /// Changes over to the other of two KV caches.
    pub(super) fn swap_caches(&mut self) {
        std::mem::swap(&mut self.cached, &mut self.spare);
        for layer in &mut self.layers {
            std::mem::swap(&mut layer.cache, &mut layer.spare);
        }
    }

    pub(super) fn vocabulary_size(&self) -> usize {
        self.output.outputs
    }

    /// How many of `tokens` need no work. The last is always run, for its logits.
    pub(super) fn reusable(&self, tokens: &[u32]) -> usize {
        let common = self.cached.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        common.min(tokens.len().saturating_sub(1))
    }

    /// The score of each token that could follow `tokens`.
    pub(super) fn logits(&mut self, tokens: &[u32], reporter: &Reporter) -> Result<Vec<f32>> {
        let reused = self.reusable(tokens);
        self.cached.truncate(reused);
        let (width, mut last) = (self.shape.width, Vec::new());
        for batch in tokens[reused..].chunks(BATCH) {
            let ids = Tensor::new(batch, &Device::Cpu)?;
            let rows = self.embedding.weight.embedding(&ids)?.narrow(1, 0, width)?;
            let mut hidden = rows.flatten_all()?.to_vec1()?;
            for layer in &mut self.layers {
                reporter.check()?;
                layer.forward(&mut hidden, self.cached.len(), &self.shape)?;
            }
            self.cached.extend(batch);
            last = hidden.split_off(hidden.len() - width);
        }
        self.output.forward(&normalize(&last, &self.norm, self.shape.epsilon))
    }
}

impl Shape {
    fn load(gguf: &mut Gguf) -> Result<Self> {
        let width = gguf.count("embedding_length")?;
        let heads = gguf.count("attention.head_count")?;
        let kv_heads = gguf.count("attention.head_count_kv").unwrap_or(heads);
        let head_size = gguf.count("attention.key_length").unwrap_or(width / heads);
        if !heads.is_multiple_of(kv_heads)
            || !head_size.is_multiple_of(2)
            || !(2..=1024).contains(&head_size)
        {
            let problem = format!("{heads} heads of size {head_size} can't share {kv_heads} keys");
            return Err(Error::Unusable(problem));
        }
        let scaling = gguf.setting("rope.scaling.type").and_then(|kind| kind.to_string().ok());
        if let Some(kind) = scaling.filter(|kind| *kind != "none") {
            return Err(Error::Unusable(format!("`{kind}` rope scaling is not supported")));
        }
        let base = gguf.number("rope.freq_base").unwrap_or(10_000.0);
        let stretch = gguf.optional_vector("rope_freqs.weight", head_size / 2)?;
        let frequencies = (0..head_size / 2)
            .map(|i| {
                base.powf(-2.0 * i as f32 / head_size as f32)
                    / stretch.as_ref().map_or(1.0, |s| s[i])
            })
            .collect();
        let rope = Rope { frequencies, interleaved: gguf.family == "llama" };
        let epsilon = gguf.number("attention.layer_norm_rms_epsilon").unwrap_or(1e-5);
        Ok(Self { width, heads, kv_heads, head_size, epsilon, rope })
    }
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Linear,
    key: Linear,
    value: Linear,
    /// Only Qwen3 normalises queries and keys.
    head_norms: Option<(Vec<f32>, Vec<f32>)>,
    mix: Linear,
    feed_norm: Vec<f32>,
    gate: Linear,
    up: Linear,
    down: Linear,
    /// The keys and the values of each KV head, position after position.
    cache: Vec<(Vec<f32>, Vec<f32>)>,
    spare: Vec<(Vec<f32>, Vec<f32>)>,
}

impl Layer {
    fn load(gguf: &mut Gguf, index: usize, shape: &Shape) -> Result<Self> {
        let Shape { width, heads, kv_heads, head_size, .. } = *shape;
        let inner = gguf.count("feed_forward_length")?;
        let norm = |name| format!("blk.{index}.{name}_norm.weight");
        let query_norm = gguf.optional_vector(&norm("attn_q"), head_size)?;
        let head_norms = query_norm.zip(gguf.optional_vector(&norm("attn_k"), head_size)?);
        let attention_norm = gguf.vector(&norm("attn"), width)?;
        let feed_norm = gguf.vector(&norm("ffn"), width)?;
        let mut linear = |name, inputs, outputs| {
            Linear::load(gguf, &format!("blk.{index}.{name}"), inputs, Some(outputs))
        };
        Ok(Self {
            attention_norm,
            query: linear("attn_q", width, heads * head_size)?,
            key: linear("attn_k", width, kv_heads * head_size)?,
            value: linear("attn_v", width, kv_heads * head_size)?,
            head_norms,
            mix: linear("attn_output", heads * head_size, width)?,
            feed_norm,
            gate: linear("ffn_gate", width, inner)?,
            up: linear("ffn_up", width, inner)?,
            down: linear("ffn_down", inner, width)?,
            cache: vec![Default::default(); kv_heads],
            spare: vec![Default::default(); kv_heads],
        })
    }

    /// Updates `hidden`, a row for each token from position `start` on.
    fn forward(&mut self, hidden: &mut [f32], start: usize, shape: &Shape) -> Result<()> {
        let input = normalize(hidden, &self.attention_norm, shape.epsilon);
        let attended = self.attention(&input, start, shape)?;
        add(hidden, &self.mix.forward(&attended)?);

        let input = normalize(hidden, &self.feed_norm, shape.epsilon);
        let mut gate = self.gate.forward(&input)?;
        swiglu(&mut gate, &self.up.forward(&input)?);
        add(hidden, &self.down.forward(&gate)?);
        Ok(())
    }

    fn attention(&mut self, input: &[f32], start: usize, shape: &Shape) -> Result<Vec<f32>> {
        let Shape { heads, kv_heads, head_size: size, epsilon, .. } = *shape;
        let (mut queries, mut keys) = (self.query.forward(input)?, self.key.forward(input)?);
        let values = self.value.forward(input)?;
        if let Some((query_norm, key_norm)) = &self.head_norms {
            queries = normalize(&queries, query_norm, epsilon);
            keys = normalize(&keys, key_norm, epsilon);
        }
        for (rows, heads) in [(&mut queries, heads), (&mut keys, kv_heads)] {
            for (token, row) in rows.chunks_mut(heads * size).enumerate() {
                shape.rope.rotate(row, start + token);
            }
        }
        for (head, (old_keys, old_values)) in self.cache.iter_mut().enumerate() {
            for (old, new) in [(old_keys, &keys), (old_values, &values)] {
                // This drops both another prompt's tail and what a cancelled pass left.
                old.truncate(start * size);
                old.extend(new.chunks(size).skip(head).step_by(kv_heads).flatten());
            }
        }

        let mut attended = vec![0.0; queries.len()];
        let mut work: Vec<_> =
            attended.chunks_mut(size).zip(queries.chunks(size)).enumerate().collect();
        // Head by head, so that a head's keys stay in the processor's cache.
        work.sort_by_key(|(index, _)| index % heads);
        parallel(work.into_iter(), |(index, (out, query))| {
            let (keys, values) = &self.cache[index % heads / (heads / kv_heads)];
            let visible = (start + index / heads + 1) * size;
            attend(query, &keys[..visible], &values[..visible], out);
        });
        Ok(attended)
    }
}

#[derive(Clone)]
struct Linear {
    weight: QMatMul,
    bias: Option<Vec<f32>>,
    inputs: usize,
    /// Columns of zeros that conversion added; see [`super::convert`].
    padding: usize,
    outputs: usize,
}

impl Linear {
    fn load(gguf: &mut Gguf, name: &str, inputs: usize, expected: Option<usize>) -> Result<Self> {
        let weight = gguf.tensor(&format!("{name}.weight"))?;
        let (outputs, columns) = weight.shape().dims2()?;
        if columns < inputs || expected.is_some_and(|rows| rows != outputs) {
            return Err(Error::Unusable(format!("the size of {name} does not match its settings")));
        }
        let bias = gguf.optional_vector(&format!("{name}.bias"), outputs)?;
        let weight = QMatMul::from_qtensor(weight)?;
        Ok(Self { weight, bias, inputs, padding: columns - inputs, outputs })
    }

    fn forward(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let input =
            Tensor::from_slice(rows, (rows.len() / self.inputs, self.inputs), &Device::Cpu)?;
        let output =
            self.weight.forward(&input.pad_with_zeros(1, 0, self.padding)?.contiguous()?)?;
        let mut output = output.flatten_all()?.to_vec1()?;
        if let Some(bias) = &self.bias {
            add(&mut output, bias);
        }
        Ok(output)
    }
}
