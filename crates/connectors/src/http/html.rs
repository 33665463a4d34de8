//! HTML as Markdown-like text, in one pass over its tags.
//!
//! No tree is built and nothing is laid out, since either can take time and memory out of all
//! proportion to a page. Each tag here adds only a few bytes, however it is nested or spanned.

use html5gum::{DefaultEmitter, HtmlString, StartTag, Token, Tokenizer};

const HIDDEN: [&str; 6] = ["script", "style", "template", "noscript", "iframe", "noembed"];
/// Lists and quotations nested deeper than this are indented no further.
const MOST_INDENTS: usize = 6;
/// A cell that takes its row past this holds a page's layout and not data, and keeps its lines.
const ROW_BYTES: usize = 1000;
/// A longer line is broken at a space, so that the model can page through it.
const LINE_BYTES: usize = 1500;

#[derive(Default)]
struct Writer {
    text: String,
    /// Where in the text the latest line and the latest row began.
    line_start: usize,
    row_start: usize,
    /// The line breaks, and the space, that are due before the next word.
    breaks: usize,
    space: bool,
    /// What opens the next word, such as a bullet. It is dropped if no word comes.
    marker: String,
    /// For each open list, the number of its next item, if it has numbers.
    lists: Vec<Option<i64>>,
    quotations: usize,
    /// How many cells each open table's row has had.
    tables: Vec<usize>,
    is_preformatted: bool,
    /// Where the open link leads, and whether it has had any text.
    link: Option<(String, bool)>,
}

pub(super) fn to_text(html: &str) -> String {
    let mut writer = Writer::default();
    writer.read(html, true);
    writer.end_link();
    writer.text
}

impl Writer {
    fn read(&mut self, html: &str, is_outermost: bool) {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let mut hidden: Option<HtmlString> = None;
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            match (token, &hidden) {
                (Token::EndTag(tag), Some(name)) if tag.name == *name => hidden = None,
                // No script runs, so this is meant for us. The tokenizer leaves it unread.
                (Token::String(text), Some(name)) if **name == b"noscript" && is_outermost => {
                    self.read(&String::from_utf8_lossy(&text.value), false);
                }
                (Token::StartTag(tag), None)
                    if HIDDEN.iter().any(|it| *it.as_bytes() == **tag.name) =>
                {
                    hidden = Some(tag.name);
                }
                (Token::StartTag(tag), None) => self.open(&tag),
                (Token::EndTag(tag), None) => self.close(&String::from_utf8_lossy(&tag.name)),
                (Token::String(text), None) => self.words(&String::from_utf8_lossy(&text.value)),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name);
        let attribute = |name: &str| {
            tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(&it.value))
        };
        let number = |name| attribute(name).and_then(|it| it.trim().parse::<i64>().ok());
        self.boundary(&name);
        match &*name {
            "br" if self.is_preformatted => self.words("\n"),
            "br" => self.break_line((self.breaks + 1).min(2)),
            "ul" => self.lists.push(None),
            "ol" => self.lists.push(Some(number("start").unwrap_or(1))),
            "li" => {
                self.marker = match self.lists.last_mut() {
                    Some(Some(next)) => {
                        let own = number("value").unwrap_or(*next);
                        *next = own.saturating_add(1);
                        format!("{own}. ")
                    }
                    _ => "* ".into(),
                };
            }
            "blockquote" => self.quotations += 1,
            "table" => self.tables.push(0),
            "tr" => self.end_row(),
            "td" | "th" => {
                self.start_cell();
                for (span, unit) in [("rowspan", "rows"), ("colspan", "columns")] {
                    if let Some(count @ 2..) = number(span) {
                        self.words(&format!("({count} {unit}) "));
                    }
                }
            }
            "pre" if !self.is_preformatted => {
                self.write("```\n");
                self.is_preformatted = true;
            }
            "a" if !self.is_preformatted => {
                self.end_link();
                self.link = attribute("href").map(|target| (target.trim().into(), false));
            }
            "img" => {
                if let Some(words) = attribute("alt").filter(|words| !words.trim().is_empty()) {
                    self.words(&format!("[picture: {words}]"));
                }
            }
            "sup" => self.write("^{"),
            "s" | "del" | "strike" => self.write("~~"),
            "code" if !self.is_preformatted => self.write("`"),
            _ => {
                if let [b'h', level @ b'1'..=b'6'] = name.as_bytes() {
                    self.marker = "#".repeat(usize::from(level - b'0')) + " ";
                }
            }
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            "ul" | "ol" => drop(self.lists.pop()),
            "blockquote" => self.quotations = self.quotations.saturating_sub(1),
            "table" => drop(self.tables.pop()),
            "pre" if self.is_preformatted => {
                self.text.truncate(self.text.trim_end().len());
                self.text += "\n```";
                self.is_preformatted = false;
            }
            "a" => self.end_link(),
            "sup" => self.text += "}",
            "s" | "del" | "strike" => self.text += "~~",
            "code" if !self.is_preformatted => self.text += "`",
            "li" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.marker.clear(),
            _ => {}
        }
        self.boundary(name);
    }

    /// Sets the element apart from its neighbours, if it is a block.
    fn boundary(&mut self, name: &str) {
        match name {
            "p" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "blockquote" | "pre" | "table"
            | "hr" | "title" | "dl" | "figure" => self.break_line(2),
            "div" | "ul" | "ol" | "li" | "dt" | "dd" | "caption" | "figcaption" | "section"
            | "article" | "aside" | "header" | "footer" | "nav" | "main" | "form" | "fieldset"
            | "details" | "summary" | "address" | "center" | "option" => self.break_line(1),
            "button" | "input" | "select" | "textarea" => self.space = true,
            _ => {}
        }
    }

    /// A table's row stays on one line, so that its cells can be counted.
    fn break_line(&mut self, breaks: usize) {
        let is_short = self.text.len().saturating_sub(self.row_start) < ROW_BYTES;
        if is_short && self.tables.last().is_some_and(|cells| *cells > 0) {
            self.space = true;
        } else {
            self.breaks = self.breaks.max(breaks);
        }
    }

    fn start_cell(&mut self) {
        self.end_link();
        self.marker.clear();
        self.space = true;
        self.write("|");
        self.space = true;
        self.tables.last_mut().into_iter().for_each(|cells| *cells += 1);
    }

    fn end_row(&mut self) {
        self.end_link();
        self.tables.last_mut().into_iter().for_each(|cells| *cells = 0);
        self.row_start = self.text.len();
        self.break_line(1);
    }

    fn end_link(&mut self) {
        if let Some((target, true)) = self.link.take() {
            self.text += &format!("]({target})");
        }
    }

    fn words(&mut self, text: &str) {
        if self.is_preformatted {
            let is_fresh = self.text.ends_with("```\n") || self.breaks > 0;
            if std::mem::take(&mut self.breaks) > 0 && !self.text.ends_with('\n') {
                self.text.push('\n');
            }
            self.text += text.strip_prefix('\n').filter(|_| is_fresh).unwrap_or(text);
            return;
        }
        for (at, word) in text.split(|c: char| c.is_ascii_whitespace()).enumerate() {
            self.space |= at > 0;
            if !word.is_empty() {
                self.write(word);
            }
        }
    }

    fn write(&mut self, word: &str) {
        if self.space && self.text.len().saturating_sub(self.line_start) > LINE_BYTES {
            self.breaks = self.breaks.max(1);
        }
        if self.breaks > 0 || self.text.is_empty() {
            let breaks = if self.text.is_empty() { 0 } else { self.breaks };
            self.text += &"\n".repeat(breaks);
            self.line_start = self.text.len();
            self.text += &"> ".repeat(self.quotations.min(MOST_INDENTS));
            self.text += &"  ".repeat(self.lists.len().saturating_sub(1).min(MOST_INDENTS));
        } else if self.space {
            self.text.push(' ');
        }
        (self.breaks, self.space) = (0, false);
        self.text += &std::mem::take(&mut self.marker);
        if let Some((_, has_text @ false)) = &mut self.link {
            *has_text = true;
            self.text.push('[');
        }
        self.text += word;
    }
}

#[cfg(test)]
mod tests {
    use super::to_text;

    #[test]
    fn structure_survives_as_markdown() {
        for (html, text) in [
            ("<h2> A\n b </h2><p>c<b>d</b> e<br>f", "## A b\n\ncd e\nf"),
            ("<ol start=3><li><p>a<ul><li>b</ul><li>c</ol>d", "3. a\n  * b\n4. c\nd"),
            ("<blockquote>a</blockquote>b", "> a\n\nb"),
            ("<pre><code>if a:\n  b &lt; c\n</code></pre>d", "```\nif a:\n  b < c\n```\n\nd"),
            ("<a href=/x><img alt=Logo></a> <a href=/y></a>z", "[[picture: Logo]](/x) z"),
            ("<noscript><p>a &amp; b</p><noscript>c</noscript>d", "a & b\n\nd"),
            ("10<sup>3</sup> <s>old</s> <code>a</code>", "10^{3} ~~old~~ `a`"),
            ("<script>if (a<b) '</p>'</script><template><p>x</template>y", "y"),
            (
                "<table><tr><th>a<th>b<th>c<tr><td rowspan=2><p>1<p>2<td><td>3</table>d",
                "| a | b | c\n| (2 rows) 1 2 | | 3\n\nd",
            ),
        ] {
            assert_eq!(to_text(html), text);
        }
    }

    #[test]
    fn a_page_that_is_one_cell_or_one_paragraph_still_has_lines() {
        let cell = to_text(&format!("<table><tr><td>{}", "<p>word".repeat(1000)));
        assert!(cell.ends_with("word\n\nword"));
        assert!(to_text(&"word ".repeat(1000)).lines().all(|line| line.len() < 1510));
    }

    #[test]
    fn the_text_is_never_out_of_proportion_to_the_page() {
        let formats: String = (0..500).map(|n| format!("<b x{n}>")).collect();
        for (start, piece) in [
            ("<table>", "<tr><td rowspan=9999 colspan=1000>a"),
            ("", "<b>"),
            ("", "<table><tr><td>a"),
            ("", "<blockquote><ol start=9223372036854775807><li>a<br>b"),
            (&format!("<p>{formats}"), "<p>a"),
            (&format!("<a href={}>", "x".repeat(9000)), "<p>a"),
        ] {
            let page = format!("{start}{}bottom", piece.repeat(4000));
            let text = to_text(&page);
            assert!(text.contains("bottom") && text.len() < 3 * page.len(), "{piece}");
        }
    }
}
