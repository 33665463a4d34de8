//! Anthropic Messages.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(crate) use decode::MessagesDecoder;
pub(crate) use encode::encode;
