//! The types of options that have no other home.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How a model asks for tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    /// With the provider's own tool calls.
    Native,
    /// With thought and action as JSON text.
    Json,
}

impl FromStr for Protocol {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

/// A span of time in milliseconds, written as `90s`, `1h 30m` or a number of seconds.
#[derive(Clone, Copy)]
pub struct Time(pub(crate) u64);

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        match seconds.or_else(|| humantime::parse_duration(text).ok()).map(|time| time.as_millis())
        {
            Some(ms @ 1..) => Ok(Self(ms.min(1 << 50) as u64)),
            _ => Err(format!("`{text}` is not a time above zero, such as 90s or 2h")),
        }
    }
}

/// An amount of memory or disk, written as `512M` or `4 GiB`. Every unit is a power of 1024.
#[derive(Clone, Copy)]
pub struct ByteSize(pub(crate) u64);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_size::Config::new().with_binary().parse_size(text) {
            // Whoever writes 512 does not mean bytes.
            Ok(bytes @ 0x10_0000..) => Ok(Self(bytes)),
            _ => Err(format!("`{text}` is not a size of at least 1M, such as 512M or 4G")),
        }
    }
}

/// A value that is stored as the user wrote it. `parse` makes one.
#[derive(Clone, PartialEq)]
pub struct Written<T> {
    text: String,
    pub(crate) value: T,
}

impl<T: FromStr> FromStr for Written<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Ok(Self { text: text.into(), value: text.parse()? })
    }
}

impl<T> Serialize for Written<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Written<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        value.as_str().unwrap_or(&value.to_string()).parse().map_err(serde::de::Error::custom)
    }
}

/// The value of `mcpServers` in config.
#[cfg(feature = "mcp")]
pub type McpTable = windlass_connectors::McpConfig;
/// The value of `mcpServers` in config, which a build without the feature `mcp` can't use.
#[cfg(not(feature = "mcp"))]
pub type McpTable = std::collections::BTreeMap<String, serde::de::IgnoredAny>;

#[cfg(feature = "mcp")]
impl super::layer::Layered for McpTable {
    fn is_unset(&self) -> bool {
        self.is_empty()
    }

    fn merge(&mut self, upper: Self) {
        self.extend(upper);
    }
}
