//! Turns a failed attempt into an error that says what to do next.

use windlass_core::{Fault, ModelError, Retry, text};

use crate::Hosted;
use crate::failure::Failure;

const MAX_MESSAGE_BYTES: usize = 1000;

impl Hosted {
    /// The provider's words, on one line and without the key.
    pub(crate) fn quote(&self, failure: &Failure) -> String {
        text::one_line(&self.endpoint.mask(&failure.message), MAX_MESSAGE_BYTES)
    }

    pub(crate) fn explain(&self, failure: Failure) -> ModelError {
        let status = failure.status.map(|status| format!(" answered HTTP {status}"));
        let mut message = self.info.name.clone() + &status.unwrap_or_default();
        let said = self.quote(&failure);
        if !said.is_empty() {
            message = format!("{message}: {said}");
        }
        if let Some(advice) = self.advice(&failure) {
            message = format!("{}. {advice}", message.trim_end_matches(['.', '。']));
        }
        let mut error = ModelError::new(failure.fault, message);
        (error.retry, error.retry_after_ms) = (failure.retry, failure.retry_after_ms);
        error
    }

    fn advice(&self, failure: &Failure) -> Option<String> {
        let words = failure.message.to_lowercase();
        let is_about_the_name =
            (failure.status == Some(404) || words.contains("model") || words.contains("模型"))
                && !words.contains("tool");
        let doubt = self.figures.doubt.as_ref().filter(|_| is_about_the_name);
        let doubt = doubt.map(|doubt| format!("This model {doubt}."));
        Some(match (failure.fault, failure.status) {
            (Fault::Auth, Some(403)) if doubt.is_some() => doubt?,
            (Fault::Auth, _) => self.endpoint.key_advice.clone(),
            (Fault::Billing, _) => "Top up the account, or resume with another --model.".into(),
            (Fault::Policy, _) => "The provider stopped the run under its usage policy, so the \
                request is not sent again, to it or to another model. Review the run with \
                `windlass show`."
                .into(),
            (Fault::Transient, Some(403 | 429)) if failure.retry == Retry::Never => {
                "Resume when the quota is back, or with another --model.".into()
            }
            (Fault::Overflow, _) => {
                "If this goes on, give the true size to --context-window.".into()
            }
            (_, Some(300..400 | 404 | 405)) => format!(
                "{}Check the model's name and the base URL, which often ends in /v1; the request went to {}.",
                doubt.map(|doubt| doubt + " ").unwrap_or_default(),
                self.endpoint.address()
            ),
            (Fault::Fatal, _) if words.contains("/v1/responses") => format!(
                "This model takes tools only through the Responses API: use openai/{}, or set \
                 `api = \"responses\"` for its provider.",
                self.id
            ),
            (Fault::Fatal, _) if words.contains("tool") => {
                "If this model can't call tools, try --protocol json.".into()
            }
            (Fault::Fatal, _) => doubt?,
            _ => return None,
        })
    }
}
