//! The schema that an answer must fit.

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A JSON Schema. Settings read its file at once, so that a run records the schema itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a JSON Schema, or the path of one")]
pub enum OutputSchema {
    /// Where it is.
    File(PathBuf),
    /// What it is.
    Json(Map<String, Value>),
}

impl FromStr for OutputSchema {
    type Err = Infallible;

    fn from_str(path: &str) -> Result<Self, Infallible> {
        Ok(Self::File(path.into()))
    }
}
