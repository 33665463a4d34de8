//! Pictures, checked against what providers accept: one bad picture would fail every later request.

mod limits;
#[cfg(feature = "scaling")]
mod scale;

use std::path::Path;

use base64::Engine;
use windlass_core::Image;

use self::limits::{MAX_BYTES, MAX_SIDE};
#[cfg(feature = "scaling")]
use self::scale::scale;
use crate::{Error, disk};

const MAX_FILE_BYTES: usize = 64 << 20;

/// Loads a PNG, JPEG, GIF or WebP file. One of over 3.75 MB or 8,000 pixels a side is scaled down,
/// or refused without the `scaling` feature.
pub fn load_image(path: impl AsRef<Path>) -> Result<Image, Error> {
    load(path.as_ref()).map(|(image, _)| image)
}

/// The picture, and a few words on its scaling if it was too large.
pub(crate) fn load(path: &Path) -> Result<(Image, Option<String>), Error> {
    let refuse = |why: String| Error::Image { path: path.to_owned(), why };
    let mut bytes = disk::read(path, MAX_FILE_BYTES).map_err(Error::reading(path))?;
    let kind = |bytes: &[u8]| {
        media_type(bytes).ok_or_else(|| refuse("it is not PNG, JPEG, GIF or WebP".into()))
    };
    let size = |bytes: &[u8]| {
        let size = imagesize::blob_size(bytes).ok().filter(|size| size.width.min(size.height) > 0);
        size.map(|size| (size.width, size.height)).ok_or_else(|| refuse("it is damaged".into()))
    };
    kind(&bytes)?;
    let ((width, height), mut note) = (size(&bytes)?, None);
    if bytes.len() > MAX_BYTES || width.max(height) > MAX_SIDE {
        bytes = scale(&bytes).map_err(refuse)?;
        let now = size(&bytes)?;
        note = Some(format!(", {width}x{height}. It is shown scaled, at {}x{}.", now.0, now.1));
    }
    let data = base64::engine::general_purpose::STANDARD.encode(&bytes);
    Ok((Image::new(kind(&bytes)?, data), note))
}

#[cfg(not(feature = "scaling"))]
fn scale(_: &[u8]) -> Result<Vec<u8>, String> {
    Err(format!("it is over 3.75 MB or {MAX_SIDE} pixels a side; scale it down"))
}

/// The kind of picture that starts with these bytes. Twelve are enough.
pub(crate) fn media_type(start: &[u8]) -> Option<&'static str> {
    let has = |at: usize, magic: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(magic));
    match () {
        () if has(0, b"\x89PNG\r\n\x1a\n") => Some("image/png"),
        () if has(0, b"\xff\xd8\xff") => Some("image/jpeg"),
        () if has(0, b"GIF87a") || has(0, b"GIF89a") => Some("image/gif"),
        () if has(0, b"RIFF") && has(8, b"WEBP") => Some("image/webp"),
        () => None,
    }
}
