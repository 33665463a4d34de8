//! The arithmetic between the matrix products, on plain slices.

use std::sync::{Mutex, PoisonError};

/// Runs `work` on every item, on the threads that candle multiplies matrices with.
/// Those spin between products, so a second pool would fight them for the cores.
pub(super) fn parallel<I: Iterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    let items = Mutex::new(items);
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    candle_core::utils::barrier_pool().execute(|_| {
        while let Some(item) = next() {
            work(item);
        }
    });
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums are what lets the compiler use vector instructions.
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|i| sums[i] + a[i] * b[i]);
    }
    let four: [f32; 4] =
        std::array::from_fn(|i| (sums[i] + sums[i + 4]) + (sums[i + 8] + sums[i + 12]));
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (four[0] + four[2]) + (four[1] + four[3]) + rest
}

/// Adds `addend` to each row of its own length.
pub(super) fn add(rows: &mut [f32], addend: &[f32]) {
    for row in rows.chunks_exact_mut(addend.len()) {
        row.iter_mut().zip(addend).for_each(|(x, y)| *x += y);
    }
}

/// RMS normalisation of each row of `weight`'s length.
pub(super) fn normalize(rows: &[f32], weight: &[f32], epsilon: f32) -> Vec<f32> {
    let mut out = Vec::with_capacity(rows.len());
    for row in rows.chunks_exact(weight.len()) {
        let scale = (dot(row, row) / row.len() as f32 + epsilon).sqrt().recip();
        out.extend(row.iter().zip(weight).map(|(x, w)| x * scale * w));
    }
    out
}

/// SwiGLU: `gate` becomes `silu(gate) * up`.
pub(super) fn swiglu(gate: &mut [f32], up: &[f32]) {
    parallel(gate.chunks_mut(2048).zip(up.chunks(2048)), |(gate, up)| {
        gate.iter_mut().zip(up).for_each(|(g, u)| *g *= u / (1.0 + (-*g).exp()));
    });
}

/// Rotary position embedding.
pub(super) struct Rope {
    pub(super) frequencies: Vec<f32>,
    /// Llama's GGUF files pair neighbouring values; Qwen's pair a head's two halves.
    pub(super) interleaved: bool,
}

impl Rope {
    pub(super) fn rotate(&self, heads: &mut [f32], position: usize) {
        let half = self.frequencies.len();
        for (i, frequency) in self.frequencies.iter().enumerate() {
            let (sin, cos) = (position as f32 * frequency).sin_cos();
            let (a, b) = if self.interleaved { (2 * i, 2 * i + 1) } else { (i, i + half) };
            for head in heads.chunks_exact_mut(2 * half) {
                (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[a] * sin + head[b] * cos);
            }
        }
    }
}

/// Adds to `out` the mean of `values`, weighted by how well each key matches `query`.
pub(super) fn attend(query: &[f32], keys: &[f32], values: &[f32], out: &mut [f32]) {
    let scale = (query.len() as f32).sqrt().recip();
    let mut scores: Vec<f32> =
        keys.chunks_exact(query.len()).map(|key| dot(query, key) * scale).collect();
    let best = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - best).exp());
    let total: f32 = scores.iter().sum();
    for (score, value) in scores.iter().zip(values.chunks_exact(query.len())) {
        let weight = score / total;
        // Far below rounding error; skipping it spares a read from memory.
        if weight > 1e-9 {
            out.iter_mut().zip(value).for_each(|(o, v)| *o += weight * v);
        }
    }
}
