//! Telling binary data from text.

use encoding_rs::Encoding;

const SAMPLE_BYTES: usize = 8 << 10;

/// Whether `bytes`, of which the first 8 KiB count, are not text.
///
/// UTF-32, and UTF-16 without a BOM, count as binary.
pub fn is_binary(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    if Encoding::for_bom(sample).is_some() {
        // The BOM of UTF-32 starts like that of UTF-16.
        return sample.starts_with(b"\xff\xfe\0\0");
    }
    if !sample.contains(&0) {
        return sample.starts_with(b"%PDF-");
    }
    // Crashes and fixed-width exports leave a few zeros in text; binary data has other codes too.
    let zeros = sample.iter().filter(|byte| **byte == 0).count();
    let is_code = |byte: &u8| byte.is_ascii_control() && !b"\0\t\n\r\x0c\x1b".contains(byte);
    16 * zeros >= sample.len() || sample.iter().any(is_code)
}
