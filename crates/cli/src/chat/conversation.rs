//! A session, held at a console.

use anyhow::{Context, Result};
use windlass::host::{Options, Work};
use windlass::{Host, Reason, RunId, Session, Settings, Stop, Store, UserMessage};

use super::console::{Console, Wait};
use super::mentions;
use crate::display::{Line, NOTE, warn};
use crate::exit;

/// Why the work that a line set going stopped, if it set any going.
pub(super) type Outcome = Result<Option<Reason>>;

pub(super) struct Conversation {
    pub(super) host: Host,
    pub(super) session: Session,
}

impl Conversation {
    /// A new one, or that of an earlier `run`. `None` if the user did not wait for it.
    pub(super) async fn open(
        console: &mut impl Console,
        host: Host,
        settings: Settings,
        run: Option<RunId>,
    ) -> Result<Option<Self>> {
        let session = host.session(settings).named(run.unwrap_or_else(Store::new_id));
        let opening = console.attach(session).on_warning(|text| warn(text)).into_future();
        let Some(session) = console.watch(Wait::Setup, opening).await else { return Ok(None) };
        let conversation = Self { host, session: session? };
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
        let other = Self::open(console, self.host.clone(), settings, run).await?;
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
        let model = self.session.settings().options.model_name().to_owned();
        console.stand_at(&model, state.unwrap_or_default());
        Ok(())
    }

    /// Sends `text` by one of the session's methods, with the pictures that it mentions.
    pub(super) async fn send(
        &self,
        console: &mut impl Console,
        text: &str,
        how: fn(&Session, UserMessage) -> Work,
    ) -> Outcome {
        let message = mentions::message(text.trim(), &self.session.settings().workspace)?;
        self.follow(console, how(&self.session, message)).await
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
        console.watch(Wait::Compaction(session.clone()), session.compact()).await.transpose()?;
        let after = session.state()?.context_tokens();
        console.note(&format!("the context had about {before} tokens, and has about {after}"));
        Ok(())
    }

    async fn follow(&self, console: &mut impl Console, work: Work) -> Outcome {
        self.take_stand(console)?;
        let stop = console.watch(Wait::Request(self.session.clone()), work).await.transpose()?;
        let Some(Stop { reason, answer, detail, .. }) = stop else { return Ok(None) };
        answer.iter().for_each(|answer| console.answered(answer));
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
