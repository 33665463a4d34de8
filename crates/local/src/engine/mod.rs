//! Inference: a chat and a grammar go in, text comes out.

mod attention;
mod choice;
mod convert;
mod gguf;
mod kernels;
mod linear;
mod prompt_cache;
mod rates;
mod safetensors;
mod template;
#[cfg(target_arch = "x86_64")]
mod tiles;
mod transformer;
mod vocabulary;

#[cfg(test)]
pub(crate) mod synthetic;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use windlass_core::Finish;

pub(crate) use self::convert::{check_config, convert};
use self::gguf::Gguf;
use self::prompt_cache::PromptCache;
use self::template::Template;
pub(crate) use self::template::{Chat, Piece, Turn};
use self::transformer::Transformer;
pub(crate) use self::vocabulary::CALL_MARKS;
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
    prompts: PromptCache,
}

/// What to generate.
pub(crate) struct Job<'a> {
    pub(crate) chat: &'a Chat,
    /// Other runs will have the same system prompt and tools, and nothing in them is private.
    pub(crate) has_fixed_start: bool,
    pub(crate) grammar: Option<Matcher>,
    /// The most tokens to write.
    pub(crate) cap: usize,
    /// With 0 the likeliest token is taken. Any other draws them, and always the same way.
    pub(crate) seed: u64,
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
    /// Loads a GGUF file, to be used with at most `window` tokens. It keeps the fixed start of
    /// prompts in the folder `prompts`.
    pub(crate) fn load(
        path: &Path,
        window: usize,
        prompts: &Path,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut gguf = Gguf::open(path)?;
        let template = Template::load(&gguf)?;
        let size = gguf.rows("token_embd.weight")?.count;
        let (transformer, vocabulary) = rayon::join(
            || Transformer::load(&mut gguf, reporter),
            || Vocabulary::load(&mut Gguf::open(path)?, size),
        );
        let (transformer, vocabulary) = (transformer?, Arc::new(vocabulary?));
        reporter.check()?;
        let tokens: TokEnv = vocabulary.clone();
        let mut grammars =
            ParserFactory::new_simple(&tokens).map_err(Error::bad("its tokenizer"))?;
        grammars.quiet().limits_mut().verbose_errors = false;
        let window = window.min(gguf.count("context_length").unwrap_or(window));
        Ok(Self {
            transformer,
            vocabulary,
            template,
            grammars,
            window,
            prompts: PromptCache::new(prompts, path),
        })
    }

    /// Compiles a grammar in llguidance's dialect of Lark.
    pub(crate) fn compile(&self, lark: String) -> Result<Matcher> {
        let parser = self.grammars.create_parser(TopLevelGrammar::from_lark(lark));
        Ok(Matcher::new(Ok(parser.map_err(Error::bad("the grammar"))?)))
    }

    /// Writes the assistant's next turn. `on_text` gets the text as it grows, in whole characters.
    pub(crate) fn generate(
        &mut self,
        Job { chat, has_fixed_start, mut grammar, cap, seed }: Job,
        reporter: &Reporter,
        mut on_text: impl FnMut(&str),
    ) -> Result<Generation> {
        let mut tokens = self.template.encode(chat, &self.vocabulary)?;
        let prompt = tokens.len();
        if prompt + cap.min(LEAST_ROOM) > self.window {
            return Err(Error::Overflow { tokens: prompt, window: self.window });
        }
        if has_fixed_start {
            let turns = vec![Turn { role: "user", pieces: Vec::new() }];
            let start = Chat { system: chat.system.clone(), tools: chat.tools.clone(), turns };
            let start = self.template.encode(&start, &self.vocabulary)?;
            let shared = start.iter().zip(&tokens).take_while(|(a, b)| a == b).count();
            self.prompts.prime(&mut self.transformer, &tokens[..shared], reporter)?;
        }
        let cached_tokens = self.transformer.known(&tokens);
        let mut random = (seed != 0).then(|| fastrand::Rng::with_seed(seed << 32 ^ prompt as u64));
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
            if choice::is_looping(&tokens[prompt..]) {
                break Finish::Looping;
            }
            let bytes = trie.decode_ext(&tokens[prompt..], false);
            let fresh = bytes[shown..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
            shown += fresh.len();
            on_text(fresh);

            let logits = self.transformer.logits(&tokens, || choice::draft(&tokens), reporter)?;
            let mask = grammar.as_mut().map(Matcher::compute_mask).transpose();
            let mask = mask.map_err(Error::bad("the grammar"))?;
            match choice::choose(logits, mask.as_ref(), trie.token_id(b"\n"), random.as_mut()) {
                Some(token) if !trie.eos_tokens().contains(&token) => tokens.push(token),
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

/// The threads that an engine works on.
///
/// They take work from each other and sleep when there is none, so a core that another process has
/// taken costs only its share. `CANDLE_NUM_THREADS` sets their number.
pub(crate) fn threads() -> &'static rayon::ThreadPool {
    static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
        let wanted = candle_core::utils::barrier_pool().n_workers() + 1;
        let allowed = std::thread::available_parallelism().map_or(wanted, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(wanted.min(allowed));
        pool.thread_name(|_| "windlass-local".into()).build().expect("threads can be started")
    });
    &POOL
}
