//! A command's bytes, in whatever pieces they come, made into clean text with no secret in it.

use windlass_runtime::Secrets;
use windlass_text::{UTF_8, is_binary};

use crate::escapes::Stripper;

pub(crate) struct OutputDecoder {
    secrets: Secrets,
    characters: windlass_text::Decoder,
    stripper: Stripper,
    /// Text that may be the start of a secret.
    text: String,
    /// The length of the binary data that is passing.
    binary: usize,
    /// Whether the stream starts with the BOM of an encoding in which zeros are usual.
    is_wide: Option<bool>,
}

impl OutputDecoder {
    pub(crate) fn new(secrets: Secrets) -> Self {
        let (stripper, text, binary, is_wide) = Default::default();
        let characters = windlass_text::Decoder::new(None);
        Self { secrets, characters, stripper, text, binary, is_wide }
    }

    /// The text that is certain, now that `chunk` has come. An empty chunk marks a pause, at which
    /// nothing waits any longer for its encoding to be found.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> String {
        if chunk.is_empty() {
            let text = self.characters.flush();
            self.stripper.push(&text, &mut self.text);
        } else {
            let (before, binary, after) = self.split(chunk);
            self.decode(before);
            if !binary.is_empty() {
                self.end_text();
                self.binary += binary.len();
            }
            self.decode(after);
        }
        let rest = self.text.split_off(self.safe_length());
        let mut text = std::mem::replace(&mut self.text, rest);
        self.secrets.mask(&mut text);
        text
    }

    /// All that was held back.
    pub(crate) fn finish(&mut self) -> String {
        self.end_text();
        self.end_binary();
        let mut text = std::mem::take(&mut self.text);
        self.secrets.mask(&mut text);
        text
    }

    /// What a reader must be told, unless all was sound UTF-8.
    pub(crate) fn note(&self) -> Option<String> {
        self.characters.note().map(|note| format!("[{note}]"))
    }

    pub(crate) fn encoding(&self) -> Option<String> {
        Some(self.characters.encoding()).filter(|found| *found != UTF_8).map(|it| it.name().into())
    }

    /// How much of a stream's start could be the end of a secret.
    pub(crate) fn longest_secret(&self) -> usize {
        self.secrets.values().first().map_or(0, String::len)
    }

    /// Parts the lines of text before and after binary data from that data.
    fn split<'a>(&mut self, chunk: &'a [u8]) -> (&'a [u8], &'a [u8], &'a [u8]) {
        let has_bom = chunk.starts_with(b"\xff\xfe") || chunk.starts_with(b"\xfe\xff");
        let is_wide = *self.is_wide.get_or_insert_with(|| has_bom && !is_binary(chunk));
        let lines = || chunk.split_inclusive(|byte| *byte == b'\n');
        // What `find -print0` prints is text.
        let is_list = |line: &[u8]| str::from_utf8(line).is_ok_and(|text| !text.contains("\0\0"));
        let has_binary = || chunk.contains(&0) && lines().any(|l| is_binary(l) && !is_list(l));
        if is_wide || (self.binary == 0 && !has_binary()) {
            return (chunk, &[], &[]);
        }
        let is_plain = |line: &&[u8]| {
            let is_code = |c: char| c.is_control() && !"\t\r\n\x1b".contains(c);
            str::from_utf8(line).is_ok_and(|text| !text.contains(is_code))
        };
        let start = lines().take_while(is_plain).map(<[u8]>::len).sum();
        let after: usize = lines().rev().take_while(is_plain).map(<[u8]>::len).sum();
        let end = (chunk.len() - after).max(start);
        (&chunk[..start], &chunk[start..end], &chunk[end..])
    }

    fn decode(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.end_binary();
            let text = self.characters.push(bytes);
            self.stripper.push(&text, &mut self.text);
        }
    }

    fn end_text(&mut self) {
        let text = self.characters.finish();
        self.stripper.push(&text, &mut self.text);
    }

    fn end_binary(&mut self) {
        if self.binary > 0 {
            self.text += &format!("[{} bytes of binary data]\n", std::mem::take(&mut self.binary));
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut decoder =
            OutputDecoder::new(Secrets::new(["sk-dummy", "sk-dummy-longer-s", "密码是一二三"]));
        let text: String = pieces.into_iter().map(|piece| decoder.push(piece)).collect();
        text + &decoder.finish()
    }

    #[test]
    fn where_the_pipe_splits_the_output_makes_no_difference() {
        let parts = [
            "sk-dummy",
            "sk-dummy-longer-s ",
            "sk-\x1b[1mdummy",
            "密码是一二三",
            "你好🙂",
            "\x1b[31mred\x1b[0m",
            "\x1b]0;标题\x07",
            "\r\n",
            "sk-",
            " plain ",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let all: String = (0..12).map(|_| parts[random.usize(..10)]).collect();
            let whole = decoded([all.as_bytes()]);
            assert_eq!(decoded(all.as_bytes().chunks(random.usize(1..9))), whole);
            assert!(!whole.contains("dummy") && !whole.contains(['密', '标', '\x1b', '\u{fffd}']));
        }
    }

    #[test]
    fn legacy_encodings_are_read_as_a_file_would_be() {
        let samples = [("latin1", "début du café\n"), ("shift_jis", "これは設定ファイルです\n")];
        for (label, text) in samples {
            let bytes = windlass_text::encoding(label).unwrap().encode(text).0;
            assert_eq!(decoded(bytes.chunks(3)), text);
        }
        assert_eq!(decoded([&b"\xff\xfea\0b\0"[..], b"\n\0c\0"]), "ab\nc");
    }

    #[test]
    fn an_escape_that_never_ends_hides_no_later_line() {
        assert_eq!(decoded([&b"a\x1b]0;b\nerror\n\r1%\r2%\r\r\n"[..]]), "a\nerror\n1%\n2%\n");
    }

    #[test]
    fn binary_data_is_counted_and_the_text_around_it_is_kept() {
        let text = decoded([&b"before\n\x89PNG\n\0\0\xff\x01\n\xfe\xfd\nafter\n"[..]]);
        assert_eq!(text, "before\n[13 bytes of binary data]\nafter\n");
        assert_eq!(decoded([&b"./a\0./b\0"[..]]), r"./a\u{0}./b\u{0}");
    }
}
