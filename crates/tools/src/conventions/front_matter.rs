//! The fields at the head of a Markdown file, between two `---` lines.
//!
//! This reads them itself because many published files are not valid YAML: their descriptions hold
//! a bare colon.

use windlass_core::text;

#[derive(Clone, Debug, Default)]
pub(super) struct FrontMatter(Vec<String>);

impl FrontMatter {
    /// The front matter of `text`, if it has one, and the rest.
    pub(super) fn split(text: &str) -> Option<(Self, String)> {
        let mut lines = text.trim_start().lines();
        lines.next().filter(|line| line.trim_end() == "---")?;
        let front = lines.by_ref().map(str::trim_end).take_while(|line| *line != "---");
        Some((Self(front.map(String::from).collect()), lines.collect::<Vec<_>>().join("\n")))
    }

    /// The value of `key` on one line, whether it is plain, quoted or a block.
    pub(super) fn field(&self, key: &str) -> Option<String> {
        let value = unquoted(&self.lines(key)?.join(" "));
        Some(value).filter(|value| !value.trim().is_empty())
    }

    /// The items of `key`, whether they are parted by commas, in brackets or one to a line.
    pub(super) fn list(&self, key: &str) -> Option<Vec<String>> {
        let lines = self.lines(key)?;
        let lines = lines.iter().filter_map(|line| line.split('#').next());
        let items =
            lines.flat_map(|line| line.trim_start_matches('-').split([',', '，', '[', ']']));
        let items = items.map(|item| item.trim().trim_matches(['"', '\'']));
        Some(items.filter(|item| !item.is_empty()).map(String::from).collect())
    }

    fn lines(&self, key: &str) -> Option<Vec<&str>> {
        let (at, first) = self.0.iter().enumerate().find_map(|(at, line)| {
            let (own, value) = line.split_once([':', '：'])?;
            own.trim_end().eq_ignore_ascii_case(key).then(|| (at, value.trim()))
        })?;
        let first = if first.starts_with(['>', '|']) && first.len() <= 3 { "" } else { first };
        let continues = |line: &&String| line.is_empty() || line.starts_with([' ', '\t', '-']);
        let rest = self.0[at + 1..].iter().take_while(continues).map(|line| line.trim());
        Some([first].into_iter().chain(rest).collect())
    }
}

fn unquoted(value: &str) -> String {
    let value = value.trim();
    let single = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let double = || serde_json::from_str::<String>(value).ok();
    let value =
        single.map(|inner| inner.replace("''", "'")).or_else(double).unwrap_or(value.into());
    // An escape can spell an invisible character too.
    text::revealed(&value)
}
