//! Layers of options: flags over the environment, over the project's config, over the user's.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, FromArgMatches};
use serde_json::{Map, Value, json};
use windlass::{Event, Record};
use windlass_core::json::{MAX_DEPTH, check_depth};

use crate::display::warn;
use crate::exit::misuse;
use crate::home::Home;
use crate::options::{Options, provider};
use crate::trust;

/// The project's directory for Windlass, which no tool may change.
pub(crate) const PROJECT_DIR: &str = ".windlass";
/// The source of what flags set.
pub(crate) const COMMAND_LINE: &str = "the command line";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A longer one quotes a long key or value.
const MAX_COMPLAINT_BYTES: usize = 2000;

pub(crate) type Layer = Map<String, Value>;

/// All that a command needs to know to assemble an agent.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) home: Home,
    pub(crate) workspace: PathBuf,
    pub(crate) options: Options,
    /// Where each key that is set came from.
    pub(crate) sources: BTreeMap<String, String>,
    /// What the tools must not read, beside the user's keys.
    pub(crate) hidden: Vec<PathBuf>,
    /// What must be masked, beside the providers' keys.
    pub(crate) secrets: Vec<String>,
    merged: Layer,
}

impl Settings {
    /// The settings of a new run.
    pub(crate) fn load(dir: Option<&Path>, flags: &Options) -> Result<Self> {
        let load = || {
            let mut settings = Self::from_files(dir)?;
            settings.add_environment()?;
            settings.with_flags(flags)
        };
        load().map_err(misuse)
    }

    /// The settings that a run recorded, under any new flags. Only the tables are read afresh.
    pub(crate) fn recorded(host: &Value, dir: Option<&Path>, flags: &Options) -> Result<Self> {
        let load = || {
            let (Some(workspace), Some(options)) =
                (host["workspace"].as_str(), host["options"].as_object())
            else {
                bail!("this run was started by a program or by another run; resume that instead");
            };
            let mut settings = Self::from_files(dir.or(Some(Path::new(workspace))))?;
            settings.merged.retain(|key, _| Options::TABLES.contains(&key.as_str()));
            settings.add(options.clone(), "the run");
            // A database named anew replaces the recorded one, which has no password.
            if !flags.db.is_empty() {
                settings.merged.remove("db");
            }
            settings.with_flags(flags)
        };
        load().map_err(misuse)
    }

    /// The user's settings without any project's: their file, the environment and `flags`.
    pub(crate) fn of_user(flags: &Options) -> Result<Self> {
        let mut settings = Self::blank(std::env::current_dir()?)?.with_user_file()?;
        settings.add_environment()?;
        settings.with_flags(flags)
    }

    /// No setting at all, for a workspace that need not be on this machine.
    pub(crate) fn blank(workspace: PathBuf) -> Result<Self> {
        let (options, sources, hidden, secrets, merged) = Default::default();
        Ok(Self { home: Home::find()?, workspace, options, sources, hidden, secrets, merged })
    }

    /// These settings under further flags.
    pub(crate) fn with_flags(mut self, flags: &Options) -> Result<Self> {
        let mut flags = flags.clone();
        anchor(&mut flags, &std::env::current_dir().unwrap_or_default(), &self.workspace);
        self.add(layer(&flags), COMMAND_LINE);
        self.options = serde_json::from_value(self.merged.clone().into())?;
        anchor(&mut self.options, &self.workspace, &self.workspace);
        Ok(self)
    }

    /// What a journal keeps, so that the run can be resumed.
    pub(crate) fn record(&self) -> Value {
        let mut options = self.options.clone();
        // An address from the provider's own variable must not be lost with the shell that set it.
        let mut presets = crate::assemble::providers(&options).list().into_iter();
        let preset = presets.find(|preset| preset.name == provider(options.model_name()));
        let from_variable = preset.and_then(|preset| std::env::var(preset.base_url_variable?).ok());
        options.base_url = options.base_url.or(from_variable.filter(|url| !url.trim().is_empty()));
        let options = layer(&without_secrets(options));
        json!({"workspace": self.workspace.to_string_lossy(), "options": options})
    }

    fn with_user_file(mut self) -> Result<Self> {
        let file = self.home.config_file();
        if let Some(text) = read(&file)? {
            self.add(parse(&file, &text)?, &file.to_string_lossy());
        }
        Ok(self)
    }

    fn from_files(dir: Option<&Path>) -> Result<Self> {
        let mut settings = Self::blank(workspace(dir)?)?.with_user_file()?;
        let user_file = settings.home.config_file();
        if let Some(file) = project_file(&settings.workspace).filter(|file| *file != user_file)
            && let Some(text) = read(&file)?
        {
            let mut layer = parse(&file, &text)?;
            let ignored = trust::confine(&mut layer, &settings.home, &file, &text);
            if !ignored.is_empty() {
                let (file, ignored) = (file.display(), ignored.join(", "));
                warn(format_args!(
                    "{file} is not trusted, so this was ignored: {ignored}. Read it, then run `windlass trust`."
                ));
            }
            settings.add(layer, &file.to_string_lossy());
        }
        Ok(settings)
    }

    /// All variables make one layer, so that the model's does not drop the address's.
    pub(crate) fn add_environment(&mut self) -> Result<()> {
        let parser = Options::augment_args(clap::Command::new("windlass").no_binary_name(true));
        let (mut all, mut names) = (Layer::new(), BTreeMap::new());
        for argument in parser.get_arguments() {
            let flag = argument.get_long().unwrap_or_default();
            let name = format!("WINDLASS_{}", flag.to_uppercase().replace('-', "_"));
            let value = std::env::var_os(&name).unwrap_or_default();
            let value = match (argument.is_require_equals_set(), &*value.to_string_lossy()) {
                (_, "") => continue,
                (true, "1") => "true".to_owned(),
                (true, "0") => "false".to_owned(),
                (_, value) => value.to_owned(),
            };
            let matches = parser
                .clone()
                .try_get_matches_from([format!("--{flag}={value}")])
                .map_err(|error| {
                    let error = error.to_string();
                    anyhow!(
                        "{name}: {}",
                        error.lines().next().unwrap_or_default().trim_start_matches("error: ")
                    )
                })?;
            for (key, value) in layer(&Options::from_arg_matches(&matches)?) {
                names.insert(key.clone(), name.clone());
                all.insert(key, value);
            }
        }
        self.add_from(all, |key| names[key].clone());
        Ok(())
    }

    pub(crate) fn add(&mut self, layer: Layer, source: &str) {
        self.add_from(layer, |_| source.into());
    }

    /// Lays `layer` on top. Lists and tables grow, so no layer can drop another's deny rule.
    fn add_from(&mut self, layer: Layer, source: impl Fn(&str) -> String) {
        if let (Some(Value::String(old)), Some(Value::String(new))) =
            (self.merged.get("model"), layer.get("model"))
        {
            // One provider's key must not go to another's address.
            let stale: &[&str] = match (provider(old) == provider(new), old == new) {
                (false, _) => &["base_url", "protocol", "context_window", "price"],
                (true, false) => &["context_window", "price"],
                (true, true) => &[],
            };
            self.merged.retain(|key, _| !stale.contains(&key.as_str()));
        }
        for (key, value) in layer {
            let grows = (value.is_array() || value.is_object()) && self.merged.contains_key(&key);
            let earlier =
                self.sources.remove(&key).filter(|_| grows).map(|earlier| earlier + " and ");
            self.sources.insert(key.clone(), earlier.unwrap_or_default() + &source(&key));
            match (self.merged.entry(key).or_insert(Value::Null), value) {
                (Value::Array(old), Value::Array(mut new)) => {
                    let known: HashSet<&Value> = old.iter().collect();
                    new.retain(|item| !known.contains(item));
                    old.extend(new);
                }
                (Value::Object(old), Value::Object(new)) => old.extend(new),
                (old, new) => *old = new,
            }
        }
        self.sources.retain(|key, _| self.merged.contains_key(key));
    }
}

/// `options` without the keys and passwords that their addresses may hold.
pub(crate) fn without_secrets(mut options: Options) -> Options {
    options.base_url = options.base_url.map(|url| without_keys(&url));
    for source in options.db.iter_mut().chain(&mut options.base_url) {
        *source = windlass::tools::Sql::without_password(source);
    }
    options
}

/// `url` without the parts of its query that hold a key.
fn without_keys(url: &str) -> String {
    let Some((address, query)) = url.split_once('?') else { return url.into() };
    let is_key = |pair: &str| {
        let name = pair.split('=').next().unwrap_or(pair).to_lowercase();
        ["key", "token", "secret", "sig", "code"].iter().any(|word| name.contains(word))
    };
    let kept: Vec<&str> = query.split('&').filter(|pair| !is_key(pair)).collect();
    format!("{address}?{}", kept.join("&")).trim_end_matches('?').into()
}

/// What `Settings::record` last put in a run's journal.
pub fn host_data(records: &[Record]) -> Value {
    let latest = records.iter().rev().find_map(|record| match &record.event {
        Event::Started { setup, .. } | Event::Configured { setup } => Some(setup.host.clone()),
        _ => None,
    });
    latest.unwrap_or_default()
}

pub(crate) fn workspace(dir: Option<&Path>) -> Result<PathBuf> {
    let dir = dir.unwrap_or(Path::new("."));
    let found = dir.canonicalize().ok().filter(|dir| dir.is_dir());
    found.ok_or_else(|| {
        misuse(format!("the workspace {} is not a directory; name one with -C", dir.display()))
    })
}

/// The nearest config from the workspace up to the root of its repository.
pub(crate) fn project_file(workspace: &Path) -> Option<PathBuf> {
    let depth = workspace.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let mut files =
        workspace.ancestors().take(depth + 1).map(|dir| dir.join(PROJECT_DIR).join("config.toml"));
    files.find(|file| file.is_file())
}

/// The text of a config file, in whichever encoding it was saved, if it exists.
pub(crate) fn read(file: &Path) -> Result<Option<String>> {
    let Ok(about) = file.metadata() else { return Ok(None) };
    if !about.is_file() || about.len() > MAX_FILE_BYTES {
        bail!("{} must be a plain file of at most 1 MiB", file.display());
    }
    let bytes =
        std::fs::read(file).with_context(|| format!("could not read {}", file.display()))?;
    Ok(Some(crate::input::decode(&bytes)))
}

pub(crate) fn parse(file: &Path, text: &str) -> Result<Layer> {
    let checked = toml::Deserializer::parse(text)
        .and_then(check_depth)
        .and_then(|()| Ok((toml::from_str::<Options>(text)?, toml::from_str::<Layer>(text)?)));
    let (options, mut tables) = checked.map_err(|error| {
        // The error's own display quotes the line, which may hold a key.
        let line = error.span().map_or(1, |span| {
            1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
        });
        anyhow!("{}:{line}: {}", file.display(), advice(error.message()))
    })?;
    tables.retain(|key, _| Options::TABLES.contains(&key.as_str()));
    tables.extend(layer(&options));
    Ok(tables)
}

/// The parser's complaint with what to do: for an unknown key, the one that was probably meant.
fn advice(message: &str) -> String {
    if message.contains("recursion") {
        return format!("this is nested over {MAX_DEPTH} deep; write it flatter");
    }
    if message.len() > MAX_COMPLAINT_BYTES {
        return windlass_core::text::one_line(message, 200);
    }
    if message.starts_with("unknown field `api_key`") {
        return "a key goes in a variable, not in config; `key_env` under [providers.NAME] names it".into();
    }
    if message.contains("unicode") || message.contains("escape") {
        return format!("{message}; put a path with backslashes in single quotes");
    }
    let mut names = message.split('`').skip(1).step_by(2);
    let (true, Some(wrong)) = (message.starts_with("unknown field"), names.next()) else {
        return message.to_owned();
    };
    let likeness =
        |name: &&str| (strsim::normalized_damerau_levenshtein(wrong, name) * 1000.0) as u32;
    match names.max_by_key(likeness) {
        Some(nearest) => format!("unknown key `{wrong}`; the nearest is `{nearest}`"),
        None => message.to_owned(),
    }
}

/// The options that are set.
pub(crate) fn layer(options: &Options) -> Layer {
    let Ok(Value::Object(mut layer)) = serde_json::to_value(options) else { return Layer::new() };
    layer.retain(|_, value| !value.is_null() && *value != json!([]));
    layer
}

/// Makes paths absolute, so that a resume from elsewhere means the same files. One that exists
/// only in the workspace is taken from there.
fn anchor(options: &mut Options, base: &Path, workspace: &Path) {
    let absolute = |path: &Path| match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ if !base.join(path).exists() && workspace.join(path).exists() => workspace.join(path),
        _ => base.join(path),
    };
    for path in
        options.allow_read.iter_mut().chain(&mut options.allow_write).chain(&mut options.mcp_config)
    {
        *path = absolute(path);
    }
    for source in &mut options.db {
        let file = absolute(Path::new(source));
        if file.exists() {
            *source = file.to_string_lossy().into();
        }
    }
}
