//! Cuts a byte stream into server-sent events, wherever the reads happen to split it.

use crate::failure::Failure;

const MAX_EVENT_BYTES: usize = 8 << 20;

/// The data of one event.
pub(crate) struct SseEvent {
    pub(crate) data: String,
    /// Whether the server named the event `error`.
    pub(crate) is_error: bool,
}

#[derive(Default)]
pub(crate) struct Framer {
    line: Vec<u8>,
    after_cr: bool,
    data: String,
    is_error: bool,
    /// The lines that are no field. If no event ever comes, they are a plain body.
    stray: String,
    has_events: bool,
}

impl Framer {
    /// Takes bytes from the front of `bytes` until an event is whole.
    pub(crate) fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<SseEvent>, Failure> {
        while let Some(first) = bytes.first() {
            if std::mem::take(&mut self.after_cr) && *first == b'\n' {
                *bytes = &bytes[1..];
                continue;
            }
            let end = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
            let (text, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            if self.line.len() + self.data.len() + self.stray.len() + text.len() > MAX_EVENT_BYTES {
                let what = format!("an event of over {} MiB", MAX_EVENT_BYTES >> 20);
                return Err(Failure::oversized(what));
            }
            self.line.extend_from_slice(text);
            self.after_cr = rest.first() == Some(&b'\r');
            *bytes = rest.get(1..).unwrap_or_default();
            if end.is_some()
                && let Some(event) = self.end_line()
            {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// What is left at the end of the stream: an event without its blank line, or a plain body.
    pub(crate) fn end(&mut self) -> Option<SseEvent> {
        self.end_line().or_else(|| self.end_line()).or_else(|| {
            let data = std::mem::take(&mut self.stray);
            (!self.has_events && !data.trim().is_empty())
                .then_some(SseEvent { data, is_error: false })
        })
    }

    pub(crate) fn has_events(&self) -> bool {
        self.has_events
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}');
        if line.is_empty() {
            let (data, is_error) =
                (std::mem::take(&mut self.data), std::mem::take(&mut self.is_error));
            let event = (!data.trim().is_empty()).then_some(SseEvent { data, is_error });
            self.has_events |= event.is_some();
            return event;
        }
        match line.split_once(':').unwrap_or((line, "")) {
            ("data", data) => self.data.extend([data, "\n"]),
            ("event", name) => self.is_error = name.trim() == "error",
            // llama.cpp has used a field of its own for errors.
            ("error", data) => (self.data, self.is_error) = (data.to_owned(), true),
            ("" | "id" | "retry", _) => {}
            _ if self.has_events => {}
            _ => self.stray.extend([line, "\n"]),
        }
        None
    }
}
