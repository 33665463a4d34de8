//! Pictures, checked against what providers accept: one bad picture would fail every later request.

use std::path::Path;

use base64::Engine;
use windlass_core::Image;

use crate::{Error, disk};

/// 5 MB once in base64.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 8000;

/// Loads a PNG, JPEG, GIF or WebP file of at most 3.75 MB and 8,000 pixels a side.
pub fn load_image(path: impl AsRef<Path>) -> Result<Image, Error> {
    let path = path.as_ref();
    let refuse = |why: String| Error::Image { path: path.to_owned(), why };
    let bytes = disk::head(path, MAX_BYTES + 1).map_err(Error::reading(path))?;
    let media_type =
        media_type(&bytes).ok_or_else(|| refuse("it is not PNG, JPEG, GIF or WebP".into()))?;
    if bytes.len() > MAX_BYTES {
        return Err(refuse("it is over 3.75 MB; scale it down".into()));
    }
    let size = imagesize::blob_size(&bytes).ok().filter(|size| size.width.min(size.height) > 0);
    let size = size.ok_or_else(|| refuse("it is damaged".into()))?;
    if size.width.max(size.height) > MAX_SIDE {
        let (width, height) = (size.width, size.height);
        return Err(refuse(format!("it is {width}x{height}; scale it to {MAX_SIDE} a side")));
    }
    let data = base64::engine::general_purpose::STANDARD.encode(bytes);
    Ok(Image::new(media_type, data))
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
