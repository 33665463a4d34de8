//! Thought, action and observation, as they happen.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex};

use windlass::{Block, CallId, Delta, Event, Observer, Purpose, Record, Reply, RunId, RunInfo};
use windlass_core::text::revealed;
use windlass_runtime::lock;

use super::render::folded;
use super::stderr::Stderr;
use super::{ACTION, DIM, Line, NOTE, PLAIN, Surface, Voice, call_line, remark, warn};

/// The display of a run.
#[derive(Clone)]
pub(crate) struct Screen {
    /// Show only what a user of `--json` still needs: downloads, warnings and retries.
    quiet: bool,
    pen: Arc<Mutex<Pen>>,
}

struct Pen {
    surface: Box<dyn Surface>,
    /// Whether the surface is the only place where an answer appears.
    shows_answers: bool,
    open: Option<Voice>,
    /// The latest reply's text and reasoning, as far as they were streamed.
    streamed: String,
    reasoned: bool,
    /// The call whose line was written last.
    last_call: Option<(RunId, CallId)>,
}

impl Pen {
    fn close(&mut self) {
        self.open = None;
        self.surface.close();
    }

    fn stream(&mut self, voice: Voice, piece: &str) {
        match voice {
            Voice::Thought => self.reasoned = true,
            Voice::Speech => self.streamed += piece,
        }
        let piece = if self.open == Some(voice) { piece } else { piece.trim_start() };
        if !piece.is_empty() {
            if self.open != Some(voice) {
                self.close();
            }
            self.open = Some(voice);
            self.surface.stream(voice, piece);
        }
    }

    fn lines(&mut self, run: &RunInfo, lines: Vec<Line>) {
        self.close();
        let margin = Line::new(PLAIN, &"│ ".repeat(run.depth as usize));
        self.surface.lines(lines.into_iter().map(|line| margin.clone().then(line)).collect());
    }

    /// Shows what of `reply` was not streamed.
    fn reply(&mut self, run: &RunInfo, reply: &Reply) {
        let is_root = run.depth == 0;
        let (reasoned, spoke) = (is_root && self.reasoned, is_root && !self.streamed.is_empty());
        for block in &reply.blocks {
            match block {
                Block::Reasoning { text, .. } if !reasoned => {
                    self.lines(run, Line::each(DIM, text.trim()))
                }
                Block::Text { .. } if spoke => {}
                Block::Text { text, .. } if is_root && self.shows_answers => {
                    self.stream(Voice::Speech, text)
                }
                Block::Text { text, .. } if reply.calls().next().is_some() => {
                    self.lines(run, Line::each(PLAIN, text.trim()))
                }
                _ => {}
            }
        }
        self.close();
    }
}

impl Screen {
    /// The display on stderr, beside answers on stdout.
    pub(crate) fn new(quiet: bool) -> Self {
        Self::with(Box::new(Stderr::default()), quiet, false)
    }

    /// The display on `surface`, answers included.
    pub(crate) fn on(surface: impl Surface + 'static) -> Self {
        Self::with(Box::new(surface), false, true)
    }

    fn with(surface: Box<dyn Surface>, quiet: bool, shows_answers: bool) -> Self {
        let (open, streamed, reasoned, last_call) = Default::default();
        let pen = Pen { surface, shows_answers, open, streamed, reasoned, last_call };
        Self { quiet, pen: Arc::new(Mutex::new(pen)) }
    }

    /// Whether the user has just watched `answer` arrive, so that printing it would double it.
    pub(crate) fn has_shown(&self, answer: &str) -> bool {
        let one_terminal = std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
        one_terminal && lock(&self.pen).streamed.trim() == answer.trim()
    }
}

impl Observer for Screen {
    fn record(&self, run: &RunInfo, record: &Record) {
        let mut pen = lock(&self.pen);
        match &record.event {
            Event::ModelFailed { .. } | Event::Retrying { .. } | Event::FellBack { .. } => {}
            _ if self.quiet => return pen.close(),
            Event::Started { setup, .. } if run.depth == 0 => {
                pen.lines(run, Line::each(DIM, &format!("run {} on {}", run.id, setup.model.name)));
            }
            Event::Requested { prompt: None, .. } if run.depth == 0 => {
                (pen.streamed, pen.reasoned) = Default::default()
            }
            Event::Replied { purpose: Purpose::Step, reply, .. } => pen.reply(run, reply),
            Event::CallStarted { call, name, args, .. } => {
                pen.lines(run, Line::each(ACTION, &format!("{call} {}", call_line(name, args))));
                pen.last_call = Some((run.id.clone(), *call));
            }
            Event::Observed { call, name, observation } => {
                // Calls that ran side by side, or never ran, need their name beside the result.
                if pen.last_call.take() != Some((run.id.clone(), *call)) {
                    pen.lines(run, Line::each(ACTION, &format!("{call} {}:", revealed(name))));
                }
                pen.lines(run, folded(observation));
            }
            Event::Stopped(_) => pen.close(),
            _ => {}
        }
        if let Some(remark) = remark(&record.event) {
            pen.lines(run, Line::each(NOTE, &remark));
        }
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        let mut pen = lock(&self.pen);
        match delta {
            Delta::Status(text) => {
                pen.close();
                warn(text);
            }
            Delta::Meter { label, done, total } => {
                pen.open = None;
                pen.surface.meter(label, done * 100 / total.max(&1));
            }
            // The streams of sub-agents would interleave, so their replies are shown whole.
            _ if self.quiet || run.depth > 0 => {}
            Delta::Text(piece) => pen.stream(Voice::Speech, piece),
            Delta::Reasoning(piece) => pen.stream(Voice::Thought, piece),
            _ => {}
        }
    }
}
