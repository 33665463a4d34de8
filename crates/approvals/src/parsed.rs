//! A call's script, with what each of its commands would run in its turn.

use std::path::Path;

use crate::budget::{MOST_BYTES, MOST_COMMANDS, ParseBudget};
use crate::command::Command;
use crate::script::Script;
use crate::wrappers::Wrapped;

pub(crate) struct Parsed {
    pub(crate) script: Script,
    /// Whether it takes the pid of something that it started.
    pub(crate) knows_its_children: bool,
    wrapped: Vec<Wrapped>,
}

impl Parsed {
    /// An error tells the model why its command can't be judged.
    pub(crate) fn new(text: &str, dir: &Path) -> Result<Self, String> {
        let refusal = |why: String| {
            format!(
                "this command {why}, so it can't be checked and did not run. Split it, and write \
                 long texts with write_file"
            )
        };
        if text.len() > MOST_BYTES {
            return Err(refusal(format!("is over {} MiB", MOST_BYTES >> 20)));
        }
        let budget = ParseBudget::default();
        let script = Script::parse(text, Some(dir.into()), &budget);
        let wrapped = script.commands.iter().map(|outer| Wrapped::by(outer, &budget)).collect();
        if budget.is_spent() {
            return Err(refusal(format!("has over {MOST_COMMANDS} parts or is too intricate")));
        }
        Ok(Self { script, wrapped, knows_its_children: text.contains("$!") })
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Command, &Wrapped)> {
        self.script.commands.iter().zip(&self.wrapped)
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &Command> {
        self.parts().flat_map(|(outer, inner)| inner.commands.iter().chain([outer]))
    }
}
