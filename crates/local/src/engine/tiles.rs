//! Products with Q4_K and Q6_K matrices, on x86 processors with AVX2.
//!
//! A tile is 16 rows, with the 32-bit words of their GGUF blocks interleaved. One instruction then
//! works on eight rows, a tile is read from end to end, and it takes no more memory than the file.
//! A token's result does not depend on the batch that it is in, which drafts rely on.

use std::arch::asm;
use std::arch::x86_64::*;

use candle_core::quantized::GgmlDType;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::gguf::Rows;
use crate::error::{Error, Result};

const ROWS: usize = 16;
/// The weights of a row that share a block.
const BLOCK: usize = 256;
/// Tokens that share one reading of the weights. More would not fit in the registers.
const TOKENS: usize = 4;
/// The tiles that a thread takes at a time.
const SHARE: usize = 4;

/// One word of a block, for each of a tile's rows.
type Word = [__m256i; 2];

pub(super) struct Tiles {
    words: MmapMut,
    six_bits: bool,
    blocks: usize,
    rows: usize,
}

impl Tiles {
    /// `None` if the processor or the matrix is of another kind.
    pub(super) fn load(source: &Rows) -> Result<Option<Self>> {
        let is_able = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        let is_known = matches!(source.dtype, GgmlDType::Q4K | GgmlDType::Q6K);
        if !is_able || !is_known || !source.count.is_multiple_of(ROWS) {
            return Ok(None);
        }
        let (blocks, size) = (source.columns / BLOCK, source.dtype.type_size());
        let tiled = size.next_multiple_of(4) * ROWS;
        let mut words = MmapMut::map_anon(source.count / ROWS * blocks * tiled)
            .map_err(Error::bad("the memory for its weights"))?;
        #[cfg(target_os = "linux")]
        drop(words.advise(memmap2::Advice::HugePage));
        words.par_chunks_mut(blocks * tiled).enumerate().try_for_each(|(index, tile)| {
            for (at, block) in source.read(index * ROWS, ROWS)?.chunks(size).enumerate() {
                let target = &mut tile[at % blocks * tiled..][..tiled];
                let (whole, rest) = block.as_chunks::<4>();
                let mut slots =
                    target.as_chunks_mut::<4>().0[at / blocks..].iter_mut().step_by(ROWS);
                whole.iter().zip(&mut slots).for_each(|(word, slot)| *slot = *word);
                slots.for_each(|slot| slot[..rest.len()].copy_from_slice(rest));
            }
            Ok::<_, Error>(())
        })?;
        let six_bits = source.dtype == GgmlDType::Q6K;
        Ok(Some(Self { words, six_bits, blocks, rows: source.count }))
    }

    /// The product with each row of `width` values in `input`. Columns beyond those are padding.
    #[expect(unsafe_code, reason = "a `Tiles` exists only where the processor has these features")]
    pub(super) fn multiply(&self, input: &[f32], width: usize) -> Vec<f32> {
        let tokens = input.len() / width;
        let inputs: Vec<Input> = (0..self.blocks * tokens)
            .into_par_iter()
            .with_min_len(64)
            .map(|at| {
                let row = &input[at % tokens * width..][..width];
                unsafe { Input::new(&row[width.min(at / tokens * BLOCK)..]) }
            })
            .collect();
        let mut tiled = vec![[0.0; ROWS]; self.rows / ROWS * tokens];
        let words: &[Word] = bytemuck::cast_slice(&self.words);
        let length = words.len() / (self.rows / ROWS);
        let shares = words.par_chunks(length * SHARE).zip(tiled.par_chunks_mut(tokens * SHARE));
        shares.with_max_len(1).for_each(|(tiles, out)| match self.six_bits {
            false => unsafe { multiply_tiles::<8>(tiles, &inputs, out, tokens) },
            true => unsafe { multiply_tiles::<16>(tiles, &inputs, out, tokens) },
        });
        if tokens == 1 {
            return tiled.into_flattened();
        }
        let mut output = vec![[0.0; ROWS]; tiled.len()];
        output.par_chunks_mut(self.rows / ROWS).enumerate().for_each(|(token, row)| {
            row.iter_mut().zip(tiled[token..].iter().step_by(tokens)).for_each(|(a, b)| *a = *b);
        });
        output.into_flattened()
    }
}

/// One block of one token's values, rounded to bytes as llama.cpp's Q8_K does.
struct Input {
    scale: f32,
    words: [i32; BLOCK / 4],
    /// The sum of each 32 values, for Q4_K's minimums.
    sums: [[i16; 2]; 4],
    /// What takes Q6_K's offset of 32 out of the two halves of each 16 values' sum.
    offsets: [[i16; 2]; 16],
}

impl Input {
    #[target_feature(enable = "avx2,fma")]
    fn new(start: &[f32]) -> Self {
        let mut values = [0f32; BLOCK];
        let count = start.len().min(BLOCK);
        values[..count].copy_from_slice(&start[..count]);
        let largest = values.iter().fold(0, |most, value| value.abs().to_bits().max(most));
        let scale = f32::from_bits(largest).max(1e-30) / 127.0;
        // Adding 1.5 × 2²³ rounds, and leaves the integer in the low bits.
        let bytes = values.map(|value| value.mul_add(scale.recip(), 12_582_912.0).to_bits() as i8);
        let (mut sums, mut offsets) = ([0; 8], [[0; 2]; 16]);
        for (at, sixteen) in bytes.as_chunks::<16>().0.iter().enumerate() {
            let half =
                |first: usize| [0, 1, 4, 5, 8, 9, 12, 13].map(|i| i16::from(sixteen[first + i]));
            let halves = [half(0).iter().sum::<i16>(), half(2).iter().sum()];
            sums[at / 2] += halves[0] + halves[1];
            offsets[at] = halves.map(|sum| -32 * sum);
        }
        Self { scale, words: bytemuck::cast(bytes), sums: bytemuck::cast(sums), offsets }
    }
}

/// `out` has an entry for each tile and token, and `inputs` one for each block and token.
/// A block has `PARTS` scales: 8 in Q4_K, and 16 in Q6_K.
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply_tiles<const PARTS: usize>(
    tiles: &[Word],
    inputs: &[Input],
    out: &mut [[f32; ROWS]],
    tokens: usize,
) {
    let mut block: Scales = bytemuck::Zeroable::zeroed();
    let mut unpacked = [[_mm256_setzero_si256(); 2]; BLOCK / 4];
    let mut packed = tiles.chunks_exact(if PARTS == 8 { 36 } else { 53 });
    for out in out.chunks_mut(tokens) {
        for (inputs, packed) in inputs.chunks(tokens).zip(&mut packed) {
            if PARTS == 8 {
                block.scale_q4(packed)
            } else {
                block.scale_q6(packed)
            }
            let unpack =
                |part, at| if PARTS == 8 { q4(packed, part, at) } else { q6(packed, part, at) };
            if tokens <= TOKENS {
                block.add_group::<PARTS>(packed, unpack, inputs, out);
                continue;
            }
            for part in 0..PARTS {
                (0..64 / PARTS).for_each(|at| unpacked[part * 64 / PARTS + at] = unpack(part, at));
            }
            for (inputs, out) in inputs.chunks(TOKENS).zip(out.chunks_mut(TOKENS)) {
                block.add_group::<PARTS>(
                    packed,
                    |part, at| unpacked[part * 64 / PARTS + at],
                    inputs,
                    out,
                );
            }
        }
    }
}

/// Word `at` of a part's weights, a byte each. A Q4_K block has two `f16`, three words of 6-bit
/// scales and minimums, and 32 words of weights.
#[inline]
#[target_feature(enable = "avx2")]
fn q4(packed: &[Word], part: usize, at: usize) -> Word {
    let word = packed[4..36][part / 2 % 4 * 8 + at];
    [bits(word[0], part % 2 * 4, 0x0f), bits(word[1], part % 2 * 4, 0x0f)]
}

/// The same for Q6_K, which has 32 words of low bits, 16 of high bits, four of scales, and an `f16`.
#[inline]
#[target_feature(enable = "avx2")]
fn q6(packed: &[Word], part: usize, at: usize) -> Word {
    let (run, quarter) = (part / 8 % 2, part / 2 % 4);
    let (low, high) =
        (packed[run * 16 + part % 4 * 4 + at], packed[32 + run * 8 + part % 2 * 4 + at]);
    let join = |half: usize| {
        let high = _mm256_slli_epi32::<4>(bits(high[half], quarter * 2, 0x03));
        _mm256_or_si256(bits(low[half], quarter / 2 * 4, 0x0f), high)
    };
    [join(0), join(1)]
}

/// The scales of one block of a tile.
#[derive(bytemuck::Zeroable)]
struct Scales {
    /// Each part's scale, twice, as `i16`.
    scales: [Word; 16],
    scale: [__m256; 2],
    /// The minimums of each two parts, as `i16`. Q6_K has none.
    minimums: [Word; 4],
    minimum: [__m256; 2],
}

#[expect(clippy::needless_range_loop, reason = "`half` indexes several arrays alike")]
impl Scales {
    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    fn scale_q4(&mut self, packed: &[Word]) {
        for half in 0..2 {
            // Word 1 has the first four scales, word 2 the first four minimums, and word 3 the rest.
            let unpack = |word: usize| {
                let (first, rest) = (packed[word][half], packed[3][half]);
                let rest = _mm256_or_si256(bits(rest, 4 * (word - 1), 0x0f), bits(first, 2, 0x30));
                [bits(first, 0, 0x3f), rest]
            };
            let (scales, minimums) = (unpack(1), unpack(2));
            for part in 0..8 {
                self.scales[part][half] = widen(scales[part / 4], part % 4, part % 4);
            }
            for pair in 0..4 {
                self.minimums[pair][half] =
                    widen(minimums[pair / 2], pair % 2 * 2, pair % 2 * 2 + 1);
            }
            (self.scale[half], self.minimum[half]) =
                (float(packed[0][half], 0), float(packed[0][half], 16));
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    fn scale_q6(&mut self, packed: &[Word]) {
        for half in 0..2 {
            for part in 0..16 {
                self.scales[part][half] = widen(packed[48 + part / 4][half], part % 4, part % 4);
            }
            self.scale[half] = float(packed[52][half], 0);
        }
    }

    /// Adds the block's products with up to [`TOKENS`] inputs to `out`.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn add_group<const PARTS: usize>(
        &self,
        packed: &[Word],
        weights: impl Fn(usize, usize) -> Word,
        inputs: &[Input],
        out: &mut [[f32; ROWS]],
    ) {
        match inputs.len() {
            1 => self.add::<PARTS, 1>(packed, weights, inputs, out),
            2 => self.add::<PARTS, 2>(packed, weights, inputs, out),
            3 => self.add::<PARTS, 3>(packed, weights, inputs, out),
            _ => self.add::<PARTS, 4>(packed, weights, inputs, out),
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn add<const PARTS: usize, const COUNT: usize>(
        &self,
        packed: &[Word],
        weights: impl Fn(usize, usize) -> Word,
        inputs: &[Input],
        out: &mut [[f32; ROWS]],
    ) {
        let (inputs, out) = (&inputs[..COUNT], &mut out[..COUNT]);
        let mut totals = [[_mm256_setzero_si256(); 2]; COUNT];
        for part in 0..PARTS {
            let ahead = if PARTS == 8 { 5 } else { 4 };
            (0..ahead).for_each(|at| prefetch(packed, part * packed.len() / PARTS + at));
            // Q6_K's sums wrap around on their way, and end within 16 bits.
            let mut sums: [Word; COUNT] = std::array::from_fn(|token| match PARTS {
                16 => [_mm256_set1_epi32(bytemuck::cast(inputs[token].offsets[part])); 2],
                _ => [_mm256_setzero_si256(); 2],
            });
            for at in 0..64 / PARTS {
                let weights = weights(part, at);
                for token in 0..COUNT {
                    let values = _mm256_set1_epi32(inputs[token].words[part * 64 / PARTS + at]);
                    for (sum, weights) in sums[token].iter_mut().zip(weights) {
                        *sum =
                            opaque(_mm256_add_epi16(*sum, _mm256_maddubs_epi16(weights, values)));
                    }
                }
            }
            for (totals, sums) in totals.iter_mut().zip(sums) {
                for half in 0..2 {
                    totals[half] = add_scaled(totals[half], sums[half], self.scales[part][half]);
                }
            }
        }
        for ((out, totals), input) in out.iter_mut().zip(totals).zip(inputs) {
            let mut results: [__m256; 2] = bytemuck::cast(*out);
            for half in 0..2 {
                let mut sum = _mm256_mul_ps(_mm256_cvtepi32_ps(totals[half]), self.scale[half]);
                if PARTS == 8 {
                    let mut below = _mm256_setzero_si256();
                    for (sums, minimums) in input.sums.iter().zip(&self.minimums) {
                        below = add_scaled(
                            below,
                            _mm256_set1_epi32(bytemuck::cast(*sums)),
                            minimums[half],
                        );
                    }
                    sum = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(below), self.minimum[half], sum);
                }
                results[half] = _mm256_fmadd_ps(sum, _mm256_set1_ps(input.scale), results[half]);
            }
            *out = bytemuck::cast(results);
        }
    }
}

/// `value`, hidden from the compiler. It would regroup the sums, and run out of registers.
#[inline]
#[target_feature(enable = "avx2")]
#[expect(unsafe_code, reason = "the assembly is empty")]
fn opaque(mut value: __m256i) -> __m256i {
    unsafe { asm!("/* {0} */", inout(ymm_reg) value, options(nomem, nostack, preserves_flags)) };
    value
}

/// `total` plus the products of two pairs of `i16`, in each row.
#[inline]
#[target_feature(enable = "avx2")]
fn add_scaled(total: __m256i, pairs: __m256i, scales: __m256i) -> __m256i {
    _mm256_add_epi32(total, _mm256_madd_epi16(pairs, scales))
}

/// `byte >> shift & mask`, for each byte.
#[inline]
#[target_feature(enable = "avx2")]
fn bits(bytes: __m256i, shift: usize, mask: i8) -> __m256i {
    let shifted = _mm256_srlv_epi32(bytes, _mm256_set1_epi32(shift as i32));
    _mm256_and_si256(shifted, _mm256_set1_epi8(mask))
}

/// Bytes `first` and `second` of each row's word, as a pair of `i16`.
#[inline]
#[target_feature(enable = "avx2")]
fn widen(words: __m256i, first: usize, second: usize) -> __m256i {
    let starts =
        _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x0400_0400, 0x0800_0800, 0x0c00_0c00));
    let places = _mm256_add_epi32(starts, _mm256_set1_epi32((first << 8 | second << 24) as i32));
    _mm256_srai_epi16::<8>(_mm256_shuffle_epi8(words, places))
}

/// The `f16` at bit `shift` of each row's word.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn float(words: __m256i, shift: i32) -> __m256 {
    let words = _mm256_srlv_epi32(words, _mm256_set1_epi32(shift));
    let words = _mm256_and_si256(words, _mm256_set1_epi32(0xffff));
    let (low, high) = (_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
    _mm256_cvtph_ps(_mm_packus_epi32(low, high))
}

/// Asks for the word that lies a page beyond `packed[at]`. A processor's own guess stops at each
/// page's end. The calls are spread over a block's work, so that memory is never idle.
#[inline]
#[target_feature(enable = "avx2")]
fn prefetch(packed: &[Word], at: usize) {
    _mm_prefetch::<_MM_HINT_T0>(packed.as_ptr().wrapping_add(64 + at).cast());
}
