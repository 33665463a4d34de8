//! Tells markup that a model uses from markup that it only talks about.

/// The lines of `text` that are not in a code block or a quotation, each with its offset. The line
/// that opens a fence is one of them.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut end, mut fence) = (0, None);
    text.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let trimmed = line.trim_start();
        let run = trimmed.len() - trimmed.trim_start_matches(['`', '~']).len();
        match fence {
            Some(opened) => {
                fence.take_if(|_| trimmed.starts_with(opened));
                return None;
            }
            None if run >= 3 => fence = Some(&trimmed[..run]),
            None if trimmed.starts_with('>') || line.starts_with("    ") => return None,
            None => {}
        }
        Some((end - line.len(), line))
    })
}

/// Whether byte `at` of `line` is in a span of code.
pub(crate) fn is_in_code(line: &str, at: usize) -> bool {
    line[..at].matches('`').count() % 2 == 1 && line[at..].contains('`')
}

/// Whether `text` ends in the middle of a sentence.
pub(crate) fn is_mid_sentence(text: &str) -> bool {
    let last = text.trim_end().chars().next_back();
    last.is_some_and(|last| !".:!?…。：！？".contains(last))
}
