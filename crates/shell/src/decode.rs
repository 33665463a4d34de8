//! A command's bytes, in whatever pieces they come, made into clean text with no secret in it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use encoding_rs::{Encoding, GBK, UTF_8};
use windlass_core::text;
use windlass_runtime::Secrets;

/// The most of an unfinished line that waits for its end.
const HELD_BYTES: usize = 4096;

pub(crate) struct Decoder {
    secrets: Secrets,
    /// The end of a line that can't be judged yet.
    bytes: Vec<u8>,
    /// Text that may be the start of a secret.
    text: String,
    /// The length of the binary data that is passing.
    binary: usize,
    notes: BTreeSet<String>,
}

impl Decoder {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self { secrets, bytes: vec![], text: String::new(), binary: 0, notes: BTreeSet::new() }
    }

    /// The text that is certain, now that `chunk` has come.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> String {
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.extend_from_slice(chunk);
        // A plain ending goes out at once, so that a prompt or a row of dots survives a crash.
        let window = bytes.len().saturating_sub(HELD_BYTES);
        let line =
            bytes[window..].iter().rposition(|byte| *byte == b'\n').map(|at| window + at + 1);
        let ready = match line.or((window == 0).then_some(0)) {
            Some(line) if !is_plain(&bytes[line..]) => line,
            _ => bytes.len() - unfinished(&bytes),
        };
        self.bytes = bytes.split_off(ready);
        self.decode(&bytes);
        let rest = self.text.split_off(self.safe_length());
        let mut text = std::mem::replace(&mut self.text, rest);
        self.secrets.mask(&mut text);
        text
    }

    /// All that was held back, and a line on each liberty taken.
    pub(crate) fn finish(&mut self) -> String {
        let bytes = std::mem::take(&mut self.bytes);
        self.decode(&bytes);
        self.end_binary();
        let mut text = std::mem::take(&mut self.text);
        self.secrets.mask(&mut text);
        text.extend(std::mem::take(&mut self.notes).iter().map(|note| format!("\n[{note}]")));
        text
    }

    /// Forgets what was held back, because what follows it is being skipped.
    pub(crate) fn skip(&mut self) {
        self.bytes.clear();
        self.text.clear();
    }

    /// How much of a stream's start could be the end of a secret.
    pub(crate) fn longest_secret(&self) -> usize {
        self.secrets.values().first().map_or(0, String::len)
    }

    fn decode(&mut self, bytes: &[u8]) {
        if let Ok(text) = str::from_utf8(bytes)
            && self.binary == 0
            && !has_controls(bytes)
        {
            return self.text.push_str(text);
        }
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let utf8 = str::from_utf8(line).ok();
            if self.is_binary(line, utf8.is_some()) {
                self.binary += line.len();
                continue;
            }
            self.end_binary();
            let line = utf8.map_or_else(|| self.decode_legacy(line), Cow::Borrowed);
            // A progress bar redraws itself after a bare carriage return.
            self.text += &text::printable(&line.replace("\r\n", "\n").replace('\r', "\n"));
        }
    }

    fn is_binary(&self, line: &[u8], is_utf8: bool) -> bool {
        let sample = &line[..line.len().min(512)];
        let odd = sample.iter().filter(|byte| matches!(byte, 0..=6 | 14..=26 | 28..=31)).count();
        match (is_utf8, self.binary > 0) {
            // `find -print0` is text.
            (true, false) => odd > 4 && odd * 2 > sample.len(),
            (true, true) => odd > 0 || line == b"\n",
            (false, passing) => odd > 0 || passing,
        }
    }

    fn end_binary(&mut self) {
        if self.binary > 0 {
            self.text += &format!("[{} bytes of binary data]\n", std::mem::take(&mut self.binary));
        }
    }

    fn decode_legacy<'a>(&mut self, line: &'a [u8]) -> Cow<'a, str> {
        let high = line.iter().filter(|byte| !byte.is_ascii()).count();
        let valid = line.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
        // UTF-8 that `head -c` cut inside a character is still UTF-8.
        let is_damaged_utf8 = valid.filter(|c| c.len_utf8() > 2).count() * 3 * 2 > high;
        // Chinese sets both bytes of a pair high, where Latin-1's accents stand alone.
        let pairs = line.split(u8::is_ascii).map(|run| run.len() / 2).sum::<usize>();
        let guess = locale_encoding().or((pairs * 3 > high).then_some(GBK));
        if let Some(encoding) = guess.filter(|_| !is_damaged_utf8)
            && let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(line)
        {
            self.notes.insert(format!("Some of the output was decoded from {}.", encoding.name()));
            return text;
        }
        self.notes.insert("Bytes that were not UTF-8 are shown as \u{fffd}.".into());
        String::from_utf8_lossy(line)
    }

    /// How much of the text can be masked without knowing what follows.
    fn safe_length(&self) -> usize {
        let text = self.text.as_bytes();
        let secrets = || self.secrets.values().iter().map(String::as_bytes);
        let near = |end: usize| end.saturating_sub(self.longest_secret())..end;
        let begins = |at: &usize| secrets().any(|secret| secret.starts_with(&text[*at..]));
        let cut = near(text.len()).find(begins).unwrap_or(text.len());
        let ends = near(cut).flat_map(|at| {
            secrets()
                .filter(move |secret| text[at..].starts_with(secret))
                .map(move |s| at + s.len())
        });
        ends.fold(cut, usize::max)
    }
}

fn locale_encoding() -> Option<&'static Encoding> {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set)?;
    Encoding::for_label(locale.split(['.', '@']).nth(1)?.as_bytes()).filter(|found| *found != UTF_8)
}

fn is_plain(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok() && !has_controls(bytes)
}

/// Every byte passes through here, and a slice pattern is quick even in an unoptimised build.
fn has_controls(mut bytes: &[u8]) -> bool {
    while let [b' '..=b'~' | 0x80.. | b'\n' | b'\t', rest @ ..] = bytes {
        bytes = rest;
    }
    !bytes.is_empty()
}

/// How many bytes at the end of a very long line are half a character or half an escape sequence.
fn unfinished(bytes: &[u8]) -> usize {
    let end = &bytes[bytes.len().saturating_sub(32)..];
    let end = end.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    match end.iter().rposition(|byte| *byte == 0x1b) {
        Some(escape) => end.len() - escape,
        None => end.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut decoder =
            Decoder::new(Secrets::new(["sk-dummy", "sk-dummy-longer-s", "密码是一二三"]));
        let text: String = pieces.into_iter().map(|piece| decoder.push(piece)).collect();
        text + &decoder.finish()
    }

    #[test]
    fn where_the_pipe_splits_the_output_makes_no_difference() {
        let parts: [&[u8]; 10] = [
            b"sk-dummy",
            b"sk-dummy-longer-s ",
            b"sk-\x1b[1mdummy",
            "密码是一二三".as_bytes(),
            "你好🙂".as_bytes(),
            b"\n\xc4\xe3\xba\xc3\n",
            b"\x1b[31mred\x1b[0m",
            b"\r\n",
            b"sk-",
            b" plain ",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let all: Vec<u8> = (0..12).flat_map(|_| parts[random.usize(..10)]).copied().collect();
            let whole = decoded([&all[..]]);
            assert_eq!(decoded(all.chunks(random.usize(1..9))), whole);
            assert!(!whole.contains("dummy") && !whole.contains(['密', '\x1b', '\u{fffd}']));
        }
    }

    #[test]
    fn a_very_long_line_is_not_split_inside_a_character() {
        let line = "你".repeat(20_000);
        assert_eq!(decoded(line.as_bytes().chunks(5000)), line);
    }

    #[test]
    fn a_cut_character_and_latin_1_are_not_taken_for_gbk() {
        assert!(decoded([&"你好世".as_bytes()[..8]]).starts_with("你好\u{fffd}\n[Bytes"));
        assert!(decoded([&b"d\xe9but\n"[..]]).starts_with("d\u{fffd}but\n"));
    }

    #[test]
    fn binary_data_is_counted_and_the_text_around_it_is_kept() {
        let text = decoded([&b"before\n\0\0\xff\x01\n\xfe\xfd\nafter\n"[..]]);
        assert_eq!(text, "before\n[8 bytes of binary data]\nafter\n");
    }
}
