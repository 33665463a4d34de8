//! Bare `windlass`: a conversation, which is one run with many messages.

mod changes;
mod console;
mod conversation;
mod earlier;
mod mentions;
mod model_choice;
mod plain;
mod slash;
mod terminal;

use std::io::IsTerminal;

use anyhow::Result;
use windlass::{Host, Reason, Session, Settings};

use self::console::Console;
use self::conversation::Conversation;
use self::plain::Plain;
use self::slash::Command;
use self::terminal::Terminal;
use crate::display::{BOLD, DIM, Line, is_dumb, warn};
use crate::{args, exit};

pub(crate) async fn chat(args: args::Configured) -> Result<u8> {
    let settings = args.place.settings(&args.options)?;
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !is_dumb() {
        converse(Terminal::open(&settings)?, settings).await
    } else {
        converse(Plain::open()?, settings).await
    }
}

async fn converse(mut console: impl Console, settings: Settings) -> Result<u8> {
    let console = &mut console;
    let opened = match console.is_attended() && settings.options.model.is_none() {
        true => model_choice::first_start(console, &settings).await?,
        false => Conversation::open(console, Host::new(), settings, None).await?,
    };
    let Some(mut conversation) = opened else { return Ok(console.exit_code()) };
    if console.is_attended() {
        let place = format!(" in {}", conversation.session.settings().workspace.display());
        let title = Line::new(BOLD, concat!("windlass ", env!("CARGO_PKG_VERSION")));
        console.say(vec![title.with(DIM, &place), Line::new(DIM, "/help lists commands and keys")]);
    }
    let code = take_messages(console, &mut conversation).await;
    if conversation.session.is_started() {
        let run = conversation.session.id();
        warn(format_args!("to go on: /resume {run} in a chat, or windlass resume {run} MESSAGE"));
    }
    conversation.close().await;
    code
}

async fn take_messages(console: &mut impl Console, conversation: &mut Conversation) -> Result<u8> {
    while let Some(text) = console.message().await {
        let outcome = match slash::parse(&text) {
            Ok(Some((Command::Quit, _))) => break,
            Ok(Some((command, words))) => command.obey(words, console, conversation).await,
            Ok(None) => conversation.send(console, &text, Session::send).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) if console.is_attended() => warn(format_args!("{error:#}")),
            // A script's later lines rest on this one, so the first that goes wrong is the last.
            Err(error) => return Err(error),
            Ok(Some(reason)) if reason != Reason::Answered && !console.is_attended() => {
                return Ok(Some(console.exit_code())
                    .filter(|code| *code > 0)
                    .unwrap_or(exit::code(reason)));
            }
            Ok(_) => {}
        }
    }
    Ok(console.exit_code())
}
