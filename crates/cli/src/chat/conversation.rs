//! A session, held at a console.

use std::cell::RefCell;

use anyhow::{Context, Result};
use windlass::host::{Options, SessionBuilder, Work};
use windlass::{Host, Reason, RunId, Session, Settings, Stop, Store, UserMessage};
use windlass_core::text::ends;

use super::console::{Console, Wait};
use super::pictures;
use crate::display::{BAD, DIM, Line, NOTE, PLAIN, warn};
use crate::exit;

/// How much is shown of the output of the user's own command.
const SHOWN_BYTES: usize = 1 << 18;

/// Why the work that a line set going stopped, if it set any going.
pub(super) type Outcome = Result<Option<Reason>>;

pub(super) struct Conversation {
    pub(super) host: Host,
    pub(super) session: Session,
    /// The last receipt. Each covers the whole conversation, so the next may have no news.
    receipt: RefCell<Vec<String>>,
}

impl Conversation {
    /// `None` if the user did not wait for it.
    pub(super) async fn open(
        console: &mut impl Console,
        host: Host,
        session: SessionBuilder,
    ) -> Result<Option<Self>> {
        let opening = console.attach(session).on_warning(|text| warn(text)).into_future();
        let Some(session) = console.watch(Wait::Setup, opening).await else { return Ok(None) };
        let conversation = Self { host, session: session?, receipt: RefCell::default() };
        conversation.take_stand(console)?;
        Ok(Some(conversation))
    }

    pub(super) async fn close(self) {
        self.session.close().await.iter().for_each(|job| warn(format_args!("ended: {job}")));
    }

    /// Leaves this one for another. If that fails, this one stays.
    pub(super) async fn replace(
        &mut self,
        console: &mut impl Console,
        settings: Settings,
        run: Option<RunId>,
    ) -> Result<()> {
        let session = self.host.session(settings).named(run.unwrap_or_else(Store::new_id));
        let other = Self::open(console, self.host.clone(), session).await?;
        std::mem::replace(self, other.context("nothing was changed")?).close().await;
        Ok(())
    }

    pub(super) async fn configure(
        &self,
        console: &mut impl Console,
        set: impl FnOnce(&mut Options),
    ) -> Result<()> {
        let ended = console.watch(Wait::Setup, self.session.configure(set)).await;
        let ended = ended.context("nothing was changed")??;
        ended.iter().for_each(|job| console.note(&format!("ended: {job}")));
        self.take_stand(console)
    }

    /// Tells the console where the run stands.
    fn take_stand(&self, console: &mut impl Console) -> Result<()> {
        let state = self.session.is_started().then(|| self.session.state()).transpose()?;
        console.stand_at(&self.session.settings(), state.unwrap_or_default());
        Ok(())
    }

    /// Sends `text` by one of the session's methods, with the pictures that it mentions.
    pub(super) async fn send(
        &self,
        console: &mut impl Console,
        text: &str,
        how: fn(&Session, UserMessage) -> Work,
    ) -> Outcome {
        self.send_for(console, text, text, how).await
    }

    /// Sends the `text` that stands for what the user `typed`. Only their own words attach pictures.
    pub(super) async fn send_for(
        &self,
        console: &mut impl Console,
        typed: &str,
        text: &str,
        how: fn(&Session, UserMessage) -> Work,
    ) -> Outcome {
        let mut message = pictures::attach(console, typed, &self.session.settings())?;
        message.text = text.trim().into();
        self.follow(console, how(&self.session, message)).await
    }

    /// Runs the user's own shell line.
    pub(super) async fn run(&self, console: &mut impl Console, command: &str) -> Outcome {
        let running = self.session.run_command(command, console.live());
        let outcome = console.watch(Wait::Chore(self.session.clone()), running).await;
        let Some(outcome) = outcome.transpose()? else { return Ok(None) };
        console.say(Line::each(PLAIN, &ends(&outcome.output, SHOWN_BYTES)));
        let style = if outcome.exit_code == Some(0) { DIM } else { BAD };
        let told = " · the model sees this with your next message";
        console.say(vec![Line::new(style, &outcome.ending).with(DIM, told)]);
        self.take_stand(console).map(|()| None)
    }

    /// Carries on where the run stopped, with no new message.
    pub(super) async fn go_on(&self, console: &mut impl Console) -> Outcome {
        if self.session.state()?.stop().is_some_and(|stop| stop.reason == Reason::Answered) {
            anyhow::bail!("the last request is finished; send a message");
        }
        self.follow(console, self.session.resume(None, None)).await
    }

    pub(super) async fn compact(&self, console: &mut impl Console) -> Result<()> {
        let (session, before) = (&self.session, self.session.state()?.context_tokens());
        console.watch(Wait::Chore(session.clone()), session.compact()).await.transpose()?;
        let after = session.state()?.context_tokens();
        console.note(&format!("the context had about {before} tokens, and has about {after}"));
        Ok(())
    }

    async fn follow(&self, console: &mut impl Console, work: Work) -> Outcome {
        self.take_stand(console)?;
        let stop = console.watch(Wait::Request(self.session.clone()), work).await.transpose()?;
        let Some(Stop { reason, answer, detail, receipt, .. }) = stop else { return Ok(None) };
        answer.iter().for_each(|answer| console.answered(answer));
        if let Some(receipt) = receipt {
            let lines = receipt.lines();
            if self.receipt.replace(lines.clone()) != lines || receipt.command.is_some() {
                console.note(&lines.join("\n"));
            }
        }
        let next = match reason {
            Reason::Answered => return Ok(Some(reason)),
            _ if !console.is_attended() => "",
            _ if exit::code(reason) == 3 => "\nA new message has new budgets.",
            _ => "\nSend a message, or /continue.",
        };
        let detail = detail.unwrap_or_default();
        console.say(Line::each(NOTE, &format!("stopped ({reason}): {detail}{next}")));
        Ok(Some(reason))
    }
}
