//! The user's message: their words, piped input and pictures.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use windlass::UserMessage;

use crate::display::warn;
use crate::exit::misuse;

/// Scripts often leave a pipe open that they never write to.
const FIRST_BYTE: Duration = Duration::from_secs(3);
/// A program that has begun to write may pause, but one like `tail -f` never ends.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_READ: Duration = Duration::from_secs(30 * 60);
/// More than the largest context window holds.
const MAX_BYTES: usize = 16 << 20;
/// In base64, for all the pictures of one message. Their files then have 75 MiB.
const MAX_PICTURE_BYTES: usize = 100 << 20;

/// The task with any piped input after it. The task `-` is the input alone.
pub(crate) fn task(words: &str) -> Result<String> {
    let alone = words == "-";
    let piped = if alone || !std::io::stdin().is_terminal() {
        let input = windlass_text::decode(&read_pipe(alone)?, None);
        match input.note() {
            Some(note) if !alone => format!("{}\n{note}", input.text.trim_end()),
            note => {
                note.iter().for_each(|note| warn(format_args!("the piped input: {note}")));
                input.text
            }
        }
    } else {
        String::new()
    };
    let task = match (alone, piped.trim_end()) {
        (true, piped) => piped.to_owned(),
        (false, "") => words.to_owned(),
        (false, piped) => format!("{words}\n\n<input>\n{piped}\n</input>"),
    };
    if task.trim().is_empty() {
        return Err(misuse(
            "the task is empty; say what to do, such as `windlass run \"Run the tests\"`",
        ));
    }
    Ok(task)
}

pub(crate) fn message(text: String, images: &[PathBuf]) -> Result<UserMessage> {
    let mut message = UserMessage::from(text);
    let mut bytes = 0;
    for path in images {
        let image = windlass::tools::load_image(path).map_err(misuse)?;
        bytes += image.data.len();
        if bytes > MAX_PICTURE_BYTES {
            return Err(misuse(format!(
                "with {}, the pictures of this message are over 75 MiB; send fewer, or scale them down",
                path.display()
            )));
        }
        message.images.push(image);
    }
    Ok(message)
}

/// The message that a run is resumed with, if there is one.
pub(crate) fn follow_up(text: Option<String>, images: &[PathBuf]) -> Result<Option<UserMessage>> {
    match text {
        Some(text) if text.trim().is_empty() => Err(misuse("the message is empty")),
        Some(text) if text == "-" => message(task(&text)?, images).map(Some),
        Some(text) => message(text, images).map(Some),
        None if images.is_empty() => Ok(None),
        None => Err(misuse("--image needs a message to go with")),
    }
}

fn read_pipe(patient: bool) -> Result<Vec<u8>> {
    let (sender, chunks) = sync_channel(4);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        let mut next =
            || std::io::stdin().read(&mut buffer).map(|length| buffer[..length].to_vec());
        while let chunk = next()
            && !chunk.as_ref().is_ok_and(Vec::is_empty)
            && sender.send(chunk).is_ok()
        {}
    });
    let (mut bytes, began) = (Vec::new(), Instant::now());
    loop {
        let pause = if bytes.is_empty() { FIRST_BYTE } else { LONGEST_PAUSE };
        let wait = if patient {
            Duration::MAX
        } else {
            pause.min(LONGEST_READ.saturating_sub(began.elapsed()))
        };
        match chunks.recv_timeout(wait) {
            Ok(chunk) => bytes.extend(chunk.context("could not read the piped input")?),
            Err(RecvTimeoutError::Disconnected) => return Ok(bytes),
            Err(RecvTimeoutError::Timeout) => {
                let what = if bytes.is_empty() { "ignored" } else { "taken as far as it came" };
                let why = match wait < pause {
                    true => format!("had not ended after {} minutes", LONGEST_READ.as_secs() / 60),
                    false => format!("was silent for {} seconds", pause.as_secs()),
                };
                warn(format_args!(
                    "the piped input {why}, and is {what}; the task `-` waits for all of it"
                ));
                return Ok(bytes);
            }
        }
        if bytes.len() > MAX_BYTES {
            return Err(misuse(
                "the piped input is over 16 MiB; save it as a file in the workspace, and name that in the task",
            ));
        }
    }
}
