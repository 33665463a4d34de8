//! What every part that reaches the network shares: one TLS setup, and one reading of which hosts
//! and addresses may be reached.

mod address;
mod client;
mod host_rule;

pub use address::is_public;
pub use client::{build, client, client_for, tls_provider, with_causes};
pub use host_rule::{HostRule, HostRuleError};
