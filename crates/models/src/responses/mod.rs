//! OpenAI Responses, with nothing stored on the server.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(crate) use decode::ResponsesDecoder;
pub(crate) use encode::encode;
