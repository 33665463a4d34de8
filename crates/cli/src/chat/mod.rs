//! Bare `windlass`: a conversation, which is one run with many messages.

mod changes;
mod conversation;
mod earlier;
mod front;
mod mentions;
mod model_choice;
mod plain;
mod slash;
mod terminal;
mod undone;

use std::io::IsTerminal;

use anyhow::Result;
use windlass::Reason;

use self::conversation::Conversation;
use self::front::Front;
use self::plain::Plain;
use self::slash::Command;
use self::terminal::Terminal;
use crate::config::Settings;
use crate::display::{BOLD, DIM, Line, is_dumb, warn};
use crate::{args, exit};

pub(crate) async fn chat(args: args::Configured) -> Result<u8> {
    let settings = Settings::load(args.place.dir.as_deref(), &args.options)?;
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !is_dumb() {
        converse(Terminal::open(&settings)?, settings).await
    } else {
        converse(Plain::open()?, settings).await
    }
}

async fn converse(mut front: impl Front, settings: Settings) -> Result<u8> {
    let front = &mut front;
    let opened = match front.is_attended() && settings.options.model.is_none() {
        true => model_choice::first_start(front, &settings).await?,
        false => Conversation::open(front, settings).await?,
    };
    let Some(mut conversation) = opened else { return Ok(front.exit_code()) };
    if front.is_attended() {
        let place = format!(" in {}", conversation.settings.workspace.display());
        let title = Line::new(BOLD, concat!("windlass ", env!("CARGO_PKG_VERSION")));
        front.say(vec![title.with(DIM, &place), Line::new(DIM, "/help lists commands and keys")]);
    }
    let code = take_messages(front, &mut conversation).await;
    if let Some(run) = &conversation.run {
        warn(format_args!("to go on: /resume {run} in a chat, or windlass resume {run} MESSAGE"));
    }
    conversation.close().await;
    code
}

async fn take_messages(front: &mut impl Front, conversation: &mut Conversation) -> Result<u8> {
    while let Some(text) = front.message().await {
        let outcome = match slash::parse(&text) {
            Ok(Some((Command::Quit, _))) => break,
            Ok(Some((command, words))) => command.obey(words, front, conversation).await,
            Ok(None) => conversation.send(front, &text).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) if front.is_attended() => warn(format_args!("{error:#}")),
            // A script's later lines rest on this one, so the first that goes wrong is the last.
            Err(error) => return Err(error),
            Ok(Some(reason)) if reason != Reason::Answered && !front.is_attended() => {
                return Ok(Some(front.exit_code())
                    .filter(|code| *code > 0)
                    .unwrap_or(exit::code(reason)));
            }
            Ok(_) => {}
        }
    }
    Ok(front.exit_code())
}
