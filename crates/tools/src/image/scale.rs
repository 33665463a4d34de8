//! A picture that is too large to send, made small enough.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage};

use super::limits::{MAX_BYTES, MAX_SIDE};

/// The area is bounded rather than the longer side, so that a long screenshot stays legible.
const PIXELS: f64 = 4e6;
const MAX_DECODED_BYTES: u64 = 512 << 20;
const JPEG_QUALITY: u8 = 85;

/// The bytes of a PNG or JPEG within the limits, or why there is none.
pub(super) fn scale(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let failed = |why| format!("it is too large to send, and can't be scaled: {why}");
    match decode(bytes).map_err(|error| failed(error.to_string()))? {
        Some(picture) => shrink(&picture, bytes).map_err(|error| failed(error.to_string())),
        None => Err(failed("its pixels would fill over 512 MiB".into())),
    }
}

fn decode(bytes: &[u8]) -> ImageResult<Option<DynamicImage>> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return Ok(None);
    }
    // A phone stores a photo on its side, with a tag that the new file would lack.
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(Some(picture))
}

fn shrink(picture: &DynamicImage, original: &[u8]) -> ImageResult<Vec<u8>> {
    let (width, height) = (f64::from(picture.width()), f64::from(picture.height()));
    let mut factor = (PIXELS / (width * height)).sqrt().min(MAX_SIDE as f64 / width.max(height));
    let mut lossless = image::guess_format(original)? != ImageFormat::Jpeg;
    loop {
        let side = |side: f64| (side * factor.min(1.0)).round().max(1.0) as u32;
        let (small, mut bytes) = (picture.thumbnail_exact(side(width), side(height)), vec![]);
        if lossless {
            small.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        } else {
            JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)
                .encode_image(&on_white(&small))?;
            factor = factor.min(1.0) * 0.75;
        }
        if bytes.len() <= MAX_BYTES {
            return Ok(bytes);
        }
        lossless = false;
    }
}

/// JPEG has no transparency, and dark text on none would turn into black on black.
fn on_white(picture: &DynamicImage) -> RgbImage {
    let pixels = picture.to_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|part| (255 - (255 - part) * alpha / 255) as u8))
    })
}
