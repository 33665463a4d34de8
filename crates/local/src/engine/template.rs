//! Turns of a chat as the text that one model was trained on.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};

use super::gguf::Gguf;
use super::vocabulary::Vocabulary;
use crate::error::{Error, Result};

pub(super) const TEMPLATE_KEY: &str = "tokenizer.chat_template";

/// One message, with the role `system`, `user` or `assistant`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) content: String,
}

pub(super) struct Template(Environment<'static>);

impl Template {
    pub(super) fn load(gguf: &Gguf) -> Result<Self> {
        let source = gguf.text(TEMPLATE_KEY).ok_or_else(no_template)?;
        Self::compile(source).map_err(Error::bad("its chat template"))
    }

    /// Sets Jinja up as the `transformers` library does, which templates are written for.
    fn compile(source: &str) -> Result<Self, minijinja::Error> {
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        jinja.add_template_owned("chat", source.to_owned())?;
        Ok(Self(jinja))
    }

    /// The tokens of `turns`, up to where the assistant's next reply starts.
    pub(super) fn encode(&self, turns: &[Turn], vocabulary: &Vocabulary) -> Result<Vec<u32>> {
        let messages: Vec<Value> = turns
            .iter()
            .map(|turn| context! { role => turn.role, content => vocabulary.defuse(&turn.content) })
            .collect();
        let variables = context! {
            messages,
            add_generation_prompt => true,
            // A reply under a grammar has no room for Qwen3's `<think>` block.
            enable_thinking => false,
            bos_token => vocabulary.bos.as_str(),
            eos_token => vocabulary.eos.as_str(),
        };
        let text = self.0.get_template("chat").and_then(|template| template.render(variables));
        vocabulary.encode(&text.map_err(Error::bad("its chat template"))?)
    }
}

pub(super) fn no_template() -> Error {
    Error::Unusable("it has no chat template. Choose its instruction-tuned version".into())
}
