//! The arithmetic between the matrix products, on plain slices.

use rayon::prelude::*;

/// Values that the compiler can work on side by side.
pub(super) type Lanes = [f32; LANES];
pub(super) const LANES: usize = 32;

/// Runs `work` as compiled for this processor's vector instructions, as far as it is inlined.
#[inline(always)]
pub(super) fn vectorized(work: impl pulp::WithSimd<Output = ()>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return pulp::Simd::vectorize(avx2, work);
    }
    pulp::Arch::new().dispatch(work);
}

/// `e` to the power of `x`, to six digits, in steps that can be vectorized. Tiny results are 0.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, which the sum then holds in its low bits.
    const ROUND: f32 = 12_582_912.0;
    let twos = x.clamp(-60.0, 80.0) * std::f32::consts::LOG2_E;
    let whole = twos + ROUND;
    let rest = (twos - (whole - ROUND)) * std::f32::consts::LN_2;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms.into_iter().fold(1.0 / 720.0, |sum: f32, term| sum * rest + term);
    let power = f32::from_bits(series.to_bits().wrapping_add(whole.to_bits() << 23));
    if x > -60.0 { power } else { 0.0 }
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
    gate.par_chunks_mut(16_384).zip(up.par_chunks(16_384)).for_each(|(gate, up)| {
        vectorized(
            #[inline(always)]
            || gate.iter_mut().zip(up).for_each(|(g, u)| *g *= u / (1.0 + exp(-*g))),
        );
    });
}

/// Rotary position embedding.
pub(super) struct Rope {
    pub(super) frequencies: Vec<f32>,
    /// Llama's GGUF files pair neighbouring values; Qwen's pair a head's two halves.
    pub(super) interleaved: bool,
}

impl Rope {
    /// The sine and cosine of each frequency's angle.
    pub(super) fn angles(&self, position: usize) -> Vec<(f32, f32)> {
        self.frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect()
    }

    pub(super) fn rotate(&self, heads: &mut [f32], angles: &[(f32, f32)]) {
        for head in heads.chunks_exact_mut(2 * angles.len()) {
            for (i, (sin, cos)) in angles.iter().enumerate() {
                let (a, b) =
                    if self.interleaved { (2 * i, 2 * i + 1) } else { (i, i + angles.len()) };
                (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[a] * sin + head[b] * cos);
            }
        }
    }
}
