//! Bare `windlass`: a conversation, which is one run with many messages.

mod changes;
mod console;
mod conversation;
mod earlier;
mod mentions;
mod model_choice;
mod pictures;
mod plain;
mod slash;
mod terminal;

use std::io::IsTerminal;

use anyhow::Result;
use windlass::host::CustomCommands;
use windlass::{Host, Reason, RunId, Session, Settings};

use self::console::Console;
use self::conversation::Conversation;
use self::plain::Plain;
use self::slash::{Command, Order};
use self::terminal::Terminal;
use crate::display::{BOLD, DIM, Line, is_dumb, warn};
use crate::{args, exit, input};

const NAME_A_RUN: &str = "no run was chosen; name one after --resume, or take the last with -c";

pub(crate) async fn chat(args: args::Chat) -> Result<u8> {
    let (place, host) = (&args.configured.place, Host::new());
    let settings = place.settings(&args.configured.options)?;
    let run = match args.resume.as_ref().and_then(Option::as_deref) {
        Some(name) => Some(host.find(name, place.path())?),
        None => args.last.then(|| host.find("last", place.path())).transpose()?,
    };
    let has_keyboard = std::io::stdin().is_terminal();
    let first = match args.message.first() {
        None => None,
        Some(text) if text.trim().is_empty() => return Err(exit::misuse("the message is empty")),
        // What is piped in belongs to the message, as in `run`, and is no list of more messages.
        Some(text) => Some(input::task(text)?),
    };
    if has_keyboard && std::io::stdout().is_terminal() && !is_dumb() {
        converse(Terminal::open(&settings)?, &args, settings, run, first).await
    } else {
        converse(Plain::open()?, &args, settings, run, first).await
    }
}

async fn converse(
    mut console: impl Console,
    args: &args::Chat,
    settings: Settings,
    run: Option<RunId>,
    first: Option<String>,
) -> Result<u8> {
    let console = &mut console;
    let Some(mut conversation) = open(console, args, settings, run).await? else {
        return Ok(console.exit_code());
    };
    let code = async {
        let settings = conversation.session.settings();
        if console.is_attended() {
            let place = format!(" in {}", settings.root().display());
            let title = Line::new(BOLD, concat!("windlass ", env!("CARGO_PKG_VERSION")));
            let help = Line::new(DIM, "/help lists commands and keys");
            console.say(vec![title.with(DIM, &place), help]);
        }
        slash::warn_of_unused(&CustomCommands::load(&settings));
        if conversation.session.is_started() {
            earlier::recall(console, &conversation.session)?;
        }
        take_messages(console, &mut conversation, first).await
    };
    let code = code.await;
    if conversation.session.is_started() {
        crate::follow::point_to_copy(&conversation.session);
        warn(format_args!("to go on: windlass --resume {}", conversation.session.id()));
    }
    conversation.close().await;
    code
}

/// A new conversation, or an earlier one under its own settings. `None` if the user leaves first.
async fn open(
    console: &mut impl Console,
    args: &args::Chat,
    settings: Settings,
    mut run: Option<RunId>,
) -> Result<Option<Conversation>> {
    let (args::Configured { place, options }, host) = (&args.configured, Host::new());
    if args.resume == Some(None) {
        run = earlier::pick(console, &earlier::runs(&host, &settings.workspace)?).await?;
        if run.is_none() {
            return if console.is_attended() { Ok(None) } else { Err(exit::misuse(NAME_A_RUN)) };
        }
    }
    let session = match run {
        Some(run) => {
            host.reopen_with(host.store()?.open(&run)?, place.dir.as_deref(), (**options).clone())?
        }
        None if console.is_attended() && settings.options.model.is_none() => {
            return model_choice::first_start(console, &settings).await;
        }
        None => host.session(settings),
    };
    Conversation::open(console, host, session).await
}

async fn take_messages(
    console: &mut impl Console,
    conversation: &mut Conversation,
    mut first: Option<String>,
) -> Result<u8> {
    let goes_on = first.is_none() || console.is_attended();
    loop {
        let is_typed = first.is_none() && console.is_attended();
        let text = match first.take() {
            Some(text) if console.is_attended() => {
                console.echo(&text);
                Some(text)
            }
            None if goes_on => console.message().await,
            given => given,
        };
        let Some(text) = text else { break };
        let custom = CustomCommands::load(&conversation.session.settings());
        let outcome = match slash::parse(&text, is_typed, &custom) {
            Ok(Order::BuiltIn(Command::Quit, _)) => break,
            Ok(Order::BuiltIn(command, words)) => command.obey(words, console, conversation).await,
            Ok(Order::Shell(command)) => conversation.run(console, command).await,
            Ok(Order::Custom(long)) => {
                conversation.send_for(console, &text, &long, Session::send).await
            }
            Ok(Order::Message) => conversation.send(console, &text, Session::send).await,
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
