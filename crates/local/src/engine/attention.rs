//! Attention over the keys and values that one head has kept.

use pulp::{Simd, WithSimd};

use super::kernels::{LANES, Lanes, exp, vectorized};

/// Queries that share one reading of the keys and values.
pub(super) const QUERIES: usize = 4;

/// Both are laid out in pages of [`LANES`] positions, so that each product runs along [`Lanes`].
#[derive(Clone)]
pub(super) struct Head {
    size: usize,
    /// In each page: for each dimension, its value at each position.
    pub(super) keys: Vec<Lanes>,
    /// In each page: for each run of dimensions, their values, position after position.
    pub(super) values: Vec<Lanes>,
}

impl Head {
    pub(super) fn new(size: usize) -> Self {
        Self { size, keys: Vec::new(), values: Vec::new() }
    }

    /// The length of a page, in either list.
    fn page(&self) -> usize {
        self.size.next_multiple_of(LANES)
    }

    /// Makes both lists as long as `positions` need.
    pub(super) fn resize(&mut self, positions: usize) {
        let length = positions.div_ceil(LANES) * self.page();
        self.keys.resize(length, [0.0; LANES]);
        self.values.resize(length, [0.0; LANES]);
    }

    /// Keeps `key` and `value` as the last position.
    pub(super) fn put(&mut self, position: usize, key: &[f32], value: &[f32]) {
        self.resize(position + 1);
        let (page, lane) = (position / LANES * self.page(), position % LANES);
        self.keys[page..].iter_mut().zip(key).for_each(|(lanes, key)| lanes[lane] = *key);
        for (lanes, run) in
            self.values[page + lane..].iter_mut().step_by(LANES).zip(value.chunks(LANES))
        {
            lanes[..run.len()].copy_from_slice(run);
        }
    }

    /// Replaces up to [`QUERIES`] queries by the mean of the values that each can see, weighted by
    /// how well their keys match it. Each comes with the number of positions that it sees.
    pub(super) fn attend(&self, queries: &mut [(usize, &mut [f32])]) {
        vectorized(Attending(self, queries));
    }
}

struct Attending<'a, 'b>(&'a Head, &'a mut [(usize, &'b mut [f32])]);

impl WithSimd for Attending<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(head, queries) = self;
        let scale = (head.size as f32).sqrt().recip();
        let mut scaled = vec![[[0.0; LANES]; QUERIES]; head.page() / LANES];
        for (which, (_, query)) in queries.iter().enumerate() {
            for (at, value) in query.iter().enumerate() {
                scaled[at / LANES][which][at % LANES] = value * scale;
            }
        }
        let seen = queries.iter().map(|(seen, _)| *seen).max().unwrap_or(0);
        let mut scores = vec![[[0.0; LANES]; QUERIES]; seen.div_ceil(LANES)];
        for (scores, page) in scores.iter_mut().zip(head.keys.chunks(head.page())) {
            for (factors, keys) in scaled.iter().zip(page.as_chunks().0) {
                add_products(simd, scores, factors, keys);
            }
        }
        let mut totals = [1.0; QUERIES];
        for (which, (seen, _)) in queries.iter().enumerate() {
            totals[which] = weigh(&mut scores, which, *seen);
        }
        let mut sums = vec![[[0.0; LANES]; QUERIES]; scaled.len()];
        for (weights, page) in scores.iter().zip(head.values.chunks(head.page())) {
            for (sums, values) in sums.iter_mut().zip(page.as_chunks().0) {
                add_products(simd, sums, weights, values);
            }
        }
        for (which, (_, query)) in queries.iter_mut().enumerate() {
            for (at, value) in query.iter_mut().enumerate() {
                *value = sums[at / LANES][which][at % LANES] / totals[which];
            }
        }
    }
}

/// Adds the product of each query's `factors` with the square `matrix` to its `sums`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    sums: &mut [Lanes; QUERIES],
    factors: &[Lanes; QUERIES],
    matrix: &[Lanes; LANES],
) {
    // Two vectors for each query are as many as the registers hold.
    for first in (0..LANES * size_of::<f32>() / size_of::<S::f32s>()).step_by(2) {
        let mut pairs = [[simd.splat_f32s(0.0); 2]; QUERIES];
        for (at, row) in matrix.iter().enumerate() {
            let row = &S::as_simd_f32s(row).0[first..first + 2];
            for (pair, factors) in pairs.iter_mut().zip(factors) {
                let factor = simd.splat_f32s(factors[at]);
                pair[0] = simd.mul_add_e_f32s(factor, row[0], pair[0]);
                pair[1] = simd.mul_add_e_f32s(factor, row[1], pair[1]);
            }
        }
        for (sums, pair) in sums.iter_mut().zip(pairs) {
            for (sum, part) in S::as_mut_simd_f32s(sums).0[first..].iter_mut().zip(pair) {
                *sum = simd.add_f32s(*sum, part);
            }
        }
    }
}

/// Turns the scores of one query into the weights of a softmax, and returns their sum.
#[inline(always)]
fn weigh(pages: &mut [[Lanes; QUERIES]], which: usize, seen: usize) -> f32 {
    for position in seen..pages.len() * LANES {
        pages[position / LANES][which][position % LANES] = f32::MIN;
    }
    let (mut best, mut totals) = ([f32::MIN; LANES], [0.0; LANES]);
    for scores in pages.iter().map(|page| &page[which]) {
        for (best, score) in best.iter_mut().zip(scores) {
            *best = if *score > *best { *score } else { *best };
        }
    }
    let best = best.into_iter().fold(f32::MIN, f32::max);
    for scores in pages.iter_mut().map(|page| &mut page[which]) {
        for (score, total) in scores.iter_mut().zip(&mut totals) {
            *score = exp(*score - best);
            *total += *score;
        }
    }
    totals.iter().sum()
}
