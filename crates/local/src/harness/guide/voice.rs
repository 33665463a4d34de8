//! The model's part in one guided step: a few short questions that share the step's output cap.

use windlass_core::{Block, Finish, Reply, Usage};
use windlass_runtime::Delta;

use crate::engine::{Engine, Generation, Turn};
use crate::error::Result;
use crate::reporter::Reporter;

pub(in crate::harness) struct Voice<'a> {
    engine: &'a mut Engine,
    reporter: &'a Reporter,
    cap: usize,
    usage: Usage,
}

impl<'a> Voice<'a> {
    pub(in crate::harness) fn new(
        engine: &'a mut Engine,
        cap: usize,
        reporter: &'a Reporter,
    ) -> Self {
        Self { engine, reporter, cap, usage: Usage::default() }
    }

    pub(in crate::harness) fn spent(&self) -> usize {
        self.usage.output_tokens as usize
    }

    /// What the model says under `grammar`, or `None` if it did not get to the end.
    pub(super) fn say(&mut self, turns: &[Turn], grammar: &str) -> Result<Option<String>> {
        let said = self.generate(turns, grammar, Delta::Raw)?;
        Ok((said.finish == Finish::Complete).then_some(said.text))
    }

    /// A choice that is no part of the run's chat, and must not cost that its KV cache.
    pub(super) fn say_aside(&mut self, turns: &[Turn], grammar: &str) -> Result<String> {
        let (grammar, cap) = (self.engine.compile(grammar.into())?, self.cap - self.spent());
        let said = self
            .engine
            .aside(|engine| engine.generate(turns, Some(grammar), cap, self.reporter, |_| {}))?;
        self.usage.output_tokens += said.output_tokens as u64;
        Ok(said.text)
    }

    pub(super) fn answer(&mut self, turns: &[Turn], grammar: &str) -> Result<Reply> {
        let said = self.generate(turns, grammar, Delta::Text)?;
        let mut reply = self.reply(vec![Block::text(said.text.trim())]);
        reply.finish = said.finish;
        Ok(reply)
    }

    pub(super) fn reply(&self, blocks: Vec<Block>) -> Reply {
        let mut reply = Reply::new(blocks);
        reply.usage = self.usage;
        reply
    }

    fn generate(
        &mut self,
        turns: &[Turn],
        grammar: &str,
        delta: fn(String) -> Delta,
    ) -> Result<Generation> {
        let (grammar, cap) = (self.engine.compile(grammar.into())?, self.cap - self.spent());
        let stream = |text: &str| self.reporter.send(delta(text.into()));
        let said = self.engine.generate(turns, Some(grammar), cap, self.reporter, stream)?;
        let output = self.spent() + said.output_tokens;
        self.usage = Usage::new(said.prompt_tokens as u64, output as u64);
        self.usage.cached_tokens = said.cached_tokens as u64;
        Ok(said)
    }
}
