//! Thought, action and observation on stderr, as they happen.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use windlass::{
    Block, CallId, Delta, Event, Fault, Observation, Observer, Purpose, Record, Reply, RunId,
    RunInfo,
};
use windlass_core::text::{one_line, printable};

const DIM: Style = Style::new().dimmed();
const ACTION: Style = AnsiColor::Cyan.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const NOTE: Style = AnsiColor::Yellow.on_default();
const SHOWN_LINES: usize = 6;
const SHOWN_DIFF_LINES: usize = 40;
const LINE_BYTES: usize = 200;

/// Says something of the harness's own on stderr.
pub(crate) fn warn(text: impl Display) {
    let _ =
        writeln!(anstream::stderr(), "{NOTE}windlass:{NOTE:#} {}", printable(&text.to_string()));
}

/// The display of a run.
#[derive(Clone)]
pub(crate) struct Screen {
    /// Show only what a user of `--json` still needs: downloads, warnings and retries.
    quiet: bool,
    pen: Arc<Mutex<Pen>>,
}

#[derive(Default)]
struct Pen {
    /// The style of the line that a stream left open.
    open: Option<Style>,
    /// The latest reply's text and reasoning, as far as they were streamed.
    streamed: String,
    reasoned: bool,
    /// The last tenth of a meter that was written where lines can't be redrawn.
    tenth: Option<u64>,
    /// The call whose line was written last.
    last_call: Option<(RunId, CallId)>,
}

impl Pen {
    fn close(&mut self) {
        if self.open.take().is_some() {
            let _ = writeln!(anstream::stderr());
        }
    }

    fn stream(&mut self, style: Style, piece: &str) {
        let piece = if self.open == Some(style) { piece } else { piece.trim_start() };
        if !piece.is_empty() {
            if self.open != Some(style) {
                self.close();
            }
            self.open = Some(style);
            let _ = anstream::stderr()
                .write_all(format!("{style}{}{style:#}", printable(piece)).as_bytes());
        }
    }

    fn lines(&mut self, run: &RunInfo, style: Style, text: impl Display) {
        self.close();
        let margin = "│ ".repeat(run.depth as usize);
        let text = printable(&text.to_string());
        let lines: String =
            text.lines().map(|line| format!("{margin}{style}{line}{style:#}\n")).collect();
        let _ = anstream::stderr().write_all(lines.as_bytes());
    }

    fn meter(&mut self, label: &str, done: u64, total: u64) {
        let percent = done * 100 / total.max(1);
        if std::io::stderr().is_terminal() {
            self.open = Some(NOTE);
            let _ = write!(std::io::stderr(), "\r{} {percent}%\x1b[K", printable(label));
        } else if self.tenth.replace(percent / 10) != Some(percent / 10) {
            warn(format_args!("{label} {percent}%"));
        }
    }

    fn reply(&mut self, run: &RunInfo, reply: &Reply) {
        for block in &reply.blocks {
            match block {
                Block::Reasoning { text, .. } if !self.reasoned => {
                    self.lines(run, DIM, text.trim())
                }
                Block::Text { text, .. }
                    if self.streamed.is_empty() && reply.calls().next().is_some() =>
                {
                    self.lines(run, Style::new(), text.trim());
                }
                _ => {}
            }
        }
        self.close();
    }

    fn observation(&mut self, run: &RunInfo, observation: &Observation) {
        if let Some(plan) = &observation.plan {
            return plan.iter().for_each(|item| self.lines(run, DIM, format_args!("  {item}")));
        }
        let (text, most) = observation
            .diff
            .as_ref()
            .map_or((&observation.text, SHOWN_LINES), |diff| (diff, SHOWN_DIFF_LINES));
        let count = text.lines().count();
        // The end of an output is where its error is, so the fold is in the middle.
        let folded = most / 2..count.saturating_sub(most / 2);
        for (at, line) in text.lines().enumerate() {
            let style = match (&observation.diff, line.chars().next()) {
                (Some(_), Some('+')) => GOOD,
                (Some(_), Some('-')) => BAD,
                _ if at == 0 && observation.error.is_some() => BAD,
                _ => DIM,
            };
            if folded.len() < 2 || !folded.contains(&at) {
                let cut = if line.len() > LINE_BYTES { "…" } else { "" };
                self.lines(
                    run,
                    style,
                    format_args!("  {}{cut}", windlass_core::text::head(line, LINE_BYTES)),
                );
            } else if at == folded.start {
                self.lines(run, DIM, format_args!("  … {} more lines", folded.len()));
            }
        }
    }
}

/// A call in a line: its first argument bare, and the others by name.
pub(crate) fn call_line(name: &str, args: &Value) -> String {
    let mut line = name.to_owned();
    for (at, (key, value)) in args.as_object().into_iter().flatten().enumerate() {
        match value {
            Value::String(text) if at == 0 => line += &format!(" {}", one_line(text, LINE_BYTES)),
            _ => line += &format!(" {key}={}", one_line(&value.to_string(), 40)),
        }
    }
    line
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
        Event::Notice { text, .. } => format!("to the model: {}", one_line(text, LINE_BYTES)),
        Event::Verified { by, rejection: None } => format!("the {by} check passed"),
        Event::Verified { rejection: Some(why), .. } => one_line(why, 2 * LINE_BYTES),
        Event::Compacted { through, summary: Some(_), .. } => {
            format!("steps up to {through} were summarised")
        }
        Event::Compacted { through, .. } => {
            format!("outputs up to step {through} were set aside to save room")
        }
        Event::Condensed { call, .. } => format!("the output of call {call} was condensed"),
        _ => return None,
    })
}

impl Screen {
    pub(crate) fn new(quiet: bool) -> Self {
        Self { quiet, pen: Arc::default() }
    }

    fn pen(&self) -> std::sync::MutexGuard<'_, Pen> {
        self.pen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the user has just watched `answer` arrive, so that printing it would double it.
    pub(crate) fn has_shown(&self, answer: &str) -> bool {
        let one_terminal = std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
        one_terminal && self.pen().streamed.trim() == answer.trim()
    }
}

impl Observer for Screen {
    fn record(&self, run: &RunInfo, record: &Record) {
        let mut pen = self.pen();
        match &record.event {
            Event::ModelFailed { .. } | Event::Retrying { .. } | Event::FellBack { .. } => {}
            _ if self.quiet => return pen.close(),
            Event::Started { setup, .. } if run.depth == 0 => {
                pen.lines(run, DIM, format_args!("run {} on {}", run.id, setup.model.name));
            }
            Event::Requested { prompt: None, .. } if run.depth == 0 => {
                (pen.streamed, pen.reasoned) = Default::default()
            }
            Event::Replied { purpose: Purpose::Step, reply, .. } => pen.reply(run, reply),
            Event::CallStarted { call, name, args, .. } => {
                pen.lines(run, ACTION, format_args!("{call} {}", call_line(name, args)));
                pen.last_call = Some((run.id.clone(), *call));
            }
            Event::Observed { call, name, observation } => {
                // Calls that ran side by side, or never ran, need their name beside the result.
                if pen.last_call.take() != Some((run.id.clone(), *call)) {
                    pen.lines(run, ACTION, format_args!("{call} {name}:"));
                }
                pen.observation(run, observation);
            }
            Event::Stopped(_) => pen.close(),
            _ => {}
        }
        if let Some(remark) = remark(&record.event) {
            pen.lines(run, NOTE, remark);
        }
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        let mut pen = self.pen();
        match delta {
            Delta::Status(text) => {
                pen.close();
                warn(text);
            }
            Delta::Meter { label, done, total } => pen.meter(label, *done, *total),
            // The streams of sub-agents would interleave, so their replies are shown whole.
            _ if self.quiet || run.depth > 0 => {}
            Delta::Text(piece) => {
                pen.streamed += piece;
                pen.stream(Style::new(), piece);
            }
            Delta::Reasoning(piece) => {
                pen.reasoned = true;
                pen.stream(DIM, piece);
            }
            _ => {}
        }
    }
}
