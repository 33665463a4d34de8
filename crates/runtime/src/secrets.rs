//! Values that must reach no observation, journal or message.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use windlass_core::{Call, Observation};

use crate::{Middleware, RunInfo};

const MASK: &str = "[REDACTED]";
/// Masking anything shorter would garble ordinary text, and give the value away by doing so.
const SHORTEST: usize = 6;

/// Known secret values, and the middleware that masks them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    /// Masks these values. Those under 6 bytes are left out.
    pub fn new(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values = values.into_iter().map(|value| value.into().trim().to_owned());
        let mut values: Vec<String> = values.filter(|value| value.len() >= SHORTEST).collect();
        // A secret that holds another must go first.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values.into())
    }

    /// The values, longest first, for a tool that must mask a stream as it stores it.
    pub fn values(&self) -> &[String] {
        &self.0
    }

    /// Whether `text` holds any of them.
    pub fn is_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    /// Replaces each of them in `text` by `[REDACTED]`.
    pub fn mask(&self, text: &mut String) {
        for secret in self.0.iter() {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        Self::new(self.0.iter().chain(other.0.iter()))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} secrets", self.0.len())
    }
}

#[async_trait]
impl Middleware for Secrets {
    fn name(&self) -> &str {
        "redaction"
    }

    async fn after(&self, _: &Call, observation: &mut Observation, _: &RunInfo) {
        self.mask(&mut observation.text);
        observation.diff.iter_mut().for_each(|diff| self.mask(diff));
    }
}
