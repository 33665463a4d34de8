//! A run, or one step of it, as plain text for a terminal.

use windlass_core::text::{one_line, printable, revealed};
use windlass_core::{Origin, State};

use crate::moment::Mark;
use crate::timeline::Frame;
use crate::wording::{duration, indented};
use crate::{Error, Trace};

const LINE_BYTES: usize = 100;

impl Trace {
    /// The whole run: a line for each thing that happened, and then its plan and answer in full.
    pub fn text(&self) -> String {
        let (timeline, state) = self.timeline();
        let mut lines = vec![self.headline(&state)];
        lines.extend(self.outline(&timeline.frames));
        if !state.plan().is_empty() {
            lines.push("\nPlan".into());
            lines.extend(state.plan().iter().map(|item| format!("  {item}")));
        }
        let worked = duration(timeline.frames.last().map_or(0, |frame| frame.work_ms));
        lines.push(format!("\n{} after {worked}: {}", ending(&state), state.total()));
        let receipt = state.stop().and_then(|stop| stop.receipt.as_ref());
        lines.extend(receipt.iter().flat_map(|it| it.lines()).map(|line| format!("  {line}")));
        let ended = state.stop().into_iter().flat_map(|stop| &stop.ended);
        lines.extend(ended.map(|what| format!("Ended with the run: {}", revealed(what))));
        lines.extend(state.stop().and_then(|stop| Some(format!("\n{}", stop.answer.as_ref()?))));
        printable(&lines.join("\n"))
    }

    /// All of one step, with nothing cut. Step 0 is what came before the first request.
    pub fn step(&self, step: u32) -> Result<String, Error> {
        let (timeline, state) = self.timeline();
        let frames: Vec<&Frame> =
            timeline.frames.iter().filter(|frame| frame.step == step).collect();
        let last = frames.last().ok_or_else(|| self.no_such_step(step))?;
        let mut lines = vec![format!("Step {step} of {}, run {}", state.step(), state.run())];
        for frame in &frames {
            lines.push(format!("\n── {}{} ──", frame.moment.title(), took(frame)));
            for (heading, text) in &frame.moment.parts {
                lines.push(format!("{heading}:\n{}", indented(text, 2)));
            }
            lines.extend(self.sub_agent(frame));
        }
        lines.push(format!("\nBudgets: {}", last.budgets().join(", ")));
        lines.extend(last.plan.iter().map(ToString::to_string));
        Ok(printable(&lines.join("\n")))
    }

    fn headline(&self, state: &State) -> String {
        let began = self.records.first().and_then(|first| timestamp(first.time_ms));
        let began = began.map(|time| time.strftime(", %F %T UTC").to_string()).unwrap_or_default();
        let origin = match self.origin() {
            Some(Origin::Fork { run, step }) => format!(", forked from {run} at step {step}"),
            Some(Origin::Parent { run, call }) => format!(", sub-agent of call {call} of {run}"),
            _ => String::new(),
        };
        format!("Run {}, model {}{began}{origin}", state.run(), state.model().name)
    }

    fn outline(&self, frames: &[Frame]) -> Vec<String> {
        let (mut lines, mut step) = (vec![], 0);
        for frame in frames {
            let moment = &frame.moment;
            if std::mem::replace(&mut step, frame.step) < frame.step {
                lines.push(format!("Step {step}"));
            }
            if matches!(moment.kind, "request" | "stop") {
                continue;
            }
            // A call's line is already cut, argument by argument, so that none is left out.
            let bytes = if moment.kind == "call" { usize::MAX } else { LINE_BYTES };
            let (sign, gist) = (Mark::sign(moment.mark), one_line(&moment.summary, bytes));
            let line = format!("{sign} {}{}: {gist}", moment.title(), took(frame));
            lines.push(line.trim_end_matches([':', ' ']).to_owned());
            lines.extend(self.sub_agent(frame));
        }
        lines
    }

    /// The outline of the sub-agent that `frame` starts.
    fn sub_agent(&self, frame: &Frame) -> Option<String> {
        let call = frame.moment.call.filter(|_| frame.moment.kind == "call")?;
        let text = match self.children.get(&call)? {
            Ok(child) => {
                let (timeline, state) = child.timeline();
                let outline = child.outline(timeline.frames.get(1..)?).join("\n");
                format!("Sub-agent {}\n{outline}\n{}", state.run(), ending(&state))
            }
            Err(why) => format!("The sub-agent can't be shown: {why}"),
        };
        Some(text.lines().map(|line| format!("    │ {line}")).collect::<Vec<_>>().join("\n"))
    }
}

fn took(frame: &Frame) -> String {
    frame.took_ms.map(|ms| format!(" ({})", duration(ms))).unwrap_or_default()
}

pub(crate) fn ending(state: &State) -> String {
    let Some(stop) = state.stop() else { return "Not stopped (running, or killed)".into() };
    let detail = stop.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    format!("Stopped as {}{detail}", stop.reason)
}

pub(crate) fn timestamp(time_ms: u64) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_millisecond(time_ms.try_into().ok()?).ok()
}
