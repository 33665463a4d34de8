//! What a user asks of a run that another machine will do.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use windlass::host::{Environment, Options, Request};
use windlass::{Secrets, UserMessage};

use crate::args::Working;
use crate::exit::misuse;
use crate::input;

/// The options of `windlass run`.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    working: Working,
}

impl RunFlags {
    /// Whether events are wanted on stdout.
    pub fn json(&self) -> bool {
        self.working.json
    }

    /// The request and the task of a new run. Variables count, and this machine's config does not.
    pub fn to_start(&self, task: &str) -> Result<(Request, UserMessage)> {
        let workspace = self.workspace()?.map_or_else(std::env::current_dir, Ok)?;
        let request = Request::to_start(workspace, self.options()?, &Environment::current())?;
        Ok((request, masked(input::message(input::task(task)?, &self.working.image)?)))
    }

    /// The changes to a run that is resumed, and its follow-up.
    pub fn to_resume(&self, message: Option<String>) -> Result<(Request, Option<UserMessage>)> {
        let request =
            Request::to_resume(self.workspace()?, self.options()?, &Environment::current())?;
        Ok((request, input::follow_up(message, &self.working.image)?.map(masked)))
    }

    /// `text` without the keys that this machine's environment holds.
    pub fn mask(text: String) -> String {
        masked(text.into()).text
    }

    fn workspace(&self) -> Result<Option<PathBuf>> {
        self.working.place.dir.as_ref().map(std::path::absolute).transpose().map_err(misuse)
    }

    fn options(&self) -> Result<Options> {
        if self.working.is_stepping() {
            return Err(misuse(
                "--step and --break need the run on this machine; export it, and use `windlass debug`",
            ));
        }
        Ok((*self.working.options).clone())
    }
}

fn masked(mut message: UserMessage) -> UserMessage {
    let variables = Options::default().providers().key_variables();
    let keys = variables.iter().filter_map(|name| std::env::var(name).ok());
    Secrets::new(keys).mask(&mut message.text);
    message
}
