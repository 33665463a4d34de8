//! Windlass as a whole. Every front end, the command included, is input and display around this.
//!
//! [`Settings`] say what is wanted, and a [`Workspace`] what may be touched. A [`Host`] keeps what
//! outlasts a run, and opens each run as a [`Session`].

mod agents;
mod assembly;
mod catalogue;
mod ceiling;
mod changes;
mod checks;
mod connectors;
mod copies;
mod custom_commands;
mod environment;
mod error;
mod export;
mod home;
mod hooks;
mod host;
mod isolation;
mod models;
mod reopening;
mod request;
mod service;
mod session;
mod session_builder;
mod settings;
mod spending;
mod surroundings;
mod updates;
mod warnings;
mod workspace;

pub use assembly::Toolbox;
pub use ceiling::Ceiling;
pub use copies::Application;
pub use custom_commands::{CustomCommand, CustomCommands};
pub use environment::Environment;
pub use error::Error;
pub use export::DiffMask;
pub use home::Home;
pub use host::Host;
pub use reopening::reopening;
pub use request::Request;
pub use service::{Served, Service};
pub use session::{Session, Work};
pub use session_builder::SessionBuilder;
pub use settings::{
    ByteSize, ConfigFile, McpTable, Options, OutputSchema, Protocol, Settings, Source, Time,
    Written, host_data, provider,
};
pub use spending::{Spending, Spent};
#[doc(hidden)]
pub use surroundings::Surroundings;
pub use updates::{SessionUpdate, Subscription};
pub use warnings::Warnings;
pub use workspace::Workspace;
