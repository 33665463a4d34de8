//! Turns of a chat as the text that one model was trained on.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};

use super::gguf::Gguf;
use super::vocabulary::{CALL_MARKS, Vocabulary};
use crate::error::{Error, Result};

pub(super) const TEMPLATE_KEY: &str = "tokenizer.chat_template";

/// What a model is to reply to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Chat {
    pub(crate) system: String,
    /// Each has a `name`, a `description` and `parameters`.
    pub(crate) tools: Vec<serde_json::Value>,
    pub(crate) turns: Vec<Turn>,
}

/// One message, with the role `user` or `assistant`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    /// Anyone's text. No control token is read in it.
    Text(String),
    /// Our own markup.
    Mark(&'static str),
}

pub(super) struct Template {
    jinja: Environment<'static>,
    /// Whether it describes tools itself, with calls in the format that we read.
    knows_tools: bool,
}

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
        jinja.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).unwrap_or_default()
        });
        // This block only marks what a model is trained on.
        let tags = [
            ("% generation", "% if true"),
            ("%- generation", "%- if true"),
            ("endgeneration", "endif"),
        ];
        let source =
            tags.iter().fold(source.to_owned(), |source, (tag, plain)| source.replace(tag, plain));
        let knows_tools = source.contains(CALL_MARKS[0]);
        jinja.add_template_owned("chat", source)?;
        Ok(Self { jinja, knows_tools })
    }

    /// The tokens of `chat`, up to where the assistant's next reply starts.
    pub(super) fn encode(&self, chat: &Chat, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
        let mut system = vocabulary.defuse(&chat.system);
        let mut tools: Vec<_> =
            chat.tools.iter().map(|tool| vocabulary.defuse(&tool.to_string())).collect();
        if !self.knows_tools && !tools.is_empty() {
            system += &include_str!("prompts/tools.txt").replace("{tools}", &tools.join("\n"));
            tools.clear();
        }
        let tools =
            tools.iter().map(|tool| serde_json::from_str(tool).map_err(Error::bad("a tool")));
        let tools: Vec<Value> = tools.collect::<Result<_>>()?;
        let turns = chat.turns.iter().map(|turn| {
            let pieces = turn.pieces.iter().map(|piece| match piece {
                Piece::Text(text) => vocabulary.defuse(text),
                Piece::Mark(mark) => (*mark).into(),
            });
            (turn.role, pieces.collect())
        });
        let system =
            Some(("system", system.trim().to_owned())).filter(|(_, text)| !text.is_empty());
        let messages: Vec<Value> = system
            .into_iter()
            .chain(turns)
            .map(|(role, content)| context! { role, content })
            .collect();
        let variables = context! {
            messages,
            tools => Some(tools).filter(|tools| !tools.is_empty()),
            add_generation_prompt => true,
            // A reply under a grammar has no room for a `<think>` block.
            enable_thinking => false,
            bos_token => vocabulary.bos.as_str(),
            eos_token => vocabulary.eos.as_str(),
        };
        let text = self.jinja.get_template("chat").and_then(|template| template.render(variables));
        vocabulary.encode(&text.map_err(Error::bad("its chat template"))?)
    }
}

pub(super) fn no_template() -> Error {
    Error::Unusable("it has no chat template. Choose its instruction-tuned version".into())
}
