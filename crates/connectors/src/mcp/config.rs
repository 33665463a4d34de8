//! The usual `mcpServers` map, the variables in it, and which of its values are secret.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jsonc_parser::ParseOptions;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;
use windlass_runtime::Secrets;

/// Any other header's value is taken for a secret, unless it reads like a setting.
const PLAIN_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

/// MCP servers by name: the value of `mcpServers` in JSON or TOML.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct McpConfig {
    pub(super) servers: BTreeMap<String, Server>,
    #[serde(skip)]
    pub(super) logins: Option<PathBuf>,
}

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
    #[serde(deserialize_with = "text_list")]
    pub(super) args: Vec<String>,
    pub(super) cwd: Option<String>,
    #[serde(deserialize_with = "texts")]
    pub(super) env: BTreeMap<String, String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    pub(super) url: Option<String>,
    #[serde(deserialize_with = "texts")]
    pub(super) headers: BTreeMap<String, String>,
    #[serde(deserialize_with = "settings_or_switch")]
    pub(super) oauth: OAuth,
    disabled: bool,
    enabled: Option<bool>,
    #[serde(alias = "enabled_tools")]
    pub(super) enabled_tools: Option<Vec<String>>,
    #[serde(
        alias = "startup_timeout",
        alias = "startup_timeout_sec",
        deserialize_with = "seconds"
    )]
    startup_timeout: Option<f64>,
    #[serde(alias = "tool_timeout", alias = "tool_timeout_sec", deserialize_with = "seconds")]
    tool_timeout: Option<f64>,
}

/// What a login needs from a server that does not let clients register themselves.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OAuth {
    #[serde(alias = "client_id")]
    pub(super) client_id: Option<String>,
    #[serde(alias = "client_secret")]
    pub(super) client_secret: Option<String>,
    /// 0 takes any free one.
    #[serde(alias = "callback_port")]
    pub(super) callback_port: u16,
    pub(super) scopes: Option<Vec<String>>,
}

impl McpConfig {
    /// Reads a whole file of the form `{"mcpServers": {…}}`. It may have comments and trailing commas.
    pub fn from_json(text: &str) -> Result<Self, McpConfigError> {
        #[derive(Deserialize)]
        struct File {
            #[serde(rename = "mcpServers", alias = "servers")]
            servers: McpConfig,
        }
        let text = text.trim_start_matches('\u{feff}');
        // A missing comma is more likely a slip, such as a stray quote, than a style.
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        match jsonc_parser::parse_to_serde_value::<Option<File>>(text, &options) {
            Ok(Some(file)) => Ok(file.servers),
            Ok(None) => Err(McpConfigError("the file is empty".into())),
            Err(error) => Err(McpConfigError(error.to_string())),
        }
    }

    /// Keeps OAuth tokens in `dir`, which should be out of the reach of the model's tools.
    /// Without this, no [login](Self::login) is made or used.
    pub fn logins_in(mut self, dir: impl Into<PathBuf>) -> Self {
        self.logins = Some(dir.into());
        self
    }

    /// Adds the servers of `other`, which replace any of the same name.
    pub fn extend(&mut self, other: Self) {
        self.servers.extend(other.servers);
    }

    /// The names of the enabled servers.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().filter(|(_, server)| server.is_enabled()).map(|(name, _)| name.as_str())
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

    pub(super) fn parsed_url(&self) -> Result<Option<Url>, String> {
        let parse = |url: &String| match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Ok(_) => Err("its `url` must start with http:// or https://.".into()),
            Err(error) => Err(format!("its `url` is wrong: {error}.")),
        };
        self.url.as_ref().map(parse).transpose()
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
        let OAuth { client_id, client_secret, .. } = &mut server.oauth;
        let single =
            [&mut server.command, &mut server.cwd, &mut server.url, client_id, client_secret];
        let single = single.into_iter().flatten();
        let named = server.env.values_mut().chain(server.headers.values_mut());
        for text in single.chain(named).chain(&mut server.args) {
            *text = expand(text, secrets)?;
            secrets.extend(Secrets::in_variable("", text));
        }
        let env = server.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let flags = server.args.iter().enumerate().filter(|(_, arg)| arg.starts_with("--"));
        let flags = flags.filter_map(|(at, flag)| {
            flag.split_once('=')
                .or_else(|| Some((flag.as_str(), server.args.get(at + 1)?.as_str())))
        });
        secrets
            .extend(env.chain(flags).flat_map(|(name, value)| Secrets::in_variable(name, value)));
        for (name, value) in &server.headers {
            match name.to_lowercase().as_str() {
                // Of `Bearer TOKEN`, the token may turn up alone.
                "authorization" => {
                    secrets.extend(value.split_whitespace().last().map(String::from))
                }
                name if PLAIN_HEADERS.contains(&name) => {}
                name => secrets.extend(Secrets::in_variable(&format!("token-{name}"), value)),
            }
        }
        secrets.extend(server.oauth.client_secret.clone());
        Ok(server)
    }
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
        secrets.extend(set.iter().flat_map(|value| Secrets::in_variable(name, value)));
        filled += before;
        filled += set.as_deref().or(default).ok_or(format!("the variable {name} is not set."))?;
        text = after;
    }
    Ok(filled + text)
}

/// Takes `8080` as readily as `"8080"`.
fn as_text(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Unlike serde's own, this error and the next quote no value.
fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let values = match Value::deserialize(from)? {
        Value::Object(values) => values,
        Value::Null => return Ok(BTreeMap::new()),
        _ => return Err(D::Error::custom("`env` and `headers` must map names to values")),
    };
    let set = values.into_iter().filter(|(_, value)| !value.is_null());
    Ok(set.map(|(name, value)| (name, as_text(value))).collect())
}

fn text_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::Array(values) => Ok(values.into_iter().map(as_text).collect()),
        Value::Null => Ok(Vec::new()),
        _ => Err(D::Error::custom("`args` must be a list, such as [\"-y\", \"server\"]")),
    }
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let given = Option::<Value>::deserialize(from)?.map(|value| as_text(value).trim().parse());
    given.transpose().map_err(|_| D::Error::custom("a timeout must be a number of seconds"))
}

/// Other clients write `"oauth": true` or `false`.
fn settings_or_switch<'de, D: Deserializer<'de>>(from: D) -> Result<OAuth, D::Error> {
    match Value::deserialize(from)? {
        settings @ Value::Object(_) => OAuth::deserialize(settings).map_err(D::Error::custom),
        _ => Ok(OAuth::default()),
    }
}
