//! The models that an operator offers to clients.

use super::{Options, provider};
use crate::Error;

/// The models that a client's run may use, by its options or through a named agent.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    own: Vec<String>,
    /// Models, or whole providers.
    added: Vec<String>,
}

impl Offer {
    pub(crate) fn new(widest: &Options, added: &[String]) -> Self {
        let others = widest.fallback_model.iter().chain(&widest.summary_model);
        let own = others.chain(&widest.escalate).cloned().chain([widest.model_name().into()]);
        Self { own: own.collect(), added: added.into() }
    }

    pub(crate) fn check(&self, name: &str) -> Result<(), Error> {
        let covers = |added: &String| added == name || added == provider(name);
        if self.own.iter().any(|own| own == name) || self.added.iter().any(covers) {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the model {name} is not offered here; the operator adds one with --allow-model"
        )))
    }
}
