//! What kind of work a task asks for, as the model judges it from examples.

use windlass_core::{ErrorCode, text};

use super::{Notes, Voice, command};
use crate::error::Result;
use crate::harness::prompt::say;

const TASK_BYTES: usize = 400;
const ORDERS_TO_RUN: [&str; 4] = ["run ", "execute ", "运行", "执行"];

#[derive(Clone, Copy)]
pub(super) enum Intent {
    /// Files or tables hold the answer.
    Question,
    /// The answer lies in what a program does.
    Run,
    Edit,
    Other,
}

impl Intent {
    /// The model says `Run` of any task that speaks of a failure. The workspace may know better.
    pub(super) fn in_view_of(self, notes: &Notes) -> Self {
        let tests = notes.calls_of("run_test");
        let failed =
            tests.first().and_then(|(_, seen)| seen.error) == Some(ErrorCode::CommandFailed);
        match self {
            // The loop accepts no answer until these tests pass.
            Self::Run if failed => Self::Edit,
            Self::Run if command::is_needless(notes) => Self::Question,
            _ => self,
        }
    }
}

pub(super) fn of(voice: &mut Voice, task: &str) -> Result<Intent> {
    let mut turns = Vec::new();
    say(&mut turns, "system", include_str!("prompts/intent.txt"));
    for line in include_str!("prompts/intent_examples.txt").lines() {
        let (label, example) = line.split_once(' ').unwrap_or_default();
        say(&mut turns, "user", example);
        say(&mut turns, "assistant", label);
    }
    say(&mut turns, "user", &text::ends(task, TASK_BYTES));
    let label = voice.say_aside(&turns, r#"start: "read" | "run" | "debug" | "edit" | "other""#)?;
    Ok(labelled(&label, task))
}

pub(super) fn labelled(label: &str, task: &str) -> Intent {
    let opening = task.trim_start().trim_start_matches('请').to_lowercase();
    match label {
        // An order to run that ends in a question is still an order to run.
        "read" if ORDERS_TO_RUN.iter().any(|verb| opening.starts_with(verb)) => Intent::Run,
        "read" => Intent::Question,
        "run" | "debug" => Intent::Run,
        "edit" => Intent::Edit,
        _ => Intent::Other,
    }
}
