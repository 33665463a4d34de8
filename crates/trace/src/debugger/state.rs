//! Where the debugger is in a run, and what each key does. It knows no terminal.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use windlass_core::{Context, Record, RunId, State};
use windlass_runtime::Stepping;

use super::Breakpoint;
use crate::Trace;
use crate::moment::Lane;
use crate::timeline::{Frame, Timeline};

/// One run, and the place in it.
#[derive(Default)]
pub(super) struct Level<'a> {
    /// A working run has none.
    pub(super) trace: Option<&'a Trace>,
    pub(super) run: RunId,
    pub(super) timeline: Timeline,
    pub(super) at: usize,
}

impl<'a> Level<'a> {
    fn of(trace: &'a Trace) -> Self {
        let (timeline, state) = trace.timeline();
        Self { trace: Some(trace), run: state.run().clone(), timeline, at: 0 }
    }

    pub(super) fn frame(&self) -> Option<&Frame> {
        self.timeline.frames.get(self.at)
    }

    pub(super) fn last(&self) -> usize {
        self.timeline.frames.len().saturating_sub(1)
    }

    /// The sub-agent that serves the call of `frame`.
    pub(super) fn child(&self, frame: &Frame) -> Option<&'a Result<Trace, String>> {
        self.trace?.children.get(&frame.moment.call?)
    }
}

/// What the large pane shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Pane {
    #[default]
    Moment,
    Context,
    Help,
}

/// What a line that is being typed is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prompt {
    GoTo,
    Toggle,
}

#[derive(Default)]
pub(super) struct Debugger<'a> {
    pub(super) level: Level<'a>,
    /// The runs whose sub-agent this is, the outermost first.
    pub(super) parents: Vec<Level<'a>>,
    pub(super) breakpoints: Vec<Breakpoint>,
    pub(super) pane: Pane,
    /// Lines from the pane's natural start. The screen keeps it within what there is.
    pub(super) scroll: isize,
    pub(super) page: isize,
    pub(super) typing: Option<(Prompt, String)>,
    /// The answer to the last key.
    pub(super) remark: String,
    /// Where a working run pauses next, besides the breakpoints. `None` is the next hand-over.
    until: Option<Vec<Breakpoint>>,
}

impl<'a> Debugger<'a> {
    pub(super) fn recorded(trace: &'a Trace, breakpoints: &[Breakpoint]) -> Self {
        let mut debugger = Self { level: Level::of(trace), ..Self::live(breakpoints) };
        if !breakpoints.is_empty() {
            debugger.forward(breakpoints.to_vec());
        }
        debugger
    }

    pub(super) fn live(breakpoints: &[Breakpoint]) -> Self {
        let until = (!breakpoints.is_empty()).then(Vec::new);
        Self { breakpoints: breakpoints.to_vec(), until, ..Self::default() }
    }

    pub(super) fn is_live(&self) -> bool {
        self.level.trace.is_none()
    }

    /// Whether the run is held just before a call, and that call is on screen.
    pub(super) fn can_skip(&self) -> bool {
        let is_call = self.level.frame().is_some_and(|frame| frame.moment.kind == "call");
        self.is_live() && is_call && self.level.at == self.level.last()
    }

    /// Takes in a working run's record, and returns whether to pause there.
    pub(super) fn see(&mut self, record: &Record, state: &State, context: &Context) -> bool {
        if self.level.run != *state.run() {
            self.level = Level { run: state.run().clone(), ..Level::default() };
        }
        self.level.timeline.see(record, state, context);
        self.go(self.level.last());
        let Some(frame) = self.level.frame().filter(|_| state.stop().is_none()) else {
            return false;
        };
        let parties = [frame.moment.from, frame.moment.to];
        let is_hand_over = parties.contains(&Lane::Model) || parties.contains(&Lane::Tool);
        match &self.until {
            None => is_hand_over || frame.moment.mark.is_some(),
            Some(goals) => goals.iter().chain(&self.breakpoints).any(|goal| goal.hits(frame)),
        }
    }

    /// Does what `key` asks. A result ends the pause, or the debugger.
    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Stepping> {
        use KeyCode::{Backspace, Char, Down, End, Enter, Esc, Home, Left, Right, Tab, Up};
        self.remark.clear();
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return matches!(key.code, Char('c' | 'd')).then_some(Stepping::Stop);
        }
        if let Some((prompt, typed)) = self.typing.take() {
            return self.type_in(prompt, typed, key.code);
        }
        let (at, step) = (self.level.at, self.level.frame().map_or(0, |frame| frame.step));
        let any_tool = || vec![Breakpoint::Tool("*".into())];
        match key.code {
            Right | Char('n' | 'l' | ' ') => return self.next(),
            Enter if self.is_live() => return self.next(),
            Left | Char('p' | 'h') => self.go(at.saturating_sub(1)),
            Char(']') => return self.forward(vec![Breakpoint::Step(step.saturating_add(1))]),
            Char('[') => self.back(&[step, step.saturating_sub(1)].map(Breakpoint::Step)),
            Char('e') => return self.forward(vec![Breakpoint::Error]),
            Char('E') => self.back(&[Breakpoint::Error]),
            Char('t') => return self.forward(any_tool()),
            Char('T') => self.back(&any_tool()),
            Char('c') if self.breakpoints.is_empty() && !self.is_live() => self.go(usize::MAX),
            Char('c') => return self.forward(vec![]),
            Char('C') => self.back(&self.breakpoints.clone()),
            Home => self.go(0),
            End => self.go(usize::MAX),
            Char('g') => self.typing = Some((Prompt::GoTo, String::new())),
            Char(digit @ '1'..='9') => self.typing = Some((Prompt::GoTo, digit.into())),
            Char('b') => self.typing = Some((Prompt::Toggle, String::new())),
            Down | Char('j') => self.scroll += 1,
            Up | Char('k') => self.scroll -= 1,
            KeyCode::PageDown => self.scroll += self.page,
            KeyCode::PageUp => self.scroll -= self.page,
            Tab => self.toggle(Pane::Context),
            Char('?' | '？') => self.toggle(Pane::Help),
            Esc if self.pane != Pane::Moment => self.toggle(self.pane),
            Enter | Char('i') => self.enter(),
            Esc | Backspace | Char('o') => self.leave(),
            Char('s') if self.can_skip() => {
                self.until = None;
                return Some(Stepping::Skip);
            }
            Char('s') => self.remark = "Only a call that is about to run can be skipped.".into(),
            Char('q') => return Some(Stepping::Stop),
            _ => {}
        }
        None
    }

    fn type_in(&mut self, prompt: Prompt, mut typed: String, key: KeyCode) -> Option<Stepping> {
        match key {
            KeyCode::Esc => return None,
            KeyCode::Enter => match (typed.parse(), prompt) {
                (Err(why), _) => self.remark = why,
                (Ok(goal), Prompt::GoTo) => return self.go_to(goal),
                (Ok(point), Prompt::Toggle) if self.breakpoints.contains(&point) => {
                    self.breakpoints.retain(|known| *known != point);
                }
                (Ok(point), Prompt::Toggle) => self.breakpoints.push(point),
            },
            KeyCode::Backspace => drop(typed.pop()),
            KeyCode::Char(c) => typed.push(c),
            _ => {}
        }
        self.typing = (key != KeyCode::Enter).then_some((prompt, typed));
        None
    }

    fn go(&mut self, at: usize) {
        (self.level.at, self.scroll) = (at.min(self.level.last()), 0);
        if self.pane == Pane::Help {
            self.pane = Pane::Moment;
        }
    }

    fn next(&mut self) -> Option<Stepping> {
        if self.is_live() && self.level.at == self.level.last() {
            self.until = None;
            return Some(Stepping::Continue);
        }
        self.go(self.level.at + 1);
        None
    }

    fn go_to(&mut self, goal: Breakpoint) -> Option<Stepping> {
        let frames = &self.level.timeline.frames;
        let reached = frames.last().map_or(0, |frame| frame.step);
        // A step that is past won't come again, so it must not set a working run loose.
        if !matches!(goal, Breakpoint::Step(step) if step <= reached) {
            return self.forward(vec![goal]);
        }
        self.arrive(frames.iter().position(|frame| goal.hits(frame)), &[goal], "here");
        None
    }

    /// Runs on to one of `goals` or, with none, to a breakpoint.
    fn forward(&mut self, goals: Vec<Breakpoint>) -> Option<Stepping> {
        let sought = if goals.is_empty() { self.breakpoints.clone() } else { goals.clone() };
        let mut later = self.level.timeline.frames.iter().enumerate().skip(self.level.at + 1);
        let found = later.find(|(_, frame)| sought.iter().any(|goal| goal.hits(frame)));
        if found.is_none() && self.is_live() {
            self.until = Some(goals);
            return Some(Stepping::Continue);
        }
        self.arrive(found.map(|(at, _)| at), &sought, "after this");
        None
    }

    fn back(&mut self, goals: &[Breakpoint]) {
        let mut earlier = self.level.timeline.frames.iter().take(self.level.at);
        let found = earlier.rposition(|frame| goals.iter().any(|goal| goal.hits(frame)));
        self.arrive(found, goals.last().map_or(&[], std::slice::from_ref), "before this");
    }

    fn arrive(&mut self, found: Option<usize>, goals: &[Breakpoint], place: &str) {
        let name = |goal: &Breakpoint| match goal {
            Breakpoint::Step(step) => format!("step {step}"),
            other => other.to_string(),
        };
        let names = goals.iter().map(name).reduce(|names, name| format!("{names} or {name}"));
        match found {
            Some(at) => self.go(at),
            None => {
                self.remark = format!("No {} {place}.", names.as_deref().unwrap_or("breakpoint"))
            }
        }
    }

    fn toggle(&mut self, pane: Pane) {
        (self.pane, self.scroll) = (if self.pane == pane { Pane::Moment } else { pane }, 0);
    }

    fn enter(&mut self) {
        match self.level.frame().and_then(|frame| self.level.child(frame)) {
            Some(Ok(child)) => {
                self.parents.push(std::mem::replace(&mut self.level, Level::of(child)));
                self.scroll = 0;
            }
            Some(Err(why)) => self.remark.clone_from(why),
            None => self.remark = "There is no recorded sub-agent here.".into(),
        }
    }

    fn leave(&mut self) {
        if let Some(parent) = self.parents.pop() {
            (self.level, self.scroll) = (parent, 0);
        }
    }
}
