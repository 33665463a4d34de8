//! Text to tokens, for the prompt and for the grammar engine.

use candle_core::quantized::gguf_file::Value;
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use serde_json::json;
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};

use super::gguf::Gguf;
use crate::error::{Error, Result};

/// Where GGUF keeps a whole `tokenizer.json`.
pub(super) const TOKENIZER_KEY: &str = "tokenizer.huggingface.json";

/// Chat models stop with one of these, whichever token their files name as the end.
const TURN_ENDS: [&str; 4] = ["<|im_end|>", "<|eot_id|>", "<|end_of_text|>", "<|endoftext|>"];

/// What a model writes around a tool call.
pub(crate) const CALL_MARKS: [&str; 2] = ["<tool_call>", "</tool_call>"];

/// A Unicode noncharacter that marks a place which no token may span.
const SEAM: char = '\u{FDD0}';

pub(super) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// The spelling of each control token.
    controls: Vec<String>,
    pub(super) bos: String,
    pub(super) eos: String,
}

impl Vocabulary {
    /// `size` is the number of logits, which may exceed the number of tokens.
    pub(super) fn load(gguf: &mut Gguf, size: usize) -> Result<Self> {
        let tokenizer = match gguf.text(TOKENIZER_KEY) {
            Some(json) => json.parse().map_err(Error::bad("its tokenizer"))?,
            None => from_metadata(gguf)?,
        };
        let added = tokenizer.get_added_tokens_decoder();
        let describe = |(id, token): (_, &tokenizers::AddedToken)| json!({"id": id, "content": token.content, "special": token.special});
        // Without the merges, which are most of it.
        let json = json!({
            "decoder": tokenizer.get_decoder(),
            "added_tokens": added.iter().map(describe).collect::<Vec<_>>(),
            "model": {"vocab": tokenizer.get_vocab(false)},
        });
        let mut words = llguidance::token_bytes_from_tokenizer_json(&json)
            .map_err(Error::bad("its tokenizer"))?;
        words.resize(size, Vec::new());
        // A grammar spells these out, and so must a reply's text.
        for (id, token) in added.iter().filter(|(_, token)| CALL_MARKS.contains(&&*token.content)) {
            words
                .get_mut(*id as usize)
                .into_iter()
                .for_each(|word| *word = token.content.clone().into());
        }

        let id = |name| {
            let id = gguf.content.metadata.get(&format!("tokenizer.ggml.{name}_token_id"));
            id.and_then(|id| id.to_u32().ok())
        };
        let named = TURN_ENDS.iter().filter_map(|end| tokenizer.token_to_id(end));
        let ends: Vec<u32> =
            id("eos").into_iter().chain(named).filter(|&id| (id as usize) < size).collect();
        let end = *ends.first().ok_or_else(|| Error::Unusable("it names no end token".into()))?;
        let spell = |name| id(name).and_then(|id| tokenizer.id_to_token(id)).unwrap_or_default();
        // Not all that steer a model are marked as special: SmolLM3's `<tool_call>` is not.
        let controls =
            added.into_values().filter(|token| token.special || token.content.starts_with('<'));
        Ok(Self {
            trie: TokTrie::from(&TokRxInfo::new(size as u32, end), &words).with_eos_tokens(&ends),
            controls: controls.map(|token| token.content).collect(),
            bos: spell("bos"),
            eos: spell("eos"),
            tokenizer,
        })
    }

    /// Marks `text` so that [`Self::encode`] reads no control token in it: a file that
    /// holds `<|im_end|>` must not be able to end a turn and speak as the user.
    pub(super) fn defuse(&self, text: &str) -> String {
        let present = self.controls.iter().filter(|control| text.contains(*control));
        present.fold(text.to_owned(), |text, control| {
            let (first, rest) = control.split_at(control.ceil_char_boundary(1));
            text.replace(control, &format!("{first}{SEAM}{rest}"))
        })
    }

    pub(super) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for piece in text.split(SEAM) {
            let encoding =
                self.tokenizer.encode_fast(piece, false).map_err(Error::bad("the prompt"))?;
            tokens.extend(encoding.get_ids());
        }
        Ok(tokens)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let tokens = self
            .trie
            .tokenize_with_greedy_fallback(bytes, |text| self.encode(text).unwrap_or_default());
        // Some tokenizers add a space or normalise, and the grammar needs these very bytes.
        if self.trie.decode_raw(&tokens) == bytes {
            tokens
        } else {
            self.trie.greedy_tokenize(bytes)
        }
    }
}

/// Builds the tokenizer that llama.cpp's metadata describes.
fn from_metadata(gguf: &mut Gguf) -> Result<Tokenizer> {
    if gguf.text("tokenizer.ggml.model") != Some("gpt2") {
        return Err(Error::Unusable(
            "its tokenizer is not byte-level BPE. Name the model's safetensors repository instead"
                .into(),
        ));
    }
    let splitter = gguf.text("tokenizer.ggml.pre").unwrap_or_default().to_owned();
    // candle knows Llama 3's and Qwen's splitters by one of their names each.
    let known = match splitter.as_str() {
        "llama3" | "llama-v3" | "llama-bpe" | "smaug-bpe" => Some("llama3"),
        "qwen2" | "deepseek-r1-qwen" => Some("qwen2"),
        _ => None,
    };
    if let Some(name) = known {
        let metadata = &mut gguf.content.metadata;
        metadata.insert("tokenizer.ggml.pre".into(), Value::String(name.into()));
        metadata.insert("tokenizer.ggml.ignore_merges".into(), Value::Bool(name == "llama3"));
    }
    let mut tokenizer = Tokenizer::from_gguf(&gguf.content).map_err(Error::bad("its tokenizer"))?;
    if known.is_none() {
        // candle's fallback would put a space before every piece of text.
        let digits = (splitter == "smollm").then(|| Digits::new(true).into());
        let steps = digits.into_iter().chain([ByteLevel::new(false, true, true).into()]);
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps.collect())));
    }
    Ok(tokenizer)
}
