//! Finding the encoding of text that does not declare one.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const SAMPLE_BYTES: usize = 64 << 10;
/// With fewer bytes outside ASCII than this, the detector cannot tell one script from another.
const TELLING_BYTES: usize = 200;

pub(crate) fn detect(bytes: &[u8]) -> &'static Encoding {
    if let Some((marked, _)) = Encoding::for_bom(bytes) {
        return marked;
    }
    let start = &bytes[..bytes.len().min(1024)];
    let zeros = |from| start.iter().skip(from).step_by(2).filter(|byte| **byte == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > start.len() / 16 + even * 4 => return UTF_16LE,
        (even, odd) if even > start.len() / 16 + odd * 4 => return UTF_16BE,
        _ => {}
    }
    let Some(first) = bytes.iter().position(|byte| !byte.is_ascii()) else { return UTF_8 };
    let sample = &bytes[first.saturating_sub(16)..bytes.len().min(first + SAMPLE_BYTES)];
    let foreign = sample.iter().filter(|byte| !byte.is_ascii()).count();
    // One damaged character must not turn all the others into another script.
    let damaged: usize = sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    if damaged * 10 <= foreign {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    let guess = detector.guess(None, Utf8Detection::Deny);
    if foreign < TELLING_BYTES && guess != WINDOWS_1252 && is_everyday_chinese(sample) {
        return GBK;
    }
    guess
}

/// Whether all that is not ASCII pairs up as GB 2312's punctuation and commonest characters.
fn is_everyday_chinese(bytes: &[u8]) -> bool {
    let is_common = |pair: &[u8]| matches!(pair, [0xa1..=0xa3 | 0xb0..=0xd7, 0xa1..=0xfe]);
    bytes.split(u8::is_ascii).all(|run| run.chunks(2).all(is_common))
}
