//! `remember`: storing a fact or correcting one, and keeping secrets out.

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::ErrorCode;
use windlass_runtime::{CallContext, ToolError};

use super::sheet::flattened;
use super::{Memory, Scope};
use crate::Error;

pub(super) const DESCRIPTION: &str = "Keep a short, lasting fact for later runs. Never a secret.";
/// How the keys of well-known services start.
const KEY_PREFIXES: [&str; 12] = [
    "sk-",
    "sk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "hf_",
];
const KEY_BYTES: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Remember {
    fact: String,
    scope: Option<Scope>,
    /// Text of an outdated fact
    replaces: Option<String>,
}

impl Remember {
    pub(super) fn run(self, memory: &Memory, context: &CallContext) -> Result<String, ToolError> {
        if context.secrets().is_in(&self.fact) || looks_secret(&self.fact) {
            let message =
                "the fact holds a secret, and was not stored. Say where it is kept instead.";
            return Err(ToolError::new(ErrorCode::Denied, message));
        }
        let replaces = self.replaces.as_deref().map(flattened).filter(|text| !text.is_empty());
        let scope = self.scope.unwrap_or_default();
        let stored = memory.change(scope, |sheet| {
            let fact = sheet.add(&self.fact, Some(&context.run().id))?;
            let Some(replaces) = replaces else { return Ok(String::new()) };
            let mut old = sheet.facts();
            old.retain(|old| old.id != fact.id && old.text.contains(&replaces));
            match old
                .iter()
                .find(|old| old.text == replaces)
                .or(old.first().filter(|_| old.len() == 1))
            {
                Some(old) => {
                    sheet.remove(old);
                    Ok(format!(" Forgot: {}", old.text))
                }
                None => Ok(format!(
                    " Nothing was replaced: {} {scope} facts have that text.",
                    old.len()
                )),
            }
        });
        match stored {
            Ok(more) => Ok(format!("Remembered for this {scope}.{more}")),
            Err(error @ Error::Fact(_)) => {
                Err(ToolError::new(ErrorCode::InvalidArguments, format!("{error}.")))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// The run knows only its own keys, but the model may have read others in the workspace.
fn looks_secret(text: &str) -> bool {
    let is_key = |word: &str| {
        let prefixed = KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
        let random = |part: &str| part.len() >= 12 && !part.bytes().all(|b| b.is_ascii_lowercase());
        prefixed && word.len() >= KEY_BYTES && word.split(['-', '_']).any(random)
    };
    let has_password = |url: &str| {
        let authority = url.split(['/', ' ']).next().and_then(|part| part.rsplit_once('@'));
        let password = authority.and_then(|(login, _)| login.split_once(':'));
        // `$PASSWORD`, `<password>` and the like only stand for one.
        password
            .is_some_and(|(_, word)| !word.is_empty() && !word.starts_with(['$', '<', '{', '*']))
    };
    text.contains("PRIVATE KEY-----")
        || text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').any(is_key)
        || text.split("://").skip(1).any(has_password)
}
