//! The way in for `fuzz/`: the readers of a response, with no connection.

use serde_json::json;
use windlass_core::{Context, ModelError, Reply};
use windlass_runtime::Progress;

use crate::failure::Failure;
use crate::repair::{Repairs, room_for_output};
use crate::schema::Function;
use crate::stream::{ReplyDecoder, Stream};
use crate::{Api, chat, leaked, messages, responses};

/// The reply in a body that comes in these `reads`, to a request that offers the tool `read`.
pub fn decode<'a>(
    api: Api,
    reads: impl IntoIterator<Item = &'a [u8]>,
    progress: Progress,
) -> Result<Reply, ModelError> {
    let decoder: Box<dyn ReplyDecoder> = match api {
        Api::Chat => Box::<chat::ChatDecoder>::default(),
        Api::Responses => Box::<responses::ResponsesDecoder>::default(),
        Api::Messages => Box::<messages::MessagesDecoder>::default(),
    };
    let mut stream = Stream::new(decoder, progress);
    let reply =
        reads.into_iter().try_for_each(|read| stream.feed(read)).and_then(|()| stream.end());
    let mut reply = reply.map_err(|failure| ModelError::new(failure.fault, failure.message))?;
    let parameters = json!({"properties": {"path": {"type": "string"}}});
    leaked::recover_calls(
        &mut reply,
        &[Function { name: "read".into(), description: "", parameters }],
    );
    Ok(reply)
}

/// The output cap of the next try, after a request for `cap` tokens was refused with `body`.
pub fn cap_after_refusal(status: u16, body: &str, cap: u64) -> u64 {
    let (failure, mut repairs) = (Failure::read(Some(status), body), Repairs::default());
    repairs.learn(&failure, &Context::default(), cap);
    room_for_output(&failure, cap).or(repairs.most_output).unwrap_or(cap)
}
