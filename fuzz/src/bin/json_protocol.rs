//! Any text as a reply in the JSON protocol.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use windlass_core::json_protocol::{decode, write};
use windlass_core::{Block, Finish, Reply};

fn read(text: &str) -> Reply {
    decode(Reply::new(vec![Block::text(text)]))
}

fuzz_target!(|text: &str| {
    if text.trim().is_empty() {
        return;
    }
    let reply = read(text);
    if reply.finish != Finish::Complete {
        assert_eq!(
            reply.blocks,
            [Block::text(text)],
            "an unreadable reply is kept and runs nothing"
        );
        return;
    }
    assert!(reply.calls().count() == 1 || !reply.text().is_empty(), "it is a call or an answer");
    assert_eq!(read(&format!("Here:\n```json\n{text}\n```")), reply, "prose changes nothing");
    let [written] = &write(&reply)[..] else { panic!("one action is one text") };
    assert_eq!(read(written), reply, "what the model is shown of its reply reads as that reply");
    let cut = windlass_fuzz::random_for(text.as_bytes()).usize(1..written.len());
    let torn = read(&written[..written.floor_char_boundary(cut)]);
    assert!(matches!(torn.finish, Finish::Unreadable(_)), "half an action is no action");
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    windlass_fuzz::mutate_lines(data, size, max_size, seed)
});
