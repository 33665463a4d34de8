//! The forward pass of Llama and its relatives, with a KV cache that can be cut back.

use rayon::prelude::*;

use super::attention::{Head, QUERIES};
use super::gguf::{Gguf, ROPELESS_EVERY, Rows, is_interleaved};
use super::kernels::{Rope, add, normalize, swiglu};
use super::linear::Linear;
use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// Tokens in one pass: enough to keep the cores busy, and few enough that a layer is brief.
const BATCH: usize = 32;

pub(super) struct Transformer {
    shape: Shape,
    embedding: Rows,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    output: Linear,
    /// The tokens whose keys and values every layer holds.
    cached: Vec<u32>,
    /// The logits after each of the last of those.
    scored: Vec<Vec<f32>>,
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
        let embedding = gguf.rows("token_embd.weight")?;
        if embedding.columns < shape.width {
            return Err(Error::Unusable("its embedding does not match its settings".into()));
        }
        let output = if gguf.has("output.weight") { "output" } else { "token_embd" };
        let output = Linear::load(gguf, output, shape.width, embedding.count)?;
        let norm = gguf.vector("output_norm.weight", shape.width)?;
        Ok(Self { shape, embedding, layers, norm, output, cached: Vec::new(), scored: Vec::new() })
    }

    /// How many of `tokens` the cache holds.
    pub(super) fn known(&self, tokens: &[u32]) -> usize {
        self.cached.iter().zip(tokens).take_while(|(a, b)| a == b).count()
    }

    /// The score of each token that could follow `tokens`.
    ///
    /// `draft` is a guess at what does follow. It rides along in the same pass, and each token of it
    /// that proves right saves one.
    pub(super) fn logits(
        &mut self,
        tokens: &[u32],
        draft: impl FnOnce() -> Vec<u32>,
        reporter: &Reporter,
    ) -> Result<&[f32]> {
        let unscored = self.cached.len() - self.scored.len();
        if self.known(tokens) == tokens.len() && tokens.len() > unscored {
            return Ok(&self.scored[tokens.len() - unscored - 1]);
        }
        self.cached.truncate(self.known(tokens).min(tokens.len().saturating_sub(1)));
        self.scored.clear();
        let (width, draft) = (self.shape.width, draft());
        let (wanted, mut last) = ((draft.len() + 1) * width, Vec::new());
        for batch in [&tokens[self.cached.len()..], &draft].concat().chunks(BATCH) {
            let mut hidden = Vec::with_capacity(batch.len() * width);
            for &token in batch {
                hidden.extend(&self.embedding.values(token as usize)?[..width]);
            }
            let start = self.cached.len();
            let angles: Vec<_> =
                (start..start + batch.len()).map(|at| self.shape.rope.angles(at)).collect();
            for layer in &mut self.layers {
                reporter.check()?;
                layer.forward(&mut hidden, start, &angles, &self.shape)?;
            }
            self.cached.extend(batch);
            last.extend(hidden);
            last.drain(..last.len().saturating_sub(wanted));
        }
        let logits = self.output.forward(&normalize(&last, &self.norm, self.shape.epsilon))?;
        self.scored = logits.chunks(self.embedding.count).map(<[f32]>::to_vec).collect();
        self.scored
            .first()
            .map(Vec::as_slice)
            .ok_or_else(|| Error::bad("the prompt")("it is empty"))
    }

    /// Makes the cache stand for `tokens`, and hands `visit` each list in it, to read or to fill.
    /// If that fails, the cache is empty.
    pub(super) fn visit_cache(
        &mut self,
        tokens: &[u32],
        mut visit: impl FnMut(&mut [u8]) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        (self.cached, self.scored) = Default::default();
        for head in self.layers.iter_mut().flat_map(|layer| &mut layer.cache) {
            head.resize(tokens.len());
            visit(bytemuck::cast_slice_mut(&mut head.keys))?;
            visit(bytemuck::cast_slice_mut(&mut head.values))?;
        }
        self.cached = tokens.into();
        Ok(())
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
        let rope = Rope { frequencies, interleaved: is_interleaved(&gguf.family) };
        let epsilon = gguf.number("attention.layer_norm_rms_epsilon").unwrap_or(1e-5);
        Ok(Self { width, heads, kv_heads, head_size, epsilon, rope })
    }
}

/// One position's [`Rope::angles`].
type Angles = Vec<(f32, f32)>;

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
    rotates: bool,
    cache: Vec<Head>,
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
        let rotates = gguf.family != "smollm3" || !(index + 1).is_multiple_of(ROPELESS_EVERY);
        let mut linear = |name, inputs, outputs| {
            Linear::load(gguf, &format!("blk.{index}.{name}"), inputs, outputs)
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
            rotates,
            cache: vec![Head::new(head_size); kv_heads],
        })
    }

    /// Updates `hidden`, a row for each token from position `start` on.
    fn forward(
        &mut self,
        hidden: &mut [f32],
        start: usize,
        angles: &[Angles],
        shape: &Shape,
    ) -> Result<()> {
        let input = normalize(hidden, &self.attention_norm, shape.epsilon);
        let attended = self.attention(&input, start, angles, shape)?;
        add(hidden, &self.mix.forward(&attended)?);

        let input = normalize(hidden, &self.feed_norm, shape.epsilon);
        let mut gate = self.gate.forward(&input)?;
        swiglu(&mut gate, &self.up.forward(&input)?);
        add(hidden, &self.down.forward(&gate)?);
        Ok(())
    }

    fn attention(
        &mut self,
        input: &[f32],
        start: usize,
        angles: &[Angles],
        shape: &Shape,
    ) -> Result<Vec<f32>> {
        let Shape { heads, kv_heads, head_size: size, epsilon, .. } = *shape;
        let (mut queries, mut keys) = (self.query.forward(input)?, self.key.forward(input)?);
        let values = self.value.forward(input)?;
        if let Some((query_norm, key_norm)) = &self.head_norms {
            queries = normalize(&queries, query_norm, epsilon);
            keys = normalize(&keys, key_norm, epsilon);
        }
        let (queried, kept) = (heads * size, kv_heads * size);
        let rows = queries.chunks_mut(queried).zip(keys.chunks_mut(kept)).zip(values.chunks(kept));
        for (token, ((queries, keys), values)) in rows.enumerate() {
            if self.rotates {
                shape.rope.rotate(queries, &angles[token]);
                shape.rope.rotate(keys, &angles[token]);
            }
            for (head, pair) in
                self.cache.iter_mut().zip(keys.chunks(size).zip(values.chunks(size)))
            {
                head.put(start + token, pair.0, pair.1);
            }
        }

        let mut asking: Vec<Vec<_>> = self.cache.iter().map(|_| Vec::new()).collect();
        for (index, query) in queries.chunks_mut(size).enumerate() {
            asking[index % heads / (heads / kv_heads)].push((start + index / heads + 1, query));
        }
        self.cache.par_iter().zip(&mut asking).for_each(|(head, queries)| {
            queries.par_chunks_mut(QUERIES).for_each(|queries| head.attend(queries));
        });
        Ok(queries)
    }
}
