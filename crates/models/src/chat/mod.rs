//! Chat Completions, in all its dialects.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(crate) use decode::ChatDecoder;
pub(crate) use encode::encode;
