//! The records of a run and its sub-agents, in one order: a sub-agent's come before its result.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use windlass_cli::hosting::misuse;
use windlass_core::{CallId, Event, Record, RunId};

use super::feed::{Feed, Item};
use super::requests::{RunClient, unknown};

/// How often to look for a sub-agent's workflow that has yet to start.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(super) type News = Result<(RunId, Item)>;

/// Follows `run` from the place `from`. The last item is its `End`, or an error. A refusal is one
/// only if the latest workflow is the caller's `own`.
pub(super) fn subscribe(
    remote: RunClient,
    run: RunId,
    from: Option<u64>,
    own: bool,
) -> mpsc::Receiver<News> {
    let (out, news) = mpsc::channel(64);
    let mut branch = Branch::new(remote, run, from, out);
    tokio::spawn(async move {
        let outcome = branch.follow_root(own).await.map(|()| (branch.run.clone(), Item::End));
        let _ = branch.out.send(outcome).await;
    });
    news
}

struct Branch {
    remote: RunClient,
    run: RunId,
    feed: Feed,
    out: mpsc::Sender<News>,
    /// Records from before this time were printed by an earlier command.
    since: Option<u64>,
    /// The sub-agents that are being followed, each with the way to say that its call has ended.
    working: HashMap<CallId, (JoinHandle<Branch>, CancellationToken)>,
    /// Those that stopped on a question, and may go on.
    waiting: HashMap<CallId, Branch>,
}

impl Branch {
    fn new(remote: RunClient, run: RunId, from: Option<u64>, out: mpsc::Sender<News>) -> Self {
        let feed = Feed::new(remote.clone(), run.clone(), from);
        let since = (from == Some(0)).then_some(0);
        Self { remote, run, feed, out, since, working: HashMap::new(), waiting: HashMap::new() }
    }

    async fn follow_root(&mut self, own: bool) -> Result<()> {
        let absent = match self.follow_workflow().await? {
            Item::Refused(why) if own => return Err(misuse(why)),
            Item::Refused(why) => misuse(why),
            Item::Unknown => unknown(&self.run),
            _ => return Ok(()),
        };
        self.follow_journal().await?.then_some(()).ok_or(absent)
    }

    /// Follows a sub-agent until its call has `ended`. What goes wrong is in its parent's records.
    fn follow_child(mut self, ended: CancellationToken) -> BoxFuture<'static, Self> {
        async move {
            loop {
                let is_last = ended.is_cancelled();
                let was_found = !matches!(self.follow_workflow().await, Ok(Item::Unknown));
                if is_last {
                    if !was_found {
                        let _ = self.follow_journal().await;
                    }
                    return self;
                }
                ended.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await;
            }
        }
        .boxed()
    }

    /// Passes on the records of the run's latest workflow, and gives the item that ends them.
    async fn follow_workflow(&mut self) -> Result<Item> {
        loop {
            match self.feed.next().await? {
                item @ (Item::Record(..) | Item::Settled) => self.pass_on(item).await?,
                last => return Ok(last),
            }
        }
    }

    /// The same for a run that Temporal has forgotten, and the workers have not.
    async fn follow_journal(&mut self) -> Result<bool> {
        let exists = self.feed.catch_up().await?;
        while self.feed.has_ready() {
            let item = self.feed.next().await?;
            self.pass_on(item).await?;
        }
        Ok(exists)
    }

    async fn pass_on(&mut self, item: Item) -> Result<()> {
        let mut delegated = None;
        if let Item::Record(record, _) = &item {
            let Record { event, time_ms, .. } = &**record;
            if *time_ms < *self.since.get_or_insert(*time_ms) && self.run.is_child() {
                return Ok(());
            }
            match event {
                Event::CallStarted { call, allowance: Some(_), .. } => delegated = Some(*call),
                Event::Observed { call, .. } => drop(self.finish(*call).await?),
                Event::Asked { call: Some(call), .. } => {
                    let child = self.finish(*call).await?;
                    self.waiting.extend(child.map(|child| (*call, child)));
                }
                _ => {}
            }
        }
        let _ = self.out.send(Ok((self.run.clone(), item))).await;
        if let Some(call) = delegated.filter(|call| !self.working.contains_key(call)) {
            let child = self.waiting.remove(&call).unwrap_or_else(|| {
                let child =
                    Self::new(self.remote.clone(), self.run.child(call), Some(0), self.out.clone());
                Self { since: self.since, ..child }
            });
            let ended = CancellationToken::new();
            self.working.insert(call, (tokio::spawn(child.follow_child(ended.clone())), ended));
        }
        Ok(())
    }

    /// Waits for the last records of the sub-agent of `call`, if it has one.
    async fn finish(&mut self, call: CallId) -> Result<Option<Self>> {
        let Some((child, ended)) = self.working.remove(&call) else { return Ok(None) };
        ended.cancel();
        Ok(Some(child.await?))
    }
}
