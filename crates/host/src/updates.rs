//! Following a session. Records come from the journals, so no reader can hold the run up or miss one.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::{self, error::RecvError};
use windlass_core::{CallId, Event, Record, RunId};
use windlass_runtime::driving::stored_file;
use windlass_runtime::{Delta, Observer, RunInfo, Store, lock};

use crate::Error;

/// How many pieces of text a reader may be behind before it misses some.
const BACKLOG: usize = 256;

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant describes its fields")]
#[expect(clippy::large_enum_variant, reason = "a box would keep users from matching on the event")]
pub enum SessionUpdate {
    /// The session's `record` with this `number`, from its own `run` or a sub-agent's. A
    /// sub-agent's records stand together, between the start of its call and the result.
    Record { number: u64, run: RunId, record: Record },
    /// More `text` of the reply that is coming. A slow reader misses it, and gets the reply whole.
    Text { text: String },
    /// The same, of the model's thinking.
    Reasoning { text: String },
}

/// `None` says that a journal has grown. A piece comes with the time of its request. The backlog
/// takes its room at once, so this is kept small.
type Signal = Option<Box<(u64, SessionUpdate)>>;

#[derive(Default)]
enum Channel {
    /// Its backlog takes room, so it is made for the first reader.
    #[default]
    Unused,
    Open(broadcast::Sender<Signal>),
    Closed,
}

/// Wakes a session's readers.
#[derive(Clone, Default)]
pub(crate) struct Announcer {
    channel: Arc<Mutex<Channel>>,
    asked_ms: Arc<AtomicU64>,
}

impl Announcer {
    pub(crate) fn subscribe(&self, store: Store, run: RunId, from: u64) -> Subscription {
        let mut channel = lock(&self.channel);
        if let Channel::Unused = *channel {
            *channel = Channel::Open(broadcast::Sender::new(BACKLOG));
        }
        let signals = match &*channel {
            Channel::Open(sender) => sender.subscribe(),
            _ => broadcast::channel(1).1,
        };
        Subscription { store, cursor: Cursor::new(run), signals, from, number: 0, asked_ms: None }
    }

    pub(crate) fn wake(&self) {
        self.send(|| None);
    }

    pub(crate) fn close(&self) {
        *lock(&self.channel) = Channel::Closed;
    }

    /// Lets new readers wait for more again.
    pub(crate) fn reopen(&self) {
        *lock(&self.channel) = Channel::Unused;
    }

    fn send(&self, signal: impl FnOnce() -> Signal) {
        if let Channel::Open(sender) = &*lock(&self.channel) {
            let _ = sender.send(signal());
        }
    }
}

impl Observer for Announcer {
    fn record(&self, run: &RunInfo, record: &Record) {
        if let (0, Event::Requested { .. }) = (run.depth, &record.event) {
            self.asked_ms.store(record.time_ms, Ordering::Relaxed);
        }
        self.wake();
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        let asked_ms = self.asked_ms.load(Ordering::Relaxed);
        match (run.depth, delta) {
            (0, Delta::Text(text)) => {
                self.send(|| Some(Box::new((asked_ms, SessionUpdate::Text { text: text.clone() }))))
            }
            (0, Delta::Reasoning(text)) => self.send(|| {
                Some(Box::new((asked_ms, SessionUpdate::Reasoning { text: text.clone() })))
            }),
            _ => {}
        }
    }
}

/// One reader's place in a session.
pub struct Subscription {
    store: Store,
    cursor: Cursor,
    signals: broadcast::Receiver<Signal>,
    from: u64,
    number: u64,
    /// The time of the request whose reply this reader is waiting for.
    asked_ms: Option<u64>,
}

impl Subscription {
    /// The next update, or `None` once the session has closed and every record has been given.
    pub async fn next(&mut self) -> Result<Option<SessionUpdate>, Error> {
        let mut is_closed = false;
        loop {
            while let Some((run, record)) = self.cursor.next(&self.store, u64::MAX)? {
                self.asked_ms =
                    matches!(record.event, Event::Requested { .. }).then_some(record.time_ms);
                let number = self.number;
                self.number += 1;
                if number >= self.from {
                    return Ok(Some(SessionUpdate::Record { number, run, record }));
                }
            }
            if is_closed {
                return Ok(None);
            }
            match self.signals.recv().await {
                Ok(Some(piece)) if self.asked_ms == Some(piece.0) => return Ok(Some(piece.1)),
                // With a gap in them, the rest of this reply's pieces would mislead.
                Err(RecvError::Lagged(_)) => self.asked_ms = None,
                Err(RecvError::Closed) => is_closed = true,
                Ok(_) => {}
            }
        }
    }
}

/// A place in a run's journal and its sub-agents'. The order depends on the journals alone, so a
/// record has the same number whenever it is read.
struct Cursor {
    run: RunId,
    offset: u64,
    unread: VecDeque<Record>,
    children: HashMap<CallId, Cursor>,
    /// The call whose sub-agent is being followed.
    inside: Option<CallId>,
}

impl Cursor {
    fn new(run: RunId) -> Self {
        Self { run, offset: 0, unread: VecDeque::new(), children: HashMap::new(), inside: None }
    }

    /// The next record, if it is there and was made before the time `until`.
    fn next(&mut self, store: &Store, until: u64) -> Result<Option<(RunId, Record)>, Error> {
        if self.unread.is_empty() || self.inside.is_some() {
            self.read(store)?;
        }
        if let Some(call) = self.inside {
            // A sub-agent that never stopped is over at its call's result, or after a crash.
            let end = self.unread.iter().find_map(|record| match record.event {
                Event::Resumed => Some(record.time_ms),
                Event::Observed { call: id, .. } if id == call => Some(until),
                _ => None,
            });
            let child =
                self.children.entry(call).or_insert_with(|| Self::new(self.run.child(call)));
            match child.next(store, end.unwrap_or(until).min(until))? {
                Some((run, record)) => {
                    if run == child.run && matches!(record.event, Event::Stopped(_)) {
                        self.inside = None;
                    }
                    return Ok(Some((run, record)));
                }
                None if end.is_none() => return Ok(None),
                None => self.inside = None,
            }
        }
        if self.unread.len() <= 1 {
            // A reader that waits should not hold the room that catching up took.
            self.unread.shrink_to(4);
        }
        let Some(record) = self.unread.pop_front_if(|record| record.time_ms < until) else {
            return Ok(None);
        };
        if let Event::CallStarted { call, allowance: Some(_), .. } = record.event {
            self.inside = Some(call);
        }
        Ok(Some((self.run.clone(), record)))
    }

    /// Takes in the whole lines that the journal has gained.
    fn read(&mut self, store: &Store) -> Result<(), Error> {
        let path = stored_file(store, &self.run, None);
        let mut read = || {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(self.offset))?;
            let (mut file, mut line) = (BufReader::new(file), vec![]);
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                self.unread.push_back(serde_json::from_slice(&line)?);
                self.offset += std::mem::take(&mut line).len() as u64;
            }
            Ok(())
        };
        read().or_else(|why: std::io::Error| match why.kind() {
            std::io::ErrorKind::NotFound => Ok(()),
            _ => Err(Error::file(&path, why)),
        })
    }
}
