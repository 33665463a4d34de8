//! An answer on its way through the checks.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) text: String,
    /// How many checks it has passed: the verifiers in order, then the review.
    pub(crate) passed: usize,
    pub(crate) reviews: Vec<String>,
}

impl Candidate {
    pub(crate) fn new(text: String) -> Self {
        Self { text, passed: 0, reviews: vec![] }
    }
}
