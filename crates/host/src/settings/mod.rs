//! Layers of options: a program's or the flags, over variables, over the project's config, over
//! the user's.

mod file;
mod layer;
mod offer;
mod options;
mod schema;
mod trust;
mod values;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_checkpoint::WorkingCopy;
use windlass_core::{Event, Record};
use windlass_runtime::PathGlob;

pub use self::file::ConfigFile;
pub(crate) use self::file::{PROJECT_DIR, project_dirs};
pub(crate) use self::offer::Offer;
pub(crate) use self::options::on;
pub use self::options::{Options, provider};
pub use self::schema::OutputSchema;
pub use self::values::{ByteSize, McpTable, Protocol, Time, Written};
use crate::agents::NamedAgent;
use crate::{Environment, Error, Home, Warnings};

/// The key, in a run's host data, of the name of the copy that it works in.
pub(crate) const COPY: &str = "copy";

/// All that shapes a run: its workspace, and its options from every layer.
#[derive(Clone)]
pub struct Settings {
    /// Where runs, memory and the user's config are.
    pub home: Home,
    /// The directory that the run works in.
    pub workspace: PathBuf,
    /// The options of all layers together. [`with`](Self::with) adds a layer.
    pub options: Options,
    /// What no tool may read, beside the user's keys.
    pub hidden: Vec<PathBuf>,
    /// What is masked, beside the providers' keys.
    pub secrets: Vec<String>,
    pub(crate) environment: Environment,
    /// The copy of the workspace, once an isolated run's session has opened.
    pub(crate) copy: Option<WorkingCopy>,
    /// What a client asked for, if that is who these are for.
    pub(crate) request: Option<Value>,
    /// No approval lets a command out of the sandbox.
    pub(crate) sealed: bool,
    /// The only models that named agents may have, if these are for a client.
    pub(crate) offer: Option<Offer>,
    sources: BTreeMap<&'static str, Vec<Source>>,
    warnings: Vec<String>,
}

/// Where an option was set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// In this config file.
    File(PathBuf),
    /// In this variable.
    Variable(String),
    /// In the journal of the run that is resumed.
    Run,
    /// By a flag.
    CommandLine,
    /// By [`Settings::with`].
    Program,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Variable(name) => f.write_str(name),
            Self::Run => f.write_str("the run"),
            Self::CommandLine => f.write_str("the command line"),
            Self::Program => f.write_str("the program"),
        }
    }
}

impl Settings {
    /// What `windlass run -C workspace` would have, in this process's environment.
    pub fn load(workspace: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_in(workspace, &Environment::current())
    }

    /// The same, in `environment`.
    pub fn load_in(workspace: impl AsRef<Path>, environment: &Environment) -> Result<Self, Error> {
        let files = Self::new(workspace, environment)?.with_user_file()?.with_project_file()?;
        let model = files.model_of_agent(&files.options);
        let source = files.sources("agent").first().cloned().unwrap_or(Source::Program);
        files
            .under(Options { model, ..Options::default() }, |_| source.clone())
            .with_variables()?
            .checked()
    }

    /// The defaults alone, with no config and no `WINDLASS_*` option.
    pub fn new(workspace: impl AsRef<Path>, environment: &Environment) -> Result<Self, Error> {
        let found = environment.dir().join(&workspace).canonicalize().ok();
        let found = found.filter(|dir| dir.is_dir());
        let absent = || Error::NoWorkspace(workspace.as_ref().into());
        Self::blank(found.ok_or_else(absent)?, environment)
    }

    /// The same, for a workspace that need not be on this machine.
    pub(crate) fn blank(workspace: PathBuf, environment: &Environment) -> Result<Self, Error> {
        let (home, environment) = (Home::find(environment)?, environment.clone());
        let (options, hidden, secrets, request, sealed, sources, warnings) = Default::default();
        Ok(Self {
            home,
            workspace,
            options,
            hidden,
            secrets,
            environment,
            copy: None,
            request,
            sealed,
            offer: None,
            sources,
            warnings,
        })
    }

    /// The user's config and variables, without any project's config.
    #[doc(hidden)]
    pub fn of_user(environment: &Environment) -> Result<Self, Error> {
        Self::new(".", environment)?.with_user_file()?.with_variables()
    }

    /// What a run recorded as its [host data](host_data), perhaps for another `workspace`. Only
    /// the tables of the config, and its cap over all runs, are read afresh.
    pub fn recorded(
        host: &Value,
        workspace: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, Error> {
        let own = host["workspace"].as_str().ok_or(Error::NotResumable)?;
        let options = serde_json::from_value(host["options"].clone());
        let mut options: Options =
            options.map_err(|why| Error::setting("the run's options", why))?;
        let settings = Self::new(workspace.unwrap_or(own.as_ref()), environment)?;
        let mut settings = settings.with_user_file()?.with_project_file()?.with_variables()?;
        settings.retain(|key| Options::heading(key).is_none() || key == "max_cost_per_day");
        settings.hidden = serde_json::from_value(host["hidden"].clone()).unwrap_or_default();
        // A client's run stays within the sandbox, whoever takes it up.
        settings.request = host.get("request").cloned();
        settings.sealed = settings.request.is_some() && !on(options.no_sandbox);
        options.max_cost_per_day.take_if(|_| settings.options.max_cost_per_day.is_some());
        Ok(settings.under(options, |_| Source::Run))
    }

    /// These settings, under a layer of what `set` sets.
    pub fn with(self, set: impl FnOnce(&mut Options)) -> Result<Self, Error> {
        let mut layer = Options::default();
        set(&mut layer);
        self.with_layer(layer, Source::Program)
    }

    /// These settings, under `layer`. Its relative paths start from the current directory.
    pub fn with_layer(mut self, mut layer: Options, source: Source) -> Result<Self, Error> {
        self.anchor(&mut layer, self.environment.dir());
        layer.model = layer.model.take().or_else(|| self.model_of_agent(&layer));
        // A database named anew replaces the recorded one, which has no password.
        if !layer.db.is_empty() && self.sources("db") == [Source::Run] {
            self.retain(|key| key != "db");
        }
        self.under(layer, |_| source.clone()).checked()
    }

    /// Where an option was set: nowhere, in one place or, for a list or a table, in several.
    pub fn sources(&self, key: &str) -> &[Source] {
        self.sources.get(key).map_or(&[], Vec::as_slice)
    }

    /// The directory that holds the run's files: the workspace or, in an isolated session, its copy.
    pub fn root(&self) -> PathBuf {
        self.copy.as_ref().map_or_else(|| self.workspace.clone(), WorkingCopy::workspace)
    }

    /// What was ignored, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What a journal keeps, so that the run can be resumed. It has no secret.
    pub fn record(&self) -> Value {
        let mut options = self.options.clone();
        // An address from the provider's own variable must not be lost with the shell that set it.
        let mut presets = options.providers().list().into_iter();
        let preset = presets.find(|preset| preset.name == provider(options.model_name()));
        let address = preset.and_then(|preset| self.environment.get(&preset.base_url_variable?));
        options.base_url = options.base_url.or(address.map(String::from));
        let workspace = self.workspace.to_string_lossy();
        let mut record = json!({"workspace": workspace, "options": options.without_secrets()});
        if !self.hidden.is_empty() {
            record["hidden"] = self.hidden.iter().map(|path| path.to_string_lossy()).collect();
        }
        if let Some(name) = self.copy.as_ref().and_then(|copy| copy.dir().file_name()) {
            record[COPY] = name.to_string_lossy().into();
        }
        if let Some(request) = &self.request {
            record["request"] = request.clone();
        }
        record
    }

    /// The model of the agent that `layer` names. A name that is none is refused with the session.
    pub(crate) fn model_of_agent(&self, layer: &Options) -> Option<String> {
        NamedAgent::find(layer.agent.as_ref()?, &self.home, &self.workspace, &Warnings::default())
            .ok()?
            .model
    }

    pub(crate) fn checked(mut self) -> Result<Self, Error> {
        if let Some(schema) = &mut self.options.output_schema {
            *schema = OutputSchema::Json(schema.load()?);
        }
        let Options { hide, reveal, protect, .. } = &self.options;
        for (name, globs) in [("--hide", hide), ("--reveal", reveal), ("--protect", protect)] {
            for glob in globs {
                PathGlob::new(&self.workspace, glob).map_err(|why| Error::setting(name, why))?;
            }
        }
        if self.options.policy().attempts > 1 && on(self.options.no_checkpoints) {
            let why =
                "a failed attempt is put back from checkpoints, so leave out --no-checkpoints";
            return Err(Error::setting("--attempts", why));
        }
        let Some(key) = self.options.zero_count() else { return Ok(self) };
        let name = match self.sources(key) {
            [Source::Variable(name)] => name.clone(),
            [Source::CommandLine] => format!("--{}", key.replace('_', "-")),
            [source] => format!("`{key}` in {source}"),
            _ => key.into(),
        };
        Err(Error::setting(name, "this must be at least 1"))
    }

    fn with_user_file(self) -> Result<Self, Error> {
        let Some(file) = ConfigFile::read(&self.home.config_file())? else { return Ok(self) };
        Ok(self.under(file.options()?, |_| Source::File(file.path.clone())))
    }

    fn with_project_file(mut self) -> Result<Self, Error> {
        let path = ConfigFile::of_project(&self.workspace);
        let path = path.filter(|path| *path != self.home.config_file());
        let file = path.map_or(Ok(None), |path| ConfigFile::read(&path))?;
        let Some(file) = file else { return Ok(self) };
        let mut layer = file.options()?;
        let ignored = if self.home.trusts(&file) { vec![] } else { trust::confine(&mut layer) };
        if !ignored.is_empty() {
            let (file, ignored) = (file.path.display(), ignored.join(", "));
            self.warnings.push(format!(
                "{file} is not trusted, so this was ignored: {ignored}. Read it, then run `windlass trust`."
            ));
        }
        Ok(self.under(layer, |_| Source::File(file.path.clone())))
    }

    /// All variables make one layer, so that the model's does not drop the address's.
    pub(crate) fn with_variables(self) -> Result<Self, Error> {
        let name = |key: &str| match key {
            "deny" => "WINDLASS_DENY_RULE".into(),
            key => format!("WINDLASS_{}", key.to_uppercase()),
        };
        let layer = Options::from_texts(|key| self.environment.get(&name(key)));
        let mut layer = layer.map_err(|(key, why)| Error::setting(name(key), why))?;
        layer.model = layer.model.take().or_else(|| self.model_of_agent(&layer));
        Ok(self.under(layer, |key| Source::Variable(name(key))))
    }

    pub(crate) fn under(mut self, mut layer: Options, source: impl Fn(&str) -> Source) -> Self {
        if let (Some(old), Some(new)) = (&self.options.model, &layer.model) {
            // One provider's key must not go to another's address.
            let stale: &[&str] = match (provider(old) == provider(new), old == new) {
                (false, _) => &["base_url", "protocol", "assist", "context_window", "price"],
                (true, false) => &["assist", "context_window", "price"],
                (true, true) => &[],
            };
            self.retain(|key| !stale.contains(&key));
        }
        for key in layer.keys() {
            let sources = self.sources.entry(key).or_default();
            sources.retain(|_| Options::grows(key));
            sources.push(source(key));
        }
        self.anchor(&mut layer, &self.workspace);
        self.options.merge(layer);
        self
    }

    fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.sources.retain(|key, _| keep(key));
        self.options.retain(keep);
    }

    /// Makes paths absolute, so that a resume from elsewhere means the same files. One that exists
    /// only in the workspace is taken from there.
    fn anchor(&self, options: &mut Options, base: &Path) {
        let absolute = |path: &Path| match (path.strip_prefix("~"), self.environment.user_home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ if !base.join(path).exists() && self.workspace.join(path).exists() => {
                self.workspace.join(path)
            }
            _ => base.join(path),
        };
        if let Some(OutputSchema::File(path)) = &mut options.output_schema {
            *path = absolute(path);
        }
        let Options { allow_read, allow_write, mcp_config, db, .. } = options;
        for path in [allow_read, allow_write, mcp_config].into_iter().flatten() {
            *path = absolute(path);
        }
        for source in db {
            let file = absolute(Path::new(source));
            if file.exists() {
                *source = file.to_string_lossy().into();
            }
        }
    }
}

/// What [`Settings::record`] last put in a run's journal.
pub fn host_data(records: &[Record]) -> Value {
    let latest = records.iter().rev().find_map(|record| match &record.event {
        Event::Started { setup, .. } | Event::Configured { setup } => Some(setup.host.clone()),
        _ => None,
    });
    latest.unwrap_or_default()
}
