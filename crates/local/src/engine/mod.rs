//! Inference: a chat and a grammar go in, text comes out. It knows nothing of tools.

mod convert;
mod gguf;
mod kernels;
mod safetensors;
mod template;
mod transformer;
mod vocabulary;

#[cfg(test)]
pub(crate) mod synthetic;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use windlass_core::Finish;

pub(crate) use self::convert::{check_config, convert};
use self::gguf::Gguf;
use self::template::Template;
pub(crate) use self::template::Turn;
use self::transformer::Transformer;
use self::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// A prompt that leaves less room than this for the reply counts as too long.
const LEAST_ROOM: usize = 128;

/// A loaded model.
pub(crate) struct Engine {
    transformer: Transformer,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    grammars: ParserFactory,
    window: usize,
}

#[derive(Debug)]
pub(crate) struct Generation {
    pub(crate) text: String,
    pub(crate) finish: Finish,
    pub(crate) prompt_tokens: usize,
    /// Those of the prompt that the KV cache held.
    pub(crate) cached_tokens: usize,
    pub(crate) output_tokens: usize,
}

impl Engine {
    /// Loads a GGUF file, to be used with at most `window` tokens.
    pub(crate) fn load(path: &Path, window: usize, reporter: &Reporter) -> Result<Self> {
        let mut gguf = Gguf::open(path)?;
        let template = Template::load(&gguf)?;
        let transformer = Transformer::load(&mut gguf, reporter)?;
        let vocabulary = Arc::new(Vocabulary::load(&mut gguf, transformer.vocabulary_size())?);
        reporter.check()?;
        let tokens: TokEnv = vocabulary.clone();
        let mut grammars =
            ParserFactory::new_simple(&tokens).map_err(Error::bad("its tokenizer"))?;
        grammars.quiet().limits_mut().verbose_errors = false;
        let window = window.min(gguf.count("context_length").unwrap_or(window));
        Ok(Self { transformer, vocabulary, template, grammars, window })
    }

    /// Compiles a grammar in llguidance's dialect of Lark.
    pub(crate) fn compile(&self, lark: String) -> Result<Matcher> {
        let parser = self.grammars.create_parser(TopLevelGrammar::from_lark(lark));
        Ok(Matcher::new(Ok(parser.map_err(Error::bad("the grammar"))?)))
    }

    /// Does `work` on a second KV cache, so that two chats can take turns and both stay cached.
    pub(crate) fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.transformer.swap_caches();
        let result = work(self);
        self.transformer.swap_caches();
        result
    }

    /// Writes the assistant's next turn, taking the likeliest token that `grammar` allows.
    /// `on_text` gets the text as it grows, in whole characters.
    pub(crate) fn generate(
        &mut self,
        turns: &[Turn],
        mut grammar: Option<Matcher>,
        cap: usize,
        reporter: &Reporter,
        mut on_text: impl FnMut(&str),
    ) -> Result<Generation> {
        let mut tokens = self.template.encode(turns, &self.vocabulary)?;
        let prompt = tokens.len();
        if prompt + cap.min(LEAST_ROOM) > self.window {
            return Err(Error::Overflow { tokens: prompt, window: self.window });
        }
        let cached_tokens = self.transformer.reusable(&tokens);
        let limit = self.window.min(prompt.saturating_add(cap));
        let trie = self.vocabulary.tok_trie();
        let mut shown = 0;
        let finish = loop {
            // What the grammar forces needs no choice, so it rides along in the next batch.
            tokens.extend(grammar.iter_mut().flat_map(Matcher::consume_ff_tokens));
            if let Some(error) = grammar.as_ref().and_then(Matcher::get_error) {
                return Err(Error::bad("the grammar")(error));
            }
            if tokens.len() <= limit && grammar.as_ref().is_some_and(Matcher::is_stopped) {
                break Finish::Complete;
            }
            if tokens.len() >= limit {
                tokens.truncate(limit);
                break Finish::Truncated;
            }
            if is_looping(&tokens[prompt..]) {
                break Finish::Looping;
            }
            let bytes = trie.decode_ext(&tokens[prompt..], false);
            let fresh = bytes[shown..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
            shown += fresh.len();
            on_text(fresh);

            let logits = self.transformer.logits(&tokens, reporter)?;
            let mask = grammar.as_mut().map(Matcher::compute_mask).transpose();
            let mask = mask.map_err(Error::bad("the grammar"))?;
            let best = (0..)
                .zip(logits)
                .filter(|(token, _)| mask.as_ref().is_none_or(|mask| mask.is_allowed(*token)))
                .max_by(|a, b| a.1.total_cmp(&b.1));
            match best {
                Some((token, _)) if !trie.eos_tokens().contains(&token) => tokens.push(token),
                _ => break Finish::Complete,
            }
            if let Some(grammar) = &mut grammar {
                grammar
                    .consume_tokens(&tokens[tokens.len() - 1..])
                    .map_err(Error::bad("the grammar"))?;
            }
        };
        let text = String::from_utf8_lossy(&trie.decode_ext(&tokens[prompt..], false)).into_owned();
        on_text(text.get(shown..).unwrap_or_default());
        Ok(Generation {
            text,
            finish,
            prompt_tokens: prompt,
            cached_tokens,
            output_tokens: tokens.len() - prompt,
        })
    }
}

/// Whether the output ends in one passage said four times, and over 256 tokens at least.
/// Greedy decoding all but never leaves such a loop, and each token costs real time.
fn is_looping(output: &[u32]) -> bool {
    (1..=output.len() / 4).any(|period| {
        let start = output.len().checked_sub((period * 4).max(256));
        start.is_some_and(|start| output[start + period..] == output[start..output.len() - period])
    })
}
