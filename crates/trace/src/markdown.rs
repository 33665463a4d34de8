//! A run's request, answer and receipt as Markdown, for a pull request.

use windlass_core::text::{printable, revealed};
use windlass_core::{Event, Receipt};

use crate::Trace;
use crate::text::ending;

impl Trace {
    /// Text for a pull request. The receipt comes first and the model's words are quoted, so that
    /// they can't pass for it.
    pub fn markdown(&self) -> String {
        let state = self.fold(|_, _, _| {});
        let requests = self.events().filter_map(|event| match event {
            Event::Started { task: text, .. } | Event::User { text, .. } => Some(quoted(text)),
            _ => None,
        });
        let mut blocks = vec!["## Receipt".to_owned(), format!("{}.", plain(&ending(&state)))];
        if matches!(self.events().last(), Some(Event::Rewound { .. })) {
            blocks.push(
                "**The files were rewound after this, so it no longer describes them.**".into(),
            );
        }
        let stop = state.stop();
        match stop.and_then(|stop| stop.receipt.as_deref()) {
            Some(receipt) => blocks.extend(receipt_blocks(receipt)),
            None => blocks.push("No check and no change to a file is recorded.".into()),
        }
        let (run, model) = (code(state.run().as_str()), code(&state.model().name));
        blocks.push(format!("Windlass run {run}, {model}: {}.", state.total()));
        blocks.push("## Request".into());
        blocks.extend(requests);
        if let Some(answer) = stop.and_then(|stop| stop.answer.as_deref()) {
            blocks.extend(["## What the model says".into(), quoted(answer)]);
        }
        printable(&blocks.join("\n\n"))
    }
}

fn receipt_blocks(receipt: &Receipt) -> Vec<String> {
    let mut facts = vec![];
    if let Some(command) = &receipt.command {
        let [before, now] = receipt.results();
        facts.push(format!("- Check: {}", code(command)));
        facts.extend([format!("- Before: it {before}"), format!("- Now: it {now}")]);
    }
    facts
        .extend(receipt.warnings().iter().map(|warning| format!("- **Note:** {}", plain(warning))));
    let files =
        receipt.files.iter().map(|file| format!("- {} ({})", code(&file.path), file.change));
    let more = (receipt.more_files > 0).then(|| format!("- and {} more", receipt.more_files));
    let files = files.chain(more).collect::<Vec<_>>().join("\n");
    let mut blocks = vec![facts.join("\n"), "### Files changed".into()];
    blocks.push(if files.is_empty() { "None.".into() } else { files });
    if !receipt.attempts.is_empty() {
        let attempts = receipt.attempts.iter().map(|it| format!("- {}", plain(&it.to_string())));
        blocks.extend(["### Attempts".into(), attempts.collect::<Vec<_>>().join("\n")]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks
}

fn quoted(text: &str) -> String {
    let lines = text
        .trim()
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(|line| format!("> {line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// `text` on one line, with nothing in it taken for markup.
fn plain(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".into(),
        '\\' | '`' | '*' | '_' | '[' | '<' | '~' | '&' => format!("\\{c}"),
        _ => c.to_string(),
    };
    revealed(text).chars().map(escape).collect()
}

/// `text` as a code span, whatever backticks it holds.
fn code(text: &str) -> String {
    let text = revealed(text).replace('\n', "\\n");
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}
