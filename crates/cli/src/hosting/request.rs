//! What a user asks of a run that another machine will do.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass::{Secrets, UserMessage};

use crate::args::Working;
use crate::config::{self, Layer, Settings};
use crate::exit::misuse;
use crate::{assemble, input};

/// A run's workspace and options, without any secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// As the host sees it. Without one, a run that is resumed keeps its own.
    pub(super) workspace: Option<PathBuf>,
    pub(super) options: Layer,
}

impl Request {
    /// What the run with this host data was asked. A run that began locally asks for all it had.
    pub fn recorded(host: &Value) -> Result<Self> {
        let recorded = serde_json::from_value(host.get("request").unwrap_or(host).clone());
        recorded.map_err(|_| misuse("this run was started by a program or by another run"))
    }

    /// This request, changed by a `later` one.
    pub fn under(mut self, later: Self) -> Result<Self> {
        let workspace = later.workspace.or(self.workspace);
        let mut settings = Settings::blank(workspace.clone().unwrap_or_default())?;
        if later.options.contains_key("db") {
            self.options.remove("db");
        }
        settings.add(self.options, "the run");
        let settings = settings.with_flags(&serde_json::from_value(later.options.into())?)?;
        Ok(Self { workspace, options: config::layer(&settings.options) })
    }
}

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
        let mut settings = Settings::blank(workspace.clone())?;
        settings.add_environment().map_err(misuse)?;
        let request = self.request(settings, Some(workspace))?;
        Ok((request, masked(input::message(input::task(task)?, &self.working.image)?)))
    }

    /// The changes to a run that is resumed, and its follow-up.
    pub fn to_resume(&self, message: Option<String>) -> Result<(Request, Option<UserMessage>)> {
        let workspace = self.workspace()?;
        let request =
            self.request(Settings::blank(workspace.clone().unwrap_or_default())?, workspace)?;
        Ok((request, input::follow_up(message, &self.working.image)?.map(masked)))
    }

    /// `text` without the keys that this machine's environment holds.
    pub fn mask(text: String) -> String {
        masked(text.into()).text
    }

    fn workspace(&self) -> Result<Option<PathBuf>> {
        self.working.place.dir.as_ref().map(std::path::absolute).transpose().map_err(misuse)
    }

    fn request(&self, settings: Settings, workspace: Option<PathBuf>) -> Result<Request> {
        if self.working.is_stepping() {
            return Err(misuse(
                "--step and --break need the run on this machine; export it, and use `windlass debug`",
            ));
        }
        let options = settings.with_flags(&self.working.options).map_err(misuse)?.options;
        Ok(Request { workspace, options: config::layer(&config::without_secrets(options)) })
    }
}

fn masked(mut message: UserMessage) -> UserMessage {
    let variables = assemble::providers(&Default::default()).key_variables();
    let keys = variables.iter().filter_map(|name| std::env::var(name).ok());
    Secrets::new(keys).mask(&mut message.text);
    message
}
