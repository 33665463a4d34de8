//! A call's result as one text and its pictures, and that as an observation.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use imagesize::ImageType;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use windlass_core::json::is_too_wide;
use windlass_core::{ErrorCode, Image, Observation};
use windlass_text::{Decoded, UTF_8};

/// What providers take. One picture that they refuse would fail every later request.
const IMAGE_BYTES: usize = 3_750_000;
const IMAGE_SIDE: usize = 8000;
const MOST_IMAGES: usize = 20;
/// The key in a result's `_meta` for the encoding that it came in.
const ENCODING: &str = "windlass/encoding";

/// Any kind of content block, or the resource in one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    name: Option<String>,
    uri: Option<String>,
    resource: Option<Box<Block>>,
}

#[derive(Default)]
struct Shown {
    parts: Vec<String>,
    images: Vec<Image>,
    image_bytes: usize,
}

/// The result in the protocol's own form, with one text block.
pub(super) fn condense(
    content: Option<&RawValue>,
    structured: Option<&RawValue>,
    is_error: Option<bool>,
    message: &Decoded,
) -> Value {
    let mut shown = Shown::default();
    if let Some(content) = content.map(RawValue::get) {
        let blocks = (!is_too_wide(content)).then(|| serde_json::from_str(content).ok());
        match blocks.flatten() {
            Some::<Vec<&RawValue>>(blocks) => {
                blocks.iter().for_each(|block| shown.add(block.get()))
            }
            None => shown.parts.push(content.into()),
        }
    }
    if let Some(data) = structured.map(RawValue::get).filter(|data| !repeats(data, &shown.parts)) {
        let without = |data: String, image: &Image| data.replace(&image.data, "(the picture)");
        shown.parts.push(shown.images.iter().fold(data.into(), without));
    }
    shown.parts.extend(message.note().map(|note| format!("[{note}]")));
    let text = json!({"type": "text", "text": shown.parts.join("\n")});
    let images = shown.images.into_iter();
    let images =
        images.map(|it| json!({"type": "image", "mimeType": it.media_type, "data": it.data}));
    let encoding = (message.encoding != UTF_8).then(|| message.encoding.name());
    let mut result = json!({"isError": is_error, "_meta": {ENCODING: encoding}});
    result["content"] = [text].into_iter().chain(images).collect();
    result
}

impl Shown {
    fn add(&mut self, raw: &str) {
        let Ok(mut block) = serde_json::from_str::<Block>(raw) else {
            return self.parts.push(raw.into());
        };
        let kind = block.kind.take().unwrap_or_default();
        let Block { text, data, mime_type, name, uri, .. } =
            block.resource.take().map_or(block, |resource| *resource);
        let [media_type, name, uri] = [mime_type, name, uri].map(Option::unwrap_or_default);
        let part = match (kind.as_str(), text, data) {
            ("resource", Some(text), _) => format!("[{uri}]\n{text}"),
            ("text", Some(text), _) => text,
            ("resource_link", ..) => format!("[link: {name} at {uri}]"),
            (_, _, Some(data)) if kind == "image" || media_type.starts_with("image/") => {
                match self.add_image(&data) {
                    Ok(media_type) => format!("[image: {media_type}]"),
                    Err(why) => format!("[image that cannot be shown: {why}]"),
                }
            }
            (_, _, Some(_)) => format!("[{kind} that cannot be shown: {media_type} {uri}]"),
            _ => raw.into(),
        };
        self.parts.push(part);
    }

    /// Gives the picture's type, which its bytes decide, whatever its label says.
    fn add_image(&mut self, data: &str) -> Result<&'static str, &'static str> {
        let data = data.rsplit(";base64,").next().unwrap_or(data);
        let data = data.replace(|c: char| c == '=' || c.is_ascii_whitespace(), "");
        let bytes = STANDARD_NO_PAD.decode(data).map_err(|_| "it is not valid base64")?;
        let media_type = match imagesize::image_type(&bytes) {
            Ok(ImageType::Png) => "image/png",
            Ok(ImageType::Jpeg) => "image/jpeg",
            Ok(ImageType::Gif) => "image/gif",
            Ok(ImageType::Webp) => "image/webp",
            _ => return Err("it is not PNG, JPEG, GIF or WebP"),
        };
        let size = imagesize::blob_size(&bytes).ok().filter(|size| size.width.min(size.height) > 0);
        let size = size.ok_or("it is damaged")?;
        if size.width.max(size.height) > IMAGE_SIDE {
            return Err("it is over 8,000 pixels a side");
        }
        if self.images.len() == MOST_IMAGES || self.image_bytes + bytes.len() > IMAGE_BYTES {
            return Err("one result may hold 20 pictures and 3.75 MB");
        }
        self.image_bytes += bytes.len();
        self.images.push(Image::new(media_type, STANDARD.encode(bytes)));
        Ok(media_type)
    }
}

/// Whether the texts already say all that `data` does. The official SDKs send a value both ways,
/// and put one that is not an object under a single key, and a list in a text for each item.
fn repeats(data: &str, texts: &[String]) -> bool {
    let parse = |json: &str| (!is_too_wide(json)).then(|| serde_json::from_str(json).ok())?;
    let says = |text: &String, value: &Value| value == text || parse(text).as_ref() == Some(value);
    let Some::<Value>(whole) = parse(data) else { return texts.iter().any(|text| text == data) };
    let only = whole.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    let is_item_by_item = only.and_then(Value::as_array).is_some_and(|items| {
        !items.is_empty()
            && items.len() == texts.len()
            && texts.iter().zip(items).all(|(text, item)| says(text, item))
    });
    is_item_by_item
        || texts.iter().any(|text| says(text, &whole) || only.is_some_and(|it| says(text, it)))
}

pub(super) fn observe(result: CallToolResult) -> Observation {
    let (mut text, mut images) = (String::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(block) => text = block.text,
            ContentBlock::Image(image) => images.push(Image::new(image.mime_type, image.data)),
            _ => {}
        }
    }
    let silent = text.trim().is_empty();
    if silent {
        text = "(The tool returned nothing.)".into();
    }
    let mut seen = match result.is_error {
        Some(true) => Observation::error(ErrorCode::ToolFailed, text),
        _ => Observation::new(text),
    };
    seen.images = images;
    seen.facts.silent = silent;
    seen.facts.encoding = result.meta.and_then(|meta| Some(meta.get(ENCODING)?.as_str()?.into()));
    seen
}
