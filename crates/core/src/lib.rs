//! The part of Windlass that decides, and does nothing.
//!
//! A run is a list of [`Record`]s. Two pure folds read it:
//!
//! - [`State`] holds what decisions need, and `State::next` names the next [`Effect`]. It keeps
//!   sizes and handles in place of bodies, so it stays small however long the run.
//! - [`Context`] holds what the model sees.
//!
//! There is no I/O, clock or randomness here. Time is an argument, so the same records always lead
//! to the same decisions, whether they come from a live run, a resumed one or a replay.

pub mod address;
mod answer;
mod approval;
mod aside;
mod ask;
mod attempts;
mod batch;
mod bookmark;
mod budget;
mod call;
mod candidate;
mod compaction;
mod context;
mod decide;
mod effect;
mod event;
mod excerpt;
mod fault;
mod fingerprint;
mod id;
pub mod json;
pub mod json_protocol;
mod likeness;
mod memo;
mod message;
mod money;
mod notice;
mod observation;
mod outline;
pub mod patch;
mod planning;
mod proof;
mod proving;
mod race;
mod reason;
mod receipt;
mod reply;
mod setup;
mod skills;
mod stall;
mod state;
mod stop;
mod test_files;
pub mod text;
pub mod tokens;
mod totals;
mod turn;
mod usage;
mod window;

pub use approval::{Answer, Decision, Question};
pub use ask::{Ask, Purpose, Role};
pub use budget::Limits;
pub use call::Call;
pub use context::Context;
pub use effect::{Compaction, Effect, Grant};
pub use event::{Event, FORMAT_VERSION, Origin, Record};
pub use fault::{Fault, ModelError, Retry};
pub use id::{CallId, RunId};
pub use message::Message;
pub use money::Money;
pub use notice::NoticeKind;
pub use observation::{ErrorCode, Facts, Image, Json, Observation, PlanItem, PlanStatus};
pub use race::Lane;
pub use reason::Reason;
pub use receipt::{AttemptSummary, ChangedFile, CheckResult, FileChange, Receipt};
pub use reply::{Block, Finish, Reply, ToolCall};
pub use setup::{Access, ModelInfo, Policy, Setup, ToolKind, ToolSpec};
pub use stall::repeats_without_end;
pub use state::State;
pub use stop::{Stop, Waiting};
pub use totals::Totals;
pub use usage::{Price, Usage};

/// Keeps unset fields out of the journal, and so out of digests when a later release adds one.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
