//! Thought, action and observation, as they happen.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};

use windlass::{Block, CallId, Delta, Event, Observer, Purpose, Record, Reply, RunId, RunInfo};
use windlass_core::text::revealed;
use windlass_runtime::lock;

use super::render::folded;
use super::stderr::Stderr;
use super::{ACTION, DIM, Line, NOTE, PLAIN, Surface, Voice, call_line, live, remark, warn};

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
    /// The line of each call that has been asked for, until its result is written.
    titles: HashMap<(RunId, CallId), String>,
    /// Calls that run side by side are written one after another, each with its result.
    queue: Vec<Queued>,
}

struct Queued {
    key: (RunId, CallId),
    is_titled: bool,
    result: Option<Vec<Line>>,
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
        // The lines of parallel attempts are mixed, so each has its attempt's number.
        let mut runs = std::iter::successors(Some(run.id.clone()), |id| Some(id.parent()?.0));
        let lane = runs.find_map(|id| windlass::Lane::number(&id)).map(|it| it.to_string());
        let margin = lane.unwrap_or_default() + &"│ ".repeat(run.depth as usize);
        let margin = Line::new(PLAIN, &margin);
        self.surface.lines(lines.into_iter().map(|line| margin.clone().then(line)).collect());
    }

    fn title(&mut self, run: &RunInfo, key: &(RunId, CallId)) {
        let title = self.titles.get(key).map_or("", String::as_str);
        self.lines(run, Line::each(ACTION, &format!("{} {title}", key.1)));
        self.last_call = Some(key.clone());
    }

    /// Notes a call's start or its `result`, and writes all that no longer waits for another call.
    fn advance(&mut self, run: &RunInfo, key: (RunId, CallId), result: Option<Vec<Line>>) {
        match self.queue.iter_mut().find(|queued| queued.key == key) {
            Some(queued) => queued.result = result,
            None => self.queue.push(Queued { key, is_titled: false, result }),
        }
        while let Some(at) = self.queue.iter().position(|queued| queued.key.0 == run.id) {
            let first = &mut self.queue[at];
            let was_titled = std::mem::replace(&mut first.is_titled, true);
            let (key, result) = (first.key.clone(), first.result.take());
            // Another agent's lines may have come between the call and its result.
            if (!was_titled || result.is_some()) && self.last_call.as_ref() != Some(&key) {
                self.title(run, &key);
            }
            let Some(result) = result else { return };
            self.lines(run, result);
            self.queue.remove(at);
            self.titles.remove(&key);
            self.last_call = None;
        }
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
        let (open, streamed, reasoned, last_call, titles, queue) = Default::default();
        let pen =
            Pen { surface, shows_answers, open, streamed, reasoned, last_call, titles, queue };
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
            Event::Replied { purpose: Purpose::Step, step, reply } => {
                pen.reply(run, reply);
                for (index, call) in (1..).zip(reply.calls()) {
                    let key = (run.id.clone(), CallId { step: *step, index });
                    pen.titles.insert(key, call_line(&call.name, &call.args));
                }
            }
            Event::CallStarted { call, name, args, allowance } => {
                let key = (run.id.clone(), *call);
                pen.titles.insert(key.clone(), call_line(name, args));
                match allowance {
                    // A sub-agent's own lines come next, and can't wait.
                    Some(_) => pen.title(run, &key),
                    None => pen.advance(run, key, None),
                }
            }
            Event::Observed { call, name, observation } => {
                let key = (run.id.clone(), *call);
                pen.titles.entry(key.clone()).or_insert_with(|| revealed(name));
                pen.surface.live(vec![]);
                pen.advance(run, key, Some(folded(observation)));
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
            Delta::Output { tail, .. } if !self.quiet => pen.surface.live(live(tail)),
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
