//! What passes through Temporal. Histories hold these, so a later release must still read them.

use serde::{Deserialize, Serialize};
use temporalio_macros::activity_definitions;
use temporalio_sdk::activities::ActivityError;
use windlass_core::{Answer, CallId, Image, Record, RunId, Stop};
use windlass_host::Request;
use windlass_runtime::UserMessage;
use windlass_runtime::driving::{Opened, Operation, Performed};

/// The name of the activity for an operation. Its first arguments are a [`Ticket`] and records.
pub(crate) const PERFORM: &str = "windlass.job";
/// The type of the failure by which a worker says that a request is wrong or asks for too much.
pub(crate) const REFUSED: &str = "refused";
/// The type of the failure by which a worker says that it did not begin an operation.
pub(crate) const DECLINED: &str = "declined";

/// What a workflow may ask of a worker, which implements these. The bodies are the SDK's marker.
pub(crate) struct Activities;

#[activity_definitions]
impl Activities {
    #[activity(name = "windlass.open")]
    pub(crate) fn open(run: RunId, opening: Opening) -> Result<Served<Opened>, ActivityError> {
        unimplemented!()
    }

    #[activity(name = PERFORM)]
    pub(crate) fn perform(
        ticket: Ticket,
        records: Vec<Record>,
        operation: Operation,
    ) -> Result<Served<Performed>, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "windlass.read")]
    pub(crate) fn read(span: Span) -> Result<Option<Page>, ActivityError> {
        unimplemented!()
    }
}

pub(crate) use self::activities::{Open, Perform, Read};

/// The input of a run's workflow, whose id is the run's.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) opening: Opening,
    /// The own queue of the worker that has the run's processes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) home: Option<String>,
}

/// No opening carries the state, so no client can forge one. It is folded from the journal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Opening {
    New(Request, Message),
    Resume(Resumption),
    /// A sub-agent's run, with any answer to its question.
    Delegated(Option<Answer>),
    /// After continue-as-new: the working time now, and when the chain of workflows began.
    Relay {
        now: u64,
        began: u64,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Resumption {
    pub(crate) changes: Request,
    pub(crate) answer: Option<Answer>,
    pub(crate) message: Option<Message>,
    /// How many records the sender had seen, if the answer is for that very question.
    pub(crate) seen: Option<u64>,
}

/// What a waiting workflow says to a [`Resumption`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    /// The run goes on from the record at this place.
    Resumed(u64),
    Refused(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(crate) text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
}

impl From<UserMessage> for Message {
    fn from(message: UserMessage) -> Self {
        Self { text: message.text, images: message.images }
    }
}

impl Message {
    pub(crate) fn unpack(self) -> UserMessage {
        let mut message = UserMessage::from(self.text);
        message.images = self.images;
        message
    }
}

/// The result of a run's workflow.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ended {
    pub(crate) stop: Stop,
    /// The working time that it took, which a parent adds to its own.
    pub(crate) worked_ms: u64,
}

/// Which run an operation is for, and the places in its journal of the records that come with it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) run: RunId,
    pub(crate) from: u64,
    pub(crate) to: u64,
    pub(crate) now: u64,
}

/// An activity's result, and the own queue of the worker that gave it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Served<T> {
    pub(crate) home: String,
    pub(crate) result: T,
}

/// A part of a run's journal or, with `output`, of a call's whole output.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) run: RunId,
    pub(crate) output: Option<CallId>,
    pub(crate) offset: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    pub(crate) base64: String,
    pub(crate) is_last: bool,
}

/// Whether `run` is safe as the name of a directory.
pub(crate) fn is_name(run: &RunId) -> bool {
    let is_plain = |root: &str| !root.is_empty() && root.chars().all(|c| c.is_ascii_alphanumeric());
    run.as_str().len() <= 100 && is_plain(run.root().as_str())
}
