//! The engine by itself, to be compared with another.

use std::time::Instant;

use serde_json::{Value, json};

use super::Engine;
use crate::error::Result;
use crate::reporter::Reporter;

impl Engine {
    /// Reads `text` from an empty cache, and then its first `steps` tokens one by one, with no
    /// drafts. Gives the tokens, the logits after them, and both rates in tokens a second.
    pub(crate) fn rates(&mut self, text: &str, steps: usize, reporter: &Reporter) -> Result<Value> {
        let tokens = self.vocabulary.encode(text)?;
        let start = Instant::now();
        let logits = self.transformer.logits(&tokens, Vec::new, reporter)?.to_vec();
        let reading = tokens.len() as f64 / start.elapsed().as_secs_f64();
        let (start, steps) = (Instant::now(), steps.min(tokens.len()));
        for end in 1..=steps {
            self.transformer.logits(&tokens[..end], Vec::new, reporter)?;
        }
        let writing = steps as f64 / start.elapsed().as_secs_f64();
        Ok(json!({"reading": reading, "writing": writing, "tokens": tokens, "logits": logits}))
    }
}
