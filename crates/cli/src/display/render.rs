//! How calls, outputs, diffs and questions look, wherever they are shown.

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use windlass::{Event, Fault, Inquiry, NoticeKind, Observation, Question};
use windlass_core::text::{arguments_line, head, one_line, revealed};

use super::Line;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const ACTION: Style = AnsiColor::Cyan.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const NOTE: Style = AnsiColor::Yellow.on_default();
const SHOWN_LINES: usize = 6;
const SHOWN_DIFF_LINES: usize = 40;
const LINE_BYTES: usize = 200;

fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        _ if line.starts_with("+++ ") || line.starts_with("--- ") => BOLD,
        Some('+') => GOOD,
        Some('-') => BAD,
        _ => DIM,
    }
}

pub(crate) fn diff(text: &str) -> Vec<Line> {
    text.lines().map(|line| Line::new(diff_style(line), &revealed(line))).collect()
}

/// All of an observation.
pub(crate) fn whole(observation: &Observation) -> Vec<Line> {
    observation.diff.as_deref().map_or_else(|| Line::each(PLAIN, &observation.text), diff)
}

/// An observation in a few lines.
pub(super) fn folded(observation: &Observation) -> Vec<Line> {
    if let Some(plan) = &observation.plan {
        return plan.iter().map(|item| Line::new(DIM, &format!("  {item}"))).collect();
    }
    let (text, most) = observation
        .diff
        .as_ref()
        .map_or((&observation.text, SHOWN_LINES), |diff| (diff, SHOWN_DIFF_LINES));
    // The end of an output is where its error is, so the fold is in the middle.
    let fold = most / 2..text.lines().count().saturating_sub(most / 2);
    let shown = |(at, line): (usize, &str)| {
        if fold.len() > 1 && fold.contains(&at) {
            let count = || Line::new(DIM, &format!("  … {} more lines", fold.len()));
            return (at == fold.start).then(count);
        }
        let style = match observation.diff {
            Some(_) => diff_style(line),
            None if at == 0 && observation.error.is_some() => BAD,
            None => DIM,
        };
        let cut = if line.len() > LINE_BYTES { "…" } else { "" };
        let line = format!("  {}{cut}", head(line, LINE_BYTES));
        Some(Line::new(style, &if observation.diff.is_some() { revealed(&line) } else { line }))
    };
    text.lines().enumerate().filter_map(shown).collect()
}

/// The last lines of a running command's output.
pub(crate) fn live(tail: &str) -> Vec<Line> {
    let lines: Vec<&str> = tail.trim_end().lines().collect();
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter();
    last.map(|line| Line::new(DIM, &format!("  {}", head(line, 2 * LINE_BYTES)))).collect()
}

/// Each choice, after what is typed for it: a number, or a letter where that could be mistaken.
pub(crate) fn labelled(inquiry: &Inquiry) -> impl Iterator<Item = (char, &String)> {
    let is_number = |choice: &String| choice.trim().starts_with(|c: char| c.is_ascii_digit());
    let first = if inquiry.choices.iter().any(is_number) { 'a' } else { '1' };
    (first..).zip(&inquiry.choices)
}

/// The model's question, and its choices.
pub(crate) fn inquiry(inquiry: &Inquiry) -> Vec<Line> {
    let mut lines = vec![Line::default()];
    lines.extend(Line::each(BOLD, &inquiry.question));
    let row = |(label, choice): (char, &String)| {
        Line::new(ACTION, &format!("{label:>3} ")).with(PLAIN, choice)
    };
    lines.extend(labelled(inquiry).map(row));
    lines
}

/// The answers that `inquiry` takes.
pub(crate) fn replies(inquiry: &Inquiry) -> Line {
    let how = if inquiry.choices.is_empty() { "" } else { "a choice or your own words; " };
    Line::new(BOLD, "Your answer").with(PLAIN, &format!(" ({how}Enter alone skips): "))
}

/// Why consent is needed, and then all that would happen, with nothing hidden.
pub(crate) fn question(question: &Question) -> Vec<Line> {
    let (reason, detail) = (revealed(&question.reason), revealed(question.detail.trim_end()));
    let is_diff = detail.lines().any(|line| line.starts_with("@@ "));
    let mut lines = vec![Line::default(), Line::new(BOLD, &format!("Approval needed: {reason}"))];
    lines.extend(if is_diff { diff(&detail) } else { Line::each(PLAIN, &detail) });
    lines
}

/// The answers that `question` takes.
pub(crate) fn choices(question: &Question) -> Line {
    let always = question.rule.as_ref().map(|rule| format!("[a]lways for {}, ", revealed(rule)));
    let choices = format!(" [y]es, {}[n]o and why: ", always.unwrap_or_default());
    Line::new(BOLD, "Approve?").with(PLAIN, &choices)
}

/// A call in a line: its arguments by name, with nothing hidden.
pub(crate) fn call_line(name: &str, args: &Value) -> String {
    format!("{} {}", revealed(name), arguments_line(args, LINE_BYTES)).trim_end().into()
}

/// What the harness did, in a line, for the events that a watching user should know of.
pub(crate) fn remark(event: &Event) -> Option<String> {
    Some(match event {
        Event::ModelFailed { error, .. }
            if matches!(error.fault, Fault::Transient | Fault::Overflow) =>
        {
            format!("the request failed, and any partial reply is discarded: {error}")
        }
        Event::Retrying { attempt, wait_ms } => {
            format!("retry {attempt} in {:.1} s", *wait_ms as f64 / 1000.0)
        }
        Event::FellBack { model } => format!("retries ran out; {model} takes over"),
        Event::Notice { kind: NoticeKind::Surroundings | NoticeKind::UserCommand, .. } => {
            return None;
        }
        Event::Notice { text, .. } => format!("to the model: {}", one_line(text, LINE_BYTES)),
        Event::Baseline { result, .. } => format!("before any change, the check {result}"),
        Event::AttemptFailed { attempt, .. } => {
            format!("{attempt}: {}", attempt.detail.as_deref().unwrap_or_default())
        }
        Event::Restored { text, .. } => {
            format!("starting afresh. {}", one_line(text, 2 * LINE_BYTES))
        }
        Event::Verified { by, rejection: None, .. } => format!("the {by} check passed"),
        Event::Verified { rejection: Some(why), .. } => one_line(why, 2 * LINE_BYTES),
        Event::Compacted { through, summary: Some(_), .. } => {
            format!("steps up to {through} were summarised")
        }
        Event::Compacted { through, .. } => {
            format!("outputs up to step {through} were set aside to save room")
        }
        Event::Raced { lanes, kept } => {
            let lanes = lanes.iter().map(|lane| format!("{lane}\n"));
            format!("{}this run goes on from {kept}", lanes.collect::<String>())
        }
        Event::Condensed { call, .. } => format!("the output of call {call} was condensed"),
        _ => return None,
    })
}
