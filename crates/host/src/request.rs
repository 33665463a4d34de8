//! What a client asks of a run that another machine will do.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Environment, Error, Options, OutputSchema, Settings, Source};

/// A run's workspace and options, without any secret. A [`Ceiling`](crate::Ceiling) judges it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// As the serving machine sees it. Without one, a run that is resumed keeps its own.
    workspace: Option<PathBuf>,
    /// Left unread in transit, so that an option that the server lacks gets a refusal.
    options: Value,
}

impl Default for Request {
    fn default() -> Self {
        Self::of(None, Options::default())
    }
}

impl Request {
    /// From a client that sends its `options` as JSON, by their config keys.
    pub fn new(workspace: Option<PathBuf>, options: Value) -> Result<Self, Error> {
        let options = Self { workspace: None, options }.options()?;
        if let Some(table) = options.keys().find(|key| Options::heading(key).is_none()) {
            return Err(Error::Refused(format!("`{table}` is set only in the operator's config")));
        }
        Ok(Self::of(workspace.map(|dir| dir.canonicalize().unwrap_or(dir)), options))
    }

    /// A new run's. The client's variables count, and its config does not.
    pub fn to_start(
        workspace: PathBuf,
        flags: Options,
        client: &Environment,
    ) -> Result<Self, Error> {
        let settings = Settings::blank(workspace.clone(), client)?.with_variables()?;
        Ok(Self::of(Some(workspace), settings.with_layer(flags, Source::CommandLine)?.options))
    }

    /// The changes to a run that is resumed.
    pub fn to_resume(
        workspace: Option<PathBuf>,
        flags: Options,
        client: &Environment,
    ) -> Result<Self, Error> {
        let settings = Settings::blank(workspace.clone().unwrap_or_default(), client)?;
        Ok(Self::of(workspace, settings.with_layer(flags, Source::CommandLine)?.options))
    }

    /// What the run with this host data was asked. A run that began locally asks for all it had.
    pub fn recorded(host: &Value) -> Result<Self, Error> {
        let recorded = serde_json::from_value(host.get("request").unwrap_or(host).clone());
        recorded.map_err(|_| Error::NotResumable)
    }

    /// This request, changed by a `later` one.
    pub fn under(self, later: Self) -> Result<Self, Error> {
        if later == Self::default() {
            return Ok(self);
        }
        let (earlier, changes) = (self.options()?, later.options()?);
        let workspace = later.workspace.or(self.workspace);
        let blank =
            Settings::blank(workspace.clone().unwrap_or_default(), &Environment::current())?;
        let settings =
            blank.under(earlier, |_| Source::Run).with_layer(changes, Source::Program)?;
        Ok(Self::of(workspace, settings.options))
    }

    pub(crate) fn of(workspace: Option<PathBuf>, options: Options) -> Self {
        Self { workspace, options: json!(options.without_secrets()) }
    }

    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    pub(crate) fn options(&self) -> Result<Options, Error> {
        let options = Options::deserialize(&self.options);
        let options = options.map_err(|why| Error::setting("the request", why))?;
        // A client must not have this machine read a file of its choice.
        if let Some(OutputSchema::File(_)) = options.output_schema {
            return Err(Error::setting("the request", "`output_schema` must be the schema itself"));
        }
        Ok(options)
    }
}
