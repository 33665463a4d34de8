//! A response's body as text that a model can read.

use std::io::{self, Read};

use encoding_rs::Encoding;
use html2text::{Element, RcDom};

/// So wide that paragraphs are not wrapped.
const WIDTH: usize = 2000;
/// The renderer's tree is freed by recursion, as deep as the page is nested.
const STACK_BYTES: usize = 256 << 20;
/// Each of these is laid out apart and copied into the one around it, and that can't be stopped.
const BLOCKS: [&str; 5] = ["blockquote", "dd", "ol", "table", "ul"];
const MOST_BLOCK_DEPTH: usize = 64;

pub(super) struct Page {
    pub(super) content_type: String,
    /// Some servers compress unasked.
    pub(super) is_gzip: bool,
    pub(super) body: Vec<u8>,
    pub(super) max_bytes: usize,
}

impl Page {
    /// Gives up once `is_over`.
    pub(super) async fn into_text(
        self,
        is_over: impl Fn() -> bool + Send + 'static,
    ) -> Result<String, String> {
        let (done, text) = tokio::sync::oneshot::channel();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || done.send(self.read(is_over))).map_err(|error| error.to_string())?;
        text.await.map_err(|_| "The page cannot be turned into text.")?
    }

    fn read(self, is_over: impl Fn() -> bool) -> Result<String, String> {
        let Self { content_type, is_gzip, mut body, max_bytes } = self;
        let mut is_cut = body.len() > max_bytes;
        if is_gzip && !body.is_empty() {
            let packed = std::mem::take(&mut body);
            let mut reader = flate2::read::GzDecoder::new(&packed[..])
                .take((max_bytes as u64).saturating_add(1));
            if let Some(error) = reader.read_to_end(&mut body).err().filter(|_| !is_cut) {
                return Err(format!("The body's compression is damaged: {error}."));
            }
            is_cut |= body.len() > max_bytes;
        }
        body.truncate(max_bytes);

        let start = String::from_utf8_lossy(&body[..body.len().min(4096)]).to_lowercase();
        let opening = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let is_html = content_type.contains("html")
            || (content_type.is_empty()
                && ["<!doctype html", "<html"].iter().any(|tag| opening.starts_with(tag)));
        let encoding = declared(&content_type, "charset=")
            .or_else(|| {
                declared(opening.strip_prefix("<?xml")?, "encoding=").map(Encoding::output_encoding)
            })
            .or_else(|| {
                declared(&start, "charset=").filter(|_| is_html).map(Encoding::output_encoding)
            })
            .unwrap_or_else(|| crate::charset::detect(&body));
        let (text, ..) = encoding.decode(&body);
        let is_media = ["image/", "audio/", "video/", "application/pdf"]
            .iter()
            .any(|kind| content_type.starts_with(kind));
        if (is_media && !content_type.contains("xml")) || text.contains('\0') {
            return Err(format!("The body is not text ({content_type}), so it cannot be shown."));
        }

        let text = if is_html { render(&text, is_over)? } else { text.into_owned() };
        Ok(match text.trim_end() {
            text if is_cut => format!("[Cut: only the first {max_bytes} bytes were read.]\n{text}"),
            "" if is_html && !body.is_empty() => {
                "(The page has no text. It may need JavaScript.)".into()
            }
            "" => "(The body is empty.)".into(),
            text => text.into(),
        })
    }
}

/// The encoding whose name follows `key`.
fn declared(text: &str, key: &str) -> Option<&'static Encoding> {
    let (_, rest) = text.split_once(key)?;
    let name =
        rest.trim_start_matches(['"', '\'']).split(['"', '\'', ';', ' ', '>', '/']).next()?;
    Encoding::for_label_no_replacement(name.as_bytes())
}

fn render(html: &str, is_over: impl Fn() -> bool) -> Result<String, String> {
    let config =
        html2text::config::plain().no_table_borders().no_link_wrapping().allow_width_overflow();
    let failed = |error| format!("The page cannot be turned into text: {error}.");
    let dom = config.parse_html(Until(html.as_bytes(), is_over)).map_err(failed)?;
    if block_depth(&dom) > MOST_BLOCK_DEPTH {
        return Err(format!(
            "The page has tables, lists or quotations nested over {MOST_BLOCK_DEPTH} deep, so it \
             cannot be turned into text. Try another source."
        ));
    }
    let tree = config.dom_to_render_tree(&dom).map_err(failed)?;
    let text = config.render_to_string(tree, WIDTH).map_err(failed)?;
    let mut lines: Vec<String> = text.lines().map(without_padding).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    Ok(lines.join("\n"))
}

fn block_depth(dom: &RcDom) -> usize {
    let (mut pending, mut deepest) = (vec![(dom.document.clone(), 0)], 0);
    while let Some((node, above)) = pending.pop() {
        let is_block = matches!(&node.data, Element { name, .. } if BLOCKS.contains(&&*name.local));
        let depth = above + usize::from(is_block);
        deepest = deepest.max(depth);
        pending.extend(node.children.borrow().iter().map(|child| (child.clone(), depth)));
    }
    deepest
}

/// A table pads each cell to the longest of its column, which may be a whole paragraph.
fn without_padding(line: &str) -> String {
    let gap = " ".repeat(40);
    let mut parts = line.trim_end().split(&gap);
    let first = parts.next().unwrap_or_default().to_owned();
    parts
        .map(str::trim_start)
        .filter(|part| !part.is_empty())
        .fold(first, |line, part| line + " | " + part)
}

/// Bytes that fail to read once the function says so, which is the only way to stop the parser.
struct Until<'a, F>(&'a [u8], F);

impl<F: Fn() -> bool> Read for Until<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1() { Err(io::ErrorKind::TimedOut.into()) } else { self.0.read(buffer) }
    }
}
