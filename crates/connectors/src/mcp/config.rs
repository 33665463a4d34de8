//! The usual `mcpServers` map, the variables in it, and which of its values are secret.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;

/// Any other header's value is taken for a secret.
const PLAIN_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];
/// A variable, flag or parameter with one of these in its name holds a secret.
const SECRET_WORDS: [&str; 9] =
    ["key", "token", "secret", "passw", "auth", "credential", "cookie", "session", "signature"];

/// MCP servers by name: the value of `mcpServers` in JSON or TOML.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct McpConfig(pub(super) BTreeMap<String, Server>);

/// Text that is not a list of MCP servers.
#[derive(Debug, thiserror::Error)]
#[error("{0}; the form is {{\"mcpServers\": {{\"NAME\": {{\"command\": \"…\", \"args\": []}}}}}}")]
pub struct McpConfigError(String);

/// Fields that only other clients know are ignored, so that one file can serve them all.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Server {
    #[serde(rename = "type")]
    pub(super) transport: Option<String>,
    pub(super) command: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) cwd: Option<String>,
    #[serde(deserialize_with = "texts")]
    pub(super) env: BTreeMap<String, String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    pub(super) url: Option<String>,
    #[serde(deserialize_with = "texts")]
    pub(super) headers: BTreeMap<String, String>,
    disabled: bool,
    enabled: Option<bool>,
    #[serde(alias = "enabled_tools")]
    pub(super) enabled_tools: Option<Vec<String>>,
    #[serde(alias = "startup_timeout", alias = "startup_timeout_sec")]
    startup_timeout: Option<f64>,
    #[serde(alias = "tool_timeout", alias = "tool_timeout_sec")]
    tool_timeout: Option<f64>,
}

impl McpConfig {
    /// Reads a whole file of the form `{"mcpServers": {…}}`.
    pub fn from_json(text: &str) -> Result<Self, McpConfigError> {
        #[derive(Deserialize)]
        struct File {
            #[serde(rename = "mcpServers", alias = "servers")]
            servers: McpConfig,
        }
        let file = serde_json::from_str::<File>(text.trim_start_matches('\u{feff}'));
        file.map(|file| file.servers).map_err(|error| McpConfigError(error.to_string()))
    }

    /// Adds the servers of `other`, which replace any of the same name.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The names of the enabled servers.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, server)| server.is_enabled()).map(|(name, _)| name.as_str())
    }

    /// Whether no server is enabled.
    pub fn is_empty(&self) -> bool {
        self.names().next().is_none()
    }
}

/// Names only, since the rest may be secret.
impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl Server {
    pub(super) fn is_enabled(&self) -> bool {
        !self.disabled && self.enabled != Some(false)
    }

    /// How long it has to start, and how long for each call.
    pub(super) fn times(&self) -> Result<(Duration, Duration), String> {
        let time = |seconds: f64| {
            let time = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
            time.ok_or(format!("a timeout of {seconds} is not a number of seconds above 0."))
        };
        Ok((time(self.startup_timeout.unwrap_or(30.0))?, time(self.tool_timeout.unwrap_or(120.0))?))
    }

    /// This with its variables filled in. Its secret values are added to `secrets`.
    pub(super) fn expand(&self, secrets: &mut Vec<String>) -> Result<Self, String> {
        let mut server = self.clone();
        let single = [&mut server.command, &mut server.cwd, &mut server.url].into_iter().flatten();
        let named = server.env.values_mut().chain(server.headers.values_mut());
        for text in single.chain(named).chain(&mut server.args) {
            *text = expand(text, secrets)?;
            secrets.extend(Url::parse(text).iter().flat_map(secrets_in_url));
        }
        let env = server.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let flags = server.args.iter().enumerate().filter(|(_, arg)| arg.starts_with("--"));
        let flags = flags.filter_map(|(at, flag)| {
            flag.split_once('=')
                .or_else(|| Some((flag.as_str(), server.args.get(at + 1)?.as_str())))
        });
        let headers = server.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let headers =
            headers.filter(|(name, _)| !PLAIN_HEADERS.contains(&name.to_lowercase().as_str()));
        for (_, value) in env.chain(flags).filter(|(name, _)| is_secret(name)).chain(headers) {
            // Of `Bearer TOKEN`, the token may turn up alone.
            let token = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic "));
            secrets.push(token.unwrap_or(value).into());
        }
        Ok(server)
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || ["pass", "_pwd", "_pat"].iter().any(|end| name.ends_with(end))
}

fn secrets_in_url(url: &Url) -> Vec<String> {
    let pairs = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let written =
        pairs.filter(|(name, _)| is_secret(name)).map(|(_, value)| value).chain(url.password());
    written
        .flat_map(|value| [value.into(), percent_decode_str(value).decode_utf8_lossy().into()])
        .collect()
}

/// Fills in `${VAR}`, `${env:VAR}` and `${VAR:-default}`.
fn expand(mut text: &str, secrets: &mut Vec<String>) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inner, after)) = rest.split_once('}')
    {
        let inner = inner.strip_prefix("env:").unwrap_or(inner);
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(a, b)| (a, Some(b)));
        let set = std::env::var(name).ok().filter(|value| default.is_none() || !value.is_empty());
        secrets.extend(set.clone().filter(|_| is_secret(name)));
        filled += before;
        filled += set.as_deref().or(default).ok_or(format!("the variable {name} is not set."))?;
        text = after;
    }
    Ok(filled + text)
}

/// Takes `"PORT": 8080` as readily as `"PORT": "8080"`, and quotes no value in an error.
fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let Value::Object(values) = Value::deserialize(from)? else {
        return Err(serde::de::Error::custom("`env` and `headers` must map names to values"));
    };
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let set = values.into_iter().filter(|(_, value)| !value.is_null());
    Ok(set.map(|(name, value)| (name, text(value))).collect())
}
